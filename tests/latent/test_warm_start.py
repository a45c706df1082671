"""The fast path against plain Newton steps, above all where a subsample misleads."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslin as bl
from bayeslin.inference.laplace import LaplaceShiftWarning, gaussian_at
from bayeslin.inference.newton import find_mode
from bayeslin.latent.solvers import warm_start
from bayeslin.latent.solvers.blocked import BlockedSolver
from bayeslin.latent.solvers.dense import DenseSolver

ROWS = 24_000


@pytest.fixture
def large_from_few_rows(monkeypatch):
    monkeypatch.setattr(warm_start, "LARGE", 2**14)


def sample(rows=ROWS, columns=6):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns)).cumsum(axis=1)
    return X, (rng.random(rows) < expit(X[:, 0] - X[:, -1] / columns)).astype(int), None


def changed(case):
    X, y, weights = sample()
    rng = np.random.default_rng(1)
    match case:
        case "sorted labels":
            X, y = X[y.argsort()], np.sort(y)
        case "sorted column":
            X, y = X[X[:, 0].argsort()], y[X[:, 0].argsort()]
        case "rare class":
            y = np.isin(np.arange(ROWS), [5, 9000, 9001]).astype(int)
        case "rare indicators":
            X[:, 2:] = np.column_stack([rng.permutation(ROWS) < n for n in (1, 3, 10, 40)])
        case "rare indicator that separates":
            X[:, 1] = np.isin(np.arange(ROWS), np.flatnonzero(y)[-8:])
        case "separable":
            y = (X[:, 0] > 0).astype(int)
        case "uneven weights":
            weights = rng.lognormal(0, 3, ROWS) * (rng.random(ROWS) < 0.9)
        case "timestamps":
            X[:, 1] = 1.7e9 + 60 * X[:, 1]
        case "float32":
            X = (X + 100).astype(np.float32)
        case "outliers":
            X[:, 3:] = rng.standard_cauchy((ROWS, 3))
        case "repeated column":
            X[:, 2] = X[:, 1]
        case "categories":
            X = (
                pd.DataFrame(X)
                .assign(level=np.minimum(rng.zipf(3, ROWS), 20))
                .astype({"level": "category"})
            )
        case "wide":
            X, y, _ = sample(150, 200)
        case "three classes":
            y = y + (X[:, 1] + rng.logistic(size=ROWS) > 2)
        case "rare third class":
            y[:4] = 2
    return X, y, weights


def plain_fit(model, X, y, weights):
    fast = model._describe(model._read_training(X, y, weights))
    assert isinstance(fast, BlockedSolver)
    prior = None if model.inference == "mle" else fast.prior
    plain = DenseSolver(fast.likelihood, prior, fast.design, fast.classes, fast.rows)
    return gaussian_at(find_mode(plain), plain.names)


def assert_same(model, X, y, weights, shift, spread):
    with warnings.catch_warnings(action="ignore", category=LaplaceShiftWarning):
        found = model.fit(X, y, weights)._predictor.weights
    expected, log_evidence = plain_fit(model, X, y, weights)
    whiten = np.linalg.inv(expected.root)
    assert model.converged_
    assert np.linalg.norm(whiten @ (found.mean - expected.mean)) < shift
    np.testing.assert_allclose(whiten @ found.cov @ whiten.T, np.eye(len(whiten)), atol=spread)
    if model.inference == "laplace":
        assert model.log_evidence_ == pytest.approx(log_evidence, abs=10 * spread)


@pytest.mark.slow
@pytest.mark.usefixtures("large_from_few_rows")
@pytest.mark.parametrize(
    "case",
    [
        "as drawn", "sorted labels", "sorted column", "rare class", "rare indicators",
        "rare indicator that separates", "separable", "uneven weights", "timestamps", "float32",
        "outliers", "repeated column", "categories", "wide", "three classes", "rare third class",
    ],
)  # fmt: skip
def test_large_fits_match_plain_newton(case):
    assert_same(bl.LogisticRegression(inference="laplace"), *changed(case), shift=5e-4, spread=1e-4)


@pytest.mark.usefixtures("large_from_few_rows")
@pytest.mark.parametrize(
    "model",
    [
        bl.ProbitRegression(inference="laplace"),
        bl.LogisticRegression(fit_intercept=False, inference="laplace"),
        bl.LogisticRegression(inference="mle"),
        bl.LogisticRegression(prior=bl.StudentTPrior(3, 2.5), inference="laplace"),
        bl.LogisticRegression(
            prior=bl.GaussianPrior(0.3, 0.01 * (np.eye(7) + 1)), inference="laplace"
        ),
    ],
    ids=["probit", "no intercept", "mle", "t prior", "full prior"],
)
def test_other_models_match_plain_newton(model):
    assert_same(model, *changed("sorted labels"), shift=5e-4, spread=1e-4)


@pytest.mark.parametrize(("rows", "columns"), [(4, 1), (12, 30), (532, 7), (20_000, 5)])
def test_small_fits_reach_full_precision(rows, columns):
    X, y, _ = sample(rows, columns)
    y[:2] = 0, 1
    assert_same(bl.LogisticRegression(inference="laplace"), X, y, None, shift=1e-8, spread=1e-8)


def test_an_ordinary_large_fit_takes_one_hessian_of_all_rows(monkeypatch):
    X, y, _ = sample(160_000)
    sizes, expand = [], BlockedSolver.expand_likelihood

    def counted(self, point):
        sizes.append(len(self.rows))
        return expand(self, point)

    monkeypatch.setattr(BlockedSolver, "expand_likelihood", counted)
    assert_same(bl.LogisticRegression(inference="laplace"), X, y, None, shift=5e-4, spread=1e-4)
    assert sizes.count(len(y)) == 1
