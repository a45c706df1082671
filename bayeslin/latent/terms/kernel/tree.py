"""A Gaussian process fit's tree: the rows' scores `f`, and the twin's free variable."""

from typing import cast

import numpy as np
from scipy import linalg, stats

from bayeslin._util.arrays import Array
from bayeslin.inference.tree import (
    Contents,
    TreeVariable,
)
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.terms.kernel.basis import KernelBasis
from bayeslin.latent.terms.kernel.term import KernelTerm


def jitter_for(basis: KernelBasis) -> float:
    """What the twin adds to each variance, since PyMC's Cholesky factorisation does not pivot."""
    return 1e-10 * float(basis.lower[0, 0]) ** 2


def variables(
    fit: LatentPredictor, z: Array, tree: Contents, rng: np.random.Generator
) -> dict[str, Array]:
    term = cast(KernelTerm, fit.term)
    basis = term.basis
    f = term.report(z)
    tree.coords["row"] = term.positions
    if basis.rows is not None:
        name, dim, rotated = "f_rotated_", "row", _rotated(basis, term.inputs, f, rng)
    else:
        name, dim = "u_rotated_", "point"
        rotated = _rotated(basis, basis.points, z @ basis.lower.T, rng)
    tree.groups["posterior"] = {"f": TreeVariable(("row",), f), name: TreeVariable((dim,), rotated)}
    return {name: stats.norm.logpdf(rotated).sum(axis=1)}


def _rotated(basis: KernelBasis, points: Array, scores: Array, rng: np.random.Generator) -> Array:
    """The twin's standard normal variable, for draws of the scores at these points."""
    jitter = jitter_for(basis)
    lower = linalg.cholesky(basis.kernel(points) + jitter * np.eye(len(points)), lower=True)
    jittered = scores + np.sqrt(jitter) * rng.standard_normal(scores.shape)
    return linalg.solve_triangular(lower, jittered.T, lower=True).T
