"""What each method's accuracy costs."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from bayeslin.agreement.findings import REFERENCE, Findings
from bayeslin.report.figures.layout import looks, panels, tag, top_legend
from bayeslin.report.style import FAINT, styled
from bayeslin.report.wording import nuts_seconds

# Each panel's question, its judgement's place, and its name.
_PANELS = (
    ("coefficients", 0, "largest shift, in NUTS sds"),
    ("coefficients", 1, "largest error in an sd"),
    ("probabilities", 0, "largest probability gap"),
    ("decisions", 0, "share of decisions changed"),
)


@styled()
def error_against_time(findings: Findings) -> Figure:
    judged = {
        title: {
            method: judgements[place]
            for method in findings._methods
            if len(judgements := findings._judgements(question, method)) > place
        }
        for question, place, title in _PANELS
    }
    judged = {title: found for title, found in judged.items() if found}
    figure, axes = panels(len(judged), 2.6, extra=1.2, sharex=True)
    seconds = {method: max(found.seconds, 1e-5) for method, found in findings.measured.items()}
    seconds[REFERENCE] = max(nuts_seconds(findings), 1e-5)
    style = looks(findings)
    marks: dict[str, Any] = {
        "markersize": 12,
        "markeredgecolor": "white",
        "clip_on": False,
        "zorder": 3,
    }
    for ax, (title, found) in zip(axes, judged.items(), strict=True):
        for method, judgement in found.items():
            ax.plot(seconds[method], judgement.gap, **style[method].points, **marks, alpha=0.85)
            ax.vlines(seconds[method], judgement.low, judgement.high, color=style[method].color)
        ax.plot(seconds[REFERENCE], 0, **style[REFERENCE].points, **marks)
        ax.axhspan(0, judgement.tolerance, color=FAINT, zorder=0)
        ax.set_title(title, size=15)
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
    axes[0].xaxis.set_major_locator(LogLocator(numticks=6))
    # Minor ticks would take longer to draw than all the rest.
    axes[0].xaxis.set_minor_locator(NullLocator())
    figure.supxlabel("seconds to fit (log scale)")
    handles = [Line2D([], [], **look.points, ms=10, label=tag(m)) for m, look in style.items()]
    top_legend(figure, [*handles, Patch(color=FAINT, label="tolerance")])
    return figure
