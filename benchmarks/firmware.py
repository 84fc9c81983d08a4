"""Flash, RAM, instructions and wrong labels on an emulated Cortex-M0, beside emlearn and m2cgen.

    uv venv peers && uv pip install -p peers -e . -r benchmarks/requirements/firmware.txt
    peers/bin/python benchmarks/firmware.py [--seeds N]

Each export is linked from its classify function with -Os and --gc-sections, so library routines
count. Instructions are the mean over the training rows. No figure depends on this machine's speed.
"""

import argparse
import os
from dataclasses import replace

import emlearn
import m2cgen
import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier

import treeport
from treeport.runtimes.c.devices import DEVICES, DeviceRuntime

CORTEX_M0, ATMEGA = DEVICES["cortex-m0"], DEVICES["atmega328p"]
HARD_ROWS = 500
HEADINGS = (
    "Flash", "Static RAM", "Stack", "Instructions", "Wrong %: training / threshold / NaN",
    "ATmega328P flash / static RAM",
)  # fmt: skip


def fit(X, y, seed=0):
    return RandomForestClassifier(20, max_depth=8, random_state=seed).fit(X, y)


def wrapped(forest, input_type, code, body):
    """A peer's code behind treeport's header, so that one harness measures them all."""
    frame = treeport.to_c(forest, layout="branches", input_type=input_type)
    entry_points = (
        f"int model_classify(const model_input_t *row) {{ {body} }}\n"
        "void model_score(const model_input_t *row, model_output_t *out) {}\n"
    )
    return replace(frame, text=f'#include "model.h"\n{code}\n{entry_points}')


def from_emlearn(forest, input_type, method):
    dtype = {"float32": "float", "int16": "int16_t"}[input_type]
    code = emlearn.convert(forest, method=method, dtype=dtype).save(name="peer")
    return wrapped(forest, input_type, code, "return (int)peer_predict(row, MODEL_N_FEATURES);")


def from_m2cgen(forest):
    body = """double scores[MODEL_N_OUTPUTS]; int best = 0; score((double *)row, scores);
    for (int k = 1; k < MODEL_N_OUTPUTS; k++) if (scores[k] > scores[best]) best = k;
    return best;"""
    return wrapped(forest, "float64", m2cgen.export_to_c(forest), body)


def threshold_rows(forest, X, input_type, random):
    """Training rows, each with one value moved to just beside a threshold on its path."""
    rows = X[random.integers(len(X), size=HARD_ROWS)].copy()
    for row in rows:
        tree = forest.estimators_[random.integers(forest.n_estimators)]
        node = random.choice(tree.decision_path([row]).indices[:-1])
        threshold, is_above = tree.tree_.threshold[node], random.integers(2)
        if input_type == "int16":
            value = np.floor(threshold) + is_above
        else:
            value = np.float32(threshold)
            if (value > threshold) != is_above:
                value = np.nextafter(value, np.float32(np.inf if is_above else -np.inf))
        row[tree.tree_.feature[node]] = value
    return rows


def row_sets(forest, X, input_type):
    random = np.random.default_rng(0)
    sets = [X, threshold_rows(forest, X, input_type, random)]
    if input_type != "int16":
        rows = X[random.integers(len(X), size=HARD_ROWS)]
        sets.append(np.where(random.random(rows.shape) < 0.2, np.nan, rows))
    return sets


def measure(export, forest, X):
    sets = row_sets(forest, X, export.settings["input_type"])
    rows = np.vstack(sets)
    runtime = DeviceRuntime(export, export.model, CORTEX_M0)
    wrong = runtime.run(export.model.read(rows)).labels[0] != forest.predict(rows)
    shares = np.split(wrong, np.cumsum([len(part) for part in sets])[:-1])
    figures = runtime.measurements
    on_atmega = "too big"
    if figures["flash_bytes"] < ATMEGA.flash_bytes:
        on_atmega = size_on_atmega(export)
    return (
        *(f"{figures[name]:,}" for name in ("flash_bytes", "static_ram_bytes", "stack_bytes")),
        f"{runtime.times[: len(X)].mean():,.0f}",
        " / ".join(f"{100 * share.mean():.2g}" for share in shares),
        on_atmega,
    )


def size_on_atmega(export):
    try:
        size = DeviceRuntime(export, export.model, ATMEGA).size()
    except treeport.TreeportError:
        return "does not compile"
    fits = size.flash <= ATMEGA.flash_bytes and size.ram <= ATMEGA.ram_bytes
    return f"{size.flash:,} / {size.ram:,}" + ("" if fits else ", too big")


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def compare(title, X, y):
    # Whole numbers, as a sensor gives them. The digits already are.
    whole = X if (np.rint(X) == X).all() else np.rint(X * (30_000 / X.max(axis=0)))
    floats, integers = (fit(X, y), X), (fit(whole, y), whole)
    contenders = {
        "m2cgen": (floats, from_m2cgen),
        "emlearn inline, float32": (floats, lambda f: from_emlearn(f, "float32", "inline")),
        "emlearn inline, int16": (integers, lambda f: from_emlearn(f, "int16", "inline")),
        "emlearn loadable, int16": (integers, lambda f: from_emlearn(f, "int16", "loadable")),
    }
    for layout, input_type, fitted in (
        ("branches", "int16", integers),
        ("compact", "int16", integers),
        ("compact", "float32", floats),
    ):
        contenders[f"treeport {layout}, {input_type}"] = (
            fitted,
            lambda f, a=layout, b=input_type: treeport.to_c(f, layout=a, input_type=b),
        )
    print()
    print_row(title, *HEADINGS)
    print_row(*["---"] * (1 + len(HEADINGS)))
    for name, ((forest, rows), export) in contenders.items():
        print_row(name, *measure(export(forest), forest, rows))


def other_seeds(title, X, y, count):
    sizes = []
    for seed in range(count):
        forest = fit(X, y, seed)
        export = treeport.to_c(forest, layout="compact", input_type="float32")
        splits = sum(tree.tree_.node_count // 2 for tree in forest.estimators_)
        sizes.append(DeviceRuntime(export, export.model, CORTEX_M0).size().flash / splits)
    print(
        f"\n{title}, compact, {count} seeds: {min(sizes):.2f} to {max(sizes):.2f} bytes per split"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=10, help="forests to size, from seed 0 on")
    seeds = parser.parse_args().seeds
    os.environ["CPATH"] = emlearn.includedir
    for title, load in (("digits", load_digits), ("breast cancer", load_breast_cancer)):
        X, y = load(return_X_y=True)
        X = X.astype(np.float32).astype(np.float64)
        compare(title, X, y)
        other_seeds(title, X, y, seeds)


if __name__ == "__main__":
    main()
