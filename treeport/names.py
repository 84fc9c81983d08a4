"""Make names unique, and match the spellings of a column's name."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable


class UniqueNames:
    def __init__(self, reserved: Iterable[str] = (), key: Callable[[str], str] = str) -> None:
        """Two names collide if their keys are equal. SQL passes `str.casefold`."""
        self._key = key
        self._taken = set(map(key, reserved))
        self._clashes: Counter[str] = Counter()

    def take(self, wanted: str) -> str:
        """The name itself if it is free, or else the first free one of `name_2`, `name_3`..."""
        name, stem = wanted, self._key(wanted)
        while self._key(name) in self._taken:
            self._clashes[stem] += 1
            name = f"{wanted}_{self._clashes[stem] + 1}"
        self._taken.add(self._key(name))
        return name


def as_lightgbm_stores(name: str) -> str:
    """LightGBM stores the column "a b" as "a_b"."""
    return name.replace(" ", "_")


def respelt(names: Iterable[str], like: Collection[str]) -> list[str]:
    """Give each name the spelling that it has in `like`, if only LightGBM's spelling differs."""
    spellings = {as_lightgbm_stores(name): name for name in like} | {name: name for name in like}
    return [spellings.get(name, name) for name in names]
