"""How many faults that are planted in an export `verify` finds. See docs/verify.md.

python -m benchmarks.mutants small      # Every kind in every target, on models of 10 trees.
python -m benchmarks.mutants default    # The same on default models, a few of each kind.
python -m benchmarks.mutants rows       # Many more on default models, on verify's rows alone.

It exits with 1 if a changed score is missed, or more than 5% of the changed labels.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

from tests import mutants
from tests.support import converted, shared_file
from treeport.roundtrip.literals import scan
from treeport.roundtrip.probes import ExportUnderTest, probe_rows

GRID_ROWS = 100_000
MUTANTS_PER_KIND = {"small": 3, "default": 1, "rows": 30}


def adult(label):
    X = pd.read_csv(shared_file("data/adult_5000.csv"), na_values="?")
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.02).dropna(subset=label)
    y = X.pop(label).astype("category").cat.codes
    return X.astype({name: "category" for name in X if X[name].dtype != float}), y


def titanic():
    table = pd.read_csv(shared_file("data/titanic.csv"))
    return table[["Pclass", "Sex", "Age", "SibSp", "Parch", "Fare", "Embarked"]], table.Survived


def trained(name, is_small):
    trees = {"n_estimators": 10} if is_small else {}
    if name == "forest":
        encoder = (
            OneHotEncoder(handle_unknown="ignore"),
            make_column_selector(dtype_exclude="number"),
        )
        forest = RandomForestClassifier(random_state=0, max_depth=6 if is_small else None, **trees)
        source = make_pipeline(make_column_transformer(encoder, remainder="passthrough"), forest)
        X, y = titanic()
    elif name == "xgboost":
        source, (X, y) = XGBClassifier(enable_categorical=True, n_jobs=1, **trees), adult("income")
    else:
        X, y = adult("income" if name == "lightgbm" else "race")
        trees = {"n_estimators": 2} if is_small and name != "lightgbm" else trees
        source = LGBMClassifier(verbose=-1, n_jobs=1, **trees)
    return source.fit(X, y), X


def on_engines(model, source, grid, options, targets):
    """Each mutant is exported and saved, and `verify` runs the file."""
    with tempfile.TemporaryDirectory() as folder:
        for kind in mutants.Mutator.KINDS:
            for target in targets():
                drawn = mutants.mutants_that_matter(
                    model, grid, target, kind, options.count, options.seed
                )
                for mutant, effect in drawn:
                    yield (
                        target,
                        kind,
                        effect,
                        mutants.is_caught(mutant, target, source, Path(folder)),
                    )


def on_rows(model, grid, options):
    """Whether a mutant differs on the rows that `verify` makes for the model's own export."""
    for target in ("sql", "sql labels"):
        literals = scan(str(mutants.TARGETS[target][1](model)), model.feature_names)
        tolerance, start = mutants.tolerance_of(model, target), time.process_time()
        rows = probe_rows(model, subject=ExportUnderTest(literals, target == "sql", tolerance)).rows
        print(f"  {target}: {len(rows):,} rows in {time.process_time() - start:.1f} s", flush=True)
        probes = mutants.KnownRows(model, rows)
        # Added branches are left out, since their rows come from the mutant's own file.
        for kind in [kind for kind in mutants.Mutator.KINDS if kind not in ("branch", "names")]:
            drawn = mutants.mutants_that_matter(
                model, grid, target, kind, options.count, options.seed
            )
            for mutant, effect in drawn:
                if effect == "score":
                    yield target, kind, effect, probes.changes_output(mutant, tolerance)
                else:
                    yield target, kind, effect, probes.changes_label(mutant)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=MUTANTS_PER_KIND)
    parser.add_argument(
        "--models", nargs="+", default=["lightgbm", "xgboost", "forest", "multiclass"]
    )
    parser.add_argument("--count", type=int, help="mutants of each kind, for each target")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.count = options.count or MUTANTS_PER_KIND[options.part]
    turns = cycle(mutants.TARGETS)
    # A default model takes seconds for each mutant, so there the targets take turns.
    targets = (lambda: [next(turns)]) if options.part == "default" else (lambda: mutants.TARGETS)

    made, caught = Counter(), Counter()
    for name in options.models:
        source, X = trained(name, options.part == "small")
        model = converted(source)
        print(f"{name}: {len(model.trees)} trees, {model.node_count:,} nodes", flush=True)
        grid = mutants.Grid(model, X, GRID_ROWS, options.seed)
        if options.part == "rows":
            results = on_rows(model, grid, options)
        else:
            results = on_engines(model, source, grid, options, targets)
        missed = Counter()
        for target, kind, effect, is_caught in results:
            made.update([effect, (name, effect)])
            caught.update([effect, (name, effect)] * is_caught)
            missed.update([f"{kind} in {target}"] * (not is_caught))
        for effect in ("score", "label"):
            print(f"  {effect}s: caught {caught[name, effect]} of {made[name, effect]}")
        print(f"  missed: {dict(missed)}", flush=True)
    for effect in ("score", "label"):
        print(f"All that change a {effect}: caught {caught[effect]} of {made[effect]}")
    sys.exit(caught["score"] < made["score"] or caught["label"] < 0.95 * made["label"])


if __name__ == "__main__":
    main()
