"""Sparse and memory-mapped X give the dense answer, without becoming dense or being copied."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

import bayeslin as bl


def sample(rows=400, classes=2):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    return rng.poisson(0.2 + 0.2 * (y[:, None] == np.arange(6) % 3)).astype(float), y


def peak_bytes(job):
    with threadpool_limits(1):
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


def assert_same_fit(model, X, y, given, weights=None):
    found, expected = clone(model).fit(given, y, weights), clone(model).fit(X, y, weights)
    close = {"rtol": 1e-7, "atol": 1e-9}
    np.testing.assert_allclose(found.posterior_.mean, expected.posterior_.mean, **close)
    np.testing.assert_allclose(found.posterior_.sd, expected.posterior_.sd, **close)
    assert getattr(found, "log_evidence_", 0) == pytest.approx(
        getattr(expected, "log_evidence_", 0)
    )
    for predictive in ["auto"] if expected._method.is_point else expected._predictor.predictives:
        for method in ("predict_log_proba", "predict_joint_log_proba"):
            if hasattr(model, method):
                wanted = getattr(expected, method)(X, predictive)
                np.testing.assert_allclose(
                    getattr(found, method)(given, predictive), wanted, **close
                )
    np.testing.assert_allclose(
        found.predict_interval(given)[0][:9], expected.predict_interval(X[:9])[0], **close
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (bl.LogisticRegression(inference="laplace"), 2),
        (bl.LogisticRegression(inference="laplace"), 3),
        (bl.LogisticRegression(inference="mle"), 2),
        (bl.LogisticRegression(prior="evidence", inference="laplace"), 2),
        (bl.ProbitRegression(inference="map", fit_intercept=False), 2),
    ],
    ids=str,
)
def test_sparse_regression_matches_dense(model, classes):
    X, y = sample(150, classes)
    X[:, 2] += 1000
    assert get_tags(model).input_tags.sparse
    assert_same_fit(model, X, y, sparse.csr_array(X), np.arange(len(y)) % 5)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.uint8, bool])
@pytest.mark.parametrize("form", [sparse.csc_matrix, sparse.coo_array, sparse.lil_matrix])
def test_any_sparse_format_and_type_will_do(form, dtype):
    X, y = sample(100)
    assert_same_fit(
        bl.LogisticRegression(inference="laplace"), X.astype(dtype), y, form(X.astype(dtype))
    )


def test_repeated_entries_add_up_and_the_input_is_left_alone():
    X, y = sample(100)
    once = sparse.csr_array(X)
    twice = sparse.csr_array(
        (once.data.repeat(2) / 2, once.indices.repeat(2), 2 * once.indptr), X.shape
    )
    assert_same_fit(bl.LogisticRegression(inference="laplace"), X, y, twice)
    assert twice.nnz == 2 * once.nnz


def test_an_empty_column_is_left_out_and_a_timestamp_keeps_its_digits():
    X, y = sample()
    expected = bl.LogisticRegression(inference="laplace").fit(X, y).predict_proba(X)
    given = sparse.csr_array(np.column_stack([X[:, 0] + 1.7e9, 0 * y, X[:, 1:]]))
    with pytest.warns(UserWarning, match="Constant columns.*'x1'"):
        found = bl.LogisticRegression(inference="laplace").fit(given, y).predict_proba(given)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.slow
def test_sparse_regression_is_never_made_dense():
    X = sparse.random_array((60_000, 400), density=0.01, format="csr", rng=0)
    model = bl.LogisticRegression(inference="laplace")
    peak = peak_bytes(lambda: model.fit(X, np.arange(60_000) % 2).predict_proba(X))
    assert peak < 60_000 * 400 * 8 / 6


@pytest.mark.slow
@pytest.mark.parametrize("inference", ["auto", "mle"])
@pytest.mark.parametrize(
    "family",
    [
        "bernoulli",
        "poisson",
        "multinomial",
        {(4, 0): "multinomial", (1, 5): "multinomial", 2: "poisson", 3: "bernoulli"},
    ],
    ids=str,
)
def test_sparse_naive_bayes_matches_dense(family, inference):
    X, y = sample(150, classes=3)
    X[:, 3] = X[:, 3] > 0
    X = X > 0 if family == "bernoulli" else X
    model = bl.NaiveBayes(family=family, inference=inference)
    assert get_tags(model).input_tags.sparse
    assert_same_fit(model, X, y, sparse.csc_matrix(X), np.arange(len(y)) % 5)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bernoulli", "poisson", "multinomial"])
def test_sparse_naive_bayes_is_never_made_dense(family):
    X = sparse.random_array((100_000, 5000), density=2e-4, format="csr", rng=0) > 0
    model = bl.NaiveBayes(family=family)
    assert peak_bytes(lambda: model.fit(X, np.arange(100_000) % 2).predict_proba(X)) < 30e6


@pytest.mark.parametrize(("value", "words"), [(-1.0, "'x4' is -1.0 in row 17"), (np.nan, "row 17")])
def test_a_sparse_count_outside_the_support_is_named(value, words):
    X, y = sample()
    model = bl.NaiveBayes(family="poisson").fit(X, y)
    X[17, 4] = value
    for call in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match=words):
            call(sparse.csr_array(X))


def test_an_integral_that_needs_dense_rows_says_so():
    X, y = sample()
    model = bl.NaiveBayes(family="poisson", inference="laplace").fit(X, y)
    with pytest.raises(ValueError, match=r"sparse.*plugin"):
        model.predict(sparse.csr_array(X))


def test_a_bad_sparse_cell_is_named():
    X, y = sample()
    X[17, 4] = np.nan
    with pytest.raises(ValueError, match=r"NaN.* column 'x4', row 17"):
        bl.LogisticRegression().fit(sparse.csc_array(X), y)


@pytest.mark.parametrize("complete", [True, False])
def test_sparse_maximum_likelihood_reports_separation(complete):
    X, y = sample()
    X[:, 3] = y * (1 if complete else np.arange(len(y)) < 20)
    with pytest.raises(ValueError, match=r"separated by .*'x3'"):
        bl.LogisticRegression(inference="mle").fit(sparse.csr_array(X), y)


def test_a_nearly_flat_likelihood_is_not_taken_for_separation():
    X, y = sample()
    X[:, 3] = X[:, 2] * (1 + 1e-5 * np.random.default_rng(0).standard_normal(len(y)))
    assert bl.LogisticRegression(inference="mle").fit(sparse.csr_array(X), y).converged_


@pytest.mark.parametrize(
    "model",
    [
        *(bl.LogisticRegression(inference=name) for name in ("importance", "variational", "nuts")),
        bl.GaussianClassifier(),
        bl.NaiveBayes(),
        bl.NaiveBayes(family="categorical"),
        bl.NaiveBayes(family="poisson", inference="laplace"),
        bl.Perceptron(),
        bl.OneVsRest(bl.LogisticRegression()),
    ],
    ids=str,
)
def test_what_cannot_stay_sparse_says_so(model):
    X, y = sample()
    assert not get_tags(model).input_tags.sparse
    with pytest.raises(ValueError, match=r"sparse.*toarray"):
        model.fit(sparse.csr_array(X), y)


def test_compare_and_the_twin_refuse_sparse_rows_too_many_to_make_dense(monkeypatch):
    X, y = sample()
    monkeypatch.setattr("bayeslin.data.rows.LARGE_BLOCK_CELLS", X.size - 1)
    model = bl.LogisticRegression(inference="laplace")
    for call in (model.to_pymc, lambda *data: bl.compare(model, *data)):
        with pytest.raises(ValueError, match=r"sparse.*toarray"):
            call(sparse.csr_array(X), y)


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300_000, 60), dtype=np.float32)
    path = tmp_path_factory.mktemp("mapped") / "X.npy"
    np.save(path, X)
    return np.load(path, mmap_mode="r"), (X[:, 0] + rng.logistic(size=len(X)) > 0).astype(int)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "some_weightless"),
    [
        (bl.LogisticRegression(inference="laplace"), False),
        (bl.LogisticRegression(inference="laplace"), True),
        (bl.GaussianClassifier(), True),
    ],
    ids=str,
)
def test_a_memory_map_is_never_copied_whole(mapped, model, some_weightless):
    X, y = mapped
    kept = np.arange(len(y)) % 50 >= some_weightless
    weights = kept.astype(float)
    assert peak_bytes(lambda: model.fit(X, y, weights).predict_proba(X)) < 0.7 * X.nbytes
    expected = clone(model).fit(np.array(X[kept]), y[kept])
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("committee", [bl.OneVsOne, bl.OneVsRest])
def test_a_committee_copies_no_rows_of_a_memory_map(mapped, committee):
    X, y = mapped
    y = np.where(np.arange(len(y)) % 40 == 1, 2, y)
    weights = np.arange(len(y)) % 50.0
    model = committee(bl.LeastSquaresClassifier())
    assert peak_bytes(lambda: model.fit(X, y, weights)) < 0.7 * X.nbytes
    expected = clone(model).fit(np.array(X), y, weights)
    np.testing.assert_allclose(
        model.decision_function(X[:500]), expected.decision_function(X[:500]), atol=1e-9
    )
