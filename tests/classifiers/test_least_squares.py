import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl


def least_squares_scores(X, y):
    phi = np.column_stack([np.ones(len(X)), X])
    return phi @ np.linalg.lstsq(phi, y[:, None] == np.unique(y))[0]


def test_scores_are_the_regression_of_one_of_k_targets():
    X, y = (part.to_numpy() for part in bl.datasets.load("wine"))
    scores = bl.LeastSquaresClassifier().fit(X, y).decision_function(X)
    assert_allclose(scores, least_squares_scores(X, y), atol=1e-10)
    assert_allclose(scores.sum(axis=1), 1)


def test_two_classes_over_many_blocks_give_the_difference_of_scores():
    rng = np.random.default_rng(0)
    y = np.arange(20_000) >= 15_000
    X = rng.normal(size=(20_000, 20)) + y[:, None]
    scores = bl.LeastSquaresClassifier().fit(X, y).decision_function(X)
    assert_allclose(scores, np.diff(least_squares_scores(X, y))[:, 0], atol=1e-10)


def test_a_signal_in_the_gap_between_nearly_equal_columns_is_found():
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    base, signal = rng.normal(size=90), y + rng.normal(size=90)
    X = np.column_stack([base, base + 1e-8 * signal])
    expected = least_squares_scores(np.column_stack([base, signal]), y)
    assert_allclose(bl.LeastSquaresClassifier().fit(X, y).decision_function(X), expected, atol=1e-6)


def test_a_middle_class_is_masked():
    X = np.array([[-5.0], [-4.0], [-0.5], [0.5], [4.0], [5.0]])
    y = [0, 0, 1, 1, 2, 2]
    assert bl.LeastSquaresClassifier().fit(X, y).predict(X).tolist() == [0, 0, 0, 2, 2, 2]


def test_only_constant_columns_are_refused():
    with pytest.raises(ValueError, match="Every column of X is constant"):
        bl.LeastSquaresClassifier().fit(np.full((4, 2), 19.99), [0, 0, 1, 1])
