-- One row per table or view of a PostgreSQL database. The standard list lacks materialized views.
select table_schema::text, table_name::text
from information_schema.tables
where table_schema not in ('information_schema', 'pg_catalog')
union all
select schemaname::text, matviewname::text
from pg_matviews
