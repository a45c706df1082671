"""A t prior far narrower than a coefficient gives two modes. Quadrature says what each holds."""

import warnings

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, log_expit, logsumexp
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from tests.two_peaks import Y, Z, quadrature


def fitted(prior, X, y, **options):
    """The fit, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # Skew within a mode is another matter.
        warnings.filterwarnings("ignore", ".*estimated_shift_")
        fit = bl.LogisticRegression(prior=prior, **{"inference": "laplace"} | options).fit(X, y)
    return fit, " ".join(str(warning.message) for warning in caught)


def prior_of(df, scale):
    return bl.StudentTPrior(df, [10, scale])


# On the first 120 rows, the two modes trade places over these scales.
FEW = Z[:120], Y[:120]


def balanced_scale(df, far=0.5):
    """The scale that leaves about this share of `FEW`'s mass on the likelihood's side."""
    known = quadrature(df, 1e-3, *FEW)
    odds = known.far / known.mass[known.slopes <= known.valley].sum()
    # The prior's tail, and with it the odds, goes as the scale to the power df.
    return 1e-3 * (far / (1 - far) / odds) ** (1 / df)


@pytest.mark.slow
@pytest.mark.parametrize("df", [1, 2, 4, 7, 15, 30])
def test_the_fit_is_at_the_heavier_mode_and_warns_if_the_other_matters(df):
    for rows in (120, 500):
        z, y = Z[:rows], Y[:rows]
        for scale in np.geomspace(1e-7, 0.03, 8):
            truth = quadrature(df, scale, z, y)
            fit, warned = fitted(prior_of(df, scale), z[:, None], y)
            if 0.15 < truth.far < 0.85:
                assert "several modes" in warned
            elif not 0.01 < truth.far < 0.99:
                # A light mode is named if it widens the sd, and only then.
                is_main = (truth.slopes > truth.valley) == (truth.far > 0.5)
                whole, main = (
                    np.cov(truth.slopes, aweights=truth.mass * own, bias=True) ** 0.5
                    for own in (1, is_main)
                )
                if main / whole > 0.99:
                    assert not warned
                elif main / whole < 0.85 and df > 2:
                    assert "several modes" in warned
                assert truth.quantile(0.25) < fit.coef_[0, 0] < truth.quantile(0.75)


@pytest.mark.slow
@pytest.mark.parametrize("df", [1, 2, 4])
@pytest.mark.parametrize("far", [0.2, 0.8])
@pytest.mark.parametrize("inference", ["laplace", "map"])
def test_of_two_real_modes_the_heavier_is_kept_and_the_other_is_named(df, far, inference):
    scale = balanced_scale(df, far)
    truth = quadrature(df, scale, *FEW)
    assert truth.far == pytest.approx(far, abs=0.03)
    fit, warned = fitted(prior_of(df, scale), FEW[0][:, None], FEW[1], inference=inference)
    assert (fit.coef_[0, 0] > truth.valley) == (far > 0.5)
    assert "several modes" in warned
    assert "'x0' is" in warned


@pytest.mark.slow
@pytest.mark.parametrize("df", [1, 2, 4, 7])
def test_check_weighs_both_modes(df):
    data, results = (FEW[0][:, None], FEW[1]), {}
    for far in (0.02, 0.2, 0.5, 0.98):
        scale = balanced_scale(df, far)
        fit = fitted(prior_of(df, scale), *data)[0]
        results[far] = result = bl.check(fit, *data, random_state=0)
        if result.trusted:
            expected = quadrature(df, scale, *FEW).log_evidence
            assert result.log_evidence == pytest.approx(expected, abs=4 * result.log_evidence_error)
    # Under the heaviest tails k̂ is noisy, and now and then withholds a verdict.
    assert sum(result.trusted for result in results.values()) >= (3 if df <= 2 else 4)
    assert results[0.5].verdict("probabilities") == "differs"


@pytest.mark.slow
def test_check_finds_mass_that_lies_on_a_shoulder_with_no_mode():
    z, y = Z[:30], Y[:30]
    truth = quadrature(1, 0.02, z, y)
    fit = fitted(prior_of(1, 0.02), z[:, None], y)[0]
    result = bl.check(fit, z[:, None], y, random_state=0)
    assert result.verdict("probabilities") == "differs"
    assert result.log_evidence == pytest.approx(
        truth.log_evidence, abs=4 * result.log_evidence_error + 0.005
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some rows move the posterior")
def test_loo_averages_over_both_modes():
    scale = balanced_scale(4)
    data = FEW[0][:, None], FEW[1]
    _, first, counts = np.unique(np.transpose(FEW), axis=0, return_index=True, return_counts=True)
    # A row's predictive density is the evidence with it over the evidence without it.
    without = [quadrature(4, scale, *np.delete(FEW, row, axis=1)).log_evidence for row in first]
    expected = counts @ (quadrature(4, scale, *FEW).log_evidence - np.array(without))
    result = bl.loo(fitted(prior_of(4, scale), *data)[0], *data, random_state=0)
    # Either mode alone is off by over 10.
    assert result.elpd == pytest.approx(expected, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("whiten", [True, False])
def test_a_column_in_small_units_keeps_its_slope_under_every_method(whiten):
    X, truth = Z[:, None] / 1000, quadrature(7, 2.5e-3)
    estimator = bl.LogisticRegression(prior=prior_of(7, 2.5), inference="laplace")
    reference = bl.NUTS(whiten=whiten, progress=False)
    result = bl.compare(estimator, X, Y, reference=reference, random_state=0)
    assert result.diagnostics["trusted"]
    slope = result.fits["nuts"].summary().iloc[1]
    assert slope["mean"] == pytest.approx(1000 * truth.mass @ truth.slopes, abs=4 * slope["mcse"])
    assert result.fits["laplace"].coef_[0, 0] == pytest.approx(slope["mean"], abs=slope["sd"] / 4)
    value, error = result.sampling.log_evidence
    assert value == pytest.approx(truth.log_evidence, abs=4 * error)


@pytest.mark.slow
@pytest.mark.parametrize("far", [0.02, 0.5, 0.9])
def test_nuts_is_not_trusted_when_its_chains_cannot_cross_between_real_modes(far):
    estimator = bl.LogisticRegression(
        prior=prior_of(2, balanced_scale(2, far)), random_state=0, inference="laplace"
    )
    data, nuts = (FEW[0][:, None], FEW[1]), bl.NUTS(progress=False)
    with pytest.warns(ConvergenceWarning) as caught:
        assert not estimator.set_params(inference=nuts).fit(*data).converged_
    assert any("seldom cross" in str(warning.message) for warning in caught)


def test_wdbcs_concave_points_error_keeps_its_slope():
    X, y = bl.datasets.load("wdbc")
    x, sign = X["concave points error"].to_numpy(), np.where(y == np.unique(y)[1], 1, -1)
    fit, warned = fitted(bl.StudentTPrior(4, [10, 1]), x[:, None], y)
    b, w = np.linspace(-4, 4, 81)[:, None], np.linspace(-280, 280, 141)
    joint = log_expit(sign * (b[..., None] + w[:, None] * x)).sum(axis=-1)
    joint += stats.t.logpdf(b, 4, scale=10) + stats.t.logpdf(w, 4)
    mean = np.exp(joint - logsumexp(joint)).sum(axis=0) @ w
    assert abs(mean) > 150
    assert fit.coef_[0, 0] == pytest.approx(mean, abs=fit.posterior_.sd[1] / 4)
    assert not warned


def test_each_weight_finds_its_own_side():
    """Neither side's search does: one column's effect is worth the prior's tail, one's is not."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, 2))
    y = rng.random(1000) < expit(X @ [2.0, 0.7])
    fit, warned = fitted(bl.StudentTPrior(7, [10, 1e-5, 1e-5]), X, y)
    alone = bl.LogisticRegression(inference="mle").fit(X[:, :1], y)
    assert fit.coef_[0] == pytest.approx([alone.coef_[0, 0], 0], abs=alone.posterior_.sd[1])
    assert not warned


@pytest.mark.slow
def test_a_sparse_prior_is_named_and_gets_no_verdict():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 50))
    y = rng.random(200) < expit(5 * X[:, 0])
    fit, warned = fitted(bl.StudentTPrior(1, 0.01), X, y)
    assert "prior is sparse" in warned
    assert fit.coef_[0, 0] > 3
    result = bl.check(fit, X, y, random_state=0)
    assert result.verdict("probabilities") == "inconclusive"
    assert "prior is sparse" in " ".join(result.faults)


@pytest.mark.parametrize("name", ["challenger", "wdbc"])
def test_the_usual_cauchy_prior_gives_no_warning(name):
    assert not fitted(bl.StudentTPrior(1, 2.5, standardize=True), *bl.datasets.load(name))[1]
