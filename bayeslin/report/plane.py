"""Drawing over one or two features: a grid to evaluate on, the rows, and contours.

Call these inside `style.styled()`.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin.classifiers.pipelines import final_step
from bayeslin.data.columns import Accepts, Columns, as_given
from bayeslin.data.training import class_codes, read_labels
from bayeslin.formulas.uses import grouping_columns
from bayeslin.report.style import INK, class_look, literals

# More markers than this hide each other, and swell a vector file.
MOST_POINTS = 2000
LONGEST_NAME = 40
LONGEST_LABEL = 22
# Half the width and half the height of a contour's label, in inches.
_LABEL_REACH = (0.24, 0.125)


@dataclass(frozen=True, eq=False)
class Grid:
    """Evenly spaced `ticks` along each of one or two features, and the `rows` that they cover."""

    columns: Columns
    rows: Array
    ticks: tuple[Array, ...]
    # The values that stand in for the ticks in `table`: of a count, the nearest whole numbers.
    asked: tuple[Array, ...]

    @classmethod
    def for_fit(cls, fitted: Any, X: Any, margin: float, steps: tuple[int, int]) -> Self:
        """Cover the rows and `margin` times their range beyond, in `steps` for one feature or two.

        There is no margin if the model refuses what lies there.
        """
        if not 0 <= margin < np.inf:
            raise ValueError(f"margin must be a number from 0 up, not {margin!r}.")
        columns, rows = _features(fitted, X)
        low, high = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
        for share in margin, 0.0:
            beyond = np.where(high > low, share * (high - low), 0.5)
            ticks = tuple(np.linspace(low - beyond, high + beyond, steps[len(columns) - 1]).T)
            grid = cls(columns, rows, ticks, ticks)
            grid = replace(grid, asked=tuple(grid._taken(fitted, j) for j in range(len(ticks))))
            try:
                fitted.predict(replace(grid, asked=tuple(own[[0, -1]] for own in grid.asked)).table)
                break
            except ValueError:
                # A positive feature, say, whose margin reaches below zero. Other faults recur.
                if share == 0:
                    raise
        return grid

    def _taken(self, fitted: Any, feature: int) -> Array:
        """For each tick, the nearest value that `fitted` takes."""

        def takes(values: Array) -> bool:
            # The other feature stays at a value from the rows.
            asked = [np.nanmax(column, keepdims=True) for column in self.rows.T]
            asked[feature] = values
            # A value outside the support is an error, but an unseen category is only a warning.
            with (
                warnings.catch_warnings(action="error", category=UserWarning),
                suppress(ValueError, UserWarning),
            ):
                fitted.predict(replace(self, asked=tuple(asked)).table)
                return True
            return False

        ticks, column = self.ticks[feature], self.rows[:, feature]
        seen = np.unique(column[~np.isnan(column)])
        between = seen[:1] + np.ptp(seen[:2]) / np.pi
        if takes(between) or not takes(seen[:1]):
            return ticks
        if takes(whole := ticks.round().clip(seen[0], seen[-1])):
            return whole
        return seen[np.searchsorted((seen[:-1] + seen[1:]) / 2, ticks)]

    @property
    def is_line(self) -> bool:
        return len(self.ticks) == 1

    @property
    def table(self) -> Any:
        """The grid's points as rows to predict, with column names if X had them."""
        points = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*self.asked)])
        return pd.DataFrame(points, columns=self.columns.names) if self.columns.named else points

    def shaped(self, values: Array) -> Array:
        """Values for the rows of `table`, as `ax.contour(*grid.ticks, ...)` wants them."""
        return np.reshape(values, (*map(len, self.ticks[::-1]), *np.shape(values)[1:]))

    def frame(self, ax: Axes) -> None:
        """Name the axes after the features, and end them where the grid ends."""
        names = literals(self.columns.names, LONGEST_NAME)
        for letter, name, ticks in zip("xy", names, self.ticks, strict=False):
            ax.set(**{f"{letter}label": name, f"{letter}lim": (ticks[0], ticks[-1])})


def _features(fitted: Any, X: Any) -> tuple[Columns, Array]:
    """The fit's own columns of X, which must be one or two of numbers."""
    X = as_given(X)
    if isinstance(X, pd.DataFrame) and (names := [*getattr(fitted, "feature_names_in_", ())]):
        X = X.rename(columns=str)
        X = X[names] if set(names) <= set(X.columns) else X
    columns = Columns.learn(X, Accepts(categories=True, missing=True), "This plot")
    formula = getattr(final_step(fitted), "formula", None)
    if formula and (groups := {*grouping_columns(formula)} - {*columns.names}):
        raise ValueError(
            f"This plot cannot show the groups of {listing(sorted(groups))}. Use effect_curve."
        )
    if len(columns) > 2:
        raise ValueError(
            f"This plot needs one or two features, but X has {len(columns)}. Fit on two of "
            "them, or on a projection such as FisherDiscriminant(n_components=2)."
        )
    if text := [column.name for column in columns.items if column.kind == "category"]:
        raise ValueError(f"This plot needs numbers, but {listing(text)} holds categories.")
    return columns, np.asarray(columns.read(X), dtype=float)


