import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, MultinomialNB

import bayeslin as bl
from tests.generative.families.cases import mixed

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1, 2, 3], [300, 150, 90, 60])
COUNTS = RNG.binomial(2, RNG.uniform(0.3, 0.7, (4, 6))[Y])
TABLE = pd.DataFrame(
    {
        "length": RNG.normal(Y),
        "member": RNG.random(len(Y)) < 0.2 * (Y + 1),
        "colour": np.array(["red", "green", "blue"])[COUNTS[:, 0]],
        "visits": COUNTS[:, 1],
    }
)
PEERS = [
    ("bernoulli", BernoulliNB, COUNTS > 1),
    ("categorical", CategoricalNB, COUNTS),
    ("multinomial", MultinomialNB, COUNTS),
]


@pytest.mark.parametrize(("family", "peer", "X"), PEERS)
def test_mle_is_scikit_learns_without_smoothing(family, peer, X):
    ours = bl.NaiveBayes(family=family, inference="mle").fit(X, Y)
    assert_allclose(ours.predict_proba(X), peer(alpha=0).fit(X, Y).predict_proba(X))


@pytest.mark.parametrize(("family", "peer", "X"), PEERS[:2])
def test_the_exact_predictive_is_add_one_smoothing(family, peer, X):
    smoothed = peer(alpha=1, class_prior=(np.bincount(Y) + 1) / (len(Y) + 4)).fit(X, Y)
    ours = bl.NaiveBayes(family=family).fit(X, Y)
    assert_allclose(ours.predict_joint_log_proba(X), smoothed.predict_joint_log_proba(X))


def test_a_mixed_model_is_the_product_of_its_families():
    X, y, family = mixed()
    shares = np.log((np.bincount(y) + 1) / (len(y) + 3))
    expected = shares + sum(
        bl.NaiveBayes(family=own).fit(X[:, key], y).predict_joint_log_proba(X[:, key]) - shares
        for key, own in family.items()
    )
    assert_allclose(bl.NaiveBayes(family=family).fit(X, y).predict_joint_log_proba(X), expected)


def test_auto_goes_by_type_and_serves_the_columns_not_named():
    fit = bl.NaiveBayes(family={"visits": "poisson"}).fit(TABLE, Y)
    assert list(fit.parameters_) == [
        "rate[visits]",
        "mean[length]",
        "variance[length]",
        "p[member]",
        "p[colour = blue]",
        "p[colour = green]",
        "p[colour = red]",
    ]
    assert "mean[visits]" in bl.NaiveBayes().fit(TABLE, Y).parameters_
    X, y = fit.sample(200, random_state=0)
    assert set(X["colour"]) == set(TABLE["colour"])
    assert X["member"].dtype == bool
    assert fit.score(X, y) > 0.5


@pytest.mark.parametrize(("column", "unseen"), [("colour", "mauve"), ("visits", 7)])
def test_an_unseen_category_is_missing(column, unseen):
    fit = bl.NaiveBayes(family={"visits": "categorical"}).fit(TABLE, Y)
    with pytest.warns(UserWarning, match=f"'{column}' has a category unseen .*{unseen}"):
        found = fit.predict_proba(TABLE.assign(**{column: unseen}))
    without = TABLE.drop(columns=column)
    family = {"visits": "categorical"} if column == "colour" else "auto"
    assert_allclose(found, bl.NaiveBayes(family=family).fit(without, Y).predict_proba(without))


def test_numeric_categories_may_be_any_numbers():
    odd = np.array([-3.5, 10, 1e6])[COUNTS]
    fits = [bl.NaiveBayes(family="categorical").fit(X, Y).predict_proba(X) for X in (odd, COUNTS)]
    assert_allclose(*fits)


def test_empty_and_single_level_columns_are_left_out():
    padded = TABLE.assign(nothing=np.nan, country="NZ")
    with pytest.warns(UserWarning, match="left out: '(nothing|country)'"):
        fit = bl.NaiveBayes().fit(padded, Y)
    assert fit.log_evidence_ == pytest.approx(bl.NaiveBayes().fit(TABLE, Y).log_evidence_)
    assert set(fit.sample(3, 0)[0]["country"]) == {"NZ"}


@pytest.mark.parametrize("family", ["bernoulli", "multinomial", "poisson", "normal", "gamma"])
def test_thousands_of_columns_do_not_underflow(family):
    y = np.repeat([0, 1], 10)
    X = np.random.default_rng(0).random((20, 4000)) ** (1 + 2 * y[:, None])
    X = X if family in ("normal", "gamma") else X > 0.3
    fit = bl.NaiveBayes(family=family, predictive="plugin" if family == "gamma" else "auto")
    with np.errstate(invalid="raise", divide="raise"):
        assert_allclose(fit.fit(X, y).predict_proba(X).sum(axis=1), 1)
        assert -np.inf < fit.predict_log_proba(X).min() < -100
    assert fit.score(X, y) == 1


@pytest.mark.parametrize("family", ["bernoulli", "categorical", "poisson"])
def test_mle_on_the_edge_rules_a_class_out_and_says_so(family):
    X, y = [[0, 1], [0, 0], [1, 0], [0, 0]], ["a", "a", "b", "b"]
    with pytest.warns(UserWarning, match="'x0' in class 'a' never takes"):
        fit = bl.NaiveBayes(family=family, inference="mle").fit(X, y)
    assert_allclose(fit.predict_proba([[1, 0], [1, 1]]), [[0, 1], [0.5, 0.5]], atol=1e-12)
    assert np.isfinite(fit.summary().to_numpy()).all()
    with pytest.raises(ValueError, match="no standard errors"):
        fit.predict_interval(X)


