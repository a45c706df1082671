import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

import bayeslin as bl
from bayeslin.classifiers.internals import fit_state
from bayeslin.storage.migrations import migrate


def sample(rows=3000, classes=2):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 3))
    scores = X @ rng.standard_normal((3, classes)) / 2 + rng.gumbel(size=(rows, classes))
    return X + np.array([0, 5, 0]), scores.argmax(axis=1)


def in_batches(model, X, y, size, weights=None):
    model = clone(model)
    for rows in (slice(start, start + size) for start in range(0, len(y), size)):
        model.partial_fit(
            X[rows], y[rows], np.unique(y), None if weights is None else weights[rows]
        )
    return model


def test_the_first_batch_is_a_fit():
    X, y = sample(200)
    found, expected = (
        bl.LogisticRegression(inference="laplace").partial_fit(X, y),
        bl.LogisticRegression(inference="laplace").fit(X, y),
    )
    np.testing.assert_array_equal(found.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("model", [bl.LogisticRegression, bl.ProbitRegression])
def test_the_posterior_is_the_next_prior_and_evidences_multiply(model):
    X, y = sample(200)
    first = model(inference="laplace").fit(X[:80], y[:80])
    prior = bl.GaussianPrior(first.posterior_.mean, first.posterior_.cov)
    second = model(prior=prior, inference="laplace").fit(X[80:], y[80:])
    evidence = first.log_evidence_ + second.log_evidence_
    first.partial_fit(X[80:], y[80:])
    np.testing.assert_allclose(first.posterior_.mean, second.posterior_.mean, atol=1e-7)
    np.testing.assert_allclose(first.posterior_.cov, second.posterior_.cov, atol=1e-7)
    assert first.log_evidence_ == pytest.approx(evidence, abs=1e-6)


@pytest.mark.parametrize(
    ("prior", "classes"), [("auto", 2), ("auto", 3), (bl.StudentTPrior(4, 2.5, True), 3)], ids=str
)
def test_large_shuffled_batches_come_close_to_one_fit(prior, classes):
    X, y = sample(classes=classes)
    model = bl.LogisticRegression(prior=prior, inference="laplace")
    found, expected = in_batches(model, X, y, 1000).posterior_, model.fit(X, y).posterior_
    assert np.abs((found.mean - expected.mean) / expected.sd).max() < 0.2
    np.testing.assert_allclose(found.sd, expected.sd, rtol=0.03)


def shift(found, whole):
    return np.abs((found.posterior_.mean - whole.posterior_.mean) / whole.posterior_.sd).max()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("size", "classes"), [(20, 2), (200, 2), (50, 3)])
def test_shuffled_batches_are_taken_and_end_near_one_fit(size, classes):
    X, y = sample(600, classes)
    whole = bl.LogisticRegression(inference="ep").fit(X, y)
    for seed in range(2):
        order = np.random.default_rng(seed).permutation(600)
        found = in_batches(bl.LogisticRegression(), X[order], y[order], size)
        assert found.inference_ == "ep"
        assert shift(found, whole) < 0.5


@pytest.mark.parametrize(
    ("model", "size", "rows", "cut", "seed"),
    [
        (bl.LogisticRegression, 25, 600, 4, 0),
        (bl.LogisticRegression, 25, 1000, 6, 2),
        (bl.LogisticRegression, 1, 75, 3, 0),
        (bl.LogisticRegression, 1, 25, 0, 0),
        (bl.ProbitRegression, 25, 600, 4, 4),
        (bl.CloglogRegression, 25, 300, 4, 0),
    ],
)
def test_small_batches_stay_within_an_sd_of_one_fit_all_the_way(model, size, rows, cut, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 3))
    y, X = X[:, 0] + rng.logistic(size=rows) > cut, X * [1, 1e-3, 50] + [0, 0, 2000]
    found, shifts = model(), []
    for end in range(size, rows + 1, size):
        found.partial_fit(X[end - size : end], y[end - size : end], [False, True])
        if end % (5 * size) == 0 and 0 < y[:end].sum() < end:
            shifts.append(shift(found, model(inference="ep").fit(X[:end], y[:end])))
    assert max(shifts) < 1


