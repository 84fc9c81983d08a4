"""Small models and tables for the tests of rules."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests.support import ROOT, converted
from treeport.ir import CategorySplit, Feature, Forest, ProgramBuilder, Target, TreeDraft

MEASURES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
HOSTILE = ("<script>", "=1+1", "a|b", '"x"')


@cache
def penguins():
    return pd.read_csv(ROOT / "examples" / "data" / "penguins.csv").dropna()


@cache
def penguin_pipeline():
    steps = make_column_transformer(
        (StandardScaler(), MEASURES), (OneHotEncoder(handle_unknown="ignore"), ["island", "sex"])
    )
    tree = DecisionTreeClassifier(max_leaf_nodes=5, random_state=0)
    table = penguins()
    return make_pipeline(steps, tree).fit(table[[*MEASURES, "island", "sex"]], table["species"])


@cache
def penguin_summary():
    table = penguins()[::3]
    forest = RandomForestClassifier(5, max_depth=3, random_state=0)
    forest.fit(table[MEASURES], table["species"])
    return treeport.extract_rules(forest, data=table, target="species", max_rules=3)


@cache
def tree_of_200_leaves():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 4)).round(2), columns=MEASURES)
    y = np.array(["approve", "refer to a manager", "decline"])[rng.integers(3, size=1500)]
    return DecisionTreeClassifier(max_leaf_nodes=200, random_state=0).fit(X, y)


def steps(*thresholds, missing_child=0, feature=Feature("age")):  # noqa: B008
    """A regression that counts how many of the ascending thresholds lie below the input."""
    draft, node = TreeDraft(), 0
    for count, threshold in enumerate(thresholds):
        left, node = draft.split_numeric(node, 0, threshold, missing_child)
        draft.values[left] = count
    draft.values[node] = len(thresholds)
    return Forest((feature,), (draft.finish(),))


def one_branch_each(name, categories, labels=None, target_name=None):
    """A classifier with a leaf and a class for each category."""
    count, draft = len(categories), TreeDraft()
    split = CategorySplit({code: code for code in range(count)}, 0)
    for code, leaf in enumerate(draft.split_categorical(0, 0, split, 0, count)):
        draft.values[leaf] = np.eye(count)[code]
    target = Target(labels or categories, count, name=target_name)
    return Forest((Feature(name, categories),), (draft.finish(),), (target,))


def conditions(source, **options):
    """The "If" of each rule, from the Markdown table."""
    lines = str(treeport.to_rules(source, format="markdown", **options)).splitlines()
    rows = [line.split(" | ") for line in lines if line.startswith("| ")][2:]
    return [row[1].replace("**", "") for row in rows]


@cache
def loans_with_ratio():
    """A program in which a tree splits on dti = debt / income, and its rows."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.lognormal((9.4, 10.9), 0.5, (600, 2)).round(), columns=["debt", "income"]
    )
    table["age"] = rng.integers(19, 70, 600)
    seen = table.assign(dti=table.debt / table.income)[["dti", "age"]]
    table["bad"] = (rng.random(600) < 0.03 + 0.6 * (seen.dti > 0.5) + 0.2 * (seen.age < 25)) * 1
    tree = converted(DecisionTreeClassifier(max_depth=2, random_state=0).fit(seen, table.bad))
    builder = ProgramBuilder([Feature(name) for name in ("debt", "income", "age")])
    debt, income, age = builder.inputs
    result = builder.include(tree, [builder.let("dti", debt / income), age])
    return builder.build(result, origin=tree.origin), table


@cache
def book(count, seed=0):
    """Loans, of which about a tenth go bad."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(19, 76, count),
            "score": rng.normal(690, 55, count).round(),
            "debt": rng.lognormal(9.4, 0.9, count).round(),
            "purpose": pd.Categorical(rng.choice(["car", "home", "card"], count)),
        }
    )
    z = -2.6 - 0.014 * (table.score - 690) + 0.5 * np.log(table.debt / 12_000)
    return table.assign(bad=(rng.random(count) < 1 / (1 + np.exp(-z))).astype(int))
