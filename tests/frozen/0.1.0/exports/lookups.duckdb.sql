-- A tree model for DuckDB, exported by treeport 0.1.0.
-- Source: CatBoost 1.2.10 CatBoostClassifier
--
-- This is one statement. Run it as it is.
--
-- Reads these columns, where NULL and NaN mean missing:
--   age: number
--   plan: text, one of O’Neil, basic, 色泽
--   region: text, one of north, south
-- Gives:
--   prediction: one of 0, 1
--   proba_0, proba_1: probabilities
--
-- treeport-settings: { "target": "sql", "dialect": "duckdb", "form": "view", "features": [ "age", "plan", "region" ], "reads": [ 0, 1, 2 ], "columns": {}, "keep": [], "predictions": 1, "probabilities": 2, "labels": true }
CREATE VIEW "scored" AS
WITH inputs AS (
  -- Each column as a double or as exact text.
  SELECT
    NULLIF(CAST("age" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS x_age,
    (CAST("plan" AS VARCHAR) COLLATE "binary") AS x_plan,
    (CAST("region" AS VARCHAR) COLLATE "binary") AS x_region
  FROM "t"
),
lookups AS (
  -- Numbers that the model looks up from several columns.
  SELECT
    x_plan,
    x_age,
    CASE
      WHEN x_region = 'south' THEN
        CASE
          WHEN x_plan IN ('O''Neil', '色泽') THEN 1.0e0
          ELSE 0.0e0
        END
      WHEN x_region = 'north' THEN
        CASE
          WHEN x_plan = 'basic' THEN 1.0e0
          ELSE 0.0e0
        END
      ELSE 0.0e0
    END AS lookup,
    CASE
      WHEN x_region = 'south' THEN
        CASE
          WHEN x_age > 68.50000381469727e0 THEN 1.0e0
          ELSE 0.0e0
        END
      ELSE 0.0e0
    END AS lookup_2
  FROM inputs
),
trees AS (
  -- What each tree gives.
  SELECT
    CASE
      WHEN lookup_2 > 0.5e0 THEN
        CASE
          WHEN x_plan IN ('O''Neil', 'basic', '色泽') THEN
            CASE
              WHEN x_age > 68.50000381469727e0 THEN 0.15384615384615385e0
              ELSE -0.04e0
            END
          WHEN x_age > 68.50000381469727e0 THEN 0.0e0
          ELSE 0.058823529411764705e0
        END
      WHEN x_plan IN ('O''Neil', 'basic', '色泽') THEN
        CASE
          WHEN x_age > 68.50000381469727e0 THEN -0.02702702702702703e0
          ELSE -0.013333333333333334e0
        END
      WHEN x_age > 68.50000381469727e0 THEN 0.0e0
      ELSE 0.17647058823529413e0
    END AS tree_1,
    CASE
      WHEN lookup > 0.5e0 THEN
        CASE
          WHEN x_plan = '色泽' THEN
            CASE
              WHEN x_age > 36.50000190734863e0 THEN 0.5214505962623786e0
              ELSE -0.6248260121464365e0
            END
          WHEN x_age > 36.50000190734863e0 THEN 0.6784891783348458e0
          ELSE -0.6178474692546387e0
        END
      WHEN x_plan = '色泽' THEN
        CASE
          WHEN x_age > 36.50000190734863e0 THEN -0.6398883089289257e0
          ELSE 0.6275726190601749e0
        END
      WHEN x_age > 36.50000190734863e0 THEN -0.548307392445752e0
      ELSE 0.4126807601354748e0
    END AS tree_3,
    CASE
      WHEN x_plan = '色泽' THEN -0.03261144214279154e0
      WHEN x_plan IN ('O''Neil', 'basic', '色泽') THEN 0.037044093213448745e0
      ELSE -0.01505816321658353e0
    END AS tree_4
  FROM lookups
),
scores AS (
  -- The raw scores. The trees are added in order.
  SELECT
    tree_1
    + 0.11034163693126188e0
    + tree_3
    + tree_4 AS score
  FROM trees
)
SELECT
  CASE WHEN score > 0.0e0 THEN 1 ELSE 0 END AS "prediction",
  1.0e0 - (1.0e0 / (1.0e0 + EXP(GREATEST(LEAST(-score, 700.0e0), -700.0e0)))) AS "proba_0",
  1.0e0 / (1.0e0 + EXP(GREATEST(LEAST(-score, 700.0e0), -700.0e0))) AS "proba_1"
FROM scores
