MODEL (
  name raw.customers,
  kind SEED (path '$root/seeds/customers.csv'),
  grain id,
  audits (unique_values(columns := (id)))
);
