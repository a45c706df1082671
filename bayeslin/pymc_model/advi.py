"""ADVI, run until it settles, so that a verdict is on the family and not on the optimiser.

Steps come in rounds. Each is twice as long as the last, with shorter steps, and its result is the
average of its iterates. A round works in the units of the last one's Gaussian, so that one step
size suits all. The fit has settled when two rounds agree. The gradient is NUTS's compiled one.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.random import Generator
from scipy.linalg.blas import dtrsv
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin._util.messages import warn
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.pymc_model.mode_search import times

if TYPE_CHECKING:
    from bayeslin.pymc_model.model import FlatModel

ROUNDS = tuple(250 * 2**doublings for doublings in range(8))
# How far a mean may move between rounds, in its sds, and an sd, as a share of itself.
SETTLED = 0.05
MOST_FULL_RANK = 500
_FIRST_RATE = 0.03


@dataclass(frozen=True)
class MeanFieldADVI(Method["FlatModel"]):
    """ADVI: the independent Gaussians with the highest lower bound (§10.1.1)."""

    name = "advi"
    title = phrase = "ADVI"
    is_full_rank: ClassVar[bool] = False

    def fit(self, description: "FlatModel", random_state: Seed) -> Fit:
        rng, steps = generator(int(generator(random_state).integers(2**31))), 0
        centre, root = self._first_gaussian(description)
        for number, length in enumerate(ROUNDS):
            last, rate, steps = (centre, _sd(root)), _FIRST_RATE / 2 ** (number / 2), steps + length
            centre, root = _climb(description, centre, root, length, rate, rng)
            moved = abs(np.subtract((centre, _sd(root)), last)).max(axis=0) / _sd(root)
            if settled := number > 0 and bool(moved.max() < SETTLED):
                break
        else:
            warn(
                f"{self.title} had not settled after {steps:,} steps: "
                f"{description.names[moved.argmax()]!r} still moved by {moved.max():.2f} sds in "
                "the last round. Rescale it, or narrow its prior.",
                ConvergenceWarning,
            )
        root = root if self.is_full_rank else np.diag(root)
        return Fit(GaussianPosterior(description.names, centre, root), None, settled, steps)

    def _first_gaussian(self, model: "FlatModel") -> tuple[Array, Array]:
        """Its centre and its root: a vector, which stands for a diagonal."""
        if (modes := model.search.modes) is None:
            return model.start(), np.ones(model.size)
        return modes.heaviest.point, np.diag(modes.heaviest.expansion.precision) ** -0.5


@dataclass(frozen=True)
class FullRankADVI(MeanFieldADVI):
    """Full-rank ADVI: the Gaussian with the highest lower bound."""

    name = "fullrank_advi"
    title = phrase = "full-rank ADVI"
    is_full_rank = True

    def _first_gaussian(self, model: "FlatModel") -> tuple[Array, Array]:
        if model.size > MOST_FULL_RANK:
            raise NotApplicableError(
                f"It would take hours past {MOST_FULL_RANK} parameters, and this model has "
                f"{model.size:,}. Use 'laplace' or 'advi'."
            )
        if (modes := model.search.modes) is None:
            return model.start(), np.eye(model.size)
        return modes.heaviest.point, gaussian_at(modes.heaviest, model.names)[0].root


def _sd(root: Array) -> Array:
    return np.linalg.norm(root.reshape(len(root), -1), axis=1)


def _climb(
    model: "FlatModel", centre: Array, root: Array, steps: int, rate: float, rng: Generator
) -> tuple[Array, Array]:
    """The centre and root at the average of so many steps of Adam up the bound (10.3).

    q is centre + root (m + Lε). The steps move m, ln L's diagonal and any entries below it.
    """
    size, lost, noise = model.size, 0, np.empty(0)
    rows, columns = np.tril_indices(0 if root.ndim == 1 else size, -1)

    def unpacked(values: Array) -> tuple[Array, Array, Array]:
        factor = diagonal = np.exp(values[size : 2 * size])
        if root.ndim == 2:
            factor = np.diag(diagonal)
            factor[rows, columns] = values[2 * size :]
        return values[:size], diagonal, factor

    values, total, first, second = np.zeros((4, 2 * size + len(rows)))
    for step in range(1, steps + 1):
        # Opposite draws in turn cancel most of the noise in the mean.
        noise = -(rng.standard_normal(size) if step % 2 else noise)
        mean, diagonal, factor = unpacked(values)
        height, slope = model.value_and_gradient(centre + times(root, mean + times(factor, noise)))
        if height == -np.inf:
            lost += 1
        else:
            # With q's density held still, the gradient has no noise where q is exact.
            slope = times(root.T, slope)
            slope += noise / diagonal if factor.ndim == 1 else dtrsv(factor.T, noise)
            below = slope[rows] * noise[columns]
            gradient = np.concatenate([slope, slope * noise * diagonal, below])
            # One draw far in a tail would otherwise stall Adam for thousands of steps.
            gradient /= max(1.0, np.sqrt(gradient @ gradient) / (100 * size))
            first += 0.1 * (gradient - first)
            second += 0.001 * (gradient**2 - second)
            unbiased = np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            values += rate * unbiased * first / (np.sqrt(second) + 1e-8)
        total += values
    if lost > steps / 100:
        raise NotApplicableError(
            "Its draws reached values at which the density has no gradient. Give every bounded "
            "variable a transform, and rescale large columns."
        )
    mean, _, factor = unpacked(total / steps)
    return centre + times(root, mean), times(root, factor.T).T
