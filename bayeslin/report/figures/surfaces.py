"""Probabilities over one or two of the user's own features, before any pipeline."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import logit

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin.comparison.findings import Findings
from bayeslin.comparison.records import Record
from bayeslin.report.figures.layout import keys, looks, panel_title, panels, with_legend
from bayeslin.report.figures.predictions import forecast_name, shown_fits
from bayeslin.report.plane import Grid, draw_level, in_order, mark_rows
from bayeslin.report.style import Look, class_look, literals, styled

LEVELS = (0.1, 0.5, 0.9)
# Enough for lines that move by less than their own width, however long the chains are.
MOST_DRAWS = 4000
_MOST_NAMED_CLASSES = 10


def feature_grid(findings: Findings) -> Grid:
    """A grid over the training rows. A ValueError says why if there can be none."""
    return Grid.for_fit(findings.features.fitted, findings.features.training.X, 0.15, (150, 45))


@styled()
def contours(findings: Findings) -> Figure:
    grid, fits = feature_grid(findings), shown_fits(findings)
    if {"probit", "integral"} <= fits[0].record.probabilities.keys():
        # These two look alike, and the first is much the cheaper.
        fits = [fit for fit in fits if (fit.label, fit.predictive) != (findings.lead, "integral")]
    classes, style = findings.rows.classes[in_order(findings.features.fitted)], looks(findings)
    truth = _proba(findings, grid, findings.reference, "integral")

    figure, axes = panels(len(fits), 2.9, extra=1.3, sharex=True, sharey=True)
    draw = _draw_curves if grid.is_line else _draw_contours
    for ax, fit in zip(axes, fits, strict=True):
        marks = mark_rows(ax, grid, findings.features.training.y, classes)
        for mark in marks:
            # A crowd of markers must not hide the lines.
            mark.set(zorder=0.5, ms=6 if len(grid.rows) < 200 else 4.5, mew=0)
            mark.set_alpha(0.85 if len(grid.rows) < 500 else 0.3)
        # The reference is drawn wider, so that it shows under a fit that matches it.
        draw(ax, grid, truth, style[findings.reference], 3.6)
        draw(ax, grid, _proba(findings, grid, fit.record, fit.predictive), style[fit.record], 2.2)
        grid.frame(ax)
        ax.set(xlabel="", ylabel="")
        ax.set_title(panel_title(fit), size=15)
        ax.locator_params(nbins=5)
    names = literals(grid.columns.names, 40)
    figure.supxlabel(names[0])
    figure.supylabel(forecast_name(findings) if grid.is_line else names[1])
    lines = keys(findings, lambda look: look.line)
    if len(classes) <= _MOST_NAMED_CLASSES:
        lines += [
            Line2D([], [], **class_look(k).points, label=mark.get_label())
            for k, mark in enumerate(marks)
        ]
    return with_legend(figure, lines)


def reading(findings: Findings, grid: Grid) -> str:
    """What the lines are, for a caption."""
    classes = findings.rows.classes
    which = fmt.quoted(classes[1]) if len(classes) == 2 else "each class"
    if grid.is_line:
        return f"The curves are the probability of {which}"
    if len(classes) == 2:
        return f"Thick lines join points where {which} has probability 0.5, thin lines 0.1 and 0.9"
    return "Thick lines join points where a class has probability 0.5, thin lines 0.9"


def _draw_curves(ax: Axes, grid: Grid, proba: Array, look: Look, width: float) -> None:
    ax.plot(grid.ticks[0], proba[:, 1:] if proba.shape[-1] == 2 else proba, **look.line, lw=width)


def _draw_contours(ax: Axes, grid: Grid, proba: Array, look: Look, width: float) -> None:
    count = proba.shape[-1]
    # Log odds are close to linear between grid points, where probabilities jump.
    log_odds = logit(np.clip(proba, 1e-300, 1 - 1e-16))
    for k in range(1 if count == 2 else 0, count):
        for level in LEVELS if count == 2 else LEVELS[1:]:
            line: dict = {"colors": look.color, "linestyles": [look.linestyle]}
            line["linewidths"] = width if level == 0.5 else 0.6 + width / 3
            draw_level(ax, grid.ticks, log_odds[..., k], logit(level), **line)


def _proba(findings: Findings, grid: Grid, record: Record, predictive: str) -> Array:
    X = findings.features.read(grid.table)
    return grid.shaped(np.exp(record.predictor.thinned(MOST_DRAWS).log_proba(X, predictive)))
