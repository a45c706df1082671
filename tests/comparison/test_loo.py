import arviz_stats
import numpy as np
import pytest
from arviz_base import from_dict
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import expit, log_expit, logsumexp

import bayeslin as bl
from bayeslin.inference.psis import pareto_smoothed

PRIOR = bl.GaussianPrior(0, 4)
QUIET = bl.NUTS(draws=2000, progress=False)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(3)
    X = rng.standard_normal((25, 2))
    return X, rng.random(25) < expit(X @ [1.5, -0.5])


def margins(w, X, y):
    return (w[..., :1] + w[..., 1:] @ X.T) * np.where(y, 1, -1)


def refit_without_each_row(X, y, weights, log_cdf=log_expit):
    """Each row's held-out ln probability, from its own posterior on a grid."""
    w = np.stack(np.meshgrid(*[np.linspace(-7, 7, 45)] * 3), axis=-1).reshape(-1, 3)
    terms, log_prior = log_cdf(margins(w, X, y)), -(w**2).sum(axis=1) / 8
    found = []
    for row in range(len(y)):
        rest = np.maximum(weights - (np.arange(len(y)) == row), 0)
        log_f = log_prior + terms @ rest
        found.append(logsumexp(log_f + terms[:, row]) - logsumexp(log_f))
    return np.array(found)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some rows move")
@pytest.mark.parametrize(
    ("model", "method", "log_cdf"),
    [
        *((bl.LogisticRegression, m, log_expit) for m in ("laplace", "ep", "variational", QUIET)),
        (bl.ProbitRegression, "laplace", stats.norm.logcdf),
    ],
)
def test_every_method_matches_brute_force_refits(model, method, log_cdf, data):
    fit = model(prior=PRIOR, inference=method, random_state=0).fit(*data)
    result = bl.loo(fit, *data, random_state=0)
    expected = refit_without_each_row(*data, np.ones(25), log_cdf)
    # Four standard errors of the worst row, whose ratios have a relative sd of up to 2.
    error = 4 * 2 / np.sqrt(result.n_samples / 2)
    np.testing.assert_allclose(result.elpd_i, expected, atol=error)
    assert result.elpd == pytest.approx(expected.sum(), abs=1.5 * error)
    assert result.approx_posterior == (method is not QUIET)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Some rows move", "ignore:Estimated shape")
def test_a_nuts_fit_gives_what_arviz_gives(data):
    fit = bl.LogisticRegression(prior=PRIOR, inference=QUIET, random_state=0).fit(*data)
    w = fit.posterior_.draws
    tree = from_dict({"posterior": {"w": w}, "log_likelihood": {"y": log_expit(margins(w, *data))}})
    expected, found = arviz_stats.loo(tree, pointwise=True), bl.loo(fit, *data)
    assert type(found) is type(expected)
    for name in ("elpd", "p", "good_k", "elpd_i"):
        np.testing.assert_allclose(found[name], expected[name], atol=2e-3)
    # ArviZ 0.8 divides this variance by n, and ArviZ 1 by n − 1.
    assert found.se == pytest.approx(np.sqrt(25 * np.var(expected.elpd_i.to_numpy())), abs=2e-3)


@pytest.mark.slow
def test_softmax_matches_refits():
    X, y = bl.datasets.load("iris")
    X, y = X.to_numpy()[::7, :1] - 6, y.to_numpy()[::7]
    result = bl.loo(
        bl.LogisticRegression(prior=PRIOR, inference="laplace").fit(X, y), X, y, random_state=0
    )

    def log_evidence(rows):
        fit = bl.LogisticRegression(prior=PRIOR, inference="laplace").fit(X[rows], y[rows])
        return bl.check(fit, X[rows], y[rows], random_state=1).log_evidence

    for row in (0, 10, 20):
        expected = log_evidence(slice(None)) - log_evidence(np.arange(len(y)) != row)
        assert result.elpd_i[row] == pytest.approx(expected, abs=0.04)


