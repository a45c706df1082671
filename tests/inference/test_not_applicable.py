import numpy as np
import pytest

import bayeslin as bl
from bayeslin import families
from bayeslin.inference.base import NotApplicableError

X, Y = bl.datasets.load("iris")
SETOSA, VERSICOLOR = (np.asarray(Y) == label for label in np.unique(Y)[:2])
T_PRIOR = bl.StudentTPrior(4, 1)


@pytest.mark.parametrize(
    ("estimator", "features", "labels", "cause"),
    [
        (bl.LogisticRegression(inference="variational"), X, Y, "two classes"),
        (bl.LogisticRegression(inference="variational", prior=T_PRIOR), X, SETOSA, "Gaussian"),
        (bl.LogisticRegression(inference="mle"), X, SETOSA, "separated"),
        (bl.LogisticRegression(inference="mle"), np.tile(X, 2), VERSICOLOR, "collinear"),
        (bl.NaiveBayes(family=families.Gamma(), inference="exact"), X, Y, "no exact posterior"),
        (bl.GaussianClassifier(inference="mle"), np.tile(X, 2), Y, "default inference"),
    ],
)
def test_a_method_with_no_answer_says_so_by_its_own_error(estimator, features, labels, cause):
    with pytest.raises(NotApplicableError, match=cause):
        estimator.fit(features, labels)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"inference": "lapalce"}, "Choose from"),
        ({"prior": bl.StudentTPrior(4, [1, 1])}, "entries"),
    ],
)
def test_a_mistake_is_not_taken_for_one(settings, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        bl.LogisticRegression(**settings).fit(X, Y)
    assert not isinstance(raised.value, NotApplicableError)
