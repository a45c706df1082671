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
    def at(cls, model: LatentGaussian, ep: FixedPoint) -> Self:
        sites = sites_of(model)
        rows, mixes, third = sites.cumulants(ep.q, ep.sites)
        copies = (model.weights / sites.power)[rows]
        # In order of size, so that the selection is even and the rows' own order plays no part.
        order = np.argsort(third, kind="stable")
        sizes, width = (copies * abs(third))[order], len(ep.q.posterior.root)
        paired = min(_PAIRED_PER_COORDINATE * width, int(np.sqrt(_PAIRING_FLOPS / width)))
        kept, new_sizes = thin(sizes, max(paired, MOST_DIRECTIONS))
        stands_for, kept = new_sizes / sizes[kept], order[kept]
        directions = score_loadings(model, ep.q.posterior, rows[kept], mixes[kept])
        return cls.of(rows[kept], directions, third[kept], copies[kept], stands_for)

    @classmethod
    def of(
        cls, rows: Array, directions: Array, third: Array, copies: Array, stands_for: Array
    ) -> Self:
        """Each direction is that of so many `copies` of a row, and `stands_for` others too."""
        sizes = third * copies * stands_for
        # With few to each coordinate, two that stood for many would add a variance by chance alone.
        stands_for = stands_for.clip(max=max(len(directions) / directions.shape[1], 2))
        # A row pairs with its copies, and not with itself.
        pairs = np.where(rows[:, None] == rows, (1 - 1 / copies) / stands_for, 1.0)
        pairs *= (directions @ directions.T) ** 2
        weighted = (third * copies * stands_for)[:, None] * directions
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
