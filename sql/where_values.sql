-- One row: which values of a condition some row has, and the first values of its column.
with spellings as (
    select distinct cell, spelling from where_cells where spelling is not null
)
select
    list(cell) filter (list_contains($values, cell)) as matched,
    min(spelling, $most) as seen
from spellings
