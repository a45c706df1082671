"""EP and skew EP as steps of `inference="auto"`, each judged by its own next correction.

EP's error is what the skew correction changes. Skew EP's is a share of that change, which grows
with the variance that the correction added, plus whatever its summed tensor leaves out.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference import tolerances
from bayeslin.inference.auto import WELL_INSIDE, Assessment, LadderStep, by_estimates
from bayeslin.inference.base import Fit
from bayeslin.inference.disclosure import kept_skewness
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.posterior import Posterior, central_levels
from bayeslin.inference.sites import TakesSites, score_loadings
from bayeslin.inference.skew_ep import EPRun, SkewEP
from bayeslin.inference.skew_posterior import SkewPosterior, SkewScores
from bayeslin.inference.vector_sites import SKEWED_BOUNDARIES
from bayeslin.likelihoods.softmax import Softmax

# The shares of skew EP's change that are left as error. `benchmarks/default_accuracy.py` holds the
# estimates against long runs of NUTS.
_LEFT_OF_PARAMETERS, _LEFT_OF_PROBABILITIES = 0.15, 1 / 3
# In sds, and per unit of added variance: what a boundary with no points of its own costs an end.
# A level with no rows costs as much, since only the prior shapes its gap.
PER_BOUNDARY = 0.035
# Probabilities are probed on about so many scores.
_PROBED_SCORES = 400


class Figures(NamedTuple):
    """What a verdict measures: the parameters' sds and 95% ends, and some rows' probabilities."""

    sd: Array
    ends: Array
    proba: Array

    @classmethod
    def of(cls, compared: Posterior, log_proba: Array) -> Self:
        return cls(compared.sd, compared.quantile(central_levels(0.95)), np.exp(log_proba))

    def gaps(self, other: "Figures") -> "Figures":
        return Figures(*(abs(a - b) for a, b in zip(self, other, strict=True)))

    def in_tolerances(
        self, gaps: "Figures", class_totals: Array, of_ends: float
    ) -> dict[str, float]:
        """The largest of each kind of gap. An interval's end may be off by `of_ends` sds more."""
        sd = np.maximum(self.sd, 1e-150)
        limits = tolerances.probability_limits(self.proba, tolerances.shares_of(class_totals))
        return {
            "an interval's end": (np.max(gaps.ends / sd) + of_ends) / tolerances.INTERVAL,
            "an sd": np.max(gaps.sd / sd) / tolerances.SD_RATIO,
            "a probability": np.max(gaps.proba / limits, initial=0.0),
        }


def left_by_skew(
    change: Figures, left_out: Figures, inflation: float, of_probabilities: float
) -> Figures:
    """Skew EP's error, from the `change` that it made to EP and what it is known to leave out."""
    shares = inflation * np.array([_LEFT_OF_PARAMETERS, _LEFT_OF_PARAMETERS, of_probabilities])
    return Figures(*(s * a + b for s, a, b in zip(shares, change, left_out, strict=True)))


def by_worst(errors: dict[str, float], most: float = WELL_INSIDE) -> Assessment:
    return by_estimates(sorted(errors.items(), key=lambda error: -error[1]), most)


@dataclass(frozen=True, eq=False)
class EPSteps:
    """The two steps share one run of EP."""

    description: TakesSites
    class_totals: Array

    def steps(self) -> list[LadderStep]:
        return [
            LadderStep(ExpectationPropagation(), self._assess_ep, lambda: self._run.ep.as_fit()),
            LadderStep(SkewEP(), self._assess_skew_ep, self._fit_skew_ep),
        ]

    @cached_property
    def _run(self) -> EPRun:
        return EPRun(self.description.latent_gaussian(every_row=False))

    def _fit_skew_ep(self) -> Fit:
        posterior = self._run.corrected
        if not self.description.keeps_rows:
            posterior = replace(posterior, skewness=kept_skewness(self._run, self.description))
        return replace(self._run.ep.as_fit(), posterior=posterior)

    def _assess_ep(self, fit: Fit) -> Assessment:
        plain, corrected = self._plain_figures, self._corrected_figures
        flipped = plain.proba.argmax(axis=1) != corrected.proba.argmax(axis=1)
        share = self._run.scores.weights[self._probed] @ flipped / self._run.scores.weights.sum()
        errors = self._in_tolerances(plain.gaps(corrected))
        return by_worst(errors | {"the decisions": share / tolerances.FLIPPED})

    def _assess_skew_ep(self, fit: Fit) -> Assessment:
        corrected, inflation = self._corrected_figures, self._run.correction.inflation
        own = corrected if fit.posterior is self._run.corrected else self._figures(fit.posterior)
        change = corrected.gaps(self._plain_figures)
        gaps = left_by_skew(change, corrected.gaps(own), inflation, _LEFT_OF_PROBABILITIES)
        return by_worst(self._in_tolerances(gaps), most=1.0)

    def _in_tolerances(self, gaps: Figures) -> dict[str, float]:
        rivals = (
            self._run.ep.q.mean[0].size if isinstance(self._run.scores.likelihood, Softmax) else 0
        )
        unaimed = max(rivals - SKEWED_BOUNDARIES, 0) + np.sum(self.class_totals == 0)
        of_points = PER_BOUNDARY * unaimed * (self._run.correction.inflation - 1)
        return self._corrected_figures.in_tolerances(gaps, self.class_totals, of_points)

    @cached_property
    def _plain_figures(self) -> Figures:
        return self._figures(self._run.ep.q.posterior)

    @cached_property
    def _corrected_figures(self) -> Figures:
        return self._figures(self._run.corrected)

    def _figures(self, posterior: Posterior) -> Figures:
        model, rows = self._run.scores, self._probed
        loadings = score_loadings(model, posterior.as_gaussian(), rows)
        mean, cov = self._run.ep.q.mean[rows].reshape(loadings.shape[:2]), loadings @ loadings.mT
        if isinstance(posterior, SkewPosterior):
            scores = SkewScores(posterior.skewness, mean, loadings, cov)
            log_proba = scores.log_proba(model.likelihood)
        else:
            log_proba = model.likelihood.log_integral(mean, cov)
        return Figures.of(self.description.predictor(posterior).compared, log_proba)

    @cached_property
    def _probed(self) -> Array:
        """The rows whose probabilities are least certain, and so most open to error."""
        q, likelihood = self._run.ep.q, self._run.scores.likelihood
        mean = q.mean.reshape(len(q.mean), -1)
        cov = q.variance.reshape(*mean.shape, -1)
        at_mean = likelihood.proba(mean)
        limits = tolerances.probability_limits(at_mean, tolerances.shares_of(self.class_totals))
        doubt = np.zeros(len(mean))
        for j in range(mean.shape[1]):
            # One score moves by two sds, and the others follow.
            step = 2 * cov[:, j] / q.sd.reshape(mean.shape)[:, [j]]
            moved = likelihood.proba(mean + step) - likelihood.proba(mean - step)
            doubt = np.maximum(doubt, (abs(moved) / limits).max(axis=1))
        return np.argsort(doubt, kind="stable")[-max(_PROBED_SCORES // mean.shape[1] ** 2, 32) :]
