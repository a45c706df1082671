"""Expectation propagation, corrected for the skew that a Gaussian lacks."""

from dataclasses import dataclass, replace

from bayeslin._util.arrays import Seed
from bayeslin._util.messages import warn
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.ep import propagate
from bayeslin.inference.sites import TakesSites, refuse_obstacle
from bayeslin.inference.skew_correction import SkewCorrection

# Where the correction more than doubles a variance, the terms after it matter too.
_MOST_INFLATION = 2.0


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
        model = description.latent_gaussian(every_row=False)
        ep = propagate(model)
        correction = SkewCorrection.at(model, ep)
        if ep.converged and correction.inflation > _MOST_INFLATION:
            warn(
                "The posterior is too far from Gaussian for skew EP to be sure of, so an "
                "interval's end may be 0.2 sds off or more. That happens when a wide prior meets "
                "separable classes or very few events. Use inference='nuts', or a narrower prior."
            )
        posterior = correction.applied_to(ep.q.posterior)
        posterior = posterior if description.keeps_rows else posterior.without_rows()
        return replace(ep.as_fit(), posterior=posterior)
