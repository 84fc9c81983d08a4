-- A tree model for PostgreSQL, exported by treeport 0.1.0.
-- Source: LightGBM 4.7.0 LGBMClassifier
--
-- This is one statement. Run it as it is.
--
-- Reads these columns, where NULL and NaN mean missing:
--   age: number
--   plan: text, one of O’Neil, basic, 色泽
--   region: text, one of north, south
-- Gives:
--   prediction: one of high, low, mid
--   proba_high, proba_low, proba_mid: probabilities
--
-- treeport-settings: { "target": "sql", "dialect": "postgres", "form": "view", "features": [ "age", "plan", "region" ], "reads": [ 0, 1, 2 ], "columns": {}, "keep": [], "predictions": 1, "probabilities": 3, "labels": true }
CREATE VIEW "v" AS
SELECT
  CASE GREATEST(scores.score_0, scores.score_1, scores.score_2)
    WHEN scores.score_0 THEN 'high'
    WHEN scores.score_1 THEN 'low'
    ELSE 'mid'
  END AS "prediction",
  powers.power_0 / totals.total AS "proba_high",
  powers.power_1 / totals.total AS "proba_low",
  powers.power_2 / totals.total AS "proba_mid"
FROM "t"
CROSS JOIN LATERAL (
  -- Each column as a double or as exact text.
  SELECT
    NULLIF("age"::float8, 'NaN') AS x_age,
    "plan"::text COLLATE "C" AS x_plan,
    "region"::text COLLATE "C" AS x_region
  OFFSET 0
) AS inputs
CROSS JOIN LATERAL (
  -- The raw scores. The trees are added in order.
  SELECT
    CASE
      WHEN inputs.x_age > '69.50000000000001'::float8 THEN '-0.9435424210136083'::float8
      WHEN inputs.x_plan = 'O''Neil' THEN '-1.1289207145081501'::float8
      ELSE '-1.241063138967811'::float8
    END
    + CASE
      WHEN inputs.x_age > '69.50000000000001'::float8 THEN '0.17589154456842818'::float8
      WHEN inputs.x_plan = 'O''Neil' THEN '0.025881598583880866'::float8
      ELSE '-0.08227874795296808'::float8
    END AS score_0,
    CASE
      WHEN inputs.x_age <= '39.50000000000001'::float8 THEN
        CASE
          WHEN inputs.x_region = 'south' THEN '-1.119627694453224'::float8
          ELSE '-1.2177119856409633'::float8
        END
      ELSE '-1.465442001911367'::float8
    END
    + CASE
      WHEN inputs.x_age <= '39.50000000000001'::float8 THEN
        CASE
          WHEN inputs.x_region = 'south' THEN '0.20917087813599636'::float8
          ELSE '0.13540642446747606'::float8
        END
      ELSE '-0.07626902041107582'::float8
    END AS score_1,
    CASE
      WHEN inputs.x_age <= '39.50000000000001'::float8 THEN '-0.92528753193409'::float8
      WHEN inputs.x_age <= '67.50000000000001'::float8 THEN '-0.7188477853093315'::float8
      ELSE '-0.8995438216910471'::float8
    END
    + CASE
      WHEN inputs.x_age > '69.50000000000001'::float8 THEN '-0.11038809780568722'::float8
      WHEN inputs.x_age > '39.50000000000001'::float8 THEN '0.09663196761328956'::float8
      ELSE '-0.0584976639941336'::float8
    END AS score_2
  OFFSET 0
) AS scores
CROSS JOIN LATERAL (
  -- The highest score, which keeps EXP in range.
  SELECT
    GREATEST(scores.score_0, scores.score_1, scores.score_2) AS peak
  OFFSET 0
) AS peaks
CROSS JOIN LATERAL (
  -- Softmax, before it is divided.
  SELECT
    EXP(GREATEST(scores.score_0 - peaks.peak, '-700.0'::float8)) AS power_0,
    EXP(GREATEST(scores.score_1 - peaks.peak, '-700.0'::float8)) AS power_1,
    EXP(GREATEST(scores.score_2 - peaks.peak, '-700.0'::float8)) AS power_2
  OFFSET 0
) AS powers
CROSS JOIN LATERAL (
  -- What softmax divides by.
  SELECT
    powers.power_0 + powers.power_1 + powers.power_2 AS total
  OFFSET 0
) AS totals
