-- An audit fails if its query returns a row.
AUDIT (
  name positive_visits
);

SELECT *
FROM @this_model
WHERE visits <= 0
