"""A table in memory gives the fit of its plain pandas form, or a message that names the cause."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.naive_bayes import GaussianNB

import bayeslin as bl
from bayeslin.data.columns import as_given

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.arange(40)
X = pd.DataFrame(
    {
        "dose": np.sin(ROWS) + ROWS % 2,
        "age": 30 + ROWS * 7 % 23,
        "ward": np.array(["south", "north", "east"])[ROWS % 3],
        "smoker": ROWS % 5 < 2,
    }
)
NUMBERS = X[["dose", "age"]]
Y = pd.Series(np.where(ROWS % 2 ^ (ROWS % 7 == 0), "case", "control"))


def arrow_backed(text_type):
    def convert(frame):
        table = pa.table({name: cells.tolist() for name, cells in frame.items()})
        if "ward" in frame:
            ward = pa.array(frame["ward"].tolist(), text_type)
            table = table.set_column(list(frame).index("ward"), "ward", ward)
        return table.to_pandas(types_mapper=pd.ArrowDtype)

    return convert


FORMS = {
    "polars": pl.from_pandas,
    "polars categories": lambda X: pl.from_pandas(X).cast({pl.String: pl.Categorical}),
    "arrow": pa.table,
    "arrow batch": pa.RecordBatch.from_pandas,
    "arrow-backed": arrow_backed(pa.string()),
    "arrow-backed views": arrow_backed(pa.string_view()),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.mark.slow
@every_form
@pytest.mark.parametrize(
    ("estimator", "table"),
    [
        (bl.LogisticRegression(), X),
        (bl.NaiveBayes(), X),
        (bl.OneVsOne(bl.LogisticRegression()), X),
        (bl.OneVsRest(GaussianNB()), NUMBERS),
    ],
    ids=["regression", "naive Bayes", "committee", "foreign committee"],
)
def test_columns_are_matched_by_name(form, estimator, table):
    weights = ROWS % 4
    expected = estimator.fit(table, Y, weights).decision_function(table)
    estimator.fit(form(table), pl.from_pandas(Y), pa.array(weights))
    assert estimator.feature_names_in_.tolist() == list(table)
    assert_allclose(estimator.decision_function(form(table.iloc[:, ::-1])), expected)
    with pytest.raises(ValueError, match=r"lacks columns.*'age'"):
        estimator.predict(form(table.drop(columns="age")))


def test_arrow_dictionaries_are_categories_in_memory_and_in_dask():
    frame = arrow_backed(pa.dictionary(pa.int8(), pa.string()))(X)
    model = bl.LogisticRegression(inference="laplace")
    expected = model.fit(X, Y).summary()
    for table in (frame, dd.from_pandas(frame, npartitions=1)):
        pd.testing.assert_frame_equal(model.fit(table, Y).summary(), expected)


@every_form
def test_a_table_with_names_is_given_as_a_data_frame(form):
    assert as_given(form(X)).to_dict("list") == X.to_dict("list")


def test_no_names_are_made_up():
    for table in (X.to_numpy(), X.to_numpy().tolist(), np.ma.array(NUMBERS)):
        assert type(as_given(table)) is np.ndarray
    assert sparse.issparse(as_given(sparse.eye(3), allow_sparse=True))


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_a_masked_value_is_never_used(name):
    given = {"y": ROWS % 2, "sample_weight": np.ones(40)}
    fitted = bl.LogisticRegression().fit(NUMBERS, **given)
    unmasked = given | {name: np.ma.array(given[name], mask=False)}
    assert_allclose(bl.LogisticRegression().fit(NUMBERS, **unmasked).coef_, fitted.coef_)
    given[name] = np.ma.array(given[name], mask=ROWS == 6)
    lazy = da.from_array(NUMBERS.to_numpy(), chunks=20)
    for call, table in [(fitted.fit, NUMBERS), (fitted.score, NUMBERS), (fitted.fit, lazy)]:
        with pytest.raises(ValueError, match=f"{name} has 1 masked values, the first in row 6"):
            call(table, **given)


def test_a_masked_cell_of_x_is_missing():
    masked = np.ma.array(NUMBERS, mask=np.eye(40, 2, -3))
    for estimator in (bl.LogisticRegression(), bl.OneVsRest(bl.LogisticRegression())):
        with pytest.raises(ValueError, match=r"missing value.*'x0', row 3"):
            estimator.fit(masked, Y)
    expected = bl.NaiveBayes().fit(masked.filled(np.nan), Y).predict_proba(masked.filled(np.nan))
    assert_allclose(bl.NaiveBayes().fit(masked, Y).predict_proba(masked), expected)


def test_a_null_in_an_arrow_dictionary_is_a_missing_label():
    with pytest.raises(ValueError, match=r"missing labels.*row 39"):
        bl.LogisticRegression().fit(X, pa.array([*Y[:39], None]).dictionary_encode())


def test_score_refuses_indexes_in_different_orders():
    fitted = bl.LogisticRegression().fit(X, Y)
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        fitted.score(X[::-1], Y)
    with pytest.raises(ValueError, match=r"sample_weight\.loc"):
        fitted.score(X, Y, X["age"][::-1])
    right = np.mean(fitted.predict(X) == Y)
    assert fitted.score(X[::-1], Y[::-1]) == right
    assert fitted.score(X[::-1], pl.from_pandas(Y[::-1])) == right


ORDERED = Y.astype(pd.CategoricalDtype(["unused", "control", "case"], ordered=True))


@pytest.mark.parametrize(
    "y",
    [ORDERED, ORDERED.array, pa.array(ORDERED), pl.Series(Y, dtype=pl.Enum(["control", "case"]))],
)
def test_an_order_that_sorting_reverses_is_refused(y):
    for table in (NUMBERS, da.from_array(NUMBERS.to_numpy())):
        with pytest.raises(ValueError, match=r"would model 'control'.*y == 'case'"):
            bl.LogisticRegression(inference="laplace").fit(table, y)
    with pytest.raises(ValueError, match="would model 'control'"):
        bl.LogisticRegression(inference="laplace").partial_fit(NUMBERS, y)


def test_only_an_order_that_is_lost_is_called_out():
    bl.LogisticRegression().fit(X, ORDERED.cat.as_unordered())
    bl.LogisticRegression().fit(X, ORDERED.cat.reorder_categories(["unused", "case", "control"]))
    grades = pd.Categorical.from_codes(ROWS % 3, ["low", "mid", "high"], ordered=True)
    with pytest.warns(UserWarning, match="in the order 'high', 'low', 'mid'"):
        bl.GaussianClassifier().fit(NUMBERS, grades)


def test_an_arrow_dictionarys_baseline_is_sorted_first_unless_pandas_declared_another():
    def levels(table):
        return as_given(table)["ward"].cat.categories.tolist()

    for wards in (X["ward"], X["ward"][1:]):
        table = pa.table({"ward": pa.array(wards.tolist()).dictionary_encode()})
        assert levels(table) == ["east", "north", "south"]
    declared = X.astype({"ward": pd.CategoricalDtype(["south", "north", "east"])})
    assert levels(pa.table(declared)) == ["south", "north", "east"]


def test_an_arrow_column_that_was_an_index_is_a_column():
    table = pa.table(X[::-1].set_index("ward"))
    assert as_given(table).to_dict("list") == X[::-1].to_dict("list")
    assert list(as_given(pa.table(X.iloc[[0, 5, 2]]))) == list(X)


@pytest.mark.parametrize(
    "estimator",
    [bl.LogisticRegression(formula="~ dose + ward"), bl.NaiveBayes(), bl.OneVsOne(bl.NaiveBayes())],
)
def test_a_dict_is_a_row_or_columns(estimator):
    expected = estimator.fit(X, Y).decision_function(X)
    assert_allclose(estimator.decision_function(X.iloc[3].to_dict()), expected[[3]])
    assert_allclose(estimator.fit(X.to_dict("list"), Y).decision_function(X), expected)


def test_a_list_of_dicts_is_refused_with_the_way_to_a_table():
    rows, model = [{"x": 1.0}, {"x": 2.0}, {"x": 4.0}], bl.LeastSquaresClassifier()
    model.fit(pd.DataFrame(rows), [0, 1, 1])
    for call in (model.predict, lambda X: model.fit(X, [0, 1, 1])):
        with pytest.raises(ValueError, match=r"list of dicts.*pandas.DataFrame\(X\)"):
            call(rows)
