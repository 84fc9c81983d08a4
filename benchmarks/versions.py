"""Train and check models under old and new releases of each library, each in its own environment.

python benchmarks/versions.py [--keep FOLDER] [ENVIRONMENT ...]

It needs uv, and Python 3.11 and 3.12. Each environment trains the tests' list of models, and
verifies a Python export of each against that release's own predict: once from the object, and
once from the file that it saved. Then the libraries installed here open the same files, and must
either agree with treeport or be known to misread them. The exit status is 1 if anything differs.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import treeport
from treeport.api.sources import open_file
from treeport.importers.options import ImportOptions
from treeport.importers.registry import library_of
from treeport.roundtrip.probes import probe_rows

ROOT = Path(__file__).resolve().parent.parent
OLD_STACK = ["numpy<2", "pandas==2.2.*", "scipy<1.14"]

# The Python version, the libraries under test, and what else they need.
ENVIRONMENTS = {
    "xgboost-1.0": ("3.11", ["xgboost==1.0.*"], ["numpy<2"]),
    "xgboost-1.3": ("3.11", ["xgboost==1.3.*"], ["numpy<2"]),
    "xgboost-1.5": ("3.11", ["xgboost==1.5.*"], ["numpy<2", "setuptools<80"]),
    "oldest": (
        "3.11",
        ["scikit-learn==1.4.*", "xgboost==1.7.*", "lightgbm==3.3.*", "catboost==1.2"],
        OLD_STACK,
    ),
    "middle": ("3.11", ["scikit-learn==1.5.*", "xgboost-cpu==2.1.*", "lightgbm==4.0.*"], OLD_STACK),
    "xgboost-3.0": ("3.11", ["xgboost-cpu==3.0.*"], ["scikit-learn<1.8", "pandas<3"]),
    "xgboost-3.1": ("3.11", ["xgboost-cpu==3.1.*"], ["scikit-learn", "pandas<3"]),
    "xgboost-3.3": ("3.12", ["xgboost-cpu==3.3.*"], ["scikit-learn", "pandas"]),
    "xgboost-3.4": ("3.12", ["xgboost-cpu==3.4.*"], ["scikit-learn", "pandas"]),
    "newest": ("3.12", ["scikit-learn", "xgboost", "lightgbm", "catboost"], ["pandas"]),
}
# The package of each requirement, and its modules in tests/zoo.
LIBRARIES = {
    "scikit-learn": ("sklearn", ["sklearn", "pipelines"]),
    "xgboost": ("xgboost", ["xgboost"]),
    "lightgbm": ("lightgbm", ["lightgbm"]),
    "catboost": ("catboost", ["catboost"]),
}
SUFFIXES = {"xgboost": ["json", "ubj"], "lightgbm": ["txt"], "catboost": ["cbm"], "sklearn": []}
# Settings whose meaning has changed between XGBoost's releases.
XGBOOST_SETTINGS = {
    "logistic": {"objective": "binary:logistic", "base_score": 0.2},
    "rare_class": {"objective": "binary:logistic", "base_score": 1e-8},
    "logitraw": {"objective": "binary:logitraw", "base_score": 0.2},
    "hinge": {"objective": "binary:hinge"},
    "poisson": {"objective": "count:poisson", "base_score": 0.2},
    "softprob": {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2},
    "dart": {"booster": "dart", "rate_drop": 0.5, "one_drop": 1},
    "pruned": {"tree_method": "exact", "gamma": 1},
    "hist": {"tree_method": "hist"},
    "quantiles": {"objective": "reg:quantileerror", "quantile_alpha": [0.5, 0.6], "eta": 1},
    "expectile": {"objective": "reg:expectileerror", "expectile_alpha": 0.3},
}


def require_match(model, original, data=None):
    report = treeport.verify(treeport.to_python(model), original, data=data)
    if not report.ok:
        raise AssertionError(str(report))


def check_case(name, case, folder):
    """The object itself, then each file that it can save."""
    package = library_of(case.source)
    if package == "xgboost":
        # Before 3.1 it keeps no category names, so the user must supply the training frame.
        case.options.setdefault("data", case.data)
    require_match(case.model, case.source, case.data)
    for suffix in SUFFIXES[package]:
        path = folder / f"{name}.{suffix}"
        getattr(case.source, "booster_", case.source).save_model(str(path))
        options = {"categories": {f.name: f.categories for f in case.model.features if f.is_named}}
        if package == "xgboost" and getattr(case.source, "missing", None) == 0:
            options["missing"] = 0
        file = open_file(path, ImportOptions(**options), trust_pickle=False)
        require_match(file.model, file.load_original())
        path.with_suffix(".options").write_text(json.dumps(options))


def train_xgboost(settings):
    import xgboost

    from tests import booster_data

    X, signal = booster_data.numbers()
    labels = booster_data.classes(signal, settings.get("num_class", 2))
    if "quantile_alpha" in settings:
        labels = signal
    xgboost.train({"max_depth": 3, **settings}, xgboost.DMatrix(X, labels), 4).save_model(
        "new.json"
    )
    # XGBoost 1.0 saves six decimals of the base score, and then cannot always use its own file.
    booster = xgboost.Booster(model_file="new.json")
    booster.predict(xgboost.DMatrix(X))
    return booster


def check_xgboost_file(name, booster, folder):
    """Through a DMatrix and a JSON file alone, which is all that every release has."""
    import xgboost

    booster.save_model(str(path := folder / f"{name}.json"))
    model = treeport.load(path)._treeport_model()
    X = np.column_stack(probe_rows(model).rows.columns)
    X = X[~(np.abs(X) > 1e38).any(axis=1)]
    # Before 1.4, DART drops trees at random unless it is told how many to use.
    limit = {"ntree_limit": 4} if name == "dart" and xgboost.__version__ < "1.4" else {}
    theirs = booster.predict(xgboost.DMatrix(X), **limit).reshape(len(X), -1)
    ours = model.answer(model.read(X)).outputs[:, -theirs.shape[1] :]
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-6 * np.abs(theirs).max())
    path.with_suffix(".options").write_text("{}")


def jobs(library):
    """A name, a function that trains, and one that checks."""
    from tests import zoo

    package, modules = LIBRARIES[library]
    if package == "xgboost":
        for name, settings in XGBOOST_SETTINGS.items():
            yield name, lambda settings=settings: train_xgboost(settings), check_xgboost_file
        if importlib.import_module(package).__version__ < "1.7":
            return  # treeport reads these releases' files, but not their objects.
    known = set(zoo._BUILDERS)
    for module in modules:
        importlib.import_module(f"tests.zoo.{module}")
    for name in sorted(set(zoo._BUILDERS) - known):
        yield name, zoo._BUILDERS[name], check_case


def run_inside(libraries, folder):
    sys.path.insert(0, str(ROOT))
    results = []
    for library in libraries:
        result = {"passed": 0, "absent": [], "failed": []}
        for name, train, check in jobs(library):
            try:
                trained = train()
            except Exception:  # This release lacks the feature, or cannot train with it.
                result["absent"].append(name)
                continue
            try:
                check(name, trained, folder)
                result["passed"] += 1
            except Exception as error:
                result["failed"].append(f"{name}: {type(error).__name__}: {error}"[:600])
        version = importlib.import_module(LIBRARIES[library][0]).__version__
        results.append({"release": f"{library} {version}", **result})
    (folder / "results").write_text(json.dumps(results))


def reopen_here(folder):
    """How the libraries of this environment fare with another's files."""
    outcomes, failures = Counter(), []
    for stored in sorted(folder.glob("*.options")):
        options = ImportOptions(**json.loads(stored.read_text()))
        path = min(set(folder.glob(f"{stored.stem}.*")) - {stored})
        file = open_file(path, options, trust_pickle=False)
        try:
            require_match(file.model, file.load_original())
            outcomes["agree"] += 1
        except treeport.TreeportError:
            outcomes["known to be misread or unreadable"] += 1
        except AssertionError as error:
            failures.append(f"{path.name}, opened here: {error}"[:600])
    return outcomes, failures


