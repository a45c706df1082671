"""Risk curves: the average probability along one column, with its band."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayeslin._util.arrays import Array
from bayeslin._util.spellings import level_name
from bayeslin.classifiers.averaging import Reader, Weights, weights_for
from bayeslin.classifiers.internals import fit_state, scoring_predictor
from bayeslin.classifiers.pipelines import steps_of, with_names
from bayeslin.comparison.findings import Findings
from bayeslin.comparison.records import Record
from bayeslin.data.columns import grouping_items, named_table
from bayeslin.data.design import Design
from bayeslin.formulas.smooths import Level
from bayeslin.inference.effects.curves import Axis
from bayeslin.inference.effects.draws import Draws
from bayeslin.inference.predictor import Predictor
from bayeslin.report.figures.layout import looks, name_panel, panels, tag, with_legend
from bayeslin.report.plane import in_order
from bayeslin.report.style import Look, class_look, literal, literals, styled, wrapped

_DRAWS = 1000
_MOST_GROUPS = 8
_MOST_TICKS = 1000


def modelled(classes: Array) -> Array:
    """The classes that have a curve: of two, the second."""
    return classes[1:] if len(classes) == 2 else classes


def some_training_rows(findings: Findings, most: int) -> tuple[Array, Array]:
    """At most so many, as predictors take them, and weights under which they stand for all.

    They lie at equal steps of weight along the forecast. An average over rows taken at random
    would be further from the whole table's than its interval is wide.
    """
    subject = findings.features
    X: Any = subject.read(subject.training.X)
    if len(weights := subject.training.weights) > most:
        logs = findings.reference.predictor.log_proba(X, "plugin")[:, in_order(subject.fitted)]
        order = np.lexsort([logs[:, 0], logs.argmax(axis=1)])
        steps = (np.arange(most) + 0.5) * weights.sum() / most
        found = order[np.searchsorted(weights[order].cumsum(), steps)]
        chosen, weights = np.unique(found, return_counts=True)
        X = X[chosen]
    return (X if isinstance(X, np.ndarray) else X.toarray()).astype(float), weights.astype(float)


def draw_band(
    ax: Axes, axis: Axis, band: Array, look: Look, filled: bool, dodge: tuple[int, int]
) -> None:
    """`band` is (centre, lower, upper). `dodge` is its (place, count) among a level's markers."""
    centre, lower, upper = band
    if axis.labels:
        x = np.arange(len(centre)) + 0.6 * ((dodge[0] + 0.5) / dodge[1] - 0.5)
        ax.vlines(x, lower, upper, color=look.color, linewidth=1.8)
        ax.plot(x, centre, **look.points)
        return
    ax.plot(axis.values, centre, **look.line, linewidth=2.2)
    if filled:
        alpha = min(0.15, 0.5 / dodge[1])
        ax.fill_between(axis.values, lower, upper, color=look.color, alpha=alpha, linewidth=0)
    else:
        ax.plot(axis.values, band[1:].T, **look.line, linewidth=0.9)


def frame(ax: Axes, axis: Axis, label: str) -> None:
    ax.set_xlabel(label)
    if axis.labels:
        slanted = {"rotation": 45, "ha": "right"} if len("".join(axis.labels)) > 16 else {}
        ax.set_xticks(range(len(axis.labels)), literals(axis.labels, 14), minor=False, **slanted)
        ax.set_xlim(-0.6, len(axis.labels) - 0.4)
    else:
        ax.margins(x=0)
        ax.locator_params("x", nbins=4)
    ax.set_ylim(0, min(ax.get_ylim()[1], 1.02))


def key(look: Look, label: str) -> Artist:
    return Line2D([], [], **look.line, marker=look.marker, label=label)


@styled()
def risk_curves(
    findings: Findings, records: list[Record], X: Array, weights: Array, columns: list[Axis]
) -> Figure:
    """A panel per column, and then one for each level that has a smooth of its own.

    Past two classes, each shows the class that moves the most.
    """
    model: Any = findings.reference.predictor
    style, coding = looks(findings), model.design.columns.coding
    shown = [(axis, np.ones(len(X), bool), "") for axis in columns]
    for smooth, *_, level in ([coding.variables[v] for v in t] for t in coding.terms if t[1:]):
        if isinstance(level, Level) and (own := level.values(X)[0] == 1).any():
            along = (axis.name for axis in columns if axis.place in smooth.argument.places)
            shown += [(Axis.along(model.design, X[own], x, 20), own, level.label) for x in along]
    shown = shown[: len(columns) + _MOST_GROUPS]
    figure, axes = panels(len(shown), 2.7, extra=1.0)
    names = literals(model.design.columns.names, 36)
    # The delta method needs only enough draws to match the covariance.
    few = int(np.clip(2 * model.dimension + 1, 100, _DRAWS))
    draws = {
        r: Draws.of(r.predictor, r.is_point, count=few if r.is_point else _DRAWS) for r in records
    }
    for ax, (axis, rows, title) in zip(axes, shown, strict=True):
        name_panel(ax, literal(title, 24))
        bands = {record: axis.band(own, X[rows], weights[rows]) for record, own in draws.items()}
        k = np.ptp(bands[findings.reference][0], axis=1).argmax()
        for place, (record, band) in enumerate(bands.items()):
            draw_band(ax, axis, band[:, k], style[record], place == 0, (place, len(bands)))
        frame(ax, axis, wrapped(names[axis.place], 20))
        ax.set_ylabel(f"p({literals(modelled(model.classes), 16)[k]})")
    return with_legend(figure, [key(style[record], tag(findings, record)) for record in records])


