import numpy as np
import pytest
from scipy import stats

import bayeslin as bl

# Milicer and Szczotka (1966), as MASS's `menarche`: each age, its girls, and those past menarche.
AGE = [9.21, 10.21, *np.arange(10.58, 15.9, 0.25), 17.58]
GIRLS = [376, 200, 93, 120, 90, 88, 105, 111, 100, 93, 100, 108, 99]
GIRLS += [106, 105, 117, 98, 97, 120, 102, 122, 111, 94, 114, 1049]
PAST = [0, 0, 0, 2, 2, 5, 10, 17, 16, 29, 39, 51, 47]
PAST += [67, 81, 88, 79, 90, 113, 95, 117, 107, 92, 112, 1049]


@pytest.mark.parametrize(
    ("model", "by_r"),
    [
        (bl.LogisticRegression, [-21.22639, 1.63197]),
        (bl.ProbitRegression, [-11.81894, 0.90782]),
        (bl.CloglogRegression, [-12.98512, 0.95301]),
    ],
)
def test_menarche_matches_r(model, by_r):
    X, y = np.tile(AGE, 2)[:, None], np.repeat([1, 0], 25)
    fit = model(inference="mle").fit(X, y, np.append(PAST, np.subtract(GIRLS, PAST)))
    # R's Fisher scoring stops at a relative change of 1e-8 in the deviance.
    np.testing.assert_allclose(fit.posterior_.mean, by_r, rtol=1e-5)


@pytest.fixture(scope="module")
def truth():
    """Data, and their posterior on a grid under N(0, 4 I). The link is a Gumbel's cdf."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal(60)
    y = rng.random(60) < stats.gumbel_l.cdf(x - 0.5)
    w = np.stack(np.meshgrid(np.linspace(-2.5, 1.5, 61), np.linspace(-1, 4, 61)), -1).reshape(-1, 2)
    p = stats.gumbel_l.cdf(w[:, :1] + w[:, 1:] * x)
    f = np.where(y, p, 1 - p).prod(axis=1) * stats.norm.pdf(w, scale=2).prod(axis=1)
    mass = f / f.sum()
    sd = np.sqrt(mass @ (w - mass @ w) ** 2)
    return x[:, None], y, mass @ w, sd, mass @ p, np.log(f.sum() * 4 * 5 / 60**2)


@pytest.mark.parametrize("inference", ["ep", "importance"])
def test_the_posterior_matches_quadrature(inference, truth):
    X, y, mean, sd, p, log_evidence = truth
    fit = bl.CloglogRegression(prior=bl.GaussianPrior(0, 4), inference=inference, random_state=0)
    fit.fit(X, y)
    # Four standard errors of 4,000 effective draws.
    np.testing.assert_allclose((fit.posterior_.mean - mean) / sd, 0, atol=0.065)
    np.testing.assert_allclose(fit.posterior_.sd, sd, rtol=0.05)
    np.testing.assert_allclose(fit.predict_proba(X)[:, 1], p, atol=0.01)
    assert fit.log_evidence_ == pytest.approx(log_evidence, abs=0.05)


def test_laplace_estimates_its_own_shift(truth):
    X, y, mean, sd, *_ = truth
    fit = bl.CloglogRegression(prior=bl.GaussianPrior(0, 4), inference="laplace").fit(X, y)
    shift = (fit.posterior_.mean - mean) / sd
    assert abs(shift).min() > 0.05
    np.testing.assert_allclose(fit.estimated_shift_, shift, atol=0.02)


def test_far_rows_get_finite_log_probabilities(truth):
    fit = bl.CloglogRegression().fit(*truth[:2])
    far = np.array([[-1e6], [-800], [800], [1e6]])
    for predictive in ("plugin", "integral"):
        assert np.isfinite(fit.predict_log_proba(far, predictive)).all()
    assert fit.predict(far).tolist() == [False, False, True, True]


def test_the_decision_turns_where_the_probability_is_a_half(truth):
    fit = bl.CloglogRegression(inference="map").fit(*truth[:2])
    x = (stats.gumbel_l.median() - fit.intercept_) / fit.coef_
    assert fit.predict(x + [[-1e-6], [1e-6]]).tolist() == [False, True]  # noqa: RUF005


def test_what_it_lacks_is_refused_by_name(truth):
    with pytest.raises(ValueError, match=r"no predictive='probit'.*'plugin', 'integral'"):
        bl.CloglogRegression(predictive="probit").fit(*truth[:2])
    with pytest.raises(ValueError, match=r"OneVsRest\(CloglogRegression\(\)\)"):
        bl.CloglogRegression().fit(*bl.datasets.load("iris"))
    with pytest.raises(ValueError, match="completely separated"):
        bl.CloglogRegression(inference="mle").fit(truth[0], truth[0][:, 0] > 0)
