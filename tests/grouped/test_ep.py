"""EP with group effects, against dense algebra and quadrature."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from bayeslin.comparison.experiment import Experiment
from bayeslin.inference import assessments
from bayeslin.latent.auto import ladder
from bayeslin.latent.hyper import integrated
from bayeslin.latent.solvers.blocked import Quadratic
from bayeslin.latent.terms.groups import clusters
from bayeslin.latent.terms.groups.effects import MixtureEffects
from bayeslin.latent.terms.groups.ep import GroupedEP
from bayeslin.latent.terms.groups.exact import ExactDensity
from bayeslin.latent.terms.groups.sites import GroupScores
from bayeslin.likelihoods.cloglog import Cloglog
from bayeslin.likelihoods.probit import Probit
from tests.grouped.cases import factor, fit_of, model_of, simulated


def pairs(count, intercept, sd):
    rng, g = np.random.default_rng(0), np.arange(2 * count) // 2
    x = rng.normal(size=2 * count)
    score = intercept + sd * rng.normal(size=(2, count))[0, g] + 0.7 * x
    return pd.DataFrame({"g": g, "x": x, "y": rng.logistic(size=2 * count) < score})


@pytest.mark.parametrize("shape", ["scalar", "sparse", "everything"])
def test_the_product_is_that_of_the_dense_design(shape):
    model, rng = simulated(shape), np.random.default_rng(0)
    root = model.covariance.root(rng.normal(size=model.covariance.size) / 2)
    scores = GroupScores(model, root)
    tau, nu = rng.random(len(model.labels)), rng.normal(size=len(model.labels))
    q = scores.product(tau, nu)

    Z = np.hstack([2.5 * model.phi[0], scores.design.toarray()])
    tau, nu, offset = model.weights * tau, model.weights * nu, model.offset
    cov = linalg.inv(np.eye(Z.shape[1]) + Z.T * tau @ Z)
    pull = (nu - tau * offset) @ Z
    assert q.mean == pytest.approx(offset + Z @ cov @ pull)
    assert q.variance == pytest.approx(np.vecdot(Z @ cov, Z))
    expected = (pull @ cov @ pull + np.linalg.slogdet(cov)[1]) / 2 + offset @ (
        nu - tau * offset / 2
    )
    assert q.log_normaliser == pytest.approx(expected)

    r = Z @ cov @ Z.T / np.outer(q.sd, q.sd) - np.eye(len(Z))
    c3, c4 = cumulants = rng.normal(size=(2, len(Z)))
    found = clusters.remaining_pairs(scores, q, cumulants, 0 * c3, np.ones(len(Z)))
    assert found == pytest.approx(c3 @ r**3 @ c3 / 12 + c4 @ r**4 @ c4 / 48)


def test_working_each_kind_of_row_once_changes_nothing():
    table = pairs(60, 0.0, 2.0)
    model = model_of([table.x > 0], table.y, [factor("g", table.g), factor("h", table.g % 2)])
    assert len(model.kinds.firsts) < 40
    apart = replace(model)
    vars(apart)["kinds"] = model.kinds._replace(of_rows=np.arange(120), firsts=np.arange(120))
    quick, plain = (GroupedEP(own, np.zeros(2), None) for own in (model, apart))
    for found, expected in zip(quick.node[:3], plain.node[:3], strict=True):
        assert found == pytest.approx(expected)
    assert quick.correction.variances == pytest.approx(plain.correction.variances)
    assert quick.next_term(quick) == pytest.approx(plain.next_term(plain))


def test_the_evidence_of_nested_pairs_is_that_of_nested_quadrature():
    rng, rows = np.random.default_rng(3), np.arange(600)
    score = rng.normal(size=60)[rows // 10] + 3 * rng.normal(size=300)[rows // 2]
    y = rng.logistic(size=600) < score
    model = model_of([], y, [factor("village", rows // 10), factor("family", rows // 2)])
    # The prior holds the intercept at zero.
    model = replace(model, prior=Quadratic.of(np.zeros(1), np.full((1, 1), 1e5)))
    fit = GroupedEP(model, np.log([3.0, 1.0]), None)

    z, shares = np.polynomial.hermite_e.hermegauss(81)
    p, shares = expit(z[:, None] + 3 * z), shares / shares.sum()
    by_count = np.array([(1 - p) ** 2, p * (1 - p), p**2]) @ shares
    exact = np.log(by_count[y.reshape(60, 5, 2).sum(axis=2)].prod(axis=1) @ shares).sum()
    assert exact - fit.ep.log_evidence > 2
    assert fit.node.log_evidence == pytest.approx(exact, abs=0.1)


@pytest.mark.parametrize("likelihood", [None, Probit(), Cloglog()])
def test_small_weighted_groups_with_offsets_match_quadrature(likelihood):
    table, rng = pairs(200, -0.5, 2.0), np.random.default_rng(1)
    more = {"weights": rng.choice([0.5, 1, 2], 400), "offset": rng.normal(size=400) / 2}
    model = model_of([table.x], table.y, [factor("g", table.g)], likelihood, **more)
    found, exact = fit_of(model, "skew_ep"), fit_of(model, "quadrature")
    gaps = found.posterior.quantile([0.025, 0.975]) - exact.posterior.quantile([0.025, 0.975])
    assert abs(gaps / exact.posterior.sd).max() < 0.25
    assert found.log_evidence == pytest.approx(exact.log_evidence, abs=0.2)


def test_coefficients_have_the_right_spread_where_pairs_nearly_always_agree():
    table = pairs(200, 0.0, 8.0)
    model = model_of([table.x > 0], table.y, [factor("g", table.g)])
    exact = fit_of(model, "quadrature").posterior
    assert fit_of(model, "skew_ep").posterior.sd == pytest.approx(exact.sd, rel=0.05)


def test_the_default_is_right_on_crossed_rare_pairs_without_sampling():
    rng, g, x = np.random.default_rng(0), np.arange(600) // 2, np.arange(600) % 2
    y = rng.logistic(size=600) < -4 + 0.5 * x + rng.normal(size=300)[g]
    table = pd.DataFrame({"g": g, "h": np.random.default_rng(5).integers(10, size=600), "x": x})
    fit = bl.LogisticRegression(formula="~ x + (1 | g) + (1 | h)").fit(table, y)
    assert fit.inference_ == "skew_ep"
    # By a long run of NUTS. Laplace's method gives −9.7.
    assert fit.posterior_.mean[0] == pytest.approx(-4.5, abs=0.25 * fit.posterior_.sd[0])
    assert 0 < abs(fit.estimated_shift_).max() < 0.25
    assert np.isfinite(fit.log_evidence_)
    with pytest.raises(ValueError, match="Row 0 has a level of 'g' that the fit lacks"):
        bl.loo(fit, table.assign(g=g - 1), y)
    # The sd of 4,000 draws has a standard error of 1%, and the closed form leaves it 5% too wide.
    average = fit.average_probability(table).iloc[0]
    assert average["mean"] == pytest.approx(0.03183, abs=0.1 * 0.00687)
    assert average["sd"] == pytest.approx(0.00687, rel=0.08)


def test_the_default_counts_the_skew_between_coefficients_and_effects(monkeypatch):
    monkeypatch.setattr(assessments, "_BUDGET", 0)
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.normal(size=(60, 20))).add_prefix("x").assign(g=np.arange(60) % 8)
    score = X.to_numpy()[:, :20] @ rng.normal(size=20) * 3 / 20**0.5 + rng.normal(size=8)[X.g]
    with pytest.warns(ConvergenceWarning, match=r"in a probability is 1[1-4]\d% of the tolerance"):
        fit = bl.LogisticRegression(formula="~ . + (1 | g)").fit(X, rng.logistic(size=60) > -score)
    # Samplers give 0.082, so the error is 135% of the tolerance.
    assert fit.predict_proba(X)[5, 1] - 0.082 == pytest.approx(1.35 * 0.02, abs=0.005)


def test_a_fit_holds_no_rows_and_many_rows_are_never_given_to_nuts():
    rng, rows = np.random.default_rng(0), np.arange(2501)
    table = pd.DataFrame({"g": rows % 5, "h": rows % 7, "x": rng.normal(size=2501)})
    y = rng.logistic(size=2501) < table.x - 3
    model = bl.LogisticRegression(formula="~ x + (1 | g) + (1 | h)").fit(table, y)
    arrays = []
    pickle.dumps(model, protocol=5, buffer_callback=arrays.append)
    assert arrays
    assert all(array.raw().nbytes % (8 * 2501) or not array.raw().nbytes for array in arrays)
    steps = ladder(Experiment.behind(model, table, y, None, "check")[0].description).steps
    assert "nuts" not in [step.method.name for step in steps]


def test_the_default_samples_or_refuses_where_the_integral_over_sds_does_not_settle(monkeypatch):
    every = integrated._heavy_points
    monkeypatch.setattr(integrated, "_heavy_points", lambda size: [v[:16] for v in every(size)])
    table = pairs(1300, 0.0, 1.0).eval("g = g // 260").assign(h=np.arange(2600) % 7)
    # With x no two rows are alike, so they are too many to sample.
    model = bl.LogisticRegression(formula="y ~ x + (1 | g) + (1 | h)")
    with pytest.raises(ValueError, match=r"integral over the sds .* inference='nuts'"):
        model.fit(table)
    assert model.set_params(formula="y ~ (1 | g)").fit(table[::40]).inference_ == "importance"
    with pytest.warns(ConvergenceWarning, match="integral over the sds"):
        assert not model.set_params(inference="ep").fit(table).converged_


@pytest.mark.parametrize(("count", "intercept", "sd"), [(60, -1.0, 3.0), (150, -3.5, 2.0)])
def test_a_sum_over_pairs_has_the_spread_that_exact_draws_of_the_effects_give(count, intercept, sd):
    table, rng = pairs(count, intercept, sd), np.random.default_rng(0)
    model = model_of([table.x > 0], table.y, [factor("g", table.g)])
    fit = fit_of(model, "skew_ep").posterior
    w, theta = np.split(points := fit.sample(4000, rng), [2], axis=1)
    ours = MixtureEffects(model.covariance, fit.components).draw(w, theta, rng)
    exact = ExactDensity(model, 25).draw_effects(points, rng)
    found, truth = (
        expit(w @ model.phi[0].T + np.exp(theta) * u[:, table.g]).mean(axis=1)
        for u in (ours, exact)
    )
    # The ratio of two sds from 4,000 draws has a standard error of at most 0.016.
    assert found.std() / truth.std() == pytest.approx(1, abs=0.05)
    assert found.mean() == pytest.approx(truth.mean(), abs=0.1 * truth.std())


@pytest.mark.parametrize("shape", ["three terms", "sparse"])
def test_effects_can_be_drawn_at_sds_far_from_any_that_were_fitted(shape):
    model, rng = simulated(shape, rows=72), np.random.default_rng(0)
    fit, size = fit_of(model, "skew_ep").posterior, model.covariance.size
    w, theta = np.tile(fit.mean[:2], (50, 1)), rng.normal(size=(50, size))
    theta[::2, 1] = np.linspace(-20, 0, 25)
    assert abs(MixtureEffects(model.covariance, fit.components).draw(w, theta, rng)).max() < 10


@pytest.mark.slow
@pytest.mark.parametrize(("intercept", "sd"), [(-3.5, 2.0), (-0.5, 3.0)])
def test_check_settles_pairs(intercept, sd):
    table = pairs(150, intercept, sd).assign(x=np.arange(300) % 2)
    fit = bl.LogisticRegression(formula="y ~ x + (1 | g)").fit(table)
    checked = bl.check(fit, table, random_state=0)
    assert checked.trusted
    assert checked.verdict("coefficients") == checked.verdict("probabilities") == "agrees"


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [bl.LogisticRegression, bl.ProbitRegression])
def test_a_rare_level_within_one_group_is_widened_once(estimator):
    table = pd.DataFrame({"g": np.arange(120) % 8, "rare": np.arange(120) < 1})
    table["y"] = (np.random.default_rng(0).random(120) < 0.4) & ~table.rare
    model, weights = estimator(formula="y ~ rare + (1 | g)", random_state=0), 1 + 7 * table.rare
    ours, exact = (
        model.set_params(inference=name).fit(table, sample_weight=weights).posterior_
        for name in ("skew_ep", "importance")
    )
    (ends, of_ends), of_sd = (
        exact.quantile_with_error(np.array([0.025, 0.975])),
        exact.moment_errors()[1],
    )
    assert abs(ours.sd - exact.sd)[1] < (0.02 * exact.sd + 3 * of_sd)[1]
    assert (abs(ours.interval() - ends) < 0.1 * exact.sd + 3 * of_ends)[:, 1].all()
