from dataclasses import replace

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.comparison.recommendation import answer_is_open, recommend
from bayeslin.inference.agreement.verdicts import Tolerances
from tests.resampled import changed, compare, simulated

# The interval of a Gaussian is not asked to follow these data's skew.
MOMENTS_ONLY = Tolerances(probability=1, flipped=1, interval=9)
LAX = Tolerances(9, 9, 1, 1, 9)


@pytest.fixture(scope="module")
def result():
    """MAP is the cheapest here, then Laplace, then EP. Only EP has the coefficients right."""
    X, y = simulated(25, [3.0, -1.0])
    found = compare(
        bl.LogisticRegression(inference="laplace"),
        X,
        y,
        methods=["variational", "ep", "laplace", "map"],
    )
    seconds = {label: {"seconds": 4 - i} for i, label in enumerate(found.records)}
    return replace(changed(found, {"seconds": 9.0}, **seconds), tolerances=MOMENTS_ONLY)


def test_the_cheapest_posterior_that_agrees_on_every_question_is_chosen(result):
    assert result.verdict("coefficients", "laplace") == "differs"
    found = recommend(result)
    assert (found.label, found.predictive, found.agrees) == ("ep", "integral", True)
    narrow_one_fails = replace(result, tolerances=replace(LAX, sd_ratio=0.25))
    assert narrow_one_fails.verdict("coefficients", "variational") == "differs"
    assert narrow_one_fails.verdict("coefficients", "map") == "agrees"
    assert recommend(narrow_one_fails).label == "laplace"


def test_a_method_that_agrees_is_kept_however_cheap_another_is(result):
    assert recommend(replace(result, tolerances=LAX)).label == "variational"


def test_where_none_agrees_the_closest_is_named_with_its_gap(result):
    found = recommend(replace(result, tolerances=replace(LAX, probability=0)))
    gaps = result.predictions["max_gap"]
    assert not found.agrees
    assert (found.label, found.predictive) == gaps.idxmin()
    assert (found.worst[0], found.worst[1].gap) == ("probabilities", pytest.approx(gaps.min()))


def test_a_fit_that_did_not_converge_is_never_chosen(result):
    assert recommend(changed(result, ep={"sound": False})).label != "ep"


def test_nothing_agrees_with_an_untrusted_reference(result):
    failed = {**result.diagnostics, "r_hat": 1.1, "trusted": False}
    assert not recommend(changed(result, sampling={"diagnostics": failed})).agrees


def test_only_verdicts_that_the_answer_rests_on_call_for_more_draws(result):
    def on_the_edge_for(label):
        shift = result.coefficients.loc[label, "shift"].abs().max()
        found = replace(result, tolerances=replace(LAX, shift=shift, sd_ratio=0.25))
        assert found.verdict("coefficients", label) == "inconclusive"
        return found

    # EP agrees whatever becomes of Laplace. Nothing else agrees if EP does not.
    assert not answer_is_open(on_the_edge_for("laplace"))
    assert answer_is_open(on_the_edge_for("ep"))


def test_parameters_are_ranked_by_the_tolerance_that_they_break_most(result):
    table = result.coefficients.loc["variational"]
    gaps = result.trial("variational").parameters
    assert gaps.worst_first(Tolerances(shift=100))[0] == np.argmax(abs(table["sd_ratio"] - 1))
    assert gaps.worst_first(Tolerances(sd_ratio=100))[0] == np.argmax(abs(table["shift"]))
