"""Sufficient statistics by class (§2.4.1). Adding two gives those of both sets of rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln

from bayeslin._util.arrays import Array, is_rounding
from bayeslin._util.pickling import Stored
from bayeslin.data.rows import Rows


def ratio(top: Array, bottom: Array) -> Array:
    """top / bottom, and zero where there are no rows to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


@dataclass(frozen=True, eq=False)
class SufficientStatistics(Stored):
    """Σ 1, Σ ln h(x) and Σ u(x), each with a row per class and a column per feature."""

    count: Array
    log_h: Array
    totals: Array

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.add, vars(self).values(), vars(other).values()))

    def overall(self) -> Array:
        """The mean of u(x) over all classes, as (features, statistics)."""
        return self.totals.sum(axis=0) / self.count.sum(axis=0)[:, None]

    def by_group(self, settings: Array) -> Array:
        """A prior's settings, as (parameters) or (features, parameters), for each group."""
        size = settings.shape[-1]
        return np.broadcast_to(settings, (*self.count.shape, size)).reshape(-1, size).copy()

    def only(self, features: Array) -> Self:
        return type(self)(*(array[:, features] for array in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Moments:
    """Counts, means and summed squares about the means, as (classes, columns).

    A mean is `origin + offset`, and the origin is one of the class's own values. So a timestamp
    keeps its digits, and a constant column has squares of exactly zero.
    """

    count: Array
    log_h: Array
    origin: Array
    offset: Array
    squares: Array

    @classmethod
    def of(
        cls, x: Array, present: Array | None, rows: Rows, classes: int, shape: tuple[int, ...] = ()
    ) -> Self:
        """`shape` is that of `squares`, if they are not a number for each class and column."""
        count, log_h, origin, offset = np.zeros((4, classes, x.shape[1]))
        squares = np.zeros(shape or count.shape)
        for k in np.flatnonzero(np.bincount(rows.labels)):
            members = np.flatnonzero(rows.labels == k)
            own, weights = x[members], rows.weights[members]
            if present is None:
                count[k], origin[k] = weights.sum(), own[0]
                own -= origin[k]
                offset[k] = weights @ own / count[k]
                own -= offset[k]
            else:
                seen = present[members]
                count[k], origin[k] = weights @ seen, own[seen.argmax(0), np.arange(x.shape[1])]
                own = (own - origin[k]) * seen
                offset[k] = ratio(weights @ own, count[k])
                own = (own - offset[k]) * seen
            squares[k if len(squares) > 1 else 0] += cls._within(own, weights)
        return cls(count, log_h, origin, offset, squares)

    @staticmethod
    def _within(deviations: Array, weights: Array) -> Array:
        return weights @ np.square(deviations, out=deviations)

    def __add__(self, other: Self) -> Self:
        count = self.count + other.count
        origin = np.where(self.count > 0, self.origin, other.origin)
        gap = other.means_from(origin) - self.offset
        share = ratio(other.count, count)
        squares = self.squares + other.squares + self._between(gap, self.count * share)
        return type(self)(
            count, self.log_h + other.log_h, origin, self.offset + share * gap, squares
        )

    def _between(self, gap: Array, weight: Array) -> Array:
        return weight * gap * gap

    def column_squares(self) -> Array:
        """Each column's summed squares, with a row for each class or one for all."""
        return self.squares

    def means_from(self, centre: Array) -> Array:
        return (self.origin - centre) + self.offset

    def overall(self) -> tuple[Array, Array]:
        """Each column's mean and standard deviation (divisor n) over all classes."""
        count = self.count.sum(axis=0)
        origin = self.origin[self.count.argmax(axis=0), np.arange(len(count))]
        means = self.means_from(origin)
        offset = ratio((self.count * means).sum(axis=0), count)
        between = (self.count * (means - offset) * (means - offset)).sum(axis=0)
        within = self.column_squares().sum(axis=0)
        centre, sd = origin + offset, np.sqrt(ratio(within + between, count))
        return centre, np.where(is_rounding(sd, centre), 0.0, sd)

    def only(self, columns: Array) -> Self:
        return replace(self, **{name: array[:, columns] for name, array in vars(self).items()})


@dataclass(frozen=True, eq=False)
class ScatterMatrices(Moments):
    """Class means with scatter matrices as `squares`: one for each class, or one pooled."""

    @staticmethod
    def _within(deviations: Array, weights: Array) -> Array:
        if (weights != 1).any():
            deviations *= np.sqrt(weights)[:, None]
        return deviations.T @ deviations

    def _between(self, gap: Array, weight: Array) -> Array:
        scaled = (gap * np.sqrt(weight)).reshape(len(self.squares), -1, gap.shape[1])
        return scaled.mT @ scaled

    def column_squares(self) -> Array:
        return np.einsum("kjj->kj", self.squares)

    def only(self, columns: Array) -> Self:
        kept = super().only(columns)
        return replace(kept, squares=kept.squares[:, :, columns])


def sparse_log_h(x: csr_array, block: int) -> csr_array:
    """ln h(x) by row and feature, for counts whose features stand side by side in `block` columns.

    It is −ln x! for one count and ln n!/∏ xₗ! (2.35) for a block, so a zero adds nothing.
    """
    if block == 1:
        return -_log_factorials(x)
    columns = np.arange(x.shape[1] + 1)
    by_feature = csr_array((np.ones(x.shape[1]), columns[:-1] // block, columns))
    return _log_factorials(x @ by_feature) - _log_factorials(x) @ by_feature


def _log_factorials(x: csr_array) -> csr_array:
    # Most counts are 1, and gammaln is slow.
    logs, others = np.zeros(x.nnz), np.flatnonzero(x.data > 1)
    logs[others] = gammaln(x.data[others] + 1)
    return csr_array((logs, x.indices, x.indptr), x.shape)
