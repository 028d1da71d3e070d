-- One row per treated group and measure: the variance of its lead over the untreated group, with
-- each customer's rows taken together.
with customers as (
    select coalesce(id, uuid()::text) as id, treatment, measure, sum(pull) as pull
    from pulls
    group by all
),
untreated as (
    select * from customers where treatment = $untreated
)
select
    own.treatment,
    own.measure,
    sum(own.pull * (own.pull - 2 * coalesce(untreated.pull, 0)))
        + (select sum(pull * pull) from untreated where measure = own.measure) as variance
from customers as own
left join untreated using (id, measure)
where own.treatment <> $untreated
group by own.treatment, own.measure
