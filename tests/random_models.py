"""Random Models that use every part of the IR."""

import math
import random

from hypothesis import strategies as st

from treeport.ir import (
    Aggregation,
    CategorySplit,
    Coding,
    Cut,
    Derived,
    Feature,
    Forest,
    LinearLeaf,
    Link,
    LinkKind,
    Target,
    TreeDraft,
)

AWKWARD_THRESHOLDS = (0.0, 0.1, 1.5, -1e-35, 7.006492321624085e-46, 2.0**24 + 1, -3e38, math.inf)

FEATURES = (
    Feature("age"),
    Feature("income"),
    Feature("balance", missing_range=(-1e-35, 1e-35)),
    Feature("colour", ("red", "green", "Red", "O'Neil", "青绿", "")),
    Feature("floor", (10, -5, 1000, 3)),
    Feature("member", (False, True)),
    Feature("airport", range(70), Coding.TRUNCATE),
    Feature("region", range(6), Coding.FLOOR32, missing_range=(5.0, 5.0)),
)
NUMERIC = FEATURES[:2]

TARGETS = {
    "regression": (Target(),),
    "exp": (Target(link=Link(LinkKind.EXP, scale=0.5, offset=-1)),),
    "softplus": (Target(link=Link(LinkKind.SOFTPLUS)),),
    "signed_square": (Target(link=Link(LinkKind.SIGNED_SQUARE)),),
    "two_regressions": (Target(), Target(link=Link(LinkKind.EXP, scale=2, factor=3))),
    "sigmoid": (Target((0, 1), link=Link(LinkKind.SIGMOID, scale=0.5)),),
    "inclusive_cut": (Target((False, True), 1, Link(LinkKind.SIGMOID), Cut(0.25, inclusive=True)),),
    "step": (Target((-1, 1), link=Link(LinkKind.STEP)),),
    "softmax": (Target(("low", "it's", "高"), 3, Link(LinkKind.SOFTMAX)),),
    "one_against_rest": (Target((10, 20, 30), 3, Link(LinkKind.SIGMOID)),),
    "votes": (Target(("a", "b", "c"), 3),),
    "votes_with_cut": (Target(("no", "yes"), 2, cut=Cut(0.25, inclusive=True, winner=0)),),
    "two_labels": (Target((0, 1, 2), 3), Target((0, 1), link=Link(LinkKind.SIGMOID))),
}


def random_tree(rng, columns, *, splits, leaf, first_score=0, linear=False):
    draft, leaves = TreeDraft(), [0]
    for _ in range(splits):
        node = leaves.pop(rng.randrange(len(leaves)))
        index = rng.randrange(len(columns))
        column = columns[index]
        if column.is_categorical:
            count = rng.choice((2, 2, 3, 4))
            routes = {code: rng.randrange(count) for code in range(column.category_count)}
            split = CategorySplit(routes, rng.randrange(count))
            leaves += draft.split_categorical(node, index, split, rng.randrange(count), count)
        else:
            awkward = rng.random() < 0.25 and not linear
            threshold = rng.choice(AWKWARD_THRESHOLDS) if awkward else rng.uniform(-3, 3)
            leaves += draft.split_numeric(node, index, threshold, rng.randrange(2))
    numeric = [index for index, column in enumerate(columns) if not column.is_categorical]
    for node in leaves:
        draft.values[node] = leaf()
        if linear:
            read = rng.sample(numeric, rng.randint(0, 2))
            terms = [(index, rng.uniform(-1, 1)) for index in read]
            draft.linear[node] = LinearLeaf(rng.uniform(-1, 1), terms)
    return draft.finish(first_score=first_score)


def random_model(
    seed,
    *,
    targets="regression",
    aggregation=Aggregation.SUM,
    features=FEATURES,
    trees=4,
    splits=8,
    vector=True,
    linear=False,
    derived=0,
    sorts_outputs=False,
):
    rng = random.Random(seed)
    chosen = TARGETS[targets] if isinstance(targets, str) else targets
    scores = sum(target.score_count for target in chosen)
    additive = aggregation in (Aggregation.SUM, Aggregation.MEAN)
    width = scores if (vector and not linear) or not additive else 1
    # Quarters add up exactly, so they make the ties that test each tie rule.
    quarters = rng.random() < 0.5

    def number():
        return rng.randint(-2, 4) / 4 if quarters else rng.uniform(-1, 1)

    def leaf(may_abstain):
        abstains = may_abstain and rng.random() < 0.6
        return [math.nan if abstains else number() for _ in range(width)]

    lookups = tuple(
        Derived(
            f"lookup {k}", random_tree(rng, features, splits=4, leaf=lambda: rng.uniform(-3, 3))
        )
        for k in range(derived)
    )
    columns = (*features, *(Feature(lookup.name) for lookup in lookups))
    grown = [
        random_tree(
            rng,
            columns,
            splits=rng.randint(0, splits) if k else splits,
            leaf=lambda k=k: leaf(aggregation is Aggregation.FIRST_MATCH and k < trees - 1),
            first_score=k % scores if width == 1 else 0,
            linear=linear,
        )
        for k in range(trees)
    ]
    is_median = aggregation is Aggregation.WEIGHTED_MEDIAN
    return Forest(
        features=features,
        trees=grown,
        targets=chosen,
        base_scores=[number() for _ in range(scores)] if aggregation is Aggregation.SUM else (),
        aggregation=aggregation,
        divisor=trees if aggregation is Aggregation.MEAN else 1,
        tree_weights=[rng.uniform(0.1, 2) for _ in grown] if is_median else (),
        derived=lookups,
        sorts_outputs=sorts_outputs,
    )


@st.composite
def models(draw, *, linear=True, derived=True):
    aggregation = draw(st.sampled_from([Aggregation.SUM, Aggregation.SUM, *Aggregation]))
    is_median = aggregation is Aggregation.WEIGHTED_MEDIAN
    is_linear = linear and aggregation is Aggregation.SUM and draw(st.integers(0, 4)) == 4
    plain = is_median or is_linear
    return random_model(
        draw(st.integers(0, 2**32)),
        targets="regression" if plain else draw(st.sampled_from(sorted(TARGETS))),
        aggregation=aggregation,
        features=draw(st.sampled_from([FEATURES, NUMERIC])),
        trees=draw(st.integers(1, 6)),
        splits=draw(st.integers(0, 14)),
        vector=draw(st.booleans()),
        linear=is_linear,
        derived=draw(st.sampled_from([0, 0, 0, 2])) if derived else 0,
    )


def deep_model(depth=1000):
    """One tree that zigzags `depth` levels down, with missing values sent both ways."""
    draft, node = TreeDraft(), 0
    for level in range(depth):
        feature = level % 2
        threshold = float(level if feature else -level)
        children = draft.split_numeric(
            node, feature, threshold, level // 2 % 2 if level > 3 else feature
        )
        node = children[feature]
        draft.values[children[1 - feature]] = float(level)
    draft.values[node] = -1.0
    return Forest(NUMERIC, (draft.finish(),))
