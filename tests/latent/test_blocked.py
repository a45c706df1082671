"""The fast sums against the plain ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import bayeslin as bl
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.latent.solvers import blocked
from bayeslin.latent.solvers.dense import DenseSolver
from tests.memory import peak_bytes


def both(model, classes, form=np.asarray, rows=3000, weighted=True):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 5)) * (rng.random((rows, 5)) < 0.4)
    X[:, 1] += 1.7e9
    X[:, 3] += 2
    weights = rng.random(rows) if weighted else None
    fast = model._describe(model._read_training(form(X), np.arange(rows) % classes, weights))
    dense = replace(fast.rows, X=X)
    return fast, DenseSolver(fast.likelihood, fast.prior, fast.design, fast.classes, dense)


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (bl.LogisticRegression(), 2),
        (bl.LogisticRegression(fit_intercept=False), 2),
        (bl.ProbitRegression(), 2),
        (bl.LogisticRegression(), 4),
        (bl.LogisticRegression(prior=bl.StudentTPrior(4, 2.0, standardize=True)), 3),
        (bl.LogisticRegression(), 10),
    ],
    ids=["logistic", "no intercept", "probit", "softmax", "softmax with t prior", "many classes"],
)
def test_sums_match(model, classes, form, weighted, monkeypatch):
    monkeypatch.setattr(blocked, "BLOCK_CELLS", 2**11)
    monkeypatch.setattr(blocked, "_KEPT_CELLS", 0)
    fast, plain = both(model, classes, form, 3000 if classes < 10 else 300, weighted)
    points = np.random.default_rng(1).standard_normal((260, fast.size))
    points[1] *= 1000
    close = {"rtol": 1e-10, "atol": 1e-8}
    np.testing.assert_allclose(fast.log_likelihood(points), plain.log_likelihood(points), **close)
    np.testing.assert_allclose(fast.gram(), plain.gram(), **close)
    for point in points[:2]:
        expected = plain.expand(point)
        assert fast.log_density(point) == pytest.approx(expected.value, rel=1e-12)
        for found in (fast.expand(point), fast.slope(point)):
            for part, wanted in zip(found, expected, strict=False):
                np.testing.assert_allclose(part, wanted, **close)


@pytest.mark.slow
def test_thousands_of_points_never_make_a_table_of_rows_by_points():
    points = np.zeros((2000, 6))
    for model in both(bl.LogisticRegression(), 2, rows=10_000):
        assert peak_bytes(lambda: model.log_likelihood(points)) < 10_000 * 2000 * 8 / 8  # noqa: B023


@pytest.mark.slow
def test_predicting_from_draws_never_makes_a_table_of_rows_by_draws():
    model, _ = both(bl.LogisticRegression(), 2, rows=20_000)
    draws = np.random.default_rng(0).standard_normal((4, 1000, model.size))
    predictor = model.predictor(SampledPosterior(model.names, draws))
    peak = peak_bytes(lambda: predictor.log_proba(model.rows.X, "integral"))
    assert peak < 20_000 * 4000 * 8 / 8


@pytest.mark.parametrize("classes", [2, 3])
def test_the_average_and_sd_over_draws_match_the_terms(classes):
    model, _ = both(bl.LogisticRegression(), classes, rows=50)
    draws = np.random.default_rng(0).standard_normal((2, 100, model.size))
    predictor = model.predictor(SampledPosterior(model.names, draws))
    terms = np.exp(predictor.log_terms(model.rows.X))
    expected = terms.mean(axis=-1), terms.std(axis=-1)
    value, error, _ = predictor.average_over_draws(model.rows.X)
    np.testing.assert_allclose((value, error * np.sqrt(200)), expected, atol=1e-12)
