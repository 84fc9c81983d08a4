"""CatBoost's tests as tests on raw columns, given the values behind its hashes."""

from collections.abc import Collection
from typing import NamedTuple

from treeport.errors import InputError
from treeport.importers.catboost.document import Above, Category, Document, Equals
from treeport.importers.catboost.lookups import category_split, lookup_tree
from treeport.importers.catboost.matching import Matcher, Statistic
from treeport.importers.catboost.vocabulary import Vocabulary
from treeport.importers.options import ImportOptions, sample_columns
from treeport.ir import CategorySplit, Derived, Feature, floats
from treeport.progress import track

# A symmetric tree repeats a test across its level, so a longer list is looked up once instead.
_MAX_LISTED = 64


class Split(NamedTuple):
    """Child 1 is where CatBoost's test is true."""

    column: int
    threshold: float = 0.0
    missing_child: int = 0
    categories: CategorySplit | None = None


class Splits(dict[int, Split]):
    """Each `split_index` in use, with the features and the lookups that they read."""

    def __init__(
        self, document: Document, used: Collection[int], names: list[str], options: ImportOptions
    ) -> None:
        self._names = names
        vocabularies = _vocabularies(document, names, options)
        tests = {number: document.tests[number] for number in sorted(used)}
        matcher = Matcher(document, vocabularies)
        statistics = matcher.match(tests)
        features = [Feature(name, cast_to_float32=True) for name in names]
        self._codes = {}
        for column, vocabulary in vocabularies.items():
            features[column], self._codes[column] = vocabulary.finish(matcher.known[column])
        self.features = tuple(features)
        self.derived: list[Derived] = []
        numeric = {number: test for number, test in tests.items() if isinstance(test, Above)}
        thresholds = floats.widen([test.border for test in numeric.values()]).tolist()
        for (number, above), threshold in zip(numeric.items(), thresholds, strict=True):
            self[number] = Split(above.column, threshold, int(above.if_missing))
        for number, test in tests.items():
            if isinstance(test, Equals):
                routes = category_split({test.hashed: 1}, self._codes[test.column])
                self[number] = Split(test.column, categories=routes)
        for statistic in track(statistics, "Building lookups"):
            self._add_statistic(statistic)

    def _add_statistic(self, statistic: Statistic) -> None:
        [first, *others], table, default = statistic.elements, statistic.table, statistic.default
        if isinstance(first, Category) and not others and len(table) <= _MAX_LISTED:
            for number, border in statistic.rank_of_split.items():
                children = {hashed: int(rank > border) for (hashed,), rank in table.items()}
                unseen_child = int(default > border)
                routes = category_split(children, self._codes[first.column], unseen_child)
                self[number] = Split(first.column, missing_child=unseen_child, categories=routes)
            return
        column = len(self._names) + len(self.derived)
        read = ", ".join(dict.fromkeys(self._names[e.column] for e in statistic.elements))
        tree = lookup_tree(statistic.elements, table, default, self._codes)
        owners = tuple(e.column for e in statistic.elements if isinstance(e, Category))
        self.derived.append(Derived(f"statistic {len(self.derived) + 1} of {read}", tree, owners))
        for number, border in statistic.rank_of_split.items():
            self[number] = Split(column, border + 0.5)


def _vocabularies(
    document: Document, names: list[str], options: ImportOptions
) -> dict[int, Vocabulary]:
    categorical = set(document.categorical_columns)
    given = [options.given_categories(position, name) for position, name in enumerate(names)]
    if numeric := [n for k, n in enumerate(names) if given[k] is not None and k not in categorical]:
        raise InputError(
            f'categories names "{numeric[0]}", which CatBoost reads as a number. Leave it out.'
        )
    samples = sample_columns(names, options) if categorical else None
    return {
        k: Vocabulary(names[k], given[k], samples[k] if samples else None, document.saved_values)
        for k in document.categorical_columns
    }
