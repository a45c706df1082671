"""The softmax's average over Gaussian scores (4.145), by fixed Sobol points."""

from functools import cache

import numpy as np
from scipy import linalg
from scipy.special import log_softmax, logsumexp, ndtri

from bayeslin._util.arrays import Array, row_slices

# Up to each total sd of a row's scores, this many points hold the integral's error under 1e-3.
_POINTS_BY_SD = ((0.7, 2**6), (1.5, 2**10), (4.0, 2**13), (12.0, 2**15), (np.inf, 2**16))
_WIDE_SD, _POINTS_PER_VARIANCE = 4.0, 512
_FEW_CLASSES = 6
# The points of one row hold at most this many numbers, which thins them past 65 classes.
_MOST_CELLS = 2**23
# Rows are taken together, to share the cost of reading a run of at least this many points.
_RUN = 512
# While no score strays further from its mean, a ratio of two exponentials fits in a float.
_MOST_DEVIATION = 320.0
# A lead of this many of its own sds is more than the points' error can overturn.
_SAFE_LEAD = 0.05


def log_expected_softmax(scores: Array, cov: Array, contrasts: Array) -> Array:
    """ln E[softmax(a)] for each row, where a is `scores` + `contrasts` @ N(0, `cov`)."""
    result = np.empty(scores.shape)
    counts = _point_counts(np.sqrt(np.einsum("nmm->n", cov)), len(contrasts))
    for count in map(int, np.unique(counts)):
        rows = np.flatnonzero(counts == count)
        roots = contrasts @ principal_roots(cov[rows])
        if count > _POINTS_PER_VARIANCE * _WIDE_SD**2:
            roots = _towards_rivals(scores[rows], roots)
        points = normal_points(cov.shape[-1], count)
        for block in row_slices(len(rows), len(contrasts) * min(points.shape[1], _RUN)):
            result[rows[block]] = _log_average(scores[rows[block]], roots[block], points)
    return result


def _point_counts(sd: Array, classes: int) -> Array:
    """In powers of two, at which Sobol points are balanced."""
    limits, counts = zip(*_POINTS_BY_SD, strict=True)
    found = np.take(counts, np.searchsorted(limits, sd))
    if classes <= _FEW_CLASSES:
        return found
    # With many classes, points are dear. A narrow Gaussian gets just enough for an error that goes
    # as sd / √N, and a wide one needs twice as many.
    enough = 2 ** np.ceil(np.log2(np.fmax(_POINTS_PER_VARIANCE * sd**2, counts[0])))
    return np.where(sd <= _WIDE_SD, np.minimum(found, enough), 2 * found)


def _log_average(scores: Array, roots: Array, points: Array) -> Array:
    """ln of the softmax of `scores` ± `roots` @ z, averaged over the `points` z."""
    sums, stacked = [], roots.reshape(scores.size, -1)
    # No standard normal point is longer than this.
    reach = (np.sqrt(len(points)) + 10) * np.linalg.norm(stacked, axis=1).max()
    for run in row_slices(points.shape[1], scores.size):
        deviations = (stacked @ points[:, run]).reshape(*scores.shape, -1)
        is_moderate = reach < _MOST_DEVIATION or abs(deviations).max() < _MOST_DEVIATION
        sums.append((_log_sum_by_factors if is_moderate else _log_sum)(scores, deviations))
    return np.logaddexp.reduce(sums) - np.log(2 * points.shape[1])


def _log_sum(scores: Array, deviations: Array) -> Array:
    """ln Σ softmax(`scores` ± d), over the d on the last axis of `deviations`."""
    both = scores[:, :, None] + np.concatenate([deviations, -deviations], axis=-1)
    return logsumexp(log_softmax(both, axis=1), axis=-1)


def _log_sum_by_factors(scores: Array, deviations: Array) -> Array:
    """The same from exp(a ± d) = exp(a) exp(d)^±1. It overwrites `deviations`.

    One exponential serves both points of a pair, and both sums become matrix products.
    """
    scores = scores - scores.max(axis=1, keepdims=True)
    at_mean, factors = np.exp(scores)[:, None], np.exp(deviations, out=deviations)
    total = factors @ (1 / (at_mean @ factors)).mT
    factors = np.divide(1.0, factors, out=factors)
    total += factors @ (1 / (at_mean @ factors)).mT
    return scores + np.log(total[:, :, 0])


