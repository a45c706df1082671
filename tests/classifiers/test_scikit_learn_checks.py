"""Every public classifier, with its defaults, under scikit-learn's own checks."""

import warnings

import numpy as np
import pytest
from sklearn.base import ClassifierMixin
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeslin as bl

COMMITTEES = bl.OneVsRest, bl.OneVsOne
DEFAULTS = [
    kind(bl.LogisticRegression()) if kind in COMMITTEES else kind()
    for kind in (getattr(bl, name) for name in bl.__all__ if name[0].isupper())
    if issubclass(kind, ClassifierMixin)
]

# The checks' tables have classes that do not overlap, or labels that are noise. Each of these
# warnings says so, rightly. Any other fails the check.
EXPECTED_WARNINGS = {
    bl.Perceptron: "The perceptron did not converge",
    bl.GaussianProcessClassifier: "The search ended at",
}


def refusals(estimator):
    is_ordinal = isinstance(estimator, bl.OrdinalRegression)
    return {"check_classifiers_classes": "Words with no order are refused."} if is_ordinal else {}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Constant columns", "ignore:These columns are constant")
@parametrize_with_checks(DEFAULTS, expected_failed_checks=refusals)
def test_the_defaults_pass(estimator, check):
    if expected := EXPECTED_WARNINGS.get(type(estimator)):
        warnings.filterwarnings("ignore", expected)
    check(estimator)


@pytest.mark.slow
def test_where_the_default_samples_weights_give_the_draws_of_repeats():
    rng = np.random.default_rng(0)
    X, y, counts = rng.random((12, 30)), np.arange(12) % 2, rng.integers(1, 4, 12)
    rows = rng.permutation(np.repeat(np.arange(12), counts))
    weighted = bl.LogisticRegression(prior="weak").fit(X, y, counts)
    repeated = bl.LogisticRegression(prior="weak").fit(X[rows], y[rows])
    assert repeated.inference_ in ("importance", "nuts")
    np.testing.assert_array_equal(weighted.predict_proba(X), repeated.predict_proba(X))


@pytest.mark.slow
def test_a_fit_that_sampled_merged_rows_knows_them_as_they_were_given():
    # The distinct rows are fewer than the columns, and the repeated ones more.
    rows = np.arange(36) % 12
    X, y = np.random.default_rng(0).random((12, 30))[rows], rows % 2
    fit = bl.LogisticRegression(prior="weak").fit(X, y)
    assert fit.inference_ in ("importance", "nuts")
    assert fit.to_arviz(X, y)["log_likelihood"]["y"].shape[-1] == 36
    with pytest.raises(ValueError, match="These differ"):
        fit.to_arviz(X[:12], y[:12])
