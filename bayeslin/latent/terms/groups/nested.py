"""The posterior by nested integration, in three layers.

1. The effects u are integrated out for given w and θ, by Laplace's method or by quadrature.
2. The coefficients w are integrated out for given θ, by Laplace's method (§4.4).
3. The variance parameters θ are integrated numerically, since their posterior is skewed.

Nothing is maximised jointly with the effects: that density is highest where an sd is zero.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array, name_array
from bayeslin._util.messages import warn
from bayeslin.inference import tolerances
from bayeslin.inference.base import Fit
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, find_mode
from bayeslin.latent.hyper.integrated import Hyperparameters, Nodes
from bayeslin.latent.hyper.mixture import MixturePosterior, representative_points
from bayeslin.latent.terms.groups.covariance import GroupHyperparameters
from bayeslin.latent.terms.groups.effects import Component
from bayeslin.latent.terms.groups.marginal import NODE_COUNTS, MarginalLikelihood, Peak, find_peak
from bayeslin.latent.terms.groups.model import MixedModel

# How near the search at each θ comes to the mode of w, in sds, before its last Newton step.
_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class NestedPosterior(MixturePosterior):
    """Over w and θ. `components` add the effects, at a few values of θ.

    `error` estimates how far the mean is from the true one, where the method can tell.
    """

    components: tuple[Component, ...]
    error: Array | None


def log_posterior(marginal: MarginalLikelihood, point: Array) -> tuple[float, Array, Array]:
    """ln p(t, w, θ), its gradient, and roughly its precision in w."""
    model, covariance = marginal.model, marginal.model.covariance
    w, theta = np.split(point, [model.width])
    found = marginal(w, covariance.root(theta))
    w_value, w_gradient, w_precision = model.coefficient_prior(w)
    theta_value, theta_gradient = covariance.log_prior(theta)
    theta_gradient += covariance.pull_back(theta, found.root_gradient)
    gradient = np.append(found.gradient + w_gradient, theta_gradient)
    return found.value + w_value + theta_value, gradient, found.information + w_precision


def posterior_peak(model: MixedModel, quadrature: bool) -> Peak:
    start = np.pad(model.start, (0, model.covariance.size))
    return find_peak(log_posterior, model, start, quadrature)


def laplace_error(peak: Peak) -> Array:
    """About how far a `peak` by Laplace's method lies from quadrature's: one Newton step."""
    exact = MarginalLikelihood(peak.marginal.model, NODE_COUNTS[0])
    return -linalg.solve(peak.precision, log_posterior(exact, peak.point)[1], assume_a="sym")


@dataclass(frozen=True, eq=False)
class Variances:
    """What θ sets: Λ and, in a subclass whose θ goes on with more log sds, the prior of w."""

    model: MixedModel

    @property
    def names(self) -> Array:
        return self.model.names

    def hyperparameters(self, guess: Array | None = None) -> Hyperparameters:
        return GroupHyperparameters(self.model.covariance, self.model.noise_sds, guess)

    def model_at(self, theta: Array) -> MixedModel:
        return self.model

    def root(self, theta: Array) -> Array:
        return self.model.covariance.root(theta[..., : self.model.covariance.size])

    def representatives(self, posterior: MixturePosterior) -> tuple[list[Array], Array, Array]:
        """A few θ, their Λ and their shares. Matching Λ's moments gets Σ's mean exactly."""
        covariance, points = self.model.covariance, posterior.points
        sds = np.exp(points[:, covariance.size :])
        entries = np.hstack([self.root(points)[:, *covariance.entries], sds])
        chosen, shares = representative_points(entries, posterior.weights)
        roots, sds = covariance.filled(chosen[:, : covariance.size]), chosen[:, covariance.size :]
        pairs = zip(map(covariance.unconstrained, roots), np.log(abs(sds)), strict=True)
        return list(map(np.concatenate, pairs)), roots, shares


def nested_posterior(
    model: MixedModel, quadrature: bool, variances: Variances | None = None
) -> Fit:
    own, width = variances or Variances(model), model.width
    peak = posterior_peak(model, quadrature)
    given = Conditionals(peak)

    def fit_at(theta: Array, near: Conditional | None) -> Conditional:
        start = peak.point[:width] if near is None else near.mode
        return given.at(own.model_at(theta), own.root(theta), start)

    found = Nodes(fit_at, own.hyperparameters(peak.point[width:])).integrate(own.names)
    components, settled = [], peak.converged
    for theta, root, share in zip(*own.representatives(found.posterior), strict=True):
        fit = given.at(own.model_at(theta), root, peak.point[:width])
        effects, settled = peak.marginal(fit.mean, root).effects, settled and fit.converged
        components.append(Component(float(share), fit.mean, fit.root, root, effects))
    error = laplace_error(peak) if model.has_scalar_effects and not quadrature else None
    posterior = NestedPosterior(**vars(found.posterior), components=tuple(components), error=error)
    return Fit(posterior, found.log_evidence, warn_if_unreliable(settled, found.error), peak.steps)


class Conditional(NamedTuple):
    """The Gaussian for w given Λ, and ln p(t | Λ)."""

    mode: Array
    mean: Array
    root: Array
    log_evidence: float
    converged: bool


class Conditionals:
    """Laplace's method for w at any Λ, with two refinements that are measured once, at the peak.

    One is the ratio of the true precision to the rough one that comes with the likelihood. The
    other is the distance from the mode to the mean, ½ Sᵢⱼ Tⱼₖₗ Sₖₗ for third derivatives T.
    """

    def __init__(self, peak: Peak) -> None:
        self._marginal, width = peak.marginal, peak.marginal.model.width
        exact = peak.precision[:width, :width]
        axes = peak.axes[:width, :width]
        self._ratio = axes.T @ exact @ axes
        third = peak.differences[:width, :width].T @ (1 / np.diag(self._ratio))
        self._shift = linalg.cholesky(exact) @ linalg.solve(exact, third, assume_a="pos") / 2

    def at(self, model: MixedModel, root: Array, start: Array) -> Conditional:
        """`model` gives the prior."""
        density = _CoefficientDensity(self._marginal, model, root, self._ratio)
        mode = find_mode(density, start, _TOLERANCE)
        gaussian, log_evidence = gaussian_at(mode, density.names)
        step = mode.expansion.gradient @ gaussian.root
        centre = mode.point + gaussian.root @ step
        mean = centre + gaussian.root @ self._shift
        return Conditional(
            centre, mean, gaussian.root, log_evidence + step @ step / 2, mode.converged
        )


class _CoefficientDensity:
    """p(t, w | Λ) for Newton's method, which asks twice about each point."""

    def __init__(
        self, marginal: MarginalLikelihood, model: MixedModel, root: Array, ratio: Array
    ) -> None:
        self._marginal, self._model, self._root, self._ratio = marginal, model, root, ratio
        self._last: tuple[Array, Expansion] | None = None
        self.names = name_array(f"w{j}" for j in range(len(ratio)))

    def start(self) -> Array:
        return np.zeros(len(self.names))

    def log_density(self, point: Array) -> float:
        return self.expand(point).value

    def expand(self, point: Array) -> Expansion:
        if self._last is None or self._last[0] is not point:
            found = self._marginal(point, self._root)
            value, gradient, precision = self._model.coefficient_prior(point)
            lower = linalg.cholesky(found.information + precision, lower=True)
            precision = lower @ self._ratio @ lower.T
            self._last = point, Expansion(found.value + value, found.gradient + gradient, precision)
        return self._last[1]


def warn_if_unreliable(settled: bool, error: float) -> bool:
    """`error` is that of the integral over θ, in sds."""
    if not settled:
        cause = "The fit at the likeliest sds did not settle"
    elif error > tolerances.INTERVAL:
        cause = f"The integral over the sds and correlations may be off by {error:.1f} sds"
    else:
        return True
    warn(
        f"{cause}, so this fit is unreliable. Use fewer terms with an sd, or inference='nuts'.",
        ConvergenceWarning,
    )
    return False
