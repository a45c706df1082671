"""ADVI, run until it settles, so that a verdict is on the family and not on the optimiser.

Steps come in rounds. Each is twice as long as the last, with shorter steps, and its result is the
average of its iterates. A round works in the units of the last one's Gaussian, so that one step
size suits all. The fit has settled when two rounds agree. The gradient is NUTS's compiled one.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg.blas import dtrsv
from sklearn.exceptions import ConvergenceWarning

from bayeslin._util.arrays import Array
from bayeslin._util.messages import warn
from bayeslin.inference.base import Fit, NotApplicableError
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.pymc_model.mode_search import times
from bayeslin.pymc_model.model import FlatModel

if TYPE_CHECKING:
    from bayeslin.pymc_model.methods import MeanFieldADVI

ROUNDS = tuple(250 * 2**doublings for doublings in range(8))
# How far a mean may move between rounds, in its sds, and an sd, as a share of itself.
SETTLED = 0.05
MOST_FULL_RANK = 500
_FIRST_RATE = 0.03


def settle(model: FlatModel, method: "MeanFieldADVI", seed: int) -> Fit:
    if method.is_full_rank and model.size > MOST_FULL_RANK:
        raise NotApplicableError(
            f"It would take hours past {MOST_FULL_RANK} parameters, and this model has "
            f"{model.size:,}. Use 'laplace' or 'advi'."
        )
    mode = model.search.modes.heaviest if model.search.modes else None
    root = np.diag(mode.expansion.precision) ** -0.5 if mode else np.ones(model.size)
    if method.is_full_rank:
        root = gaussian_at(mode, model.names)[0].root if mode else np.eye(model.size)
    bound = _LowerBound(model, mode.point if mode else model.start(), root)
    rng, steps = np.random.default_rng(seed), 0
    for number, length in enumerate(ROUNDS):
        last, bound = bound, bound.climbed(length, _FIRST_RATE / 2 ** (number / 2), rng)
        steps += length
        moved = np.maximum(abs(bound.centre - last.centre), abs(bound.sd - last.sd)) / bound.sd
        if number and moved.max() < SETTLED:
            return Fit(bound.gaussian(), iterations=steps)
    warn(
        f"{method.title} had not settled after {steps:,} steps: {model.names[moved.argmax()]!r} "
        f"still moved by {moved.max():.2f} sds in the last round. Rescale it, or narrow its prior.",
        ConvergenceWarning,
    )
    return Fit(bound.gaussian(), converged=False, iterations=steps)


class _LowerBound:
    """The bound (10.3) for centre + root (m + Lε), over m, ln L's diagonal and any entries below.

    A mean-field `root` is a vector, which stands for a diagonal.
    """

    def __init__(self, model: FlatModel, centre: Array, root: Array) -> None:
        self.model, self.centre, self.root = model, centre, root
        self.sd = root if root.ndim == 1 else np.linalg.norm(root, axis=1)
        self._below = np.tril_indices(0 if root.ndim == 1 else model.size, -1)

    def gaussian(self) -> GaussianPosterior:
        root = np.diag(self.root) if self.root.ndim == 1 else self.root
        return GaussianPosterior(self.model.names, self.centre, root)

    def climbed(self, steps: int, rate: float, rng: np.random.Generator) -> "_LowerBound":
        """About the average of this many steps of Adam."""
        values, total, first, second = np.zeros((4, 2 * self.model.size + len(self._below[0])))
        lost = 0
        for step in range(1, steps + 1):
            # Opposite draws in turn cancel most of the noise in the mean.
            if step % 2:
                noise = rng.standard_normal(self.model.size)
            if (gradient := self._gradient(values, noise := -noise)) is None:
                lost += 1
            else:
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
        mean, _, factor = self._parts(total / steps)
        centre = self.centre + times(self.root, mean)
        return _LowerBound(self.model, centre, times(self.root, factor.T).T)

    def _gradient(self, values: Array, noise: Array) -> Array | None:
        """From one draw ε. With q's density held still, it has no noise where q is exact."""
        mean, diagonal, factor = self._parts(values)
        point = self.centre + times(self.root, mean + times(factor, noise))
        height, slope = self.model.value_and_gradient(point)
        if height == -np.inf:
            return None
        slope = times(self.root.T, slope)
        slope += noise / diagonal if factor.ndim == 1 else dtrsv(factor.T, noise)
        rows, columns = self._below
        gradient = np.concatenate([slope, slope * noise * diagonal, slope[rows] * noise[columns]])
        # One draw far in a tail would otherwise stall Adam for thousands of steps.
        return gradient / max(1.0, np.sqrt(gradient @ gradient) / (100 * len(mean)))

    def _parts(self, values: Array) -> tuple[Array, Array, Array]:
        size = self.model.size
        factor = diagonal = np.exp(values[size : 2 * size])
        if self.root.ndim == 2:
            factor = np.diag(diagonal)
            factor[self._below] = values[2 * size :]
        return values[:size], diagonal, factor
