-- Revenue by customer.
MODEL (
  name shop.revenue,
  kind INCREMENTAL_BY_TIME_RANGE (
    time_column day,
    lookback 2
  ), -- late rows
  tags (daily, finance),
  audits (
    not_null(columns := (id)),
    unique_values(columns := (id))
  )
);

@DEF(cut, 100);

WITH paid AS (
  SELECT *
  FROM shop.orders
  WHERE
    status IN ('paid', 'sent')
    AND day BETWEEN @start_date AND @end_date
),

-- One row for each customer.
latest AS (
  SELECT
    id,
    ROW_NUMBER() OVER (
      PARTITION BY id
      ORDER BY changed_at DESC, version DESC
    ) AS position
  FROM shop.customers
)
SELECT
  p.id,
  p.day, -- the day of the order
  CASE
    WHEN SUM(p.amount) > @cut THEN 'large'
    WHEN SUM(p.amount) > 0 THEN 'small'
    ELSE 'none'
  END AS size,
  COALESCE(
    MAX(p.shipping_address_line),
    MAX(p.billing_address_line),
    'no address on file'
  ) AS address,
  SUM(p.amount * p.exchange_rate)
    - SUM(p.discount * p.exchange_rate)
    - SUM(p.refund * p.exchange_rate) AS net
FROM paid p
LEFT JOIN latest l
  ON l.id = p.id AND l.position = 1
JOIN (
  SELECT id
  FROM shop.active
) a USING (id)
WHERE p.id NOT IN (SELECT id FROM shop.blocked)
GROUP BY p.id, p.day
UNION ALL
SELECT
  0,
  @start_date,
  'none',
  NULL,
  0
ORDER BY 1
