"""Generative classifiers in the form that NUTS samples, up to a constant.

The data enter through their sums, so a step costs the same however many rows there are. Each
function below adds a likelihood, a prior and the Jacobian of θ. None uses a conjugate update.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslin import families
from bayeslin.arrays import Array
from bayeslin.descriptions.generative import Generative, Piece
from bayeslin.families.conjugate import DirichletLaw, GammaLaw, NormalGammaLaw
from bayeslin.families.wishart import GaussianLikelihood
from bayeslin.posterior import GaussianPosterior
from bayeslin.twins import Target


def target(description: Generative, whitening: Sequence[GaussianPosterior]) -> Target:
    gaussians, data, layout = iter(whitening), {}, []
    for place, piece in enumerate(description.pieces):
        own = list(islice(gaussians, piece.part.shape[0]))
        arrays = {
            "z": {"centre": [g.centre for g in own], "root": [g.root for g in own]},
            "data": _numbers(piece.likelihood),
            "prior": _numbers(piece.prior),
        }
        for role, named in arrays.items():
            data |= {
                f"{role}{place}_{name}": np.array(v, float, ndmin=1) for name, v in named.items()
            }
        layout.append((_log_joint_of(piece), piece.part.shape))

    def build(arrays: Mapping[str, Array]) -> pm.Model:
        with pm.Model() as whitened:
            z, total, start = pm.Flat("z", shape=sum(g * p for _, (g, p) in layout)), 0.0, 0
            for place, (log_joint, (groups, size)) in enumerate(layout):
                map_, sums, prior = (_held(arrays, f"{r}{place}_") for r in ("z", "data", "prior"))
                own = z[start : start + groups * size].reshape((groups, 1, size))
                total += log_joint(map_.centre + (map_.root * own).sum(axis=-1), sums, prior)
                start += groups * size
            pm.Potential("log_posterior", total)
        return whitened

    return Target((tuple(layout), tuple(array.shape for array in data.values())), build, data)


def _numbers(kernel: Any) -> dict[str, Any]:
    values = {field.name: getattr(kernel, field.name) for field in fields(kernel)}
    return {name: value for name, value in values.items() if name != "family"}


def _held(arrays: Mapping[str, Array], prefix: str) -> SimpleNamespace:
    return SimpleNamespace(
        **{
            name.removeprefix(prefix): pt.specify_shape(pm.Data(name, array), array.shape)
            for name, array in arrays.items()
            if name.startswith(prefix)
        }
    )


def _shares(theta: Any, data: Any, prior: Any) -> Any:
    logits = pt.concatenate([pt.zeros_like(theta[:, :1]), theta], axis=1)
    log_p = logits - pt.logsumexp(logits, axis=1, keepdims=True)
    return (data.counts * log_p + (prior.counts - 1) * log_p + log_p).sum()


def _gamma_priors(theta: Any, prior: Any) -> Any:
    return ((prior.shape - 1) * theta - prior.rate * pt.exp(theta) + theta).sum()


def _rate(theta: Any, data: Any, prior: Any) -> Any:
    return (data.shape * theta - data.rate * pt.exp(theta)).sum() + _gamma_priors(theta, prior)


def _normal(theta: Any, data: Any, prior: Any) -> Any:
    mean, log_variance = theta[:, 0], 2 * theta[:, 1]
    variance = pt.exp(log_variance)
    squares = data.scale + data.kappa * (data.centre - mean) ** 2
    likelihood = -(data.kappa * log_variance + squares / variance) / 2
    of_mean = -(log_variance + prior.kappa * (mean - prior.centre) ** 2 / variance) / 2
    of_variance = -(prior.df / 2 + 1) * log_variance - prior.scale / 2 / variance
    return (likelihood + of_mean + of_variance + log_variance).sum()


def _gaussians(theta: Any, data: Any, prior: Any) -> Any:
    classes, d = data.centre.type.shape
    means = theta[0, : classes * d].reshape((classes, d))
    log_sd = theta[0, classes * d : (classes + 1) * d]
    z = pt.zeros((d, d))[np.tril_indices(d, -1)].set(theta[0, (classes + 1) * d :])
    # Row i of L spends its length σᵢ from left to right, a share tanh z of what is left each time.
    log_left = log_sd[:, None] - pt.log(pt.cosh(z)) @ np.triu(np.ones((d, d)), 1)
    lower = pt.exp(log_left) * (pt.tanh(z) + np.eye(d))
    log_diagonal = (log_left * np.eye(d)).sum(axis=1)

    gaps = pt.concatenate(
        [
            pt.sqrt(data.kappa)[:, None] * (means - data.centre),
            pt.sqrt(prior.kappa)[:, None] * (means - prior.centre),
        ]
    )
    inverse = pt.linalg.solve_triangular(lower, np.eye(d), lower=True, check_finite=False)
    trace = ((inverse @ (data.scale + prior.scale + gaps.T @ gaps)) * inverse).sum()
    power = data.kappa.sum() + classes + prior.df[0] + d + 1
    # |∂Σ/∂L| is 2ᵈ ∏ Lᵢᵢ^(d − i), and |∂L/∂θ| the product of all the lengths left.
    jacobian = ((d - np.arange(d)) * log_diagonal).sum() + (log_left * np.tri(d)).sum()
    return -power * log_diagonal.sum() - trace / 2 + jacobian


def _gamma(theta: Any, data: Any, prior: Any) -> Any:
    shape, rate = pt.exp(theta[:, 0]), pt.exp(theta[:, 0] - theta[:, 1])
    log_x, x = data.average[:, 0], data.average[:, 1]
    each = shape * pt.log(rate) - pt.gammaln(shape) + (shape - 1) * log_x - rate * x
    return (data.count * each).sum() + _gamma_priors(theta, prior)


def _chi_squared(theta: Any, data: Any, prior: Any) -> Any:
    half = pt.exp(theta[:, 0]) / 2
    each = (half - 1) * data.average[:, 0] - half * np.log(2) - pt.gammaln(half)
    return (data.count * each).sum() + _gamma_priors(theta, prior)


def _inverse_gaussian(theta: Any, data: Any, prior: Any) -> Any:
    shape, mean = pt.exp(theta[:, 0]), pt.exp(theta[:, 1])
    misfit = data.average[:, 0] / mean - 2 + mean * data.average[:, 1]
    each = (pt.log(shape * mean) - shape * misfit) / 2
    return (data.count * each).sum() + _gamma_priors(theta, prior)


def _dirichlet(theta: Any, data: Any, prior: Any) -> Any:
    alpha = pt.exp(theta)
    each = pt.gammaln(alpha.sum(axis=1)) + ((alpha - 1) * data.average - pt.gammaln(alpha)).sum(
        axis=1
    )
    return (data.count * each).sum() + _gamma_priors(theta, prior)


def log_sphere_constant(natural: Any, size: int) -> Any:
    """ln of the von Mises–Fisher density's constant, κ^ν / (2π)^(ν + 1) I_ν(κ)."""
    # The small term gives κ a gradient at the origin, where samplers like to begin.
    order, kappa = size / 2 - 1, pt.sqrt((natural**2).sum(axis=-1) + 1e-12)
    log_bessel = pt.log(pt.ive(np.float64(order), kappa)) + kappa
    return order * pt.log(kappa) - size / 2 * np.log(2 * np.pi) - log_bessel


def _direction(theta: Any, data: Any, prior: Any) -> Any:
    each = (theta * data.average).sum(axis=1) + log_sphere_constant(
        theta, data.average.type.shape[1]
    )
    return (data.count * each).sum() - (((theta - prior.centre) / prior.spread) ** 2).sum() / 2


# By the type of the likelihood or, where that is general, of its family.
_LOG_JOINTS: dict[type, Callable[[Any, Any, Any], Any]] = {
    DirichletLaw: _shares,
    GammaLaw: _rate,
    NormalGammaLaw: _normal,
    GaussianLikelihood: _gaussians,
    families.Gamma: _gamma,
    families.ChiSquared: _chi_squared,
    families.InverseGaussian: _inverse_gaussian,
    families.Beta: _dirichlet,
    families.Dirichlet: _dirichlet,
    families.VonMises: _direction,
    families.VonMisesFisher: _direction,
}


def _log_joint_of(piece: Piece) -> Callable[[Any, Any, Any], Any]:
    return _LOG_JOINTS[type(getattr(piece.likelihood, "family", piece.likelihood))]
