"""A fit in the span of the rows against the same fit over all the weights."""

import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.special import expit
from sklearn.base import clone

import bayeslin as bl
from bayeslin.classifiers.internals import fit_state
from bayeslin.comparison.causes import Causes
from bayeslin.inference.diagnostics import diagnose
from bayeslin.inference.laplace import LaplaceShiftWarning
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.latent.terms.span.lift import Lift
from bayeslin.latent.terms.span.posterior import LiftedChains
from bayeslin.latent.terms.span.term import SpanTerm
from tests.memory import peak_bytes

pytestmark = pytest.mark.filterwarnings("ignore:The Laplace fit of")

ROWS, COLUMNS = 12, 30
rng = np.random.default_rng(0)
TABLE = rng.normal(size=(ROWS + 4, COLUMNS)) * rng.uniform(0.2, 3, COLUMNS) + rng.normal(
    size=COLUMNS
)
X, NEW = TABLE[:ROWS], TABLE[ROWS - 2 :]
Y, THREE = np.arange(ROWS) % 3 == 0, np.arange(ROWS) % 3
WEIGHTS = rng.uniform(0.3, 3, ROWS)
MEANS, VARIANCES = rng.normal(size=COLUMNS + 1) / 20, rng.uniform(0.02, 0.3, COLUMNS + 1)
DIAGONAL = bl.GaussianPrior(MEANS, VARIANCES)
NARROW = bl.GaussianPrior(MEANS, VARIANCES / 3, standardize=True)
CORRELATED = bl.GaussianPrior(MEANS, np.diag(VARIANCES) + 0.05, standardize=True)
Logistic = partial(bl.LogisticRegression, inference="laplace")


def one_factor(rows, columns, seed=0):
    """Every column is a noisy reading of one hidden factor, which also sets the class."""
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=rows)
    X = rng.normal(size=(rows, columns)) + 0.3 * np.outer(factor, rng.normal(size=columns))
    return X, rng.random(rows) < expit(3 * factor)


def with_timestamp(table):
    return np.column_stack([1.7e9 + 1e7 * table[:, 0], table[:, 1:]])


def framed(table):
    levels = pd.Categorical(np.resize(["a", "b"], len(table)), ["a", "b", "never seen"])
    return pd.DataFrame(table).add_prefix("x").assign(level=levels)


