"""What a fit says about parameters and probabilities, with the Monte Carlo error of each figure.

Errors come from the autocorrelation of Markov chains, and from the weights of independent draws. A
closed form has none.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayeslin._util.arrays import BLOCK_CELLS, Array, row_slices
from bayeslin._util.pickling import Stored
from bayeslin.inference.chains import effective_size
from bayeslin.inference.posterior import DrawnPosterior, Posterior, SampledPosterior
from bayeslin.inference.predictor import Predictor, ratio_of_averages

# The median and the quantiles that lie one sd from it in a Gaussian.
ROBUST_LEVELS = ndtr(np.array([-1.0, 0.0, 1.0]))
INTERVAL_LEVELS = np.array([0.025, 0.975])
MIN_EFFECTIVE_DRAWS = 100
# Only the noisiest rows get an ESS of their own: 200 of them on a default run, and fewer on a
# longer one. The rest take the least that was found.
_PROBED_DRAWS, _PROBED_ROWS = 800_000, (25, 200)


@dataclass(frozen=True, eq=False)
class Marginals(Stored):
    """Each parameter's mean and sd, or else its median and half its central 68% interval."""

    centre: Array
    spread: Array
    centre_error: Array
    spread_error: Array


@dataclass(frozen=True, eq=False)
class Quantiles(Stored):
    """Both are (levels, parameters)."""

    value: Array
    error: Array


@dataclass(frozen=True, eq=False)
class Probabilities(Stored):
    """`value` and `error` are (rows, classes). A row is `shaky` if few draws carry its weight."""

    value: Array
    error: Array
    shaky: Array


def marginals(posterior: Posterior, robust: bool | Array) -> Marginals:
    """`robust` says, for all the parameters or for each, whether to go by medians."""
    if not np.any(robust):
        return Marginals(posterior.mean, posterior.sd, *_moment_errors(posterior))
    found = quantiles(posterior, ROBUST_LEVELS)
    (lower, centre, upper), (below, error, above) = found.value, found.error
    by_median = centre, (upper - lower) / 2, error, np.hypot(below, above) / 2
    if np.all(robust):
        return Marginals(*by_median)
    by_mean = posterior.mean, posterior.sd, *_moment_errors(posterior)
    return Marginals(*np.where(robust, by_median, by_mean))


def _moment_errors(posterior: Posterior) -> tuple[Array, Array]:
    if isinstance(posterior, DrawnPosterior):
        return posterior.moment_errors()
    return np.zeros(len(posterior.names)), np.zeros(len(posterior.names))


def quantiles(posterior: Posterior, levels: Array = INTERVAL_LEVELS) -> Quantiles:
    if isinstance(posterior, DrawnPosterior):
        return Quantiles(*posterior.quantile_with_error(levels))
    value = posterior.quantile(levels)
    return Quantiles(value, np.zeros_like(value))


def probabilities(predictor: Predictor, X: Array, predictive: str) -> Probabilities:
    posterior = predictor.posterior
    if predictive != "integral" or not isinstance(posterior, DrawnPosterior):
        value = np.exp(predictor.log_proba(X, predictive))
        return Probabilities(value, np.zeros_like(value), np.zeros(len(value), dtype=bool))
    value, error, effective = predictor.average_over_draws(X)
    if isinstance(posterior, SampledPosterior):
        count, ess = int(np.prod(posterior.shape)), np.full(len(error), np.nan)
        for rows, effects in noisiest_rows(predictor, X, error, posterior.shape):
            ess[rows] = effective_size(effects[np.arange(len(rows)), error[rows].argmax(axis=1)])
        least = count if np.isnan(ess).all() else np.nanmin(ess)
        error = error * np.sqrt(count / np.nan_to_num(ess, nan=least))[:, None]
    return Probabilities(value, error, effective < MIN_EFFECTIVE_DRAWS)


def noisiest_rows(
    predictor: Predictor, X: Array, error: Array, shape: tuple[int, int]
) -> Iterator[tuple[Array, Array]]:
    """Blocks of their places, with each draw's effect on them as (row, class, chain, draw)."""
    count = shape[0] * shape[1]
    noise = error.max(axis=1) * np.sqrt(count)
    places = np.argsort(-noise, kind="stable")[: np.clip(_PROBED_DRAWS // count, *_PROBED_ROWS)]
    places = places[noise[places] > 1e-12]
    for some in row_slices(len(places), count * error.shape[1], 4 * BLOCK_CELLS):
        effects = ratio_of_averages(predictor.log_terms(X[places[some]]))[1]
        yield places[some], effects.reshape(*effects.shape[:2], *shape)
