"""Naive Bayes (§4.2.3, §4.2.4): features that are independent within each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import roots_hermitenorm

from bayeslin._util.arrays import BLOCK_CELLS, Array, row_slices
from bayeslin._util.messages import listing, row_at, warn
from bayeslin.data.matrices import NEEDS_DENSE, as_floats, blocks_of
from bayeslin.data.rows import Rows
from bayeslin.generative.factors import (
    LARGEST_TERM,
    BlockScorer,
    JointFactor,
    draw_count,
    log_average,
)
from bayeslin.generative.families.distributions import GaussianDistribution, sobol_normals
from bayeslin.generative.families.exponential_family import LARGEST_COUNT, REALS, Family
from bayeslin.generative.families.normal import Normal
from bayeslin.generative.families.sufficient_statistics import SufficientStatistics, sparse_log_h
from bayeslin.inference.base import NotApplicableError


@dataclass(frozen=True, eq=False)
class NaiveBayesFactor(JointFactor):
    """The features of one family and one size. θ has a group per class and feature.

    `columns` (features, block) says where they stand in X, and `column_names` what they are
    called. Categorical features have `levels` (features, levels), their sorted values in X, and
    `level_names`. Numbers that were only ever 0 or 1 have those two `levels`, and no names.
    `fewest_rows` is the smallest count of rows behind any group. `sums` are those of all rows so
    far, kept where later batches move the default prior.
    """

    family: Family
    columns: Array
    column_names: Array
    levels: Array | None = None
    level_names: Array | None = None
    fewest_rows: float = 0.0
    sums: SufficientStatistics | None = None

    @property
    def are_flags(self) -> bool:
        """Whether these are numbers that were taken as Bernoulli by their values."""
        return self.levels is not None and self.level_names is None

    def likelihood(self, sums: Any) -> tuple[Any, Array]:
        if (too_large := self.family.events(sums) > LARGEST_COUNT * sums.count).any():
            raise NotApplicableError(
                f"{self.name_of(too_large.argmax())} counts over {LARGEST_COUNT:.0e} events or "
                f"trials to a row, so the {self.family.name} family would lose its digits in "
                "rounding. Use the 'normal' or 'lognormal' family."
            )
        return self.family.likelihood(sums), self.family.log_constant(sums).ravel()

    def scorer(self, theta: Array) -> BlockScorer:
        weights = self.natural_weights(theta)
        if self._is_far(weights):
            each, width = self._by_feature(theta)
            return BlockScorer(lambda X: each(X).sum(axis=0), width)
        natural, log_g = weights[:, :-1].reshape(-1, weights.shape[-1]), weights[:, -1]
        natural, is_own_statistic = np.ascontiguousarray(natural), self.family.takes_sparse

        def score(X: Array) -> Array:
            x, present, log_h = self._observed(X)
            u = x if is_own_statistic else self.family.u(x) * present[..., None]
            # aₖ = λₖᵀu(x) + ln g(λₖ) + ln h(x) (4.86), for all classes and draws in one product.
            a = u.reshape(X.shape[0], -1) @ natural
            a += present @ log_g
            a += log_h[:, None]
            return a.reshape(X.shape[0], len(self.labels), -1)

        return BlockScorer(score, natural.shape[1] + (0 if is_own_statistic else len(natural)))

    def statistics(self, X: Array) -> tuple[Array, Array]:
        """(u(x), 1) for each row and feature, all zero where x is missing; and Σ ln h(x)."""
        x, present, log_h = self._observed(X)
        return np.dstack([self.family.u(x), np.ones(x.shape[:2])]) * present[..., None], log_h

    def natural_weights(self, theta: Array) -> Array:
        """(λ, ln g(λ)), as (features, statistics + 1, classes × draws)."""
        theta = self.by_class(theta)
        both = np.concatenate([self.family.natural(theta), self.family.log_g(theta)[..., None]], -1)
        return both.transpose(2, 3, 1, 0).reshape(*both.shape[2:], -1)

    def exact_scorer(self, posterior: Any) -> BlockScorer:
        classes = len(self.labels)
        log_predictive = self.family.log_predictive(posterior, classes)

        def score(X: Array) -> Array:
            x, present, log_h = self._observed(X)
            return log_predictive(x, present) + log_h[:, None]

        width = classes * (1 if self.family.takes_sparse else self.columns.size)
        return BlockScorer(score, min(width, BLOCK_CELLS // 4))

    def gaussian_scorer(self, posterior: GaussianDistribution) -> BlockScorer:
        # The groups are independent, so each feature has a small integral of its own.
        groups, _, dimensions = posterior.root.shape
        nodes, masses = _quadrature(groups, dimensions, self.fewest_rows)
        each, width = self._by_feature(posterior.at(nodes))

        def score(X: Array) -> Array:
            if issparse(X):
                raise ValueError(
                    "X is sparse, and this fit's integral needs a dense array. Pass X.toarray(), "
                    "or use predictive='plugin' or the default inference."
                )
            return log_average(each(X), masses).sum(axis=0)

        return BlockScorer(score, width)

    def _by_feature(self, theta: Array) -> BlockScorer:
        """Terms that add up to ln p(x | Cₖ, θ), as (features, rows, classes, draws)."""
        weights = self.natural_weights(theta)
        is_far = self._is_far(weights)

        def score(X: Array) -> Array:
            statistics, log_h = self.statistics(X)
            statistics = statistics.swapaxes(0, 1)
            if is_far:
                mean, log_sd = self.by_class(theta).T.reshape(2, len(weights), 1, -1)
                gaps = (statistics[..., :1] - mean) * np.exp(-log_sd)
                terms = -statistics[..., -1:] * (log_sd + gaps**2 / 2)
            else:
                terms = statistics @ weights
            terms[0] += log_h[:, None]
            return terms.reshape(len(weights), len(X), len(self.labels), -1)

        return BlockScorer(score, len(weights) * sum(weights.shape[1:]))

    def _is_far(self, weights: Array) -> bool:
        """Whether a normal class lies so many of its sds out that λᵀu(x) + ln g loses digits."""
        return isinstance(self.family, Normal) and abs(weights[:, -1]).max() > LARGEST_TERM

    def by_class(self, theta: Array) -> Array:
        """θ as (…, classes, features, parameters)."""
        return theta.reshape(*theta.shape[:-2], len(self.labels), len(self.columns), -1)

    # Reading X.

    def cells(self, X: Array) -> Array:
        """These features' values as X has them. Dense blocks have a last axis for their columns."""
        places = self.columns.ravel()
        if (np.diff(places) != 1).any():
            cells = as_floats(X[:, places] if issparse(X) else X.take(places, axis=1))
        else:
            cells = as_floats(X if places.size == X.shape[1] else X[:, places[0] : places[-1] + 1])
        has_blocks = self.family.is_vector and not issparse(X)
        return cells.reshape(len(X), *self.columns.shape) if has_blocks else cells

    def read(self, X: Array) -> tuple[Array, Array | None]:
        """The cells of a dense X with missing ones filled in, and a presence mask or None."""
        x = self.cells(X) if self.levels is None else self._places(self.cells(X))
        if not np.isnan(x.min()):
            return x, None
        absent = np.isnan(x).any(axis=-1, keepdims=True) if self.family.is_vector else np.isnan(x)
        filler = self.family.support.filler if self.levels is None else 0.0
        return np.where(absent, filler, x), np.where(absent, 0.0, 1.0).reshape(x.shape[:2])

    def summarise_sparse(self, rows: Rows) -> SufficientStatistics:
        x, classes, (features, block) = self.cells(rows.X), len(self.labels), self.columns.shape
        weights = rows.membership(classes).tocsr()
        count = np.outer(rows.class_totals(classes), np.ones(features))
        totals = (weights @ x).toarray().reshape(classes, features, block)
        return SufficientStatistics(count, (weights @ sparse_log_h(x, block)).toarray(), totals)

    def _observed(self, X: Array) -> tuple[Array, Array, Array]:
        """x, its presence mask, which is one row of ones if nothing is missing, and Σ ln h(x)."""
        x, present = (self.cells(X), None) if issparse(X) else self.read(X)
        log_h = sparse_log_h(x, self.columns.shape[1]) if issparse(x) else self.family.log_h(x)
        if present is None:
            return x, np.ones((1, len(self.columns))), log_h.sum(axis=1)
        return x, present, (log_h * present).sum(axis=1)

    def _places(self, cells: Array) -> Array:
        """Each value's index among its feature's levels, or NaN, by a vectorised binary search."""
        assert self.levels is not None
        features, count = np.arange(len(self.levels)), self.levels.shape[1]
        places = np.zeros(cells.shape, dtype=int)
        for bit in reversed(range(count.bit_length())):
            further = np.minimum(places + 2**bit, count - 1)
            places = np.where(self.levels[features, further] <= cells, further, places)
        return np.where(self.levels[features, places] == cells, places, np.nan)

    def check(self, X: Array, positions: Sequence[int] | Array) -> None:
        if issparse(X) and not self.family.takes_sparse:
            columns = listing(self.column_names.ravel())
            raise ValueError(f"The family of {columns} is {self.family.name}. {NEEDS_DENSE}")
        if unseen := self.unseen(X, positions):
            warn(f"{unseen} It is treated as missing.")
        if self.family.support is REALS:
            return
        for rows in blocks_of(X, 8 * BLOCK_CELLS if issparse(X) else BLOCK_CELLS):
            if outside := self._first_outside(X[rows]):
                row, names, values = outside
                raise ValueError(
                    f"{_columns(names)} is {listing(np.atleast_1d(values))} in "
                    f"{row_at(positions[rows.start + row])}, but the {self.family.name} family "
                    f"takes {self.family.support.words}."
                )

    def _first_outside(self, X: Any) -> tuple[int, Array, Array] | None:
        """The row, the column names and the values of the first that the support lacks."""
        if issparse(X):
            stored = self.cells(X).tocoo()  # type: ignore[attr-defined]
            for at in np.flatnonzero(~self.family.support.contains(stored.data)):
                return stored.row[at], self.column_names.ravel()[stored.col[at]], stored.data[at]
            return None
        x, present = self.read(X)
        outside = ~self.family.support.contains(x)
        if present is not None:
            outside[present == 0] = False
        if not outside.any():
            return None
        row, *place = np.argwhere(outside)[0]
        return row, self.column_names[*place], x[row, *place]

    def unseen(self, X: Array, positions: Sequence[int] | Array) -> str | None:
        """In words, the first value that is none of its feature's `levels`."""
        if self.levels is None or issparse(X):
            return None
        what = "a value other than 0 or 1" if self.are_flags else "a category unseen in training"
        for rows in row_slices(len(X), self.columns.size):
            cells = self.cells(X[rows])
            if (unseen := np.isnan(self._places(cells)) & ~np.isnan(cells)).any():
                row, feature = np.argwhere(unseen)[0]
                return (
                    f"{_columns(self.column_names[unseen.any(axis=0), 0])} has {what}, first in "
                    f"{row_at(positions[rows.start + row])}: {cells[row, feature]:g}."
                )
        return None

    # Names, units and sampling.

    @property
    def shape(self) -> tuple[int, int]:
        each = self.family.coordinate_names(self.components(0))
        return len(self.labels) * len(self.columns), len(each)

    def components(self, feature: int) -> list[str]:
        """A feature's columns or, if it is categorical, its levels."""
        columns = list(self.column_names[feature])
        if self.level_names is None:
            return columns
        return [f"{columns[0]} = {level}" for level in self.level_names[feature]]

    def names(self) -> list[str]:
        features = map(self.components, range(len(self.columns)))
        each = [pair for own in features for pair in self.family.coordinate_names(own)]
        return [f"{kind}[{label}, {of}]" for label, (kind, of) in product(self.labels, each)]

    def statistic_names(self) -> list[str]:
        features, kinds = map(self.components, range(len(self.columns))), self.family.statistics
        return [f"{kind}[{of}]" for own in features for kind, of in product(kinds, own)]

    def parameters(self, theta: Array) -> dict[str, Array]:
        return self.family.parameters(self.by_class(theta))

    def units(self) -> tuple[Array, Array]:
        shape = (len(self.labels), len(self.columns), self.shape[1])
        offset, factor = (np.broadcast_to(array, shape).ravel() for array in self.family.units())
        return offset, factor

    def boundary(self, theta: Array, width: int) -> tuple[Array, Array] | None:
        if self.family.statistics != ("x",):
            return None
        theta, weights = self.by_class(theta), np.zeros((len(self.labels), width))
        weights[:, self.columns] = self.family.natural(theta)
        return weights, self.family.log_g(theta).sum(axis=1)

    def fill(self, X: Array, labels: Array, theta: Array, rng: np.random.Generator) -> None:
        x = self.family.sample(self.by_class(theta)[np.arange(len(X)), labels], rng)
        if self.levels is not None:
            x = self.levels[np.arange(len(self.levels)), x]
        X[:, self.columns.ravel()] = x.reshape(len(X), -1)

    def why_no_maximum(self, likelihood: Any) -> str | None:
        if not (unbounded := likelihood.unbounded()).any():
            return None
        return (
            f"{self.name_of(unbounded.argmax())} is constant or nearly so, or has too few rows, "
            f"so the {self.family.name} family's likelihood has no maximum"
        )

    def too_even(self, group: int) -> NotApplicableError:
        return NotApplicableError(
            f"{self.name_of(group)} varies so little for its size that the {self.family.name} "
            "family would lose its spread in rounding. Use the 'normal' family, whose shape it "
            "has there."
        )

    def name_of(self, group: int) -> str:
        """In words, a group's column and class."""
        k, feature = divmod(group, len(self.columns))
        return f"{_columns(self.column_names[feature])} in class {self.labels[k]!r}"


def _columns(names: Array | str) -> str:
    each = np.atleast_1d(names)
    return f"Column {listing(each)}" if len(each) == 1 else f"The block {listing(each)}"


def _quadrature(groups: int, dimensions: int, rows: float) -> tuple[Array, Array]:
    """Nodes and weights for a standard normal. More rows make θ narrower, so fewer nodes do."""
    if dimensions > 3:
        count = draw_count(groups * dimensions)
        return sobol_normals(count, dimensions), np.full(count, 1 / count)
    order = (64, 32, 14)[dimensions - 1] // (1 if rows < 30 else 2 if rows < 300 else 4)
    points, masses = roots_hermitenorm(max(order, 6))
    grid = np.array(list(product(range(len(points)), repeat=dimensions)))
    return points[grid], (masses / masses.sum())[grid].prod(axis=1)
