"""Pictures of a fitted classifier, or of a pipeline that ends in one.

Each function draws on `ax`, or on a new figure that pyplot does not hold, and returns the figure.
`X` sets the range shown, which `margin` widens by a share of itself; with `y`, rows are marked.
"""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from sklearn.utils.validation import check_is_fitted

from bayeslin._util.arrays import Array, Seed, generator, row_slices
from bayeslin.classifiers.internals import fit_state
from bayeslin.classifiers.outcomes import has_counts, with_labels
from bayeslin.classifiers.pipelines import final_input, final_step
from bayeslin.data.training import class_codes, read_labels, refuse_misaligned
from bayeslin.report import plane, style
from bayeslin.report.figures.curves import draw_effect_curves
from bayeslin.report.plane import Grid, draw_level, in_order, mark_rows
from bayeslin.report.style import INK, MUTED, class_look, literals, styled

__all__ = [
    "decision_regions",
    "effect_curve",
    "fisher_projection",
    "posterior_boundaries",
    "probability_contours",
]

_MOST_DRAWS = 500


@styled()
def decision_regions(
    fitted: Any, X: Any, y: Any = None, *, margin: float = 0.1, ax: Axes | None = None
) -> Figure:
    """Plot the class that is chosen at each point.

    Regions where `OneVsRest` or `OneVsOne` is ambiguous are hatched.

    Parameters
    ----------
    fitted : classifier or Pipeline
        Any classifier, fitted on one or two numeric features.
    X : array-like or DataFrame of shape (n_samples, 1) or (n_samples, 2)
        Rows that set the range shown.
    y : array-like of shape (n_samples,), default=None
        Their labels. If given, the rows are marked by class.
    margin : float, default=0.1
        The share of the range of `X` that is added on each side.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not hold.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> X = X.iloc[:, :2]
    >>> figure = bl.plots.decision_regions(bl.FisherDiscriminant().fit(X, y), X, y)
    >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    ['setosa', 'versicolor', 'virginica']
    """
    grid, classifier, table, y = _on_grid(fitted, X, y, margin, (500, 500))
    classes, ticks, ax = classifier.classes_[in_order(fitted)], grid.ticks, _axes(ax)
    codes = grid.shaped(class_codes(classifier.predict(table), classes))
    unsure = grid.shaped(classifier.ambiguous(table)) if hasattr(classifier, "ambiguous") else False
    if grid.is_line:
        # Stretch the line into bands, across which each class gets a level of its own.
        ticks = (ticks[0], np.array([-0.5, len(classes) - 0.5]))
        codes, unsure = np.tile(codes, (2, 1)), np.tile(unsure, (2, 1))
        ax.set_yticks(range(len(classes)), _labels(classes))
    for k in np.unique(codes):
        ax.contourf(*ticks, 1.0 * (codes == k), [0.5, 1.5], colors=[class_look(k).tint()], zorder=0)
        draw_level(ax, ticks, 1.0 * (codes == k), 0.5, colors=INK, linewidths=1.5)
    handles = mark_rows(ax, grid, y, classes, np.arange(len(classes))) or [
        Patch(facecolor=class_look(k).tint(), edgecolor=INK, label=label)
        for k, label in enumerate(_labels(classes))
    ]
    if np.any(unsure):
        # The tie-break's choice shows faintly through the veil.
        veil = {"colors": [(1.0, 1.0, 1.0, 0.7)], "hatches": ["//"], "zorder": 1}
        ax.contourf(*ticks, 1.0 * unsure, [0.5, 1.5], **veil).set(edgecolor=MUTED, linewidth=1)
        handles.append(Patch(facecolor="white", edgecolor=MUTED, hatch="//", label="ambiguous"))
    return _finish(ax, handles, "Decision regions", grid)


