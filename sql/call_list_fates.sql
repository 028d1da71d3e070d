-- One row per candidate row that does not simply go on the call list, with its fate.
-- A customer is listed by their latest row, and among equals by the one that scores highest.
-- A row of `bars` keeps its customer off the list if it is later than that one.
with repeated as (
    select id from candidates group by id having count(*) > 1
),
latest_bars as (
    select id, max(time) as barred_at from bars group by id
),
contested as (
    select
        row_number,
        time,
        barred_at,
        row_number() over (partition by id order by time desc, score desc, row_number) as place
    from candidates
    left join latest_bars using (id)
    where barred_at is not null or id in (select id from repeated)
)
select
    row_number,
    case
        when place > 1 then 'superseded'
        when barred_at > time then 'barred'
        else 'in_doubt'
    end as fate
from contested
where place > 1 or barred_at >= time
