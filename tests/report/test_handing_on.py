"""What a reader who has only the page must be told: reasons, omissions, rows and names."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.cli import main
from bayeslin.inference.agreement.verdicts import Tolerances
from bayeslin.report import document, effects
from bayeslin.report.answer import Answer
from bayeslin.report.tables import worst_rows_table
from tests.pages import skip_figures
from tests.resampled import compare, simulated

pytestmark = pytest.mark.slow
LONG = "blood pressure taken at the clinic in the {} while seated, after five minutes of rest"


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """A file whose rows 4 and 7 each lack a dose, and what is read of it."""
    X, y = simulated(40, [1.5, 0.5])
    table = pd.DataFrame(X, columns=[LONG.format("MORNING"), LONG.format("EVENING")])
    table = table.assign(ward=["north", "east"] * 20, id=np.arange(40) + 100)
    table.iloc[[2, 5], 0] = np.nan
    path = tmp_path_factory.mktemp("trial") / "trial.csv"
    table.assign(outcome=np.where(y, "well", "ill")).to_csv(path, index=False)
    with pytest.warns(UserWarning, match="first in row 4|identifier"):
        return path, *bl.datasets.read(path, target="outcome", drop_missing=True)


@pytest.fixture(scope="module")
def compared(trial):
    return compare(
        bl.LogisticRegression(inference="laplace"), *trial[1:], methods=["laplace", "ep"]
    )


@pytest.fixture
def words_of(monkeypatch):
    skip_figures(monkeypatch)
    monkeypatch.setattr(document, "effect_blocks", lambda _: [])
    return lambda result: html.unescape(document.report_page(result, None, None, None))


def test_both_kinds_of_page_say_what_was_done_to_the_data(trial, compared, words_of):
    _, X, y = trial
    for result in (
        compared,
        bl.check(bl.LogisticRegression(inference="laplace").fit(X, y), X, y, random_state=0),
    ):
        page = words_of(result)
        assert "The probability modelled is that of “well”" in page
        assert "set against “east” for “ward”" in page
        assert "2 of the 40 in trial.csv, for missing values: rows 4, 7" in page
        assert "<dt>Columns left out</dt><dd>'id' of trial.csv" in page


def test_a_formulas_baseline_is_the_one_it_chose(trial):
    fit = bl.LogisticRegression(formula="C(ward, ref='north')", inference="laplace").fit(*trial[1:])
    result = bl.check(fit, *trial[1:], random_state=0)
    assert "“north” for “ward”" in result.subject.statements["Baselines"]


def test_a_report_and_predict_give_a_row_the_number_of_its_line(trial, compared, tmp_path):
    path, saved, out = trial[0], tmp_path / "fit.bayeslin", tmp_path / "out.csv"
    bl.save(compared.fits["laplace"], saved)
    command = f"predict {saved} {path} --drop-missing --keep id --out {out}".split()
    assert main(command) == 0
    predicted, lines = pd.read_csv(out, index_col="row"), path.read_text().splitlines()
    table = worst_rows_table(compared.trial().featured[0])
    for row in table.rows:
        found = predicted.loc[int(row[0])]
        assert f",{found['id']}," in lines[int(row[0]) - 1]
        integral = float(row[table.columns.index("integral")])
        assert integral == pytest.approx(found["p(well)"], abs=6e-4)


@pytest.mark.parametrize(
    ("model", "cell"),
    [
        (bl.LogisticRegression(), np.nan),
        (bl.LogisticRegression(formula="log(x)"), 0.0),
        (bl.NaiveBayes(family="gamma"), -1.0),
    ],
)
def test_a_fits_errors_name_a_row_by_its_label(model, cell):
    X = pd.DataFrame({"x": [1.0, 2.0, cell, 4.0]}, index=[2, 3, 9, 10])
    with pytest.raises(ValueError, match=r"row 9\b"):
        model.fit(X, [0, 0, 1, 1])


@pytest.mark.parametrize("pair", [("laplace", "plugin"), ("ep", "integral")])
def test_an_inconclusive_verdict_in_any_table_has_its_reason(compared, words_of, pair):
    gap = compared.predictions.loc[pair, "max_gap"]
    result = replace(compared, tolerances=Tolerances(probability=gap))
    assert result.verdict("probabilities", *pair) == "inconclusive"
    page = words_of(result)
    explained = {
        (question, record.phrase)
        for questions, fits in re.findall(r"Why ([a-z, ]+) are inconclusive for ([^.]+)\.", page)
        for question in result.questions()
        for record in result.records.values()
        if question in questions and record.phrase in fits
    }
    for label, predictive in result.predictions.index:
        for question in result.questions(label):
            if result.verdict(question, label, predictive) == "inconclusive":
                assert (question, result.records[label].phrase) in explained
    answer = Answer(result)
    assert ("inconclusive" in answer.table.as_text()) == ("Monte Carlo" in answer.doubt)


def test_names_that_differ_in_the_middle_differ_in_every_plot(compared):
    forest = [text.get_text() for text in compared.plot_forest().axes[0].get_yticklabels()]
    marginals = [ax.get_xlabel() for ax in compared.plot_marginals().axes]
    for labels in forest, marginals:
        assert re.findall("MORNING|EVENING", " ".join(labels)) == ["MORNING", "EVENING"]


def test_no_methods_markers_share_a_panel_with_anothers(compared):
    for ax, label in zip(compared.plot_parameter_gaps().axes, ["laplace", "ep"], strict=True):
        (markers,) = (line for line in ax.lines if line.get_linestyle() == "None")
        expected = compared.coefficients.loc[label, ["shift", "sd_ratio"]]
        np.testing.assert_array_equal(markers.get_xydata(), expected)


def test_methods_whose_labels_differ_in_the_middle_differ_in_a_legend(trial):
    methods = {LONG.format("MORNING"): "laplace", LONG.format("EVENING"): "ep"}
    result = compare(bl.LogisticRegression(inference="laplace"), *trial[1:], methods=methods)
    legend = " ".join(text.get_text() for text in result.plot_forest().legends[0].get_texts())
    assert re.findall("MORNING|EVENING", legend) == ["MORNING", "EVENING"]


@pytest.mark.parametrize("formula", ["cbind(dead, n - dead) ~ dose", "died['yes'] ~ I(dose > 3)"])
def test_a_page_never_names_a_row_by_its_index_label(formula, words_of):
    table = pd.DataFrame({"dose": range(1, 7), "dead": [2, 4, 9, 11, 15, 18], "n": 20})
    table = table.assign(died=["no", "yes", "no", "yes", "yes", "no"])
    table.index = [f"Ann Example {letter}" for letter in "abcdef"]
    y = None if "cbind" in formula else table["died"]
    result = compare(bl.LogisticRegression(formula=formula), table, y, methods=["laplace"])
    assert "Ann Example" not in words_of(result)
    table = worst_rows_table(result.trial().featured[0])
    assert sorted(row[0] for row in table.rows) == list("012345")
    assert list(effects.effect_blocks(result))
