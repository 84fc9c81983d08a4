"""The public tables that tests train on, with stand-ins for a clone that lacks the real files."""

import itertools
import os
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from tests.support import IN_CI, ROOT, SHARED, shared_file

_FOLDER = tempfile.TemporaryDirectory()


@cache
def table_file(name):
    """The real table, or else one with the same columns. Without either, the test skips."""
    is_required = IN_CI and not os.environ.get("TREEPORT_NO_REFERENCE_FILES")
    if (SHARED / "data" / name).exists() or is_required or name not in _STAND_INS:
        return shared_file(f"data/{name}")
    path, is_bare = Path(_FOLDER.name, name), name.endswith(".txt")
    _STAND_INS[name]().to_csv(path, index=False, header=not is_bare, sep="\t" if is_bare else ",")
    return path


def _census():
    """Synthetic rows in the shape of the Adult table: skewed categories, and "?" for a gap."""
    rng, count = np.random.default_rng(0), 5000

    def codes(size):
        weights = 1 / np.arange(1, size + 1) ** 1.5
        return rng.choice(size, count, p=weights / weights.sum())

    def amounts(share, scale):
        return (rng.random(count) < share) * rng.integers(1, 90, count) * scale

    sizes = {
        "workclass": 8, "education": 16, "marital-status": 7, "occupation": 14, "relationship": 6,
        "race": 5, "sex": 2, "native-country": 40,
    }  # fmt: skip
    table = pd.DataFrame({name: codes(size) for name, size in sizes.items()})
    table.insert(0, "age", rng.integers(17, 80, count))
    table.insert(2, "fnlwgt", rng.integers(20_000, 600_000, count))
    table.insert(4, "education-num", 16 - table.education)
    table["capital-gain"], table["capital-loss"] = amounts(0.08, 211), amounts(0.05, 29)
    table["hours-per-week"] = rng.normal(40, 11, count).clip(1, 99).astype(int)
    score = 3 * (table["marital-status"] == 0) + 2 * (table.occupation % 3 == 1) + table.age / 25
    score += 5 * (table["capital-gain"] > 5000) - table.education / 3 + rng.logistic(size=count)
    for name in sizes:
        table[name] = f"{name[:3]}-" + table[name].astype(str)
    table.loc[rng.random(count) < 0.06, ["workclass", "occupation"]] = "?"
    return table.assign(income=np.where(score > score.quantile(0.76), ">50K", "<=50K"))


def _passengers():
    """Synthetic rows in the shape of the Titanic table: ids, free text, zeros and empty cells."""
    rng, count = np.random.default_rng(0), 891
    deck, is_male = rng.choice([1, 2, 3], count, p=[0.25, 0.2, 0.55]), rng.random(count) < 0.65
    age = np.where(rng.random(count) < 0.2, np.nan, rng.integers(0, 60, count).clip(0.42))
    chance = np.where(
        is_male, np.where(age <= 6, 1, 0.3 * (deck == 1)), np.where(deck <= 2, 0.95, 0.5)
    )
    return pd.DataFrame(
        {
            "PassengerId": range(1, count + 1),
            "Survived": (rng.random(count) < chance).astype(int),
            "Pclass": deck,
            "Name": [f'Passenger, no. "{k}"' for k in range(count)],
            "Sex": np.where(is_male, "male", "female"),
            "Age": age,
            "SibSp": rng.poisson(0.5, count),
            "Parch": rng.poisson(0.4, count),
            "Ticket": [f"T {k}" for k in rng.integers(0, 600, count)],
            "Fare": (rng.lognormal(4, 0.5, count) / deck**2).round(4),
            "Cabin": [f"C{k}" if k < 150 else None for k in rng.integers(0, 650, count)],
            "Embarked": rng.choice(["S", "C", "Q", None], count, p=[0.72, 0.19, 0.085, 0.005]),
        }
    )


def _weather():
    return pd.read_csv(ROOT / "examples" / "data" / "weather.csv", dtype=str)


def _weather_in_numbers():
    return _weather().assign(
        temperature=[85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71],
        humidity=[85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91],
    )


def _iris():
    from sklearn.datasets import load_iris

    iris, names = load_iris(), ["sepallength", "sepalwidth", "petallength", "petalwidth"]
    table = pd.DataFrame(iris.data, columns=names)
    return table.assign(**{"class": [f"Iris-{name}" for name in iris.target_names[iris.target]]})


def _lenses():
    """Every combination, labelled by the rules of Cendrowska (1987)."""

    def lens(age, eye, astigmatic, tears):
        if tears == "normal" and astigmatic == "no" and (age, eye) != ("presbyopic", "myope"):
            return "soft"
        is_hard = tears == "normal" and astigmatic == "yes" and (eye == "myope" or age == "young")
        return "hard" if is_hard else "no lenses"

    values = (
        ["young", "pre", "presbyopic"],
        ["myope", "hyper"],
        ["no", "yes"],
        ["reduced", "normal"],
    )
    return pd.DataFrame([(*row, lens(*row)) for row in itertools.product(*values)])


_STAND_INS = {
    "adult_5000.csv": _census,
    "titanic.csv": _passengers,
    "weather_nominal.csv": _weather,
    "weather_numeric.csv": _weather_in_numbers,
    "iris.csv": _iris,
    "lenses.txt": _lenses,
}
