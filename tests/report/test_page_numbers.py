"""The odds ratios, effects and risks on a page are those that the fits themselves give."""

import re
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslin as bl
from bayeslin.report import effects
from bayeslin.report.answer import Answer
from bayeslin.report.tables import ReportTable
from tests import resampled

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "dollars": RNG.normal(50_000, 21_000, 240),
        "age": RNG.normal(size=240),
        "treated": RNG.integers(2, size=240),
        "patient": np.arange(240) // 6,
    }
)
SCORES = TABLE.dollars / 2e4 - 5 + TABLE.treated + RNG.normal(0, 2, 40)[TABLE.patient]
TABLE["ill"] = np.where(RNG.random(240) < expit(SCORES), "yes", "no")
TABLE["grade"] = np.array(["a", "b", "c"])[np.digitize(SCORES + RNG.logistic(size=240), [-3, -1])]
FORMULAS = {
    "plain": "ill ~ dollars + treated",
    "interaction": "ill ~ dollars + age * treated",
    "groups": "ill ~ dollars + treated + (1 | patient)",
    "softmax": "grade ~ dollars + treated",
}


@pytest.fixture(scope="module", params=FORMULAS)
def page(request):
    """The fit, its page's tables by the first word of their captions, and its risk curves."""
    model = bl.LogisticRegression(formula=FORMULAS[request.param], inference="laplace")
    loose = dict.fromkeys(["shift", "sd_ratio", "interval", "probability", "flipped"], 9)
    result = bl.check(model.fit(TABLE), TABLE, tolerances=loose, random_state=0)
    with mock.patch.object(effects, "picture", lambda figure, *_: figure):
        *blocks, figure = effects.effect_blocks(result)
    return model, {b.caption.split()[0]: b for b in blocks if isinstance(b, ReportTable)}, figure


def numbers(cell):
    return [float(n.replace(",", "")) for n in re.split(r" \(| to ", cell.rstrip(")"))]


def test_effects_are_the_fits_own(page):
    fit, tables, _ = page
    own = fit.effects(TABLE)
    assert len(tables["Effects"].rows) == len(own)
    for *name, _, cell in tables["Effects"].rows:
        row = own.loc[tuple(name) if len(name) > 1 else name[0]]
        assert numbers(cell) == pytest.approx([*row[["mean", "lower", "upper"]]], abs=row.sd / 4)
    assert ("“yes”" if len(fit.classes_) == 2 else "each class") in tables["Effects"].caption


def test_odds_ratios_are_per_a_round_step_and_never_of_a_term_in_an_interaction(page):
    fit, tables, _ = page
    own, steps = fit.odds_ratios(), {}
    for name, per, _, cell in tables["Odds"].rows:
        steps[name.split(": ")[-1]] = step = float(per.replace(",", ""))
        expected = own.loc[name, ["median", "lower", "upper"]] ** step
        assert numbers(cell) == pytest.approx([*expected], rel=0.006)
    assert steps == {"dollars": 20_000} | ({} if "*" in fit.formula else {"treated": 1})


def test_a_column_that_follows_a_smooth_keeps_its_odds_ratio():
    fit = bl.LogisticRegression(formula="ill ~ s(dollars, k=4) + treated", inference="laplace")
    predictor = fit.fit(TABLE).__bayeslin_fit__().predictor
    record = mock.Mock(predictor=predictor, title="Laplace")
    design = predictor.design
    steps = effects._round_steps(design, design.columns.read(TABLE), np.ones(len(TABLE)))
    *_, table = effects._odds_ratios(predictor, [record], steps)
    ((name, per, cell),) = table.rows
    assert (name, per) == ("treated", "1")
    assert numbers(cell) == pytest.approx([*fit.odds_ratios().loc[name][:3]], rel=0.006)


def test_a_risk_curve_is_the_average_prediction(page):
    fit, _, figure = page
    (ax,) = (ax for ax in figure.axes if ax.get_xlabel() == "dollars")
    k = fit.classes_.tolist().index(ax.get_ylabel()[2:-1])
    x, drawn = ax.lines[1].get_data()
    averages = [fit.predict_proba(TABLE.assign(dollars=v))[:, k].mean() for v in x[::6]]
    assert drawn[::6] == pytest.approx(averages, abs=0.02)


def test_tables_of_effects_hold_the_reference_and_the_two_fits_that_matter():
    X, y = bl.datasets.load("challenger")
    result = resampled.compare(
        bl.LogisticRegression(), X, y, methods="all", reference=bl.NUTS(draws=5000)
    )
    result = resampled.changed(result, {"seconds": 60.0})
    tables = [b for b in effects.effect_blocks(result) if isinstance(b, ReportTable)]
    assert [table.columns[table.labels :] for table in tables] == [
        ["NUTS", "Laplace", "skew EP"]
    ] * 2


def test_counts_are_called_trials_and_a_baseline_keeps_its_spelling():
    herds = pd.DataFrame({"ill": [2, 3, 1, 5, 0, 4], "size": 10, "period": [1, 2, 3] * 2})
    model = bl.LogisticRegression(formula="cbind(ill, size - ill) ~ C(period)")
    result = resampled.compare(model, herds, None)
    assert "of 60 training trials" in Answer(result).verdicts["decisions"][0].text
    assert "“1” for “period”" in result.subject.statements["Baselines"]


def test_a_model_with_no_column_has_a_page_without_effects():
    fit = bl.LogisticRegression(formula="ill ~ 1").fit(TABLE)
    assert list(effects.effect_blocks(bl.check(fit, TABLE, random_state=0))) == []


@pytest.mark.parametrize(("dtype", "ends"), [("bool", [0, 1]), ("int8", [-100, 100])])
def test_a_table_of_narrow_numbers_has_the_page_of_its_floats(dtype, ends):
    floats = pd.DataFrame(np.random.default_rng(0).choice(ends, (len(TABLE), 2)), dtype=float)

    def tables(X):
        fit = bl.LogisticRegression(inference="laplace").fit(X, TABLE.ill)
        blocks = effects.effect_blocks(bl.check(fit, X, TABLE.ill, random_state=0))
        return [block.rows for block in blocks if isinstance(block, ReportTable)]

    found = tables(floats.astype(dtype))
    assert len(found) == 2
    assert found == tables(floats)
