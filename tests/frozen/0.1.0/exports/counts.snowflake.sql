-- A tree model for Snowflake, exported by treeport 0.1.0.
-- Source: XGBoost 3.2.0 XGBRegressor in a Pipeline
-- Preprocessing is folded in, as it computes on float64 columns.
-- This dialect follows the manual. Check it on your database with treeport.verify.
--
-- This is one statement. Run it as it is.
--
-- Reads these columns, where NULL and NaN mean missing:
--   age: number
--   plan: text, one of O’Neil, basic, 色泽
--   region: text, one of north, south
-- Gives:
--   prediction: number
--
-- treeport-settings: { "target": "sql", "dialect": "snowflake", "form": "select", "features": [ "age", "plan", "region" ], "reads": [ 0, 1, 2 ], "columns": {}, "keep": [], "predictions": 1, "probabilities": 0, "labels": false }
WITH inputs AS (
  -- Each column as a double or as exact text.
  SELECT
    NULLIF(CAST("age" AS DOUBLE), 'NaN'::DOUBLE) AS x_age,
    COLLATE(CAST("plan" AS VARCHAR), '') AS x_plan,
    COLLATE(CAST("region" AS VARCHAR), '') AS x_region
  FROM "t"
),
scores AS (
  -- The raw scores. The trees are added in order.
  SELECT
    '1.038950800895691'::DOUBLE
    + CASE
      WHEN x_age <= '46.99999991149264'::DOUBLE THEN
        CASE
          WHEN x_age <= '22.99999985189299'::DOUBLE THEN
            CASE
              WHEN x_plan = 'O\x27Neil' THEN '-0.06759806722402573'::DOUBLE
              ELSE '-0.0946991816163063'::DOUBLE
            END
          WHEN x_plan = 'O\x27Neil' THEN '-0.01861490309238434'::DOUBLE
          ELSE '-0.05383940786123276'::DOUBLE
        END
      WHEN x_age > '61.99999903415024'::DOUBLE THEN
        CASE
          WHEN x_plan = 'O\x27Neil' THEN '0.09361451864242554'::DOUBLE
          ELSE '0.038833390921354294'::DOUBLE
        END
      WHEN x_plan = 'O\x27Neil' THEN '0.040695950388908386'::DOUBLE
      ELSE '-0.004247062839567661'::DOUBLE
    END
    + CASE
      WHEN x_age <= '46.99999991149264'::DOUBLE THEN
        CASE
          WHEN x_age <= '23.999999618538077'::DOUBLE THEN
            CASE
              WHEN x_plan = 'O\x27Neil' THEN '-0.057549308985471725'::DOUBLE
              ELSE '-0.08908209204673767'::DOUBLE
            END
          WHEN x_plan = 'O\x27Neil' THEN '-0.010034973733127117'::DOUBLE
          ELSE '-0.04759722575545311'::DOUBLE
        END
      WHEN x_region = 'north' THEN
        CASE
          WHEN x_plan = 'O\x27Neil' THEN '0.09319937229156494'::DOUBLE
          ELSE '0.018505249172449112'::DOUBLE
        END
      WHEN x_age > '63.99999967185361'::DOUBLE THEN '0.030917489901185036'::DOUBLE
      ELSE '-0.00960005633533001'::DOUBLE
    END AS score
  FROM inputs
)
SELECT
  CASE WHEN score > '709.782712893384'::DOUBLE THEN 'inf'::DOUBLE ELSE EXP(GREATEST(score, '-700.0'::DOUBLE)) END AS "prediction"
FROM scores
