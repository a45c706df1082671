"""One test per property, run over every likelihood."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import expit, log_expit, log_ndtr, ndtr, softmax

from bayeslin.latent.scores import DrawnScores
from bayeslin.likelihoods.cloglog import Cloglog
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.probit import Probit
from bayeslin.likelihoods.softmax import Softmax


def log_gumbel_cdf(a):
    return a if a < -40 else np.log(-np.expm1(-np.exp(min(a, 40))))


every_likelihood = pytest.mark.parametrize(
    "likelihood",
    [Logistic(), Probit(), Cloglog(), Softmax(4), Softmax(3, all_scores=True)],
    ids=repr,
)
every_link = pytest.mark.parametrize(
    ("likelihood", "log_cdf"),
    [(Logistic(), log_expit), (Probit(), log_ndtr), (Cloglog(), log_gumbel_cdf)],
    ids=["logit", "probit", "cloglog"],
)


def scores_and_labels(likelihood, scale):
    rng = np.random.default_rng(0)
    reported, working = likelihood.contrasts.shape
    return scale * rng.standard_normal((50, working)), rng.integers(max(reported, 2), size=50)


def one_gaussian(mean, sd):
    return np.array([[mean]], dtype=float), np.array([[[sd**2]]], dtype=float)


def log_convolution(log_cdf, mean, sd):
    """ln ∫ F(a) N(a | mean, sd²) da by adaptive quadrature about the integrand's peak."""
    if sd == 0:
        return log_cdf(mean)

    def log_integrand(a):
        return log_cdf(a) - 0.5 * ((a - mean) / sd) ** 2

    peak = optimize.minimize_scalar(lambda a: -log_integrand(a), (mean, mean + sd)).x
    low, high = peak - 12 * sd, peak + 12 * sd
    breaks = [a for a in (-100, -30, -8, 0, 8, 30, 100, peak) if low < a < high]
    top = log_integrand(peak)
    area = integrate.quad(
        lambda a: np.exp(log_integrand(a) - top), low, high, points=breaks, limit=500, epsabs=0
    )[0]
    return top + np.log(area / (sd * np.sqrt(2 * np.pi)))


@every_likelihood
@pytest.mark.parametrize("scale", [1, 10, 300])
def test_derivatives_match_finite_differences(likelihood, scale):
    scores, labels = scores_and_labels(likelihood, scale)
    terms = likelihood.expand(scores, labels)
    np.testing.assert_allclose(terms.value, likelihood.log_likelihood(scores, labels), atol=1e-12)
    for j, step in enumerate(1e-4 * np.eye(scores.shape[1])):
        up, down = (
            likelihood.expand(scores + step, labels),
            likelihood.expand(scores - step, labels),
        )
        np.testing.assert_allclose(terms.slope[:, j], (up.value - down.value) / 2e-4, 1e-6, 1e-8)
        np.testing.assert_allclose(
            terms.curvature[:, j], (down.slope - up.slope) / 2e-4, 1e-6, 1e-8
        )


@every_likelihood
@pytest.mark.parametrize("scale", [1, 1e3, 1e7])
def test_log_probabilities_are_finite_and_sum_to_one(likelihood, scale):
    mean, _ = scores_and_labels(likelihood, scale)
    cov = np.tile(scale * np.eye(mean.shape[1]), (len(mean), 1, 1))[:5]
    for log_proba in (
        likelihood.log_proba(mean),
        *([likelihood.log_closed_form(mean[:5], cov)] if likelihood.has_closed_form else []),
        likelihood.log_integral(mean[:5], cov),
        DrawnScores(np.stack([mean, 1.1 * mean], axis=-1)).log_proba(likelihood),
    ):
        assert np.isfinite(log_proba).all()
        np.testing.assert_allclose(np.exp(log_proba).sum(axis=1), 1, rtol=1e-12)


@every_likelihood
@pytest.mark.parametrize("scale", [1, 10])
def test_third_derivatives_match_finite_differences(likelihood, scale):
    scores, labels = scores_and_labels(likelihood, scale)
    size = scores.shape[1]
    cov = np.tile(np.eye(size) + 0.5, (len(scores), 1, 1))
    found = likelihood.third_order(scores, labels, cov)
    for j, step in enumerate(1e-4 * np.eye(size)):
        up, down = (likelihood.expand(scores + h, labels).curvature for h in (step, -step))
        np.testing.assert_allclose(found[:, j], ((down - up) * cov).sum((1, 2)) / 2e-4, 1e-6, 1e-7)


@pytest.mark.parametrize("sd", [0.01, 0.1, 0.3, 1, 10, 300])
def test_cloglog_integral_in_its_short_tail(sd):
    for mean in (0, 1, 2.5, 6, 40):
        found = Cloglog().log_integral(*one_gaussian(mean, sd))[0, 0]
        expected = log_convolution(lambda z: -np.exp(min(-z, 300)), -mean, sd)
        assert found == pytest.approx(expected, abs=1e-6, rel=1e-8)


