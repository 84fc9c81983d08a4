"""The Spark models of the tests. `record.py` trains and saves them."""

import numpy as np
import pandas as pd


def table(count=600):
    """Loans with text, whole numbers and nulls."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(19, 40, count),
            "income": rng.lognormal(3, 0.5, count).round(2),
            "score": rng.normal(size=count),
            "rate": rng.uniform(0, 1, count).astype(np.float32),
            "term": rng.choice([12, 36, 60], count),
            "grade": rng.integers(0, 5, count).astype(float),
            "home": rng.choice(["rent", "own", 'it\'s "shared"', "住宅"], count),
            "state": rng.choice(list("ABCDEFG"), count),
            "years": rng.uniform(0, 9, count),
            "insured": rng.random(count) < 0.5,
        }
    )
    gaps = {name: rng.random(count) < 0.12 for name in ("age", "income", "home", "years")}
    z = (
        (X.age > 28) * 1.0 - X.income / 20 + X.score + X.rate + (X.term == 36) + X.insured
        + X.grade.isin([1, 3]) + (X.home == "own") + X.state.isin(["B", "E", "F"])
        + gaps["home"] - gaps["years"] + X.years / 9 + rng.normal(size=count) / 2 - 1.5
    )  # fmt: skip
    X["late"] = (z > 0) * 1.0
    X["risk"] = np.array(["low", "medium", "high"])[np.digitize(z, [-0.7, 0.9])]
    X["loss"] = z * 100
    X = X.astype({"age": "Int32", "term": "int32"})
    for name, is_gap in gaps.items():
        X.loc[is_gap, name] = None
    return X


def tune(spark):
    """On so few rows, planning and compiling each query would take most of the time."""
    spark.conf.set("spark.sql.shuffle.partitions", "1")
    spark.conf.set("spark.sql.adaptive.enabled", "false")


def frame(spark):
    """Its gaps are null, but for those of `years`, which are NaN."""
    import pyarrow

    X = table()
    columns = {name: pyarrow.array(X[name], from_pandas=name != "years") for name in X}
    return spark.createDataFrame(pyarrow.table(columns)).coalesce(1)


def estimators():
    from pyspark.ml import Pipeline, evaluation, tuning
    from pyspark.ml import classification as c
    from pyspark.ml import feature as f
    from pyspark.ml import regression as r

    def pipeline(*stages):
        return Pipeline(stages=list(stages))

    def assembled(*columns, output="features", invalid="keep"):
        return f.VectorAssembler(inputCols=list(columns), outputCol=output, handleInvalid=invalid)

    def indexed(*columns, invalid="keep"):
        outputs = [f"{name}_i" for name in columns]
        return f.StringIndexer(inputCols=list(columns), outputCols=outputs, handleInvalid=invalid)

    def one_hot(*columns, **options):
        outputs = [f"{name}_v" for name in columns]
        return f.OneHotEncoder(inputCols=list(columns), outputCols=outputs, **options)

    def imputed(*columns, **options):
        return f.Imputer(inputCols=list(columns), outputCols=list(columns), **options)

    late = {"labelCol": "late", "seed": 1}
    risk = {"labelCol": "risk_i", "seed": 1}
    loss = {"labelCol": "loss", "seed": 1}
    plain = ("rate", "term", "grade", "insured")
    search = {"evaluator": evaluation.RegressionEvaluator(labelCol="loss"), "seed": 1}
    tree = r.DecisionTreeRegressor(**loss)
    depths = tuning.ParamGridBuilder().addGrid(tree.maxDepth, [2, 4]).build()
    edges = [-np.inf, -0.5, 0, 1, np.inf]
    return {
        "boosted_text_and_nulls": pipeline(
            indexed("home", "state"),
            one_hot("home_i"),
            imputed("income", strategy="median"),
            assembled("income", "score", "home_i_v", "state_i", "term", "insured"),
            c.GBTClassifier(maxIter=6, maxDepth=4, **late),
        ),
        "forest_with_label_names": pipeline(
            indexed("risk", invalid="error"),
            indexed("home", "state", "term", "grade"),
            assembled("score", "home_i", "state_i", "term_i", "grade_i", "insured"),
            c.RandomForestClassifier(numTrees=5, maxDepth=4, **risk),
            f.IndexToString(inputCol="prediction", outputCol="band", labels=_by_frequency("risk")),
        ),
        "forest_with_thresholds": pipeline(
            indexed("risk"),
            assembled(*plain, "score"),
            c.RandomForestClassifier(numTrees=4, maxDepth=3, **risk).setThresholds(
                [0.5, 0.2, 0.3, 1]
            ),
        ),
        "tree_with_thresholds": pipeline(
            assembled(*plain, invalid="error"),
            c.DecisionTreeClassifier(maxDepth=4, **late).setThresholds([0.25, 0.75]),
        ),
        "boosted_with_thresholds": pipeline(
            assembled(*plain, "score", invalid="skip"),
            c.GBTClassifier(maxIter=3, maxDepth=3, **late).setThresholds([0.8, 0.2]),
        ),
        "tree_with_vector_indexer": pipeline(
            assembled(*plain, output="all"),
            f.VectorIndexer(
                inputCol="all", outputCol="features", maxCategories=5, handleInvalid="keep"
            ),
            c.DecisionTreeClassifier(maxDepth=5, **late),
        ),
        "boosted_amounts_scaled": pipeline(
            imputed("age", "income", "rate", "years"),
            assembled("age", "income", output="a"),
            f.StandardScaler(inputCol="a", outputCol="a2", withMean=True),
            f.MinMaxScaler(inputCol="a2", outputCol="a3", min=-1, max=3),
            assembled("rate", "years", "term", output="b"),
            f.RobustScaler(inputCol="b", outputCol="b2", withCentering=True),
            f.MaxAbsScaler(inputCol="b2", outputCol="b3"),
            f.StandardScaler(inputCol="b3", outputCol="b4"),
            assembled("a3", "b4", invalid="error"),
            r.GBTRegressor(maxIter=7, maxDepth=4, **loss),
        ),
        "forest_of_amounts_in_buckets": pipeline(
            f.Bucketizer(inputCol="score", outputCol="band", splits=edges),
            f.QuantileDiscretizer(
                inputCols=["years", "rate"],
                outputCols=["years_q", "rate_q"],
                numBuckets=4,
                handleInvalid="keep",
            ),
            f.Imputer(inputCol="term", outputCol="term_f", missingValue=60, strategy="mode"),
            f.Binarizer(inputCol="income", outputCol="is_rich", threshold=22),
            one_hot("grade", "years_q", handleInvalid="keep", dropLast=False),
            one_hot("band"),
            assembled("band_v", "years_q_v", "rate_q", "term_f", "is_rich", "grade_v", "band"),
            r.RandomForestRegressor(numTrees=4, maxDepth=5, featureSubsetStrategy="all", **loss),
        ),
        "cross_validated": tuning.CrossValidator(
            estimator=pipeline(
                indexed("home", invalid="skip"),
                indexed("state", invalid="error"),
                one_hot("home_i", "state_i"),
                assembled("home_i_v", "state_i_v", *plain, output="all", invalid="error"),
                f.VectorSlicer(inputCol="all", outputCol="some", indices=[12, 0, 1, 4, 5, 9, 10]),
                f.VarianceThresholdSelector(
                    featuresCol="some", outputCol="features", varianceThreshold=0.1
                ),
                tree,
            ),
            estimatorParamMaps=depths,
            numFolds=2,
            **search,
        ),
        "search_inside_a_pipeline": pipeline(
            pipeline(assembled(*plain)),
            tuning.TrainValidationSplit(estimator=tree, estimatorParamMaps=depths, **search),
        ),
        "formula": pipeline(
            f.RFormula(formula="late ~ state + rate + term + insured"),
            c.DecisionTreeClassifier(maxDepth=4, seed=1),
        ),
        "refused_stage": pipeline(
            assembled(*plain, output="all"),
            f.Normalizer(inputCol="all", outputCol="features"),
            r.DecisionTreeRegressor(maxDepth=1, **loss),
        ),
    }


def _by_frequency(name):
    return table()[name].value_counts().index.tolist()
