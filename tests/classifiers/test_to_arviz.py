"""A fit's tree against its twin, which PyMC evaluates, and against the fit's own predictions."""

import json
import subprocess
import sys
from pathlib import Path

import arviz_stats
import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import sparse, stats

import bayeslin as bl
from bayeslin.generative.posterior import FactoredPosterior
from bayeslin.inference.base import Fit
from bayeslin.inference.laplace import approximate
from bayeslin.inference.model import twin_of
from bayeslin.inference.posterior import SampledPosterior
from tests.generative.families.cases import CASES, describe, name

pytestmark = pytest.mark.filterwarnings("ignore:The Laplace fit of")

CHALLENGER = bl.datasets.load("challenger")
_X, _y = bl.datasets.load("iris")
IRIS = _X.iloc[::5, :3], _y[::5]
FULL = bl.GaussianPrior([1, -1, 0.5, 0], np.eye(4) + 0.5)
NIW = bl.NormalInverseWishart([5, 3, 4], 0.5, 4.5, [[2, 0.5, 0], [0.5, 1, 0.3], [0, 0.3, 3]])
# Classes so narrow that the "auto" prior narrows too.
NARROW = IRIS[0].assign(code=1e3 * pd.factorize(IRIS[1])[0] + np.arange(30) % 4), IRIS[1]
T = bl.StudentTPrior(4, 2, True)
FITS = {
    "logistic": (bl.LogisticRegression(inference="laplace"), CHALLENGER),
    "variational": (bl.LogisticRegression(inference="variational"), CHALLENGER),
    "probit, ep": (bl.ProbitRegression(inference="ep", fit_intercept=False), CHALLENGER),
    "t, map": (bl.LogisticRegression(prior=T, inference="map"), CHALLENGER),
    "mle": (bl.LogisticRegression(inference="mle"), CHALLENGER),
    "softmax": (bl.LogisticRegression(inference="laplace"), IRIS),
    "softmax, full prior": (bl.LogisticRegression(prior=FULL, inference="laplace"), IRIS),
    "softmax, t": (bl.LogisticRegression(prior=T, inference="laplace"), IRIS),
    "shared": (bl.GaussianClassifier(), IRIS),
    "shared, narrowed": (bl.GaussianClassifier(inference="mle"), NARROW),
    "separate": (bl.GaussianClassifier(covariance="separate", prior=NIW), IRIS),
    "one column": (bl.GaussianClassifier(inference="laplace"), (IRIS[0].iloc[:, :1], IRIS[1])),
    "diagonal": (bl.GaussianClassifier(covariance="diagonal"), IRIS),
    **{name(case): (case.classifier(), case.data((8, 6, 5))) for case in CASES},
}


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


def predicted(tree, model, draws, predictions=False):
    posterior = tree["posterior"].to_dataset().isel(draw=slice(draws))
    found = pm.sample_posterior_predictive(
        posterior, model=model, random_seed=0, progressbar=False, predictions=predictions
    )
    return found["predictions" if predictions else "posterior_predictive"]


def twin_densities(model, draw):
    """The twin's log prior and log likelihood, at one draw of its free variables."""
    plain = remove_value_transforms(model)
    function = pytensor.function(
        plain.value_vars,
        [plain.varlogp, plain.datalogp],
        mode=pytensor.compile.mode.Mode("py", "stabilize"),
    )
    return function(*(draw[variable.name].to_numpy() for variable in plain.value_vars))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Each row's log_likelihood", "ignore:The effect of Potentials")
