"""Laplace's method for the coefficients (§4.4), at a mode of the marginal likelihood and near it.

Nothing is maximised jointly with the effects: that density is highest where an sd is zero.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array
from bayeslin._util.messages import warn
from bayeslin.inference.newton import Expansion
from bayeslin.latent.hyper.conditional import NO_CHANGE, AtTheta, laplace_at
from bayeslin.latent.hyper.maximised import maximise
from bayeslin.latent.hyper.nested import Conditional
from bayeslin.latent.terms.groups.effects import Component
from bayeslin.latent.terms.groups.marginal import NODE_COUNTS, MarginalLikelihood, best_rule
from bayeslin.latent.terms.groups.model import MixedModel

# From a point to a log density, its gradient, and roughly its precision in the coefficients.
Objective = Callable[[MarginalLikelihood, Array], tuple[float, Array, Array]]

# Distances are in standard deviations of the Gaussian fitted at the mode.
_NODE_TOLERANCE = 0.02
_TOLERANCE = 1e-3
_DIFFERENCE = 0.02
# How near the search at each θ comes to the mode of w, in sds, before its last Newton step.
_NEAR = 0.05
_STEP = 1e-5


class MarginalMode(NamedTuple):
    """`differences[j]` is the gradient's second derivative along column j of `axes`."""

    marginal: MarginalLikelihood
    point: Array
    precision: Array
    axes: Array
    differences: Array
    converged: bool
    steps: int

    @property
    def root(self) -> Array:
        """Of the covariance there: the symmetric one, which no eigenvector's sign changes."""
        curvatures, axes = linalg.eigh(self.precision)
        return axes / np.sqrt(np.abs(curvatures)) @ axes.T


def marginal_mode(
    objective: Objective, model: MixedModel, start: Array, quadrature: bool
) -> MarginalMode:
    """Under `quadrature`, nodes are added until more of them would not move the mode."""
    if not quadrature:
        return _climb(objective, MarginalLikelihood(model), start)
    marginal = MarginalLikelihood(model, NODE_COUNTS[0])
    for nodes in NODE_COUNTS[1:]:
        mode = _climb(objective, marginal, start)
        marginal, start = MarginalLikelihood(model, nodes), mode.point
        gradient = objective(marginal, start)[1]
        if not mode.converged or _distance(mode.precision, gradient) < _NODE_TOLERANCE:
            return mode
    warn(
        f"Quadrature had not settled at {mode.marginal.nodes} nodes, because the groups of "
        f"{model.groupings[0].name!r} differ so widely. Use inference='nuts'.",
        ConvergenceWarning,
    )
    return mode._replace(converged=False)


def _climb(objective: Objective, marginal: MarginalLikelihood, start: Array) -> MarginalMode:
    """BFGS in roughly whitened coordinates, then the Hessian from differences of the gradient."""
    axes = _rough_axes(marginal.model, objective(marginal, start)[2])

    def height(z: Array) -> tuple[float, Array, Array, Array]:
        value, gradient, information = objective(marginal, start + axes @ z)
        return value, gradient @ axes, gradient, information

    z, (_, _, gradient, information), steps = maximise(height, np.zeros(len(start)), 1e-5)
    point = start + axes @ z
    axes = _rough_axes(marginal.model, information)
    ahead, behind = (
        np.array([objective(marginal, point + step * axis)[1] for axis in axes.T])
        for step in (_DIFFERENCE, -_DIFFERENCE)
    )
    precision = linalg.solve(axes.T, behind - ahead) / (2 * _DIFFERENCE)
    precision = (precision + precision.T) / 2
    differences = (ahead + behind - 2 * gradient) / _DIFFERENCE**2
    converged = _distance(precision, gradient) < _TOLERANCE
    return MarginalMode(marginal, point, precision, axes, differences, converged, steps)


def _rough_axes(model: MixedModel, information: Array) -> Array:
    """Steps of about one sd. A variance parameter's sd falls as the root of its factor's levels."""
    # The small ridge keeps a direction that the data leave flat from giving an endless step. Under
    # a poor rule for the effects, the information can even be negative.
    curvatures, axes = linalg.eigh(information)
    lower = linalg.cholesky(axes * (abs(curvatures) + 1e-4) @ axes.T, lower=True)
    return linalg.block_diag(linalg.inv(lower).T, np.diag(model.covariance.levels_by_entry**-0.5))


def _distance(precision: Array, gradient: Array) -> float:
    """The length of Newton's step, in sds."""
    return float(np.sqrt(abs(gradient @ linalg.lstsq(precision, gradient)[0])))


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


def posterior_mode(
    model: MixedModel, quadrature: bool, change: Expansion = NO_CHANGE
) -> MarginalMode:
    start = np.pad(model.start, (0, model.covariance.size))
    return marginal_mode(partial(log_posterior, change=change), model, start, quadrature)


def by_laplace(model: MixedModel, quadrature: bool, change: Expansion = NO_CHANGE) -> Conditional:
    mode, error = posterior_mode(model, quadrature, change), None
    if model.has_scalar_effects and not quadrature:
        # One Newton step says about how far this mode lies from quadrature's.
        gradient = log_posterior(best_rule(model), mode.point, change).gradient
        error = -linalg.solve(mode.precision, gradient, assume_a="sym")
    hyper = model.hyperparameters(mode.point[model.width :])
    return Conditional(hyper, partial(GroupedLaplace, mode), True, error)


class GroupedLaplace(AtTheta):
    """With two refinements that are measured once, at the mode.

    One is the ratio of the true precision to the rough one that comes with the likelihood. The
    other is the distance from the mode to the mean, ½ Sᵢⱼ Tⱼₖₗ Sₖₗ for third derivatives T.
    """

    def __init__(
        self, mode: MarginalMode, theta: Array, start: Array | None, change: Expansion = NO_CHANGE
    ) -> None:
        model = mode.marginal.model
        self._marginal, self._root, own = mode.marginal, model.covariance.root(theta), model.width
        if (nodes := mode.marginal.nodes) > 1 and (rise := theta[0] - mode.point[own]) > 0:
            # The nodes were counted at the mode. A larger sd makes each group's integrand sharper.
            nodes = min(int(nodes * np.exp(2 * rise)), NODE_COUNTS[-1])
            self._marginal = MarginalLikelihood(model, nodes)
        exact, axes = mode.precision[:own, :own], mode.axes[:own, :own]
        ratio = axes.T @ exact @ axes
        third = mode.differences[:own, :own].T @ (1 / np.diag(ratio))
        to_mean = linalg.cholesky(exact) @ linalg.solve(exact, third, assume_a="pos") / 2

        def expand(w: Array) -> Expansion:
            prior = model.prior.expand(w).plus(change.moved(w))
            value, gradient, rough = self._marginal.expand(w, self._root).plus(prior)
            lower = linalg.cholesky(rough, lower=True)
            return Expansion(value, gradient, lower @ ratio @ lower.T)

        node = laplace_at(expand, mode.point[:own] if start is None else start, _NEAR)
        mean, settled = node.mean + node.root @ to_mean, node.converged and mode.converged
        super().__init__(node._replace(mean=mean, converged=settled))

    def component(self, share: float, skewed: bool) -> Component:
        effects = self._marginal(self.node.mean, self._root).effects
        return Component(share, self.node.mean, self.node.root, self._root, effects)
