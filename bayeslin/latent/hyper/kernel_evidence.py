"""The evidence of a kernel by Laplace or by EP, with its gradient in the kernel's `theta`.

Either method replaces the likelihood by sites of precisions T. Then d ln Z = Σᵢⱼ Gᵢⱼ dKᵢⱼ, where

    G = ½ (ααᵀ − (K + T⁻¹)⁻¹) + ½ (uαᵀ + αuᵀ),

and Kα is the scores' mean. That is (6.91) and (6.94). The u is there because Laplace's T moves with
the mode. EP's evidence is stationary in its sites, so its u is zero.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple, Self, cast

import numpy as np
from scipy import linalg
from sklearn.base import clone
from sklearn.gaussian_process.kernels import Kernel

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin._util.progress import advance
from bayeslin.inference.ep import FixedPoint, propagate
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, newton
from bayeslin.inference.sites import TOLERANCE, Product
from bayeslin.latent.process import GaussianProcess
from bayeslin.latent.solvers.kernel import ScorePrecision, times
from bayeslin.likelihoods.binary import BinaryLikelihood

# In the logarithm of a kernel's parameter.
_STEP = 1e-4
_MAX_FACTORS, _STEPS_PER_FACTOR, _TOLERANCE = 100, 6, 1e-6
# In sds of the scores. The evidence is stationary in the sites, so it errs by the square of this.
ROUGH = 5e-3
# With more features than this for each row, a sweep of EP is quicker on the scores themselves.
_MOST_FEATURES = 0.4


class Evidence(NamedTuple):
    value: float
    gradient: Array
    # Where the next evaluation may start: EP's sites, or the scores at Laplace's mode.
    state: Array


# Each takes the model, the kernel to put in it, any inducing points, and the `last` evaluation.


def ep_evidence(
    model: GaussianProcess, kernel: Kernel, inducing: Array | None, last: Evidence | None
) -> Evidence:
    model = model.with_kernel(kernel, inducing)
    # A steep slope needs few digits, and a flat one more.
    steepness = min(np.linalg.norm(last.gradient) / 10, 1) if last else 1
    ep = quick_ep(model, last.state if last else None, max(steepness * ROUGH, TOLERANCE))
    tau, nu = model.rows.weights * ep.sites
    alpha, u = nu - tau * ep.q.mean, np.zeros(len(tau))
    if isinstance(ep.q, _ScoreProduct):
        gradient = _gradient_on_scores(kernel, model.inputs, ep.q.precision, alpha, u)
    else:
        gradient = _gradient(model, ep.q.posterior.root, tau, alpha, u)
    return Evidence(ep.log_evidence, gradient, ep.sites)


def quick_ep(model: GaussianProcess, sites: Array | None, tolerance: float) -> FixedPoint:
    """EP's sites and the scores' moments, in whichever coordinates are the quicker."""
    on_scores = model.basis.rows is not None and model.size > _MOST_FEATURES * len(model.rows)
    gaussian: Any = _OnScores.of(model) if on_scores else model.latent_gaussian()
    if sites is None:
        # The likelihood's quadratic about zero. Newton's steps would cost as much as sweeps do.
        _, slope, curvature = model.likelihood.terms(np.zeros(len(model.rows)), model.rows.labels)
        sites = np.array([curvature, slope])
    return propagate(gaussian, sites, tolerance)


def laplace_evidence(
    model: GaussianProcess, kernel: Kernel, inducing: Array | None, last: Evidence | None
) -> Evidence:
    if inducing is None:
        return _laplace_on_scores(model, kernel, last.state if last else None)
    model = model.with_kernel(kernel, inducing)
    mode = model.quick_mode()
    q, value = gaussian_at(mode, model.names)
    scores = model.rows.X @ mode.point
    _, alpha, tau = model.rows.weights * model.likelihood.terms(scores, model.rows.labels)
    runs = row_slices(len(scores), model.size, LARGE_BLOCK_CELLS)
    variance = np.concatenate([((model.rows.X[run] @ q.root) ** 2).sum(axis=1) for run in runs])
    # How −½ ln |I + KT| changes with each score (6.92), and so with K through the mode (6.93).
    third = model.rows.weights * model.likelihood.third_derivative(scores, model.rows.labels)
    pull = variance * third / 2
    u = pull - tau * (model.rows.X @ (q.root @ (pull @ model.rows.X @ q.root)))
    return Evidence(value, _gradient(model, q.root, tau, alpha, u), scores)


@dataclass(frozen=True, eq=False)
class _ScoreProduct(Product):
    """It has no weights, and so no `posterior`."""

    precision: ScorePrecision


class _OnScores(NamedTuple):
    """What EP's sweeps need of a `LatentGaussian`, without features, for a fifth of the work."""

    likelihood: BinaryLikelihood
    labels: Array
    weights: Array
    kernel: Kernel
    K: Array

    @classmethod
    def of(cls, model: GaussianProcess) -> Self:
        rows, kernel = model.rows, model.basis.kernel
        return cls(model.likelihood, rows.labels, rows.weights, kernel, kernel(model.inputs).T)

    def product(self, tau: Array, nu: Array) -> _ScoreProduct:
        tau, nu = self.weights * tau, self.weights * nu
        mean = (precision := ScorePrecision(self.kernel, self.K, tau)).solve(nu)
        log_normaliser, variance = (nu @ mean - precision.log_det) / 2, precision.score_variance()
        return _ScoreProduct(cast(Any, None), log_normaliser, mean, variance, precision)


