-- Each run computes the whole table again.
MODEL (
  name example.page_totals,
  kind FULL,
  grain page,
  audits (positive_visits)
);

SELECT
  page,
  SUM(visits) AS visits
FROM example.daily_visits
GROUP BY page