def likeliest_class(scores: Array, cov: Array, contrasts: Array) -> Array:
    """Where `log_expected_softmax` is largest. Only rows in doubt are integrated."""
    winners = scores.argmax(axis=1)
    doubtful = ~leader_is_certain(scores, contrasts @ cov @ contrasts.T)
    winners[doubtful] = log_expected_softmax(scores[doubtful], cov[doubtful], contrasts).argmax(1)
    return winners


def leader_is_certain(scores: Array, cov: Array) -> Array:
    """Whether the class with the highest mean score is sure to be likeliest. `cov` is by class.

    Take the leader k, a rival j and δ = aₖ − aⱼ. Then pₖ − pⱼ is 2 sinh(δ/2) / Σᵢ exp(bᵢ), where
    bᵢ = aᵢ − (aₖ + aⱼ)/2. Pair each δ > 0 with −δ. The first is denser by exp(2δ E[δ] / var δ),
    and its denominator is larger by at most exp(2δ c / var δ), where c is the largest of zero and
    the other classes' cov(δ, bᵢ). So E[pₖ − pⱼ] is positive if E[δ] > c.
    """
    rows, leader, each = np.arange(len(scores)), scores.argmax(axis=1), np.arange(scores.shape[1])
    # cov(δ, aᵢ), as (rows, rival j, class i).
    with_lead = cov[rows, leader][:, None] - cov
    with_leader, with_rival = with_lead[rows, :, leader], with_lead[:, each, each]
    middle, variance = (with_leader + with_rival) / 2, np.maximum(with_leader - with_rival, 0)
    with_lead[rows, :, leader] = with_lead[:, each, each] = middle
    needed = with_lead.max(axis=2) - middle + _SAFE_LEAD * np.sqrt(variance)
    needed[rows, leader] = -np.inf
    return (scores[rows, leader, None] - scores > needed).all(axis=1)


def _towards_rivals(scores: Array, roots: Array) -> Array:
    """The same Gaussians, with the first axes along the leading class's closest contests.

    Under a wide Gaussian the probabilities are steps, and only those contests move them.
    """
    leader = np.arange(len(scores)), scores.argmax(axis=1)
    leads = roots[leader][:, None] - roots
    distances = (scores[leader][:, None] - scores) / np.sqrt(1 + np.vecdot(leads, leads))
    distances[leader] = np.inf
    closest_first = np.take_along_axis(leads, distances.argsort(axis=1)[:, :, None], axis=1)
    return roots @ np.linalg.qr(closest_first.mT).Q


def principal_roots(cov: Array) -> Array:
    """Each row's R with RRᵀ = cov, longest axis first, where Sobol points are most even."""
    variances, axes = np.linalg.eigh(cov)
    # An eigenvector's sign varies with the processor, and would move the points. So each is
    # turned towards a fixed vector, whose uneven entries make a right angle unlikely.
    towards = np.arange(2, cov.shape[-1] + 2) ** -np.euler_gamma
    axes *= np.where(towards @ axes < 0, -1.0, 1.0)[:, None, :]
    return (axes * np.sqrt(np.maximum(variances, 0))[:, None, :])[:, :, ::-1].copy()


def cholesky_root(cov: Array) -> Array:
    """Each row's L with LLᵀ = cov, even where its scores are tied together, or certain."""
    jitter = 1e-12 * np.einsum("nmm->n", cov) + 1e-24
    return np.linalg.cholesky(cov + jitter[:, None, None] * np.eye(cov.shape[-1]))


@cache
def normal_points(dimensions: int, count: int) -> Array:
    """One of each ± pair of `count` standard normal points, whose first three moments are exact."""
    from scipy.stats import qmc

    count = min(count, _MOST_CELLS >> (dimensions - 1).bit_length())
    half = ndtri(qmc.Sobol(dimensions, rng=0).random(max(count // 2, 2 ** dimensions.bit_length())))
    lower = linalg.cholesky(half.T @ half / len(half), lower=True)
    return linalg.solve_triangular(lower, half.T, lower=True)
