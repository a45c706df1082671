import numpy as np
import pytest
from scipy import integrate

from bayeslin.inference.joint import mean_probability
from bayeslin.likelihoods.cloglog import Cloglog


@pytest.mark.parametrize("sds", [[0.0, 0.1], [0.3, 1.0, 5.0, 12.0]])
def test_the_mean_probability_matches_an_adaptive_integrator(sds):
    def integral(mean, sd):
        def integrand(x):
            return -np.expm1(-np.exp(mean + sd * x)) * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)

        return integrate.quad(integrand, -15, 15, epsabs=0, epsrel=1e-10, limit=200)[0]

    means, sds = np.meshgrid([-40.0, -6.0, 0.0, 2.0], sds)
    expected = np.vectorize(integral)(means, sds)
    np.testing.assert_allclose(mean_probability(Cloglog(), means, sds**2), expected, rtol=1e-7)
