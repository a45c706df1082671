"""Pictures of a model's own `ModelExhibit`, with every method beside the reference."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayeslin._util.arrays import Array
from bayeslin.comparison.findings import Findings
from bayeslin.comparison.records import Record
from bayeslin.inference.reported import ModelExhibit
from bayeslin.report.figures.density import LEVELS, density_from
from bayeslin.report.figures.layout import keys, looks, panels, parameter_label, tag, top_legend
from bayeslin.report.style import MUTED, literal, styled

MOST_PANELS = 8
MOST_MARKERS = 600


@styled()
def densities(findings: Findings, places: Array) -> Figure:
    """Each parameter on its own scale: the slope of its quantiles, or a line at a point."""
    places = places[:MOST_PANELS]
    figure, axes = panels(len(places), 2.5)
    for record, look in looks(findings).items():
        posterior = record.predictor.posterior
        quantiles = posterior.quantile(LEVELS)
        for ax, place in zip(axes, places, strict=True):
            if record.is_point:
                ax.axvline(posterior.mean[place], **look.line, linewidth=2)
            else:
                ax.plot(*density_from(quantiles[:, place]), **look.line)
    for ax, place in zip(axes, places, strict=True):
        ax.set(xlabel=parameter_label(findings, place, 34), yticks=[], ylim=(0, None))
        ax.spines["left"].set_visible(False)
    top_legend(figure, keys(findings, lambda look: look.line))
    return figure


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
    top_legend(
        figure, [Line2D([], [], **looks(findings)[r].points, label=tag(findings, r)) for r in fits]
    )
    return figure
