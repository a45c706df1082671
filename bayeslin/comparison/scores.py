"""How well each fit predicts held-out labels. That is a different question from agreement."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from bayeslin._util.arrays import Array
from bayeslin.comparison.findings import Findings
from bayeslin.comparison.records import Record
from bayeslin.data.columns import take_rows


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
    """`lead` is the log score less the reference's, with the standard error of that difference."""

    log_score: float
    lead: float
    lead_error: float
    accuracy: float
    auc: float
    brier: float
    calibration: Calibration


def scores(findings: Findings) -> dict[tuple[Record, str], Score]:
    """A score per fit and predictive, and last the reference's. Empty without test labels."""
    test, reference = findings.features.test if findings.has_features else None, findings.reference
    if test is None or test.y is None:
        return {}
    labels, weights = test.codes(findings.rows.classes), test.weights
    pairs = [(r, p) for r in (*findings.records.values(), reference) for p in r.probabilities]
    logs = {pair: _log_of_truth(findings, *pair, labels) for pair in pairs}

    def score(record: Record, predictive: str) -> Score:
        proba, own = record.probabilities[predictive].value, logs[record, predictive]
        chosen = findings.trial().rows.decisions(record.probabilities[predictive])
        leads = own - logs[reference, reference.predictive]
        lead, count = np.average(leads, weights=weights), weights.sum()
        has_spread = count > 1 and np.isfinite(leads).all()
        variance = weights @ (leads - lead) ** 2 / (count - 1) if has_spread else np.nan
        return Score(
            float(np.average(own, weights=weights)),
            float(lead),
            float(np.sqrt(variance / count)),
            float(np.average(chosen == labels, weights=weights)),
            auc(proba, labels, weights),
            brier(proba, labels, weights),
            calibration(proba, labels, weights),
        )

    return {pair: score(*pair) for pair in pairs}


def auc(proba: Array, labels: Array, weights: Array) -> float:
    """Each class against the rest, averaged over the classes that the rows have."""
    if len(present := np.unique(labels)) < 2:
        return np.nan
    judged = present[1:] if proba.shape[1] == 2 else present
    areas = [roc_auc_score(labels == k, proba[:, k], sample_weight=weights) for k in judged]
    return float(np.mean(areas))


def brier(proba: Array, labels: Array, weights: Array) -> float:
    """Of the second class's probability or, past two classes, summed over them all."""
    errors = (proba - (labels[:, None] == np.arange(proba.shape[1]))) ** 2
    by_row = errors[:, 1] if proba.shape[1] == 2 else errors.sum(axis=1)
    return float(np.average(by_row, weights=weights))


def calibration(proba: Array, labels: Array, weights: Array | None = None) -> Calibration:
    """Of the second class's probability or, past two classes, of the likeliest class's."""
    chosen = np.ones_like(labels) if proba.shape[1] == 2 else proba.argmax(axis=1)
    forecast, hit = proba[np.arange(len(labels)), chosen], chosen == labels
    weights = np.ones(len(labels)) if weights is None else weights
    bins = 10 if weights.sum() >= 500 else 5
    place = np.minimum(forecast * bins, bins - 1).astype(int)
    count = np.bincount(place, weights)
    used = count > 0
    means = (np.bincount(place, weights * values)[used] / count[used] for values in (forecast, hit))
    return Calibration(next(means), next(means), count[used])


def _log_of_truth(findings: Findings, record: Record, predictive: str, labels: Array) -> Array:
    """ln p(true class), row by row."""
    proba = record.probabilities[predictive].value
    with np.errstate(divide="ignore"):
        logs = np.log(proba[np.arange(len(labels)), labels])
    if (lost := np.flatnonzero(np.isinf(logs))).size:
        # These probabilities underflowed, but the predictor still has their logarithms.
        X = findings.features.read(take_rows(findings.features.compared.X, lost))
        logs[lost] = record.predictor.log_proba(X, predictive)[np.arange(len(lost)), labels[lost]]
    return logs
