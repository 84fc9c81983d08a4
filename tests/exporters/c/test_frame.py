"""What every layout shares: files, names, the header, guards and templates."""

import platform
import subprocess

import numpy as np
import pytest

import treeport
from tests import firmware, zoo
from tests.exporters.c.programs import Job, check_together, toolchain
from tests.exporters.c.shapes import multiway
from tests.random_models import NUMERIC, random_model
from tests.support import assert_verifies
from tests.zoo.synthetic import AWKWARD_TEXTS
from treeport.errors import InputError, UnsupportedError
from treeport.exporters.c import syntax
from treeport.ir import Aggregation, Feature, Forest, Origin

GCC = toolchain("gcc")


def output_of(folder, body, *, chain=GCC, header="model.h", sources=("model.c",)):
    main = f'#include "{header}"\n#include <stdio.h>\nint main(void) {{ {body} return 0; }}\n'
    (folder / "main.c").write_text(main)
    return chain.run(folder, ["main.c", *sources])


@pytest.mark.parametrize("given", ["churn v2.c", "churn v2.h"])
def test_save_writes_a_pair_that_compiles_under_any_file_name(given, tmp_path):
    treeport.to_c(random_model(0)).save(tmp_path / "out" / given)
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == ["churn v2.c", "churn v2.h"]
    body = 'printf("%d %d", MODEL_N_FEATURES, MODEL_N_OUTPUTS);'
    found = output_of(tmp_path / "out", body, header="churn v2.h", sources=["churn v2.c"])
    assert found == b"8 1"


def test_a_file_name_that_c_cannot_include_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot #include"):
        treeport.to_c(random_model(0)).save(tmp_path / 'a"b.c')
    assert not list(tmp_path.iterdir())


def test_the_header_names_positions_codes_and_classes(tmp_path):
    model = random_model(0, targets="softmax")
    treeport.to_c(model).save(tmp_path / "model.c")
    names = ["FEATURE_COLOUR", "CODE_COLOUR_RED", "CODE_COLOUR_RED_2", "CODE_COLOUR_4"]
    names += ["CODE_FLOOR_MINUS_5", "CODE_MEMBER_TRUE", "CLASS_IT_S", "UNSEEN"]
    body = "".join(f'printf("%d ", MODEL_{name});' for name in names)
    assert output_of(tmp_path, body).split() == b"3 0 2 4 1 1 1 -1".split()


@pytest.mark.parametrize("compiler", ["gcc", "clang++"])
def test_awkward_labels_and_categories_stay_text(compiler, tmp_path):
    model = zoo.get("ir_awkward_text").model
    treeport.to_c(model, layout="vector").save(tmp_path / "model.c")
    body = f"""for (int k = 0; model_class_name(k); k++) {{
        const char *text = model_class_name(k);
        printf("%s%c%g%c", text, 0, model_category_code({len(model.features) - 1}, text), 0);
    }}
    printf("%g %g", model_category_code(MODEL_FEATURE_A_B_19, "?"), model_category_code(0, "0"));"""
    found = output_of(tmp_path, body, chain=toolchain(compiler)).decode().split("\0")
    assert found[:-1:2] == list(AWKWARD_TEXTS)
    assert found[1::2] == [str(code) for code in range(len(AWKWARD_TEXTS))]
    assert found[-1] == "-1 -1"


def test_an_origin_cannot_escape_its_comment():
    note = "*/ #error ??/\n/* \u202e \\"
    model = random_model(0, features=NUMERIC)
    model = Forest(model.features, model.trees, origin=Origin(estimator=note, note=note))
    assert_verifies(treeport.to_c(model))


@pytest.mark.parametrize("layout", ["branches", "vector"])
def test_a_number_that_is_no_code_is_an_unseen_category(layout, tmp_path):
    model = random_model(2, features=(Feature("colour", ("a", "b", "c")),), trees=9)
    treeport.to_c(model, layout=layout).save(tmp_path / "model.c")
    body = """const double rows[] = { -1, 0.5, 1.5, -0.5, 3, 1e300, -1e300, -0.0 };
        double out[8];
        model_score_batch(rows, 8, out);
        fwrite(out, sizeof out, 1, stdout);"""
    expected = model.predict([["other"]] * 7 + [["a"]])
    assert len({*model.predict([["other"], ["a"], ["b"], [None]])}) == 4
    np.testing.assert_array_equal(np.frombuffer(output_of(tmp_path, body)), expected)


