"""How far one fit's figures lie from the reference's, and how well that distance is known."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from bayeslin.agreement.estimates import Marginals, Probabilities
from bayeslin.agreement.verdicts import (
    QUESTIONS,
    Judgement,
    Tolerances,
    check_question,
    critical_value,
    judge_largest,
)
from bayeslin.arrays import Array


@dataclass(frozen=True, eq=False)
class ParameterGaps:
    """A point estimate is judged on its centre alone."""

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


@dataclass(frozen=True, eq=False)
class PredictionGaps:
    """`weights` is how many rows each row stands for."""

    own: Probabilities
    reference: Probabilities
    weights: Array

    @cached_property
    def gap(self) -> Array:
        """Each row's largest gap over its classes."""
        return abs(self.own.value - self.reference.value).max(axis=1)

    @cached_property
    def error(self) -> Array:
        """Each row's largest Monte Carlo error over its classes."""
        return np.hypot(self.own.error, self.reference.error).max(axis=1)

    @cached_property
    def flips(self) -> Array:
        return self.own.value.argmax(axis=1) != self.reference.value.argmax(axis=1)

    def share(self, per_row: Array) -> float:
        return float(np.average(per_row, weights=self.weights))

    @property
    def flipped_error(self) -> float:
        """A bound that holds however the rows' errors are correlated."""
        doubt = ndtr(-self._decision_clearance)
        return self.share(np.sqrt(doubt * (1 - doubt)))

    def on_probabilities(self, tolerances: Tolerances) -> list[Judgement]:
        margins = self._critical_value * self.error
        return [
            judge_largest("probability", self.gap, margins, tolerances.probability, self._shaky)
        ]

    def on_decisions(self, tolerances: Tolerances) -> list[Judgement]:
        settled = self._decision_clearance > self._critical_value
        low = self.share(self.flips & settled & ~self._shaky)
        high = self.share(self.flips | ~settled)
        return [Judgement("flipped", self.share(self.flips), low, high, tolerances.flipped)]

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
        return np.minimum(_lead_in_errors(self.own), _lead_in_errors(self.reference))


def judgements_on(
    question: str, parameters: ParameterGaps, predictions: PredictionGaps, tolerances: Tolerances
) -> list[Judgement]:
    """The gaps that must all be within tolerance for agreement on one of the three questions."""
    check_question(question)
    judges = (parameters.judgements, predictions.on_probabilities, predictions.on_decisions)
    return judges[QUESTIONS.index(question)](tolerances)


def _lead_in_errors(estimate: Probabilities) -> Array:
    """By how many standard errors each row's best class leads its runner-up."""
    top_two = np.argsort(estimate.value, axis=1)[:, -2:]
    lead = np.diff(np.take_along_axis(estimate.value, top_two, axis=1))[:, 0]
    error = np.take_along_axis(estimate.error, top_two, axis=1).sum(axis=1)
    return np.divide(lead, error, out=np.full(len(lead), np.inf), where=error > 1e-300)
