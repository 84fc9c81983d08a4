"""Folders that MLflow itself saves, and the pyfuncs that it loads from them."""

import shutil
import subprocess
import sys
import zipfile
from random import Random

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from click.testing import CliRunner
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import treeport
from tests.fuzzing.parsers import damage
from tests.support import assert_verifies, converted, loaded
from treeport.cli.main import main

pytestmark = pytest.mark.xdist_group("mlflow")

RNG = np.random.default_rng(0)
X = pd.DataFrame({"net pay": RNG.normal(size=200), "age": RNG.integers(18, 70, 200) * 1.0})
TOWNS = X.assign(town=RNG.choice(["ash", "elm", "oak"], 200))
AMOUNT = X["net pay"] + X.age / 30 + (TOWNS.town == "elm") + RNG.normal(size=200)
Y = (AMOUNT > 2).astype(int)
SMALL = {"n_estimators": 3, "max_depth": 3}
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def encoded(model):
    steps = (OneHotEncoder(handle_unknown="ignore"), ["town"]), (StandardScaler(), [*X])
    return make_pipeline(make_column_transformer(*steps), model).fit(TOWNS, Y)


def stopped_early():
    """A Booster predicts with every round, though it knows its best one."""
    train, test = xgboost.DMatrix(X[:100], AMOUNT[:100]), xgboost.DMatrix(X[100:], AMOUNT[100:])
    stopping = {"evals": [(test, "test")], "early_stopping_rounds": 3, "verbose_eval": False}
    return xgboost.train({"eta": 1}, train, 20, **stopping)


def graph():
    import onnx
    import skl2onnx

    # MLflow moves a tensor of this size into a file of its own.
    wide = np.tile(X.to_numpy(np.float32), 200)
    most = make_column_transformer((MinMaxScaler(), [*range(300)]))
    model = make_pipeline(most, DecisionTreeRegressor(max_depth=3)).fit(wide, AMOUNT)
    proto = skl2onnx.to_onnx(model, wide[:1])
    for tensor in proto.graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    return proto, wide


# The flavour, then the model and the rows that it takes.
MODELS = {
    "sklearn": ("sklearn", lambda: (encoded(RandomForestClassifier(**SMALL)), TOWNS)),
    "calibrated": (
        "sklearn",
        lambda: (encoded(CalibratedClassifierCV(xgboost.XGBClassifier(**SMALL), cv=2)), TOWNS),
    ),
    "lightgbm": ("lightgbm", lambda: (lightgbm.LGBMClassifier(verbose=-1).fit(X, Y), X)),
    "lightgbm booster": (
        "lightgbm",
        lambda: (lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, AMOUNT), 3), X),
    ),
    "xgboost": ("xgboost", lambda: (xgboost.XGBClassifier(**SMALL).fit(X, Y), X)),
    "xgboost booster": ("xgboost", lambda: (stopped_early(), X)),
    "catboost": ("catboost", lambda: (catboost.CatBoostClassifier(3, **QUIET).fit(X, Y), X)),
    "catboost counts": (
        "catboost",
        lambda: (catboost.CatBoostRegressor(3, loss_function="Poisson", **QUIET).fit(X, Y), X),
    ),
    "catboost raw scores": (
        "catboost",
        lambda: (catboost.CatBoost({"iterations": 3, "objective": "Poisson"} | QUIET).fit(X, Y), X),
    ),
    "onnx": ("onnx", graph),
}


