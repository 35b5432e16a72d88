-- The day on which each customer last ordered.
MODEL (
  name shop.last_orders,
  kind INCREMENTAL_BY_UNIQUE_KEY (unique_key customer_id)
);

SELECT customer_id, MAX(ordered_on) AS last_ordered_on
FROM shop.orders
WHERE ordered_on BETWEEN @start_date AND @end_date
GROUP BY customer_id
