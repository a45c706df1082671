import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, log_ndtr
from sklearn.base import clone
from sklearn.datasets import make_blobs

import bayeslin as bl
from bayeslin.inference import skew_correction
from bayeslin.likelihoods.cloglog import Cloglog
from bayeslin.storage.codec import encode
from tests.exact_posterior import LEVELS, exact, logistic, rare_level

TABLE, LABELS = bl.datasets.load("challenger")
X, Y = TABLE.to_numpy(dtype=float), (LABELS == "damaged").to_numpy()
# The method's stated accuracy: an interval's end in sds, an sd as a share of itself, and a
# probability.
END, SD, PROBABILITY = 0.12, 0.03, 0.015
SKEW = bl.LogisticRegression(inference="skew_ep")


class Asymmetric(bl.ProbitRegression):
    def _likelihood(self, training):
        return Cloglog()


LINKS = {
    bl.LogisticRegression: (logistic, 1.0),
    bl.ProbitRegression: (lambda a, t: log_ndtr((2 * t - 1) * a), 1.6),
    Asymmetric: (
        lambda a, t: stats.gumbel_l.logcdf(a) if t else stats.gumbel_l.logsf(a),
        1.0,
    ),
}


@pytest.fixture(scope="module")
def challenger():
    fit = clone(SKEW).fit(X, Y)
    return fit, exact(X[:, 0], Y, fit.posterior_)


@pytest.mark.slow
@pytest.mark.parametrize("model", LINKS)
def test_it_mends_the_intervals_that_ep_gets_wrong(model):
    log_p, unit = LINKS[model]
    ep, fit = (model(inference=method).fit(X, Y) for method in ("ep", "skew_ep"))
    truth = exact(X[:, 0], Y, ep.posterior_, log_p, unit=unit)
    assert truth.interval_gap(ep.posterior_.interval()) > 0.2
    assert truth.interval_gap(fit.posterior_.interval()) < END
    assert truth.interval_gap(fit.summary()[["2.5%", "97.5%"]].T) < END
    assert fit.posterior_.sd == pytest.approx(truth.sd, rel=SD)
    assert np.sqrt(np.diag(fit.posterior_.cov)) == pytest.approx(fit.posterior_.sd)
    x = np.array([31.0, 53, 65, 81])
    assert fit.predict_proba(x[:, None])[:, 1] == pytest.approx(truth.proba(x), abs=0.004)


def test_the_intervals_of_probabilities_carry_the_skew(challenger):
    fit, truth = challenger
    x = np.array([53.0, 65, 75])
    true = expit([truth.quantiles(scores) for scores in truth.scores(x)])
    lower, upper = fit.predict_interval(x[:, None])
    assert np.column_stack([lower[:, 1], upper[:, 1]]) == pytest.approx(true, abs=PROBABILITY)
    assert lower[:, 0] == pytest.approx(1 - upper[:, 1])


def test_draws_carry_the_skew_and_say_what_they_are(challenger):
    fit, truth = challenger
    count = 40_000
    draws = fit.posterior_.sample(count, 0)
    assert (abs(draws.mean(axis=0) - truth.mean) < 4 * truth.sd / count**0.5).all()
    assert draws.std(axis=0) == pytest.approx(truth.sd, rel=0.02)
    # An end's standard error is under 0.02 sds.
    ends = np.quantile(draws, LEVELS, axis=0)
    assert truth.interval_gap(ends) < END + 3 * 0.02
    assert (abs(ends - fit.posterior_.interval()) < 0.07 * truth.sd).all()
    for x in (53.0, 65.0, 75.0):
        scores = draws @ [1, x]
        true = truth.quantiles(truth.scores(x))
        assert np.quantile(scores, LEVELS) == pytest.approx(
            true, abs=(END + 3 * 0.02) * scores.std()
        )
    tree = clone(fit).set_params(random_state=0).fit(X, Y).to_arviz()
    assert "bent to carry the skew" in tree.attrs["note"]
    assert stats.skew(tree["posterior"]["w"].values[..., 1].ravel()) < -0.25


@pytest.mark.parametrize("model", LINKS)
def test_draws_follow_a_level_without_events_into_its_long_tail(model):
    (log_p, unit), (X, y) = LINKS[model], rare_level(300, 60)
    posterior = model(inference="skew_ep").fit(X, y).posterior_
    truth = exact(X[:, 0], y, posterior, log_p, unit=unit)
    assert truth.interval_gap(posterior.gaussian.interval()) > 0.35
    # The bend leaves up to 0.09 sds, and an end's standard error is 0.02.
    ends = np.quantile(posterior.sample(20_000, 0), LEVELS, axis=0)
    assert truth.interval_gap(ends) < 0.09 + 3 * 0.02


@pytest.mark.slow
def test_on_separable_classes_pairs_of_rows_mend_the_intervals():
    X, species = bl.datasets.load("iris")
    fit, truth = (
        bl.LogisticRegression(inference=method, random_state=0).fit(X, species == "setosa")
        for method in ("skew_ep", "importance")
    )
    ends, errors = truth.posterior_.quantile_with_error(np.array(LEVELS))
    assert (abs(fit.posterior_.interval() - ends) < 0.05 * truth.posterior_.sd + 3 * errors).all()
    assert fit.posterior_.sd == pytest.approx(truth.posterior_.sd, rel=0.04)