def test_one_prior_goes_to_each_family_of_its_kind():
    prior = bl.families.BetaPrior(3, 8)
    own = bl.NaiveBayes(family={"member": bl.families.Bernoulli(prior=prior)}).fit(TABLE, Y)
    assert bl.NaiveBayes(prior=prior).fit(TABLE, Y).log_evidence_ == pytest.approx(
        own.log_evidence_
    )
    assert abs(own.log_evidence_ - bl.NaiveBayes().fit(TABLE, Y).log_evidence_) > 1


def test_angles_in_degrees_are_called_out():
    degrees = np.random.default_rng(0).uniform(0, 360, (len(Y), 1))
    with pytest.warns(UserWarning, match="radians"):
        bl.NaiveBayes(family="von_mises").fit(degrees, Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"family": "cauchy"}, "no family 'cauchy'.*'von_mises_fisher'"),
        ({"family": "pareto"}, r"families.Pareto\(minimum=...\)"),
        ({"family": {"width": "normal"}}, "column 'width' that X lacks"),
        ({"family": {"visits": "poisson", 3: "normal"}}, "'visits' more than once"),
        ({"family": "normal"}, "'colour' holds the categories"),
        ({"family": {"visits": "multinomial"}}, "two or more columns"),
        ({"prior": bl.families.GammaPrior(1, 1)}, "No family here takes"),
        ({"prior": bl.families.BetaPrior(0, 1)}, "a must be a positive number"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        bl.NaiveBayes(**settings).fit(TABLE, Y)


@pytest.mark.parametrize("value", [0.5, -1, 2.5, -0.5])
def test_a_multinomial_fit_names_a_value_that_is_no_count(value):
    X = np.array([[0.0, 1], [3, 0], [1, 1], [2, value]])
    with pytest.raises(ValueError, match=rf"'x1' is {value}.* in row 3"):
        bl.NaiveBayes(family="multinomial").fit(X, [0, 0, 1, 1])


FLAGS = np.column_stack([TABLE["member"], COUNTS[:, 2] > 1]).astype(float)


@pytest.mark.filterwarnings("ignore:These columns are constant")
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_a_column_of_zeros_and_ones_is_bernoulli_unless_it_is_constant(stored):
    peer = BernoulliNB(class_prior=(np.bincount(Y) + 1) / (len(Y) + 4)).fit(FLAGS, Y)
    X = stored(np.column_stack([FLAGS, 0 * Y, 0 * Y + 1]))
    assert_allclose(bl.NaiveBayes().fit(X, Y).predict_proba(X), peer.predict_proba(FLAGS))


def test_a_rare_flag_that_the_first_batch_lacks_is_bernoulli():
    first = FLAGS[:, 0] == 0
    fit = bl.NaiveBayes().partial_fit(FLAGS[first], Y[first]).partial_fit(FLAGS[~first], Y[~first])
    expected = bl.NaiveBayes(family="bernoulli").fit(FLAGS, Y).predict_proba(FLAGS)
    with pytest.raises(ValueError, match=r"'x1' has a value other than.*: 2\..*family="):
        fit.partial_fit([[0, 2]], [0])
    assert_allclose(fit.predict_proba(FLAGS), expected)


def test_another_value_in_a_column_of_zeros_and_ones_is_predicted_as_missing(tmp_path):
    gappy = np.vstack([[np.nan, 1], FLAGS[1:]])
    bl.NaiveBayes().fit(gappy, Y).save(tmp_path / "fit")
    fit = bl.load(tmp_path / "fit")
    with pytest.warns(UserWarning, match="'x0' has a value other than.*treated as missing"):
        assert_allclose(fit.predict_proba([[3, 1]]), fit.predict_proba([[np.nan, 1]]))
    assert np.isin(fit.sample(20, 0)[0], (0, 1)).all()


def wishart(mean):
    return bl.NormalInverseWishart(mean, 1, 4, 1)


@pytest.mark.parametrize(
    ("model", "prior", "columns", "labels"),
    [
        (bl.NaiveBayes(), bl.families.DirichletPrior, ["colour"], ["blue", "green", "red"]),
        (bl.NaiveBayes(family="multinomial"), bl.families.DirichletPrior, ["visits", "member"], []),
        (bl.NaiveBayes(), wishart, ["visits", "length"], []),
        (bl.GaussianClassifier(), wishart, ["visits", "length"], []),
    ],
)
def test_a_prior_labelled_in_another_order_is_refused(model, prior, columns, labels):
    setting = pd.Series(1.0, labels or columns).cumsum()
    model.set_params(prior=prior(setting)).fit(TABLE[columns], Y)
    with pytest.raises(ValueError, match=f"is labelled '{setting.index[-1]}'.* must be in the"):
        model.set_params(prior=prior(setting[::-1])).fit(TABLE[columns], Y)


def test_long_codes_are_never_merged():
    table, y = pd.DataFrame({"code": [2**60, 2**60 + 1] * 4}), [0, 1] * 4
    with pytest.raises(ValueError, match=r"'code' has codes so long.*astype\('category'\)"):
        bl.NaiveBayes(family="categorical").fit(table, y)
    fit = bl.NaiveBayes().fit(table.astype("category"), y)
    np.testing.assert_allclose(fit.predict_proba(table[:2])[:, 1], [1 / 6, 5 / 6])