def save(flavour, model, rows, path, params=None, **options):
    import mlflow
    import skops.io

    if flavour == "sklearn" and "serialization_format" not in options:
        options["skops_trusted_types"] = skops.io.get_untrusted_types(data=skops.io.dumps(model))
    signature = mlflow.models.infer_signature(rows, params=params)
    getattr(mlflow, flavour).save_model(
        model, str(path), signature=signature, pip_requirements=[], **options
    )
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folders = {}

    def get(name):
        if name not in folders:
            flavour, make = MODELS[name]
            model, rows = make()
            folders[name] = save(flavour, model, rows, tmp_path_factory.mktemp("m") / "model"), rows
        return folders[name]

    return get


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved("lightgbm booster")[0], tmp_path / "model")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize("name", MODELS)
def test_a_folder_exports_and_answers_as_its_pyfunc(name, saved, tmp_path):
    import mlflow.pyfunc

    path, rows = saved(name)
    arguments = ["export", str(path), "-o", str(tmp_path / "m.sql"), "--dialect", "sqlite"]
    result = CliRunner().invoke(main, [*arguments, "--verify"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "own predictor" not in result.output.partition("\n")[0]
    pyfunc = mlflow.pyfunc.load_model(str(path))
    expected = pyfunc.predict(rows)
    expected = next(iter(expected.values())) if isinstance(expected, dict) else expected
    for model in (treeport.load(path), treeport.convert(pyfunc)):
        np.testing.assert_allclose(model.predict(rows), np.ravel(expected), rtol=1e-5, atol=1e-6)
    assert_verifies(treeport.to_python(pyfunc), data=rows)


def test_names_come_from_the_signature(saved, tmp_path):
    assert treeport.load(saved("lightgbm")[0]).feature_names == ["net pay", "age"]
    unnamed = xgboost.XGBRegressor(**SMALL).fit(X.to_numpy(), AMOUNT)
    path = save("xgboost", unnamed, X, tmp_path / "m")
    assert treeport.load(path).feature_names == ["net pay", "age"]
    assert treeport.load(path, feature_names=["a", "b"]).feature_names == ["a", "b"]


@pytest.mark.filterwarnings("error::treeport.TreeportWarning")
@pytest.mark.parametrize("as_frame", [True, False])
def test_types_come_from_the_signature(as_frame, tmp_path):
    import mlflow.pyfunc

    rows = X.astype(np.float32) if as_frame else X.to_numpy(np.float32)
    model = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=4)).fit(rows, AMOUNT)
    path = save("sklearn", model, rows, tmp_path / "m")
    wanted = converted(model, data=rows)
    for found in (loaded(path), converted(mlflow.pyfunc.load_model(str(path)))):
        assert found.features == wanted.features
        assert found.features[0].input_dtype == "float32"
        np.testing.assert_array_equal(found.trees[0].threshold, wanted.trees[0].threshold)


@pytest.mark.filterwarnings("error::treeport.TreeportWarning")
def test_traced_steps_take_their_types_from_the_signature_too(tmp_path):
    rows = X.astype(np.float32)
    steps = StandardScaler(), PolynomialFeatures(), DecisionTreeRegressor()
    model = make_pipeline(*steps).fit(rows, AMOUNT)
    found = loaded(save("sklearn", model, rows, tmp_path / "m"))
    assert found.features[0].input_dtype == "float32"
    np.testing.assert_array_equal(found.predict(rows), model.predict(rows))


def test_the_signature_shows_which_columns_held_lightgbms_categories(tmp_path):
    rows = pd.DataFrame({"children": RNG.integers(0, 3, 200), "town": TOWNS.town})
    ordered = rows.astype({"town": pd.CategoricalDtype(["ash", "elm", "oak"], ordered=True)})
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(ordered, AMOUNT), 3)
    model = treeport.load(save("lightgbm", booster, rows, tmp_path / "m"))
    np.testing.assert_allclose(model.predict(rows), booster.predict(ordered), rtol=1e-14)


def counts():
    return xgboost.XGBRegressor(objective="count:poisson", **SMALL).fit(X, Y)


@pytest.mark.filterwarnings("error::treeport.TreeportWarning")
@pytest.mark.parametrize(
    ("flavour", "make", "params"),
    [
        ("xgboost", counts, {"output_margin": True}),
        ("xgboost", counts, {"output_margin": False, "iteration_range": [0, 0], "shop": "a"}),
        ("xgboost", counts, {"iteration_range": [0, 1]}),
        ("xgboost", counts, {"pred_leaf": True}),
        ("xgboost", stopped_early, {"pred_leaf": True}),
        ("xgboost", stopped_early, {"output_margin": True}),
        ("lightgbm", lambda: MODELS["lightgbm booster"][1]()[0], {"num_iteration": 1}),
    ],
)
def test_a_parameter_is_refused_only_if_it_changes_the_answers(flavour, make, params, tmp_path):
    import mlflow

    folder = save(flavour, model := make(), X, tmp_path / "m", params=params)
    pyfunc = mlflow.pyfunc.load_model(str(folder))
    plain, answers = treeport.convert(model).predict(X), pyfunc.predict(X)
    is_same = plain.shape == answers.shape and np.allclose(plain, answers, atol=1e-6)
    for read, source in ((treeport.load, folder), (treeport.convert, pyfunc)):
        if is_same:
            np.testing.assert_array_equal(read(source).predict(X), plain)
        else:
            with pytest.raises(treeport.TreeportError, match=f"passes {next(iter(params))}="):
                read(source)


