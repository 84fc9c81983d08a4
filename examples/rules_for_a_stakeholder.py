"""Turn a scikit-learn pipeline into a report that someone can read, check and sign.

Run: python examples/rules_for_a_stakeholder.py [OUTPUT_FOLDER]
"""

import sys
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treeport

NAMES = {
    "bill_length_mm": "bill length",
    "bill_depth_mm": "bill depth",
    "flipper_length_mm": "flipper length",
    "body_mass_g": "body mass",
}
UNITS = {column: column.rpartition("_")[2] for column in NAMES}

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")
penguins = pd.read_csv(Path(__file__).parent / "data" / "penguins.csv").dropna()

# The tree sees scaled numbers and one-hot columns. The rules speak of millimetres and islands.
pipeline = make_pipeline(
    make_column_transformer(
        (StandardScaler(), list(NAMES)),
        (OneHotEncoder(handle_unknown="ignore"), ["island", "sex"]),
    ),
    DecisionTreeClassifier(max_leaf_nodes=5, random_state=0),
).fit(penguins[[*NAMES, "island", "sex"]], penguins["species"])

rules = treeport.extract_rules(pipeline, data=penguins, target="species")
text = treeport.to_rules(rules, display_names=NAMES, units=UNITS)
print(text)

# Read the printed rules back, apply them, and compare their answers with the pipeline's.
report = treeport.verify(text, pipeline, data=penguins)
print(report)

for name, format in {"penguins.html": "html", "penguins.svg": "svg"}.items():
    treeport.to_rules(rules, format=format, display_names=NAMES, units=UNITS).save(folder / name)
    print(f"Wrote {folder / name}")

sys.exit(0 if report.ok else 1)
