import ctypes
import io
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import bayeslin as bl
from bayeslin.cli import main, predictions
from bayeslin.cli.sources import load_source
from bayeslin.report.answer import Answer
from bayeslin.tables.labelled import TableReader
from tests.pages import skip_figures, skip_rendering

ROOT = Path(__file__).parents[2]
ROWS = np.arange(24)
TRIAL = pd.DataFrame(
    {
        "dose": np.round(np.sin(ROWS) + ROWS % 2, 2),
        "ward": np.array(["north", "south", "7"])[ROWS % 3],
        "outcome": np.where(ROWS % 2 ^ (ROWS % 7 == 0), "=1+1", "well"),
    }
)
X, Y = TRIAL[["dose", "ward"]], TRIAL["outcome"]
WORKED = '''\
"""Frost & <b>rubber</b>."""
import bayeslin as bl

def data():
    print("reading")
    return bl.datasets.load("challenger")

def test_data():
    X, y = data()
    return X[:5], y[:5]

def classifier():
    return bl.ProbitRegression()
'''


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TRIAL.to_csv("trial.csv", index=False)
    Path("frost.py").write_text(WORKED)
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        try:
            found = main(line.split())
        except SystemExit as stop:
            found = stop.code
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture(scope="module")
def first_fit(tmp_path_factory):
    table, saved = (tmp_path_factory.mktemp("first") / name for name in ("trial.csv", "fit.bl"))
    TRIAL.to_csv(table, index=False)
    assert main(["fit", str(table), "--target", "Outcome", "--save", str(saved)]) == 0
    return saved


@pytest.fixture
def saved(first_fit):
    shutil.copy(first_fit, "fit.bl")


def probabilities(text):
    return pd.read_csv(io.StringIO(text)).iloc[:, 2:].to_numpy()


def test_fit_prints_the_textbook_estimates(run):
    out, err = run("fit challenger --inference mle")
    assert "15.04" in out
    assert "-0.2322" in out
    assert " s." in err


@pytest.mark.parametrize(
    ("model", "estimator"),
    [
        ("logistic", bl.LogisticRegression()),
        ("probit", bl.ProbitRegression()),
        ("gaussian", bl.GaussianClassifier()),
        ("quadratic", bl.GaussianClassifier(covariance="separate")),
        ("naive-bayes", bl.NaiveBayes()),
    ],
)
def test_fit_then_predict_equals_the_library(run, model, estimator):
    run(f"fit trial.csv --target outcome --features dose --model {model} --save fit.bl")
    expected = estimator.fit(X[["dose"]], Y).predict_proba(X[["dose"]])
    np.testing.assert_allclose(probabilities(run("predict fit.bl trial.csv").out), expected, 1e-12)


def test_predict_reads_a_table_as_the_fit_did_and_keeps_its_order(run, saved):
    Path("new.csv").write_text("WARD;Dose\n7;2,5\n7;-1\n")
    Path("cased.csv").write_text("dose,ward,outcome\n1,North,\n")
    expected = (
        bl.LogisticRegression()
        .fit(X, Y)
        .predict_proba(pd.DataFrame({"dose": [2.5, -1, 1], "ward": ["7", "7", "north"]}))
    )
    np.testing.assert_allclose(probabilities(run("predict fit.bl new.csv").out), expected[:2])
    out, err = run("predict fit.bl cased.csv --merge-case")
    np.testing.assert_allclose(probabilities(out), expected[2:])
    assert err.startswith("bayeslin: warning: cased.csv")
    assert err.count("\n") == 1


def test_only_naive_bayes_predicts_rows_with_missing_features(run, saved):
    Path("gaps.csv").write_text("dose,ward\n,north\n1,south\n")
    assert "--drop-missing" in run("predict fit.bl gaps.csv", 1).err
    assert run("predict fit.bl gaps.csv --drop-missing").out.splitlines()[1].startswith("3,")
    run("fit trial.csv --target outcome --model naive-bayes --save nb.bl")
    expected = bl.NaiveBayes().fit(X[["ward"]], Y).predict_proba(X[["ward"]][:1])
    np.testing.assert_allclose(probabilities(run("predict nb.bl gaps.csv").out)[:1], expected)


def test_predict_takes_a_pipeline_that_has_no_probabilities(run):
    parts = bl.GaussianBasis(centres=3), bl.LeastSquaresClassifier()
    fitted = make_pipeline(*parts).fit(X[["dose"]], ROWS % 2 - 1)
    bl.save(fitted, "pipeline.bl")
    table = pd.read_csv(io.StringIO(run("predict pipeline.bl trial.csv").out))
    assert table.to_dict("list") == {
        "row": list(ROWS + 2),
        "predicted": list(fitted.predict(X[["dose"]])),
    }


