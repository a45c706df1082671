"""Gaussian process classification in PyMC, with scikit-learn's kernels written again."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.gp import cov
from sklearn.gaussian_process import kernels

from bayeslin._util.arrays import Array
from bayeslin.inference.model import Target
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.latent.process import GaussianProcess
from bayeslin.latent.twin import Build, count_repeats
from bayeslin.likelihoods.twin_links import LINKS

_MATERNS = {0.5: cov.Matern12, 1.5: cov.Matern32, 2.5: cov.Matern52, np.inf: cov.ExpQuad}


def covariance(kernel: kernels.Kernel, centre: Array) -> cov.BaseCovariance:
    """By exact type, since a subclass may compute anything. `centre` is amid the rows."""
    columns = len(centre)
    match type(kernel):
        case kernels.Sum:
            return covariance(kernel.k1, centre) + covariance(kernel.k2, centre)
        case kernels.Product:
            return covariance(kernel.k1, centre) * covariance(kernel.k2, centre)
        case kernels.Exponentiation:
            # PyMC takes powers only of covariances that read the columns.
            base = covariance(kernel.kernel, centre) * cov.ExpQuad(columns, ls=np.inf)
            return base ** np.float64(kernel.exponent)
        case kernels.ConstantKernel:
            return cov.Constant(_double(kernel.constant_value))
        case kernels.WhiteKernel:
            return cov.WhiteNoise(_double(np.sqrt(kernel.noise_level)))
        case kernels.DotProduct:
            return cov.Linear(columns, c=0) + cov.Constant(_double(kernel.sigma_0**2))
    # PyMC expands the squared distance, which loses its digits on a column far from zero.
    return cov.WarpedInput(columns, _stationary(kernel, columns), pt.sub, _double(centre))


def _stationary(kernel: kernels.Kernel, columns: int) -> cov.Covariance:
    match type(kernel):
        case kernels.RBF:
            return cov.ExpQuad(columns, ls=_double(kernel.length_scale))
        case kernels.Matern if kernel.nu in _MATERNS:
            return _MATERNS[kernel.nu](columns, ls=_double(kernel.length_scale))
        case kernels.RationalQuadratic:
            return cov.RatQuad(columns, _double(kernel.alpha), ls=_double(kernel.length_scale))
        case kernels.ExpSineSquared if columns == 1:
            return cov.Periodic(1, _double(kernel.periodicity), ls=_double(kernel.length_scale / 2))
    raise ValueError(
        f"PyMC has no counterpart of the kernel {kernel!r}. Use RBF, Matern with nu of 0.5, 1.5 or "
        "2.5, RationalQuadratic, DotProduct, ConstantKernel, WhiteKernel or, on one column, "
        "ExpSineSquared."
    )


def _double(value: float | Array) -> Array:
    # PyTensor would hold a literal such as 2.5 in single precision.
    return np.asarray(value, dtype=float)


def model(description: GaussianProcess) -> pm.Model:
    """A `pm.gp.Latent` over the rows' scores "f", or over the inducing points' scores "u"."""
    basis, rows, inputs = description.basis, description.rows, description.inputs
    kernel, link = covariance(basis.kernel, inputs.mean(0)), LINKS[type(description.likelihood)]
    process, jitter = pm.gp.Latent(cov_func=kernel), _double(basis.jitter)
    with pm.Model(coords={"row": description.term.positions}, model=None) as twin:
        if basis.rows is not None:
            f = process.prior("f", X=inputs, jitter=jitter, dims="row")
        else:
            twin.add_coord("point", np.arange(len(basis.points)))
            u = process.prior("u", X=basis.points, jitter=jitter, dims="point")
            at_points = kernel(basis.points) + jitter * np.eye(len(basis.points))
            mean = kernel(inputs, basis.points) @ pt.linalg.solve(at_points, u, assume_a="pos")
            f = pm.Deterministic("f", mean, dims="row")
        link.observe(f, rows.labels)
        count_repeats(rows.weights, link.log_likelihood(f, rows.labels))
    return twin


def target(description: GaussianProcess, whitening: Sequence[GaussianPosterior]) -> Target:
    """The same posterior up to a constant. The kernel is fixed, so its factor is taken once."""
    (gaussian,), link = whitening, LINKS[type(description.likelihood)]
    data = {
        "centre": gaussian.centre,
        "root": gaussian.root,
        "phi": description.rows.X.T,
        "labels": description.rows.labels,
        "weights": description.rows.weights,
    }

    def log_density(z: Any, held: Mapping[str, Any]) -> Any:
        rotated = held["centre"] + held["root"] @ z
        rows = held["phi"], held["labels"], held["weights"]
        return link.total(rotated[None], *rows) - (rotated**2).sum() / 2

    key: tuple[object, ...] = ("process", type(link), description.size)
    return Target(key, Build(log_density, description.size), data)
