"""Softmax predictions with 40 classes, beside the first release's, taken from git's history."""

import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from harness import ROOT, record, source_at
from scipy.special import softmax

RELEASE = "8c5f577"
CLASSES, COLUMNS = 40, 10
# Training rows and new rows. Fewer training rows leave wider scores, which take more points.
SIZES = ((10_000, 320), (1_000, 48))
# So many new rows are held against so many independent draws.
JUDGED, DRAWS = 8, 1_000_000


def measure(folder):
    """Fit and time whichever bayeslin lies in the working directory."""
    sys.path.insert(0, "")
    import bayeslin as bl

    results = []
    for rows, new in SIZES:
        rng = np.random.default_rng(0)
        X = rng.standard_normal((rows + new, COLUMNS))
        scores = X @ rng.normal(0, 0.5, (COLUMNS, CLASSES))
        y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        fit = bl.LogisticRegression(inference="laplace").fit(X[:rows], y[:rows])
        # The first call makes the points.
        fit.predict_proba(X[rows : rows + 16])
        found = {"X": X[rows:], "mean": fit.posterior_.mean, "cov": fit.posterior_.cov}
        for question in ("predict_proba", "predict"):
            start = time.process_time()
            found[question] = getattr(fit, question)(X[rows:]), time.process_time() - start
        results.append(found)
    Path(folder, "results").write_bytes(pickle.dumps(results))


def measured(source, folder):
    subprocess.run(
        [sys.executable, "-W", "ignore", Path(__file__).resolve(), folder], cwd=source, check=True
    )
    return pickle.loads(Path(folder, "results").read_bytes())


def by_monte_carlo(found):
    rng, truth = np.random.default_rng(0), np.zeros((JUDGED, CLASSES))
    to_scores = np.array([np.kron(np.eye(CLASSES), [1, *x]) for x in found["X"][:JUDGED]])
    variances, axes = np.linalg.eigh(to_scores @ found["cov"] @ to_scores.mT)
    means, roots = to_scores @ found["mean"], axes * np.sqrt(variances.clip(0))[:, None]
    for _ in range(DRAWS // 2000):
        z = rng.standard_normal((CLASSES, 1000))
        truth += softmax(means[:, :, None] + roots @ np.hstack([z, -z]), axis=1).sum(axis=2)
    return truth / DRAWS


def main():
    with source_at(RELEASE) as folder:
        before, after = measured(folder, folder), measured(ROOT, folder)
    for (rows, count), old, new in zip(SIZES, before, after, strict=True):
        work = f"Softmax, {CLASSES} classes, fitted to {rows:,} × {COLUMNS}"
        for question, target in (("predict_proba", 4), ("predict", 20)):
            slow, quick = (1000 * found[question][1] / count for found in (old, new))
            detail = f"{quick:.2f} ms a row against {slow:.1f} ms for {RELEASE}"
            record(f"{work}: {question}'s speed-up", slow / quick, at_least=target, detail=detail)
        changed = np.count_nonzero(old["predict"][0] != new["predict"][0])
        record(f"{work}: labels changed", changed, at_most=0, detail=f"of {count}")
        truth = by_monte_carlo(new)
        was, now = (abs(found["predict_proba"][0][:JUDGED] - truth).max() for found in (old, new))
        detail = f"{was:.2g} for {RELEASE}; against {DRAWS:,} draws"
        record(f"{work}: worst probability's error", now, at_most=1e-3, detail=detail)


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
