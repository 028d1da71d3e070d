-- One row per listed customer, best first.
select *
from candidates
anti join (select row_number from fates where fate <> 'in_doubt') using (row_number)
order by score desc, row_number
