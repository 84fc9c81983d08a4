"""Small faults planted in a model, and a grid of rows that tells whether each matters.

A mutant is exported like any model, which plants the same fault in every target, packed or not.
Nothing here shares code with verify's probes.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

import treeport
from treeport.ir import Aggregation, CategorySplit, Rows, TreeDraft
from treeport.ir.predictor import Router

NEW_CATEGORY = "Atlantis"

TARGETS = {
    "python": ("m.py", treeport.to_python),
    "sql": (
        "m.sql",
        lambda m: treeport.to_sql(m, dialect="sqlite", table="t", probabilities=m.is_classifier),
    ),
    "sql labels": ("m.sql", lambda m: treeport.to_sql(m, dialect="sqlite", table="t")),
    "c branches": ("m.c", lambda m: treeport.to_c(m, layout="branches")),
    "c vector": ("m.c", lambda m: treeport.to_c(m, layout="vector")),
    "c compact": ("m.c", lambda m: treeport.to_c(m, layout="compact")),
    "onnx": ("m.onnx", treeport.to_onnx),
    "rules": ("m.txt", lambda m: treeport.to_rules(m, exact=True)),
}


def is_caught(mutant, target, source, folder):
    """Save the mutant's export, and verify the file against the library's own estimator."""
    name, export = TARGETS[target]
    export(mutant).save(folder / name)
    return not treeport.verify(folder / name, source).ok


class Grid:
    """Real rows with a third of their cells replaced, and as many with all of them replaced.

    A replacement is another row's value, any category, a threshold, the next float, or missing.
    """

    def __init__(self, model, table, size, seed=0):
        random, real = np.random.default_rng(seed), model.read(table)
        start, share = random.integers(len(real), size=size), np.resize([1 / 3, 1], size)
        columns = []
        for k, (feature, column) in enumerate(zip(model.features, real.columns, strict=True)):
            if feature.is_text:
                special = np.array([*feature.categories, NEW_CATEGORY], object)
            else:
                cuts = np.concatenate([[0], *(t.threshold[t.feature == k] for t in model.trees)])
                cuts = cuts[abs(cuts) < 1e30]
                special = np.concatenate([cuts, np.nextafter(cuts, np.inf)])
            drawn = np.where(
                random.random(size) < 0.5, *(random.choice(v, size) for v in (column, special))
            )
            drawn[random.random(size) < 0.05] = None if feature.is_text else np.nan
            columns.append(np.where(random.random(size) < share, drawn, column[start]))
        self.real = real
        self.rows = KnownRows(model, Rows(tuple(columns)))


class KnownRows:
    """Rows with the model's answers, to compare many mutants on."""

    def __init__(self, model, rows):
        self._model, self.rows = model, rows
        self._scores = model.raw_scores(rows)
        self._outputs = model.linked(self._scores)
        self._matrix = replace(model, features=tuple(map(_widened, model.features))).encode(rows)
        self._leaves = cache(Router(model.columns, self._matrix).leaves)
        if model.score_count == 1:
            self._margins = np.abs(self._scores[:, 0])
        else:
            self._margins = np.diff(np.sort(self._scores)[:, -2:])[:, 0]

    def changes_output(self, mutant, tolerance):
        """By more than this share of the largest."""
        for start in range(0, len(self.rows), 20_000):
            where, scores = self._scores_of(mutant, np.arange(len(self.rows))[start:][:20_000])
            errors = np.abs(mutant.linked(scores) - self._outputs[where])
            if (errors > tolerance * np.abs(self._outputs).max()).any():
                return True
        return False

    def changes_label(self, mutant):
        model, where = self._model, np.arange(len(self.rows))
        if not model.is_classifier:
            return False
        if trees := self._changed_trees(mutant):
            values = np.concatenate([tree.value[tree.is_leaf] for tree in trees])
            where = where[self._margins <= 2.01 * np.ptp(values) / model.divisor]
        where, scores = self._scores_of(mutant, where)
        # These scores were not added in order, so the rows that may differ are scored again.
        nudge = 1e-9 * np.resize([1, -1], model.score_count)
        labels = model.labels(self._scores[where])[0]
        may_differ = np.any([mutant.labels(scores + n)[0] != labels for n in (nudge, -nudge)], 0)
        if not may_differ.any():
            return False
        found = mutant.answer(self._by_name(mutant, where[may_differ][:3000])).labels[0]
        return bool((found != labels[may_differ][:3000]).any())

    def _changed_trees(self, mutant):
        pairs = zip(self._model.trees, mutant.trees, strict=True)
        return next(((old, new) for old, new in pairs if old is not new), None)

    def _scores_of(self, mutant, where):
        """Those of these rows whose scores may have changed, and their new scores."""
        if not (trees := self._changed_trees(mutant)):
            return where[:1000], mutant.raw_scores(self._by_name(mutant, where[:1000]))
        where = where[_touched(*trees)[self._leaves(trees[0])[where]]]
        router = Router(self._model.columns, self._matrix[where])
        change = (router.values(trees[1]) - router.values(trees[0])) / mutant.divisor
        where, change = where[change.any(axis=1)], change[change.any(axis=1)]
        scores = self._scores[where]
        scores[:, trees[0].scores] += change
        return where, scores

    def _by_name(self, mutant, where):
        columns = dict(zip(self._model.feature_names, self.rows.take(where).columns, strict=True))
        return Rows(tuple(columns[name] for name in mutant.feature_names))


