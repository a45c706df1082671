from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, linalg, optimize, stats

from bayeslin.latent.solvers import schur
from bayeslin.latent.terms.groups import marginal
from bayeslin.latent.terms.groups.laplace import log_posterior
from bayeslin.latent.terms.groups.marginal import MarginalLikelihood
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.probit import Probit
from tests.grouped.cases import simulated

SHAPES = ["scalar", "slopes", "family", "crossed", "nested", "sparse", "everything"]
LINKS = [Logistic(), Probit()]


def somewhere(model):
    point = np.random.default_rng(1).normal(size=model.width + model.covariance.size) / 2
    return point, point[: model.width], model.covariance.root(point[model.width :])


@pytest.mark.parametrize("shape", SHAPES)
def test_blocks_give_what_dense_laplace_gives(shape, monkeypatch):
    monkeypatch.setattr(schur, "LARGE_BLOCK_CELLS", 64)
    model = simulated(shape)
    _, w, root = somewhere(model)
    columns = []
    for factor, block in zip(model.groupings, model.covariance.blocks, strict=True):
        loadings = model.terms[:, block] @ root[block, block]
        columns += [loadings * (factor.codes == g)[:, None] for g in range(len(factor.levels))]
    V = np.hstack(columns)
    u = np.zeros(V.shape[1])
    for _ in range(30):
        p = stats.logistic.cdf(model.phi[0] @ w + model.offset + V @ u)
        H = np.eye(len(u)) + (V.T * model.weights * p * (1 - p)) @ V
        u += np.linalg.solve(H, V.T @ (model.weights * (model.labels - p)) - u)
    data = model.weights @ stats.bernoulli.logpmf(model.labels, p)

    found = MarginalLikelihood(model)(w, root)
    assert found.value == pytest.approx(data - u @ u / 2 - np.linalg.slogdet(H)[1] / 2, abs=1e-7)
    assert found.effects.covariance.log_det == pytest.approx(np.linalg.slogdet(H)[1])
    among = np.linalg.inv(H)[model.positions[:, :, None], model.positions[:, None, :]]
    assert found.effects.covariance.among(model.positions) == pytest.approx(among, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    ("shape", "nodes"), [*((shape, 1) for shape in SHAPES), ("scalar", 2), ("scalar", 25)]
)
def test_gradient_matches_differences(shape, nodes, link):
    model = simulated(shape, link)
    point, likelihood = somewhere(model)[0], MarginalLikelihood(model, nodes)
    differences = [
        (log_posterior(likelihood, point + h)[0] - log_posterior(likelihood, point - h)[0]) / 2e-4
        for h in 1e-4 * np.eye(len(point))
    ]
    assert log_posterior(likelihood, point)[1] == pytest.approx(differences, abs=1e-4)


@pytest.mark.parametrize("link", LINKS)
def test_quadrature_matches_an_adaptive_integrator(link):
    model = simulated("scalar", link, rows=48)
    _, w, root = somewhere(model)

    def moments(u):
        scores = model.phi[0] @ w + model.offset + root[0, 0] * u
        rows = model.weights * link.log_likelihood(scores[:, None], model.labels)
        density = np.exp(np.bincount(model.groupings[0].codes, rows)) * stats.norm.pdf(u)
        return np.outer(u ** np.arange(4), density)

    mass, *raw = integrate.quad_vec(moments, -9, 9, epsrel=1e-11)[0]
    mean, square, cube = raw / mass
    variance = square - mean**2
    found = MarginalLikelihood(model, 25)(w, root)
    assert found.value == pytest.approx(np.log(mass).sum(), abs=1e-6)
    assert found.effects.mean == pytest.approx(mean, abs=1e-6)
    assert found.effects.covariance.first.ravel() == pytest.approx(variance, abs=1e-5)
    skewness = (cube - 3 * mean * variance - mean**3) / variance**1.5
    assert found.effects.skewness == pytest.approx(skewness, abs=1e-4)


@pytest.mark.parametrize(("shape", "nodes"), [("scalar", 1), ("scalar", 25), ("slopes", 1)])
def test_pieces_add_up_to_the_whole(shape, nodes, monkeypatch):
    model = simulated(shape)
    _, w, root = somewhere(model)
    whole = MarginalLikelihood(model, nodes)(w, root)
    monkeypatch.setattr(marginal, "BLOCK_CELLS", 400)
    in_pieces = MarginalLikelihood(model, nodes)
    assert len(in_pieces.modes) > 3
    found = in_pieces(w, root)
    for part, expected in zip(found[:4], whole[:4], strict=True):
        assert part == pytest.approx(expected)
    assert found.effects.slope == pytest.approx(whole.effects.slope)


def test_the_prior_is_half_normal_and_lkj():
    covariance = replace(simulated("three terms").covariance, basis=np.eye(3))

    for theta in np.random.default_rng(0).normal(size=(3, 6)) / 2:
        sds, (a, b, c) = np.split(covariance.reported(theta), 2)
        # Over 3 × 3 correlation matrices the determinant integrates to 3π²/16.
        lkj = np.log((1 + 2 * a * b * c - a**2 - b**2 - c**2) / (3 * np.pi**2 / 16))
        jacobian = np.linalg.slogdet(optimize.approx_fprime(theta, covariance.reported))[1]
        expected = stats.halfnorm.logpdf(sds, scale=2.5).sum() + lkj + jacobian
        assert covariance.log_priors(theta).sum() == pytest.approx(expected, abs=1e-5)


def test_a_familys_prior_is_proper_and_no_rotation_changes_it():
    covariance, rng = simulated("family").covariance, np.random.default_rng(0)
    theta, turn = rng.normal(size=6) / 2, linalg.block_diag(1, stats.ortho_group.rvs(2, 1, rng))

    def turned(theta):
        root = turn @ covariance.root(theta)
        return covariance.theta_of(root @ root.T)

    jacobian = np.linalg.slogdet(optimize.approx_fprime(theta, turned))[1]
    before, after = covariance.log_priors(np.array([theta, turned(theta)])).sum(axis=1)
    assert after + jacobian == pytest.approx(before, abs=1e-5)

    grid = np.zeros((200, 200, 6))
    grid[..., 1:3] = np.dstack(np.meshgrid(*[np.arange(-16, 4, 0.1)] * 2))
    assert np.exp(covariance.log_priors(grid)[..., 1:3].sum(-1)).sum() / 100 == pytest.approx(1)
