"""Gaussians that roughly cover a posterior, from which importance sampling starts."""

from dataclasses import dataclass
from typing import Self

from bayeslin.inference.density import Density
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.modes import MOST_VISITS
from bayeslin.inference.newton import find_mode
from bayeslin.inference.posterior import GaussianPosterior

# A far mode moves a mean or an sd long before it holds much of the mass.
_LEAST_MASS = 1e-8
_SADDLE = "the posterior probably has several modes, and the draws may miss some"


@dataclass(frozen=True, eq=False)
class InitialProposal:
    """A Gaussian with a square root for each mode, heaviest first, and their shares of the mass."""

    gaussians: tuple[GaussianPosterior, ...]
    masses: tuple[float, ...] = (1.0,)
    # Where else mass may lie, in a posterior that can have several modes.
    broad: GaussianPosterior | None = None
    # A reason to think that mass is left out, which importance weights would not show.
    doubt: str | None = None

    @classmethod
    def by_laplace(cls, density: Density) -> Self:
        first = find_mode(density)
        modes = density.modes(first)
        kept = modes.holding(_LEAST_MASS)[:MOST_VISITS]
        return cls(
            tuple(gaussian_at(mode, density.names)[0] for mode in kept),
            tuple(modes.masses[: len(kept)]),
            gaussian_at(modes.broad, density.names)[0] if modes.broad else None,
            _SADDLE if first.left_saddle else modes.doubt,
        )
