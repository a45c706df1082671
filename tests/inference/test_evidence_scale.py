"""The prior that the evidence chooses, and BIC beside it."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import log_loss

import bayeslin as bl


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 5)) * [1, 10, 0.1, 1, 1] + 3
    return X, rng.random(200) < expit(X[:, 0] - X[:, 3])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "intercept_sd", "name"),
    [
        (bl.LogisticRegression, 5, "wdbc"),
        (bl.ProbitRegression, 5 / 1.6, "wdbc"),
        (bl.LogisticRegression, 5, "iris"),
    ],
)
def test_no_other_scale_has_more_evidence(model, intercept_sd, name):
    X, y = bl.datasets.load(name)

    def evidence(scale):
        variances = np.square([intercept_sd] + [scale] * X.shape[1])
        return (
            model(prior=bl.GaussianPrior(0, variances, True), inference="laplace")
            .fit(X, y)
            .log_evidence_
        )

    fit = model(prior="evidence", inference="laplace").fit(X, y)
    assert fit.log_evidence_ == pytest.approx(evidence(fit.prior_scale_))
    for factor in (0.1, 0.99, 1.01, 10):
        assert evidence(factor * fit.prior_scale_) < fit.log_evidence_


def test_every_method_gets_the_same_scale(data):
    fits = [
        bl.LogisticRegression(prior="evidence", inference=method).fit(*data)
        for method in ("laplace", "ep", "variational", "map")
    ]
    assert len({fit.prior_scale_ for fit in fits}) == 1


def test_a_maximum_at_the_end_of_the_range_is_reported():
    with pytest.warns(UserWarning, match="end of the range.*say little"):
        fit = bl.LogisticRegression(prior="evidence", inference="laplace").fit(
            [[0], [0], [1], [1]] * 5, [0, 1] * 10
        )
    assert fit.prior_scale_ == pytest.approx(0.01)
    X = np.linspace(-1, 1, 2000)[:, None]
    with pytest.warns(UserWarning, match="end of the range.*separable"):
        fit = bl.LogisticRegression(prior="evidence", inference="laplace").fit(X, X[:, 0] > 0)
    assert fit.prior_scale_ == pytest.approx(100)


def test_a_refit_under_another_prior_forgets_the_scale(data):
    fit = (
        bl.LogisticRegression(prior="evidence", inference="laplace")
        .fit(*data)
        .set_params(prior="auto")
        .fit(*data)
    )
    with pytest.raises(AttributeError, match="prior='evidence'"):
        _ = fit.prior_scale_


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
