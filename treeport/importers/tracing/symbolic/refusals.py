"""Why a column cannot be exported, and the place in the user's code that is the cause."""

import inspect
import linecache
from dataclasses import dataclass
from itertools import islice
from types import CodeType, FrameType
from typing import NamedTuple

from treeport.errors import UnsupportedError
from treeport.importers.pipelines.steps import Label, RefusedStepError

TRACED_MARK = "__traced_by_treeport__"
"""A key in the globals of every function that runs on stand-ins."""
_MAX_QUOTE_LENGTH = 100


class Reason(NamedTuple):
    predicate: str
    """What the quoted code does, as the rest of a sentence."""
    advice: str


OTHER_ROWS = Reason(
    "depends on the other rows in the batch",
    "That is a bug in the model: a row's prediction changes with the rows that are scored beside "
    "it. Compute it in fit(), or replace it with its value from training.",
)
BATCH_SIZE = Reason(
    "makes a column depend on the size of the batch",
    "An export sees one row at a time. Keep just the branch that ran in training.",
)
MOVES_ROWS = Reason(
    "drops, adds or reorders rows",
    "An export gives one answer for each row, in its place. Fill missing values instead of "
    "dropping their rows, and filter or sort before this step.",
)
ROW_BY_NUMBER = Reason(
    "picks a row by its number",
    "An export sees one row at a time, and rows have no numbers. Compute on whole columns, or "
    "use apply(function, axis=1).",
)
COMPUTES_ON_INDEX = Reason(
    "depends on the index of data=",
    "An export reads columns only. Give what the index holds as a column.",
)
READS_INDEX = COMPUTES_ON_INDEX._replace(
    advice=f"{COMPUTES_ON_INDEX.advice} If it only numbers the rows, give "
    "data=rows.reset_index(drop=True)."
)
OUTSIDE_LOOP = Reason(
    "uses a value that was taken from a column before this loop",
    "Loop over the column itself, and not over a list made from it.",
)
CLOCK = Reason(
    "depends on the day on which it runs",
    "An export has no clock. Give the date as a column, or replace it with a fixed one.",
)


def too_long(what: str) -> Reason:
    return Reason(
        f"takes the trace past {what}, which is treeport's limit",
        "Shorten the loops that repeat it, or compute those columns before the model.",
    )


NO_FORMULA = Reason(
    "is a step that treeport has no formula for",
    "Use one of those that docs/pipelines.md lists, or compute that column before the model.",
)


def without_formula(step: Label) -> RefusedStepError:
    return RefusedStepError(step, "treeport has no formula for it")


def not_followed(detail: str = "") -> Reason:
    return Reason(
        "is not something that treeport can follow" + (f" ({detail})" if detail else ""),
        "Write it with the operations that docs/feature-code.md lists, or compute that column "
        "before the model and give it as an input.",
    )


class CannotTraceError(Exception):
    """Raised by an operation. It becomes a refusal only if the model needs the result."""

    def __init__(self, reason: Reason | str = "") -> None:
        self.reason = not_followed(reason) if isinstance(reason, str) else reason
        super().__init__(self.reason.predicate)


def traced_frame() -> FrameType | None:
    """The stack frame of the innermost traced code."""
    frame = inspect.currentframe()
    while frame is not None and TRACED_MARK not in frame.f_globals:
        frame = frame.f_back
    return frame


class Place(NamedTuple):
    code: CodeType
    instruction: int
    line: int

    @staticmethod
    def here() -> "Place | None":
        """The innermost traced code that is running."""
        frame = traced_frame()
        return None if frame is None else Place(frame.f_code, frame.f_lasti, frame.f_lineno)

    @staticmethod
    def of(error: BaseException) -> "Place | None":
        """The innermost traced code that an error passed through."""
        place, entry = None, error.__traceback__
        while entry is not None:
            if TRACED_MARK in entry.tb_frame.f_globals:
                place = Place(entry.tb_frame.f_code, entry.tb_lasti, entry.tb_lineno)
            entry = entry.tb_next
        return place

    def __str__(self) -> str:
        name = self.code.co_qualname.rpartition("<locals>.")[2]
        return f"{name}, line {self.line}"

    @property
    def quote(self) -> str:
        """The expression's own text, if its source can be read."""
        first, last, start, end = next(
            islice(self.code.co_positions(), self.instruction // 2, None)
        )
        if first is None or last is None:
            return ""
        lines = [
            linecache.getline(self.code.co_filename, n).encode() for n in range(first, last + 1)
        ]
        lines[-1] = lines[-1][:end]
        lines[0] = lines[0][start:]
        text = " ".join(line.decode(errors="replace").strip() for line in lines).strip()
        return text if len(text) <= _MAX_QUOTE_LENGTH else text[:_MAX_QUOTE_LENGTH] + "..."


@dataclass(frozen=True)
class Refusal:
    step: Label
    place: Place | None
    subject: str
    """How to name the code if it cannot be quoted."""
    reason: Reason

    def error(self) -> UnsupportedError:
        if self.reason is NO_FORMULA and self.place is None:
            return without_formula(self.step)
        subject = (self.place.quote if self.place else "") or self.subject
        owner = "prepare=" if self.step.kind == "prepare" else f'step "{self.step.name}"'
        return TracingError(
            f"Cannot export {owner} ({self.place or self.step.kind}): {subject} "
            f"{self.reason.predicate}. {self.reason.advice}"
        )


class TracingError(UnsupportedError):
    """The error that a `Refusal` raises."""
