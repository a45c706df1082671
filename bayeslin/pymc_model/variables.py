"""A model's variables as functions of one flat, unconstrained vector, with their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable


@dataclass(frozen=True, eq=False)
class ModelVariable:
    """A free variable or a deterministic. `value` is on its own scale."""

    name: str
    value: TensorVariable
    shape: tuple[int, ...]
    # For each axis, its dimension's name if it has one, and its labels.
    dims: tuple[str | None, ...]
    coords: tuple[Sequence[Any], ...]

    @classmethod
    def of(
        cls, model: Any, name: str, value: TensorVariable, shape: tuple[int, ...]
    ) -> "ModelVariable":
        dims = tuple(model.named_vars_to_dims.get(name, ()))
        dims = (None,) * (len(shape) - len(dims)) + dims
        coords = tuple(_labels(model.coords, *axis) for axis in zip(dims, shape, strict=True))
        return cls(name, value, shape, dims, coords)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def labels(self) -> list[str]:
        """A name for each element, as ArviZ writes it."""
        if not self.shape:
            return [self.name]
        return [f"{self.name}[{', '.join(map(str, cell))}]" for cell in product(*self.coords)]


def _labels(coords: Mapping[str | None, Any], dim: str | None, length: int) -> Sequence[Any]:
    given = coords.get(dim)
    return given if given is not None and len(given) == length else range(length)


@dataclass(frozen=True, eq=False)
class Parameters:
    """A free variable's elements, each with the unconstrained coordinate on which it is judged.

    `judged` is linear in the flat vector, so a Gaussian over that is a Gaussian over these.
    """

    variable: str
    labels: list[str]
    judged: TensorVariable
    shown: TensorVariable
    # PyMC's name for the transform between the two, if they differ.
    transform: str | None


def parameters_of(
    variable: ModelVariable, free: TensorVariable, transform: str | None
) -> Parameters:
    """`free` is its part of the flat vector, which a constraint may leave shorter than itself."""
    labels, judged, shown = variable.labels, free, variable.value
    if transform == "simplex":
        # Centred log ratios. PyMC leaves out the last, since they sum to zero.
        judged = pt.concatenate([free, -free.sum(axis=-1, keepdims=True)], axis=-1)
    elif transform == "circular":
        # Its own scale is cut at ±π, and may put the mean opposite the mode.
        shown, transform = judged, None
    elif transform == "zerosum":
        judged, transform = shown, None
    elif transform == "cholesky_corr":
        # PyMC's coordinates are the entries below the diagonal, each over its row's diagonal one.
        below = np.flatnonzero(np.tril(np.ones(variable.shape), -1))
        judged = (shown / pt.diagonal(shown, axis1=-2, axis2=-1)[..., None]).ravel()[below]
        labels, shown = [labels[place] for place in below], shown.ravel()[below]
    elif (size := int(np.prod(free.type.shape))) != variable.size:
        labels = [f"{variable.name}_{transform}__[{place}]" for place in range(size)]
        shown, transform = free, None
    return Parameters(variable.name, labels, judged.ravel(), shown, transform)
