"""Noticing an identifier that was passed as y, or left among the columns."""

from bayeslin._util.messages import listing, warn
from bayeslin.data.columns import TableLike, named_table
from bayeslin.data.training import Training

# With fewer rows than this, values that all differ say nothing.
FEW_ROWS = 10


def nearly_all_differ(values: int, rows: int) -> bool:
    """Whether nearly every row has a value of its own: a few repeated rows are common."""
    return rows >= FEW_ROWS and values >= 0.9 * rows


def labels_identify_rows(training: Training) -> bool:
    return len(training.classes) == len(training.rows) >= FEW_ROWS and not training.more_to_come


def identifier_as_y(rows: int) -> str:
    return (
        f"y holds a different label in each of its {rows:,} rows, as an identifier does. Pass the "
        "column of class labels instead."
    )


def check_identifier_columns(training: Training, X: TableLike) -> None:
    """Refuse text such as people's names, unless a formula or a categorical dtype asks for it."""
    columns, rows = training.columns, len(training.rows)
    if not (names := [c.name for c in columns.items if nearly_all_differ(len(c.levels), rows)]):
        return
    found = (
        "These columns hold a different category in nearly every row, as identifiers do, and the "
        f"fit would keep each one: {listing(names)}. Leave them out"
    )
    is_named = columns.formula is not None and columns.formula.text
    if not (is_named or all(dtype == "category" for dtype in named_table(X).dtypes[names])):
        raise ValueError(f"{found} or, to use them, convert them with .astype('category').")
    warn(f"{found}.")
