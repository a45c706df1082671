"""Pareto-smoothed importance sampling: the true posterior as weighted draws, with no MCMC."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin._util.messages import warn
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.model import Description
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.inference.proposals import (
    AnyProposal,
    InitialProposal,
    Mixture,
    Proposal,
    effective_draws,
)
from bayeslin.inference.psis import pareto_smoothed
from bayeslin.inference.weighted_posterior import WeightDiagnostics, WeightedPosterior

# Importance sampling has long since failed here, and would take minutes to say so.
MAX_PARAMETERS = 2000
# A fit draws until its weights are worth this many draws, and then keeps this many. They hold the
# end of a 95% interval to about 0.03 sds, and a probability to 0.005.
KEPT_DRAWS = 10_000
_RESAMPLES = 20
_MAX_ROUNDS = 10
# The shares of the draws that go evenly to the modes, and to the likelihood's side.
_EVEN_SHARE, _BROAD_SHARE = 0.25, 0.1
# The share of the mass from which a mode's part of the proposal is refitted.
_WORTH_ADAPTING = 0.05


@dataclass(frozen=True, eq=False)
class WeightedDraws:
    """Draws from a proposal q, each with its ln(p/q) for the unnormalised target p."""

    points: Array
    log_ratios: Array

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def _smoothed(self) -> tuple[Array, float]:
        return pareto_smoothed(self.log_ratios)

    @property
    def pareto_k(self) -> float:
        return self._smoothed[1]

    @property
    def ess(self) -> float:
        return effective_draws(np.exp(self._smoothed[0]))

    def pareto_k_range(self, rng: np.random.Generator) -> tuple[float, float]:
        """Where k̂ would fall under nine seeds in ten, from its sd over bootstrap resamples."""
        resamples = (rng.choice(self.log_ratios, len(self)) for _ in range(_RESAMPLES))
        shapes = np.array([self.pareto_k, *(pareto_smoothed(sample)[1] for sample in resamples)])
        if not np.isfinite(shapes).all():
            return float(shapes.min()), np.inf
        margin = 1.645 * float(shapes[1:].std(ddof=1))
        return self.pareto_k - margin, self.pareto_k + margin

    def posterior(self, names: Array) -> WeightedPosterior:
        return WeightedPosterior(names, self.points, np.exp(self._smoothed[0]))

    def log_evidence(self) -> tuple[float, float]:
        """ln of the mean ratio p/q (11.21), and its standard error."""
        error = np.sqrt(max(1 / effective_draws(softmax(self.log_ratios)) - 1 / len(self), 0.0))
        return float(logsumexp(self.log_ratios) - np.log(len(self))), float(error)


def affordable_draws(model: Description, budget: float, least: int, most: int) -> int:
    """As many draws as cost about `budget`, in the units of `cost_per_point`, within limits."""
    return int(np.clip(budget / model.cost_per_point, least, most))


def draw(
    model: Description, proposal: AnyProposal, count: int, rng: np.random.Generator
) -> WeightedDraws:
    points, log_q = proposal.sample(count, rng)
    return WeightedDraws(points, model.log_densities(points) - log_q)


def best_proposal(model: Description, usual: AnyProposal, rng: np.random.Generator) -> AnyProposal:
    """The best of the model's own proposals, unless the usual one's trial draws are worth far more.

    A model's own are made for a tail that the usual one lacks, and that a short trial seldom meets.
    """
    if not (others := model.other_proposals()):
        return usual
    count = affordable_draws(model, 4e6, 500, 4000)
    worth = [draw(model, one, count, rng).ess for one in (usual, *others)]
    return (usual, *others)[np.argmax([worth[0] / 2, *worth[1:]])]


def adapted_proposal(
    model: Description, initial: InitialProposal, rng: np.random.Generator
) -> Mixture:
    """Begin with a part at every mode of the initial proposal, and refit each to weighted draws.

    The draws that shape the proposal are not used again, so they bias no estimate.
    """

    def part(gaussian: GaussianPosterior) -> Proposal:
        return Proposal(gaussian.centre, gaussian.root, heavy_tailed=len(initial.gaussians) > 1)

    masses = np.divide(initial.masses, sum(initial.masses))
    shares = (1 - _EVEN_SHARE) * masses + _EVEN_SHARE / len(masses)
    mixture = Mixture(tuple(map(part, initial.gaussians)), shares)
    if initial.broad is not None:
        mixture = mixture.joined(part(initial.broad), _BROAD_SHARE)
    # A light mode would only be drawn off towards the heavy ones.
    for k in range(max(1, int(np.sum(masses >= _WORTH_ADAPTING)))):
        mixture = _with_adapted_part(model, mixture, k, rng)
    return mixture


def _with_adapted_part(
    model: Description, mixture: Mixture, k: int, rng: np.random.Generator
) -> Mixture:
    """Refit part k to the mass that it answers for, until that stops helping."""
    count = affordable_draws(model, 4e6, 500, 4000)
    best = 0.0
    for _ in range(_MAX_ROUNDS):
        part = mixture.parts[k]
        z = part.unit_draws(count, rng)
        points = part.points(z)
        # Its target is p times its own share of q, so the ratio to its own density is p/q.
        log_ratios = model.log_densities(points) - mixture.log_density(points)
        share = effective_draws(softmax(log_ratios)) / count
        if share > 0.7:
            break
        parts = (*mixture.parts[:k], part.adapted(z, log_ratios), *mixture.parts[k + 1 :])
        mixture = replace(mixture, parts=parts)
        if share > 0.1 and share < 1.25 * best:
            break
        best = max(best, share)
    return mixture


class ProposalInCoordinates:
    """The usual proposal, adapted to the model's density over a z that is about standard normal.

    `points` takes each row of z to working coordinates, and gives the ln of the Jacobian too.
    """

    def __init__(self, model: Description, points: Callable[[Array], tuple[Array, Array]]) -> None:
        self._model, self.points = model, points
        self.cost_per_point = model.cost_per_point
        unit = GaussianPosterior(model.names, np.zeros(model.size), np.eye(model.size))
        initial = InitialProposal((unit,), broad=replace(unit, root=1.5 * unit.root))
        self._in_z = adapted_proposal(cast(Description, self), initial, generator(0))

    def log_densities(self, z: Array) -> Array:
        points, log_jacobian = self.points(z)
        return self._model.log_densities(points) + log_jacobian

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        z, log_q = self._in_z.sample(count, rng)
        points, log_jacobian = self.points(z)
        return points, log_q - log_jacobian


def ever_more_draws(
    model: Description, rng: np.random.Generator
) -> Iterator[tuple[WeightedDraws, tuple[str, ...], bool]]:
    """All the draws so far from one adapted proposal, four times as many each round.

    With them come any doubts that more draws would not remove, and whether the round is the last.
    """
    initial = model.initial_proposal()
    proposal = best_proposal(model, adapted_proposal(model, initial, rng), rng)
    doubts = (initial.doubt,) if initial.doubt else ()
    # The draws themselves must fit in memory too.
    most = min(affordable_draws(model, 1e8, 2000, 128_000), max(2**23 // model.size, 8000))
    draws = draw(model, proposal, affordable_draws(model, 1e7, 2000, 8000), rng)
    while not doubts and 1.5 * len(draws) <= most:
        yield draws, doubts, False
        more = draw(model, proposal, min(3 * len(draws), most - len(draws)), rng)
        ratios = np.concatenate([draws.log_ratios, more.log_ratios])
        draws = WeightedDraws(np.vstack([draws.points, more.points]), ratios)
    yield draws, doubts, True


@dataclass(frozen=True)
class Importance(Method):
    """Draws from a heavy-tailed proposal, weighted by the true posterior (§11.1.4)."""

    name = title = "importance"
    phrase = "importance sampling"
    merit = "Importance sampling finds the true posterior, and compiles nothing."
    is_sampler = True

    @classmethod
    def obstacle(cls, description: Description) -> str | None:
        if description.size > MAX_PARAMETERS:
            return f"at most {MAX_PARAMETERS:,} parameters, and there are {description.size:,}"
        return description.obstacle_to_density()

    def fit(self, description: Description, random_state: Seed) -> Fit:
        if obstacle := self.obstacle(description):
            raise NotApplicableError(
                f"inference={self.name!r} needs {obstacle}. Use a smaller model, or 'laplace'."
            )
        rng = generator(random_state)
        for draws, doubts, is_last in ever_more_draws(description, rng):
            if is_last or draws.ess >= KEPT_DRAWS:
                highest = draws.pareto_k_range(rng)[1]
                found = WeightDiagnostics(draws.pareto_k, highest, draws.ess, len(draws), doubts)
                if not found.faults:
                    break
        if found.faults:
            warn(
                f"These weighted draws cannot be trusted: {'; '.join(found.faults)}. "
                "Use inference='nuts'.",
                ConvergenceWarning,
            )
        posterior = replace(draws.posterior(description.names), diagnostics=found)
        evidence = draws.log_evidence()[0]
        return Fit(posterior.thinned(KEPT_DRAWS), evidence, not found.faults, len(draws))
