"""Seed files for each parser, ways to damage them, and what must hold for the result."""

import json
import pickle
import re
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

import treeport
from tests.random_programs import op_program
from tests.support import ROOT, converted
from treeport.importers.files import read_model
from treeport.importers.options import ImportOptions
from treeport.ir import Program
from treeport.ir.file import to_document

_TOKEN = re.compile(
    rb"-?\d+\.?\d*(?:[eE][-+]?\d+)?|true|false|null|\"[^\"]{0,30}\"|\[[^][]{0,80}\]"
)
_ODD_TOKENS = (
    *(b"0", b"1", b"2", b"-1", b"-2", b"255", b"0.5", b"2147483647", b"4294967296", b"9" * 30),
    *(b"1e308", b"1e999", b"-1e999", b"NaN", b"nan", b"inf", b"-inf", b"null", b"true", b""),
    *(b'""', b'"0"', b'"-1"', b'"999999999"', b'"\\ud800"', b"[]", b"[[]]", b"{}", b"[0]"),
)
_CATEGORIES = {"colour": ["red", "green", "blue"], "size": ["s", "m", "l"]}
_NESTED = {"a": {"<= 1.5": "no", "> 1.5": {"b": {0: "no", 1: {"c": {"x": "yes", "y": "no"}}}}}}


def _table():
    import pandas as pd

    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(v, 300) for name, v in _CATEGORIES.items()})
    X["x"] = np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300))
    return X, ((X["colour"] == "red") ^ (X["size"] == "m")).astype(int) + (X["x"] > 0)


def _with_categories():
    X, y = _table()
    return X.astype({"colour": "category", "size": "category"}), y


def _lightgbm():
    import lightgbm

    small = {"n_estimators": 2, "num_leaves": 4, "min_data_per_group": 1, "verbose": -1}
    models = lightgbm.LGBMClassifier(**small), lightgbm.LGBMRegressor(linear_tree=True, **small)
    texts = [m.fit(*_with_categories()).booster_.model_to_string() for m in models]
    return [re.sub(r"(?m)^\[(?!categorical|linear).*\n", "", text).encode() for text in texts]


def _xgboost(form):
    import xgboost

    small = {"n_estimators": 1, "max_depth": 2, "enable_categorical": True}
    models = xgboost.XGBClassifier(**small), xgboost.XGBRegressor(booster="dart", **small)
    return [bytes(m.fit(*_with_categories()).get_booster().save_raw(form)) for m in models]


def _catboost(form):
    import catboost

    seeds = []
    combinations = {"iterations": 200, "one_hot_max_size": 0, "learning_rate": 0.01}
    for options in (combinations, {"iterations": 2, "grow_policy": "Lossguide"}):
        model = catboost.CatBoostRegressor(
            depth=3, cat_features=[0, 1], verbose=0, allow_writing_files=False, **options
        ).fit(*_table())
        if model.tree_count_ > 2:  # It takes many rounds before combinations appear.
            model.shrink(200, 197)
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(f"{folder}/m", format=form)
            seeds.append(Path(folder, "m").read_bytes())
    return seeds if form == "cbm" else [json.dumps(json.loads(seed)).encode() for seed in seeds]


def _onnx():
    from skl2onnx import to_onnx
    from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
    models = (
        make_pipeline(StandardScaler(), GradientBoostingClassifier(n_estimators=2, max_depth=2)),
        RandomForestRegressor(2, max_depth=2, random_state=0),
    )
    fitted = [model.fit(X, X.sum(axis=1) > 0) for model in models]
    seeds = [to_onnx(model, X[:1]).SerializeToString() for model in fitted]
    return [*seeds, bytes(treeport.to_onnx(fitted[0]))]


def _programs():
    import lightgbm
    from sklearn.calibration import CalibratedClassifierCV

    X, y = _with_categories()
    booster = lightgbm.LGBMClassifier(n_estimators=1, num_leaves=3, verbose=-1)
    calibrated = CalibratedClassifierCV(booster, method="isotonic", cv=2).fit(X, y > 0)
    points = {"base": 600, "odds": 50, "pdo": 20}
    explained = treeport.with_outputs(calibrated, reasons=1, points=points, bands={"A": 1})
    models = [converted(calibrated), converted(explained), op_program(["div", "item", "find"])]
    return [json.dumps(to_document(model)).encode() for model in models]


def _onnx_steps():
    """Graphs with text inputs, encoders and arithmetic after the trees."""
    from skl2onnx import to_onnx
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
    from sklearn.tree import DecisionTreeRegressor

    X, y = _table()
    X = X.assign(x=X["x"].fillna(0).astype(np.float32))
    encoders = (OneHotEncoder(), ["colour"]), (OrdinalEncoder(), ["size"])
    models = AdaBoostClassifier(n_estimators=2), AdaBoostRegressor(n_estimators=2, random_state=0)
    fitted = [
        make_pipeline(make_column_transformer(*encoders, remainder="passthrough"), model).fit(X, y)
        for model in (*models, DecisionTreeRegressor(max_depth=2))
    ]
    return [to_onnx(model, X[:1]).SerializeToString() for model in fitted]


SEEDS = {
    "lightgbm": _lightgbm,
    "xgboost-json": lambda: _xgboost("json"),
    "xgboost-ubj": lambda: _xgboost("ubj"),
    "catboost-json": lambda: _catboost("json"),
    "catboost-cbm": lambda: _catboost("cbm"),
    "onnx": _onnx,
    "onnx-steps": _onnx_steps,
    "dict-json": lambda: [json.dumps(_NESTED).encode()],
    "dict-pickle": lambda: [pickle.dumps(_NESTED, protocol) for protocol in (0, 2, 4)],
    "treeport-program": _programs,
    "treeport": lambda: [
        p.read_bytes() for p in sorted(ROOT.glob("tests/frozen/version-1/*.treeport.json"))
    ],
}


def damage(content, rng):
    """Swap a token for an odd one or another from the file, change a byte, or cut a part out."""
    tokens = [match.span() for match in _TOKEN.finditer(content)]
    choice, start = rng.random(), rng.randrange(len(content) + 1)
    if tokens and choice < 0.7:
        start, stop = rng.choice(tokens)
        other = content[slice(*rng.choice(tokens))]
        return (
            content[:start] + (rng.choice(_ODD_TOKENS) if choice < 0.5 else other) + content[stop:]
        )
    if choice < 0.9:
        return (
            content[:start]
            + bytes([rng.choice((0, 1, 127, 255, rng.randrange(256)))])
            + content[start + 1 :]
        )
    return content[:start] + content[start + rng.choice((1, 8, 100, len(content))) :]


def load_and_use(parser, content):
    """The model, or None if it is refused. Any error but a TreeportError is a finding."""
    with suppress(treeport.TreeportError), warnings.catch_warnings(action="ignore"):
        options = ImportOptions(categories=_CATEGORIES if parser.startswith("catboost") else {})
        model = read_model(content, options).model
        width = len(model.features)
        if width < 1000:
            model.predict([[None] * width, [0] * width, [1e9] * width])
            str(treeport.to_python(model)).encode()
            if isinstance(model, Program):
                treeport.to_sql(model, dialect="postgres", table="t")
                treeport.to_c(model)
        return model
    return None
