"""Mistaken, oversized and altered formulas are refused, with the cause."""

import json
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

from bayeslin.classifiers.outcomes import read_response
from bayeslin.storage import codec, migrations
from tests.tables.recipes import learn

TABLE = pd.DataFrame(
    {"y": [0, 1, 3, 1], "age": [0.0, 2, 3, 5], "n": 2, "race": list("abab"), "home town": 1.0}
)


def fit(text, table=TABLE):
    read_response(text, table)
    return learn(text, table).read(table)


@pytest.mark.parametrize(
    ("text", "problem", "marked"),
    [
        ("y ~ n + agee", "Did you mean 'age'", "agee"),
        ("Y ~ age", "Did you mean 'y'", "Y ~"),
        ("y ~ . - rase", "Did you mean 'race'", "rase"),
        ("y ~ hometown", "back-quotes", "hometown"),
        ("y ~ home town", "back-quotes", "town"),
        ("y ~ np.log(age)", "Did you mean log", "np.log"),
        ("y ~ as.factor(race)", "Did you mean factor", "as.factor"),
        ("y ~ np.log10(age)", "Did you mean log10", "np.log10"),
        ("y ~ log1(age)", "no function 'log1'. It has", "log1"),
        ("y ~ age - offset(n)", "offset(-x)", "- offset"),
        ("y ~ age > 2", "inside I()", "> 2"),
        ("y ~ I(0 < age < 1)", "do not chain", "< 1"),
        ("y ~ I(race == 'c')", "'a', 'b'", "'c'"),
        ("y ~ I(race < 'b')", "holds categories", "race"),
        ("y ~ ns(age, degree=2)", "ns takes", "degree"),
        ("y ~ log(age + I(n)", "never closed", "(age"),
        ("y ~ age) + n", "no opening", ") + n"),
        ("y ~ `age + n", "never closed", "`age"),
        ("y ~ age +", "ends", ""),
        ("y ~ age ~ n", "unexpected", "~ n"),
        ("y ~ 1 | race", "in brackets", "| race"),
        ("y ~ age**2", "I(age**2)", "**2"),
        ("y ~ 2 * age", "not a term", "2 *"),
        ("y ~ log(race)", "holds categories", "race"),
        ("y ~ log(age, 2)", "log takes x", "2)"),
        ("y ~ bs(age, dof=4)", "bs takes", "dof"),
        ("y ~ bs(age, df=1e9)", "whole number", "1e9"),
        ("y ~ poly(age, 4)", "5 distinct", "poly"),
        ("y ~ C(race, ref='c')", "'a', 'b'", "'c'"),
        ("y ~ age:offset(n)", "only be added", "offset"),
        ("y ~ (1 | log(n))", "After |", "| log"),
        ("y ~ age + y", "both sides", "y"),
        ("race['c'] ~ age", "no label 'c'", "race"),
        ("log(y) ~ age", "left side", "log"),
        ("y ~ __import__('os')", "no function", "__import__"),
        ("y ~ I(age.sum())", "no function", "age.sum"),
        ("y ~ I(age.__class__)", "no column", "age.__"),
        ("y ~ bs(age, df=print(1))", "number is needed", "print"),
        ("cbind(y, open('f')) ~ age", "no function", "open"),
        ("y ~ log(age)(n)", "missing after", "log"),
        ("y ~ {age}", "cannot hold", "{"),
    ],
)
def test_a_mistake_is_pointed_at(text, problem, marked):
    with pytest.raises(ValueError, match=re.escape(problem)) as refusal:
        fit(text)
    *_, line, caret = str(refusal.value).split("\n")
    assert line.strip() == text
    assert line[caret.index("^") :].startswith(marked)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("y ~ log(age)", r"log\(age\) has no finite value in row 0"),
        ("y ~ I(log(age - 1) > 0)", "no finite value in row 0"),
        ("y ~ offset(1 / age)", "offset has no finite value in row 0"),
        ("p(y, n) ~ age", "Row 2 has more successes than trials.* 3 out of 2"),
        ("cbind(y / 2, n) ~ age", "row 1 is 0.5"),
        ("y ~ " + "age + " * 4000 + "n", "limit is 20,000"),
        ("y ~ " + "(" * 500 + "age" + ")" * 500, "nested"),
        ("y ~ " + "-" * 5000 + "age", "nested"),
        ("y ~ " + "n:" * 5000 + "age", "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_rows_and_oversized_text(text, problem):
    with pytest.raises(ValueError, match=problem):
        fit(text)


def test_too_many_weights_are_refused_before_they_are_built():
    with pytest.raises(ValueError, match="too many terms"):
        learn(".**5", np.ones((2, 300)))
    with pytest.raises(ValueError, match="1,000,000,000 weights"):
        learn("C(x0):C(x1):C(x2)", np.arange(3000).reshape(1000, 3))


def test_new_rows_outside_what_was_learned():
    with pytest.raises(ValueError, match="unseen in training, first in row 0"):
        learn("age + C(age):n", TABLE).read(TABLE.assign(age=4))
    with pytest.warns(UserWarning, match="from 0 to 5, but row 0 has 9"):
        learn("bs(age)", TABLE).read(TABLE.assign(age=9))


def test_a_saved_formula_is_data():
    learned = learn(
        "y ~ bs(age) + poly(age, 2):race + exp(n) + ns(age, df=2) + I(age > 2) + (1 | n)", TABLE
    )
    saved = json.dumps(codec.encode(learned, id))
    decode = partial(codec.decode, array=[].__getitem__, version=migrations.current_version())
    assert decode(json.loads(saved)) == learned
    with pytest.raises(ValueError, match="cannot compute 'eval'"):
        decode(json.loads(saved.replace('"exp"', '"eval"'))).read(TABLE)
