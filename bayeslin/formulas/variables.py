"""The variables that terms multiply. Each turns one number per row into a few named features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.formulas.expressions import Expression

# A category's code for a missing value, where that is a level.
MISSING = -1.0
# And for a level that a table declares, and that training lacked.
UNKNOWN = -0.5
# The step of a `Polynomial`'s recurrence that gives plain powers.
POWER = (0.0, 1.0, 0.0)


@dataclass(frozen=True)
class Variable(Stored):
    """A number, as it is. Subclasses expand it in a basis, with one of `names` per function."""

    label: str
    names: tuple[str, ...]
    argument: Expression

    def values(self, X: Array) -> Array:
        return self.basis(self.argument.values(X))

    def basis(self, x: Array) -> Array:
        """Shape (features, rows)."""
        return x[None]

    def derivative(self, x: Array) -> Array:
        return np.ones((1, len(x)))


@dataclass(frozen=True)
class Indicators(Variable):
    """A category: whether the argument equals each of `coded`. The baseline is first in `known`.

    Where the argument may be missing, it takes the `shares` that those levels had in training.
    An `UNKNOWN` level is the plain average of the known ones.
    """

    known: tuple[float, ...]
    has_baseline: bool
    shares: tuple[float, ...] = ()

    @cached_property
    def coded(self) -> Array:
        return np.array(self.known[self.has_baseline :], dtype=float)

    def basis(self, x: Array) -> Array:
        found = self.coded[:, None] == x
        if UNKNOWN not in self.known and (unknown := x == UNKNOWN).any():
            found = np.where(unknown, 1 / len(self.known), found)
        if not self.shares:
            return found
        return np.where(np.isnan(x), np.array(self.shares[self.has_baseline :])[:, None], found)


@dataclass(frozen=True)
class Polynomial(Variable):
    """Polynomials by the recurrence bₖ₊₁ pₖ₊₁ = (x − aₖ) pₖ − cₖ pₖ₋₁, from p₀ = `constant`."""

    constant: float
    steps: tuple[tuple[float, float, float], ...]

    def orthonormal(self, x: Array, counts: Array) -> Self:
        """R's `poly` on these rows, by the Stieltjes procedure."""
        constant = float(counts.sum() ** -0.5)
        before, p, b = np.zeros(len(x)), np.full(len(x), constant), 0.0
        steps = []
        for _ in self.names:
            a, c = float(counts @ (x * p**2)), b
            following = (x - a) * p - c * before
            b = float(np.sqrt(counts @ following**2))
            before, p = p, following / b
            steps.append((a, b, c))
        return replace(self, constant=constant, steps=tuple(steps))

    def basis(self, x: Array) -> Array:
        p = [np.zeros(len(x)), np.full(len(x), self.constant)]
        for a, b, c in self.steps:
            p.append(((x - a) * p[-1] - c * p[-2]) / b)
        return np.array(p[2:])

    def derivative(self, x: Array) -> Array:
        slopes = [np.zeros(len(x))] * 2
        for (a, b, c), p in zip(self.steps, [self.constant, *self.basis(x)], strict=False):
            slopes.append((p + (x - a) * slopes[-1] - c * slopes[-2]) / b)
        return np.array(slopes[2:])


@dataclass(frozen=True)
class Spline(Variable):
    """B-splines but the first, as R's `bs`. Past the outer `knots`, the end pieces carry on."""

    knots: tuple[float, ...]
    degree: int

    @cached_property
    def _splines(self) -> Any:
        # Few fits need this part of SciPy.
        from scipy.interpolate import BSpline

        if len(self.names) != len(self.knots) + self.degree - 2:
            raise ValueError(f"The knots of {self.label} do not match its features.")
        padded = np.pad(self.knots, self.degree, mode="edge")
        return BSpline(padded, np.eye(len(self.names) + 1)[:, 1:], self.degree)

    def basis(self, x: Array) -> Array:
        return self._splines(x).T

    def derivative(self, x: Array) -> Array:
        return self._splines(x, nu=1).T


@dataclass(frozen=True)
class NaturalSpline(Spline):
    """R's `ns`: the cubic splines that are straight lines past the outer `knots`."""

    @cached_property
    def _splines(self) -> Any:
        from scipy.interpolate import BSpline

        padded, weights = np.pad(self.knots, 3, mode="edge"), np.eye(len(self.knots) + 2)[:, 1:]
        curvatures = BSpline(padded, weights, 3)([self.knots[0], self.knots[-1]], nu=2)
        # The combinations with no curvature at either end, by the same QR as R's.
        straight = np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:]
        return BSpline(padded, weights @ straight, 3)

    def basis(self, x: Array) -> Array:
        inside = np.clip(x, self.knots[0], self.knots[-1])
        return super().basis(inside) + (x - inside) * self.derivative(inside)

    def derivative(self, x: Array) -> Array:
        return super().derivative(np.clip(x, self.knots[0], self.knots[-1]))
