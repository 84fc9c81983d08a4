"""Fidelity against rule count, beside a CART surrogate and te2rules; and the time on 100,000 rows.

uv pip install -r benchmarks/requirements/summaries.txt
python benchmarks/summaries.py ADULT_CSV TITANIC_CSV [--quick]

ADULT_CSV is the first 5,000 rows of UCI's Adult table, and TITANIC_CSV is Kaggle's train.csv.
Every method sees the first 70% of a table's rows, and is scored on the rest.
"""

import argparse
import time

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import f1_score, recall_score
from sklearn.tree import DecisionTreeClassifier

import treeport

COUNTS = (4, 12, 25)


def lightgbm():
    return LGBMClassifier(n_estimators=200, num_leaves=15, learning_rate=0.03, verbose=-1)


def with_categories(table):
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def as_numbers(table):
    """What the peers need: no text, no gaps, and plain names."""
    numbers = pd.get_dummies(table, dtype=float)
    return numbers.fillna(numbers.median()).set_axis(
        [f"x{k}" for k in range(numbers.shape[1])], axis=1
    )


def by_treeport(model, train, test, counts):
    return [treeport.extract_rules(model, data=train, max_rules=n).predict(test) for n in counts]


def by_cart(labels, train, test, counts):
    trees = (DecisionTreeClassifier(max_leaf_nodes=n, random_state=0) for n in counts)
    return [tree.fit(train, labels).predict(test) for tree in trees]


def by_te2rules(model, train, test, counts):
    """It lists rules for the positive class, best first. The default rule counts as one more.

    Of two settings of its precision, each count gets the one that does better on `train`.
    """
    from te2rules.explainer import ModelExplainer

    labels = model.predict(train)
    lists = [
        ModelExplainer(model, list(train)).explain(
            train.to_numpy(), labels, num_stages=2, min_precision=precision
        )
        for precision in (0.95, 0.8)
    ]

    def apply(rules, table):
        return np.any([table.eval(rule) for rule in rules], axis=0)

    best = (
        max(
            (rules[: n - 1] for rules in lists),
            key=lambda top: np.mean(apply(top, train) == labels),
        )
        for n in counts
    )
    return [apply(rules, test) for rules in best]


def compare(title, model, table, y, counts):
    cut = int(len(table) * 0.7)
    train, test, numbers = table[:cut], table[cut:], as_numbers(table)
    wanted = model.fit(train, y[:cut]).predict(test)
    methods = {
        "treeport": lambda: by_treeport(model, train, test, counts),
        "CART": lambda: by_cart(model.predict(train), numbers[:cut], numbers[cut:], counts),
    }
    if isinstance(model, GradientBoostingClassifier):  # te2rules does not read LightGBM.
        methods["te2rules"] = lambda: by_te2rules(model, train, test, counts)
    print(f"\n{title}: agreement on {len(test):,} rows")
    print("rules     " + "".join(f"{n:>8}" for n in counts) + "   CPU seconds")
    for name, method in methods.items():
        start = time.process_time()
        shares = "".join(f"{np.mean(labels == wanted):8.1%}" for labels in method())
        print(f"{name:10}{shares}{time.process_time() - start:10.1f}", flush=True)


def find_rare_answers(seed):
    """Loans whose risk is smooth in several columns, of which the model declines about 1%."""
    rng, count = np.random.default_rng(seed), 30_000
    table = pd.DataFrame(rng.normal(size=(count, 10)).round(2)).add_prefix("x")
    z = -2.6 + table.to_numpy()[:, :6] @ [0.8, 0.5, 0.4, 0.3, 0.3, 0.2]
    is_bad = rng.random(count) < 1 / (1 + np.exp(-z))
    train, test = table[:10_000], table[10_000:]
    model = lightgbm().fit(train, is_bad[:10_000])
    wanted = model.predict(test)
    print(f"\nThe model declines {wanted.mean():.1%} of {len(test):,} rows. With 12 rules:")
    for name, [given] in (
        ("treeport", by_treeport(model, train, test, [12])),
        ("CART", by_cart(model.predict(train), train, test, [12])),
    ):
        print(
            f"{name:10}recall {recall_score(wanted, given):.2f}, F1 {f1_score(wanted, given):.2f}"
        )


def time_a_large_table():
    X, y = make_classification(100_000, 20, n_informative=8, random_state=0)
    model = lightgbm().fit(X, y)
    start = time.process_time()
    treeport.extract_rules(model, data=X, max_rules=12)
    print(f"\n12 rules from 100,000 rows of 20 columns: {time.process_time() - start:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("adult")
    parser.add_argument("titanic")
    parser.add_argument("--quick", action="store_true", help="12 rules on Adult, and the timing")
    arguments = parser.parse_args()
    adult, titanic = pd.read_csv(arguments.adult), pd.read_csv(arguments.titanic)
    is_rich = adult.pop("income").str.contains(">").astype(int)
    counts = (12,) if arguments.quick else COUNTS
    compare("Adult, LightGBM", lightgbm(), with_categories(adult), is_rich, counts)
    if not arguments.quick:
        passengers = titanic[["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]]
        tumours = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=0)
        for name, table, y in (
            ("Adult", adult, is_rich),
            ("Titanic", passengers, titanic["Survived"]),
            ("Breast cancer", tumours.drop(columns="target"), tumours["target"]),
        ):
            boosting = GradientBoostingClassifier(n_estimators=50, random_state=0)
            compare(f"{name}, gradient boosting", boosting, as_numbers(table), y, counts)
    find_rare_answers(seed=0)
    time_a_large_table()


if __name__ == "__main__":
    main()