def draw_effect_curves(
    ax: Axes, fitted: Any, X: Any, column: str, by: str | None, weights: Weights, groups: str
) -> list[Artist]:
    """Curves of one fit or of a comparison's, for each class and value of `by`, and their keys."""
    fits: dict[str, tuple[Predictor, bool, Look | None]]
    if isinstance(fitted, Findings):
        style = looks(fitted)
        fits = {tag(fitted, r): (r.predictor, r.is_point, style[r]) for r in style}
        fitted = fitted.features.fitted
    else:
        fits = {"": (fit_state(fitted).predictor, fit_state(fitted).method.is_point, None)}
    design = scoring_predictor(fit_state(fitted), "effect_curve").design
    reader, shares = Reader(fitted, X, groups), weights_for(fitted, X, weights)
    values = np.asarray(reader.values(), dtype=float)
    # A pipeline's classifier numbers its features from x0, whatever the transformers call them.
    features = with_names(steps_of(fitted)[:-1], reader.X)
    own = {} if features is reader.X else dict(zip(features, design.columns.names, strict=False))
    axis, second = Axis.along(design, values[shares > 0], own.get(column, column)), own.get(by, by)
    if str(second) == axis.name:
        raise ValueError(f"by must be another column than {column!r}.")
    settings = {"": values} if by is None else _settings(reader, design, values, str(second))
    draws = {name: Draws.of(*fit[:2], reader.population, 4 * _DRAWS) for name, fit in fits.items()}
    classes, handles = literals(modelled(fitted.classes_[order := in_order(fitted)]), 24), []
    count = len(settings) * len(classes)
    for s, (setting, rows) in enumerate(settings.items()):
        for f, (name, (_, _, given)) in enumerate(fits.items()):
            bands = axis.band(draws[name], rows, shares)
            bands = bands[:, order] if len(order) > 2 else bands
            for k, label in enumerate(classes):
                curve = s * len(classes) + k
                # Colour tells curves apart, and the line and marker tell methods apart.
                look = given or class_look(curve)
                look = replace(look, color=class_look(curve).color) if count > 1 else look
                dodge = curve * len(fits) + f, count * len(fits)
                draw_band(ax, axis, bands[:, k], look, f == 0, dodge)
                of_class = label if len(classes) > 1 else ""
                parts = of_class, "" if by is None else literal(f"{by} = {setting}", 30), name
                handles.append(key(look, ", ".join(filter(None, parts))))
    if not axis.labels:
        _draw_rug(ax, values[shares > 0, axis.place], axis)
    # The curve is over the classifier's own input, which is not in the units of the user's column.
    units = ", as the pipeline transforms it" if len(steps_of(fitted)) > 1 else ""
    frame(ax, axis, literal(str(column), 60) + units)
    ax.set_ylabel("average probability" + (f" of {classes[0]}" if len(classes) == 1 else ""))
    return handles


def _settings(reader: Reader, design: Design, values: Array, by: str) -> dict[str, Array]:
    """The rows with that column at each of a few values. Of groups, those with the most rows."""
    known = {item.name: item.levels for item in grouping_items(design.columns)}
    if by in known:
        if reader.population:
            raise ValueError(f"by={by!r} draws known groups, so it does not go with groups='new'.")
        counts = named_table(reader.X)[by].value_counts()
        largest = sorted(known[by], key=lambda level: -counts.get(level, 0))[:_MOST_GROUPS]
        return {level_name(v): reader.values({by: v}, "by") for v in known[by] if v in largest}
    axis = Axis.along(design, values, by)
    is_set = np.arange(values.shape[1]) == axis.place
    return {name: np.where(is_set, v, values) for name, v in axis.settings(values).items()}


def _draw_rug(ax: Axes, x: Array, axis: Axis) -> None:
    x = np.sort(x[(axis.values[0] <= x) & (x <= axis.values[-1])])
    ticks = x[:: 1 + len(x) // _MOST_TICKS]
    ax.vlines(ticks, 0, 0.03, "0.2", transform=ax.get_xaxis_transform(), linewidth=0.7, alpha=0.4)
