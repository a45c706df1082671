import datetime as dt
import enum
import io
import json
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeslin as bl
from bayeslin.inference.nuts import NUTS
from bayeslin.storage.archive import read_archive, write_archive
from tests.storage.write_samples import closed_forms, comparison, fit, tables

X, Y = tables()["two"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.bayeslin"


@pytest.fixture
def saved(path):
    bl.LogisticRegression().fit(X, Y).save(path)
    return path


@pytest.fixture(scope="module")
def compared():
    return comparison()


def reloaded(value, path):
    write_archive(path, value)
    return read_archive(path)


@pytest.mark.slow
@pytest.mark.parametrize("name", closed_forms())
def test_a_loaded_classifier_predicts_identically(path, name):
    table, estimator = closed_forms()[name]
    fitted, rows = fit(table, estimator), tables()[table][0]
    bl.save(fitted, path)
    loaded = bl.load(path)
    assert repr(loaded) == repr(fitted)
    for method in ("predict", "decision_function", "predict_proba", "predict_interval"):
        if hasattr(fitted, method):
            np.testing.assert_array_equal(
                getattr(loaded, method)(rows), getattr(fitted, method)(rows), strict=True
            )
    np.testing.assert_array_equal(fit(table, loaded).predict(rows), fitted.predict(rows))


def test_loaded_draws_open_in_arviz(path, compared):
    fitted = compared.fits["nuts"]
    fitted.save(path)
    loaded = bl.load(path)
    for group in ("posterior", "sample_stats"):
        assert loaded.to_arviz()[group].to_dataset().equals(fitted.to_arviz()[group].to_dataset())
    np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))


@pytest.mark.slow
def test_a_loaded_comparison_reports_without_sampling(path, compared, monkeypatch):
    compared.save(path)
    monkeypatch.setattr(NUTS, "fit", lambda *_: pytest.fail("It sampled again."))
    loaded = bl.load(path)
    assert str(loaded) == str(compared)
    pd.testing.assert_frame_equal(loaded.predictions, compared.predictions, check_exact=True)
    loaded.to_html(page := path.with_suffix(".html"))
    assert "width" in page.read_text(encoding="utf-8")


LABELS = [
    ["=1+1", "é\x00"],
    [-1, 2**62],
    [1.0, 2.0],
    [False, True],
    [b"a", b"b"],
    [dt.date(2024, 1, 1), dt.date(2024, 2, 29)],
    [Decimal("0.1"), Decimal("0.2")],
    pd.to_datetime(["2024-01-01", "2024-07-01"]),
    pd.to_datetime(["2024-01-01", "2024-07-01"]).tz_localize("Europe/Oslo"),
    pd.period_range("2024Q1", periods=2, freq="Q"),
    pd.cut([1, 9], [0, 5, 10]),
]


@pytest.mark.slow
@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: type(labels[0]).__name__)
def test_labels_and_categories_may_be_any_plain_values(path, labels):
    labels = pd.Series(labels)
    rows = X.assign(kind=pd.Categorical(labels[np.arange(len(X)) % 2]))
    fitted = bl.LogisticRegression().fit(rows, labels[Y.astype(int)].reset_index(drop=True))
    fitted.save(path)
    np.testing.assert_array_equal(bl.load(path).predict(rows), fitted.predict(rows), strict=True)


def test_plain_values_keep_their_types(path):
    values = [
        {("a", 1): {2}, None: frozenset([3])},
        [float("inf"), float("nan"), -0.0, 2**80, np.float32(0.1), np.str_("x"), np.True_],
        [range(1, 9, 2), slice(1, None), pd.NA, pd.NaT, dt.time(1, 2), dt.timedelta(-1, 2, 3)],
        [dt.datetime(2024, 1, 2, 3, 4, 5, 6), pd.Timedelta("1 day 1 ns"), np.datetime64("2024")],
    ]
    assert repr(reloaded(values, path)) == repr(values)


def test_a_frame_keeps_its_types_and_labels(path):
    frame = pd.DataFrame(
        {
            "text": ["a", None],
            0: pd.array([1, None], "Int64"),
            ("a", "b"): pd.Categorical(["z", None], ["z", "a"], ordered=True),
            "small": np.float32([0.1, np.nan]),
            "objects": pd.Series(["a", "b"], dtype=object),
            "truth": pd.array([True, None], "boolean"),
            "arrow": pd.array([0.5, None], "float64[pyarrow]"),
        }
    ).set_axis(pd.MultiIndex.from_arrays([[3, 3], pd.date_range("2024", periods=2, tz="UTC")]))
    pd.testing.assert_frame_equal(reloaded(frame, path), frame, check_freq=False)
    pd.testing.assert_series_equal(reloaded(frame[0], path), frame[0], check_freq=False)


