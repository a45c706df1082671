"""All that reaches into Numba, PyTensor and nutpie by a route that they do not promise to keep.

pyproject.toml bounds their versions above for this file's sake. Check it before raising a bound.
"""

import itertools
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array

_flags_lock = threading.RLock()


@contextmanager
def pytensor_flags(**flags: str) -> Iterator[None]:
    """PyTensor's flags are the whole process's, so threads that overlap restore each other's."""
    import pytensor

    with _flags_lock, pytensor.config.change_flags(**flags):
        yield


def machine_code_of(function: Any) -> Callable[..., tuple[Array, Array]]:
    """Unlike the PyTensor function, this keeps nothing between calls, so threads can share it."""
    return function.vm.jit_fn


def name_machine_code_uniquely() -> None:
    """Have Numba number its functions at random, unless PyTensor does so, as from version 3.

    Counting from 1, two processes can cache different models under one symbol. A third that loads
    both then runs the first for each, and samples the wrong posterior without a sign.
    """
    from numba.core.bytecode import FunctionIdentity

    import_module("pytensor.link.numba.cache")
    if isinstance(FunctionIdentity._unique_ids, itertools.count):
        FunctionIdentity._unique_ids = iter(lambda: secrets.randbits(64), None)


def nutpie_model(size: int, density_for_chain: Callable, start: Callable[[int], Array]) -> Any:
    """A model over a vector "z", from Python functions."""
    from nutpie.compiled_pyfunc import from_pyfunc

    return from_pyfunc(
        size,
        make_logp_fn=density_for_chain,
        make_expand_fn=lambda *_: lambda z: {"z": z},
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(size,)],
        expanded_names=["z"],
        make_initial_point_fn=start,
    )


def started_at(compiled: Any, start: Callable[[int], Array]) -> Any:
    """nutpie's compiled PyMC model, whose starts can otherwise be set only by compiling again."""
    return replace(compiled, initial_point_func=start)
