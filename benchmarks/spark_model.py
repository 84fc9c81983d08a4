"""Time one row through a Spark pipeline, in pyspark and compiled, on the Adult table.

python benchmarks/spark_model.py ADULT_CSV [MODEL_FOLDER]

The model is saved in MODEL_FOLDER, and a later run takes it from there.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import pyarrow
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import GBTClassifier
from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler

import treeport
from treeport.jvm import spark_session


def pipeline(X):
    """A GBT with Spark's defaults, behind the usual encoding of text."""
    texts = [name for name in X if X[name].dtype.kind == "O"]
    codes, flags = ([f"{name} {stage}" for name in texts] for stage in ("code", "flags"))
    return Pipeline(
        stages=[
            StringIndexer(inputCols=texts, outputCols=codes, handleInvalid="keep"),
            OneHotEncoder(inputCols=codes, outputCols=flags),
            VectorAssembler(inputCols=[*X.columns.drop(texts), *flags], outputCol="features"),
            GBTClassifier(seed=0),
        ]
    )


def median_seconds(function, calls):
    """By the wall clock, since pyspark's work is done in another process."""
    times = []
    for _ in range(2 * calls):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times[calls:])  # The first half warms the JVM up.


def main():
    X = pd.read_csv(sys.argv[1], na_values="?")
    y = pd.factorize(X.pop(X.columns[-1]))[0]
    with spark_session(java_options="") as spark, tempfile.TemporaryDirectory() as scratch:
        frame = spark.createDataFrame(pyarrow.Table.from_pandas(X.assign(label=y))).coalesce(1)
        folder = sys.argv[2] if sys.argv[2:] else f"{scratch}/model"
        if not Path(folder).exists():
            pipeline(X).fit(frame.cache()).save(folder)
        fitted = PipelineModel.load(folder)
        model = treeport.load(folder, data=X)
        print(model, treeport.verify(treeport.to_c(model), fitted, data=X), sep="\n")
        compiled, rows = treeport.compile(model), X[model.feature_names][:1].to_numpy().tolist()
        one = spark.createDataFrame(pyarrow.Table.from_pandas(X[:1]))
        vector = fitted.transform(one).first().features
        ways = {
            "treeport.compile, from the raw values": (lambda: compiled.predict_proba(rows), 2000),
            "pyspark, the trees alone on a ready vector": (
                lambda: fitted.stages[-1].predictProbability(vector),
                200,
            ),
            "pyspark, transform on a ready DataFrame": (
                lambda: fitted.transform(one).select("probability").collect(),
                10,
            ),
        }
        for name, (function, calls) in ways.items():
            print(f"| {name} | {median_seconds(function, calls) * 1e6:,.0f} µs |", flush=True)


if __name__ == "__main__":
    main()