@styled()
def probability_contours(
    fitted: Any,
    X: Any,
    y: Any = None,
    *,
    predictive: str | None = None,
    margin: float = 0.1,
    ax: Axes | None = None,
) -> Figure:
    """Plot contours of the second class's probability or, past two classes, of the likeliest's.

    With one feature, each class's probability is a curve.

    Parameters
    ----------
    fitted : classifier or Pipeline
        A classifier with `predict_proba`, fitted on one or two numeric features.
    X : array-like or DataFrame of shape (n_samples, 1) or (n_samples, 2)
        Rows that set the range shown.
    y : array-like of shape (n_samples,), default=None
        Their labels. If given, the rows are marked by class.
    predictive : str, default=None
        How to average over the posterior, as in `predict_proba`. By default, as the fit does.
    margin : float, default=0.1
        The share of the range of `X` that is added on each side.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not hold.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> X, y = X.iloc[:, :2], y == "virginica"
    >>> model = bl.LogisticRegression().fit(X, y)
    >>> figure = bl.plots.probability_contours(model, X, y, predictive="plugin")
    >>> figure.axes[0].get_title()
    'Probability of class True'
    """
    grid, classifier, table, y = _on_grid(fitted, X, y, margin)
    if not hasattr(classifier, "predict_proba"):
        kind = type(classifier).__name__
        raise ValueError(f"{kind} gives no probabilities. Use decision_regions.")
    chosen = {} if predictive is None else {"predictive": predictive}
    proba = grid.shaped(classifier.predict_proba(table, **chosen)[:, in_order(fitted)])
    classes, ax = classifier.classes_[in_order(fitted)], _axes(ax)
    handles, title = mark_rows(ax, grid, y, classes), f"Probability of class {_labels(classes)[1]}"
    if len(classes) > 2:
        title = f"Probability of {'each' if grid.is_line else 'the likeliest'} class"
    if grid.is_line:
        return _finish(ax, handles + _draw_curves(ax, grid, proba[..., None], classes), title, grid)
    levels = [0.5, 0.9] if len(classes) > 2 else [0.5, 0.01, 0.1, 0.25, 0.75, 0.9, 0.99]
    contours = []
    for k, own in enumerate(np.moveaxis(proba, -1, 0)):
        tints = [class_look(k).tint(0.07 * step) for step in (1, 2, 3, 4)]
        ax.contourf(*grid.ticks, own, [0.5, 0.75, 0.9, 0.99, 2.0], colors=tints, zorder=0)
        for level in levels if k > 0 or len(classes) > 2 else ():
            color, width = (INK, 2.4) if level == 0.5 else (MUTED, 1.0)
            contours.append(draw_level(ax, grid.ticks, own, level, colors=color, linewidths=width))
    plane.label_contours(ax, grid, [contour for contour in contours if contour is not None])
    return _finish(ax, handles, title, grid)


@styled()
def posterior_boundaries(
    fitted: Any,
    X: Any,
    y: Any = None,
    *,
    n: int = 20,
    random_state: Seed = None,
    margin: float = 0.1,
    ax: Axes | None = None,
) -> Figure:
    """Plot the boundary under each of `n` draws from the posterior, and the fit's own on top.

    With one feature, each draw gives probability curves.

    Parameters
    ----------
    fitted : classifier or Pipeline
        A classifier with a `posterior_`, fitted on one or two numeric features.
    X : array-like or DataFrame of shape (n_samples, 1) or (n_samples, 2)
        Rows that set the range shown.
    y : array-like of shape (n_samples,), default=None
        Their labels. If given, the rows are marked by class.
    n : int, default=20
        The number of draws, at most 500.
    random_state : int, Generator or RandomState, default=None
        Seeds the draws.
    margin : float, default=0.1
        The share of the range of `X` that is added on each side.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not hold.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> X, y = X.iloc[:, :2], y == "virginica"
    >>> model = bl.LogisticRegression().fit(X, y)
    >>> figure = bl.plots.posterior_boundaries(model, X, y, n=5, random_state=0)
    >>> figure.axes[0].get_title()
    '5 draws from the posterior'
    """
    if not (isinstance(n, Integral) and 1 <= n <= _MOST_DRAWS):
        raise ValueError(f"n must be a whole number from 1 to {_MOST_DRAWS}, not {n!r}.")
    grid, classifier, table, y = _on_grid(fitted, X, y, margin)
    if not hasattr(classifier, "posterior_"):
        raise ValueError(f"{type(classifier).__name__} has no posterior. Use decision_regions.")
    classes = classifier.classes_[order := in_order(fitted)]
    drawn = grid.shaped(_sample_log_proba(classifier, table, n, random_state)[:, order])
    overall = grid.shaped(classifier.predict_log_proba(table)[:, order])

    ax = _axes(ax)
    handles = mark_rows(ax, grid, y, classes)
    faint = float(np.clip(2.2 / np.sqrt(n), 0.1, 0.8))
    if grid.is_line:
        _draw_curves(ax, grid, np.exp(drawn), classes, linewidth=1.0, alpha=faint, linestyle="-")
        handles += _draw_curves(ax, grid, np.exp(overall)[..., None], classes, linewidth=3.5)
    else:
        for draw in range(n):
            _draw_boundary(ax, grid, drawn[..., draw], colors=MUTED, linewidths=1.0, alpha=faint)
        _draw_boundary(ax, grid, overall, colors=INK, linewidths=3.0)
        handles.append(Line2D([], [], color=INK, linewidth=3.0, label="prediction"))
    thin = class_look(1).color if grid.is_line and len(classes) == 2 else MUTED
    handles.append(Line2D([], [], color=thin, linewidth=1.0, label="one draw"))
    title = f"{n} draws from the posterior" if n > 1 else "One posterior draw"
    return _finish(ax, handles, title, grid)


