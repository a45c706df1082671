"""What EP, skew EP, inference="auto" and `check` cost, against the methods that they replace."""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from harness import best_seconds, record
from long_runs import cases
from method_accuracy import SKEW_EP_CASES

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


def fitting(inference, X, y):
    model = bl.LogisticRegression(inference=inference, random_state=0)
    return lambda: model.fit(X, y)


def against_nuts(repeats):
    X, y = bl.datasets.load("wdbc")
    jobs = [fitting(inference, X, y) for inference in ("ep", "auto", bl.NUTS(progress=False))]
    # The first fits compile and import.
    best_seconds(*jobs, repeats=1)
    ep, auto, nuts = best_seconds(*jobs, repeats=repeats)
    detail = f"{ep * 1000:.0f} ms against {nuts:.2f} s"
    record("EP on wdbc: times as fast as compiled NUTS", nuts / ep, at_least=10, detail=detail)
    detail = f"{auto:.2f} s against {nuts:.2f} s"
    record("auto on wdbc: share of compiled NUTS's time", auto / nuts, at_most=1, detail=detail)


def skew_ep_against_ep(repeats):
    for name, _, X, y in cases():
        if name in SKEW_EP_CASES:
            fits = fitting("skew_ep", X, y), fitting("ep", X, y)
            jobs = (lambda fit=fit: fit().summary() for fit in fits)
            skew, ep = best_seconds(*jobs, repeats=repeats)
            work = f"Skew EP on {name}, fit and summary: times EP's time"
            record(work, skew / ep, at_most=3, detail=f"{skew * 1000:.0f} ms")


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="start no new processes")
    options = parser.parse_args()
    for benchmark in (against_nuts, skew_ep_against_ep):
        benchmark(options.repeats)
    if not options.quick:
        check_against_compare()
