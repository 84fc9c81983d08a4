"""Models made of models, on a loan table with text and gaps."""

from functools import cache, partial

import lightgbm
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from scipy import special
from sklearn import ensemble, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

import treeport
from tests.zoo import Case, add, case

NUMBERS = ["age", "yearly income", "debt", "late_payments"]
TEXTS = ["home", "purpose"]


@cache
def _loans():
    rng, count = np.random.default_rng(0), 600
    table = pd.DataFrame(
        {
            "age": rng.integers(19, 76, count),
            "yearly income": rng.lognormal(10.9, 0.5, count).round(2),
            "debt": rng.lognormal(9.4, 0.9, count).round(2),
            "late_payments": rng.poisson(0.6, count),
            "home": rng.choice(["rent", "mortgage", "own"], count),
            "purpose": rng.choice(["car", "card", "business", "medical"], count),
        }
    )
    risk = (
        2 * table["debt"] / table["yearly income"]
        + 0.6 * table["late_payments"]
        + 0.8 * (table["home"] == "rent")
        + 0.9 * (table["purpose"] == "business")
        - table["age"] / 40
        + rng.normal(0, 0.6, count)
    )
    table.loc[rng.random(count) < 0.08, "yearly income"] = np.nan
    return table, risk.to_numpy()


def loans(classes=2):
    """The table and its outcome: that many classes, or for 0 a loss rate between 0 and 1."""
    table, risk = _loans()
    if not classes:
        return table.copy(), special.expit(risk - 1).clip(0.01, 0.99)
    return table.copy(), np.digitize(risk, np.quantile(risk, [0.65, 0.85][: classes - 1]))


def with_categories(table):
    return table.astype(dict.fromkeys(TEXTS, "category"))


def light(kind=lightgbm.LGBMClassifier, **options):
    return kind(**{"n_estimators": 8, "num_leaves": 6, "verbose": -1, "n_jobs": 1} | options)


def extreme(kind=XGBClassifier, **options):
    return kind(n_estimators=8, max_depth=3, n_jobs=1, **options)


def cat(kind=CatBoostClassifier, **options):
    return kind(6, depth=3, verbose=0, thread_count=1, allow_writing_files=False, **options)


def forest(kind=ensemble.RandomForestClassifier, depth=4):
    return kind(4, max_depth=depth, random_state=0)


def boosting():
    return ensemble.GradientBoostingClassifier(n_estimators=6, random_state=0)


def prepared(model):
    numbers = make_pipeline(SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    texts = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (texts, TEXTS)), model)


def calibrated(model, method="sigmoid", **options):
    return CalibratedClassifierCV(model, method=method, cv=2, **options)


def named(*members):
    return [(f"model {k}", member) for k, member in enumerate(members)]


def voting(*members, **options):
    return ensemble.VotingClassifier(named(*members), **{"voting": "soft"} | options)


def stacking(*members, final=None, **options):
    return ensemble.StackingClassifier(named(*members), final, cv=2, **options)


def on_target(**options):
    regressor = prepared(light(lightgbm.LGBMRegressor))
    return TransformedTargetRegressor(regressor, check_inverse=False, **options)


def fitted(make, classes, convert=lambda table: table):
    table, y = loans(classes)
    table = convert(table)
    return Case(make().fit(table, y), table)


def complete_numbers(table):
    return table[NUMBERS].fillna(50_000) / [10, 50_000, 10_000, 1]


