"""What must not change a regression's answer, and what must stop it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslin as bl

seeded = settings(derandomize=True, max_examples=15, deadline=None, database=None)
seeds = st.integers(0, 10_000)
every_model = pytest.mark.parametrize(
    ("model", "classes"),
    [
        (bl.LogisticRegression(), 2),
        (bl.ProbitRegression(), 2),
        (bl.LogisticRegression(inference="laplace", predictive="probit"), 3),
        (bl.LogisticRegression(inference="mle"), 2),
        (bl.LogisticRegression(inference="ep"), 2),
        (bl.LogisticRegression(inference="variational"), 2),
    ],
    ids=str,
)


def sample(seed=0, classes=2, rows=90):
    """Values on a grid of 1/64, which a shift of 1.7e9 and single precision both keep exactly."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return np.round(64 * (rng.standard_normal((rows, 3)) + 0.5 * y[:, None])) / 64, y


def probabilities(model, X, y, **options):
    return model.fit(X, y, **options).predict_proba(X)


@pytest.mark.slow
@every_model
@seeded
@given(
    seed=seeds,
    shift=st.sampled_from([(0, 0, 0), (1.7e9, 0, 0), (1.7e9, -1.7e9, 3)]),
    scale=st.tuples(*[st.sampled_from([1e-9, 1.0, 1e9])] * 3) | st.just((1e-20,) * 3),
)
def test_units_and_origin_do_not_matter(model, classes, seed, shift, scale):
    X, y = sample(seed, classes)
    moved = probabilities(model, (X + shift) * scale, y)
    np.testing.assert_allclose(moved, probabilities(model, X, y), atol=1e-6)


@pytest.mark.slow
@every_model
@seeded
@given(seed=seeds)
def test_whole_weights_repeat_or_drop_rows(model, classes, seed):
    X, y = sample(seed, classes)
    weights = np.random.default_rng(seed).integers(4, size=len(y))
    model.fit(X.repeat(weights, axis=0), y.repeat(weights))
    expected, sd, evidence = (
        model.predict_proba(X),
        model.posterior_.sd,
        getattr(model, "log_evidence_", 0),
    )
    np.testing.assert_allclose(
        probabilities(model, X, y, sample_weight=weights), expected, atol=1e-6
    )
    np.testing.assert_allclose(model.posterior_.sd, sd, rtol=1e-5)
    assert getattr(model, "log_evidence_", 0) == pytest.approx(evidence, abs=1e-6)


@every_model
@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int16,
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda X: X.astype(object),
    ],
)
def test_any_storage_gives_the_float64_result_and_is_left_alone(model, classes, convert):
    X, y = sample(classes=classes)
    X *= 64
    given_X = convert(X.copy())
    if isinstance(given_X, np.ndarray):
        given_X.flags.writeable = False
    np.testing.assert_allclose(
        probabilities(model, given_X, y), probabilities(model, X, y), atol=1e-12
    )
    np.testing.assert_array_equal(given_X, X)


@every_model
def test_a_constant_column_is_left_out_by_name(model, classes):
    X, y = sample(classes=classes)
    table = pd.DataFrame(X, columns=list("abc")).assign(price=19.99, shop="north")
    with pytest.warns(UserWarning, match="left out: 'price', 'shop'"):
        found = probabilities(model, table, y)
    assert (model.coef_[:, 3] == 0).all()
    np.testing.assert_allclose(found, probabilities(model, X, y), atol=1e-9)


@pytest.mark.parametrize(
    "labels",
    [
        lambda y: y == 1,
        lambda y: y + 1,
        lambda y: 2.0 * y - 1,
        lambda y: np.array(["no", "yes"])[y].tolist(),
        lambda y: pd.Series(pd.Categorical.from_codes(2 * y, ["no", "unused", "yes"])),
        lambda y: pd.Series(y == 1, dtype="boolean"),
    ],
)
def test_labels_may_be_any_values(labels):
    X, y = sample()
    fit = bl.LogisticRegression().fit(X, labels(y))
    np.testing.assert_array_equal(
        fit.predict_proba(X), probabilities(bl.LogisticRegression(), X, y)
    )
    assert fit.classes_.tolist() == sorted(set(labels(y)))


@pytest.mark.parametrize("Model", [bl.LogisticRegression, bl.ProbitRegression])
def test_degenerate_designs_give_finite_fits(Model):
    X, y = sample()
    wide = np.random.default_rng(0).standard_normal((10, 200))
    for columns, labels in ((X[:, [0, 0, 1]], y), (wide, y[:10]), (X, X[:, 0] > 0)):
        fit = Model().fit(columns, labels)
        assert fit.converged_
        assert np.isfinite([fit.log_evidence_, *fit.posterior_.sd]).all()


@every_model
def test_one_far_row_gets_valid_probabilities(model, classes):
    model.fit(*sample(classes=classes))
    for predictive in ("plugin", "probit", "integral"):
        log_proba = model.predict_log_proba([[1e6, -1e6, 1e6]], predictive)
        assert np.isfinite(log_proba).all()
        assert np.exp(log_proba).sum() == pytest.approx(1)


