"""Flash, RAM, instructions and wrong labels on an emulated Cortex-M0, beside emlearn and m2cgen.

    uv venv peers && uv pip install -p peers -e . -r benchmarks/requirements/firmware.txt
    peers/bin/python benchmarks/firmware.py [--seeds N]

Each export is linked from its classify function with -Os and --gc-sections, so library routines
count. Instructions are the mean over the training rows. The slowest row is sought among those and
the closest votes in 50,000 shuffled rows. No figure depends on this machine's speed.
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
SHUFFLED_ROWS, CLOSE_VOTES = 50_000, 200
# The encodings were designed on seeds 0 and 1.
FIRST_SEED = 2
BUDGETS = {"digits": (10_500, 12_000, 16_000), "breast cancer": (4_000,)}
HEADINGS = (
    "Flash", "Static RAM", "Stack", "Instructions", "Slowest row",
    "Wrong %: training / threshold / NaN", "ATmega328P flash / static RAM",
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


def close_votes(forest, X):
    """Shuffling each column gives rows like no class. These are the nearest to a tie."""
    rows = np.random.default_rng(0).permuted(np.resize(X, (SHUFFLED_ROWS, X.shape[1])), axis=0)
    second, first = np.sort(forest.predict_proba(rows))[:, -2:].T
    votes = first * forest.n_estimators
    return rows[np.argsort(first - second + (votes == np.rint(votes)) * 1e-5)[:CLOSE_VOTES]]


def run(export, forest, rows):
    """Which labels are wrong, and the runtime with its measurements."""
    runtime = DeviceRuntime(export, export.model, CORTEX_M0)
    return runtime.run(export.model.read(rows)).labels[0] != forest.predict(rows), runtime


def measure(export, forest, X):
    sets = row_sets(forest, X, export.settings["input_type"])
    wrong, runtime = run(export, forest, np.vstack([*sets, close_votes(forest, X)]))
    *shares, _ = np.split(wrong, np.cumsum([len(part) for part in sets]))
    figures = runtime.measurements
    on_atmega = "too big"
    if figures["flash_bytes"] < ATMEGA.flash_bytes:
        on_atmega = size_on_atmega(export)
    return (
        *(f"{figures[name]:,}" for name in ("flash_bytes", "static_ram_bytes", "stack_bytes")),
        f"{runtime.times[: len(X)].mean():,.0f}",
        f"{max(runtime.times[: len(X)].max(), runtime.times[-CLOSE_VOTES:].max()):,.0f}",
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


def within(budget):
    options = {"layout": "compact", "input_type": "int16", "device": CORTEX_M0.name}
    return lambda forest: treeport.to_c(forest, **options, flash_budget=budget)


def as_whole_numbers(X):
    """As a sensor gives them. The digits already are."""
    return X if (np.rint(X) == X).all() else np.rint(X * (30_000 / X.max(axis=0)))


def compare(title, X, y):
    whole = as_whole_numbers(X)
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
    for budget in BUDGETS[title]:
        contenders[f"treeport compact, int16, budget {budget:,}"] = (integers, within(budget))
    print()
    print_row(title, *HEADINGS)
    print_row(*["---"] * (1 + len(HEADINGS)))
    for name, ((forest, rows), export) in contenders.items():
        print_row(name, *measure(export(forest), forest, rows))


def other_seeds(X, y, count):
    contenders = {"emlearn loadable, int16": lambda f: from_emlearn(f, "int16", "loadable")}
    contenders |= {f"treeport, budget {size:,}": within(size) for size in BUDGETS["digits"][:2]}
    figures = {name: [] for name in contenders}
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        forest = fit(X, y, seed)
        rows = np.vstack([X, close_votes(forest, X)])
        for name, export in contenders.items():
            wrong, runtime = run(export(forest), forest, rows)
            flash, times = runtime.measurements["flash_bytes"], runtime.times
            figures[name].append((flash, times[: len(X)].mean(), times.max(), wrong.sum()))
    print()
    print_row(f"digits, {count} seeds", "Flash", "Instructions", "Slowest row", "Wrong labels")
    print_row(*["---"] * 5)
    for name, measured in figures.items():
        print_row(name, *(f"{min(c):,.0f} to {max(c):,.0f}" for c in zip(*measured, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=5, help="how many digits forests to measure")
    seeds = parser.parse_args().seeds
    os.environ["CPATH"] = emlearn.includedir
    for title, load in (("digits", load_digits), ("breast cancer", load_breast_cancer)):
        X, y = load(return_X_y=True)
        X = X.astype(np.float32).astype(np.float64)
        compare(title, X, y)
    other_seeds(*load_digits(return_X_y=True), seeds)


if __name__ == "__main__":
    main()
