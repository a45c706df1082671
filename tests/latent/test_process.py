import pickle
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import gaussian_process
from sklearn.base import clone
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import kernels as k
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayeslin as bl
from bayeslin.inference import assessments
from bayeslin.inference.agreement.verdicts import MEASURES
from bayeslin.latent.hyper import kernel_evidence as evidence
from bayeslin.latent.hyper import maximised
from bayeslin.latent.terms.kernel.basis import inducing_points

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (60, 2))
Y = RNG.random(60) < expit(3 * (X[:, 1] - np.sin(2 * X[:, 0])))
NEW = RNG.uniform(-4, 4, (20, 2))
KERNEL = 9.0 * k.RBF(1.2)


def fixed(kernel=KERNEL, **settings):
    usual = {"inference": "ep", "optimize": False, "standardize": False, "random_state": 0}
    return bl.GaussianProcessClassifier(kernel=kernel, **usual | settings)


@pytest.mark.parametrize(
    "kernel",
    [
        KERNEL,
        1e4 * k.RBF(5.0),
        4.0 * k.Matern([1.0, 2.0]) + k.WhiteKernel(0.5),
        k.DotProduct() ** 2,
    ],
    ids=str,
)
def test_laplace_is_scikit_learns(kernel):
    ours = fixed(kernel, inference="laplace").fit(X, Y)
    peer = gaussian_process.GaussianProcessClassifier(kernel, optimizer=None).fit(X, Y)
    assert ours.log_evidence_ == pytest.approx(peer.log_marginal_likelihood_value_, abs=1e-6)
    (mean, sd), expected = ours.predict_latent(NEW), peer.latent_mean_and_variance(NEW)
    np.testing.assert_allclose([mean, sd**2], expected, rtol=1e-5, atol=1e-5)
    # Its integral is a sum of five error functions, which is no closer than this.
    np.testing.assert_allclose(ours.predict_proba(NEW), peer.predict_proba(NEW), atol=1e-3)


@pytest.fixture(scope="module")
def truth():
    """Six rows and two new ones, by weighting draws from the prior with the likelihood."""
    points = np.vstack([X[:6], X[:2] + 0.7])
    f = np.random.default_rng(0).multivariate_normal(np.zeros(8), KERNEL(points), 400_000)
    likelihood = expit(f[:, :6] * np.where(Y[:6], 1, -1)).prod(axis=1)
    weights = likelihood / likelihood.sum()
    assert weights @ weights < 1 / 20_000
    mean = weights @ f
    sd = np.sqrt(weights @ (f - mean) ** 2)
    return points, mean, sd, weights @ expit(f), np.log(likelihood.mean())


@pytest.mark.slow
@pytest.mark.parametrize("inference", ["ep", "skew_ep", "importance", "auto"])
def test_each_method_finds_the_posterior(inference, truth):
    points, mean, sd, p, log_evidence = truth
    fit = fixed(inference=inference).fit(X[:6], Y[:6])
    found = fit.predict_latent(points)
    # Four standard errors of the importance sampler's 6,000 effective draws, and the truth's.
    np.testing.assert_allclose((found[0] - mean) / sd, 0, atol=0.06)
    np.testing.assert_allclose(found[1], sd, rtol=0.05)
    np.testing.assert_allclose(fit.predict_proba(points)[:, 1], p, atol=0.02)
    assert fit.log_evidence_ == pytest.approx(log_evidence, abs=0.05)
    np.testing.assert_allclose([fit.posterior_.mean, fit.posterior_.sd], np.array(found)[:, :6])
    lower, upper = fit.predict_interval([[50.0, 50.0]], 0.5)
    prior = expit(stats.norm(0, 3).interval(0.5))
    np.testing.assert_allclose([lower[0, 1], upper[0, 1]], prior, atol=0.005)


