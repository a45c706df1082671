import numpy as np
import pytest
from scipy.special import log_expit, logsumexp

from bayeslin.likelihoods.logistic import _NODES_BY_VARIANCE, Logistic

EDGES = [most * side for most, _ in _NODES_BY_VARIANCE for side in (1, 1.001)]
MEANS = -np.concatenate([np.linspace(0, 8, 33), [20, 40, 800, 1e5]])


def by_trapezoids(mean, variance):
    x = np.linspace(-14, 14, 2801)
    terms = log_expit(mean[:, None] + np.sqrt(variance)[:, None] * x) - x**2 / 2
    return logsumexp(terms, axis=1) - logsumexp(-(x**2) / 2)


@pytest.mark.parametrize("variance", [0.0, 1e-6, *EDGES])
def test_the_integral_holds_its_relative_error_at_the_edge_of_each_rule(variance):
    variances = np.full(len(MEANS), variance)
    found = Logistic().log_expected(MEANS, variances, np.array(1))
    error = 1e-9 if variance <= EDGES[-2] else 1e-6
    np.testing.assert_allclose(found, by_trapezoids(MEANS, variances), rtol=0, atol=error)


def test_rows_of_all_widths_mix_in_one_call():
    variances = np.random.default_rng(0).permutation(np.geomspace(1e-4, 9, len(MEANS)))
    found = Logistic().log_expected(MEANS, variances, np.array(1))
    np.testing.assert_allclose(found, by_trapezoids(MEANS, variances), rtol=0, atol=1e-6)
