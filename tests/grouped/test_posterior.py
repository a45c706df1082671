"""The nested posterior and its predictions, against sums over a dense grid of everything."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, log_expit, logsumexp, polygamma, softmax

from bayeslin.inference import tolerances
from bayeslin.latent.hyper.integrated import Hyperparameters, NodeFit, Nodes
from bayeslin.latent.hyper.mixture import weighted_quantile
from bayeslin.latent.hyper.nested import Nested
from bayeslin.latent.hyper.representatives import representative_points
from bayeslin.latent.terms.groups.effects import (
    Component,
    GroupedRows,
    MixtureEffects,
)
from bayeslin.latent.terms.groups.ep import by_ep
from bayeslin.latent.terms.groups.exact import ExactDensity
from bayeslin.latent.terms.groups.marginal import MarginalLikelihood
from bayeslin.likelihoods.cloglog import Cloglog
from tests.grouped.cases import factor, fit_of, model_of, simulated

pytestmark = pytest.mark.slow

LEVELS = np.array([0.025, 0.5, 0.975])
# Successes in each group, and the trials in one.
COUNTS = {
    "spread": ([0] * 14 + [1] * 8 + [2] * 6 + [3] * 6 + [4] * 6, 4),
    "piled at zero": ([4, 5, 5, 6, 4, 5, 6, 5], 15),
}
W, LOG_SD, U = np.linspace(-3.5, 2.5, 121), np.linspace(-10, 2.4, 156), np.linspace(-6, 6, 81)


@cache
def both_ways(name):
    successes, trials = np.array(COUNTS[name][0]), COUNTS[name][1]
    groups = [factor("g", np.tile(np.arange(len(successes)), 2))]
    weights = np.append(successes, trials - successes).astype(float)
    model = model_of([], np.repeat([1, 0], len(successes)), groups, weights=weights)

    scores = W[:, None, None] + np.exp(LOG_SD)[:, None] * U
    log_u = stats.norm.logpdf(U) + np.log(U[1] - U[0])
    given = {k: k * log_expit(scores) + (trials - k) * log_expit(-scores) for k in {*successes}}
    totals = {k: logsumexp(values + log_u, axis=-1) for k, values in given.items()}
    joint = sum(totals[k] for k in successes) + stats.norm.logpdf(W, scale=2.5)[:, None]
    joint += stats.halfnorm.logpdf(np.exp(LOG_SD), scale=2.5) + LOG_SD
    evidence = logsumexp(joint) + np.log((W[1] - W[0]) * (LOG_SD[1] - LOG_SD[0]))
    mass = softmax(joint)
    first = mass[..., None] * softmax(given[successes[0]] + log_u, axis=-1)
    new = mass[..., None] * np.exp(log_u)
    return model, fit_of(model, "quadrature"), evidence, mass, scores, first, new


@cache
def fit_by(name, method):
    model, by_quadrature, *_ = both_ways(name)
    model = model.on(model.weights > 0, model.groupings[0].take(model.weights > 0))
    return by_quadrature if method == "quadrature" else fit_of(model, "skew_ep")


@pytest.mark.parametrize("method", ["quadrature", "skew_ep"])
@pytest.mark.parametrize("name", COUNTS)
def test_marginals_and_evidence(name, method):
    fit, (_, _, evidence, mass, *_) = fit_by(name, method), both_ways(name)
    assert fit.converged
    assert fit.log_evidence == pytest.approx(evidence, abs=0.02)
    for j, (values, shares) in enumerate([(W, mass.sum(axis=1)), (LOG_SD, mass.sum(axis=0))]):
        mean = shares @ values
        sd = np.sqrt(shares @ (values - mean) ** 2)
        assert fit.posterior.mean[j] == pytest.approx(mean, abs=0.02 * sd)
        assert fit.posterior.sd[j] == pytest.approx(sd, rel=0.03)
        expected = np.interp(LEVELS, shares.cumsum() - shares / 2, values)
        assert fit.posterior.quantile(LEVELS)[:, j] == pytest.approx(expected, abs=0.08 * sd)


@pytest.mark.parametrize("name", COUNTS)
def test_predictions_for_a_known_group_and_a_new_one(name):
    model, fit, _, _, scores, first, new = both_ways(name)
    effects = MixtureEffects(model.covariance, fit.posterior.components)
    rows = replace(model.groupings[0].take(slice(2)), codes=np.array([0, -1]))
    found = effects.scores(GroupedRows.of(model.covariance, np.ones((2, 1, 1)), [rows]))
    proba = np.exp(found.log_proba(model.likelihood))
    lower, upper = found.proba_quantiles(model.likelihood, LEVELS[::2])
    for row, shares in enumerate([first, new]):
        assert proba[row, 1] == pytest.approx((shares * expit(scores)).sum(), abs=0.003)
        ends = expit(weighted_quantile(scores.ravel(), shares.ravel(), LEVELS[::2]))
        assert np.array([lower[row, 1], upper[row, 1]]) == pytest.approx(ends, abs=0.02)
    assert lower[:, 0] == pytest.approx(1 - upper[:, 1])

    b = scores - W[:, None, None]
    mean, sd = effects.summary([])[:, 0]
    assert mean == pytest.approx((first * b).sum(), abs=0.02 * sd)
    assert sd == pytest.approx(np.sqrt((first * (b - mean) ** 2).sum()), rel=0.02)


def test_draws_have_the_posteriors_moments():
    posterior = both_ways("spread")[1].posterior
    posterior = posterior.mapped(lambda w: 3 * w, posterior.names, np.exp)
    draws = posterior.sample(40_000, 0)
    assert (np.abs(draws.mean(axis=0) - posterior.mean) < 4 * posterior.sd / 200).all()
    scale = np.outer(posterior.sd, posterior.sd)
    assert np.cov(draws.T) / scale == pytest.approx(posterior.cov / scale, abs=4 * 2 / 200)


@pytest.mark.parametrize(("size", "error"), [(1, 0.02), (2, 0.04), (3, 0.05), (5, 0.2)])
def test_integrates_skewed_and_correlated_densities(size, error):
    # Logs of gamma variables, sheared. The first is left alone, and the integral is one.
    shapes = np.array([1.0, 8.0, 3.0, 20.0, 5.0])[:size]
    shear = np.eye(size) + np.tril(np.full((size, size), 0.3), -1)
    inverse = np.linalg.inv(shear)

    def log_density(theta):
        x = theta @ inverse.T
        return (shapes * x - np.exp(x)).sum(axis=-1)

    def fit_at(theta, near):
        # The prior has half of the density, and the spline has to find the rest.
        return NodeFit(log_density(theta) / 2, theta[:1], np.eye(1), True, None)

    hyper = Hyperparameters(
        start=np.zeros(size),
        steps=np.full(size, 0.3),
        log_prior=lambda theta: log_density(theta) / 2,
        features=lambda theta: theta,
        rough_log_density=lambda theta: log_density(theta) / 2,
        cells=1,
    )
    found, log_integral, _ = Nodes(fit_at, hyper).integrate(np.arange(size + 1))
    gamma = stats.loggamma(shapes)
    constant = log_density(np.zeros(size)) - gamma.logpdf(0).sum()
    assert log_integral == pytest.approx(constant, abs=error)
    sds = np.sqrt(shear**2 @ gamma.var())
    assert (np.abs(found.weights @ found.points - shear @ gamma.mean()) < error * sds).all()
    quantiles = weighted_quantile(found.points[:, 0], found.weights, LEVELS)
    assert quantiles == pytest.approx(stats.loggamma(1).ppf(LEVELS), abs=error * sds[0])

    points, shares = representative_points(found.points, found.weights)
    assert (points.T * shares) @ points == pytest.approx(
        (found.points.T * found.weights) @ found.points
    )


def test_the_long_upper_tails_of_six_log_sds():
    """Each is that of 12 normal effects under a flat prior, so that 12 / sd² is χ² with 12 df."""

    def fit_at(theta, near):
        return NodeFit(-6 * (2 * theta + np.exp(-2 * theta)).sum(), theta, np.eye(6), True, None)

    def flat(theta):
        return np.zeros(theta.shape[:-1])

    hyper = Hyperparameters(np.full(6, 0.3), np.full(6, 0.3), 1, flat, flat, np.asarray)
    found = Nodes(fit_at, hyper).integrate(np.arange(12))[0]
    expected = np.log(12 / stats.chi2(12).isf(LEVELS)) / 2
    gaps = (found.quantile(LEVELS)[:, 6:] - expected[:, None]) / np.sqrt(polygamma(1, 6) / 4)
    assert abs(gaps).max() < tolerances.INTERVAL


def test_draws_and_components_give_the_same_scores_with_crossed_slopes():
    model = simulated("everything")
    rng, covariance = np.random.default_rng(0), model.covariance
    theta = rng.normal(size=covariance.size) / 2

    root, w_root = covariance.root(theta), np.array([[0.3, 0.0], [0.1, 0.2]])
    given = MarginalLikelihood(model)(np.zeros(2), root).effects
    w = rng.normal(size=(20_000, 2)) @ w_root.T
    cov = given.covariance.solve(np.eye(model.effect_count))
    u = rng.multivariate_normal(given.mean, cov, len(w)) + w @ given.slope.T
    mixture = MixtureEffects(covariance, (Component(1.0, np.zeros(2), w_root, root, given),))

    rows = [f.take(slice(8)) for f in model.groupings]
    # Every combination of seen and unseen levels.
    rows = [
        replace(f, codes=np.where(np.arange(8) >> k & 1, -1, f.codes)) for k, f in enumerate(rows)
    ]
    rows = GroupedRows.of(covariance, model.phi[0, :8, None], rows)
    mean, variance = mixture.scores(rows).moments()
    effects = np.vecdot(u[:, rows.positions], rows.known @ root)
    new = np.vecdot(rng.normal(size=(len(w), 1, len(root))), rows.new @ root)
    sampled = w @ model.phi[0, :8].T + effects + new
    sampled_mean, sampled_variance = sampled.mean(axis=0), sampled.var(axis=0)
    assert (np.abs(mean - sampled_mean) < 4 * np.sqrt(variance / len(w))).all()
    assert variance == pytest.approx(sampled_variance, rel=4 * np.sqrt(2 / len(w)))


def test_laplace_is_quadrature_when_the_counts_are_huge():
    model = simulated("scalar")
    model = replace(model, weights=1e5 * model.weights)
    laplace, quadrature = (fit_of(model, rule).posterior for rule in ("laplace", "quadrature"))
    assert (np.abs(laplace.mean - quadrature.mean) < 0.01 * quadrature.sd).all()


def test_the_exact_density_and_its_draws_of_an_effect():
    model, _, evidence, mass, _, first, _ = both_ways("spread")
    exact, (i, j) = ExactDensity(model, 25), ([40, 50, 60], [125, 130, 135])
    points = np.column_stack([W[i], LOG_SD[j]])
    cell = (W[1] - W[0]) * (LOG_SD[1] - LOG_SD[0])
    expected = np.log(mass[i, j] / cell) + evidence
    assert exact.log_densities(points) == pytest.approx(expected, abs=5e-3)

    u = exact.draw_effects(np.tile(points[1], (1000, 1)), np.random.default_rng(0))[:, 0]
    shares = first[i[1], j[1]] / mass[i[1], j[1]]
    assert u.mean() == pytest.approx(shares @ U, abs=4 * u.std() / np.sqrt(1000))


def test_the_exact_density_finds_effects_that_lie_far_from_zero_under_cloglog():
    """From the link's straight side, a Newton step lands far up its exponential one."""
    groups, labels, counts = [0, 0, 1, 1], [0, 1, 0, 1], np.array([60.0, 20, 10, 30])
    model = model_of([], labels, [factor("g", groups)], Cloglog(), weights=counts)
    points, a = np.column_stack([np.linspace(-9, 9, 7), np.full(7, 1.7)]), np.linspace(-4, 3, 701)
    by_group = counts.reshape(2, 2) @ [-np.exp(a), np.log(-np.expm1(-np.exp(a)))]
    effects = stats.norm.logpdf(a, points[:, :1, None], np.exp(1.7))
    expected = logsumexp(by_group + effects, axis=-1, b=a[1] - a[0]).sum(axis=1)
    expected += model.prior.log_densities(points[:, :1]) + model.covariance.log_prior(points[:, 1:])
    assert ExactDensity(model, 25).log_densities(points) == pytest.approx(expected, abs=1e-5)


def test_the_nested_proposals_density_is_that_of_its_draws():
    """Any density's ratio to it then averages to 1."""
    model, rng = simulated("scalar"), np.random.default_rng(0)
    run = Nested(by_ep(model), model.names)
    # Any precision that rests on θ will do for the identity.
    points, log_q = run.proposal(lambda theta: np.exp(-2 * theta) * [0, 1]).sample(20_000, rng)
    known = stats.norm(np.median(points, axis=0), stats.iqr(points, axis=0) / 2)
    ratios = np.exp(known.logpdf(points).sum(axis=1) - log_q)
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))
    assert stats.sem(ratios) < 0.01
