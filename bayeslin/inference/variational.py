"""Variational logistic regression (§10.6): Jaakkola and Jordan's Gaussian bound on the sigmoid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, log_expit
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import warn
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.sites import LatentGaussian, Product, TakesSites, refuse_obstacle

MAX_ITERATIONS = 1000
# How far an iteration may still move a score, in its sds.
TOLERANCE = 1e-6
_LEAST_XI = 1e-8


@dataclass(frozen=True, eq=False)
class Bound:
    """A lower bound on the ln evidence, and the posterior that comes with it."""

    q: Product
    value: float


@dataclass(frozen=True)
class Variational(Method[TakesSites]):
    """The bound falls off faster than the sigmoid, so q is narrower than the posterior."""

    name = title = "variational"
    phrase = "the variational fit"
    bounds_evidence = True

    @classmethod
    def obstacle(cls, description: Any) -> str | None:
        if len(description.classes) > 2:
            return f"two classes, and y has {len(description.classes)}"
        return description.obstacle_to_sites()

    def fit(self, description: TakesSites, random_state: Seed) -> Fit:
        refuse_obstacle(self.obstacle(description), self.name)
        model = description.latent_gaussian()
        bound = bound_at(model, model.at_mode())
        iterations, converged = 0, False
        while not converged and iterations < MAX_ITERATIONS:
            bound, before = raised(model, bound), bound
            iterations, converged = iterations + 1, bound.q.distance(before.q) < TOLERANCE
        if not converged:
            warn(
                f"The variational bound was still rising after {MAX_ITERATIONS} iterations, so "
                "this fit is unreliable. That happens when a very wide prior meets separable "
                "classes: use a narrower prior, or inference='ep'.",
                ConvergenceWarning,
            )
        return Fit(bound.q.posterior, bound.value, converged, iterations)


def bound_at(model: LatentGaussian, xi: Array) -> Bound:
    """p(t | a) ≥ σ(ξ) exp(at − (a + ξ)/2 − λ(ξ)(a² − ξ²)) (10.151): τ = 2λ and ν = t − ½."""
    xi = np.maximum(abs(xi), _LEAST_XI)
    lam = _lambda(xi)
    q = model.product(2 * lam, model.labels - 0.5)  # (10.157), (10.158)
    constants = log_expit(xi) - xi / 2 + lam * xi**2
    return Bound(q, float(q.log_normaliser + model.weights @ constants))  # (10.164)


def raised(model: LatentGaussian, bound: Bound) -> Bound:
    """A bound that is no lower, from ξ² = E[a²] = m² + v (10.163).

    With m as it stands this is the book's EM step, which crawls for thousands of iterations where
    classes nearly separate. So m first takes as much of a Newton step as raises the bound.
    """
    mean, variance = bound.q.mean, bound.q.variance
    # With ξ at its best, a row adds (t − ½)m − ln 2cosh(ξ/2) to the bound. Expand that in m.
    xi = np.maximum(np.sqrt(mean**2 + variance), _LEAST_XI)
    share = (mean / xi) ** 2
    slope = model.labels - 0.5 - 2 * _lambda(xi) * mean
    curvature = share * expit(xi) * expit(-xi) + (1 - share) * 2 * _lambda(xi)
    step = model.product(curvature, slope + curvature * mean).mean - mean
    for length in 0.25 ** np.arange(5):
        trial = bound_at(model, np.sqrt((mean + length * step) ** 2 + variance))
        if trial.value >= bound.value - 1e-13 * abs(bound.value):
            return trial
    return bound_at(model, xi)


def _lambda(xi: Array) -> Array:
    return np.tanh(xi / 2) / (4 * xi)  # (10.150)
