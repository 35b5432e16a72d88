MODEL (
  name example.visits,
  kind SEED (path '../seeds/visits.csv'),
  columns (
    id INT,
    page TEXT,
    visited_on DATE
  ),
  grain id
);
