-- One row per scored customer and time that a snapshots run knows: churn, as a snapshot of that
-- day would have it. It is null on a day that is not among $finished.
with asked as (
    select distinct id, time, time::date as day from scores where id in (select id from spells)
)
select
    asked.id,
    time,
    case when list_contains($finished, day) then (count(spells.id) = 0)::bigint end as churn
from asked
left join spells on spells.id = asked.id and case
    when $subscribed then starts_at <= day + $horizon and coalesce(ends_at > day + $horizon, true)
    else starts_at < day + $horizon and ends_at > day
end
group by asked.id, time, day
order by time, asked.id