def _touched(old, new):
    """The old tree's nodes at or under a change, which saves routing most rows."""
    if old.node_count != new.node_count:
        return np.ones(old.node_count, dtype=bool)
    touched = (old.threshold != new.threshold) | (old.missing_child != new.missing_child)
    touched |= (old.value != new.value).any(axis=1)
    for node in np.flatnonzero(old.is_categorical):
        touched[node] |= old.routes(node) != new.routes(node)
    for level in old.levels[1:]:
        touched[level] |= touched[old.parent[level]]
    return touched


def _widened(feature):
    if not feature.is_text:
        return feature
    return replace(feature, categories=(*feature.categories, NEW_CATEGORY))


class Mutator:
    """Each kind returns a mutant, or None if the tree that it drew has no place for one."""

    KINDS = ("ulp", "threshold", "leaf", "missing", "category", "branch", "names")

    def __init__(self, model, real_rows, seed):
        self._model, self._real, self._random = model, real_rows, np.random.default_rng(seed)

    def mutant(self, kind):
        if kind == "names":
            return self._swap_names()
        trees, features = list(self._model.trees), self._model.features
        k = self._pick(range(len(trees)))
        self._tree, self._features = trees[k], features
        self._draft, self._values, self._root = TreeDraft.of(trees[k]), list(trees[k].value), 0
        try:
            getattr(self, f"_change_{kind}")()
        except LookupError:
            return None
        trees[k] = self._draft.finish(
            value=self._values, first_score=trees[k].first_score, root=self._root
        )
        return replace(self._model, features=self._features, trees=tuple(trees))

    def _pick(self, options):
        if not len(options):
            raise LookupError
        return options[self._random.integers(len(options))]

    def _numeric_split(self):
        tree = self._tree
        return self._pick(
            np.flatnonzero(~tree.is_leaf & ~tree.is_categorical & (abs(tree.threshold) < 1e30))
        )

    def _real_value(self, column):
        values = self._real.columns[column]
        return float(self._pick(values[~np.isnan(values)]))

    def _change_ulp(self):
        node, towards = self._numeric_split(), self._pick([-math.inf, math.inf])
        self._draft.threshold[node] = math.nextafter(self._draft.threshold[node], towards)

    def _change_threshold(self):
        node = self._numeric_split()
        spread = np.nanstd(self._real.columns[self._tree.feature[node]])
        self._draft.threshold[node] += spread * self._random.uniform(0.1, 1) * self._pick([-1, 1])

    def _wrong(self, value):
        """Off by a hundredth to all of the spread of the tree's leaves. Votes stay shares."""
        size = 10 ** self._random.uniform(-2, 0)
        if self._model.aggregation is Aggregation.MEAN and len(value) > 1:
            return value + size * (np.eye(len(value))[value.argmin()] - value)
        spread = self._tree.value[self._tree.is_leaf].std() or 1
        return value + size * spread * self._pick([-1, 1]) * self._pick(np.eye(len(value)))

    def _change_leaf(self):
        leaf = self._pick(self._tree.leaves)
        self._values[leaf] = self._wrong(self._values[leaf])

    def _change_missing(self):
        node = self._pick(np.flatnonzero(self._tree.child_count == 2))
        self._draft.missing_child[node] ^= 1

    def _change_category(self):
        node = int(self._pick(np.flatnonzero(self._tree.is_categorical)))
        routes, other = self._draft.categorical[node]
        code = self._pick(range(self._features[self._tree.feature[node]].category_count))
        self._draft.categorical[node] = CategorySplit(
            {**routes, code: 1 - routes.get(code, other)}, other
        )

    def _change_branch(self):
        """Before a tree or in a leaf: a test of a bound, a range, a value or a category."""
        draft, column = self._draft, self._pick(range(len(self._features)))
        leaf = int(self._pick(self._tree.leaves))
        is_first = self._random.random() < 0.5
        old = self._values[leaf]
        if is_first:
            [node] = draft.add_leaves(1)
            self._root = node
        else:
            node = leaf
        if (feature := self._features[column]).is_text:
            code = self._pick(range(feature.category_count))
            if self._random.random() < 0.3:
                code = feature.category_count
                self._features = tuple(_widened(f) if f is feature else f for f in self._features)
            _, hit = draft.split_categorical(node, column, CategorySplit({code: 1}, 0), 0)
        else:
            low, high = sorted(self._real_value(column) for _ in range(2))
            shape = self._pick(["bound", "range", "value"])
            low = math.nextafter(high, -math.inf) if shape == "value" else low
            _, hit = draft.split_numeric(node, column, low, 0)
            if shape != "bound":
                hit, _ = draft.split_numeric(hit, column, high, 1)
        self._values += [old] * (len(draft) - len(self._values))
        self._values[hit] = self._wrong(old)
        if is_first:
            self._keep_tree_under_other_leaves(hit)

    def _keep_tree_under_other_leaves(self, hit):
        draft, count = self._draft, self._tree.node_count
        others = [n for n in range(count, len(draft)) if draft.feature[n] < 0 and n != hit]
        for leaf in others:
            pending = [(0, leaf)]
            while pending:
                source, copy = pending.pop()
                for name in ("feature", "threshold", "missing_child"):
                    getattr(draft, name)[copy] = getattr(draft, name)[source]
                if source in draft.categorical:
                    draft.categorical[copy] = draft.categorical[source]
                self._values[copy] = self._values[source]
                draft.children[copy] = draft.add_leaves(len(draft.children[source]))
                self._values += [None] * len(draft.children[copy])
                pending += zip(draft.children[source], draft.children[copy], strict=True)

    def _swap_names(self):
        """Of two classes, two numeric features, or two categories."""
        model, features = self._model, list(self._model.features)
        what = self._pick(["classes", "features", "categories"])
        if what == "classes" and model.is_classifier:
            [target] = model.targets
            return replace(model, targets=(replace(target, classes=self._swapped(target.classes)),))
        if what == "categories" and (
            texts := [k for k, f in enumerate(features) if f.category_count > 1]
        ):
            k = self._pick(texts)
            features[k] = replace(features[k], categories=self._swapped(features[k].categories))
        else:
            numeric = [k for k, feature in enumerate(features) if not feature.is_categorical]
            for k, name in zip(
                numeric, self._swapped([features[k].name for k in numeric]), strict=True
            ):
                features[k] = replace(features[k], name=name)
        return replace(model, features=tuple(features))

    def _swapped(self, items):
        items, (a, b) = list(items), self._random.choice(len(items), 2, replace=False)
        items[a], items[b] = items[b], items[a]
        return tuple(items)


def tolerance_of(model, target):
    """As docs/verify.md states it."""
    return 2e-6 if model.origin.adds_in_float32 else 1e-6 if target == "c compact" else 1e-12


def mutants_that_matter(model, grid, target, kind, count, seed):
    """Those that change what the target gives on the grid, each with "score" or "label"."""
    mutator = Mutator(
        model, grid.real, [seed, list(TARGETS).index(target), Mutator.KINDS.index(kind)]
    )
    for _ in range(10 * count + 20):
        if count and (mutant := mutator.mutant(kind)) is not None:
            outputs = not (target == "sql labels" and model.is_classifier)
            outputs = outputs and grid.rows.changes_output(mutant, tolerance_of(model, target))
            if outputs or grid.rows.changes_label(mutant):
                count -= 1
                yield mutant, "score" if outputs else "label"
