import io
import json
import pickle
import zipfile
from fractions import Fraction

import joblib
import numpy as np
import pytest
import skops.io
from sklearn.model_selection import GridSearchCV, RepeatedKFold
from sklearn.tree import DecisionTreeRegressor

import treeport
from tests import zoo
from tests.sklearn_data import numbers


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def assert_loads_as(case, path, **options):
    assert np.array_equal(
        treeport.load(path, **options).predict_raw(case.data), case.model.predict_raw(case.data)
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda source, path: path.write_bytes(pickle.dumps(source)),
        joblib.dump,
        lambda source, path: joblib.dump(source, path, compress=3),
        lambda source, path: joblib.dump(source, path, compress=("gzip", 3)),
        lambda source, path: joblib.dump(source, path, compress=("xz", 3)),
    ],
    ids=["pickle", "joblib", "zlib", "gzip", "xz"],
)
def test_a_pickle_loads_only_when_trusted(save, path):
    case = zoo.get("pipeline_forest")
    save(case.source, path)
    with pytest.raises(treeport.TreeportError, match=r"runs whatever code.*--trust-pickle"):
        treeport.load(path)
    assert_loads_as(case, path, trust_pickle=True)


class LeavesAMark:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return self.mark.touch, ()


def test_an_untrusted_pickle_runs_nothing(path, tmp_path):
    mark = tmp_path / "mark"
    path.write_bytes(pickle.dumps(LeavesAMark(mark)))
    with pytest.raises(treeport.TreeportError, match="trust"):
        treeport.load(path)
    assert not mark.exists()


def test_a_pickle_that_needs_an_absent_module_names_it(path):
    path.write_bytes(b"\x80\x02cnot_installed_here\nModel\n.")
    with pytest.raises(treeport.TreeportError, match=r"not_installed_here.*Install"):
        treeport.load(path, trust_pickle=True)


@pytest.mark.parametrize("dumps", [pickle.dumps, skops.io.dumps])
def test_half_a_file_is_reported_as_damaged(dumps, path):
    content = dumps(zoo.get("sk_forest").source)
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(treeport.TreeportError, match="damaged"):
        treeport.load(path, trust_pickle=True)


@pytest.mark.parametrize(
    "name",
    [
        "pipeline_forest",
        "pipeline_log_after_imputer",
        "sk_boosting_multiclass",
        "sk_histogram_categories",
        "sk_isolation_forest",
        "sk_search",
        "sk_tuned_threshold",
    ],
)
def test_a_skops_file_needs_no_trust(name, path):
    skops.io.dump(zoo.get(name).source, path)
    assert_loads_as(zoo.get(name), path)


def test_a_skops_file_with_other_types_is_refused_by_name(path):
    tree = DecisionTreeRegressor().fit(*numbers())
    tree.extra_ = Fraction(1, 3)
    skops.io.dump(tree, path)
    with pytest.raises(treeport.TreeportError, match=r"does not load: fractions\.Fraction"):
        treeport.load(path)


def edited_skops(source, path, edit):
    with zipfile.ZipFile(io.BytesIO(skops.io.dumps(source))) as whole:
        entries = {name: whole.read(name) for name in whole.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, edit(name, content))


@pytest.mark.parametrize(
    ("case", "field", "value"),
    [
        ("sk_tree_regressor", "left_child", 10**6),
        ("sk_tree_regressor", "right_child", 0),
        ("sk_tree_regressor", "right_child", -1),
        ("sk_tree_regressor", "feature", 4),
        ("sk_tree_regressor", "feature", -2),
        ("sk_tree_regressor", "threshold", np.nan),
        ("sk_histogram_binary", "left", 10**6),
        ("sk_histogram_binary", "feature_idx", -1),
        ("sk_histogram_binary", "is_categorical", 1),
    ],
)
def test_a_skops_files_nodes_are_validated(case, field, value, path):
    def edit(name, content):
        if not name.endswith(".npy") or field not in (
            np.load(io.BytesIO(content)).dtype.names or ()
        ):
            return content
        nodes, edited = np.load(io.BytesIO(content)), io.BytesIO()
        nodes[field][0] = value
        np.save(edited, nodes)
        return edited.getvalue()

    edited_skops(zoo.get(case).source, path, edit)
    with pytest.raises(treeport.TreeportError, match="not valid"):
        treeport.load(path)


def test_a_skops_file_cannot_understate_its_nodes(path):
    def edit(name, content):
        if name != "schema.json":
            return content
        schema = json.loads(content)
        count = schema["content"]["content"]["tree_"]["content"]["content"]["node_count"]
        count.update(content="3", __id__=1)
        return json.dumps(schema)

    edited_skops(zoo.get("sk_tree_regressor").source, path, edit)
    with pytest.raises(treeport.TreeportError, match="a node that does not exist"):
        treeport.load(path)


def test_another_zip_archive_is_not_taken_for_skops(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "")
    with pytest.raises(treeport.TreeportError, match="not a skops file"):
        treeport.load(path)


def test_a_search_over_repeated_folds_loads_from_skops(path):
    X, y = numbers()
    folds = RepeatedKFold(n_splits=2, n_repeats=1)
    search = GridSearchCV(DecisionTreeRegressor(), {"max_depth": [2]}, cv=folds).fit(X, y)
    skops.io.dump(search, path)
    assert np.array_equal(treeport.load(path).predict(X), search.predict(X))
