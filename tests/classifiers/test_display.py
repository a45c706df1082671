import re
from html import unescape

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import bayeslin as bl
from bayeslin.classifiers import display
from bayeslin.classifiers.display import fit_html
from bayeslin.inference.posterior import SampledPosterior


def words(page):
    return " ".join(unescape(re.sub("<[^>]+>", " ", page)).split())


@pytest.fixture
def flowers():
    X, y = bl.datasets.load("iris")
    return X[50:], y[50:]


def test_it_shows_model_method_convergence_evidence_and_summary(flowers):
    fit = bl.LogisticRegression(inference="ep").fit(*flowers)
    shown = words(fit_html(fit))
    assert "LogisticRegression(inference='ep')" in shown
    assert "Classes: 'versicolor', 'virginica' Columns: 4" in shown
    assert "Modelled: the probability of 'virginica'" in shown
    assert "Inference: ep, with the integral predictive Convergence: converged" in shown
    assert f"ln p(y | X) ≈ {fit.log_evidence_:.2f}" in shown
    for name, row in fit.summary().iterrows():
        assert " ".join([name, *(f"{value:.4g}" for value in row)]) in shown


def test_the_evidence_says_what_it_is(flowers):
    assert "ln p(y | X) ≥" in fit_html(bl.LogisticRegression(inference="variational").fit(*flowers))
    assert "ln p(X, y) =" in fit_html(bl.GaussianClassifier().fit(*flowers))
    assert "Evidence" not in fit_html(bl.LogisticRegression(inference="map").fit(*flowers))


@pytest.mark.parametrize(
    "model",
    [
        bl.ProbitRegression(),
        bl.GaussianClassifier(),
        bl.NaiveBayes(),
        bl.LeastSquaresClassifier(),
        bl.FisherDiscriminant(),
        bl.OneVsRest(bl.FisherDiscriminant(), reference="<script>&"),
        bl.OneVsOne(bl.LogisticRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_users_text_stays_text(model, flowers):
    X, y = flowers
    X = X.set_axis(["<img src=x>", "$a$", "c", "d"], axis=1)
    page = fit_html(model.fit(X, np.where(y == "virginica", "<script>&", "<i>")))
    assert not re.search("<(img|script|i>)", page)
    assert "'<script>&'" in words(page)
    assert ("<img src=x>" in words(page)) == (not hasattr(model, "estimators_"))
    assert "mathjax_ignore" in page


def test_a_discriminant_shows_each_class_its_weights():
    fit = bl.LeastSquaresClassifier().fit(*bl.datasets.load("iris"))
    shown = words(fit_html(fit))
    assert "weight for setosa weight for versicolor weight for virginica" in shown
    assert " ".join([fit.feature_names_in_[1], *(f"{w:.4g}" for w in fit.coef_[:, 1])]) in shown


def test_a_fit_that_did_not_converge_says_so(flowers):
    with pytest.warns(ConvergenceWarning):
        fit = bl.Perceptron(max_epochs=2).fit(*flowers)
    assert "NOT converged" in fit_html(fit)


@pytest.mark.parametrize(
    ("apart", "expected"), [(0, "4 chains of 1,000"), (1, "NOT to be trusted")]
)
def test_chains_are_judged(apart, expected, flowers, monkeypatch):
    fit = bl.LogisticRegression().fit(*flowers)
    draws = np.random.default_rng(0).normal(apart * np.arange(4)[:, None, None], 1, (4, 1000, 5))
    chains = SampledPosterior(fit.posterior_.names, draws, {"diverging": np.zeros((4, 1000))})
    monkeypatch.setattr(type(fit), "posterior_", chains)
    shown = words(fit_html(fit))
    assert f"Convergence: {expected}" in shown
    assert "ess_tail r_hat" in shown


def test_a_long_table_is_cut_and_says_so():
    X = np.random.default_rng(0).normal(size=(50, 200))
    page = fit_html(bl.LogisticRegression().fit(X, np.arange(50) % 2))
    assert page.count("<tr") <= display.MOST_ROWS + 2
    assert "201 rows" in page
