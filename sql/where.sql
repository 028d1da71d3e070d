-- One row per row that fails a condition of --where. A blank is neither less nor greater.
select row_number
from where_cells
where not coalesce(
    case $sign
        when '=' then list_contains($values, cell)
        when '!=' then not list_contains($values, cell)
        when '<' then cell < $values[1]
        when '<=' then cell <= $values[1]
        when '>' then cell > $values[1]
        when '>=' then cell >= $values[1]
    end,
    false
)
