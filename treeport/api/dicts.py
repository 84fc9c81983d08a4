"""`to_dict`."""

from typing import Any

import numpy as np

from treeport.api.sources import import_model
from treeport.errors import UnsupportedError
from treeport.importers.dict_format import MISSING_KEY, OTHER_KEY, threshold_keys
from treeport.ir import Feature, Forest, Tree, require_forest


def to_dict(source: Any) -> Any:
    """One tree as `{feature: {value: subtree or label}}`. A tree without splits is its label.

    A threshold becomes the keys "<= t" and "> t". Each split's first key is the branch of unseen
    values, and of missing ones unless there is a key "(missing)", so `convert` reads back
    the same predictions.
    """
    model = require_forest(
        import_model(source), "A nested dict", "Use model.save, which holds any model."
    )
    _check_fits_a_dict(model)
    [tree] = model.trees
    scores = (tree.value + model.base_scores) / model.divisor
    answers = model.labels(scores)[0] if model.is_classifier else model.linked(scores)[:, 0]
    subtrees = answers.tolist()
    splits = np.flatnonzero(~tree.is_leaf).tolist()
    for node in splits:
        subtrees[node] = {}
    # By feature: the codes that can still reach a node. An absent feature has all of them.
    reaching: dict[int, dict[int, list[int]]] = {0: {}}
    for node in splits:
        position, codes_of = int(tree.feature[node]), reaching.pop(node)
        feature, children = model.features[position], tree.children(node)
        if feature.is_categorical:
            codes = _codes_by_child(tree, node, codes_of.get(position), feature)
            keys = _category_keys(tree, node, feature, codes)
            below = [codes_of | {position: own} for own in codes]
        else:
            sides = list(enumerate(threshold_keys(float(tree.threshold[node]))))
            keys = {key: k for k, key in (sides[::-1] if tree.missing_child[node] else sides)}
            below = [codes_of, codes_of]
        subtrees[node][feature.name] = {key: subtrees[children[k]] for key, k in keys.items()}
        reaching.update(zip(children, below, strict=True))
    return subtrees[0]


def _check_fits_a_dict(model: Forest) -> None:
    [tree, *others] = model.trees
    used = [model.columns[position] for position in model.used_columns]
    obstacles = {
        f"{len(model.trees)} trees": others,
        "several targets": len(model.targets) > 1,
        "linear leaves": tree.linear is not None,
        "splits on several columns at once": model.derived,
        "numbers that count as missing": any(feature.missing_range for feature in used),
        "a tree for only some of its classes": tree.width != model.score_count,
        f'a category spelt "{MISSING_KEY}" or "{OTHER_KEY}"': any(
            feature.is_text and {MISSING_KEY, OTHER_KEY}.intersection(feature.categories or ())
            for feature in used
        ),
    }
    if obstacle := next((name for name, applies in obstacles.items() if applies), None):
        raise UnsupportedError(
            f"A nested dict holds one plain tree, but this model has {obstacle}. "
            'Use model.save("model.treeport.json"), which holds any model.'
        )


def _codes_by_child(
    tree: Tree, node: int, reaching: list[int] | None, feature: Feature
) -> list[list[int]]:
    routes, other = tree.routes(node), int(tree.other_child[node])
    codes: list[list[int]] = [[] for _ in tree.children(node)]
    for code in range(feature.category_count) if reaching is None else reaching:
        codes[routes.get(code, other)].append(code)
    return codes


def _category_keys(
    tree: Tree, node: int, feature: Feature, codes: list[list[int]]
) -> dict[Any, int]:
    """Each key with its child."""
    other, missing = int(tree.other_child[node]), int(tree.missing_child[node])
    categories = feature.categories or ()
    keys: dict[Any, int] = {categories[code]: other for code in codes[other]} or {OTHER_KEY: other}
    keys |= {categories[code]: child for child, own in enumerate(codes) for code in own}
    return keys if missing == other else keys | {MISSING_KEY: missing}
