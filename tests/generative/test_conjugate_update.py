"""Batch by batch, a conjugate model reaches the posterior and the evidence of one fit."""

from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import bayeslin as bl
from bayeslin.families import Binomial, GammaPrior, NegativeBinomial, Pareto
from bayeslin.generative.families.priors import DEFAULT_KAPPA, WIDTH

WISHART = bl.NormalInverseWishart(mean=1.0, kappa=0.5, df=6, scale=2.0)
RATE = GammaPrior(2.0, 1.0)


def sample(kind):
    """Sorted by label, so that most batches lack most classes."""
    rng = np.random.default_rng(0)
    y = np.sort(np.arange(60) % 3)
    counts = rng.poisson(1.0 + (y[:, None] == np.arange(3)))
    positive = 1 + rng.exponential(1.0 + y[:, None], (60, 3))
    return {"counts": counts, "flags": counts > 1, "positive": positive}[kind], y


def assert_batches_match(model, X, y, form=lambda rows: rows):
    weights = np.arange(len(y)) % 3 + 0.5 * (np.arange(len(y)) < 20)
    found, expected = clone(model), clone(model).fit(X, y, weights)
    for rows in (slice(0, 1), slice(1, 7), slice(7, 45), slice(45, None)):
        found.partial_fit(form(X[rows]), y[rows], [2, 1, 0], weights[rows])
    close = {"rtol": 1e-8, "atol": 1e-10}
    np.testing.assert_allclose(found.posterior_.mean, expected.posterior_.mean, **close)
    np.testing.assert_allclose(
        found.predict_joint_log_proba(X), expected.predict_joint_log_proba(X), **close
    )
    assert found.log_evidence_ == pytest.approx(expected.log_evidence_, rel=1e-10)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("model", "kind"),
    [
        *(
            (bl.GaussianClassifier(covariance=form, prior=WISHART), "positive")
            for form in ("shared", "separate", "diagonal")
        ),
        (bl.NaiveBayes(family="lognormal", prior=WISHART), "positive"),
        (bl.NaiveBayes(family={0: "exponential", (1, 2): Pareto(1.0)}, prior=RATE), "positive"),
        (bl.NaiveBayes(family="poisson", prior=RATE), "counts"),
        (bl.NaiveBayes(family="poisson"), "counts"),
        (bl.NaiveBayes(family={0: "exponential", (1, 2): Pareto(1.0)}), "positive"),
        (bl.NaiveBayes(family="multinomial", inference="exact"), "counts"),
        (bl.NaiveBayes(family={0: Binomial(9), (1, 2): NegativeBinomial(2)}), "counts"),
        (bl.NaiveBayes(class_prior={0: 0.2, 1: 0.3, 2: 0.5}), "flags"),
    ],
)
def test_batches_are_exact(model, kind):
    assert_batches_match(model, *sample(kind))


def test_a_class_that_comes_in_a_later_batch_keeps_its_own_rate(tmp_path):
    bl.NaiveBayes(family="poisson").partial_fit([[0]] * 2000, [0] * 2000, [0, 1]).save(
        path := tmp_path / "fit"
    )
    fit = bl.load(path).partial_fit([[4], [6]] * 40, [1] * 80)
    assert fit.parameters_.loc[1, "rate[x0]"] == pytest.approx(5, abs=(5 / 80) ** 0.5)


def test_a_column_that_the_first_batch_lacks_is_refused_when_it_comes():
    with pytest.warns(UserWarning, match="left out: 'x1'"):
        fit = bl.NaiveBayes().partial_fit([[2, np.nan], [3, np.nan]], [0, 1])
    with pytest.raises(ValueError, match=r"or empty .*'x1'.* a batch that has a value in each"):
        fit.partial_fit([[2, 5]], [0])


def test_sparse_batches_are_exact():
    assert_batches_match(bl.NaiveBayes(family="multinomial"), *sample("counts"), sparse.csr_array)


def test_declared_categories_and_missing_values_are_exact():
    X, y = sample("positive")
    X[5::7, 0] = np.nan
    frame = pd.DataFrame(
        {"x": X[:, 0], "level": pd.cut(X[:, 1], [0, 2, 3, 99], labels=list("abc"))}
    )
    assert_batches_match(bl.NaiveBayes(prior=WISHART), frame, y)


@pytest.mark.parametrize("covariance", ["shared", "separate", "diagonal"])
def test_the_auto_prior_is_frozen_at_the_first_batch(covariance, tmp_path):
    X, y = sample("positive")
    X[:, 0] += 1.7e9
    first = np.arange(len(y)) % 4 == 0
    model = bl.GaussianClassifier(covariance=covariance).fit(X[first], y[first])
    model.save(tmp_path / "fit")
    found = bl.load(tmp_path / "fit").partial_fit(X[~first], y[~first])
    df = 3 if covariance == "diagonal" else 5
    scale = X[first].var(axis=0) / WIDTH
    prior = bl.NormalInverseWishart(X[first].mean(axis=0), DEFAULT_KAPPA, df, scale)
    expected = model.set_params(prior=prior).fit(X, y)
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [bl.GaussianClassifier, bl.NaiveBayes, partial(bl.LogisticRegression, inference="laplace")],
)
def test_a_constant_column_is_kept_by_partial_fit_and_stays_out_after_fit(model):
    X, y = sample("positive")
    X[::2, 1] = 3.0
    # A regression scales the column by the first batch in which it varies.
    no_scale = pytest.warns(UserWarning, match="constant in the first batch.*'x1'")
    with nullcontext() if isinstance(model(), bl.LogisticRegression) else no_scale:
        kept = model().partial_fit(X[::2], y[::2])
    with pytest.warns(UserWarning, match="left out"):
        dropped = model().fit(X[::2], y[::2])
    with pytest.warns(UserWarning, match="stay out: 'x1'"):
        dropped.partial_fit(X[::2], y[::2])
    with pytest.raises(ValueError, match="now vary: 'x1'"):
        dropped.partial_fit(X[1::2], y[1::2])
    assert any("x1" in name for name in kept.partial_fit(X[1::2], y[1::2]).posterior_.names)
    assert not any("x1" in name for name in dropped.posterior_.names)


@pytest.mark.filterwarnings("ignore:Columns that are constant in the first batch")
@pytest.mark.parametrize(
    "model",
    [bl.GaussianClassifier(), bl.GaussianClassifier(covariance="separate"), bl.NaiveBayes()],
    ids=repr,
)
def test_a_column_that_starts_constant_gives_one_answer_in_any_unit(model):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, 2))
    X[:200, 1] = 0
    y, X = X @ [1, 2] + rng.logistic(size=1000) > 0, X + 0.3
    evidences = []
    for unit in 1e-3, 1e3:
        found, table = clone(model), X * [1, unit]
        for rows in np.split(np.arange(1000), 10):
            found.partial_fit(table[rows], y[rows])
        whole = clone(model).fit(table, y).predict_proba(table)
        np.testing.assert_allclose(found.predict_proba(table), whole, atol=0.01)
        evidences.append(found.log_evidence_ + 1000 * np.log(unit))
    assert evidences[0] == pytest.approx(evidences[1], abs=1e-6)
