"""The command's fit of a CSV file against pandas' reading: python benchmarks/reading.py"""

import io
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pandas as pd
from harness import best_seconds, logistic_data, record

import bayeslin as bl
from bayeslin.cli import main


def fit_of_a_file(path, rows, columns, **target):
    X, y = logistic_data(rows, columns)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False, float_format="%.6g")

    def command():
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            assert main(["fit", str(path), "--target", "y", "--inference", "laplace"]) == 0

    ours, reading, fitting = best_seconds(
        command,
        lambda: pd.read_csv(path),
        lambda: bl.LogisticRegression(inference="laplace").fit(X, y),
    )
    work = f"bayeslin fit of a {rows:,} × {columns:,} CSV: time over pandas' reading plus the fit"
    detail = f"{ours:.2f} s against {reading:.2f} s and {fitting:.2f} s"
    record(work, ours / (reading + fitting), **target, detail=detail)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        fit_of_a_file(Path(folder, "wide.csv"), 60, 10_000, at_most=3)
        fit_of_a_file(Path(folder, "long.csv"), 200_000, 10)
