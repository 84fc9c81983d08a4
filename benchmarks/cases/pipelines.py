"""Pipelines as credit and churn teams write them, on made-up and seeded tables.

Each function in PIPELINES gives a fitted estimator and its rows, and imports its own library.
"""

from functools import lru_cache

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
    TargetEncoder,
)
from xgboost import XGBClassifier

NUM = [
    "age",
    "income",
    "debt",
    "loan_amount",
    "fico",
    "utilization",
    "delinq_2y",
    "emp_years",
    "term",
]
CAT = ["home", "purpose", "state"]
PIPELINES = {}


def entry(build):
    PIPELINES[build.__name__] = build
    return build


@lru_cache
def _book(n, seed):
    r = np.random.default_rng(seed)
    d = pd.DataFrame(
        {
            "loan_id": np.arange(n),
            "age": r.integers(19, 76, n),
            "income": np.round(r.lognormal(10.9, 0.55, n), 2),
            "debt": np.round(r.lognormal(9.4, 0.9, n), 2),
            "loan_amount": r.integers(2, 80, n) * 500.0,
            "fico": np.clip(r.normal(690, 55, n), 450, 850).round(),
            "utilization": r.beta(2, 3, n).round(3),
            "delinq_2y": r.poisson(0.35, n),
            "emp_years": r.integers(0, 25, n).astype(float),
            "term": r.choice([36, 60], n, p=[0.7, 0.3]),
            "home": r.choice(["RENT", "MORTGAGE", "OWN", "OTHER"], n, p=[0.42, 0.44, 0.13, 0.01]),
            "purpose": r.choice(
                [
                    "debt_consolidation",
                    "credit_card",
                    "car",
                    "small_business",
                    "medical",
                    "home_improvement",
                ],
                n,
            ),
            "state": r.choice(
                [
                    "CA",
                    "NY",
                    "TX",
                    "FL",
                    "IL",
                    "NJ",
                    "PA",
                    "OH",
                    "GA",
                    "VA",
                    "NC",
                    "MI",
                    "AZ",
                    "MA",
                    "WA",
                    "CO",
                    "MD",
                    "NV",
                ],
                n,
            ),
        }
    )
    d["applied_at"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(r.integers(0, 730, n), unit="D")
    d["first_credit_at"] = d.applied_at - pd.to_timedelta(r.integers(100, 9000, n), unit="D")
    d["exposure"] = r.uniform(0.1, 1, n).round(3)
    z = (
        -3.4
        - 0.016 * (d.fico - 690)
        + 1.1 * np.minimum(d.debt / d.income, 2)
        + 1.8 * (d.utilization - 0.4)
        + 0.5 * d.delinq_2y
        + 0.4 * (d.term == 60)
        + 0.35 * (d.home == "RENT")
        + 0.7 * (d.purpose == "small_business")
        + 0.8 * np.minimum(d.loan_amount / d.income, 1)
        - 0.02 * d.emp_years
        + 0.3 * d.state.isin(["NV", "FL"])
        - (d.applied_at - d.first_credit_at).dt.days / 15000
    )
    d["default"] = (r.random(n) < 1 / (1 + np.exp(-z))).astype(int)
    d["loss"] = d.loan_amount * r.beta(2, 3, n) * (1 + d.utilization)
    d["claims"] = r.poisson(d.exposure * np.exp(z / 2 + 1))
    for c, p in [("income", 0.05), ("emp_years", 0.08), ("fico", 0.02)]:
        d.loc[r.random(n) < p, c] = np.nan
    return d


def book(n=3000, seed=0):
    return _book(n, seed).copy()


def loans(cols=None):
    d = book()
    return d[cols or NUM + CAT], d["default"]


def telco(n=3000):
    r = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "tenure": r.integers(0, 73, n),
            "MonthlyCharges": r.uniform(18, 119, n).round(2),
            "Contract": r.choice(["Month-to-month", "One year", "Two year"], n),
            "TechSupport": r.choice(["Yes", "No", "No internet service"], n),
            "Partner": r.choice(["Yes", "No"], n),
        }
    )
    X["TotalCharges"] = [
        f"{t * m:.2f}" if t else " " for t, m in zip(X.tenure, X.MonthlyCharges, strict=True)
    ]
    z = (
        -1
        - 0.04 * X.tenure
        + 0.015 * X.MonthlyCharges
        + 1.2 * (X.Contract == "Month-to-month")
        - 0.7 * (X.TechSupport == "Yes")
    )
    return X, pd.Series((r.random(n) < 1 / (1 + np.exp(-z))).astype(int))


def lgbm(**k):
    return LGBMClassifier(
        **{"n_estimators": 20, "num_leaves": 8, "verbose": -1, "n_jobs": 1, "random_state": 0, **k}
    )


