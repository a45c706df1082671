"""Dask input gives the in-memory answer, on a real cluster too."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import bayeslin as bl
from bayeslin.latent.solvers import warm_start

pytestmark = pytest.mark.slow

dask = pytest.importorskip("dask")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def sample(rows=900, classes=2):
    """Sorted by label, so that most partitions hold one class."""
    rng = np.random.default_rng(0)
    y = np.sort(np.arange(rows) % classes)
    return rng.standard_normal((rows, 4)) + 0.4 * y[:, None] + [0, 1.7e9, 0, 3], y


def assert_same(found, expected, shift=1e-6):
    assert found.classes_.tolist() == expected.classes_.tolist()
    assert list(found.posterior_.names) == list(expected.posterior_.names)
    gaps = (found.posterior_.mean - expected.posterior_.mean) / expected.posterior_.sd
    assert np.abs(gaps).max() < shift
    np.testing.assert_allclose(found.posterior_.sd, expected.posterior_.sd, rtol=shift)
    evidence = getattr(expected, "log_evidence_", 0)
    assert getattr(found, "log_evidence_", 0) == pytest.approx(evidence, abs=10 * shift)


MODELS = [
    (bl.LogisticRegression(inference="laplace"), 2),
    (bl.LogisticRegression(inference="laplace"), 3),
    (bl.ProbitRegression(inference="mle"), 2),
    *((bl.GaussianClassifier(covariance=form), 3) for form in ("shared", "separate", "diagonal")),
]


@pytest.mark.parametrize(("model", "classes"), MODELS, ids=str)
def test_arrays_match_memory_whatever_their_chunks(model, classes):
    X, y = sample(classes=classes)
    weights = (np.arange(len(y)) % 4) * (np.arange(len(y)) >= 100)
    lazy = da.from_array(X, (100, 3)), da.from_array(y, 250), weights
    assert_same(clone(model).fit(*lazy), clone(model).fit(X, y, weights), shift=1e-5)


@pytest.mark.parametrize(
    "model", [bl.LogisticRegression(inference="laplace"), bl.GaussianClassifier()], ids=str
)
def test_a_constant_column_is_left_out(model):
    X, y = sample()
    X[:, 1] = 0.1
    with pytest.warns(UserWarning, match="left out: 'x1'"):
        found, expected = (clone(model).fit(rows, y) for rows in (da.from_array(X, 200), X))
    assert_same(found, expected)


def table():
    X, y = sample()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        flag=X[:, 0] > 1,
        site=np.array(["north", "east", "south"])[np.arange(len(y)) // 301],
        size=pd.Categorical(
            np.array(["small", "big"])[np.arange(len(y)) % 2], ["small", "huge", "big"]
        ),
    )
    return frame.assign(label=np.array(["yes", "no"])[y])


def test_frames_learn_categories_across_partitions_and_skip_empty_ones():
    frame = table().assign(row=range(900))
    lazy = dd.from_pandas(frame, npartitions=5)
    frame, lazy = (rows[rows["row"] >= 200].drop(columns="row") for rows in (frame, lazy))
    found = bl.LogisticRegression(inference="laplace").fit(
        lazy.drop(columns="label"), lazy["label"]
    )
    assert_same(
        found,
        bl.LogisticRegression(inference="laplace").fit(frame.drop(columns="label"), frame["label"]),
        1e-5,
    )
    assert found.predict(lazy).compute().tolist() == found.predict(frame).tolist()


def test_parquet_files_and_arrays_of_unknown_length(tmp_path):
    frame = table()
    dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path)
    lazy, columns = dd.read_parquet(tmp_path), ["a", "c"]
    expected = bl.LogisticRegression(inference="laplace").fit(frame[columns], frame["label"])
    assert_same(
        bl.LogisticRegression(inference="laplace").fit(lazy[columns], lazy["label"]), expected
    )
    unknown = bl.LogisticRegression(inference="laplace").fit(lazy[columns].values, frame["label"])
    np.testing.assert_allclose(unknown.coef_, expected.coef_)


def test_rows_stay_paired_when_their_order_changes_with_every_read():
    frame = table()[["a", "c", "label"]].sample(frac=1, random_state=0)
    lazy = dd.from_pandas(frame, npartitions=3, sort=False)
    lazy = lazy.map_partitions(lambda rows: rows.sample(frac=1), meta=lazy._meta)
    found = bl.LogisticRegression(inference="laplace").fit(lazy[["a", "c"]], lazy["label"])
    assert_same(
        found, bl.LogisticRegression(inference="laplace").fit(frame[["a", "c"]], frame["label"])
    )


def test_predictions_are_lazy_and_outlast_a_refit():
    X, y = sample()
    model, lazy = bl.LogisticRegression(inference="laplace").fit(X, y), da.from_array(X, 200)
    calls = [model.predict, model.predict_proba, model.decision_function]
    calls.append(lambda rows: model.predict_interval(rows, 0.5)[1])
    found, expected = [call(lazy) for call in calls], [call(X) for call in calls]
    assert model.score(lazy, da.from_array(y, 300)) == model.score(X, y)
    model.fit(X, 1 - y)
    for result, wanted in zip(found, expected, strict=True):
        assert isinstance(result, da.Array)
        np.testing.assert_allclose(result.compute(), wanted)


def test_bad_input_is_named():
    X, y = sample()
    lazy, model = da.from_array(X, 200), bl.LogisticRegression()
    with pytest.raises(ValueError, match="900 rows but y"):
        model.fit(lazy, da.from_array(y[1:], 200))
    with pytest.raises(ValueError, match="only one class"):
        model.fit(lazy, 0 * y)
    with pytest.raises(ValueError, match="nothing to fit"):
        model.fit(lazy, y, 0 * y)
    X[430, 2] = np.inf
    with pytest.raises(ValueError, match="infinity in column 'x2', row 430"):
        model.fit(da.from_array(X, 200), y)
    with pytest.raises(ValueError, match="infinity in column 'x2', row 430"):
        model.fit(da.from_array(X, 200), y, np.arange(900) // 10 != 40)


@pytest.mark.parametrize(
    "call",
    [
        bl.LogisticRegression(inference="variational").fit,
        bl.LogisticRegression(inference="nuts").fit,
        bl.LogisticRegression().partial_fit,
        bl.LogisticRegression().to_pymc,
        bl.NaiveBayes().fit,
        bl.FisherDiscriminant().fit,
        bl.OneVsOne(bl.LogisticRegression()).fit,
        lambda X, y: bl.compare(bl.LogisticRegression(), X, y),
    ],
)
def test_what_needs_the_rows_in_memory_says_so(call):
    X, y = sample()
    with pytest.raises(ValueError, match="Dask"):
        call(da.from_array(X, 200), y)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Without a dashboard the scheduler still serves health checks. Keep them off 8787.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def test_a_worker_lost_during_a_fit_changes_nothing(cluster, tmp_path, monkeypatch):
    model, fatal_read = bl.LogisticRegression(inference="laplace"), 5
    monkeypatch.setattr(warm_start, "LARGE", 2**14)
    X, y = sample(20_000)
    log, own = str(tmp_path / "reads"), os.getpid()

    def dying(block, block_id=None):
        """Partway through the fit, the worker that reads the third block dies on the spot."""
        if block_id[0] == 2 and os.getpid() != own:
            with open(log, "a") as file:
                print(os.getpid(), file=file)
            if len(Path(log).read_text().split()) == fatal_read:
                os._exit(1)
        return block

    lazy = da.from_array(X, (4000, 4)).map_blocks(dying, meta=X[:0])
    with dask.config.set(scheduler=cluster):
        found = clone(model).fit(lazy, da.from_array(y, 4000))
    readers = Path(log).read_text().split()
    assert readers[fatal_read - 1] not in readers[fatal_read:]
    assert len(readers) > fatal_read
    assert_same(found, clone(model).fit(X, y), shift=1e-3)


def test_gaussian_classes_on_a_cluster(cluster):
    X, y = sample()
    with dask.config.set(scheduler=cluster):
        found = bl.GaussianClassifier().fit(da.from_array(X, 200), y)
    assert_same(found, bl.GaussianClassifier().fit(X, y))
