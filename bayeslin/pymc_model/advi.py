"""ADVI, run until it settles, so that a verdict is on the family and not on the optimiser.

Steps come in rounds. Each is twice as long as the last, with shorter steps, and its result is the
average of its iterates. The fit has settled when two rounds give the same Gaussian. The gradient
is the compiled one that NUTS uses.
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
from bayeslin.pymc_model.model import FlatModel
from bayeslin.pymc_model.modes import times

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
    bound, rng = _LowerBound(model, method.is_full_rank), np.random.default_rng(seed)
    values, first, second = np.zeros((3, bound.size))
    previous, steps, rate = None, 0, _FIRST_RATE
    for length in ROUNDS:
        total, lost = np.zeros(bound.size), 0
        for _ in range(length):
            # Opposite draws in turn cancel most of the noise in the mean.
            if steps % 2 == 0:
                noise = rng.standard_normal(model.size)
            steps, noise = steps + 1, -noise
            if (gradient := bound.gradient(values, noise)) is None:
                lost += 1
            else:
                # Adam.
                first += 0.1 * (gradient - first)
                second += 0.001 * (gradient**2 - second)
                unbiased = np.sqrt(1 - 0.999**steps) / (1 - 0.9**steps)
                values += rate * unbiased * first / (np.sqrt(second) + 1e-8)
            total += values
        if lost > length / 100:
            raise NotApplicableError(
                "Its draws reached values at which the density has no gradient. Give every bounded "
                "variable a transform, and rescale large columns."
            )
        values = total / length
        found = bound.gaussian(values)
        moved = _movement(previous, found) if previous else np.full(model.size, np.inf)
        if moved.max() < SETTLED:
            return Fit(found, iterations=steps)
        previous, rate = found, rate / np.sqrt(2)
    warn(
        f"{method.title} had not settled after {steps:,} steps: {model.names[moved.argmax()]!r} "
        f"still moved by {moved.max():.2f} sds in the last round. Rescale it, or narrow its prior.",
        ConvergenceWarning,
    )
    return Fit(found, converged=False, iterations=steps)


class _LowerBound:
    """The bound (10.3) for z = m + Lε, over m, ln L's diagonal and any entries below it.

    The flat vector is centre + root z, a change that maps the family onto itself and lets one step
    size suit all.
    """

    def __init__(self, model: FlatModel, is_full_rank: bool) -> None:
        self._model, self._is_full_rank, size = model, is_full_rank, model.size
        self._below = np.tril_indices(size if is_full_rank else 0, -1)
        self.size = 2 * size + len(self._below[0])
        self._centre, self._root = model.start(), np.ones(size)
        if modes := model.search.modes:
            mode = modes.heaviest
            self._centre, self._root = mode.point, np.diag(mode.expansion.precision) ** -0.5
            if is_full_rank:
                self._root = gaussian_at(mode, model.names)[0].root

    def gradient(self, values: Array, noise: Array) -> Array | None:
        """From one draw ε. With q's density held still, it has no noise where q is exact."""
        mean, diagonal, factor = self._parts(values)
        point = self._centre + times(self._root, mean + times(factor, noise))
        height, slope = self._model.value_and_gradient(point)
        if height == -np.inf:
            return None
        slope = times(self._root.T, slope)
        slope += dtrsv(factor.T, noise) if self._is_full_rank else noise / diagonal
        rows, columns = self._below
        gradient = np.concatenate([slope, slope * noise * diagonal, slope[rows] * noise[columns]])
        # One draw far in a tail would otherwise stall Adam for thousands of steps.
        return gradient / max(1.0, np.sqrt(gradient @ gradient) / (100 * len(mean)))

    def gaussian(self, values: Array) -> GaussianPosterior:
        mean, diagonal, factor = self._parts(values)
        root = times(self._root, factor.T if self._is_full_rank else np.diag(diagonal)).T
        return GaussianPosterior(self._model.names, self._centre + times(self._root, mean), root)

    def _parts(self, values: Array) -> tuple[Array, Array, Array]:
        size = self._model.size
        factor = diagonal = np.exp(values[size : 2 * size])
        if self._is_full_rank:
            factor = np.diag(diagonal)
            factor[self._below] = values[2 * size :]
        return values[:size], diagonal, factor


def _movement(before: GaussianPosterior, after: GaussianPosterior) -> Array:
    return np.maximum(abs(after.mean - before.mean), abs(after.sd - before.sd)) / after.sd
