"""How well each fit predicts held-out labels. That is a different question from agreement."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import _safe_indexing

from bayeslin.agreement.findings import REFERENCE, Findings
from bayeslin.agreement.inputs import predictor_input
from bayeslin.arrays import Array


@dataclass(frozen=True, eq=False)
class Calibration:
    """Rows in bins of forecast probability: each bin's mean forecast, hit rate and size."""

    forecast: Array
    observed: Array
    count: Array

    @property
    def error(self) -> float:
        return float(np.average(abs(self.forecast - self.observed), weights=self.count))


@dataclass(frozen=True, eq=False)
class Score:
    """`lead` is the log score less NUTS's, with the standard error of that paired difference."""

    log_score: float
    lead: float
    lead_error: float
    accuracy: float
    calibration: Calibration


def scores(findings: Findings) -> dict[tuple[str, str], Score]:
    """A score per method and predictive, and last NUTS's. Empty without test labels."""
    test = findings.test
    if test is None or test.y is None:
        return {}
    places = {label: k for k, label in enumerate(findings._classifier(REFERENCE).classes_.tolist())}
    labels = np.array([places[label] for label in test.y.tolist()])
    pairs = [*findings._pairs, (REFERENCE, "integral")]
    logs = {pair: _log_of_truth(findings, *pair, labels) for pair in pairs}

    def score(method: str, predictive: str) -> Score:
        proba = findings.measured[method].probabilities[predictive].value
        own = logs[method, predictive]
        leads = own - logs[REFERENCE, "integral"]
        has_spread = len(leads) > 1 and np.isfinite(leads).all()
        return Score(
            float(own.mean()),
            float(leads.mean()),
            float(leads.std(ddof=1) / np.sqrt(len(leads))) if has_spread else np.nan,
            float(np.mean(proba.argmax(axis=1) == labels)),
            calibration(proba, labels),
        )

    return {pair: score(*pair) for pair in pairs}


def calibration(proba: Array, labels: Array) -> Calibration:
    """Of the second class's probability or, past two classes, of the likeliest class's."""
    chosen = np.ones_like(labels) if proba.shape[1] == 2 else proba.argmax(axis=1)
    forecast, hit = proba[np.arange(len(labels)), chosen], chosen == labels
    bins = 10 if len(labels) >= 500 else 5
    place = np.minimum(forecast * bins, bins - 1).astype(int)
    count = np.bincount(place)
    used = count > 0
    means = (np.bincount(place, values)[used] / count[used] for values in (forecast, hit))
    return Calibration(next(means), next(means), count[used])


def _log_of_truth(findings: Findings, method: str, predictive: str, labels: Array) -> Array:
    """ln p(true class), row by row."""
    proba = findings.measured[method].probabilities[predictive].value
    with np.errstate(divide="ignore"):
        logs = np.log(proba[np.arange(len(labels)), labels])
    if (lost := np.flatnonzero(np.isinf(logs))).size:
        # These probabilities underflowed, but the predictor still has their logarithms.
        X = predictor_input(findings.fits[method], _safe_indexing(findings._compared.X, lost))
        found = findings._classifier(method)._predictor.log_proba(X, predictive)
        logs[lost] = found[np.arange(len(lost)), labels[lost]]
    return logs
