"""The lesson: one page that follows the chapter, with every figure computed as it is written."""

import sys
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from bayeslin._util.files import PathLike, check_destination, write_text
from bayeslin.lesson.formulas import typeset
from bayeslin.lesson.running import Frame, frames
from bayeslin.lesson.slides import refuse_to_replace_others
from bayeslin.report.pages import render

TITLE = "Linear classifiers, from a line to a posterior"
# Each section is a module whose name opens with its number, as in s01_boundary.
_MODULES = sorted(module.name for module in iter_modules(__path__) if module.name[1].isdigit())
SECTIONS = tuple(import_module(f"{__name__}.{name}").SECTION for name in _MODULES)


def write_lesson(path: PathLike, figures: PathLike | None = None) -> None:
    """Write the page to `path`, and each figure as SVG and PDF into the folder `figures`."""
    check_destination(path)
    stems: dict[str, Path] = {}
    if figures is not None:
        Path(figures).mkdir(parents=True, exist_ok=True)
        for number, section in enumerate(SECTIONS, start=1):
            for letter, exhibit in zip("abcdefgh", section.exhibits, strict=False):
                stems[exhibit.name] = Path(figures, f"{number:02}{letter}-{exhibit.name}")
                refuse_to_replace_others(stems[exhibit.name])
    drawn: dict[str, list[Frame]] = {}
    for number, section in enumerate(SECTIONS, start=1):
        print(f"Section {number} of {len(SECTIONS)}: {section.title}", file=sys.stderr, flush=True)
        drawn |= {e.name: list(frames(e, stems.get(e.name))) for e in section.exhibits}
    page = render("lesson.html", title=TITLE, sections=SECTIONS, drawn=drawn, typeset=typeset)
    write_text(path, page)