@styled()
def fisher_projection(fitted: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Figure:
    """Plot the rows along Fisher's first two directions, or histograms along the only one.

    Parameters
    ----------
    fitted : FisherDiscriminant or Pipeline
        The fit, on any number of features.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The rows to project.
    y : array-like of shape (n_samples,)
        Their labels.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not hold.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("iris")
    >>> figure = bl.plots.fisher_projection(bl.FisherDiscriminant().fit(X, y), X, y)
    >>> figure.axes[0].get_ylabel()
    'second direction'
    """
    check_is_fitted(fitted)
    classifier, table = final_step(fitted), final_input(fitted, X)
    if not hasattr(classifier, "directions_"):
        raise ValueError(f"This plot needs a FisherDiscriminant, not {type(classifier).__name__}.")
    refuse_misaligned(X, y=y)
    projected = np.asarray(classifier.transform(table))
    classes = classifier.classes_
    codes = class_codes(read_labels(y, len(projected)), classes)

    ax = _axes(ax)
    if projected.shape[1] > 1:
        handles = plane.scatter_classes(ax, projected[:, :2], codes, classes)
        ax.set(xlabel="first direction (sds within classes)", ylabel="second direction")
        ax.set_aspect("equal", adjustable="datalim")
    else:
        edges = np.histogram_bin_edges(projected, int(np.clip(1.5 * len(codes) ** 0.5, 10, 50)))
        handles = []
        for k, label in enumerate(_labels(classes)):
            counts, look = np.histogram(projected[codes == k], edges)[0], class_look(k)
            ax.stairs(counts, edges, fill=True, color=look.color, alpha=0.3)
            handles.append(ax.stairs(counts, edges, **look.line, linewidth=2.2, label=label))
        ax.set(xlabel="Fisher's direction (sds within classes)", ylabel="rows")
        ax.locator_params(axis="y", integer=True)
    return _finish(ax, handles, "Fisher's projection")


@styled()
def effect_curve(
    fitted: Any,
    X: Any,
    column: str,
    by: str | None = None,
    *,
    weights: Any = None,
    groups: str = "known",
    ax: Axes | None = None,
) -> Figure:
    """Plot the average probability along one column, with its 95% band.

    Every row is given each value in turn, and keeps its other columns. A rug marks the rows.

    Parameters
    ----------
    fitted : regression, Gaussian process, Pipeline, Comparison or Check
        For a comparison, every method is drawn over the reference's band.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The rows to average over. The curve spans the central 99% of them.
    column : str
        The column to vary. An array's are "x0", "x1" and so on. For a pipeline it is one of the
        features that reach the classifier, in their units and by the transformers' names.
    by : str, default=None
        Another column. A curve is drawn with it set to each of its levels, or its quartiles.
        Of a grouping column's levels, the eight with the most rows are drawn.
    weights : array-like, str or float, default=None
        What each row counts for, as in `effects`.
    groups : {"known", "new"}, default="known"
        Whether rows keep their own groups, or are averaged over the population of groups.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. By default, on a new figure that pyplot does not hold.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> figure = bl.plots.effect_curve(bl.LogisticRegression().fit(X, y), X, "temperature")
    >>> figure.axes[0].get_ylabel()
    'average probability of damaged'
    """
    ax = _axes(ax)
    handles = draw_effect_curves(ax, fitted, X, column, by, weights, groups)
    return _finish(ax, handles if len(handles) > 1 else [])


def _axes(ax: Axes | None) -> Axes:
    return ax or style.new_figure(9.0, 5.5).add_subplot()


def _on_grid(
    fitted: Any, X: Any, y: Any, margin: float, steps: tuple[int, int] | None = None
) -> tuple[Grid, Any, Any, Any]:
    """A grid, a pipeline's classifier, the grid's rows as they reach that, and y as its classes."""
    check_is_fitted(fitted)
    refuse_misaligned(X, y=y)
    if y is not None and not has_counts(fitted):
        y = with_labels(fitted, X, y, training=False)[1]
    # Probabilities are smooth, and past two classes each costs an integral in many dimensions.
    grid = Grid.for_fit(fitted, X, margin, steps or (150, 70 if len(fitted.classes_) > 2 else 150))
    return grid, final_step(fitted), final_input(fitted, grid.table), y


def _sample_log_proba(classifier: Any, table: Any, n: int, random_state: Seed) -> Array:
    """(rows, classes, n), in blocks that share a seed and so share their draws."""
    fit = fit_state(classifier)
    values = fit.read(table)
    seed = int(generator(random_state).integers(2**32))
    blocks = row_slices(len(values), n * len(classifier.classes_))
    return np.concatenate([fit.predictor.sample_log_proba(values[at], n, seed) for at in blocks])


def _draw_curves(ax: Axes, grid: Grid, proba: Array, classes: Array, **look: Any) -> list[Artist]:
    """Draw `proba`, (ticks, classes, curves). Of two classes, only the second is drawn."""
    handles: list[Artist] = []
    for k, label in list(enumerate(_labels(classes)))[1 if len(classes) == 2 else 0 :]:
        lines = ax.plot(grid.ticks[0], proba[:, k], **{**class_look(k).line, **look})
        lines[0].set_label(f"p({label})")
        handles.append(lines[0])
    ax.set(ylabel="probability", yticks=np.linspace(0, 1, 5))
    return handles


def _draw_boundary(ax: Axes, grid: Grid, log_proba: Array, **look: Any) -> None:
    """Outline where each class leads all the others."""
    # Keeping ln 0 finite lets a contour pass beside it.
    log_proba = np.maximum(log_proba, -1e300)
    for k in range(log_proba.shape[-1] - 1):
        lead = log_proba[..., k] - np.delete(log_proba, k, axis=-1).max(axis=-1)
        draw_level(ax, grid.ticks, lead, 0.0, **look)


def _labels(classes: Array) -> list[str]:
    return literals(classes, plane.LONGEST_LABEL)


def _finish(ax: Axes, handles: list[Artist], title: str = "", grid: Grid | None = None) -> Figure:
    if grid:
        grid.frame(ax)
    if title:
        ax.set_title(title)
    # A user's own axes were made without the fonts for other scripts.
    ticks = *ax.get_xticklabels(), *ax.get_yticklabels()
    for text in ax.title, ax.xaxis.label, ax.yaxis.label, *ticks:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *style.FALLBACK_FONTS])))
    figure: Any = ax.figure.figure
    # Beside the axes a legend hides nothing, if the figure will make room for it.
    place: dict[str, Any] = {"loc": "best", "frameon": True}
    if figure.get_layout_engine():
        place = {"loc": "upper left", "bbox_to_anchor": (1.0, 1.0)}
    if handles:
        ncols = 1 + len(handles) // 16
        ax.legend(handles=handles, handletextpad=0.5, markerscale=1.4, ncols=ncols, **place)
    return figure
