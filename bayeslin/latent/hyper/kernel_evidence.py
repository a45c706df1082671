"""The evidence of a kernel by Laplace or by EP, with its exact gradient in the kernel's `theta`.

Either method replaces the likelihood by sites of precisions T. Then d ln Z = Σᵢⱼ Gᵢⱼ dKᵢⱼ, where

    G = ½ (ααᵀ − (K + T⁻¹)⁻¹) + ½ (uαᵀ + αuᵀ),

and Kα is the scores' mean. That is (6.91) and (6.94). The u is there because Laplace's T moves with
the mode. EP's evidence is stationary in its sites, so its u is zero.
"""

from functools import partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import linalg
from sklearn.gaussian_process.kernels import Kernel

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin._util.progress import advance
from bayeslin.inference.ep import propagate
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, newton
from bayeslin.latent.process import GaussianProcess
from bayeslin.latent.terms.kernel.basis import not_a_covariance

# Up to this many derivatives of the kernel are taken at once, and more in tiles of rows.
_MOST_DERIVATIVES, _TILE = 4 * LARGE_BLOCK_CELLS, 256
_MAX_FACTORS, _STEPS_PER_FACTOR, _TOLERANCE = 100, 6, 1e-6


class Evidence(NamedTuple):
    value: float
    gradient: Array
    # Where the next evaluation may start: EP's sites, or the scores at Laplace's mode.
    state: Array


# Each takes the model, the kernel to put in it, any inducing points, and an earlier `state`.


def ep_evidence(
    model: GaussianProcess, kernel: Kernel, inducing: Array | None, sites: Array | None
) -> Evidence:
    model = model.with_kernel(kernel, inducing)
    ep = propagate(model.latent_gaussian(), sites)
    tau, nu = model.rows.weights * ep.sites
    alpha = nu - tau * ep.q.mean
    gradient = _gradient(model, ep.q.posterior.root, tau, alpha, np.zeros_like(alpha))
    return Evidence(ep.log_evidence, gradient, ep.sites)


def laplace_evidence(
    model: GaussianProcess, kernel: Kernel, inducing: Array | None, scores: Array | None
) -> Evidence:
    if inducing is None:
        return _laplace_on_scores(model, kernel, scores)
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


# NumPy and SciPy each have a BLAS, whose threads fight if they take turns. So all is SciPy's.
_times = partial(linalg.blas.dsymv, 1.0, lower=True)


class _Factored(NamedTuple):
    """The `Precision` K + KTK of α, at one point, where the gradient is K times `residual`.

    `root` is √T, and `lower` the Cholesky factor of B = I + √T K √T. Unlike K, B is well
    conditioned, even where rows repeat.
    """

    lower: Array
    root: Array
    residual: Array

    def solve(self, gradient: Array) -> Array:
        """Newton's step (6.83), by Woodbury's identity (C.7)."""
        solved = linalg.lapack.dpotrs(self.lower, self.root * gradient, lower=True)[0]
        return self.residual - self.root * solved


