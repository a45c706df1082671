import numpy as np
import pytest
from scipy import stats

from bayeslin.report.figures.parameters import LEVELS, density_from


@pytest.mark.parametrize(
    ("distribution", "share_of_peak"),
    [
        (stats.norm(3, 1e-6), 0.015),
        (stats.halfnorm(), 0.015),
        (stats.gamma(3), 0.015),
        (stats.uniform(), 0.015),
        # An average over half an sd is further off where the skew is this strong.
        (stats.lognorm(1), 0.03),
    ],
)
def test_the_drawn_density_is_the_true_one(distribution, share_of_peak):
    x, height = density_from(distribution.ppf(LEVELS))
    true = distribution.pdf(x)
    np.testing.assert_allclose(height, true, atol=share_of_peak * true.max())


def test_nothing_is_drawn_between_two_peaks():
    peak = stats.norm.ppf(np.linspace(0.001, 0.999, 2000))
    x, height = density_from(np.quantile([peak - 20, peak + 20], LEVELS))
    assert np.interp([-15, 0, 15], x, height).max() < 0.05 * height.max()


def test_repeated_draws_give_finite_heights():
    height = density_from(np.quantile(np.repeat(np.arange(20), 50), LEVELS))[1]
    assert len(height) > 20
    assert np.isfinite(height).all()
