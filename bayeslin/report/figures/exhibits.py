"""Pictures of a model's own `ModelExhibit`, with every method beside the reference."""

import numpy as np
from matplotlib.figure import Figure

from bayeslin.comparison.findings import Findings
from bayeslin.comparison.records import Record
from bayeslin.inference.predictor import ModelExhibit
from bayeslin.report.figures.layout import keys, looks, panels, top_legend
from bayeslin.report.style import MUTED, literal, styled

MOST_PANELS = 8
MOST_MARKERS = 600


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
    top_legend(figure, keys(findings, lambda look: look.points, fits))
    return figure
