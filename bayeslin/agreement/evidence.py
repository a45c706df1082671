"""The true evidence, by importance sampling from a proposal fitted to NUTS's draws."""

from functools import singledispatch

import numpy as np
from scipy.linalg import LinAlgError

from bayeslin.agreement.importance import MAX_PARETO_K, WeightedDraws, affordable_draws, draw
from bayeslin.agreement.proposals import Proposal
from bayeslin.arrays import Seed, generator, row_slices
from bayeslin.descriptions.base import Description
from bayeslin.descriptions.generative import Factor
from bayeslin.descriptions.regression import Regression
from bayeslin.posterior import SampledPosterior

# A mean ratio needs fewer draws than a verdict: these hold its error to a tenth.
MIN_ESS = 100
MAX_FACTORS = 250
_FACTOR_DRAWS = 2000


def true_log_evidence(
    description: Description, draws: SampledPosterior, seed: Seed
) -> tuple[float, float] | None:
    """The ln evidence and its standard error, or None where the weights cannot be trusted.

    `draws` are in working coordinates. Independent factors are integrated one by one, since the
    weights' variance would multiply over them.
    """
    factors, rng = description.factors(), generator(seed)
    if len(factors) > MAX_FACTORS:
        return None
    ends = np.cumsum([len(factor.names) for factor in factors])
    estimates = []
    for factor, points in zip(factors, np.split(draws.pooled, ends[:-1], axis=1), strict=True):
        try:
            proposal = Proposal.fitted_to(points)
        except LinAlgError:
            return None
        weighted = _draw(factor, proposal, rng)
        if not (weighted.pareto_k <= MAX_PARETO_K and weighted.ess >= MIN_ESS):
            return None
        estimates.append(weighted.log_evidence())
    values, errors = np.transpose(estimates)
    return float(values.sum()), float(np.linalg.norm(errors))


@singledispatch
def _draw(factor: object, proposal: Proposal, rng: np.random.Generator) -> WeightedDraws:
    raise TypeError(f"A {type(factor).__name__} cannot be evaluated at many points at once.")


@_draw.register
def _(factor: Regression, proposal: Proposal, rng: np.random.Generator) -> WeightedDraws:
    return draw(factor, proposal, affordable_draws(factor, 1e7, 500, 16_000), rng)


@_draw.register
def _(factor: Factor, proposal: Proposal, rng: np.random.Generator) -> WeightedDraws:
    z, log_q = proposal.sample(_FACTOR_DRAWS, rng)
    points, log_p = proposal.points(z), np.empty(len(z))
    with np.errstate(all="ignore"):
        for block in row_slices(*points.shape):
            copies = factor.kernel.take(np.zeros(len(points[block]), dtype=int))
            log_p[block] = copies.value(points[block]) + factor.constant
    # A draw from far out in the tails can overflow, where the density is zero.
    return WeightedDraws(points, np.where(np.isfinite(log_p), log_p, -np.inf), log_q)
