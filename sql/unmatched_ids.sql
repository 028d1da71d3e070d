-- One row: how the ids of the two sides compare, to tell why rows found no partner.
with sides as (
    select id::text as id, bool_or(is_score) as has_score, bool_or(not is_score) as has_outcome
    from (select id, true as is_score from scores union all select id, false from outcomes)
    group by id
),
look_alikes as (
    select min(id) filter (has_score) as of_score, min(id) filter (has_outcome) as of_outcome
    from sides
    where has_score <> has_outcome
    group by regexp_replace(lower(id), '^0+|[.,]0+$', '', 'g')
    having count(*) filter (has_score) > 0 and count(*) filter (has_outcome) > 0
)
select
    count(*) filter (has_score and has_outcome) as shared,
    min(id, 3) filter (has_score) as of_scores,
    min(id, 3) filter (has_outcome) as of_outcomes,
    (select count(*) from look_alikes) as look_alikes,
    (select min([of_score, of_outcome]) from look_alikes) as example,
    (select max(time) from outcomes) < (select min(time) from scores) as outcomes_are_earlier
from sides
