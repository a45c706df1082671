"""Pages for tests that read only their words. Nearly all of a page's time goes on its figures."""

from importlib import import_module

from matplotlib.figure import Figure

from bayeslin.report import document, effects
from bayeslin.report.embedding import Picture

_DRAWING = "chains costs curves parameters predictions replications surfaces"


def skip_rendering(monkeypatch):
    """Figures are still built, so a fault in building one shows."""
    for module in document, effects:
        monkeypatch.setattr(module, "picture", lambda _, *words: Picture("", 1, 1, *words))


def skip_figures(monkeypatch):
    skip_rendering(monkeypatch)
    for module in (import_module(f"bayeslin.report.figures.{name}") for name in _DRAWING.split()):
        for name, member in vars(module).items():
            if getattr(member, "__annotations__", {}).get("return") is Figure:
                monkeypatch.setattr(module, name, lambda *_: None)
