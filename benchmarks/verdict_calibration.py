"""How often `compare` says that a fit which is right differs from NUTS, or cannot say.

    python benchmarks/verdict_calibration.py [SEEDS] [--quick]

Each seed draws new rows and new chains. An exact fit is the truth, importance sampling is the truth
but for its stated error, and on these data skew EP is far inside every tolerance. So every
"differs" is false. benchmarks/check_accuracy.py tries fits that are wrong.
--quick takes the first case alone, and one NUTS run of 4 × 1,000 draws, however it ends.
"""

import argparse
import sys
import warnings
from collections import Counter
from functools import partial

import numpy as np
from harness import record
from long_runs import simulated

import bayeslin as bl

QUESTIONS = ("coefficients", "intervals", "probabilities", "decisions")


def rows_of(name, count, seed):
    X, y = bl.datasets.load(name)
    chosen = np.random.default_rng(seed).choice(len(y), count, replace=False)
    return X.iloc[chosen], y.iloc[chosen]


def logistic(inference, prior="auto"):
    return bl.LogisticRegression(inference=inference, prior=prior)


T_PRIOR = bl.StudentTPrior(4, 2.5, standardize=True)
COMMON, RARE = partial(simulated, 200, 4), partial(simulated, 1500, 4, strength=1.0, intercept=-4.5)
# All the data have four columns, so each model is compiled once.
CASES = {
    "shared covariance, 30 iris rows": (bl.GaussianClassifier(), partial(rows_of, "iris", 30)),
    "importance, t prior": (logistic("importance", T_PRIOR), COMMON),
    "shared covariance, 300 penguins": (bl.GaussianClassifier(), partial(rows_of, "penguins", 300)),
    "skew EP, rare events": (logistic("skew_ep"), RARE),
    "separate covariances, 90 iris rows": (
        bl.GaussianClassifier(covariance="separate"),
        partial(rows_of, "iris", 90),
    ),
    "auto, rare events, t prior": (logistic("auto", T_PRIOR), RARE),
    "normal naive Bayes, 100 penguins": (bl.NaiveBayes(), partial(rows_of, "penguins", 100)),
    "skew EP": (logistic("skew_ep"), COMMON),
}


def main(seeds, quick):
    """The cases take turns, so `seeds` is the number of comparisons in all."""
    verdicts, longer = Counter(), 0
    reference = bl.NUTS(progress=False) if quick else None
    for seed in range(seeds):
        case = list(CASES)[0 if quick else seed % len(CASES)]
        classifier, data = CASES[case]
        X, y = data(seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = bl.compare(classifier, X, y, reference=reference, random_state=seed)
        found = {question: result.verdict(question, result.own) for question in QUESTIONS}
        verdicts.update(found.items())
        longer += len(result.sampling.runs) > 1
        print(
            seed,
            case,
            *found.values(),
            f"{len(result.sampling.runs)} runs",
            file=sys.stderr,
            flush=True,
        )
    for question in QUESTIONS:
        for verdict, at_most in (("differs", 0), ("inconclusive", 5)):
            count = verdicts[question, verdict]
            work = f"Right fits, {question}: % {verdict}"
            record(work, 100 * count / seeds, at_most=at_most, detail=f"{count} of {seeds}")
    record("Right fits: % that needed a further NUTS run", 100 * longer / seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="?", default=100)
    parser.add_argument("--quick", action="store_true")
    main(**vars(parser.parse_args()))
