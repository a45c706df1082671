"""Pickles of format 2 open whole. `write_second_release.py` made them."""

import json
import pickle
import pkgutil
from dataclasses import replace

import cloudpickle
import numpy as np
import pytest
from sklearn.base import clone

import bayeslin as bl
from bayeslin.storage.migrations import NEW_TAGS
from bayeslin.storage.tags import class_of
from tests.storage.write_second_release import FOLDER, fit_answers, result_answers, tables

# The samples are small and say so, and scikit-learn warns of any other release's pickles.
pytestmark = pytest.mark.filterwarnings("ignore")

INDEX = json.loads((FOLDER / "index.json").read_text())
X, Y, NEW = tables()
# Skew EP's rows are summed into moments, so it answers within its stated accuracy: (rtol, atol).
SKEW_EP = {"proba": (0, 0.003), "lower": (0, 0.015), "sd": (0.03, 0)}


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", INDEX["fits"])
def test_a_fit_keeps_its_inference_and_answers_when_opened_and_stored_again(name, tmp_path):
    fitted, old = unpickled(name), INDEX["fits"][name]
    assert clone(fitted).inference == old["inference"]
    fitted.save(tmp_path / "fit")
    for one in fitted, bl.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fitted)):
        for question, found in fit_answers(name, one, NEW).items():
            expected = old["answers"][question]
            limits = SKEW_EP.get(question) if one.inference_ == "skew_ep" else None
            np.testing.assert_allclose(found, expected, *limits or (1e-6, 1e-9), err_msg=question)
    np.testing.assert_allclose(fitted.summary()["mean"], old["answers"]["mean"], 1e-6, 1e-9)


def test_a_fit_in_batches_goes_on_as_if_its_posterior_were_the_prior():
    fitted, batch = unpickled("batches"), (X[["x0", "x1"]], Y)
    prior = bl.GaussianPrior(fitted.posterior_.mean, fitted.posterior_.cov)
    expected = bl.LogisticRegression(prior=prior, inference="ep").fit(*batch).posterior_
    found = fitted.partial_fit(*batch).posterior_
    assert (abs(found.mean - expected.mean) < 0.1 * expected.sd).all()
    np.testing.assert_allclose(found.sd, expected.sd, rtol=0.1)


@pytest.mark.slow
def test_a_comparison_keeps_its_verdicts_and_prints():
    result, old = unpickled("comparison"), INDEX["comparison"]
    found = result_answers(result)
    assert found["verdicts"] == old["verdicts"]
    for column in "shift", "max_gap":
        np.testing.assert_allclose(found[column], old[column], 1e-6, 1e-9)
    assert f"Coefficients: {old['verdicts'][0]}." in str(result)


@pytest.mark.parametrize("name", INDEX["modes"])
def test_a_comparison_under_a_t_prior_keeps_its_verdicts_and_names_the_other_mode(name, tmp_path):
    result, old = unpickled("modes")[name], INDEX["modes"][name]["verdicts"]
    result.save(tmp_path / "again")
    assert result_answers(bl.load(tmp_path / "again"))["verdicts"] == old
    assert "has several modes" in " ".join(str(result).split())
    # A new comparison would judge the same draws otherwise.
    afresh = replace(result, tolerances=replace(result.tolerances, weighs_modes=True))
    assert result_answers(afresh)["verdicts"] != old


@pytest.mark.slow
@pytest.mark.parametrize("family", [None, "von_mises", "von_mises_fisher"])
def test_a_twin_opens_under_the_paths_that_format_2_pickled(family):
    """A sample would open only under the PyMC that wrote it, so today's twin gets the old paths."""
    angles = X["x0"].to_numpy()[:, None]
    if family:
        model, paths = bl.NaiveBayes(family=family), "generative.twin generative.twin_directions"
    else:
        model, paths = bl.ProbitRegression(), "likelihoods.twin_links likelihoods.twin_bernoulli"
    on_circle = np.hstack([np.cos(angles), np.sin(angles)])
    twin = model.to_pymc(on_circle if family == "von_mises_fisher" else angles, Y)
    today, former = (f"bayeslin.{path}\n".encode() for path in paths.split())
    # This protocol names modules in plain lines.
    pickled = cloudpickle.dumps(twin, protocol=2)
    # Users' pickles hold today's path too. If it moves, see bayeslin/storage/pickles.py.
    assert today in pickled
    twins, point = (twin, pickle.loads(pickled.replace(today, former))), twin.initial_point(0)
    expected, found = (one.compile_logp(mode="FAST_COMPILE")(point) for one in twins)
    assert found == pytest.approx(expected)


@pytest.mark.slow
def test_a_fit_drives_its_own_twin_though_the_default_kernel_has_changed():
    import pymc as pm

    fit = unpickled("gp")
    draws = fit.to_arviz()["posterior"].to_dataset().isel(chain=[0], draw=slice(5))
    found = pm.compute_deterministics(
        draws[["f_rotated_"]],
        model=fit.to_pymc(X, Y),
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )
    np.testing.assert_allclose(found["f"], draws["f"], atol=1e-3)
    assert "u_rotated_" in fit.set_params(inducing=5, optimize=False).to_pymc(X, Y).named_vars


def test_every_class_is_found_under_the_path_that_format_2_pickled():
    """If this fails, see bayeslin/storage/pickles.py."""
    for path, tag in INDEX["classes"].items():
        if tag != "past_modes":
            assert pkgutil.resolve_name(path) is class_of(NEW_TAGS.get(tag, tag)), path
