from functools import cache
from random import Random

import pytest

import treeport
from tests.fuzzing.parsers import SEEDS, damage, load_and_use
from tests.support import assert_verifies, shared_file


@cache
def seeds(parser):
    return SEEDS[parser]()


@pytest.mark.parametrize("parser", SEEDS)
@pytest.mark.needs_engine
def test_a_damaged_file_is_refused_or_gives_a_sound_model(parser):
    assert all(load_and_use(parser, seed) for seed in seeds(parser))
    rng = Random(0)
    results = [load_and_use(parser, damage(rng.choice(seeds(parser)), rng)) for _ in range(300)]
    loaded = [model for model in results if model is not None]
    assert 0 < len(loaded) < len(results)
    assert_verifies(treeport.to_c(loaded[0]))


def test_half_of_any_reference_model_exits_2(tmp_path):
    from click.testing import CliRunner

    from treeport.cli.main import main

    paths = [path for path in shared_file("models").glob("*_*.*") if path.is_file()]
    assert len(paths) >= 17
    for path in paths:
        content = path.read_bytes()
        (tmp_path / path.name).write_bytes(content[: len(content) // 2])
        arguments = ["export", str(tmp_path / path.name), "--to", "python"]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert (result.exit_code, result.stdout) == (2, ""), path.name


@pytest.mark.parametrize("parser", ["lightgbm", "xgboost-json", "dict-json", "treeport"])
@pytest.mark.parametrize("name", ["MODEL.TXT", "model", "model.json"])
def test_a_bom_crlf_and_any_suffix_load_as_the_clean_file(parser, name, tmp_path):
    clean = seeds(parser)[0]
    (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n") + b"\r\n")
    exports = (
        treeport.to_python(m) for m in (treeport.load(tmp_path / name), load_and_use(parser, clean))
    )
    assert len(set(map(str, exports))) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "not a model"),
        (b'{"a":' * 100_000, "nested more deeply"),
        (b'[{"nodeid": 0}]', "save_model"),
        (b'{"name": "tree", "tree_info": []}', "save_model"),
    ],
    ids=["empty", "table", "nested", "xgboost dump", "lightgbm dump"],
)
def test_a_file_that_is_no_model_is_refused_by_name(content, message, tmp_path):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.load(tmp_path / "m")
