"""Intervals, draws and scores of a default fit with sds, against what they must equal."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import bayeslin as bl

ENDS = [0.025, 0.975]


def table():
    rng = np.random.default_rng(0)
    g, x = np.arange(160) % 20, rng.standard_normal(160)
    y = x + 1.5 * rng.standard_normal(20)[g] + rng.logistic(size=160) > 0
    return pd.DataFrame({"x": x, "g": g, "y": y, "level": np.where(y, "high", "low")})


@pytest.mark.parametrize("terms", ["x + (1 | g)", "s(x)"])
def test_reversing_two_ordered_levels_moves_no_interval(terms):
    model = bl.OrdinalRegression(formula=f"level ~ {terms}", inference="ep")
    up, down = (
        model.set_params(order=order).fit(table()).predict_interval(table())
        for order in (["low", "high"], ["high", "low"])
    )
    assert (up[0] < up[1]).all()
    assert_allclose(up, down, atol=0.005)


@pytest.mark.filterwarnings("ignore:loo leaves out one row")
def test_the_effective_parameters_of_sampled_rows_are_the_gain_in_sample():
    fit = bl.OrdinalRegression(formula="three ~ x + (1 | g)")
    data = table().assign(three=lambda t: t.y * (1 + (t.index % 3 > 0)))
    result = bl.loo(fit.fit(data), data, random_state=0)
    in_sample = np.log(fit.predict_proba(data)[data.index, data.three]).sum()
    assert result.n_samples > 0
    assert result.p == pytest.approx(in_sample - result.elpd, rel=0.05)


def test_a_huge_unit_within_a_region_is_known_as_well_as_its_own_counts_say():
    rng = np.random.default_rng(2)
    units = pd.DataFrame({"unit": range(30), "region": np.arange(30) % 5})
    units["n"] = np.append([10**6, 10**5], rng.integers(20, 500, 28))
    scores = 0.5 * rng.standard_normal(5)[units.region] + 0.7 * rng.standard_normal(30) - 3
    units["k"] = rng.binomial(units.n, expit(scores))
    model = bl.LogisticRegression(formula="cbind(k, n - k) ~ (1 | region / unit)")
    fit, huge = model.set_params(inference="skew_ep").fit(units), units[:2]
    share = (huge.k / huge.n).to_numpy()
    sd = np.sqrt(share * (1 - share) / huge.n.to_numpy())
    ends = np.array(fit.predict_interval(huge))[..., 1]
    assert_allclose((ends - share) / sd, [[-1.96] * 2, [1.96] * 2], atol=0.1)
    assert_allclose(fit.predict_draws(huge)[..., 1].std("draw"), sd, rtol=0.05)


def test_averages_by_a_small_crossed_factor_are_as_sure_as_their_counts():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(np.indices((8, 4, 3)).reshape(3, -1).T, columns=list("abc"))
    p = expit(rng.standard_normal(8)[cells.a] / 2 + cells.b / 4 + cells.c / 3 - 1)
    cells = cells.assign(n=20_000, k=rng.binomial(20_000, p))
    formula = "cbind(k, n - k) ~ (1 | a) + (1 | b) + (1 | c)"
    fit = bl.LogisticRegression(formula=formula, inference="skew_ep").fit(cells)
    binomial = np.sqrt((p * (1 - p)).groupby(cells.c).sum() / 20_000) / 32
    assert_allclose(fit.average_probability(cells, by="c")["sd"], binomial, rtol=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_intervals_follow_the_long_tails_of_several_sds(seed):
    """Joint draws take every value of the sds, where the closed form keeps only a few."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"site": rng.integers(3, size=1000), "year": rng.integers(5, size=1000)})
    scores = rng.standard_normal(3)[data.site] / 2 + rng.standard_normal(5)[data.year] / 2
    data["y"] = rng.logistic(size=1000) < scores - 1
    fit = bl.LogisticRegression(formula="y ~ (1 | site) + (1 | year)", inference="skew_ep")
    new = pd.DataFrame({"site": [0, 9, 0], "year": [0, 0, 9]})
    drawn = logit(fit.fit(data).predict_draws(new, 40_000).to_numpy()[..., 1])
    found = logit(np.array(fit.predict_interval(new))[..., 1])
    assert abs((found - np.quantile(drawn, ENDS, axis=0)) / drawn.std(axis=0)).max() < 0.25


def test_a_straight_smooth_has_standard_normal_bends_however_small_its_sd():
    fit = bl.LogisticRegression(formula="y ~ s(x)", inference="skew_ep", random_state=0)
    draws = fit.fit(table()).to_arviz()["posterior"]
    sds, bends = draws["smooth_sd"].to_numpy()[..., 0], draws["beta"].to_numpy()[..., 2:]
    small = bends[sds < np.quantile(sds, 0.05)]
    assert small.std() == pytest.approx(1, abs=0.1)


def test_an_average_agrees_with_the_prediction_for_an_unknown_level_under_mle():
    data = table().assign(arm=pd.Categorical(["a", "b", "b", "b", "a"] * 32, ["a", "b", "c"]))
    fit = bl.LogisticRegression(formula="y ~ x + arm + (1 | g)", inference="mle").fit(data)
    new = data[:1].assign(arm=pd.Categorical(["c"]), x=2)
    assert_allclose(fit.average_probability(new)["mean"], fit.predict_proba(new)[:, 1], 1e-4)


def test_a_code_that_has_lost_its_zeros_is_no_new_group():
    data = table().assign(g=lambda t: t.g.map("{:03}".format))
    fit = bl.LogisticRegression(formula="y ~ x + (1 | g)").fit(data)
    with pytest.raises(ValueError, match=r"'7' differs from '007'.*leading zeros"):
        fit.predict_proba(data[7:8].assign(g=7))


def test_the_upper_end_of_a_small_factors_sd_among_three():
    """A grid over the three sds and a long run of NUTS both give 2.18."""
    rng = np.random.default_rng(1)
    cells = pd.DataFrame(np.indices((20, 5, 3)).reshape(3, -1).T, columns=list("abc"))
    scores = rng.normal(0, 0.6, 20)[cells.a] + rng.normal(0, 0.4, 5)[cells.b] + 0.3 * cells.c - 1.3
    cells = cells.assign(n=300, k=rng.binomial(300, expit(scores)))
    fit = bl.LogisticRegression(formula="cbind(k, n - k) ~ (1 | a) + (1 | b) + (1 | c)").fit(cells)
    assert fit.summary().loc["sd(b)", "97.5%"] == pytest.approx(2.18, rel=0.07)


def test_quadrature_holds_at_a_huge_sd():
    rng = np.random.default_rng(99)
    g, x = np.repeat(np.arange(40), 4), rng.normal(size=160)
    y = rng.logistic(size=160) < x / 2 - 3 + 6 * rng.normal(size=40)[g]
    data = pd.DataFrame({"g": g, "x": x, "z": g % 2, "y": y})
    model = bl.LogisticRegression(formula="y ~ x + z + (1 | g)", random_state=0)
    own, true = (
        model.set_params(inference=name).fit(data).posterior_
        for name in ("quadrature", "importance")
    )
    assert abs((own.mean - true.mean) / true.sd).max() < 0.1
    assert_allclose(own.sd, true.sd, rtol=0.1)
