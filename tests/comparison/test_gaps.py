"""The rules for verdicts, on figures small enough to work by hand."""

import numpy as np
import pytest

from bayeslin.inference.agreement.estimates import Marginals, Probabilities, Quantiles
from bayeslin.inference.agreement.gaps import IntervalGaps, ParameterGaps, PredictionGaps
from bayeslin.inference.agreement.verdicts import Tolerances, judge_largest, overall

EVEN = np.array([0.5, 0.5])


def two_classes(p, error=0.0, shaky=False):
    value = np.column_stack([1 - np.asarray(p), p])
    return Probabilities(value, np.full_like(value, error), np.full(len(value), shaky))


@pytest.mark.parametrize(
    ("gap", "rows", "shaky", "expected"),
    [
        # 99% is 2.58 standard errors for one row, and 4.42 for 1,000 together.
        (0.0174, 1, False, "agrees"),
        (0.0175, 1, False, "inconclusive"),
        (0.0226, 1, False, "differs"),
        (0.0174, 1000, False, "inconclusive"),
        (0.0244, 1000, False, "inconclusive"),
        (0.0245, 1000, False, "differs"),
        (0.3, 1, True, "inconclusive"),
    ],
)
def test_probabilities_allow_for_error_over_all_rows(gap, rows, shaky, expected):
    p = np.full(rows, 0.6)
    gaps = PredictionGaps(two_classes(p + gap), two_classes(p, 0.001, shaky), np.ones(rows), EVEN)
    assert overall(gaps.on_probabilities(Tolerances())) == expected


@pytest.mark.parametrize(
    ("reference", "weight", "expected"),
    [
        (0.45, 1, "agrees"),
        (0.45, 2, "differs"),
        (0.499, 2, "agrees"),
        (0.501, 2, "agrees"),
    ],
)
def test_decisions_count_weighted_rows_and_pass_over_ties(reference, weight, expected):
    own, truth = two_classes([0.55, 0.9]), two_classes([reference, 0.9], 0.001)
    gaps = PredictionGaps(own, truth, np.array([weight, 99.0]), EVEN)
    assert overall(gaps.on_decisions(Tolerances())) == expected


@pytest.mark.parametrize(
    ("centre", "spread", "is_point", "expected"),
    [
        (0.4, 2.2, False, "agrees"),
        (-0.6, 2.0, False, "differs"),
        (0.0, 2.4, False, "differs"),
        (0.0, 1.6, False, "differs"),
        (0.0, 1.6, True, "agrees"),
        (0.5, 2.0, False, "inconclusive"),
    ],
)
def test_coefficients_are_judged_in_the_references_sds(centre, spread, is_point, expected):
    own = Marginals(*np.array([[centre], [spread], [0], [0]]))
    reference = Marginals(*np.array([[0], [2], [0.01], [0.01]]))
    assert overall(ParameterGaps(own, reference, is_point).judgements(Tolerances())) == expected


@pytest.mark.parametrize(
    ("own", "truth", "given", "expected", "tolerance"),
    [
        # A class of 1 row in 1,000: the tolerance is a fifth of max(p, 0.001), and 0.02 at most.
        ([0.0011, 0.5], [0.001, 0.5], None, "agrees", 0.0002),
        ([0.0013, 0.51], [0.001, 0.5], None, "differs", 0.0002),
        ([0.00019, 0.5], [0.00001, 0.5], None, "agrees", 0.0002),
        ([0.001, 0.061], [0.001, 0.05], None, "differs", 0.01),
        ([0.001, 0.53], [0.001, 0.5], None, "differs", 0.02),
        ([0.007, 0.5], [0.001, 0.5], {"shift": 1}, "differs", 0.0002),
        ([0.007, 0.5], [0.001, 0.5], {"probability": 0.02}, "agrees", 0.02),
    ],
)
@pytest.mark.parametrize("rare_first", [False, True])
def test_the_default_tolerance_follows_a_rare_class(
    own, truth, given, expected, tolerance, rare_first
):
    own, truth, shares = np.array(own), np.array(truth), np.array([0.999, 0.001])
    if rare_first:
        own, truth, shares = 1 - own, 1 - truth, shares[::-1]
    gaps = PredictionGaps(two_classes(own), two_classes(truth), np.ones(2), shares)
    (found,) = gaps.on_probabilities(Tolerances.read(given))
    assert (found.verdict, found.tolerance) == (expected, pytest.approx(tolerance))


@pytest.mark.parametrize(
    ("threshold", "flips"), [(0.5, [False, True]), (0.1, [True, False]), (0.9, [False, False])]
)
def test_decisions_are_made_at_the_threshold(threshold, flips):
    own, truth = two_classes([0.09, 0.51]), two_classes([0.11, 0.49], 0.001)
    gaps = PredictionGaps(own, truth, np.ones(2), EVEN, threshold)
    assert list(gaps.flips) == flips
    assert overall(gaps.on_decisions(Tolerances())) == ("differs" if any(flips) else "agrees")


@pytest.mark.parametrize(
    ("ends", "error", "expected"),
    [
        ([-4.4, 4.4], 0.01, "agrees"),
        ([-4.0, 4.6], 0.01, "differs"),
        ([-3.4, 4.0], 0.01, "differs"),
        ([-4.4, 4.0], 0.1, "inconclusive"),
    ],
)
def test_both_ends_of_an_interval_are_judged_in_the_references_sds(ends, error, expected):
    own = Quantiles(np.array(ends)[:, None], np.zeros((2, 1)))
    truth = Quantiles(np.array([[-4.0], [4.0]]), np.full((2, 1), error))
    scale = Marginals(*np.array([[0], [2], [0], [0]]))
    assert overall(IntervalGaps(own, truth, scale).judgements(Tolerances())) == expected


@pytest.mark.parametrize(
    ("smaller", "margin", "expected"),
    [(0.6, 9, ("differs", 0.6, 1)), (0.6, 1, ("differs", 2, 0)), (0.1, 9, ("inconclusive", 2, 0))],
)
def test_the_gap_shown_for_a_difference_is_one_that_proves_it(smaller, margin, expected):
    found = judge_largest("shift", np.array([2, smaller]), np.array([margin, 0.1]), 0.25)
    assert (found.verdict, found.shown.gap, found.shown.worst) == expected
    assert found.gap == 2