@pytest.mark.parametrize("case", FITS)
def test_the_tree_holds_the_twins_variables_and_densities(case):
    estimator, (X, y) = FITS[case]
    weights = np.linspace(0, 2, len(y)) if list(FITS).index(case) % 3 == 2 else None
    fit = estimator.set_params(random_state=0).fit(X, y, weights)
    tree, model = fit.to_arviz(X, y, weights), fit.to_pymc(X, y, weights)
    at = {"chain": 0, "draw": 7}
    ours = [
        sum(float(v.sel(at).sum()) for v in tree[group].data_vars.values())
        for group in ("log_prior", "log_likelihood")
    ]
    assert_allclose(ours, twin_densities(model, tree["posterior"].sel(at)), rtol=1e-6)
    released = tree["posterior"]["w" if "w" in model.named_vars else "theta"]
    assert_allclose(
        released.to_numpy().reshape(4000, -1), fit.posterior_.sample(4000, 0), rtol=1e-8, atol=1e-10
    )
    assert set(predicted(tree, model, 4).data_vars) == {rv.name for rv in model.observed_RVs}


@pytest.mark.slow
@pytest.mark.parametrize("case", ["logistic", "softmax", "softmax, t"])
def test_the_twin_and_the_tree_predict_as_the_fit_does(case):
    estimator, (X, y) = FITS[case]
    fit = estimator.set_params(random_state=0).fit(X, y)
    tree, expected = fit.to_arviz(X, y), fit.predict_proba(X)
    for labels in (predicted(tree, fit.to_pymc(X, y), 300)["y"], tree["posterior_predictive"]["y"]):
        shares = (labels.to_numpy()[0, :, :, None] == np.arange(len(fit.classes_))).mean(axis=0)
        assert_allclose(shares, expected, atol=4.5 * 0.5 / np.sqrt(labels.sizes["draw"]))


@pytest.mark.parametrize("case", ["shared", "diagonal"])
def test_a_generative_twin_draws_rows_like_the_data(case):
    estimator, (X, y) = FITS[case]
    fit = estimator.set_params(random_state=0).fit(X, y)
    found = predicted(fit.to_arviz(), fit.to_pymc(X, y), 200)
    rows = found["X" if case == "shared" else "normal"].to_numpy().reshape(-1, *X.shape)
    expected = fit.means_[pd.factorize(y, sort=True)[0]]
    assert (abs(rows.mean(axis=0) - expected) < 4.5 * rows.std(axis=0) / np.sqrt(200)).all()
    assert (rows.std(axis=0) < 1).all()


def test_the_average_of_softmax_weights_keeps_its_prior():
    fit = bl.LogisticRegression(prior=FULL, random_state=0, inference="laplace").fit(*IRIS)
    average = fit.to_arviz()["posterior"]["beta"].mean("class").to_numpy().reshape(4000, -1)
    assert_allclose(average.mean(axis=0), FULL.mean, atol=4.5 * np.sqrt(0.5 / 4000))
    assert_allclose(np.cov(average.T), FULL.cov / 3, atol=4.5 * 0.5 * np.sqrt(2 / 4000))


def test_new_data_are_in_the_users_units():
    fit = bl.LogisticRegression(random_state=0, inference="laplace").fit(*CHALLENGER)
    with fit.to_pymc(*CHALLENGER) as model:
        pm.set_data({"X": [[1, 31], [1, 80]]}, coords={"row": [0, 1]})
    expected = fit.predict_proba(pd.DataFrame({"temperature": [31, 80]}))[:, 1]
    found = predicted(fit.to_arviz(), model, 500, predictions=True)["y"].mean(["chain", "draw"])
    assert_allclose(found, expected, atol=4.5 * np.sqrt(0.1 / 500))


@pytest.mark.parametrize(
    "estimator", [bl.LogisticRegression(inference="laplace"), bl.GaussianClassifier()], ids=str
)
def test_a_fit_in_batches_drives_its_twin(estimator):
    X, y = CHALLENGER
    fit = estimator.partial_fit(X[::2], y[::2]).partial_fit(X[1::2], y[1::2])
    draw, model = fit.to_arviz()["posterior"].sel(chain=0, draw=0), fit.to_pymc(X, y)
    if "beta" in draw:
        assert_allclose(model["w"].eval({model["beta"]: draw["beta"].to_numpy()}), draw["w"])
    else:
        variance = model["cov"].eval({model["diagonal"]: draw["diagonal"].to_numpy()})
        assert_allclose(np.log(variance) / 2, draw["theta"].sel(parameter="log sd[temperature]"))


