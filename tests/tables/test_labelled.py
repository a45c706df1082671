"""Each form of one small table reads as that table, or is refused with cause and remedy."""

import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bayeslin as bl
from bayeslin.data.columns import Column, as_given
from bayeslin.tables import readers as tables
from bayeslin.tables.labelled import TableReader

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = """\
dose,colour,smoker,outcome
1.5,red,true,ill
-2.25,dark blue,false,well
1200.5,red,false,well
3,red,true,ill
"""
X_CLEAN = pd.DataFrame(
    {
        "dose": [1.5, -2.25, 1200.5, 3],
        "colour": ["red", "dark blue", "red", "red"],
        "smoker": [True, False, False, True],
    }
)
Y_CLEAN = ["ill", "well", "well", "ill"]
WHOLE = X_CLEAN.assign(outcome=Y_CLEAN)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def file(tmp_path):
    def write(text, name="t.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def read(path, **options):
    return TableReader(**{"target": "outcome"} | options).training(path)


def assert_clean(X, y):
    assert X.to_dict("list") == X_CLEAN.to_dict("list")
    assert [str(dtype) for dtype in X.dtypes] == ["float64", "category", "bool"]
    assert y.tolist() == Y_CLEAN


def one_column(cells, name="x", sep=","):
    rows = [f"{cell}{sep}{'ab'[i % 2]}" for i, cell in enumerate(cells)]
    return "\n".join([f"{name}{sep}outcome", *rows])


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "title": "Trial 7, final\n\n" + CLEAN,
    "title that is the target's name": "Outcome,,,\n" + CLEAN,
    "as many commas as semicolons": "Trial 7, final\nLeeds, UK\n" + GERMAN,
    "invisible marks": CLEAN.replace("3,red", "3,red\u200b").replace("outcome", "out\u00adcome"),
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n \n"),
    "padding": CLEAN.replace(",", " ,\u00a0 ").replace("dark ", "dark\u00a0"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "target in capitals": CLEAN.replace("outcome", "OUTCOME"),
    "spreadsheet booleans": CLEAN.replace("true", "TRUE"),
    "minus sign": CLEAN.replace("-2.25", "−225e-2"),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_table(file, form):
    assert_clean(*read(file(FORMS[form])))


def test_a_workbook_reads_as_the_clean_table(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="notes")
        WHOLE.to_excel(book, sheet_name="trial", index=False, startrow=2, startcol=1)
    X, y = read(path)
    assert_clean(X, y)
    assert X.index.tolist() == [4, 5, 6, 7]
    assert_clean(*read(path, decimal=",", header_row=3))


def test_two_likely_sheets_need_choosing(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        WHOLE.head(2).to_excel(book, sheet_name="old", index=False)
        WHOLE.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(ValueError, match=r"'old', 'new'.*--sheet"):
        read(path)
    with pytest.raises(ValueError, match="no sheet 'newer'"):
        read(path, sheet="newer")
    assert_clean(*read(path, sheet="New"))
    assert_clean(*read(path, sheet="2"))


def test_parquet_keeps_its_own_types(tmp_path):
    WHOLE.to_parquet(path := tmp_path / "t.parquet")
    assert_clean(*read(path))
    ward = pd.Categorical(["7", "3", "7", "3"], categories=["7", "3"])
    size = pd.Categorical(["small", "big", "big", "small"], categories=["small", "big"])
    WHOLE.assign(ward=ward, size=size, outcome=[1, 0, 0, 1]).to_parquet(path)
    X, y = read(path)
    assert X["ward"].cat.categories.tolist() == ["7", "3"]
    assert X["size"].cat.categories.tolist() == ["small", "big"]
    assert y.tolist() == [1, 0, 0, 1]


def test_numbers_are_read_to_the_last_bit_across_chunks(file, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 90)
    values = np.random.default_rng(0).lognormal(0, 20, 300).tolist()
    assert read(file(one_column(values)))[0]["x"].tolist() == values


@pytest.mark.parametrize("row", range(118, 123))
@pytest.mark.parametrize("cell", ["1,5", "1,5,5"])
def test_an_extra_cell_is_refused_wherever_a_chunk_begins(file, monkeypatch, row, cell):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 90)
    cells = [0.5] * 200
    cells[row - 2] = cell
    with pytest.raises(ValueError, match=f"(row|line) {row}"):
        read(file(one_column(cells)))


def test_another_encoding_must_be_named(file):
    path = file(CLEAN.replace("red", "écru"), encoding="cp1252")
    with pytest.raises(ValueError, match=r"as UTF-8 text.*--encoding"):
        read(path)
    assert read(path, encoding="cp1252")[0]["colour"].iloc[0] == "écru"
    with pytest.raises(ValueError, match="unknown encoding: klingon"):
        read(path, encoding="klingon")


@pytest.mark.parametrize(
    ("sep", "cell", "point", "comma"),
    [(";", "1.234", 1.234, 1234), (";", "1,234", 1234, 1.234), (",", '"1,234"', 1234, 1.234)],
)
def test_an_ambiguous_number_needs_its_mark(file, sep, cell, point, comma):
    path = file(one_column([7, cell], sep=sep))
    with pytest.raises(ValueError, match=r"row 3 of column 'x'.*--decimal"):
        read(path)
    assert read(path, decimal=".")[0]["x"].tolist() == [7, point]
    assert read(path, decimal=",")[0]["x"].tolist() == [7, comma]


def test_only_a_wanted_name_or_the_user_settles_an_ambiguous_separator(file):
    path = file("dose, mg;outcome\n1,5;a\n2,5;b\n")
    with pytest.raises(ValueError, match=r"Any of ',', ';'.*--sep"):
        read(path, target=None)
    for sep in (None, ";"):
        assert read(path, sep=sep)[0].to_dict("list") == {"dose, mg": [1.5, 2.5]}


REFUSALS = {
    "stray word": (CLEAN.replace("-2.25", "low"), "row 3 of column 'dose' is 'low'"),
    "stray word under a title": ("Trial\n\n" + CLEAN.replace("-2.25", "?"), "row 5 of column"),
    "mostly one word": (one_column(["unknown"] * 5 + [1.5, 2.5]), "row 2 .*'unknown'"),
    "one decimal comma": (CLEAN.replace("1.5", '"1,500"').replace("3,", "3.5,"), "--decimal"),
    "units": (one_column(f"{k} kg" for k in range(20)), "row 2 .*'0 kg'.*plain numbers"),
    "dates": (one_column(f"2024-01-{k}" for k in range(10, 30)), "a date.*--features"),
    "overflow": (CLEAN.replace("1.5", "1e999"), "row 2 .*not finite"),
    "stray label": ("x,outcome\n1,0\n2,1\n3,?\n4,1\n", "row 4 of column 'outcome'"),
    "total": (CLEAN + "Total,,,\n", "last row, 6, has 'Total'"),
    "extra cell": (CLEAN.replace("dark blue", "dark, blue"), "row 3 has more cells"),
    "pasted files": ("x,outcome\nu,a\nv,b\n\ufeffX,Outcome\nu,b\n", "row 4 repeats the header"),
    "open quote": (CLEAN.replace("dark", '"dark'), "stray quote"),
    "repeated name": (CLEAN.replace("colour", "dose"), "more than one column named 'dose'"),
    "no target": (CLEAN.replace("outcome", "y"), "no column 'outcome'.*'dose', 'colour'"),
    "only a target": ("outcome\na\nb\n", "no column to predict"),
    "measured target": ("x,outcome\n" + "".join(f"1,{k}.5\n" for k in range(30)), "measurement"),
    "shares": ("x,outcome\n1,0.1\n2,0.45\n3,1\n", "'outcome' has 3 different numbers.*shares"),
    "percentages": ("x,outcome\n1,10%\n2,45%\n3,90%\n", "shares"),
    "dots among numbers": ("x,outcome\n" + "1,0\n2,1\n3,.\n" * 5, "row 4 .*'.'.*--na"),
    "dots among words": ("x,outcome\n" + "1,no\n2,yes\n3,.\n" * 5, "row 4 .*'.'.*--na"),
    "written dates": (one_column(f'"April {k}, 2024"' for k in range(1, 20)), "a date"),
    "weekdays": (one_column(f"Thu {k} Apr 2024" for k in range(1, 20)), "a date"),
    "a region": (one_column(['"EU"', '"NA"', '"EU"']), "row 3 .*'NA'.*--na='NA'.*--na ''"),
    "a query": (one_column(["red", "?", "blue"]), r"row 3 .*--na='\?'.*--na ''"),
    "a dot": (one_column(["red", ".", "blue"]), r"row 3 .*--na='\.'"),
    "look-alikes": (one_column(["red", "red", "red.", "blue"]), "'red.'.*--keep-case.*--merge"),
    "a word among booleans": (one_column(["true", "false", "ture"]), "row 4 .*true or false"),
    "a few months": (one_column(["Apr-24", "May-24", "Jun-24"]), r"a date.*C\(column\)"),
    "dotted dates": (one_column(["01.02.2024", "02.02.2024"]), "a date"),
    "a few prices": (one_column(["$5", "$10", "$5"]), r"a unit.*C\(column\).*--ignore"),
    "a header of words": ("outcome,x,s\ne,x,y\noutcome,b,s\n", "row 1 looks like data.*--no-h"),
    "a nameless column": (CLEAN.replace("colour", ""), "'Unnamed: 1' has no name.*--ignore"),
    "spaces": ('"x" "outcome"\n"1" 2 "a"\n"2" 3 "b"\n', "--sep space"),
    "a comma in every row": ("x,outcome\n3,5,a\n7,25,b\n", "row 2 has more cells"),
    "header only": ("x,outcome\n", "no rows"),
    "empty": ("", "is empty"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_names_its_cause(file, case):
    text, message = REFUSALS[case]
    with pytest.raises(ValueError, match=message):
        read(file(text))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.xls", "t.dta", "t.csv.gz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(file, name):
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        read(file(CLEAN, name))


def test_letter_case_is_merged_to_the_commonest_spelling_unless_kept(file):
    path = file(CLEAN.replace("1.5,red", "1.5,RED"))
    with pytest.warns(UserWarning, match="'RED' as 'red'.*--keep-case"):
        assert_clean(*read(path))
    assert read(path, keep_case=True)[0]["colour"].nunique() == 3


@pytest.mark.parametrize("counts", [(25, 50, 25), (90, 9, 1), (98, 2, 0)])
def test_genotypes_are_one_level_only_if_the_user_says_so(file, tmp_path, counts):
    cells = np.repeat(["AA", "Aa", "aa"], counts)
    with pytest.raises(ValueError, match=r"--keep-case.*--merge-case"):
        read(path := file(one_column(cells)))
    pd.read_csv(path).to_parquet(typed := tmp_path / "t.parquet")
    pd.read_csv(path, dtype="category").to_parquet(declared := tmp_path / "c.parquet")
    for X, _ in (read(path, keep_case=True), read(typed), read(declared)):
        assert X["x"].tolist() == cells.tolist()
    for source in (path, typed, declared):
        with pytest.warns(UserWarning, match="more than one way"):
            assert read(source, merge_case=True)[0]["x"].nunique() == 1


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["18-25", "26-40", "65+"],
        ["1A", "1B"],
        ["01", "02", "10"],
        ["A", "A-"],
    ],
)
def test_ranks_bands_and_codes_are_categories(file, cells):
    assert read(file(one_column(cells)))[0]["x"].cat.categories.tolist() == cells


def test_the_bands_that_r_and_pandas_cut_are_categories(tmp_path):
    bands = pd.cut([0.2, 1.0, 7.0, 1.2], [0, 0.5, 1.5, np.inf])
    pd.DataFrame({"x": bands, "outcome": Y_CLEAN}).to_csv(tmp_path / "t.csv", index=False)
    assert read(tmp_path / "t.csv")[0]["x"].tolist() == [str(band) for band in bands]


def test_a_columns_use_decides_its_type(file):
    def levels(cells, **options):
        return read(file(one_column(cells)), **options)[0]["x"].cat.categories.tolist()

    assert levels(["1.10", "1.1", "10.5", "2.5"], formula="~ C(x)") == [
        "1.10",
        "1.1",
        "2.5",
        "10.5",
    ]
    assert levels(["10", "2", "2.0"], formula="~ factor(x)") == [2, 10]
    assert levels(["$5", "$9"], features=["C(x)"]) == ["$5", "$9"]
    assert levels(["1", "2", "ICU"], formula="~ I(x == 'ICU')") == ["1", "2", "ICU"]
    assert read(file(one_column(["01", "02"])), formula="~ log(x)")[0]["x"].tolist() == [1, 2]
    with pytest.raises(ValueError, match="a long code that has been rounded"):
        levels(["2.02403E+17", "2.02404E+17"], formula="~ (1 | x)")
    path = file("x,day,outcome\n1,2024-01-01,a\n2,,b\n")
    assert read(path, formula="~ . - day")[0]["x"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["-1", "+1"], [-1, 1]),
        (["1.0", "2"], [1, 2]),
        (["TRUE", "false"], [True, False]),
        (["007", "07"], ["007", "07"]),
        (["0.5", "1.5"], ["0.5", "1.5"]),
        (["None", "=1+1"], ["None", "=1+1"]),
    ],
)
def test_labels_keep_their_meaning(file, written, labels):
    y = read(file("x,outcome\n" + "".join(f"1,{label}\n" for label in written)))[1]
    assert [(label, type(label)) for label in y.tolist()] == [(v, type(v)) for v in labels]


