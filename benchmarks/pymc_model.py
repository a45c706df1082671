"""A PyMC model against nutpie alone and against pm.fit: python benchmarks/pymc_model.py

Each is timed in a new process, after its imports, with PyTensor's cache warm.
"""

import os
import runpy
import subprocess
import sys
import time
import warnings
from pathlib import Path

from harness import logistic_data, record


def build():
    import pymc as pm

    X, y = logistic_data(1000, 29)
    with pm.Model() as model:
        score = pm.Normal("intercept", 0, 5) + X @ pm.Normal("weights", 0, 2.5, shape=29)
        pm.Bernoulli("y", logit_p=score, observed=y)
    return model


def timed(job):
    import nutpie

    import bayeslin as bl

    model, start = build(), time.perf_counter()
    if job == "compare":
        bl.compare(model, reference=bl.NUTS(progress=False), random_state=0)
    else:
        compiled = nutpie.compile_pymc_model(model)
        nutpie.sample(compiled, draws=1000, chains=4, seed=0, progress_bar=False)
    return time.perf_counter() - start


def timed_advi(job, steps):
    """CPU seconds, compiling included. Ours is made to take as many steps."""
    import pymc as pm

    from bayeslin.pymc_model import advi, methods
    from bayeslin.pymc_model.model import FlatModel

    model = runpy.run_path(Path(__file__).parents[1] / "models/iris_petals.py")["pymc_model"]()
    start = time.process_time() + sum(os.times()[2:4])
    if job == "our_advi":
        advi.ROUNDS, flat = (steps,), FlatModel(model)
        flat.compile()
        with warnings.catch_warnings(action="ignore"):
            methods.MeanFieldADVI().fit(flat, 0)
    else:
        pm.fit(steps, model=model, progressbar=False, random_seed=0)
    return time.process_time() + sum(os.times()[2:4]) - start


def in_new_process(job):
    return float(subprocess.check_output([sys.executable, __file__, job]).split()[-1])


if __name__ == "__main__":
    if sys.argv[1:]:
        print(timed_advi(sys.argv[1], 30_000) if "advi" in sys.argv[1] else timed(sys.argv[1]))
    else:
        # The first run of each fills the cache.
        ours, theirs = (min(map(in_new_process, [job] * 2)) for job in ("compare", "nutpie"))
        record(
            "Laplace comparison of a 30-parameter PyMC model, over nutpie alone",
            ours / theirs,
            at_most=1.5,
            detail=f"{ours:.1f} s against {theirs:.1f} s, each for 4 chains of 1,000 draws",
        )
        ours, theirs = (min(map(in_new_process, [job] * 2)) for job in ("our_advi", "their_advi"))
        record(
            "ADVI on iris_petals, over pm.fit",
            ours / theirs,
            at_most=2,
            detail=f"{ours:.1f} s against {theirs:.1f} s, each for 30,000 steps",
        )
