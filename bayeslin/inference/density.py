"""What the Laplace approximation asks of a model: a log density and its derivatives."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.modes import ModeMixture, Modes, furthest_draws
from bayeslin.inference.newton import Mode, Objective, find_mode
from bayeslin.inference.posterior import DrawnPosterior


class Density(Objective, Protocol):
    """An unnormalised log density ln f over named real coordinates.

    A subclass gives `names`, `start`, `log_density` and `expand`. The defaults for the rest are
    right for a density with one mode.
    """

    if TYPE_CHECKING:
        # Not defined at run time, so that a subclass may make it a field.
        @property
        def names(self) -> Array: ...

    @property
    def may_be_multimodal(self) -> bool:
        return False

    def quick_mode(self) -> Mode:
        """What `find_mode` finds, by any quicker way that this model has."""
        return find_mode(self)

    def modes(self, first: Mode, starts: Sequence[Array] = ()) -> Modes:
        """Every local mode that a search finds, given one of them and any further `starts`."""
        return Modes((first,), np.ones(1))


def visited_modes(factors: Sequence[Density], draws: DrawnPosterior) -> ModeMixture | None:
    """A lone density's modes, if there are several, and how these draws share out among them."""
    if len(factors) != 1 or not (density := factors[0]).may_be_multimodal:
        return None
    if not (first := find_mode(density)).converged:
        return None
    # The furthest draws may have met a mode of their own.
    return density.modes(first, furthest_draws(first, draws)).visited_by(density, draws)


def one_at_a_time(density: Density, points: Array) -> Array:
    """`log_density` at each row of `points`."""
    found = np.array([density.log_density(point) for point in points])
    # A point far out in the tails can overflow, where the density is zero.
    return np.where(np.isfinite(found), found, -np.inf)
