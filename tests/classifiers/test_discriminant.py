"""What holds for every classifier without a likelihood, on the tables that users bring."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeslin as bl

UNIT_FREE = [
    bl.LeastSquaresClassifier(),
    bl.FisherDiscriminant(),
    bl.OneVsRest(bl.LeastSquaresClassifier()),
    bl.OneVsOne(bl.FisherDiscriminant()),
]
ALL = [*UNIT_FREE, bl.Perceptron(max_epochs=20)]
unit_free = pytest.mark.parametrize("estimator", UNIT_FREE, ids=repr)
every = pytest.mark.parametrize("estimator", ALL, ids=repr)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def data(classes=3):
    rng = np.random.default_rng(0)
    y = np.arange(60) % classes
    return rng.normal(size=(60, 3)) + np.eye(3)[y], y


def scores(estimator, X, y, **weights):
    return clone(estimator).fit(X, y, **weights).decision_function(X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Constant columns")
@parametrize_with_checks(UNIT_FREE[2:])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@unit_free
@pytest.mark.parametrize(
    ("scale", "shift"), [(1, [1.7e9, 0, 0]), ([1e9, 1e-9, 1], 0), (1e-12, 0)], ids=str
)
def test_units_and_origins_change_no_score(estimator, scale, shift):
    X, y = data()
    assert_allclose(scores(estimator, X * scale + shift, y), scores(estimator, X, y), atol=1e-5)


@unit_free
@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_a_repeated_column_changes_no_score(estimator, shift):
    X, y = data()
    repeated = np.column_stack([X, X[:, 0] + shift, X[:, 1] - 2 * X[:, 2]])
    assert_allclose(scores(estimator, repeated, y), scores(estimator, X, y), atol=1e-5)


@unit_free
def test_a_constant_column_is_left_out_by_name(estimator):
    X, y = data()
    with pytest.warns(UserWarning, match="left out: 'price'"):
        found = scores(estimator, pd.DataFrame(X).assign(price=19.99), y)
    assert_allclose(found, scores(estimator, X, y), atol=1e-12)


@unit_free
def test_weights_repeat_and_drop_rows(estimator):
    X, y = data()
    weights = np.arange(60) % 4
    y[0] = 7  # Its weight is zero, so this is no class.
    weighted = clone(estimator).fit(X, y, sample_weight=weights)
    repeated = clone(estimator).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_array_equal(weighted.classes_, [0, 1, 2])
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-11)


@unit_free
def test_more_columns_than_rows_fit_every_row(estimator):
    X, y = np.random.default_rng(1).normal(size=(12, 40)), np.arange(12) % 3
    fitted = clone(estimator).fit(X, y)
    assert np.isfinite(fitted.decision_function(X + 1e6)).all()
    assert_array_equal(fitted.predict(X), y)


@every
@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool, float])
def test_any_dtype_and_layout_gives_the_float64_result(estimator, dtype):
    X, y = data(2)
    given = np.asfortranarray(X > 0 if dtype is bool else 30 * X, dtype=dtype)
    given.flags.writeable = False
    expected = scores(estimator, np.array(given, dtype=float, order="C"), y)
    assert_allclose(scores(estimator, given, y), expected, atol=1e-10)


@every
@pytest.mark.parametrize("pair", [(False, True), (1, 2), (-1, 1), ("no", "yes")], ids=str)
@pytest.mark.parametrize("categorical", [False, True])
def test_labels_are_only_names(estimator, pair, categorical):
    X, y = data(2)
    labels = pd.Series(np.array(pair)[y])
    if categorical:
        labels = labels.astype("category").cat.add_categories("unused")
    fitted = clone(estimator).fit(X, labels)
    expected = scores(estimator, X, y)
    assert_allclose(fitted.decision_function(X), expected)
    assert_array_equal(fitted.predict(X), np.where(expected > 0, pair[1], pair[0]))


@every
def test_columns_are_matched_by_name(estimator):
    X, y = data(2)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "flag": X[:, 2] > 0})
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(frame, y)))
    expected = scores(estimator, frame.to_numpy(float), y)
    shuffled = frame.assign(note="extra")[["flag", "note", "b", "a"]]
    assert_allclose(fitted.decision_function(shuffled), expected, atol=1e-12)
    assert_allclose(fitted.decision_function(shuffled[:1]), expected[:1], atol=1e-12)
    with pytest.raises(ValueError, match=r"lacks columns.*'b'"):
        fitted.predict(frame.drop(columns="b"))


@every
def test_bad_input_is_named(estimator):
    X, y = data(2)
    holed = X.copy()
    holed[41, 2] = np.nan
    for table, labels, message in [
        (holed, y, "NaN.*'x2', row 41"),
        (np.nan_to_num(holed, nan=np.inf), y, "infinity.*'x2', row 41"),
        (X, np.where(np.arange(60) == 7, np.nan, y), "missing labels.*row 7"),
        (X, 0 * y, "one class"),
        (X[:0], y[:0], "no rows"),
        (pd.DataFrame(X).assign(town=["a", "b"] * 30), y, "categories: 'town'"),
    ]:
        with pytest.raises(ValueError, match=message):
            clone(estimator).fit(table, labels)


@every
def test_no_probabilities_are_pretended(estimator):
    assert not hasattr(estimator, "predict_proba")
    assert hasattr(getattr(bl, estimator.__bayeslin_nearest__), "predict_proba")


@pytest.mark.parametrize("estimator", [*UNIT_FREE[:2], ALL[-1]], ids=repr)
def test_coefficients_are_in_the_users_units(estimator):
    X, y = data(2)
    X = X * [1, 50, 0.1] + 7
    fitted = clone(estimator).fit(X, y)
    assert_allclose((X @ fitted.coef_.T + fitted.intercept_)[:, 0], fitted.decision_function(X))
