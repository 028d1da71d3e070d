-- One row per id and time of `keyed`: the first, and whether the others' labels disagree with it.
select id, time, min(row_number) as row_number, min(label) as label, min(label) <> max(label) as is_torn
from keyed
group by id, time
