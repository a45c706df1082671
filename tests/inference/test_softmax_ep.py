import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp, softmax
from scipy.stats import qmc
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import bayeslin as bl

LEVELS = np.array([0.025, 0.975])


@pytest.mark.parametrize("sd", [0.05, 2.0, 6.0])
@pytest.mark.parametrize("weight", [1.0, 0.4])
def test_with_one_row_ep_has_the_true_moments_and_evidence(sd, weight):
    # The rows at zero name the other classes, and say nothing of the slopes.
    model = bl.LogisticRegression(
        inference="ep", prior=bl.GaussianPrior(0, sd**2), fit_intercept=False
    )
    fit = model.fit([[1.0], [0.0], [0.0]], [0, 1, 2], [weight, 1, 1])
    axis = np.linspace(-7, 7, 101)
    z = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    log_prior = log_softmax(-(z**2).sum(axis=1) / 2)
    heights = log_prior + weight * log_softmax(sd * z, axis=1)[:, 0]
    masses, centred = softmax(heights), sd * (z - z.mean(axis=1, keepdims=True))
    mean = masses @ centred
    true_sd = np.sqrt(masses @ (centred - mean) ** 2)
    assert abs((fit.posterior_.mean - mean) / true_sd).max() < 0.02
    assert fit.posterior_.sd == pytest.approx(true_sd, rel=0.02)
    assert fit.log_evidence_ == pytest.approx(logsumexp(heights) - 2 * np.log(3), abs=0.02)


@pytest.mark.parametrize("sd", [0.3, 3.0])
def test_so_it_has_with_more_rivals_than_get_points_of_their_own(sd):
    model = bl.LogisticRegression(
        inference="ep", prior=bl.GaussianPrior(0, sd**2), fit_intercept=False
    )
    fit = model.fit(np.eye(7)[:, :1], np.arange(7))
    w = sd * qmc.MultivariateNormalQMC(np.zeros(7), rng=0).random(2**17)
    masses, w = softmax(log_softmax(w, axis=1)[:, 0]), w - w.mean(axis=1, keepdims=True)
    true_sd = np.sqrt(masses @ (w - masses @ w) ** 2)
    assert abs((fit.posterior_.mean - masses @ w) / true_sd).max() < 0.03
    assert fit.posterior_.sd == pytest.approx(true_sd, rel=0.03)
    # Under a prior that treats the classes alike, each label has a chance of one in seven.
    assert fit.log_evidence_ == pytest.approx(-7 * np.log(7), abs=0.03)


def test_on_plenty_of_rows_it_is_maximum_likelihood():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20_000, 2))
    y = (X @ rng.standard_normal((2, 4)) + rng.gumbel(size=(20_000, 4))).argmax(axis=1)
    ep, mle = (bl.LogisticRegression(inference=m).fit(X, y).posterior_ for m in ("ep", "mle"))
    assert abs((ep.mean - mle.mean) / mle.sd).max() < 0.1
    assert ep.sd == pytest.approx(mle.sd, rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["iris", "penguins", "wine"])
def test_the_default_is_a_closed_form_inside_the_tolerances(name):
    X, y = bl.datasets.load(name)
    fit = bl.LogisticRegression().fit(X, y)
    truth = clone(fit).set_params(inference="importance", random_state=0).fit(X, y)
    assert fit.inference_ == "skew_ep"
    ends, errors = truth.posterior_.quantile_with_error(LEVELS)
    sd = truth.posterior_.sd
    assert (abs(fit.posterior_.interval() - ends) < 0.25 * sd + 3 * errors).all()
    assert fit.posterior_.sd == pytest.approx(sd, rel=0.15)
    value, error, _ = truth._predictor.average_over_draws(truth._read(X))
    assert (abs(fit.predict_proba(X) - value) < 0.02 + 3 * error).all()
    lower, upper = fit.predict_interval(X[::20])
    assert np.array([lower, upper]) == pytest.approx(
        np.array(truth.predict_interval(X[::20])), abs=0.1
    )
    assert fit.log_evidence_ == pytest.approx(truth.log_evidence_, abs=0.7)


@pytest.mark.filterwarnings("ignore:The Laplace fit")
def test_on_held_out_wines_it_mends_laplaces_probabilities():
    X, y = bl.datasets.load("wine")
    X, X_test, y, y_test = train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=0)
    laplace, ep = (
        log_loss(y_test, bl.LogisticRegression(inference=m).fit(X, y).predict_proba(X_test))
        for m in ("laplace", "ep")
    )
    # NUTS gives 0.052.
    assert ep == pytest.approx(0.052, abs=0.01)
    assert laplace > 0.2


@pytest.mark.parametrize("count", [1e5, 1e6])
def test_it_converges_on_large_counts_beside_a_separated_class(count):
    X, y = bl.datasets.load("iris")
    ep = bl.LogisticRegression(inference="ep").fit(X, y, np.full(150, count))
    # So many rows leave the two classes that overlap at their maximum likelihood.
    pair = bl.LogisticRegression(inference="mle").fit(X[50:], np.asarray(y)[50:])
    assert ep.converged_
    assert ep.coef_[2] - ep.coef_[1] == pytest.approx(pair.coef_[0], rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2])
def test_rare_levels_among_many_rows_get_enough_points_and_sweeps(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((2000, 14))
    y = (X[:, :4] + rng.gumbel(size=(2000, 4))).argmax(axis=1)
    X[:, 10:] = (y[:, None] != np.arange(4)) & (rng.random((4, 2000)).T < 0.03)
    found = bl.LogisticRegression(inference="skew_ep").fit(X, y).posterior_
    monkeypatch.setattr("bayeslin.inference.vector_sites.POINTS", 512)
    finer = bl.LogisticRegression(inference="skew_ep").fit(X, y).posterior_
    assert (abs(np.subtract(found.interval(), finer.interval())) < 0.04 * finer.sd).all()
