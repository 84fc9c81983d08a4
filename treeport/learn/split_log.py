"""Print each candidate split's score at each node, as a textbook's worked example does."""

from collections.abc import Iterator, Sequence

from treeport.ir import Feature
from treeport.learn.criteria import ENTROPY
from treeport.learn.examples import Examples
from treeport.learn.grower import Grower, Visit
from treeport.learn.j48 import GainRatioChoice
from treeport.learn.nodes import Node, Split

_VALUES_LISTED = 8


def format_split_log(examples: Examples, grower: Grower, visits: Sequence[Visit]) -> str:
    blocks: list[str] = []
    ancestors: list[Node] = []
    conditions: list[str] = []
    for visit in visits:
        del ancestors[visit.depth :]
        if ancestors and (split := ancestors[-1].split):
            feature = examples.features[split.feature]
            conditions[visit.depth - 1 :] = [_condition(feature, split, visit.branch)]
        ancestors.append(visit.node)
        lines = [_heading(conditions, visit.node, examples, grower)]
        lines += _candidate_lines(visit, examples, grower)
        if visit.candidates and (unusable := _unusable_features(visit, ancestors, examples)):
            lines.append(f"    no usable split on {', '.join(unusable)}")
        blocks.append("\n".join(map(_printable, lines)))
    return "\n\n".join(blocks) + "\n"


def _heading(conditions: list[str], node: Node, examples: Examples, grower: Grower) -> str:
    where = " and ".join(conditions) or "All rows"
    assert node.totals is not None
    content = f"mean {node.value[0]:.6g}"
    answer: object = f"{node.value[0]:.6g}"
    if classes := examples.target.classes:
        pairs = zip(classes, node.totals.tolist(), strict=True)
        content = ", ".join(f"{label} {_count(weight)}" for label, weight in pairs if weight)
        answer = classes[int(node.value.argmax())]
    rows = f"{_count(node.size)} {'row' if node.size == 1 else 'rows'}"
    summary = f"{rows} ({content}), {grower.search.criterion.name} {node.impurity:.5f}"
    heading = f"{where}: {summary if node.size else 'no rows'}"
    return heading if node.split else f"{heading} -> {answer}"


def _candidate_lines(visit: Visit, examples: Examples, grower: Grower) -> Iterator[str]:
    chosen, choose = visit.node.split, grower.choose
    for split in visit.candidates:
        scores, remark = [f"gain {split.gain:.5f}"], ""
        if isinstance(choose, GainRatioChoice):
            scores += [f"split information {split.information:.5f}"]
            scores += [f"gain ratio {split.gain_ratio:.5f}"]
            if split.gain < choose.gain_cutoff(visit.candidates):
                remark = "  (below the average gain)"
        elif grower.search.criterion is not ENTROPY:
            after = max(visit.node.impurity - split.gain, 0.0)
            scores += [f"{grower.search.criterion.name} {after:.5f}"]
        shown = choose.at_seen_value(split) if isinstance(choose, GainRatioChoice) else split
        feature = examples.features[split.feature]
        is_multiway = feature.is_categorical and grower.search.category_splits == "multiway"
        name = feature.name if is_multiway else _condition(feature, shown, 0)
        mark = "*" if chosen and chosen.feature == split.feature else " "
        # The name comes last, so that the numbers line up whatever its width.
        yield f"  {mark} {'  '.join(scores)}  {name}{remark}"


def _unusable_features(visit: Visit, path: list[Node], examples: Examples) -> list[str]:
    """The features with no candidate split, except categorical ones already split on above."""
    shown = {split.feature for split in visit.candidates}
    shown |= {n.split.feature for n in path if n.split and n.split.branches is not None}
    return [feature.name for k, feature in enumerate(examples.features) if k not in shown]


def _condition(feature: Feature, split: Split, branch: int) -> str:
    name, takes_missing = feature.name, split.missing_branch == branch
    if split.branches is None:
        if split.threshold == float("inf"):
            return f"{name} is {'missing' if branch else 'present'}"
        text = f"{name} {'>' if branch else '<='} {split.threshold:.12g}"
    else:
        values = [str((feature.categories or ())[code]) for code in split.branches[branch]]
        if not values:
            return f"{name} is {'missing' if takes_missing else 'anything else'}"
        listed = ", ".join(values[:_VALUES_LISTED] + ["..."] * (len(values) > _VALUES_LISTED))
        text = f"{name} = {listed}" if len(values) == 1 else f"{name} in {{{listed}}}"
    return f"({text} or missing)" if takes_missing else text


def _count(weight: float) -> str:
    return f"{weight:.3f}".rstrip("0").removesuffix(".")


def _printable(line: str) -> str:
    """Escape line breaks and terminal control codes in the user's text."""
    return (
        line
        if line.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
    )
