"""Time `convert` for a 50-line feature function, as `data=` grows.

python benchmarks/tracing.py

The time is CPU time for tracing, folding and both comparisons with the real code.
"""

import time

import numpy as np
import pandas as pd
from cases.pipelines import book, lgbm

import treeport

GRADES = {"RENT": 1, "MORTGAGE": 2, "OWN": 3}


def features(df):
    df = df.drop(columns=["loan_id", "default", "loss", "claims", "exposure"])
    df["no_income"] = df["income"].isna().astype(int)
    df["no_fico"] = df["fico"].isna().astype(int)
    df["income"] = df["income"].fillna(55_000)
    df["fico"] = df["fico"].fillna(690)
    df["emp_years"] = df["emp_years"].fillna(0)
    df["monthly_income"] = df["income"] / 12
    df["instalment"] = df["loan_amount"] / df["term"]
    df["dti"] = df["debt"] / df["income"].replace(0, np.nan)
    df["pti"] = df["instalment"] / (df["monthly_income"] + 1)
    df["loan_to_income"] = df["loan_amount"] / (df["income"] + 1)
    df["total_debt"] = df["debt"] + df["loan_amount"]
    df["burden"] = (df["total_debt"] / df["income"]).clip(0, 5)
    df["spare"] = df["monthly_income"] - df["instalment"]
    df["log_income"] = np.log1p(df["income"])
    df["log_debt"] = np.log1p(df["debt"])
    df["log_burden"] = np.log(df["total_debt"] / df["income"])
    df["root_loan"] = np.sqrt(df["loan_amount"])
    df["strain"] = df["utilization"] ** 2 * df["debt"]
    df["limit"] = df["debt"] / np.maximum(df["utilization"], 0.01)
    df["career_share"] = df["emp_years"] / (df["age"] - 17)
    df["start_age"] = df["age"] - df["emp_years"]
    df["end_age"] = df["age"] + df["term"] // 12
    df["slips_a_year"] = np.where(df["emp_years"] > 0, df["delinq_2y"] / df["emp_years"], 0)
    df["maxed_out"] = ((df["utilization"] > 0.75) & (df["delinq_2y"] > 0)).astype(int)
    df["is_prime"] = (df["fico"] >= 720).astype(int)
    df["is_long"] = (df["term"] == 60).astype(int)
    df["is_round"] = (df["loan_amount"] % 5000 == 0).astype(int)
    df["flags"] = df[["maxed_out", "no_income", "no_fico", "is_long"]].sum(axis=1)
    df["largest"] = df[["debt", "loan_amount"]].max(axis=1)
    df["age_band"] = pd.cut(df["age"], [0, 25, 40, 60, 120], labels=False)
    df["tier"] = np.select([df["fico"] > 740, df["fico"] > 660], [2, 1], default=0)
    df["service"] = df["emp_years"].apply(lambda years: 0 if years < 3 else min(years, 10))
    df["grade"] = df["home"].map(GRADES).fillna(0)
    df["is_renter"] = (df["home"] == "RENT").astype(int)
    df["is_business"] = df["purpose"].isin(["small_business", "medical"]).astype(int)
    df["is_sunny"] = df["state"].isin(["FL", "NV", "AZ"]).astype(int)
    df.loc[df["is_renter"] == 1, "spare"] = df["spare"] * 0.7
    df["month"] = df["applied_at"].dt.month
    df["quarter"] = df["applied_at"].dt.quarter
    df["weekday"] = df["applied_at"].dt.day_of_week
    df["is_weekend"] = (df["weekday"] >= 5).astype(int)
    df["month_sin"] = np.sin(2 * np.pi * df["month"] / 12)
    df["history_days"] = (df["applied_at"] - df["first_credit_at"]).dt.days
    df["history_years"] = df["history_days"] / 365.25
    df["debt_a_year"] = df["debt"] / (df["history_years"] + 1)
    df = df.drop(columns=["applied_at", "first_credit_at", "home", "purpose", "state"])
    df = df.replace([np.inf, -np.inf], np.nan)
    return df


def main():
    rows = book()
    model = lgbm(n_estimators=100, num_leaves=31).fit(features(rows), rows["default"])
    treeport.convert(model, prepare=features, data=rows)  # The first call imports the tracer.
    start = time.process_time()
    treeport.convert(model, data=features(rows))
    print(f"{'The model alone':>18}: {time.process_time() - start:.2f} s")
    for count in (1000, 100_000, 1_000_000):
        data = book(count)
        start = time.process_time()
        treeport.convert(model, prepare=features, data=data)
        print(f"{count:>13,} rows: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()
