"""A column that varies little for its size is normal in shape, whatever its family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import ive, softmax

import bayeslin as bl
from bayeslin.generative.families.von_mises import log_bessel

Y = np.repeat([0, 1], 2000)
Z = np.random.default_rng(0).normal(Y, 1 + Y)
# The least sd about 0.3 that each family is asked to follow.
FOLLOWED = {"gamma": 1e-5, "inverse_gaussian": 1e-5, "beta": 1e-5, "von_mises": 2e-4}


@pytest.mark.parametrize("inference", ["auto", "mle"])
@pytest.mark.parametrize(("family", "sd"), FOLLOWED.items())
def test_a_huge_shape_gives_the_normal_answer(family, sd, inference):
    X = (0.3 + sd * Z)[:, None]
    fit = bl.NaiveBayes(family=family, inference=inference).fit(X, Y)
    normal = [stats.norm.logpdf(Z, *stats.norm.fit(Z[k == Y])) for k in (0, 1)]
    assert_allclose(fit.predict_proba(X), softmax(normal, axis=0).T, atol=0.005)


def test_a_huge_kappa_has_the_standard_error_of_a_precision():
    fit = bl.NaiveBayes(family="von_mises", inference="mle").fit(2e-4 * Z[:, None], Y)
    along = [1, 3]
    assert_allclose(fit.posterior_.sd[along] / fit.posterior_.mean[along], 0.001**0.5, rtol=1e-3)


@pytest.mark.parametrize("family", FOLLOWED)
@pytest.mark.parametrize("sd", [1e-7, 1e-12])
@pytest.mark.parametrize("even", [Y == 1, Y >= 0], ids=["one class", "all"])
def test_a_spread_that_rounding_would_lose_is_refused(family, sd, even):
    X = 0.3 + np.column_stack([0.01 * Z, np.where(even, sd, 0.01) * Z])
    with pytest.raises(ValueError, match=rf"'x1' in class '{Y[even][0]}' varies so little"):
        bl.NaiveBayes(family=family).fit(X, Y)


def counts_near(size):
    """Families with a mean of `size`, each with the variance that it has there."""
    return {
        "poisson": ("poisson", size),
        "chisquared": ("chisquared", 2 * size),
        "binomial": (bl.families.Binomial(2 * size), size / 2),
        "negative_binomial": (bl.families.NegativeBinomial(size), 2 * size),
    }


@pytest.mark.parametrize("name", counts_near(1))
def test_a_huge_count_gives_the_normal_answer_or_is_refused(name):
    z = np.random.default_rng(0).normal(Y)
    family, variance = counts_near(4e9)[name]
    X = np.round(4e9 + variance**0.5 * z)[:, None]
    normal = softmax([stats.norm.logpdf(z, z[k == Y].mean()) for k in (0, 1)], axis=0).T
    fit = bl.NaiveBayes(family=family).fit(X, Y)
    for predictive in ("plugin", "integral"):
        assert_allclose(fit.predict_proba(X, predictive), normal, atol=0.001)

    family, variance = counts_near(1e14)[name]
    with pytest.raises(ValueError, match=rf"'x0' in class '0' counts over 1e\+10 .* {name} family"):
        bl.NaiveBayes(family=family).fit(np.round(1e14 + variance**0.5 * z)[:, None], Y)


@pytest.mark.parametrize("family", ["poisson", "geometric", "multinomial"])
def test_a_later_batch_of_huge_counts_is_refused(family):
    model = bl.NaiveBayes(family=family).partial_fit([[1, 2], [3, 1]], [0, 1])
    with pytest.raises(ValueError, match="'x1' in class '1' counts over"):
        model.partial_fit([[1, 2], [3, 1e14]], [0, 1])


def test_a_prior_that_lets_a_constant_class_run_off_is_refused():
    X = np.where(Y, 0.3, 0.3 + 0.01 * Z)[:, None]
    with pytest.raises(ValueError, match="'x0' in class '1' varies so little"):
        bl.NaiveBayes(family="von_mises", prior=bl.families.NormalPrior(0, 1e12)).fit(X, Y)


@pytest.mark.parametrize("family", [*FOLLOWED, bl.families.Pareto(0.3), "exponential"], ids=str)
def test_a_constant_column_favours_no_class(family):
    X, y = np.full((40, 1), 0.0 if family == "exponential" else 0.3), np.arange(40) < 9
    with pytest.warns(UserWarning, match="left out: 'x0'"):
        fit = bl.NaiveBayes(family=family).fit(X, y)
    assert_allclose(fit.predict_proba(X[:1]), [[32 / 42, 10 / 42]])


def test_an_exponential_column_of_zeros_stays_for_later_batches():
    model = bl.NaiveBayes(family="exponential")
    model.partial_fit([[0], [0]], [0, 1], classes=[0, 1])
    assert model.partial_fit([[1], [9]], [0, 1]).predict([[0], [9]]).tolist() == [0, 1]
    found, X = model.parameters_, [[0], [0], [1], [9]]
    assert_allclose(found, model.fit(X, [0, 1, 0, 1]).parameters_)


@pytest.mark.parametrize("covariance", ["shared", "separate", "diagonal"])
@pytest.mark.parametrize("inference", ["exact", "laplace"])
def test_a_far_class_costs_the_near_ones_no_digits(covariance, inference):
    y = np.repeat([0, 1, 2], 100)
    z = np.random.default_rng(0).normal(y == 1)[:, None]
    model, found = bl.GaussianClassifier(covariance=covariance, inference=inference), []
    for far in (1e3, 1e10):
        X = z + far * (y == 2)[:, None]
        joints = [model.fit(X, y).predict_joint_log_proba(X, p) for p in ("plugin", "integral")]
        found.append([*np.exp(joints), *model.predict_interval(X)])
    assert_allclose(*found, atol=1e-4)


def test_classes_that_each_keep_to_one_angle_are_told_apart():
    X, y = np.repeat([[1], [1.001]], 100, axis=0), np.repeat([0, 1], 100)
    found = bl.NaiveBayes(family="von_mises").fit(X, y).predict_proba([[1], [1.001]])
    assert_allclose(found, np.eye(2), atol=1e-6)


@pytest.mark.parametrize("order", [0, 0.5, 40])
def test_the_bessel_function_goes_on_where_scipys_ends(order):
    kappa = np.array([9e7, 1e8, 9e8])
    expected = np.log(ive(order, kappa)) - order * np.log(kappa)
    assert_allclose(log_bessel(order, kappa), expected, 1e-12)
    assert np.isfinite(log_bessel(order, 1e3 * kappa)).all()
