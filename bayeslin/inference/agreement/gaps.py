"""How far one fit's figures lie from the reference's, and how well that distance is known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from bayeslin._util.arrays import Array
from bayeslin.inference.agreement.estimates import Marginals, Probabilities, Quantiles
from bayeslin.inference.agreement.verdicts import (
    Judgement,
    Tolerances,
    critical_value,
    in_tolerances,
    judge_largest,
)


@dataclass(frozen=True, eq=False)
class ParameterGaps:
    """Centres and spreads. A point estimate is judged on its centre alone."""

    own: Marginals
    reference: Marginals
    is_point: bool

    @property
    def shift(self) -> Array:
        return (self.own.centre - self.reference.centre) / self.reference.spread

    @property
    def shift_error(self) -> Array:
        centres = np.hypot(self.own.centre_error, self.reference.centre_error)
        return np.hypot(centres, self.shift * self.reference.spread_error) / self.reference.spread

    @property
    def sd_ratio(self) -> Array:
        return self.own.spread / self.reference.spread

    @property
    def sd_ratio_error(self) -> Array:
        spreads = np.hypot(self.own.spread_error, self.sd_ratio * self.reference.spread_error)
        return spreads / self.reference.spread

    def judgements(self, tolerances: Tolerances) -> list[Judgement]:
        z = critical_value(len(self.shift) * (1 if self.is_point else 2))
        found = [judge_largest("shift", abs(self.shift), z * self.shift_error, tolerances.shift)]
        if not self.is_point:
            gaps, margins = abs(self.sd_ratio - 1), z * self.sd_ratio_error
            found.append(judge_largest("sd_ratio", gaps, margins, tolerances.sd_ratio))
        return found

    def worst_first(self, tolerances: Tolerances) -> Array:
        """The parameters' places, from the furthest past a tolerance to the furthest within."""
        severity = in_tolerances(abs(self.shift), tolerances.shift)
        if not self.is_point:
            spread = in_tolerances(abs(self.sd_ratio - 1), tolerances.sd_ratio)
            severity = np.maximum(severity, spread)
        return np.argsort(-severity, kind="stable")


@dataclass(frozen=True, eq=False)
class IntervalGaps:
    """The lower and upper ends of central intervals. `scale` holds the reference's sds."""

    own: Quantiles
    reference: Quantiles
    scale: Marginals

    @property
    def shift(self) -> Array:
        """Shaped (2, parameters)."""
        return (self.own.value - self.reference.value) / self.scale.spread

    @property
    def shift_error(self) -> Array:
        ends = np.hypot(self.own.error, self.reference.error)
        return np.hypot(ends, self.shift * self.scale.spread_error) / self.scale.spread

    def judgements(self, tolerances: Tolerances) -> list[Judgement]:
        margins = critical_value(self.shift.size) * self.shift_error
        return [judge_largest("interval", abs(self.shift).T, margins.T, tolerances.interval)]


@dataclass(frozen=True, eq=False)
class PredictionGaps:
    """`weights` is how many rows each row stands for, and `class_shares` are the training rows'.

    Of two classes, the second is chosen where its probability is over `threshold`.
    """

    own: Probabilities
    reference: Probabilities
    weights: Array
    class_shares: Array
    threshold: float = 0.5

    @cached_property
    def by_class(self) -> Array:
        return abs(self.own.value - self.reference.value)

    @cached_property
    def gap(self) -> Array:
        """Each row's largest gap over its classes."""
        return self.by_class.max(axis=1)

    @cached_property
    def error(self) -> Array:
        """Each row's largest Monte Carlo error over its classes."""
        return self._error_by_class.max(axis=1)

    @cached_property
    def flips(self) -> Array:
        return self.decisions(self.own) != self.decisions(self.reference)

    def decisions(self, estimate: Probabilities) -> Array:
        return (estimate.value * self._utilities).argmax(axis=1)

    def share(self, per_row: Array) -> float:
        return float(np.average(per_row, weights=self.weights))

    def flipped_error(self, counted: Array | bool = True) -> float:
        """A bound that holds however the `counted` rows' errors are correlated."""
        doubt = ndtr(-self._decision_clearance) * counted
        return self.share(np.sqrt(doubt * (1 - doubt)))

    def limits(self, tolerances: Tolerances) -> Array:
        return tolerances.on_probabilities(self.reference.value, self.class_shares)

    def excess(self, tolerances: Tolerances) -> Array:
        """Each gap in units of its own tolerance, (rows, classes)."""
        return in_tolerances(self.by_class, self.limits(tolerances))

    def on_probabilities(self, tolerances: Tolerances) -> list[Judgement]:
        margins, limits = self._critical_value * self._error_by_class, self.limits(tolerances)
        return [judge_largest("probability", self.by_class, margins, limits, self._shaky[:, None])]

    def ties(self, tolerances: Tolerances) -> Array:
        """The rows that the reference itself cannot place. No fit is wrong about those."""
        unplaced = self._lead_in_errors(self.reference) <= self._critical_value
        return unplaced & ~self.reference.shaky & tolerances.allows_ties

    def on_decisions(self, tolerances: Tolerances) -> list[Judgement]:
        counted, settled = ~self.ties(tolerances), self._decision_clearance > self._critical_value
        low = self.share(self.flips & settled & ~self._shaky)
        high = self.share((self.flips | ~settled) & counted)
        gap = self.share(self.flips & counted)
        return [Judgement("flipped", gap, low, high, tolerances.flipped)]

    @cached_property
    def _error_by_class(self) -> Array:
        return np.hypot(self.own.error, self.reference.error)

    @property
    def _utilities(self) -> Array:
        """Weights on the probabilities, under which the best class is the one chosen (§1.5.2)."""
        classes = self.own.value.shape[1]
        return np.array([self.threshold, 1 - self.threshold]) if classes == 2 else np.ones(classes)

    @property
    def _shaky(self) -> Array:
        return self.own.shaky | self.reference.shaky

    @property
    def _critical_value(self) -> float:
        rows, classes = self.own.value.shape
        # Two classes have one free probability.
        return critical_value(rows if classes == 2 else rows * classes)

    @cached_property
    def _decision_clearance(self) -> Array:
        return np.minimum(self._lead_in_errors(self.own), self._lead_in_errors(self.reference))

    def _lead_in_errors(self, estimate: Probabilities) -> Array:
        """By how many standard errors each row's best class leads its runner-up."""
        value, error = estimate.value * self._utilities, estimate.error * self._utilities
        top_two = np.argsort(value, axis=1)[:, -2:]
        lead = np.diff(np.take_along_axis(value, top_two, axis=1))[:, 0]
        error = np.take_along_axis(error, top_two, axis=1).sum(axis=1)
        return np.divide(lead, error, out=np.full(len(lead), np.inf), where=error > 1e-300)
