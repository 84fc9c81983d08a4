"""A tree model, exported by treeport. It needs only the standard library."""

# Source: CatBoost 1.2.10 CatBoostClassifier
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
CLASSES = [0, 1]


def predict(row):
    scores = _scores(row)
    labels = []
    wins = scores[0] > 0.0
    labels.append(CLASSES[1 if wins else 0])
    return labels[0]


def predict_proba(row):
    return _outputs(_scores(row))


def _outputs(scores):
    outputs = []
    p = _sigmoid(scores[0])
    outputs += [1 - p, p]
    return outputs


def _sigmoid(z):
    return 1 / (1 + _exp(-z))


def _exp(z):
    try:
        return math.exp(z)
    except OverflowError:
        return math.inf


def _scores(row):
    age, plan, region = _unpack(row)
    [statistic_1_of_plan_region] = _lookup_1(plan, region)
    [statistic_2_of_region_age] = _lookup_2(age, region)
    _score_0 = 0.0
    # Tree 1
    if not statistic_2_of_region_age > 0.5:
        if plan in {"O'Neil", "basic", "色泽"}:
            if not age > 68.50000381469727:
                _score_0 += -0.013333333333333334
            else:
                _score_0 += -0.02702702702702703
        elif not age > 68.50000381469727:
            _score_0 += 0.17647058823529413
        else:
            _score_0 += 0.0
    elif plan in {"O'Neil", "basic", "色泽"}:
        if not age > 68.50000381469727:
            _score_0 += -0.04
        else:
            _score_0 += 0.15384615384615385
    elif not age > 68.50000381469727:
        _score_0 += 0.058823529411764705
    else:
        _score_0 += 0.0
    # Tree 2
    if False:
        if False:
            if False:
                _score_0 += 0.0
            else:
                _score_0 += 0.0
        elif False:
            _score_0 += 0.0
        else:
            _score_0 += 0.0
    elif False:
        if False:
            _score_0 += -0.24606228228509594
        else:
            _score_0 += -0.03907465751059837
    elif False:
        _score_0 += -0.07059978511206523
    else:
        _score_0 += 0.11034163693126188
    # Tree 3
    if not statistic_1_of_plan_region > 0.5:
        if plan == "色泽":
            if not age > 36.50000190734863:
                _score_0 += 0.6275726190601749
            else:
                _score_0 += -0.6398883089289257
        elif not age > 36.50000190734863:
            _score_0 += 0.4126807601354748
        else:
            _score_0 += -0.548307392445752
    elif plan == "色泽":
        if not age > 36.50000190734863:
            _score_0 += -0.6248260121464365
        else:
            _score_0 += 0.5214505962623786
    elif not age > 36.50000190734863:
        _score_0 += -0.6178474692546387
    else:
        _score_0 += 0.6784891783348458
    # Tree 4
    if plan == "色泽":
        if plan in {"O'Neil", "basic", "色泽"}:
            if False:
                _score_0 += 0.0
            else:
                _score_0 += -0.03261144214279154
        elif False:
            _score_0 += 0.0
        else:
            _score_0 += -0.03517497566052931
    elif plan in {"O'Neil", "basic", "色泽"}:
        if False:
            _score_0 += 0.0
        else:
            _score_0 += 0.037044093213448745
    elif False:
        _score_0 += 0.0
    else:
        _score_0 += -0.01505816321658353
    return [_score_0]


def _lookup_1(plan, region):
    if region == "south":
        if plan in {"O'Neil", "色泽"}:
            return [1.0]
        return [0.0]
    if region == "north":
        if plan == "basic":
            return [1.0]
        return [0.0]
    return [0.0]


def _lookup_2(age, region):
    if region == "south":
        if not age > 68.50000381469727:
            return [0.0]
        return [1.0]
    return [0.0]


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