def in_order(fitted: Any) -> Array:
    """The places of `classes_` as they are listed: past two, in any order that they have."""
    classes = fitted.classes_
    order = getattr(final_step(fitted), "order_", classes)
    return class_codes(order if len(classes) > 2 else classes, classes)


def scatter_classes(ax: Axes, points: Array, codes: Array, classes: Array) -> list[Artist]:
    """Mark two-column `points` by class, and return the legend's entries."""
    handles: list[Artist] = []
    look: dict[str, Any] = {
        "ms": 7 if len(points) < 500 else 5,
        "mec": INK,
        "mew": 0.5,
        "zorder": 3,
    }
    for k, label in enumerate(literals(classes, LONGEST_LABEL)):
        own = points[codes == k]
        # Thin out a large table evenly, but never lose a rare class.
        share = max(MOST_POINTS * len(own) // len(points), 50)
        own = own[np.linspace(0, len(own) - 1, min(share, len(own))).astype(int)]
        handles += ax.plot(*own.T, **class_look(k).points, **look, label=label)
    return handles


def mark_rows(
    ax: Axes, grid: Grid, y: Any, classes: Array, heights: Array | None = None
) -> list[Artist]:
    """Mark the rows if y is given. Along one feature, class k stands at `heights[k]`.

    By default two classes stand at probabilities 0 and 1, and more in lines under the curves.
    """
    if y is None:
        return []
    if heights is None:
        heights = np.arange(2) if len(classes) == 2 else -0.06 * np.arange(1, len(classes) + 1)
    codes = class_codes(read_labels(y, len(grid.rows)), classes)
    points = np.column_stack([grid.rows, heights[codes]]) if grid.is_line else grid.rows
    return scatter_classes(ax, points, codes, classes)


def draw_level(ax: Axes, ticks: Sequence[Array], values: Array, level: float, **look: Any) -> Any:
    """The contour where `values` cross `level`, or None if they never do."""
    if not values.min() < level < values.max():
        return None
    return ax.contour(*ticks, values, [level], **{"linestyles": "-", **look})


def label_contours(ax: Axes, grid: Grid, contours: Sequence[Any]) -> None:
    """Write each contour's level along it, as far as can be from rows, edges and other labels.

    A label never crosses another contour. It moves to the free side of its own, or is left out.
    """
    low, high = np.array([(ticks[0], ticks[-1]) for ticks in grid.ticks]).T
    size = np.array(ax.bbox.size) / ax.figure.dpi
    scale = size / (high - low)
    lines = [[(piece - low) * scale for piece in contour.allsegs[0]] for contour in contours]
    rows, taken = KDTree(np.nan_to_num((grid.rows - low) * scale)), np.empty((0, 2))
    backing = {"boxstyle": "round,pad=0.05", "color": "white", "alpha": 0.85}
    for contour, own in zip(contours, lines, strict=True):
        others = [piece for line in lines if line is not own for piece in line]
        spots, along = _free_spots(own, KDTree(np.vstack([taken, *others])), size)
        if not len(spots):
            continue
        to_edge = np.minimum(spots, size - spots).min(axis=1)
        to_labels = KDTree(taken).query(spots)[0]
        best = np.min([rows.query(spots)[0], to_edge / 2, to_labels / 3], axis=0).argmax()
        taken = np.vstack([taken, _spine(spots[best], along[best])])
        (x, y), (dx, dy) = low + spots[best] / scale, along[best] / scale
        angle = (np.degrees(np.arctan2(dy, dx)) + 90) % 180 - 90
        text = ax.text(x, y, f"{contour.levels[0]:g}", size=14, bbox=backing, zorder=4)
        text.set(ha="center", va="center_baseline", rotation=angle)
        text.set(rotation_mode="anchor", transform_rotates_text=True)


def _spine(spots: Array, along: Array) -> Array:
    """Points along the middle of labels that are centred at `spots` and run `along`."""
    return spots + np.multiply.outer(np.linspace(-1, 1, 5) * _LABEL_REACH[0], along)


def _free_spots(pieces: list[Array], others: KDTree, size: Array) -> tuple[Array, Array]:
    """Where a label fits on a contour, or failing that beside it, and its direction there."""
    points = np.vstack([(piece[1:] + piece[:-1]) / 2 for piece in pieces])
    steps = np.vstack([np.diff(piece, axis=0) for piece in pieces])
    angles = np.arctan2(steps[:, 1], steps[:, 0])
    along = np.column_stack([np.cos(angles), np.sin(angles)])
    across, half_height = along[:, ::-1] * [-1, 1], _LABEL_REACH[1]
    for offset in (0.0, 1.2 * half_height, -1.2 * half_height):
        spots = points + offset * across
        spine = _spine(spots, along)
        # Beside its contour, a label must be plainly nearer to it than to the next.
        clear = others.query(spine)[0] > half_height + abs(offset)
        free = (clear & (np.minimum(spine, size - spine).min(axis=-1) > half_height)).all(axis=0)
        if free.any():
            break
    return spots[free], along[free]
