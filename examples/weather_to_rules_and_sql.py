"""From a plain table to a tree, its rules and its SQL, with nothing to encode.

Usage: python examples/weather_to_rules_and_sql.py [FOLDER]
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd

import treeport

out = Path(sys.argv[1] if len(sys.argv) > 1 else "out")
weather = pd.read_csv(Path(__file__).parent / "data" / "weather.csv")
days, play = weather.drop(columns="play"), weather["play"]

print(f"Entropy of play: {treeport.entropy(play):.5f}")
for name in days:
    print(f"  gain of {name}: {treeport.information_gain(days[name], play):.5f}")

tree = treeport.ID3Classifier().fit(days, play)
print(f"\n{treeport.to_dict(tree)}\n")

rules = treeport.to_rules(tree)
rules.save(out / "weather_rules.txt")
print(rules)

query = treeport.to_sql(tree, dialect="sqlite", table="days", keep=["outlook"])
query.save(out / "weather.sql")
with closing(sqlite3.connect(":memory:")) as database:
    days.to_sql("days", database, index=False)
    predictions = [prediction for _, prediction in database.execute(str(query))]
print(query)
print(f"SQLite is right on {(predictions == play).sum()} of {len(play)} days.")

report = treeport.verify(query, data=days)
print(report)
sys.exit(0 if report.ok else 1)