def test_it_warns_where_a_wide_prior_meets_separable_classes():
    X, species = bl.datasets.load("iris")
    model = clone(SKEW).set_params(prior=bl.GaussianPrior(0, 10**2, standardize=True))
    with pytest.warns(UserWarning, match="too far from Gaussian.*inference='nuts'"):
        model.fit(X, species == "setosa")


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "in_level"), [(1000, 5), (2000, 2)])
def test_a_rare_level_without_events_gets_its_interval_and_small_probability(rows, in_level):
    X, y = rare_level(rows, in_level)
    fit = clone(SKEW).fit(X, y)
    truth = exact(X[:, 0], y, fit.posterior_)
    assert truth.interval_gap(fit.posterior_.interval()) < END
    assert fit.posterior_.sd == pytest.approx(truth.sd, rel=0.02)
    true = truth.proba(np.ones(1))[0]
    assert true / 2 < fit.predict_proba([[1.0]])[0, 1] < 2 * true


def test_weights_count_as_repeated_rows_in_any_order():
    weights = 1 + np.arange(len(Y)) % 3
    weighted = clone(SKEW).fit(X, Y, weights)
    repeated = clone(SKEW).fit(X.repeat(weights, axis=0)[::-1], Y.repeat(weights)[::-1])
    assert weighted.summary().to_numpy() == pytest.approx(repeated.summary().to_numpy(), rel=1e-4)


def test_halves_of_rows_make_up_the_whole(challenger):
    halves = clone(SKEW).fit(X.repeat(2, axis=0), Y.repeat(2), np.full(2 * len(Y), 0.5))
    assert challenger[1].interval_gap(halves.posterior_.interval()) < 0.12


@pytest.mark.slow
def test_a_few_rows_stand_for_many(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 1)).round(2)
    y = rng.random(3000) < expit(X[:, 0] - 6)
    ep, whole = (bl.LogisticRegression(inference=m).fit(X, y) for m in ("ep", "skew_ep"))
    monkeypatch.setattr(skew_correction, "MOST_DIRECTIONS", 100)
    few = clone(SKEW).fit(X, y).posterior_
    ends = np.array(whole.posterior_.interval())
    skew = abs(ends - ep.posterior_.interval())
    assert (abs(ends - few.interval()) < 0.1 * skew.max(axis=0)).all()


@pytest.mark.filterwarnings("ignore:The posterior is too far from Gaussian")
def test_a_selection_of_many_classes_directions_widens_as_all_of_them_do(monkeypatch):
    X, y = make_blobs(400, 7, centers=8, cluster_std=2.5, random_state=0)
    selected = clone(SKEW).fit(X, y).posterior_.sd
    monkeypatch.setattr(skew_correction, "MOST_DIRECTIONS", 400 * 7)
    np.testing.assert_allclose(selected, clone(SKEW).fit(X, y).posterior_.sd, rtol=0.005)


def test_a_row_whose_score_is_certain_gets_one_half():
    X = np.array([[0.0], [1], [2], [-1], [-3]])
    fit = bl.LogisticRegression(inference="skew_ep", fit_intercept=False).fit(X, [0, 1, 1, 1, 0])
    assert fit.predict_proba(X[:1])[0] == pytest.approx([0.5, 0.5])


def test_it_is_refused_where_ep_is():
    with pytest.raises(ValueError, match="'skew_ep' needs a Gaussian prior"):
        clone(SKEW).set_params(prior=bl.StudentTPrior(4, 1)).fit(X, Y)


def test_the_kappa_formula_takes_its_scores_mean_and_variance(challenger):
    fit, _ = challenger
    phi = np.array([[1, 53.0], [1, 75.0]])
    mean, variance = phi @ fit.posterior_.mean, np.vecdot(phi @ fit.posterior_.cov, phi)
    expected = expit(mean / np.sqrt(1 + np.pi * variance / 8))
    assert fit.predict_proba(phi[:, 1:], "probit")[:, 1] == pytest.approx(expected)


def test_what_a_fit_stores_does_not_grow_with_its_rows_or_hold_one():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((900, 4))
    y = X @ [6, -4, 2, 0] + rng.logistic(size=900) > 0
    sizes = set()
    for rows in 300, 900:
        arrays = []
        encode(clone(SKEW).fit(X[:rows], y[:rows]), arrays.append)
        sizes.add(sum({id(array): array.size for array in arrays}.values()))
    # The largest part is the third cumulants of five weights.
    assert len(sizes) == 1
    assert sizes.pop() < 3 * 5**3


@pytest.mark.slow
def test_on_wdbc_it_is_close_to_importance_sampling():
    X, y = bl.datasets.load("wdbc")
    fit, truth = (
        bl.LogisticRegression(inference=method, random_state=0).fit(X, y)
        for method in ("skew_ep", "importance")
    )
    ends, errors = truth.posterior_.quantile_with_error(np.array(LEVELS))
    assert (abs(fit.posterior_.interval() - ends) < 0.12 * truth.posterior_.sd + 3 * errors).all()
    assert fit.predict_proba(X) == pytest.approx(truth.predict_proba(X), abs=0.015)


@pytest.mark.parametrize("prob", [0, 1, 95, "0.9", None])
def test_an_interval_needs_a_probability(challenger, prob):
    with pytest.raises(ValueError, match="prob must lie between 0 and 1"):
        challenger[0].posterior_.interval(prob)


def test_a_gaussians_interval_is_its_mean_and_so_many_sds():
    posterior = bl.LogisticRegression(inference="laplace").fit(X, Y).posterior_
    expected = stats.norm(posterior.mean, posterior.sd).interval(0.8)
    assert np.array(posterior.interval(0.8)) == pytest.approx(np.array(expected))
