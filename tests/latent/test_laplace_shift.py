"""A Laplace fit's estimate of its own error, and the prior that its warning names."""

import pickle
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import log_expit, log_ndtr, log_softmax, softmax
from sklearn.exceptions import InconsistentVersionWarning

import bayeslin as bl
from bayeslin.classifiers.display import fit_html
from bayeslin.inference.laplace import LaplaceShiftWarning
from bayeslin.latent import laplace_shift
from bayeslin.latent.solvers import many_classes

pytestmark = pytest.mark.filterwarnings("error")


def sample(rows, classes=2, columns=1):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    scores = (X[:, :1] - 1) * np.arange(classes) + rng.gumbel(size=(rows, classes))
    return X + 1, scores.argmax(axis=1)


# On a rare level this is very wide.
PER_SD = bl.GaussianPrior(0, [5**2, 2.5**2], standardize=True)


def rare_level(rows=1000):
    """One event in twenty rows, and none in the five rows of a level."""
    place = np.arange(rows)
    return pd.DataFrame({"level": np.where(place < 5, "rare", "common")}), place % 20 == 19


@pytest.mark.parametrize(
    ("model", "log_cdf"), [(bl.LogisticRegression, log_expit), (bl.ProbitRegression, log_ndtr)]
)
@pytest.mark.parametrize(
    ("prior", "density"),
    [(bl.GaussianPrior(0, 9), stats.norm(0, 3)), (bl.StudentTPrior(3, 0.4), stats.t(3, 0, 0.4))],
    ids=["gaussian", "t"],
)
def test_it_matches_quadrature(model, log_cdf, prior, density):
    X, y = sample(120)
    fit = model(prior=prior, inference="laplace").fit(X, y)
    q, axis = fit.posterior_, np.linspace(-8, 8, 61)
    w = q.mean + np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2) @ q.root.T
    log_f = log_cdf((w[:, :1] + w[:, 1:] * X.T) * (2 * y - 1)).sum(1) + density.logpdf(w).sum(1)
    np.testing.assert_allclose(
        fit.estimated_shift_, (q.mean - softmax(log_f) @ w) / q.sd, rtol=0.1, atol=0.002
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "density"),
    [(bl.GaussianPrior(0, 9), stats.norm(0, 3)), (bl.StudentTPrior(20, 1), stats.t(20))],
    ids=["gaussian", "t"],
)
def test_softmax_matches_importance_sampling(prior, density):
    X, y = sample(60, classes=3)
    fit = bl.LogisticRegression(prior=prior, inference="laplace").fit(X, y)
    q = fit.posterior_
    # The fit is centred over the classes, so the proposal adds a part that they share.
    shared = np.kron(np.ones((3, 3)), np.eye(2)) * density.var() / 3
    proposal = stats.multivariate_normal(q.mean, 1.3 * (q.cov + shared))
    half = proposal.rvs(20_000, random_state=0)
    draws = np.vstack([half, 2 * q.mean - half])
    w = draws.reshape(-1, 3, 2)
    log_p = log_softmax(w[..., :1] + w[..., 1:] * X.T, axis=1)[:, y, np.arange(len(y))]
    shares = softmax(log_p.sum(1) + density.logpdf(draws).sum(1) - proposal.logpdf(draws))
    shifts = (q.mean - (w - w.mean(axis=1, keepdims=True)).reshape(-1, 6)) / q.sd
    expected = shares @ shifts
    pairs = (shares[:, None] * (shifts - expected)).reshape(2, -1, 6).sum(axis=0)
    allowed = 4 * np.linalg.norm(pairs, axis=0) + 0.1 * np.abs(expected)
    assert np.abs(expected).max() > 2 * allowed.max()
    assert (np.abs(fit.estimated_shift_ - expected) < allowed).all()


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("prior", ["auto", "weak"])
def test_sparse_dask_and_weighted_rows_give_the_same(classes, prior):
    X, y = sample(90, classes, columns=4)
    X[:, 1], X[:, 2], X[:, 3] = 3.0 * (X[:, 1] > 2), np.sign(X[:, 2].round()), np.arange(90) // 30
    counts, model = np.arange(90) % 3 + 1, bl.LogisticRegression(prior=prior, inference="laplace")
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).estimated_shift_
    for rows in (X, sparse.csr_array(X), da.from_array(X, chunks=(30, 4))):
        np.testing.assert_allclose(model.fit(rows, y, counts).estimated_shift_, expected, atol=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_very_sparse_rows_give_what_dense_ones_do(classes):
    X = sparse.random_array((900, 60), density=0.04, format="csr", rng=0)
    y, model = np.arange(900) % classes, bl.LogisticRegression(inference="laplace")
    expected = model.fit(X.toarray(), y).estimated_shift_
    np.testing.assert_allclose(model.fit(X, y).estimated_shift_, expected, atol=1e-7)


@pytest.mark.parametrize("prior", ["auto", bl.StudentTPrior(7, 2.5)], ids=["gaussian", "t"])
def test_the_sums_for_many_classes_give_what_the_plain_ones_do(prior, monkeypatch):
    X, y = sample(300, classes=3)
    model, weights = (
        bl.LogisticRegression(prior=prior, inference="laplace"),
        np.arange(300) % 3 + 0.5,
    )
    expected = model.fit(X, y, weights).estimated_shift_
    monkeypatch.setattr(many_classes, "has_many_classes", lambda _: True)
    np.testing.assert_allclose(model.fit(X, y, weights).estimated_shift_, expected, atol=1e-7)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_sums_for_many_weights_hold_in_odd_units(intercept, monkeypatch):
    X, y = sample(1500, columns=130)
    X[:, 2] = X[:, 3] + 1e-6 * X[:, 2]
    X[:, 4:7] = X[:, 4:7] * [1e-60, 1e60, 1] + [0, 0, 1e9]
    model = bl.LogisticRegression(fit_intercept=intercept, inference="laplace")
    with warnings.catch_warnings(action="ignore", category=LaplaceShiftWarning):
        quick = model.fit(X, y).estimated_shift_
        monkeypatch.setattr(laplace_shift, "_MANY_WEIGHTS", np.inf)
        np.testing.assert_allclose(quick, model.fit(X, y).estimated_shift_, atol=1e-6)


@pytest.mark.parametrize("rows", [1000, 60_000])
def test_a_rare_level_without_events_is_warned_of_with_the_remedy(rows):
    with pytest.warns(
        LaplaceShiftWarning, match=r"'level\[rare\]'.*inference='auto'.*narrower prior"
    ):
        fit = bl.LogisticRegression(prior=PER_SD, inference="laplace").fit(*rare_level(rows))
    assert fit.estimated_shift_[1] > 5
    assert "sds, for level[rare]. NOT to be trusted" in fit_html(fit)
    bl.LogisticRegression(inference="laplace").fit(*rare_level(rows))


def test_a_softmax_fit_is_warned_of_by_parameter_and_not_as_a_wide_one():
    X, y = rare_level(1000)
    y = np.where(y, 1 + np.arange(1000) % 2, 0)
    with pytest.warns(LaplaceShiftWarning, match=r"level\[rare\]' is an estimated"):
        bl.LogisticRegression(prior=bl.GaussianPrior(0, 9, True), inference="laplace").fit(X, y)


@pytest.mark.parametrize(("name", "true_worst"), [("wdbc", 0.79), ("challenger", 0.39)])
def test_real_data_are_silent_and_near_the_sampled_shift(name, true_worst):
    fit = bl.LogisticRegression(inference="laplace").fit(*bl.datasets.load(name))
    worst = np.abs(fit.estimated_shift_).max()
    assert worst == pytest.approx(true_worst, abs=0.08)
    assert f"{worst:.2f} sds" in fit_html(fit)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_subsample_of_many_rows_gives_nearly_the_whole_sum(classes, monkeypatch):
    X, y = sample(40_000, classes, columns=3)
    quick = bl.LogisticRegression(inference="laplace").fit(X, y).estimated_shift_
    monkeypatch.setattr(laplace_shift, "_SAMPLED_ROWS", len(y))
    whole = bl.LogisticRegression(inference="laplace").fit(X, y).estimated_shift_
    assert 0 < np.abs(quick - whole).max() < 0.1 * np.abs(whole).max()


def test_where_it_is_absent_the_error_says_why():
    X, y = sample(200)
    storage = Path(__file__).parents[1] / "storage"
    # scikit-learn warns of a pipeline that another of its releases pickled.
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        old_pickles = pickle.loads((storage / "released" / "fresh.pickle").read_bytes())
    old_file = bl.load(storage / "v1" / "logistic.bayeslin")
    for fit, reason in [
        (bl.LogisticRegression(inference="map").fit(X, y), "needs inference='auto' or 'laplace'"),
        (
            bl.LogisticRegression(inference="laplace").partial_fit(X, y).partial_fit(X, y),
            "partial_fit gives none",
        ),
        (old_pickles["probit_laplace"], "Fit it again"),
        (old_file, "Fit it again"),
    ]:
        with pytest.raises(AttributeError, match=reason):
            _ = fit.estimated_shift_
        assert "shift" not in fit_html(fit)
