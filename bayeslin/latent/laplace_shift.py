"""A Laplace fit's estimate of its own error: how far the posterior's mean lies from its mode.

The Gaussian N(mode, S) leaves out the log density's third derivatives. To their order,

    mean − mode = ½ S g,    gᵢ = Σⱼₖ (∂³ ln f / ∂wᵢ∂wⱼ∂wₖ) Sⱼₖ.

With one score to a row, the likelihood's part of g is Σₙ ℓₙ‴ vₙ φₙ, where vₙ = φₙᵀSφₙ.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin.data.design import Design
from bayeslin.data.products import Scorer, SparseScoreCovariance, sums_with_one
from bayeslin.data.rows import Rows
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.latent.solvers import many_classes
from bayeslin.latent.solvers.blocked import BlockedSolver
from bayeslin.likelihoods.base import Likelihood

M = TypeVar("M", bound=BlockedSolver)

# In posterior sds.
LARGE_SHIFT = 1.0
_SAMPLED_ROWS = 8192
_SAMPLED_ROWS_PER_WEIGHT = 100
# From this many weights, the scores' variances would take longer than the fit's own Hessians.
_MANY_WEIGHTS = 128


def whitened_offset(
    model: BlockedSolver, q: GaussianPosterior, sample: BlockedSolver | None = None
) -> Array:
    """The z for which the posterior's mean is about `q.centre + q.root @ z`.

    `q` is the Laplace fit, and `sample` any `representative_sample`. No parameter's shift, in sds,
    is larger than the length of z.
    """
    if sample is not None:
        offset = _offset(sample, q)
        if np.linalg.norm(offset) < LARGE_SHIFT / 2:
            return offset
    return _offset(model, q)


def _offset(model: BlockedSolver, q: GaussianPosterior) -> Array:
    g = _likelihood_third_order(model, q) + model.prior_third_order(q.centre, q.root)
    return g @ q.root / 2


def _likelihood_third_order(model: BlockedSolver, q: GaussianPosterior) -> Array:
    if model.small is not None:
        likelihood, phi, t, counts, _ = model.small
        spread = q.root.T.dot(phi.T)
        third = likelihood.third_derivative(model.small.scores(q.centre), t)
        return phi.T.dot(counts * third * np.einsum("jn,jn->n", spread, spread))
    if many_classes.has_many_classes(model):
        return many_classes.third_order(model, q.centre, q.root)
    standardiser, rows = model.standardiser, model.rows
    scores = standardiser.scorer(q.centre)
    is_large = model.size >= _MANY_WEIGHTS and model.row_scores == 1 and not rows.is_sparse
    covariance = _by_triangle(model.design, q.root) if is_large else model.score_covariance(q.root)
    by_pairs = isinstance(covariance, SparseScoreCovariance)
    made = model.row_scores * (16 * model.row_scores if by_pairs else max(model.size, 16))
    sums = partial(_third_order_sums, model.design, model.likelihood, scores, covariance)
    # Each block reads the whole root, so it should not be of a few rows only.
    least = 256 if is_large else min(model.design.width // 32, 256) + 1
    return standardiser.on_design(rows.total(sums, 4 * BLOCK_CELLS, made, least)[0]).ravel()


def _third_order_sums(
    design: Design,
    likelihood: Likelihood,
    scores: Scorer,
    covariance: Callable[[Array], Array],
    block: Rows,
) -> tuple[Array]:
    u = design.moved_features(block.X)
    terms = likelihood.third_order(block.add_offset(scores(u)), block.labels, covariance(u))
    return (sums_with_one(u, block.weights * terms.T),)


def _by_triangle(design: Design, root: Array) -> Callable[[Array], Array]:
    """The scores' variances for half the work, since Laplace's root is triangular."""
    standardiser, root = design.standardiser, np.asfortranarray(root)

    def variance(u: Array) -> Array:
        phi = standardiser.on_design(np.column_stack([np.ones(len(u)), u]))
        spread = linalg.blas.dtrmm(1.0, root, phi.T, trans_a=True, overwrite_b=True).T
        return np.vecdot(spread, spread)[:, None, None]

    return variance


def representative_sample(model: M, q: GaussianPosterior) -> M | None:
    """The model on a few of many rows, if those few can stand for all of them.

    A large shift comes from a direction that few rows inform, as a rare level's does. A subsample
    misses those rows or overweights them, and then its curvature there is far from that of all the
    rows, which `q` holds. So it must be within a factor of two in every direction.
    """
    rows, count = len(model.rows), max(_SAMPLED_ROWS, _SAMPLED_ROWS_PER_WEIGHT * model.size)
    if count > rows / 4:
        return None
    sample = replace(model, rows=model.rows.subsample(count))
    # Where q is a standard normal, the curvatures of the rows and of the prior add up to I.
    exact = np.eye(model.size) - q.root.T @ model.expand_prior(q.centre).precision @ q.root
    sampled = q.root.T @ sample.expand_likelihood(q.centre).precision @ q.root
    try:
        for one, other in ((sampled, exact), (exact, sampled)):
            margin = 2 * one - other
            # Where no row says anything, both are zero to within rounding.
            margin[np.diag_indices_from(margin)] += 1e-8
            linalg.cholesky(margin.T, overwrite_a=True)
    except linalg.LinAlgError:
        return None
    return sample
