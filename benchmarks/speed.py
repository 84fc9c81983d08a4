"""Time `treeport.compile` against the source library and other compilers, on one thread.

It needs the packages of benchmarks/requirements/speed.txt. Models and the peers' builds are kept
in the cache folder: the first run takes about twenty minutes, and later ones a few.
"""

import argparse
import os
import sys
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scoring import builds, models, timing
from scoring.peers import PEERS

from treeport.api.sources import import_model

TOLERANCES = {"xgboost": 2e-6}  # It adds in float32.
TOLERANCE = 1e-12


def timed_cells(peer, seconds, rows):
    if peer not in seconds:
        return ["", ""]
    nanoseconds = f"{seconds[peer].min() / rows * 1e9:,.0f}"
    return [
        nanoseconds,
        "" if peer == "treeport" else timing.ratio_of_least(seconds[peer], seconds["treeport"]),
    ]


def measure(name, options, loops):
    """Print one model's table. Return whether treeport's answers were the library's."""
    subject = models.load(name, options.cache)
    subject.rows = subject.rows[: options.rows]
    with_slow_builds = name in models.MAIN and not options.no_compilers
    peers = {
        peer: kind(subject, options.cache / name / peer)
        for peer, kind in PEERS.items()
        if kind.takes(subject) and (with_slow_builds or not kind.builds_slowly)
    }
    built = {p: builds.build(name, p, options.cache, again=p == "treeport") for p in peers}
    batches = {peer: batch for peer in peers if (batch := peers[peer].batch())}
    batch_seconds, batch_results = timing.interleaved(batches, options.rounds)
    expected = timing.as_matrix(batch_results["library"])
    widths = dict.fromkeys(peers, expected.shape[1])
    widths["treeport"] = timing.as_matrix(batch_results["treeport"]).shape[1]
    singles = {
        peer: timing.row_by_row(loops, call, widths[peer])
        for peer in peers
        if (call := peers[peer].row_call())
    }
    row_seconds, row_results = timing.interleaved(singles, options.rounds)

    print(f"\n### {name}: {peers['treeport'].fast.kernel} kernel\n")
    print("| | Batch, ns per row | Times treeport | One row from C, ns | Times treeport ", end="")
    print("| Build, s | Peak MB | Largest error |\n" + "|---" * 8 + "|")
    errors = {}
    for peer in peers:
        answers = [results[peer] for results in (batch_results, row_results) if peer in results]
        errors[peer] = max(timing.largest_error(answer, expected) for answer in answers)
        cells = [
            subject.library if peer == "library" else peer,
            *timed_cells(peer, batch_seconds, len(subject.rows)),
            *timed_cells(peer, row_seconds, timing.LATENCY_ROWS),
            "" if peer == "library" else f"{built[peer]['seconds']:.1f}",
            f"{built[peer]['megabytes']:.0f}",
            f"{errors[peer]:.0e}" if errors[peer] else "0",
        ]
        print(f"| {' | '.join(cells)} |")
    per_row = batch_seconds["treeport"].min() / len(subject.rows)
    report_cycles(subject, per_row * timing.cycles_per_second(loops))
    same_on_two_threads = measure_threads(subject, peers["treeport"], options.rounds)
    return same_on_two_threads and errors["treeport"] <= TOLERANCES.get(subject.library, TOLERANCE)


def report_cycles(subject, cycles_per_row):
    model = import_model(subject.source)
    trees = len(model.trees)
    print(
        f"\n{model.node_count:,} nodes in {trees:,} trees: "
        f"{cycles_per_row / trees:.1f} cycles per tree and row."
    )


def measure_threads(subject, peer, rounds):
    subject.rows = np.resize(subject.rows, (4 * models.ROWS, subject.rows.shape[1]))
    batches = {threads: peer.batch(threads) for threads in (1, 2)}
    # More rounds than elsewhere, as each is short and the clock is noisier than CPU time.
    seconds, results = timing.interleaved(batches, 2 * rounds, clock=time.perf_counter)
    print(
        f"\nTwo threads against one, by the clock: {timing.ratio(seconds[1], seconds[2])}",
        flush=True,
    )
    return np.array_equal(results[1], results[2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    known = [*models.MAIN, *models.OTHERS]
    parser.add_argument("models", nargs="*", help=f"from: {', '.join(known)}; or: others")
    parser.add_argument("--cache", type=Path, default=Path("out/speed"))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--rows", type=int, default=16_384)
    parser.add_argument("--no-compilers", action="store_true", help="skip the slow builds")
    options = parser.parse_args()
    names = list(models.OTHERS) if options.models == ["others"] else options.models or models.MAIN
    if unknown := set(names) - set(known):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    if not timing.LATENCY_ROWS <= options.rows <= models.ROWS:
        parser.error(f"--rows goes from {timing.LATENCY_ROWS} to {models.ROWS}")
    if "airline" in names and not models.AIRLINE.exists():
        print(f"Leaving out airline, since {models.AIRLINE} is absent.", file=sys.stderr)
        names = [name for name in names if name != "airline"]
    options.cache = options.cache.resolve()
    options.cache.mkdir(parents=True, exist_ok=True)
    loops = timing.latency_loops(options.cache)
    if wrong := [name for name in names if not measure(name, options, loops)]:
        sys.exit(f"treeport's answers were wrong on: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
