"""Formula fits and effects against statsmodels: python benchmarks/formulas.py [ROWS]"""

import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import best_seconds, extra_bytes, logistic_data, record

import bayeslin as bl

FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 * smoke + region + C(grade) + bs(x5, df=4)"


def formula_fit(rows):
    X, y = logistic_data(rows, 6)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X).add_prefix("x")
    table = table.assign(
        y=y,
        smoke=rng.integers(0, 2, rows),
        region=rng.choice(["east", "north", "south", "west"], rows),
        grade=rng.integers(1, 4, rows),
    )
    ours, theirs = best_seconds(
        lambda: bl.LogisticRegression(formula=FORMULA, inference="laplace").fit(table),
        lambda: smf.logit(FORMULA, table).fit(disp=0),
        repeats=2,
    )
    work = f"formula fit, {rows:,} rows and ten terms: speed against statsmodels"
    record(work, theirs / ours, at_least=3, detail=f"{ours:.2f} s against {theirs:.2f} s")


def effects(rows):
    X, y = logistic_data(rows, 20)
    fit, peer = (
        bl.LogisticRegression(inference="laplace").fit(X, y),
        sm.Logit(y, sm.add_constant(X)).fit(disp=0),
    )
    ours, theirs = best_seconds(lambda: fit.effects(X), peer.get_margeff, repeats=2)
    work = f"effects, {rows:,} rows and 20 columns"
    detail = f"{ours:.2f} s against {theirs:.2f} s"
    record(f"{work}: time over get_margeff's", ours / theirs, at_most=2, detail=detail)
    record(f"{work}: extra memory in MB", extra_bytes(lambda: fit.effects(X)) / 1e6)


if __name__ == "__main__":
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    formula_fit(rows)
    effects(rows // 10)
