-- One row for each order.
MODEL (
  name shop.orders,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ordered_on),
  grain order_id,
  owner sales,
  audits (not_null(columns := (order_id, customer_id)), positive(column := amount))
);

SELECT
  order_id,
  customer_id,
  ordered_on,
  SUM(amount) AS amount -- In euros
FROM staging.priced_lines
WHERE ordered_on BETWEEN @start_date AND @end_date
GROUP BY order_id, customer_id, ordered_on
