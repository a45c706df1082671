"""`compare` and its report on 100,000 × 20. Pass a row count for another size."""

import resource
import sys
import tempfile
from pathlib import Path

from harness import clock, logistic_data, record

import bayeslin as bl


def main(rows=100_000):
    X, y = logistic_data(rows, 20)
    start = clock()
    result = bl.compare(bl.LogisticRegression(inference="laplace"), X, y, random_state=0)
    compared = clock()
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        result.to_html(page)
        size = page.stat().st_size
    work = f"compare on {rows:,} × 20"
    detail = (
        f"{len(result.sampling.runs)} run of NUTS, "
        f"{result.sampling.setup_seconds:.0f} s of it compiling; "
        f"probabilities: {result.verdict('probabilities')}"
    )
    record(f"{work}: seconds", compared - start, at_most=55, detail=detail)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    record(f"{work}: peak memory with the report, in GB", peak / 1e9, at_most=2)
    detail = f"written in {clock() - compared:.0f} s"
    record(f"{work}: the report, in MB", size / 1e6, detail=detail)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
