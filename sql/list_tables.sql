-- One row per table or view of a DuckDB file.
select table_schema::text, table_name::text
from information_schema.tables
where table_schema not in ('information_schema', 'pg_catalog')
