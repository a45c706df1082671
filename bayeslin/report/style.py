"""The one home of the plot style: what each colour means, and how figures are made.

Draw inside `styled()`, on a `new_figure()`, and pass users' text through `literal()`, or
`literals()` for names that must be told apart.
"""

import io
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count, cycle
from os.path import commonprefix
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

INK = "#1a1a1a"
MUTED = "#666666"
# Tolerance bands, grid lines and whatever else stands behind the data.
FAINT = "#e4e4e4"


@dataclass(frozen=True)
class Look:
    """A colour, with a marker and a dash pattern that still tell it apart in print."""

    color: str
    marker: str = "o"
    linestyle: Any = "-"

    @property
    def line(self) -> dict[str, Any]:
        """Keywords for `ax.plot` that draw a curve."""
        return {"color": self.color, "linestyle": self.linestyle}

    @property
    def points(self) -> dict[str, Any]:
        """Keywords for `ax.plot` or `ax.errorbar` that draw markers alone."""
        return {"color": self.color, "marker": self.marker, "linestyle": "none"}

    @property
    def outlines(self) -> dict[str, Any]:
        """The same for hollow markers, which do not hide another method's in the same place."""
        return {**self.points, "markerfacecolor": "none", "markeredgewidth": 1.7}

    def tint(self, strength: float = 0.25) -> str:
        """The colour mixed with white, for areas."""
        red, green, blue = (1 - strength * (1 - part) for part in to_rgb(self.color))
        return to_hex((red, green, blue))


# Methods take Okabe and Ito's colour-blind-safe colours. The reference is black and solid.
METHODS = {
    "nuts": Look(INK, "o", "-"),
    "laplace": Look("#d55e00", "s", "--"),
    "ep": Look("#0072b2", "^", "-."),
    "skew_ep": Look("#008a5e", "d", (0, (6, 1.5))),
    "variational": Look("#cc79a7", "v", ":"),
    "quadrature": Look("#005a9c", "H", (0, (6, 2, 2, 2))),
    "exact": Look("#009e73", "D", (0, (7, 2))),
    "mle": Look("#56b4e9", "X", (0, (4, 1, 1, 1, 1, 1))),
    "map": Look("#e69f00", "P", (0, (2, 2))),
}
_OTHER_METHODS = (
    Look("#5d3a9b", "p", (0, (5, 1))),
    Look("#8c6d31", "h", (0, (1, 3))),
    Look("#808080", "<", (0, (7, 2, 1, 2))),
    Look("#a50f15", ">", (0, (3, 4))),
    Look("#01665e", "*", (0, (9, 4))),
)

# Classes take Paul Tol's muted colours, so that a class is never read as a method.
_CLASS_COLORS = (
    *("#332288", "#ddaa33", "#44aa99", "#882255", "#88ccee"),
    *("#117733", "#cc6677", "#999933", "#aa4499", "#999999"),
)
_CLASS_MARKERS = "o^sDvPX<>ph"
_CLASS_LINES = ("-", "--", "-.", ":")

# For scripts that DejaVu Sans lacks: the usual fonts of Linux, macOS and Windows.
_WIDER_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "IPAexGothic", "IPAGothic", "WenQuanYi Zen Hei"),
    *("Noto Sans Devanagari", "Noto Sans Bengali", "Noto Sans Tamil", "Noto Sans Thai"),
    *("Hiragino Sans", "Apple SD Gothic Neo", "Arial Unicode MS"),
    *("Yu Gothic", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)
# Matplotlib complains of every family that it is given and cannot find.
_INSTALLED_FONTS = set(fontManager.get_font_names())
FALLBACK_FONTS = [name for name in _WIDER_FONTS if name in _INSTALLED_FONTS]

RC: dict[Any, Any] = {
    "font.family": ["DejaVu Sans", *FALLBACK_FONTS],
    "font.size": 15,
    "axes.titlesize": 16,
    "axes.labelsize": 15,
    "xtick.labelsize": 14,
    "ytick.labelsize": 14,
    "legend.fontsize": 14,
    "legend.title_fontsize": 14,
    "legend.frameon": False,
    "figure.titlesize": 17,
    "figure.labelsize": 15,
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "savefig.facecolor": "white",
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "xtick.color": INK,
    "ytick.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": False,
    "grid.color": FAINT,
    "lines.linewidth": 2.4,
    "lines.markersize": 7,
    # `literal` relies on these two.
    "text.usetex": False,
    "text.parse_math": True,
    # The same figure gives the same SVG.
    "svg.hashsalt": "bayeslin",
}