def test_reading_imports_neither_mlflow_nor_the_folders_code(tmp_path):
    (tmp_path / "yaml.py").write_text("raise SystemExit('imported')")
    model = DecisionTreeRegressor(max_depth=2).fit(X, AMOUNT)
    options = {"serialization_format": "cloudpickle", "code_paths": [str(tmp_path / "yaml.py")]}
    path = save("sklearn", model, X, tmp_path / "m", **options)
    with pytest.raises(treeport.TreeportError, match=r"model\.pkl: .*--trust-pickle"):
        treeport.load(path)
    script = (
        "import sys, treeport; before = [*sys.path]\n"
        f"treeport.load({str(path)!r}, trust_pickle=True)\n"
        "assert sys.path == before and 'mlflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_folders_own_list_of_trusted_types_counts_for_nothing(tmp_path):
    from fractions import Fraction

    model = DecisionTreeRegressor(max_depth=2).fit(X, AMOUNT)
    model.extra_ = Fraction(1, 3)
    with pytest.raises(treeport.TreeportError, match=r"does not load: fractions\.Fraction"):
        treeport.load(save("sklearn", model, X, tmp_path / "m"))


@pytest.mark.parametrize(("old", "new"), [("left_child=", "left_child=9"), ("sizes=", "sizes=1")])
def test_a_damaged_booster_in_a_skops_file_never_reaches_its_library(old, new, saved, tmp_path):
    with (
        zipfile.ZipFile(saved("lightgbm")[0] / "model.skops") as whole,
        zipfile.ZipFile(tmp_path / "m.skops", "w") as edited,
    ):
        for name in whole.namelist():
            edited.writestr(name, whole.read(name).replace(old.encode(), new.encode(), 1))
    with pytest.raises(treeport.TreeportError, match="not valid"):
        treeport.load(tmp_path / "m.skops")


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_a_path_cannot_lead_outside_the_folder(way, folder):
    outside = (folder / "model.lgb").rename(folder.parent / "other.lgb")
    if way == "link":
        (folder / "model.lgb").symlink_to(outside)
    else:
        edit(folder / "MLmodel", "model.lgb", "../other.lgb" if way == "relative" else str(outside))
    with pytest.raises(treeport.TreeportError, match=r"MLmodel: .*leads outside"):
        treeport.load(folder)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "onnx"])
def test_a_file_that_is_missing_or_cut_short_is_named(name, saved, tmp_path):
    folder = shutil.copytree(saved(name)[0], tmp_path / "m")
    needed = [folder / "MLmodel", *folder.glob("model.*"), *folder.glob("*.data")]
    assert len(needed) == 2 + (name == "onnx")
    for path in needed:
        content = path.read_bytes()
        for share in (0, 0.3, 0.6, 0.9):
            path.write_bytes(content[: int(len(content) * share)])
            with pytest.raises(treeport.TreeportError, match=f"m/{path.name}: "):
                treeport.load(folder)
        path.unlink()
        with pytest.raises(treeport.TreeportError, match=f"m/{path.name} is missing"):
            treeport.load(folder)
        path.write_bytes(content)


def test_an_export_does_not_replace_the_folders_own_model(saved):
    folder = saved("onnx")[0]
    result = CliRunner().invoke(main, ["export", str(folder), "-o", str(folder / "model.onnx")])
    assert result.exit_code == 2
    assert "also an input" in result.output


def test_a_newer_folder_is_refused_and_its_own_file_works(folder):
    edit(folder / "MLmodel", "mlflow_version: 3", "mlflow_version: 4")
    with pytest.raises(treeport.TreeportError, match=r"MLmodel: .*MLflow 4.*model's own file"):
        treeport.load(folder)
    assert treeport.load(folder / "model.lgb").predict(X).shape == (200,)


def test_other_flavours_are_refused_by_name(folder, tmp_path):
    import mlflow.pyfunc

    edit(folder / "MLmodel", "  lightgbm:", "  pytorch:")
    with pytest.raises(treeport.TreeportError, match="flavour is pytorch"):
        treeport.load(folder)

    class Own(mlflow.pyfunc.PythonModel):
        tree = DecisionTreeRegressor(max_depth=2).fit(X, AMOUNT)

        def predict(self, context, model_input):
            return self.tree.predict(model_input) + 1

    mlflow.pyfunc.save_model(str(tmp_path / "own"), python_model=Own(), pip_requirements=[])
    pyfunc = mlflow.pyfunc.load_model(str(tmp_path / "own"))
    for read in (lambda: treeport.load(tmp_path / "own"), lambda: treeport.convert(pyfunc)):
        with pytest.raises(treeport.TreeportError, match="unwrap_python_model"):
            read()
    assert_verifies(treeport.to_python(pyfunc.unwrap_python_model().tree))


def test_mlmodel_as_windows_saves_it_reads_the_same(folder):
    clean, path = str(treeport.to_python(treeport.load(folder))), folder / "MLmodel"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert str(treeport.to_python(treeport.load(folder))) == clean


def test_a_damaged_mlmodel_is_refused_or_gives_the_same_answers(folder):
    clean, content = treeport.load(folder).predict(X), (folder / "MLmodel").read_bytes()
    rng, refusals = Random(0), []
    for _ in range(300):
        (folder / "MLmodel").write_bytes(damage(content, rng))
        try:
            np.testing.assert_array_equal(treeport.load(folder).predict(X.to_numpy()), clean)
        except treeport.TreeportError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 300
    assert [text for text in refusals if "MLmodel" not in text and "missing" not in text] == []
