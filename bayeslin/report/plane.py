"""Drawing over one or two features: a grid to evaluate on, the rows, and regions by class.

Call these inside `style.styled()`.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bayeslin.arrays import Array
from bayeslin.data.columns import Accepts, Columns
from bayeslin.data.training import read_labels
from bayeslin.messages import listing
from bayeslin.report.style import INK, MUTED, class_look, literal

# More markers than this hide each other, and swell a vector file.
MOST_POINTS = 2000
LONGEST_NAME = 40
LONGEST_LABEL = 22
AMBIGUOUS: dict[str, Any] = {"facecolor": "white", "edgecolor": MUTED, "hatch": "//"}


@dataclass(frozen=True, eq=False)
class Grid:
    """Evenly spaced `ticks` along each of one or two features, and the `rows` that they cover."""

    columns: Columns
    rows: Array
    ticks: tuple[Array, ...]
    # The values that stand in for the ticks in `table`, where they differ.
    asked: tuple[Array, ...] | None = None

    @classmethod
    def around(cls, X: Any, margin: float = 0.1, steps: int = 200) -> Self:
        """Cover the rows of X, and `margin` times their range beyond them on each side."""
        columns = Columns.learn(X, Accepts(categories=True, missing=True), "This plot")
        if len(columns) > 2:
            raise ValueError(
                f"This plot needs one or two features, but X has {len(columns)}. Fit on two of "
                "them, or on a projection such as FisherDiscriminant(n_components=2)."
            )
        if text := [column.name for column in columns.items if column.kind == "category"]:
            raise ValueError(f"This plot needs numbers, but {listing(text)} holds categories.")
        if not 0 <= margin < np.inf:
            raise ValueError(f"margin must be a number from 0 up, not {margin!r}.")
        rows = np.asarray(columns.read(X), dtype=float)
        low, high = np.nanmin(rows, axis=0), np.nanmax(rows, axis=0)
        beyond = np.where(high > low, margin * (high - low), 0.5)
        return cls(columns, rows, tuple(np.linspace(low - beyond, high + beyond, steps).T))

    def suited_to(self, fitted: Any) -> Self:
        """Along a count or a category, stand each tick on the nearest value that `fitted` takes."""
        return replace(self, asked=tuple(self._taken(fitted, j) for j in range(len(self.ticks))))

    def _taken(self, fitted: Any, feature: int) -> Array:
        def takes(values: Array) -> bool:
            # The other feature stays at a value from the rows.
            others = [np.nanmax(column, keepdims=True) for column in self.rows.T]
            others[feature] = values
            return _predicts_quietly(fitted, replace(self, asked=tuple(others)).table)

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
        meshes = np.meshgrid(*(self.asked or self.ticks))
        points = np.column_stack([mesh.ravel() for mesh in meshes])
        return pd.DataFrame(points, columns=self.columns.names) if self.columns.named else points

    def shaped(self, values: Array) -> Array:
        """Values for the rows of `table`, as `ax.contour(*grid.ticks, ...)` wants them."""
        return np.reshape(values, (*map(len, self.ticks[::-1]), *np.shape(values)[1:]))

    def frame(self, ax: Axes) -> None:
        """Name the axes after the features, and end them where the grid ends."""
        for letter, name, ticks in zip("xy", self.columns.names, self.ticks, strict=False):
            ax.set(
                **{
                    f"{letter}label": literal(name, LONGEST_NAME),
                    f"{letter}lim": (ticks[0], ticks[-1]),
                }
            )


def _predicts_quietly(fitted: Any, table: Any) -> bool:
    # A value outside the support is an error, but an unseen category is only a warning.
    with warnings.catch_warnings(action="error", category=UserWarning):
        try:
            fitted.predict(table)
        except (ValueError, UserWarning):
            return False
    return True


def class_codes(y: Any, classes: Array, count: int) -> Array:
    """Each of `count` labels as its place in `classes`."""
    labels = read_labels(y, count)
    places = {label: k for k, label in enumerate(classes.tolist())}
    if unknown := [label for label in pd.unique(labels) if label not in places]:
        raise ValueError(
            f"y has labels that the fit lacks: {listing(unknown)}. It knows {listing(classes)}."
        )
    return np.array([places[label] for label in labels.tolist()])


def scatter_classes(ax: Axes, points: Array, codes: Array, classes: Array) -> list[Artist]:
    """Mark two-column `points` by class, and return the legend's entries."""
    handles: list[Artist] = []
    for k, label in enumerate(classes):
        own = points[codes == k]
        # Thin out a large table evenly, but never lose a rare class.
        share = max(MOST_POINTS * len(own) // len(points), 50)
        own = own[np.linspace(0, len(own) - 1, min(share, len(own))).astype(int)]
        handles += ax.plot(
            *own.T,
            **class_look(k).points,
            markersize=7 if len(points) < 500 else 5,
            markeredgecolor=INK,
            markeredgewidth=0.5,
            label=literal(label, LONGEST_LABEL),
            zorder=3,
        )
    return handles


def fill_regions(ax: Axes, ticks: Sequence[Array], codes: Array) -> None:
    """Tint each class's region and outline it. `codes` is shaped by `Grid.shaped`."""
    for k in np.unique(codes):
        inside = (codes == k).astype(float)
        ax.contourf(*ticks, inside, [0.5, 1.5], colors=[class_look(k).tint()], zorder=0)
        draw_level(ax, ticks, inside, 0.5, colors=INK, linewidths=1.5)


def hatch_region(ax: Axes, ticks: Sequence[Array], inside: Array) -> list[Artist]:
    """Mark where `inside` is true as ambiguous, and return the legend's entry if there is any."""
    if not inside.any():
        return []
    # The tie-break's choice shows faintly through the veil.
    veil = {"colors": [(1.0, 1.0, 1.0, 0.7)], "hatches": ["//"], "zorder": 1}
    ax.contourf(*ticks, inside.astype(float), [0.5, 1.5], **veil).set(edgecolor=MUTED, linewidth=1)
    return [Patch(**AMBIGUOUS, label="ambiguous")]


def draw_level(ax: Axes, ticks: Sequence[Array], values: Array, level: float, **look: Any) -> Any:
    """The contour where `values` cross `level`, or None if they never do."""
    if not values.min() < level < values.max():
        return None
    return ax.contour(*ticks, values, [level], **{"linestyles": "-", **look})


def label_contours(ax: Axes, grid: Grid, contours: Sequence[Any]) -> None:
    """Write each contour's level on it, as far as can be from rows, edges and other labels."""
    low, high = np.array([(ticks[0], ticks[-1]) for ticks in grid.ticks]).T
    rows = KDTree(np.nan_to_num((grid.rows - low) / (high - low)))
    taken = np.full((1, 2), np.inf)
    backing = {"boxstyle": "round,pad=0.12", "color": "white", "alpha": 0.85}
    for contour in contours:
        line = np.vstack(contour.allsegs[0])
        spots = (line - low) / (high - low)
        to_edge = np.minimum(spots, 1 - spots).min(axis=1)
        # A label is wider than a marker, so it needs more room.
        room = np.min([rows.query(spots)[0], to_edge / 2, cdist(spots, taken).min(1) / 4], axis=0)
        taken = np.vstack([taken, spots[room.argmax()]])
        (x, y), level = line[room.argmax()], f"{contour.levels[0]:g}"
        ax.text(x, y, level, ha="center", va="center", size=14, bbox=backing, zorder=4)


def side_legend(ax: Axes, handles: Sequence[Artist]) -> None:
    """A legend beside the axes, where it hides nothing, if the figure will make room for it."""
    if not handles:
        return
    place: dict[str, Any] = (
        {"loc": "upper left", "bbox_to_anchor": (1.0, 1.0)}
        if ax.figure.figure.get_layout_engine()
        else {"loc": "best", "frameon": True}
    )
    ncols = 1 + len(handles) // 16
    ax.legend(handles=handles, handletextpad=0.5, markerscale=1.4, ncols=ncols, **place)
