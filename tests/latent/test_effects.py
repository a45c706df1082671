"""Odds ratios and effects, against statsmodels, identities and direct averages."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import bayeslin as bl
from bayeslin.classifiers.internals import fit_state
from bayeslin.inference.effects.averages import Strata
from bayeslin.inference.effects.draws import Draws
from bayeslin.inference.effects.marginal import Effects, changes
from tests.classifiers.test_formulas import ANIMALS, DOSES, FORMULA, TABLE

COLUMNS = ["age", "lwt", "smoke"]


def drawn_effects(fit, X):
    """Draws of the parameters, and of the effects under each."""
    predictor = fit_state(fit).predictor
    draws = Draws.of(predictor, is_point=False, count=1000)
    found = Effects(draws, X, Strata.of(np.ones(len(X))), changes(predictor.design, X)).values()
    return predictor.to_user_units(draws.points), found[:, 0, 0]


@pytest.mark.parametrize(
    ("model", "peer"), [(bl.LogisticRegression, smf.logit), (bl.ProbitRegression, smf.probit)]
)
def test_effects_at_the_maximum_are_statsmodels(model, peer):
    found = model(inference="mle").fit(TABLE[COLUMNS], TABLE.low).effects(TABLE)
    expected = peer("low ~ age + lwt + smoke", TABLE).fit(disp=0).get_margeff(dummy=True)
    assert_allclose(found, np.c_[expected.margeff, expected.margeff_se, expected.conf_int()], 1e-3)


def test_three_classes_are_statsmodels():
    fit = bl.LogisticRegression(formula="race ~ age + lwt", inference="mle").fit(TABLE)
    peer = smf.mnlogit("race ~ age + lwt", TABLE).fit(disp=0)
    assert_allclose(fit.effects(TABLE)["mean"].unstack().T, peer.get_margeff().margeff, 1e-4)
    assert_allclose(fit.odds_ratios()["median"], np.exp(peer.params.T.values.ravel()), 1e-5)


def test_an_effect_follows_its_column_through_every_term():
    formula = FORMULA.replace("C(race)", "C(race, ref=2)")
    fit = bl.LogisticRegression(formula=formula, inference="map").fit(TABLE)
    rows = TABLE[TABLE.lwt.between(90, 190)]

    def risk(**changed):
        return fit.predict_proba(rows.assign(**changed))[:, 1].mean()

    expected = {
        "age": (risk(age=rows.age + 1e-4) - risk(age=rows.age - 1e-4)) / 2e-4,
        "lwt": (risk(lwt=rows.lwt + 1e-4) - risk(lwt=rows.lwt - 1e-4)) / 2e-4,
        "smoke": risk(smoke=1) - risk(smoke=0),
        "race[1]": risk(race=1) - risk(race=2),
        "race[3]": risk(race=3) - risk(race=2),
    }
    assert fit.effects(rows)["mean"].to_dict() == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize(
    "term", ["log(x)", "sqrt(x)", "I(x**0.2)", "I(1 / (x + 0.001))", "log1p(300 * x)"]
)
def test_slopes_by_differences_hold_where_a_column_spans_many_orders_of_size(term):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.exp(3 * rng.standard_normal(200))})
    y = np.log(X.x) / 3 + rng.logistic(size=200) > 0
    # Of two classes they are one model, and only the logistic one's slopes are by the chain rule.
    found, exact = (
        kind(formula=f"~ {term}", inference="mle").fit(X, y).effects(X)
        for kind in (bl.OrdinalRegression, bl.LogisticRegression)
    )
    assert_allclose(found, exact, 1e-4)


def test_the_kind_of_effect_does_not_hang_on_the_rows_given():
    fit = bl.LogisticRegression(inference="map").fit(TABLE[COLUMNS], TABLE.low)
    each = [fit.effects(TABLE[k : k + 1])["mean"] for k in range(2)]
    assert_allclose(fit.effects(TABLE[:2])["mean"], np.mean(each, axis=0))


def test_missing_values_have_effects_of_their_own():
    X = TABLE[["age"]].mask(TABLE[["smoke"]].values == 1)
    fit = bl.LogisticRegression(missing="indicator", inference="map").fit(X, TABLE.low)
    gap, usual = fit.predict_proba(pd.DataFrame({"age": [np.nan, X.age.mean()]}))[:, 1]
    p = fit.predict_proba(X.dropna())[:, 1]
    assert_allclose(fit.effects(X)["mean"], [(p * (1 - p)).mean() * fit.coef_[0, 0], gap - usual])


def test_counts_have_the_effects_of_their_trials():
    doses, animals = DOSES.assign(n=[20] * 5 + [18]), ANIMALS[:-2]
    counted = (
        bl.LogisticRegression(formula="p(dead, n) ~ dose", inference="laplace")
        .fit(doses)
        .effects(doses)
    )
    assert_allclose(
        counted,
        bl.LogisticRegression(formula="dead ~ dose", inference="laplace")
        .fit(animals)
        .effects(animals),
    )


def test_many_rows_give_the_direct_average():
    fit = bl.LogisticRegression(inference="laplace").fit(TABLE[COLUMNS], TABLE.low)
    X = np.random.default_rng(0).uniform([15, 80, 0], [45, 200, 2], (5000, 3)).astype(int)
    draws, found = drawn_effects(fit, X)
    p = expit(draws[:, 0] + X @ draws[:, 1:].T)
    expected = (p * (1 - p)).mean(axis=0)[:, None] * draws[:, 1:3]
    assert (np.std(found[:, :2] - expected, axis=0) < 0.02 * expected.std(axis=0)).all()


def test_odds_ratios_of_a_gaussian_are_lognormal():
    fit = bl.LogisticRegression(formula=FORMULA, inference="laplace").fit(TABLE)
    law = stats.lognorm(fit.posterior_.sd, scale=np.exp(fit.posterior_.mean))
    assert_allclose(fit.odds_ratios(0.9).T, [law.median(), *law.interval(0.9), law.sf(1)], 1e-5)
    with pytest.raises(ValueError, match="not log odds"):
        bl.ProbitRegression(formula=FORMULA, inference="laplace").fit(TABLE).odds_ratios()


def test_skew_reaches_odds_ratios_and_effects():
    X, y = bl.datasets.load("challenger")
    fit = bl.LogisticRegression(inference="importance", random_state=0).fit(X, y)
    # The posterior on a grid, in the standardised weights that the prior is on.
    z, sd = ((X - X.mean()) / X.std(ddof=0)).to_numpy(), X.std(ddof=0).item()
    a, b = (axis.ravel() for axis in np.mgrid[-6:3:120j, -8:3:300j])
    p = expit(a + z * b)
    mass = np.where((y == "damaged").to_numpy()[:, None], p, 1 - p).prod(axis=0)
    mass *= stats.norm.pdf(a, 0, 5) * stats.norm.pdf(b, 0, 2.5)
    for found, values in [
        (np.log(fit.odds_ratios().iloc[1]), b / sd),
        (fit.effects(X).iloc[0], (p * (1 - p)).mean(axis=0) * b / sd),
    ]:
        ends = np.quantile(values, [0.025, 0.975], weights=mass, method="inverted_cdf")
        assert_allclose(found[["lower", "upper"]], ends, atol=0.06 * np.ptp(ends))


def test_a_subgroup_keeps_the_two_values_of_training():
    table = TABLE.assign(sex=TABLE.smoke + 1)
    fit = bl.LogisticRegression(formula="low ~ age * sex", inference="map").fit(table)
    for _, rows in table.groupby("sex"):
        first, second = (fit.predict_proba(rows.assign(sex=k))[:, 1].mean() for k in (1, 2))
        assert fit.effects(rows).loc["sex", "mean"] == pytest.approx(second - first)


@pytest.mark.filterwarnings("ignore:The Laplace fit")
def test_a_rare_level_among_many_rows_gives_the_direct_average():
    rng = np.random.default_rng(0)
    x, rare = rng.normal(size=8000), np.arange(8000) < 6
    table = pd.DataFrame({"x": x, "rare": rare, "y": rng.random(8000) < expit(x - 4)})
    # A prior per sd leaves the rare level's rows much of the effect's variance.
    wide = bl.GaussianPrior(0, np.square([5, 2.5, 2.5, 2.5]), standardize=True)
    table.loc[:5, "y"] = x[:6] > np.median(x[:6])
    fit = bl.LogisticRegression(formula="y ~ x * rare", prior=wide, inference="laplace").fit(table)
    draws, found = drawn_effects(fit, np.c_[x, rare])
    p = expit(np.c_[np.ones(8000), x, rare, x * rare] @ draws.T)
    expected = (p * (1 - p) * (draws[:, 1] + np.outer(rare, draws[:, 3]))).mean(axis=0)
    assert np.std(found[:, 0] - expected) < 0.1 * expected.std()


def test_rows_with_no_trials_have_no_average():
    fit = bl.LogisticRegression(formula="p(dead, n) ~ dose").fit(DOSES)
    with pytest.raises(ValueError, match="Every row has 0 trials"):
        fit.effects(DOSES.assign(dead=0, n=0))


def test_a_groups_sd_is_no_odds_ratio():
    table = pd.DataFrame({"grade": np.arange(60) // 7 % 3, "ward": np.arange(60) // 10})
    fit = bl.OrdinalRegression(formula="grade ~ (1 | ward)", inference="mle").fit(table)
    assert fit.odds_ratios().empty


@pytest.mark.parametrize("ages", [[20, 25, 30, 35, 9999999], [30.3, 10.1 * 3], [np.nan, np.nan]])
def test_slopes_by_differences_do_not_hang_on_the_spread_of_the_rows_given(ages):
    table = TABLE.assign(age=TABLE.age.mask(TABLE.index % 9 == 0))
    # Of two levels, the ordinal model is the logistic one, whose slopes are exact.
    exact, by_differences = (
        model(formula="low ~ age + lwt", inference="mle", missing="indicator")
        .fit(table)
        .effects(table[: len(ages)].assign(age=ages))
        for model in (bl.LogisticRegression, bl.OrdinalRegression)
    )
    assert_allclose(by_differences["mean"], exact["mean"], rtol=1e-4)
