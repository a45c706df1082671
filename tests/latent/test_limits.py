"""What is under the limits fits in the memory that the manual states. What is over is refused."""

import mmap

import numpy as np
import pytest
from scipy import sparse

import bayeslin as bl
from bayeslin.latent.limits import MATRICES
from tests.memory import peak_bytes

pytestmark = pytest.mark.filterwarnings("ignore:The Laplace fit of")


def sample(rows, columns, classes):
    return np.random.default_rng(0).standard_normal((rows, columns)), np.arange(rows) % classes


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "classes"), [(599, 2), (299, 3), (2, 201)])
def test_a_fit_holds_a_few_matrices_of_weights_by_weights(columns, classes, in_full_space):
    X, y = sample(max(40, 2 * classes), columns, classes)
    with in_full_space():
        peak = peak_bytes(lambda: bl.LogisticRegression(inference="laplace").fit(X, y).summary())
    assert peak < (MATRICES + 1) * 8 * 600**2


@pytest.mark.slow
def test_no_predictive_makes_an_array_of_classes_cubed():
    X, y = sample(800, 1, 400)
    fit = bl.LogisticRegression(inference="laplace").fit(X, y)
    assert peak_bytes(lambda: fit.predict_proba(X[:8], "probit")) < 8 * 400**3 / 4
    for predict in (fit.predict_proba, fit.predict_interval):
        assert peak_bytes(lambda: predict(X[:1])) < 8 * 400**3  # noqa: B023


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((3000, 2, 3000), "a different label in each of its 3,000 rows"),
        ((5000, 1, 2500), "2,500 classes, and the limit is 2,000"),
        ((400, 200, 101), "20,100 weights, and the limit is 20,000"),
        ((201, 300, 101), "201 rows inform 20,100 directions.*limits are 20,000"),
    ],
)
@pytest.mark.filterwarnings("ignore:y holds a different label")
def test_what_is_too_large_is_refused(shape, message):
    with pytest.raises(ValueError, match=message):
        bl.LogisticRegression().fit(*sample(*shape))


@pytest.mark.parametrize(
    "model",
    [
        bl.LogisticRegression(inference="laplace"),
        bl.NaiveBayes(),
        bl.GaussianClassifier(),
        bl.LeastSquaresClassifier(),
        bl.OneVsRest(bl.LeastSquaresClassifier()),
    ],
    ids=repr,
)
def test_a_short_identifier_as_y_is_warned_of(model):
    with pytest.warns(UserWarning, match="as an identifier does"):
        model.fit(*sample(30, 2, 30))


def test_memory_that_the_system_denies_is_named_before_the_fit(monkeypatch):
    class Denied(mmap.mmap):
        def __new__(cls, *_):
            raise OSError(12, "Cannot allocate memory")

    X, y = sample(20, 15_000, 2)
    monkeypatch.setattr(mmap, "mmap", Denied)
    with pytest.raises(ValueError, match=r"15,001 weights.* 12\.6 GB"):
        bl.LogisticRegression(prior=bl.StudentTPrior(4, 1)).fit(X, y)
    wide = bl.LogisticRegression(inference="map").fit(X, y).posterior_
    with pytest.raises(ValueError, match=r"15,001 weights, so its covariance needs about 7\.2 GB"):
        _ = wide.cov


def test_the_limit_on_weights_holds_where_the_span_of_the_rows_does_not_serve():
    X, y = sample(10, 20_000, 2)
    for fit in (
        bl.LogisticRegression(prior=bl.StudentTPrior(4, 1), inference="laplace").fit,
        bl.LogisticRegression(inference="laplace").partial_fit,
        bl.LogisticRegression(inference="laplace").fit(X, y).partial_fit,
    ):
        with pytest.raises(ValueError, match="20,001 weights, and the limit is 20,000"):
            fit(X, y)


def test_a_basis_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match="400,000,000 rows times columns"):
        bl.LogisticRegression().fit(sparse.eye_array(15_000, 30_000), np.arange(15_000) % 2)
