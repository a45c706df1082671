import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import log_expit

from bayeslin.inference.skew_normal import SkewNormal
from bayeslin.inference.skewness import MOST_AXES, SkewnessByRow
from bayeslin.likelihoods.logistic import Logistic


def by_row(rows, size, largest=0.3):
    rng = np.random.default_rng(0)
    directions = rng.standard_normal((rows, size))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return SkewnessByRow(directions, rng.uniform(-largest, largest, rows))


@pytest.mark.parametrize("summed", [False, True])
def test_both_forms_contract_as_the_plain_tensor_does(summed):
    form = by_row(9, 4)
    tensor = np.einsum("n,ni,nj,nk->ijk", form.sizes, *[form.directions] * 3)
    form = form.summed() if summed else form
    rho = np.random.default_rng(1).standard_normal((5, 2, 4))
    expected = np.einsum("ijk,nai,nbj,nck->nabc", tensor, rho, rho, rho)
    assert form.among(rho) == pytest.approx(expected)
    assert form.along(rho[:, 0]) == pytest.approx(expected[:, 0, 0, 0])
    assert form.gram == pytest.approx(np.einsum("ijk,ljk->il", tensor, tensor))


@pytest.mark.parametrize("summed", [False, True])
def test_bent_draws_keep_their_mean_and_covariance_and_gain_the_skew(summed):
    form, count = by_row(9, 3), 200_000
    form = form.summed() if summed else form
    u = form.bend(np.random.default_rng(1).standard_normal((count, 3)))
    assert abs(u.mean(axis=0)).max() < 4 / count**0.5
    assert abs(np.cov(u.T) - np.eye(3)).max() < 4 * (2.5 / count) ** 0.5
    assert stats.skew(u) == pytest.approx(form.along(np.eye(3)), abs=4 * (7 / count) ** 0.5)


def test_the_sum_keeps_few_axes_and_none_is_a_row():
    form = by_row(100, 200)
    axes = form.summed().axes
    assert axes.shape == (200, MOST_AXES)
    assert abs(form.directions @ axes).max() < 0.7


def test_no_skew_at_all_leaves_an_empty_tensor():
    form = by_row(5, 3, largest=0.0).summed()
    z = np.random.default_rng(0).standard_normal((4, 3))
    assert form.along(z).tolist() == [0] * 4
    assert form.bend(z) == pytest.approx(z)


def scipys(mean, sd, skewness):
    shape = stats.skewnorm(0)
    if skewness:
        grid = np.sign(skewness) * np.geomspace(0.1, 30, 4000)
        shape = stats.skewnorm(
            np.interp(abs(skewness), abs(stats.skewnorm.stats(grid, moments="s")), grid)
        )
    scale = sd / shape.std()
    return stats.skewnorm(shape.args[0], mean - scale * shape.mean(), scale)


@pytest.mark.parametrize("skewness", [0, -0.1, 0.5, -0.9])
@pytest.mark.parametrize(("mean", "sd"), [(-6, 0.5), (1, 2), (-12, 8), (300, 1000)])
def test_a_skew_normals_quantiles_and_predictive_are_scipys(mean, sd, skewness):
    ours, theirs = SkewNormal(*np.array([[mean], [sd], [skewness]])), scipys(mean, sd, skewness)
    levels = [0.025, 0.5, 0.9]
    assert ours.quantile(levels)[:, 0] == pytest.approx(theirs.ppf(levels), abs=2e-3 * sd)
    a = np.linspace(mean - 10 * sd, mean + 10 * sd, 40_001)
    expected = integrate.trapezoid(np.exp(theirs.logpdf(a) + log_expit(a)), a)
    found = np.exp(ours.log_proba(Logistic()))[0]
    assert found[1] == pytest.approx(expected, abs=min(1e-3, 0.02 * expected))
    assert found.sum() == pytest.approx(1)
