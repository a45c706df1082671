import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import bayeslin as bl
from bayeslin.generative.families.partial_correlations import (
    fisher_moments,
    fisher_quantiles,
    from_cholesky,
    to_cholesky,
)
from bayeslin.generative.predictive import scorer_at
from tests.generative.families.cases import describe, differences

RNG = np.random.default_rng(0)
Y = np.repeat([0, 1, 2], [9, 5, 3])
X = RNG.normal(size=(17, 4)) @ RNG.normal(size=(4, 4)) + Y[:, None] + [0, 10, -5, 2]
SCALE = np.array([[2, 0.5, 0, 0], [0.5, 1, 0.3, 0], [0, 0.3, 3, -1], [0, 0, -1, 1.5]])
PRIOR = bl.NormalInverseWishart([1, 8, -4, 0], 0.5, 6.5, SCALE)
both = pytest.mark.parametrize("kind", ["shared", "separate"])


def coordinates(cov):
    """Log sds and Fisher's z, from the definition of a partial correlation."""
    z = []
    for i, j in zip(*np.tril_indices(cov.shape[-1], -1), strict=True):
        kept = [*range(j), j, i]
        precision = np.linalg.inv(cov[..., kept, :][..., kept])
        r = -precision[..., -1, -2] / np.sqrt(precision[..., -1, -1] * precision[..., -2, -2])
        z.append(np.arctanh(r))
    return np.log(np.einsum("...ii->...i", cov)) / 2, np.stack(z, axis=-1)


