import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import bayeslin as bl

FRAME, LABELS = bl.datasets.load("penguins")
X, y = FRAME.to_numpy()[:, :2], LABELS.to_numpy()
POINTS = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), size=(4000, 2))
MEMBER = bl.FisherDiscriminant()


def score(rows, positive):
    return bl.FisherDiscriminant().fit(X[rows], y[rows] == positive).decision_function(POINTS)


@pytest.mark.parametrize(
    "member", [MEMBER, bl.ProbitRegression(inference="laplace"), GaussianNB()], ids=repr
)
@pytest.mark.parametrize("name", ["OneVsRest", "OneVsOne"])
def test_predictions_are_scikit_learns(name, member):
    peer = {"OneVsRest": OneVsRestClassifier, "OneVsOne": OneVsOneClassifier}[name]
    fitted = getattr(bl, name)(member).fit(X, y)
    assert_array_equal(fitted.predict(POINTS), peer(member).fit(X, y).predict(POINTS))
    assert_array_equal(
        fitted.predict(POINTS), fitted.classes_[fitted.decision_function(POINTS).argmax(axis=1)]
    )


def test_one_versus_rest_is_ambiguous_unless_one_class_claims_the_row():
    claims = sum(score(..., label) > 0 for label in np.unique(y))
    assert {0, 1, 2} <= set(claims)
    assert_array_equal(bl.OneVsRest(MEMBER).fit(X, y).ambiguous(POINTS), claims != 1)


def test_a_reference_class_takes_what_no_other_claims():
    adelie, gentoo = score(..., "Adelie"), score(..., "Gentoo")
    fitted = bl.OneVsRest(MEMBER, reference="Chinstrap").fit(X, y)
    claimed = np.where(adelie > gentoo, "Adelie", "Gentoo")
    assert len(fitted.estimators_) == 2
    assert_array_equal(fitted.ambiguous(POINTS), (adelie > 0) & (gentoo > 0))
    assert_array_equal(
        fitted.predict(POINTS), np.where((adelie > 0) | (gentoo > 0), claimed, "Chinstrap")
    )


def test_one_versus_one_is_ambiguous_where_the_votes_go_round_in_a_circle():
    a, b, c = np.unique(y)
    ab, bc, ca = score(y != c, a), score(y != a, b), score(y != b, c)
    circle = ((ab > 0) == (bc > 0)) & ((bc > 0) == (ca > 0))
    fitted = bl.OneVsOne(MEMBER).fit(X, y)
    assert circle.any()
    assert_array_equal(fitted.ambiguous(POINTS), circle)
    by_sum = fitted.classes_[np.argmax([ab - ca, bc - ab, ca - bc], axis=0)]
    assert_array_equal(fitted.predict(POINTS[circle]), by_sum[circle])


@pytest.mark.parametrize(
    "wrapper", [bl.OneVsRest(MEMBER), bl.OneVsRest(MEMBER, reference=True), bl.OneVsOne(MEMBER)]
)
def test_two_classes_are_the_classifier_itself(wrapper):
    wrapper.fit(X, y == "Adelie")
    assert_allclose(wrapper.decision_function(POINTS), score(..., "Adelie"))
    assert not wrapper.ambiguous(POINTS).any()


def test_a_pair_abstains_on_a_category_that_only_other_classes_show():
    island = np.where(y == "Adelie", "Torgersen", np.resize(["Biscoe", "Dream"], len(y)))
    frame = FRAME.assign(island=island)
    fitted = bl.OneVsOne(bl.LogisticRegression()).fit(frame, y)
    assert_array_equal(fitted.decision_function(frame[:1]).round(), [[2, 0, 0]])
    assert fitted.score(frame, y) > 0.98
    with pytest.raises(ValueError, match=r"'island'.*'Atlantis'"):
        fitted.predict(frame.assign(island="Atlantis"))


@pytest.mark.parametrize("wrapper", [bl.OneVsRest, bl.OneVsOne])
def test_a_wrapped_pipeline_judges_the_cells_itself(wrapper):
    holed = FRAME.mask(np.eye(*FRAME.shape, dtype=bool))
    fitted = wrapper(make_pipeline(SimpleImputer(), MEMBER)).fit(holed, y)
    assert fitted.score(holed.iloc[:, ::-1], y) > 0.95


def test_the_member_can_be_tuned():
    wrapper = bl.OneVsOne(make_pipeline(bl.GaussianBasis(), MEMBER))
    search = GridSearchCV(wrapper, {"estimator__gaussianbasis__centres": [1, 8]}, cv=2)
    assert search.fit(pd.DataFrame(X), y).best_params_ == {"estimator__gaussianbasis__centres": 8}


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"reference='Emperor' is not a class.*'Adelie'"):
        bl.OneVsRest(MEMBER, reference="Emperor").fit(X, y)
    with pytest.raises(ValueError, match=r"Perceptron\.fit takes no sample_weight"):
        bl.OneVsOne(bl.Perceptron()).fit(X, y, sample_weight=np.ones(len(y)))
    with pytest.raises(ValueError, match="needs a classifier"):
        bl.OneVsOne(bl.Perceptron).fit(X, y)


def test_a_members_error_says_which_classes_it_had():
    with pytest.raises(ValueError, match="In the fit of 'Gentoo' and 'Adelie'"):
        bl.OneVsOne(bl.LogisticRegression(inference="mle")).fit(X, y)


@pytest.mark.parametrize("committee", [bl.OneVsRest, bl.OneVsOne])
def test_sparse_input_is_refused_in_the_committees_own_name(committee):
    model = committee(bl.LogisticRegression())
    words = f"X is sparse, and {committee.__name__} needs a dense array.*whatever classifier"
    with pytest.raises(ValueError, match=words):
        model.fit(sparse.csr_array(X), y)
    with pytest.raises(ValueError, match=words):
        model.fit(X, y).predict(sparse.csr_array(X))


@pytest.mark.parametrize("committee", [bl.OneVsRest, bl.OneVsOne])
def test_members_with_group_terms_get_their_groups(committee):
    table = pd.DataFrame({"x": X[:, 0], "g": np.arange(len(X)) % 5, "c": ["a", "b"] * 171})
    member = bl.LogisticRegression(formula="x + c + (1 | g)", inference="laplace")
    two = y == "Adelie"
    found = committee(member).fit(table, two).decision_function(table)
    assert_allclose(found, member.fit(table, two).decision_function(table))
