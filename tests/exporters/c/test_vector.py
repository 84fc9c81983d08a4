"""Each kernel of the vector layout gives the model's scores, bit for bit, on every toolchain."""

import os
import subprocess
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeport
from tests import random_models, zoo
from tests.exporters.c.programs import SANITIZERS, Job, aarch64, check_together, toolchain
from tests.exporters.c.shapes import SHAPES, balanced, grown_forest, symmetric
from tests.random_models import NUMERIC, deep_model, random_model
from tests.support import assert_verifies, unavailable
from treeport.exporters.c.vector import STACK_BUDGET
from treeport.ir import Feature, Target
from treeport.ir.input_types import INPUT_TYPES
from treeport.runtimes.c import builds

KERNELS = ("symmetric", "sliced", "walk", "hybrid")
# Unoptimised, because the list is long. The optimised builds below take a short one.
FOR_THE_LIST = {
    "gcc-sanitized": toolchain("gcc", *SANITIZERS),
    "clang-sanitized": toolchain("clang", *SANITIZERS),
    "aarch64": aarch64(),
}
OPTIMISED = {
    "gcc-native": toolchain("gcc", "-O3", "-march=native", "-ffp-contract=fast"),
    "gcc-plain": toolchain("gcc", "-O2", *(f"-DM{k}_PLAIN_C" for k in range(9))),
    "clang-native": toolchain("clang", "-O2", "-march=native", "-ffp-contract=fast"),
    "g++": toolchain("g++", "-O2"),
    "clang++": toolchain("clang++", "-O1"),
    "aarch64": aarch64("-O2", "-ffp-contract=fast"),
}
# Each part of the list meets one toolchain. With this variable set, it meets them all.
EVERY_TOOLCHAIN = bool(os.environ.get("TREEPORT_TEST_EVERY_TOOLCHAIN"))
PARTS = 12


def jobs_of(model, name, **options):
    """A job for each kernel that can score the model."""
    jobs = {}
    for kernel in KERNELS:
        if kernel not in jobs:
            job = Job(model, f"{name}_{kernel}", kernel=kernel, **options)
            jobs.setdefault(job.export.settings["kernel"], job)
    return list(jobs.values())


def test_agrees_with_the_source_library(zoo_case):
    zoo_case.check(treeport.to_c(zoo_case.model, layout="vector"))


@pytest.mark.parametrize(
    ("part", "chain"),
    [
        (part, chain)
        for part in range(PARTS)
        for k, chain in enumerate(FOR_THE_LIST)
        if EVERY_TOOLCHAIN or part % len(FOR_THE_LIST) == k
    ],
)
def test_every_kernel_is_exact_on_the_list_at_every_batch_size(part, chain, tmp_path):
    jobs = [job for name in zoo.names()[part::PARTS] for job in jobs_of(zoo.get(name).model, name)]
    check_together(jobs, FOR_THE_LIST[chain], tmp_path)


@pytest.mark.parametrize("input_type", ["float64", "float32"])
def test_every_kernel_is_exact_past_its_inner_limits(input_type, tmp_path):
    jobs = [
        job for name, make in SHAPES.items() for job in jobs_of(make(), name, input_type=input_type)
    ]
    kernels = [job.export.settings["kernel"] for job in jobs]
    assert (
        kernels.count("sliced") == kernels.count("walk") == kernels.count("hybrid") == len(SHAPES)
    )
    assert kernels.count("symmetric") >= 3
    check_together(jobs, FOR_THE_LIST["gcc-sanitized"], tmp_path)


@cache
def short_list():
    return [
        Job(SHAPES["symmetric"](), "m0", kernel="symmetric", input_type="float32"),
        Job(random_model(1, targets="softmax", trees=9), "m1", kernel="sliced"),
        Job(random_model(2, linear=True, splits=30), "m2", kernel="walk"),
        Job(random_model(3, trees=6, splits=40), "m3", kernel="hybrid"),
    ]


@pytest.mark.parametrize("chain", OPTIMISED)
def test_optimised_builds_link_together_and_give_the_same_bits(chain, tmp_path):
    check_together(short_list(), OPTIMISED[chain], tmp_path, one_file=False)


def test_avx512_uses_its_wide_registers(tmp_path):
    if os.uname().machine != "x86_64":
        pytest.skip("AVX-512 is for x86")
    short_list()[1].export.save(tmp_path / "m.c")
    command = ["gcc", "-O2", "-mavx512f", "-S", "-o", "-", tmp_path / "m.c"]
    assert b"%zmm" in subprocess.run(command, capture_output=True, check=True).stdout


def test_words_of_512_bits_give_the_same_bits(tmp_path):
    """The compiler splits such words up where the processor has no AVX-512."""
    job = Job(random_model(1, trees=9), "wide", kernel="sliced")
    text = job.export.text
    assert "defined(__AVX512F__)" in text
    object.__setattr__(job.export, "text", text.replace("defined(__AVX512F__)", "1"))
    check_together([job], toolchain("gcc", "-O1", "-march=native"), tmp_path)


@cache
def shuffled_list():
    """Trees that fill one to four shuffles, and one with too many leaves for them."""
    models = [symmetric([depth, 1] * 5, NUMERIC) for depth in (5, 6, 7, 8)]
    models.append(random_model(3, targets="softmax", trees=27, splits=80, vector=False))
    jobs = [Job(model, f"m{k}", kernel="sliced") for k, model in enumerate(models)]
    assert ["_SHUFFLES" in job.export.text for job in jobs] == [True, True, True, False, True]
    return jobs


