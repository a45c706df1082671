"""Why a fit differs from NUTS. A cause is named only when a figure measured here backs it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from bayeslin.agreement.findings import REFERENCE, Findings
from bayeslin.agreement.inputs import predictor_input
from bayeslin.arrays import Array
from bayeslin.data.separation import Separation, find_separation
from bayeslin.predictors.regression import GaussianRegressionPredictor, RegressionPredictor

# The methods whose centre is the posterior's mode. "auto" is Laplace wherever it is not exact.
AT_THE_MODE = frozenset({"laplace", "map", "auto"})
# The usual rule of thumb for how many rows a parameter needs.
ROWS_PER_PARAMETER = 10
# A row is in doubt while its likeliest class has less than this probability.
SURE = 0.95
# The classes are nearly separated only if this share of each lies on its own side.
_NEARLY_ALL = 0.9
# How far from even the draws must fall about the mode, to count as lopsided.
_LOPSIDED = 0.52
# A repair explains a gap if it leaves at most this share of it.
_EXPLAINED = 2 / 3
# The linear programme takes seconds past this many coefficients.
_LARGEST_PROGRAMME = 100_000
# A softmax integral costs thousands of times a two-class one.
_EXAMINED_ROWS, _EXAMINED_SOFTMAX_ROWS = 5000, 400


@dataclass(frozen=True)
class Lopsidedness:
    """For the parameter furthest off: `beyond` is the share of draws on the mean's side."""

    parameter: int
    shift: float
    beyond: float


@dataclass(frozen=True)
class Repairs:
    """The largest probability gap on `rows` rows, as parts of the Gaussian are taken from NUTS."""

    rows: int
    as_fitted: float
    with_mean: float
    with_covariance: float
    with_both: float


@dataclass(frozen=True)
class Support:
    """How much the training rows have to say. Counts are sums of weights."""

    rows: float
    parameters: int
    classes: int
    rarest: float
    is_regression: bool
    misclassified: float
    in_doubt: float
    worst_recall: float
    separation: Separation | None

    @classmethod
    def of(cls, findings: Findings) -> Self:
        classifier, sample = findings._classifier(REFERENCE), findings.training
        predictor, weights, count = classifier._predictor, sample.weights, len(classifier.classes_)
        X = predictor_input(findings.fits[REFERENCE], sample.X)
        labels = np.searchsorted(classifier.classes_, np.asarray(sample.y))
        log_proba = predictor.log_proba(X, "plugin")
        wrong, sizes = log_proba.argmax(axis=1) != labels, np.bincount(labels, weights)
        parameters, separation = len(predictor.posterior.names), None
        if is_regression := isinstance(predictor, RegressionPredictor):
            # One class's weights follow from the others'.
            parameters = predictor.design.width * (count - 1)
            if len(labels) * parameters * (count - 1) <= _LARGEST_PROGRAMME:
                separation = find_separation(predictor.design.matrix(X), labels, count)
        return cls(
            rows=float(sizes.sum()),
            parameters=parameters,
            classes=count,
            rarest=float(sizes.min()),
            is_regression=is_regression,
            misclassified=float(weights @ wrong),
            in_doubt=float(weights @ (log_proba.max(axis=1) < np.log(SURE))),
            worst_recall=float((np.bincount(labels, weights * ~wrong) / sizes).min()),
            separation=separation,
        )

    @property
    def rows_per_parameter(self) -> float:
        """In regression, the rule of thumb holds the rarest class against one class's weights."""
        counted = self.rarest * (self.classes - 1) if self.is_regression else self.rows
        return counted / self.parameters

    @property
    def few_rows(self) -> bool:
        return self.rows_per_parameter < ROWS_PER_PARAMETER

    @property
    def nearly_separated(self) -> bool:
        scant = self.in_doubt < min(ROWS_PER_PARAMETER * self.parameters, self.rows / 2)
        return self.is_regression and self.worst_recall >= _NEARLY_ALL and scant


