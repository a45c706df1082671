"""Each method's posterior over the parameters, against the reference's."""

from functools import cache
from math import ceil
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from scipy.special import ndtr

from bayeslin._util.arrays import Array
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.records import Record
from bayeslin.inference.posterior import DrawnPosterior, GaussianPosterior, Posterior
from bayeslin.inference.predictor import ModelExhibit
from bayeslin.report import wording as say
from bayeslin.report.figures import layout
from bayeslin.report.figures.layout import blank, keys, looks, panels, tag, with_legend
from bayeslin.report.style import FAINT, INK, MUTED, Look, literal, styled
from bayeslin.report.tables import MOST_PARAMETERS, shown_parameters

MARGINALS = 4
ELLIPSES = (0.5, 0.95)
# A point estimate further off than this many sds would squeeze all else out of its plot.
FARTHEST = 6
_MOST_BARS = 40
_MOST_DOTS = 2000
# Of a model's own exhibit.
MOST_PANELS, MOST_MARKERS = 8, 600
LEVELS = ndtr(np.linspace(-3.2, 3.2, 77))
# Quantiles of draws are rough, so each height is averaged over this many levels on each side:
# half an sd in all, which lowers a Gaussian's peak by 1%.
_REACH = 3


def forest_size(findings: Findings) -> int:
    return int(np.clip(_MOST_BARS // (len(findings.records) + 1), 3, MOST_PARAMETERS))


def _drawn_centre(findings: Findings, record: Record) -> Array:
    true, centre = findings.reference.marginals, record.marginals.centre
    reach = FARTHEST * true.spread
    return np.clip(centre, true.centre - reach, true.centre + reach) if record.is_point else centre


@styled()
def forest(findings: Findings) -> Figure:
    places, _ = shown_parameters(findings, forest_size(findings))
    found, reference = looks(findings), findings.reference.marginals

    def summary(record: Record) -> Array:
        """By parameter, the 2.5% and 25% points, the centre, and the 75% and 97.5% points."""
        centre = _drawn_centre(findings, record)
        ends = np.tile(centre, (4, 1))
        if not record.is_point:
            ends = record.posterior.quantile([0.025, 0.25, 0.75, 0.975])
        in_sds = (np.insert(ends, 2, centre, axis=0) - reference.centre) / reference.spread
        return in_sds[:, places]

    names = [layout.parameter_label(findings, place) for place in places]
    lines = 1 + max(name.count("\n") for name in names)
    row = max(0.15 + 0.25 * lines, 0.15 * (len(found) + 1), 1.8 / len(places))
    figure = blank(1.5 + row * len(places))
    ax = figure.add_subplot()
    offsets = (np.arange(len(found)) - (len(found) - 1) / 2) / (len(found) + 1)
    heights = -np.arange(len(places)) - offsets[:, None]
    for (record, look), y in zip(found.items(), heights, strict=True):
        x = summary(record)
        for ends, width in ([0, 4], 1.6), ([1, 3], 4.5):
            ax.plot(x[ends], [y, y], color=look.color, linewidth=width)
        ax.scatter(x[2], y, 50, "white", marker=look.marker, ec=look.color, lw=1.8, zorder=2)
    for stripe in range(0, len(places), 2):
        ax.axhspan(-stripe - 0.5, -stripe + 0.5, color="#f3f3f3", zorder=0)
    ax.axvline(0, color=MUTED, linewidth=1, zorder=0.5)
    ax.set_yticks(-np.arange(len(places)), names)
    centre = f"{findings.sampling.adjective} {say.centre(findings)}"
    ax.set(ylim=(0.5 - len(places), 0.5), xlabel=f"{say.sds(findings)} from the {centre}")
    ax.tick_params(axis="y", length=0)
    hollow = {"markerfacecolor": "white", "markeredgewidth": 1.8, "linestyle": "-"}
    return with_legend(figure, keys(findings, lambda look: look.points | hollow))


@styled()
def gaps(findings: Findings) -> Figure:
    """A panel for each fit, since fits that agree would cover each other in one."""
    spreads = [record for record in findings.records.values() if not record.is_point]
    points = [record for record in findings.records.values() if record.is_point]
    across, up = findings.tolerances.shift, findings.tolerances.sd_ratio
    columns = 1 + (len(spreads) > 1)
    # A point estimate has no sd to judge, so those share a strip.
    heights = [3.8 if columns == 1 else 2.3] * ceil(len(spreads) / columns)
    heights += [0.1 + 0.35 * len(points)] if points else []
    figure = blank(1.5 + sum(heights))
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    style, first = looks(findings), None
    for place, record in enumerate(spreads):
        own = findings.trial(record.label).parameters
        ax = figure.add_subplot(grid[place], sharex=first, sharey=first)
        first = first or ax
        ax.plot(own.shift, own.sd_ratio, **style[record].outlines, ms=9)
        ax.add_patch(Rectangle((-across, 1 - up), 2 * across, 2 * up, color=FAINT, zorder=0))
        ax.axhline(1, color=MUTED, linewidth=1, zorder=0.5)
        layout.name_panel(ax, tag(findings, record))
        if place % columns:
            ax.tick_params(labelleft=False)
        else:
            ax.set_ylabel(f"sd ÷ {findings.sampling.adjective} sd")
    if points:
        strip = figure.add_subplot(grid[-1, :])
        for level, record in enumerate(points):
            shift = findings.trial(record.label).parameters.shift.clip(-FARTHEST, FARTHEST)
            strip.plot(shift, np.full(len(shift), level), **style[record].outlines, ms=9)
        strip.axvspan(-across, across, color=FAINT, zorder=0)
        strip.set_yticks(range(len(points)), [tag(findings, record) for record in points])
        strip.set_ylim(len(points) - 0.4, -0.6)
    for ax in figure.axes:
        ax.axvline(0, color=MUTED, linewidth=1, zorder=0.5)
        ax.use_sticky_edges = False
    figure.supxlabel(f"shift, in {say.sds(findings)}")
    return with_legend(figure, [Patch(color=FAINT, label="tolerance")])


@styled()
def marginals(
    findings: Findings, places: Array | None = None, fits: list[Trial] | None = None
) -> Figure:
    """By default, of the worst parameters under every fit."""
    places = shown_parameters(findings, MARGINALS)[0] if places is None else places
    (figure, axes), width = panels(len(places), 2.7), 24 if len(places) > 1 else 48
    records = [fit.record for fit in fits or findings.trials]
    every_quantile = cache(lambda posterior: posterior.quantile(LEVELS))
    for ax, place in zip(axes, places, strict=True):
        span, bulk = _draw_histogram(ax, findings, place), []
        for record in records:
            (own, j), line = _on_own_scale(findings, record, place), looks(findings)[record].line
            if record.is_point:
                centre = _drawn_centre(findings, record) if own is record.posterior else own.mean
                ax.axvline(centre[j], **line, linewidth=2)
                bulk.append(centre[j])
                continue
            if isinstance(own, DrawnPosterior):
                # This spares sorting the draws of all the other parameters.
                quantiles = np.quantile(own.draws_of(np.array([j])), LEVELS)
            else:
                quantiles = every_quantile(own)[:, j]
            ax.plot(*density_from(quantiles), **line)
            bulk += [*np.interp([0.1, 0.9], LEVELS, quantiles)]
        if span is not None:
            # Each fit's central 80% is shown too, unless that would squeeze the reference.
            shown = np.append(span, np.clip(bulk, *(span + np.ptp(span) * np.array([-2, 2]))))
            ax.set_xlim(shown.min() - 0.05 * np.ptp(shown), shown.max() + 0.05 * np.ptp(shown))
        ax.set(xlabel=layout.parameter_label(findings, place, width), yticks=[])
        ax.spines["left"].set_visible(False)
        ax.locator_params(axis="x", nbins=4)
        # A long name goes below any power of ten that the ticks share.
        (ticks := ax.xaxis.get_major_formatter()).format_ticks(ax.get_xticks().tolist())
        ax.xaxis.labelpad += 16 if ticks.get_offset() else 0
    truth = Patch(color="#c8c8c8", label=tag(findings, findings.reference))
    middle = Line2D([], [], color=INK, linewidth=1.5, label=f"its {say.centre(findings)}")
    return with_legend(figure, [truth, middle, *keys(findings, lambda look: look.line, records)])


def density_from(quantiles: Array) -> tuple[Array, Array]:
    """Points and the density there, given one parameter's quantiles at `LEVELS`."""
    width, mass = (values[2 * _REACH :] - values[: -2 * _REACH] for values in (quantiles, LEVELS))
    # Repeated draws leave no width, and so no height to draw.
    return quantiles[_REACH:-_REACH][width > 0], mass[width > 0] / width[width > 0]


def _draw_histogram(ax: Axes, findings: Findings, place: int) -> Array | None:
    """Of the reference's draws. It returns their span if they are not on the compared scale."""
    own, j = _on_own_scale(findings, findings.reference, place)
    column = cast(DrawnPosterior, own).draws_of(np.array([j]))[:, 0]
    is_rescaled = own is not findings.reference.posterior
    # A tail that is mild on the log scale is long on a variable's own.
    tail = 0.02 if findings.robust else 0.005 if is_rescaled else 0.001
    span = np.quantile(column, [tail, 1 - tail])
    counts, edges = np.histogram(column, int(np.clip(len(column) ** 0.4, 10, 50)), tuple(span))
    ax.stairs(counts / len(column) / np.diff(edges), edges, fill=True, color="#c8c8c8")
    ax.axvline(np.median(column) if findings.robust else own.mean[j], color=INK, linewidth=1.5)
    return span if is_rescaled else None


def _on_own_scale(findings: Findings, record: Record, place: int) -> tuple[Posterior, int]:
    """The posterior that shows a parameter as the user wrote it, and its place there."""
    shown = findings.subject.own_scale(record)
    if shown and place in (places := [*np.flatnonzero(np.isin(findings.names, shown.names))]):
        return shown, places.index(place)
    return record.posterior, place


@styled()
def pair(fit: Trial) -> Figure:
    findings, own, true = fit.findings, fit.record, fit.findings.sampling.adjective
    places = fit.parameters.worst_first(findings.tolerances)[:2]
    if len(places) < 2:
        raise ValueError("This model has one parameter, so it has no pair. Use plot_marginals.")
    figure = blank(5.8)
    ax = figure.add_subplot()
    draws = findings.reference_draws.draws_of(places)
    dots = draws[:: -(-len(draws) // _MOST_DOTS)]
    if findings.robust:
        low, high = np.quantile(draws, [0.02, 0.98], axis=0)
        dots = dots[((low <= dots) & (dots <= high)).all(axis=1)]
    size = 5 if len(dots) > 500 else 10
    ax.plot(*dots.T, ".", color=MUTED, markersize=size, alpha=0.45, markeredgewidth=0)
    handles: list[Artist] = [Line2D([], [], color=MUTED, marker=".", ls="", label=f"{true} draws")]
    rim: dict[str, Any] = {"markeredgecolor": "white", "mew": 1.5, "zorder": 4}
    # The reference's marker is the larger, so that it shows under a fit that matches it.
    for record, size, name in (
        (findings.reference, 17, f"{true} {say.centre(findings)}"),
        (own, 11, tag(findings, own)),
    ):
        centre = _drawn_centre(findings, record)[places]
        handles += ax.plot(*centre, **looks(findings)[record].points, **rim, ms=size, label=name)
    if not own.is_point:
        _draw_ellipses(ax, own, places, looks(findings)[own])
    ax.set_xlabel(layout.compared_label(findings, places[0], 44))
    ax.set_ylabel(layout.compared_label(findings, places[1], 36))
    ax.locator_params(nbins=6)
    return with_legend(figure, handles)


def _draw_ellipses(ax: Axes, record: Record, places: Array, look: Look) -> None:
    posterior, own = record.posterior, record.marginals
    if isinstance(posterior, GaussianPosterior):
        first, second = posterior.root_of(places) / posterior.sd[places, None]
        correlation = first @ second
    else:
        correlation = np.corrcoef(posterior.sample(_MOST_DOTS, 0)[:, places].T)[0, 1]
    angle = np.linspace(0, 2 * np.pi, 200)
    unit = np.cos([angle, angle - np.arccos(np.clip(correlation, -1, 1))]).T
    for mass in ELLIPSES:
        # A Gaussian in two dimensions has mass 1 − exp(−r²/2) within radius r.
        radius = np.sqrt(-2 * np.log1p(-mass))
        outline = own.centre[places] + radius * own.spread[places] * unit
        ax.plot(*outline.T, **look.line, linewidth=2.8)


@styled()
def estimates(findings: Findings, truth: ModelExhibit, fits: dict[Record, ModelExhibit]) -> Figure:
    """A row for each set of estimates: each method's means, and its sds, against the true ones."""
    shown, true = truth.estimates[: MOST_PANELS // 2], findings.sampling.adjective
    figure, axes = panels(2 * len(shown), 3.0)
    for k, reference in enumerate(shown):
        some = slice(None, None, -(-len(reference.mean) // MOST_MARKERS))
        for ax, what, part in zip(axes[2 * k :], ("mean", "sd"), (1, 2), strict=False):
            x = np.asarray(reference[part])[some]
            for record, own in fits.items():
                y = np.asarray(own.estimates[k][part])[some]
                ax.plot(x, y, **looks(findings)[record].points, markersize=4.5, alpha=0.7)
            ax.axline((x.mean(), x.mean()), slope=1, color=MUTED, linewidth=1, zorder=0.5)
            ax.set(xlabel=f"{true} {what}", ylabel=f"each fit's {what}")
            ax.set_title(literal(reference.label, 30))
    return with_legend(figure, keys(findings, lambda look: look.points, fits))
