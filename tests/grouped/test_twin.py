import numpy as np
import pytest
from scipy import optimize, stats

from bayeslin.data.rows import Rows
from bayeslin.latent.hierarchical import Hierarchical
from bayeslin.latent.model import Regression, plain_design
from bayeslin.latent.terms.groups import twin
from bayeslin.latent.terms.groups.coordinates import Coordinates
from bayeslin.latent.terms.groups.laplace import posterior_mode
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.probit import Probit
from tests.grouped.cases import ohio, simulated

pytestmark = pytest.mark.slow


def log_joint(model, w, theta, u):
    design = model.effect_design(model.terms @ model.covariance.root(theta))
    data = model.row_terms(model.scores(w), design @ u)[0].sum()
    prior = model.prior.log_densities(w) + model.covariance.log_priors(theta).sum()
    return data + prior + stats.norm.logpdf(u).sum()


def coordinates_of(model):
    return Coordinates.of(posterior_mode(model, model.has_scalar_effects))


@pytest.mark.parametrize(
    ("shape", "link", "centred"),
    [
        ("crossed", Probit(), [True, False]),
        ("family", Logistic(), [False]),
        ("slopes", Logistic(), [True]),
    ],
)
def test_the_textbook_model_has_the_same_density(shape, link, centred, flat_log_density):
    model, rng = simulated(shape, link), np.random.default_rng(0)
    covariance = model.covariance
    w, theta, u = (rng.normal(size=n) / 2 for n in (2, covariance.size, model.effect_count))
    # PyMC's free variables: log sds in the user's units, logits of the betas, and the effects.
    log_sds = theta[: covariance.term_count] + np.log(np.diag(covariance.basis))
    root = covariance.root(theta) * np.diag(covariance.basis)[:, None]
    flat, log_jacobian, at = [w], 0.0, 0
    for factor, block, is_centred in zip(model.groupings, covariance.blocks, centred, strict=True):
        own, at = u[at : at + factor.size].reshape(-1, factor.width), at + factor.size
        logits = 2 * theta[covariance.term_count :]
        flat += [
            log_sds[block],
            logits,
            (own @ root[block, block].T if is_centred else own).ravel(),
        ]
        log_jacobian += len(logits) * np.log(2)
        log_jacobian += is_centred * len(own) * np.log(np.diag(root)[block]).sum()
    rows = Rows(model.phi[0], model.labels, model.weights, model.offset)
    fixed = Regression(
        link, GaussianPrior(np.zeros(2), np.full(2, 2.5**2)), plain_design(2), np.arange(2), rows
    )
    density, _ = flat_log_density(twin.model(Hierarchical(fixed, model), centred=centred))
    assert density(np.concatenate(flat)) + log_jacobian == pytest.approx(
        log_joint(model, w, theta, u)
    )


@pytest.mark.parametrize("shape", ["family", "everything"])
def test_the_sampled_density_is_the_same_posterior(shape, flat_log_density):
    model = simulated(shape)
    coordinates = coordinates_of(model)
    target = twin.target(Hierarchical(None, model), coordinates)
    density, start = flat_log_density(target.build(target.data))
    gaps = []
    for z in np.random.default_rng(0).normal(size=(3, len(start))):
        jacobian = optimize.approx_fprime(
            z, lambda z: np.hstack(coordinates.parameters(z[None]))[0]
        )
        joint = log_joint(model, *(part[0] for part in coordinates.parameters(z[None])))
        gaps.append(density(z) - joint - np.linalg.slogdet(jacobian)[1])
    assert np.ptp(gaps) < 1e-4


def test_the_sampled_gradient_matches_differences(flat_log_density):
    model = simulated("scalar")
    target = twin.target(Hierarchical(None, model), coordinates_of(model))
    density, start = flat_log_density(target.build(target.data), derivatives=True)
    z = np.random.default_rng(0).normal(size=len(start))
    differences = optimize.approx_fprime(z, lambda z: density(z)[0], 1e-6)
    np.testing.assert_allclose(density(z)[1], differences, atol=1e-4)


def test_only_well_measured_groups_are_centred():
    assert coordinates_of(ohio()).centred() == [False]
    assert coordinates_of(simulated("scalar", rows=2400)).centred() == [True]
