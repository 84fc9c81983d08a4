"""A tree model, exported by treeport. It needs only the standard library."""

# Source: LightGBM 4.7.0 LGBMClassifier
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
    scores = _scores(row)
    labels = []
    own = scores[0:3]
    labels.append(CLASSES[own.index(max(own))])
    return labels[0]


def predict_proba(row):
    return _outputs(_scores(row))


def _outputs(scores):
    outputs = []
    outputs += [p for p in _softmax([z for z in scores[0:3]])]
    return outputs


def _softmax(scores):
    highest = max(scores)
    powers = [math.exp(z - highest) for z in scores]
    total = sum(powers)
    return [power / total for power in powers]


def _scores(row):
    age, plan, region = _unpack(row)
    _score_0 = 0.0
    _score_1 = 0.0
    _score_2 = 0.0
    # Tree 1
    if not age > 69.50000000000001:
        if plan == "O'Neil":
            _score_0 += -1.1289207145081501
        else:
            _score_0 += -1.241063138967811
    else:
        _score_0 += -0.9435424210136083
    # Tree 2
    if age <= 39.50000000000001:
        if region == "south":
            _score_1 += -1.119627694453224
        else:
            _score_1 += -1.2177119856409633
    else:
        _score_1 += -1.465442001911367
    # Tree 3
    if age <= 39.50000000000001:
        _score_2 += -0.92528753193409
    elif age <= 67.50000000000001:
        _score_2 += -0.7188477853093315
    else:
        _score_2 += -0.8995438216910471
    # Tree 4
    if not age > 69.50000000000001:
        if plan == "O'Neil":
            _score_0 += 0.025881598583880866
        else:
            _score_0 += -0.08227874795296808
    else:
        _score_0 += 0.17589154456842818
    # Tree 5
    if age <= 39.50000000000001:
        if region == "south":
            _score_1 += 0.20917087813599636
        else:
            _score_1 += 0.13540642446747606
    else:
        _score_1 += -0.07626902041107582
    # Tree 6
    if not age > 69.50000000000001:
        if not age > 39.50000000000001:
            _score_2 += -0.0584976639941336
        else:
            _score_2 += 0.09663196761328956
    else:
        _score_2 += -0.11038809780568722
    return [_score_0, _score_1, _score_2]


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
