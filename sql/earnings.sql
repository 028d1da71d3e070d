-- One row per partition and order of calling. Both orders make as many calls: those that pay.
with placed as (
    select
        partition,
        weight,
        weight * earned as earned,
        sum(weight) over (partition by partition order by expected desc, row_number) as by_profit,
        sum(weight) over (partition by partition order by score desc, row_number) as by_risk,
        least(
            coalesce(sum(weight) filter (pays) over (partition by partition), 0),
            case when $budget < 1 then sum(weight) over (partition by partition) else 1 end * $budget
        ) * (1 + 1e-12) as most
    from priced
)
select
    partition::text as partition,
    ranked_by,
    coalesce(sum(weight) filter (reached <= most), 0) as contacts,
    coalesce(sum(earned) filter (reached <= most), 0) as profit
from placed, (values ('expected_profit', by_profit), ('risk', by_risk)) as orders(ranked_by, reached)
group by all
order by all
