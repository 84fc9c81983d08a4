"""The script that calls an exported module. It runs in the folder that holds its input."""

import json
import runpy
from pathlib import Path


def main() -> None:
    module = runpy.run_path("exported.py")
    columns = json.loads(Path("columns.json").read_bytes())
    names = module["FEATURES"]
    if absent := [name for name in names if name not in columns]:
        raise SystemExit(f"it reads {absent[0]!r}, which is not a feature of the model")
    rows = list(zip(*(columns[name] for name in names), strict=True))
    # One entry point gets sequences and the other mappings, so that both forms are run.
    predictions = [module["predict"](row) for row in rows]
    probabilities = None
    if module["CLASSES"] is not None:
        probabilities = [module["predict_proba"](dict(zip(names, r, strict=True))) for r in rows]
    Path("answers.json").write_text(json.dumps([predictions, probabilities]), encoding="ascii")


if __name__ == "__main__":
    main()
