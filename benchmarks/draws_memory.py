"""The extra memory that predicting many rows from 4,000 draws takes, the result included.

    python benchmarks/draws_memory.py [ROWS] [--only WORD]

A hundredth of the rows is measured too, to show what grows with them.
"""

import argparse
from functools import partial

import numpy as np
from harness import correlated_columns, extra_bytes, record

import bayeslin as bl

COLUMNS = 10
CASES = {
    "logistic": (bl.LogisticRegression, 2),
    "softmax": (bl.LogisticRegression, 3),
    "Gaussian classes": (bl.GaussianClassifier, 2),
    "naive Bayes": (bl.NaiveBayes, 2),
}


def main(rows, only):
    X = correlated_columns(rows, COLUMNS)
    for name, (kind, classes) in CASES.items():
        if only not in name:
            continue
        y = np.arange(300) % classes
        fit = kind(inference=bl.NUTS(progress=False), random_state=0)
        fit.fit(correlated_columns(300, COLUMNS, seed=1) + y[:, None], y)
        few, many = (extra_bytes(partial(fit.predict_proba, X[:n])) for n in (rows // 100, rows))
        work = f"{rows:,} rows from 4,000 draws, {name}: extra MB"
        record(work, many / 1e6, at_most=1000, detail=f"{few / 1e6:.3g} for a hundredth of them")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    main(**vars(parser.parse_args()))
