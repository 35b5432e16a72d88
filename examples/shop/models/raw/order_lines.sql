MODEL (
  name raw.order_lines,
  kind SEED (path '$root/seeds/order_lines.csv'),
  columns (order_id INT, customer_id INT, product_id INT, quantity INT, ordered_at TIMESTAMP),
  grain (order_id, product_id)
);
