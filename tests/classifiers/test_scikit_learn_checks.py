"""Every public classifier, with its defaults, under scikit-learn's own checks."""

import pytest
from sklearn.base import ClassifierMixin
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeslin as bl
from bayeslin.inference import assessments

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
def test_the_defaults_pass(estimator, check, monkeypatch):
    # Here "auto" stops at its closest closed form. Weights must match repeats to 1e-7, which two
    # runs of a sampler cannot, and a process would run NUTS on each of the many separable tables.
    is_process = isinstance(estimator, bl.GaussianProcessClassifier)
    if is_process or "sample_weight_equivalence" in check.func.__name__:
        monkeypatch.setattr(assessments, "_BUDGET", 0)
    check(estimator)
