import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, log_loss

import bayeslin as bl
from bayeslin.comparison.scores import calibration, scores
from tests.resampled import compare, simulated


def by_label(result):
    return {(record.label, p): score for (record, p), score in scores(result).items()}


@pytest.mark.slow
@pytest.mark.parametrize("species", [["Adelie", "Chinstrap"], ["Adelie", "Chinstrap", "Gentoo"]])
def test_scores_match_scikit_learn(species):
    X, y = bl.datasets.load("penguins")
    X, y = X.loc[y.isin(species), ["bill_length_mm"]], y[y.isin(species)]
    result = compare(
        bl.LogisticRegression(inference="laplace"), X[::4], y[::4], X_test=X[1::4], y_test=y[1::4]
    )
    found = by_label(result)
    assert list(found) == [*result.predictions.index, ("nuts", "integral")]
    for (method, predictive), score in found.items():
        fit = result.fits[method]
        proba = fit.predict_proba(X[1::4], predictive)
        assert score.log_score == pytest.approx(-log_loss(y[1::4], proba))
        assert score.accuracy == accuracy_score(y[1::4], fit.classes_[proba.argmax(axis=1)])
        assert score.lead == pytest.approx(score.log_score - found["nuts", "integral"].log_score)


def test_accuracy_is_that_of_the_decisions_at_the_threshold():
    X, y = simulated(60, [2.0])
    result = compare(
        bl.LogisticRegression(inference="map"), X, y, X_test=X, y_test=y, threshold=0.1
    )
    p = result.fits["map"].predict_proba(X)[:, 1]
    assert accuracy_score(y, p > 0.1) != accuracy_score(y, p > 0.5)
    assert by_label(result)["map", "plugin"].accuracy == accuracy_score(y, p > 0.1)


def test_a_probability_that_underflows_keeps_its_logarithm():
    X, y = simulated(40, [2.0])
    result = compare(bl.LogisticRegression(inference="map"), X, y, X_test=[[5000.0]], y_test=[0])
    fit = result.fits["map"]
    expected = -(5000 * fit.coef_.item() + fit.intercept_.item())
    assert by_label(result)["map", "plugin"].log_score == pytest.approx(expected)


def test_calibration_matches_scikit_learn():
    rng = np.random.default_rng(0)
    p = rng.random(600)
    labels = (rng.random(600) < p**2).astype(int)
    found = calibration(np.column_stack([1 - p, p]), labels)
    observed, forecast = calibration_curve(labels, p, n_bins=10, strategy="uniform")
    assert found.observed == pytest.approx(observed)
    assert found.forecast == pytest.approx(forecast)
    # The mean of p − p² is 1/6.
    assert found.error == pytest.approx(1 / 6, abs=0.05)


def test_there_are_no_scores_without_test_labels():
    X, y = simulated(40)
    assert scores(compare(bl.LogisticRegression(inference="laplace"), X, y, X_test=X)) == {}
