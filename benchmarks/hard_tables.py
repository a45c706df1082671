"""How often the default keeps a closed form that is wrong, on small tables made to be hard.

    python benchmarks/hard_tables.py [TABLES]

They mix rare events and levels, outliers, offsets and uneven weights, under every link. `check`
judges each closed form that "auto" accepts. Where it would sample, nothing is judged.
"""

import sys
import warnings
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
from harness import record
from long_runs import true_gaps

import bayeslin as bl
from bayeslin.inference import assessments

TERMS = {
    "plain": ["", " * t", " * c", " + poly(t, 3)"],
    "with groups": [" + (1 | g)", " + c + (1 | g)", " + poly(t, 3) + (1 | g)", " + (0 + t | g)"],
    "with smooths": [" + s(t)", " + c + s(t)", " + b + s(t, by=b)", " + s(t) + (1 | g)"],
}
ORDINAL = [bl.OrdinalRegression, partial(bl.OrdinalRegression, link="cloglog")]
ESTIMATORS = [bl.LogisticRegression, bl.ProbitRegression, bl.CloglogRegression, *ORDINAL]


def hard_table(terms, rng):
    rows, groups = rng.choice([20, 40, 80, 150]), rng.choice([3, 6, 15])
    table = pd.DataFrame(
        {
            "x": rng.standard_t(rng.choice([2, 100]), rows),
            "t": rng.exponential(size=rows),
            "c": rng.choice(list("abcd"), rows, p=[0.6, 0.3, 0.07, 0.03]),
            "b": np.where(np.arange(rows) % 4, "common", "rare"),
            "g": rng.integers(groups, size=rows),
            "o": rng.normal(size=rows),
        }
    )
    score = rng.choice([0.3, 1.5, 5]) * table.x / table.x.std() + np.sin(2 * table.t)
    score += rng.choice([0, 1, 4]) * rng.normal(size=groups)[table.g] + rng.logistic(size=rows)
    estimator = ESTIMATORS[rng.integers(len(ESTIMATORS))]
    shares = [0.5, 0.8, 0.93] if estimator in ORDINAL else [rng.choice([0.5, 0.8, 0.93])]
    table["y"] = np.digitize(score, np.quantile(score, shares))
    formula = f"y ~ x{rng.choice(terms)}{rng.choice(['', ' + offset(o)'], p=[0.8, 0.2])}"
    weights = [None, rng.integers(1, 6, rows), rng.lognormal(size=rows)][rng.integers(3)]
    return estimator(formula=formula), table, weights


def judged(estimator, table, weights):
    """What became of the table, and the closed form's largest gap in tolerances if it differs."""
    try:
        fit = estimator.fit(table, sample_weight=weights)
    except ValueError as error:
        return "would sample" if "sampling would take" in str(error) else "refused", 0.0
    if not fit.summary().attrs["choice"].startswith("Chose"):
        return "would sample", 0.0
    result = bl.check(fit, table, sample_weight=weights, random_state=0)
    verdicts = {result.verdict(question) for question in result.questions()}
    if "differs" in verdicts:
        return "differs", max(true_gaps(result, fit.inference_).values())
    return "inconclusive" if "inconclusive" in verdicts else "agrees", 0.0


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    assessments._BUDGET = 0
    count = int(sys.argv[1]) if sys.argv[1:] else 60
    for name, terms in TERMS.items():
        tables = (hard_table(terms, np.random.default_rng(seed)) for seed in range(count))
        outcomes, gaps = zip(*(judged(*own) for own in tables), strict=True)
        tally = ", ".join(f"{n} {outcome}" for outcome, n in Counter(outcomes).most_common())
        detail = f"{tally}. The worst is {max(gaps):.1f} tolerances"
        record(f"Hard tables, {name}: wrong closed forms", outcomes.count("differs"), detail=detail)
