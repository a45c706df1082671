"""Fits by Dask to data on disk that is larger than all its workers' memory limits together."""

import tempfile
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from harness import correlated_columns, record
from scipy.special import expit

import bayeslin as bl

PIECES, ROWS, COLUMNS = 60, 100_000, 50
WORKERS, LIMIT = 2, 750e6


def write(folder):
    """One file, so that a memory map can read it too. Returns it and the labels."""
    path, rng = Path(folder) / "X.bin", np.random.default_rng(0)
    weights, labels = rng.standard_normal(COLUMNS) * 2 / np.sqrt(COLUMNS), []
    with path.open("wb") as file:
        for seed in range(1, PIECES + 1):
            X = correlated_columns(ROWS, COLUMNS, seed)
            labels.append(rng.random(ROWS) < expit(X @ weights))
            X.tofile(file)
    return path, np.concatenate(labels)


def read(path, piece):
    cells = ROWS * COLUMNS
    return np.fromfile(path, count=cells, offset=8 * cells * piece).reshape(ROWS, COLUMNS)


def timed_fit(model, X, y):
    start = time.perf_counter()
    return model.fit(X, y).posterior_, time.perf_counter() - start


def main(folder, client):
    path, y = write(folder)
    pieces = [dask.delayed(read)(path, piece) for piece in range(PIECES)]
    X = da.concatenate([da.from_delayed(piece, (ROWS, COLUMNS), float) for piece in pieces])
    detail = f"{len(y):,} × {COLUMNS}; {WORKERS} workers of {LIMIT / 1e6:g} MB"
    record(
        "Dask: the data over the workers' memory",
        X.nbytes / (WORKERS * LIMIT),
        at_least=1,
        detail=detail,
    )
    workers = set(client.nthreads())
    for model in (bl.LogisticRegression(inference="laplace"), bl.GaussianClassifier()):
        name = type(model).__name__
        found, seconds = timed_fit(model, X, da.from_array(y, ROWS))
        expected, local = timed_fit(model, np.memmap(path, float, "r", shape=X.shape), y)
        detail = f"{seconds:.3g} s against {local:.3g} s"
        record(f"Dask {name}: time over a memory map's", seconds / local, detail=detail)
        gap = np.abs((found.mean - expected.mean) / expected.sd).max()
        record(f"Dask {name}: gap from that fit, in sds", gap, at_most=1e-3)
    record("Dask: workers restarted", len(workers - set(client.nthreads())), at_most=0)
    peak = max(
        client.run(lambda dask_worker: max(dask_worker.monitor.quantities["memory"])).values()
    )
    record("Dask: a worker's highest sampled memory, in MB", peak / 1e6, at_most=LIMIT / 1e6)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=int(LIMIT),
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
        ) as cluster,
        Client(cluster) as client,
    ):
        main(folder, client)
