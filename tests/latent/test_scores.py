"""The distributions of scores, against quadrature."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from bayeslin.latent.scores import MixtureScores
from bayeslin.likelihoods.logistic import Logistic


def test_a_mixture_has_the_probabilities_and_quantiles_of_its_density():
    parts, shares = stats.norm([-1.0, 2.0], [0.7, 1.5]), np.array([0.3, 0.7])
    scores = MixtureScores(shares, parts.mean()[None], parts.var())
    a = np.linspace(-12, 14, 2001)
    expected = np.trapezoid(expit(a) * (parts.pdf(a[:, None]) @ shares), a)
    assert np.exp(scores.log_proba(Logistic()))[0, 1] == pytest.approx(expected, abs=1e-4)
    levels = np.array([0.05, 0.6])
    first, second = scores.proba_quantiles(Logistic(), levels)[:, 0].T
    np.testing.assert_allclose(parts.cdf(stats.logistic.ppf(second)[:, None]) @ shares, levels)
    np.testing.assert_allclose(parts.sf(stats.logistic.isf(first)[:, None]) @ shares, levels)
