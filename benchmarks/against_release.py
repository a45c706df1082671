"""The report and a large comparison, beside the second release's, taken from git's history.

    python benchmarks/against_release.py report
    python benchmarks/against_release.py compare [ROWS]

Each runs in a new process, with warm caches. The release takes minutes on the default 100,000 rows.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from harness import ROOT, best_seconds, record, source_at

RELEASE = "e62a90a"
COMPARE = """
import sys
import bayeslin as bl
from harness import logistic_data

X, y = logistic_data(int(sys.argv[1]), 20)
bl.compare(bl.LogisticRegression(inference="laplace"), X, y, random_state=0)
"""


def race(work, folder, warming, arguments, target, repeats):
    def run(source, arguments):
        paths = {"PYTHONPATH": os.pathsep.join([str(source), str(ROOT / "benchmarks")])}
        # Both sides keep their bytecode, as an installed package does.
        paths |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
        command = [sys.executable, *arguments]
        subprocess.run(command, cwd=folder, env=os.environ | paths, check=True, capture_output=True)

    for source in ROOT, folder.parent:
        run(source, warming)
    jobs = (partial(run, source, arguments) for source in (ROOT, folder.parent))
    ours, theirs = best_seconds(*jobs, repeats=repeats)
    detail = f"{ours:.1f} s against {theirs:.1f} s"
    record(f"{work}: time over {RELEASE}'s", ours / theirs, at_most=target, detail=detail)


def report(folder):
    command = "-m", "bayeslin", "report", "wdbc", "--out", "wdbc.html"
    race("`bayeslin report wdbc`", folder, command, command, 0.5, repeats=3)


def compare(folder, rows="100000"):
    work = f"`compare` on {int(rows):,} × 20"
    race(work, folder, ("-c", COMPARE, "200"), ("-c", COMPARE, rows), 0.25, repeats=1)


if __name__ == "__main__":
    with source_at(RELEASE) as release:
        # Python looks in the working directory first, so that holds neither package.
        (empty := Path(release, "work")).mkdir()
        {"report": report, "compare": compare}[sys.argv[1]](empty, *sys.argv[2:])
