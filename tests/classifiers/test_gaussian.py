import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as Quadratic
from sklearn.naive_bayes import GaussianNB

import bayeslin as bl

X, Y = (table.to_numpy() for table in bl.datasets.load("penguins"))


def mle(covariance, **settings):
    return bl.GaussianClassifier(covariance=covariance, inference="mle", **settings)


@pytest.mark.parametrize("rows", [slice(None), Y != "Gentoo"], ids=["three", "two"])
def test_shared_mle_is_lda(rows):
    ours = mle("shared").fit(X[rows], Y[rows])
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(X[rows], Y[rows])
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-8)
    assert_allclose(ours.coef_, peer.coef_, rtol=1e-7)
    assert_allclose(ours.intercept_, peer.intercept_, rtol=1e-7)
    assert_allclose(ours.means_, peer.means_)
    assert_allclose(ours.covariances_[-1], peer.covariance_)


def test_separate_mle_is_qda():
    ours, peer = mle("separate").fit(X, Y), Quadratic().fit(X, Y)
    for k, label in enumerate(ours.classes_):
        own = np.cov(X[label == Y].T, ddof=0)
        assert_allclose(ours.covariances_[k], own)
        # scikit-learn's divisor has been n − 1 in some versions, and n in others.
        peer.scalings_[k] *= np.trace(own) / peer.scalings_[k].sum()
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-9)
    assert not hasattr(ours, "coef_")


def test_diagonal_mle_is_gaussian_naive_bayes():
    ours, peer = mle("diagonal").fit(X, Y), GaussianNB(var_smoothing=0).fit(X, Y)
    assert_allclose(ours.predict_joint_log_proba(X), peer.predict_joint_log_proba(X))
    assert_allclose(np.einsum("kjj->kj", ours.covariances_), peer.var_)
    assert_allclose(ours.means_, peer.theta_)


def test_the_boundary_keeps_its_digits_beside_a_timestamp():
    moved, labels = X + np.array([0, 0, 1.7e9, 0]), Y == "Adelie"
    fit = bl.GaussianClassifier(predictive="plugin").fit(moved, labels)
    assert_allclose(moved @ fit.coef_[0] + fit.intercept_, fit.decision_function(moved), atol=1e-6)


@pytest.mark.parametrize(
    ("covariance", "values", "labels", "message"),
    [
        ("shared", X[::70], Y[::70], "X has 5 of the . rows that 4 columns need"),
        ("separate", X, np.append(Y[:-1], "Emperor"), "Class 'Emperor' has 1 of the 5 rows"),
        ("diagonal", X, np.append(Y[:-1], "Emperor"), "'x0' in class 'Emperor' is constant"),
        ("shared", np.c_[X, Y == "Gentoo"], Y, "'x4' is constant within each class"),
        ("separate", np.c_[X, X[:, 0]], Y, "'x4' follows .* class 'Adelie'"),
        ("separate", np.where(Y == "Gentoo", 19.99, X.T).T, Y, "'x0' is constant within class 'Ge"),
        ("shared", np.c_[X, X[:, 0] - 0.3 * X[:, 3]], Y, "'x4' follows from earlier columns"),
    ],
)
def test_mle_names_why_it_has_no_maximum(covariance, values, labels, message):
    with pytest.raises(ValueError, match=message):
        mle(covariance).fit(values, labels)


@pytest.mark.parametrize("covariance", ["shared", "separate", "diagonal"])
def test_the_default_prior_is_the_documented_one(covariance):
    df = 3 if covariance == "diagonal" else 4 + 2
    prior = bl.NormalInverseWishart(X.mean(axis=0), 0.01, df, X.var(axis=0) / 10)
    fits = [
        bl.GaussianClassifier(covariance=covariance, prior=p).fit(X, Y) for p in ("auto", prior)
    ]
    assert fits[0].log_evidence_ == pytest.approx(fits[1].log_evidence_, rel=1e-12)


def test_a_left_out_column_takes_its_part_of_the_prior_with_it():
    full = bl.GaussianClassifier(prior=bl.NormalInverseWishart([0, 40, 17], 1, 5, [7, 9, 2]))
    with pytest.warns(UserWarning, match="left out: 'x0'"):
        full.fit(np.c_[np.ones(len(X)), X[:, :2]], Y)
    marginal = bl.GaussianClassifier(prior=bl.NormalInverseWishart([40, 17], 1, 4, [9, 2]))
    assert full.log_evidence_ == pytest.approx(marginal.fit(X[:, :2], Y).log_evidence_)


def test_laplaces_error_shrinks_with_the_rows():
    def error(weight):
        exact, laplace = (
            bl.GaussianClassifier(covariance="separate", inference=i).fit(X, Y, weight).posterior_
            for i in ("exact", "laplace")
        )
        assert list(exact.names) == list(laplace.names)
        return np.abs((laplace.mean - exact.mean) / exact.sd).max()

    assert error(100) == pytest.approx(error(1) / 10, rel=0.2)


@pytest.mark.parametrize("covariance", ["shared", "separate"])
def test_samples_follow_the_student_t_predictive(covariance):
    prior = bl.NormalInverseWishart(0, 1, 3, 1)
    values, labels = np.array([[0.0, 1], [2, 0], [5, 5], [6, 3]]), [0, 0, 1, 1]
    fit = bl.GaussianClassifier(covariance=covariance, prior=prior).fit(values, labels)
    drawn, classes = fit.sample(8000, random_state=0)
    # In the first column the classes add 8/3 and 62/3 to the prior's scale.
    df, scale = (6, 1 + 8 / 3 + 62 / 3) if covariance == "shared" else (4, 1 + 8 / 3)
    t = stats.t(df, 2 / 3, np.sqrt(scale * (4 / 3) / df))
    assert stats.kstest(drawn[classes == 0, 0], t.cdf).pvalue > 0.001


def test_a_covariance_too_large_for_memory_is_refused():
    wide, labels = np.random.default_rng(0).normal(size=(4, 50_000)), [0, 0, 1, 1]
    with pytest.raises(ValueError, match=r"limit of 100,000,000 .* covariance='diagonal'"):
        bl.GaussianClassifier().fit(wide, labels)
    with pytest.raises(ValueError, match=r"Laplace approximation's covariance .* limit"):
        bl.GaussianClassifier(inference="laplace").fit(wide[:, :200], labels)
    assert bl.GaussianClassifier(covariance="diagonal").fit(wide, labels).score(wide, labels) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"covariance": "full"}, "Choose from 'shared', 'separate', 'diagonal'"),
        ({"inference": "ep"}, "Choose from 'exact', 'mle', 'laplace', 'nuts'"),
        ({"predictive": "probit"}, "Choose from 'auto', 'plugin', 'integral'"),
        ({"prior": "evidence"}, "'auto' or a NormalInverseWishart"),
        ({"prior": bl.NormalInverseWishart(0, 1, 3, 1)}, "df must be above 3"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        bl.GaussianClassifier(**settings).fit(X, Y)
