"""Models and helpers for the tests of C for microcontrollers."""

import random
import shutil
import subprocess
from functools import cache

import numpy as np

import treeport
from tests.support import unavailable
from treeport.exporters.c import compact
from treeport.exporters.c.export import render_c
from treeport.exporters.c.frame import Frame
from treeport.exporters.c.options import COptions
from treeport.ir import Aggregation, Feature, Forest, Target, TreeDraft
from treeport.runtimes.base import RunOptions
from treeport.runtimes.c.devices import DEVICES
from treeport.runtimes.registry import open_runtime

VOTE_CHOICES = 4


def require(*tools):
    for tool in tools:
        if shutil.which(tool) is None:
            unavailable(f"{tool} is not installed")


def require_device(name):
    require(f"{DEVICES[name].tool_prefix}gcc", DEVICES[name].emulator)


def run(*command, folder):
    """What a tool prints, once it has succeeded."""
    require(command[0])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, (done.stderr or done.stdout)[:4000]
    return done.stdout + done.stderr


def answers_of(export, X, device=None):
    """The export's own answers, with no allowance for near ties, and the runtime that gave them."""
    runtime = open_runtime(export, export.model, RunOptions(device=device))
    return runtime.run(export.model.read(X)), runtime


@cache
def reference_forest(name):
    """A forest of 20 trees on "digits" or "breast_cancer", with its training rows."""
    from sklearn import datasets
    from sklearn.ensemble import RandomForestClassifier

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X = X.astype(np.float32)
    return RandomForestClassifier(20, max_depth=8, random_state=0).fit(X, y), X


@cache
def reference_export(name):
    return treeport.to_c(reference_forest(name)[0], layout="compact", input_type="float32")


def encoded(model, encoding, input_type="float32", **options):
    """A compact export in the given encoding, whatever a budget would have picked."""
    frame = Frame(model, COptions(layout="compact", input_type=input_type, **options))
    return render_c(frame, "compact", compact.plan(frame, encoding))


def choice_tree(feature, leaves):
    """A tree that gives `leaves[k]` for the input k."""
    draft, node = TreeDraft(), 0
    for k, leaf in enumerate(leaves[:-1]):
        left, node = draft.split_numeric(node, feature, k + 0.5, 0)
        draft.values[left] = leaf
    draft.values[node] = leaves[-1]
    return draft.finish()


def choice_forest(leaves_of_trees, targets):
    """A forest in which input t chooses the leaf of tree t."""
    trees = [choice_tree(t, leaves) for t, leaves in enumerate(leaves_of_trees)]
    features = [Feature(f"x{t}") for t in range(len(trees))]
    return Forest(features, trees, targets, aggregation=Aggregation.MEAN, divisor=len(trees))


def tying_forest(seed, *, trees, classes, targets=1, totals=(1, 3, 3, 6, 5, 10)):
    """Leaves of thirds and tenths, whose sums often tie as fractions but not as doubles."""
    rng = random.Random(seed)

    def leaf():
        total = rng.choice(totals)
        votes = [rng.choices(range(classes), k=total) for _ in range(targets)]
        return np.concatenate([np.bincount(v, minlength=classes) for v in votes]) / total

    leaves = [[leaf() for _ in range(VOTE_CHOICES)] for _ in range(trees)]
    return choice_forest(leaves, (Target(tuple(range(classes)), classes),) * targets)


def random_choices(model, count):
    return np.random.default_rng(0).integers(VOTE_CHOICES, size=(count, len(model.features)))


def rounding_decides(model, X):
    """The rows where an exact tie of fractions would go to the first class, but doubles differ."""
    shares = model.predict_proba(X)[:, model.output_slices[0]]
    return shares.round(9).argmax(axis=1) != shares.argmax(axis=1)
