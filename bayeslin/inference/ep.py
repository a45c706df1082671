"""Expectation propagation (§10.7), with every site updated at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import warn
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.interval_sites import IntervalSites
from bayeslin.inference.scalar_sites import ScalarSites
from bayeslin.inference.sites import TOLERANCE, LatentGaussian, Product, TakesSites, refuse_obstacle
from bayeslin.inference.vector_sites import VectorSites
from bayeslin.likelihoods.binary import BinaryLikelihood
from bayeslin.likelihoods.softmax import Softmax

MAX_SWEEPS = 1000
_SMALLEST_STEP = 0.02


@dataclass(frozen=True)
class ExpectationPropagation(Method[TakesSites]):
    """Where Laplace matches the posterior's peak, EP matches its mean and variance."""

    name = "ep"
    title = phrase = "EP"
    merit = "Expectation propagation aims at the posterior's mean, and needs no sampling."

    @classmethod
    def obstacle(cls, description: TakesSites) -> str | None:
        return description.obstacle_to_sites()

    def fit(self, description: TakesSites, random_state: Seed) -> Fit:
        refuse_obstacle(self.obstacle(description), self.name)
        return propagate(description.latent_gaussian(every_row=False)).as_fit()


class FixedPoint(NamedTuple):
    """Where the sweeps ended. `sites` are for a row of weight 1, as `sites_of` holds them."""

    q: Product
    sites: Array
    log_evidence: float
    converged: bool
    sweeps: int

    def as_fit(self) -> Fit:
        """With a warning if the sweeps did not converge."""
        if not self.converged:
            warn(
                f"EP did not converge in {self.sweeps} sweeps, so this fit is unreliable. That "
                "happens when a very wide prior meets separable classes: use a narrower prior, "
                "or inference='nuts'.",
                ConvergenceWarning,
            )
        return Fit(self.q.posterior, self.log_evidence, self.converged, self.sweeps)


def sites_of(model: LatentGaussian) -> ScalarSites | IntervalSites | VectorSites:
    # A row of weight w is w rows with one site between them, and one of those is refined. Under
    # one there is no whole row to take out, so the fraction that there is takes its place.
    power = np.minimum(model.weights, 1.0)
    if isinstance(model.likelihood, Softmax):
        return VectorSites(model, power)
    has_one_score = isinstance(model.likelihood, BinaryLikelihood)
    return ScalarSites(model, power) if has_one_score else IntervalSites(model, power)


def propagate(
    model: LatentGaussian, sites: Array | None = None, tolerance: float = TOLERANCE
) -> FixedPoint:
    """Refine the sites until q stops moving. They begin at the model's `start`, or Laplace's."""
    rows, sites = sites_of(model), getattr(model, "start", None) if sites is None else sites
    step = 0.7 if sites is None else rows.largest_step
    sites = rows.at_mode() if sites is None else sites
    q = rows.product(sites)
    refined, log_constants = rows.refined(q, sites)
    last_move, sweeps, converged = np.zeros_like(q.mean), 0, False
    while not converged and sweeps < MAX_SWEEPS:
        sites = sites + step * (refined - sites)
        q, before = rows.product(sites), q
        refined, log_constants = rows.refined(q, sites)
        sweeps, converged = sweeps + 1, rows.has_settled(q, before, step * tolerance / TOLERANCE)
        move = (q.mean - before.mean) / q.sd / step
        step = min(_next_step(step, move, last_move, model.weights), rows.largest_step)
        last_move = move
    log_evidence = q.log_normaliser + model.weights @ log_constants  # (10.208)
    return FixedPoint(q, sites, float(log_evidence), converged, sweeps)


def _next_step(step: float, move: Array, last_move: Array, weights: Array) -> float:
    """The share of each refinement to take.

    Sites that move together overshoot, each unaware of the rest. Damp harder when a sweep undoes
    the one before, and less when it carries on the same way.
    """
    turned_back = np.sum(weights @ (move * last_move)) < 0
    return max(step * (0.7 if turned_back else 1.1), _SMALLEST_STEP)
