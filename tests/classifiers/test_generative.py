"""What holds for Gaussian classes and for the normal family alike."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeslin as bl
from bayeslin.inference.posterior import SampledPosterior
from tests.generative.families.cases import describe
from tests.memory import peak_bytes

MODELS = {
    "shared": bl.GaussianClassifier(),
    "separate": bl.GaussianClassifier(covariance="separate"),
    "diagonal": bl.GaussianClassifier(covariance="diagonal"),
    "naive": bl.NaiveBayes(),
}
RNG = np.random.default_rng(0)
Y = RNG.permutation(np.repeat([0, 1, 2], [50, 30, 15]))
# Multiples of 1/64, which float32 and a shift by a timestamp both hold exactly.
X = np.round(64 * (RNG.normal(size=(95, 3)) @ RNG.normal(size=(3, 3)) + Y[:, None])) / 64


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


@pytest.fixture(params=["exact", "laplace", "mle"])
def any_fit(model, request):
    return model.set_params(inference=request.param)


@pytest.mark.slow
@parametrize_with_checks([MODELS["separate"], MODELS["diagonal"]])
@pytest.mark.filterwarnings("ignore:These columns are constant")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scale", "shift"), [(1, [1.7e9, 0, 0]), ([1e9, 1e-9, 1], 0), (1e-30, 0)], ids=str
)
def test_units_and_origin_change_nothing(any_fit, scale, shift):
    plain, moved = clone(any_fit).fit(X, Y), any_fit.fit(X * scale + shift, Y)
    assert_allclose(moved.predict_proba(X * scale + shift), plain.predict_proba(X), atol=1e-6)
    if any_fit.inference != "mle":
        jacobian = len(Y) * np.log(np.ones(3) * scale).sum()
        assert moved.log_evidence_ == pytest.approx(plain.log_evidence_ - jacobian, abs=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, float])
def test_any_dtype_and_order_gives_the_float64_result(model, dtype):
    given = np.asfortranarray(X * 64, dtype=dtype)
    given.flags.writeable = False
    expected = clone(model).fit(X * 64, Y).predict_proba(X * 64)
    assert_allclose(model.fit(given, Y).predict_proba(given), expected, atol=1e-12)


@pytest.mark.slow
def test_weights_repeat_rows(any_fit, monkeypatch):
    weights = np.random.default_rng(1).integers(0, 4, len(Y))
    weighted = clone(any_fit).fit(X, Y, sample_weight=weights)
    monkeypatch.setattr("bayeslin.generative.assembly.BLOCK_CELLS", 1)
    order = np.argsort(Y.repeat(weights), kind="stable")
    repeated = any_fit.fit(X.repeat(weights, axis=0)[order], Y.repeat(weights)[order])
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-8)
    assert_allclose(weighted.posterior_.sd, repeated.posterior_.sd, rtol=1e-6)
    if any_fit.inference != "mle":
        assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_)


def test_a_constant_column_is_left_out(any_fit):
    frame, weights = pd.DataFrame(X, columns=list("abc")), np.linspace(0.1, 2, len(Y))
    expected = clone(any_fit).fit(frame, Y, weights).predict_joint_log_proba(frame)
    frame.insert(1, "price", 19.99)
    with pytest.warns(UserWarning, match="left out: 'price'"):
        any_fit.fit(frame, Y, weights)
    assert_allclose(any_fit.predict_joint_log_proba(frame.assign(price=5.0)), expected, rtol=1e-7)
    assert (any_fit.sample(3, 0)[0]["price"] == 19.99).all()


def test_with_every_column_constant_the_shares_remain(model):
    with pytest.warns(UserWarning, match="left out"):
        model.fit(np.ones((len(Y), 2)), Y)
    assert_allclose(model.predict_proba([[0, 3]]), [np.array([51, 31, 16]) / 98])


@pytest.mark.slow
@pytest.mark.parametrize("inference", ["exact", "laplace"])
@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (X[:, [0, 1, 1]], Y),
        (np.random.default_rng(0).normal(size=(6, 12)), [0, 0, 1, 1, 2, 2]),
        (X, np.append(Y[:-1], 3)),
        (np.column_stack([X, Y]), Y),
    ],
    ids=["duplicated", "wide", "one row", "constant in class"],
)
def test_a_bayesian_fit_is_always_finite(model, inference, values, labels):
    model.set_params(inference=inference).fit(values, labels)
    assert model.converged_
    assert np.isfinite(model.log_evidence_)
    assert np.isfinite(model.summary().to_numpy()).all()
    assert np.isfinite(model.predict_log_proba(values, "plugin")).all()
    assert model.score(values, labels) > 0.55


def test_a_point_a_million_sds_out(any_fit):
    far = X[:1] + 1e6 * X.std(axis=0)
    any_fit.fit(X, Y)
    for predictive in ("plugin", "integral"):
        assert any_fit.predict_proba(far, predictive).sum() == pytest.approx(1, abs=1e-12)
    assert np.isfinite(any_fit.predict_interval(far)).all()


def test_overflow_is_reported(model):
    with pytest.raises(ValueError, match=r"'x1' are so extreme"):
        model.fit(X * [1, 1e200, 1], Y)
    with pytest.raises(ValueError, match="Row 1 of X is so far"):
        model.fit(X, Y).predict([[0, 0, 0], [1e200, 0, 0]])


@pytest.mark.slow
def test_memory_in_prediction_does_not_grow_with_rows_times_draws(model):
    description = describe(model, X, Y)
    working = model._methods[0]().fit(description, None).posterior
    chains = SampledPosterior(working.names, working.sample(4000, 0)[None])
    predictor, rows = description.predictor(chains), np.tile(X, (20, 1))
    peak = peak_bytes(lambda: predictor.log_proba(rows, "integral"))
    # All the terms at once would take 182 MB.
    assert peak < 50e6


def test_class_prior_reweights_the_predictions(any_fit):
    even = clone(any_fit).set_params(class_prior=dict.fromkeys(range(3), 1 / 3)).fit(X, Y)
    any_fit.set_params(class_prior={2: 0.7, 0: 0.1, 1: 0.2}).fit(X, Y)
    expected = even.predict_proba(X) * [0.1, 0.2, 0.7]
    assert_allclose(any_fit.predict_proba(X), expected / expected.sum(axis=1, keepdims=True))
    assert np.mean(any_fit.sample(2000, 0)[1] == 2) == pytest.approx(0.7, abs=0.045)


@pytest.mark.parametrize("shares", [{0: 0.5, 1: 0.5}, [0.2, 0.3, 0.5], {0: 1, 1: 1, 2: 1}])
def test_bad_class_prior(shares):
    with pytest.raises(ValueError, match="class_prior"):
        bl.NaiveBayes(class_prior=shares).fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ((0, 1, 5, [[1, 2, 0], [2, 1, 0], [0, 0, 1]]), "positive definite"),
        ((0, 1, 5, [[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]), "symmetric"),
        ((0, 1, 5, [1, 0, 1]), "positive definite"),
        ((0, 1, 5, np.eye(2)), "for 3 columns"),
        (([0, 0], 1, 5, 1), "mean must be"),
        ((0, 0, 5, 1), "kappa must be"),
        ((0, 1, -1, 1), "df must be"),
    ],
)
def test_bad_prior(model, settings, message):
    with pytest.raises(ValueError, match=message):
        model.set_params(prior=bl.NormalInverseWishart(*settings)).fit(X, Y)


def test_intervals_are_quantiles_of_the_plug_in_over_the_posterior(model):
    lower, upper = model.fit(X, Y).predict_interval(X[:10], prob=0.8)
    draws = np.exp(model._predictor.sample_log_proba(X[:10], 4000, 1))
    inside = ((lower[..., None] <= draws) & (draws <= upper[..., None])).mean(axis=2)
    # A probability that rounds to 1 ties with the end of its interval.
    assert_allclose(inside[upper < 1 - 1e-9], 0.8, atol=4.5 * np.sqrt(2 * 0.16 / 4000))


def test_a_class_of_one_row_may_lack_a_variance():
    assert bl.NaiveBayes().fit(X, Y)._predictor.traits.has_variance
    for model in (
        bl.NaiveBayes(),
        bl.GaussianClassifier(covariance="separate", inference="laplace"),
    ):
        assert not model.fit(X, np.append(Y[:-1], 3))._predictor.traits.has_variance


def test_using_a_fit_adds_no_closures_to_its_pickle(any_fit):
    expected = any_fit.fit(X, Y).predict_proba(X, "integral")
    assert_array_equal(pickle.loads(pickle.dumps(any_fit)).predict_proba(X, "integral"), expected)


@pytest.mark.slow
def test_a_closed_form_fit_imports_no_sampler():
    script = (
        "import sys, bayeslin as bl\n"
        "for model in bl.GaussianClassifier(), bl.NaiveBayes(family='gamma'):\n"
        "    model.fit([[1], [2], [3], [5]], [0, 0, 1, 1]).summary()\n"
        "assert not {'pymc', 'arviz_stats', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "model",
    [
        bl.GaussianClassifier(),
        bl.NaiveBayes(),
        bl.NaiveBayes(family="multinomial"),
        bl.NaiveBayes(family="gamma"),
        bl.FisherDiscriminant(),
        bl.LeastSquaresClassifier(),
    ],
    ids=repr,
)
def test_many_classes_need_no_array_of_rows_by_classes(model):
    y = np.arange(6000) % 600
    counts = np.random.default_rng(0).poisson(5, (len(y), 3)) + 1.0
    peak = peak_bytes(lambda: clone(model).fit(counts, y))
    # One such array of floats is 29 MB.
    assert peak < 8e6
