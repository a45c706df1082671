"""`help()` describes every public name, every argument and every fitted attribute."""

import inspect
import pydoc
import re

import pytest
from sklearn.base import BaseEstimator

import bayeslin as bl
from tests.storage.write_samples import closed_forms, fit

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (bl, bl.families, bl.plots, bl.datasets)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
ESTIMATORS = [
    name
    for name, public in PUBLIC.items()
    if inspect.isclass(public) and issubclass(public, BaseEstimator)
]
# Users are handed these, or extend them, and never call them.
NEVER_CALLED = {"bayeslin.Comparison", "bayeslin.families.Family"}


def section(public, heading):
    """The text under a numpydoc heading in the object's own docstring."""
    pieces = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(public.__doc__ or ""), flags=re.M)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True)).get(heading, "")


def described(public, heading):
    """The names in a section that have an indented description under them."""
    entries = re.findall(r"^(\S[^:\n]*)(?::.*)?\n +\S", section(public, heading), re.M)
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_summary_and_an_example(name):
    assert re.match(r"\S.*[.?]\n\n", inspect.cleandoc(PUBLIC[name].__doc__ or ""))
    assert ">>> " in section(PUBLIC[name], "Examples")


@pytest.mark.parametrize("name", sorted(set(PUBLIC) - NEVER_CALLED))
def test_every_argument_is_described_and_no_other(name):
    arguments = {a for a in inspect.signature(PUBLIC[name]).parameters if not a.startswith("_")}
    assert described(PUBLIC[name], "Parameters") == arguments


@pytest.mark.parametrize("name", ESTIMATORS)
def test_help_shows_shared_entries_in_full(name):
    text = pydoc.render_doc(PUBLIC[name], renderer=pydoc.plaintext)
    assert "X : array-like" in text
    assert " : as in " not in text


@pytest.fixture(scope="module")
def fitted_parts():
    fits = [fit(*sample) for sample in closed_forms().values()]
    steps = [step for fitted in fits for _, step in getattr(fitted, "steps", [])]
    return [*fits, *steps, *(part for f in fits for part in getattr(f, "estimators_", []))]


@pytest.mark.slow
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_fitted_attribute_is_described(name, fitted_parts):
    kind = PUBLIC[name]
    fits = [part for part in fitted_parts if type(part) is kind]
    assert fits, "Add a fit of this class to tests/storage/write_samples.py."
    attributes = {n for part in fits for n in dir(part) if re.fullmatch(r"[^_].*_", n)}
    assert attributes - described(kind, "Attributes") == set()
