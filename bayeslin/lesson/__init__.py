"""The lesson: one page that follows the chapter, with every figure computed as it is written."""

import sys
from pathlib import Path

from bayeslin._util.files import PathLike, check_destination, write_text
from bayeslin.lesson import (
    s01_boundary,
    s02_many_classes,
    s03_least_squares,
    s04_perceptron,
    s05_fisher,
    s06_generative,
    s07_learning_curves,
    s08_probit,
    s09_laplace,
    s10_posterior,
    s11_predictive,
    s12_sampling,
    s13_kernels,
    s14_ep,
)
from bayeslin.lesson.formulas import typeset
from bayeslin.lesson.running import Frame, frames
from bayeslin.report.pages import render

TITLE = "Linear classifiers, from a line to a posterior"
SECTIONS = (
    s01_boundary.SECTION,
    s02_many_classes.SECTION,
    s03_least_squares.SECTION,
    s04_perceptron.SECTION,
    s05_fisher.SECTION,
    s06_generative.SECTION,
    s07_learning_curves.SECTION,
    s08_probit.SECTION,
    s09_laplace.SECTION,
    s10_posterior.SECTION,
    s11_predictive.SECTION,
    s12_sampling.SECTION,
    s13_kernels.SECTION,
    s14_ep.SECTION,
)


def write_lesson(path: PathLike, figures: PathLike | None = None) -> None:
    """Write the page to `path`, and each figure as SVG and PDF into the folder `figures`."""
    check_destination(path)
    if figures is not None:
        Path(figures).mkdir(parents=True, exist_ok=True)
    drawn: dict[str, list[Frame]] = {}
    for number, section in enumerate(SECTIONS, start=1):
        print(f"Section {number} of {len(SECTIONS)}: {section.title}", file=sys.stderr, flush=True)
        for letter, exhibit in zip("abcdefgh", section.exhibits, strict=False):
            stem = None if figures is None else Path(figures, f"{number:02}{letter}-{exhibit.name}")
            drawn[exhibit.name] = list(frames(exhibit, stem))
    page = render("lesson.html", title=TITLE, sections=SECTIONS, drawn=drawn, typeset=typeset)
    write_text(path, page)
