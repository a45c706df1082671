"""Comparisons whose reference is drawn by importance resampling, which needs no compiling.

With a few parameters those draws are as good as NUTS's, and are found independently of it.
"""

import warnings
from dataclasses import replace
from unittest import mock

import numpy as np
from scipy import stats
from scipy.special import expit, softmax

import bayeslin as bl
from bayeslin.inference.base import Fit
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import find_mode
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.latent.model import Regression


def simulated(rows, weights=(1.0, -0.5), seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, len(weights)))
    return X, (rng.random(rows) < expit(X @ weights)).astype(int)


def _resample(factor, count, rng):
    gaussian = gaussian_at(find_mode(factor), factor.names)[0]
    proposal = stats.multivariate_t(gaussian.mean, 1.5 * gaussian.cov, df=4)
    if isinstance(factor, Regression):
        points = proposal.rvs(5 * count, rng).reshape(-1, len(factor.names))
        blocks = np.array_split(points, 20)
        log_f = np.concatenate([factor.log_likelihood(b) + factor.log_prior(b) for b in blocks])
    else:
        points = proposal.rvs(count, rng).reshape(-1, len(factor.names))
        log_f = np.nan_to_num([factor.log_density(point) for point in points], nan=-np.inf)
    return rng.choice(points, count, p=softmax(log_f - proposal.logpdf(points)))


def _fit(settings, description, random_state):
    rng, shape = np.random.default_rng(random_state), (settings.chains, settings.draws)
    factors = description.factors()
    draws = np.hstack([_resample(factor, np.prod(shape), rng) for factor in factors])
    names = np.concatenate([factor.names for factor in factors])
    found = {"energy": rng.gamma(len(names), size=shape), "diverging": np.zeros(shape, bool)}
    return Fit(SampledPosterior(names, draws.reshape(*shape, -1), found))


def compare(estimator, X, y, **options):
    options = {"reference": bl.NUTS(), "random_state": 0, **options}
    with mock.patch.object(bl.NUTS, "fit", _fit), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = bl.compare(estimator, X, y, **options)
    # Advice depends on which fit is the faster, and no test may rest on the clock.
    return changed(result, {"seconds": 600.0})


def changed(result, reference=None, sampling=None, **by_label):
    """A result with some fields of its records, its reference or its sampling replaced."""
    records = {m: replace(record, **by_label.get(m, {})) for m, record in result.records.items()}
    return replace(
        result,
        records=records,
        reference=replace(result.reference, **reference or {}),
        sampling=replace(result.sampling, **sampling or {}),
    )
