-- One row per customer and date just before which they were subscribed. Times are microseconds.
-- Beside churn and came_back, nothing here sees a later start, or an end that has not passed.
with dates as (
    select day, day::bigint * $day as moment, (day::bigint + $horizon) * $day as judged_at
    from (select unnest($dates)::integer as day)
),
customers as (
    select customer, min(starts_at) as first_start, max(starts_at) as last_start
    from spells
    group by customer
),
starts as (
    select customer, starts_at, row_number() over (partition by customer order by starts_at) as terms
    from (select distinct customer, starts_at from terms)
),
subscribed as (
    select *
    from spells
    join dates on starts_at < moment and moment <= ends_at
    join customers using (customer)
)
select
    subscribed.customer,
    day,
    case when day < $as_of then later.ends_at <= judged_at end as churn,
    later.ends_at <= judged_at and last_start > judged_at as came_back,
    floor(first_start / $day)::integer as joined,
    ceil((moment - subscribed.starts_at) / $day)::bigint as days_subscribed,
    ceil((moment - first_start) / $day)::bigint as days_since_first_subscribed,
    ceil((moment - starts.starts_at) / $day)::bigint as days_since_term_start,
    starts.terms as terms_total,
    subscribed.spell - 1 as earlier_cancellations
from subscribed
asof join starts on starts.customer = subscribed.customer and moment > starts.starts_at
asof join spells as later on later.customer = subscribed.customer and judged_at >= later.starts_at
