"""When a second mode matters: by what it does to the means, sds and interval ends.

A far mode moves an sd long before it holds much of the mass, so its share alone says little. The
posterior is pictured as the mixture of its modes' Laplace fits, and reweighed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.inference import tolerances
from bayeslin.inference.posterior import Posterior

# A parameter's four figures are its centre, its spread and the ends of its 95% interval.
LIMITS = (tolerances.SHIFT, tolerances.SD_RATIO, tolerances.INTERVAL, tolerances.INTERVAL)
# An effect under this share of a tolerance is lost in a reference's Monte Carlo error.
NEGLIGIBLE = 0.25
# A Laplace evidence gives a mode's mass to within about this factor.
ROUGHNESS = 3.0
# The tail of a heavy mode may put this share of the draws on the side of a light one.
_SPILL = 0.05
_LEVELS = np.array([0.025, 0.975, *ndtr([-1.0, 0.0, 1.0])])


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
