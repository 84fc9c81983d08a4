"""The script that calls an exported module. It runs in the folder that holds its input.

It does without pathlib and runpy, which take longer to import than a small model takes to run.
"""

import json
import math
import sys
from datetime import datetime, timedelta
from importlib import import_module

_ROWS_BY_NAME = 500


def _as_date(seconds: float | None) -> object:
    """As a caller would give it. Seconds that no date can hold go in as they are."""
    if seconds is None or not -6e10 < seconds < 2e11 or round(seconds, 6) != seconds:
        return seconds
    time = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    return time if seconds % 86_400 else time.date()


def main() -> None:
    sys.path.append(".")
    module = vars(import_module("exported"))
    with open("columns.json", "rb") as file:  # noqa: PTH123
        columns, dates = json.load(file)
    for name in dates:
        columns[name] = list(map(_as_date, columns[name]))
    names = module["FEATURES"]
    if absent := [name for name in names if name not in columns]:
        raise SystemExit(f"it reads {absent[0]!r}, which is not a feature of the model")
    rows = list(zip(*(columns[name] for name in names), strict=True))
    functions = ["predict"] if module["CLASSES"] is None else ["predict", "predict_proba"]
    answers = {function: list(map(module[function], rows)) for function in functions}
    # Some rows go in again as mappings, in another order, and with NaN in place of None.
    differing = set()
    for k in range(0, len(rows), len(rows) // _ROWS_BY_NAME + 1):
        row = {n: math.nan if c[k] is None else c[k] for n, c in reversed(columns.items())}
        differing |= {f for f in functions if repr(module[f](row)) != repr(answers[f][k])}
    found = {**answers, "classes": module["CLASSES"], "differs_by_name": sorted(differing)}
    if "outputs" in module:
        found["outputs"] = list(map(module["outputs"], rows[:: int(sys.argv[1])]))
    with open("answers.json", "w", encoding="ascii") as file:  # noqa: PTH123
        file.write(json.dumps(found))


if __name__ == "__main__":
    main()
