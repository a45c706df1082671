"""Every model of gallery_models.py gets a verdict: python benchmarks/gallery.py [NAME...]

Each is compared by Laplace and ADVI with one run of NUTS. Those draws, where they pass their
checks, must then be accepted as a reference.
"""

import sys
import time
import traceback
import warnings

from gallery_models import MODELS
from harness import record

import bayeslin as bl
from bayeslin.pymc_model.bambi_models import is_bambi, pymc_model_of
from bayeslin.pymc_model.draws import read_draws
from bayeslin.pymc_model.model import FlatModel


def outcome(model):
    if is_bambi(model):
        model.build()
    nuts = bl.NUTS(target_accept=0.95, progress=False)
    result = bl.compare(model, methods=["laplace", "advi"], reference=nuts, random_state=0)
    notes = [f"{label}: {note.text}" for label, note in result.subject.unanswered.items()]
    if "It failed with" in repr(result):
        raise RuntimeError(notes)
    if result.trusted:
        read_draws(result.fits["nuts"], model, FlatModel(pymc_model_of(model)))
    verdicts = [result.verdict("coefficients", label) for label in ("laplace", "advi")]
    notes += [*result.sampling.faults, *map(str, filter(None, [result.second_mode]))]
    return result.trusted, " ".join([*verdicts, *notes])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names, crashes, trusted = sys.argv[1:] or list(MODELS), 0, 0
    for name in names:
        start = time.process_time()
        try:
            is_trusted, words = outcome(MODELS[name]())
            trusted += is_trusted
        except Exception:
            crashes, words = crashes + 1, traceback.format_exc(-6)
        print(f"{name}, {time.process_time() - start:.0f} s: {words}", file=sys.stderr, flush=True)
    detail = f"NUTS passed its checks on {trusted}"
    record(f"Crashes on {len(names)} gallery models", crashes, at_most=0, detail=detail)
