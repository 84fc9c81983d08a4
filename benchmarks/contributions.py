"""Time exact TreeSHAP against the source library and other explainers, on one thread.

It needs the packages of benchmarks/requirements/contributions.txt. XGBoost gets the very same trees
as the others: a LightGBM model's are copied into its format.
"""

import argparse
import json
import os
import sys
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from scoring import models, timing

import treeport

SIZES = (1, 1_000, 50_000)
SINGLE_CALLS = 16
TOLERANCES = {"xgboost": 2e-5}  # It adds in float32.


def library(subject):
    """It is the judge of every answer. For scikit-learn, the shap package is."""
    if subject.library == "lightgbm":
        return lambda rows: subject.source.predict(rows, pred_contrib=True, num_threads=1)
    return (by_xgboost if subject.library == "xgboost" else by_shap)(subject)


def by_xgboost(subject):
    import xgboost

    booster = subject.source if subject.library == "xgboost" else as_xgboost(subject)
    booster.set_param("nthread", 1)
    return lambda rows: booster.predict(xgboost.DMatrix(rows, nthread=1), pred_contribs=True)


def as_xgboost(subject):
    import xgboost

    trees = subject.source.dump_model()["tree_info"]
    rows = xgboost.DMatrix(subject.rows[:9], np.zeros(9))
    document = json.loads(xgboost.train({"base_score": 0}, rows, len(trees)).save_raw("json"))
    blanks = document["learner"]["gradient_booster"]["model"]["trees"]
    for blank, tree in zip(blanks, trees, strict=True):
        nodes, parents, lefts, numbers = [tree["tree_structure"]], [2**31 - 1], [], []
        for position, node in enumerate(nodes):  # It grows as it is read.
            lefts.append(len(nodes) if "threshold" in node else -1)
            numbers.append(node.get("leaf_value"))
            if "threshold" in node:
                nodes += [node["left_child"], node["right_child"]]
                parents += [position] * 2
                below = np.float32(node["threshold"])  # XGBoost tests x < t, in float32.
                is_below = float(below) <= node["threshold"]
                numbers[-1] = float(np.nextafter(below, np.float32(np.inf)) if is_below else below)
        blank["tree_param"]["num_nodes"] = str(len(nodes))
        arrays = dict.fromkeys(("default_left", "split_type"), [0] * len(nodes)) | {
            "left_children": lefts,
            "right_children": [left + (left > 0) for left in lefts],
            "parents": parents,
            "split_indices": [node.get("split_feature", 0) for node in nodes],
            "split_conditions": numbers,
            "base_weights": numbers,
            "loss_changes": [0.0] * len(nodes),
            "sum_hessian": [float(n.get("leaf_count", n.get("internal_count"))) for n in nodes],
        }
        blank.update(arrays)
    return xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))


def by_shap(subject):
    import shap

    explainer = shap.TreeExplainer(subject.source)
    return lambda rows: explainer.shap_values(rows, check_additivity=False)


def by_daal4py(subject):
    import daal4py

    daal4py.daalinit(1)
    model = daal4py.mb.convert_model(subject.source)
    return lambda rows: model.predict(rows, pred_contribs=True)


def by_woodelf(subject):
    from woodelf.explainer import WoodelfExplainer

    explainer = WoodelfExplainer(subject.source, feature_perturbation="tree_path_dependent")
    return lambda rows: explainer.shap_values(pd.DataFrame(rows), verbose=False)


PEERS = {
    "lightgbm": {"XGBoost": by_xgboost, "shap": by_shap, "daal4py": by_daal4py},
    "xgboost": {"shap": by_shap, "daal4py": by_daal4py},
    "sklearn": {},
}


def by_feature(result, width):
    """For the last class, and without the baseline."""
    result = np.asarray(result, np.float64)
    if result.ndim == 3:
        result = result[:, :, -1] if result.shape[1] == width else result[:, -1]
    return result[:, :width]


