import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, log_expit, softmax

import bayeslin as bl

SCALES = np.array([5.0, 2.5, 1.0])
CAREFUL = bl.NUTS(draws=4000, tune=500, target_accept=0.95, progress=False)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 2))
    return X, rng.random(40) < expit(X @ [1.5, -0.5])


def log_joint(w, X, y, df, scale):
    margins = (w[..., :1] + w[..., 1:] @ X.T) * np.where(y, 1, -1)
    return log_expit(margins).sum(axis=-1) + stats.t.logpdf(w, df, scale=scale).sum(axis=-1)


def grid_quantiles(X, y, df):
    """Each weight's median and half its central 68% interval."""
    axis, step = np.linspace(-4, 6, 81, retstep=True)
    w = np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1)
    mass = softmax([log_joint(plane, X, y, df, SCALES) for plane in w])
    lower, median, upper = np.transpose(
        [
            np.interp(stats.norm.cdf([-1, 0, 1]), mass.sum(axis=others).cumsum(), axis + step / 2)
            for others in ((1, 2), (0, 2), (0, 1))
        ]
    )
    return median, (upper - lower) / 2


@pytest.mark.parametrize("df", [1, 4])
def test_laplace_matches_a_general_optimiser(df, data):
    fit = bl.LogisticRegression(prior=bl.StudentTPrior(df, SCALES), inference="laplace").fit(*data)
    peak = optimize.minimize(lambda w: -log_joint(w, *data, df, SCALES), np.zeros(3), tol=1e-9)
    np.testing.assert_allclose(fit.posterior_.mean, peak.x, atol=1e-5)
    steps = 1e-3 * np.eye(3)[:, None], 1e-3 * np.eye(3)
    precision = -sum(
        a * b * log_joint(peak.x + a * steps[0] + b * steps[1], *data, df, SCALES) / 4e-6
        for a in (1, -1)
        for b in (1, -1)
    )
    np.testing.assert_allclose(fit.posterior_.cov, np.linalg.inv(precision), atol=1e-4)
    expected = -peak.fun - np.linalg.slogdet(precision / (2 * np.pi))[1] / 2
    assert fit.log_evidence_ == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["challenger", "iris"])
def test_many_degrees_of_freedom_give_the_gaussian_prior(name):
    t, gaussian = (
        bl.LogisticRegression(prior=prior, inference="laplace").fit(*bl.datasets.load(name))
        for prior in (bl.StudentTPrior(1e9, 2, True), bl.GaussianPrior(0, 4, True))
    )
    np.testing.assert_allclose(t.posterior_.mean, gaussian.posterior_.mean, rtol=1e-5)
    np.testing.assert_allclose(t.posterior_.sd, gaussian.posterior_.sd, rtol=1e-5)
    assert t.log_evidence_ == pytest.approx(gaussian.log_evidence_, abs=1e-4)


@pytest.mark.slow
def test_under_a_cauchy_prior_nuts_and_check_find_the_true_medians(data):
    estimator = bl.LogisticRegression(prior=bl.StudentTPrior(1, SCALES), inference="laplace")
    result = bl.compare(estimator, *data, reference=CAREFUL, random_state=0)
    checked = bl.check(estimator.fit(*data), *data, random_state=0)
    assert result.diagnostics["trusted"]
    assert result.robust
    assert "median" in repr(result).lower()
    assert "Medians stand in for means" in repr(checked)
    median, spread = grid_quantiles(*data, df=1)
    for found in (result.reference.marginals, checked.reference.marginals):
        assert (abs(found.centre - median) < 4 * found.centre_error + 0.002).all()
        assert (abs(found.spread - spread) < 4 * found.spread_error + 0.002).all()
    shifts = (estimator.posterior_.mean - median) / spread
    table = result.coefficients
    assert (abs(table["shift"] - shifts) < 4 * table["shift_mcse"]).all()


@pytest.mark.slow
def test_a_prior_with_a_variance_is_compared_on_means(data):
    estimator = bl.LogisticRegression(prior=bl.StudentTPrior(4, SCALES), inference="laplace")
    result = bl.compare(estimator, *data, reference=CAREFUL, random_state=0)
    assert not result.robust
    found = result.reference.marginals
    truth = bl.check(estimator.fit(*data), *data, random_state=0).reference.marginals
    assert (
        abs(found.centre - truth.centre) < 4 * np.hypot(found.centre_error, truth.centre_error)
    ).all()
    np.testing.assert_allclose(found.centre, result.fits["nuts"].posterior_.mean)


def test_a_duplicated_column_is_stepped_off_its_saddle():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(300)
    X, y = np.column_stack([x, x]), rng.random(300) < expit(4 * x)
    with pytest.warns(UserWarning, match="several modes"):
        fit = bl.LogisticRegression(prior=bl.StudentTPrior(1, 0.5), inference="laplace").fit(X, y)
    assert fit.converged_
    peak = optimize.minimize(lambda w: -log_joint(w, X, y, 1, 0.5), [0, 0, 4], tol=1e-9)
    np.testing.assert_allclose(np.sort(fit.coef_[0]), np.sort(peak.x[1:]), atol=1e-4)
    assert np.ptp(fit.coef_) > 3
    result = bl.check(fit, X, y, random_state=0)
    assert result.verdict("coefficients") == "differs"
    assert "several modes" in repr(result)
    assert np.isnan(result.log_evidence)


@pytest.mark.parametrize(("df", "scale"), [(0, 1), (1, -1), (np.inf, 1), ("one", 1), (1, [[1]])])
def test_bad_settings_are_refused(df, scale):
    with pytest.raises(ValueError, match="StudentTPrior's"):
        bl.StudentTPrior(df, scale)
