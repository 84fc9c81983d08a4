"""Score a table where it lives: train a forest, export it as a view, and query the view.

Run: python examples/sql_for_a_database.py [OUTPUT_FOLDER]
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import treeport

FEATURES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")
penguins = pd.read_csv(Path(__file__).parent / "data" / "penguins.csv")
forest = RandomForestClassifier(20, max_depth=4, random_state=0)
forest.fit(penguins[FEATURES], penguins["species"])

# For another database, change the dialect and the connection.
view = treeport.to_sql(
    forest, dialect="sqlite", table="penguins", keep=["id"], probabilities=True, view="scored"
)
view.save(folder / "scored.sql")
print(f"Wrote {folder / 'scored.sql'}")

with closing(sqlite3.connect(":memory:")) as database:
    # Two of the penguins were never measured. Their NULLs go where scikit-learn sends NaN.
    penguins.to_sql("penguins", database, index_label="id")

    report = treeport.verify(view, data=penguins, connection=database)
    print(report)

    database.execute(str(view))
    scored = pd.read_sql("SELECT * FROM scored ORDER BY id", database)
    print(scored.iloc[::70].to_string(index=False))

    # Without a table, the export is one expression, for a query of your own.
    species = treeport.to_sql(forest, dialect="sqlite")
    query = f"SELECT island, {species} AS species, COUNT(*) AS birds FROM penguins GROUP BY 1, 2"
    print(pd.read_sql(query, database).to_string(index=False))

is_same = (scored["prediction"] == forest.predict(penguins[FEATURES])).all()
sys.exit(0 if report.ok and is_same else 1)
