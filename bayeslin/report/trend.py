"""How a sweep shows itself: as a table, and as a plot of each gap against what was varied."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import pandas as pd

from bayeslin.agreement.verdicts import QUESTIONS, Tolerances

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MEASURES = [field.name for field in fields(Tolerances)]


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """What `sweep` returns.

    `table` has a row per method and value: the largest gap against each tolerance, the three
    verdicts, whether NUTS was `trusted`, and the `_low` and `_high` ends of each gap's 99% range.
    """

    table: pd.DataFrame
    over: str
    tolerances: Tolerances
    _axis_label: str
    _robust: bool

    def __repr__(self) -> str:
        shown = self.table[[name for name in (*_MEASURES, *QUESTIONS) if name in self.table]]
        lines = [shown.to_string(float_format="{:.3f}".format, na_rep=""), ""]
        for method, rows in self.table.groupby(level="method", sort=False):
            good = rows.index.get_level_values(self.over)[
                (rows[list(QUESTIONS)] == "agrees").all(axis=1)
            ]
            where = ", ".join(f"{value:g}" for value in good)
            lines.append(
                f"{method} agrees on all three questions at "
                + (f"{self.over} = {where}." if where else "none of these values.")
            )
        if not self.table["trusted"].all():
            lines.append("Where NUTS could not be trusted, every verdict is inconclusive.")
        if self._robust:
            lines.append("Medians and half 68% intervals stand in for means and sds.")
        return "\n".join(lines)

    def plot(self) -> "Figure":
        """A panel per tolerance. Bars are 99% ranges, and a hollow marker is an untrusted run."""
        from bayeslin.report.style import new_figure, styled

        centre, spread = ("median", "spread") if self._robust else ("mean", "sd")
        titles = {
            "shift": f"Worst {centre}, in NUTS {spread}s",
            "sd_ratio": f"Worst {spread}, off by",
            "probability": "Worst probability, off by",
            "flipped": "Rows that change class",
        }
        with styled():
            figure = new_figure(11.0, 8.5)
            panels = figure.subplots(2, 2, sharex=True, gridspec_kw={"hspace": 0.08}).ravel()
            for ax, measure in zip(panels, _MEASURES, strict=True):
                self._panel(ax, measure)
                ax.set_title(titles[measure], pad=10)
            figure.supxlabel(self._axis_label)
            handles, labels = panels[0].get_legend_handles_labels()
            figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 4))
        return figure

    def _panel(self, ax: "Axes", measure: str) -> None:
        from matplotlib.ticker import NullLocator

        from bayeslin.report.style import FAINT, literal, method_looks

        # Point estimates have no spread to be judged on.
        table = self.table.reindex(columns=[measure, f"{measure}_low", f"{measure}_high"])
        for method, look in method_looks(table.index.unique("method")).items():
            rows, doubtful = table.loc[method], ~self.table.loc[method, "trusted"].to_numpy()
            x, (gap, low, high) = rows.index.to_numpy(), rows.to_numpy().T
            ax.vlines(x, low, high, color=look.tint(0.55), linewidth=2, zorder=1)
            ax.plot(x, gap, **look.line, marker=look.marker, label=literal(method, 24))
            ax.plot(x[doubtful], gap[doubtful], **look.points, markerfacecolor="white")
        tolerance = getattr(self.tolerances, measure)
        ax.axhspan(0, tolerance, color=FAINT, zorder=0, label="within tolerance")
        top = max(ax.get_ylim()[1], 1.3 * tolerance)
        values = table.index.unique(self.over)
        ax.set(xscale="log", xlim=(values[0] / 1.2, values[-1] * 1.2), ylim=(-0.03 * top, top))
        ticks = values[:: -(-len(values) // 7)]
        ax.set_xticks(
            ticks, [f"{value:,.0f}" if value >= 1000 else f"{value:.3g}" for value in ticks]
        )
        ax.xaxis.set_minor_locator(NullLocator())
        if measure in ("sd_ratio", "flipped"):
            ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
