"""Whether columns can play their parts: classes in the target, no identifier as a feature."""

import re

import numpy as np
import pandas as pd

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing, warn
from bayeslin._util.spellings import FILE_ROW
from bayeslin.data.training import FEW_ROWS, nearly_all_differ
from bayeslin.tables.cells import IF_MEANT, CellReader
from bayeslin.tables.readers import TEXT

_KEY_NAME = re.compile(
    rf"(?i:(^|[\W_])(id|uuid|identifier)$|^(id[\W_].*|rownames|{FILE_ROW})$"
    r"|^(sur|(first|last|full|patient)[\W_]?)?name$)|[a-z]I[dD]$"
)
# Measurements have these names too.
_SERIAL_NAME = re.compile(
    r"(?i)^(index|row|mrn|ssn|patient|subject|participant)$|.[\W_](no|nr|number|mrn)\.?$"
)
_MANY_LABELS = 20
_LONG_CODE = 100_000


def without_identifiers(
    reader: CellReader, uses: dict[str, str], y: pd.Series | None
) -> pd.DataFrame:
    """The columns by their uses, less those of the "rest" that surely are identifiers."""
    keys = {name for name, use in uses.items() if use == "rest" and _is_key(reader, name)}
    names = [name for name in uses if name not in keys]
    numbers = [name for name in names if uses[name] not in ("category", "removed")]
    X = reader.columns(names, numbers, lambda name: reader.feature(name, uses[name]))
    sure = _identifiers_among(reader, X[[name for name in names if uses[name] == "rest"]], y)
    if keys or sure:
        warn(
            f"{reader.table.path}: identifiers are left out: {listing(sorted([*keys, *sure]))}. "
            "To use one, name it in --features or --formula."
        )
    return X.drop(columns=sure)


def _is_key(reader: CellReader, name: str) -> bool:
    """Whether a column's name and its cells together leave no doubt that it names the rows."""
    if name == "Unnamed: 0":
        # Row labels from pandas or R, which repeat where tables were joined end to end.
        return True
    if name.lower() in ("index", "row"):
        return _are_consecutive(reader.numerals.read(reader.values(name)).to_numpy())
    if not _KEY_NAME.search(name):
        return False
    text = reader.values(name)
    return text.nunique() >= 0.9 * len(text) and not (reader.numerals.read(text) % 1 > 0).any()


def _identifiers_among(reader: CellReader, X: pd.DataFrame, y: pd.Series | None) -> list[str]:
    """Those of X's columns that surely are identifiers. Any that may be are refused."""
    sure, doubts, in_runs = [], {}, y is not None and _lie_in_runs(y)
    numbers = X.select_dtypes(float)
    matrix = numbers.to_numpy().T
    are_whole = ~(np.floor(matrix) < matrix).any(axis=1)
    for name, values, is_whole in zip(numbers.columns.tolist(), matrix, are_whole, strict=True):
        if is_whole or _KEY_NAME.search(name):
            doubts[name] = _doubt_about_numbers(name, values[~np.isnan(values)], in_runs)
    for name, cells in X.select_dtypes("category").items():
        levels, rows = cells.cat.categories.astype(str), cells.count()
        if nearly_all_differ(len(levels), rows) and levels.str.contains(r"[^\d.,]").any():
            sure.append(name)
        elif _are_too_many(len(levels), rows) or nearly_all_differ(len(levels), rows):
            doubts[name] = f"has {len(levels)} labels in {rows} rows"
        elif _KEY_NAME.search(name) and len(levels) > 2:
            doubts[name] = "is named as one"
    doubts |= {name: "has no name" for name in X.columns.tolist() if "Unnamed: " in name}
    if found := [f"{name!r} {why}" for name, why in doubts.items() if why]:
        raise ValueError(
            f"{reader.table.path} may have identifiers among its columns, which can give the "
            f"classes away: {'; '.join(found[:8])}. Leave a column out with --ignore or, to use "
            "it, name it in --features or --formula."
        )
    return sure


