"""The rules for verdicts, on figures small enough to work by hand."""

import numpy as np
import pytest

from bayeslin.agreement.estimates import Marginals, Probabilities
from bayeslin.agreement.gaps import ParameterGaps, PredictionGaps
from bayeslin.agreement.verdicts import Tolerances, overall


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
    gaps = PredictionGaps(two_classes(p + gap), two_classes(p, 0.001, shaky), np.ones(rows))
    assert overall(gaps.on_probabilities(Tolerances())) == expected


@pytest.mark.parametrize(
    ("reference", "weight", "expected"),
    [
        (0.45, 1, "agrees"),
        (0.45, 2, "differs"),
        (0.499, 2, "inconclusive"),
        (0.501, 2, "inconclusive"),
    ],
)
def test_decisions_count_weighted_rows_and_doubt_close_calls(reference, weight, expected):
    own, truth = two_classes([0.55, 0.9]), two_classes([reference, 0.9], 0.001)
    gaps = PredictionGaps(own, truth, np.array([weight, 99.0]))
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
