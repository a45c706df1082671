"""The reference: PyMC's model under the No-U-Turn sampler, in whitened coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from bayeslin.arrays import Array, Seed, generator, name_array
from bayeslin.descriptions.base import Density, Description
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import find_mode
from bayeslin.inference.samplers import SAMPLERS
from bayeslin.messages import listing
from bayeslin.posterior import GaussianPosterior, SampledPosterior
from bayeslin.twins import twin_of


@dataclass(frozen=True, kw_only=True)
class NUTS(Method):
    """Settings for `inference=`. `draws` and `tune` count steps per chain.

    With `whiten`, the chains move in coordinates where the Laplace fit is a standard normal.
    That change is linear, so it alters the speed and not the posterior. `tune` defaults to 200
    there and to 1,000 otherwise. `sampler` is "nutpie", or "pymc" for PyMC's own.
    """

    draws: int = 1000
    tune: int | None = None
    chains: int = 4
    sampler: str = "nutpie"
    whiten: bool = True
    target_accept: float = 0.8
    progress: bool = True

    name = "nuts"
    predictives = ("plugin", "integral")

    def __post_init__(self) -> None:
        for setting, value, least in (
            ("draws", self.draws, 4),
            ("tune", self.tuning_steps, 1),
            ("chains", self.chains, 1),
        ):
            if not isinstance(value, Integral) or value < least:
                raise ValueError(
                    f"NUTS's {setting} must be a whole number from {least} up, not {value!r}."
                )
        if not (isinstance(self.target_accept, Real) and 0 < self.target_accept < 1):
            raise ValueError(
                f"NUTS's target_accept must lie between 0 and 1, not {self.target_accept!r}."
            )
        if self.sampler not in SAMPLERS:
            raise ValueError(
                f"NUTS has no sampler={self.sampler!r}. Choose from {listing(SAMPLERS)}."
            )

    @property
    def tuning_steps(self) -> int:
        if self.tune is not None:
            return self.tune
        return 200 if self.whiten else 1000

    def fit(self, description: Description, random_state: Seed) -> Fit:
        seed = int(generator(random_state).integers(2**31))
        whitening = [self._coordinates(factor) for factor in description.factors()]
        run = SAMPLERS[self.sampler](
            lambda: twin_of(description).target(description, whitening), self, seed
        )
        names = name_array(name for gaussian in whitening for name in gaussian.names)
        posterior = SampledPosterior(names, _unwhiten(run.draws, whitening), run.stats)
        return Fit(posterior, iterations=self.draws, setup_seconds=run.setup_seconds)

    def _coordinates(self, factor: Density) -> GaussianPosterior:
        if self.whiten:
            return gaussian_at(find_mode(factor), factor.names)[0]
        return GaussianPosterior(factor.names, factor.start(), np.eye(len(factor.names)))


def _unwhiten(z: Array, whitening: Sequence[GaussianPosterior]) -> Array:
    ends = np.cumsum([len(gaussian.names) for gaussian in whitening])
    pieces = zip(np.split(z, ends[:-1], axis=-1), whitening, strict=True)
    return np.concatenate([g.centre + piece @ g.root.T for piece, g in pieces], axis=-1)