def xgb(**k):
    return XGBClassifier(
        **{"n_estimators": 20, "max_depth": 3, "n_jobs": 1, "random_state": 0, **k}
    )


def rf(**k):
    return RandomForestClassifier(**{"n_estimators": 10, "max_depth": 5, "random_state": 0, **k})


def gb(**k):
    return GradientBoostingClassifier(**{"n_estimators": 20, "random_state": 0, **k})


def prep(num=NUM, cat=CAT, imputer=None):
    return ColumnTransformer(
        [
            (
                "num",
                Pipeline(
                    [
                        ("impute", imputer or SimpleImputer(strategy="median")),
                        ("scale", StandardScaler()),
                    ]
                ),
                num,
            ),
            ("cat", OneHotEncoder(handle_unknown="ignore", sparse_output=False), cat),
        ]
    )


def pipe(model, *before, **k):
    return Pipeline([*before, ("prep", prep(**k)), ("model", model)])


def fit(est, cols=None):
    X, y = loans(cols)
    return est.fit(X, y), X


def native():
    X, y = loans()
    return X.astype(dict.fromkeys(CAT, "category")), y


# Plain models and tuning
@entry
def ohe_xgboost():
    return fit(pipe(xgb(scale_pos_weight=8)))


@entry
def ohe_forest():
    return fit(pipe(rf(class_weight="balanced")))


@entry
def lightgbm_native_monotone():
    X, y = native()
    return lgbm(monotone_constraints=[{"fico": -1, "utilization": 1}.get(c, 0) for c in X]).fit(
        X, y
    ), X


@entry
def catboost_native():
    from catboost import CatBoostClassifier

    return fit(
        CatBoostClassifier(
            20, depth=4, cat_features=CAT, verbose=0, thread_count=1, allow_writing_files=False
        )
    )


@entry
def get_dummies_outside():
    X, y = loans()
    X = pd.get_dummies(X, drop_first=True)
    return xgb().fit(X, y), X


@entry
def sklearn_target_encoder():
    return fit(
        Pipeline(
            [
                (
                    "prep",
                    ColumnTransformer([("te", TargetEncoder(), CAT)], remainder="passthrough"),
                ),
                ("model", HistGradientBoostingClassifier(max_iter=20, max_leaf_nodes=8)),
            ]
        )
    )


@entry
def grid_search():
    return fit(GridSearchCV(pipe(gb()), {"model__max_depth": [2, 3]}, cv=2, scoring="roc_auc"))


@entry
def optuna_search():
    import optuna
    from optuna_integration import OptunaSearchCV

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return fit(
        OptunaSearchCV(
            pipe(lgbm()),
            {"model__num_leaves": optuna.distributions.IntDistribution(4, 10)},
            n_trials=2,
            cv=2,
            random_state=0,
        )
    )


@entry
def tuned_threshold():
    return fit(TunedThresholdClassifierCV(pipe(lgbm()), scoring="f1", cv=2))


# Calibration
@entry
def calibrated_sigmoid_cv():
    return fit(CalibratedClassifierCV(pipe(xgb()), method="sigmoid", cv=3))


@entry
def calibrated_isotonic_cv():
    return fit(pipe(CalibratedClassifierCV(rf(), method="isotonic", cv=3)))


@entry
def calibrated_sigmoid_single():
    return fit(pipe(CalibratedClassifierCV(gb(), method="sigmoid", cv=3, ensemble=False)))


@entry
def calibrated_isotonic_frozen():
    X, y = loans()
    base = pipe(lgbm(class_weight="balanced")).fit(X[:2000], y[:2000])
    return CalibratedClassifierCV(FrozenEstimator(base), method="isotonic").fit(
        X[2000:], y[2000:]
    ), X


@entry
def calibrated_then_threshold():
    return fit(
        TunedThresholdClassifierCV(
            CalibratedClassifierCV(pipe(lgbm()), cv=2, ensemble=False), scoring="f1", cv=2
        )
    )


# Several models
@entry
def soft_voting():
    return fit(
        pipe(
            VotingClassifier(
                [("lgb", lgbm()), ("xgb", xgb()), ("rf", rf())], voting="soft", weights=[2, 2, 1]
            )
        )
    )


@entry
def stacking_logistic():
    return fit(pipe(StackingClassifier([("gb", gb()), ("rf", rf())], LogisticRegression(), cv=2)))


# Feature engineering inside the pipeline
def add_ratios(df):
    df = df.copy()
    df["dti"] = df["debt"] / df["income"].replace(0, np.nan)
    df["loan_to_income"] = df["loan_amount"] / (df["income"] + 1)
    return df