def test_missing_values_are_counted_then_dropped_or_passed_on(file):
    path = file(CLEAN + ",red,true,ill\nNA,,true,ill\n1,red,true,\n")
    counts = "3 of 7 rows, first in row 6: 2 in 'dose', 1 in 'colour', 1 in 'outcome'"
    with pytest.raises(ValueError, match=f"{counts}.*--drop-missing"):
        read(path)
    with pytest.warns(UserWarning, match=counts):
        assert_clean(*read(path, drop_missing=True))
    with pytest.warns(UserWarning, match="1 of 7 rows"):
        X, _ = read(path, drop_missing=True, missing_ok=True)
    assert X.isna().sum().to_dict() == {"dose": 2, "colour": 1, "smoker": 0}


def test_features_selects_columns_and_ignores_the_faults_of_others(file):
    path = file(CLEAN.replace("1.5", "low"))
    assert list(read(path, features=["Smoker", "colour"])[0]) == ["smoker", "colour"]
    with pytest.raises(ValueError, match="is the target"):
        read(path, features=["colour", "outcome"])


SHUFFLED = np.array([7 * k % 31 for k in range(24)])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("PatientID", SHUFFLED),
        ("who", [f"P{k}" for k in SHUFFLED]),
        ("", range(24)),
        ("index", range(24)),
    ],
)
def test_an_identifier_beyond_doubt_is_left_out(file, name, cells):
    path = file(one_column((f"{cell},0.5" for cell in cells), f"{name},dose"))
    with pytest.warns(UserWarning, match="left out"):
        assert list(read(path)[0]) == ["dose"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("n", range(24)),
        ("n", [1000 + 5 * k % 24 for k in range(24)]),
        ("n", np.arange(24) // 2),
        ("n", np.sort(SHUFFLED)[::-1]),
        ("chart", 4_000_000 + 977 * SHUFFLED),
        ("MRN", SHUFFLED),
        ("index", SHUFFLED),
        ("patient_id", SHUFFLED % 8),
        ("patient_id", [f"P{k}" for k in SHUFFLED % 8]),
        ("who", [f"Ann Example {k}" for k in SHUFFLED] * 2),
    ],
)
def test_a_doubtful_identifier_is_refused_until_named_in_or_out(file, name, cells):
    path = file(one_column((f"{cell},0.5" for cell in cells), f"{name},dose"))
    with pytest.raises(ValueError, match=f"identifiers.*'{name}'.*--ignore.*--features"):
        read(path, missing_ok=True)
    assert list(read(path, ignore=[name.upper()])[0]) == ["dose"]
    for naming in ({"features": [name, "dose"]}, {"formula": f"~ . + {name}"}):
        assert list(read(path, **naming)[0]) == [name, "dose"]