@pytest.mark.parametrize("compiler", ["gcc", "clang++"])
def test_leaves_that_avx512_looks_up_by_shuffles_give_the_same_bits(compiler, tmp_path):
    if "avx512bw" not in builds.machine():
        pytest.skip("this processor has no AVX-512")
    flags = SANITIZERS if compiler == "gcc" else ["-O1"]
    check_together(shuffled_list(), toolchain(compiler, "-march=native", *flags), tmp_path)


def test_every_input_type_is_exact(tmp_path):
    model = random_model(4, targets="sigmoid", trees=6, derived=1)
    jobs = [
        Job(model, f"m_{input_type}", input_type=input_type, kernel=KERNELS[1 + k % 3])
        for k, input_type in enumerate(INPUT_TYPES)
    ]
    check_together(jobs, FOR_THE_LIST["gcc-sanitized"], tmp_path)


@settings(max_examples=20)
@given(random_models.models(), st.sampled_from(["float64", "float32", "int16"]))
def test_random_models_are_exact(tmp_path_factory, model, input_type):
    jobs = jobs_of(model, "m", input_type=input_type)
    check_together(jobs, toolchain("gcc"), tmp_path_factory.mktemp("random"))


def test_a_tree_of_1000_levels_and_1500_trees_run(tmp_path):
    many = random_model(0, features=NUMERIC, trees=1500, splits=1)
    jobs = [*jobs_of(deep_model(), "deep"), Job(many, "many")]
    check_together(jobs, toolchain("gcc", "-O1"), tmp_path)


def test_a_grown_forest_is_exact_where_rows_leave_the_masks_to_walk(tmp_path):
    job = Job(grown_forest(), "grown", input_type="float32")
    assert job.export.settings["kernel"] == "hybrid"
    check_together([job], toolchain("gcc", "-O2", "-march=native"), tmp_path)


def test_a_tree_too_large_for_16_bit_jumps_and_ranks_runs():
    export = treeport.to_c(balanced(range(140_000)), input_type="float32")
    assert "uint32_t lane, jump" in export.text
    assert export.settings["kernel"] == "walk"
    assert_verifies(export)


@pytest.mark.parametrize(
    ("kernel", "make"),
    [
        ("symmetric", lambda: symmetric([6] * 20, NUMERIC)),
        ("sliced", lambda: random_model(0, features=NUMERIC, trees=60, splits=40)),
        ("walk", lambda: balanced(range(20_000))),
        ("hybrid", grown_forest),
    ],
)
def test_auto_picks_by_shape_and_says_so(kernel, make):
    export = treeport.to_c(make())
    assert (export.layout, export.settings["kernel"]) == ("vector", kernel)
    assert f"{kernel} kernel" in export.notes[0]
    assert export.notes[0] in str(export)


_STACK_METER = """
#define _POSIX_C_SOURCE 200809L
#include "model.h"
#include <pthread.h>
#include <stdio.h>
#include <string.h>
static unsigned char stack[1 << 21] __attribute__((aligned(4096)));
static model_input_t rows[1100 * MODEL_N_FEATURES];
static double out[1100 * MODEL_N_OUTPUTS];
static void *run(void *n) { if (n) model_score_batch(rows, (size_t)n, out); return 0; }
static size_t used(size_t n) {
    pthread_t thread;
    pthread_attr_t attributes;
    size_t untouched = 0;
    memset(stack, 0xA5, sizeof stack);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    pthread_create(&thread, &attributes, run, (void *)n);
    pthread_join(thread, 0);
    while (stack[untouched] == 0xA5) untouched++;
    return sizeof stack - untouched;
}
int main(void) { const size_t idle = used(0); printf("%zu", used(1025) - idle); return 0; }
"""


_NATIVE = "-march=native"
_MANY_FEATURES = tuple(Feature(f"x{k}") for k in range(3000))
_MANY_CLASSES = (Target(tuple(range(900)), 900),)


@pytest.mark.parametrize(
    ("make", "flag"),
    [
        (lambda: random_model(0, trees=60, splits=40, derived=2), _NATIVE),
        (lambda: random_model(0, features=_MANY_FEATURES, trees=30, splits=300), _NATIVE),
        (lambda: random_model(0, features=NUMERIC, targets=_MANY_CLASSES, splits=3), _NATIVE),
        (grown_forest, _NATIVE),
        (grown_forest, "-DMODEL_PLAIN_C"),
    ],
    ids=["usual", "many features", "many classes", "grown trees", "plain C"],
)
def test_the_stack_stays_within_what_the_file_states(make, flag, tmp_path):
    if not Path("/proc").is_dir():
        unavailable("the stack meter is written for Linux")
    export = treeport.to_c(make(), layout="vector")
    export.save(tmp_path / "model.c")
    (tmp_path / "meter.c").write_text(_STACK_METER)
    chain = toolchain("gcc", "-O2", flag, "-pthread", "-Wl,-z,now")
    used, stated = int(chain.run(tmp_path, ["meter.c", "model.c"])), export.settings["stack_kb"]
    assert stated * 1024 / 2 < used <= stated * 1024 <= STACK_BUDGET
