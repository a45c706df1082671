"""The command's --formula, --weights, --positive, --missing, --keep and --intervals."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import bayeslin as bl
from bayeslin.cli import main
from bayeslin.cli.sources import load_source
from bayeslin.comparison.scores import scores
from bayeslin.report.source import reproducing_code
from bayeslin.tables.labelled import TableReader
from tests.classifiers.test_formulas import DOSES, FORMULA, TABLE

PEOPLE = TABLE.assign(id=[f"{k:04}" for k in range(300)], note="=A1")
LONG = pd.concat(
    [
        DOSES.assign(outcome="dead", n=DOSES.dead),
        DOSES.assign(outcome="well", n=DOSES.n - DOSES.dead),
    ]
).drop(columns="dead")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"people": PEOPLE, "doses": DOSES, "long": LONG}.items():
        table.to_csv(f"{name}.csv", index=False)


@pytest.mark.parametrize(
    "source",
    [
        ["doses.csv", "--formula", "cbind(dead, n - dead) ~ dose"],
        ["doses.csv", "--formula", "p(dead, n) ~ ."],
        ["long.csv", "--target", "outcome", "--weights", "n", "--positive", "dead"],
        ["long.csv", "--formula", "outcome['dead'] ~ .", "--weights", "n"],
        ["long.csv", "--formula", "outcome['dead'] ~ . - n", "--weights", "n"],
        [
            "long.csv",
            "--formula",
            "~ dose",
            "--target",
            "outcome",
            "--weights",
            "n",
            "--positive",
            "dead",
        ],
    ],
)
def test_counts_give_the_published_line(source, capsys):
    assert main(["fit", *source, "--inference", "mle", "--save", "fit"]) == 0
    assert_allclose(bl.load("fit").posterior_.mean, [-2.95716, 0.830948], atol=5e-6)
    out, err = capsys.readouterr()
    assert "counted as 120" in out
    assert "overdispersed" not in err


def test_a_fit_with_no_columns_predicts_the_base_rate_for_every_row(capsys):
    source = ["doses.csv", "--formula", "p(dead, n) ~ 1"]
    assert main(["fit", *source, "--inference", "mle", "--save", "fit"]) == 0
    capsys.readouterr()
    assert main(["predict", "fit", "people.csv"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out)).iloc[:, -1]
    assert_allclose(found, np.full(len(PEOPLE), DOSES.dead.sum() / DOSES.n.sum()), rtol=1e-6)


def test_predictions_name_the_chosen_event(capsys):
    flags = ["--target", "outcome", "--weights", "n", "--positive", "dead", "--inference", "mle"]
    assert main(["fit", "long.csv", *flags, "--save", "fit"]) == 0
    assert "probability of 'outcome = dead'" in capsys.readouterr().out
    assert main(["predict", "fit", "doses.csv"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(found["p(outcome = dead)"], expit(-2.95716 + 0.830948 * DOSES.dose), 1e-4)
    assert found.predicted.tolist() == ["outcome != dead"] * 3 + ["outcome = dead"] * 3


def test_a_missing_weight_is_dropped_where_missing_features_are_kept(capsys):
    LONG.assign(n=[np.nan, *LONG.n[1:]]).to_csv("long.csv", index=False)
    flags = ["--target", "outcome", "--weights", "n", "--missing", "indicator", "--drop-missing"]
    assert main(["fit", "long.csv", *flags]) == 0
    assert f"11 rows, counted as {LONG.n[1:].sum()}." in capsys.readouterr().out


@pytest.mark.parametrize("has_weights", [True, False])
def test_a_test_tables_weights_count_as_repeats(has_weights):
    LONG.drop(columns=[] if has_weights else "n").to_csv("test.csv", index=False)
    reader = TableReader(target="outcome", weights="n")
    source = load_source("long.csv", None, reader, Path("test.csv"))
    defined = {"bl": bl}
    exec(source.code, defined)
    assert_allclose(defined.get("test_weight", 1), LONG.n if has_weights else 1)
    assert [*defined["X_test"]] == [*source.X_test] == ["dose"]

    fit = source.estimator.fit(source.X, source.y, source.sample_weight)
    test = {name: getattr(source, name) for name in ("X_test", "y_test", "test_weight")}
    result = bl.check(fit, source.X, source.y, sample_weight=source.sample_weight, **test)
    repeated = LONG.iloc[np.arange(len(LONG)).repeat(LONG.n if has_weights else 1)]
    record = result.trial().record
    accuracy = scores(result)[record, record.predictive].accuracy
    assert accuracy == pytest.approx(fit.score(repeated[["dose"]], repeated.outcome))
    assert ("test_weight=test_weight" in reproducing_code(result, source.code)) == has_weights


@pytest.mark.parametrize(
    ("order", "levels"),
    [("02,01", ["02", "01"]), ("True,False", [True, False]), ("3,1,-1", [3, 1, -1])],
)
def test_an_order_names_the_labels_as_the_file_has_them(order, levels):
    LONG.assign(y=np.where(LONG.outcome == "dead", *levels[1::-1])).to_csv("long.csv", index=False)
    flags = ["--formula", "y ~ dose", "--weights", "n", "--model", "ordinal", "--order", order]
    assert main(["fit", "long.csv", *flags, "--inference", "laplace", "--save", "fit"]) == 0
    fit = bl.load("fit")
    assert fit.order_.tolist() == levels
    assert fit.summary().loc["dose", "mean"] > 0


def test_overdispersed_weights_are_warned_of(capsys):
    LONG.assign(n=[2, 15, 3, 18, 6, 17, 18, 5, 17, 2, 14, 3]).to_csv("long.csv", index=False)
    assert main(["fit", "long.csv", "--target", "outcome", "--weights", "n"]) == 0
    assert "overdispersed" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:Column 'age' had no missing")
def test_every_row_is_scored_and_keeps_its_identifier(capsys):
    gappy = PEOPLE.assign(lwt=PEOPLE.lwt.mask(PEOPLE.index % 9 == 0))
    gappy.to_csv("people.csv", index=False)
    new = gappy[:10].assign(age=[np.nan, *gappy.age[1:10]]).drop(columns="low")
    new.to_csv("new.csv", index=False)
    flags = ["--formula", FORMULA, "--missing", "indicator", "--save", "fit"]
    assert main(["fit", "people.csv", *flags]) == 0
    capsys.readouterr()
    assert main(["predict", "fit", "new.csv", "--keep", "id,note", "--intervals"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"id": str})
    assert (found.id.tolist(), found.note[0]) == (new.id.tolist(), "'=A1")
    fit = bl.LogisticRegression(formula=FORMULA, missing="indicator").fit(gappy)
    assert_allclose(found["p(1)"], fit.predict_proba(new)[:, 1], 1e-6)
    assert_allclose(found["upper(1)"], fit.predict_interval(new)[1][:, 1], 1e-6)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--formula", "low ~ agee"], "Did you mean 'age'?\n    low ~ agee\n          ^"),
        (["--formula", "low ~ age", "--target", "low"], "takes no --target"),
        (["--formula", "low ~ age", "--model", "gaussian"], "--formula is for"),
        (["--formula", "low ~ age", "--weights", "note"], "column 'note' has '=A1' in row 2"),
        (["--formula", "p(low, age) ~ lwt", "--weights", "age"], "'age' is part of the outcome"),
        (["--target", "low", "--features", "age", "--positive", "7"], "not among the classes"),
    ],
)
def test_refusals(flags, problem, capsys):
    assert main(["fit", "people.csv", *flags]) == 1
    assert problem in capsys.readouterr().err


def test_a_missing_label_is_not_counted_against_the_event(tmp_path, capsys):
    (tmp_path / "model.py").write_text(
        "from bayeslin import LogisticRegression as classifier\n"
        "def data(): return [[1], [2], [3]], ['dead', None, 'well']"
    )
    assert main(["fit", "model.py", "--positive", "dead"]) == 1
    assert "missing" in capsys.readouterr().err


@pytest.mark.parametrize("weights", [[], ["--weights", "age"]])
def test_an_intercept_alone_takes_a_target(weights):
    flags = ["--target", "low", "--formula", "~1", "--inference", "mle", "--save", "fit.bayeslin"]
    assert main(["fit", "people.csv", *flags, *weights]) == 0
    share = np.average(PEOPLE.low, weights=PEOPLE.age if weights else None)
    assert_allclose(bl.load("fit.bayeslin").predict_proba(PEOPLE)[:, 1], share, 1e-6)


def test_a_files_decimal_labels_are_known_by_their_numbers():
    table = PEOPLE.assign(dose=[0.25, 0.5, 1.0] * 100)
    table.to_csv("trial.csv", float_format="%.2f")
    flags = ["--formula", "low ~ C(dose)", "--inference", "mle", "--save", "fit.bayeslin"]
    assert main(["fit", "trial.csv", *flags]) == 0
    fit, shares = bl.load("fit.bayeslin"), table.groupby("dose").low.mean()
    assert_allclose(fit.predict_proba(table)[:, 1], shares[table.dose], 1e-6)
    found = fit.contrast(table, {"dose": 1}, {"dose": 0.5})
    assert_allclose(found["mean"], shares[1.0] - shares[0.5], 1e-5)
    # These are two labels, so the number names neither.
    fit.fit(table.assign(dose=["1.1", "1.10", "2"] * 100))
    with pytest.raises(ValueError, match="unseen in training"):
        fit.predict(table.assign(dose=1.1))
