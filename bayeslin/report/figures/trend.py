"""A sweep's plot: each gap against what was varied."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from pandas import Index

from bayeslin.comparison.methods import REFERENCE
from bayeslin.comparison.sweep import Sweep
from bayeslin.report.style import FAINT, literals, method_looks, new_figure, styled
from bayeslin.report.trend import is_narrowed, most_sensitive

_MOST_DRAWN = 4


@styled()
def sweep_plot(sweep: Sweep) -> Figure:
    centre, spread = ("median", "spread") if sweep.robust else ("mean", "sd")
    titles = {
        "shift": f"Worst {centre}, in NUTS {spread}s",
        "sd_ratio": f"Worst {spread}, off by",
        "probability": f"Worst probability, {'in tolerances' if is_narrowed(sweep) else 'off by'}",
        "flipped": "Rows that change class",
        "interval": f"Worst end of an interval, in {spread}s",
    }
    moving = most_sensitive(sweep, _MOST_DRAWN)
    rows = 3 + (len(moving) + 1) // 2
    figure = new_figure(11.0, 11.5 * rows / 3)
    axes = figure.subplots(rows, 2, gridspec_kw={"hspace": 0.08}).ravel()
    *panels, spare = axes[:6]
    for ax, name, label in zip(axes[6:], moving, literals(moving, 20), strict=False):
        _estimate_panel(sweep, ax, name)
        ax.set_title(f"{label}, in NUTS's 95% band", pad=10)
    if len(moving) % 2:
        axes[-1].remove()
    for ax, (measure, title) in zip(panels, titles.items(), strict=True):
        _panel(sweep, ax, measure)
        ax.set_title(title, pad=10)
    figure.supxlabel(sweep.axis_label)
    spare.set_axis_off()
    spare.legend(*panels[0].get_legend_handles_labels(), loc="center")
    return figure


def _estimate_panel(sweep: Sweep, ax: Axes, name: str) -> None:
    table = sweep.estimates.xs(name, level="parameter")
    for method, look in method_looks(table.index.unique("method")).items():
        ax.plot(table.loc[method, "mean"], **look.line, marker=look.marker)
    truth = table.loc[REFERENCE]
    ax.fill_between(truth.index, truth["lower"], truth["upper"], color=FAINT, zorder=0)
    _value_axis(ax, truth.index)


def _value_axis(ax: Axes, values: Index) -> None:
    ax.set(xscale="log", xlim=(values[0] / 1.2, values[-1] * 1.2))
    ticks = values[:: -(-len(values) // 7)]
    ax.set_xticks(ticks, [f"{value:,.0f}" if value >= 1000 else f"{value:.3g}" for value in ticks])
    ax.xaxis.set_minor_locator(NullLocator())


def _panel(sweep: Sweep, ax: Axes, measure: str) -> None:
    # Point estimates have no spread to be judged on.
    table = sweep.table.reindex(columns=[measure, f"{measure}_low", f"{measure}_high"])
    tolerance = getattr(sweep.tolerances, measure)
    if measure == "probability" and is_narrowed(sweep):
        table, tolerance = table.div(sweep.table["probability_tolerance"], axis=0), 1.0
    looks = method_looks(table.index.unique("method"))
    for (method, look), label in zip(looks.items(), literals(looks, 24), strict=True):
        rows, doubtful = table.loc[method], ~sweep.table.loc[method, "trusted"].to_numpy()
        x, (gap, low, high) = rows.index.to_numpy(), rows.to_numpy().T
        ax.vlines(x, low, high, color=look.tint(0.55), linewidth=2, zorder=1)
        ax.plot(x, gap, **look.line, marker=look.marker, label=label)
        ax.plot(x[doubtful], gap[doubtful], **look.points, markerfacecolor="white")
    ax.axhspan(0, tolerance, color=FAINT, zorder=0, label="within tolerance")
    top = max(ax.get_ylim()[1], 1.3 * tolerance)
    ax.set_ylim(-0.03 * top, top)
    _value_axis(ax, table.index.unique(sweep.over))
    if measure in ("sd_ratio", "flipped"):
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
