MODEL (
  name shop.country_report,
  kind VIEW
);

SELECT country, COUNT(*) AS customers, SUM(revenue) AS revenue
FROM shop.customer_totals
GROUP BY country
