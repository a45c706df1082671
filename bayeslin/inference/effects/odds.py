"""Odds ratios: a logistic fit's coefficients, exponentiated, from its own marginals."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bayeslin._util.messages import listing

# Normal scores at which marginals are read, to find the mass above zero.
_SCORES = np.linspace(-7, 7, 281)


def coefficient_names(model: Any) -> list[str]:
    """Of one class's rows in `odds_ratios`: the intercept or the cut points, and the features."""
    names = model.term.names.tolist()
    return names[: len(names) - model.term.hyperparameters]


def odds_ratios(
    model: Any, prob: float, per: Mapping[str, float] | None = None, with_mass: bool = True
) -> pd.DataFrame:
    """Of a regression's predictor. Past two classes, the odds are of each against the first."""
    posterior, names = model.posterior, coefficient_names(model)
    sets = len(model.likelihood.contrasts)
    units = np.tile(_units(names, model.design.smooth_names, per or {}), max(sets - 1, 1))
    size, width = len(units), len(names)
    if sets > 1:
        each = np.eye(sets)
        posterior = posterior.combined(each[1:] - each[0], posterior.names[width:])
    with np.errstate(over="ignore"):
        ratios = np.exp(posterior.quantile([0.5, (1 - prob) / 2, (1 + prob) / 2])[:, :size] * units)
    index = pd.Index(posterior.names[:size], name="parameter")
    table = pd.DataFrame(ratios.T, index, ["median", "lower", "upper"])
    if with_mass:
        marginals = posterior.quantile(ndtr(_SCORES)).T[:size]
        table["prob_above_one"] = [ndtr(-np.interp(0, own, _SCORES)) for own in marginals]
    return table.drop(model.design.smooth_names)


def _units(names: list[str], heights: list[str], per: Mapping[str, float]) -> list[float]:
    if not isinstance(per, Mapping):
        raise ValueError(f"per must be a dict such as {{'age': 10}}, not {per!r}.")
    shown = [name for name in names if name not in heights]
    for name, units in per.items():
        if name not in shown:
            raise ValueError(
                f"per names {name!r}, which is no coefficient. Choose from {listing(shown, 40)}."
            )
        if not (isinstance(units, Real) and 0 < float(units) < np.inf):
            raise ValueError(f"per[{name!r}] must be a positive number of units, not {units!r}.")
    return [per.get(name, 1.0) for name in names]
