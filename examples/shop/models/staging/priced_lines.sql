-- Each order line with its price. It has no table: its query becomes part of the models that read it.
MODEL (
  name staging.priced_lines,
  kind EMBEDDED
);

SELECT
  l.order_id,
  l.customer_id,
  l.product_id,
  CAST(l.ordered_at AS DATE) AS ordered_on,
  l.quantity,
  l.quantity * p.price AS amount
FROM raw.order_lines AS l
JOIN raw.products AS p ON p.id = l.product_id
