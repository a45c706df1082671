"""Write the pickles and format 1 comparisons in `released/`, with the answers that they gave.

This runs on the first release, commit 8c5f577, and takes that commit's own samples:

    cd CHECKOUT_OF_8c5f577 && PYTHONPATH=. python PATH/TO/tests/storage/write_released.py
"""

import gc
import json
import pickle
import runpy
import warnings
from contextlib import suppress
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayeslin as bl

# By path, since another installed package may be called `tests`.
RESAMPLED_FIT = runpy.run_path("tests/resampled.py")["_fit"]
SAMPLES = runpy.run_path("tests/storage/write_samples.py")
SHORT_RUN, closed_forms, tables = (SAMPLES[n] for n in ("SHORT_RUN", "closed_forms", "tables"))
FOLDER = Path(__file__).with_name("released")
QUESTIONS = ("coefficients", "probabilities", "decisions")
# Enough draws to be trusted, and tolerances that so few can settle, so that the verdicts vary.
REFERENCE = bl.NUTS(draws=450, chains=2)
TOLERANCES = {"shift": 0.4, "sd_ratio": 0.3, "probability": 0.06, "flipped": 0.3}


def estimators():
    """Each sample's table and unfitted estimator."""
    sampled = {"inference": SHORT_RUN, "random_state": 0}
    return closed_forms() | {
        "probit_laplace": ("two", bl.ProbitRegression()),
        "logistic_ep": ("two", bl.LogisticRegression(inference="ep")),
        "softmax_laplace": ("three", bl.LogisticRegression()),
        "logistic_nuts": ("two", bl.LogisticRegression(**sampled)),
        "gaussian_nuts": ("two", bl.GaussianClassifier(**sampled)),
        "naive_bayes_nuts": ("two", bl.NaiveBayes(**sampled)),
        "naive_bayes_exact": ("mixed", bl.NaiveBayes(inference="exact")),
        "least_squares": ("two", bl.LeastSquaresClassifier()),
        "perceptron": ("two", bl.Perceptron(max_epochs=2)),
        "scaled": ("two", make_pipeline(StandardScaler(), bl.LogisticRegression())),
    }


def comparisons(X, y):
    weights = np.arange(len(y)) % 3
    student = bl.LogisticRegression(prior=bl.StudentTPrior(1, 2.5))
    pipeline = make_pipeline(bl.GaussianBasis(centres=2), bl.ProbitRegression())
    cases = {
        "methods": (bl.LogisticRegression(), {"methods": ["laplace", "ep", "mle", SHORT_RUN]}),
        "weighted_t_prior": (student, {"sample_weight": weights}),
        "pipeline": (pipeline, {"X_test": X[:6], "y_test": y[:6]}),
        "generative": (bl.GaussianClassifier(), {"methods": {"own": "exact", "ml": "mle"}}),
    }
    cases["methods"][1]["tolerances"] = TOLERANCES | {"sd_ratio": 0.02}
    common = {"reference": REFERENCE, "tolerances": TOLERANCES, "random_state": 1}
    return {
        name: bl.compare(estimator, X, y, **common | options)
        for name, (estimator, options) in cases.items()
    }


def fit_answers(fitted, X):
    """Asking these fills the fit's caches."""
    found = {"decision_function": fitted.decision_function(X[:3])}
    if hasattr(fitted, "predict_proba"):
        found["predict_proba"] = fitted.predict_proba(X[:3])
    if hasattr(fitted, "posterior_"):
        found["mean"] = fitted.posterior_.mean[:6]
        # Some estimates have no standard errors.
        with suppress(ValueError):
            found["sd"] = fitted.posterior_.sd[:6]
            fitted.predict_interval(X[:3])
    return {name: value.tolist() for name, value in found.items()}


def comparison_answers(result):
    methods = result.coefficients.index.unique("method")
    return {
        "verdicts": {m: {q: result.verdict(q, m) for q in QUESTIONS} for m in methods},
        "coefficients": result.coefficients.to_dict("list"),
        "predictions": result.predictions.to_dict("list"),
    }


def shorten_large_caches():
    """They take megabytes. A release that went on to use them would give wrong answers."""
    from bayeslin.storage.tags import class_of

    bent = class_of("bent_laplace_law")
    for law in gc.get_objects():
        if type(law) is bent and "_points" in vars(law):
            vars(law)["_points"] = law._points[:2].copy()


def check_answers(result):
    figures = "pareto_k ess draws log_evidence log_evidence_error trusted method predictive robust"
    return {
        "verdicts": {
            predictive: {question: result.verdict(question, predictive) for question in QUESTIONS}
            for predictive in ("auto", "plugin", "probit", "integral")
        },
        "figures": {name: getattr(result, name) for name in figures.split()},
        "coefficients": result.coefficients.to_dict("list"),
    }


def main():
    from bayeslin.storage.tags import CLASSES, class_of

    FOLDER.mkdir(exist_ok=True)
    data, cases = tables(), estimators()
    fits = {name: new.fit(*data[table]) for name, (table, new) in cases.items()}
    (FOLDER / "fresh.pickle").write_bytes(pickle.dumps(fits))
    index = {
        "classes": {tag: [class_of(tag).__module__, class_of(tag).__name__] for tag in CLASSES},
        "fits": {
            name: {"table": table, "answers": fit_answers(fits[name], data[table][0])}
            for name, (table, _) in cases.items()
        },
    }
    shorten_large_caches()
    joblib.dump(fits, FOLDER / "used.joblib", compress=3)

    # Arrays, so that the pickles do not depend on how pandas pickles a table.
    X, y = data["two"][0].to_numpy(), data["two"][1]
    results = comparisons(X, y)
    index["comparisons"] = {name: comparison_answers(found) for name, found in results.items()}
    for name, result in results.items():
        result.save(FOLDER / f"{name}.bayeslin")
        del vars(result)["coefficients"], vars(result)["predictions"]
    shorten_large_caches()
    joblib.dump(results, FOLDER / "comparisons.joblib", compress=3)

    settings = [SHORT_RUN, bl.StudentTPrior(4, 2), bl.families.Pareto(0.5), bl.ProbitRegression()]
    others = {
        "settings": settings,
        "posterior": fits["gaussian"].posterior_,
        "approximation": bl.laplace_approximation(lambda w: -((w[0] - 3) ** 2) / 8, [0.0]),
        "check": bl.check(bl.LogisticRegression().fit(X, y), X, y, random_state=0),
        "sweep": bl.sweep(
            bl.LogisticRegression(),
            X,
            y,
            "prior_scale",
            values=[0.5, 2],
            reference=REFERENCE,
            random_state=0,
        ),
    }
    for name, value in others.items():
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(value))
    index["check"] = check_answers(others["check"])
    index["sweep"] = others["sweep"].table[["shift", *QUESTIONS]].to_dict("list")
    (FOLDER / "index.json").write_text(json.dumps(index) + "\n")


if __name__ == "__main__":
    # The samples are cut short to keep the files small, and say so.
    warnings.simplefilter("ignore")
    with mock.patch.object(bl.NUTS, "fit", RESAMPLED_FIT):
        main()