def test_a_label_never_becomes_a_formula(run, saved):
    for suffix in ("csv", "tsv", "xlsx", "parquet"):
        run(f"predict fit.bl trial.csv --out p.{suffix}")
    labels = bl.load("fit.bl").predict(X).tolist()
    quoted = [label.replace("=", "'=") for label in labels]
    assert set(labels) == {"=1+1", "well"}
    assert pd.read_csv("p.csv")["predicted"].tolist() == quoted
    assert pd.read_csv("p.tsv", sep="\t")["predicted"].tolist() == quoted
    assert pd.read_parquet("p.parquet")["predicted"].tolist() == labels
    cells = openpyxl.load_workbook("p.xlsx").active["B"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(label, "s") for label in labels]


@pytest.mark.slow
def test_report_writes_a_page_and_prints_the_verdicts(run, monkeypatch):
    skip_rendering(monkeypatch)
    TRIAL.assign(ward=ROWS % 5).to_csv("trial.csv", index=False)
    out, _ = run("report trial.csv --target outcome --test trial.csv")
    assert all(method in out.lower() for method in ("laplace", "mle", "ep", "variational"))
    assert out.endswith("\nThe report is in trial.html.\n")
    assert "What to do" in out
    assert len(out.splitlines()) < 30
    assert "'magic'" in run("report trial.csv --target outcome --methods magic", 1).err
    assert "like=(X, y)" in Path("trial.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_quick_report_of_a_worked_model_writes_a_page_only_if_asked(run, folder, monkeypatch):
    skip_figures(monkeypatch)
    out, err = run("report frost.py --quick")
    assert ("reading" in out, "reading" in err) == (False, True)
    assert not list(folder.glob("*.html"))
    assert (
        run("report frost.py --quick --out page.html").out.splitlines()[:-1]
        == (out.splitlines()[:-1])
    )
    assert "Frost &amp; &lt;b&gt;rubber" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("source", "options", "test"),
    [
        ("iris", {"features": ["Petal_Width (cm)"]}, None),
        ("penguins", {"features": ["C(body_mass_g)"]}, None),
        ("penguins", {"formula": "~ Body_Mass_g + .", "ignore": ["bill_depth_mm"]}, None),
        ("frost.py", {}, None),
        ("challenger", {"target": "y"}, "flights.csv"),
        ("it's $5.csv", {"target": "outcome", "sep": ";"}, "it's $5.csv"),
    ],
)
def test_the_code_in_a_report_defines_the_same_data(source, options, test):
    TRIAL.to_csv("it's $5.csv", sep=";", index=False)
    Path("flights.csv").write_text("temperature,y\n31,damaged\n")
    loaded = load_source(source, None, TableReader(**options), test and Path(test))
    assert "bayeslin." not in loaded.code
    exec(loaded.code, defined := {"bl": bl})
    for name in ("X", "y") if loaded.X_test is None else ("X", "y", "X_test", "y_test"):
        assert defined[name].equals(getattr(loaded, name))


MISTAKES = {
    "report wbdc": "no file wbdc.*'wdbc'",
    "report wdbc --out nowhere/page.html": "no folder nowhere",
    "report wdbc --methods magic": "'magic'.*'laplace'",
    "report wdbc --quick --test trial.csv": "--quick",
    "report trial.csv --target outcome --out trial.csv": "also the input",
    "fit trial.csv": "--target.*'dose', 'ward', 'outcome'",
    "fit trial.csv --target outcome --model gaussian": "categories: 'ward'",
    "fit iris --target species": "does not take --target",
    "fit iris --inference exact": "no inference='exact'",
    "report iris --model gaussian --prior weak": "--prior is for.*not GaussianClassifier",
    "fit iris --save .": "folder",
    "fit frost.py --model probit": "its own model",
    "fit broken.py": "broken.py, line 5: NameError",
    "fit empty.py": "no function 'data', 'classifier'",
    "predict trial.csv trial.csv": "not a file that bayeslin saved",
    "predict fit.bl absent.csv": "no file absent.csv",
    "predict fit.bl trial.csv --out p.doc": "p.doc.*'.xlsx'",
    "predict fit.bl trial.csv --sep ;": "no column 'dose', 'ward'",
    "predict fit.bl trial.csv --keep-case --merge-case": "not both",
    "fit iris --save trial.csv": "not a file that bayeslin saved",
    "fit trial.csv --target outcome --ignore outcome": "needs 'outcome'",
    "report iris --out trial.csv": "not a page that bayeslin wrote",
    "lesson --out nowhere/page.html": "no folder nowhere",
}


