"""Each method's probabilities against the reference's, and against the test labels."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.scores import scores
from bayeslin.report import wording as say
from bayeslin.report.figures import layout
from bayeslin.report.figures.layout import looks, name_panel, panel_title, tag, with_legend
from bayeslin.report.style import FAINT, INK, MUTED, literals, styled
from bayeslin.report.tables import worst_cells

MOST_DOTS = 3000
STEPPED_ROWS = 3


def shown_fits(findings: Findings) -> list[Trial]:
    """The first method with every predictive, and each other method with its own."""
    lead, *others = findings.trials
    return [*lead.variants, *others]


def forecast_name(findings: Findings) -> str:
    classes = findings.rows.classes
    if len(classes) > 2:
        return "probability"
    return f"p({'' if isinstance(classes[1], str) else 'class '}{literals(classes, 24)[1]})"


@styled()
def against_reference(findings: Findings, fits: list[Trial] | None = None) -> Figure:
    """A panel for each of `fits`."""
    fits, is_rare = fits or shown_fits(findings), say.narrows_tolerance(findings)
    limit, forecast = findings.tolerances.probability, forecast_name(findings)
    figure, axes = layout.panels(len(fits), 2.5, extra=1.3, across=3, sharex=True, sharey=True)
    for ax, fit in zip(axes, fits, strict=True):
        record, gaps = fit.record, fit.rows
        # Of two classes, the second tells all.
        kept = slice(1 if gaps.own.value.shape[1] == 2 else 0, None)
        truth = gaps.reference.value[:, kept].ravel()
        gap = gaps.own.value[:, kept].ravel() - truth
        band = limit
        if is_rare:
            # Each probability has a tolerance of its own, so gaps are drawn as multiples of it.
            gap, band = gap / _cell_limits(fit)[:, kept].ravel(), 1.0
        dots = _thinned(gap)
        ax.axhspan(-band, band, color=FAINT, zorder=0)
        ax.axhline(0, color=INK, linewidth=1)
        look, size = looks(findings)[record].points, 8 if len(dots) < 200 else 5.5
        ax.plot(truth[dots], gap[dots], **look, markersize=size, alpha=0.75, markeredgewidth=0)
        name_panel(ax, panel_title(fit, len(fits) == 3))
        if is_rare and truth.max() < 0.5:
            ax.locator_params(axis="x", nbins=3)
        else:
            ax.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
            ax.set_xlim(-0.04, 1.04)
    axes[0].use_sticky_edges = False
    figure.supxlabel(f"{findings.sampling.adjective} {forecast}")
    figure.supylabel("gap, in tolerances" if is_rare else f"fit − {findings.reference.title}")
    label = "tolerance" if is_rare else f"tolerance, ± {limit:g}"
    return with_legend(figure, [Patch(color=FAINT, label=label)])


def _cell_limits(fit: Trial) -> Array:
    """Each probability's tolerance. Two classes share their gap, so the lesser holds for both."""
    limits = fit.rows.limits(fit.findings.tolerances)
    return np.minimum(limits, limits[:, ::-1]) if limits.shape[1] == 2 else limits


def _thinned(gap: Array) -> Array:
    """An even share of the places, and always the worst."""
    if len(gap) <= MOST_DOTS:
        return np.arange(len(gap))
    even = np.random.default_rng(0).choice(len(gap), MOST_DOTS, replace=False)
    return np.union1d(even, np.argsort(-abs(gap))[:100])


@styled()
def error_steps(fit: Trial) -> Figure:
    findings, record, truth = fit.findings, fit.record, fit.rows.reference
    if len(own := record.probabilities) < 2:
        raise ValueError(
            f"Method {fit.label!r} has one predictive, and so no steps. Use plot_predictions."
        )
    values = [found.value for found in (*own.values(), truth)]
    stages = [*(say.short(record, predictive) for predictive in own), findings.reference.title]
    look = looks(findings)[record]

    figure = layout.blank(6.8)
    walk, sizes = figure.subplots(2, height_ratios=[5, 2], sharex=True)
    places = np.arange(len(stages))
    cells = worst_cells(fit, STEPPED_ROWS)
    for row, k in zip(*cells, strict=True):
        path = np.array([value[row, k] - values[-1][row, k] for value in values])
        walk.plot(places, path, color=look.color, linewidth=2)
        walk.plot(places[:-1], path[:-1], **look.points, markersize=9)
    limit = _cell_limits(fit)[cells].min()
    walk.axhspan(-limit, limit, color=FAINT, zorder=0)
    walk.axhline(0, color=INK, linewidth=1)
    walk.plot(places[-1], 0, **looks(findings)[findings.reference].points, markersize=11)
    walk.use_sticky_edges = False
    walk.set_ylabel(f"gap from the {findings.sampling.adjective} probability")
    name_panel(walk, f"{tag(findings, record)}: the worst rows, step by step")
    walk.tick_params(labelbottom=True)

    moves = [abs(values[i + 1] - values[i]).max() for i in places[:-1]]
    bars = sizes.bar(places[:-1] + 0.5, moves, 0.9, color=look.tint(0.6))
    sizes.bar_label(bars, list(map(fmt.probability, moves)), padding=3)
    name_panel(sizes, "The most that any row moves in each step")
    sizes.set(yticks=[], ylim=(0, 1.35 * max(*moves, 1e-9)), xlim=(-0.3, places[-1] + 0.3))
    sizes.set_xticks(places, stages)
    sizes.spines["left"].set_visible(False)
    return figure


@styled()
def calibration(findings: Findings) -> Figure:
    if not (found := scores(findings)):
        raise ValueError("Calibration needs test labels. Pass X_test and y_test.")
    figure = layout.blank(5.8)
    ax = figure.add_subplot()
    (diagonal,) = ax.plot([0, 1], [0, 1], color=FAINT, linewidth=5, zorder=0, label="perfect")
    handles: list[Artist] = []
    for record, look in looks(findings).items():
        fit = Trial(findings, record, record.featured[0])
        is_reference = record is findings.reference
        bins = found[record, fit.predictive].calibration
        label = tag(findings, record) if is_reference else panel_title(fit)
        line = {**look.line, "marker": look.marker, "label": label}
        handles += ax.plot(bins.forecast, bins.observed, **line)
        if is_reference:
            ends = _wilson_interval(bins.observed, bins.count)
            ax.vlines(bins.forecast, *ends, color=MUTED, linewidth=1.2)
    of_which = "" if len(findings.rows.classes) == 2 else " of the likeliest class"
    ax.set_xlabel(f"forecast {forecast_name(findings)}{of_which}")
    ax.set_ylabel("how often it came true")
    return with_legend(figure, [*handles, diagonal])


def _wilson_interval(share: Array, count: Array, z: float = 1.96) -> tuple[Array, Array]:
    middle = share + z**2 / (2 * count)
    half = z * np.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    return (middle - half) / (1 + z**2 / count), (middle + half) / (1 + z**2 / count)
