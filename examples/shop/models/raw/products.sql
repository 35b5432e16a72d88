MODEL (
  name raw.products,
  kind SEED (path '$root/seeds/products.csv'),
  columns (id INT, name TEXT, category TEXT, price DECIMAL(8, 2), updated_at TIMESTAMP),
  grain id
);
