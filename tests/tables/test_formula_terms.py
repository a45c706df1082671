"""Formulas give the features that patsy, which is statsmodels' engine, and R give."""

from datetime import date
from itertools import product

import numpy as np
import pandas as pd
import patsy
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayeslin.classifiers.outcomes import read_response
from tests.tables.recipes import learn

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": rng.integers(0, 2, 90),
        "x": rng.uniform(1, 3, 90),
        "z": rng.uniform(1, 2, 90),
        "a": rng.choice(["p", "q", "r"], 90),
        "b": rng.choice(["u", "v"], 90),
        "k": rng.choice([1, 2, 5], 90),
        "t": rng.random(90) < 0.5,
    }
)


def features(text, table=TABLE, rows=None, weights=None):
    columns = learn(text, table, weights)
    return columns.coding.features(columns.read(table if rows is None else rows))


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        *["x + z", "a", "0 + a", "a + b - 1", "-1 + a * b", "a * b", "a:b", "0 + a:b", "a / b"],
        *["a / x", "x:a", "x + x:a", "x:a + x:b", "x:z + x:a", "a * b * C(k)", "a:b:C(k)"],
        *["(a + b + x)**2", "(a + b + x + z)**3 - a:b:x", "(a + b) / x", "a * x - a", "t * x"],
        *[
            "0 + t",
            "a + a:b:t",
            "x:t",
            "a + x * z:b",
            "k + C(k):x",
            "0 + x + 1",
            "x + (z - x)",
            "center(x)",
        ],
        *["I(-x**2)", "I(2**-x**2)", "I(x - z - 1e-1)", "I(x / z / 2)", "I(x - (z - k))"],
        *["log(x) * sqrt(z)", "exp(x) + log1p(k)", "bs(x, df=6)", "bs(x, df=4):a"],
        *["log2(x) + log10(z) + abs(x - 2)", "I(x > 2)", "0 + C(x <= z)", "z:I(k != 2)"],
        *["I((x >= 2) * (x - 2))", "I(a == 'q') * x", "I(('q' != a) + (k < 2) * 2)"],
        *["bs(x, knots=[1.5, 2], degree=2)", "bs(log(x), df=3, degree=1) * z"],
    ],
)
def test_features_are_patsys(text):
    names = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
    functions = {name: getattr(np, name) for name in names}
    expected = np.asarray(patsy.dmatrix(text, dict(TABLE.items()) | functions))
    ours = features(text)
    ours = np.hstack([np.ones((90, int(learn(text, TABLE).formula.intercept))), ours])
    assert ours.shape == expected.shape
    # patsy orders terms in its own way.
    key = rng.normal(size=90)
    assert_allclose(
        ours[:, np.argsort(key @ ours)], expected[:, np.argsort(key @ expected)], atol=1e-12
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("y ~ x * t + C(k)", "x t k[2] k[5] x:t"),
        ("y ~ a:x + z", "z a[p]:x a[q]:x a[r]:x"),
        ("y ~ a * C(k)", "a[q] a[r] k[2] k[5] a[q]:k[2] a[r]:k[2] a[q]:k[5] a[r]:k[5]"),
        ("y ~ (x + z + k)^2", "x z k x:z x:k z:k"),
        ("y ~ b / x", "b[v] b[u]:x b[v]:x"),
        ("y ~ . - a - b", "x z k t"),
        ("cbind(y, k - y) ~ . - a", "x z b[v] t"),
        ("~ C(a, ref='q') + C(k, ref=5)", "a[p] a[r] k[1] k[2]"),
        ("y ~ factor(k) + I(t == TRUE) + I((x > 2) + 1)", "k[2] k[5] I(t=='TRUE') I((x>2)+1)"),
        ("y ~ . + (1 | a / k)", "x z b[v] t"),
        ("y ~ a + C(a) + offset(x)", "a[q] a[r]"),
        ("y ~ poly(x,2) + I(x^2)", "poly(x,2)[1] poly(x,2)[2] I(x**2)"),
    ],
)
def test_terms_come_in_the_order_of_r(text, names):
    assert [name.replace(" ", "") for name in learn(text, TABLE).coding.names] == names.split()


def test_poly_and_scale_follow_r():
    x = TABLE.x.to_numpy()
    q, r = np.linalg.qr(np.vander(x - x.mean(), 4, increasing=True))
    assert_allclose(features("poly(x, 3)"), (q * np.sign(np.diag(r)))[:, 1:], atol=1e-12)
    assert_allclose(features("poly(x, 2, raw=TRUE)"), np.c_[x, x**2])
    assert_allclose(features("scale(x)")[:, 0], (x - x.mean()) / x.std(ddof=1))


RICH = "y ~ bs(x, df=5) * a + poly(log(x), 3):scale(z) + I(x**z / sqrt(x) - exp(-x)):x + log1p(x)"
RICH += " + ns(z, df=3) + log2(x):log10(z) + abs(x - 2) + I(x > 2):z + I((z > 1.5) * x)"


def test_three_rows_are_coded_as_among_the_training_rows():
    assert_allclose(features(RICH, rows=TABLE.iloc[:3, ::-1]), features(RICH)[:3])


def test_weights_count_as_repeated_rows():
    counts = rng.integers(1, 5, 90)
    repeated = TABLE.loc[TABLE.index.repeat(counts)]
    assert_allclose(
        features(RICH, weights=counts * 1.0), features(RICH, repeated, TABLE), atol=1e-12
    )


