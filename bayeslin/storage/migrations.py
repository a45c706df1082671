"""Bringing the records of an older file or pickle up to today's classes.

When a stored class gains, loses or renames a field, or a field changes its meaning, add a step to
`STEPS`. That raises the format's version. Then run `tests/storage/write_samples.py`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from sklearn.pipeline import Pipeline

from bayeslin.storage.tags import class_of, tag_of

Fields: TypeAlias = dict[str, Any]
# By today's tag, what to do to an object's fields, which are already decoded.
Step: TypeAlias = dict[str, Callable[[Fields], Fields]]


def _regression_to_2(fields: Fields) -> Fields:
    # What it has is kept: a subclass with its own `__getstate__` pickles no version.
    fields = {"formula": None, "missing": "error"} | fields
    # A comparison or a committee also stores estimators that were never fitted.
    if "classes_" not in fields:
        return fields
    return dict.fromkeys(["_whitened_offset", "_past_modes", "_class_split", "_choice"]) | fields


def _generative_to_2(fields: Fields) -> Fields:
    return {"_choice": None} | fields if "classes_" in fields else fields


def _tolerances_to_2(fields: Fields) -> Fields:
    # Its verdicts stay as they were saved, by an absolute tolerance on probabilities.
    return fields | {"interval": 0.25, "follows_rare_class": False}


def _measured_to_2(fields: Fields) -> Fields:
    # The comparison that holds it fills these in from its fits.
    unknown = dict.fromkeys(["label", "method", "predictor", "iterations", "log_evidence", "bic"])
    return fields | unknown | {"measured_interval": None, "quantities": None}


def _comparison_to_2(fields: Fields) -> Fields:
    def record(label: str) -> Any:
        fitted = fields["fits"][label]
        while isinstance(fitted, Pipeline):
            fitted = fitted[-1]
        fit = fitted.__bayeslin_fit__()._asdict()
        kept = "method", "predictor", "iterations", "log_evidence", "bic"
        return replace(fields["measured"][label], label=label, **{name: fit[name] for name in kept})

    def part(tag: str, *names: str) -> Any:
        return class_of(tag)(*(fields[name] for name in names))

    sampling = "true_evidence", "runs", "explicit_reference", "diagnostics", "setup_seconds"
    return {
        "subject": part("subject", "estimator", "fits", "training", "test", "statements"),
        "records": {label: record(label) for label in fields["fits"] if label != "nuts"},
        "reference": record("nuts"),
        "sampling": part("nuts_sampling", *sampling),
        "threshold": 0.5,
        **{name: fields[name] for name in ("tolerances", "robust", "seed", "versions")},
    }


def _check_to_2(fields: Fields) -> Fields:
    parameters, predictions = fields["_parameters"], fields["_predictions"]
    own = predictions[fields["predictive"]]

    def record(label: str, method: str, marginals: Any, predictive: str, found: Any) -> Any:
        # It carries the names. No verdict is drawn from its shape.
        moments = fields["_names"], marginals.centre, np.diag(marginals.spread)
        predictor = class_of("model_predictor")(class_of("gaussian_posterior")(*moments), {})
        kept = label, class_of(method)(), predictor, marginals, None, found, predictive, None
        evidence = fields["_own_log_evidence"] if label == method else None
        return class_of("record")(*kept, True, 0, evidence, None, None)

    label, by_predictive = fields["method"], {p: gaps.own for p, gaps in predictions.items()}
    truth = parameters.reference, "integral", {"integral": own.reference}
    # The classes' names are lost. Their shares are not read, since the tolerance is absolute.
    unknown = np.empty(0)
    rows = "training row", fields["_positions"], own.weights, None, unknown, unknown
    found = fields["log_evidence"], fields["log_evidence_error"]
    evidence = None if np.isnan(found[0]) else found
    figures = (fields[name] for name in ("pareto_k", "pareto_k_range", "ess", "draws"))
    # The weights' own faults follow from those figures.
    lasting = tuple(fault for fault in fields["faults"] if not fault.startswith("the weights'"))
    return {
        "subject": class_of("gaps_only")(fields["_statements"], class_of("compared_rows")(*rows)),
        "records": {
            label: record(label, label, parameters.own, fields["predictive"], by_predictive)
        },
        "reference": record("true posterior", "importance", *truth),
        "sampling": class_of("importance_sampling")(evidence, *figures, lasting),
        "threshold": 0.5,
        "seed": 0,
        "versions": {},
        **{name: fields[name] for name in ("tolerances", "robust")},
    }


def _sweep_to_2(fields: Fields) -> Fields:
    table = fields["table"].assign(probability_tolerance=fields["tolerances"].probability)
    # It kept the gaps at each value, but not the estimates behind them.
    kept = {name: fields[name] for name in ("over", "tolerances")} | {
        "estimates": table.iloc[:0, :0]
    }
    return kept | {"table": table, "axis_label": fields["_axis_label"], "robust": fields["_robust"]}


_TO_VERSION_2: Step = {
    "column": lambda fields: fields | {"spare": ()},
    "columns": lambda fields: fields | {"formula": None},
    "design": lambda fields: fields | {"many_valued": (), "value_pairs": (), "spare_sd": 0.0},
    "logistic_regression": _regression_to_2,
    "probit_regression": _regression_to_2,
    "gaussian_classifier": _generative_to_2,
    "naive_bayes": _generative_to_2,
    "tolerances": _tolerances_to_2,
    "record": _measured_to_2,
    "comparison": _comparison_to_2,
    "check": _check_to_2,
    "sweep": _sweep_to_2,
}


def _weighting_to_3(fields: Fields) -> Fields:
    if "classes_" not in fields:
        return fields
    # A Gaussian process kept its rows' weights. A regression kept only each class's total, which
    # shows weighting if it is not whole.
    weights = set(fields.get("_weights", [1.0]))
    totals = fields["_fitted_data"].class_totals if "_fitted_data" in fields else np.zeros(1)
    is_common = len(weights) == 1 and (totals == totals.round()).all()
    return {"_common_weight": float(weights.pop()) if is_common else None} | fields


def _regression_to_3(fields: Fields) -> Fields:
    if "classes_" not in fields:
        return fields
    # The batches so far count as one.
    kept = {name: fields[name] for name in fields if name not in ("_past_modes", "_class_split")}
    return _weighting_to_3({"_past_batches": None} | kept)


def _skew_correction_to_3(fields: Fields) -> Fields:
    kind: Any = class_of("skew_correction")
    rows, third = np.arange(len(counts := fields["counts"])), fields["cumulants"][0]
    return vars(kind.of(rows, counts, fields["directions"], counts * third, np.ones(len(rows))))


def _predictor_to_3(fields: Fields) -> Fields:
    """Each model and method had a class of its own. Their fields tell them apart."""
    weights: Any = fields["weights"]
    if "basis" in fields:
        parts = (fields[name] for name in ("design", "basis", "inputs", "positions"))
        term = class_of("kernel_term")(*parts)
    else:
        tag, part = ("span_term", "span") if "span" in fields else ("fixed_term", "design")
        term = class_of(tag)(fields[part])
        if tag_of(type(weights)) == "skew_posterior":
            weights = weights.without_rows()
    if "covariance" in fields:
        term = class_of("groups_term")(term, None, fields["covariance"])
    return {
        "term": term,
        "likelihood": fields["likelihood"],
        "classes": fields.get("classes", np.arange(2)),
        "weights": weights,
        "heavy_tailed": fields.get("heavy_tailed", False),
        "drawn": _with_effects(weights, fields["u"]) if "u" in fields else None,
    }


def _design_to_3(fields: Fields) -> Fields:
    ends = np.full((2, len(fields["columns"])), np.nan)
    # Places past the columns' own were those of groups.
    ends[:, [j for j in fields["many_valued"] if j < ends.shape[1]]] = [[-np.inf], [np.inf]]
    for place, *pair in fields["value_pairs"]:
        ends[:, place : place + 1] = np.c_[pair]
    kept = {name: fields[name] for name in fields if name not in ("many_valued", "value_pairs")}
    return kept | {"ends": ends, "constants": None, "spare_root": None}


def _group_covariance_to_3(fields: Fields) -> Fields:
    kept, scales = {k: v for k, v in fields.items() if k != "term_scales"}, fields["term_scales"]
    return kept | {"basis": np.diag(1 / scales), "families": np.arange(len(scales))}


def _with_effects(weights: Any, u: Any) -> Any:
    chains = getattr(weights, "draws", weights.pooled[None])
    draws = np.concatenate([chains, u.reshape(*chains.shape[:2], -1)], axis=-1)
    return class_of("sampled_posterior")(np.arange(draws.shape[-1]), draws)


def _nuts_sampling_to_3(fields: Fields) -> Fields:
    before, last = (fields["runs"][0], *fields["runs"])[-2:]
    is_longer = before != last and replace(before, draws=last.draws) == last
    kept = {name: fields[name] for name in fields if name != "extends"}
    return kept | {"untimed_draws": before.draws if fields.get("extends") and is_longer else 0}


def _model_subject_to_3(fields: Fields) -> Fields:
    new = {"text": "listing", "compared_rows": "rows", "on_scales": "note_on_parameters"}
    renamed = {new.get(name, name): value for name, value in fields.items()}
    return renamed | {"modes": None, "remedies": {}, "setup": ""}


_TO_VERSION_3: Step = {
    "logistic_regression": _regression_to_3,
    "probit_regression": _regression_to_3,
    "cloglog_regression": _regression_to_3,
    "gaussian_process_classifier": _weighting_to_3,
    # Its verdicts on decisions, and under several modes, stay as they were saved.
    "tolerances": lambda fields: fields | {"allows_ties": False, "weighs_modes": False},
    "nuts_sampling": _nuts_sampling_to_3,
    "past_batches": lambda fields: dict.fromkeys(class_of("past_batches").__annotations__, 0.0),
    "skew_correction": _skew_correction_to_3,
    "skew_posterior": lambda fields: vars(fields["correction"].applied_to(fields["gaussian"])),
    "bent_laplace_law": lambda fields: {"gaussian": fields["bell"], "kernel": fields["kernel"]},
    "latent_predictor": _predictor_to_3,
    # It goes on taking the `spare` levels that it kept, and no others.
    "accepts": lambda fields: fields | {"unknown_levels": False},
    "nested_posterior": lambda fields: {"skewness": None, "components": (), "error": None} | fields,
    "design": _design_to_3,
    "group_covariance": _group_covariance_to_3,
    "columns": lambda fields: fields | {"reading": ()},
    # It keeps its prior through later batches.
    "feature_part": lambda fields: fields | {"sums": None},
    "model_subject": _model_subject_to_3,
    "model_predictor": lambda fields: fields | {"prefixes": {}},
}

# The step at index i takes version i + 1 to version i + 2.
STEPS = [_TO_VERSION_2, _TO_VERSION_3]

# From the tags that are no longer written to today's.
NEW_TAGS = {"measured": "record", "past_modes": "past_batches", "model_laplace": "laplace"}
NEW_TAGS |= {"nested_laplace": "laplace", "marginal_mle": "mle"}
_LATENT = ["wide", "weighted_regression"]
_LATENT += [f"{q}_{m}" for q in ("gaussian", "skew", "sampled") for m in ("regression", "process")]
_LATENT += ["nested", "marginal_maximum", "drawn_groups"]
NEW_TAGS |= {f"{kind}_predictor": "latent_predictor" for kind in _LATENT}


def current_version() -> int:
    return len(STEPS) + 1


def migrate(tag: str, fields: Fields, version: int) -> Fields:
    for step in STEPS[version - 1 :]:
        fields = step[tag](fields) if tag in step else fields
    return fields
