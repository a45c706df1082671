"""Expectation propagation, corrected for the skew that a Gaussian lacks."""

from dataclasses import dataclass, replace
from functools import cached_property

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import warn
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.ep import propagate
from bayeslin.inference.sites import TOLERANCE, LatentGaussian, TakesSites, refuse_obstacle
from bayeslin.inference.skew_correction import SkewCorrection
from bayeslin.inference.skew_posterior import SkewPosterior

# Where the correction more than doubles a variance, the terms after it matter too.
_MOST_INFLATION = 2.0


class EPRun:
    """EP's fixed point for these `scores` and, once asked for, the correction there."""

    def __init__(
        self, scores: LatentGaussian, sites: Array | None = None, tolerance: float = TOLERANCE
    ) -> None:
        self.scores, self.ep = scores, propagate(scores, sites, tolerance)

    @cached_property
    def correction(self) -> SkewCorrection:
        return SkewCorrection.at(self.scores, self.ep)

    @cached_property
    def corrected(self) -> SkewPosterior:
        return self.correction.applied_to(self.ep.q.posterior)


@dataclass(frozen=True)
class SkewEP(Method[TakesSites]):
    """EP finds the posterior's mean and covariance. Its sites then also tell the shape."""

    name = "skew_ep"
    title = phrase = "skew EP"
    merit = (
        "Expectation propagation aims at the posterior's mean, and this form of it follows the "
        "skew too. It needs no sampling."
    )

    @classmethod
    def obstacle(cls, description: TakesSites) -> str | None:
        return description.obstacle_to_sites()

    def fit(self, description: TakesSites, random_state: Seed) -> Fit:
        refuse_obstacle(self.obstacle(description), self.name)
        run = EPRun(description.latent_gaussian(every_row=False))
        if run.ep.converged and run.correction.inflation > _MOST_INFLATION:
            warn(
                "The posterior is too far from Gaussian for skew EP to be sure of, so an "
                "interval's end may be 0.2 sds off or more. That happens when a wide prior meets "
                "separable classes or very few events. Use inference='nuts', or a narrower prior."
            )
        posterior = run.corrected if description.keeps_rows else run.corrected.without_rows()
        return replace(run.ep.as_fit(), posterior=posterior)