@pytest.mark.parametrize(("opens", "closes"), [(0, 0), (0, 2), (2, 0), (1, None)])
@pytest.mark.parametrize("last", [101, 500])
def test_stray_quotes_never_swallow_rows(file, opens, closes, last):
    rows = [["red", "tall", "ab"[k % 2]] for k in range(600)]
    rows[100][opens] = '"' + rows[100][opens]
    if closes is not None:
        rows[last][closes] += '"'
    path = file("\n".join(map(",".join, [["x", "z", "outcome"], *rows])))
    with pytest.raises(ValueError, match=r"row 102.*(stray quote|Quote any|--drop-missing)"):
        read(path)


def test_a_category_may_have_its_columns_name(file):
    X, y = read(file("smoker,ill\nsmoker,ill\nsmoker,well\nnever,well\n"), target="ill")
    assert X["smoker"].tolist() == ["smoker", "smoker", "never"]
    assert y.tolist() == ["ill", "well", "well"]


def test_a_note_of_two_lines_is_no_stray_quote(file):
    X, _ = read(file(CLEAN.replace("dark blue", '"dark,\nblue"')))
    assert X["colour"].tolist() == ["red", "dark, blue", "red", "red"]


def test_a_measurement_is_no_identifier(file):
    for name, cells in {"uric_acid": SHUFFLED, "index": SHUFFLED / 10}.items():
        assert read(file(one_column(cells, name)))[0][name].tolist() == cells.tolist()


