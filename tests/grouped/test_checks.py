from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from tests.grouped.cases import factor, model_of

ROWS = np.arange(12)
WARD = factor("ward", ROWS // 3)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([factor("ward", 0 * ROWS)], "'ward' has only one level"),
        ([factor("ward", ROWS)], "'ward' has a level for every row"),
        ([replace(WARD, codes=np.where(ROWS == 7, -1, WARD.codes))], "Row 7.*'ward'"),
        ([factor("ward", ROWS // 3, beds=ROWS // 6)], "'beds' never varies.*'ward'"),
        ([factor("ward", ROWS // 3, a=ROWS, b=ROWS + 1)], "'ward' are collinear"),
        ([WARD, factor("unit", -(ROWS // 3))], "'ward' and 'unit' group the rows in the same way"),
    ],
)
def test_a_bad_factor_is_named(factors, message):
    with pytest.raises(ValueError, match=message):
        model_of([], ROWS % 2, factors)


@pytest.mark.parametrize("column", ["age", "ward"])
def test_a_missing_slope_or_level_is_named(column):
    table = pd.DataFrame({"age": 1.0 * ROWS, "ward": 1.0 * (ROWS // 3)})
    table.loc[2, column] = np.nan
    with pytest.raises(ValueError, match=f"'{column}'.*row 2"):
        bl.LogisticRegression(formula="~ (1 + age | ward)").fit(table, ROWS % 2)


def test_rows_without_weight_make_no_level():
    with pytest.raises(ValueError, match="'ward' has only one level"):
        model_of([], ROWS % 2, [WARD], weights=1.0 * (ROWS < 3))


def test_counts_may_have_a_level_for_every_row():
    model = model_of([], ROWS % 2, [factor("plate", ROWS // 2)], weights=1.0 + ROWS)
    assert list(model.covariance.names) == ["sd(plate)"]


def test_two_huge_factors_are_refused():
    rows = np.arange(12_000)
    with pytest.raises(ValueError, match=r"\('b'\) have 5,500 effects"):
        model_of([], rows % 2, [factor("a", rows // 2), factor("b", rows % 5500)])