def _laplace_on_scores(model: GaussianProcess, kernel: Kernel, start: Array | None) -> Evidence:
    """The same without features, as in §6.4.6. A step then costs a quarter as much, or less."""
    K, likelihood, labels = kernel(model.inputs).T, model.likelihood, model.rows.labels

    def expand(alpha: Array) -> Expansion:
        scores = _times(K, alpha)
        values, slopes, _ = model.rows.weights * likelihood.terms(scores, labels)
        value, residual = values.sum() - alpha @ scores / 2, slopes - alpha  # (6.80)
        return Expansion(value, _times(K, residual), _Factored(lower, root, residual))

    alpha, B = np.zeros(len(K)), np.empty_like(K, order="F")
    scores = alpha if start is None else start
    for factors in range(_MAX_FACTORS):
        advance(0, 1)
        _, slopes, tau = model.rows.weights * likelihood.terms(scores, labels)
        root = np.sqrt(tau)
        np.multiply(K, root, out=B)
        B *= root[:, None]
        B[np.diag_indices_from(B)] += 1
        lower, failed = linalg.lapack.dpotrf(B, lower=True, overwrite_a=True)
        if failed:
            raise not_a_covariance(kernel)
        if not factors:
            # From the scores under the last kernel, if that is better than from zero.
            pull = tau * scores + slopes
            warm = _Factored(lower, root, pull).solve(_times(K, pull))
            alpha = max(alpha, warm, key=lambda point: expand(point).value)
        # The factor is the dear part, so it serves for several steps.
        mode = newton(expand, alpha, _TOLERANCE, _STEPS_PER_FACTOR)
        alpha, scores, factored_at = mode.point, _times(K, mode.point), scores
        if abs(scores - factored_at).max() < _TOLERANCE * (1 + abs(scores).max()):
            break

    value = mode.expansion.value - np.log(np.diag(lower)).sum()  # (6.90)
    inverse = linalg.lapack.dpotri(lower, lower=True, overwrite_c=True)[0]
    # A score's variance is (1 − B⁻¹ₙₙ) / τ. Where τ underflows, so does the third derivative.
    third = model.rows.weights * likelihood.third_derivative(scores, labels)
    pull = (1 - np.diag(inverse)) * third / np.maximum(tau, 1e-300) / 2
    inverse *= root
    inverse *= root[:, None]  # The lower triangle of (K + T⁻¹)⁻¹.
    u = pull - _times(inverse, _times(K, pull))
    # dK is symmetric, so one triangle with half the diagonal counts as half the matrix.
    inverse[np.diag_indices_from(inverse)] /= 2
    G = np.outer(alpha / 2 + u, alpha) - inverse.T
    return Evidence(float(value), _contracted(kernel, model.inputs, G), scores)


def _gradient(model: GaussianProcess, root: Array, tau: Array, alpha: Array, u: Array) -> Array:
    """Under a fit whose weights have the covariance S = root rootᵀ, (K + T⁻¹)⁻¹ = T − TΦSΦᵀT."""
    kernel, points, phi = model.basis.kernel, model.basis.points, model.rows.X
    if model.basis.rows is not None:
        half = (phi @ root) * tau[:, None]
        G = np.outer(alpha / 2 + u, alpha) + (half @ half.T - np.diag(tau)) / 2
        return _contracted(kernel, model.inputs, G)

    # Here K = CM⁻¹Cᵀ, with C = k(X, Z) and M = k(Z, Z) = LLᵀ. Only GΦ is needed, run by run.
    to_points = linalg.lapack.dtrtri(model.basis.lower, lower=True)[0]
    cov, alpha_phi, u_phi = root @ root.T, alpha @ phi, u @ phi
    gradient, phi_G_phi = np.zeros(kernel.n_dims), np.zeros_like(cov)
    for rows in row_slices(len(phi), 1, max(len(points), _TILE)):
        G_phi = np.outer(alpha[rows] + u[rows], alpha_phi) + np.outer(alpha[rows], u_phi)
        G_phi = (G_phi - tau[rows, None] * (phi[rows] @ cov)) / 2
        phi_G_phi += phi[rows].T @ G_phi
        gradient += 2 * _contracted_across(kernel, model.inputs[rows], points, G_phi @ to_points)
    return gradient - _contracted(kernel, points, to_points.T @ phi_G_phi @ to_points)


def _contracted(kernel: Kernel, inputs: Array, G: Array) -> Array:
    """Σᵢⱼ Gᵢⱼ ∂k(xᵢ, xⱼ)/∂θ."""
    total = np.zeros(kernel.n_dims)
    tile = len(G) if G.size * len(total) <= _MOST_DERIVATIVES else _TILE
    for i, j in combinations_with_replacement(row_slices(len(G), 1, tile), 2):
        if i == j:
            derivatives = kernel(inputs[i], eval_gradient=True)[1]
            total += [np.einsum("ij,ij", G[i, i], own) for own in np.moveaxis(derivatives, 2, 0)]
        else:
            total += _contracted_across(kernel, inputs[i], inputs[j], G[i, j] + G[j, i].T)
    return total


def _contracted_across(kernel: Kernel, left: Array, right: Array, G: Array) -> Array:
    # scikit-learn differentiates only k(X, X), so the two sets are stacked.
    derivatives = kernel(np.vstack([left, right]), eval_gradient=True)[1]
    return np.tensordot(G, derivatives[: len(left), len(left) :])