def test_literals_are_exact(tmp_path):
    rng = np.random.default_rng(0)
    arrays = [rng.integers(0, 2**63, 400).view(kind) for kind in (np.float64, np.float32)]
    ends = [0, 1, 100, 1e16, 1e-45, np.inf, -np.inf]
    arrays = [np.append(a[~np.isnan(a)], np.array(ends, a.dtype)) for a in arrays]
    arrays += [np.array([np.iinfo(k).min, np.iinfo(k).max], k) for k in ("i4", "u4", "u8", "i1")]
    body = ""
    for array in arrays:
        kind = array.dtype.name
        body += f"{{ static const {syntax.c_type(kind)} a[] = {{{syntax.numbers(array, kind)}}};"
        body += "fwrite(a, sizeof a, 1, stdout); }"
    (tmp_path / "all.h").write_text("#include <math.h>\n#include <stdint.h>\n")
    found = output_of(tmp_path, body, chain=toolchain("g++"), header="all.h", sources=())
    assert found == b"".join(array.tobytes() for array in arrays)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_fast_math_is_a_compile_error(compiler, flag, tmp_path):
    firmware.require(compiler)
    treeport.to_c(random_model(0), layout="vector").save(tmp_path / "model.c")
    command = [compiler, flag, "-fsyntax-only", "model.c"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode
    assert b"without -ffast-math" in done.stderr


@pytest.mark.parametrize(
    ("flag", "advice"),
    [("-mfpmath=387", b"-mfpmath=sse"), ("-fsingle-precision-constant", b"without_fsingle")],
)
def test_a_flag_that_moves_thresholds_is_a_compile_error_outside_compact(flag, advice, tmp_path):
    firmware.require("gcc")
    if "387" in flag and platform.machine() != "x86_64":
        pytest.skip("only x86 has the x87")
    model = random_model(0, features=NUMERIC, targets="softmax", trees=3, splits=2)
    for layout in ("branches", "vector", "compact"):
        treeport.to_c(model, layout=layout).save(tmp_path / "model.c")
        command = ["gcc", "-std=c99", flag, "-DMODEL_PLAIN_C", "-fsyntax-only", "model.c"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        assert (advice in done.stderr) == bool(done.returncode) == (layout != "compact")


def test_clang_cannot_reorder_the_sums_under_flags_that_it_does_not_announce(tmp_path):
    model = random_model(0, features=NUMERIC, trees=21, aggregation=Aggregation.MEAN)
    loose = ["-fassociative-math", "-freciprocal-math", "-fno-signed-zeros", "-fno-trapping-math"]
    jobs = [Job(model, "a"), Job(model, "b", layout="branches")]
    check_together(jobs, toolchain("clang", "-O2", *loose), tmp_path)


def test_nothing_is_allocated_or_kept(tmp_path):
    treeport.to_c(zoo.get("ir_derived").model, layout="vector").save(tmp_path / "model.c")
    subprocess.run(["gcc", "-fno-pie", "-c", "model.c"], cwd=tmp_path, check=True)
    listing = subprocess.run(["nm", "model.o"], cwd=tmp_path, capture_output=True, check=True)
    symbols = [line.split()[-2:] for line in listing.stdout.decode().splitlines()]
    assert {kind for kind, _ in symbols} <= set("TtRrU")
    needed = {name for kind, name in symbols if kind == "U"}
    assert needed <= {"exp", "memcpy", "memset", "strcmp", "__stack_chk_fail"}


def test_a_single_header_can_be_included_twice_and_half_used(tmp_path):
    model = random_model(0, targets="softmax")
    treeport.to_c(model, layout="vector", form="header").save(tmp_path / "model.h")
    (tmp_path / "twice.h").write_text('#include "model.h"\n#include "model.h"\n')
    (tmp_path / "other.c").write_text('#include "model.h"\n')
    body = 'printf("%s", model_class_name(0));'
    assert output_of(tmp_path, body, header="twice.h", sources=["other.c"]) == b"low"
    assert_verifies(tmp_path / "model.h", model)


@pytest.mark.parametrize("form", ["pair", "header"])
def test_two_models_of_one_name_cannot_be_included_together(form, tmp_path):
    firmware.require("g++")
    for seed in (0, 1):
        treeport.to_c(random_model(seed), form=form).save(tmp_path / f"v{seed}.h")
    (tmp_path / "main.cpp").write_text('#include "v0.h"\n#include "v1.h"\n')
    command = ["g++", "-fsyntax-only", "main.cpp"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode
    assert b"Another export named model" in done.stderr


def test_a_single_header_is_not_saved_as_a_source_file(tmp_path):
    with pytest.raises(InputError, match=r"End the name in \.h"):
        treeport.to_c(random_model(0), form="header").save(tmp_path / "model.c")


def test_auto_keeps_small_models_and_sensor_inputs_as_branches():
    large = random_model(0, features=NUMERIC, trees=60, splits=40)
    assert treeport.to_c(random_model(0)).layout == "branches"
    assert treeport.to_c(large, input_type="int16").layout == "branches"
    assert treeport.to_c(large).layout == "vector"


@pytest.mark.parametrize("layout", ["vector", "compact"])
def test_a_multiway_split_takes_space_in_proportion_to_its_categories(layout):
    small, large = (treeport.to_c(multiway(count), layout=layout) for count in (500, 4000))
    assert len(large.text) < 10 * len(small.text)
    assert_verifies(small)


def test_the_output_is_deterministic():
    first, second = (treeport.to_c(random_model(0), layout="vector") for _ in range(2))
    assert (first.text, first.header) == (second.text, second.header)


def test_a_template_overrides_one_block_of_the_frame(tmp_path):
    (tmp_path / "c").mkdir()
    (tmp_path / "c/source.c.j2").write_text(
        '{% extends "builtin/c/source.c.j2" %}{% block about %}/* Ours. */\n{% endblock %}'
    )
    export = treeport.to_c(random_model(0), layout="vector", templates=tmp_path)
    assert export.text.startswith("/* Ours. */")
    assert_verifies(export)


@pytest.mark.parametrize(
    "options",
    [{"name": "my model"}, {"name": "1st"}, {"name": None}, {"layout": "x"}, {"input_type": "f4"}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} cannot be"):
        treeport.to_c(random_model(0), **options)


def test_codes_that_do_not_fit_the_input_type_are_refused():
    model = random_model(0, features=(Feature("shop", tuple(range(200))),), splits=1)
    with pytest.raises(UnsupportedError, match="wider input_type"):
        treeport.to_c(model, input_type="int8")
    assert_verifies(treeport.to_c(model, input_type="uint8"))
