-- One row per customer and unbroken run of terms. Terms that touch or overlap are one.
with reached as (
    select *, max(ends_at) over (
        partition by customer order by starts_at, ends_at
        rows between unbounded preceding and 1 preceding
    ) as reached_before
    from terms
),
numbered as (
    select *, count(*) filter (reached_before is null or starts_at > reached_before) over (
        partition by customer order by starts_at
    ) as spell
    from reached
)
select customer, spell, min(starts_at) as starts_at, max(ends_at) as ends_at
from numbered
group by customer, spell
order by customer, spell
