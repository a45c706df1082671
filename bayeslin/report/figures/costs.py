"""What each method's accuracy costs."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from bayeslin.comparison.findings import Findings
from bayeslin.report.figures.layout import keys, looks, name_panel, panels, with_legend
from bayeslin.report.style import FAINT, styled

_TITLES = {
    "shift": "largest shift, in sds",
    "sd_ratio": "largest error in an sd",
    "interval": "largest error in an end",
    "probability": "largest probability gap",
    "flipped": "decisions changed",
}


@styled()
def error_against_time(findings: Findings) -> Figure:
    trials = findings.trials
    measures = [measure for measure in _TITLES if any(measure in fit.measures for fit in trials)]
    figure, axes = panels(len(measures), 2.2, extra=1.2, sharex=True)
    reference, cost, style = findings.reference, findings.cost, looks(findings)
    seconds = {record: max(record.seconds or 0.0, 1e-5) for record in findings.records.values()}
    seconds[reference] = max(cost.seconds if cost else 0.0, 1e-5)
    marks: dict[str, Any] = {"markersize": 11, "clip_on": False, "zorder": 3}
    for ax, measure in zip(axes, measures, strict=True):
        found = {fit.record: fit.measures[measure] for fit in trials if measure in fit.measures}
        for record, judgement in found.items():
            ax.plot(seconds[record], judgement.gap, **style[record].outlines, **marks)
            ax.vlines(seconds[record], judgement.low, judgement.high, color=style[record].color)
        ax.plot(seconds[reference], 0, **style[reference].outlines, **marks)
        ax.axhspan(0, judgement.tolerance, color=FAINT, zorder=0)
        name_panel(ax, _TITLES[measure])
        ax.locator_params(axis="y", nbins=4)
        top = 1.1 * ax.get_ylim()[1]
        if top > 25 * judgement.tolerance > 0:
            # One wild gap would flatten the band and everything near it.
            ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(judgement.tolerance)))
            ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            top *= 2
        ax.set(xscale="log", ylim=(0, top))
    axes[0].set_xlim(min(seconds.values()) / 4, max(seconds.values()) * 4)
    axes[0].xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes[0].xaxis.set_major_locator(LogLocator(numticks=4))
    # Minor ticks would take longer to draw than all the rest.
    axes[0].xaxis.set_minor_locator(NullLocator())
    figure.supxlabel("seconds to fit (log scale)")
    handles = keys(findings, lambda look: look.outlines | {"ms": 10})
    return with_legend(figure, [*handles, Patch(color=FAINT, label="tolerance")])
