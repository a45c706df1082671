"""Every public classifier, with its defaults, under scikit-learn's own checks."""

import numpy as np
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
    on_weights = "sample_weight_equivalence" in check.func.__name__
    # Weights must match repeats to 1e-7, which two runs of NUTS cannot. A process would compile and
    # run it for each of some 25 separable tables. So there "auto" ends at importance sampling.
    if on_weights or isinstance(estimator, bl.GaussianProcessClassifier):
        monkeypatch.setattr(assessments, "_NUTS_POINTS", np.inf)
    # A committee's members sample by a proposal that only distinct rows have. See the next test.
    if on_weights and isinstance(estimator, COMMITTEES):
        monkeypatch.setattr(assessments, "_BUDGET", 0)
    check(estimator)


@pytest.mark.slow
def test_where_the_default_samples_weights_match_repeats_within_the_sampling_error():
    rng = np.random.default_rng(0)
    X, y, counts = rng.random((12, 30)), np.arange(12) % 2, rng.integers(1, 4, 12)
    weighted = bl.LogisticRegression(prior="weak").fit(X, y, counts)
    repeated = bl.LogisticRegression(prior="weak").fit(X.repeat(counts, 0), y.repeat(counts))
    assert {weighted.inference_, repeated.inference_} <= {"importance", "nuts"}
    (one, error, _), (other, its_error, _) = (
        fit._predictor.average_over_draws(X) for fit in (weighted, repeated)
    )
    assert (abs(one - other) < 4 * np.hypot(error, its_error)).all()
