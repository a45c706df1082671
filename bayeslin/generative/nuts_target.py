"""Generative classifiers in the form that NUTS samples, up to a constant.

The data enter through their sums, so a step costs the same however many rows there are. Compiling
takes time in proportion to the graph's operations, so these are few, and mostly on flat vectors.

Each of `_LOG_JOINTS` adds a likelihood, a prior and the Jacobian of θ. In them, `theta()` is all
of a submodel's coordinates, and `theta(j)` is coordinate j of each of its groups.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import clone_replace, graph_inputs, graph_replace
from pytensor.tensor import TensorVariable
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.generative.families import catalogue, conjugate
from bayeslin.generative.families.wishart import GaussianLikelihood
from bayeslin.generative.model import GenerativeModel, Submodel
from bayeslin.inference.model import Target
from bayeslin.inference.posterior import GaussianPosterior

# Up to this many coordinates, one dense matrix undoes the whitening faster than its blocks do.
DENSE_COORDINATES = 600
# Separate covariances share a block-diagonal matrix of up to this many rows.
JOINED_ROWS = 128

Pick = Callable[..., TensorVariable]


def target(description: GenerativeModel, whitening: Sequence[GaussianPosterior]) -> Target:
    z = pt.dvector()
    log_joint = _log_joint(description.submodels, _unwhitened(whitening, z))
    # Every array of floats in the graph becomes data, so that other rows reuse what was compiled.
    leaves = (leaf for leaf in graph_inputs([log_joint]) if leaf is not z)
    arrays = [leaf for leaf in leaves if leaf.dtype == "float64" and leaf.ndim]
    data = {f"array{i}": np.ascontiguousarray(array.data) for i, array in enumerate(arrays)}

    def build(values: Mapping[str, Array]) -> pm.Model:
        with pm.Model(model=None) as whitened:
            inputs = {a: pm.Data(name, values[name]) for a, name in zip(arrays, data, strict=True)}
            of_data = clone_replace(log_joint, inputs, rebuild_strict=False)
            free = pm.Flat("z", shape=description.size)
            pm.Potential("log_posterior", graph_replace(of_data, {z: free}))
        return whitened

    layout = tuple((_kind(each), each.part.shape) for each in description.submodels)
    return Target((layout, tuple(array.shape for array in data.values())), build, data)


def _unwhitened(whitening: Sequence[GaussianPosterior], z: TensorVariable) -> TensorVariable:
    centre = np.concatenate([gaussian.centre for gaussian in whitening])
    if len(centre) <= DENSE_COORDINATES:
        return centre + pt.dot(linalg.block_diag(*(gaussian.root for gaussian in whitening)), z)
    moves, start = [], 0
    for size, alike in groupby(whitening, lambda gaussian: len(gaussian.centre)):
        roots = np.array([gaussian.root for gaussian in alike])
        own = z[start : start + len(roots) * size].reshape((len(roots), size))
        moves.append((roots * own[:, None, :]).sum(axis=-1).ravel())
        start += len(roots) * size
    return centre + pt.concatenate(moves)


def _log_joint(submodels: Sequence[Any], theta: TensorVariable) -> TensorVariable:
    start, terms = 0, []
    while submodels:
        first, is_gaussian = submodels[0], _kind(submodels[0]) is GaussianLikelihood
        # Gaussian classes come last, and are taken as many together as `JOINED_ROWS` allows.
        count = max(JOINED_ROWS // first.likelihood.size, 1) if is_gaussian else 1
        taken, submodels = submodels[:count], submodels[count:]
        stop = start + len(taken) * first.part.size
        if is_gaussian:
            terms.append(_gaussians(theta[start:stop], taken))
        else:
            pick = partial(_pick, theta, start, stop, first.part.shape[1])
            terms.append(_LOG_JOINTS[_kind(first)](pick, first.likelihood, first.prior))
        start = stop
    return sum(terms)


def _kind(submodel: Submodel) -> type:
    """The type of the likelihood or, where that serves several families, of its family."""
    return type(getattr(submodel.likelihood, "family", submodel.likelihood))


def _pick(theta: Any, start: int, stop: int, size: int, j: int | None = None) -> TensorVariable:
    return theta[start:stop] if j is None else theta[start + j : stop : size]


def _by_group(flat: TensorVariable, like: Array) -> TensorVariable:
    return flat if like.shape[1] == 1 else flat.reshape(like.shape).sum(axis=1)


def _shares(theta: Pick, data: Any, prior: Any) -> TensorVariable:
    # Each ln pₗ counts once per row, α − 1 times in the prior and once in the Jacobian.
    powers = data.counts + (prior.counts - 1) + 1
    log_first = -pt.log1p(_by_group(pt.exp(theta()), powers[:, 1:]))
    return (powers[:, 1:].ravel() * theta()).sum() + (powers.sum(axis=1) * log_first).sum()


def _gamma_priors(theta: Pick, prior: Any) -> TensorVariable:
    return (prior.shape.ravel() * theta() - prior.rate.ravel() * pt.exp(theta())).sum()


def _rate(theta: Pick, data: Any, prior: Any) -> TensorVariable:
    # The likelihood r^events exp(−r exposure) has the prior's own form.
    return _gamma_priors(theta, data) + _gamma_priors(theta, prior)


def _normal(theta: Pick, data: Any, prior: Any) -> TensorVariable:
    mean, log_sd = theta(0), theta(1)
    gaps = data.kappa * (mean - data.centre) ** 2 + prior.kappa * (mean - prior.centre) ** 2
    # 1/σ comes once per row, once for the mean and df + 2 times for σ², less 2 for the Jacobian.
    power = data.kappa + 1 + (prior.df + 2) - 2
    return (-power * log_sd - (data.scale + prior.scale + gaps) * pt.exp(-2 * log_sd) / 2).sum()


def _gaussians(theta: TensorVariable, submodels: Sequence[Any]) -> TensorVariable:
    """Several covariances at once, with the T of each Σ⁻¹ = TᵀT along one diagonal."""
    (classes, d), count = submodels[0].likelihood.centre.shape, len(submodels)
    starts = submodels[0].part.size * np.arange(count)
    log_diagonal = theta[np.add.outer(starts, classes * d + np.arange(d)).ravel()]
    places = np.zeros((d, d), dtype=int)
    places[np.tril_indices(d, -1)] = (classes + 1) * d + np.arange(d * (d - 1) // 2)
    below = _gather(theta, linalg.block_diag(*(start + places for start in starts)))
    T = pt.exp(log_diagonal) * np.eye(count * d) + below * np.kron(np.eye(count), np.tri(d, k=-1))

    powers, slopes, offsets = [], [], []
    for data, prior in ((each.likelihood, each.prior) for each in submodels):
        # |T| comes once per row and per mean. Bartlett's χ² give the prior's powers of Tᵢᵢ.
        powers.append(data.kappa.sum() + classes + prior.df - np.arange(d)[::-1])
        # The exponent is −½ |TG|², where G's columns are a root of the scatter and the prior's
        # scale, then each mean's weighted gap from its rows' mean and from the prior's.
        weights = np.sqrt(np.concatenate([data.kappa, prior.kappa]))
        slopes.append(np.tile(np.concatenate([np.zeros(d), weights]), (d, 1)))
        centres = np.vstack([data.centre, prior.centre]).T * weights
        offsets.append(np.hstack([np.linalg.cholesky(data.scale + prior.scale), centres]))
    means = np.arange(classes * d).reshape(classes, d).T
    means = np.hstack([np.zeros((d, d), dtype=int), means, means])
    G = np.vstack(slopes) * _gather(theta, np.vstack([start + means for start in starts]))
    white = T @ (G - np.vstack(offsets))
    return (np.concatenate(powers) * log_diagonal).sum() - (white**2).sum() / 2


def _gather(theta: TensorVariable, places: Array) -> TensorVariable:
    return theta[places.ravel()].reshape(places.shape)


def _gamma(theta: Pick, data: Any, prior: Any) -> TensorVariable:
    shape, log_rate, (log_x, x) = pt.exp(theta(0)), theta(0) - theta(1), data.average.T
    each = shape * log_rate - pt.gammaln(shape) + (shape - 1) * log_x - pt.exp(log_rate) * x
    return (data.count * each).sum() + _gamma_priors(theta, prior)


def _chi_squared(theta: Pick, data: Any, prior: Any) -> TensorVariable:
    half = pt.exp(theta()) / 2
    each = (half - 1) * data.average[:, 0] - half * np.log(2) - pt.gammaln(half)
    return (data.count * each).sum() + _gamma_priors(theta, prior)


def _inverse_gaussian(theta: Pick, data: Any, prior: Any) -> TensorVariable:
    shape, mean, (x, reciprocal) = pt.exp(theta(0)), pt.exp(theta(1)), data.average.T
    each = (theta(0) + theta(1) - shape * (x / mean - 2 + mean * reciprocal)) / 2
    return (data.count * each).sum() + _gamma_priors(theta, prior)


def _dirichlet(theta: Pick, data: Any, prior: Any) -> TensorVariable:
    alpha = pt.exp(theta())
    own = _by_group((alpha - 1) * data.average.ravel() - pt.gammaln(alpha), data.average)
    each = own + pt.gammaln(_by_group(alpha, data.average))
    return (data.count * each).sum() + _gamma_priors(theta, prior)


def log_sphere_constant(squared_length: TensorVariable, size: TensorVariable) -> TensorVariable:
    """ln of the von Mises–Fisher density's constant, κ^ν / (2π)^(ν + 1) I_ν(κ), from κ²."""
    # The small term gives κ a gradient at the origin, where samplers like to begin.
    order, kappa = pt.cast(size, "float64") / 2 - 1, pt.sqrt(squared_length + 1e-12)
    log_bessel = pt.log(pt.ive(order, kappa)) + kappa
    return order * pt.log(kappa) - (order + 1) * np.log(2 * np.pi) - log_bessel


def _direction(theta: Pick, data: Any, prior: Any) -> TensorVariable:
    constants = log_sphere_constant(_by_group(theta() ** 2, data.average), data.average.shape[1])
    along = (data.count[:, None] * data.average).ravel() * theta()
    gaps = (theta() - prior.centre.ravel()) / prior.spread.ravel()
    return (data.count * constants).sum() + (along - gaps**2 / 2).sum()


_LOG_JOINTS: dict[type, Callable[..., TensorVariable]] = {
    conjugate.DirichletDistribution: _shares,
    conjugate.GammaDistribution: _rate,
    conjugate.NormalGammaDistribution: _normal,
    catalogue.Gamma: _gamma,
    catalogue.ChiSquared: _chi_squared,
    catalogue.InverseGaussian: _inverse_gaussian,
    catalogue.Beta: _dirichlet,
    catalogue.Dirichlet: _dirichlet,
    catalogue.VonMises: _direction,
    catalogue.VonMisesFisher: _direction,
}
