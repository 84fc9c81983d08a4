-- A tree model for SQLite, exported by treeport 0.1.0.
-- Source: treeport 0.1.0 C4.5
--
-- This is one statement. Run it as it is.
--
-- Reads these columns, where NULL and NaN mean missing:
--   age: number
-- Gives:
--   Choice: one of high, low, mid
--   rule_id: the rule that applies, as the rules number it
--
-- treeport-settings: { "target": "sql", "dialect": "sqlite", "form": "select", "features": [ "age", "plan", "region" ], "reads": [ 0 ], "columns": {}, "keep": [], "predictions": 1, "probabilities": 0, "labels": true }
WITH inputs AS (
  -- Each column as a double or as exact text.
  SELECT
    CAST(`age` AS REAL) AS x_age
  FROM `t`
)
SELECT
  CASE
    WHEN x_age <= 38.0 THEN 'low'
    WHEN x_age > 69.0 THEN 'high'
    ELSE 'mid'
  END AS `Choice`,
  CASE
    WHEN x_age <= 38.0 THEN 1
    WHEN x_age > 69.0 THEN 3
    ELSE 2
  END AS `rule_id`
FROM inputs
