"""Models made directly in the IR: one for each of its parts, whichever library needs it."""

from dataclasses import replace
from functools import partial

from tests.random_models import NUMERIC, TARGETS, random_model
from tests.zoo import Case, add, case
from treeport.ir import Aggregation, Feature, Link, LinkKind, Target

AWKWARD_TEXTS = (
    "a b", "select", 'x"y', "a&b", "*/", "色泽", "0", "O'Neil", "back\\slash", "--", "%s", "${x}",
    "{{ x }}", "<script>", "=1+1", "a|b", "`t`", "??/", "line\nbreak", '"""',
)  # fmt: skip


def _random(seed, **options):
    return Case(random_model(seed, **options))


for _seed, _name in enumerate(TARGETS):
    add(f"ir_{_name}", partial(_random, _seed, targets=_name, vector=_seed % 2 == 0))

for _name, _options in {
    "mean": {"targets": "votes", "aggregation": Aggregation.MEAN, "trees": 7},
    "weighted_median": {"aggregation": Aggregation.WEIGHTED_MEDIAN, "trees": 7},
    "first_match": {"targets": "votes", "aggregation": Aggregation.FIRST_MATCH, "splits": 3},
    "linear": {"linear": True},
    "derived": {"targets": "sigmoid", "derived": 3, "splits": 14},
    "sorted_outputs": {"targets": (Target(),) * 3, "sorts_outputs": True},
    "one_tree": {"targets": "votes", "trees": 1, "splits": 14},
    "one_leaf": {"targets": "votes", "trees": 1, "splits": 0},
    "one_feature": {"features": NUMERIC[:1]},
    "one_class": {"targets": (Target(("only",), 1),), "trees": 1, "features": NUMERIC},
}.items():
    add(f"ir_{_name}", partial(_random, 7, **_options), core="one_" not in _name)


@case(core=True)
def ir_awkward_text():
    features = [Feature(name) for name in AWKWARD_TEXTS[1:]]
    features += [Feature(AWKWARD_TEXTS[0], AWKWARD_TEXTS)]
    target = Target(AWKWARD_TEXTS, len(AWKWARD_TEXTS), Link(LinkKind.SOFTMAX))
    model = random_model(3, features=tuple(features), targets=(target,), trees=3, splits=30)
    return Case(model)


@case
def ir_huge_margins():
    model = random_model(1, targets="softmax", features=NUMERIC)
    return Case(replace(model, trees=[replace(t, value=t.value * 800) for t in model.trees]))
