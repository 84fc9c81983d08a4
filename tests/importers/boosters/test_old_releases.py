"""Model files that old releases saved, against those releases' own predictions."""

import codecs
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import treeport
from tests.booster_checks import assert_same_model, check, on_every_target, opened
from tests.support import loaded
from treeport.cli.main import main

FOLDER = Path(__file__).parent / "old_releases"
MODELS = sorted(path.name for path in FOLDER.iterdir() if path.suffix in (".txt", ".json"))
LEGACY = sorted(path.name for path in FOLDER.glob("*.model"))
LIGHTGBM, XGBOOST = "lightgbm_2.2.3_three_classes.txt", "xgboost_1.6.2_two_classes.json"


@pytest.mark.parametrize("name", MODELS)
def test_predictions_match_those_of_the_release_that_saved_it(name):
    saved = json.loads((FOLDER / f"{'_'.join(name.split('_')[:2])}.answers").read_text())
    model, theirs = loaded(FOLDER / name), np.reshape(saved["answers"][name], (25, -1))
    ours = model.answer(model.read(saved["rows"])).outputs[:, -theirs.shape[1] :]
    np.testing.assert_allclose(ours, theirs, rtol=2e-6 if "xgboost" in name else 1e-12)


@on_every_target
@pytest.mark.parametrize("name", [LIGHTGBM, XGBOOST])
def test_a_file_exports_and_verifies_against_todays_release(name, target):
    file = opened(FOLDER / name)
    check(file.load_original(), model=file.model, target=target)


def test_the_category_sets_take_several_words():
    assert max(tree.category_code.max(initial=0) for tree in loaded(FOLDER / LIGHTGBM).trees) > 128


@pytest.mark.parametrize("name", LEGACY)
def test_the_legacy_format_is_refused_with_the_way_to_convert_it(name):
    with pytest.raises(treeport.TreeportError, match=r"legacy binary.*save_model"):
        treeport.load(FOLDER / name)


@pytest.mark.parametrize("name", MODELS + LEGACY)
def test_a_part_of_a_file_is_bad_input(name, tmp_path):
    content = (FOLDER / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 4])
    result = CliRunner().invoke(main, ["export", str(tmp_path / name), "--to", "python"])
    assert result.exit_code == 2
    assert "Traceback" not in result.output


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return list(map(reversed_keys, value)) if isinstance(value, list) else value


def assert_loads_alike_when_edited(path, folder):
    """With its keys in another order, a byte order mark, CRLF and another suffix."""
    if path.suffix == ".json":
        content = json.dumps(reversed_keys(json.loads(path.read_bytes())), indent=2).encode()
    else:
        *blocks, tail = path.read_bytes().partition(b"end of trees")
        paragraphs = [block.strip().split(b"\n") for block in blocks[0].split(b"\n\n")]
        turned = [b"\n".join([first, *reversed(rest)]) for first, *rest in paragraphs]
        content = b"\n\n".join([*turned, blocks[1]]) + tail
    (folder / "MODEL.DAT").write_bytes(codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n"))
    edited = opened(folder / "MODEL.DAT")
    assert_same_model(edited.model, treeport.load(path), folder)
    assert edited.load_original() is not None


@pytest.mark.parametrize("name", [LIGHTGBM, XGBOOST])
def test_an_edited_but_equal_file_loads_as_the_clean_one(name, tmp_path):
    assert_loads_alike_when_edited(FOLDER / name, tmp_path)


def test_files_are_read_without_their_libraries(tmp_path):
    from catboost import CatBoostRegressor

    regressor = CatBoostRegressor(2, verbose=0, allow_writing_files=False).fit([[0], [1]], [0, 1])
    regressor.save_model(tmp_path / "model.cbm")
    blocked = ("lightgbm", "xgboost", "catboost", "sklearn", "pandas")
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked})); import treeport\n"
        "for path in sys.argv[1:]: print(repr(treeport.load(path)).split()[3])"
    )
    paths = [FOLDER / LIGHTGBM, FOLDER / XGBOOST, tmp_path / "model.cbm"]
    result = subprocess.run(
        [sys.executable, "-c", script, *paths], capture_output=True, text=True, check=False
    )
    assert result.stdout.split() == ["LightGBM", "XGBoost", "CatBoost"], result.stderr
