"""Limits on the size of inputs, each far above that of real models."""

from dataclasses import dataclass

from treeport.errors import UnsupportedError


@dataclass(frozen=True)
class Limit:
    maximum: int
    unit: str

    def check(self, count: int, subject: str = "The model") -> None:
        if count > self.maximum:
            raise UnsupportedError(
                f"{subject} has more than {self.maximum:,} {self.unit}, which is treeport's limit. "
                "If the file is not damaged, train a smaller model."
            )


FILE_BYTES = Limit(2**30, "bytes")
NODES = Limit(20_000_000, "nodes")
FEATURES = Limit(1_000_000, "features")
OUTPUTS = Limit(10_000, "classes or outputs")
OPERANDS = Limit(2_000_000, "operands in its arithmetic")
CATEGORIES = Limit(2**24, "categories")
