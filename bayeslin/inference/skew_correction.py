"""The next terms beyond EP's Gaussian q: the posterior's skew, and the variance that q lacks.

The posterior is q times every row's likelihood over its site. Let u be the unit normal behind q,
and dₙ·u row n's score in sds. That row's factor is 1 + cₙHe₃(dₙ·u)/3! + …, where cₙ is the skewness
of its tilted distribution and He₃ is Hermite's polynomial. Multiply the factors out. The mean stays
as it is, and the leading terms are

    third cumulants   Σₙ cₙ dₙ ⊗ dₙ ⊗ dₙ
    covariance        I + Σₘₙ cₘcₙ (dₘ·dₙ)² dₘdₙᵀ / 2, over pairs of different rows.

Pairs matter where several rows cut the prior off, as when classes separate.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.inference.ep import FixedPoint, sites_of
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.inference.sites import LatentGaussian, score_loadings
from bayeslin.inference.skew_posterior import SkewPosterior
from bayeslin.inference.skewness import SkewnessByRow
from bayeslin.inference.weighted_posterior import thin

# Past this many directions, a weighted selection stands for them all.
MOST_DIRECTIONS = 1000
# Chance in that selection matters more to pairs. They get so many to a coordinate, up to this work.
_PAIRED_PER_COORDINATE, _PAIRING_FLOPS = 40, 5e8


@dataclass(frozen=True, eq=False)
class SkewCorrection(Stored):
    """The two terms, in u. The covariance is `variances` along `axes`."""

    skewness: SkewnessByRow
    variances: Array
    axes: Array

    @classmethod
    def at(
        cls, model: LatentGaussian, ep: FixedPoint, units: tuple[Array, Array] | None = None
    ) -> Self:
        """`units` has each row's unit and how many copies of that there are, if it is not the row.

        The pairs within one copy of a unit are left out, as already counted.
        """
        sites = sites_of(model)
        rows, mixes, third = sites.cumulants(ep.q, ep.sites)
        copies = model.weights / sites.power
        unit, repeats = units or (np.arange(len(copies)), copies)
        # In order of size, so that the selection is even and the rows' own order plays no part.
        order = np.argsort(third, kind="stable")
        third = copies[rows] * third
        sizes, width = abs(third)[order], len(ep.q.posterior.root)
        paired = min(_PAIRED_PER_COORDINATE * width, int(np.sqrt(_PAIRING_FLOPS / width)))
        kept, new_sizes = thin(sizes, max(paired, MOST_DIRECTIONS))
        stands_for, kept = new_sizes / sizes[kept], order[kept]
        directions = score_loadings(model, ep.q.posterior, rows := rows[kept], mixes[kept])
        return cls.of(unit[rows], repeats[rows], directions, third[kept], stands_for)

    @classmethod
    def of(
        cls, units: Array, repeats: Array, directions: Array, third: Array, stands_for: Array
    ) -> Self:
        """`third` is summed over a row's copies, and each direction `stands_for` others too."""
        sizes = third * stands_for
        # With few to each coordinate, two that stood for many would add a variance by chance alone.
        stands_for = stands_for.clip(max=max(len(directions) / directions.shape[1], 2))
        # A unit pairs with its copies, and not with itself.
        pairs = np.where(units[:, None] == units, 1 - 1 / repeats, 1.0)
        pairs[np.diag_indices_from(pairs)] /= stands_for
        pairs *= (directions @ directions.T) ** 2
        weighted = (third * stands_for)[:, None] * directions
        added, axes = np.linalg.eigh(weighted.T @ pairs @ weighted / 2)
        kept, thinned = thin(abs(sizes), MOST_DIRECTIONS)
        skewness = SkewnessByRow(directions[kept], np.copysign(thinned, sizes[kept]))
        return cls(skewness, np.maximum(1 + added, 0.25), axes)

    @property
    def inflation(self) -> float:
        """The most that any variance grows. The further from 1, the more later terms matter."""
        return float(self.variances.max())

    def applied_to(self, q: GaussianPosterior) -> SkewPosterior:
        def stretch(power: float) -> Array:
            return (self.axes * self.variances**power) @ self.axes.T

        # Measured against long runs of NUTS, the leading term overstates the skewness by about the
        # factor by which q understates the sd.
        directions = self.skewness.directions @ stretch(-1 / 12)
        wider = replace(q, root=q.root @ stretch(1 / 2))
        return SkewPosterior(q.names, wider, replace(self.skewness, directions=directions))
