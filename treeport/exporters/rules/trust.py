"""Describe accuracy and fidelity in words, always beside a constant baseline."""

from typing import Any, NamedTuple

from treeport.exporters.rules import figures
from treeport.exporters.rules.phrasing import Naming
from treeport.learn.performance import ClassScores, Performance
from treeport.rules.findings import Measured, Summarised

# An accuracy that removes less than this share of the baseline's mistakes gets a warning.
_SLIGHT_GAIN = 0.1


class ClassRow(NamedTuple):
    name: str
    actual: str
    predicted: str
    recall: str
    precision: str


def headline(naming: Naming, measured: Measured) -> str:
    say, (basis, scores, folds) = naming.wording, measured
    slots = {"rows": figures.count(scores.rows), "folds": folds}
    if isinstance(scores, ClassScores):
        slots |= {
            "accuracy": figures.percent(scores.accuracy),
            "baseline": figures.percent(scores.baseline),
            "commonest": naming.class_name(scores.commonest),
        }
        return say(f"accuracy_{basis}", **slots)
    return say(f"fit_{basis}", r_squared=f"{scores.r_squared:.3f}", **slots)


def by_class(naming: Naming, scores: Performance, *, against_model: bool = False) -> list[str]:
    """A sentence for each class, or for a regression the size of its errors."""
    say = naming.wording
    if not isinstance(scores, ClassScores):
        return errors(naming, scores)
    prefix, sentences = "agreement_" if against_model else "class_", []
    for row in class_rows(naming, scores):
        key = "unpredicted" if row.precision == "-" else "absent" if row.recall == "-" else "scores"
        sentences.append(say(prefix + key, **row._asdict()))
    return sentences if against_model else [*sentences, *warning(naming, scores)]


def errors(naming: Naming, scores: Performance) -> list[str]:
    if isinstance(scores, ClassScores) or scores.error is None or scores.baseline_error is None:
        return []
    error, of_mean = (
        naming.with_unit(naming.targets[0].name, figures.measure(size))
        for size in (scores.error, scores.baseline_error)
    )
    return [naming.wording("typical_error", error=error, baseline=of_mean)]


def warning(naming: Naming, scores: Performance) -> list[str]:
    """A warning if a constant prediction would do about as well."""
    if not isinstance(scores, ClassScores) or scores.baseline == 1:
        return []
    gain = (scores.accuracy - scores.baseline) / (1 - scores.baseline)
    if gain >= _SLIGHT_GAIN:
        return []
    key = "hardly_better" if gain > 1e-9 else "no_better"
    return [naming.wording(key, commonest=naming.class_name(scores.commonest))]


def class_rows(naming: Naming, scores: ClassScores, target: int = 0) -> list[ClassRow]:
    """A row for each class that occurs or is predicted."""
    return [
        ClassRow(
            naming.class_name(k, target),
            figures.percent(scores.true_share(k)),
            figures.percent(scores.predicted_share(k)),
            figures.percent_if_known(scores.recall(k)),
            figures.percent_if_known(scores.precision(k)),
        )
        for k in range(len(scores.actual))
        if scores.actual[k] or scores.predicted[k]
    ]


def fidelity(
    naming: Naming, summarised: Summarised, positive: int | None, segments_of: int | None
) -> str:
    say, scores = naming.wording, summarised.agreement
    slots = {
        "fidelity": figures.percent(summarised.fidelity),
        "rows": figures.count(summarised.held_out_rows),
    }
    if segments_of is not None:
        return say("risk_fidelity", outcome=naming.class_name(segments_of), **slots)
    sentences = [say("label_fidelity" if naming.targets[0].classes else "value_fidelity", **slots)]
    if scores is not None:
        share, commonest = figures.percent(scores.baseline), naming.class_name(scores.commonest)
        sentences.append(say("fidelity_baseline", baseline=share, commonest=commonest))
        of_interest = scores.rarest if positive is None else positive
        if 0 < scores.actual[of_interest] < scores.rows:
            outcome = naming.class_name(of_interest)
            sentences.append(say("fidelity_finds", outcome=outcome, **found(scores, of_interest)))
    return say.sentences(sentences)


def baseline(naming: Naming, scores: ClassScores) -> str:
    share, commonest = figures.percent(scores.baseline), naming.class_name(scores.commonest)
    return naming.wording("baseline_aside", baseline=share, commonest=commonest)


def found(scores: ClassScores, index: int) -> dict[str, str]:
    """The values for a sentence about how many of one class's rows are found."""
    return {
        "right": figures.count(scores.right[index]),
        "actual": figures.count(scores.actual[index]),
        "wrong": figures.count(scores.predicted[index] - scores.right[index]),
    }


def as_data(scores: Performance, classes: tuple[object, ...] | None) -> dict[str, Any]:
    """The scores as plain data for JSON."""
    if not isinstance(scores, ClassScores):
        return scores._asdict()
    by_class = [
        {
            "class": label,
            "true_share": scores.true_share(k),
            "predicted_share": scores.predicted_share(k),
            "recall": scores.recall(k),
            "precision": scores.precision(k),
        }
        for k, label in enumerate(classes or ())
    ]
    totals = {"rows": scores.rows, "accuracy": scores.accuracy, "baseline": scores.baseline}
    return totals | {"classes": by_class}