def test_the_three_predictives():
    fit = fixed(link="probit").fit(X, Y)
    mean, sd = fit.predict_latent(NEW)
    for predictive, score in [("plugin", mean), ("probit", mean / np.hypot(1, sd))]:
        np.testing.assert_allclose(fit.predict_proba(NEW, predictive)[:, 1], stats.norm.cdf(score))
    np.testing.assert_allclose(fit.predict_proba(NEW), fit.predict_proba(NEW, "probit"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This fit has too few")
@pytest.mark.parametrize("evidence_of", [evidence.laplace_evidence, evidence.ep_evidence])
@pytest.mark.parametrize("link", ["logistic", "probit"])
@pytest.mark.parametrize("inducing", [None, 12])
def test_the_evidences_gradient_matches_finite_differences(
    evidence_of, link, inducing, monkeypatch
):
    monkeypatch.setattr(evidence, "LARGE_BLOCK_CELLS", 300)
    monkeypatch.setattr(evidence, "ROUGH", 1e-6)
    monkeypatch.setattr(evidence, "_MOST_FEATURES", 0 if link == "probit" else 1)
    kernel, weights = 4.0 * k.RBF([1.0, 2.0]) + k.WhiteKernel(0.1), 1.0 + np.arange(60) % 2
    if not inducing:
        kernel = 4.0 * k.RBF([1.0, 2.0]) + k.DotProduct(0.3)
    method = evidence_of.__name__.removesuffix("_evidence")
    estimator = fixed(kernel, link=link, inducing=inducing, inference=method)
    model = estimator._describe(estimator._read_training(X, Y, weights))
    found = evidence_of(model, kernel, inducing and inducing_points(X, weights, inducing), None)

    def fitted(step):
        moved = kernel.clone_with_theta(kernel.theta + step)
        return estimator.set_params(kernel=moved).fit(X, Y, weights).log_evidence_

    assert found.value == pytest.approx(fitted(0), abs=1e-5)
    expected = [(fitted(step) - fitted(-step)) / 2e-3 for step in 1e-3 * np.eye(4)]
    np.testing.assert_allclose(found.gradient, expected, atol=1e-4)


@pytest.mark.slow
def test_draws_keep_the_digits_of_a_probability_that_underflows():
    fit = fixed(k.DotProduct(), link="probit", inference="importance").fit(X, Y)
    near, far = fit.predict_log_proba([[0.0, 1.0], [0.0, 1e4]])
    assert np.exp(near).sum() == pytest.approx(1)
    assert -np.inf < far[0] < -1000


@pytest.mark.filterwarnings("error")
def test_the_search_reaches_scikit_learns_evidence():
    ours = fixed(1.0 * k.RBF(), inference="laplace", optimize=True).fit(X, Y)
    peer = gaussian_process.GaussianProcessClassifier(1.0 * k.RBF()).fit(X, Y)
    assert ours.log_evidence_ > peer.log_marginal_likelihood_value_ - 1e-5
    np.testing.assert_allclose(ours.kernel_.theta, peer.kernel_.theta, atol=0.01)


@pytest.mark.filterwarnings("error", "ignore:This fit has too few")
@pytest.mark.parametrize("inducing", [None, 15])
def test_eps_search_ends_on_a_peak_of_its_own_evidence(inducing):
    noisy = Y ^ (np.arange(60) % 12 == 0)
    fit = fixed(None, optimize=True, inducing=inducing).fit(X, noisy)
    for step in np.vstack([np.eye(2), -np.eye(2)]) / 20:
        moved = fit.kernel_.clone_with_theta(fit.kernel_.theta + step)
        assert fixed(moved, inducing=inducing).fit(X, noisy).log_evidence_ < fit.log_evidence_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("seed", "columns", "slope", "inducing"),
    [(0, 2, 2, None), (0, 2, 2, 60), (1, 5, 2, None), (2, 1, 1, None), (3, 1, 0, None)],
)
def test_copies_of_rows_cost_little_on_new_rows(seed, columns, slope, inducing):
    rng = np.random.default_rng(seed)
    X, counts = rng.standard_normal((2060, columns)), rng.integers(1, 20, 60)
    y = slope * X[:, 0] + rng.logistic(size=2060) > 1
    model = fixed(None, optimize=True, inducing=inducing)
    once, weighted = (clone(model).fit(X[:60], y[:60], w) for w in (None, counts))
    plain, found = (log_loss(y[60:], fit.predict_proba(X[60:])) for fit in (once, weighted))
    assert found < plain + 0.04


def test_weights_and_repeats_choose_one_kernel():
    counts, model = 1 + np.arange(60) % 4, fixed(None, optimize=True)
    noisy = Y ^ (np.arange(60) % 12 == 0)
    weighted = clone(model).fit(X, noisy, counts)
    repeated = model.fit(X.repeat(counts, axis=0), noisy.repeat(counts))
    np.testing.assert_allclose(repeated.kernel_.theta, weighted.kernel_.theta, atol=1e-6)


def test_trials_with_both_outcomes_keep_the_peak_of_their_evidence():
    x = np.linspace(-3, 3, 25)
    events = np.random.default_rng(0).binomial(10, expit(3 * np.sin(2 * x) - 1))
    data = np.tile(x, 2)[:, None], np.repeat([1, 0], 25), np.append(events, 10 - events)
    fit = fixed(None, optimize=True).fit(*data)
    for step in np.vstack([np.eye(2), -np.eye(2)]) / 20:
        moved = fit.kernel_.clone_with_theta(fit.kernel_.theta + step)
        assert fixed(moved).fit(*data).log_evidence_ < fit.log_evidence_


@pytest.mark.parametrize("y", [[0, 1, 1, 0], [0, 0, 0, 1]])
def test_copies_still_tell_of_a_few_cells(y):
    cells = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]])
    with pytest.warns(ConvergenceWarning, match="correlated with no other"):
        fit = fixed(None, optimize=True, inference="ep").fit(cells, y, np.full(4, 30))
    np.testing.assert_allclose(fit.predict_proba(cells)[:, 1], y, atol=0.1)


