-- One row per listed customer, best first. Any expected_profit stands before the score.
select *
from candidates
anti join (select row_number from fates where fate <> 'in_doubt') using (row_number)
order by columns('^(expected_profit|score)$') desc nulls last, row_number
