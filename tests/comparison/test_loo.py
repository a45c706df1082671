import arviz_stats
import numpy as np
import pandas as pd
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
    assert abs(result.elpd_i - expected).sum() < result.se / 10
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


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_weights_are_rows_left_out_one_at_a_time(data):
    X, y = data
    counts = np.arange(25) % 3
    fit = bl.LogisticRegression(prior=PRIOR, inference="laplace").fit(X, y, counts)
    weighted = bl.loo(fit, X, y, sample_weight=counts, random_state=0)
    repeated = bl.loo(fit, X.repeat(counts, axis=0), y.repeat(counts), random_state=0)
    for name in ("elpd", "se", "p"):
        assert weighted[name] == pytest.approx(repeated[name])
    assert list(weighted.elpd_i["row"]) == list(np.arange(25).repeat(counts))
    null = bl.LogisticRegression(inference="laplace").fit(X[:, 1:], y, counts)
    null = bl.loo(null, X[:, 1:], y, sample_weight=counts, random_state=0)
    gaps = repeated.elpd_i.to_numpy() - null.elpd_i.to_numpy()
    table = arviz_stats.compare({"both": weighted, "null": null})
    assert table.loc["null", "dse"] == pytest.approx(np.sqrt(counts.sum()) * gaps.std(), rel=0.05)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:These weights are not whole")
def test_a_fraction_of_a_row_is_left_out_whole(data):
    weights = np.linspace(0.2, 1.6, 25)
    fit = bl.LogisticRegression(prior=PRIOR, inference="laplace").fit(*data, weights)
    result = bl.loo(fit, *data, sample_weight=weights, random_state=0)
    assert result.elpd == pytest.approx(weights @ refit_without_each_row(*data, weights), abs=0.1)
    assert result.pareto_k["elpd"].sum() == pytest.approx(result.elpd)
    with pytest.raises(ValueError, match="missing pointwise"):
        arviz_stats.compare({"one": result, "other": result})


@pytest.mark.filterwarnings("ignore:The Laplace fit", "ignore:Some rows move")
def test_only_rows_whose_cavities_are_in_doubt_are_sampled():
    X, y = bl.datasets.load("iris")
    X, y = X[["petal length (cm)"]].to_numpy()[::2], (y == "setosa").to_numpy()[::2]
    result = bl.loo(
        bl.LogisticRegression(prior=bl.GaussianPrior(0, 100), inference="ep").fit(X, y),
        X,
        y,
        random_state=0,
    )
    w = np.stack(np.meshgrid(np.linspace(-5, 50, 150), np.linspace(-25, 2, 150)), axis=-1).reshape(
        -1, 2
    )
    terms = log_expit(margins(w, X, y))
    log_f = terms.sum(axis=1) - (w**2).sum(axis=1) / 200
    expected = logsumexp(log_f) - logsumexp(log_f[:, None] - terms, axis=0)
    trusted = result.pareto_k.to_numpy() <= result.good_k
    assert 0 < np.count_nonzero(result.pareto_k) < len(y)
    assert result.warning == (not trusted.all())
    assert abs(result.elpd_i - expected)[trusted].sum() < result.se / 10


@pytest.mark.filterwarnings("ignore:loo leaves out one row")
def test_several_factors_match_refits():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"a": np.arange(240) % 12, "b": np.arange(240) // 24, "o": rng.normal(size=240)}
    )
    table["y"] = rng.logistic(size=240) < np.sin(2 * table.a) + np.cos(table.b) + table.o
    model = bl.LogisticRegression(formula="y ~ offset(o) + (1 | a) + (1 | b)", inference="laplace")
    result = bl.loo(model.fit(table), table)
    in_sample = model.predict_log_proba(table)[np.arange(240), table.y.astype(int)]
    assert not result.warning
    for row in np.argsort(in_sample)[[0, 120]]:
        refit = model.fit(table.drop(row)).predict_log_proba(table.iloc[[row]])[
            0, int(table.y[row])
        ]
        assert abs(result.elpd_i[row] - refit) < 0.15 * (in_sample[row] - refit)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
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
    prior = bl.GaussianPrior(0, [25, 6.25], standardize=True)
    fit = bl.LogisticRegression(prior=prior, inference="laplace").fit(x[:, None], y)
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


def test_many_rows_need_no_draws_and_match_refits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1))
    y = rng.logistic(size=400) < 2 * x[:, 0] - 1
    result = bl.loo(bl.LogisticRegression(prior=PRIOR, inference="laplace").fit(x, y), x, y)
    w = np.stack(np.meshgrid(np.linspace(-2.5, 0.5, 60), np.linspace(0.5, 4, 60)), axis=-1)
    terms = log_expit(margins(w.reshape(-1, 2), x, y))
    log_f = terms.sum(axis=1) - (w**2).sum(axis=-1).ravel() / 8
    expected = logsumexp(log_f) - logsumexp(log_f[:, None] - terms, axis=0)
    in_sample = logsumexp(log_f[:, None] + terms, axis=0) - logsumexp(log_f)
    assert result.n_samples == 0
    assert abs(result.elpd_i - expected).sum() < result.se / 100
    assert result.p == pytest.approx((in_sample - expected).sum(), rel=0.03)
