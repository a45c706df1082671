"""The prior that the evidence chooses, and BIC beside it."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import halfnorm
from sklearn.metrics import log_loss

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("ignore:The Laplace fit of")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 5)) * [1, 10, 0.1, 1, 1] + 3
    return X, rng.random(200) < expit(X[:, 0] - X[:, 3])


@pytest.mark.parametrize(
    ("model", "intercept_sd", "name"),
    [
        (bl.LogisticRegression, 5, "wdbc"),
        (bl.ProbitRegression, 5 / 1.6, "wdbc"),
        (bl.LogisticRegression, 5, "iris"),
        (bl.LogisticRegression, 5, "wine"),
    ],
)
def test_no_other_scale_has_more_evidence(model, intercept_sd, name):
    X, y = bl.datasets.load(name)

    def evidence(scale):
        variances = np.square([intercept_sd] + [scale] * X.shape[1])
        prior = bl.GaussianPrior(0, variances, True)
        return model(prior=prior, inference="laplace").fit(X, y).log_evidence_

    def objective(scale):
        score_sd = scale * np.sqrt(X.shape[1])
        return evidence(scale) + np.log(scale) + halfnorm(scale=3 * intercept_sd).logpdf(score_sd)

    fit = model(prior="evidence", inference="laplace").fit(X, y)
    assert fit.log_evidence_ == pytest.approx(evidence(fit.prior_scale_))
    best = objective(fit.prior_scale_)
    for factor in (0.1, 0.99, 1.01, 10):
        assert objective(factor * fit.prior_scale_) < best


def test_every_method_gets_the_same_scale(data):
    fits = [
        bl.LogisticRegression(prior="evidence", inference=method).fit(*data)
        for method in ("laplace", "ep", "variational", "map")
    ]
    assert len({fit.prior_scale_ for fit in fits}) == 1


def test_the_scale_keeps_off_zero_and_infinity():
    model = bl.LogisticRegression(prior="evidence", inference="laplace")
    assert 0.1 < model.fit([[0], [0], [1], [1]] * 5, [0, 1] * 10).prior_scale_ < 10
    X = np.linspace(-1, 1, 2000)[:, None]
    assert 15 < model.fit(X, X[:, 0] > 0).prior_scale_ < 100


def test_a_refit_under_another_prior_forgets_the_scale(data):
    fit = bl.LogisticRegression(prior="evidence").fit(*data)
    assert fit.set_params(prior="weak").fit(*data).prior_scale_ == 2.5
    with pytest.raises(AttributeError, match="'evidence'"):
        _ = fit.set_params(prior=bl.GaussianPrior(0, 1)).fit(*data).prior_scale_


def test_bic_under_maximum_likelihood_is_that_of_statsmodels(data):
    X, y = data
    three = y + (np.random.default_rng(1).random(200) < 0.4).astype(int)
    for model, peer, labels in (
        (bl.LogisticRegression, sm.Logit, y),
        (bl.ProbitRegression, sm.Probit, y),
        (bl.LogisticRegression, sm.MNLogit, three),
    ):
        expected = peer(labels, sm.add_constant(X)).fit(disp=0).bic
        assert model(inference="mle").fit(X, labels).bic_ == pytest.approx(expected)


@pytest.mark.parametrize("method", ["laplace", "ep", "variational", "map"])
def test_bic_is_taken_at_the_posterior_mean_and_counts_weights_as_rows(method, data):
    X, y = data
    weights = np.random.default_rng(2).uniform(0.2, 3, 200)
    fit = bl.LogisticRegression(inference=method).fit(X, y, weights)
    loss = log_loss(y, fit.predict_proba(X, "plugin"), sample_weight=weights, normalize=False)
    assert fit.bic_ == pytest.approx(2 * loss + 6 * np.log(weights.sum()), rel=1e-9)
