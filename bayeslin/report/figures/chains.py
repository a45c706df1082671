"""Whether the reference's chains are healthy. An approximation has none to draw."""

from itertools import cycle, islice

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bayeslin.comparison.findings import Findings
from bayeslin.inference.chains import effective_size, for_each_parameter
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.report.figures.arviz_axes import draw_energy, draw_traces
from bayeslin.report.figures.layout import blank, compared_label, with_legend
from bayeslin.report.style import INK, styled

TRACED = 3
# More draws than this along one axis merge into a block of ink.
TRACED_DRAWS = 250
# Greys and browns, which no method has.
_CHAIN_COLORS = (INK, "#8a9bb0", "#8c510a", "#c2a878")
_CHANGE_COLOR = "#8c510a"


def _chains(findings: Findings) -> SampledPosterior:
    if not isinstance(posterior := findings.reference.posterior, SampledPosterior):
        raise ValueError("The reference's draws are independent, so it has no chains to plot.")
    return posterior


@styled()
def trace(findings: Findings) -> Figure:
    posterior = _chains(findings)
    (chains, length), watched = posterior.shape, posterior.watched
    step = -(-length // TRACED_DRAWS)
    draws = posterior.draws_of(watched).reshape(chains, length, -1)
    # Ranked on the unthinned start of each chain, which costs the same however long they are.
    places = np.argsort(for_each_parameter(effective_size, draws[:, :1000]))[:TRACED]

    figure = blank(1.2 + 1.5 * len(places))
    axes = list(figure.subplots(len(places), sharex=True, squeeze=False).flat)
    colors = list(islice(cycle(_CHAIN_COLORS), chains))
    draw_traces(axes, draws[:, ::step, places], colors)
    handles = [Line2D([], [], color=c, label=f"chain {i}") for i, c in enumerate(colors[:4])]
    # Marked here, since thinning would hide most of them from ArviZ.
    diverged = np.broadcast_arrays(np.nonzero(posterior.stats["diverging"])[1] / step, 0.04)
    for ax, place in zip(axes, watched[places], strict=True):
        ax.set_title(compared_label(findings, place, 44), loc="left", size=15)
        ax.margins(x=0)
        marks = ax.plot(*diverged, "^", color="#a50f15", transform=ax.get_xaxis_transform())
    marks[0].set_label("divergence")
    ticks = [t for t in MaxNLocator(5, steps=[1, 2, 5]).tick_values(0, length) if 0 <= t <= length]
    axes[-1].set_xticks(np.divide(ticks, step), [f"{tick:,.0f}" for tick in ticks])
    axes[-1].set_xlabel("draw" if step == 1 else f"draw (one in {step} is shown)")
    return with_legend(figure, handles + marks if diverged[0].size else handles)


@styled()
def energy(findings: Findings) -> Figure:
    if (energies := _chains(findings).stats.get("energy")) is None:
        raise ValueError("The reference's draws came without energies. Use plot_trace.")
    figure = blank(3.8)
    bfmi, densities = figure.subplots(1, 2, width_ratios=[2, 3])
    draw_energy(bfmi, densities, energies, [INK, _CHANGE_COLOR])
    bfmi.set(title="", xlabel="BFMI", ylabel="chain", ylim=(-0.5, len(energies) - 0.5))
    bfmi.set_xlim(0, 1.1 * max(bfmi.get_xlim()[1], 1))
    bfmi.yaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    bfmi.locator_params(axis="x", nbins=3, steps=[1, 5])
    densities.set(title="", xlabel="energy, less its mean")
    draws = Line2D([], [], color=INK, label="energy of the draws")
    changes = Line2D([], [], color=_CHANGE_COLOR, linestyle="--", label="its change in one step")
    return with_legend(figure, [draws, changes])