@entry
def ratio_function():
    return fit(
        pipe(
            xgb(), ("ratios", FunctionTransformer(add_ratios)), num=[*NUM, "dti", "loan_to_income"]
        )
    )


@entry
def ratio_lambda_assign():
    return fit(
        pipe(
            lgbm(),
            ("ratios", FunctionTransformer(lambda d: d.assign(dti=d.debt / d.income))),
            num=[*NUM, "dti"],
        )
    )


def first_over_second(A):
    return A[:, :1] / A[:, 1:2]


@entry
def ratio_in_column_transformer():
    ratio = Pipeline(
        [
            ("impute", SimpleImputer(strategy="median")),
            ("ratio", FunctionTransformer(first_over_second)),
        ]
    )
    return fit(
        Pipeline(
            [
                (
                    "prep",
                    ColumnTransformer(
                        [("dti", ratio, ["debt", "income"]), ("num", SimpleImputer(), NUM)]
                    ),
                ),
                ("model", rf()),
            ]
        ),
        NUM,
    )


@entry
def assign_log_one_column():
    return fit(
        pipe(lgbm(), ("log", FunctionTransformer(lambda d: d.assign(income=np.log1p(d.income)))))
    )


class FeatureEngineer(BaseEstimator, TransformerMixin):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        X = X.copy()
        X["dti"] = X["debt"] / X["income"]
        X["instalment"] = X["loan_amount"] / X["term"]
        X["maxed_out"] = ((X["utilization"] > 0.75) & (X["delinq_2y"] > 0)).astype(int)
        X["age_band"] = pd.cut(
            X["age"], [0, 25, 40, 60, 120], labels=["young", "adult", "middle", "senior"]
        ).astype(str)
        return X


@entry
def custom_transformer():
    return fit(
        pipe(
            lgbm(),
            ("features", FeatureEngineer()),
            num=[*NUM, "dti", "instalment", "maxed_out"],
            cat=[*CAT, "age_band"],
        )
    )


class Capper(BaseEstimator, TransformerMixin):
    def fit(self, X, y=None):
        self.low_, self.high_ = X.quantile(0.01), X.quantile(0.99)
        return self

    def transform(self, X):
        return X.clip(self.low_, self.high_, axis=1)


@entry
def custom_capper():
    return fit(Pipeline([("cap", Capper()), ("model", lgbm())]), NUM)


def date_features(df):
    return df.assign(
        month=df.applied_at.dt.month, history_days=(df.applied_at - df.first_credit_at).dt.days
    ).drop(columns=["applied_at", "first_credit_at"])


@entry
def date_parts():
    return fit(
        pipe(
            lgbm(),
            ("dates", FunctionTransformer(date_features)),
            num=[*NUM, "month", "history_days"],
        ),
        NUM + CAT + ["applied_at", "first_credit_at"],
    )


def clean_telco(df):
    df = df.replace({"No internet service": "No"})
    df["TotalCharges"] = pd.to_numeric(df["TotalCharges"], errors="coerce")
    df["Partner"] = df["Partner"].map({"Yes": 1, "No": 0})
    return df


@entry
def string_cleanup():
    X, y = telco()
    return pipe(
        xgb(),
        ("clean", FunctionTransformer(clean_telco)),
        num=["tenure", "MonthlyCharges", "TotalCharges", "Partner"],
        cat=["Contract", "TechSupport"],
    ).fit(X, y), X


@entry
def string_lower_strip():
    cat = Pipeline(
        [
            ("tidy", FunctionTransformer(lambda d: d.apply(lambda s: s.str.strip().str.lower()))),
            ("ohe", OneHotEncoder(handle_unknown="ignore")),
        ]
    )
    return fit(
        Pipeline(
            [
                (
                    "prep",
                    ColumnTransformer(
                        [("cat", cat, CAT)], remainder="passthrough", sparse_threshold=0
                    ),
                ),
                ("model", lgbm()),
            ]
        )
    )


@entry
def astype_category():
    return fit(
        Pipeline(
            [
                ("cast", FunctionTransformer(lambda d: d.astype(dict.fromkeys(CAT, "category")))),
                ("model", lgbm()),
            ]
        )
    )


@entry
def drop_id_column():
    return fit(
        pipe(lgbm(), ("drop", FunctionTransformer(lambda d: d.drop(columns=["loan_id"])))),
        ["loan_id", *NUM, *CAT],
    )


@entry
def sentinel_replace():  # one number stands for "unknown"
    return fit(
        Pipeline(
            [("gaps", FunctionTransformer(lambda d: d.replace(24, np.nan))), ("model", lgbm())]
        ),
        NUM,
    )


@entry
def knn_imputer():
    return fit(pipe(xgb(), imputer=KNNImputer()))


