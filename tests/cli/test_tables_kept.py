"""Codes stay codes, `predict` reads as `fit` did, and no output destroys what a user had."""

import csv
import io
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import bayeslin as bl
from bayeslin.cli import main

ROWS = np.arange(60)
TABLE = pd.DataFrame({"x": np.sin(ROWS).round(2), "y": (np.sin(ROWS) > np.cos(ROWS * 7)) * 1})
LONG = 202403150000000001 + np.arange(6)
FIT = "--target y --inference laplace --save fit"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        found, printed = main(shlex.split(line)), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


def predicted(run, arguments):
    return pd.read_csv(io.StringIO(run(f"predict fit {arguments}").out))["p(1)"]


def write(table, name):
    writers = {".csv": table.to_csv, ".parquet": table.to_parquet, ".xlsx": table.to_excel}
    writers[Path(name).suffix](name, index=False)


@pytest.fixture(scope="module")
def by_letters():
    table = TABLE.assign(g=np.array(list("abcdef"))[ROWS % 6])
    fit = bl.LogisticRegression(formula="y ~ x + (1 | g)", inference="laplace").fit(table)
    return fit.predict_proba(table)[:, 1]


@pytest.mark.parametrize(
    ("codes", "trained", "new"),
    [
        (LONG, "t.csv", "t.parquet"),
        (LONG, "t.parquet", "t.csv"),
        (["1.1", "1.10", "1.2", "1.20", "2.1", "2.10"], "t.csv", "t.xlsx"),
        (["01", "02", "03", "1", "2", "3"], "t.xlsx", "t.csv"),
        (["1A", "1B", "1-1", "1-11", "11-1", "2A"], "t.csv", "t.csv"),
        (["1", "2", "3", "4", "5", "ICU"], "t.csv", "t.parquet"),
        (pd.date_range("2024-01-01", periods=6), "t.xlsx", "t.csv"),
        (pd.date_range("2024-01-01", periods=6), "t.csv", "t.parquet"),
    ],
)
def test_any_codes_make_the_same_groups_as_letters(run, by_letters, codes, trained, new):
    for name in (trained, new):
        write(TABLE.assign(Ward=np.asarray(codes)[ROWS % 6]), name)
    out, _ = run(f"fit {trained} --formula 'Y ~ X + (1 | ward)' --inference laplace --save fit")
    assert "Groups: 6 of 'ward'." in out
    assert_allclose(predicted(run, new), by_letters, 1e-5)


def test_new_groups_are_counted(run):
    write(TABLE.assign(g=ROWS % 6), "t.csv")
    write(TABLE.assign(g=ROWS % 10), "new.csv")
    run(f"fit t.csv --formula '~ x + (1 | g)' {FIT}")
    assert "4 new groups of 'g', in 24 rows: '6', '7', '8', '9'" in run("predict fit new.csv").err
    assert run("predict fit t.csv").err == ""
    asked = "report t.csv --formula 'y ~ x + (1 | g)' --test new.csv --methods magic"
    assert "4 new groups of 'g', in 24 rows" in run(asked, 1).err


def test_a_known_date_in_another_spelling_is_no_new_group(run):
    write(TABLE.assign(g=pd.date_range("2024-01-01", periods=6)[ROWS % 6]), "t.csv")
    run(f"fit t.csv --formula '~ x + (1 | g)' {FIT}")
    Path("new.csv").write_text("x,g\n1,2024-11-30\n1,02/01/2024\n")
    assert "row 3 of column 'g' is '02/01/2024', but the" in run("predict fit new.csv", 1).err


def test_the_fits_decimal_mark_settles_a_number_in_doubt(run):
    TABLE.assign(x=TABLE.x * 5000.5).to_csv("t.tsv", sep="\t", decimal=",", index=False)
    run(f"fit t.tsv {FIT}")
    large, small = bl.load("fit").predict_proba(pd.DataFrame({"x": [4500, 4.5]}))[:, 1]
    for text, expected in {
        "x\tz\n4.500\ta\n": large,
        "x;z\n4.500;a\n": large,
        "x\n4.500\n": large,
        "x\tz\n4,500\ta\n": small,
        "x,z\n4.500,a\n2.5,a\n": small,
    }.items():
        Path("new.txt").write_text(text)
        assert predicted(run, "new.txt")[0] == pytest.approx(expected)
    Path("new.txt").write_text("x,z\n4.500,a\n")
    assert "--decimal" in run("predict fit new.txt", 1).err


