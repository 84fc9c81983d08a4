"""Print orbital's SQL for a pickled estimator. Runs in orbital's own environment."""

import pickle
import sys
from pathlib import Path

import orbital
import orbital.types
from sklearn.pipeline import Pipeline

path, dialect = sys.argv[1:]
estimator = pickle.loads(Path(path).read_bytes())
features = {name: orbital.types.DoubleColumnType() for name in estimator.feature_names_in_}
pipeline = orbital.parse_pipeline(Pipeline([("model", estimator)]), features=features)
# Its optimiser doubles the export's time, and gives the same layout.
print(orbital.export_sql("scored_rows", pipeline, dialect=dialect, optimize=False))