FITTED = [
    Column("Ward", "category", ("1", "2", "A", "NA")),
    Column("size", "category", (1, 2)),
    Column("smoker", "boolean"),
]


def test_new_rows_are_read_by_the_types_of_the_fit(file):
    path = file("Title\nSMOKER,note,size,ward\n1,x,2.0,2\n\nFALSE,,1,NA\ntrue,,1,a\n")
    with pytest.raises(ValueError, match=r"row 6 .*'a', which differs from 'A'.*--merge-case"):
        TableReader().like(path, FITTED, [], {})
    with pytest.warns(UserWarning, match="'a' as 'A'"):
        X = TableReader(merge_case=True).like(path, FITTED, [], {})[0]
    assert X.to_dict("list") == {
        "Ward": ["2", "NA", "A"],
        "size": [2, 1, 1],
        "smoker": [True, False, True],
    }
    assert X.index.tolist() == [3, 5, 6]
    with pytest.raises(ValueError, match=r"row 6 of column 'ward' is 'a'.*only '1', '2', 'A'"):
        TableReader(keep_case=True).like(path, FITTED, [], {})[0]
    with pytest.warns(UserWarning, match="row 6 .*treated as missing"):
        X = TableReader(keep_case=True, missing_ok=True).like(path, FITTED, [], {})[0]
    assert X["Ward"].isna().tolist() == [False, False, True]