@pytest.mark.parametrize("name", ["new.xlsx", "new.parquet"])
def test_the_fits_decimal_mark_reads_text_in_files_that_hold_numbers_too(run, name):
    TABLE.assign(x=TABLE.x * 999 + 4000).to_csv("a.tsv", sep="\t", decimal=",", index=False)
    run(f"fit a.tsv {FIT}")
    expected = bl.load("fit").predict_proba(pd.DataFrame({"x": [4500, 4.125]}))[:, 1]
    for cells in (["4.500", "4,125"], [4500.0, 4.125]):
        write(pd.DataFrame({"x": cells}), name)
        assert_allclose(predicted(run, name), expected)


def fit_groups(run, codes):
    write(TABLE.assign(g=np.resize(codes, 60)), "a.csv")
    return run("fit a.csv --formula 'y ~ x + (1 | g)' --inference laplace --save fit").out


def test_codes_that_are_equal_as_numbers_stay_apart(run):
    assert "Groups: 3 of 'g'" in fit_groups(run, ["1E2", "10E1", "2E1"])


def test_a_known_group_that_a_spreadsheet_has_changed_is_no_new_group(run):
    fit_groups(run, LONG)
    Path("new.csv").write_text("x,g\n0,2.02403E+17\n")
    assert "has been rounded" in run("predict fit new.csv", 1).err
    fit_groups(run, ["01/02/2024", "01/03/2024", "10/03/2024"])
    Path("new.csv").write_text("x,g\n0,01/02/2024\n0,1/2/2024\n0,1/3/2024\n0,10/3/2024\n")
    assert "'1/2/2024', which differs from '01/02/2024'" in run("predict fit new.csv", 1).err
    found = predicted(run, "new.csv --merge-case")
    assert found[0] == found[1]
    assert found.nunique() == 3


@pytest.mark.parametrize(
    ("rows", "is_settled"),
    [
        ('"y","x","g"\n0,1,"EU"\n1,2,NA\n0,4,"SA"', True),
        ('"y","x","g"\n0,1,"EU"\n1,2,"NA"\n0,4,"SA"', False),
        ("y,x,g\n0,NA,male\n1,2,NA\n0,4,female", True),
        ("y,x,g\n0,NA,EU\n1,2,NA\n0,4,SA", False),
        ("y,x,g\n0,1,Europe\n1,2,NA\n0,4,Asia", False),
    ],
)
def test_na_among_words_is_missing_where_the_file_shows_it(tmp_path, rows, is_settled):
    (path := tmp_path / "a.csv").write_text(rows)
    if is_settled:
        X, _ = bl.datasets.read(path, target="y", missing_ok=True)
        assert X["g"].isna().tolist() == [False, True, False]
    else:
        with pytest.raises(ValueError, match="'NA', which may be missing"):
            bl.datasets.read(path, target="y", missing_ok=True)


@pytest.mark.parametrize(
    "labels",
    [
        ["0-4 years", "5-9 years", "10+ years"],
        ["<18", "18-64", "65+"],
        ["$0-$9,999", "$10,000-$19,999", "$20,000+"],
    ],
)
def test_bands_are_categories(tmp_path, labels):
    write(TABLE.assign(g=np.resize(labels, 60)), path := tmp_path / "a.csv")
    assert set(bl.datasets.read(path, target="y")[0]["g"].cat.categories) == set(labels)