def _lie_in_runs(y: pd.Series) -> bool:
    """Whether the class changes from row to row under half as often as in a shuffled file."""
    shuffled = 1 - (y.value_counts(normalize=True) ** 2).sum()
    return bool((np.diff(pd.factorize(y)[0]) != 0).sum() < shuffled * len(y) / 2 + 1)


def _doubt_about_numbers(name: str, values: Array, classes_in_runs: bool) -> str | None:
    distinct = len(np.unique(values))
    if distinct > 2 and (_KEY_NAME.search(name) or _SERIAL_NAME.search(name)):
        return "is named as one"
    if distinct < FEW_ROWS:
        return None
    steps = np.diff(values if values[0] < values[-1] else -values)
    # A file sorted by age rises with repeats too, but starts higher, and its classes mix.
    may_repeat = classes_in_runs or (values.min() <= 1 and steps.max() == 1)
    if _are_consecutive(values) or steps.min() >= (0 if may_repeat else 1):
        return "counts up or down with the rows"
    low, high = int(values.min()), int(values.max())
    if distinct == len(values) and low >= _LONG_CODE and len(str(low)) == len(str(high)):
        return f"has a different number of {len(str(low))} digits in every row"
    return None


def _are_consecutive(values: Array) -> bool:
    return bool((np.diff(np.sort(values)) == 1).all())


def _are_too_many(labels: int, rows: int) -> bool:
    return labels > max(_MANY_LABELS, rows / 4)


def check_classes(reader: CellReader, y: pd.Series, is_weighted: bool, is_ordered: bool) -> None:
    """Refuse a target that holds no classes, or a label that may be a slip or a missing value."""
    labels = y.drop_duplicates().astype(str).astype(TEXT)
    where = f"{reader.table.path}: the target {y.name!r}"
    numbers = reader.numerals.read(labels.str.rstrip("% "))
    if len(labels) > 2 and (numbers.between(0, 1).all() or labels.str.endswith("%").all()):
        raise ValueError(
            f"{where} has {len(labels)} different numbers, like shares or probabilities: "
            f"{listing(labels, 4)}. It must hold classes, so give each trial a row of its own. "
            "If these name classes, use words."
        )
    if _are_too_many(len(labels), len(y)):
        raise ValueError(
            f"{where} has {len(labels)} different values in {len(y)} rows, like a measurement or "
            "an identifier. --target must name a column of classes."
        )
    if reader.takes_any_label or len(labels) <= 2:
        return
    remedy = f"Correct the cell, list it in --na if it marks a missing value, or {IF_MEANT}"
    counts = "If they are counts, give --formula 'cbind(successes, failures) ~ ...'"
    if numbers.hasnans and numbers.count() > 1:
        reader.refuse(labels[numbers.isna()], f"among labels that are numbers. {remedy}")
    if not numbers.hasnans:
        found = f"the numbers {listing(y[numbers.sort_values().index])}"
        # A missing mark such as 99 breaks the step, but −1 may not. A scale may go below zero.
        if np.ptp(np.diff(np.sort(numbers))) > 1e-9 or (numbers.min() < 0 and not is_ordered):
            odd = labels[[(numbers.abs() + (numbers < 0)).idxmax()]]
            reader.refuse(
                odd,
                f"among {found}, which may not all be classes. If it marks a missing "
                f"value, list it in --na. {counts}. If they are all classes, {IF_MEANT}",
            )
        if not is_ordered and (numbers.max() > 3 or len(numbers) > 3):
            warn(
                f"{where} has {found}, each read as a class, in no order. If they are a scale, "
                f"give --model ordinal. {counts}."
            )
    # A scale's top level may have one row.
    lone = y[~y.duplicated(keep=False)]
    if len(y) >= FEW_ROWS and not (is_weighted or is_ordered or lone.empty):
        reader.refuse(lone, f"a class of one row. {remedy}")
