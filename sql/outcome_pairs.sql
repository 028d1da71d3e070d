-- One row per score that has an outcome. Neither side repeats an id and time.
-- Outcomes with no time have 0 there, and $timed is then 0 too.
select scores.row_number as score, outcomes.row_number as outcome, outcomes.label
from scores
join outcomes on scores.id = outcomes.id and scores.time * $timed = outcomes.time
