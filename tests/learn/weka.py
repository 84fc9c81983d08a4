"""Run Weka's J48, and write treeport's trees in its notation."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np

from tests.support import unavailable

JAR = Path("/usr/share/java/weka.jar")

_LINE = re.compile(r"((?:\| +)*)(.+?) (=|<=|>) (.+?)(?:: (.+) \(([\d.]+)(?:/([\d.]+))?\))?")


def parse_tree(output):
    """J48's printed tree, as {path: None for a split, or (label, weight, errors) for a leaf}."""
    body = output.partition("------------------\n")[2].partition("Number of Leaves")[0].strip()
    if leaf := re.fullmatch(r": (.+) \(([\d.]+)(?:/([\d.]+))?\)", body):
        return {(): (leaf[1], float(leaf[2]), float(leaf[3] or 0))}
    nodes, path = {}, []
    for line in body.splitlines():
        bars, name, test, value, label, weight, errors = _LINE.fullmatch(line).groups()
        path[bars.count("|") :] = [(name, test, value.lower() if test == "=" else float(value))]
        nodes[tuple(path)] = label and (label, float(weight), float(errors or 0))
    return nodes


def describe_tree(model):
    """The same for a Forest, with weights not yet rounded."""
    [tree] = model.trees
    nodes, paths = {}, {0: ()}
    for node in range(tree.node_count):
        if tree.is_leaf[node]:
            best, weight = tree.value[node].argmax(), tree.statistics.weight[node]
            errors = weight - tree.statistics.class_weights[node, best]
            nodes[paths[node]] = (str(model.classes[best]), weight, errors)
            continue
        if node:
            nodes[paths[node]] = None
        feature = model.features[tree.feature[node]]
        if feature.is_categorical:
            tests = [("=", str(value).lower()) for value in feature.categories]
        else:
            tests = [(test, round(float(tree.threshold[node]), 6)) for test in ("<=", ">")]
        for child, test in zip(tree.children(node), tests, strict=True):
            paths[child] = (*paths[node], (feature.name, *test))
    return nodes


def differences(ours, theirs):
    """The paths on which the trees differ. Weka prints weights with two decimals."""

    def same(a, b):
        if a is None or b is None:
            return a is b
        return a[0] == b[0] and np.allclose(a[1:], b[1:], rtol=0, atol=0.005 + 1e-9)

    return [
        (path, ours.get(path, "absent"), theirs.get(path, "absent"))
        for path in sorted({*ours, *theirs}, key=len)
        if path not in ours or path not in theirs or not same(ours[path], theirs[path])
    ]


def run_j48(model, table, labels, folder, *flags):
    """J48's tree for the same rows, with categories and classes declared in the model's order."""
    if not (JAR.exists() and shutil.which("java")):
        unavailable("Weka is not installed")
    rows = model.read(table).values(model.features)
    kinds = [(f.name, f.categories) for f in model.features] + [("answer", model.classes)]
    lines = ["@relation table"]
    for name, values in kinds:
        kind = "numeric" if values is None else "{" + ",".join(_quoted(v) for v in values) + "}"
        lines.append(f"@attribute {_quoted(name)} {kind}")
    lines.append("@data")
    lines += [",".join(map(_quoted, row)) for row in zip(*rows, list(labels), strict=True)]
    path = folder / "table.arff"
    path.write_text("\n".join(lines) + "\n")
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", JAR, "weka.classifiers.trees.J48"]
    done = subprocess.run(
        [*command, "-t", path, "-no-cv", "-v", *flags], capture_output=True, text=True, check=True
    )
    return parse_tree(done.stdout)


def _quoted(value):
    return "?" if value is None else "'" + str(value).replace("'", "\\'") + "'"
