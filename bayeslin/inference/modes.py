"""The search for the local modes of a density that may have several.

A climb finds the mode nearest its start, however little mass lies there. So it is started from
many points that the model suggests, and the modes are weighed by their Laplace evidences.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from bayeslin._util.arrays import Array
from bayeslin.inference.mode_mixture import ModeMixture
from bayeslin.inference.newton import Mode, Objective
from bayeslin.inference.posterior import DrawnPosterior, SampledPosterior
from bayeslin.inference.weighted_posterior import WeightedPosterior

# From this share of the mass a mode is searched from, and gets a chain. A chain that stuck on a
# lighter one would do more harm than leaving it out.
WORTH_A_VISIT = 0.005
MOST_VISITS = 6


@dataclass(frozen=True, eq=False)
class Modes:
    """The local modes found, heaviest first, and each one's share of their mass."""

    found: tuple[Mode, ...]
    masses: Array
    # Those of the search's starts that did not lead to a light mode, which would trap a chain.
    starts: tuple[Array, ...] = ()
    # A reason to think that real mass is left out.
    doubt: str | None = None
    # The mode of a broad stand-in for the density, where importance sampling looks too.
    broad: Mode | None = None
    # The modes in the parameters that the user sees, if there are several.
    mixture: ModeMixture | None = None

    @property
    def heaviest(self) -> Mode:
        return self.found[0]

    def holding(self, share: float = WORTH_A_VISIT) -> list[Mode]:
        """The heaviest mode, and the others that have at least this share of the mass."""
        return list(self.found[: max(1, int(np.sum(self.masses >= share)))])

    def visited_by(self, density: Objective, draws: DrawnPosterior) -> ModeMixture | None:
        """`mixture`, with the share of each chain that lies at each mode."""
        if self.mixture is None:
            return None
        points = draws.points if isinstance(draws, WeightedPosterior) else draws.pooled
        owners = np.zeros(len(points), dtype=int)
        for k, mode in enumerate(self.found[1:], 1):
            for owner in np.unique(owners):
                past = _past_the_valley(density, self.found[owner], mode, points)
                owners[(owners == owner) & past] = k
        weights = draws.weights if isinstance(draws, WeightedPosterior) else None
        chains = owners.reshape(draws.shape[0] if isinstance(draws, SampledPosterior) else 1, -1)
        visits = np.array([np.bincount(chain, weights, len(self.found)) for chain in chains])
        return replace(self.mixture, visits=visits / visits.sum(axis=1, keepdims=True))


def find_modes(
    climb: Callable[[Array, Sequence[Mode]], Mode | None],
    starts: Sequence[Array],
    neighbours: Callable[[Mode], Iterable[Array]],
    known: Iterable[Mode] = (),
) -> Modes | None:
    """Climb from `starts`, and then from the `neighbours` of each heavy mode found.

    `climb` is given a start and the modes found so far, so that it may stop short at one.
    """
    found = [mode for mode in known if mode.converged]

    def reach(start: Array) -> Mode | None:
        if (mode := climb(start, found)) is None or not mode.converged:
            return None
        if (same := mode_at(mode.point, found)) is None:
            found.append(mode)
        return same or mode

    ends = [reach(start) for start in starts]
    visited: list[Mode] = []
    while found:
        modes = _weighed(found)
        waiting = [mode for mode in modes.holding() if mode not in visited]
        if not waiting or len(visited) == MOST_VISITS:
            safe = [None, *modes.holding()]
            kept = tuple(start for start, end in zip(starts, ends, strict=True) if end in safe)
            doubt = f"the posterior has {len(found)} modes, and probably more" if waiting else None
            return replace(modes, starts=kept, doubt=doubt)
        visited.append(waiting[0])
        for start in neighbours(waiting[0]):
            reach(start)
    return None


def _weighed(modes: list[Mode]) -> Modes:
    # Each mode's ln evidence (4.135), less a constant.
    expansions = [mode.expansion for mode in modes]
    log_masses = np.array([at.value - np.linalg.slogdet(at.precision)[1] / 2 for at in expansions])
    # Of mirror images, the first found leads. Unrounded, the processor would choose.
    order = np.argsort(np.round(log_masses[0] - log_masses, 5), kind="stable")
    return Modes(tuple(modes[i] for i in order), softmax(log_masses[order]))


def furthest_draws(mode: Mode, draws: DrawnPosterior) -> list[Array]:
    """The few that are likeliest to lie at a mode which no search has found."""
    order = np.argsort(-squared_distance(mode, draws.pooled), kind="stable")
    return list(draws.pooled[order[:3]])


def mode_at(point: Array, modes: Iterable[Mode]) -> Mode | None:
    """The one of these that lies within a third of its sd of `point`, if any does."""
    return next((mode for mode in modes if squared_distance(mode, point) < 0.1), None)


def squared_distance(mode: Mode, points: Array) -> Array:
    """In the sds of the Gaussian fitted at `mode`."""
    offsets = points - mode.point
    return np.vecdot(offsets @ mode.expansion.precision, offsets)


def _past_the_valley(density: Objective, here: Mode, there: Mode, points: Array) -> Array:
    """Which points lie on `there`'s side of the lowest ground on the line between two modes.

    The modes' Gaussians would be poor judges: they give a narrow mode's tails to a broad one.
    """
    line = there.point - here.point
    steps = np.linspace(0, 1, 34)[1:-1]
    valley = steps[np.argmin([density.log_density(here.point + step * line) for step in steps])]
    across = (here.expansion.precision + there.expansion.precision) @ line
    return (points - here.point) @ across > valley * (line @ across)
