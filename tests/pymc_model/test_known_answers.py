"""Verdicts on models whose posteriors are known."""

import re
import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from bayeslin.comparison import user_model
from bayeslin.pymc_model import advi
from bayeslin.pymc_model.methods import FullRankADVI
from bayeslin.pymc_model.model import FlatModel
from bayeslin.pymc_model.reference import starting_points
from tests.pymc_model import cases

pytestmark = pytest.mark.slow

MODEL, MEAN, COV = cases.LINEAR


@pytest.fixture(scope="module")
def linear():
    return bl.compare(MODEL, methods=["laplace", "advi", "fullrank_advi"], random_state=0)


def test_laplace_is_exact_for_a_linear_gaussian_model(linear):
    table = linear.coefficients.loc["laplace"]
    assert list(table.index) == ["w[age]", "w[dose]"]
    assert table["mean"].to_numpy() == pytest.approx(MEAN, rel=1e-7)
    assert table["sd"].to_numpy() == pytest.approx(np.sqrt(np.diag(COV)), rel=1e-10)
    assert (abs(table["shift"]) < 4 * table["shift_mcse"]).all()
    assert {linear.verdict(q) for q in ("coefficients", "intervals", "quantities")} == {"agrees"}


def test_an_open_answer_takes_longer_chains(monkeypatch, capfd):
    doubts = iter([True, False])
    monkeypatch.setattr(user_model, "answer_is_open", lambda result: next(doubts))
    longer = bl.compare(MODEL, random_state=0).fits["nuts"]["w"]
    assert longer.shape == (4, 4000, 2)
    assert re.findall("NUTS: (.* draws)", capfd.readouterr().err) == [
        "sampling 4 chains of 1,000 draws",
        "sampling 4 chains of 4,000 draws",
    ]


def test_mean_field_advi_has_the_conditional_sds_and_differs(linear):
    sds = linear.coefficients.loc["advi", "sd"].to_numpy()
    assert sds == pytest.approx(np.diag(np.linalg.inv(COV)) ** -0.5, rel=2 * advi.SETTLED)
    assert linear.verdict("coefficients", "advi") == "differs"
    assert linear.verdict("coefficients", "fullrank_advi") == "agrees"


def test_the_page_shows_the_model_and_the_dropped_correlation(linear, tmp_path):
    linear.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    correlation = COV[0, 1] / np.sqrt(COV[0, 0] * COV[1, 1])
    assert "w ~ Normal(0, 2)" in page
    assert f"have a correlation of {correlation:.1f}"[:-1] in page
    assert "a dropped correlation" in page


def test_questions_on_rows_say_why_they_do_not_apply(linear):
    for ask in (lambda: linear.verdict("decisions"), linear.plot_predictions):
        with pytest.raises(ValueError, match="no variable was named as `probabilities`"):
            ask()
    with pytest.raises(ValueError, match="needs an estimator"):
        linear.plot_contours()


def test_a_comparison_loads_without_the_model_or_pymc(linear, tmp_path):
    linear.save(path := tmp_path / "saved")
    assert repr(bl.load(path)) == repr(linear)
    code = "import sys, bayeslin as bl; repr(bl.load(sys.argv[1])); exit('pymc' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, path], check=True)


def test_advi_that_has_not_settled_is_reported_apart_from_its_family(monkeypatch):
    monkeypatch.setattr(advi, "ROUNDS", (2, 2))
    monkeypatch.setattr(advi, "SETTLED", 1e-9)
    with pytest.warns(ConvergenceWarning, match="ADVI had not settled after 4 steps: 'w'"):
        result = bl.compare(MODEL, methods=["advi"], reference=cases.exact_weights(4000))
    assert "ADVI did not converge" in repr(result)
    assert "dropped correlation" not in repr(result)


def test_a_gamma_posterior_of_shape_one_differs_on_intervals():
    result = bl.compare(cases.rate(), reference=cases.exact_rates(20_000), random_state=0)
    # With the Jacobian, ln(rate) has its mode at ln ¼ and a curvature of 1. Without, it has none.
    fit = result.records["laplace"].posterior
    assert (fit.mean[0], fit.sd[0]) == pytest.approx((np.log(1 / 4), 1))
    row, truth = result.coefficients.loc["laplace", "rate"], stats.loggamma(1)
    assert row["shift"] == pytest.approx(-truth.mean() / truth.std(), abs=4 * row["shift_mcse"])
    assert row["true_mean"] == pytest.approx(1 / 4, abs=4 * 0.25 / np.sqrt(20_000))
    assert result.verdict("intervals") == "differs"
    assert "Skew" in repr(result)


def test_centred_schools_have_no_mode_and_a_gaussian_differs_by_the_funnel():
    exact, gaussian = cases.exact_schools(4000), cases.exact_schools(4000, seed=1)
    rng = np.random.default_rng(0)
    gaussian["theta"] = rng.normal(exact["theta"].mean(0), exact["theta"].std(0), (4000, 8))
    gaussian["tau"] = rng.lognormal(1.5, 0.3, 4000)
    methods = {"gaussian": gaussian, "laplace": "laplace"}
    with pytest.warns(ConvergenceWarning, match="“tau” shrinks.*non-centred"):
        result = bl.compare(cases.centred_schools(), methods=methods, reference=exact)
    assert result.verdict("coefficients", "laplace") == "inconclusive"
    assert result.verdict("coefficients", "gaussian") == "differs"
    assert "top quarter of “tau”" in " ".join(repr(result).split())


