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
