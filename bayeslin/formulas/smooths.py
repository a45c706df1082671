"""`s(x)`: a natural cubic spline, and the Gaussian that its penalty ∫f″² stands for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.formulas.expressions import Expression
from bayeslin.formulas.variables import Indicators, NaturalSpline, Variable


@dataclass(frozen=True)
class Smooth(NaturalSpline):
    """Its weights are the curve's heights at the knots, above that at the knot `middle`.

    They are `root` @ u. The first of u is the slope of a straight line, per sd of x. The others
    bend it: their sum of squares is in proportion to ∫f″², and if they are standard normal, the
    curve strays from its line by a root mean square of 1 over the training rows.
    """

    root: tuple[tuple[float, ...], ...] = ()
    middle: int = 0

    @classmethod
    def learn(
        cls, stem: str, argument: Expression, x: Array, counts: Array, k: int, baseline: float
    ) -> Self:
        """x has 3 or more distinct values. The knot nearest to `baseline` is moved there."""
        knots = _knots(np.unique(x), k)
        middle = int(abs(knots - baseline).argmin())
        knots[middle] = baseline
        spellings = ([f"{knot:.{digits}g}" for knot in knots] for digits in range(4, 18))
        shown = next(texts for texts in spellings if len(set(texts)) == len(knots))
        names = tuple(f"{stem}[{text}]" for j, text in enumerate(shown) if j != middle)
        smooth = cls(stem, names, argument, tuple(knots.tolist()), 3, middle=middle)

        basis, shares = smooth.basis(x), counts / counts.sum()
        basis -= (basis @ shares)[:, None]
        cov = (basis * shares) @ basis.T
        heights = _line_and_bends((knots - knots[0]) / np.ptp(knots))
        line, bends = np.hsplit(np.delete(heights - heights[middle], middle, axis=0), [1])
        line /= np.sqrt(line.T @ cov @ line)
        bends -= line @ (line.T @ cov @ bends)
        # Any rotation keeps the penalty. This one leaves the bends uncorrelated over the rows.
        variances, axes = np.linalg.eigh(bends.T @ cov @ bends)
        bends = bends @ axes / np.sqrt(variances.sum())
        root = np.hstack([line, bends * np.where(bends[0] < 0, -1, 1)])
        return replace(smooth, root=tuple(map(tuple, root.tolist())))

    @property
    def baseline(self) -> float:
        """Where the curve is 0."""
        return self.knots[self.middle]

    @cached_property
    def _splines(self) -> Any:
        from scipy.interpolate import CubicSpline

        heights = np.delete(np.eye(len(self.knots)), self.middle, axis=1)
        return CubicSpline(self.knots, heights, bc_type="natural")


def middle_knot(x: Array, k: int) -> float:
    knots = _knots(np.unique(x), k)
    return knots[len(knots) // 2]


def _knots(values: Array, k: int) -> Array:
    """At most k of these sorted values, with a density that goes as the root of theirs.

    Even knots would leave the bulk of a skewed column bare, and quantiles its tail.
    """
    k, along = min(k, len(values)), np.append(0, np.cumsum(np.sqrt(np.diff(values))))
    places = [0]
    for left in range(k - 1, 0, -1):
        here = along[places[-1]]
        nearest = abs(along - here - (along[-1] - here) / left).argmin()
        places.append(np.clip(nearest, places[-1] + 1, len(values) - left))
    return values[places]


def _line_and_bends(knots: Array) -> Array:
    """Heights at the knots: of a line, and then of curves that are orthonormal under ∫f″g″.

    If the chords' slopes change by d at the inner knots, ∫f″² = dᵀB⁻¹d for this tridiagonal B.
    """
    gaps = np.diff(knots)
    band = np.diag(gaps[1:-1] / 6, 1)
    changes = np.linalg.cholesky(np.diag((gaps[:-1] + gaps[1:]) / 3) + band + band.T)
    return np.column_stack([knots, (knots[:, None] - knots[1:-1]).clip(min=0) @ changes])


@dataclass(frozen=True)
class Level(Variable):
    """One of a category's indicators, which is the one at `place`."""

    category: Indicators
    place: int

    def basis(self, x: Array) -> Array:
        return self.category.basis(x)[[self.place]].astype(float)
