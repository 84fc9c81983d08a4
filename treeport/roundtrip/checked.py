"""The inputs of one run of `verify`, recorded for its evidence page."""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple, SupportsBytes

import numpy as np

from treeport.exporters.export import Export
from treeport.ir import Rows, Scorer
from treeport.ir.feature import UNSEEN

_SAMPLE_ROWS = 200
_FINGERPRINT = re.compile(rb"Model fingerprint: ([0-9a-f]{16})")


class Digest(NamedTuple):
    of: Literal["model", "export", "data"]
    file: str | None
    """None for something that was in memory."""
    sha256: str


@dataclass(frozen=True, eq=False)
class Checked:
    model: Scorer
    scored: Scorer
    """The model with the export's extra outputs, which count in its fingerprint."""
    export_fingerprint: str | None
    """The one in the export's header."""
    digests: tuple[Digest, ...]
    has_source: bool
    """The model's own library gave the expected answers."""
    has_scores: bool
    """False if only labels could be compared."""
    faults: tuple[str, ...]
    """The report's notes on what is wrong with the export as a whole, such as a name."""
    data_rows: int
    missing_rows: tuple[int, ...]
    """For each feature: in how many of the checked rows it is missing."""
    unseen_rows: tuple[int, ...]
    sample: Rows
    """Some of the probes, and none of the user's rows."""
    time: str

    @staticmethod
    def of(
        export: Export,
        model: Scorer,
        scored: Scorer,
        probes: Rows,
        data: Rows | None,
        rows: Rows,
        *,
        has_source: bool,
        has_scores: bool,
        faults: tuple[str, ...],
    ) -> "Checked":
        """`rows` are those that were run."""
        content = bytes(export) if isinstance(export, SupportsBytes) else export.text.encode()
        header = _FINGERPRINT.search(content)
        digests = [_of_file("export", path) for path in export.read_from if path.is_file()]
        if not digests:
            digests = [Digest("export", None, hashlib.sha256(content).hexdigest())]
        missing, unseen = [], []
        for feature, column in zip(model.features, rows.columns, strict=True):
            codes = feature.encode(column)
            missing.append(int(np.isnan(codes).sum()))
            unseen.append(int((codes == UNSEEN).sum()) * feature.is_categorical)
        return Checked(
            model,
            scored,
            header[1].decode() if header else None,
            (*digests, *([] if data is None else [_of_rows(data)])),
            has_source,
            has_scores,
            faults,
            0 if data is None else len(data),
            tuple(missing),
            tuple(unseen),
            probes.take(np.arange(0, len(probes), len(probes) // _SAMPLE_ROWS + 1)),
            datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        )

    def read_from(self, model: Path, data: Path | None) -> "Checked":
        """A copy with the digests of these files added, unless they are pipes or folders."""
        digests = list(self.digests)
        if model.is_file():
            digests.insert(0, _of_file("model", model))
        if data is not None and data.is_file():
            digests = [*(d for d in digests if d.of != "data"), _of_file("data", data)]
        return replace(self, digests=tuple(digests))


def _of_file(of: Literal["model", "export", "data"], path: Path) -> Digest:
    with path.open("rb") as file:
        return Digest(of, path.name, hashlib.file_digest(file, "sha256").hexdigest())


def _of_rows(rows: Rows) -> Digest:
    """A digest of the values that the model reads, column by column."""
    digest = hashlib.sha256()
    for column in rows.columns:
        if column.dtype == object:
            digest.update(json.dumps(column.tolist()).encode())
        else:  # Every NaN is the same missing value, whatever its bits.
            digest.update(np.where(np.isnan(column), np.nan, column).astype("<f8").tobytes())
    return Digest("data", None, digest.hexdigest())
