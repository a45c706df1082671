"""How often a right fit is said to differ, where that is likeliest: at tolerances near zero.

    python benchmarks/false_alarms.py [SEEDS]

Each run of NUTS is measured twice, plainly and with its control variates. The fit that is judged
is an exact one, or a far longer run measured plainly. A verdict allows 1% of false alarms.
"""

import sys
import warnings

import numpy as np
from harness import record

import bayeslin as bl
from bayeslin.classifiers.internals import fit_state
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.recorder import Recorder
from bayeslin.generative.methods import Exact
from bayeslin.inference.agreement.gaps import IntervalGaps, PredictionGaps
from bayeslin.inference.agreement.verdicts import Tolerances

# A probability under 0.001 can rest on draws that a run never makes, so its error says little.
LIMITS = Tolerances(interval=0, probability=0.001)


def judgements(truth, found):
    ends = IntervalGaps(truth.interval, found.interval, found.marginals)
    own, other = (one.probabilities["integral"] for one in (truth, found))
    rows = PredictionGaps(own, other, np.ones(len(own.value)), np.empty(0))
    return ends.judgements(LIMITS) + rows.on_probabilities(LIMITS)


def measure(name, classifier, X, y, right, seeds):
    experiment = Experiment.prepare(classifier, X, y)
    recorder = Recorder(experiment, (None, None, None), None, 0.5, LIMITS, 0)
    truth, runs = recorder.record("", fit_state(experiment.fit(right, seeds)[0]), None), []
    for seed in range(seeds):
        fit, _, gradients = experiment.sample(bl.NUTS(progress=False), seed)
        if fit.converged_:
            both = (recorder.record("", fit_state(fit), None, own) for own in (None, gradients))
            found = [judgements(truth, one) for one in both]
            runs.append([[(j.verdict == "differs", j.high) for j in own] for own in found])
    plain, sharp = np.sum(runs, axis=0)
    for question, old, new in zip(("intervals", "probabilities"), plain, sharp, strict=True):
        detail = (
            f"{new[0]:.0f} of {len(runs)}, and {old[0]:.0f} without control variates; "
            f"with them the gap's upper bound is {new[1] / old[1]:.2f} times as large"
        )
        record(f"{name}, {question}: % false alarms", 100 * new[0] / len(runs), detail=detail)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seeds, load = int(sys.argv[1]) if sys.argv[1:] else 200, bl.datasets.load
    long_run, model = bl.NUTS(draws=30_000, target_accept=0.9), bl.LogisticRegression()
    measure("challenger", model, *load("challenger"), long_run, seeds)
    X, y = load("iris")
    measure("30 iris rows", bl.GaussianClassifier(), X[::5], y[::5], Exact(), seeds // 4)
    measure("wdbc", model, *load("wdbc"), long_run, seeds // 5)
