-- A tree model for SQLite, exported by treeport 0.1.0.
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
-- treeport-settings: { "target": "sql", "dialect": "sqlite", "form": "select", "features": [ "age", "plan", "region" ], "reads": [ 0, 1, 2 ], "columns": {}, "keep": [ "id" ], "predictions": 1, "probabilities": 3, "labels": true }
WITH inputs AS (
  -- Each column as a double or as exact text.
  SELECT
    `id`,
    CAST(`age` AS REAL) AS x_age,
    CAST(`plan` AS TEXT) COLLATE BINARY AS x_plan,
    CAST(`region` AS TEXT) COLLATE BINARY AS x_region
  FROM `t`
),
scores AS (
  -- The raw scores. The trees are added in order.
  SELECT
    `id`,
    CASE
      WHEN x_age > 69.500000000000014 THEN -0.9435424210136083
      WHEN x_plan = 'O''Neil' THEN -1.1289207145081501
      ELSE -1.2410631389678111
    END
    + CASE
      WHEN x_age > 69.500000000000014 THEN 0.17589154456842818
      WHEN x_plan = 'O''Neil' THEN 0.025881598583880866
      ELSE -0.082278747952968079
    END AS score_0,
    CASE
      WHEN x_age <= 39.500000000000007 THEN
        CASE
          WHEN x_region = 'south' THEN -1.119627694453224
          ELSE -1.2177119856409633
        END
      ELSE -1.465442001911367
    END
    + CASE
      WHEN x_age <= 39.500000000000007 THEN
        CASE
          WHEN x_region = 'south' THEN 0.20917087813599636
          ELSE 0.13540642446747606
        END
      ELSE -0.076269020411075819
    END AS score_1,
    CASE
      WHEN x_age <= 39.500000000000007 THEN -0.92528753193408997
      WHEN x_age <= 67.500000000000014 THEN -0.71884778530933147
      ELSE -0.89954382169104707
    END
    + CASE
      WHEN x_age > 69.500000000000014 THEN -0.11038809780568722
      WHEN x_age > 39.500000000000007 THEN 0.096631967613289557
      ELSE -0.0584976639941336
    END AS score_2
  FROM inputs
  LIMIT -1 OFFSET 0
),
peaks AS (
  -- The highest score, which keeps EXP in range.
  SELECT
    `id`,
    score_0,
    score_1,
    score_2,
    MAX(score_0, score_1, score_2) AS peak
  FROM scores
  LIMIT -1 OFFSET 0
),
powers AS (
  -- Softmax, before it is divided.
  SELECT
    `id`,
    score_0,
    score_1,
    score_2,
    EXP(MAX(score_0 - peak, -700.0)) AS power_0,
    EXP(MAX(score_1 - peak, -700.0)) AS power_1,
    EXP(MAX(score_2 - peak, -700.0)) AS power_2
  FROM peaks
  LIMIT -1 OFFSET 0
),
totals AS (
  -- What softmax divides by.
  SELECT
    `id`,
    score_0,
    score_1,
    score_2,
    power_0,
    power_1,
    power_2,
    power_0 + power_1 + power_2 AS total
  FROM powers
  LIMIT -1 OFFSET 0
)
SELECT
  `id`,
  CASE MAX(score_0, score_1, score_2)
    WHEN score_0 THEN 'high'
    WHEN score_1 THEN 'low'
    ELSE 'mid'
  END AS `prediction`,
  power_0 / total AS `proba_high`,
  power_1 / total AS `proba_low`,
  power_2 / total AS `proba_mid`
FROM totals
