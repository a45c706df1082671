"""Values of Python, NumPy and pandas that JSON lacks, each taken apart into simpler ones."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from types import MappingProxyType, UnionType
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import pandas as pd
from sklearn.gaussian_process import kernels
from sklearn.pipeline import Pipeline

from bayeslin._util.arrays import Array


class Form(NamedTuple):
    """`join(*split(value))` equals the value."""

    kind: type | UnionType
    split: Callable[[Any], list[Any]]
    join: Callable[..., Any]


def _as_text(kind: type, parse: Callable[[str], Any]) -> Form:
    return Form(kind, lambda value: [str(value)], parse)


def _collection(kind: type) -> Form:
    return Form(kind, list, lambda *items: kind(items))


def _objects(shape: tuple[int, ...], *items: Any) -> Array:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}


def _generator(state: dict[str, Any], seeds: np.random.SeedSequence | None) -> Any:
    bits = _BIT_GENERATORS[state["bit_generator"]](seeds)
    bits.state = state
    return np.random.Generator(bits)


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    legacy = np.random.RandomState(_BIT_GENERATORS[state["bit_generator"]]())
    legacy.set_state(state)
    return legacy


def _cells(cells: pd.Series | pd.Index) -> Any:
    return cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.array


def _split_frame(frame: pd.DataFrame) -> list[Any]:
    return [frame.index, frame.columns, *(_cells(cells) for _, cells in frame.items())]


def _frame(index: pd.Index, names: pd.Index, *columns: Any) -> pd.DataFrame:
    # With the index given, pandas refuses a short column, which it would otherwise pad.
    places = pd.RangeIndex(len(index))
    series = {j: pd.Series(cells, places, cells.dtype) for j, cells in enumerate(columns)}
    return pd.DataFrame(series).set_axis(index).set_axis(names, axis=1)


_KERNELS = {
    name: kind
    for name, kind in vars(kernels).items()
    if isinstance(kind, type) and issubclass(kind, kernels.Kernel)
}


def _split_kernel(kernel: kernels.Kernel) -> list[Any]:
    kind = type(kernel)
    if _KERNELS.get(kind.__name__) is not kind:
        raise ValueError(
            f"Cannot save the kernel {kind.__module__}.{kind.__qualname__}. A saved file holds no "
            "code, so it takes only scikit-learn's own kernels, with their sums and products. "
            "Replace this one, or use pickle."
        )
    return [kind.__name__, kernel.get_params(deep=False)]


# The first that fits a value is used, so a class comes before any that it derives from.
# The keys are part of the format, and so is the order of each one's parts.
FORMS = {
    "scalar": Form(np.generic, lambda value: [np.asarray(value)], lambda array: array[()]),
    "objects": Form(np.ndarray, lambda array: [array.shape, *array.flat], _objects),
    "float": _as_text(float, float),
    "bytes": Form(bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": _as_text(Decimal, Decimal),
    "uuid": _as_text(UUID, UUID),
    "tuple": _collection(tuple),
    "set": _collection(set),
    "frozenset": _collection(frozenset),
    "range": Form(range, lambda r: [r.start, r.stop, r.step], range),
    "slice": Form(slice, lambda s: [s.start, s.stop, s.step], slice),
    "dict": Form(
        dict | MappingProxyType,
        lambda mapping: [list(pair) for pair in mapping.items()],
        lambda *pairs: dict(pairs),
    ),
    "na": Form(type(pd.NA), lambda _: [], lambda: pd.NA),
    "timestamp": Form(pd.Timestamp | type(pd.NaT), lambda time: [str(time)], pd.Timestamp),
    "datetime": _as_text(dt.datetime, dt.datetime.fromisoformat),
    "date": _as_text(dt.date, dt.date.fromisoformat),
    "time": _as_text(dt.time, dt.time.fromisoformat),
    "duration": _as_text(pd.Timedelta, pd.Timedelta),
    "timedelta": Form(dt.timedelta, lambda d: [d.days, d.seconds, d.microseconds], dt.timedelta),
    "period": Form(pd.Period, lambda period: [str(period), period.freqstr], pd.Period),
    "interval": Form(pd.Interval, lambda span: [span.left, span.right, span.closed], pd.Interval),
    "generator": Form(
        np.random.Generator,
        lambda rng: [rng.bit_generator.state, rng.bit_generator.seed_seq],
        _generator,
    ),
    "seed_sequence": Form(
        np.random.SeedSequence,
        lambda seeds: [seeds.entropy, seeds.spawn_key, seeds.n_children_spawned],
        lambda entropy, key, spawned: np.random.SeedSequence(
            entropy, spawn_key=key, n_children_spawned=spawned
        ),
    ),
    "random_state": Form(
        np.random.RandomState, lambda legacy: [legacy.get_state(legacy=False)], _random_state
    ),
    "frame": Form(pd.DataFrame, _split_frame, _frame),
    "series": Form(
        pd.Series,
        lambda series: [_cells(series), series.index, series.name],
        lambda cells, index, name: pd.Series(cells, index, cells.dtype, name),
    ),
    "multi_index": Form(
        pd.MultiIndex,
        lambda index: [index.get_level_values(level) for level in range(index.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    "index": Form(
        pd.Index,
        lambda index: [_cells(index), index.name],
        lambda cells, name: pd.Index(cells, cells.dtype, name=name, tupleize_cols=False),
    ),
    "categories": Form(
        pd.Categorical,
        lambda cells: [cells.codes, cells.categories, bool(cells.ordered)],
        pd.Categorical.from_codes,
    ),
    "typed_cells": Form(
        pd.api.extensions.ExtensionArray,
        lambda cells: [str(cells.dtype), *cells.tolist()],
        lambda dtype, *cells: pd.array(list(cells), dtype=dtype),
    ),
    "kernel": Form(kernels.Kernel, _split_kernel, lambda name, given: _KERNELS[name](**given)),
    # Not its cache, which is a place on the machine that saved it.
    "pipeline": Form(Pipeline, lambda pipeline: [list(pipeline.steps)], Pipeline),
}
