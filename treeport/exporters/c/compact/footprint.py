from dataclasses import dataclass


@dataclass
class Footprint:
    table_bytes: int

    def sentences(self):
        return (f"Tables: {self.table_bytes}",)


def estimate_footprint(model, trees, keys, splits, leaves, word_count):
    return Footprint(4 * word_count)