SPARSE = sparse.csr_array(TABLE * (abs(TABLE) > 1))
UNSEEN = framed(NEW).assign(level=lambda t: t.level.where(t.index > 2, "never seen"))
CASES = {
    **{name: (Logistic(inference=name), X, Y) for name in ("laplace", "map", "ep", "skew_ep")},
    "variational": (Logistic(inference="variational", prior=DIAGONAL), X, Y),
    "weighted ep": (bl.ProbitRegression(inference="ep", prior=NARROW), X, Y, WEIGHTS),
    "weighted": (bl.CloglogRegression(inference="laplace"), X, Y, WEIGHTS),
    "as given": (Logistic(prior=DIAGONAL), X, Y),
    "correlated": (Logistic(prior=CORRELATED), X, Y),
    "named": (Logistic(prior={"intercept": bl.GaussianPrior(1, 2)}), X, Y),
    "no intercept": (Logistic(fit_intercept=False), X, Y),
    "flat intercept": (Logistic(prior=bl.GaussianPrior(0, [1e10] + [1] * COLUMNS)), X, Y),
    "timestamp": (Logistic(prior=DIAGONAL), with_timestamp(X), Y, None, with_timestamp(NEW)),
    "repeated rows": (Logistic(), X[np.arange(ROWS) // 2], Y),
    "evidence": (Logistic(prior="evidence"), *one_factor(24, COLUMNS)),
    "softmax": (Logistic(prior=DIAGONAL), X, THREE, WEIGHTS),
    "sparse": (Logistic(prior="weak"), SPARSE[:ROWS], Y, None, SPARSE[ROWS:]),
    "formula": (Logistic(formula="~ . + offset(x0)"), framed(X), Y, None, UNSEEN),
}


def answers(fit, new):
    """All that a fit says, with the parameters at the scale of their sds."""
    posterior, predictives = fit.posterior_, fit_state(fit).predictor.predictives
    sd = posterior.sd
    return {
        "ln sd": np.log(sd),
        "mean": posterior.mean / sd,
        "interval": posterior.interval() / sd,
        "correlation": posterior.cov / np.outer(sd, sd),
        "boundary": np.column_stack([fit.intercept_, fit.coef_]),
        "probabilities": [fit.predict_proba(new, name) for name in predictives],
        "their intervals": fit.predict_interval(new),
        **{
            name: getattr(fit, name, 0)
            for name in ("log_evidence_", "bic_", "estimated_shift_", "prior_scale_")
        },
    }


@pytest.mark.parametrize("case", CASES)
def test_the_span_gives_the_answers_of_the_full_space(case, in_full_space):
    def fit(model, X, y, weights=None, new=NEW):
        model = clone(model).fit(X, y, weights)
        return isinstance(fit_state(model).predictor.term, SpanTerm), answers(model, new)

    is_wide, found = fit(*CASES[case])
    with in_full_space():
        was_wide, expected = fit(*CASES[case])
    assert (is_wide, was_wide) == (True, False)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=0, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("y", [Y, THREE])
def test_odds_ratios_effects_and_a_later_batch_are_those_of_the_full_space(y, in_full_space):
    def tables():
        fit, point = (Logistic(prior=DIAGONAL, inference=m).fit(X, y) for m in ("laplace", "map"))
        return fit.odds_ratios(), point.effects(X), fit.partial_fit(NEW, y[:6]).summary()

    found = tables()
    with in_full_space():
        for own, expected in zip(found, tables(), strict=True):
            pd.testing.assert_frame_equal(own, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("y", [Y, THREE])
def test_draws_have_the_posteriors_moments(y):
    fit, count = Logistic(prior=DIAGONAL, random_state=0).fit(X, y), 4000
    posterior = fit.posterior_
    sd = posterior.sd
    for draws in (
        posterior.sample(count, 0),
        fit.to_arviz(X, y)["posterior"]["w"].values.reshape(4000, -1),
    ):
        assert abs((draws.mean(axis=0) - posterior.mean) / sd).max() < 4.5 / np.sqrt(count)
        gaps = (np.cov(draws.T) - posterior.cov) / np.outer(sd, sd)
        assert abs(gaps).max() < 5 * np.sqrt(2 / count)
    few = np.array([0, 5, len(sd) - 1, len(sd) - COLUMNS - 1])
    root = posterior.root_of(few)
    np.testing.assert_allclose(root @ root.T, posterior.cov[np.ix_(few, few)], atol=1e-10)
    drawn = np.exp(fit_state(fit).predictor.sample_log_proba(NEW, count, 0)).mean(axis=-1)
    np.testing.assert_allclose(drawn, fit.predict_proba(NEW), atol=4.5 * 0.5 / np.sqrt(count))


@pytest.mark.slow
@pytest.mark.parametrize(("method", "y"), [("importance", Y), ("importance", THREE), ("nuts", Y)])
def test_samplers_agree_with_the_full_space_within_their_errors(method, y, in_full_space):
    fit = Logistic(prior=NARROW, inference=method, random_state=0).fit(X, y)
    with in_full_space():
        full = Logistic(prior=NARROW, inference="importance", random_state=1).fit(X, y)
    assert fit.converged_
    assert full.converged_

    def figures(model):
        posterior, predictor = model.posterior_, fit_state(model).predictor
        ends, end_errors = posterior.quantile_with_error(np.array([0.025, 0.975]))
        proba, proba_error, _ = predictor.average_over_draws(NEW)
        values = posterior.mean, posterior.sd, *ends, proba[:, 0]
        return np.hstack(values), np.hstack(
            [*posterior.moment_errors(), *end_errors, proba_error[:, 0]]
        )

    (found, error), (expected, its_error) = figures(fit), figures(full)
    assert (abs(found - expected) < 4.5 * np.hypot(error, its_error)).all()
    posterior = fit.posterior_
    np.testing.assert_allclose(np.diag(posterior.cov), posterior.sd**2)
    np.testing.assert_allclose(posterior.pooled.std(axis=0), posterior.sd, rtol=0.07)
    np.testing.assert_allclose(posterior.share_between(*posterior.interval()), 0.95, atol=0.015)


def test_the_remainders_noise_does_not_hide_a_stuck_chain():
    predictor = fit_state(Logistic().fit(*one_factor(5, 2000))).predictor
    z = np.random.default_rng(0).normal(size=(4, 500, 5))
    stats = {"diverging": np.zeros((4, 500), bool)}

    def diagnostics(draws):
        chains = SampledPosterior(predictor.weights.names, draws, stats)
        return diagnose(replace(predictor, weights=chains).posterior)

    assert diagnostics(z)["trusted"]
    z[0, :, 0] += 2
    assert diagnostics(z)["r_hat"] > 1.2


@pytest.mark.slow
@pytest.mark.parametrize(("variance", "chosen"), [(1e-4, "laplace"), (0.3, "ep"), (1.5, "skew_ep")])
def test_auto_chooses_as_in_the_full_space(variance, chosen, in_full_space):
    model = Logistic(prior=bl.GaussianPrior(0, variance, standardize=True), inference="auto")
    fit = clone(model).fit(X, Y)
    assert fit.inference_ == chosen
    assert clone(model).fit(sparse.csr_array(X), Y).inference_ == chosen
    with in_full_space():
        full = clone(model if chosen == "laplace" else model.set_params(inference=chosen)).fit(X, Y)
    np.testing.assert_allclose(fit.summary(), full.summary(), atol=1e-6)
    if chosen == "laplace":
        assert fit.summary().attrs["choice"] == full.summary().attrs["choice"]


@pytest.mark.slow
def test_check_and_loo_on_rows_that_share_no_column_give_the_closed_form():
    """Each row's score is then independent and skew normal, and its label has even odds."""
    rows, each, sd = 50, 50, 10.0
    X, y = np.kron(np.eye(rows), np.ones(each)), np.arange(rows) % 2
    prior = bl.GaussianPrior(0, sd**2 / each)
    fit = bl.ProbitRegression(prior=prior, fit_intercept=False, inference="laplace").fit(X, y)
    result = bl.check(fit, X, y, tolerances={"shift": 1, "interval": 1}, random_state=0)
    assert result.trusted
    assert result.verdict("probabilities") == "differs"
    error = 4 * result.log_evidence_error
    assert result.log_evidence == pytest.approx(-rows * np.log(2), abs=error)
    score, table = stats.skewnorm(sd, scale=sd), result.coefficients
    true_sd = np.sqrt(prior.cov * (1 - 1 / each) + score.var() / each**2)
    of_mean = 4.5 * score.std() / each / np.sqrt(result.ess)
    np.testing.assert_allclose(abs(table["true_mean"]), score.mean() / each, atol=of_mean)
    np.testing.assert_allclose(table["true_sd"], true_sd, rtol=1e-3)
    held_out = bl.loo(fit, X, y, random_state=0)
    assert not held_out.warning
    np.testing.assert_allclose(held_out.elpd_i, -np.log(2))


@pytest.mark.slow
@pytest.mark.parametrize("weights", [None, WEIGHTS.round() + 1])
@pytest.mark.filterwarnings("ignore:elpd, se and p count")
def test_loo_is_that_of_refitting_without_each_row(weights):
    model = bl.ProbitRegression(prior=DIAGONAL, inference="skew_ep")
    counts = np.ones(ROWS) if weights is None else weights
    fit = clone(model).fit(X, Y, weights)
    # One run leaves a Monte Carlo error of up to 0.018 in a row, and ten leave 0.006.
    runs = [bl.loo(fit, X, Y, sample_weight=weights, random_state=seed) for seed in range(10)]
    expected = [
        clone(model).fit(X, Y, counts - one).predict_log_proba(X[[n]])[0, int(Y[n])]
        for n, one in enumerate(np.eye(ROWS))
    ]
    assert not runs[0].warning
    found = np.mean([run.elpd_i.groupby("row").mean() for run in runs], axis=0)
    np.testing.assert_allclose(found, expected, atol=0.03)


@pytest.mark.slow
def test_a_comparison_and_its_report_never_draw_all_the_weights(monkeypatch, tmp_path):
    X, y = one_factor(ROWS, 2100)
    monkeypatch.setattr(Lift, "root", None)
    monkeypatch.setattr(LiftedChains, "draws", None)
    model = Logistic(prior=bl.GaussianPrior(0.001, 0.1**2, standardize=True))
    result = bl.compare(model, X, y, methods=["laplace", "ep"], reference=bl.NUTS(), random_state=0)
    assert len(result.coefficients) == 2 * 2101
    assert result.verdict("coefficients", "ep") == "agrees"
    assert result.verdict("probabilities", "laplace") == "differs"
    result.to_html(page := tmp_path / "report.html")
    assert "only 12 directions of the 2,101 weights" in page.read_text("utf-8")


def test_a_report_names_separation_and_the_cost_of_a_gaussian():
    # The rows are orthogonal, so each score's posterior is its own: the sigmoid times N(0, 200²).
    X, y = 200 * np.eye(4, 10), np.arange(4) % 2
    fit = Logistic(prior=bl.GaussianPrior(0, 1), fit_intercept=False).fit(X, y)
    result = bl.check(fit, X, y, random_state=0)
    text = " ".join(repr(result).split())
    assert "Separation. Some linear boundary classifies all 4 training rows correctly" in text

    score = np.linspace(-2000, 2000, 40_001)
    density = expit(score) * stats.norm.pdf(score, 0, 200)
    mean = np.average(score, weights=density)
    sd = np.sqrt(np.average((score - mean) ** 2, weights=density))
    true, gaussian = (
        np.average(expit(score), weights=weights)
        for weights in (density, stats.norm.pdf(score, mean, sd))
    )
    error = stats.norm.pdf(mean / sd) / np.sqrt(result.ess)
    with_both = Causes(result.trial("laplace")).repairs.left["mean and covariance"]
    assert with_both == pytest.approx(true - gaussian, abs=4 * error)
    assert "two errors partly cancel: the fit's own covariance" in text

    # The plug-in agrees on separated training rows, which says nothing of new ones.
    assert result.verdict("probabilities", predictive="plugin") == "agrees"
    assert 'predictive="plugin"' not in text


def test_the_warning_of_a_shift_quotes_no_figure_that_does_not_hold():
    with pytest.warns(LaplaceShiftWarning, match="too skewed for the fit to estimate its own"):
        Logistic(prior="weak").fit(*one_factor(40, 2000))


def test_maximum_likelihood_is_refused_at_once():
    with pytest.raises(ValueError, match="more weights than rows, 31 for 12"):
        Logistic(inference="mle").fit(X, Y)


def test_the_twin_is_over_all_the_weights():
    assert len(Logistic().to_pymc(X, Y).coords["parameter"]) == COLUMNS + 1


@pytest.mark.slow
def test_a_wide_fit_takes_a_few_copies_of_its_rows_and_can_be_saved(tmp_path):
    X, y = one_factor(100, 5000)
    fit = Logistic()
    assert peak_bytes(lambda: (fit.fit(X, y).summary(), fit.predict_proba(X))) < 10 * X.nbytes
    fit.save(tmp_path / "fit.bayeslin")
    assert (tmp_path / "fit.bayeslin").stat().st_size < 2 * X.nbytes
    for copy in (bl.load(tmp_path / "fit.bayeslin"), pickle.loads(pickle.dumps(fit))):
        np.testing.assert_array_equal(copy.estimated_shift_, fit.estimated_shift_)
        np.testing.assert_array_equal(copy.predict_proba(X[:3] + 1), fit.predict_proba(X[:3] + 1))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit.posterior_)).sd, fit.posterior_.sd)


@pytest.mark.filterwarnings("error")
def test_the_default_fit_tells_new_rows_apart():
    X, y = one_factor(240, 2000)
    fit = bl.LogisticRegression().fit(X[:40], y[:40])
    assert fit.predict_proba(X[40:])[:, 1].std() > 0.1


def test_a_pickled_fit_holds_no_trace_of_any_one_row():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 500)), np.arange(40) % 2
    order = rng.permutation(40)
    first, second = (
        pickle.loads(pickle.dumps(Logistic().fit(X[rows], y[rows])))._predictor.term.span
        for rows in (slice(None), order)
    )
    np.testing.assert_allclose(first.basis, second.basis, atol=1e-9)
    # A direction at random in a span of 40 has a correlation with a row of about 40 ** -0.5.
    correlations = np.corrcoef(first.basis[:, 1:], (X - X.mean(axis=0)) / X.std(axis=0))
    assert abs(correlations[:40, 40:]).max() < 0.75
