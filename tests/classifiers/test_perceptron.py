import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from bayeslin.classifiers import perceptron


def separable(seed, rows=200, margin=0.05):
    """Rows that a known unit vector separates by at least `margin`."""
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(rows, 3)), rng.normal(size=4) * [0.2, 1, 1, 1]
    distance = (weights[0] + X @ weights[1:]) / np.linalg.norm(weights)
    return X[abs(distance) > margin], distance[abs(distance) > margin] > 0


def overlapping(rows=150):
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.5
    return rng.normal(size=(rows, 2)) + y[:, None], y


def mistakes(history, X, y):
    return ((history[:, :1] + history[:, 1:] @ X.T) * np.where(y, 1, -1) <= 0).sum(axis=1)


@pytest.mark.parametrize("seed", range(8))
def test_the_mistake_bound_holds(seed):
    X, y = separable(seed, margin=0.3)
    fitted = bl.Perceptron().fit(X, y)
    assert fitted.converged_
    assert_array_equal(fitted.predict(X), y)
    assert fitted.n_updates_ <= (1 + (X**2).sum(axis=1).max()) / 0.3**2


def test_the_weights_are_scikit_learns():
    X, y = separable(0)
    fitted = bl.Perceptron(learning_rate=0.3).fit(X, y)
    peer = linear_model.Perceptron(eta0=0.3, shuffle=False, tol=None).fit(X, y)
    assert_allclose(fitted.coef_, peer.coef_)
    assert_allclose(fitted.intercept_, peer.intercept_, atol=1e-12)


def test_the_history_is_the_books_loop():
    X, y = separable(1)
    signed = np.column_stack([np.ones(len(X)), X]) * np.where(y, 1, -1)[:, None]
    history, rows = [np.zeros(4)], []
    while (signed @ history[-1] <= 0).any():
        for row, step in enumerate(signed):
            if step @ history[-1] <= 0:
                history.append(history[-1] + 0.5 * step)
                rows.append(row)
    fitted = bl.Perceptron(learning_rate=0.5).fit(X, y)
    assert_allclose(fitted.history_, history)
    assert fitted.updated_rows_.tolist() == rows
    assert fitted.n_updates_ == len(rows)


def test_separation_in_the_last_epoch_counts():
    X, y = separable(2)
    needed = bl.Perceptron().fit(X, y).n_iter_
    assert bl.Perceptron(max_epochs=needed).fit(X, y).converged_
    with pytest.warns(ConvergenceWarning):
        assert not bl.Perceptron(max_epochs=needed - 1).fit(X, y).converged_


def test_on_overlapping_classes_it_says_so_and_keeps_the_best_weights():
    X, y = overlapping()
    with pytest.warns(ConvergenceWarning, match="not linearly separable"):
        fitted = bl.Perceptron(max_epochs=30).fit(X, y)
    seen = mistakes(fitted.history_, X, y)
    assert (fitted.converged_, fitted.n_iter_) == (False, 30)
    assert (fitted.predict(X) != y).sum() == seen.min() < seen[-1]


def test_a_large_table_keeps_nearly_the_best_weights():
    X, y = overlapping(2500)
    with pytest.warns(ConvergenceWarning):
        fitted = bl.Perceptron(max_epochs=2).fit(X, y)
    assert (fitted.predict(X) != y).sum() <= np.quantile(mistakes(fitted.history_, X, y), 0.01)


def test_wdbc_is_separable_by_too_thin_a_margin():
    with pytest.warns(ConvergenceWarning, match="are linearly separable.*Standardise"):
        bl.Perceptron(max_epochs=5).fit(*bl.datasets.load("wdbc"))


def test_rows_that_tie_on_the_boundary_are_not_separable():
    with pytest.warns(ConvergenceWarning, match="not linearly separable"):
        bl.Perceptron(max_epochs=5).fit([[-1], [0], [0], [1]], [0, 0, 1, 1])


def test_a_full_history_stops_growing_and_the_fit_goes_on(monkeypatch):
    X, y = separable(0)
    whole = bl.Perceptron().fit(X, y)
    monkeypatch.setattr(perceptron, "HISTORY_CELLS", 40)
    cut = bl.Perceptron().fit(X, y)
    assert_array_equal(cut.history_, whole.history_[:11])
    assert_array_equal(cut.coef_, whole.coef_)
    assert cut.n_updates_ == whole.n_updates_ > 10


@pytest.mark.parametrize(
    "settings", [{"learning_rate": 0}, {"learning_rate": np.nan}, {"max_epochs": 0.5}], ids=str
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        bl.Perceptron(**settings).fit(*separable(0))


def test_three_classes_point_to_the_wrappers():
    with pytest.raises(ValueError, match="OneVsRest"):
        bl.Perceptron().fit(*bl.datasets.load("iris"))
