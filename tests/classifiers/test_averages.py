"""Joint draws, averages and contrasts, against `predict_proba`, peers and direct sums."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import bayeslin as bl
from bayeslin.storage.migrations import migrate

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.normal(size=240),
        "arm": np.array(["a", "b", "c"])[np.arange(240) % 3],
        "ward": np.arange(240) // 20,
        "count": RNG.integers(0, 5, 240),
    },
    index=np.arange(240) + 1000,
)
TABLE["y"] = RNG.logistic(size=240) < TABLE.x + (TABLE.arm == "b") + np.sin(TABLE.ward * 2)
TABLE["three"] = np.where(TABLE.y, "u", np.where(RNG.random(240) < 0.5, "v", "w"))
WIDE = pd.concat(
    [TABLE[["x", "arm"]], pd.DataFrame(RNG.normal(size=(240, 30)), TABLE.index)], axis=1
)
WIDE = WIDE.rename(columns=str)
GROUPED = "y ~ x + arm + (1 | ward)"
MODELS = {
    "plain": bl.LogisticRegression(formula="y ~ x * arm"),
    "cloglog": bl.CloglogRegression(formula="y ~ x + arm + offset(count / 9)"),
    "softmax": bl.LogisticRegression(formula="three ~ x + arm"),
    "groups": bl.LogisticRegression(formula=GROUPED),
    "slopes": bl.ProbitRegression(formula="y ~ x + arm + (1 + x | ward)"),
    "wide": bl.LogisticRegression(),
    "process": bl.GaussianProcessClassifier(kernel=4.0 * RBF(1.0), optimize=False),
}
CASES = [
    *((kind, "laplace") for kind in MODELS),
    *((kind, "skew_ep") for kind in ("plain", "process")),
    *((kind, "mle") for kind in ("plain", "softmax", "groups")),
    ("wide", "map"),
    ("groups", "quadrature"),
    pytest.param("plain", "importance", marks=pytest.mark.slow),
]
pytestmark = pytest.mark.filterwarnings("ignore:The Laplace fit")


@cache
def fitted(kind, inference="laplace"):
    model = clone(MODELS[kind]).set_params(inference=inference, random_state=0)
    if kind == "wide":
        return model.fit(WIDE[:25], TABLE.y[:25]), TABLE.join(WIDE.iloc[:, 2:])[25:85]
    if kind == "process":
        return model.fit(TABLE[["x", "arm"]][:40], TABLE.y[:40]), TABLE[40:100]
    return model.fit(TABLE), TABLE[::4]


def average(fit, rows):
    found = np.average(fit.predict_proba(rows), axis=0, weights=rows["count"])
    return found[1:] if len(found) == 2 else found


def assert_within_noise(table, expected, sds=0.07):
    """Four standard errors of the mean of 4,000 draws."""
    assert (abs(table["mean"].to_numpy() - expected) < sds * table["sd"].to_numpy()).all()


@pytest.mark.parametrize(("kind", "inference"), CASES)
def test_averages_and_effects_are_those_of_predict_proba(kind, inference):
    fit, rows = fitted(kind, inference)
    sds = 1e-3 if inference in ("mle", "map") else 0.07
    found = fit.average_probability(rows, by="arm", weights="count")
    expected = np.concatenate([average(fit, own) for _, own in rows.groupby("arm")])
    assert_within_noise(found, expected, sds)
    gap = fit.contrast(rows, {"arm": "b"}, {"arm": "a"}, weights="count")
    assert_within_noise(
        gap, average(fit, rows.assign(arm="b")) - average(fit, rows.assign(arm="a")), sds
    )
    effects = fit.effects(rows, weights=rows["count"]).reset_index().set_index("column")
    assert_allclose(effects.loc[["arm[b]"], gap.columns], gap, atol=0.2 * gap["sd"].max())
    rise = average(fit, rows.assign(x=rows.x + 1e-3)) - average(fit, rows.assign(x=rows.x - 1e-3))
    assert_within_noise(effects.loc[["x"]], rise / 2e-3, sds)


@pytest.mark.parametrize("kind", MODELS)
def test_draws_have_each_rows_interval_and_the_averages_spread(kind, tmp_path):
    fit, rows = fitted(kind)
    fit.save(tmp_path / "fit")
    draws = bl.load(tmp_path / "fit").predict_draws(rows)
    assert draws.dims == ("draw", "row", "class")
    assert draws["row"].to_numpy().tolist() == rows.index.tolist()
    lower, upper = fit.predict_interval(rows, 0.8)
    assert_allclose(((lower < draws) & (draws < upper)).mean("draw"), 0.8, atol=0.04)
    spread = draws.mean("row").std("draw").to_numpy()[-1]
    assert fit.average_probability(rows)["sd"].iloc[-1] == pytest.approx(spread, rel=0.06)


def test_a_gaussian_processs_new_rows_have_their_joint_covariance():
    x, new = TABLE[["x"]].to_numpy()[:20], np.array([[0.0], [0.5], [8.0], [8.5], [20.0]])
    kernel = 2.0 * RBF(1.0) + WhiteKernel(0.3)
    fit = bl.GaussianProcessClassifier(
        kernel=kernel, optimize=False, standardize=False, inference="ep"
    )
    scores = logit(fit.fit(x, TABLE.y[:20]).predict_draws(new, 20_000).to_numpy()[..., 1])
    gain = np.linalg.solve(kernel(x), kernel(x, new)).T
    expected = kernel(new) - gain @ (kernel(x) - fit.posterior_.cov) @ gain.T
    # Four standard errors of the largest entry.
    assert_allclose(np.cov(scores.T), expected, atol=4 * 2.3 * np.sqrt(2 / 20_000))


def test_rows_of_one_new_group_share_its_effect_in_every_scenario():
    fit, _ = fitted("groups")
    rows = pd.DataFrame({"x": 0.0, "arm": "a", "ward": [50, 50, 51]})
    scores = logit(fit.predict_draws(rows).to_numpy()[..., 1]).T
    assert_allclose(scores[0], scores[1])
    variance = (fit.posterior_.mean**2 + fit.posterior_.sd**2)[-1]
    assert np.var(scores[0] - scores[2]) == pytest.approx(2 * variance, rel=0.15)
    ratio = fit.contrast(rows[:2], {"arm": "b"}, {}, scale="odds_ratio")[["lower", "upper"]]
    assert_allclose(ratio, fit.odds_ratios().loc[["arm[b]"], ["lower", "upper"]], rtol=5e-3)


@pytest.mark.parametrize("inference", ["laplace", "mle"])
def test_a_population_has_a_new_groups_mean_and_less_spread(inference):
    fit, rows = fitted("groups", inference)
    population = fit.average_probability(rows.drop(columns="ward"), weights="count", groups="new")
    new = fit.average_probability(rows.assign(ward=99), weights="count")
    for table in (population, new):
        assert_within_noise(table, average(fit, rows.assign(ward=99)))
    assert new["sd"].item() > 2 * population["sd"].item()


def test_a_contrast_at_the_maximum_has_the_delta_methods_error():
    fit, _ = fitted("plain", "mle")
    peer = smf.logit("y ~ x * arm", TABLE.astype({"y": int})).fit(disp=0)

    def log_ratio(w):
        risks = [peer.model.predict(w, design(TABLE.assign(x=x))).mean() for x in (1, 0)]
        return np.log(risks[0] / risks[1])

    def design(t):
        b, c = t.arm == "b", t.arm == "c"
        return np.c_[np.ones(240), b, c, t.x, t.x * b, t.x * c]

    w = peer.params.to_numpy()
    slopes = (
        np.array([log_ratio(w + step) - log_ratio(w - step) for step in 1e-5 * np.eye(6)]) / 2e-5
    )
    expected = np.exp(
        log_ratio(w) + np.array([0, -1.96, 1.96]) * np.sqrt(slopes @ peer.cov_params() @ slopes)
    )
    found = fit.contrast(TABLE, {"x": 1}, {"x": 0}, scale="ratio")
    assert_allclose(found.loc["all", ["mean", "lower", "upper"]], expected, rtol=1e-4)


def test_frequency_weights_must_be_told_and_then_count_as_rows(tmp_path):
    long = TABLE.loc[TABLE.index.repeat(TABLE["count"])]
    model = bl.LogisticRegression(formula="y ~ x + arm", inference="laplace")
    expected = clone(model).fit(long).effects(long)
    model.fit(TABLE, sample_weight=TABLE["count"]).save(tmp_path / "fit")
    assert_allclose(model.effects(TABLE, weights="count"), expected, atol=1e-5)
    assert model.effects(TABLE, weights=1).shape == expected.shape
    model.partial_fit(TABLE)
    for fit in (model, bl.load(tmp_path / "fit")):
        for refused in (fit.effects, fit.average_probability):
            with pytest.raises(ValueError, match=r"unequal sample weights.*weights=1"):
                refused(TABLE)
    assert len(model.fit(TABLE, sample_weight=np.full(240, 2)).effects(TABLE)) == 3


def test_batches_that_differ_in_weight_must_be_told_their_weights():
    model = bl.LogisticRegression(formula="y ~ x", inference="laplace")
    model.fit(TABLE, sample_weight=np.full(240, 9)).partial_fit(TABLE, sample_weight=[9] * 240)
    assert len(model.effects(TABLE)) == 1
    with pytest.raises(ValueError, match="unequal sample weights"):
        model.partial_fit(TABLE).effects(TABLE)


def test_an_older_fit_whose_class_totals_show_weights_must_be_told_them():
    model = bl.LogisticRegression(formula="y ~ x", inference="laplace")
    for weights, common in ((None, 1), (TABLE.x**2, None)):
        fields = dict(vars(model.fit(TABLE, sample_weight=weights)))
        del fields["_common_weight"]
        assert migrate("logistic_regression", fields, 2)["_common_weight"] == common


def test_a_summary_names_a_prior_only_if_the_method_uses_it():
    for inference in ("mle", "map"):
        fit = bl.LogisticRegression(formula="y ~ x", inference=inference).fit(TABLE)
        assert ("The prior is 'weak'" in repr(fit.summary())) == (inference == "map")


def test_strata_keep_missing_labels_and_drop_those_with_no_weight():
    fit, _ = fitted("softmax")
    rows = TABLE.assign(side=np.where(TABLE.x > 0, "up", None))
    found = fit.average_probability(rows, by=["side", "arm"], weights=rows.arm != "c")
    assert found.index.names == ["side", "arm", "class"]
    assert len(found) == 12
    assert_within_noise(
        found[-3:], fit.predict_proba(rows.query("x <= 0 and arm == 'b'")).mean(axis=0)
    )
    assert fit.effects(rows, by="arm").index.names == ["arm", "class", "column"]


def test_many_rows_in_strata_give_the_direct_average():
    fit, _ = fitted("groups")
    rows = TABLE.sample(6000, replace=True, random_state=0).assign(x=np.linspace(-2, 2, 6000))
    found = fit.average_probability(rows, by="arm", weights="count")
    for arm, own in rows.groupby("arm"):
        direct = np.average(fit.predict_draws(own).to_numpy()[..., 1], axis=1, weights=own["count"])
        assert_allclose(
            found.loc[arm, ["mean", "sd"]], [direct.mean(), direct.std()], atol=0.03 * direct.std()
        )


@pytest.mark.parametrize("inference", ["laplace", "map"])
def test_a_category_of_many_levels_has_its_contrasts_as_effects(inference):
    rows = TABLE.assign(kind=[f"k{k % 16:02}" for k in range(240)])
    fit = bl.LogisticRegression(formula="y ~ x + kind", inference=inference).fit(rows)
    found = fit.effects(rows, by="arm", weights="count")
    for level in ("k03", "k15"):
        direct = fit.contrast(rows, {"kind": level}, {"kind": "k00"}, by="arm", weights="count")
        assert_allclose(found.xs(f"kind[{level}]", level="column"), direct, atol=2e-3)


@pytest.mark.parametrize("kind", ["plain", "groups"])
def test_an_effect_excludes_zero_just_when_its_odds_ratio_excludes_one(kind):
    fit = clone(MODELS[kind]).set_params(formula=GROUPED if kind == "groups" else "y ~ x + arm")
    fit.set_params(inference="laplace").fit(TABLE)
    above = fit.odds_ratios().loc["arm[c]", "prob_above_one"]
    for margin in (-0.002, 0.002):
        prob = abs(2 * above - 1) + margin
        lower, upper = fit.effects(TABLE[::8], prob).loc["arm[c]", ["lower", "upper"]]
        assert (lower < 0 < upper) == (margin > 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"these": {"dose": 1}}, "these sets a column 'dose'.*'x'"),
        ({"those": {"arm": "z"}}, "those sets 'arm' to 'z'.*'a', 'b', 'c'"),
        ({"these": {"ward": 77}}, "these sets 'ward' to 77"),
        ({"these": {"x": [1, 2]}}, "one for each of 240 rows"),
        ({"these": None}, "these must be a dict"),
        ({"weights": "x"}, "weights must be finite and not negative, but.*100"),
        ({"weights": "size"}, "weights must name a column.*not 'size'"),
        ({"weights": 0}, "weights is zero"),
        ({"by": ["arm", "state"]}, "by must name a column.*not 'state'"),
        ({"by": TABLE.x > 0}, "by must name a column of X, not a Series"),
        ({"these": {"ward": 3}, "groups": "new"}, "'ward'.*does not use under groups='new'"),
        ({"groups": "all"}, "groups must be 'known' or 'new'"),
        ({"scale": "log"}, "no scale='log'"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fitted("groups")[0].contrast(TABLE, **{"these": {"x": 1}, "those": {}} | arguments)


def test_a_boolean_is_set_only_to_true_or_false():
    fit = bl.LogisticRegression(formula="three ~ y", inference="laplace").fit(TABLE)
    with pytest.raises(ValueError, match="these sets 'y' to 2"):
        fit.contrast(TABLE, {"y": 2}, {})


def test_too_many_draws_are_refused_at_once():
    with pytest.raises(ValueError, match=r"3\.8 GB.*average_probability"):
        fitted("plain")[0].predict_draws(TABLE, draws=10**6)


def test_printed_tables_say_what_they_are_against():
    fit, softmax = fitted("plain")[0], fitted("softmax")[0]
    for table in (fit.summary(), fit.odds_ratios(), fit.effects(TABLE[:5])):
        assert "True" in repr(table.round(2))
        assert "against arm = a" in repr(table.round(2))
    assert "centred" in repr(softmax.summary())
    assert "each class against &#x27;u&#x27;" in softmax.odds_ratios()._repr_html_()


def test_an_odds_ratio_per_several_units_is_its_power():
    fit = fitted("softmax")[0]
    one, ten = fit.odds_ratios().iloc[:, :3], fit.odds_ratios(per={"x": 10}).iloc[:, :3]
    assert_allclose(ten, one.pow(np.where(one.index.str.endswith(": x"), 10, 1), axis=0))
    with pytest.raises(ValueError, match="per names 'age'"):
        fit.odds_ratios(per={"age": 10})


def test_a_groups_interval_is_that_of_its_draws():
    fit = fitted("groups", "quadrature")[0]
    draws, table = (
        fit.to_arviz()["posterior"]["ward_effect"].to_numpy().reshape(4000, -1),
        fit.group_effects_,
    )
    inside = (table["lower"].to_numpy() < draws) & (draws < table["upper"].to_numpy())
    assert_allclose(inside.mean(axis=0), 0.95, atol=0.015)


def test_draws_of_several_factors_keep_the_average_as_sure_as_the_data_make_it():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {name: rng.integers(0, k, 2000) for name, k in {"a": 20, "b": 4, "c": 5}.items()}
    )
    scores = sum(
        rng.normal(0, sd, 20)[rows[name]] for name, sd in {"a": 0.2, "b": 1.5, "c": 0.4}.items()
    )
    rows["y"] = rng.random(2000) < expit(scores)
    fit = bl.LogisticRegression(formula="y ~ (1 | a) + (1 | b) + (1 | c)", inference="laplace").fit(
        rows
    )
    p, found = fit.predict_proba(rows)[:, 1], fit.average_probability(rows)
    # Under a vague intercept, the training rows' average is their share with its binomial error.
    assert_within_noise(found, rows.y.mean(), 0.1)
    assert found["sd"].item() == pytest.approx(np.sqrt(np.mean(p * (1 - p)) / 2000), rel=0.06)


@pytest.mark.slow
def test_a_quantity_can_call_predict():
    X, y = bl.datasets.load("challenger")
    fit = bl.LogisticRegression(inference="laplace").fit(X, y)
    quantities = {
        "gap": lambda w, predict: (predict(X - 5) - predict(X)).mean(axis=1),
        "by hand": lambda w, at=31: expit(w["intercept"] + at * w["temperature"]),
        "predicted": lambda w, predict: predict(pd.DataFrame({"temperature": [31]})),
    }
    result = bl.check(fit, X, y, quantities=quantities, random_state=0)
    for record in (result.reference, *result.records.values()):
        assert_allclose(*record.quantities.pooled.T[1:])
    own = next(iter(result.records.values())).quantities
    assert_within_noise(fit.contrast(X, {"temperature": X.temperature - 5}, {}), own.mean[0])
    assert result.verdict("quantities") == "differs"


@pytest.mark.parametrize("way", ["sparse", "batches", "sorted"])
def test_a_count_has_a_slope_however_its_training_rows_came(way):
    """On two rows it shows only 0 and 1, as it does in the first of its training rows."""
    rng, rows = np.random.default_rng(0), 200_000 if way == "sorted" else 400
    X = np.sort(rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1]))[:, None].astype(float)
    y = X[:, 0] - 1 + rng.logistic(size=rows) > 0
    fit = bl.LogisticRegression(inference="ep" if way == "batches" else "laplace")
    if way == "batches":
        fit.partial_fit(X[:250], y[:250]).partial_fit(X, y)
    else:
        fit.fit(sparse.csr_array(X) if way == "sparse" else X, y)
    two = np.array([[0.0], [1.0]])
    slope = (fit.predict_proba(two + 1e-4) - fit.predict_proba(two - 1e-4))[:, 1].mean() / 2e-4
    assert fit.effects(two)["mean"].item() == pytest.approx(slope, rel=0.003)


@pytest.mark.parametrize(
    "estimator",
    [
        bl.LogisticRegression(inference="laplace"),
        bl.LogisticRegression(formula="~ x + log(dose)", inference="laplace"),
        bl.GaussianProcessClassifier(optimize=False, inference="laplace"),
    ],
)
def test_a_column_that_never_varied_has_no_contrast_and_no_effect(estimator):
    X = TABLE[["x"]][:40].assign(dose=2.0)
    with pytest.warns(UserWarning, match="Constant columns"):
        fit = clone(estimator).fit(X, np.arange(40) % 2)
    assert fit.effects(X).index.tolist() == ["x"]
    with pytest.raises(ValueError, match="'dose', which the fit does not use"):
        fit.contrast(X, {"dose": 3}, {})


@pytest.mark.filterwarnings("ignore:Constant columns")
@pytest.mark.parametrize(("term", "values"), [("offset(t)", TABLE["count"]), ("t", 1.0)])
def test_a_column_whose_only_weight_is_on_its_gaps_has_only_that_effect(term, values):
    table = TABLE.assign(t=values).pipe(lambda own: own.assign(t=own.t.mask(own.arm == "b")))
    model = bl.LogisticRegression(formula=f"y ~ x + {term}", inference="mle", missing="indicator")
    assert model.fit(table).effects(table).index.tolist() == ["x", "t[missing]"]


def test_a_slope_on_a_year_alone_predicts_as_the_intercept_that_it_nearly_is():
    table = TABLE.assign(year=2020 + TABLE["count"] / 2, ward=np.arange(240) % 12)
    by_slope, by_intercept = (
        bl.LogisticRegression(formula=f"y ~ x + {term}", inference="ep").fit(table)
        for term in ("(0 + year | ward)", "(1 | ward)")
    )
    assert_allclose(by_slope.predict_proba(table), by_intercept.predict_proba(table), atol=0.01)
