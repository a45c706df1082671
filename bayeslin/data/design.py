"""The design matrix Φ: coded, centred and scaled columns, and the way back to the user's units."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import BLOCK_CELLS, Array, is_rounding, name_array
from bayeslin._util.messages import listing, warn
from bayeslin._util.pickling import Stored
from bayeslin.data.columns import Columns
from bayeslin.data.matrices import as_floats
from bayeslin.data.products import FAR, Standardiser, column_sums, moved
from bayeslin.data.rows import Rows


def feature_names(columns: Columns) -> list[str]:
    return columns.names if columns.are_features else columns.coding.names


def coded_features(columns: Columns, X: Array) -> Array:
    """The features of these rows, in the order of `feature_names`."""
    return X if columns.are_features else columns.coding.features(X)


def value_ranges(columns: Columns, rows: Rows) -> Array:
    """Each coded feature's least and greatest value, as two rows. NaN if it has over two values."""
    few: Any = coded_features(columns, _few_rows(rows.first_block()))
    found = np.full((2, few.shape[1]), np.nan)
    unsettled = ~_extremes(few)[2][0]
    if columns.formula is None and columns.has_categories:
        # A level's indicator needs no pass over the rows.
        levels = np.repeat([c.kind == "category" for c in columns.items], columns.coding.widths)
        found[:, levels], unsettled[levels] = [[0], [1]], False
    if (places := np.flatnonzero(unsettled)).size:
        sums = partial(_extremes_at, columns, places)
        lows, highs, middles = map(np.array, rows.total(sums, 4 * BLOCK_CELLS))
        low, high, ends = lows.min(axis=0), highs.max(axis=0), np.vstack([lows, highs])
        has_third = middles.any(axis=0) | ((low < ends) & (ends < high)).any(axis=0)
        found[:, places] = np.where(has_third, np.nan, [low, high])
    return found


