"""Effective sizes, standard errors and R-hat of Markov chains (Vehtari and others, 2021).

They are tested equal to ArviZ's, which takes one parameter at a time and so outlasts the sampling.
An array of chains is (series, chain, draw).
"""

from collections.abc import Callable

import numpy as np
from scipy import fft
from scipy.special import betaincinv, ndtri

from bayeslin._util.arrays import Array, row_slices


def effective_size(chains: Array) -> Array:
    """How many independent draws would give each series' mean as well."""
    halves = _split(chains).astype(float)
    count, length = halves[0].size, halves.shape[-1]
    if length < 2:
        return np.full(len(chains), np.nan)
    ranges = np.ptp(halves, axis=(1, 2))
    with np.errstate(all="ignore"):
        halves /= ranges[:, None, None]
        means, padded = halves.mean(axis=2), fft.next_fast_len(2 * length, real=True)
        power = abs(fft.rfft(halves - means[..., None], padded)) ** 2
        covariances = fft.irfft(power.mean(axis=1), padded)[:, :length] / length
        variance = covariances[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
        correlations = 1 - (covariances[:, :1] * length / (length - 1) - covariances) / variance
    correlations[:, 0] = 1
    # Geyer's rule: add the lags in pairs, never rising, and stop at the first that is not positive.
    lags = 2 * max((length - 1) // 2, 1)
    even, odd = correlations[:, :lags:2], correlations[:, 1:lags:2]
    pairs = even + odd
    stop = np.argmax(np.column_stack([pairs[:, :-1] <= 0, np.ones(len(pairs))]), axis=1)[:, None]
    total = np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=np.arange(lags // 2) < stop)
    last = np.take_along_axis(np.where(pairs >= 0, even, even.clip(min=0)), stop, axis=1)[:, 0]
    time = np.maximum(2 * total - 1 + last, 1 / np.log10(count))
    return np.where(ranges == 0, count, count / time)


def mean_error(chains: Array) -> Array:
    """The Monte Carlo standard error of each series' mean."""
    return chains.std(axis=(1, 2), ddof=1) / np.sqrt(effective_size(chains))


def sd_error(chains: Array) -> Array:
    deviations = chains - chains.mean(axis=(1, 2), keepdims=True)
    sd = deviations.std(axis=(1, 2), keepdims=True)
    # At unit scale, or the fourth powers could overflow.
    return mean_error((deviations / np.where(sd > 0, sd, 1)) ** 2) * sd.ravel() / 2


def quantile_error(chains: Array, level: float) -> Array:
    """Half the distance between the draws whose ranks lie a standard error to either side."""
    ess, ranked = _quantile_ess(chains, level), np.sort(chains.reshape(len(chains), -1))
    shares = betaincinv(ess * level + 1, ess * (1 - level) + 1, [[0.1586553], [0.8413447]])
    low, high = shares * ranked.shape[1] - 1
    places = np.column_stack([np.floor(np.fmax(low, 0)), np.ceil(np.fmin(high, len(ranked.T) - 1))])
    return np.diff(np.take_along_axis(ranked, places.astype(int), axis=1))[:, 0] / 2


def for_each_parameter(statistic: Callable[[Array], Array], draws: Array) -> Array:
    """A statistic of chains, for draws shaped (chain, draw, parameter), in bounded memory."""
    blocks = row_slices(draws.shape[2], draws[..., 0].size)
    found = [statistic(np.moveaxis(draws[..., some], 2, 0).copy()) for some in blocks]
    return np.concatenate(found, axis=-1)


def _split(chains: Array) -> Array:
    """Each half counts as a chain, so that a drift shows as a disagreement."""
    half = chains.shape[2] // 2
    return np.concatenate([chains[..., :half], chains[..., chains.shape[2] - half :]], axis=1)


def _quantile_ess(chains: Array, level: float) -> Array:
    return effective_size(chains <= np.quantile(chains, level, axis=(1, 2), keepdims=True))


def _normal_scores(chains: Array) -> Array:
    """Each draw's rank as a normal quantile. Equal draws share the mean of their ranks."""
    flat = chains.reshape(len(chains), -1)
    count, order = flat.shape[1], np.argsort(flat)
    rises = np.diff(np.take_along_axis(flat, order, axis=1), prepend=np.nan) != 0
    firsts = np.flatnonzero(rises)
    lengths = np.diff(firsts, append=flat.size)
    by_half_rank = ndtri((np.arange(2 * count) / 2 + 5 / 8) / (count + 1 / 4))
    in_order = np.repeat(by_half_rank[2 * (firsts % count) + lengths - 1], lengths)
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, in_order.reshape(flat.shape), axis=1)
    return np.where(np.isnan(flat), np.nan, scores).reshape(chains.shape)


def _r_hat(chains: Array) -> Array:
    halves = _split(chains)
    with np.errstate(all="ignore"):
        ratio = halves.mean(axis=2).var(axis=1, ddof=1) / halves.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(ratio + 1 - 1 / halves.shape[2])


def table_rows(chains: Array) -> Array:
    """Of each series: the error of its mean, its bulk ESS, its tail ESS and its R-hat."""
    if chains.shape[2] < 4:
        return np.full((4, len(chains)), np.nan)
    # Of an odd number of draws, the middle one is in neither half.
    even = np.delete(chains, chains.shape[2] // 2, axis=2) if chains.shape[2] % 2 else chains
    scores = _normal_scores(even)
    folded = _normal_scores(abs(even - np.median(even, axis=(1, 2), keepdims=True)))
    r_hat = np.fmax(_r_hat(scores), _r_hat(folded)) + (0 if chains.shape[1] > 1 else np.nan)
    tail = np.minimum(_quantile_ess(chains, 0.05), _quantile_ess(chains, 0.95))
    return np.array([mean_error(chains), effective_size(scores), tail, r_hat])
