"""The softmax integral's quick sums, and the labels that `predict` finds without it."""

from contextlib import contextmanager
from threading import Event

import numpy as np
import pytest
from scipy.special import log_softmax, logsumexp, softmax

import bayeslin as bl
from bayeslin._util import progress
from bayeslin.likelihoods import softmax_integral
from bayeslin.likelihoods.softmax import Softmax
from bayeslin.likelihoods.softmax_integral import leader_is_certain, normal_points, principal_roots


def uneven_gaussians(rows, classes, total_sd):
    """Close contests among classes of unlike variances, which the mean's leader often loses."""
    rng = np.random.default_rng(classes)
    roots = rng.standard_normal((rows, classes, classes)) * rng.lognormal(size=(rows, classes, 1))
    roots = Softmax(classes).contrasts.T @ roots
    roots *= total_sd / np.linalg.norm(roots, axis=(1, 2), keepdims=True)
    return rng.standard_normal((rows, classes - 1)) * total_sd / 6, roots @ roots.mT


@pytest.mark.parametrize(("classes", "spread"), [(3, 1), (50, 1), (4, 2000)])
def test_the_integral_is_the_plain_average_over_its_points(classes, spread):
    likelihood, (mean, cov) = Softmax(classes), uneven_gaussians(3, classes, 3.0)
    half = normal_points(classes - 1, 2**13)
    scores = spread * mean[:, :, None] + principal_roots(cov) @ np.hstack([half, -half])
    expected = logsumexp(log_softmax(likelihood.contrasts @ scores, axis=1), axis=2, b=2.0**-13)
    np.testing.assert_allclose(likelihood.log_integral(spread * mean, cov), expected, 1e-10, 1e-12)


@pytest.mark.parametrize("sd", [60, 90, 1e6])
def test_very_wide_scores_give_each_class_its_chance_of_leading(sd):
    found = np.exp(Softmax(3).log_integral(np.zeros((1, 2)), sd**2 * np.eye(2)[None]))
    np.testing.assert_allclose(found, 1 / 3, atol=1e-3)


@pytest.mark.parametrize(("classes", "total_sd", "rows"), [(3, 1, 300), (8, 3, 150), (5, 10, 60)])
def test_the_likeliest_class_is_that_of_the_whole_integral(classes, total_sd, rows):
    likelihood, (mean, cov) = Softmax(classes), uneven_gaussians(rows, classes, total_sd)
    expected = likelihood.log_integral(mean, cov).argmax(axis=1)
    assert (expected != likelihood.log_proba(mean).argmax(axis=1)).any()
    np.testing.assert_array_equal(likelihood.likeliest(mean, cov), expected)


def test_a_leader_is_in_doubt_where_an_uncertain_rival_overtakes_it():
    scores, cov = np.array([[0.5, 0.5 - 1e-3, 0.0], [9.0, 8.9, 0.0]]), np.diag([0.0, 0.0, 9.0])
    z = np.random.default_rng(0).standard_normal(4000)
    assert softmax(scores[0] + np.outer(3 * z, [0, 0, 1]), axis=1).mean(axis=0).argmax() == 2
    assert leader_is_certain(scores, np.array([cov, cov])).tolist() == [False, True]


def test_predict_integrates_few_rows_and_agrees_with_the_probabilities(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 2))
    y = (X @ rng.standard_normal((2, 6)) + rng.gumbel(size=(400, 6))).argmax(axis=1)
    fit = bl.LogisticRegression(inference="laplace").fit(X[:100], y[:100])
    expected, integral = fit.predict_proba(X).argmax(axis=1), softmax_integral.log_expected_softmax
    integrated = []

    def counting(scores, *rest):
        integrated.append(len(scores))
        return integral(scores, *rest)

    monkeypatch.setattr(softmax_integral, "log_expected_softmax", counting)
    np.testing.assert_array_equal(fit.predict(X), expected)
    assert 0 < sum(integrated) < len(X) / 4
    plugin = fit.set_params(predictive="plugin")
    np.testing.assert_array_equal(plugin.predict(X), plugin.predict_proba(X).argmax(axis=1))


@pytest.mark.parametrize(
    "model", [bl.LogisticRegression(inference="laplace"), bl.GaussianClassifier()], ids=str
)
@pytest.mark.parametrize("question", ["predict", "predict_proba"])
def test_only_a_long_prediction_shows_progress(model, question, capsys, monkeypatch):
    X, y = bl.datasets.load("iris")
    ask = getattr(model.fit(X, y), question)
    ask(X[:5])
    assert capsys.readouterr() == ("", "")
    spoke, speak, predicting = Event(), progress._Progress.speak_if_due, model._predicting

    @contextmanager
    def outlasting_the_quiet_spell(_, rows):
        with predicting(rows):
            yield
            assert spoke.wait(10)

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    monkeypatch.setattr(progress._Progress, "speak_if_due", lambda own: (speak(own), spoke.set()))
    monkeypatch.setattr(type(model), "_predicting", outlasting_the_quiet_spell)
    ask(X[:5])
    out, err = capsys.readouterr()
    assert not out
    assert err.startswith(f"{type(model).__name__}: predicting for ")
