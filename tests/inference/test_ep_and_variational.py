from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, log_expit, logsumexp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from bayeslin.inference import ep, variational
from bayeslin.latent import sites as latent

pytestmark = pytest.mark.filterwarnings("error")

FITS = [
    bl.LogisticRegression(inference="ep"),
    bl.ProbitRegression(inference="ep"),
    bl.LogisticRegression(inference="variational"),
]


@pytest.fixture(scope="module")
def wdbc():
    return bl.datasets.load("wdbc")


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 3))
    return X, rng.random(40) < expit(X @ [2.0, -1.0, 0.0])


def assert_same_fit(one, other, tolerance=1e-5):
    np.testing.assert_allclose(one.posterior_.mean, other.posterior_.mean, atol=tolerance)
    np.testing.assert_allclose(one.posterior_.cov, other.posterior_.cov, atol=tolerance)
    assert one.log_evidence_ == pytest.approx(other.log_evidence_, abs=tolerance)


@pytest.mark.slow
def test_ep_on_wdbc_matches_the_truth_but_for_one_probability(wdbc):
    """The truth is plain importance sampling from a t around the fit, written out here."""
    X, y = wdbc
    X = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    fit = bl.LogisticRegression(inference="ep").fit(X, y)
    q, phi = fit.posterior_, np.column_stack([np.ones(len(X)), X])
    signed = phi * np.where(y == fit.classes_[1], 1, -1)[:, None]
    proposal = stats.multivariate_t(q.mean, q.cov, df=30, seed=0)
    w = proposal.rvs(150_000)
    log_ratios = (
        np.concatenate([log_expit(part @ signed.T).sum(axis=1) for part in np.split(w, 300)])
        + stats.norm.logpdf(w, scale=[5] + [2.5] * 30).sum(axis=1)
        - proposal.logpdf(w)
    )
    weights = np.exp(log_ratios - logsumexp(log_ratios))
    mean = weights @ w
    sd = np.sqrt(weights @ (w - mean) ** 2)
    assert np.sqrt(weights @ weights) < 0.007
    assert np.abs((q.mean - mean) / sd).max() < 0.05
    assert np.abs(q.sd / sd - 1).max() < 0.05
    assert fit.log_evidence_ == pytest.approx(logsumexp(log_ratios) - np.log(len(w)), abs=0.2)
    assert fit.log_evidence_ == pytest.approx(-57.41, abs=0.01)
    true = np.array([weights @ expit(w @ row) for row in phi])
    assert np.abs(fit.predict_proba(X)[:, 1] - true).max() == pytest.approx(0.022, abs=0.006)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "cdf"), [(bl.LogisticRegression, expit), (bl.ProbitRegression, stats.norm.cdf)]
)
@pytest.mark.parametrize("weight", [1.0, 0.3])
def test_ep_is_exact_when_each_weight_meets_one_row(model, cdf, weight):
    prior = bl.GaussianPrior([0.5, -1.0], [4.0, 900.0])
    fit = model(prior=prior, inference="ep", fit_intercept=False).fit(np.eye(2), [0, 1], weight)

    def integrals(sign, mean, sd):
        return integrate.quad_vec(
            lambda w: w ** np.arange(3) * cdf(sign * w) ** weight * stats.norm.pdf(w, mean, sd),
            *(mean - 10 * sd, mean + 10 * sd),
            points=[0],
        )[0]

    mass, first, second = np.transpose([integrals(-1, 0.5, 2), integrals(1, -1, 30)])
    np.testing.assert_allclose(fit.posterior_.mean, first / mass, rtol=1e-4)
    np.testing.assert_allclose(fit.posterior_.sd**2, second / mass - (first / mass) ** 2, rtol=1e-4)
    assert fit.log_evidence_ == pytest.approx(np.log(mass).sum(), abs=1e-6)


@pytest.mark.parametrize("estimator", FITS)
def test_a_weight_is_that_many_identical_rows(estimator, small):
    X, y = small
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    repeated = clone(estimator).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_fit(clone(estimator).fit(X, y, counts), repeated)


@pytest.mark.parametrize("estimator", FITS)
def test_the_fit_does_not_jump_at_a_weight_of_one(estimator, small):
    assert_same_fit(*(clone(estimator).fit(*small, weight) for weight in (1 - 1e-8, 1.0)))


