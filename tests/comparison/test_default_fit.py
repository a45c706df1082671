"""A comparison of an "auto" estimator judges Laplace, and then the choice."""

from unittest import mock

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.latent.point_estimates import MaximumPosterior
from bayeslin.report.answer import Answer
from bayeslin.report.source import reproducing_code
from tests import resampled

CHALLENGER = bl.datasets.load("challenger")


@pytest.fixture(scope="module")
def skewed():
    return resampled.compare(bl.LogisticRegression(), *CHALLENGER, reference=bl.NUTS(draws=5000))


def test_laplace_leads_and_the_choice_answers_to_both_names(skewed):
    default = bl.LogisticRegression().fit(*CHALLENGER)
    assert list(skewed.fits) == ["laplace", default.inference_, "nuts"]
    np.testing.assert_allclose(skewed.fits[default.inference_].coef_, default.coef_)
    assert skewed.verdict("coefficients") == "differs"
    assert skewed.verdict("coefficients", "auto") == "agrees"
    assert skewed.verdict("coefficients", default.inference_) == "agrees"


def test_the_answer_says_what_the_default_does(skewed):
    answer = Answer(skewed)
    assert answer.headline.startswith("Laplace")
    assert answer.headline.endswith("uses skew EP instead, which agrees on every question.")
    assert [(note.head, note.code) for note in answer.advice] == [("Keep the default fit", "")]


def test_a_default_that_differs_is_not_kept():
    strict = {"shift": 1e-3, "sd_ratio": 1e-3}
    result = resampled.compare(bl.LogisticRegression(), *CHALLENGER, tolerances=strict)
    answer = Answer(result)
    assert "agrees on every question" not in answer.headline
    assert answer.advice[0].head.startswith("Use NUTS")


def test_where_laplace_is_the_choice_it_is_judged_once():
    result = resampled.compare(bl.LogisticRegression(), *resampled.simulated(1500))
    assert list(result.fits) == ["laplace", "nuts"]
    assert result.verdict("coefficients", "auto") == "agrees"
    assert "The default fit uses Laplace here." in Answer(result).headline


@pytest.mark.parametrize("methods", [None, "all", ["auto"], ["ep", "auto"], {"mine": "auto"}])
def test_the_code_of_a_report_makes_the_same_fits(methods):
    few = bl.NUTS(draws=100)
    result = resampled.compare(bl.LogisticRegression(), *CHALLENGER, methods=methods, reference=few)
    scope = dict(zip("Xy", CHALLENGER, strict=True))
    with mock.patch.object(bl, "compare") as compare:
        exec(reproducing_code(result, None), scope)
    assert compare.call_args.kwargs.get("methods") == methods
    assert compare.call_args.args[0].inference == "auto"


def test_methods_that_are_named_are_the_only_ones():
    result = resampled.compare(bl.LogisticRegression(), *CHALLENGER, methods=["laplace"])
    assert list(result.fits) == ["laplace", "nuts"]
    with pytest.raises(ValueError, match="No method 'auto' was compared"):
        result.verdict("coefficients", "auto")


def test_a_gaussian_process_leads_with_ep():
    from bayeslin.comparison.experiment import Experiment
    from bayeslin.comparison.methods import fit_methods

    model = bl.GaussianProcessClassifier(optimize=False)
    fits = fit_methods(Experiment.prepare(model, *resampled.simulated(20), None), None, 0)
    assert next(iter(fits)) == "ep"


def test_all_fits_each_method_once_and_passes_over_only_what_does_not_apply(monkeypatch):
    X, y = np.arange(8.0)[:, None], np.arange(8) > 3
    model = bl.LogisticRegression(inference="laplace")
    real = MaximumPosterior.fit
    with mock.patch.object(MaximumPosterior, "fit", autospec=True, side_effect=real) as fits:
        result = resampled.compare(model, X, y, methods="all")
    assert fits.call_count == 1
    # The classes are separable, so there is no maximum of the likelihood.
    assert set(result.fits) == {"laplace", "skew_ep", "ep", "variational", "map", "nuts"}

    monkeypatch.setattr(MaximumPosterior, "fit", mock.Mock(side_effect=ValueError("a fault")))
    with pytest.raises(ValueError, match="a fault"):
        resampled.compare(model, X, y, methods="all")


def test_a_sweep_follows_the_choice_as_it_changes():
    X, y = resampled.simulated(1500)
    with mock.patch.object(bl.NUTS, "fit", resampled._fit):
        result = bl.sweep(
            bl.LogisticRegression(), X, y, values=[15, 1500], reference=bl.NUTS(), random_state=0
        )
    shifts = result.table["shift"].unstack()
    assert list(result.table.index.unique("method")) == ["laplace", "auto"]
    assert shifts.loc["auto", 15] < shifts.loc["laplace", 15] / 3
    assert shifts.loc["auto", 1500] == shifts.loc["laplace", 1500]


def test_check_judges_the_fit_that_it_is_given():
    fit = bl.LogisticRegression().fit(*CHALLENGER)
    result = bl.check(fit, *CHALLENGER, random_state=0)
    assert list(result.records) == [fit.inference_]
    assert Answer(result).advice[0].head == "Keep the default fit"


def test_the_default_learns_in_batches():
    X, y = resampled.simulated(2000)
    fit = bl.LogisticRegression().partial_fit(X[:1000], y[:1000]).partial_fit(X[1000:], y[1000:])
    whole = bl.LogisticRegression().fit(X, y).posterior_
    assert (abs(fit.posterior_.mean - whole.mean) < 0.2 * whole.sd).all()
