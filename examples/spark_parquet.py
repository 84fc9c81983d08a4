"""Score a partitioned Parquet table on Spark. The model is plain SQL, so no Python UDF runs.

Run: python examples/spark_parquet.py [OUTPUT_FOLDER]
Needs Java 17 and: pip install "treeport[examples,spark]"
"""

import sys
from pathlib import Path

import pandas as pd
from pyspark.sql import SparkSession
from sklearn.ensemble import GradientBoostingClassifier

import treeport

FEATURES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out").resolve()
penguins = pd.read_csv(Path(__file__).parent / "data" / "penguins.csv").dropna(subset=FEATURES)
model = GradientBoostingClassifier(n_estimators=5, max_depth=2, random_state=0)
model.fit(penguins[FEATURES], penguins["species"])

# A stand-in for a table in a data lake.
penguins.reset_index(names="id").to_parquet(
    folder / "penguins", partition_cols=["island"], existing_data_behavior="delete_matching"
)

query = treeport.to_sql(
    model, dialect="spark", table="penguins", keep=["id", "island"], probabilities=True
)
query.save(folder / "score_penguins.sql")

# On a cluster, spark-submit sets the master, and the job needs only the saved SQL file.
spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.sql.warehouse.dir", str(folder / "warehouse"))
    .getOrCreate()
)
spark.read.parquet(str(folder / "penguins")).createOrReplaceTempView("penguins")
scored = spark.sql((folder / "score_penguins.sql").read_text(encoding="utf-8"))
scored.write.mode("overwrite").partitionBy("island").parquet(str(folder / "scored_penguins"))
spark.stop()

written = pd.read_parquet(folder / "scored_penguins").sort_values("id")
same = (written["prediction"].to_numpy() == model.predict(penguins[FEATURES])).sum()
print(written.iloc[::70].to_string(index=False))
print(f"{same} of {len(penguins)} predictions are the same as scikit-learn's.")
sys.exit(0 if same == len(penguins) else 1)
