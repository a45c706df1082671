"""How a sweep shows itself: as a table, and as a plot of each gap against what was varied."""

from typing import TYPE_CHECKING

import numpy as np

from bayeslin.comparison.methods import REFERENCE
from bayeslin.comparison.sweep import Sweep
from bayeslin.inference.agreement.verdicts import MEASURES, QUESTIONS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import Index

_MOST_LISTED = 12
_MOST_DRAWN = 4


def sweep_text(sweep: Sweep) -> str:
    table = sweep.table
    questions = [question for question in QUESTIONS if question in table]
    shown = table[[name for name in MEASURES if name in table] + questions]
    lines = [shown.to_string(float_format="{:.3f}".format, na_rep=""), ""]
    for method, rows in table.groupby(level="method", sort=False):
        # A point estimate has no verdict on intervals.
        agrees = (rows[questions].fillna("agrees") == "agrees").all(axis=1)
        where = ", ".join(f"{value:g}" for value in rows.index.get_level_values(sweep.over)[agrees])
        lines.append(
            f"{method} agrees on every question at "
            + (f"{sweep.over} = {where}." if where else "none of these values.")
        )
    if not table["trusted"].all():
        lines.append("Where NUTS could not be trusted, every verdict is inconclusive.")
    if _is_narrowed(sweep):
        lines.append("A class is rare, so the tolerance on probabilities follows it.")
    if sweep.robust:
        lines.append("Medians and half 68% intervals stand in for means and sds.")
    if moving := _most_sensitive(sweep, _MOST_LISTED):
        centres = sweep.estimates["mean"].xs(REFERENCE).unstack(sweep.over).loc[moving]
        lines += [
            "",
            "NUTS's estimates at each scale, those that move the most first. See .estimates.",
            centres.to_string(float_format="{:.3g}".format),
        ]
    return "\n".join(lines)


def _most_sensitive(sweep: Sweep, most: int) -> list[str]:
    """Parameters, by how far the prior's scale moves them in widths of their widest interval."""
    if sweep.over != "prior_scale" or sweep.estimates.empty:
        return []
    rows = sweep.estimates.xs(REFERENCE)
    rows = rows.assign(width=rows["upper"] - rows["lower"]).groupby("parameter", sort=False)
    return (rows["mean"].agg(np.ptp) / rows["width"].max()).nlargest(most).index.tolist()


def _is_narrowed(sweep: Sweep) -> bool:
    return bool((sweep.table["probability_tolerance"] < sweep.tolerances.probability).any())


def sweep_plot(sweep: Sweep) -> "Figure":
    from bayeslin.report.style import literals, new_figure, styled

    centre, spread = ("median", "spread") if sweep.robust else ("mean", "sd")
    titles = {
        "shift": f"Worst {centre}, in NUTS {spread}s",
        "sd_ratio": f"Worst {spread}, off by",
        "probability": "Worst probability, "
        + ("in tolerances" if _is_narrowed(sweep) else "off by"),
        "flipped": "Rows that change class",
        "interval": f"Worst end of an interval, in {spread}s",
    }
    with styled():
        moving = _most_sensitive(sweep, _MOST_DRAWN)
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


def _estimate_panel(sweep: Sweep, ax: "Axes", name: str) -> None:
    from bayeslin.report.style import FAINT, method_looks

    table = sweep.estimates.xs(name, level="parameter")
    for method, look in method_looks(table.index.unique("method")).items():
        ax.plot(table.loc[method, "mean"], **look.line, marker=look.marker)
    truth = table.loc[REFERENCE]
    ax.fill_between(truth.index, truth["lower"], truth["upper"], color=FAINT, zorder=0)
    _value_axis(ax, truth.index)


def _value_axis(ax: "Axes", values: "Index") -> None:
    from matplotlib.ticker import NullLocator

    ax.set(xscale="log", xlim=(values[0] / 1.2, values[-1] * 1.2))
    ticks = values[:: -(-len(values) // 7)]
    ax.set_xticks(ticks, [f"{value:,.0f}" if value >= 1000 else f"{value:.3g}" for value in ticks])
    ax.xaxis.set_minor_locator(NullLocator())


def _panel(sweep: Sweep, ax: "Axes", measure: str) -> None:
    from bayeslin.report.style import FAINT, literals, method_looks

    # Point estimates have no spread to be judged on.
    table = sweep.table.reindex(columns=[measure, f"{measure}_low", f"{measure}_high"])
    tolerance = getattr(sweep.tolerances, measure)
    if measure == "probability" and _is_narrowed(sweep):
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