def test_centred_schools_never_agree_with_nuts(tmp_path):
    with pytest.warns(ConvergenceWarning):
        result = bl.compare(cases.centred_schools(), reference=bl.NUTS(draws=300), random_state=0)
    assert not result.diagnostics["trusted"]
    assert result.verdict("coefficients") == result.verdict("intervals") == "inconclusive"
    assert repr(result).startswith("Laplace has no answer")
    result.to_html(tmp_path / "page.html")
    assert "non-centred" in (tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(ValueError, match="Laplace has no answer"):
        result.plot_forest()


@pytest.mark.filterwarnings("ignore:.*had not settled")
def test_advi_reaches_the_peak_of_its_bound_where_there_is_no_mode_to_start_from():
    flat = FlatModel(cases.centred_schools())
    flat.compile()
    fit = FullRankADVI().fit(flat, 0)
    # At the bound's peak, the gradient in z of ln p(m + Rz) has mean 0, and covariance −I with z.
    z = np.random.default_rng(0).standard_normal((20_000, flat.size))
    slopes = flat.at_each(fit.posterior.mean + z @ fit.posterior.root.T)[1] @ fit.posterior.root
    assert slopes.mean(axis=0) == pytest.approx(0, abs=2 * advi.SETTLED)
    assert slopes.T @ z / len(z) == pytest.approx(-np.eye(flat.size), abs=4 * advi.SETTLED)


def test_half_the_chains_start_away_from_the_approximation():
    starts = np.array(starting_points(FlatModel(MODEL), 4, np.random.default_rng(0))) - MEAN
    sds = np.sqrt(np.vecdot(starts @ np.linalg.inv(COV), starts))
    assert (sds[:2] < 0.2).all()
    assert (sds[2:] > 0.5).all()


def test_heavy_tails_are_named_and_their_events_judged():
    with pm.Model() as model:
        pm.Deterministic("far", abs(pm.StudentT("x", nu=2)) > 6)
    draws = {"x": np.random.default_rng(0).standard_t(2, 20_000)}
    result = bl.compare(model, reference=draws, random_state=0)
    assert result.verdict("intervals") == "differs"
    assert "Heavy tails" in repr(result)
    # Laplace never draws an event of one in forty, which is no reason to leave it unjudged.
    row, chance = result.quantities.loc["laplace", "far"], 2 * stats.t(2).sf(6)
    assert row["shift"] == pytest.approx(-np.sqrt(chance / (1 - chance)), abs=4 * row["shift_mcse"])
    assert result.verdict("quantities") == "differs"


def test_a_quantity_that_only_a_fit_leaves_undefined_is_named():
    model = cases.rate()
    with model:
        pm.Deterministic("room", pm.math.log(5 - model["rate"]))
    with pytest.warns(UserWarning, match="leave out 'room'.*under 'laplace'"):
        bl.compare(model, reference=cases.exact_rates(500), random_state=0)


@pytest.mark.parametrize("kind", ["repeated", "separated"])
def test_a_density_with_no_mode_is_refused_a_laplace_fit(kind):
    with pm.Model() as model:
        pm.Normal("other")
        w = pm.Flat("w", shape=2 if kind == "repeated" else 1)
        y = [0, 1, 0] if kind == "repeated" else [0, 1, 1]
        pm.Bernoulli("y", logit_p=w.sum() * np.array([-1.0, 1, 2]), observed=y)
    assert "along “w”" in FlatModel(model).search.failure


def test_the_twin_of_wdbc_gives_the_estimators_result():
    X, y = bl.datasets.load("wdbc")
    estimator = bl.LogisticRegression(inference="laplace")
    own = bl.compare(estimator, X, y, random_state=0)
    with estimator.to_pymc(X, y) as model:
        pm.Deterministic("chance", pm.math.sigmoid(model["X"] @ model["w"]))
    result = bl.compare(model, probabilities="chance", random_state=0)
    for question in ("coefficients", "intervals", "probabilities", "decisions"):
        assert result.verdict(question) == own.verdict(question, predictive="integral")
    # The twin's weights are those of standardised columns, which changes only the intercept.
    ours, theirs = (r.coefficients.iloc[1:] for r in (result, own))
    for gap in ("shift", "sd_ratio"):
        error = np.hypot(ours[f"{gap}_mcse"].to_numpy(), theirs[f"{gap}_mcse"].to_numpy())
        assert (abs(ours[gap].to_numpy() - theirs[gap].to_numpy()) < 4.5 * error).all()
    gaps = [r.predictions.loc["laplace", "integral"] for r in (result, own)]
    error = np.hypot(gaps[0]["gap_mcse"], gaps[1]["gap_mcse"])
    assert gaps[0]["max_gap"] == pytest.approx(gaps[1]["max_gap"], abs=4.5 * error)