def method_looks(labels: Iterable[str]) -> dict[str, Look]:
    """A look per label: a method's name has its own, and other labels take spare ones in turn."""
    spare = cycle(_OTHER_METHODS)
    return {label: METHODS.get(label) or next(spare) for label in labels}


def class_look(index: int) -> Look:
    """The look of `classes_[index]`. No colour and marker pair repeats within 110 classes."""
    choices = _CLASS_COLORS, _CLASS_MARKERS, _CLASS_LINES
    return Look(*(own[index % len(own)] for own in choices))


@contextmanager
def styled() -> Iterator[None]:
    """The style, for a `with` block or as `@styled()`. The user's settings return afterwards."""
    with mpl.rc_context(RC):
        yield


class StyledFigure(Figure):
    """A figure that pyplot does not hold, so it needs no display and no closing."""

    def draw(self, renderer: Any) -> None:
        # Matplotlib makes ticks only now, from the settings then in force.
        with styled():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        """Notebooks show a plain Figure only once pyplot has been used."""
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


@styled()
def new_figure(width: float = 8.0, height: float = 5.5) -> Figure:
    """An empty figure, sized in inches. Add axes with its `subplots`, inside `styled()`."""
    figure = StyledFigure(figsize=(width, height), dpi=100, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def literal(text: object, most: int | None = None) -> str:
    """Users' text as Matplotlib must get it to show it unchanged, cut to `most` characters."""
    shown = str(text) if most is None else _cut_middle(str(text), most)
    shown = shown.replace("$", r"\$")
    # A legend skips labels that start with an underscore, unless a zero-width space leads.
    return f"\u200b{shown}" if shown.startswith("_") else shown


def literals(names: Iterable[object], most: int) -> list[str]:
    """`literal` of each name, cut to `most` characters so that different names stay different."""
    whole = [str(name) for name in names]
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(whole):
        alike.setdefault(_cut_middle(name, most), []).append(name)
    owners = {name: name for name in whole if len(name) <= most}
    for cut, group in alike.items():
        shown = [cut] if len(group) == 1 else _keep_differences(group, most)
        for name, label in zip(group, shown, strict=True):
            # Names that differ in more places than fit are numbered.
            for mark in chain([""], (f" ({n})" for n in count(2))) if len(name) > most else ():
                if owners.setdefault(_cut_middle(label, most - len(mark)) + mark, name) == name:
                    break
    labels = {name: literal(label) for label, name in owners.items()}
    return [labels[name] for name in whole]


def wrapped(label: str, width: int) -> str:
    """A `literal` in lines of `width` letters. A Chinese or Japanese character counts as two."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in label)
    letters = width * len(label) // max(len(label) + wide, 1)
    # A line may end at an underscore, but not between a dollar and its escape.
    text = re.sub(r"\s", " ", label).replace(r"\$", "$")
    text = text.replace("_", "_\v") if len(text) > letters else text
    lines = textwrap.fill(text, max(letters, 1), replace_whitespace=False)
    return lines.replace("\v", "").replace("$", r"\$")


def _cut_middle(text: str, most: int) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    if len(text) <= most:
        return text
    head = most // 2
    return f"{text[:head]}…{text[len(text) - (most - head - 1) :]}"


def _keep_differences(names: list[str], most: int) -> list[str]:
    """Cut names that begin and end alike to their first letters and the part where they differ."""
    head = most // 4
    room = most - head - 2
    shared, shared_end = map(commonprefix, (names, [name[::-1] for name in names]))
    # Begin at the start of the word, if that is near.
    start = max(len(re.sub(r"[^\W_]+$", "", shared)), len(shared) - room // 2)
    parts = (name[start : max(len(name) - len(shared_end), start + room)] for name in names)
    return [f"{names[0][:head]}…{_cut_middle(part, room)}…" for part in parts]