def test_coordinates_are_log_sds_and_partial_correlations():
    log_sd, z = coordinates(SCALE)
    assert_allclose(to_cholesky(log_sd, z), np.linalg.cholesky(SCALE), atol=1e-14)
    found = from_cholesky(np.linalg.cholesky(SCALE))
    assert_allclose(np.concatenate(found), np.concatenate([log_sd, z]), atol=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize(("rho", "df"), [(0.0, 5), (0.9, 3), (-0.6, 12.5), (0.99, 60)])
def test_fishers_z_against_his_integral_for_r(rho, df):
    def density(z):
        r = np.tanh(z)
        inner = integrate.quad(lambda w: ((1 - rho * r) / (np.cosh(w) - rho * r)) ** df, 0, 30)[0]
        scale = (df - 1) / np.pi * ((1 - rho**2) ** 0.5 / (1 - rho * r) / np.cosh(z)) ** df
        return scale * inner * np.cosh(z)

    centre, df_array = np.array([np.arctanh(rho)]), np.array([float(df)])
    (mean,), (sd,) = fisher_moments(centre, df_array)
    low, high = mean - 15 * sd, mean + 15 * sd
    assert integrate.quad(lambda z: z * density(z), low, high)[0] == pytest.approx(mean, abs=1e-6)
    variance = integrate.quad(lambda z: (z - mean) ** 2 * density(z), low, high)[0]
    assert variance == pytest.approx(sd**2, rel=1e-5)
    quantile = fisher_quantiles(centre, df_array, np.array([0.025]))[0, 0]
    assert integrate.quad(density, low, quantile)[0] == pytest.approx(0.025, abs=1e-5)


@pytest.mark.slow
def test_exact_posterior_against_scipys_inverse_wishart():
    own, count = X[Y == 0], 40_000
    gap, kappa = own.mean(axis=0) - PRIOR.mean, PRIOR.kappa + 9
    scale = SCALE + 9 * np.cov(own.T, ddof=0) + PRIOR.kappa * 9 / kappa * np.outer(gap, gap)
    covs = stats.invwishart(PRIOR.df + 9, scale).rvs(count, random_state=0)
    noise = np.linalg.cholesky(covs / kappa) @ np.random.default_rng(1).normal(size=(count, 4, 1))
    draws = np.hstack([PRIOR.mean + 9 / kappa * gap + noise[..., 0], *coordinates(covs)])

    posterior = bl.GaussianClassifier(covariance="separate", prior=PRIOR).fit(X, Y).posterior_
    first, error = slice(2, 16), 4.5 / np.sqrt(count)
    sd = posterior.sd[first]
    for sample in (draws, posterior.sample(count, 0)[:, first]):
        assert (np.abs(sample.mean(axis=0) - posterior.mean[first]) < error * sd).all()
        assert_allclose(sample.std(axis=0), sd, rtol=error)
        below = (sample < posterior.quantile(0.1)[0, first]).mean(axis=0)
        assert_allclose(below, 0.1, atol=0.3 * error)
    assert_allclose(posterior.cov[first, first] / np.outer(sd, sd), np.corrcoef(draws.T), atol=0.04)


@both
def test_joint_density_is_scipys_with_the_jacobian(kind):
    description = describe(bl.GaussianClassifier(covariance=kind, prior=PRIOR), X, Y)
    part, factor = description.parts[1], description.factors()[1]
    point = factor.start() + np.random.default_rng(1).normal(0, 0.3, len(factor.names))

    def free(theta):
        means, cov = part.parameters(factor.kernel.reported(theta[None])).values()
        return np.concatenate([means.ravel(), cov[np.tril_indices(4)]])

    means, cov = part.parameters(factor.kernel.reported(point[None])).values()
    expected = stats.invwishart(PRIOR.df, SCALE).logpdf(cov)
    for k, mean in enumerate(means):
        expected += stats.multivariate_normal(PRIOR.mean, cov / PRIOR.kappa).logpdf(mean)
        expected += stats.multivariate_normal(mean, cov).logpdf(X[k == Y]).sum()
    expected += np.linalg.slogdet(differences(free, point))[1]
    assert factor.log_density(point) == pytest.approx(expected, abs=1e-6)

    _, gradient, precision = factor.expand(point)
    assert_allclose(gradient, differences(factor.log_density, point), rtol=1e-6, atol=1e-5)
    slopes = differences(lambda p: factor.expand(p).gradient, point)
    assert_allclose(precision, -slopes, rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("kind", ["shared", "separate", "diagonal"])
def test_evidence_grows_by_the_predictive_of_each_new_row(kind):
    def fit(rows):
        return bl.GaussianClassifier(covariance=kind, prior=PRIOR).fit(X[rows], Y[rows])

    before, after = fit(slice(1, None)), fit(slice(None))
    step = before.predict_joint_log_proba(X[:1])[0, 0]
    assert after.log_evidence_ - before.log_evidence_ == pytest.approx(step, abs=1e-9)


def test_evidence_of_one_row_per_class_is_the_priors_student_t():
    df = PRIOR.df - 3
    t = stats.multivariate_t(PRIOR.mean, SCALE * (1 + 1 / PRIOR.kappa) / df, df)
    fit = bl.GaussianClassifier(covariance="separate", prior=PRIOR).fit(X[:2], [0, 1])
    assert fit.log_evidence_ == pytest.approx(t.logpdf(X[:2]).sum() + special.betaln(2, 2))


@pytest.mark.slow
@both
@pytest.mark.parametrize("inference", ["exact", "laplace"])
def test_predictive_against_simulation(kind, inference):
    fit = bl.GaussianClassifier(covariance=kind, prior=PRIOR, inference=inference).fit(X, Y)
    predictor, count = fit._predictor, 40_000
    terms = np.exp(
        scorer_at(predictor.parts, predictor._draws(count, np.random.default_rng(0))).score(X)
    )
    gaps = np.exp(fit.predict_joint_log_proba(X)) - terms.mean(axis=2)
    # Laplace's predictive is itself an average, over 4,096 points.
    error = terms.std(axis=2) / np.sqrt(count if inference == "exact" else 4096)
    assert (np.abs(gaps) < 4.5 * error)[np.arange(len(Y)), Y].all()


def test_mle_has_the_textbook_standard_errors():
    posterior = bl.GaussianClassifier(inference="mle").fit(X, Y).posterior_
    sds = np.exp(posterior.mean[14:18])
    means = np.outer(np.bincount(Y) ** -0.5, sds).ravel()
    assert_allclose(posterior.sd[2:], [*means, *[34**-0.5] * 4, *[17**-0.5] * 6])
