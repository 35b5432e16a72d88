MODEL (
  name shop.daily_sales,
  kind INCREMENTAL_BY_TIME_RANGE (time_column ordered_on, lookback 1),
  grain ordered_on
);

SELECT
  ordered_on,
  COUNT(*) AS orders,
  SUM(CASE WHEN amount >= @large_order THEN 1 ELSE 0 END) AS large_orders,
  SUM(amount) AS revenue
FROM shop.orders
WHERE ordered_on BETWEEN @start_date AND @end_date
GROUP BY ordered_on
