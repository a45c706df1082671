"""What must not change any classifier's answer, and what must stop every one of them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import bayeslin as bl

# The perceptron's classes overlap here, and its few epochs are reported.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
seeded = settings(derandomize=True, max_examples=6, deadline=None, database=None)
seeds = st.integers(0, 10_000)

GENERATIVE = [
    (model.set_params(inference=inference), 3)
    for inference in ("exact", "mle", "laplace")
    for model in (
        bl.GaussianClassifier(),
        bl.GaussianClassifier(covariance="separate"),
        bl.GaussianClassifier(covariance="diagonal"),
        bl.NaiveBayes(),
    )
]
# test_regression_inputs.py tries the other inference methods.
UNIT_FREE = [
    (bl.LogisticRegression(inference="laplace"), 2),
    (bl.LogisticRegression(inference="map"), 3),
    (bl.LogisticRegression(prior="evidence", inference="laplace"), 2),
    (bl.ProbitRegression(inference="laplace"), 2),
    *GENERATIVE,
    (bl.LeastSquaresClassifier(), 3),
    (bl.FisherDiscriminant(), 3),
    (bl.OneVsRest(bl.LogisticRegression(inference="laplace")), 3),
    (bl.OneVsOne(bl.GaussianClassifier()), 3),
]
EVERY = [*UNIT_FREE, (bl.Perceptron(max_epochs=3), 2)]
BAYESIAN = [
    case
    for case in UNIT_FREE
    if getattr(case[0], "inference", "mle") not in ("mle", "map") and case[0].prior == "auto"
]


def each(cases):
    return pytest.mark.parametrize(("model", "classes"), cases, ids=str)


def sample(seed, classes):
    """Values on a grid of 1/64, which a shift of 1.7e9 and single precision both keep exactly."""
    y = np.arange(60) % classes
    noise = np.random.default_rng(seed).standard_normal((60, 3))
    return np.round(64 * (noise + 0.5 * y[:, None])) / 64, y


def frame(X):
    return pd.DataFrame(X, columns=list("abc"))


def answer(fit, X):
    return getattr(fit, "predict_proba", fit.decision_function)(X)


def refitted(model, X, y):
    return answer(clone(model).fit(X, y), X)


@pytest.mark.slow
@each(UNIT_FREE)
@seeded
@given(
    seed=seeds,
    shift=st.sampled_from([(1.7e9, 0, 0), (1.7e9, -1.7e9, 3), (0, 0, 0)]),
    scale=st.tuples(*[st.sampled_from([1e-9, 1e9, 1.0])] * 3) | st.just((1e-20,) * 3),
)
def test_units_and_origin_do_not_matter(model, classes, seed, shift, scale):
    X, y = sample(seed, classes)
    moved = refitted(model, (X + shift) * scale, y)
    np.testing.assert_allclose(moved, refitted(model, X, y), atol=1e-5)


@pytest.mark.slow
@each(UNIT_FREE)
@seeded
@given(seed=seeds)
def test_whole_weights_repeat_or_drop_rows_in_any_order(model, classes, seed):
    X, y = sample(seed, classes)
    rng = np.random.default_rng(seed)
    weights = rng.integers(4, size=len(y))
    rows = rng.permutation(np.arange(len(y)).repeat(weights))
    weighted, repeated = clone(model).fit(X, y, weights), clone(model).fit(X[rows], y[rows])
    np.testing.assert_allclose(answer(weighted, X), answer(repeated, X), atol=1e-6)
    if hasattr(repeated, "log_evidence_"):
        assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_, abs=1e-6)


@pytest.mark.parametrize(
    "family", ["poisson", "geometric", "categorical", "exponential", "lognormal", "gamma"]
)
@seeded
@given(seed=seeds)
def test_whole_weights_repeat_rows_in_other_families(family, seed):
    rng, y = np.random.default_rng(seed), np.arange(60) % 3
    X, weights = 1 + rng.poisson(1 + y[:, None], (60, 2)), rng.integers(4, size=60)
    kept = X.repeat(weights, axis=0)
    weighted = bl.NaiveBayes(family=family).fit(X, y, weights)
    repeated = bl.NaiveBayes(family=family).fit(kept, y.repeat(weights))
    np.testing.assert_allclose(answer(weighted, kept), answer(repeated, kept), atol=1e-6)
    assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_, abs=1e-6)


@pytest.mark.slow
@each(EVERY)
@seeded
@given(
    seed=seeds,
    dtype=st.sampled_from([np.float32, np.int16, np.int64, np.float64]),
    order=st.sampled_from("FC"),
)
def test_any_storage_gives_the_float64_result(model, classes, seed, dtype, order):
    X, y = sample(seed, classes)
    stored = np.array(64 * X, dtype, order=order)
    stored.flags.writeable = y.flags.writeable = False
    np.testing.assert_allclose(refitted(model, stored, y), refitted(model, 64 * X, y), atol=1e-9)


@each(UNIT_FREE)
def test_a_column_that_varies_by_rounding_alone_is_constant(model, classes):
    X, y = sample(0, classes)
    price = np.where(X[:, 0] > 0, 19.99, np.nextafter(19.99, 20))
    with pytest.warns(UserWarning, match="'price'"):
        found = refitted(model, frame(X).assign(price=price), y)
    np.testing.assert_allclose(found, refitted(model, X, y), atol=1e-7)


@pytest.mark.slow
@each(UNIT_FREE)
@seeded
@given(seed=seeds, place=st.integers(0, 3), value=st.sampled_from([19.99, 0.1, 1.7e9, 0.0]))
def test_a_constant_column_is_left_out_by_name(model, classes, seed, place, value):
    X, y = sample(seed, classes)
    table = frame(X)
    table.insert(place, "price", value)
    with pytest.warns(UserWarning, match="'price'"):
        found = refitted(model, table, y)
    np.testing.assert_allclose(found, refitted(model, X, y), atol=1e-7)


@pytest.mark.slow
@each(EVERY)
@settings(seeded, max_examples=2)
@given(seed=seeds)
def test_labels_are_only_names(model, classes, seed):
    X, y = sample(seed, 2)
    expected = refitted(model, X, y)
    for labels in (
        y == 1,
        y + 1,
        2 * y - 1,
        np.array(["no", "yes"])[y].tolist(),
        pd.Series(pd.Categorical.from_codes(2 - 2 * y, ["yes", "unused", "no"])),
    ):
        fit = clone(model).fit(X, labels)
        assert fit.classes_.tolist() == sorted(set(labels))
        np.testing.assert_array_equal(answer(fit, X), expected)


@each(EVERY)
def test_columns_are_matched_by_name_and_may_be_boolean(model, classes):
    X, y = sample(0, classes)
    table = frame(X).assign(d=np.arange(60) % 5 == 0)
    before = table.copy()
    fit = clone(model).fit(table, y)
    np.testing.assert_array_equal(answer(fit, table.iloc[:, ::-1]), answer(fit, table))
    pd.testing.assert_frame_equal(table, before)
    with pytest.raises(ValueError, match=r"lacks columns.*'b'"):
        fit.predict(table.drop(columns="b"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The Laplace fit of")
@each(BAYESIAN)
@settings(seeded, max_examples=2)
@given(seed=seeds)
def test_degenerate_designs_give_finite_fits(model, classes, seed):
    X, y = sample(seed, classes)
    wide = np.random.default_rng(seed).standard_normal((6, 8))
    for columns, labels in ((X[:, [0, 0, 1]], y), (wide, y[:6]), (X + 100 * y[:, None], y)):
        fit = clone(model).fit(columns, labels)
        assert np.isfinite([fit.log_evidence_, *fit.posterior_.mean]).all()
        assert np.isfinite(fit.predict_log_proba(columns)).all()


@pytest.mark.slow
@each([case for case in EVERY if hasattr(case[0], "predict_proba")])
@seeded
@given(seed=seeds, row=st.tuples(*[st.sampled_from([1e6, -1e6, 0])] * 3))
def test_one_far_row_gets_valid_probabilities(model, classes, seed, row):
    (proba,) = clone(model).fit(*sample(seed, classes)).predict_proba([row])
    assert (proba >= 0).all()
    assert proba.sum() == pytest.approx(1, abs=1e-12)


@each(EVERY)
def test_bad_data_is_refused_with_cause_and_place(model, classes):
    X, y = sample(0, classes)

    def with_cell(value):
        table = frame(X.copy())
        table.loc[7, "b"] = value
        return table

    cases = [
        ((X, np.where(np.arange(60) == 4, np.nan, y)), "missing labels.*row 4"),
        ((X, np.ones(60)), "only one class"),
        ((X[:0], y[:0]), "no rows"),
        ((with_cell(np.inf), y), "infinity in column 'b', row 7"),
    ]
    if not isinstance(model, bl.NaiveBayes):
        cases.append(((with_cell(np.nan), y), r"\(NaN\) in column 'b', row 7"))
    if not isinstance(model, bl.Perceptron):
        cases.append(((X, y, [1, -1] * 30), "not negative, but row 1"))
    for arguments, message in cases:
        with pytest.raises(ValueError, match=message):
            clone(model).fit(*arguments)
    with pytest.raises(ValueError, match="infinity in column 'b', row 7"):
        clone(model).fit(frame(X), y).predict(with_cell(np.inf))
