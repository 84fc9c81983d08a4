"""Trees from treeport's own learners, and nested dicts."""

import numpy as np

import treeport
from tests.zoo import Case, case

FISH = [[1, 1], [1, 1], [1, 0], [0, 1], [0, 1]], ["yes", "yes", "no", "no", "no"]


def orchard(rows=160, seed=0):
    """Columns of every kind, with Chinese names and gaps, and a number that depends on them."""
    random = np.random.default_rng(seed)
    colour = random.choice(["青绿", "乌黑", "浅白", "O'Neil"], rows)
    grade, density = random.integers(1, 5, rows), random.random(rows).round(3)
    is_firm = random.random(rows) < 0.5
    sweetness = np.isin(colour, ["青绿", "浅白"]) + (grade % 2) * 0.8 + 2 * density - is_firm
    columns = {"色泽": colour, "等级": grade, "密度": density, "is firm": is_firm}
    table = {
        name: [None if random.random() < 0.08 else value for value in values.tolist()]
        for name, values in columns.items()
    }
    return table, sweetness + random.normal(0, 0.1, rows)


def _classified(estimator, labels=("坏瓜", "一般", "好瓜")):
    table, sweetness = orchard()
    cuts = np.quantile(sweetness, np.linspace(0, 1, len(labels) + 1)[1:-1])
    return Case(estimator.fit(table, np.array(labels)[np.digitize(sweetness, cuts)]), table)


@case
def learned_id3():
    return _classified(treeport.ID3Classifier(max_depth=4))


@case
def learned_id3_fish():
    return Case(treeport.ID3Classifier().fit(*FISH), FISH[0])


@case(core=True)
def learned_c45():
    return _classified(treeport.C45Classifier(categorical_features=["等级"]))


@case
def learned_c45_boolean_labels():
    return _classified(treeport.C45Classifier(pruning=None), labels=(False, True))


@case
def learned_cart():
    return _classified(treeport.CARTClassifier(max_depth=5, categorical_features=["等级"]))


@case
def learned_cart_one_vs_rest():
    return _classified(treeport.CARTClassifier(max_depth=4, category_splits="one_vs_rest"), (3, 7))


@case
def learned_cart_regressor():
    table, sweetness = orchard()
    return Case(treeport.CARTRegressor(max_depth=5).fit(table, sweetness), table)


@case
def dict_with_thresholds_and_shared_subtrees():
    by_density = {"密度": {"> 0.3815": "是", "<= 0.3815": "否"}}
    by_touch = {"触感": {True: "否", False: by_density, "(missing)": "是"}}
    return Case({"纹理": {"清晰": by_density, "稍糊": by_touch, "模糊": "否", "光滑": by_density}})


@case
def dict_regression():
    return Case({"rooms": {1: 80.5, 2: {"age": {"<= 10": 140.0, "> 10": 120.25}}, 3: 200.0}})
