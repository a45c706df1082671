import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

import bayeslin as bl
from bayeslin.data.rows import Rows
from bayeslin.regression.continued import class_split, warn_if_ordered_by_class
from bayeslin.storage.migrations import migrate


def sample(rows=3000, classes=2):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 3))
    scores = X @ rng.standard_normal((3, classes)) / 2 + rng.gumbel(size=(rows, classes))
    return X + np.array([0, 5, 0]), scores.argmax(axis=1)


def in_batches(model, X, y, size, weights=None):
    model = clone(model)
    for rows in (slice(start, start + size) for start in range(0, len(y), size)):
        model.partial_fit(
            X[rows], y[rows], np.unique(y), None if weights is None else weights[rows]
        )
    return model


def test_the_first_batch_is_a_fit():
    X, y = sample(200)
    found, expected = (
        bl.LogisticRegression(inference="laplace").partial_fit(X, y),
        bl.LogisticRegression(inference="laplace").fit(X, y),
    )
    np.testing.assert_array_equal(found.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("model", [bl.LogisticRegression, bl.ProbitRegression])
def test_the_posterior_is_the_next_prior_and_evidences_multiply(model):
    X, y = sample(200)
    first = model(inference="laplace").fit(X[:80], y[:80])
    prior = bl.GaussianPrior(first.posterior_.mean, first.posterior_.cov)
    second = model(prior=prior, inference="laplace").fit(X[80:], y[80:])
    evidence = first.log_evidence_ + second.log_evidence_
    first.partial_fit(X[80:], y[80:])
    np.testing.assert_allclose(first.posterior_.mean, second.posterior_.mean, atol=1e-7)
    np.testing.assert_allclose(first.posterior_.cov, second.posterior_.cov, atol=1e-7)
    assert first.log_evidence_ == pytest.approx(evidence, abs=1e-6)


@pytest.mark.parametrize(
    ("prior", "classes"), [("auto", 2), ("auto", 3), (bl.StudentTPrior(4, 2.5, True), 3)], ids=str
)
def test_large_shuffled_batches_come_close_to_one_fit(prior, classes):
    X, y = sample(classes=classes)
    model = bl.LogisticRegression(prior=prior, inference="laplace")
    found, expected = in_batches(model, X, y, 1000).posterior_, model.fit(X, y).posterior_
    assert np.abs((found.mean - expected.mean) / expected.sd).max() < 0.2
    np.testing.assert_allclose(found.sd, expected.sd, rtol=0.03)


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [20, 200])
@pytest.mark.parametrize("classes", [2, 3])
def test_shuffled_batches_are_not_warned_of(size, classes):
    X, y = sample(1000, classes)
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(1000)
        in_batches(bl.LogisticRegression(inference="laplace"), X[order], y[order], size)
    in_batches(bl.LogisticRegression(inference="laplace"), X, y, size, weights=np.full(1000, 50.0))


@pytest.mark.slow
@pytest.mark.parametrize("size", [20, 200])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("ties", range(3))
def test_batches_sorted_by_label_are_warned_of(size, classes, ties):
    X, y = sample(1000, classes)
    order = np.lexsort([np.random.default_rng(ties).permutation(1000), y])
    with pytest.warns(UserWarning, match="Shuffle the rows"):
        in_batches(bl.LogisticRegression(inference="laplace"), X[order], y[order], size)


@pytest.mark.parametrize("size", [25, 200])
@pytest.mark.parametrize("kind", ["by column", "drifting", "one class each", "rare class last"])
def test_other_orders_end_near_one_fit_or_are_warned_of(kind, size):
    rng, time = np.random.default_rng(0), np.linspace(-1, 1, 1000)
    X = rng.standard_normal((1000, 3))
    slope = 1 + 2 * time * (kind == "drifting")
    y = slope * X[:, 0] + rng.logistic(size=1000) > (4.5 if kind == "rare class last" else 0)
    by_label = y.argsort(kind="stable")
    order = {
        "by column": X[:, 0].argsort(),
        "drifting": np.arange(1000),
        "one class each": rng.permutation(by_label.reshape(-1, size)).ravel(),
        "rare class last": by_label,
    }[kind]
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = in_batches(
            bl.LogisticRegression(inference="laplace"), X[order], y[order], size
        ).posterior_
    whole = bl.LogisticRegression(inference="laplace").fit(X, y).posterior_
    warned = any("Shuffle the rows" in str(warning.message) for warning in caught)
    assert warned or np.abs((found.mean - whole.mean) / whole.sd).max() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("size", [5, 200])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_rare_class_that_comes_first_is_warned_of(size, classes):
    X, y = sample(600, classes)
    y = np.where(np.arange(600) < 20, classes - 1, y % (classes - 1))
    with warnings.catch_warnings(record=True, action="always") as caught:
        in_batches(bl.LogisticRegression(inference="laplace"), X, y, size)
    assert any("far commoner in some batches" in str(warning.message) for warning in caught)


