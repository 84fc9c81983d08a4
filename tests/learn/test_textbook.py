import numpy as np
import pytest

import treeport
from tests.learn.tables import reference
from tests.support import converted
from tests.zoo.learned import FISH

WEATHER = ("weather_nominal.csv", "play")
LENSES = ("lenses.txt", "x4")


def melons(version):
    return f"watermelon_{version}.csv", "好瓜", ["编号"]


def five_decimals(numbers):
    return [f"{number:.5f}" for number in numbers]


@pytest.mark.parametrize(
    ("table", "entropy", "gains"),
    [
        (WEATHER, "0.94029", "0.24675 0.02922 0.15184 0.04813"),
        (LENSES, "1.32609", "0.03940 0.03951 0.37701 0.54879"),
        (melons("2.0"), "0.99750", "0.10813 0.14267 0.14078 0.38059 0.28916 0.00605"),
        (melons("2.0_alpha"), "0.99750", "0.25197 0.17118 0.14480 0.42356 0.28883 0.00571"),
        (
            melons("3.0"),
            "0.99750",
            "0.10813 0.14267 0.14078 0.38059 0.28916 0.00605 0.26244 0.34929",
        ),
    ],
)
def test_the_root_gains_are_the_textbooks(table, entropy, gains):
    X, y = reference(*table)
    assert five_decimals([treeport.entropy(y)]) == [entropy]
    assert five_decimals(treeport.information_gain(x, y) for x in X.values()) == gains.split()


def test_the_gain_ratios_of_the_weather():
    X, y = reference(*WEATHER)
    ratios = five_decimals(treeport.gain_ratio(x, y) for x in X.values())
    assert ratios == ["0.15643", "0.01877", "0.15184", "0.04885"]


def test_a_row_number_gains_everything_and_three_features_tie_further_down():
    X, y = reference("watermelon_2.0.csv", "好瓜")
    assert treeport.information_gain(X["编号"], y) == pytest.approx(treeport.entropy(y))
    clear = X["纹理"] == "清晰"
    gains = (treeport.information_gain(X[n][clear], y[clear]) for n in ("根蒂", "脐部", "触感"))
    assert five_decimals(gains) == ["0.45811"] * 3


@pytest.mark.parametrize(("name", "threshold"), [("密度", 0.3815), ("含糖率", 0.126)])
def test_a_number_is_cut_at_the_best_midpoint(name, threshold):
    X, y = reference(*melons("3.0"))
    [tree] = converted(treeport.ID3Classifier(max_depth=1).fit({name: X[name]}, y)).trees
    assert tree.threshold[0] == pytest.approx(threshold, abs=1e-15)
    best = treeport.information_gain(X[name], y)
    assert treeport.information_gain(X[name], y, threshold=threshold) == pytest.approx(best)
    assert treeport.information_gain(X[name], y, threshold=0.45) < best


def test_rows_without_the_value_are_shared_among_the_branches():
    model = converted(treeport.ID3Classifier(max_depth=1).fit(*reference(*melons("2.0_alpha"))))
    assert model.features[model.trees[0].feature[0]].categories == ("模糊", "清晰", "稍糊")
    shares = np.array([3, 7, 5]) / 15
    np.testing.assert_allclose(model.trees[0].statistics.weight[1:], 17 * shares)


def test_entropy_and_gini_take_weights():
    assert five_decimals([treeport.entropy(FISH[1])]) == ["0.97095"]
    assert treeport.gini(FISH[1]) == pytest.approx(0.48)
    assert treeport.entropy([0.5, 1.5, 1.5], sample_weight=[2, 1, 1]) == 1
    assert treeport.gini(["a", "b"], sample_weight=[3, 1]) == pytest.approx(0.375)
    assert treeport.gain_ratio(["same"] * 5, FISH[1]) == 0


def test_id3_gives_the_fish_tree_from_a_list_of_lists():
    tree = treeport.ID3Classifier().fit(*FISH)
    named = treeport.convert(tree, feature_names=["no surfacing", "flippers"])
    expected = {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}
    assert treeport.to_dict(named) == expected


def id3(table):
    return treeport.to_dict(treeport.ID3Classifier().fit(*reference(*table)))


def test_id3_gives_the_weather_tree():
    sunny = {"humidity": {"high": "no", "normal": "yes"}}
    rainy = {"windy": {True: "no", False: "yes"}}
    assert id3(WEATHER) == {"outlook": {"sunny": sunny, "overcast": "yes", "rainy": rainy}}


def test_id3_gives_the_lenses_tree():
    no = "no lenses"
    old = {"x1": {"myope": no, "hyper": "soft"}}
    plain = {"x0": {"young": "soft", "pre": "soft", "presbyopic": old}}
    far_sighted = {"x0": {"young": "hard", "pre": no, "presbyopic": no}}
    astigmatic = {"x1": {"myope": "hard", "hyper": far_sighted}}
    normal = {"x2": {"no": plain, "yes": astigmatic}}
    assert id3(LENSES) == {"x3": {"reduced": no, "normal": normal}}


def test_id3_gives_the_watermelon_tree_with_its_empty_branch():
    dark = {"触感": {"硬滑": "是", "软粘": "否"}}
    curled = {"色泽": {"青绿": "是", "乌黑": dark, "浅白": "是"}}
    clear = {"根蒂": {"蜷缩": "是", "稍蜷": curled, "硬挺": "否"}}
    blurred = {"触感": {"硬滑": "否", "软粘": "是"}}
    assert id3(melons("2.0")) == {"纹理": {"清晰": clear, "稍糊": blurred, "模糊": "否"}}


@pytest.mark.parametrize(("pruning", "right"), [(None, 3), ("pre", 5), ("post", 5)])
def test_pruning_against_the_watermelons_validation_set(pruning, right):
    X, y = reference(*melons("2.0"))
    # Two features tie at the root, and the book goes on with this one.
    X = {"脐部": X["脐部"]} | X
    held = np.isin(np.arange(1, 18), [4, 5, 8, 9, 11, 12, 13])
    train, check = ({name: x[rows] for name, x in X.items()} for rows in (~held, held))
    # The book calls a tied leaf a good melon, so that class must come first.
    is_bad = y == "否"
    validation = {"X_val": check, "y_val": is_bad[held]} if pruning else {}
    tree = treeport.ID3Classifier(pruning=pruning).fit(train, is_bad[~held], **validation)
    assert tree.score(check, is_bad[held]) == right / 7
