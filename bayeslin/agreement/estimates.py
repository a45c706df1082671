"""What a fit says about parameters and probabilities, with the Monte Carlo error of each figure.

Errors come from ArviZ for Markov chains. A closed form has none.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayeslin.arrays import Array, row_slices
from bayeslin.inference.chains import arviz_statistic, by_parameter
from bayeslin.posterior import Posterior, SampledPosterior
from bayeslin.predictors.base import Predictor
from bayeslin.predictors.regression import SampledRegressionPredictor

# The median and the quantiles that lie one sd from it in a Gaussian.
ROBUST_LEVELS = ndtr(np.array([-1.0, 0.0, 1.0]))
MIN_EFFECTIVE_DRAWS = 100
# ArviZ takes milliseconds per ESS, so only this many of the noisiest rows get their own.
_PROBED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Marginals:
    """Each parameter's mean and sd, or else its median and half its central 68% interval."""

    centre: Array
    spread: Array
    centre_error: Array
    spread_error: Array


@dataclass(frozen=True, eq=False)
class Probabilities:
    """`value` and `error` are (rows, classes). A row is `shaky` if few draws carry its weight."""

    value: Array
    error: Array
    shaky: Array


def marginals(posterior: Posterior, robust: bool) -> Marginals:
    if robust:
        lower, centre, upper = posterior.quantile(ROBUST_LEVELS)
        spread = (upper - lower) / 2
    else:
        centre, spread = posterior.mean, posterior.sd
    if not isinstance(posterior, SampledPosterior):
        return Marginals(centre, spread, np.zeros_like(centre), np.zeros_like(centre))
    chains = by_parameter(posterior)
    if robust:
        below, centre_error, above = (
            arviz_statistic("mcse", chains, method="quantile", prob=float(level))
            for level in ROBUST_LEVELS
        )
        spread_error = np.hypot(below, above) / 2
    else:
        centre_error = arviz_statistic("mcse", chains, method="mean")
        spread_error = arviz_statistic("mcse", chains, method="sd")
    return Marginals(centre, spread, centre_error * posterior.sd, spread_error * posterior.sd)


def probabilities(predictor: Predictor, X: Array, predictive: str) -> Probabilities:
    posterior = predictor.posterior
    if isinstance(posterior, SampledPosterior) and predictive == "integral":
        return _averaged(predictor, X, posterior.draws.shape[:2])
    value = np.exp(predictor.log_proba(X, predictive))
    return Probabilities(value, np.zeros_like(value), np.zeros(len(value), dtype=bool))


def _averaged(predictor: Predictor, X: Array, shape: tuple[int, ...]) -> Probabilities:
    count = shape[0] * shape[1]
    value, sd, effective = _over_draws(predictor, X, count)

    def row_ess(row: int) -> float:
        noisiest = sd[row].argmax()
        series = _ratio(predictor.log_terms(X[[row]]))[1][0, noisiest] / sd[row, noisiest]
        return float(arviz_statistic("ess", series.reshape(shape), method="mean"))

    noise = sd.max(axis=1)
    probed = [row for row in np.argsort(-noise)[:_PROBED_ROWS] if noise[row] > 1e-12]
    found = [row_ess(row) for row in probed]
    ess = np.full(len(value), min(found, default=float(count)))
    ess[probed] = found
    return Probabilities(value, sd / np.sqrt(ess)[:, None], effective < MIN_EFFECTIVE_DRAWS)


def _over_draws(predictor: Predictor, X: Array, count: int) -> tuple[Array, Array, Array]:
    """The predictive, the sd of the draws' effects on it, and the draws that carry each row."""
    if isinstance(predictor, SampledRegressionPredictor):
        # Its terms sum to one, so the ratio is a plain average, at a tenth of the cost.
        return *predictor.average_and_sd(X), np.full(X.shape[0], float(count))
    classes = predictor.log_terms(X[:1]).shape[1]
    value, sd = np.empty((2, X.shape[0], classes))
    effective = np.empty(X.shape[0])
    for rows in row_slices(X.shape[0], classes * count, 2**19):
        value[rows], deviations, effective[rows] = _ratio(predictor.log_terms(X[rows]))
        sd[rows] = np.sqrt(np.einsum("nks,nks->nk", deviations, deviations) / count)
    return value, sd, effective


def _ratio(log_terms: Array) -> tuple[Array, Array, Array]:
    """The predictive as a ratio of averages, pₖ = mean(termₖ) / mean(Σⱼ termⱼ).

    Also each draw's first-order effect on it, whose average has the ratio's error, and the number
    of draws that carry each row. In regression the terms sum to one, and these are plain averages.
    """
    terms = np.exp(log_terms - log_terms.max(axis=(1, 2), keepdims=True))
    terms /= terms.sum(axis=(1, 2), keepdims=True) / terms.shape[-1]
    value, total = terms.mean(axis=-1), terms.sum(axis=1)
    terms -= value[:, :, None] * total[:, None, :]
    return value, terms, total.shape[-1] ** 2 / np.einsum("ns,ns->n", total, total)
