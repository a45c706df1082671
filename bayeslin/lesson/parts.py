"""What the lesson is made of. A figure's code is text, so that the page shows what ran."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

from bayeslin.lesson.preamble import preamble


@dataclass(frozen=True)
class Slider:
    """Sets the code's `variable` to each of `values`. The page opens at `start`."""

    variable: str
    label: str
    values: tuple[int, ...]
    start: int


@dataclass(frozen=True)
class Exhibit:
    """A figure with its explanation. `name` is part of its file names.

    `formulas` are Matplotlib's mathtext. `code` leaves a pyplot figure in `figure`, and `notice`
    is a format string over the variables that it leaves. Code that `fails_to_converge` does so
    on purpose. It may use the names in `preamble.py`, which are then defined above it. A phone
    shows the panels in rows of `phone_columns`, so no text should say "the left panel".
    """

    name: str
    text: str
    formulas: tuple[str, ...]
    code: str
    alt: str
    notice: str
    sliders: tuple[Slider, ...] = ()
    fails_to_converge: bool = False
    phone_columns: int = 1

    @property
    def opening(self) -> str:
        return preamble(self.code)

    @property
    def start(self) -> dict[str, int]:
        return {slider.variable: slider.start for slider in self.sliders}

    def settings(self) -> list[dict[str, int]]:
        """Every position of the sliders, with the last slider moving fastest."""
        positions = product(*(slider.values for slider in self.sliders))
        return [dict(zip(self.start, values, strict=True)) for values in positions]

    def source(self, setting: Mapping[str, int]) -> str:
        lines = "".join(f"{variable} = {value}\n" for variable, value in setting.items())
        return self.opening + lines + self.code


@dataclass(frozen=True)
class Section:
    """`book` is where Bishop's Pattern Recognition and Machine Learning treats it."""

    title: str
    book: str
    exhibits: tuple[Exhibit, ...]
