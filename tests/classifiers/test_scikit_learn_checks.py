"""Every public classifier, with its defaults, under scikit-learn's own checks."""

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


def refusals(estimator):
    is_ordinal = isinstance(estimator, bl.OrdinalRegression)
    return {"check_classifiers_classes": "Words with no order are refused."} if is_ordinal else {}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Constant columns", "ignore:These columns are constant")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(DEFAULTS, expected_failed_checks=refusals)
def test_the_defaults_pass(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_where_the_default_samples_weights_give_the_draws_of_repeats():
    # The distinct rows are fewer than the columns, and the repeated ones more.
    rng = np.random.default_rng(0)
    X, y, counts = rng.random((12, 30)), np.arange(12) % 2, rng.integers(2, 5, 12)
    rows = rng.permutation(np.repeat(np.arange(12), counts))
    weighted = bl.LogisticRegression(prior="weak").fit(X, y, counts)
    repeated = bl.LogisticRegression(prior="weak").fit(X[rows], y[rows])
    assert repeated.inference_ in ("importance", "nuts")
    np.testing.assert_array_equal(weighted.predict_proba(X), repeated.predict_proba(X))
    # The fit still knows the rows as they were given.
    assert repeated.to_arviz(X[rows], y[rows])["log_likelihood"]["y"].shape[-1] == len(rows)
