"""Two-valued columns are found from all the rows, however those are held."""

import numpy as np
import pytest
from scipy import sparse

from bayeslin.data.columns import Accepts, Columns
from bayeslin.data.ends import column_ends
from bayeslin.data.rows import Rows


@pytest.mark.parametrize("form", [np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("row", [1, 77_777, 150_000])
def test_one_row_anywhere_gives_a_column_its_second_or_third_value(form, row):
    X = (np.arange(150_001)[:, None] % 2) * [1.0, 1, 0, 0, -1] + [0, 0, 0, 3, 0]
    X[row, [1, 2, 4]] = 0.5, 7, 1
    rows = Rows(form(X), np.zeros(len(X), int), np.ones(len(X)))
    found = column_ends(Columns.learn(X, Accepts(), ""), rows)
    assert found.T.tolist() == [[0, 1], [-np.inf, np.inf], [0, 7], [3, 3], [-np.inf, np.inf]]