def _laplace_on_scores(model: GaussianProcess, kernel: Kernel, start: Array | None) -> Evidence:
    """The same without features, as in §6.4.6. A step then costs a quarter as much, or less."""
    K, likelihood, rows = kernel(model.inputs).T, model.likelihood, model.rows

    def expand(alpha: Array) -> Expansion:
        scores = times(K, alpha)
        values, slopes, _ = rows.weights * likelihood.terms(scores, rows.labels)
        # The gradient in α is K times that in the scores (6.81), which gives the step (6.83).
        solver = SimpleNamespace(solve=lambda _: precision.coefficients(slopes - alpha))
        value = values.sum() - alpha @ scores / 2  # (6.80)
        return Expansion(value, times(K, slopes - alpha), solver)

    alpha = np.zeros(len(K))
    scores = alpha if start is None else start
    for factors in range(_MAX_FACTORS):
        advance(0, 1)
        _, slopes, tau = rows.weights * likelihood.terms(scores, rows.labels)
        precision = ScorePrecision(kernel, K, tau)
        if not factors:
            # From the scores under the last kernel, if that is better than from zero.
            warm = precision.coefficients(tau * scores + slopes)
            alpha = max(alpha, warm, key=lambda point: expand(point).value)
        # The factor is the dear part, so it serves for several steps.
        mode = newton(expand, alpha, _TOLERANCE, _STEPS_PER_FACTOR)
        alpha, scores, factored_at = mode.point, times(K, mode.point), scores
        if abs(scores - factored_at).max() < _TOLERANCE * (1 + abs(scores).max()):
            break
    third = rows.weights * likelihood.third_derivative(scores, rows.labels)
    pull = precision.score_variance() * third / 2
    u = pull - tau * precision.solve(pull)
    gradient = _gradient_on_scores(kernel, model.inputs, precision, alpha, u)
    return Evidence(mode.expansion.value - precision.log_det / 2, gradient, scores)  # (6.90)


def _gradient_on_scores(
    kernel: Kernel, inputs: Array, precision: ScorePrecision, alpha: Array, u: Array
) -> Array:
    # dK is symmetric, so one triangle with half the diagonal counts as half the matrix.
    inverse = precision.site_inverse()
    inverse.flat[:: len(inverse) + 1] /= 2
    return _contracted(kernel, np.outer(alpha / 2 + u, alpha) - inverse.T, inputs)


def _gradient(model: GaussianProcess, root: Array, tau: Array, alpha: Array, u: Array) -> Array:
    """Under a fit whose weights have the covariance S = root rootᵀ, (K + T⁻¹)⁻¹ = T − TΦSΦᵀT."""
    kernel, points, phi = model.basis.kernel, model.basis.points, model.rows.X
    if model.basis.rows is not None:
        half = (phi @ root) * tau[:, None]
        G = np.outer(alpha / 2 + u, alpha) + (half @ half.T - np.diag(tau)) / 2
        return _contracted(kernel, G, model.inputs)

    # Here K = CM⁻¹Cᵀ, with C = k(X, Z) and M = k(Z, Z) = LLᵀ. Only GΦ is needed, run by run.
    to_points = linalg.lapack.dtrtri(model.basis.lower, lower=True)[0]
    cov, alpha_phi, u_phi = root @ root.T, alpha @ phi, u @ phi
    gradient, phi_G_phi = np.zeros(kernel.n_dims), np.zeros_like(cov)
    for rows in row_slices(len(phi), len(points), LARGE_BLOCK_CELLS):
        G_phi = np.outer(alpha[rows] + u[rows], alpha_phi) + np.outer(alpha[rows], u_phi)
        G_phi = (G_phi - tau[rows, None] * (phi[rows] @ cov)) / 2
        phi_G_phi += phi[rows].T @ G_phi
        gradient += 2 * _contracted(kernel, G_phi @ to_points, model.inputs[rows], points)
    return gradient - _contracted(kernel, to_points.T @ phi_G_phi @ to_points, points)


def _contracted(kernel: Kernel, G: Array, *inputs: Array) -> Array:
    """Σᵢⱼ Gᵢⱼ ∂k(xᵢ, xⱼ)/∂θ, by central differences.

    scikit-learn's own derivatives are only of k(X, X), and fill a matrix for every parameter.
    """
    theta, moved, found = kernel.theta, clone(kernel), []
    for step in _STEP * np.eye(len(theta)):
        moved.theta = theta + step
        change = moved(*inputs)
        moved.theta = theta - step
        change -= moved(*inputs)
        found.append(np.einsum("ij,ij", G, change))
    return np.array(found) / (2 * _STEP)
