"""Less Monte Carlo error from the same chains, by way of the gradients that NUTS took.

For any smooth g, g′(x) + g(x) d ln p/dx has a posterior mean of zero (Stein's identity). So it can
be taken from a noisy series without moving that one's mean, and the nearer the posterior is to a
Gaussian, the more of the noise goes with it. This needs a density with no jump or edge.
"""

import numpy as np
from scipy import linalg
from scipy.special import erfcx, ndtr, ndtri

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, row_slices
from bayeslin.inference.agreement import estimates
from bayeslin.inference.agreement.estimates import INTERVAL_LEVELS, Probabilities, Quantiles
from bayeslin.inference.base import Gradients
from bayeslin.inference.chains import mean_error
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.predictor import Predictor

# A correction is made only if it leaves at most this share of the error.
_WORTHWHILE = 0.8
# This share of the plain error is always added, for what a first-order correction leaves out.
_REMAINDER = 0.2


def sharper_interval(plain: Quantiles, chains: SampledPosterior, gradients: Gradients) -> Quantiles:
    """The ends of each parameter's 95% interval, from the corrected mass below the plain ones."""
    found = np.array([plain.value, plain.error])
    for some in row_slices(len(chains.names), len(chains.pooled), LARGE_BLOCK_CELLS // 4):
        part = SampledPosterior(chains.names[some], chains.draws[..., some])
        with np.errstate(all="ignore"):
            _sharpen_ends(found[0, :, some], found[1, :, some], part, gradients)
    return Quantiles(*found)


def _sharpen_ends(ends: Array, error: Array, chains: SampledPosterior, known: Gradients) -> None:
    """Change `ends` and their `error` in place. A parameter that never moves gains nothing."""
    x, slope = _linear_stand_ins((chains.pooled - chains.mean) / chains.sd, known)
    for end, level in enumerate(INTERVAL_LEVELS):
        q = (ends[end] - chains.mean) / chains.sd
        # With this g, g′(x) − x g(x) is [x ≤ q] − Φ(q). Under a Gaussian the slope is −x.
        side = np.where(x <= q, -1, 1)
        g = np.sqrt(np.pi / 2) * erfcx(side * x / np.sqrt(2)) * np.where(x <= q, *ndtr([-q, q]))
        control = (x <= q) - ndtr(q) + g * (x + slope)
        below = chains.pooled <= ends[end]
        share = np.mean((below - below.mean(axis=0)) * control, axis=0) / control.var(axis=0)
        corrected = (below - share * control).T.reshape(-1, *chains.shape)
        # How far the quantile moves for each unit of mass.
        z = ndtri(level)
        rate = np.diff(chains.quantile(ndtr([z - 0.25, z + 0.25])), axis=0)[0] / 0.5
        rate *= np.sqrt(2 * np.pi) * np.exp(z**2 / 2)
        before = mean_error(below.T.reshape(corrected.shape))
        left = np.hypot(mean_error(corrected), _REMAINDER * before)
        gains = left < _WORTHWHILE * before
        ends[end, gains] += (rate * (level - corrected.mean(axis=(1, 2))))[gains]
        error[end, gains] = (rate * left)[gains]


def sharper_probabilities(
    plain: Probabilities, predictor: Predictor, X: Array, gradients: Gradients
) -> Probabilities:
    """The noisiest rows' probabilities, less their regression on the gradient (g = 1)."""
    value, error = plain.value.copy(), plain.error.copy()
    shape, slopes = gradients.slopes.shape[:2], np.concatenate(gradients.slopes)
    fits = [(own, other, linalg.pinv(slopes[other])) for own, other in _folds(len(slopes))]
    for rows, effects in estimates.noisiest_rows(predictor, X, plain.error, (shape[0], shape[1])):
        series = effects.reshape(-1, len(slopes))
        corrected = series.copy()
        for own, other, inverse in fits:
            corrected[:, own] -= series[:, other] @ inverse.T @ slopes[own].T
        left = mean_error(corrected.reshape(-1, *shape)).reshape(len(rows), -1)
        left = np.hypot(left, _REMAINDER * error[rows])
        change = corrected.mean(axis=1).reshape(left.shape)
        gains = (left.max(axis=1) < _WORTHWHILE * error[rows].max(axis=1)) & ~plain.shaky[rows]
        # As a factor, so that a small probability stays positive.
        moved = value[rows] * np.exp((change / value[rows].clip(min=1e-300)).clip(-1, 1))
        value[rows[gains]] = (moved / moved.sum(axis=1, keepdims=True))[gains]
        error[rows[gains]] = left[gains]
    return Probabilities(value, error, plain.shaky)


def _linear_stand_ins(values: Array, gradients: Gradients) -> tuple[Array, Array]:
    """For each column, the linear function x of z that is closest to it, and d ln p/dx.

    That derivative is along the line on which z, on average, moves with x.
    """
    z, slopes = np.concatenate(gradients.points), np.concatenate(gradients.slopes)
    x, slope = np.empty((2, *values.shape))
    for own, other in _folds(len(z)):
        centre, level = z[other].mean(axis=0), values[other].mean(axis=0)
        deviations = z[other] - centre
        line = deviations.T @ values[other]
        loadings = linalg.pinvh(deviations.T @ deviations) @ line
        x[own] = level + (z[own] - centre) @ loadings
        slope[own] = slopes[own] @ line / np.sum(loadings * line, axis=0)
    return x, slope


def _folds(count: int) -> list[tuple[slice, slice]]:
    """Each half of the draws is corrected by a fit to the other, which cannot follow its noise."""
    first, second = slice(count // 2), slice(count // 2, None)
    return [(first, second), (second, first)]