def test_softmax_integral_does_not_depend_on_the_signs_of_eigenvectors(monkeypatch):
    root = np.random.default_rng(0).standard_normal((5, 3, 3))
    moments = root[:, 0], root @ root.mT
    expected, eigh = Softmax(4).log_integral(*moments), np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda cov: (eigh(cov)[0], eigh(cov)[1] * [1, -1, 1]))
    np.testing.assert_allclose(Softmax(4).log_integral(*moments), expected, rtol=1e-12)


def test_probit_far_tail():
    scores, second = np.array([[-40.0], [-1e8]]), np.array([1, 1])
    terms = Probit().expand(scores, second)
    assert terms.value[0] == pytest.approx(-804.608442, abs=1e-6)
    # ln Φ(z) tends to −z²/2.
    assert (terms.slope[1, 0], terms.curvature[1, 0, 0]) == pytest.approx((1e8, 1.0), rel=1e-12)


@every_link
@pytest.mark.parametrize("sd", [0, 1e-3, 0.1, 0.3, 0.7, 1, 2, 5, 10, 30, 100, 1000])
def test_integral_matches_quadrature(likelihood, log_cdf, sd):
    for mean in (-700, -40, -8, -2, -0.3, 0, 1, 6, -sd, -3 * sd, -min(sd**2, 1e4) / 2):
        found = likelihood.log_integral(*one_gaussian(mean, sd))[0, 1]
        expected = log_convolution(log_cdf, mean, sd)
        assert np.exp(found) == pytest.approx(np.exp(expected), abs=1e-7)
        assert found == pytest.approx(expected, abs=1e-6, rel=1e-8)


def test_kappa_formula_is_the_books_and_has_its_known_worst_error():
    mean, sd = (g.ravel() for g in np.meshgrid(np.linspace(0, 6, 121), np.geomspace(0.1, 300, 40)))
    mean = mean * np.maximum(sd, 1)
    moments = mean[:, None], (sd**2)[:, None, None]
    closed = np.exp(Logistic().log_closed_form(*moments)[:, 1])
    np.testing.assert_allclose(closed, expit(mean / np.sqrt(1 + np.pi * sd**2 / 8)))
    worst = abs(closed - np.exp(Logistic().log_integral(*moments)[:, 1])).max()
    assert worst == pytest.approx(0.018, abs=0.001)


@pytest.mark.parametrize(
    ("likelihood", "cdf"), [(Logistic(), expit), (Probit(), ndtr), (Cloglog(), stats.gumbel_l.cdf)]
)
def test_interval_is_the_image_of_the_scores_interval(likelihood, cdf):
    ends = likelihood.interval(*one_gaussian(0.7, 2.0), np.array([0.05, 0.95]))[:, 0]
    expected = cdf(np.array(stats.norm(0.7, 2.0).interval(0.9)))
    np.testing.assert_allclose(ends, np.column_stack([1 - expected[::-1], expected]), atol=1e-16)


@pytest.mark.parametrize("rule", ["log_closed_form", "log_integral"])
@pytest.mark.parametrize("sd", [0.2, 1, 3, 20])
def test_two_class_softmax_predicts_as_logistic(rule, sd):
    # Its one contrast is (a₁ − a₂) / √2.
    found = getattr(Softmax(2), rule)(*one_gaussian(-1.3 / np.sqrt(2), sd / np.sqrt(2)))
    expected = getattr(Logistic(), rule)(*one_gaussian(1.3, sd))
    np.testing.assert_allclose(
        np.exp(found), np.exp(expected), atol=1e-3 if "int" in rule else 1e-12
    )


@pytest.mark.slow
@pytest.mark.parametrize("classes", [3, 6, 10, 20])
@pytest.mark.parametrize("total_sd", [0.69, 0.99, 1.4, 2.8, 3.9, 5.6, 11, 50])
def test_softmax_integral_matches_a_much_finer_rule(classes, total_sd):
    rng = np.random.default_rng(classes)
    likelihood = Softmax(classes)
    z = stats.norm.ppf(stats.qmc.Sobol(classes - 1, rng=rng).random(2**19))
    for _ in range(2):
        root = rng.standard_normal((classes - 1, classes - 1))
        root *= total_sd / np.linalg.norm(root)
        mean = rng.standard_normal(classes - 1) * max(1, total_sd / 4)
        expected = softmax((mean + z @ root.T) @ likelihood.contrasts.T, axis=1).mean(axis=0)
        found = np.exp(likelihood.log_integral(mean[None], (root @ root.T)[None]))[0]
        np.testing.assert_allclose(found, expected, atol=1e-3)
