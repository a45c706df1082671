"""Every latent Gaussian model with every method. Run this file to pin their answers anew."""

import json
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.gaussian_process.kernels import RBF

import bayeslin as bl

PINNED = Path(__file__).with_name("pinned.json")

_rng = np.random.default_rng(0)
_table = pd.DataFrame(_rng.normal(size=(83, 14))).add_prefix("x")
_score = _table.x0 - _table.x1 / 2 + _rng.logistic(size=83)
_two, _three = _score > 0, np.digitize(_score, [-0.8, 0.8])
_narrow = _table[["x0", "x1"]]
_mixed = _narrow.assign(g=pd.Categorical([*np.resize(list("abc"), 82), "unseen"]))
_grouped = _narrow.assign(g=[*np.resize(list("abcdefgh"), 82), "new"])
_prior = bl.GaussianPrior(0.05, 0.15, standardize=True)
_process = partial(bl.GaussianProcessClassifier, kernel=2.0 * RBF(2.0), optimize=False)
_logistic = bl.LogisticRegression

# The estimator, the table, its labels, and how many rows it learns from. The last three are new.
MODELS = {
    "logistic": (_logistic, _narrow, _two, 80),
    "probit": (bl.ProbitRegression, _narrow, expit(_score) > 0.7, 80),
    "formula": (partial(bl.CloglogRegression, formula="~ x0 + g + offset(x1)"), _mixed, _two, 80),
    "softmax": (_logistic, _narrow, _three, 80),
    "wide": (partial(_logistic, prior=_prior), _table, _two, 9),
    "wide softmax": (partial(_logistic, prior=_prior), _table, _three, 9),
    "groups": (partial(_logistic, formula="~ x0 + (1 | g)"), _grouped, _two, 80),
    "process": (_process, _narrow, _two, 12),
    "inducing": (partial(_process, inducing=12, link="probit"), _narrow, _two, 80),
}
_ONLY = {
    "variational": ("logistic", "wide"),
    "mle": ("logistic", "probit", "formula", "softmax"),
    "map": ("logistic", "probit", "formula", "softmax", "wide", "wide softmax"),
    # One for each kind of term, since each compiles.
    "nuts": ("logistic", "wide", "process"),
}
CLOSED_FORMS = "laplace", "ep", "skew_ep", "variational", "map", "mle"


def pairs(*methods):
    return [(model, method) for method in methods for model in _ONLY.get(method, MODELS)]


# With group effects, the closed forms are held to quadrature in their own tests.
PINNED_PAIRS = [pair for pair in pairs(*CLOSED_FORMS) if pair[0] != "groups"]


def rows_of(model):
    """The training rows, their labels, and some new rows."""
    _, X, y, count = MODELS[model]
    return X[:count], np.asarray(y)[:count], X[-3:]


@cache
def fitted(model, method):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This fit has too few")
        return MODELS[model][0](inference=method, random_state=0).fit(*rows_of(model)[:2])


def answers(model, method):
    fit, new = fitted(model, method), rows_of(model)[2]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*unseen")
        return {
            "mean": fit.posterior_.mean[:4],
            "sd": fit.posterior_.sd[:4],
            "proba": fit.predict_proba(new)[:, -1],
            "interval": np.array(fit.predict_interval(new))[..., -1].ravel(),
            "evidence": np.array([getattr(fit, "log_evidence_", 0.0)]),
        }


if __name__ == "__main__":
    lines = [
        f'"{model}, {method}": '
        + json.dumps({name: found.round(7).tolist() for name, found in own.items()})
        for model, method in [*PINNED_PAIRS, *pairs("importance")]
        for own in [answers(model, method)]
    ]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
