-- Each run computes only the days that are new.
MODEL (
  name example.daily_visits,
  kind INCREMENTAL_BY_TIME_RANGE (time_column visited_on),
  grain (visited_on, page),
  audits (not_null(columns := (page)))
);

SELECT
  visited_on,
  page,
  COUNT(*) AS visits
FROM example.visits
WHERE visited_on BETWEEN @start_date AND @end_date
GROUP BY visited_on, page
