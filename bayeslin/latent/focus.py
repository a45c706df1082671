"""EP for only the rows that need it, so that tall, sparse and Dask tables get it in one pass.

Where a row's score is nearly certain, its EP site is Laplace's quadratic, tilted by ℓ‴v/2. Those
are summed once, into a Gaussian that takes the prior's place. A row is picked for EP with a chance
in proportion to how far its likelihood strays from its quadratic, and then stands for the rows
like it that were passed over. Only what EP adds to their sum is left to chance.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.data.products import sums_with_one
from bayeslin.data.rows import Rows
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, Mode
from bayeslin.latent.sites import LinearScores
from bayeslin.latent.solvers.blocked import BlockedSolver
from bayeslin.likelihoods.base import Likelihood

# Up to so many rows, all are picked.
FEW_ROWS = 2000
# A row that could move the fit by this many sds is always picked.
_ALWAYS = 1e-3
# How many sds from its mode a score is tried.
_REACH = 2.5


def focused(
    model: BlockedSolver, every_row: bool = False, mode: Mode | None = None
) -> LinearScores:
    """The picked rows, and a Gaussian for the prior and all the others."""
    mode, standardiser = mode or model.quick_mode(), model.standardiser
    root = gaussian_at(mode, model.names)[0].root
    scores, covariance = standardiser.scorer(mode.point), model.score_covariance(root)
    likelihood, every_row = model.likelihood, every_row or len(model.rows) <= FEW_ROWS

    def pick(block: Rows, u: Any) -> tuple[list[Rows], Array]:
        """The block's picked rows, and the gradient of the tilts that they do not stand for."""
        mean, cov = block.add_offset(scores(u)), covariance(u)
        need = block.weights * _remainder(likelihood, mean, cov, block.labels)
        chances = np.ones(len(block)) if every_row else np.minimum(need / _ALWAYS, 1.0)
        # Evenly along the running total, from a start that differs between blocks.
        passed = np.floor(np.cumsum(np.append(1e6 * mean.sum() % 1, chances * (chances < 1))))
        picked = np.flatnonzero((np.diff(passed) > 0) | (chances == 1))
        few = block.take(picked)
        few = replace(few, weights=few.weights / chances[picked])
        weights = block.weights.copy()
        weights[picked] -= few.weights
        tilts = likelihood.third_order(mean, block.labels, cov).T / 2
        return [few], sums_with_one(u, weights * tilts)  # Adding lists joins them.

    made = model.row_scores * max(model.size, 16)
    pieces, tilt = model.total(pick, made, min(model.design.width, 256))
    few = replace(model, rows=Rows.joined(pieces + model.prior_rows()))

    own = few.expand_likelihood(mode.point)
    value, precision = mode.expansion.value - own.value, mode.expansion.precision - own.precision
    gradient = mode.expansion.gradient - own.gradient + standardiser.on_design(tilt).ravel()
    return LinearScores(few, Expansion(value, gradient, precision).moved(-mode.point), mode.point)


def _remainder(likelihood: Likelihood, mean: Array, cov: Array, labels: Array) -> Array:
    """How far ln p(t | a) strays from its quadratic, scaled to be |ℓ‴|v^(3/2) / 2 for a small v."""
    value, slope, curvature = likelihood.expand(mean, labels)
    largest = np.zeros(len(mean))
    for j in range(mean.shape[1]):
        step = _REACH * cov[:, j] / np.sqrt(np.maximum(cov[:, j, [j]], 1e-300))
        linear = np.einsum("nm,nm->n", slope, step)
        even = value - np.einsum("nm,nmk,nk->n", step, curvature, step) / 2
        for sign in (1, -1):
            true = likelihood.log_likelihood(mean + sign * step, labels)
            largest = np.maximum(largest, abs(true - even - sign * linear))
    return 3 * largest / _REACH**3
