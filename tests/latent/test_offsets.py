"""An offset of Φc, under a prior moved by −c, is the same model with its weights moved by −c."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit

import bayeslin as bl
from bayeslin.inference.base import NotApplicableError
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.variational import Variational
from bayeslin.latent.laplace_shift import whitened_offset
from bayeslin.latent.point_estimates import MaximumLikelihood
from bayeslin.latent.solvers import blocked, warm_start

RNG = np.random.default_rng(0)
X = RNG.standard_normal((1000, 2))
Y = RNG.random(1000) < expit(X @ [1.0, -1.0])
C = np.array([60.0, -2.0, 0.5])
MODELS = [bl.LogisticRegression, bl.ProbitRegression, bl.CloglogRegression]


def described(model, y=Y, mean=0.0, offset=None):
    estimator = model(prior=bl.GaussianPrior(mean, 4.0, standardize=True), inference="laplace")
    found = estimator._describe(estimator._read_training(X, y, np.linspace(0.5, 2, 1000)))
    return replace(found, rows=replace(found.rows, offset=offset))


def pair(model):
    plain = described(model)
    return plain, described(model, mean=-C, offset=plain.design.matrix(X) @ C)


def assert_moved(fit, moved, error=1e-5):
    q = fit.posterior
    np.testing.assert_allclose((moved.posterior.mean + C - q.mean) / q.sd, 0, atol=error)
    np.testing.assert_allclose(moved.posterior.sd, q.sd, rtol=error)
    assert moved.log_evidence == pytest.approx(fit.log_evidence, abs=error)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("path", ["book", "blocks", "warm start"])
def test_laplace_and_its_shift(model, path, monkeypatch):
    if path != "book":
        monkeypatch.setattr(blocked, "_KEPT_CELLS", 0)
    if path == "warm start":
        monkeypatch.setattr(warm_start, "LARGE", 0)
    first, second = pair(model)
    fit, moved = Laplace().fit(first, 0), Laplace().fit(second, 0)
    assert_moved(fit, moved, 1e-3 if path == "warm start" else 1e-6)
    np.testing.assert_allclose(
        whitened_offset(second, moved.posterior), whitened_offset(first, fit.posterior), atol=1e-4
    )
    points = fit.posterior.sample(3, 0)
    np.testing.assert_allclose(second.log_likelihood(points - C), first.log_likelihood(points))


@pytest.mark.parametrize(
    ("model", "method"),
    [(bl.ProbitRegression, ExpectationPropagation()), (bl.LogisticRegression, Variational())],
)
def test_methods_that_fit_sites(model, method):
    assert_moved(*(method.fit(description, 0) for description in pair(model)))


@pytest.mark.parametrize(
    ("model", "link"), [*zip(MODELS, ["Logit", "Probit", "CLogLog"], strict=True)]
)
def test_maximum_likelihood_matches_statsmodels(model, link):
    offset = np.random.default_rng(1).standard_normal(1000) / 2
    ours = described(model, offset=offset)
    family = sm.families.Binomial(getattr(sm.families.links, link)())
    peer = sm.GLM(Y, ours.design.matrix(X), family, offset, var_weights=ours.rows.weights)
    found = MaximumLikelihood().fit(ours, 0).posterior.mean
    np.testing.assert_allclose(found, peer.fit(tol=1e-13).params, atol=1e-6)
    with pytest.raises(NotApplicableError, match="completely separated"):
        MaximumLikelihood().fit(described(model, X[:, 0] > 0, offset=offset), 0)


def test_softmax_refuses_one():
    with pytest.raises(ValueError, match="offset needs two classes"):
        described(bl.LogisticRegression, np.arange(1000) % 3, offset=np.ones(1000))


@pytest.mark.parametrize("terms", ["x", "0 + arm", "x * arm", "x + (1 | arm)"])
def test_an_exposures_unit_changes_no_answer_under_the_default_prior(terms):
    years = pd.DataFrame({"x": X[:40, 0], "arm": [*"abcd"] * 10, "t": np.exp(X[:40, 1])})
    seconds = years.assign(t=years.t * 3e7)
    first, second = (
        bl.CloglogRegression(formula=f"~ {terms} + offset(log(t))", inference="ep").fit(t, Y[:40])
        for t in (years, seconds)
    )
    np.testing.assert_allclose(second.predict_proba(seconds), first.predict_proba(years), atol=1e-5)
    assert second.log_evidence_ == pytest.approx(first.log_evidence_, abs=1e-4)


def test_the_default_prior_is_on_the_average_score():
    table = pd.DataFrame({"x": X[:30, 0], "known": X[:30, 1] + 12})
    x, known = (table.x - table.x.mean()) / table.x.std(ddof=0), table.known

    def loss(w):
        scores = w[0] + w[1] * x + known
        prior = (scores.mean() / 5) ** 2 + (w[1] / 2.5) ** 2
        return prior / 2 + np.logaddexp(0, np.where(Y[:30], -scores, scores)).sum()

    w = minimize(loss, [-12, 0]).x
    fit = bl.LogisticRegression(formula="~ x + offset(known)", inference="map").fit(table, Y[:30])
    np.testing.assert_allclose(fit.decision_function(table), w[0] + w[1] * x + known, atol=1e-4)


def test_ordered_classes_in_groups_take_an_offset_far_from_zero():
    table = pd.DataFrame({"x": X[:60, 0], "ward": np.arange(60) % 6, "t": X[:60, 1]})
    table["grade"] = np.digitize(table.x + table.t + X[60:120, 0], [-1, 1])
    model = bl.OrdinalRegression(formula="grade ~ x + offset(t) + (1 | ward)", inference="ep")
    near, far = (model.fit(table.assign(t=table.t + shift)).posterior_.mean for shift in (0, 12))
    np.testing.assert_allclose(far - near, [12, 12, 0, 0], atol=1e-3)


def test_groups_of_large_counts_of_rare_events_are_fitted_under_cloglog():
    rng, rows = np.random.default_rng(1), np.arange(60)
    table = pd.DataFrame({"x": X[:60, 0], "ward": rows % 12, "arm": rows // 12 % 3})
    table["n"] = rng.integers(10**4, 10**5, 60)
    rates = np.exp(table.x / 2 - 5 + 0.3 * (table.ward % 3))
    table["events"] = rng.binomial(table.n, -np.expm1(-rates))
    model = bl.CloglogRegression(formula="p(events, n) ~ x + (1 | ward/arm)", inference="laplace")
    found = model.fit(table).summary().loc["x"]
    assert abs(found["mean"] - 0.5) < 3 * found["sd"] < 0.1