def measure(name, options):
    """Print one model's table. Return whether treeport's answers were the library's."""
    subject = models.load(name, options.cache)
    width = subject.rows.shape[1]
    rows = np.resize(subject.rows, (max(*options.sizes, 4_000), width))
    makers = {subject.library: library, **PEERS[subject.library]}
    if subject.library != "sklearn":  # Its tables do not fit in memory for fully grown trees.
        makers["woodelf"] = by_woodelf
    peers = {"treeport": treeport.compile(subject.source, threads=1).contributions}
    peers |= {peer: make(subject) for peer, make in makers.items() if peer not in options.without}
    expected = by_feature(peers[subject.library](rows[:16]), width)
    peers["treeport"](rows[:1])  # The first call builds the tables.
    cells, errors, pace = {peer: [] for peer in peers}, {}, {}
    for size in options.sizes:
        calls, counts = {}, {}
        for peer, explain in peers.items():
            # woodelf prepares tables on each call, so only it gets quicker with more rows.
            most = size if peer in ("treeport", "woodelf") else options.seconds / pace.get(peer, 1)
            counts[peer] = min(size, max(int(most), 1))
            calls[peer] = partial(explain, rows[: counts[peer]])
            if size == 1 and peer != "woodelf":  # It takes seconds for one row.
                counts[peer], calls[peer] = SINGLE_CALLS, partial(one_by_one, explain, rows)
        seconds, results = timed(calls, options.seconds)
        pace = {peer: seconds[peer] / counts[peer] for peer in peers}
        for peer in peers:
            found = by_feature(results[peer], width)[:16]
            errors[peer] = max(errors.get(peer, 0), np.abs(found - expected[: len(found)]).max())
            part = f", on {counts[peer]:,}" * (counts[peer] < size)
            ratio = f" ({pace[peer] / pace['treeport']:,.1f}x{part})" * (peer != "treeport")
            cells[peer].append(f"{pace[peer] * 1e6:,.0f}{ratio}")
    print(f"\n### {name}: microseconds per row\n")
    print(f"| | {' | '.join(f'{size:,} rows' for size in options.sizes)} | Largest error |")
    print("|---" * (len(options.sizes) + 2) + "|")
    for peer in peers:
        print(f"| {peer} | {' | '.join(cells[peer])} | {errors[peer]:.0e} |")
    spare = {count: spare_bytes(peers["treeport"], rows[:count]) for count in (1_000, 4_000)}
    print(f"\nBytes beyond the result, by rows: {spare}", flush=True)
    return errors["treeport"] <= TOLERANCES.get(subject.library, 1e-10)


def one_by_one(explain, rows):
    return np.concatenate([explain(rows[k : k + 1]) for k in range(SINGLE_CALLS)])


def timed(calls, budget):
    """The median CPU seconds of each, in turns. A slow one runs only once."""
    seconds, results = {}, {}
    for peer, call in calls.items():
        start = time.process_time()
        results[peer] = call()
        seconds[peer] = time.process_time() - start
    quick = {peer: call for peer, call in calls.items() if seconds[peer] < budget / 4}
    rounds = int(np.clip(budget / (sum(seconds[peer] for peer in quick) + 1e-9), 3, 50))
    repeated, _ = timing.interleaved(quick, rounds)
    return seconds | {peer: np.median(own) for peer, own in repeated.items()}, results


def spare_bytes(explain, rows):
    """The kernel's working memory is numpy's, so this counts it."""
    tracemalloc.start()
    size = explain(rows).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["reference", "xgboost", "forest"])
    parser.add_argument("--cache", type=Path, default=Path("out/speed"))
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--without", nargs="+", default=(), metavar="PEER")
    parser.add_argument(
        "--seconds", type=float, default=600, help="a peer that would take longer gets fewer rows"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if wrong := [name for name in options.models if not measure(name, options)]:
        sys.exit(f"treeport's answers were wrong on: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
