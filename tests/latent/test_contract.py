"""What every pair of model and method promises. A new one is tested by joining `cases.py`."""

import json
import pickle

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.classifiers.internals import fit_state
from bayeslin.inference import tolerances
from tests.latent.cases import PINNED, PINNED_PAIRS, answers, fitted, pairs, rows_of

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen")

ANSWERS = json.loads(PINNED.read_text(encoding="utf-8"))
CHAINS = [pytest.param(*pair, marks=pytest.mark.slow) for pair in pairs("nuts")]
POSTERIORS = [*pairs("laplace", "ep", "skew_ep", "variational", "importance"), *CHAINS]
DRAWS = 4000


@pytest.mark.parametrize(("model", "method"), PINNED_PAIRS)
def test_a_closed_form_gives_its_pinned_answers(model, method):
    for name, found in answers(model, method).items():
        expected = ANSWERS[f"{model}, {method}"][name]
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("model", "method"), [*pairs("auto", "skew_ep", "importance"), *CHAINS])
def test_the_best_methods_are_within_the_tolerances_of_importance_sampling(model, method):
    found, truth = answers(model, method), ANSWERS[f"{model}, importance"]
    sd = np.array(truth["sd"])
    np.testing.assert_allclose((found["mean"] - truth["mean"]) / sd, 0, atol=tolerances.SHIFT)
    np.testing.assert_allclose(found["sd"], sd, rtol=tolerances.SD_RATIO)
    np.testing.assert_allclose(found["proba"], truth["proba"], atol=tolerances.PROBABILITY)


@pytest.mark.parametrize(("model", "method"), POSTERIORS)
def test_probabilities_and_intervals_are_those_of_the_draws(model, method):
    fit, new = fitted(model, method), rows_of(model)[2]
    state, proba = fit_state(fit), fit.predict_proba(new, "integral")
    lower, upper = fit.predict_interval(new, 0.5)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_array_equal(fit.predict(new), fit.classes_[fit.predict_proba(new).argmax(1)])
    by_row = np.exp(state.predictor.sample_log_proba(state.read(new), DRAWS, 0)).transpose(2, 0, 1)
    for drawn in by_row, fit.predict_draws(new, DRAWS).values:
        # The fit's own figures may be of as many draws, so the errors are up to √2 times these.
        assert (abs(drawn.mean(axis=0) - proba) < 6 * drawn.std(axis=0) / DRAWS**0.5).all()
        inside = np.mean((lower <= drawn) & (drawn <= upper), axis=0)
        np.testing.assert_allclose(inside, 0.5, atol=6 * 0.5 / DRAWS**0.5)


@pytest.mark.parametrize(("model", "method"), [*POSTERIORS, *pairs("map", "mle")])
def test_a_stored_fit_gives_the_same_answers(model, method, tmp_path):
    fit, new = fitted(model, method), rows_of(model)[2]
    fit.save(tmp_path / "fit")
    for copy in bl.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)):
        np.testing.assert_allclose(copy.predict_proba(new), fit.predict_proba(new), rtol=1e-12)
        np.testing.assert_allclose(copy.posterior_.sd, fit.posterior_.sd, rtol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "method"), pairs("laplace", "importance"))
def test_the_tree_has_the_posterior_and_each_rows_likelihood(model, method):
    fit, (X, y, _) = fitted(model, method), rows_of(model)
    tree, posterior = fit.to_arviz(X, y), fit.posterior_
    drawn = tree["posterior"]["f" if "f" in tree["posterior"] else "w"].mean(("chain", "draw"))
    mean, sd = posterior.mean[: len(drawn)], posterior.sd[: len(drawn)]
    np.testing.assert_allclose((drawn - mean) / sd, 0, atol=6 / DRAWS**0.5)
    likelihood = np.exp(tree["log_likelihood"]["y"]).mean(("chain", "draw"))
    own = fit.predict_proba(X)[np.arange(len(y)), np.searchsorted(fit.classes_, y)]
    np.testing.assert_allclose(likelihood, own, atol=6 * 0.25 / DRAWS**0.5)
