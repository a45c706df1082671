"""What can be had from the third cumulants that a saved fit holds, on tables made here."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.inference import assessments
from bayeslin.inference.disclosure import MarginalSkewness


def table(rows, columns, classes=2):
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((rows, 3))
    X = rng.standard_normal((rows, columns)) + 0.6 * factors @ rng.standard_normal((3, columns))
    return X, (4 * factors[:, :classes] + rng.gumbel(size=(rows, classes))).argmax(axis=1)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def likeness(fit, X):
    """The largest cosine between a row and a peak of the stored skewness, by the power method."""
    predictor = pickle.loads(pickle.dumps(fit))._predictor
    skewness, root = predictor.weights.skewness, predictor.weights.gaussian.root
    tensor = skewness.among(np.eye(len(root))[None])[0]
    peaks = np.random.default_rng(0).standard_normal((50, len(root)))
    for _ in range(30):
        peaks = unit(np.matvec(np.tensordot(peaks, tensor, 1), peaks))
    peaks = np.vstack([peaks, getattr(skewness, "in_span", peaks)])
    rows = predictor.term.scorer(root.T)(predictor.term.block(X).features)
    # Any mix of a row's scores gives the row away.
    spans = np.linalg.qr(rows.mT)[0]
    return np.linalg.norm(unit(peaks[peaks.any(axis=1)]) @ spans, axis=-1).max()


@pytest.mark.filterwarnings("ignore:inference='auto'")
@pytest.mark.parametrize("shape", [(40, 500), (30, 100, 3), (45, 40), (50, 30, 3)], ids=str)
@pytest.mark.parametrize("weight", [None, 2])
def test_few_rows_cannot_be_read_from_a_default_fits_skew(shape, weight, monkeypatch):
    # The samplers would store draws in its place.
    monkeypatch.setattr(assessments, "_BUDGET", 0)
    X, y = table(*shape)
    default, whole = (
        bl.LogisticRegression(inference=method).fit(X, y, weight and np.full(len(y), weight))
        for method in ("auto", "skew_ep")
    )
    assert default.inference_ == "skew_ep"
    assert likeness(whole, X) > 0.95
    assert likeness(default, X) < 0.85
    # Every stored direction is a parameter's, and so follows from the covariance.
    predictor = default._predictor
    parameters = unit(predictor.to_user_units(predictor.weights.gaussian.root.T).T)
    assert (predictor.weights.skewness.directions @ parameters.T).max(axis=1) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:inference='auto'")
@pytest.mark.parametrize("term", ["(1 | g)", "s(z, k=4)"])
@pytest.mark.parametrize(("rows", "is_marginal"), [(24, True), (120, False)])
def test_groups_and_smooths_keep_a_tensor_only_of_many_rows(term, rows, is_marginal, monkeypatch):
    monkeypatch.setattr(assessments, "_BUDGET", 0)
    X, y = table(rows, 12)
    frame = pd.DataFrame(X, columns=[*"abcdefhijkmz"]).assign(g=np.arange(rows) % 4)
    fit = bl.LogisticRegression(formula=f"~ {' + '.join(frame.columns[:11])} + {term}").fit(
        frame, y
    )
    assert isinstance(fit._predictor.weights.skewness, MarginalSkewness) == is_marginal


@pytest.mark.slow
def test_a_wide_fit_is_as_close_as_it_says_on_its_own_rows_and_on_new_ones():
    X, y = table(120, 300)
    fit, truth = (
        bl.LogisticRegression(inference=method, random_state=0).fit(X[:20], y[:20])
        for method in ("auto", "importance")
    )
    assert fit.inference_ == "skew_ep"
    plain = bl.LogisticRegression(inference="ep").fit(X[:20], y[:20])
    assert abs(plain.predict_proba(X[:20]) - truth.predict_proba(X[:20])).max() > 0.02
    assert fit.predict_proba(X) == pytest.approx(truth.predict_proba(X), abs=0.015)
    gaps = np.subtract(fit.posterior_.interval(), truth.posterior_.interval())
    assert (abs(gaps) < 0.15 * truth.posterior_.sd).all()


def test_a_wide_fits_draws_have_the_skew_of_its_own_rows(monkeypatch):
    monkeypatch.setattr(assessments, "_BUDGET", 0)
    X, y = table(20, 300)
    fit, plain, truth = (
        bl.LogisticRegression(inference=method, random_state=0).fit(X, y)
        for method in ("auto", "ep", "importance")
    )
    assert fit.inference_ == "skew_ep"
    assert fit.predict_draws(X).mean("draw").values == pytest.approx(
        truth.predict_proba(X), abs=0.02
    )
    own, gaussian, right = (
        each.average_probability(X)["sd"].item() for each in (fit, plain, truth)
    )
    assert abs(own - right) < abs(gaussian - right) / 2


@pytest.mark.filterwarnings("ignore:inference='auto'")
def test_a_wide_softmax_fits_intervals_are_those_of_its_draws(monkeypatch):
    monkeypatch.setattr(assessments, "_BUDGET", 0)
    X, y = table(18, 60, 3)
    fit = bl.LogisticRegression().fit(X, y)
    lower, draws = fit.predict_interval(X)[0], fit.predict_draws(X).values
    gaussian = bl.LogisticRegression(inference="ep").fit(X, y).predict_interval(X)[0]
    own = np.arange(len(y)), y
    # A row's own label cuts off the low end of its own class's probability.
    assert (lower - gaussian)[own].mean() > 0.1
    assert (draws < lower).mean(axis=0) == pytest.approx(0.025, abs=0.015)


@pytest.mark.parametrize(
    ("model", "holds_rows"),
    [
        (bl.LogisticRegression(), False),
        (bl.LogisticRegression(inference="importance"), False),
        (bl.ProbitRegression(), False),
        (bl.CloglogRegression(), False),
        (bl.OrdinalRegression(), False),
        (bl.GaussianClassifier(), False),
        (bl.NaiveBayes(), False),
        (bl.FisherDiscriminant(), False),
        (bl.LeastSquaresClassifier(), False),
        (bl.OneVsRest(bl.LogisticRegression()), False),
        (bl.GaussianProcessClassifier(), True),
    ],
    ids=str,
)
def test_only_a_gaussian_process_stores_an_entry_for_each_row(model, holds_rows):
    X, y = table(53, 2)
    lengths = set()

    class Measuring(pickle.Pickler):
        def persistent_id(self, stored):
            lengths.update(stored.shape if isinstance(stored, np.ndarray) else ())

    Measuring(io.BytesIO()).dump(model.fit(X, y))
    assert (len(X) in lengths) == holds_rows
