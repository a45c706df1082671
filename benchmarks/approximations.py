"""EP against NUTS, and `check` against `compare`, on wdbc."""

import os
import subprocess
import sys
import tempfile
import time

from harness import best_seconds, record

import bayeslin as bl

START = "import bayeslin as bl; X, y = bl.datasets.load('wdbc'); model = bl.LogisticRegression(); "
CHECK = START + "print(bl.check(model.fit(X, y), X, y, random_state=0))"
COMPARE = START + "print(bl.compare(model, X, y, random_state=0))"


def in_new_process(script, **environment):
    subprocess.run(
        [sys.executable, "-c", script],
        check=True,
        capture_output=True,
        env=os.environ | environment,
    )


def ep_against_nuts():
    X, y = bl.datasets.load("wdbc")
    ep = bl.LogisticRegression(inference="ep")
    nuts = bl.LogisticRegression(inference=bl.NUTS(progress=False), random_state=0)
    # The first fit compiles.
    nuts.fit(X, y)
    fast, slow = best_seconds(lambda: ep.fit(X, y), lambda: nuts.fit(X, y), repeats=5)
    detail = f"{fast * 1000:.0f} ms against {slow:.2f} s"
    record("EP on wdbc: times as fast as compiled NUTS", slow / fast, at_least=10, detail=detail)


def check_against_compare():
    with tempfile.TemporaryDirectory() as cache:
        flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}"}
        start = time.perf_counter()
        in_new_process(COMPARE, **flags)
        cold = time.perf_counter() - start
        quick, warm = best_seconds(
            lambda: in_new_process(CHECK), lambda: in_new_process(COMPARE, **flags)
        )
    for state, slow in (("empty", cold), ("filled", warm)):
        record(
            f"check on wdbc, new process: share of compare's time, compile cache {state}",
            quick / slow,
            at_most=0.2,
            detail=f"{quick:.1f} s against {slow:.1f} s",
        )


if __name__ == "__main__":
    ep_against_nuts()
    check_against_compare()
