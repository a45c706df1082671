"""What a fit says about parameters and probabilities, with the Monte Carlo error of each figure.

Errors come from ArviZ for Markov chains, and from the weights for independent draws. A closed form
has none.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayeslin._util.arrays import Array
from bayeslin._util.pickling import Stored
from bayeslin.inference.chains import arviz_statistic
from bayeslin.inference.posterior import DrawnPosterior, Posterior, SampledPosterior
from bayeslin.inference.predictor import Predictor, ratio_of_averages

# The median and the quantiles that lie one sd from it in a Gaussian.
ROBUST_LEVELS = ndtr(np.array([-1.0, 0.0, 1.0]))
INTERVAL_LEVELS = np.array([0.025, 0.975])
MIN_EFFECTIVE_DRAWS = 100
# ArviZ takes milliseconds per ESS, so only the noisiest rows get their own: 200 of them on a
# default run, and fewer on a longer one. The rest take the least that was found.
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
        error = error * _autocorrelation_factor(predictor, X, error, posterior.shape)
    return Probabilities(value, error, effective < MIN_EFFECTIVE_DRAWS)


def _autocorrelation_factor(
    predictor: Predictor, X: Array, error: Array, shape: tuple[int, ...]
) -> Array:
    """For each row, a chain's error over that of as many independent draws."""
    count = shape[0] * shape[1]

    def row_ess(row: int) -> float:
        effects = ratio_of_averages(predictor.log_terms(X[[row]]))[1][0, error[row].argmax()]
        series = (effects / effects.std()).reshape(shape)
        return float(arviz_statistic("ess", series, method="mean"))

    noise = error.max(axis=1) * np.sqrt(count)
    most = np.clip(_PROBED_DRAWS // count, *_PROBED_ROWS)
    probed = [row for row in np.argsort(-noise, kind="stable")[:most] if noise[row] > 1e-12]
    found = [row_ess(row) for row in probed]
    ess = np.full(len(error), min(found, default=float(count)))
    ess[probed] = found
    return np.sqrt(count / ess)[:, None]
