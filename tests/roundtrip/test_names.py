"""verify checks the names that a caller uses, and not only the answers by position."""

import re

import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeport
from tests.firmware import require_device
from tests.support import assert_verifies

X = pd.DataFrame({"age": [20, 30, 80, 90] * 2, "fare": range(8), "port": ["C"] * 4 + ["S"] * 4})
Y = ["no"] * 2 + ["yes", "no"] * 2 + ["yes"] * 2


def fitted(estimator, y=Y):
    encoder = (OneHotEncoder(handle_unknown="ignore"), ["port"])
    steps = make_column_transformer(encoder, remainder="passthrough"), estimator
    return make_pipeline(*steps).fit(X, y)


TREE = fitted(DecisionTreeClassifier(random_state=0))
FOREST = fitted(RandomForestClassifier(3, random_state=0))


def swapping(first, second):
    pattern = f"{re.escape(first)}|{re.escape(second)}"
    return lambda text: re.sub(pattern, lambda m: second if m[0] == first else first, text)


def replacing(old, new):
    return lambda text: text.replace(old, new)


def verify_edited(export, source, path, edit, **options):
    """The edit leaves the settings line alone."""
    export.save(path)
    before = {file: file.read_text() for file in path.parent.iterdir()}
    for file, text in before.items():
        parts = re.split(r"(.*treeport-settings.*)", text)
        parts[::2] = map(edit, parts[::2])
        file.write_text("".join(parts))
    assert any(file.read_text() != text for file, text in before.items())
    return treeport.verify(path, source, **options)


C_EDITS = {
    'model_class_name(0) should give "no"': swapping('{ "no" }', '{ "yes" }'),
    'model_category_code(2, "S") should give 1': replacing('"S", 2, 1', '"S", 2, 0'),
    "model_category_code(2, NULL) should give nan": replacing("(model_input_t)NAN", "0"),
    'model_category_code(2, "Z") should give -1': lambda text: (
        text.replace("2, 1 },", '2, 1 }, { "Z", 2, 0 },')
        .replace("high = 2u", "high = 3u")
        .replace("[2] = {", "[] = {")
    ),
    "MODEL_CLASS_NO should be 0": swapping("CLASS_NO", "CLASS_YES"),
    "MODEL_CODE_PORT_C should be 0": swapping("CODE_PORT_C", "CODE_PORT_S"),
    "MODEL_FEATURE_AGE should be 0": swapping("FEATURE_AGE", "FEATURE_FARE"),
    "MODEL_UNSEEN should be -1": replacing("UNSEEN (-1)", "UNSEEN (0)"),
    "model_classify_batch disagrees": replacing("&out[r * (size_t)MODEL_N_TARGETS]", "out"),
    "model_raw_batch does not give": replacing("&out[r * (size_t)MODEL_N_SCORES]", "out"),
}


@pytest.mark.parametrize("fault", C_EDITS)
def test_a_wrong_name_in_c_is_a_mismatch(fault, tmp_path):
    export = treeport.to_c(FOREST, layout="branches")
    report = verify_edited(export, FOREST, tmp_path / "m.c", C_EDITS[fault])
    assert not report.ok
    assert fault in str(report)


@pytest.mark.parametrize("device", ["cortex-m0", "atmega328p"])
@pytest.mark.parametrize("fault", [list(C_EDITS)[k] for k in (0, 1, 4)])
def test_a_wrong_name_is_a_mismatch_on_a_device(fault, device, tmp_path):
    require_device(device)
    export = treeport.to_c(TREE, layout="branches", input_type="float32")
    report = verify_edited(export, TREE, tmp_path / "m.c", C_EDITS[fault], device=device)
    assert not report.ok
    assert fault in str(report)


@pytest.mark.parametrize(("input_type", "code"), [("float32", "NAN"), ("uint8", "MODEL_UNSEEN")])
def test_null_is_the_missing_value_if_the_type_has_one(input_type, code):
    export = treeport.to_c(TREE, layout="branches", input_type=input_type)
    assert re.search(rf"text == NULL\) {{ return \S*{code};", str(export))
    assert_verifies(export)  # It calls the function with NULL.


def test_an_export_from_before_null_was_taken_still_verifies(tmp_path):
    export = treeport.to_c(TREE, layout="branches")
    assert verify_edited(export, TREE, tmp_path / "m.c", lambda t: re.sub(".*== NULL.*", "", t))


@pytest.mark.parametrize(
    ("source", "edit"),
    [
        (TREE, replacing('CLASSES = ["no", "yes"]', 'CLASSES = ["yes", "no"]')),
        (FOREST, swapping('"age",', '"fare",')),
        (
            fitted(DecisionTreeRegressor(), range(8)),
            replacing("row[name] for name in FEATURES", "row[n] for n in ('fare', 'age', 'port')"),
        ),
    ],
)
def test_a_wrong_name_in_python_is_a_mismatch(source, edit, tmp_path):
    assert not verify_edited(treeport.to_python(source), source, tmp_path / "m.py", edit)


@pytest.mark.parametrize("names", [("age", "fare"), ("label", "probabilities")])
def test_swapped_names_in_onnx_are_a_mismatch(names, tmp_path):
    def edit(text):
        return re.sub(rf"\b({'|'.join(names)})\b", lambda m: names[m[0] == names[0]], text)

    export = treeport.to_onnx(FOREST)
    parts = export.text.split("\n>\n", 1)
    (tmp_path / "m.onnxtxt").write_text(f"{parts[0]}\n>\n{edit(parts[1])}")
    report = treeport.verify(tmp_path / "m.onnxtxt", FOREST)
    assert not report.ok
    assert "are named" in str(report)
