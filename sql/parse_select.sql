-- The syntax tree of a user's query, as JSON.
select json_serialize_sql($text)
