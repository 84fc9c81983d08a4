-- A tree model for DuckDB, exported by treeport 0.1.0.
-- Source: XGBoost 3.2.0 XGBRegressor in a Pipeline
-- Preprocessing is folded in, as it computes on float64 columns.
--
-- This is a dbt model. Put it in the models folder, and run dbt build.
--
-- Reads these columns, where NULL and NaN mean missing:
--   age: number
--   plan: text, one of O’Neil, basic, 色泽
--   region: text, one of north, south
-- Gives:
--   prediction: number
--
-- treeport-settings: { "target": "sql", "dialect": "duckdb", "form": "dbt", "features": [ "age", "plan", "region" ], "reads": [ 0, 1, 2 ], "columns": {}, "keep": [], "predictions": 1, "probabilities": 0, "labels": false }
WITH inputs AS (
  -- Each column as a double or as exact text.
  SELECT
    NULLIF(CAST("age" AS DOUBLE), CAST('NaN' AS DOUBLE)) AS x_age,
    (CAST("plan" AS VARCHAR) COLLATE "binary") AS x_plan,
    (CAST("region" AS VARCHAR) COLLATE "binary") AS x_region
  FROM {{ ref("t") }}
),
trees AS (
  -- What each tree gives.
  SELECT
    CASE
      WHEN x_age <= 46.99999991149264e0 THEN
        CASE
          WHEN x_age <= 22.99999985189299e0 THEN
            CASE
              WHEN x_plan = 'O''Neil' THEN -0.06759806722402573e0
              ELSE -0.0946991816163063e0
            END
          WHEN x_plan = 'O''Neil' THEN -0.01861490309238434e0
          ELSE -0.05383940786123276e0
        END
      WHEN x_age > 61.99999903415024e0 THEN
        CASE
          WHEN x_plan = 'O''Neil' THEN 0.09361451864242554e0
          ELSE 0.038833390921354294e0
        END
      WHEN x_plan = 'O''Neil' THEN 0.040695950388908386e0
      ELSE -0.004247062839567661e0
    END AS tree_1,
    CASE
      WHEN x_age <= 46.99999991149264e0 THEN
        CASE
          WHEN x_age <= 23.999999618538077e0 THEN
            CASE
              WHEN x_plan = 'O''Neil' THEN -0.057549308985471725e0
              ELSE -0.08908209204673767e0
            END
          WHEN x_plan = 'O''Neil' THEN -0.010034973733127117e0
          ELSE -0.04759722575545311e0
        END
      WHEN x_region = 'north' THEN
        CASE
          WHEN x_plan = 'O''Neil' THEN 0.09319937229156494e0
          ELSE 0.018505249172449112e0
        END
      WHEN x_age > 63.99999967185361e0 THEN 0.030917489901185036e0
      ELSE -0.00960005633533001e0
    END AS tree_2
  FROM inputs
),
scores AS (
  -- The raw scores. The trees are added in order.
  SELECT
    1.038950800895691e0
    + tree_1
    + tree_2 AS score
  FROM trees
)
SELECT
  CASE WHEN score > 709.782712893384e0 THEN CAST('Infinity' AS DOUBLE) ELSE EXP(GREATEST(score, -700.0e0)) END AS "prediction"
FROM scores