def test_eps_search_follows_a_flat_ridge_to_its_end():
    kernel = k.ConstantKernel() * k.RBF(np.sqrt(2)) + k.ConstantKernel(25, "fixed")
    with pytest.warns(ConvergenceWarning, match="bound of the kernel: k1__k1__constant_value"):
        bl.GaussianProcessClassifier(kernel=kernel, inference="ep").fit(
            *make_moons(150, noise=0.05, random_state=0)
        )


def test_on_separable_classes_the_default_holds_in_silence_and_foretells_held_out_rows():
    X, y = make_circles(1150, noise=0.08, factor=0.6, random_state=0)
    fit = bl.GaussianProcessClassifier().fit(X[:150], y[:150])
    assert (fit.inference_, fit.kernel_.k1.k1.constant_value) == ("skew_ep", pytest.approx(400))
    # The best boundary, midway between the rings, gets 0.6% of the rows wrong.
    assert (fit.predict(X[150:]) != y[150:]).mean() < 0.03
    assert log_loss(y[150:], fit.predict_proba(X[150:])) < 0.07


@pytest.mark.slow
def test_where_one_run_of_nuts_leaves_the_default_in_doubt_a_longer_one_settles_it(monkeypatch):
    monkeypatch.setattr(assessments, "_WANTED_CHAIN_ESS", 10_000)
    monkeypatch.setattr(assessments, "_LEAST_DRAWS", np.inf)
    fit = bl.GaussianProcessClassifier().fit(*make_blobs(20, centers=2, random_state=1))
    assert fit.summary().attrs["choice"].startswith("Chose NUTS")
    assert "Another run fell short: its smallest ESS" in fit.summary().attrs["choice"]


def test_a_bound_or_a_search_cut_short_is_reported(monkeypatch):
    model = fixed(k.ConstantKernel(1, (0.1, 2)) * k.RBF(), optimize=True, inference="laplace")
    with pytest.warns(ConvergenceWarning, match="bound of the kernel: k1__constant_value = 2"):
        model.fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="correlated with no other"):
        clone(model).set_params(kernel=1.0 * k.RBF(1, "fixed")).fit(1000 * X, Y)
    monkeypatch.setattr(maximised, "MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="still rising"):
        model.set_params(kernel=None).fit(X, Y)


def wiggle():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (560, 1))
    return x[:60], (rng.random(560) < expit(4 * np.sin(6 * x[:, 0])))[:60]


