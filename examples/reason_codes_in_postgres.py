"""From a table of loans to a PostgreSQL view with probability, score, band and four reason codes.

Run: python examples/reason_codes_in_postgres.py [OUTPUT_FOLDER] [postgresql://user@host/database]

With a database, it also deploys the view beside a table of applicants, checks it and queries it,
all in a transaction that it then rolls back. It needs LightGBM, and for that part psycopg.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import treeport

# Features with the same text count as one reason.
REASON_CODES = {
    "income": "Income is low for the amount",
    "amount": "Income is low for the amount",
    "utilization": "Revolving balances are high",
    "late_payments": "Payments were late",
    "years_of_credit": "Credit history is short",
    "enquiries": "Too many recent enquiries",
    "home": "Type of housing",
}


def made_up_loans(count, seed):
    random = np.random.default_rng(seed)
    loans = pd.DataFrame(
        {
            "income": random.lognormal(10.9, 0.5, count).round(-2),
            "amount": random.lognormal(9.4, 0.6, count).round(-2),
            "utilization": random.beta(2, 3, count).round(2),
            "late_payments": random.poisson(0.4, count),
            "years_of_credit": random.gamma(3, 4, count).round(),
            "enquiries": random.poisson(1.2, count),
            "home": pd.Categorical(random.choice(["mortgage", "own", "rent"], count)),
        }
    )
    log_odds = -4.3 + 2 * loans.amount / loans.income + 2.5 * loans.utilization
    log_odds += 0.6 * loans.late_payments + 0.25 * loans.enquiries - 0.06 * loans.years_of_credit
    has_defaulted = random.logistic(size=count) < log_odds + 0.3 * (loans.home == "rent")
    loans.loc[random.random(count) < 0.05, "income"] = np.nan
    return loans, np.where(has_defaulted, "default", "repaid")


folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")
loans, outcomes = made_up_loans(20_000, seed=0)
booster = LGBMClassifier(n_estimators=60, max_depth=3, verbose=-1).fit(loans, outcomes)

scored = treeport.with_outputs(
    booster,
    positive_class="default",
    reasons=4,
    reason_codes=REASON_CODES,
    points={"base": 600, "odds": 50, "pdo": 20},
    bands={"A": 0.02, "B": 0.05, "C": 0.15, "D": 1},
)
view = treeport.to_sql(
    scored,
    dialect="postgres",
    table="applicants",
    keep=["id"],
    probabilities=True,
    view="decisions",
)
view.save(folder / "decisions.sql")
print(f"Wrote {folder / 'decisions.sql'}")

applicants, _ = made_up_loans(500, seed=1)
decisions = pd.DataFrame(scored.outputs(applicants))

if len(sys.argv) > 2:
    import psycopg

    with psycopg.connect(sys.argv[2]) as database, database.transaction(force_rollback=True):
        database.execute("SET jit = off")
        database.execute(
            "CREATE TABLE applicants (id int, income float8, amount float8, utilization float8, "
            "late_payments int, years_of_credit float8, enquiries int, home text)"
        )
        with database.cursor().copy("COPY applicants FROM STDIN") as copy:
            for row in applicants.astype(object).where(applicants.notna(), None).itertuples():
                copy.write_row(row)
        database.execute(str(view))
        print(report := treeport.verify(view, connection=database, live_rows=len(applicants)))
        if not report.ok:
            sys.exit(1)
        found = database.execute("SELECT * FROM decisions ORDER BY id")
        decisions = pd.DataFrame(found.fetchall(), columns=[c.name for c in found.description])

shown = ["proba_default", "score", "band", "reason_1", "reason_2", "reason_3", "reason_4"]
print(decisions.nlargest(3, "proba_default")[shown].T.to_string())
