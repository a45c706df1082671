"""Wording and warning helpers shared by every layer."""

import inspect
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# A function that a context manager decorates is called from contextlib.
_NOT_THE_USERS = str(Path(__file__).parents[1]), inspect.getfile(contextmanager)


def listing(items: Iterable[object], most: int = 8) -> str:
    """`'a', 'b' and 3 more`: names for a message, however many there are."""
    shown = [repr(item.item() if hasattr(item, "item") else item) for item in items]
    if len(shown) > most:
        return f"{', '.join(shown[:most])} and {len(shown) - most} more"
    return ", ".join(shown)


def chosen(setting: str, value: object, options: Mapping[str, Any]) -> Any:
    """What a setting's word stands for."""
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"There is no {setting}={value!r}. Choose from {listing(options)}.")
    return options[value]


def check_flag(setting: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{setting} must be True or False, not {value!r}.")


def check_count(setting: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{setting} must be a whole number from {least} up, not {value!r}.")


def check_labels(setting: str, value: object, names: Iterable[str]) -> None:
    """Entries are read by position, so a Series's or a DataFrame's labels must be in order."""
    labels, names = [str(label) for label in getattr(value, "axes", [()])[-1]], list(names)
    if labels != names and set(labels) == set(names):
        raise ValueError(
            f"{setting} is labelled {listing(labels)}, but it must be in the order "
            f"{listing(names)}."
        )


_row_labels: ContextVar[Any] = ContextVar("row labels", default=None)


@contextmanager
def labelling_rows(labels: Any) -> Iterator[None]:
    """Within this, `row_at` gives these labels, such as a table's index. Outer ones prevail."""
    token = _row_labels.set(labels if _row_labels.get() is None else _row_labels.get())
    try:
        yield
    finally:
        _row_labels.reset(token)


def row_at(position: Any) -> str:
    """`row 7`, for a message: by the table's own label, or else by the position from 0."""
    labels = _row_labels.get()
    return f"row {position if labels is None else labels[position]}"


class HeldWarning(NamedTuple):
    message: str
    category: type[Warning]


_held: ContextVar[list[HeldWarning] | None] = ContextVar("held warnings", default=None)


@contextmanager
def holding_warnings() -> Iterator[list[HeldWarning]]:
    """Collect what `warn` would give. Unlike `catch_warnings`, this leaves other threads alone."""
    held: list[HeldWarning] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    if (held := _held.get()) is not None:
        held.append(HeldWarning(message, category))
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