def test_a_twin_of_other_rows_warns_that_the_draws_do_not_apply():
    X, y = CHALLENGER
    with pytest.warns(UserWarning, match="pm.set_data"):
        bl.LogisticRegression(inference="laplace").fit(X, y).to_pymc(X[::2], y[::2])


@pytest.mark.filterwarnings("ignore:Column .x0. in class")
def test_an_estimate_on_the_edge_stands_in_for_its_draws():
    X, y = np.array([[0, 0, 0, 0, 1, 1]]).T, [0, 0, 0, 1, 1, 1]
    with pytest.warns(UserWarning, match="zero"):
        tree = bl.NaiveBayes(family="bernoulli", inference="mle").fit(X, y).to_arviz()
    assert_allclose(tree["posterior"]["bernoulli_p"][0, :, :, 0], [[0, 2 / 3]] * 1000, atol=1e-12)


def test_arviz_scores_an_exact_fit_as_refits_do():
    X, y = CHALLENGER
    prior = bl.NormalInverseWishart(70, 1, 6, 200)
    fit = bl.GaussianClassifier(prior=prior, random_state=0).fit(X, y)
    tree = fit.to_arviz(X, y)
    without = [
        bl.GaussianClassifier(prior=prior).fit(X.drop(row), y.drop(row)).log_evidence_
        for row in X.index
    ]
    found = arviz_stats.loo(tree, pointwise=True).elpd_i
    assert_allclose(found, fit.log_evidence_ - np.array(without), atol=4 * 2 / np.sqrt(4000))
    assert tree.attrs["approximate"] == 0


@pytest.mark.filterwarnings("ignore:This NUTS run")
def test_generative_chains_give_the_twins_densities(monkeypatch):
    # Exact draws stand in for the sampler's, which would take a compile.
    exact = bl.GaussianClassifier(covariance="diagonal").fit(*IRIS)
    working = FactoredPosterior(exact.posterior_.parts, exact.posterior_.laws, standardised=True)
    draws = working.sample(1000, 0).reshape(2, 500, -1)
    chains = SampledPosterior(working.names, draws, {"diverging": np.zeros((2, 500), bool)})
    monkeypatch.setattr(bl.NUTS, "fit", lambda *_: Fit(chains))
    fit = bl.GaussianClassifier(covariance="diagonal", inference="nuts").fit(*IRIS)
    tree, at = fit.to_arviz(*IRIS), {"chain": 1, "draw": 3}
    expected = twin_densities(fit.to_pymc(*IRIS), tree["posterior"].sel(at))[1]
    assert float(tree["log_likelihood"]["joint"].sel(at).sum()) == pytest.approx(expected)
    assert_allclose(tree["posterior"]["theta"], fit.posterior_.draws)
    with pytest.raises(ValueError, match="that the fit was made from"):
        fit.to_arviz(IRIS[0], IRIS[1].to_numpy()[::-1])


def test_an_approximation_says_so():
    for case in ("logistic", "one column", "gamma"):
        estimator, data = FITS[case]
        tree = estimator.fit(*data).to_arviz()
        for attrs in (tree.attrs, tree["posterior"].attrs):
            assert attrs["approximate"] == 1
            assert "not from the posterior" in attrs["note"]
            assert "bl.loo" in attrs["note"]


def test_weighted_rows_keep_their_positions_and_warn():
    X, y = CHALLENGER
    weights = np.arange(23) % 3
    with pytest.warns(UserWarning, match="counts it as one row"):
        tree = bl.ProbitRegression(inference="laplace").fit(X, y, weights).to_arviz(X, y, weights)
    kept = np.flatnonzero(weights)
    assert_array_equal(tree["observed_data"]["row"], kept)
    w = tree["posterior"]["w"].to_numpy()[0, 0]
    margins = (w[0] + w[1] * X["temperature"]) * np.where(y == np.unique(y)[1], 1, -1)
    assert_allclose(tree["log_likelihood"]["y"][0, 0], (weights * stats.norm.logcdf(margins))[kept])


