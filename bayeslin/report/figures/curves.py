"""Risk curves: the average probability along one column, with its band."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayeslin._util.arrays import Array
from bayeslin.classifiers.internals import fit_state
from bayeslin.classifiers.outcomes import trials_of
from bayeslin.classifiers.pipelines import final_input
from bayeslin.classifiers.reporting import linear_part
from bayeslin.comparison.findings import Findings
from bayeslin.data.columns import as_given, take_rows
from bayeslin.inference.effects.curves import Axis
from bayeslin.inference.predictor import Predictor
from bayeslin.report.figures.layout import looks, panels, tag, top_legend
from bayeslin.report.style import Look, class_look, literal, literals, styled, wrapped

_DRAWS = 400


def some_training_rows(findings: Findings, most: int) -> tuple[Array, Array]:
    """At most so many, as predictors take them, and their weights."""
    sample = findings.features.training
    count = len(sample.weights)
    chosen = np.sort(np.random.default_rng(0).choice(count, min(most, count), replace=False))
    values: Any = findings.features.read(take_rows(sample.X, chosen))
    return values if isinstance(values, np.ndarray) else values.toarray(), sample.weights[chosen]


def draw_band(
    ax: Axes, axis: Axis, band: Array, look: Look, filled: bool, turn: tuple[int, int]
) -> None:
    """`band` is (centre, lower, upper). At each level, this is one of `turn`'s so many markers."""
    centre, lower, upper = band
    if axis.labels:
        x = np.arange(len(centre)) + 0.6 * ((turn[0] + 0.5) / turn[1] - 0.5)
        ax.vlines(x, lower, upper, color=look.color, linewidth=1.8)
        ax.plot(x, centre, **look.points)
        return
    ax.plot(axis.values, centre, **look.line, linewidth=2.2)
    if filled:
        ax.fill_between(axis.values, lower, upper, color=look.color, alpha=0.15, linewidth=0)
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
def risk_curves(findings: Findings, X: Array, weights: Array, columns: list[Axis]) -> Figure:
    """A panel per column. Past two classes, each shows the class that moves the most."""
    style = looks(findings)
    figure, axes = panels(len(columns), 2.7, extra=1.0)
    names = literals(findings.reference.predictor.linear_part().design.columns.names, 36)
    for ax, axis in zip(axes, columns, strict=True):
        models = {record: record.predictor.linear_part() for record in style}
        bands = {
            r: axis.band(model, X, weights, r.predictor.posterior, r.is_point, _DRAWS)
            for r, model in models.items()
        }
        k = np.ptp(bands[findings.reference][0], axis=1).argmax()
        for turn, (record, band) in enumerate(bands.items()):
            draw_band(ax, axis, band[:, k], style[record], turn == 0, (turn, len(bands)))
        frame(ax, axis, wrapped(names[axis.place], 20))
        ax.set_ylabel(f"p({literals(models[findings.reference].modelled, 16)[k]})")
    top_legend(figure, [key(look, tag(findings, record)) for record, look in style.items()])
    return figure


def draw_effect_curves(ax: Axes, fitted: Any, X: Any, column: str, by: str | None) -> list[Artist]:
    """Curves of one fit or of a comparison's, for each class and value of `by`, and their keys."""
    fits: dict[str, tuple[Predictor, bool, Look | None]]
    if isinstance(fitted, Findings):
        fits = {
            tag(fitted, r): (r.predictor, r.is_point, look) for r, look in looks(fitted).items()
        }
        fitted = fitted.features.fitted
    else:
        fits = {"": (fit_state(fitted).predictor, fit_state(fitted).method.is_point, None)}
    model = linear_part(fit_state(fitted), "effect_curve")
    values = np.array(fit_state(fitted).read(as_given(final_input(fitted, X))), dtype=float)
    weights, axis = trials_of(fitted, X, len(values)), Axis.along(model, values, column)
    other = None if by is None else Axis.along(model, values, by)
    if other and other.place == axis.place:
        raise ValueError(f"by must be another column than {axis.name!r}.")
    settings = other.settings(values) if other else {"": np.nan}
    classes, handles = literals(model.modelled, 24), []
    count = len(settings) * len(classes)
    for s, (setting, value) in enumerate(settings.items()):
        if other:
            values[:, other.place] = value
        for f, (name, (predictor, is_point, own)) in enumerate(fits.items()):
            bands = axis.band(
                predictor.linear_part(), values, weights, predictor.posterior, is_point
            )
            for k, label in enumerate(classes):
                curve = s * len(classes) + k
                # Colour tells curves apart, and the line and marker tell methods apart.
                look = own or class_look(curve)
                look = replace(look, color=class_look(curve).color) if count > 1 else look
                turn = curve * len(fits) + f, count * len(fits)
                draw_band(ax, axis, bands[:, k], look, f == 0, turn)
                parts = [
                    label * (len(classes) > 1),
                    literal(f"{by} = {setting}", 30) * bool(other),
                    name,
                ]
                handles.append(key(look, ", ".join(filter(None, parts))))
    frame(ax, axis, literal(axis.name, 60))
    ax.set_ylabel("average probability" + f" of {classes[0]}" * (len(classes) == 1))
    return handles
