-- Every price that a product has had.
MODEL (
  name shop.price_history,
  kind SCD_TYPE_2_BY_TIME (unique_key id)
);

SELECT id, name, price, updated_at
FROM raw.products