@dataclass(frozen=True, eq=False)
class Causes:
    """The candidates for one method. Each is measured when it is first asked for."""

    findings: Findings
    label: str

    def differs(self, measure: str, predictive: str | None = None) -> bool:
        """Whether the gap that one field of `Tolerances` limits is surely past it."""
        if predictive and predictive not in self.findings.measured[self.label].probabilities:
            return False
        return any(
            judgement.measure == measure and judgement.verdict == "differs"
            for question in ("coefficients", "probabilities")
            for judgement in self.findings._judgements(question, self.label, predictive)
        )

    def gap(self, predictive: str) -> float:
        return float(self.findings._prediction_gaps(self.label, predictive).gap.max())

    @cached_property
    def lopsidedness(self) -> Lopsidedness:
        gaps = self.findings._parameter_gaps(self.label)
        worst = int(np.argmax(abs(gaps.shift)))
        draws = self.findings._classifier(REFERENCE).posterior_.pooled[:, worst]
        beyond = np.mean((draws - gaps.own.centre[worst]) * np.sign(gaps.shift[worst]) < 0)
        return Lopsidedness(worst, float(gaps.shift[worst]), float(beyond))

    @property
    def several_modes(self) -> bool:
        found = self.findings._second_mode is not None
        return self._at_mode and found and not self.findings._missed_a_mode

    @property
    def _at_mode(self) -> bool:
        return self.findings._classifier(self.label)._method.name in AT_THE_MODE

    @property
    def skew(self) -> bool:
        """A symmetric posterior with one peak has half its draws on each side of it."""
        if self.several_modes or not (self._at_mode and self.findings.measured[self.label].sound):
            return False
        matters = self.differs("shift") or self.centre_moves_probabilities
        return matters and self.lopsidedness.beyond > _LOPSIDED

    @property
    def centre_moves_probabilities(self) -> bool:
        found = self.repairs
        return found is not None and found.with_mean <= _EXPLAINED * found.as_fitted

    @property
    def spread_moves_probabilities(self) -> bool:
        found = self.repairs
        return found is not None and found.with_covariance <= _EXPLAINED * found.as_fitted

    @property
    def both_move_probabilities(self) -> bool:
        found = self.repairs
        return found is not None and found.with_both <= _EXPLAINED * found.as_fitted

    @property
    def not_gaussian(self) -> bool:
        """Whether a Gaussian with NUTS's own mean and covariance is still past tolerance."""
        found = self.repairs
        noise = self.findings.measured[REFERENCE].probabilities["integral"].error.max()
        limit = self.findings.tolerances.probability + 3 * noise
        return found is not None and bool(found.with_both > limit)

    @cached_property
    def formula_gap(self) -> float | None:
        """The closed form against the integral that it stands for, under the same Gaussian."""
        found = self.findings.measured[self.label].probabilities
        if not {"probit", "integral"} <= found.keys():
            return None
        return float(abs(found["probit"].value - found["integral"].value).max())

    @property
    def formula_to_blame(self) -> bool:
        """The formula differs, and either the integral would not, or it makes most of the gap."""
        if self.formula_gap is None or not self.differs("probability", "probit"):
            return False
        rescued = self.gap("integral") <= self.findings.tolerances.probability
        return rescued or self.formula_gap > self.gap("probit") / 2

    @cached_property
    def plugin_gap_at_mean(self) -> float:
        """What a plug-in gets wrong even with NUTS's own mean: the price of not averaging."""
        predictor = self.findings._classifier(REFERENCE)._predictor
        plugin = np.exp(predictor.log_proba(self._X, "plugin"))
        return float(abs(plugin - self._reference).max())

    @cached_property
    def repairs(self) -> Repairs | None:
        """None unless a Gaussian over regression weights gives probabilities that differ."""
        own = self.findings._classifier(self.label)._predictor
        off = self.differs("probability", "integral") or self.differs("probability", "probit")
        if not (off and isinstance(own, GaussianRegressionPredictor)):
            return None
        # Heavy tails leave NUTS with no mean and covariance to lend.
        if self.findings.robust or self.findings._classifier(self.label)._method.is_point:
            return None
        gap = self.findings._prediction_gaps(self.label, "integral").gap
        if gap.max() <= self.findings.tolerances.probability:
            return None
        sampled = self.findings._classifier(REFERENCE)._predictor.weights
        if sampled.mean.shape != own.weights.mean.shape:
            return None
        rows = _worst_and_spread(
            gap, _EXAMINED_ROWS if len(own.classes) == 2 else _EXAMINED_SOFTMAX_ROWS
        )
        variances, axes = linalg.eigh(sampled.cov)
        root = axes * np.sqrt(np.maximum(variances, 0))

        def gap_with(**parts: Array) -> float:
            repaired = replace(own, weights=replace(own.weights, **parts))
            found = np.exp(repaired.log_proba(self._X[rows], "integral"))
            return float(abs(found - self._reference[rows]).max())

        return Repairs(
            len(rows),
            float(gap.max()),
            gap_with(centre=sampled.mean),
            gap_with(root=root),
            gap_with(centre=sampled.mean, root=root),
        )

    @cached_property
    def _X(self) -> Array:
        return predictor_input(self.findings.fits[REFERENCE], self.findings._compared.X)

    @property
    def _reference(self) -> Array:
        return self.findings.measured[REFERENCE].probabilities["integral"].value


def _worst_and_spread(gap: Array, most: int) -> Array:
    """The places of at most `most` rows: half the worst, and half evenly from the rest."""
    order = np.argsort(-gap)
    if len(order) <= most:
        return order
    rest = np.linspace(most // 2, len(order) - 1, most - most // 2).astype(int)
    return np.concatenate([order[: most // 2], order[rest]])
