"""Laplace's method for the coefficients at one θ (§4.4), with the effects integrated out.

Nothing is maximised jointly with the effects: that density is highest where an sd is zero.
"""

from functools import partial

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.inference.newton import Expansion
from bayeslin.latent.hyper.conditional import NO_CHANGE, AtTheta, laplace_at
from bayeslin.latent.hyper.nested import Conditional
from bayeslin.latent.terms.groups.effects import Component
from bayeslin.latent.terms.groups.marginal import MarginalLikelihood, Peak, best_rule, find_peak
from bayeslin.latent.terms.groups.model import MixedModel

# How near the search at each θ comes to the mode of w, in sds, before its last Newton step.
_TOLERANCE = 0.05
_STEP = 1e-5


def log_posterior(
    marginal: MarginalLikelihood, point: Array, change: Expansion = NO_CHANGE
) -> Expansion:
    """ln p(t, w, θ), its gradient, and roughly its precision in w alone."""
    model, covariance = marginal.model, marginal.model.covariance
    w, theta = np.split(point, [model.width])
    found = marginal(w, covariance.root(theta))
    value, gradient, precision = found.in_weights.plus(model.prior.expand(w)).plus(change.moved(w))
    # Λ and the prior cost next to nothing, so the chain rule to θ is by differences.
    near = theta + np.multiply.outer([_STEP, -_STEP], np.eye(len(theta)))
    heights = np.tensordot(covariance.root(near), found.root_gradient)
    ahead, behind = heights + covariance.log_prior(near)
    gradient = np.append(gradient, (ahead - behind) / (2 * _STEP))
    return Expansion(value + covariance.log_prior(theta), gradient, precision)


def posterior_peak(model: MixedModel, quadrature: bool, change: Expansion = NO_CHANGE) -> Peak:
    start = np.pad(model.start, (0, model.covariance.size))
    return find_peak(partial(log_posterior, change=change), model, start, quadrature)


def by_laplace(model: MixedModel, quadrature: bool, change: Expansion = NO_CHANGE) -> Conditional:
    peak, error = posterior_peak(model, quadrature, change), None
    if model.has_scalar_effects and not quadrature:
        # One Newton step says about how far this peak lies from quadrature's.
        gradient = log_posterior(best_rule(model), peak.point, change).gradient
        error = -linalg.solve(peak.precision, gradient, assume_a="sym")
    hyper = model.hyperparameters(peak.point[model.width :])
    return Conditional(hyper, partial(GroupedLaplace, peak), True, error)


class GroupedLaplace(AtTheta):
    """With two refinements that are measured once, at the peak.

    One is the ratio of the true precision to the rough one that comes with the likelihood. The
    other is the distance from the mode to the mean, ½ Sᵢⱼ Tⱼₖₗ Sₖₗ for third derivatives T.
    """

    def __init__(
        self, peak: Peak, theta: Array, start: Array | None, change: Expansion = NO_CHANGE
    ) -> None:
        model = peak.marginal.model
        self._marginal, self._root, own = peak.marginal, model.covariance.root(theta), model.width
        exact, axes = peak.precision[:own, :own], peak.axes[:own, :own]
        ratio = axes.T @ exact @ axes
        third = peak.differences[:own, :own].T @ (1 / np.diag(ratio))
        to_mean = linalg.cholesky(exact) @ linalg.solve(exact, third, assume_a="pos") / 2

        def expand(w: Array) -> Expansion:
            prior = model.prior.expand(w).plus(change.moved(w))
            value, gradient, rough = self._marginal.expand(w, self._root).plus(prior)
            lower = linalg.cholesky(rough, lower=True)
            return Expansion(value, gradient, lower @ ratio @ lower.T)

        node = laplace_at(expand, peak.point[:own] if start is None else start, _TOLERANCE)
        mean, settled = node.mean + node.root @ to_mean, node.converged and peak.converged
        super().__init__(node._replace(mean=mean, converged=settled))

    def component(self, share: float, skewed: bool) -> Component:
        effects = self._marginal(self.node.mean, self._root).effects
        return Component(share, self.node.mean, self.node.root, self._root, effects)