@entry
def polynomial():
    return fit(
        Pipeline(
            [
                ("impute", SimpleImputer()),
                ("poly", PolynomialFeatures(2, interaction_only=True, include_bias=False)),
                ("model", gb()),
            ]
        ),
        NUM,
    )


@entry
def pca():
    from sklearn.decomposition import PCA

    return fit(Pipeline([("prep", prep()), ("pca", PCA(8)), ("model", rf())]))


# Other libraries' steps
def _ce(name):
    import category_encoders as ce

    return fit(Pipeline([("encode", getattr(ce, name)(cols=CAT)), ("model", lgbm())]))


@entry
def ce_target():
    return _ce("TargetEncoder")


@entry
def ce_woe():
    return _ce("WOEEncoder")


@entry
def ce_count():
    return _ce("CountEncoder")


@entry
def ce_ordinal():
    return _ce("OrdinalEncoder")


@entry
def ce_binary():
    return _ce("BinaryEncoder")


@entry
def ce_catboost():
    return _ce("CatBoostEncoder")


@entry
def feature_engine_prep():
    from feature_engine.encoding import MeanEncoder, RareLabelEncoder
    from feature_engine.imputation import AddMissingIndicator, MeanMedianImputer
    from feature_engine.outliers import Winsorizer

    return fit(
        Pipeline(
            [
                ("flag", AddMissingIndicator()),
                ("impute", MeanMedianImputer()),
                (
                    "cap",
                    Winsorizer("quantiles", tail="both", fold=0.01, variables=["income", "debt"]),
                ),
                ("rare", RareLabelEncoder(tol=0.02, n_categories=2)),
                ("mean", MeanEncoder()),
                ("model", gb()),
            ]
        )
    )


@entry
def feature_engine_ratios():
    from feature_engine.creation import MathFeatures, RelativeFeatures
    from feature_engine.imputation import MeanMedianImputer

    return fit(
        Pipeline(
            [
                ("impute", MeanMedianImputer()),
                ("sum", MathFeatures(["debt", "loan_amount"], "sum")),
                ("ratio", RelativeFeatures(["debt", "loan_amount"], ["income"], ["div"])),
                ("model", lgbm()),
            ]
        ),
        NUM,
    )


@entry
def imblearn_smote():
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import Pipeline as ImbPipeline

    return fit(ImbPipeline([("prep", prep()), ("smote", SMOTE(random_state=0)), ("model", xgb())]))


@entry
def imblearn_balanced_forest():
    from imblearn.ensemble import BalancedRandomForestClassifier

    return fit(pipe(BalancedRandomForestClassifier(10, max_depth=5, random_state=0)))


def _binning():
    from optbinning import BinningProcess

    return BinningProcess(NUM + CAT, categorical_variables=CAT, max_n_prebins=8)


@entry
def optbinning_woe_tree():
    return fit(Pipeline([("woe", _binning()), ("model", lgbm())]))


@entry
def optbinning_scorecard():
    from optbinning import Scorecard

    return fit(
        Scorecard(
            _binning(),
            LogisticRegression(),
            scaling_method="pdo_odds",
            scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
        )
    )


@entry
def logistic_baseline():
    return fit(pipe(LogisticRegression(max_iter=300)))


@entry
def skrub_tabular():
    import skrub

    return fit(
        skrub.tabular_pipeline(HistGradientBoostingClassifier(max_iter=20, max_leaf_nodes=8))
    )


# Regression and AutoML
@entry
def lgd_log_target():
    d = book()
    X = d[NUM + CAT]
    return TransformedTargetRegressor(
        pipe(LGBMRegressor(n_estimators=20, num_leaves=8, verbose=-1, n_jobs=1)),
        func=np.log1p,
        inverse_func=np.expm1,
    ).fit(X, d.loss), X


@entry
def lgd_logit_target():
    from scipy.special import expit, logit

    d = book()
    X = d[NUM + CAT]
    return TransformedTargetRegressor(
        pipe(LGBMRegressor(n_estimators=20, num_leaves=8, verbose=-1, n_jobs=1)),
        func=logit,
        inverse_func=expit,
    ).fit(X, (d.loss / d.loan_amount / 2).clip(0.01, 0.99)), X


@entry
def flaml_automl():
    from flaml import AutoML

    X, y = loans()
    automl = AutoML()
    automl.fit(
        X,
        y,
        task="classification",
        max_iter=3,
        estimator_list=["lgbm"],
        n_jobs=1,
        verbose=0,
        seed=0,
    )
    return automl, X


@entry
def interpret_ebm():
    from interpret.glassbox import ExplainableBoostingClassifier

    return fit(
        ExplainableBoostingClassifier(
            interactions=2, outer_bags=1, max_rounds=50, max_bins=32, n_jobs=1
        )
    )
