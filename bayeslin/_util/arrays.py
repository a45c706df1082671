"""Names for the kinds of array and seed that the package passes around."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None

# A megabyte of float64: a block and its temporaries stay in the processor's cache.
BLOCK_CELLS = 2**17
# For a block whose rows share the cost of reading a large matrix.
LARGE_BLOCK_CELLS = 2**21


def name_array(names: Iterable[str]) -> Array:
    return np.array(list(names), dtype=object)


def row_slices(rows: int, width: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Cut `rows` rows of `width` numbers each into runs of about `cells` numbers."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def diagonal_matrices(diagonals: Array) -> Array:
    return np.where(np.eye(diagonals.shape[-1], dtype=bool), diagonals[..., None], 0.0)


def is_rounding(spread: Array, centre: Array) -> Array:
    """Whether values vary in their last bits alone, which is no information."""
    return spread <= 4 * np.finfo(float).eps * np.abs(centre)


def generator(random_state: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            "random_state must be None, a whole number from 0 up or a NumPy generator, "
            f"not {random_state!r}."
        ) from None
