"""Run an exhibit's code at every position of its sliders, and keep what it drew."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from sklearn.exceptions import ConvergenceWarning

from bayeslin.inference.laplace import LaplaceShiftWarning
from bayeslin.lesson.parts import Exhibit
from bayeslin.lesson.phone import stack_panels
from bayeslin.lesson.slides import save_slides
from bayeslin.report.embedding import Picture, picture

# These figures are wide, so this gives about a pixel for each of a projector's.
DPI = 110
# About one and a half for each of a phone's CSS pixels: more would swell the page.
PHONE_DPI = 90


@dataclass(frozen=True)
class Frame:
    """One run of the code: the figure, with the notice as its caption, and the variables left."""

    setting: Mapping[str, int]
    picture: Picture
    phone_picture: Picture
    variables: Mapping[str, Any]


def frames(exhibit: Exhibit, stem: Path | None = None) -> Iterator[Frame]:
    """With a `stem`, the frame that the page opens at is also saved as SVG and PDF."""
    for setting in exhibit.settings():
        with _run(exhibit, setting) as variables:
            figure = variables["figure"]
            places = (f" {s.label}: {setting[s.variable]}." for s in exhibit.sliders)
            alt, notice = exhibit.alt + "".join(places), exhibit.notice.format_map(variables)
            shown = picture(figure, alt, notice, DPI, compact=True)
            if stem is not None and setting == exhibit.start:
                save_slides(figure, stem)
            stack_panels(figure, exhibit.phone_columns)
            narrow = picture(figure, alt, notice, PHONE_DPI, compact=True)
        yield Frame(setting, shown, narrow, variables)


@contextmanager
def _run(exhibit: Exhibit, setting: Mapping[str, int]) -> Iterator[dict[str, Any]]:
    """Run as in a student's fresh Python, and leave the caller's figures and settings alone."""
    variables: dict[str, Any] = {}
    theirs = set(plt.get_fignums())
    with plt.ioff(), plt.style.context("default"), warnings.catch_warnings():
        # What ArviZ will have to change in itself is nothing that a reader can act on.
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")
        # Showing where Laplace is off is the point of the last sections.
        warnings.simplefilter("ignore", LaplaceShiftWarning)
        if exhibit.fails_to_converge:
            warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            exec(compile(exhibit.source(setting), f"<lesson: {exhibit.name}>", "exec"), variables)
            yield variables
        finally:
            for number in set(plt.get_fignums()) - theirs:
                plt.close(number)
