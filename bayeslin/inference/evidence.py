"""The true evidence, by importance sampling from a proposal fitted to NUTS's draws."""

import numpy as np
from scipy.linalg import LinAlgError

from bayeslin._util.arrays import Seed, generator
from bayeslin.inference.density import Density, one_at_a_time
from bayeslin.inference.importance import (
    WeightedDraws,
    adapted_proposal,
    affordable_draws,
    best_proposal,
    draw,
)
from bayeslin.inference.model import Description
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.proposals import AnyProposal, Proposal
from bayeslin.inference.psis import MAX_PARETO_K

# A mean ratio needs fewer draws than a verdict: these hold its error to a tenth.
MIN_ESS = 100
MAX_FACTORS = 60


def true_log_evidence(
    description: Description, draws: SampledPosterior, seed: Seed
) -> tuple[float, float] | None:
    """The ln evidence and its standard error, or None where the weights cannot be trusted.

    `draws` are in working coordinates. Independent factors are integrated one by one, since the
    weights' variance would multiply over them.
    """
    factors, rng = description.factors(), generator(seed)
    if len(factors) > MAX_FACTORS or description.obstacle_to_density():
        return None
    ends = np.cumsum([len(factor.names) for factor in factors])
    estimates = []
    for k, points in enumerate(
        np.split(draws.pooled[:, : description.size], ends[:-1].astype(int), axis=1)
    ):
        try:
            proposal = Proposal.fitted_to(points)
        except LinAlgError:
            return None
        if len(factors) <= 1:
            weighted = _draw_whole(description, proposal, rng)
        else:
            weighted = _draw_factor(factors[k], proposal, len(factors), rng)
        if not (weighted.pareto_k <= MAX_PARETO_K and weighted.ess >= MIN_ESS):
            return None
        estimates.append(weighted.log_evidence())
    values, errors = np.transpose(estimates)
    return float(values.sum()), float(np.linalg.norm(errors))


def _draw_whole(model: Description, proposal: Proposal, rng: np.random.Generator) -> WeightedDraws:
    mixture: AnyProposal = proposal
    if any(factor.may_be_multimodal for factor in model.factors()):
        # The chains may have missed a mode, and a proposal fitted to them would miss it too.
        mixture = adapted_proposal(model, model.initial_proposal(), rng).joined(proposal, 0.5)
    count = affordable_draws(model, 1e7, 500, 16_000)
    return draw(model, best_proposal(model, mixture, rng), count, rng)


def _draw_factor(
    factor: Density, proposal: Proposal, factors: int, rng: np.random.Generator
) -> WeightedDraws:
    # A factor takes one point at a time, so they share a smaller number of draws.
    points, log_q = proposal.sample(int(np.clip(6000 / factors, 400, 3000)), rng)
    return WeightedDraws(points, one_at_a_time(factor, points) - log_q)
