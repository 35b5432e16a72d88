MODEL (
  name shop.customer_totals,
  kind FULL,
  grain customer_id,
  tags (finance),
  audits (positive(column := revenue))
);

SELECT
  c.id AS customer_id,
  c.name,
  c.country,
  COUNT(*) AS orders,
  SUM(o.amount) AS revenue
FROM shop.orders AS o
JOIN raw.customers AS c ON c.id = o.customer_id
GROUP BY c.id, c.name, c.country