def test_weights_are_rows_left_out_one_at_a_time(data):
    X, y = data
    counts = np.arange(25) % 3
    fit = bl.LogisticRegression(prior=PRIOR, inference="laplace").fit(X, y, counts)
    with pytest.warns(UserWarning, match="dse"):
        weighted = bl.loo(fit, X, y, sample_weight=counts, random_state=0)
    repeated = bl.loo(fit, X.repeat(counts, axis=0), y.repeat(counts), random_state=0)
    for name in ("elpd", "se", "p"):
        assert weighted[name] == pytest.approx(repeated[name])
    assert list(weighted.elpd_i["row"]) == list(np.flatnonzero(counts))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:elpd, se and p")
def test_a_fraction_of_a_row_is_left_out_whole(data):
    weights = np.linspace(0.2, 1.6, 25)
    fit = bl.LogisticRegression(prior=PRIOR, inference="laplace").fit(*data, weights)
    result = bl.loo(fit, *data, sample_weight=weights, random_state=0)
    assert result.elpd == pytest.approx(weights @ refit_without_each_row(*data, weights), abs=0.1)


def test_arviz_ranks_the_results(data):
    X, y = data
    results = {
        name: bl.loo(
            bl.LogisticRegression(inference="laplace").fit(X[:, [j]], y),
            X[:, [j]],
            y,
            random_state=0,
        )
        for j, name in enumerate(["signal", "noise"])
    }
    assert list(arviz_stats.compare(results).index) == ["signal", "noise"]


def test_a_row_that_alone_decides_a_weight_is_named(data):
    X, y = np.column_stack([data[0], np.arange(25) == 7]), data[1]
    X[:, 0] = np.where(y, 1, -1) + 0.1 * X[:, 0]
    X[7, 0] *= -30
    fit = bl.LogisticRegression(prior=bl.GaussianPrior(0, [4, 4, 4, 1e4])).fit(X, y)
    with pytest.warns(UserWarning, match=r"positions from 0: 7\."):
        assert bl.loo(fit, X, y, random_state=0).warning


def test_a_point_estimate_is_refused(data):
    with pytest.raises(ValueError, match="inference='laplace'"):
        bl.loo(bl.LogisticRegression(inference="map").fit(*data), *data)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The Laplace fit of")
def test_bounded_weights_raise_no_alarm():
    x, y = np.repeat([0.0, 1.0], [40, 10]), np.append(np.arange(40) % 2, np.ones(10, int))
    fit = bl.LogisticRegression(inference="laplace").fit(x[:, None], y)
    # The three kinds of row, on a grid over the standardised weights.
    w = np.stack(np.meshgrid(np.linspace(-4, 9, 200), np.linspace(-3, 15, 200))).reshape(2, -1)
    terms = log_expit(np.array([[-1, 0.5], [1, -0.5], [1, 2]]) @ w)
    counts = np.array([20, 20, 10])
    log_f = counts @ terms - (w[0] / 5) ** 2 / 2 - (w[1] / 2.5) ** 2 / 2
    expected = counts @ (logsumexp(log_f) - logsumexp(log_f - terms, axis=1))
    for seed in range(5):
        result = bl.loo(fit, x[:, None], y, random_state=seed)
        assert not result.warning
        assert result.elpd == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(
    ("log_ratios", "shape"),
    [
        (np.zeros(100), 0),
        (np.zeros(24), np.inf),
        (np.append(np.zeros(99), np.nan), np.inf),
        (np.append(np.zeros(99), np.inf), np.inf),
        (np.full(100, -np.inf), np.inf),
    ],
)
def test_ratios_with_no_tail_to_fit(log_ratios, shape):
    assert pareto_smoothed(log_ratios)[1] == shape


def test_other_errors_of_psis_are_not_taken_for_a_light_tail(monkeypatch):
    monkeypatch.setattr(array_stats, "psislw", lambda *_, **__: float("unforeseen"))
    with pytest.raises(ValueError, match="unforeseen"):
        pareto_smoothed(np.linspace(0, 1, 100))
