import numpy as np
import pytest
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from bayeslin.classifiers.display import fit_html
from bayeslin.classifiers.internals import fit_state, specification
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.recorder import Recorder
from bayeslin.inference.importance import KEPT_DRAWS
from bayeslin.inference.weighted_posterior import thin
from tests.exact_posterior import exact

TABLE, LABELS = bl.datasets.load("challenger")
X, Y = TABLE.to_numpy(dtype=float), (LABELS == "damaged").to_numpy()
pytestmark = pytest.mark.slow


def sampled(**settings):
    return bl.LogisticRegression(inference="importance", random_state=0, **settings)


def described(estimator, X, y):
    model = specification(estimator)
    return model.describe(model.read_training(X, y, None))


@pytest.mark.parametrize("df", [None, 5])
def test_it_finds_the_true_posterior_within_its_stated_error(df):
    fit = sampled(prior=bl.StudentTPrior(df, 2.5, standardize=True) if df else "auto").fit(X, Y)
    truth = exact(X[:, 0], Y, fit.posterior_, log_prior=df and stats.t(df, scale=2.5).logpdf)
    table = fit.summary()
    assert fit.converged_
    assert (abs(table["mean"] - truth.mean) < 4 * table["mcse"]).all()
    assert (table["mcse"] < 0.02 * truth.sd).all()
    assert truth.interval_gap(fit.posterior_.interval()) < 0.2
    assert fit.predict_proba(X)[:, 1] == pytest.approx(truth.proba(X[:, 0]), abs=0.01)
    assert fit.log_evidence_ == pytest.approx(truth.log_evidence, abs=0.03)


def test_softmax_on_wine_is_trusted_and_saved_small(tmp_path):
    X, y = bl.datasets.load("wine")
    fit = sampled().fit(X, y)
    assert fit.converged_
    assert len(fit.posterior_.points) == KEPT_DRAWS < fit.n_iter_
    bl.save(fit, tmp_path / "wine.bayeslin")
    assert (tmp_path / "wine.bayeslin").stat().st_size < 2.5e6
    assert bl.load(tmp_path / "wine.bayeslin").summary().equals(fit.summary())


def test_its_diagnostics_are_shown_and_its_tree_is_the_posteriors():
    fit = sampled().fit(X, Y)
    found = fit.posterior_.diagnostics
    words = f"are worth {found.ess:,.0f}, and their Pareto k̂ is {found.pareto_k:.2f}"
    tree = fit.to_arviz(X, Y)
    for text in (fit.summary().attrs["diagnostics"], fit_html(fit), tree.attrs["note"]):
        assert words in text
    assert tree.attrs["approximate"] == 0
    draws = tree["posterior"]["w"].values.reshape(4000, -1)
    assert (abs(draws.mean(axis=0) - fit.posterior_.mean) < 4 * fit.posterior_.sd / 4000**0.5).all()


def test_weights_that_fail_say_so_everywhere():
    X = np.random.default_rng(0).standard_normal((41, 40))
    with pytest.warns(ConvergenceWarning, match="tail is too heavy.*inference='nuts'"):
        fit = sampled(prior=bl.GaussianPrior(0, 1e4)).fit(X, X[:, 0] > 0)
    assert not fit.converged_
    assert "NOT to be trusted" in fit.summary().attrs["diagnostics"]
    assert "NOT to be trusted" in fit_html(fit)
    experiment = Experiment.prepare(fit, X, X[:, 0] > 0)
    recorder = Recorder(experiment, (X[:2], None, None), None, 0.5, None, 0)
    record = recorder.record("importance", fit_state(fit), None)
    assert "k̂ may be" in record.faults[0]


def test_a_skewed_posterior_is_outlined_by_ep():
    X, y = bl.datasets.load("wdbc")
    model = described(bl.LogisticRegression(inference="laplace"), X, y)
    outlined = model.predictor(model.initial_proposal().gaussians[0]).posterior
    ep = bl.LogisticRegression(inference="ep").fit(X, y).posterior_
    assert outlined.mean == pytest.approx(ep.mean)


def test_thinning_keeps_heavy_items_and_every_running_total():
    weights = np.random.default_rng(0).lognormal(0, 2, 5000)
    places, kept = thin(weights, 300)
    assert len(set(places)) == 300
    heavy = np.flatnonzero(weights > kept.min())
    assert kept[np.isin(places, heavy)] == pytest.approx(weights[heavy])
    thinned = np.bincount(places, kept, len(weights))
    assert abs(np.cumsum(thinned - weights)).max() <= kept.min() * 0.5001
