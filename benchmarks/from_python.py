"""Time `treeport.compile` as a Python service calls it: on one row, and on frames with text.

It also times a blend against its members. All runs on one thread, and takes under a minute.
"""

import argparse
import ctypes
import os
import sys
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from lightgbm import LGBMClassifier
from scoring import timing

import treeport

ADULT = Path(__file__).resolve().parents[2] / "shared/data/adult_5000.csv"
BATCH_ROWS, SINGLE_ROWS, ROUNDS = 100_000, 50, 21
TOLERANCE = 1e-12


def fit(X, y, seed):
    options = {"subsample": 0.8, "subsample_freq": 1, "verbose": -1, "n_jobs": 1}
    return LGBMClassifier(n_estimators=200, random_state=seed, **options).fit(X, y)


def check(found, expected, what):
    if timing.largest_error(found, timing.as_matrix(expected)) > TOLERANCE:
        sys.exit(f"treeport's answers were wrong: {what}")


def time_single_rows(fitted, fast, text, typed, codes):
    def each(predict, rows):
        return lambda: np.concatenate([predict(row) for row in rows])

    def frames(table):
        return [table[k : k + 1] for k in range(SINGLE_ROWS)]

    library = partial(fitted.booster_.predict, num_threads=1)
    peers = {"a ready array": frames(codes), "a frame of categories": frames(typed)}
    ours = {
        "A dict": ([[row] for row in text[:SINGLE_ROWS].to_dict("records")], "a ready array"),
        "pandas, categories": (frames(typed), "a frame of categories"),
        "pandas, text": (frames(text), "a frame of categories"),
        "Polars, text": (frames(pl.from_pandas(text)), "a frame of categories"),
    }
    calls = {name: each(library, rows) for name, rows in peers.items()}
    calls |= {name: each(fast.predict_proba, rows) for name, (rows, _) in ours.items()}
    seconds, results = timing.interleaved(calls, ROUNDS)
    print("| One row | µs | LightGBM, given | µs | Times treeport |\n" + "|---" * 5 + "|")
    for name, (_, peer) in ours.items():
        check(results[name], results[peer], name)
        own, theirs = (f"{np.median(seconds[k]) / SINGLE_ROWS * 1e6:,.1f}" for k in (name, peer))
        ratio = timing.ratio(seconds[peer], seconds[name])
        print(f"| {name} | {own} | {peer} | {theirs} | {ratio} |")


def kernel_alone(fast, rows):
    def run():
        out = np.empty((len(rows), 2))
        fast._library.model_score_batch(rows.ctypes, ctypes.c_size_t(len(rows)), out.ctypes)
        return out

    return run


def time_batches(fitted, fast, text, typed, codes):
    as_objects = dict.fromkeys(text_columns(text), object)
    tables = {
        "pandas, categories": typed,
        "pandas, text": text,
        "pandas, shared objects": typed.astype(as_objects),
        "pandas, an object per cell": text.astype(as_objects),
        "Polars, text": pl.from_pandas(text),
        "Arrow, text": pa.Table.from_pandas(text),
    }
    calls = {name: partial(fast.predict_proba, table) for name, table in tables.items()}
    calls["kernel"] = kernel_alone(fast, codes)
    seconds, results = timing.interleaved(calls, ROUNDS)
    expected = fitted.predict_proba(typed[:5_000])
    print("\n| A batch | ns per row | Outside the kernel |\n|---|---|---|")
    for name in calls:
        check(results[name][:5_000], expected, name)
        outside = np.median(1 - seconds["kernel"] / seconds[name])
        print(f"| {name} | {np.median(seconds[name]) / BATCH_ROWS * 1e9:.0f} | {outside:.0%} |")


def time_blend(members, rows):
    apart = [treeport.compile(member, threads=1) for member in members]
    together = treeport.compile(treeport.blend(members), threads=1)
    calls = {
        "blend": lambda: together.predict_proba(rows),
        "members": lambda: [fast.predict_proba(rows) for fast in apart],
    }
    seconds, results = timing.interleaved(calls, ROUNDS)
    check(results["blend"], np.mean(results["members"], axis=0), "the blend")
    ratio = timing.ratio(seconds["blend"], seconds["members"], digits=2)
    print(f"\nA blend of {len(members)}, over its members' time together: {ratio}")


def text_columns(table):
    return table.select_dtypes(exclude="number").columns


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, default=ADULT, help="a CSV whose target is last")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    text = pd.read_csv(options.table)
    y = text.pop(text.columns[-1])
    typed = text.astype(dict.fromkeys(text_columns(text), "category"))
    codes = typed.assign(**{name: typed[name].cat.codes for name in text_columns(text)})
    codes = codes.mask(text.isna()).to_numpy(np.float64)
    fitted = fit(typed, y, options.seed)
    fast = treeport.compile(fitted, threads=1)
    members = [fit(codes, y, options.seed + k) for k in range(5)]

    drawn = np.random.default_rng(options.seed).integers(len(text), size=BATCH_ROWS)
    text, typed = (table.iloc[drawn].reset_index(drop=True) for table in (text, typed))
    codes = np.ascontiguousarray(codes[drawn])
    time_single_rows(fitted, fast, text, typed, codes)
    time_batches(fitted, fast, text, typed, codes)
    time_blend(members, codes[:20_000])


if __name__ == "__main__":
    main()
