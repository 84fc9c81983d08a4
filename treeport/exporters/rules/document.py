"""The base class of rule documents: their subject, their reliability and their figures."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from treeport.exporters.rules import figures, trust
from treeport.exporters.rules.entries import Entry, Section
from treeport.exporters.rules.formulas import StepSentences
from treeport.exporters.rules.phrasing import Naming
from treeport.exporters.rules.provenance import reworded
from treeport.exporters.rules.selection import Selection
from treeport.exporters.rules.wording import Wording
from treeport.ir import Program
from treeport.ir.file import fingerprint
from treeport.rules.findings import SEGMENTS, SUMMARY, AnyFindings
from treeport.rules.programs import Outline, used_features
from treeport.rules.risk import Risk
from treeport.rules.thresholds import number_text

if TYPE_CHECKING:
    from treeport.exporters.rules.sheet import Sheet

_MAX_CLASSES_IN_A_SENTENCE = 8


@dataclass(frozen=True)
class Options:
    """The keywords of `to_rules` that shape the words."""

    exact: bool = False
    display_names: Mapping[str, str] | None = None
    units: Mapping[str, str] | None = None
    selection: Selection = field(default_factory=Selection)
    title: str | None = None
    data_name: str | None = None


class Document(ABC):
    """What every format prints. A forest's is a `Sheet`, and a program's a `ProgramSheet`."""

    naming: Naming
    positive: int | None
    """The class that the figures focus on."""
    sheets: Sequence["Sheet"]
    """One for each forest. A forest's own document is its only sheet."""
    rule_count: int
    risk: Risk | None = None
    are_answers = False
    """Each rule gives a whole answer, and not a score."""
    is_ordered = False

    def __init__(self, findings: AnyFindings, wording: Wording, options: Options) -> None:
        self.scorer, self.say, self.options = findings.scorer, wording, options
        self.summarised, self.ranges = findings.summarised, findings.ranges
        # Segments rank the rows by risk, so the accuracy of their labels is beside the point.
        self.measured = () if self.are_segments else findings.measured
        self.fingerprint = findings.fingerprint or fingerprint(self.scorer)
        self.outline = Outline(self.scorer) if isinstance(self.scorer, Program) else None

    @property
    @abstractmethod
    def shape(self) -> str:
        """A sentence on how the rules decide."""

    @property
    @abstractmethod
    def figures(self) -> list[str]:
        """The columns of evidence that the rules can fill."""

    @property
    def introduction(self) -> list[str]:
        shown = sum(len(sheet.listed) for sheet in self.sheets)
        return [*self.source, self.shape, *self.listing(shown)]

    def listing(self, shown: int) -> list[str]:
        """Sentences on which rules the table has, and in what order."""
        counts = {"shown": figures.count(shown), "count": figures.count(self.rule_count)}
        return [self.say("selection", **counts)] * (shown < self.rule_count)

    def listed_entries(self) -> Iterator[Entry]:
        return chain.from_iterable(sheet.listed for sheet in self.sheets)

    @property
    def lookups(self) -> list[Section]:
        """The rules of each derived number."""
        return [section for sheet in self.sheets for section in sheet.lookups]

    def answer_words(self, entry: Entry) -> str:
        """The outcome, with the target's name where the label would mean nothing alone."""
        classes = entry.outcome.classes
        return self.naming.class_name(classes[0]) if len(classes) == 1 else entry.outcome.words

    def in_part(self, position: int, text: str) -> str:
        """A heading or a note, labelled with the sheet at this position if there are several."""
        return text

    @property
    @abstractmethod
    def sections(self) -> list[Section]: ...

    @property
    def arithmetic(self) -> list[str]:
        """The steps printed after the tables, where the notes are not enough."""
        return []

    @cached_property
    def steps(self) -> StepSentences | None:
        return None if self.outline is None else StepSentences(self.outline, self.naming)

    @property
    def used_features(self) -> list[int]:
        """The positions of the inputs that the answers depend on."""
        return used_features(self.scorer)

    @property
    def definitions(self) -> list[str]:
        """A sentence for each computed column."""
        return self.steps.definitions if self.steps else []

    @property
    def fidelity(self) -> float:
        return self.summarised.fidelity if self.summarised else 1.0

    @property
    def is_summary(self) -> bool:
        """True also for a summary that was saved as a model, and so has lost `summarised`."""
        return self.scorer.origin.estimator in (SUMMARY, SEGMENTS)

    @property
    def are_segments(self) -> bool:
        return self.scorer.origin.estimator == SEGMENTS

    @property
    def title(self) -> str:
        if self.options.title:
            return self.options.title
        prefix = "segments_" if self.are_segments else "summary_" * self.is_summary
        if not all(target.name for target in self.naming.targets):
            return self.say(prefix + "untitled")
        names = self.say.listed(map(self.naming.target_name, range(len(self.naming.targets))))
        return self.say(prefix + "title", targets=names)

    @property
    def opening(self) -> list[str]:
        """What is predicted, and from which table."""
        sentences = []
        for position, target in enumerate(self.naming.targets):
            name, labels = self.naming.target_name(position), target.classes or ()
            classes = self.say.listed(map(self.say.text, labels[:_MAX_CLASSES_IN_A_SENTENCE]))
            if more := len(labels[_MAX_CLASSES_IN_A_SENTENCE:]):
                classes = self.say("and_more", listed=classes, count=figures.count(more))
            key = "predicts_class" if labels else "predicts_number"
            name = name if target.name else self.say("the_outcome", target=name)
            if len(labels) == 2:
                classes = f" {self.say('or')} ".join(map(self.say.text, labels))
                key = "predicts_either"
            sentences.append(self.say(key, target=name, classes=classes))
        return [*sentences, *self._table()]

    def _table(self) -> Iterator[str]:
        tallies = next((sheet.findings.tallies for sheet in self.sheets), None)
        if tallies and (table := self.options.data_name):
            is_training = not tallies.from_data or any(m.basis == "training" for m in self.measured)
            key = "learnt_from" if is_training else "counted_on"
            yield self.say(key, rows=figures.count(tallies.row_count), table=table)

    @property
    def source(self) -> list[str]:
        say, origin = self.say, (self.summarised or self.scorer).origin
        fingerprints = {"fingerprint": self.fingerprint}
        if self.summarised:
            fingerprints = {
                "fingerprint": self.summarised.fingerprint,
                "summary_fingerprint": self.fingerprint,
            }
        return [
            say("source", source=reworded(say, origin)),
            *(say(key, digits=digits) for key, digits in fingerprints.items() if digits),
        ]

    @property
    def caveat(self) -> str:
        """A summary's fidelity, which no format omits. A saved summary has it in its note."""
        if self.summarised is None:
            return reworded(self.say, self.scorer.origin.note) if self.is_summary else ""
        segments_of = self.positive if self.are_segments else None
        return trust.fidelity(self.naming, self.summarised, self.positive, segments_of)

    @property
    def headlines(self) -> list[str]:
        """How often the answers are right, with the most trustworthy figure first."""
        return [trust.headline(self.naming, measured) for measured in self.measured]

    @property
    def class_lines(self) -> list[str]:
        """The first headline, broken down by class."""
        return trust.by_class(self.naming, self.measured[0].scores) if self.measured else []

    def heading(self, key: str) -> str:
        """The heading of a column in a table of rules."""
        outcome = "" if self.positive is None else self.naming.class_name(self.positive)
        return self.say(key, outcome=outcome)

    def value(self, entry: Entry, key: str) -> float | None:
        """The number behind a column of evidence."""
        if key in ("probability", "agreement", "probabilities"):
            return entry.outcome.values[entry.outcome.classes[0]]
        value: float | None = getattr(entry.evidence, key.replace("interval", "confidence_low"))
        return value

    def figure(self, entry: Entry, key: str) -> str:
        if (value := self.value(entry, key)) is None:
            return "-"
        if key == "probabilities":
            return self.say.listed(map(number_text, entry.outcome.values))
        if key == "interval":
            return figures.interval(value, entry.evidence.confidence_high or 0.0)
        if key == "scaled_points":
            return number_text(round(value, 2) + 0.0)
        if key in ("lift", "positive_lift"):
            return f"{value:.2f}"
        if key in ("mean", "spread"):
            return figures.measure(value)
        return figures.count(value) if key in ("rows", "positive_count") else figures.percent(value)

    def sentence(self, entry: Entry) -> str:
        return f" {self.say('and')} ".join(entry.conditions)