@pytest.mark.parametrize("estimator", FITS)
def test_a_design_built_in_blocks_gives_the_same_fit(estimator, small, monkeypatch):
    whole = clone(estimator).fit(*small)
    monkeypatch.setattr(latent, "LARGE_BLOCK_CELLS", 0)
    monkeypatch.setattr(latent, "row_slices", lambda *_: [slice(0, 7), slice(7, 40)])
    assert_same_fit(clone(estimator).fit(*small), whole, 1e-9)


@pytest.mark.parametrize("estimator", FITS)
def test_a_row_of_zeros_only_halves_the_evidence(estimator, small):
    X, y = small
    estimator = clone(estimator).set_params(prior=bl.GaussianPrior(0, 4), fit_intercept=False)
    padded = clone(estimator).fit(np.vstack([X, np.zeros(3)]), [*y, True])
    assert padded.log_evidence_ == pytest.approx(estimator.fit(X, y).log_evidence_ - np.log(2))


@pytest.mark.parametrize("estimator", FITS)
@pytest.mark.parametrize("variance", [6.25, 1e6])
@pytest.mark.parametrize("shape", [(60, 1), (15, 80)])
def test_separable_and_wide_data_converge(estimator, variance, shape):
    X = np.random.default_rng(2).standard_normal(shape)
    fit = clone(estimator).set_params(prior=bl.GaussianPrior(0, variance)).fit(X, X[:, 0] > 0)
    assert fit.converged_
    assert fit.score(X, X[:, 0] > 0) > 0.95


@pytest.mark.parametrize(
    ("method", "module", "limit"),
    [("ep", ep, "MAX_SWEEPS"), ("variational", variational, "MAX_ITERATIONS")],
)
def test_running_out_of_iterations_is_reported(method, module, limit, wdbc, monkeypatch):
    monkeypatch.setattr(module, limit, 2)
    with pytest.warns(ConvergenceWarning, match="unreliable.*narrower prior"):
        assert not bl.LogisticRegression(inference=method).fit(*wdbc).converged_


@pytest.mark.parametrize("method", ["ep", "variational"])
def test_combinations_that_do_not_exist_name_those_that_do(method, small):
    with pytest.raises(ValueError, match=r"Gaussian prior.*'laplace'.*'nuts'"):
        bl.LogisticRegression(inference=method, prior=bl.StudentTPrior(3, 1)).fit(*small)


def test_there_is_no_variational_softmax():
    with pytest.raises(ValueError, match=r"two classes, and y has 3.*'laplace'.*'nuts'"):
        bl.LogisticRegression(inference="variational").fit(*bl.datasets.load("iris"))


def test_there_is_no_variational_probit(small):
    with pytest.raises(ValueError, match=r"Choose from 'laplace', 'skew_ep', 'ep', .*'nuts'"):
        bl.ProbitRegression(inference="variational").fit(*small)


def test_the_bound_never_falls_and_stays_under_the_true_evidence(wdbc):
    estimator = bl.LogisticRegression(inference="laplace")
    scores = estimator._describe(estimator._read_training(*wdbc)).latent_gaussian()
    for start in (0.0, 1.0, 300.0):
        bounds = [variational.bound_at(scores, np.full(569, start))]
        for _ in range(30):
            bounds.append(variational.raised(scores, bounds[-1]))
        assert all(after.value >= before.value - 1e-10 for before, after in pairwise(bounds))
        assert bounds[0].value < bounds[-1].value < -57.30


def test_the_variational_fit_is_where_the_books_em_ends(small):
    X, y = small
    phi, prior_mean, xi = np.column_stack([np.ones(40), X]), np.full(4, 0.5), np.ones(40)
    for _ in range(500):
        lam = (expit(xi) - 0.5) / (2 * xi)
        cov = np.linalg.inv(np.eye(4) / 3 + 2 * (phi.T * lam) @ phi)
        mean = cov @ (prior_mean / 3 + (y - 0.5) @ phi)
        xi = np.sqrt(np.einsum("ni,ij,nj->n", phi, cov + np.outer(mean, mean), phi))
    bound = (
        np.linalg.slogdet(cov / 3)[1] / 2
        + (mean @ np.linalg.solve(cov, mean) - prior_mean @ prior_mean / 3) / 2
        + np.sum(log_expit(xi) - xi / 2 + lam * xi**2)
    )
    fit = bl.LogisticRegression(prior=bl.GaussianPrior(0.5, 3), inference="variational").fit(X, y)
    np.testing.assert_allclose(fit.posterior_.mean, mean, atol=1e-5)
    np.testing.assert_allclose(fit.posterior_.cov, cov, atol=1e-5)
    assert fit.log_evidence_ == pytest.approx(bound)
