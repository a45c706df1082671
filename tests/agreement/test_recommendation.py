from dataclasses import replace

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.agreement.recommendation import parameters_by_gap, recommend
from bayeslin.agreement.verdicts import QUESTIONS, Tolerances
from tests.resampled import compare, simulated


@pytest.fixture(scope="module")
def result():
    """Laplace is the cheapest here, then EP. Only EP has the coefficients right."""
    X, y = simulated(25, [3.0, -1.0])
    found = compare(bl.LogisticRegression(), X, y, methods=["variational", "ep", "laplace"])
    return changed(found, variational={"seconds": 3}, ep={"seconds": 2}, laplace={"seconds": 1})


def changed(result, **changes):
    measured = {m: replace(found, **changes.get(m, {})) for m, found in result.measured.items()}
    return replace(result, measured=measured)


def test_the_cheapest_method_that_agrees_is_chosen(result):
    assert result.verdict("coefficients", "laplace") == "differs"
    found = recommend(result, ["coefficients"])
    assert (found.method, found.predictive, found.agrees) == ("ep", "integral", True)
    lax = replace(result, tolerances=Tolerances(9, 9, 1, 1))
    assert recommend(lax, QUESTIONS).method == "laplace"


def test_where_none_agrees_the_closest_is_named_with_its_gap(result):
    found = recommend(replace(result, tolerances=Tolerances(probability=0)), ["probabilities"])
    gaps = result.predictions["max_gap"]
    assert not found.agrees
    assert ((found.method, found.predictive), found.worst.gap) == (gaps.idxmin(), gaps.min())


def test_a_fit_that_did_not_converge_is_never_chosen(result):
    assert recommend(changed(result, ep={"sound": False}), ["coefficients"]).method != "ep"


def test_nothing_agrees_with_an_untrusted_reference(result):
    untrusted = replace(result, diagnostics={**result.diagnostics, "trusted": False})
    assert not recommend(untrusted, ["coefficients"]).agrees


def test_parameters_are_ranked_by_the_tolerance_that_they_break_most(result):
    table = result.coefficients.loc["variational"]
    by_spread = replace(result, tolerances=Tolerances(shift=100))
    by_shift = replace(result, tolerances=Tolerances(sd_ratio=100))
    assert parameters_by_gap(by_spread, "variational")[0] == np.argmax(abs(table["sd_ratio"] - 1))
    assert parameters_by_gap(by_shift, "variational")[0] == np.argmax(abs(table["shift"]))
