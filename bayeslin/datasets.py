"""Small real data sets to try the classifiers on. None needs a network."""

import pandas as pd

from bayeslin.data import examples as _examples

__all__ = ["describe", "load", "names"]


def names() -> list[str]:
    """The names that `load` and `describe` take."""
    return list(_examples.EXAMPLES)


def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the class labels of an example data set, as a fresh copy."""
    return _examples.find(name).read()


def describe(name: str) -> str:
    """What the rows and classes are, who collected them, and under which licence."""
    example = _examples.find(name)
    return f"{example.about}\n\nSource: {example.source}\n\nLicence: {example.licence}"
