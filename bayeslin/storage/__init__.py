"""Saving and loading fits, in one versioned format that holds no code."""

from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bayeslin._util.files import PathLike
from bayeslin.storage.archive import read_archive, write_archive
from bayeslin.storage.tags import tag_of

__all__ = ["load", "save"]


def save(fitted: Any, path: PathLike) -> None:
    """Write a fitted classifier, a pipeline of bayeslin's own parts, or a comparison to `path`.

    The file is either written whole or left as it was.

    Parameters
    ----------
    fitted : estimator, Pipeline or Comparison
        What to save. A comparison takes its training and test rows with it.
    path : str or path-like
        The file to write, under any name. It replaces only a file that `save` wrote.

    Raises
    ------
    ValueError
        If `fitted` holds anything that needs other code, such as a `StandardScaler`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import bayeslin as bl
    >>> fit = bl.LogisticRegression().fit(*bl.datasets.load("challenger"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "challenger.bayeslin")
    ...     bl.save(fit, path)
    ...     path.exists()
    True
    """
    if isinstance(fitted, BaseEstimator):
        check_is_fitted(fitted)
    elif tag_of(type(fitted)) != "comparison":
        raise ValueError(
            "save(fitted, path) takes a fitted classifier, a pipeline or a comparison, "
            f"not {type(fitted).__name__}."
        )
    write_archive(Path(path), fitted)


def load(path: PathLike) -> Any:
    """Read what `save` wrote, in this release or an earlier one. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The saved file.

    Returns
    -------
    estimator, Pipeline or Comparison
        What was saved, ready to use.

    Raises
    ------
    ValueError
        If the file is damaged, cut short, or from a newer format.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import bayeslin as bl
    >>> fit = bl.LogisticRegression().fit(*bl.datasets.load("challenger"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "challenger.bayeslin")
    ...     bl.save(fit, path)
    ...     loaded = bl.load(path)
    >>> loaded.log_evidence_ == fit.log_evidence_
    True
    """
    return read_archive(Path(path))
