"""Time the exports in Java, JavaScript, Go, C# and Rust beside m2cgen's, and beside treeport's C.

uv pip install -r benchmarks/requirements/python_export.txt
python benchmarks/languages.py [--languages java go] [--models lightgbm-100x31]
python benchmarks/languages.py --large

It reads each program's CPU clock, which needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jinja2
import m2cgen
import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import treeport
from treeport.runtimes.languages.toolchains import toolchain_of

ROWS, FEATURES, WARM_UP, ROUNDS = 4096, 30, 10, 7
TARGETS = ("java", "javascript", "go", "csharp", "rust")
QUIET = {"verbose": -1, "n_jobs": 1}
MODELS = {
    "one-tree": DecisionTreeRegressor(max_depth=6, random_state=0),
    "lightgbm-100x8": LGBMRegressor(num_leaves=8, **QUIET),
    "lightgbm-100x31": LGBMClassifier(**QUIET),
    "lightgbm-200x63": LGBMRegressor(n_estimators=200, num_leaves=63, **QUIET),
    "xgboost-100xd6": XGBRegressor(n_estimators=100, base_score=0.5, n_jobs=1),
    # m2cgen's Java for a forest of classifiers is too large for javac.
    "forest-16": RandomForestRegressor(16, min_samples_leaf=8, max_features=0.3, random_state=0),
}
LARGE = {
    "1000x63": LGBMRegressor(n_estimators=1000, num_leaves=63, **QUIET),
    "million-nodes": RandomForestRegressor(80, max_features=0.3, random_state=0),
}
TIMERS = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).with_name("timers")))


def fit(estimators):
    X, y = make_friedman1(10_000 + ROWS, FEATURES, noise=1.0, random_state=0)
    for estimator in estimators.values():
        is_classifier = hasattr(estimator, "predict_proba")
        estimator.fit(X[ROWS:], (y > np.median(y))[ROWS:] * 1 if is_classifier else y[ROWS:])
    return X[:ROWS]


def sources(target, k, estimator):
    """The two exports of one model, by their paths."""
    if target == "java":
        theirs = m2cgen.export_to_java(estimator, class_name=f"Theirs{k}")
        return {
            f"Ours{k}.java": treeport.to_java(estimator, name=f"Ours{k}"),
            f"Theirs{k}.java": theirs,
        }
    if target == "javascript":
        theirs = m2cgen.export_to_javascript(estimator) + "export { score };"
        return {f"ours{k}.mjs": treeport.to_javascript(estimator), f"theirs{k}.mjs": theirs}
    if target == "go":
        theirs = "package model\n" + m2cgen.export_to_go(estimator, function_name="Score")
        return {f"ours{k}/m.go": treeport.to_go(estimator), f"theirs{k}/m.go": theirs}
    if target == "csharp":
        theirs = m2cgen.export_to_c_sharp(estimator, class_name=f"Theirs{k}")
        return {f"Ours{k}.cs": treeport.to_csharp(estimator, name=f"Ours{k}"), f"T{k}.cs": theirs}
    theirs = m2cgen.export_to_rust(estimator).replace("fn score", "pub fn score")
    return {f"ours{k}.rs": treeport.to_rust(estimator), f"theirs{k}.rs": theirs}


def build(target, estimators, folder):
    """A program that reads a call's number, scores the rows so, and prints a checksum."""
    widths = [2 if hasattr(e, "predict_proba") else 1 for e in estimators]
    timer = TIMERS.get_template(f"{target}.j2").render(widths=widths, rows=ROWS, size=FEATURES)
    if target == "c":
        for k, estimator in enumerate(estimators):
            treeport.to_c(estimator, name=f"ours{k}").save(folder / f"ours{k}.c")
        (folder / "main.c").write_text(timer)
        subprocess.run(
            ["cc", "-O2", "-march=native", *folder.glob("*.c"), "-lm"], cwd=folder, check=True
        )
        return [folder / "a.out"]
    toolchain = toolchain_of(target)
    files = {toolchain.driver: timer}
    for k, estimator in enumerate(estimators):
        files |= sources(target, k, estimator)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(str(text))
    print(toolchain.version(), flush=True)
    return toolchain.build(folder)


def measure(target, estimators, rows):
    """For each model, nanoseconds a row: treeport's for one row and in a batch, then m2cgen's."""
    with tempfile.TemporaryDirectory() as name:
        command = build(target, estimators, Path(name))
        rows.tofile(Path(name) / "rows")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=name, **pipes) as program:
            clock = (~program.pid << 3) | 2

            def timed(call, expected):
                start = time.clock_gettime_ns(clock)
                print(call, file=program.stdin, flush=True)
                total = float(program.stdout.readline())
                # The kernel brings another process's clock up to date only as it goes to sleep.
                time.sleep(0.003)
                took = time.clock_gettime_ns(clock) - start
                np.testing.assert_allclose(total, expected, rtol=1e-4)
                return took / ROWS

            results = []
            for k, estimator in enumerate(estimators):
                answers = getattr(estimator, "predict_proba", estimator.predict)(rows)
                expected = answers.reshape(ROWS, -1)[:, -1].sum(dtype=float)
                calls = range(3 * k, 3 * k + (2 if target == "c" else 3))
                rounds = [[timed(c, expected) for c in calls] for _ in range(WARM_UP + ROUNDS)]
                results.append(np.median(rounds[WARM_UP:], axis=0))
    return results


def race(targets, names):
    estimators = {name: MODELS[name] for name in names}
    rows = fit(estimators)
    in_c = measure("c", list(estimators.values()), rows)
    for target in targets:
        results = measure(target, list(estimators.values()), rows)
        print(f"  {'ns a row':16}  one row    batch   m2cgen   times faster     times C's time")
        for name, (one, batch, theirs), c in zip(names, results, in_c, strict=True):
            print(
                f"  {name:16} {one:8.0f} {batch:8.0f} {theirs:8.0f}   {theirs / one:5.1f} "
                f"{theirs / batch:6.1f}   {one / c[0]:6.1f} {batch / c[1]:6.1f}",
                flush=True,
            )


def verify_large(targets, names):
    """Each runs as a command, so that the seconds and the memory include its compiler's."""
    estimators = {name: LARGE[name] for name in names}
    fit(estimators)
    with tempfile.TemporaryDirectory() as folder:
        for name, estimator in estimators.items():
            path = Path(folder, "model.treeport.json")
            if hasattr(estimator, "booster_"):
                estimator.booster_.save_model(path := Path(folder, "model.txt"))
            else:
                treeport.convert(estimator).save(path)
            for target in targets:
                output = Path(folder, "Model" + toolchain_of(target).language.suffix)
                command = [
                    sys.executable,
                    "-m",
                    "treeport",
                    "export",
                    path,
                    "-o",
                    output,
                    "--verify",
                ]
                _, status, used = os.wait4(subprocess.Popen(command).pid, 0)
                assert status == 0
                print(
                    f"{name} in {target}: {used.ru_utime + used.ru_stime:.0f} s of CPU, "
                    f"{used.ru_maxrss / 1024:.0f} MB, file {output.stat().st_size / 1e6:.1f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--languages", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--models", nargs="+", choices=[*MODELS, *LARGE])
    parser.add_argument("--large", action="store_true", help="Export and verify two large models.")
    options = parser.parse_args()
    if options.large:
        verify_large(options.languages, options.models or LARGE)
    else:
        race(options.languages, options.models or list(MODELS))
