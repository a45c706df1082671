"""Fixed basis functions φ(x) (§3.1, §4.3.1): a boundary that is linear in φ bends in x."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bayeslin._util.arrays import Array, name_array
from bayeslin._util.docstrings import SharesDocstrings
from bayeslin._util.messages import check_labels, listing
from bayeslin._util.pickling import Stored
from bayeslin.data.columns import Accepts, Columns, TableLike
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.data.training import read_weights, refuse_misaligned

# Closer than this is a tie, so that the rounding of a change of units cannot break it.
_TIE = 1e-5


class _Basis(Stored, SharesDocstrings, TransformerMixin, BaseEstimator):
    """What the bases share: placing `centres_` and `widths_`, and checking the user's own."""

    centres: int | ArrayLike
    widths: ArrayLike | None

    # Each basis gives φ, its functions' names, and the default centres and widths.
    _evaluate: Callable[..., Array]
    _names: Callable[..., Iterable[str]]
    _default_centres: Callable[..., Array]
    _default_widths: Callable[..., Array]

    def fit(self, X: TableLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the centres and widths.

        Parameters
        ----------
        X : array-like or table of shape (n_samples, n_features)
            The training rows: numbers or booleans.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of w counts as w identical rows.

        Returns
        -------
        self
            The fitted transformer.
        """
        columns = Columns.learn(X, Accepts(), type(self).__name__)
        values = columns.read(X)
        check_labels("centres", self.centres, columns.names)
        check_labels("widths", self.widths, columns.names)
        refuse_misaligned(X, sample_weight=sample_weight)
        weights = read_weights(sample_weight, len(values))
        rows = Rows(values, np.zeros(len(values), int), weights).take(weights > 0)
        design = Design.learn(columns, rows)
        if not design.kept.size and self.widths is None:
            raise ValueError(
                "X has one sample, or only constant columns, so it suggests no widths. "
                "Give more rows, or pass widths."
            )

        if isinstance(self.centres, Integral) and int(self.centres) >= 1:
            centres = self._default_centres(rows, design, int(self.centres))
        else:
            centres = self._given_centres(len(columns))
        if self.widths is None:
            # A constant column has no scale, and an infinite width makes it count for nothing.
            widths = np.full(centres.shape, np.inf)
            widths[:, design.kept] = self._default_widths(rows, design, centres)
        else:
            widths = self._given_widths(centres.shape)

        self._columns, self.centres_, self.widths_ = columns, centres, widths
        self.n_features_in_ = len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if columns.named:
            self.feature_names_in_ = name_array(columns.names)
        return self

    def __bayeslin_columns__(self) -> Columns:
        return self._columns

    def transform(self, X: TableLike) -> Array:
        """Evaluate each basis function at each row.

        Parameters
        ----------
        X : array-like or table of shape (n_samples, n_features)
            The rows. Columns are matched by name if both this and the training table have names.

        Returns
        -------
        ndarray of shape (n_samples, n_functions)
            Values from 0 to 1, in the order of `get_feature_names_out`.
        """
        check_is_fitted(self)
        return self._evaluate(self._columns.read(X))

    def get_feature_names_out(self, input_features: Iterable[object] | None = None) -> Array:
        """Name the columns that `transform` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The columns' names, which must agree with any seen in `fit`.

        Returns
        -------
        ndarray of str
            `gaussian0`, `gaussian1`, … in the order of `centres_`; or `age_sigmoid0`,
            `age_sigmoid1`, … for one column after another.
        """
        check_is_fitted(self)
        known = self._columns.names
        names = known if input_features is None else [str(name) for name in input_features]
        # To scikit-learn, integer labels are no names, and it passes x0, x1, … in their place.
        numbered = all(name.lstrip("-").isdecimal() for name in known)
        if self._columns.named and not numbered and names != known:
            raise ValueError(f"input_features is not equal to feature_names_in_: {listing(known)}.")
        if len(names) != len(known):
            raise ValueError(
                f"input_features should have length equal to number of features ({len(known)}), "
                f"not {len(names)}."
            )
        return name_array(self._names(names))

    def _given_centres(self, columns: int) -> Array:
        centres = _numbers(self.centres, "centres")
        if centres.ndim == 1 and columns == 1:
            centres = centres[:, None]
        if centres.ndim != 2 or centres.shape[1] != columns or not centres.size:
            found = f"shape {centres.shape}" if centres.ndim else repr(self.centres)
            raise ValueError(
                "centres must be a count from 1, or have a row per centre and "
                f"X's {columns} columns, not {found}."
            )
        if not np.isfinite(centres).all():
            raise ValueError("centres must be finite.")
        return centres

    def _given_widths(self, shape: tuple[int, ...]) -> Array:
        widths = _numbers(self.widths, "widths")
        if not (widths > 0).all():
            raise ValueError(f"widths must be above 0, not {self.widths!r}.")
        if widths.shape == shape[:1] != shape[1:]:
            widths = widths[:, None]
        try:
            return np.broadcast_to(widths, shape).copy()
        except ValueError:
            raise ValueError(
                f"widths must be one number, one per column ({shape[1]}), one per centre "
                f"({shape[0]}) or of shape {shape}, not of shape {widths.shape}."
            ) from None


class GaussianBasis(_Basis):
    """Gaussian basis functions: φⱼ(x) = exp(−½ ‖(x − μⱼ) / sⱼ‖²) (3.4).

    Each is a bump over all the columns, so they capture interactions in a few columns.

    Parameters
    ----------
    centres : int or array-like of shape (n_centres, n_features), default=10
        A count, to be spread over the training rows, or the centres themselves.
    widths : float or array-like, default=None
        One number, one per column, one per centre, or an array (n_centres, n_features).
        By default, the distance between neighbouring centres, with each column in its own sds.

    Attributes
    ----------
    centres_ : ndarray of shape (n_centres, n_features)
        The centres μ, in the columns' own units.
    widths_ : ndarray of shape (n_centres, n_features)
        The widths s, in the same units. By default a constant column's are infinite.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    See Also
    --------
    SigmoidBasis : A curve for each column.

    Examples
    --------
    >>> import bayeslin as bl
    >>> basis = bl.GaussianBasis(centres=[0, 1], widths=1.0)
    >>> basis.fit_transform([[0], [1], [2]]).round(2).tolist()
    [[1.0, 0.61], [0.61, 1.0], [0.14, 0.61]]
    """

    def __init__(self, *, centres: int | ArrayLike = 10, widths: ArrayLike | None = None) -> None:
        self.centres = centres
        self.widths = widths

    def _evaluate(self, values: Array) -> Array:
        squares = np.empty((len(values), len(self.centres_)))
        for j, (centre, width) in enumerate(zip(self.centres_, self.widths_, strict=True)):
            away = (values - centre) / width
            squares[:, j] = np.einsum("ij,ij->i", away, away)
        squares /= -2
        return np.exp(squares, out=squares)

    def _names(self, columns: list[str]) -> Iterable[str]:
        return (f"gaussian{j}" for j in range(len(self.centres_)))

    def _default_centres(self, rows: Rows, design: Design, count: int) -> Array:
        cells = _cut_into_cells(design.matrix(rows.X)[:, 1:], rows.weights, count)
        return np.array([np.average(rows.X[cell], 0, rows.weights[cell]) for cell in cells])

    def _default_widths(self, rows: Rows, design: Design, centres: Array) -> Array:
        points = np.unique(design.matrix(centres), axis=0)
        # In many dimensions rows lie further from their centre than centres do from each other.
        to_nearest = cdist(design.matrix(rows.X), points, "sqeuclidean").min(axis=1)
        reach = np.sqrt(np.average(to_nearest, weights=rows.weights))
        if len(points) > 1:
            reach = max(reach, np.sort(cdist(points, points))[:, 1].mean())
        return reach * design.scale


class SigmoidBasis(_Basis):
    """Sigmoidal basis functions: φⱼᵢ(x) = σ((xᵢ − μⱼᵢ) / sⱼᵢ) (3.5).

    Each is a soft step in one column, so a linear model of them adds up a curve per column.

    Parameters
    ----------
    centres : int or array-like of shape (n_centres, n_features), default=5
        A count, spaced evenly over the middle 90% of each column, or the centres themselves.
    widths : float or array-like, default=None
        One number, one per column, one per centre, or an array (n_centres, n_features).
        By default, half the spacing of each column's centres.

    Attributes
    ----------
    centres_, widths_, n_features_in_, feature_names_in_ : as in GaussianBasis

    See Also
    --------
    GaussianBasis : Bumps over all the columns at once.

    Examples
    --------
    >>> import bayeslin as bl
    >>> basis = bl.SigmoidBasis(centres=[0, 1], widths=1.0)
    >>> basis.fit_transform([[0], [1]]).round(2).tolist()
    [[0.5, 0.27], [0.73, 0.5]]
    >>> basis.get_feature_names_out(["age"]).tolist()
    ['age_sigmoid0', 'age_sigmoid1']
    """

    def __init__(self, *, centres: int | ArrayLike = 5, widths: ArrayLike | None = None) -> None:
        self.centres = centres
        self.widths = widths

    def _evaluate(self, values: Array) -> Array:
        steps = values[:, :, None] - self.centres_.T
        steps /= self.widths_.T
        return expit(steps, out=steps).reshape(len(values), -1)

    def _names(self, columns: list[str]) -> Iterable[str]:
        return (f"{name}_sigmoid{j}" for name in columns for j in range(len(self.centres_)))

    def _default_centres(self, rows: Rows, design: Design, count: int) -> Array:
        ends = np.quantile(rows.X, [0.05, 0.95], 0, weights=rows.weights, method="inverted_cdf")
        # A rare indicator has the same value at both ends, and takes its whole range.
        low, high = np.where(ends[0] < ends[1], ends, [rows.X.min(axis=0), rows.X.max(axis=0)])
        return low + np.outer((np.arange(count) + 0.5) / count, high - low)

    def _default_widths(self, rows: Rows, design: Design, centres: Array) -> Array:
        spacing = np.ptp(design.features(centres), axis=0) / max(1, len(centres) - 1)
        return np.where(spacing > 0, spacing, design.scale) / 2


def _cut_into_cells(points: Array, weights: Array, count: int) -> list[Array]:
    """The row numbers in each of `count` compact cells, or fewer if the points run out.

    Each cut halves, at its mean, the cell and column with the largest sum of squares.
    Unlike k-means this needs no seed, and the order of the rows does not matter.
    """

    def deviations(cell: Array) -> Array:
        return points[cell] - np.average(points[cell], 0, weights[cell])

    def sums_of_squares(cell: Array) -> Array:
        away = deviations(cell)
        can_be_cut = (away > _TIE).any(axis=0)
        return can_be_cut * (weights[cell] @ away**2)

    cells = [np.arange(len(points))]
    squares = [sums_of_squares(cells[0])]
    while len(cells) < count and (largest := np.max(squares, initial=0)) > 0:
        place, column = np.argwhere(np.array(squares) >= (1 - _TIE) * largest)[0]
        above = deviations(cells[place])[:, column] > _TIE
        halves = [cells[place][~above], cells[place][above]]
        cells[place : place + 1] = halves
        squares[place : place + 1] = map(sums_of_squares, halves)
    return cells


def _numbers(given: ArrayLike | None, name: str) -> Array:
    try:
        return np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, not {given!r}.") from None