def test_test_rows_take_the_training_labels(file):
    X, y = read(file(CLEAN))
    with pytest.warns(UserWarning, match="'ILL' as 'ill'"):
        X_test, y_test = TableReader(merge_case=True).test(file(GERMAN.replace("ill", "ILL")), X, y)
    assert (X_test.to_dict("list"), y_test.tolist()) == (X_CLEAN.to_dict("list"), Y_CLEAN)
    with pytest.raises(ValueError, match="row 2 of column 'outcome' is 'dead'"):
        TableReader().test(file(CLEAN.replace("ill", "dead")), X, y)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 3, 12] * 3, "the numbers 0, 3, 12.*counts"),
        ([0, 1, -99] * 3, "row 4 .*'-99'.*list it in --na"),
        ([0, 1, -1] * 3, "row 4 .*'-1'"),
        ([0, 1, "?"] * 3, r"row 4 .*--na='\?'"),
        ([0, 1, "unknown"] * 3, "row 4 .*'unknown'.*among labels that are numbers.*--na"),
        (["yes", "no"] * 5 + ["yse"], "row 12 .*'yse', a class of one row"),
    ],
)
def test_labels_that_may_not_be_classes_are_refused_until_meant(file, labels, message):
    path = file("x,outcome\n" + "".join(f"0.5,{label}\n" for label in labels))
    with pytest.raises(ValueError, match=f"{message}.*--na ''"):
        read(path)
    assert read(path, na=[])[1].nunique() == read(path, na=[-7, ""])[1].nunique() == 3


