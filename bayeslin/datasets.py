"""Data to fit: small real examples, which need no network, and your own table files."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from bayeslin._util.files import PathLike
from bayeslin.data import examples as _examples
from bayeslin.data.columns import TableLike
from bayeslin.tables.labelled import TableReader as _TableReader

__all__ = ["describe", "load", "names", "read"]


def names() -> list[str]:
    """List the example data sets.

    Returns
    -------
    list of str
        The names that `load` and `describe` take.

    Examples
    --------
    >>> import bayeslin as bl
    >>> sorted(bl.datasets.names())
    ['challenger', 'digits', 'iris', 'penguins', 'wdbc', 'wine']
    """
    return list(_examples.EXAMPLES)


def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Load a fresh copy of an example data set.

    Parameters
    ----------
    name : str
        One of `names()`.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_features)
        The features.
    y : Series of shape (n_samples,)
        The class labels.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("challenger")
    >>> X.shape, sorted(set(y))
    ((23, 1), ['all intact', 'damaged'])
    """
    return _examples.find(name).read()


def describe(name: str) -> str:
    """Describe an example data set.

    Parameters
    ----------
    name : str
        One of `names()`.

    Returns
    -------
    str
        What the rows and classes are, who collected them, and under which licence.

    Examples
    --------
    >>> import bayeslin as bl
    >>> "CC0" in bl.datasets.describe("penguins")
    True
    """
    example = _examples.find(name)
    return f"{example.about}\n\nSource: {example.source}\n\nLicence: {example.licence}"


def read(
    path: PathLike, *, like: tuple[TableLike, ArrayLike] | None = None, **options: Any
) -> tuple[pd.DataFrame, Any]:
    """Read features and class labels from a table file, with the command's checks.

    Parameters
    ----------
    path : str or path-like
        Delimited text (.csv, .tsv, .txt, .dat or .data, each also with .gz), or an .xlsx,
        .parquet or .dta file.
    like : tuple (X, y), default=None
        Training data. The file is then read as test rows, with the same columns and types, and
        the same missing marks, rule for case and decimal mark.
    **options
        Those under Other Parameters, which are the command's options for tables.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_features)
        Numbers, booleans and categories, indexed by row number in the file.
    y : Series of shape (n_samples,)
        The class labels.

    Other Parameters
    ----------------
    target : str
        The column of classes. With `like`, it defaults to y's name.
    formula : str, default=None
        Read only the columns that it uses, with its groups and categories as labels. If it has a
        left side, X keeps those columns too, and y is None.
    weights : str, default=None
        A column of counts to keep in X, for `sample_weight=X.pop(weights)`.
    features : list of str, default=None
        The columns to use, with "C(name)" for one of codes. By default, all others but sure
        identifiers. A doubtful identifier is an error until it is named here or in `ignore`.
    ignore : list of str, default=None
        Columns to leave out.
    na : list of str or numbers, default=None
        The marks of a missing value. An empty cell is always missing, and so are "NA", "NaN",
        "NULL" and the like among numbers. An empty list takes every label as it is written.
    drop_missing : bool, default=False
        Drop rows with missing values, instead of raising an error.
    missing_ok : bool, default=False
        Keep missing features, for `NaiveBayes` or missing="indicator".
    keep_case : bool, default=False
        Keep apart labels that differ only in letter case, spaces or punctuation.
    merge_case : bool, default=False
        Merge them. With neither option, rare slips of case are merged, and the rest are an error.
    header : bool, default=True
        If False, every row is data, and the columns are named x0, x1 and so on.
    header_row : int, default=None
        The row of column names, from 1. By default, the first full row that holds the target.
    sep : str, default=None
        The separator. By default a comma, semicolon, bar or tab, found from the file.
    decimal : {".", ","}, default=None
        The decimal mark. By default it is found from the file, or asked for.
    sheet : str or int, default=None
        A workbook's sheet, by name or by number from 1.
    encoding : str, default=None
        The text encoding, if it is not UTF-8.

    Raises
    ------
    ValueError
        If the file is ambiguous or has a bad cell. The message names the cause and the remedy.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import bayeslin as bl
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("dose;region;outcome\\n1,5;EU;ill\\n2,25;NA;well\\n")
    ...     X, y = bl.datasets.read(path, target="outcome", na=[])
    >>> X.to_dict("list")
    {'dose': [1.5, 2.25], 'region': ['EU', 'NA']}
    >>> y.tolist()
    ['ill', 'well']
    """
    reader = _TableReader(**options)
    return reader.training(path) if like is None else reader.test(path, *like)
