"""A user's own approximation under a verdict."""

import re

import arviz_plots
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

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


RNG = np.random.default_rng(1)
WIDE = pd.DataFrame(RNG.normal(3, 2, (24, 30))).add_prefix("c")


@pytest.mark.parametrize(
    ("kind", "columns", "classes"),
    [
        *((bl.OrdinalRegression, 2, levels) for levels in (2, 3, 4)),
        *((bl.LogisticRegression, 30, classes) for classes in (2, 3)),
    ],
)
def test_an_ordinal_or_wide_laplace_fit_given_back_is_the_same_fit(kind, columns, classes):
    rows, labels = WIDE.iloc[:, :columns], np.arange(24) % classes
    fit = kind(inference="laplace", prior=bl.GaussianPrior(0, 0.01)).fit(rows, labels)
    q = stats.multivariate_normal(fit.posterior_.mean, fit.posterior_.cov, allow_singular=True)
    own = fitted(q, fit, rows, labels)
    assert_allclose(own.summary(), fit.summary(), atol=1e-6)
    assert_allclose(own.predict_proba(rows + 1), fit.predict_proba(rows + 1), atol=1e-3)


def test_draws_whose_cut_points_cross_are_refused():
    draws = pd.DataFrame(RNG.normal(size=(300, 3)), columns=["0|1", "1|2", "c0"])
    with pytest.raises(ValueError, match=r"'0\|1', '1\|2' must rise"):
        fitted(draws, bl.OrdinalRegression(), WIDE[["c0"]], np.arange(24) % 3)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (bl.GaussianClassifier(), "not a regression"),
        (bl.GaussianProcessClassifier(optimize=False), "not a regression"),
        (bl.LogisticRegression(formula="~ c0 + (1 | g)"), "Group terms and smooths"),
        (bl.LogisticRegression(formula="~ s(c0)"), "Group terms and smooths"),
    ],
)
def test_other_models_are_refused_with_the_cause(model, cause):
    with pytest.raises(ValueError, match=f"{cause}.*to_pymc"):
        fitted(DRAWS, model, WIDE[["c0"]].assign(g=np.arange(24) // 4), np.arange(24) % 2)


@pytest.mark.slow
def test_a_wide_gaussian_is_judged_outside_the_span_of_the_rows_too(tmp_path):
    labels, model = np.arange(24) % 2, bl.LogisticRegression(prior=bl.GaussianPrior(0, 0.01))
    q = model.set_params(inference="ep").fit(WIDE, labels).posterior_
    # No training row's score moves in this direction.
    unseen = linalg.null_space(np.column_stack([np.ones(24), WIDE]))[:, 0]
    means = {"moved": q.mean + unseen, "mine": q.mean}
    methods = {label: stats.multivariate_normal(mean, q.cov) for label, mean in means.items()}
    reference = bl.NUTS(draws=3000, progress=False)
    result = bl.compare(model, WIDE, labels, methods=methods, reference=reference, random_state=0)
    assert [result.verdict("coefficients", label) for label in means] == ["differs", "agrees"]
    assert [result.verdict("probabilities", label) for label in means] == ["agrees", "agrees"]
    result.to_html(tmp_path / "page.html")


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