@pytest.mark.parametrize("labels", [[0, 1, 2, 3], [0, 5, 10], [10, 20, 30]])
def test_a_run_of_numbers_is_classes_with_a_word_on_counts(file, labels):
    said = f"{str(labels)[1:-1]}, each read as a class.*--model ordinal.*counts"
    with pytest.warns(UserWarning, match=said):
        y = read(file("x,outcome\n" + "".join(f"0.5,{k}\n" for k in labels)))[1]
    assert y.tolist() == labels


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3]])
def test_the_usual_codes_of_three_classes_are_not_called_out(file, labels):
    y = read(file("x,outcome\n" + "".join(f"0.5,{label}\n" for label in labels * 3)))[1]
    assert y.tolist() == labels * 3


def test_na_replaces_the_marks_of_a_missing_value(file):
    path = file(CLEAN.replace("red", "NA") + "-99.0,NA,true,ill\n1,NA,true,.\n,NA,true,ill\n")
    with pytest.warns(UserWarning, match="3 of 7 rows.*2 in 'dose', 1 in 'outcome'"):
        X, y = read(path, na=[-99, "."], drop_missing=True)
    assert X["colour"].tolist() == ["NA", "dark blue", "NA", "NA"]
    assert (X["dose"].tolist(), y.tolist()) == (X_CLEAN["dose"].tolist(), Y_CLEAN)
    assert read(file(one_column(["EU", "NA"])), na=[])[0]["x"].tolist() == ["EU", "NA"]


def test_na_applies_to_clean_numbers_typed_columns_and_new_rows(file, tmp_path):
    table = pd.DataFrame({"x": np.float32([1, 99.9]), "n": [-9, 2], "outcome": ["a", "b"]})
    table["c"] = pd.Categorical(["u", "none"])
    table.to_parquet(tmp_path / "t.parquet")
    reader = TableReader(target="outcome", na=["99.9", "-9", "none"], missing_ok=True)
    gaps = {"x": [False, True], "n": [True, False], "c": [False, True]}
    for path in (tmp_path / "t.parquet", file(table.to_csv(index=False))):
        assert reader.training(path)[0].isna().to_dict("list") == gaps
        assert reader.like(path, [Column("n")], [], {})[0]["n"].isna().tolist() == gaps["n"]
    typed = replace(reader, decimal=",").training(tmp_path / "t.parquet")[0]
    assert typed.isna().to_dict("list") == gaps


def test_a_label_that_may_be_missing_is_refused_where_gaps_are_allowed(file, tmp_path):
    with pytest.raises(ValueError, match=r"--na='NA'.*--na ''"):
        read(path := file(one_column(["EU", "NA", "US"])), missing_ok=True)
    assert read(path, missing_ok=True, na=["NA"])[0]["x"].hasnans
    pd.read_csv(path, na_filter=False).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet")[0]["x"].tolist() == ["EU", "NA", "US"]
    for na in (None, []):
        assert read(file(one_column([1.5, "NA", 2])), missing_ok=True, na=na)[0]["x"].hasnans


@pytest.mark.slow
def test_a_file_without_a_header_keeps_its_first_row(file, tmp_path):
    body = CLEAN.partition("\n")[2]
    WHOLE.to_excel(tmp_path / "t.xlsx", header=False, index=False)
    for path in (tmp_path / "t.xlsx", file(body)):
        for target in ("ill", "well", "x3", None):
            with pytest.raises(ValueError, match="--no-header"):
                read(path, target=target)
        X, y = read(path, target="x3", header=False)
        assert (list(X), X.index[0]) == (["x0", "x1", "x2"], 1)
        assert_clean(X.set_axis(list(X_CLEAN), axis=1), y)
    assert len(read(path, target="ill", header_row=1)[1]) == 3
    with pytest.raises(ValueError, match="row 2 has more cells than most rows"):
        read(file(body.replace("dark ", "dark,")), target="x3", header=False)


def test_a_word_that_begins_like_a_month_is_no_date(file):
    assert read(file(one_column([f"market {k}" for k in range(15)] * 2)))[0]["x"].nunique() == 15