def test_a_file_may_be_sorted_by_a_measurement_and_repeat_its_row_labels(run):
    table = TABLE.assign(age=20 + ROWS // 2).set_axis(ROWS % 30)
    table.to_csv("a.csv")
    printed = run(f"fit a.csv {FIT}")
    assert "left out: 'Unnamed: 0'" in printed.err
    assert bl.load("fit").feature_names_in_.tolist() == ["x", "age"]
    table.assign(y=np.sort(table.y), visit=ROWS // 2 * 7).to_csv("a.csv")
    assert (
        "'age' counts up or down with the rows; 'visit' counts up" in run(f"fit a.csv {FIT}", 1).err
    )


def test_cross_validation_is_refused_where_its_scorers_would_take_the_other_label():
    table = TABLE.assign(y=np.where(TABLE.y, "bad", "good"))
    model = bl.LogisticRegression(formula='y["bad"] ~ x', inference="laplace")
    with pytest.raises(ValueError, match="Pass y == 'bad'"):
        cross_val_score(model, table, table.y, cv=KFold(2), scoring="roc_auc")
    search = GridSearchCV(bl.LogisticRegression(), {"formula": [model.formula]}, cv=2)
    for wrapped in (search, CalibratedClassifierCV(model, cv=2)):
        with pytest.raises(ValueError, match="Pass y == 'bad'"):
            wrapped.fit(table, table.y)
    right = cross_val_score(model, table, table.y == "bad", cv=KFold(2), scoring="roc_auc")
    plain = bl.LogisticRegression(inference="laplace")
    assert_allclose(
        right, cross_val_score(plain, table[["x"]], table.y, cv=KFold(2), scoring="roc_auc")
    )


def test_the_fits_missing_marks_are_applied(run):
    write(TABLE.assign(x=TABLE.x.mask(ROWS < 5, -99)), "t.csv")
    run(f"fit t.csv --na=-99 --drop-missing {FIT}")
    for more in ("", "--na ."):
        assert "missing values in 5 of 60 rows" in run(f"predict fit t.csv {more}", 1).err
    with pytest.warns(UserWarning, match="dropped"):
        trained = bl.datasets.read("t.csv", target="y", na=[-99], drop_missing=True)
    with pytest.raises(ValueError, match="missing values in 5 of 60 rows"):
        bl.datasets.read("t.csv", like=trained)


def test_the_fits_rule_for_case_is_applied(run):
    write(TABLE.assign(g=np.array(["Aa", "BB"])[ROWS % 2]), "t.csv")
    Path("new.csv").write_text("x,g\n1,aa\n")
    run(f"fit t.csv --keep-case {FIT}")
    assert "is 'aa', but the training data have only" in run("predict fit new.csv", 1).err
    assert "'aa' as 'Aa'" in run("predict fit new.csv --merge-case").err
    write(TABLE.assign(g=np.array(["AA", "Aa", "aa"])[ROWS % 3]), "t.csv")
    assert "Groups: 3" in run(f"fit t.csv --keep-case --formula '~ x + (1 | g)' {FIT}").out
    assert run("predict fit new.csv").err == ""


@pytest.mark.parametrize("term", ["g", "(1 | g)"])
def test_new_rows_are_merged_by_case_only_where_a_fit_would_merge_them(run, term):
    table = TABLE.assign(g=np.resize(["Black", "White", "Asian"], 60))
    write(table, "t.csv")
    run(f"fit t.csv --formula '~ x + {term}' {FIT}")
    expected = predicted(run, "t.csv")
    write(table.assign(g=table.g.mask(ROWS == 0, "black")), "stray.csv")
    assert_allclose(predicted(run, "stray.csv"), expected)
    for rows in (60, 1):
        write(table[:rows].replace("Black", "black"), "new.csv")
        assert "'Black' only in case" in run("predict fit new.csv", 1).err
        assert_allclose(predicted(run, "new.csv --merge-case"), expected[:rows])


@pytest.fixture
def saved(run):
    write(TABLE, "t.csv")
    run(f"fit t.csv {FIT}")


def test_kept_cells_come_out_as_they_went_in(run, saved):
    notes = ["a\r=1+1", "-1e-5", "-e5", "007", "1.10", "+1\n=2"]
    table = TABLE[:6].assign(id=pd.array([*LONG[:5], None], "Int64"), note=notes)
    table.to_parquet("new.parquet")
    for out in ("p.csv", "p.xlsx"):
        run(f"predict fit new.parquet --keep id,note --out {out}")
    with open("p.csv", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert [row["note"] for row in rows] == [*notes[:2], "'-e5", "007", "1.10", "'+1\n=2"]
    ids = [str(code) for code in LONG[:5]]
    assert [row["id"] for row in rows] == [*ids, ""]
    assert [cell.value for cell in openpyxl.load_workbook("p.xlsx").active["B"]] == [
        "id",
        *ids,
        None,
    ]


def test_only_what_bayeslin_wrote_is_replaced_unasked(run, saved):
    run(f"fit t.csv {FIT}")
    for _ in range(2):
        run("predict fit t.csv --out p.xlsx")
    TABLE.to_excel("book.xlsx", sheet_name="raw")
    for name in ("t.html", "lesson.html", "raw.csv"):
        Path(name).write_text("mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "'raw' would be lost" in run("predict fit t.csv --out book.xlsx", 1).err
    for line in ("report t.csv --target y", "lesson", "fit t.csv --target y --save raw.csv"):
        assert "it exists, and is not a" in run(line, 1).err
    with pytest.raises(FileExistsError, match="not a file that bayeslin saved"):
        bl.load("fit").save("raw.csv")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_fits_decimal_mark_settles_a_doubt_in_a_file_that_shows_the_same_mark(run):
    TABLE.assign(x=TABLE.x * 5000.5).to_csv("t.tsv", sep="\t", decimal=",", index=False)
    run(f"fit t.tsv {FIT}")
    Path("new.tsv").write_text("x\tz\n4.500\ta\n2,5\ta\n")
    expected = bl.load("fit").predict_proba(pd.DataFrame({"x": [4500, 2.5]}))[:, 1]
    assert_allclose(predicted(run, "new.tsv"), expected)
