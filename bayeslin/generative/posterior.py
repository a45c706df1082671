"""The posterior of a generative model: a product of independent distributions."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from bayeslin._util.arrays import Array, Seed, generator, name_array
from bayeslin.generative.factors import JointFactor
from bayeslin.generative.families.distributions import Distribution, refuse_large_matrices
from bayeslin.inference.posterior import Posterior


def user_units(parts: Sequence[JointFactor]) -> tuple[Array, Array]:
    """The offsets and factors that take θ to the user's units."""
    offsets, factors = zip(*(part.units() for part in parts), strict=True)
    return np.concatenate(offsets), np.concatenate(factors)


class FactoredPosterior(Posterior):
    """One distribution for each of `parts`. Summaries are lazy: parameters may number millions."""

    def __init__(
        self, parts: Sequence[JointFactor], laws: Sequence[Distribution], *, standardised: bool
    ) -> None:
        self.parts, self.laws, self._standardised = tuple(parts), tuple(laws), standardised

    @cached_property
    def names(self) -> Array:
        return name_array(name for part in self.parts for name in part.names())

    @cached_property
    def _units(self) -> tuple[Array | float, Array | float]:
        return (0.0, 1.0) if self._standardised else user_units(self.parts)

    def _in_units(self, stacks: Iterable[Array]) -> Array:
        offset, factor = self._units
        return offset + factor * flattened(stacks)

    @property
    def mean(self) -> Array:
        return self._in_units(law.mean for law in self.laws)

    @property
    def sd(self) -> Array:
        return self._units[1] * flattened(law.sd for law in self.laws)

    @property
    def cov(self) -> Array:
        size, factor = sum(part.size for part in self.parts), self._units[1]
        refuse_large_matrices(1, size, "The posterior's cov", "Use its sd, or sample it.")
        blocks = (block for law in self.laws for block in law.cov)
        return linalg.block_diag(*blocks) * np.outer(factor, factor)

    def quantile(self, levels: ArrayLike) -> Array:
        return self._in_units(law.quantile(np.atleast_1d(levels)) for law in self.laws)

    def sample(self, n: int, random_state: Seed = None) -> Array:
        rng = generator(random_state)
        return self._in_units(law.sample(n, rng) for law in self.laws)


def split_by_part(parts: Sequence[JointFactor], flat: Array) -> list[Array]:
    """The last axis, as an array (…, groups, parameters) for each part."""
    runs = np.split(flat, np.cumsum([part.size for part in parts])[:-1], axis=-1)
    return [
        run.reshape(*flat.shape[:-1], *part.shape) for part, run in zip(parts, runs, strict=True)
    ]


def flattened(stacks: Iterable[Array]) -> Array:
    flat = [s.reshape(*s.shape[:-2], s.shape[-2] * s.shape[-1]) for s in stacks]
    return np.concatenate(flat, axis=-1)
