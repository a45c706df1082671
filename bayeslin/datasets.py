"""Data to fit: small real examples, which need no network, and your own table files."""

from typing import Any

import pandas as pd

from bayeslin.data import examples as _examples
from bayeslin.data.labelled import TableReader as _TableReader
from bayeslin.files import PathLike

__all__ = ["describe", "load", "names", "read"]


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


def read(
    path: PathLike, *, like: tuple[Any, Any] | None = None, **options: Any
) -> tuple[pd.DataFrame, pd.Series]:
    """The features and the class labels in a table file, read and checked as the command does.

    The options are the command's: `target`, `features` (a list), `drop_missing`, `keep_case`,
    `sep`, `decimal`, `header_row`, `sheet` and `encoding`. `missing_ok` keeps missing features,
    for `NaiveBayes`. Test rows take `like=(X, y)`, and get the training data's columns and types.
    """
    reader = _TableReader(**options)
    return reader.training(path) if like is None else reader.test(path, *like)