# Each is added with two classes and with three. The second entry changes the table.
CLASSIFIERS = {
    "sigmoid_xgboost": [lambda: calibrated(prepared(extreme()))],
    "isotonic_xgboost": [lambda: calibrated(prepared(extreme()), "isotonic")],
    "isotonic_forest": [lambda: prepared(calibrated(forest(), "isotonic"))],
    "sigmoid_single": [lambda: prepared(calibrated(boosting(), ensemble=False))],
    "temperature_lightgbm": [lambda: calibrated(light(), "temperature"), with_categories],
    "sigmoid_pure_leaves": [lambda: prepared(calibrated(forest(depth=None)))],
    "temperature_xgboost": [lambda: calibrated(prepared(extreme()), "temperature")],
    "temperature_forest": [lambda: calibrated(prepared(forest()), "temperature")],
    "soft_vote": [lambda: prepared(voting(light(), extreme(), forest(), weights=[2, 2, 1]))],
    # Fully grown trees vote in quarters, which makes exact ties.
    "soft_vote_with_ties": [
        lambda: prepared(voting(forest(depth=None), forest(ensemble.ExtraTreesClassifier, None)))
    ],
    "hard_vote": [lambda: prepared(voting(light(), "drop", boosting(), voting="hard"))],
    "vote_of_categories": [
        lambda: voting(light(), extreme(enable_categorical=True), prepared(forest())),
        with_categories,
    ],
    "vote_on_an_array": [
        lambda: voting(light(), extreme(), cat(), linear_model.LogisticRegression()),
        lambda table: complete_numbers(table).to_numpy(),
    ],
    "stack_logistic": [lambda: prepared(stacking(boosting(), forest()))],
    "stack_tree": [lambda: prepared(stacking(light(), extreme(), final=light()))],
    "stack_labels": [lambda: prepared(stacking(light(), forest(), stack_method="predict"))],
    "stack_passthrough": [
        lambda: stacking(
            light(), boosting(), final=forest(), stack_method="decision_function", passthrough=True
        ),
        complete_numbers,
    ],
    "one_against_rest": [lambda: prepared(OneVsRestClassifier(light()))],
    "one_against_rest_forest": [lambda: OneVsRestClassifier(prepared(forest()))],
    "bagged_pipelines": [
        lambda: ensemble.BaggingClassifier(
            make_pipeline(SimpleImputer(), boosting()), 3, max_features=3, random_state=0
        ),
        lambda table: table[NUMBERS],
    ],
    "bagged_boosters": [
        lambda: prepared(
            ensemble.BaggingClassifier(light(), 3, bootstrap_features=True, random_state=0)
        )
    ],
    "nested": [
        lambda: calibrated(
            prepared(voting(stacking(forest(), light()), calibrated(boosting(), "isotonic")))
        )
    ],
}
# These need only the one outcome. 0 is the loss rate.
OTHERS = {
    "threshold_on_calibration": (
        lambda: TunedThresholdClassifierCV(calibrated(prepared(light())), scoring="f1", cv=2),
        2,
    ),
    "threshold_on_margin": (
        lambda: prepared(
            FixedThresholdClassifier(
                stacking(forest(), final=linear_model.LogisticRegression()),
                threshold=0.4,
                pos_label=0,
                response_method="decision_function",
            )
        ),
        2,
    ),
    "logit_target": (lambda: on_target(func=special.logit, inverse_func=special.expit), 0),
    "probit_target": (lambda: on_target(func=special.ndtri, inverse_func=special.ndtr), 0),
    "own_inverse": (
        lambda: on_target(func=np.sqrt, inverse_func=lambda z: np.clip(z, 0.2, 0.9) ** 2.5 * 100),
        0,
    ),
    "power_target": (lambda: on_target(transformer=preprocessing.PowerTransformer()), 0),
    "quantile_target": (
        lambda: on_target(
            transformer=preprocessing.QuantileTransformer(
                n_quantiles=30, output_distribution="normal"
            )
        ),
        0,
    ),
    "vote_of_values": (
        lambda: prepared(
            ensemble.VotingRegressor(
                named(extreme(XGBRegressor), ensemble.AdaBoostRegressor(n_estimators=4)),
                weights=[3, 1],
            )
        ),
        0,
    ),
    "stack_of_values": (
        lambda: prepared(
            ensemble.StackingRegressor(
                named(light(lightgbm.LGBMRegressor), forest(ensemble.RandomForestRegressor)), cv=2
            )
        ),
        0,
    ),
}
CORE = {
    *("isotonic_xgboost_2", "isotonic_forest_3", "soft_vote_3", "hard_vote_2", "stack_tree_2"),
    *("stack_logistic_3", "logit_target", "quantile_target"),
}

for name, (make, *convert) in CLASSIFIERS.items():
    for classes in (2, 3):
        full_name = f"{name}_{classes}"
        builder = partial(fitted, make, classes, *convert)
        add(full_name, builder, core=full_name in CORE, program=True)
for name, arguments in OTHERS.items():
    add(name, partial(fitted, *arguments), core=name in CORE, program=True)


@case(program=True)
def isotonic_frozen():
    table, y = loans()
    y = np.array(["repaid", "défaut"])[y]
    base = FrozenEstimator(prepared(light()).fit(table[:400], y[:400]))
    return Case(CalibratedClassifierCV(base, method="isotonic").fit(table[400:], y[400:]), table)


@case(program=True)
def several_labels():
    table, y = loans(3)
    flags = np.column_stack([y == 0, y > 0, y == 2, y < 5]).astype(int)
    return Case(prepared(OneVsRestClassifier(light())).fit(table, flags), table)


@case(program=True)
def several_medians():
    table, y = loans(0)
    model = prepared(MultiOutputRegressor(ensemble.AdaBoostRegressor(n_estimators=3)))
    return Case(model.fit(table, np.column_stack([y, -y * y])), table)


@case(program=True, core=True)
def blend_of_folds():
    """The folds know different categories, and the last reads fewer columns."""
    table, y = loans(3)
    parts = [table["purpose"] != "car", table["home"] != "own"]
    folds = [light().fit(with_categories(table[part]), y[part]) for part in parts]
    folds.append(extreme().fit(table[["debt", "yearly income"]], y))
    return Case(treeport.blend(folds, weights=[1, 2, 0.5]), with_categories(table))


@case(program=True)
def cross_validated_booster():
    table, y = loans()
    table = with_categories(table)
    settings = {"objective": "binary", "num_leaves": 6, "verbose": -1, "num_threads": 1}
    result = lightgbm.cv(settings, lightgbm.Dataset(table, y), 8, nfold=3, return_cvbooster=True)
    return Case(result["cvbooster"], table)


def claims():
    """A table of numbers, the logarithm of each row's exposure, and its count of claims."""
    table, rate = loans(0)
    rng = np.random.default_rng(1)
    exposure = rng.uniform(0.1, 1, len(table))
    return table[NUMBERS], np.log(exposure), rng.poisson(4 * rate * exposure)


def with_offset(source, table, margin):
    return Case(source, table.assign(margin=margin), {"offset": "margin"})


@case(program=True, core=True)
def xgboost_base_margin():
    table, margin, counts = claims()
    model = extreme(XGBRegressor, objective="count:poisson").fit(table, counts, base_margin=margin)
    return with_offset(model, table, margin)


@case(program=True)
def lightgbm_init_score():
    table, y = loans()
    margin = (table["age"] - 40) / -30
    model = prepared(light()).fit(table, y, lgbmclassifier__init_score=margin)
    return with_offset(model, table, margin)


@case(program=True)
def catboost_baseline():
    table, margin, counts = claims()
    model = cat(CatBoostRegressor, loss_function="Poisson").fit(table, counts, baseline=margin)
    return with_offset(model, table, margin)
