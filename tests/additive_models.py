"""Small explainable boosting machines and scorecards, on a table with text and gaps."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

_RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "pay": np.where(_RNG.random(600) < 0.1, np.nan, _RNG.normal(size=600)),
        "town": _RNG.choice(
            np.array(["ash", "=elm|<b>", "oak, old", "yew", None]),
            600,
            p=[0.3, 0.3, 0.25, 0.05, 0.1],
        ),
        "term": _RNG.choice([12, 36, 60], 600),
        "insured": _RNG.random(600) < 0.5,
        "age": np.where(
            _RNG.random(600) < 0.15, _RNG.choice([-9, -8], 600), _RNG.integers(18, 70, 600)
        ),
    }
)
AMOUNT = (
    X.pay.fillna(1) * (1 + (X.town == "ash"))
    + (X.town == "oak, old")
    + (X.term == 36)
    + X.age.abs() / 30
    + _RNG.normal(size=600)
)
LATE = (AMOUNT > 2.5).astype(int)


def ebm(kind, y, rows=X, **options):
    from interpret import glassbox

    small = {"max_bins": 8, "max_interaction_bins": 5, "max_rounds": 30, "outer_bags": 1}
    options = small | {"interactions": 2, "n_jobs": 1, "learning_rate": 0.2} | options
    return getattr(glassbox, kind)(**options).fit(rows, y)


def scorecard(estimator=None, y=LATE, binning=None, fitting=None, **options):
    from optbinning import BinningProcess, Scorecard

    scale = {"pdo": 20, "odds": 50, "scorecard_points": 600}
    options = {"scaling_method": "pdo_odds", "scaling_method_params": scale} | options
    process = BinningProcess([*X], max_n_prebins=6, **binning or {})
    card = Scorecard(process, estimator or LogisticRegression(), **options)
    return card.fit(X.astype({"insured": int}), y, **fitting or {})
