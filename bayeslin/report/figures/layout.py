"""What the report's figures share: panels, legends, and the name and look of each method."""

from collections.abc import Callable, Iterable, Sequence
from math import ceil
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bayeslin.comparison.findings import Findings, Trial
from bayeslin.comparison.records import Record
from bayeslin.report import wording as say
from bayeslin.report.style import METHODS, Look, literals, method_looks, new_figure, wrapped

# Narrow enough that 14-point type is still 11 pixels high on a phone, 375 pixels wide.
WIDTH = 6.6


def looks(findings: Findings) -> dict[Record, Look]:
    """Each fit's look, after the reference's, which is NUTS's whatever sampler made it."""
    own = zip(findings.records.values(), method_looks(findings.records).values(), strict=True)
    return {findings.reference: METHODS["nuts"], **dict(own)}


def tag(findings: Findings, record: Record) -> str:
    """A fit's name in a plot, cut so that it differs from every other."""
    records = [findings.reference, *findings.records.values()]
    return dict(zip(records, literals((r.title for r in records), 20), strict=True))[record]


def keys(
    findings: Findings, look: Callable[[Look], dict[str, Any]], records: Iterable[Record] = ()
) -> list[Artist]:
    """A legend's entries for these fits or else all, drawn with the keywords that `look` picks."""
    style = looks(findings)
    return [Line2D([], [], **look(style[r]), label=tag(findings, r)) for r in records or style]


def panel_title(fit: Trial, is_narrow: bool = False) -> str:
    name = tag(fit.findings, fit.record)
    space = " " if len(name) <= 7 and not is_narrow else "\n"
    return f"{name},{space}{say.short(fit.record, fit.predictive)}"


def parameter_label(findings: Findings, place: int, width: int = 20, lines: int = 3) -> str:
    """A parameter's name in about that many lines, cut so that it differs from every other."""
    return wrapped(literals(findings.names, width * lines - 4)[place], width)


def compared_label(findings: Findings, place: int, width: int) -> str:
    """For an axis in the units that a parameter is compared in, which may not be its own."""
    scale = findings.reference.predictor.compared_scale(place)
    return scale + parameter_label(findings, place, width - len(scale), 2)


def blank(height: float) -> Figure:
    figure = new_figure(WIDTH, height)
    figure.set_layout_engine("constrained", h_pad=0.09, w_pad=0.09)
    return figure


def panels(
    count: int, height: float, extra: float = 0.8, across: int = 2, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """Axes in two columns. Up to `across` share one taller row. `extra` inches hold a legend."""
    columns = count if count <= across else 2
    rows = ceil(count / columns)
    figure = blank(rows * height * (1.25 if rows == 1 else 1) + extra)
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    if len(axes) > count:
        axes.pop().remove()
        axes[-2].tick_params(labelbottom=True)
    return figure, axes


def name_panel(ax: Axes, title: str) -> None:
    # Unless told the height, Matplotlib measures every tick again to find it.
    ax.set_title(title, size=15, y=1)


def with_legend(figure: Figure, handles: Sequence[Artist]) -> Figure:
    """The figure, with a legend above its panels, in as many columns as fit."""
    longest = max(len(str(handle.get_label())) for handle in handles)
    most = max(1, 60 // (longest + 6))
    columns = ceil(len(handles) / ceil(len(handles) / most))
    spacing = {"columnspacing": 1.2, "handletextpad": 0.5}
    figure.legend(handles=handles, loc="outside upper center", ncols=columns, **spacing)
    return figure