@pytest.mark.parametrize("formula", ["y ~ x * g", "y ~ g * h"])
def test_products_with_rare_levels_are_taken_and_end_near_one_fit(formula):
    rng = np.random.default_rng(0)
    levels = pd.Categorical(rng.choice(list("abcde"), 600, p=[0.4, 0.3, 0.1, 0.1, 0.1]))
    table = pd.DataFrame({"g": levels, "x": rng.standard_normal(600), "h": rng.random(600) < 0.5})
    table["y"] = table.x + rng.logistic(size=600) > 0.5
    found = bl.LogisticRegression(formula=formula, prior="weak", inference="ep")
    for start in range(0, 600, 50):
        found.partial_fit(table[start : start + 50])
    assert shift(found, clone(found).fit(table)) < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_batches_too_small_for_their_columns_are_refused_before_they_are_an_sd_off(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((200, 25))
    y, found, taken = X[:, 0] + rng.logistic(size=200) > 0, bl.LogisticRegression(prior="weak"), 0
    with contextlib.suppress(ValueError):
        for end in range(25, 201, 25):
            taken = found.partial_fit(X[end - 25 : end], y[end - 25 : end]) and end
    assert 0 < taken < 200
    assert shift(found, clone(found).set_params(inference="ep").fit(X[:taken], y[:taken])) < 1


@pytest.mark.parametrize(
    ("inference", "columns", "skew", "seed"),
    [
        ("ep", 10, 0, 109),
        ("ep", 10, 0, 128),
        ("ep", 3, 1, 110),
        ("ep", 10, 1, 110),
        ("laplace", 5, 0, 2),
        ("laplace", 5, 0, 1),
    ],
)
@pytest.mark.filterwarnings("ignore:The Laplace fit of")
def test_rare_events_are_never_left_an_sd_off(inference, columns, skew, seed):
    """Each of these streams passes one sd if every batch is taken."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((300, columns))
    X = np.expm1(0.7 * X) if skew else X
    y = X[:, 0] + X[:, 1] / 2 + rng.logistic(size=300) > 4
    found, shifts = bl.LogisticRegression(prior="weak", inference=inference), [0.0]
    with pytest.raises(ValueError, match="few rows of a class"):  # noqa: PT012
        for end in range(25, 301, 25):
            found.partial_fit(X[end - 25 : end], y[end - 25 : end], [False, True])
            if y[:end].any():
                shifts.append(shift(found, clone(found).fit(X[:end], y[:end])))
    assert max(shifts) < 1


@pytest.mark.parametrize("seed", [0, 4, 5])
def test_sorted_labels_beside_rare_levels_are_refused_before_they_are_an_sd_off(seed):
    rng = np.random.default_rng(seed)
    x, level = rng.standard_normal(1200), rng.choice(5, 1200, p=[0.4, 0.3, 0.1, 0.1, 0.1])
    flags, y = level[:, None] == np.arange(1, 5), x + rng.logistic(size=1200) > 0
    X, y = np.column_stack([x, flags, flags * x[:, None]])[y.argsort(kind="stable")], np.sort(y)
    found, shifts = bl.LogisticRegression(prior="weak"), [0.0]
    with pytest.raises(ValueError, match="Shuffle the rows"):  # noqa: PT012
        for end in range(100, 1201, 100):
            found.partial_fit(X[end - 100 : end], y[end - 100 : end], [False, True])
            if y[:end].any():
                shifts.append(shift(found, clone(found).fit(X[:end], y[:end])))
    assert max(shifts) < 1


def test_heavy_weights_are_not_taken_for_drift():
    (X, y), weights = sample(2000), np.full(2000, 10.0)
    found = in_batches(bl.LogisticRegression(), X, y, 200, weights)
    assert shift(found, bl.LogisticRegression().fit(X, y, weights)) < 0.5


def test_the_prior_follows_the_columns_and_the_evidence_follows_the_prior():
    X, _ = sample(400)
    X[:, 2] = X[:, 2] > 1
    X[:200, 0] /= 10
    y = X[:, 0] + np.random.default_rng(1).logistic(size=400) > 0
    found, whole = in_batches(bl.LogisticRegression(), X, y, 200), bl.LogisticRegression().fit(X, y)
    ours, theirs = (
        fit._predictor.design.scale / fit._fitted_prior.sds[1:] for fit in (found, whole)
    )
    np.testing.assert_allclose(ours, theirs)
    assert found.log_evidence_ == pytest.approx(whole.log_evidence_, abs=0.3)


@pytest.mark.parametrize("inference", ["auto", "laplace"])
@pytest.mark.parametrize("size", [25, 200])
@pytest.mark.parametrize(
    "kind", ["by column", "drifting", "one class each", "rare class first", "rare class last"]
)
def test_other_orders_end_near_one_fit_or_are_refused_with_the_fit_whole(kind, size, inference):
    rng, time = np.random.default_rng(0), np.linspace(-1, 1, 1000)
    X = rng.standard_normal((1000, 3))
    slope = 1 + 2 * time * (kind == "drifting")
    y = slope * X[:, 0] + rng.logistic(size=1000) > (4 if "rare" in kind else 0)
    by_label = y.argsort(kind="stable")
    order = {
        "by column": X[:, 0].argsort(),
        "drifting": np.arange(1000),
        "one class each": rng.permutation(by_label.reshape(-1, size)).ravel(),
        "rare class first": by_label[::-1],
        "rare class last": by_label,
    }[kind]
    model, refusal = bl.LogisticRegression(inference=inference), None
    for rows in order.reshape(-1, size):
        before = pickle.dumps(model)
        try:
            model.partial_fit(X[rows], y[rows], [False, True])
        except ValueError as error:
            refusal = str(error)
            break
    if refusal:
        assert "Shuffle the rows" in refusal
        assert pickle.dumps(model) == before
    else:
        assert shift(model, bl.LogisticRegression(inference=inference).fit(X, y)) < 1


@pytest.mark.parametrize("classes", [2, 3])
def test_batches_sorted_by_label_are_refused(classes):
    X, y = sample(600, classes)
    order = y.argsort(kind="stable")
    with pytest.raises(ValueError, match="Shuffle the rows"):
        in_batches(bl.LogisticRegression(), X[order], y[order], 100)


@pytest.mark.parametrize("two_valued", [False, True])
def test_a_column_in_small_units_that_starts_constant_gets_its_slope(two_valued):
    rng = np.random.default_rng(0)
    x = np.where(np.arange(2000) < 200, 0, rng.standard_normal(2000))
    x = 1e-3 * (x > 0 if two_valued else x)
    X, y = np.column_stack([rng.standard_normal(2000), x]), 2000 * x + rng.logistic(size=2000) > 0
    found, whole = in_batches(bl.LogisticRegression(), X, y, 200), bl.LogisticRegression().fit(X, y)
    assert shift(found, whole) < 0.5


def test_a_default_fit_goes_on_whichever_method_it_kept():
    X, y = sample(400)
    model = bl.LogisticRegression().fit(X[:30], y[:30])
    assert model.inference_ != "laplace"
    assert shift(model.partial_fit(X[30:], y[30:]), bl.LogisticRegression().fit(X, y)) < 0.5


def test_sparse_batches_and_weights_mean_what_they_do_in_fit():
    X, y = sample(300)
    model, weights = bl.LogisticRegression(inference="laplace"), np.tile([0, 1, 2], 100)
    found = in_batches(model, sparse.csr_array(X), y, 150, weights)
    expected = in_batches(model, X.repeat(weights, axis=0), y.repeat(weights), 150)
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-8)


def test_what_the_first_batch_lacks_is_learned_later():
    rng = np.random.default_rng(0)
    late = (np.arange(2000) >= 10) & (rng.random(2000) < 0.5)
    level = pd.Categorical(np.where((np.arange(2000) >= 10) & (rng.random(2000) < 0.5), "b", "a"))
    X = pd.DataFrame({"late": late, "level": level})
    y = (np.arange(2000) >= 10) & (rng.random(2000) < expit(2.0 * late - 1.0 * (level == "b")))
    model = bl.LogisticRegression().partial_fit(X[:10], y[:10], classes=[True, False])
    model.partial_fit(X[10:], y[10:])
    assert (np.abs(model.coef_[0] - [2, -1]) < 3 * model.posterior_.sd[1:]).all()


def test_a_saved_or_pickled_fit_goes_on(tmp_path):
    X, y = sample(300, classes=3)
    model = in_batches(bl.LogisticRegression(inference="laplace"), X[:200], y[:200], 100)
    model.save(tmp_path / "fit")
    for copy in (bl.load(tmp_path / "fit"), pickle.loads(pickle.dumps(model))):
        copy.partial_fit(X[200:], y[200:])
        np.testing.assert_allclose(copy.coef_, in_batches(model, X, y, 100).coef_)
        assert not hasattr(copy, "bic_")


def test_a_refused_batch_leaves_the_fit_whole():
    X, y = sample(100)
    with pytest.raises(ValueError, match="classes="):
        bl.LogisticRegression(inference="laplace").partial_fit(X, 0 * y)
    model = bl.LogisticRegression(inference="laplace").partial_fit(X, y)
    before = model.coef_
    for arguments, message in [
        ((X, y + 1), "not among the classes 0, 1: 2"),
        ((X, y, [0, 1, 2]), "not the same"),
        ((X, y, 3), "classes must list"),
        ((X[:, :2], y), "2 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
    np.testing.assert_array_equal(model.coef_, before)
    model.set_params(inference="ep").fit(X, y).set_params(inference="laplace")
    with pytest.raises(ValueError, match="made by inference='ep'"):
        model.partial_fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        *(bl.LogisticRegression(inference=name) for name in ("mle", "map", "skew_ep", bl.NUTS())),
        bl.LogisticRegression(prior="evidence"),
        bl.GaussianClassifier(inference="mle"),
        bl.NaiveBayes(inference="laplace"),
        bl.NaiveBayes(family={"x0": "gamma"}),
        bl.FisherDiscriminant(),
    ],
    ids=str,
)
def test_it_is_absent_where_no_posterior_can_be_the_prior(model):
    assert not hasattr(model, "partial_fit")


def with_site(first, later):
    """60 rows with `first` in the column x3, and then one row with `later`."""
    X, y = sample(61)
    table = pd.DataFrame(X).add_prefix("x").assign(x3=[first] * 60 + [later])
    return table[:60], y[:60], table[60:], y[60:]


@pytest.mark.filterwarnings("ignore:.*(left out|missing)")
@pytest.mark.parametrize(
    ("settings", "form", "first", "later"),
    [
        ({}, np.asarray, 0.1, 0.3),
        ({}, np.asarray, 1.7e9, 1.7e9 + 1),
        ({}, sparse.csr_array, 0.0, 1.0),
        ({}, sparse.csr_array, 2.0, 0.0),
        ({"fit_intercept": False}, np.asarray, 0.0, 5.0),
        ({}, pd.DataFrame, True, False),
        ({}, pd.DataFrame, "north", "south"),
        ({}, lambda table: table.astype({"x3": "category"}), "north", "south"),
        ({"missing": "indicator"}, pd.DataFrame, "north", "south"),
        ({"formula": "x0 * x1 + log(x3)"}, pd.DataFrame, 2.0, 3.0),
        ({"formula": "x0 + scale(x3)"}, pd.DataFrame, 0.1, 0.3),
        ({"formula": "x0 + I(x3 > 5)"}, pd.DataFrame, 2.0, 7.0),
        ({"formula": "x0 + C(x3)"}, pd.DataFrame, 2, 3),
    ],
)
def test_a_left_out_column_may_keep_its_value_and_take_no_other(settings, form, first, later):
    X, y, row, label = with_site(first, later)
    model = bl.LogisticRegression(inference="ep", **settings).fit(form(X), y)
    before = pickle.loads(pickle.dumps(model)).partial_fit(form(X[:1]), y[:1]).coef_
    with pytest.raises(ValueError, match="x3"):
        model.partial_fit(form(row), label)
    np.testing.assert_array_equal(model.partial_fit(form(X[:1]), y[:1]).coef_, before)
    with pytest.raises(ValueError, match="x3"):
        model.partial_fit(form(row), label)


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("intercept", [True, False])
def test_an_old_fit_learns_a_left_out_columns_value_from_its_next_batch(intercept):
    X, y, row, label = with_site(0.0, 1.0)
    model = bl.LogisticRegression(fit_intercept=intercept).fit(X, y)
    design = fit_state(model).predictor.design
    old = {
        name: getattr(design, name) for name in ("columns", "intercept", "kept", "centre", "scale")
    }
    vars(design).update(migrate("design", old, 1))
    if intercept:
        model.partial_fit(X[:1], y[:1])
    with pytest.raises(ValueError, match="now vary: 'x3'"):
        model.partial_fit(row, label)


@pytest.mark.parametrize(
    ("model", "column", "cell", "problem"),
    [
        (bl.LogisticRegression(missing="indicator"), "x", np.nan, "had no missing value"),
        (bl.LogisticRegression(missing="indicator"), "ward", None, "had no missing value"),
        (bl.LogisticRegression(missing="indicator"), "ward", "c", "has a category unseen"),
        (bl.LogisticRegression(missing="indicator"), "site", "c", "has a category unseen"),
        (bl.LogisticRegression(missing="indicator", formula="~ k:x + C(k)"), "k", 7, "has a cat"),
        (bl.NaiveBayes(), "ward", "c", "has a category unseen"),
    ],
)
def test_a_batch_is_refused_if_one_fit_would_have_had_another_weight(model, column, cell, problem):
    X, y = sample(200)
    table = pd.DataFrame({"x": X[:, 0], "k": np.arange(200) % 3})
    table = table.assign(ward=["a", "b"] * 100, site=["a", "a", "b", None] * 50)
    model = clone(model).partial_fit(table, y)
    before, batch = model.predict_proba(table), table.copy()
    batch.loc[5:44, column] = cell
    with pytest.raises(ValueError, match=f"'{column}' {problem}.* row 5"):
        model.partial_fit(batch, y)
    np.testing.assert_array_equal(model.predict_proba(table), before)
    model.partial_fit(table, y)


@pytest.mark.filterwarnings("ignore:.*treated as missing")
@pytest.mark.parametrize(("column", "cell"), [("x", np.nan), ("ward", None), ("ward", "c")])
def test_a_few_rows_with_no_weight_to_learn_are_left_out_and_bias_nothing(column, cell):
    X, y = sample(4000)
    table = pd.DataFrame({"x": X[:, 0], "ward": ["a", "b"] * 2000})
    is_odd = (np.arange(4000) >= 500) & (np.arange(4000) % 14 == 0)
    table.loc[is_odd, column], y = cell, np.where(is_odd, y.max(), y)
    model = bl.LogisticRegression(missing="indicator")
    with pytest.warns(UserWarning, match=f"'{column}' had no missing.* their rows are left out"):
        found = in_batches(model, table, y, 500).posterior_
    whole = model.fit(table, y).summary().loc[found.names]
    assert (abs(found.mean - whole["mean"]) < 0.3 * whole["sd"]).all()


def test_naive_bayes_takes_a_rare_new_category_as_missing():
    X, y = sample(400)
    known = pd.DataFrame({"ward": np.where(X[:, 0] > 0, "a", "b")})
    table = known.mask((known.index == 305)[:, None], "c")
    with pytest.warns(UserWarning, match="row 305.*treated as missing"):
        found = in_batches(bl.NaiveBayes(), table, y, 100)
    whole = bl.NaiveBayes().fit(table.mask(table == "c"), y)
    np.testing.assert_allclose(found.predict_proba(known), whole.predict_proba(known))


def test_a_first_batch_must_have_a_mean_for_its_missing_numbers():
    X, y = sample(100)
    X[:, 1] = np.nan
    with pytest.raises(ValueError, match="'x1' has no value in this first batch"):
        bl.LogisticRegression(missing="indicator").partial_fit(X, y)


def starting_constant():
    """The first 500 rows have one dose, and nobody treated."""
    rng, later = np.random.default_rng(0), np.arange(2000) >= 500
    year, dose = rng.standard_normal(2000), rng.standard_normal(2000) * later
    treated = (rng.random(2000) < 0.4) & later
    y = rng.logistic(size=2000) < year * (0.5 + treated) + dose
    return pd.DataFrame({"year": 2000 + year, "dose": dose / 1e4, "treated": treated}), y


def test_a_product_with_a_level_that_comes_late_ends_near_one_fit():
    X, y = starting_constant()
    model = bl.LogisticRegression(formula="~ year * treated + dose")
    found, whole = in_batches(model, X, y, 500).posterior_, model.fit(X, y).posterior_
    assert (abs(found.mean - whole.mean) < 0.3 * whole.sd).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"formula": "~ year * dose"},
        {"formula": "~ dose + I(dose**2)"},
        {"formula": "~ year + treated:dose"},
        {"prior": {"dose": bl.GaussianPrior(0, 1, standardize=True)}},
    ],
)
def test_a_first_batch_is_refused_if_a_prior_needs_the_spread_that_it_lacks(settings):
    X, y = starting_constant()
    with pytest.raises(ValueError, match=r"constant in the first batch.*'dose'"):
        bl.LogisticRegression(**settings).partial_fit(X[:500], y[:500])


def test_a_scale_chosen_on_few_rows_gives_way_as_it_does_in_one_fit():
    rng = np.random.default_rng(2)
    X = rng.standard_normal((1500, 15))
    y = 0.9 * X[:, 0] + rng.logistic(size=1500) > 1.5
    model, whole = bl.LogisticRegression().fit(X[:100], y[:100]), bl.LogisticRegression().fit(X, y)
    scale = model.prior_scale_
    assert model.partial_fit(X[100:110], y[100:110]).prior_scale_ == scale < 0.3
    model.partial_fit(X[110:800], y[110:800]).partial_fit(X[800:], y[800:])
    assert model.prior_scale_ == whole.prior_scale_ == 2.5
    assert (abs(model.posterior_.mean - whole.posterior_.mean) < 0.3 * whole.posterior_.sd).all()
    assert model.log_evidence_ == pytest.approx(whole.log_evidence_, abs=1)
