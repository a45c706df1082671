"""The design matrix Φ: coded, centred and scaled columns, and the way back to the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import BLOCK_CELLS, Array, is_rounding, name_array
from bayeslin._util.messages import listing, warn
from bayeslin._util.pickling import Stored
from bayeslin.data.columns import Columns
from bayeslin.data.ends import column_ends, ends_of
from bayeslin.data.matrices import as_floats
from bayeslin.data.products import FAR, Standardiser, moved, weighted_sums
from bayeslin.data.rows import Rows
from bayeslin.data.training import check_left_out
from bayeslin.formulas.variables import UNKNOWN, Indicators


def feature_names(columns: Columns) -> list[str]:
    return columns.names if columns.are_features else columns.coding.names


def coded_features(columns: Columns, X: Array) -> Array:
    """The features of these rows, in the order of `feature_names`."""
    return X if columns.are_features else columns.coding.features(X)


@dataclass(frozen=True, eq=False)
class Design(Stored):
    """φ = (1, (x − centre) / scale), over the coded features whose places are in `kept`.

    `ends` are those of the user's columns, and NaN where they are not known. `constants` are the
    values of the features that are not kept, which an older format did not store. `spare_sd` is
    the prior sd of the difference between two levels, for those that have no weight. Where levels
    multiply other columns that sd varies by row, and `spare_root` is a root of the slopes' prior.
    """

    columns: Columns
    intercept: bool
    kept: Array
    centre: Array
    scale: Array
    ends: Array | None = None
    constants: Array | None = None
    spare_sd: float = 0.0
    spare_root: Any = None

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
        mean, sd = moments(columns, rows)
        centre, scale = (mean, sd) if intercept else (np.zeros_like(mean), np.hypot(mean, sd))
        if not np.isfinite(scale).all():
            name = feature_names(columns)[np.argmin(np.isfinite(scale))]
            raise ValueError(f"Column {name!r} is too large to square. Rescale it.")
        varies = ~is_rounding(scale, centre)
        kept = np.flatnonzero(is_kept := varies | keep_constant)
        scale, ends = np.where(varies, scale, 1.0), column_ends(columns, rows)
        return cls(columns, intercept, kept, centre[kept], scale[kept], ends, mean[~is_kept])

    def continued(self, batch: Rows) -> Self:
        """For more rows. They are refused if they vary anything that was left out as constant."""
        constants, varying = self.constants, []
        if (unkept := self._unkept).size:
            mean, sd = np.array(moments(self.columns, batch))[:, unkept]
            if constants is None:
                # An old fit learns them from its next batch. With no intercept they were 0.
                constants = mean * self.intercept
            has_moved = ~is_rounding(np.hypot(sd, mean - constants), constants)
            varying = list(name_array(feature_names(self.columns))[unkept[has_moved]])
        varying += [
            v.label for v in self._one_level if (v.argument.values(batch.X) != v.known[0]).any()
        ]
        check_left_out(self.left_out, varying)
        ends = self.ends_with(column_ends(self.columns, batch))
        return replace(self, ends=ends, constants=constants)

    def ends_with(self, more: Array, places: Any = slice(None)) -> Array:
        """The ends of these columns, over the training rows and `more`."""
        return ends_of(more if self.ends is None else np.vstack([self.ends[:, places], more]))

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
        names = feature_names(self.columns)
        return [names[j] for j in self._unkept] + [v.label for v in self._one_level]

    @property
    def _unkept(self) -> Array:
        return np.delete(np.arange(len(feature_names(self.columns))), self.kept)

    @property
    def _one_level(self) -> list[Indicators]:
        """The categories that make no feature at all."""
        variables = () if self.columns.are_features else self.columns.coding.variables
        return [v for v in variables if isinstance(v, Indicators) and not v.names]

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

    def spare_variance(self, X: Array) -> Array:
        """What levels with no weight add to the variance of each row's score.

        An unknown level adds its own, which is half a difference's, and the known ones' mean's.
        """
        found = np.zeros(len(X))
        for j, column in enumerate(self.columns.items):
            if column.kind != "category":
                continue
            count, of_difference = len(column.levels), self.spare_sd**2
            found += of_difference * (X[:, j] >= count)
            if (unknown := X[:, j] == UNKNOWN).any() and self.spare_root and count > 1:
                at = (np.where(np.arange(X.shape[1]) == j, code, X[unknown]) for code in (0, 1))
                difference = np.subtract(*map(self.features, at))
                loadings = difference @ self.spare_root.matrix[int(self.intercept) :]
                of_difference = np.vecdot(loadings, loadings)
            found[unknown] += of_difference * (1 + 1 / count) / 2
        return found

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


def moments(columns: Columns, rows: Rows) -> tuple[Array, Array]:
    """Weighted means and sds (divisor n), from sums about a nearby origin so that none cancel."""
    first = rows.first_block()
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
    u, weights = moved(coded_features(columns, block.X), origin), block.weights
    with np.errstate(over="ignore", invalid="ignore"):
        return weights.sum(), weighted_sums(u, weights), weighted_sums(u * u, weights)