@pytest.mark.filterwarnings("ignore:The evidence is highest", "ignore:This fit")
@pytest.mark.parametrize(
    ("data", "settings", "length"),
    [
        (wiggle(), {}, 0.25),
        ((np.vstack([[999, 999], X[1:]]), Y), {}, 0.01),
        ((X / 100, Y), {"standardize": False}, 0.012),
        ((X * 1000, Y), {"standardize": False}, 1200),
        ((X * 1000, Y), {"standardize": False, "inducing": 30}, 1200),
    ],
    ids=["fine detail", "outlier", "small units", "large units", "large units, sparse"],
)
def test_a_search_that_finds_nothing_starts_again_at_the_rows_distances(data, settings, length):
    found = bl.GaussianProcessClassifier(inference="ep", **settings).fit(*data)
    by_hand = clone(found).set_params(kernel=9.0 * k.RBF(length), optimize=False).fit(*data)
    assert found.log_evidence_ >= by_hand.log_evidence_ > 60 * np.log(0.5) + 5


def test_a_column_lost_to_rounding_is_warned_of():
    with pytest.warns(UserWarning, match="lost to rounding.*standardize=True"):
        fixed(k.DotProduct()).fit(X * [1e7, 1], Y)


def test_a_constant_column_moves_no_prediction(tmp_path):
    model = fixed(9.0 * k.RBF([1.0, 2.0, 3.0]), standardize=True)
    with pytest.warns(UserWarning, match="Constant columns.*'x2'"):
        model.fit(np.column_stack([X, np.full(60, 2019)]), Y).save(tmp_path / "fit")
    expected = fixed(9.0 * k.RBF([1.0, 2.0]), standardize=True).fit(X, Y).predict_proba(NEW)
    found = bl.load(tmp_path / "fit").predict_proba(np.column_stack([NEW, np.full(20, 2025)]))
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This fit")
def test_many_rows_on_few_inducing_points_have_a_loo_and_too_many_no_verdict():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (5001, 1))
    y = rng.random(5001) < expit(x[:, 0])
    fit = fixed(inducing=5).fit(x[:2100], y[:2100])
    # With so many rows, leaving one out costs about a nat for each weight that the data determine.
    in_sample = fit.predict_log_proba(x[:2100])[np.arange(2100), y[:2100].astype(int)].sum()
    assert 0 < in_sample - bl.loo(fit, x[:2100], y[:2100], random_state=0).elpd < 6
    for judge in (bl.check, bl.compare):
        with pytest.raises(ValueError, match="at most 5,000 rows, and X has 5,001"):
            judge(fit.fit(x, y), x, y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("inference", ["laplace", "ep"])
@pytest.mark.parametrize("amplitude", [3.0, 1e5])
def test_repeated_rows_are_weights_at_any_amplitude(inference, amplitude):
    counts = 1 + np.arange(60) % 3
    model = fixed(amplitude**2 * k.RBF(1.2), inference=inference)
    weighted = clone(model).fit(X, Y, counts)
    repeated = model.fit(X.repeat(counts, axis=0), Y.repeat(counts))
    assert repeated.converged_
    assert repeated.log_evidence_ == pytest.approx(weighted.log_evidence_, abs=1e-3)
    np.testing.assert_allclose(repeated.predict_proba(NEW), weighted.predict_proba(NEW), atol=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("link", ["logistic", "cloglog"])
def test_inducing_points_approach_the_exact_fit_and_too_few_are_reported(link):
    exact = fixed(link=link).fit(X, Y).predict_proba(X)

    def gaps(count):
        return abs(fixed(link=link, inducing=count).fit(X, Y).predict_proba(X) - exact)

    for count in (3, 8):
        with pytest.warns(UserWarning, match=rf"too few inducing points \({count}\)") as caught:
            gap = gaps(count).mean()
        said = float(re.search(r"by about ([\d.]+),.*Double.*columns.$", str(caught[0].message))[1])
        assert 0.01 < gap < said < 10 * gap
    assert gaps(60).max() < 1e-6 < gaps(45).max() < gaps(30).max() < 0.02


@pytest.mark.slow
@pytest.mark.filterwarnings("error:This fit may have", "ignore:This fit has too few")
def test_a_kernel_that_is_smooth_only_for_want_of_inducing_points_is_reported():
    rng = np.random.default_rng(0)
    rows, chance = rng.uniform(-2, 2, (1000, 2)), rng.random(1000)
    model = bl.GaussianProcessClassifier(inference="laplace", inducing=8)
    with pytest.warns(UserWarning, match="misses finer detail"):
        model.fit(rows, chance < expit(2 * (rows[:, 1] - np.sin(4 * rows[:, 0]))))
    # A straight boundary has no finer detail, and copies of a row are no pattern.
    model.fit(rows[:200].repeat(3, axis=0), (chance < expit(2 * rows[:, 1]))[:200].repeat(3))


@pytest.mark.filterwarnings("ignore:This fit has too few")
@pytest.mark.parametrize(("count", "is_noted"), [(3, True), (30, False)])
def test_too_few_inducing_points_are_noted_in_a_report(count, is_noted):
    fit, lax = fixed(4.0 * k.RBF(2.0), inducing=count).fit(X, Y), dict.fromkeys(MEASURES, 1)
    result = bl.check(fit, X, Y, X_test=X[:1], tolerances=lax, random_state=0)
    assert ("- Too few inducing points. This fit has" in repr(result)) == is_noted


@pytest.mark.filterwarnings("ignore:The evidence is highest")
@pytest.mark.parametrize("link", ["logistic", "probit"])
def test_far_from_the_data_the_default_kernel_keeps_a_low_base_rate(link):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (300, 1))
    y = rng.random(300) < expit(np.sin(2 * x[:, 0]) - 3)
    fit = bl.GaussianProcessClassifier(link=link, inference="laplace").fit(x, y)
    assert y.mean() / 2 < fit.predict_proba([[1e4]], "plugin")[0, 1] < 2 * y.mean()


def test_weights_are_refused_where_repeats_would_have_their_own_noise():
    with pytest.raises(ValueError, match=r"WhiteKernel each repeat.*Repeat the rows"):
        fixed(KERNEL + 0.5 * k.WhiteKernel()).fit(X, Y, np.full(60, 2))


def test_white_noise_is_named_where_more_inducing_points_would_not_help():
    with pytest.warns(UserWarning, match="drop the WhiteKernel"):
        fixed(KERNEL + k.WhiteKernel(), inducing=60).fit(X, Y)


@pytest.mark.slow
def test_many_rows_need_inducing_points_and_then_no_matrix_of_rows_by_rows():
    many = np.random.default_rng(0).uniform(-2, 2, (6000, 2))
    labels = np.random.default_rng(1).random(6000) < expit(3 * many.prod(axis=1))
    with pytest.raises(ValueError, match=r"at most 5,000 rows.*inducing=200"):
        bl.GaussianProcessClassifier(inference="ep").fit(many, labels)
    tracemalloc.start()
    fit = bl.GaussianProcessClassifier(inducing=15, inference="laplace").fit(many, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 20
    assert fit.score(many, many.prod(axis=1) > 0) > 0.9


@pytest.mark.filterwarnings("ignore:Constant columns.*same")
def test_standardising_removes_the_units_and_categories_are_coded():
    table = pd.DataFrame(X, columns=["a", "b"]).assign(kind=["p", "q", "r"] * 20, same=1.0)
    scaled = table.assign(a=1000 * table["a"] + 5)
    one, other = (fixed(standardize=True).fit(t, Y).predict_proba(t) for t in (table, scaled))
    np.testing.assert_allclose(one, other, atol=1e-6)


@pytest.mark.parametrize("kernel", [None, k.DotProduct(1, "fixed")])
def test_no_level_of_a_category_is_special(kernel):
    rng = np.random.default_rng(0)
    kind = rng.choice(list("pqrs"), 120, p=[0.1, 0.2, 0.3, 0.4])
    table = pd.DataFrame({"kind": kind, "a": rng.normal(size=120), "b": ["u", "v"] * 60})
    y = rng.logistic(size=120) < 2 * table["a"] * (kind == "p") + 2 * (kind == "r") - 1
    renamed, weights = table.replace({"p": "z", "u": "w"}), np.linspace(0.5, 1, 120)
    model = bl.GaussianProcessClassifier(kernel=kernel)
    one, other = (clone(model).fit(t, y, weights).predict_proba(t) for t in (table, renamed))
    np.testing.assert_allclose(one, other, atol=1e-5)


def test_a_kernel_sees_levels_at_their_chi_square_distances():
    table = pd.DataFrame({"kind": list("p" * 6 + "q" * 24 + "r" * 30)})
    inputs = fixed(standardize=True).fit(table, Y)._predictor.term.inputs
    squares = [np.sum((inputs[i] - inputs[j]) ** 2) for i, j in [(0, 6), (0, 30), (6, 30)]]
    np.testing.assert_allclose(squares, [10 + 2.5, 10 + 2, 2.5 + 2])
    np.testing.assert_allclose(np.cov(inputs.T, bias=True), np.eye(2), atol=1e-12)


def test_more_classes_go_through_one_vs_rest():
    iris = bl.datasets.load("iris")
    with pytest.raises(ValueError, match=r"OneVsRest\(GaussianProcessClassifier\(\)\)"):
        fixed().fit(*iris)
    assert bl.OneVsRest(fixed(inference="laplace")).fit(*iris).score(*iris) > 0.95


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be one of"),
        ({"kernel": 2.0 * k.RBF([1, 1, 1])}, "3 length scales.*X has 2"),
        ({"kernel": k.CompoundKernel([k.RBF()])}, "Pass a single kernel"),
        ({"link": "logit"}, "no link='logit'"),
        ({"inducing": 0}, "inducing must be"),
        ({"inducing": True}, "inducing must be"),
        ({"optimize": "yes"}, "optimize must be True or False"),
        ({"inference": "mle"}, "no inference='mle'"),
        ({"kernel": k.ExpSineSquared()}, "no covariance matrix"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fixed(**settings).fit(X, Y)


@pytest.mark.slow
@pytest.mark.parametrize("inference", ["ep", "skew_ep", "importance"])
def test_kernels_are_saved_as_data(inference, tmp_path):
    kernel = (
        2.0 * k.Matern([1.0, 2.0], "fixed", nu=2.5) + k.DotProduct() ** 2 * k.RationalQuadratic()
    )
    fit = fixed(kernel, inference=inference).fit(X[:8], Y[:8])
    fit.save(tmp_path / "fit.bayeslin")
    for again in (bl.load(tmp_path / "fit.bayeslin"), pickle.loads(pickle.dumps(fit))):
        assert again.kernel == again.kernel_ == kernel
        np.testing.assert_allclose(again.predict_proba(NEW), fit.predict_proba(NEW), rtol=1e-12)


def test_another_kernel_fits_but_is_refused_by_name(tmp_path):
    class Mine(k.RBF):
        pass

    with pytest.raises(ValueError, match=r"Cannot save the kernel .*Mine"):
        fixed(2.0 * Mine()).fit(X, Y).save(tmp_path / "fit.bayeslin")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([bl.GaussianProcessClassifier(inference="laplace", optimize=False)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:The evidence is highest at a bound")
@pytest.mark.parametrize("seed", range(8))
def test_a_weak_trend_in_few_rows_does_not_lose_to_spikes(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((1050, 2))
    y = 0.7 * X[:, 0] + rng.logistic(size=1050) > 0
    fit = bl.GaussianProcessClassifier(inference="ep").fit(X[:50], y[:50])
    # The trend is a straight line, and neighbouring rows are about 0.3 apart.
    assert fit.kernel_.k1.k2.length_scale > 0.3
