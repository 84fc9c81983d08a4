import pickle
import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
import pytest

import treeport
from tests.exporters.c.programs import SANITIZERS, aarch64, toolchain
from tests.outputs import models
from tests.support import converted


@pytest.fixture(scope="module")
def booster():
    """With missing values, sets of categories that take several words, and cut trees."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2000, 6))).add_prefix("x")
    table["shop"] = pd.Categorical(shops := random.integers(0, 150, len(table)))
    y = np.sin(shops) + table["x0"] * table["x1"] + random.normal(size=len(table))
    table["x2"] = table["x2"].mask(table["x0"] > 1)
    model = lightgbm.LGBMRegressor(n_estimators=3, num_leaves=200, min_child_samples=2, verbose=-1)
    model.set_params(min_data_per_group=2, cat_smooth=1).fit(table, y)
    return model, table, model.predict(table, pred_contrib=True)


def test_any_number_of_rows_and_threads_gives_lightgbms_values(booster, monkeypatch):
    model, table, own = booster
    fast = treeport.compile(converted(model, check=False), threads=3)
    for count in (0, 1, 3, 4, 9, 513, 2000):
        np.testing.assert_allclose(fast.contributions(table[:count]), own[:count], atol=1e-12)
    copy = pickle.loads(pickle.dumps(fast))
    monkeypatch.setenv("CC", "no-such-compiler")
    np.testing.assert_allclose(copy.contributions(table[:9]), own[:9], atol=1e-12)


def test_several_scores_and_flat_memory():
    model, table = models.trained("forest-three")
    fast = treeport.compile(converted(model, check=False), threads=1)
    models.assert_matches(fast.contributions(table), models.own_contributions(model, table), model)
    spare = []
    for rows in (np.tile(table, (count, 1)) for count in (5, 100)):
        tracemalloc.start()
        size = fast.contributions(rows).nbytes
        spare.append(tracemalloc.get_traced_memory()[1] - size)
        tracemalloc.stop()
    assert spare[1] < 1.2 * spare[0]


@pytest.mark.parametrize(
    "tools",
    [
        toolchain("gcc", "-O1", "-march=native", *SANITIZERS),
        toolchain("clang++", "-O2"),
        toolchain("gcc", "-O0", "-DMODEL_PLAIN_C"),
        aarch64("-O2"),
    ],
    ids=["sanitized", "c++", "plain", "arm"],
)
def test_the_c_export_builds_without_a_warning(booster, tools, tmp_path):
    model, table, own = booster
    scored = converted(treeport.with_outputs(converted(model, check=False), contributions=True))
    treeport.to_c(scored, layout="branches").save(tmp_path / "model.c")
    pairs = zip(scored.features, scored.read(table[:40]).columns, strict=True)
    np.transpose([feature.encode(column) for feature, column in pairs]).tofile(tmp_path / "rows")
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "model.h"
        int main(void) {
            double row[MODEL_N_FEATURES], out[MODEL_N_NAMED_OUTPUTS];
            FILE *rows = fopen("rows", "rb");
            while (fread(row, sizeof row, 1, rows)) {
                model_outputs(row, out);
                fwrite(out, sizeof out, 1, stdout);
            }
            return fclose(rows);
        }
    """)
    found = np.frombuffer(tools.run(tmp_path, ["model.c", "main.c"])).reshape(40, -1)
    np.testing.assert_allclose(found[:, 1:], own[:40], rtol=0, atol=1e-12)
