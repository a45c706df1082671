"""A user's own approximation under a verdict."""

import re

import arviz_plots
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeslin as bl
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.methods import fit_methods

X, Y = bl.datasets.load("challenger")
MODEL = bl.LogisticRegression(inference="laplace")
DRAWS = pd.DataFrame(
    np.random.default_rng(0).normal(size=(300, 2)), columns=["intercept", "temperature"]
)


def fitted(given, model=MODEL, X=X, y=Y):
    return fit_methods(Experiment.prepare(model, X, y), {"mine": given}, 0)["mine"][0]


def test_a_softmax_gaussian_against_the_first_class_predicts_as_the_centred_one():
    rows, labels = bl.datasets.load("iris")
    fit = bl.LogisticRegression(inference="laplace").fit(rows := rows.iloc[:, :1], labels)
    against = np.kron(np.eye(3) - np.eye(3)[0], np.eye(2))
    mean, cov = against @ fit.posterior_.mean, against @ fit.posterior_.cov @ against.T
    own = fitted(stats.multivariate_normal(mean, cov, allow_singular=True), X=rows, y=labels)
    assert_allclose(own.summary(), fit.summary(), atol=1e-6)
    assert_allclose(own.predict_proba(rows), fit.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (DRAWS.to_numpy(), "is of type ndarray. It must be"),
        (DRAWS.add_prefix("b_"), "one column for each of 'intercept', 'temperature'"),
        (DRAWS[:50], "50 draws, and needs 200"),
        (DRAWS.assign(intercept=np.nan), "'intercept' are not finite"),
        (stats.multivariate_normal(np.zeros(3)), "3 dimensions"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(ValueError, match=rf"methods\['mine'\].*{message}"):
        fitted(given)


def test_other_models_are_refused():
    with pytest.raises(ValueError, match="to_pymc"):
        fitted(DRAWS, bl.GaussianClassifier())


@pytest.mark.slow
def test_a_gaussian_has_its_methods_verdicts_and_few_draws_say_how_many_more(tmp_path):
    laplace = bl.LogisticRegression(inference="laplace").fit(X, Y).posterior_
    truth = bl.LogisticRegression(inference="importance", random_state=0).fit(X, Y).posterior_
    methods = {
        "few": pd.DataFrame(truth.sample(200, 0), columns=truth.names).iloc[:, ::-1],
        "mine": stats.multivariate_normal(laplace.mean, laplace.cov),
        "laplace": "laplace",
    }
    result = bl.compare(
        MODEL, X, Y, methods=methods, reference=bl.NUTS(progress=False), random_state=0
    )
    result.save(tmp_path / "result")
    result = bl.load(tmp_path / "result")
    mine, ours = result.records["mine"], result.records["laplace"]
    assert_allclose(mine.interval.value, ours.interval.value)
    assert not mine.interval.error.any()
    assert result.verdict("coefficients", "mine") == "differs"
    assert result.verdict("intervals", "few") == "inconclusive"
    wanted = re.search(
        r"About ([\d,]+) of your draws, in place of 200", " ".join(repr(result).split())
    )
    assert int(wanted[1].replace(",", "")) >= 800
    result.to_html(tmp_path / "page.html")
    assert "your own approximation" in (tmp_path / "page.html").read_text("utf-8")

    trees = {label: result.fits[label].to_arviz() for label in ("laplace", "nuts")}
    drawn = arviz_plots.plot_forest(trees, var_names="w", combined=True, backend="matplotlib")
    lines = [line for ax in drawn.viz["figure"].item().axes for line in ax.lines]
    assert sum(np.isfinite(np.asarray(line.get_xdata(), float)).all() for line in lines) >= 8