def run_environment(name, home):
    python, tested, others = ENVIRONMENTS[name]
    interpreter = home / name / "bin" / "python"
    if not interpreter.exists():
        subprocess.run(["uv", "venv", "-q", "--python", python, home / name], check=True)
    install = ["uv", "pip", "install", "-q", "--python", interpreter, "-e", ROOT, "pytest"]
    subprocess.run([*install, *tested, *others], check=True)
    libraries = [next(filter(requirement.startswith, LIBRARIES)) for requirement in tested]
    with tempfile.TemporaryDirectory() as scratch:
        inside = [interpreter, Path(__file__).resolve(), "--inside", scratch, *libraries]
        threads = {"OMP_NUM_THREADS": "1"}
        subprocess.run(
            inside, check=True, stdout=subprocess.DEVNULL, env=os.environ | threads, cwd=scratch
        )
        results = json.loads(Path(scratch, "results").read_text())
        outcomes, failures = reopen_here(Path(scratch))
    print(f"{name} (Python {python})")
    for result in results:
        absent = f"; cannot train {', '.join(result['absent'])}" if result["absent"] else ""
        print(
            f"  {result['release']}: {result['passed']} passed, "
            f"{len(result['failed'])} failed{absent}"
        )
        failures += result["failed"] or ([] if result["passed"] else ["nothing was trained"])
    print("  files opened here:", ", ".join(f"{n} {outcome}" for outcome, n in outcomes.items()))
    for failure in failures:
        print("  FAILED", failure)
    sys.stdout.flush()
    return not failures


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="ENVIRONMENT", help=", ".join(ENVIRONMENTS))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the environments here")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.inside:
        return run_inside(arguments.names, arguments.inside)
    if unknown := set(arguments.names) - set(ENVIRONMENTS):
        parser.error(f"there is no environment {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        home = (arguments.keep or Path(scratch)).resolve()
        passed = [run_environment(name, home) for name in arguments.names or ENVIRONMENTS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