def test_shuffled_classes_are_not_taken_for_ordered_whatever_their_weights():
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="error"):
        for shares in ([0.99, 0.01], [0.5, 0.5], np.full(50, 0.02)) * 5:
            split, classes = None, np.arange(len(shares))
            for labels in rng.choice(classes, (40, 25), p=shares):
                rows = Rows(np.empty((25, 0)), labels, 1 / np.take(shares, labels))
                split = class_split(split, rows, len(classes))
                warn_if_ordered_by_class(split)
    assert split.sum() == 1000


def test_sparse_batches_and_weights_mean_what_they_do_in_fit():
    X, y = sample(300)
    model, weights = bl.LogisticRegression(inference="laplace"), np.tile([0, 1, 2], 100)
    found = in_batches(model, sparse.csr_array(X), y, 150, weights)
    expected = in_batches(model, X.repeat(weights, axis=0), y.repeat(weights), 150)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-8)


def test_what_the_first_batch_lacks_is_learned_later():
    rng = np.random.default_rng(0)
    late = (np.arange(2000) >= 10) & (rng.random(2000) < 0.5)
    level = pd.Categorical(np.where((np.arange(2000) >= 10) & (rng.random(2000) < 0.5), "b", "a"))
    X = pd.DataFrame({"late": late, "level": level})
    y = (np.arange(2000) >= 10) & (rng.random(2000) < expit(2.0 * late - 1.0 * (level == "b")))
    with pytest.warns(UserWarning, match=r"constant in the first batch.*'late'\."):
        model = bl.LogisticRegression(inference="laplace").partial_fit(
            X[:10], y[:10], classes=[True, False]
        )
    model.partial_fit(X[10:], y[10:])
    assert (np.abs(model.coef_[0] - [2, -1]) < 3 * model.posterior_.sd[1:]).all()


def test_a_saved_or_pickled_fit_goes_on(tmp_path):
    X, y = sample(300, classes=3)
    model = in_batches(bl.LogisticRegression(inference="laplace"), X[:200], y[:200], 100)
    model.save(tmp_path / "fit")
    for copy in (bl.load(tmp_path / "fit"), pickle.loads(pickle.dumps(model))):
        copy.partial_fit(X[200:], y[200:])
        np.testing.assert_allclose(copy.coef_, in_batches(model, X, y, 100).coef_)
        assert not hasattr(copy, "bic_")


def test_an_old_pickle_goes_on():
    X, y = sample(300)
    model = bl.LogisticRegression(inference="laplace").fit(X[:100], y[:100])
    del model._past_modes, model._whitened_offset, model._class_split
    vars(model).update(migrate(("logistic_regression", vars(model)), 1)[1])
    model.partial_fit(X[100:200], y[100:200]).partial_fit(X[200:], y[200:])
    np.testing.assert_allclose(model.coef_, in_batches(model, X, y, 100).coef_)


def test_a_refused_batch_leaves_the_fit_whole():
    X, y = sample(100)
    with pytest.raises(ValueError, match="classes="):
        bl.LogisticRegression(inference="laplace").partial_fit(X, 0 * y)
    model = bl.LogisticRegression(inference="laplace").partial_fit(X, y)
    before = model.coef_
    for arguments, message in [
        ((X, y + 1), "not among the classes 0, 1: 2"),
        ((X, y, [0, 1, 2]), "not the same"),
        ((X, y, 3), "classes must list"),
        ((X[:, :2], y), "2 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
    np.testing.assert_array_equal(model.coef_, before)
    model.set_params(inference="ep").fit(X, y).set_params(inference="laplace")
    with pytest.raises(ValueError, match="made by inference='ep'"):
        model.partial_fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        *(bl.LogisticRegression(inference=name) for name in ("mle", "map", "ep", bl.NUTS())),
        bl.LogisticRegression(prior="evidence"),
        bl.GaussianClassifier(inference="mle"),
        bl.NaiveBayes(inference="laplace"),
        bl.NaiveBayes(family={"x0": "gamma"}),
        bl.FisherDiscriminant(),
    ],
    ids=str,
)
def test_it_is_absent_where_no_posterior_can_be_the_prior(model):
    assert not hasattr(model, "partial_fit")
