"""The book's IRLS against its own equations, and the fast path against it."""

import numpy as np
import pytest
from scipy.special import expit

import bayeslin as bl
from bayeslin.latent import irls
from bayeslin.latent.solvers import blocked, warm_start

RNG = np.random.default_rng(0)
X = RNG.standard_normal((400, 3))
Y = RNG.random(400) < expit(X @ [1.0, -2.0, 0.0])


def test_a_small_fit_runs_it_and_ends_where_reweighted_least_squares_does(monkeypatch):
    monkeypatch.delattr(warm_start, "quick_mode")
    fit = bl.LogisticRegression(prior=bl.GaussianPrior(0, 4), inference="laplace").fit(X, Y)
    phi, w = np.column_stack([np.ones(400), X]), np.zeros(4)
    for _ in range(20):
        y = expit(phi @ w)
        R = np.diag(y * (1 - y))
        S_N = np.linalg.inv(np.eye(4) / 4 + phi.T @ R @ phi)
        w = S_N @ phi.T @ R @ (phi @ w - (y - Y) / np.diag(R))
    np.testing.assert_allclose(fit.posterior_.mean, w, atol=1e-8)
    np.testing.assert_allclose(fit.posterior_.cov, S_N, atol=1e-9)


@pytest.mark.parametrize(
    "model", [bl.LogisticRegression, bl.ProbitRegression, bl.CloglogRegression]
)
@pytest.mark.parametrize("path", ["blocks", "warm start", "line search"])
def test_the_other_paths_give_its_fit(model, path, monkeypatch):
    weights = np.linspace(0.5, 2, 400)
    book = model(inference="laplace").fit(X, Y, weights)
    if path == "line search":
        monkeypatch.setattr(irls, "_MAX_STEPS", 1)
    else:
        monkeypatch.setattr(blocked, "_KEPT_CELLS", 0)
    if path == "warm start":
        monkeypatch.setattr(warm_start, "LARGE", 0)
    other, error = (
        model(inference="laplace").fit(X, Y, weights),
        1e-3 if path == "warm start" else 1e-7,
    )
    assert abs((other.posterior_.mean - book.posterior_.mean) / book.posterior_.sd).max() < error
    np.testing.assert_allclose(other.posterior_.cov, book.posterior_.cov, atol=error / 100)
    np.testing.assert_allclose(other.estimated_shift_, book.estimated_shift_, atol=error)
    assert other.log_evidence_ == pytest.approx(book.log_evidence_, abs=error)
