"""A tree model, exported by treeport. It needs only the standard library."""

# Source: treeport 0.1.0 C4.5
#
# predict(row) returns the label.
# predict_proba(row) returns a list of probabilities, in the order of CLASSES.
# A row is a mapping by name, or a sequence in the order of FEATURES. None or NaN is missing.
# NaN fails every comparison, so `not x > t` means "x is at most t, or missing".
# treeport-settings: { "target": "python", "features": [ "age", "plan", "region" ] }

import math

FEATURES = [
    "age",
    "plan",
    "region",
]
CLASSES = ["high", "low", "mid"]


def predict(row):
    age, plan, region = _unpack(row)
    if age <= 38.0:
        return "low"
    elif not age > 69.0:
        return "mid"
    else:
        return "high"


def predict_proba(row):
    age, plan, region = _unpack(row)
    if age <= 38.0:
        return [0.0783962264150943, 0.7881132075471698, 0.13349056603773582]
    elif not age > 69.0:
        return [0.19758620689655165, 0.019999999999999997, 0.7824137931034485]
    else:
        return [0.9300000000000006, 0.02, 0.049999999999999996]


def _unpack(row):
    if hasattr(row, "keys"):
        row = _in_order(row)
    if len(row) != len(FEATURES):
        raise ValueError(f"A row has {len(FEATURES)} values, not {len(row)}: {FEATURES}")
    return [
        _number(row[0]),
        _text(row[1]),
        _text(row[2]),
    ]


def _in_order(row):
    try:
        return [row[name] for name in FEATURES]
    except KeyError:
        # A name may be an integer, and LightGBM stores "a b" as "a_b".
        named = {str(name).replace(" ", "_"): row[name] for name in row.keys()}
        named.update((str(name), row[name]) for name in row.keys())
        return [named[name] for name in FEATURES]


def _is_missing(value):
    return value is None or type(value).__name__ == "NAType" or value != value


def _number(value):
    return math.nan if _is_missing(value) else float(value)


def _text(value):
    if _is_missing(value):
        return None
    value = value.item() if hasattr(value, "item") else value  # A numpy number.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