def test_numbers_may_name_columns(file):
    assert list(read(file("0,1,2\n0,1.5,7\n1,2.5,3\n"), target="0")[0]) == ["1", "2"]
    assert list(read(file("2019,2020,ill\n1,2,yes\n3,4,no\n"), target="ill")[0]) == ["2019", "2020"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sep", "quote", "names"),
    [(" ", '"', "wxyz"), ("\t", '"', "2589"), (",", '"', "1234"), ("\t", "", "1234")],
)
def test_row_names_from_r_are_left_out(file, sep, quote, names):
    lines = [sep.join(f"{quote}{name}{quote}" for name in WHOLE)]
    for name, (dose, colour, smoker, outcome) in zip(names, WHOLE.to_numpy(), strict=True):
        name, colour, outcome = (f"{quote}{text}{quote}" for text in (name, colour, outcome))
        lines.append(sep.join([name, str(dose), colour, str(smoker).upper(), outcome]))
    with pytest.warns(UserWarning, match="left out: 'Unnamed: 0'"):
        assert_clean(*read(file("\n".join(lines), "t.txt"), sep=sep if sep == " " else None))


def test_compressed_text_reads_as_the_clean_table(tmp_path):
    packed = gzip.compress(GERMAN.encode())
    (path := tmp_path / "T.CSV.GZ").write_bytes(packed)
    assert_clean(*read(path))
    path.write_bytes(packed[:-20])
    with pytest.raises(ValueError, match="as gzipped UTF-8 text"):
        read(path)


def test_stata_gives_its_value_labels_in_their_order(tmp_path):
    table = X_CLEAN.assign(outcome=[1, 0, 0, 1])
    labels = {"outcome": {0: "well", 1: "ill"}, "smoker": {0: "never", 1: "daily"}}
    table.to_stata(path := tmp_path / "t.dta", write_index=False, value_labels=labels)
    X, y = read(path)
    assert X[["dose", "colour"]].to_dict("list") == X_CLEAN[["dose", "colour"]].to_dict("list")
    assert (X["smoker"].cat.categories.tolist(), y.tolist()) == (["never", "daily"], Y_CLEAN)
    with pytest.raises(ValueError, match=r"ordered 'well' < 'ill'.*--positive"):
        bl.LogisticRegression().fit(X, y)
    whole = path.read_bytes()
    for length in range(0, len(whole) - 130, 41):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="as a Stata file"):
            read(path)


def test_a_stata_measurement_with_a_few_labels_stays_numbers(tmp_path):
    table = pd.DataFrame({"age": [30, 99, 52, 41], "kids": [0, 2, 1, 0], "outcome": [1, 2, 3, 2]})
    labels = {"age": {99: "Refused"}, "kids": {9: "Refused"}, "outcome": {1: "Low", 3: "High"}}
    table.to_stata(path := tmp_path / "t.dta", write_index=False, value_labels=labels)
    with pytest.raises(ValueError, match=r"row 2 of column 'age' is 'Refused'.*--na"):
        read(path)
    X, y = read(path, na=["Refused"], missing_ok=True, ordered=True)
    pd.testing.assert_frame_equal(
        X.reset_index(drop=True), table[["age", "kids"]].replace(99, np.nan).astype(float)
    )
    assert y.cat.categories.tolist() == ["Low", "2", "High"]


@pytest.mark.parametrize(
    "options", [{"na": "."}, {"ignore": "id"}, {"header": None}, {"header": False, "header_row": 2}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        TableReader(**options)


def test_columns_read_many_at_a_time_keep_their_own_cells(file, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 20)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 11))).add_prefix("x")
    table = table.assign(x2=list("uvwuvw"), x5=["01", "02"] * 3, x9=[1.5, np.nan] * 3)
    for options in ({}, {"sep": ";", "decimal": ","}):
        text = table.assign(outcome=list("ababab")).to_csv(index=False, **options)
        X, _ = read(file(text), missing_ok=True)
        assert X.to_csv(index=False) == table.to_csv(index=False)


def test_a_files_row_numbers_never_become_a_feature(file):
    X, y = read(file(CLEAN.replace("\n3,", "\n\n3,")))
    assert list(as_given(pa.table(X))) == list(X_CLEAN)
    with pytest.warns(UserWarning, match="left out"):
        assert_clean(*read(file(X.join(y).to_csv())))