@pytest.mark.parametrize(
    "estimator", [bl.LogisticRegression(), bl.NaiveBayes(family="poisson")], ids=str
)
def test_sparse_other_or_too_many_rows_are_refused(estimator):
    X, y = CHALLENGER[0].to_numpy(), CHALLENGER[1].to_numpy()
    fit = estimator.set_params(random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="needs a dense array"):
        fit.to_arviz(sparse.csr_array(X), y)
    with pytest.raises(ValueError, match="that the fit was made from"):
        fit.to_arviz(X, y[::-1])
    with pytest.raises(ValueError, match="25,000 rows at most"):
        fit.to_arviz(np.ones((25_001, 1)), np.arange(25_001) % 2)
    with pytest.raises(ValueError, match="requires y"):
        fit.to_arviz(X)
    with pytest.raises(ValueError, match="together with X"):
        fit.to_arviz(y=y)


@pytest.mark.parametrize("case", ["logistic", "shared"])
def test_an_open_model_is_left_alone(case):
    estimator, data = FITS[case]
    description = describe(estimator, *data)
    whitening = [approximate(factor).posterior for factor in description.factors()]
    target = twin_of(description).target(description, whitening)
    with pm.Model("mine") as mine:
        pm.Normal("a")
        twin, sampled = estimator.fit(*data).to_pymc(*data), target.build(target.data)
    assert (list(mine.named_vars), mine.coords) == (["mine::a"], {})
    assert "y" in twin.named_vars
    assert [variable.name for variable in sampled.free_RVs] == ["z"]


NEW_PROCESS = """
import json, pickle, sys
from pathlib import Path
import bayeslin as bl

names = {}
for path in Path(sys.argv[1]).glob("*.bayeslin"):
    if hasattr(fit := bl.load(path), "to_arviz"):
        names[path.stem] = sorted(fit.to_arviz()["posterior"].data_vars)
needed_pymc = "pymc" in sys.modules

import pytensor
with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
    twins = pickle.loads(sys.stdin.buffer.read())
    values = [float(twin.logp().eval({twin.value_vars[0]: [1.0, 40.0]})) for twin in twins]
print(json.dumps([names, needed_pymc, values]))
"""


@pytest.mark.slow
def test_a_new_process_opens_saved_fits_without_pymc_and_pickled_twins_whole():
    estimators = (
        bl.LogisticRegression(inference="laplace"),
        bl.ProbitRegression(inference="laplace"),
    )
    twins = [estimator.to_pymc(*CHALLENGER) for estimator in estimators]
    command = [sys.executable, "-c", NEW_PROCESS, str(Path(__file__).parents[1] / "storage" / "v1")]
    run = subprocess.run(command, input=cloudpickle.dumps(twins), capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    names, needed_pymc, values = json.loads(run.stdout)
    assert not needed_pymc
    assert names["softmax"] == names["probit"] == ["beta", "w"]
    assert {"theta", "shares", "diagonal", "below", "mean"} == set(names["gaussian"])
    point = np.array([1.0, 40.0])
    assert_allclose(values, [describe(e, *CHALLENGER).log_density(point) for e in estimators])


def test_a_summary_names_the_modelled_class():
    X, y = CHALLENGER
    table = bl.LogisticRegression().fit(X, np.where(y == "damaged", "yes", "no")).summary()
    assert (table.columns.name, table.attrs["modelled_class"]) == ("P(yes)", "yes")
    assert (table.index.name, list(table)) == ("parameter", ["mean", "sd", "2.5%", "97.5%"])
    assert bl.LogisticRegression().fit(*IRIS).summary().columns.name is None
