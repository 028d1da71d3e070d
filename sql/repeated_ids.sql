-- One row: the ids that occur twice in a partition at one time, and those in partitions of different roles.
with in_partitions as (
    select id, role, count(*) as row_count
    from reviewed_ids
    where id is not null
    group by id, partition, role, time
),
ids as (
    select id, max(row_count) > 1 as is_repeated, min(role) <> max(role) as is_shared
    from in_partitions
    group by id
)
select
    count(*) filter (is_repeated) as repeated,
    min(id, $examples) filter (is_repeated) as repeated_examples,
    count(*) filter (is_shared) as shared,
    min(id, $examples) filter (is_shared) as shared_examples
from ids
