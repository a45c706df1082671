"""A density that may have several modes: the search for them, and when a second one matters.

A climb finds the mode nearest its start, however little mass lies there. So it is started from
many points that the model suggests, and the modes are weighed by their Laplace evidences.

A far mode moves an sd long before it holds much of the mass, so its share alone says little. It is
judged by what it does to the means, sds and interval ends of a mixture of the modes' Gaussians.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, softmax

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.inference import tolerances
from bayeslin.inference.newton import Mode, Objective
from bayeslin.inference.posterior import DrawnPosterior, Posterior, SampledPosterior
from bayeslin.inference.weighted_posterior import WeightedPosterior

# A parameter's four figures are its centre, its spread and the ends of its 95% interval.
LIMITS = (tolerances.SHIFT, tolerances.SD_RATIO, tolerances.INTERVAL, tolerances.INTERVAL)
# An effect under this share of a tolerance is lost in a reference's Monte Carlo error.
NEGLIGIBLE = 0.25
# A Laplace evidence gives a mode's mass to within about this factor.
ROUGHNESS = 3.0
# The tail of a heavy mode may put this share of the draws on the side of a light one.
_SPILL = 0.05
_LEVELS = np.array([0.025, 0.975, *ndtr([-1.0, 0.0, 1.0])])
# From this share of the mass a mode is searched from, and gets a chain. A chain that stuck on a
# lighter one would do more harm than leaving it out.
WORTH_A_VISIT = 0.005
MOST_VISITS = 6


@dataclass(frozen=True)
class SecondMode:
    """The parameter `name` parts two modes most. It is `here` at one and `there` at the second.

    `mass` is the second's share of the posterior, and `visited` its share of the draws or, if they
    `missed` the modes' proportions, of the chain that did.
    """

    name: str
    here: float
    there: float
    mass: float
    visited: float
    missed: bool
    # What allows several modes in this model, and what to do about it.
    remedy: str

    def __str__(self) -> str:
        mass = f"roughly {self.mass:.0%}" if self.mass >= 0.01 else "under 1%"
        return (
            f"The posterior has several modes: at a second, with {mass} of the mass, "
            f"{self.name!r} is {fmt.significant(self.there)} and not {fmt.significant(self.here)}"
        )


@dataclass(frozen=True, eq=False)
class ModeMixture(Stored):
    """`means` and `sds` are (mode, parameter), heaviest first, and `visits` is (chain, mode)."""

    names: Array
    means: Array
    sds: Array
    masses: Array
    visits: Array
    # Whether medians and half 68% intervals stand in for means and sds.
    robust: bool
    remedy: str

    @classmethod
    def of(cls, fits: Sequence[Posterior], masses: Array, robust: bool, remedy: str) -> Self:
        means, sds = np.array([q.mean for q in fits]), np.array([q.sd for q in fits])
        return cls(fits[0].names, means, sds, masses, np.empty((0, len(fits))), robust, remedy)

    def second_mode(self, limits: Sequence[float] = LIMITS) -> SecondMode | None:
        """The one that most changes the figures of the heaviest, or of a chain, if any does."""

        def matters(shares: Array, truth: Array) -> bool:
            gaps = abs(_gaps(self._figures(shares), self._figures(truth)))
            return bool((gaps.max(axis=1) > NEGLIGIBLE * np.array(limits)).any())

        strays = [chain for chain in self.visits if matters(chain, self._in_proportion(chain))]
        if not (strays or matters(self._heaviest_alone, self.masses)):
            return None
        pooled = self.visits.mean(axis=0) if len(self.visits) else self.masses
        visits = strays[0] if strays else pooled
        here = int(pooled.argmax()) if pooled[0] < _SPILL * self.masses[0] else 0
        apart = (abs(self.means - self.means[here]) / self.sds[here]).round(5)
        there = int(np.argmax(np.maximum(self.masses, visits) * apart.max(axis=1) ** 2))
        j = apart[there].argmax()
        found = *self.means[[here, there], j], self.masses[there], visits[there]
        first, second, mass, visited = map(float, found)
        name = str(self.names[j])
        return SecondMode(name, first, second, mass, visited, bool(strays), self.remedy)

    def second_mode_by_share(self) -> SecondMode | None:
        """As formats 1 and 2 judged: a mode of 5% is missed if it has under a fifth of its due."""
        due, drawn = (self.masses / (self.masses + self.masses[0]))[1:], self.visits.mean(0)[1:]
        missed = ((due > 0.05) & (drawn < due / 5)) | (1 - drawn < (1 - due) / 5)
        found = self.second_mode()
        return found and replace(found, missed=bool(missed.any()))

    def sure_gaps(self, places: Array, figures: Array, margins: Array) -> Array:
        """How far a fit's figures, each known to within its margin, surely are from the truth.

        A gap counts as far as it holds however rough the masses are, and no further than the
        other modes account for it. It is then halved, since no mode is quite a Gaussian.
        """
        count = len(self.masses)
        factors = ROUGHNESS ** np.vstack([np.zeros(count), np.eye(count), -np.eye(count)])
        truths = [self._figures(self.masses * factor)[:, places] for factor in factors]

        def least(own: Array, margin: Array | float) -> Array:
            above = np.min([_gaps(own - margin, truth) for truth in truths], axis=0)
            below = np.max([_gaps(own + margin, truth) for truth in truths], axis=0)
            return np.maximum(above, -below)

        of_heaviest = least(self._figures(self._heaviest_alone)[:, places], 0.0)
        return np.minimum(least(figures, margins), of_heaviest) / 2

    @property
    def _heaviest_alone(self) -> Array:
        return np.eye(len(self.masses))[0]

    def _in_proportion(self, visits: Array) -> Array:
        """A chain's shares, with the mass in place of each that is too far from it to be right."""
        is_off = (visits < self.masses / ROUGHNESS) | (visits > self.masses * ROUGHNESS + _SPILL)
        return np.where(is_off, self.masses, visits)

    def _figures(self, shares: Array) -> Array:
        """Of the mixture in these proportions, as (figure, parameter)."""
        shares = shares / shares.sum()
        low, high = (self.means - 3 * self.sds).min(axis=0), (self.means + 3 * self.sds).max(axis=0)
        for _ in range(60):
            middle = (low + high) / 2
            below = shares @ ndtr((middle[..., None, :] - self.means) / self.sds) < _LEVELS[:, None]
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        lower, upper, left, median, right = low
        if self.robust:
            return np.array([median, (right - left) / 2, lower, upper])
        mean = shares @ self.means
        sd = np.sqrt(shares @ (self.sds**2 + (self.means - mean) ** 2))
        return np.array([mean, sd, lower, upper])


def _gaps(figures: Array, truth: Array) -> Array:
    """In true sds, which makes the gap in a spread its ratio less one."""
    return (figures - truth) / truth[1]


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

    def caveat(self) -> str | None:
        """What to tell the user of a fit at the heaviest mode alone."""
        if second := self.mixture and self.mixture.second_mode():
            doubt = f" There may be others, since {self.doubt}." if self.doubt else ""
            return f"{second}. This fit describes only the heaviest.{doubt} {second.remedy}"
        return self.doubt and (
            f"This fit describes one mode, but {self.doubt}. Widen the prior's scale, give it "
            "lighter tails, or use NUTS."
        )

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