@pytest.mark.parametrize("place", [0, 1])
def test_slopes_match_finite_differences(place):
    columns = learn(RICH, TABLE)
    X, coding = columns.read(TABLE), columns.coding
    step = 1e-6 * (np.arange(X.shape[1]) == place)
    expected = (coding.features(X + step) - coding.features(X - step)) / 2e-6
    used, slopes = coding.slopes(X, place)
    assert_allclose(slopes, expected[:, used], atol=1e-6)
    assert not np.delete(expected, used, axis=1).any()


def test_offsets_add_up_and_names_may_be_quoted():
    table = TABLE.rename(columns={"x": "dose (mg)"})
    columns = learn("y ~ `dose (mg)` + offset(log(z)) + offset(k)", table)
    assert columns.coding.names == ["dose (mg)"]
    assert_allclose(columns.offsets(columns.read(table)), np.log(table.z) + table.k)


def test_a_long_sum_is_not_deep():
    X = rng.normal(size=(2, 1500))
    assert_array_equal(features(" + ".join(f"x{j}" for j in range(1500)), X), X)


def test_left_sides():
    assert read_response("~ x", TABLE) is None
    assert_array_equal(read_response("a ~ x", TABLE), TABLE.a)
    assert_array_equal(read_response("a['q'] ~ x", TABLE), TABLE.a == "q")
    assert_array_equal(read_response("k[5] ~ x", TABLE), TABLE.k == 5)
    for text in ("cbind(y, k - y) ~ x", "p(y, k) ~ x"):
        counts = read_response(text, TABLE)
        assert_array_equal([counts.successes, counts.failures], [TABLE.y, TABLE.k - TABLE.y])


def test_group_terms():
    columns = learn("y ~ z + (1 + x | k) + (1 | a/b)", TABLE)
    assert columns.coding.names == ["z"]
    assert [(group.name, group.term_names) for group in columns.groups] == [
        ("k", ["intercept", "x"]),
        ("a", ["intercept"]),
        ("a:b", ["intercept"]),
    ]
    by_k, by_a, by_both = columns.groups
    assert by_both.level_names == ["p:u", "p:v", "q:u", "q:v", "r:u", "r:v"]
    X = columns.read(pd.DataFrame({"x": [7, 8], "z": 0, "k": [5.0, 3], "a": "q", "b": ["w", "v"]}))
    assert [g.codes(X).tolist() for g in (by_k, by_a, by_both)] == [[2, -1], [1, 1], [-1, 3]]
    assert_array_equal(by_k.matrix(X), [[1, 7], [1, 8]])


def test_groups_alone():
    columns = learn("y ~ (1 | b)", TABLE)
    X = columns.read(TABLE)
    assert_array_equal(columns.groups[0].codes(X), TABLE.b == "v")
    assert_array_equal(columns.groups[0].matrix(X), np.ones((90, 1)))


def test_a_double_bar_makes_each_term_a_block_of_its_own():
    apart = learn("y ~ (1 | a) + (0 + x | a) + (0 + z | a)", TABLE).groups
    assert learn("y ~ (1 + x + z || a)", TABLE).groups == apart
    assert learn("y ~ (0 + x || a)", TABLE).groups[0].term_names == ["x"]


def group_codes(trained, new):
    columns = learn("~ x + (1 | g)", pd.DataFrame({"x": 1.0, "g": trained}))
    table = new if hasattr(new, "columns") else pd.DataFrame({"x": 1.0, "g": new})
    return columns.groups[0].codes(columns.read(table)).tolist()


@pytest.mark.parametrize("slip", ["black", "Black ", "Bla ck", "Black.", "Bl-ack"])
def test_a_group_that_is_another_but_for_its_spelling_is_refused(slip):
    with pytest.raises(ValueError, match=f"'{slip}' differs from 'Black' only in case"):
        group_codes(["Black", "White"], ["White", slip])
    with pytest.raises(ValueError, match="only in case, spaces, punctuation"):
        group_codes(["Black", "White", slip], ["White"])


def test_codes_that_only_look_alike_are_different_groups():
    codes = ["-1", "1", "1.1", "1.10", "1.11", "11", "11.1", "A", "A+", "A-"]
    assert group_codes(codes, [*codes, ".1", "B"]) == [*range(10), -1, -1]


def test_a_blank_group_is_refused():
    for trained, new in [(["a", " "], ["a"]), (["a", "b"], ["a", ""])]:
        with pytest.raises(ValueError, match="row 1 is blank"):
            group_codes(trained, new)


@pytest.mark.filterwarnings("error")
def test_a_group_is_known_whatever_type_holds_it():
    assert group_codes([3, 10], ["10", "3", "4"]) == [1, 0, -1]
    assert group_codes(["0.5", "1.0"], [1.0, 0.5, 2.0]) == [1, 0, -1]
    assert group_codes(["3", "10"], [3, 10.0, 4]) == [1, 0, -1]
    days = [date(2024, 1, 2), date(2024, 1, 1), date(2024, 1, 3)]
    forms = [days, pd.to_datetime(days), [str(day) for day in days]]
    tables = [kind({"x": [1.0] * 3, "g": days}) for kind in (pa.table, pl.DataFrame)]
    for trained, new in product(forms, forms + tables):
        assert group_codes(trained[:2], new) == [1, 0, -1]