def _few_rows(block: Rows) -> Array:
    """Enough to show, of most columns, that they have over two values."""
    return block.X[:: 1 + len(block) // 64]


def _extremes_at(columns: Columns, places: Array, block: Rows) -> tuple[list[Array], ...]:
    X = coded_features(columns, block.X)
    return _extremes(X if len(places) == X.shape[1] else X[:, places])


def _extremes(X: Any) -> tuple[list[Array], ...]:
    """Each column's least and greatest value, and whether any lies between. Lists add up."""
    if not sparse.issparse(X):
        low, high = np.fmin.reduce(X), np.fmax.reduce(X)
        return [low], [high], [((low < X) & (high > X)).any(axis=0)]
    low, high = X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
    middle = (low < 0) & (high > 0) & (np.bincount(X.indices, minlength=len(low)) < X.shape[0])
    middle[X.indices[(low[X.indices] < X.data) & (X.data < high[X.indices])]] = True
    return [low], [high], [middle]


@dataclass(frozen=True, eq=False)
class Design(Stored):
    """φ = (1, (x − centre) / scale), over the coded features whose places are in `kept`.

    `many_valued` has the places of columns known to take more than two values, and `value_pairs`
    has (place, low, high) for those seen with just two. `spare_sd` is the prior sd of the
    difference between two levels, for those that have no weight.
    """

    columns: Columns
    intercept: bool
    kept: Array
    centre: Array
    scale: Array
    many_valued: tuple[int, ...] = ()
    value_pairs: tuple[tuple[int, float, float], ...] = ()
    spare_sd: float = 0.0

    @classmethod
    def learn(
        cls,
        columns: Columns,
        rows: Rows,
        intercept: bool = True,
        keep_constant: bool | Array = False,
    ) -> Self:
        """Standardise by weighted means and sds or, with no intercept, by root mean squares.

        `keep_constant` may be given for each feature.
        """
        first = rows.first_block()
        mean, sd = moments(columns, rows, first)
        centre, scale = (mean, sd) if intercept else (np.zeros_like(mean), np.hypot(mean, sd))
        if not np.isfinite(scale).all():
            name = feature_names(columns)[np.argmin(np.isfinite(scale))]
            raise ValueError(f"Column {name!r} is too large to square. Rescale it.")
        varies = ~is_rounding(scale, centre)
        kept = np.flatnonzero(varies | keep_constant)
        scale = np.where(varies, scale, 1.0)
        return cls(columns, intercept, kept, centre[kept], scale[kept], *_distinct_values(first))

    @property
    def width(self) -> int:
        return self.intercept + len(self.kept)

    @property
    def names(self) -> Array:
        features = name_array(feature_names(self.columns))
        own = "(intercept)" if "intercept" in features else "intercept"
        return name_array([own] * self.intercept + list(features[self.kept]))

    @property
    def smooth_names(self) -> list[str]:
        """Those of `names` that are heights of a smooth's curve, and no coefficients to read."""
        columns = self.columns
        return [name for _, span in columns.smooths for name in columns.coding.names[span]]

    @property
    def left_out(self) -> list[str]:
        """The constant columns: these have no coefficient."""
        one_level = [c.name for c in self.columns.items if len(c.levels) == 1]
        names, kept = feature_names(self.columns), {*self.kept.tolist()}
        return [name for j, name in enumerate(names) if j not in kept] + one_level

    def left_out_that_vary(self, rows: Rows) -> list[str]:
        names = name_array(feature_names(self.columns))
        if len(names) == len(self.kept):
            return []
        mean, sd = moments(self.columns, rows)
        return list(names[np.setdiff1d(np.flatnonzero(~is_rounding(sd, mean)), self.kept)])

    def warn_of_constants(self) -> None:
        if self.left_out:
            warn(f"Constant columns say nothing, and are left out: {listing(self.left_out)}.")

    def features(self, X: Array) -> Array:
        """The kept features, in the user's units."""
        coded = coded_features(self.columns, X)
        return coded if coded.shape[1] == len(self.kept) else coded[:, self.kept]

    def matrix(self, X: Array) -> Array:
        """Φ for these rows."""
        phi = np.empty((X.shape[0], self.width))
        phi[:, : int(self.intercept)] = 1.0
        body = phi[:, int(self.intercept) :]
        features: Any = self.features(X)
        np.subtract(features.toarray() if sparse.issparse(X) else features, self.centre, out=body)
        body /= self.scale
        return phi

    @cached_property
    def standardiser(self) -> Standardiser:
        return Standardiser.of(self.intercept, self.centre, self.scale)

    def moved_features(self, X: Array) -> Any:
        """The u of `data.products`, which stands in for Φ. It is sparse if X is."""
        return moved(self.features(as_floats(X)), self.standardiser.origin)

    def from_user_units(self, weights: Array) -> Array:
        """The inverse of `to_user_units`."""
        slopes = weights[..., int(self.intercept) :]
        at_centre = weights[..., : int(self.intercept)] + (slopes @ self.centre)[..., None]
        return np.concatenate([at_centre, slopes * self.scale], -1)

    def to_user_units(self, weights: Array) -> Array:
        """Weights on Φ, along the last axis, as the intercept and slopes of the user's columns."""
        slopes = weights[..., int(self.intercept) :] / self.scale
        if not self.intercept:
            return slopes
        return np.concatenate([weights[..., :1] - (slopes @ self.centre)[..., None], slopes], -1)

    def boundary(self, weights: Array) -> tuple[Array, Array]:
        """`(coef_, intercept_)` from a row of weights on Φ per score. Left-out columns get 0."""
        user = self.to_user_units(weights)
        coef = np.zeros((len(user), len(feature_names(self.columns))))
        coef[:, self.kept] = user[:, int(self.intercept) :]
        return coef, user[:, 0] if self.intercept else np.zeros(len(user))


def _distinct_values(block: Rows) -> tuple[tuple[int, ...], tuple[tuple[int, float, float], ...]]:
    """`many_valued` and `value_pairs`, as far as these rows show them."""
    if block.is_sparse:
        return (), ()
    (many,) = _extremes(_few_rows(block))[2]
    if not (places := np.flatnonzero(~many)).size:
        return tuple(range(len(many))), ()
    (low,), (high,), (many[places],) = _extremes(block.X[:, places])
    two = ~many[places] & (low < high)
    pairs = zip(places[two].tolist(), low[two].tolist(), high[two].tolist(), strict=True)
    return tuple(np.flatnonzero(many).tolist()), tuple(pairs)


def moments(columns: Columns, rows: Rows, first: Rows | None = None) -> tuple[Array, Array]:
    """Weighted means and sds (divisor n), from sums about a nearby origin so that none cancel."""
    first = first or rows.first_block()
    with np.errstate(over="ignore", invalid="ignore"):
        count, total, squares = _sums_about(columns, np.zeros(1), first)
        mean = total / count
        origin = np.where(squares / count > (1 + FAR**-2) * mean**2, 0.0, mean)
        if origin.any() or len(first) < len(rows):
            sums = partial(_sums_about, columns, origin)
            count, total, squares = rows.total(sums, 4 * BLOCK_CELLS)
        offset = total / count
        return origin + offset, np.sqrt(np.maximum(squares / count - offset**2, 0))


def _sums_about(columns: Columns, origin: Array, block: Rows) -> tuple[float, Array, Array]:
    shifted = moved(coded_features(columns, block.X), origin)
    with np.errstate(over="ignore", invalid="ignore"):
        return block.weights.sum(), *column_sums(shifted, block.weights)
