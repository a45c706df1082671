"""Write the pickles of format 2 in `second_release/`, with the answers that they gave.

This runs on the second release, commit e62a90a:

    cd CHECKOUT_OF_e62a90a && PYTHONPATH=. python PATH/TO/tests/storage/write_second_release.py
"""

import json
import pickle
import runpy
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import bayeslin as bl

FOLDER = Path(__file__).with_name("second_release")


def tables():
    """Training rows, their labels, and new rows with an unused level and a new group."""
    i = np.arange(28)
    levels = pd.Categorical.from_codes(np.where(i < 26, i % 3, 3), ["a", "b", "c", "unused"])
    numbers = {f"x{k}": np.sin((k + 2.0) * i) + i % (k + 2) for k in range(9)}
    table = pd.DataFrame(numbers).assign(level=levels, ward=np.where(i < 27, i % 5, 9))
    return table[:24], i[:24] % 4 < 2, table[24:]


def cases():
    """By name: the unfitted estimator, its columns, and its number of rows."""
    two, nine, model = ["x0", "x1"], [f"x{k}" for k in range(9)], bl.LogisticRegression
    grouped = "~ x0 + (1 | ward)"
    return {
        "laplace": (model(), two, 24),
        "auto": (model(inference="auto", random_state=0), two, 12),
        "skew_ep": (model(inference="skew_ep"), two, 24),
        "wide": (model(), nine, 6),
        "wide_skew_ep": (model(inference="skew_ep"), nine, 6),
        "unused_level": (model(), ["x0", "level"], 24),
        "formula": (model(formula="~ x0 * level", prior="weak"), ["x0", "level"], 24),
        "groups": (model(formula=grouped), ["x0", "ward"], 24),
        "groups_quadrature": (model(formula=grouped, inference="quadrature"), ["x0", "ward"], 24),
        "gp": (bl.GaussianProcessClassifier(), two, 24),
        "gp_skew_ep": (bl.GaussianProcessClassifier(inference="skew_ep", optimize=False), two, 12),
        "batches": (model(), two, 24),
    }


def fit_answers(name, fitted, new):
    new = new[cases()[name][1]]
    return {
        "proba": fitted.predict_proba(new)[:, 1].tolist(),
        "lower": fitted.predict_interval(new)[0][:, 1].tolist(),
        "mean": fitted.posterior_.mean.tolist(),
        "sd": fitted.posterior_.sd.tolist(),
        "log_evidence": fitted.log_evidence_,
    }


def result_answers(result):
    return {
        "verdicts": [result.verdict(question) for question in result.questions()],
        "shift": result.coefficients["shift"].tolist(),
        "max_gap": result.predictions["max_gap"].tolist(),
    }


def under_a_t_prior():
    """Comparisons whose reference stays at one mode. The other has half the mass, or 2% of it."""
    two_peaks, resampled = (runpy.run_path(f"tests/{m}.py") for m in ("two_peaks", "resampled"))
    x, y = resampled["simulated"](300, [3.0])
    repeated = x + 1e-2 * np.random.default_rng(1).normal(size=(300, 2))
    for name, prior, data in [
        ("half", bl.StudentTPrior(1, [5, 0.1, 0.1]), (repeated, y)),
        (
            "light",
            bl.StudentTPrior(7, [10, 0.01]),
            (two_peaks["Z"][:130, None], two_peaks["Y"][:130]),
        ),
    ]:
        model, nuts = bl.LogisticRegression(prior=prior), bl.NUTS(draws=600, chains=2)
        yield name, bl.compare(model, *data, reference=nuts, random_state=0)


def stored_paths():
    """Of every class that has a tag, with that tag."""
    from bayeslin.storage.tags import CLASSES, class_of

    return {f"{class_of(tag).__module__}:{class_of(tag).__name__}": tag for tag in CLASSES}


def main():
    FOLDER.mkdir(exist_ok=True)
    X, y, new = tables()
    pickled, index = {}, {}
    for name, (model, columns, rows) in cases().items():
        if name == "batches":
            model.partial_fit(X[columns][:12], y[:12]).partial_fit(X[columns][12:], y[12:])
        else:
            model.fit(X[columns][:rows], y[:rows])
        pickled[name] = model
        index[name] = {"inference": model.inference, "answers": fit_answers(name, model, new)}

    # Arrays, so that the pickles do not depend on how pandas pickles a table.
    X = X[["x0", "x1"]].to_numpy()
    methods, reference = ["laplace", "skew_ep"], bl.NUTS(draws=450, chains=2)
    pickled["comparison"] = bl.compare(
        bl.LogisticRegression(), X, y, methods=methods, reference=reference, random_state=0
    )
    # A check of the first release, as the second pickled it again.
    first = Path("tests/storage/released/check.pickle").read_bytes()
    pickled["first_check"] = pickle.loads(first)
    pickled["modes"] = dict(under_a_t_prior())
    for name, value in pickled.items():
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(value))
    answers = {"fits": index, "comparison": result_answers(pickled["comparison"])}
    answers["modes"] = {name: result_answers(one) for name, one in pickled["modes"].items()}
    answers["classes"] = stored_paths()
    (FOLDER / "index.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    # The samples are small, and say so.
    warnings.simplefilter("ignore")
    # By path, since another installed package may be called `tests`.
    with mock.patch.object(bl.NUTS, "fit", runpy.run_path("tests/resampled.py")["_fit"]):
        main()