def with_cell(value):
    X = pd.DataFrame(sample()[0], columns=list("abc"), dtype=object)
    X.loc[7, "b"] = value
    return {"X": X.infer_objects()}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_cell(np.nan), r"missing value \(NaN\) in column 'b', row 7"),
        (with_cell(-np.inf), "infinity in column 'b', row 7"),
        (with_cell("n/a"), "'b' is mostly numbers, but row 7 is 'n/a'"),
        ({"X": np.empty((0, 3)), "y": []}, "no rows"),
        ({"X": pd.DataFrame(sample()[0], columns=list("aab"))}, "more than one column named 'a'"),
        ({"X": pd.DataFrame({"day": pd.date_range("2020", periods=90)})}, "'day' holds datetime"),
        ({"y": ["a", "b", np.nan] * 30}, "missing labels.*row 2"),
        ({"y": ["a", None, "b"] * 30}, "missing labels.*row 1"),
        ({"y": np.ones(90)}, "only one class"),
        ({"y": np.linspace(0, 1, 90)}, "continuous"),
        ({"y": [0, 1]}, "90 rows but y has 2"),
        ({"sample_weight": [1, -1] * 45}, "not negative, but row 1"),
        ({"sample_weight": [1, 0] * 45}, "only one class"),
    ],
)
def test_bad_data_is_refused_with_cause_and_place(change, message):
    X, y = sample()
    with pytest.raises(ValueError, match=message):
        bl.LogisticRegression().fit(**{"X": X, "y": y, **change})


@pytest.mark.parametrize(
    "cov", [0, [1, -1], [[1, 2], [2, 1]], [[1, 1], [1, 1]], [[1, 0.5], [0, 1]]]
)
def test_a_prior_that_is_not_positive_definite_is_refused(cov):
    with pytest.raises(ValueError, match="cov must be positive definite"):
        bl.GaussianPrior(0, cov)


class TestDataFrames:
    @pytest.fixture
    def table(self):
        X, y = sample()
        rng = np.random.default_rng(1)
        size = pd.Categorical(rng.choice(["small", "big"], 90), ["unused", "small", "big"])
        columns = {"x": X[:, 0], "town": rng.choice(["c", "a", "b"], 90), "size": size}
        return pd.DataFrame({**columns, "smoker": X[:, 1] > 0}), y

    def test_coding_matches_statsmodels_treatment_contrasts(self, table):
        X, y = table
        data = X.assign(y=y, size=X["size"].cat.remove_unused_categories())
        peer = smf.logit("y ~ x + town + size + smoker", data).fit(disp=0).params
        found = bl.LogisticRegression(inference="mle").fit(X, y).summary()["mean"]
        assert list(found.index) == ["intercept", "x", "town[b]", "town[c]", "size[big]", "smoker"]
        order = ["Intercept", "x", "town[T.b]", "town[T.c]", "size[T.big]", "smoker[T.True]"]
        np.testing.assert_allclose(found, peer[order], rtol=1e-6)

    def test_columns_are_matched_by_name(self, table):
        X, y = table
        fit = bl.LogisticRegression().fit(X, y)
        shuffled = X.iloc[:, ::-1].assign(extra="ignored", size=X["size"].astype(str))
        np.testing.assert_array_equal(fit.predict_proba(shuffled), fit.predict_proba(X))
        with pytest.raises(ValueError, match=r"lacks columns.*'town'"):
            fit.predict(X.drop(columns="town"))
        with pytest.raises(ValueError, match=r"'town' has a category unseen.*'z'"):
            fit.predict(X.assign(town="z"))

    def test_a_category_seen_only_at_weight_zero_is_unseen(self, table):
        X, y = table
        kept = (X["town"] != "a").to_numpy()
        weighted = bl.LogisticRegression().fit(X, y, sample_weight=kept)
        pd.testing.assert_frame_equal(
            weighted.summary(), bl.LogisticRegression().fit(X[kept], y[kept]).summary()
        )

    def test_labels_in_another_order_than_the_rows_are_refused(self, table):
        X, y = table
        with pytest.raises(ValueError, match=r"y\.loc\[X\.index\].*y\.to_numpy"):
            bl.LogisticRegression().fit(X, pd.Series(y)[::-1])
        with pytest.raises(ValueError, match="sample_weight have the same index"):
            bl.LogisticRegression().fit(X, y, sample_weight=pd.Series(y + 1)[::-1])

    def test_a_labelled_prior_must_be_in_the_order_of_the_weights(self, table):
        X, y = table
        earlier = bl.LogisticRegression().fit(X, y).summary()["mean"]
        firm = bl.LogisticRegression(prior=bl.GaussianPrior(earlier, 1e-12)).fit(X, y)
        np.testing.assert_allclose(firm.posterior_.mean, earlier, atol=1e-6)
        with pytest.raises(ValueError, match=r"mean is labelled 'smoker'.*in the order"):
            bl.LogisticRegression(prior=bl.GaussianPrior(earlier[::-1], 1)).fit(X, y)