@pytest.mark.parametrize(
    "make",
    [
        np.random.default_rng,
        np.random.RandomState,
        lambda n: np.random.Generator(np.random.Philox(n)),
    ],
)
def test_a_generator_goes_on_from_where_it_was(path, make):
    (rng := make(1)).standard_normal(3)
    bl.LogisticRegression(random_state=rng).fit(X, Y).save(path)
    assert bl.load(path).random_state.standard_normal(2).tolist() == rng.standard_normal(2).tolist()


def test_what_cannot_be_saved_is_named_and_leaves_the_old_file(saved):
    class LogisticRegression(bl.LogisticRegression):
        pass

    before = saved.read_bytes()
    with pytest.raises(ValueError, match="StandardScaler"):
        bl.save(make_pipeline(StandardScaler(), bl.LogisticRegression()).fit(X, Y), saved)
    with pytest.raises(ValueError, match=r"<locals>\.LogisticRegression"):
        LogisticRegression().fit(X, Y).save(saved)
    with pytest.raises(ValueError, match="Colour"):
        reloaded(enum.Enum("Colour", {"RED": 0.5}, type=float).RED, saved)
    with pytest.raises(NotFittedError):
        bl.LogisticRegression().save(saved)
    with pytest.raises(ValueError, match=r"save\(fitted, path\)"):
        bl.save(str(saved), bl.load(saved))
    assert saved.read_bytes() == before


def test_an_interrupted_save_leaves_the_old_file_and_no_other(saved, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        bl.ProbitRegression().fit(X, Y).save(saved)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)


def test_a_file_cut_anywhere_is_refused_by_name(saved):
    whole = saved.read_bytes()
    for size in range(0, len(whole), 37):
        saved.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"fit\.bayeslin .*cut short"):
            bl.load(saved)


@pytest.mark.slow
def test_a_flipped_bit_is_refused_or_harmless(saved):
    whole, expected = saved.read_bytes(), bl.load(saved).predict_proba(X)
    refusals = []
    for place in range(0, len(whole), 23):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            loaded = bl.load(saved)
        except ValueError as error:
            refusals.append(str(error))
        else:
            np.testing.assert_array_equal(loaded.predict_proba(X), expected)
    assert refusals
    assert all("fit.bayeslin" in message for message in refusals)


def rewrite(path, edit, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["bayeslin.json"])
    edit(document, members)
    members["bayeslin.json"] = json.dumps(document)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)


def pickled_array():
    np.save(stream := io.BytesIO(), np.array([{}]), allow_pickle=True)
    return stream.getvalue()


EDITS = {
    "newer version": (lambda d, _: d.update(version=99, written_by="9.0"), "newer.*9.0.*Upgrade"),
    "a name to import": (lambda d, _: d.update(value={"json:JSONDecoder": {}}), "newer"),
    "a method replaced": (
        lambda d, _: d["value"]["logistic_regression"].update(predict=1),
        "damaged.*'predict'",
    ),
    "a field lost": (lambda d, _: d.update(value={"column": {"name": "x"}}), "damaged.*'kind'"),
    "a pickle": (lambda _, m: m.update({"0.npy": pickled_array()}), "damaged.*pickle"),
    "an array lost": (lambda _, m: m.pop("0.npy"), "damaged"),
}


@pytest.mark.parametrize("case", EDITS)
def test_a_file_that_this_release_could_not_have_written_is_refused(saved, case):
    edit, message = EDITS[case]
    rewrite(saved, edit)
    with pytest.raises(ValueError, match=f"fit.bayeslin is .*{message}"):
        bl.load(saved)


def test_nothing_is_ever_unpacked(saved):
    rewrite(saved, lambda *_: None, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        bl.load(saved)


def test_a_shortened_array_is_refused_though_its_checksum_holds(tmp_path):
    bl.LogisticRegression().fit(*bl.datasets.load("challenger")).save(tmp_path / "fit")
    with zipfile.ZipFile(tmp_path / "fit") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    np.save(short := io.BytesIO(), np.load(io.BytesIO(members["0.npy"]))[:-1])
    with zipfile.ZipFile(tmp_path / "short", "w") as archive:
        for member in (members | {"0.npy": short.getvalue()}).items():
            archive.writestr(*member)
    with pytest.raises(ValueError, match=r"0\.npy has shape"):
        bl.load(tmp_path / "short")