@pytest.mark.slow
@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_gets_one_line_and_writes_nothing(run, saved, folder, line):
    Path("broken.py").write_text(WORKED.replace("print", "prnt"))
    Path("empty.py").touch()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    out, err = run(line, 1)
    assert out == ""
    assert re.match(f"bayeslin: error: .*{MISTAKES[line]}", err.splitlines()[-1])
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "line", ["", "fit iris --seed -1", "fit iris --model tree", "fit x --sep ab"]
)
def test_a_bad_argument_gets_one_line(run, line):
    assert run(line, 2).err.count("\n") == 1


def test_ctrl_c_gets_one_line_and_leaves_no_file(run, saved, folder, monkeypatch):
    def interrupted(table, stream):
        stream.write(b"row,")
        raise KeyboardInterrupt

    monkeypatch.setitem(predictions._WRITERS, ".csv", interrupted)
    before = set(folder.iterdir())
    assert run("predict fit.bl trial.csv --out p.csv", 130) == ("", "bayeslin: interrupted.\n")
    assert set(folder.iterdir()) == before


@pytest.mark.slow
def test_ctrl_c_inside_a_callback_from_c_still_stops_the_command(run, monkeypatch):
    def press():
        raise KeyboardInterrupt

    def compile_slowly(arguments):
        ctypes.CFUNCTYPE(None)(press)()
        for _ in range(500):
            time.sleep(0.01)

    monkeypatch.setattr("bayeslin.cli.actions.fit", compile_slowly)
    assert run("fit iris", 130).err == "bayeslin: interrupted.\n"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bayeslin", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "predict" in done.stdout
    assert "bayeslin.cli" in done.stderr
    assert "numpy" not in done.stderr


def test_fit_names_the_class_that_it_models(run):
    assert "models the probability of 'damaged'" in run("fit challenger").out


def test_fit_shows_the_worst_shift_and_the_option_that_mends_it(run):
    out, err = run("fit wine --inference laplace --prior weak --save weak.bl")
    fitted = bl.load("weak.bl")
    assert fitted.prior == "weak"
    assert f"mean: {abs(fitted.estimated_shift_).max():.2f} sds, for " in out
    assert re.search("Use --inference auto, or a narrower prior.$", err, re.MULTILINE)
    assert "shift" not in run("fit challenger --inference ep").out


@pytest.mark.slow
def test_report_takes_a_prior(run, monkeypatch):
    skip_figures(monkeypatch)
    data = bl.datasets.load("challenger")
    fitted = bl.ProbitRegression(prior="evidence", random_state=0).fit(*data)
    out = run("report frost.py --quick --prior evidence --out page.html").out
    assert out.startswith(Answer(bl.check(fitted, *data, random_state=0)).as_summary())
    assert "which the evidence chose" in Path("page.html").read_text(encoding="utf-8")


def test_a_compressed_table_with_no_header_and_its_own_marks(run):
    marked = pd.concat([TRIAL, TRIAL[:1].assign(dose=-99)]).replace("north", "NA")
    marked.to_csv("bare.csv.gz", header=False, index=False)
    options = "--no-header --na=-99,. --drop-missing"
    assert "on bare: 24 rows" in run(f"fit bare.csv.gz --target x2 {options} --save fit.bl").out
    renamed = X.replace("north", "NA")
    expected = bl.LogisticRegression().fit(renamed, Y).predict_proba(renamed)
    found = probabilities(run(f"predict fit.bl bare.csv.gz {options}").out)
    np.testing.assert_allclose(found, expected)
    code = load_source("bare.csv.gz", None, TableReader(target="x2", header=False, na=[])).code
    assert "header=False" in code
    assert "na=[]" in code
    assert "does not take --no-header" in run("fit iris --no-header", 1).err


@pytest.mark.parametrize(
    ("line", "status"), [("fit σ.csv --target outcome --save σ.bl", 0), ("fit σ.csv --target β", 1)]
)
def test_printing_survives_a_cp1252_stream(monkeypatch, line, status):
    TRIAL.rename(columns={"dose": "σ"}).to_csv("σ.csv", index=False)
    out, err = (io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True) for _ in range(2))
    monkeypatch.setattr(sys, "stdout", out)
    monkeypatch.setattr(sys, "stderr", err)
    assert main(line.split()) == status
    assert ("σ" in out.buffer.getvalue().decode()) == (status == 0)
    assert rb"\u03c3" in err.buffer.getvalue()
