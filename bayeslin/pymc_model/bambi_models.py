"""From a Bambi model to PyMC's, and from what Bambi reports to what it samples.

Those differ in intercepts, group effects and ordinal rows. Importing this imports neither library.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._util.arrays import Array

if TYPE_CHECKING:
    from bayeslin.pymc_model.variables import ModelVariable


def _packages(thing: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(thing).__mro__}


def is_model(thing: object) -> bool:
    """Whether this is PyMC's or Bambi's, told without importing either."""
    return bool(_packages(thing) & {"pymc", "bambi"})


def is_bambi(thing: object) -> bool:
    return "bambi" in _packages(thing)


def pymc_model_of(given: Any) -> Any:
    import pymc as pm

    if is_bambi(given) and hasattr(given, "backend"):
        if not given.built:
            # Building sets attributes, and the user's model must stay as it is.
            with pm.Model(model=None):
                (given := copy(given)).build()
        return given.backend.model
    # PyMC 6's frozen models do not extend its `Model`.
    if not hasattr(given, "free_RVs"):
        raise ValueError(f"compare takes a pymc.Model or a bambi.Model, not {type(given)}.")
    return given


def statements(given: Any) -> dict[str, str]:
    """What the PyMC model's own listing does not say."""
    words = {"Formula": given.formula.main} if is_bambi(given) else {}
    if any(_centred_components(given)):
        words["Intercept"] = "As Bambi samples it: with each common predictor at its mean"
    return words


def _components(given: Any) -> dict[str, Any]:
    """The likelihood's parameters that have a formula. Later releases renamed this attribute."""
    if not is_bambi(given):
        return {}
    return getattr(given, "conditional_parameters", None) or given.distributional_components


def _centred_components(given: Any) -> Iterator[Any]:
    for component in _components(given).values():
        if given.center_predictors and component.intercept_term and component.common_terms:
            yield component


def _name(term: Any) -> str:
    return term.alias or term.name


def scaled_effects(given: Any) -> dict[str, tuple[str, str]]:
    """By an offset's name, those of the effect and the sd. `fit` keeps only the last two."""
    terms = [
        one for own in _components(given).values() for one in own.group_specific_terms.values()
    ]
    sds = {_name(term): term.hyperprior_alias.get("sigma", "sigma") for term in terms}
    return {f"{effect}_offset": (effect, f"{effect}_{sd}") for effect, sd in sds.items()}


def intercepts_at_means(given: Any, draws: Mapping[str, Array]) -> dict[str, Array]:
    """The intercepts that Bambi sampled, from draws in which `fit` has moved them to zero."""
    found = {}
    for component in _centred_components(given):
        intercept = draws[name := _name(component.intercept_term)]
        for term in component.common_terms.values():
            means = np.atleast_1d(np.mean(term.data, axis=0))
            weights = draws[_name(term)].reshape(len(intercept), len(means), -1)
            intercept = intercept + (means @ weights).reshape(intercept.shape)
        found[name] = intercept
    return found


def class_probabilities(given: Any, variables: Mapping[str, "ModelVariable"]) -> dict[str, Any]:
    """An ordinal model's "p" as `predict` gives it. It is sampled with a column for each cut."""
    if not is_bambi(given) or given.family.name not in ("cumulative", "sratio"):
        return {}
    import pytensor.tensor as pt

    cuts = variables[_components(given)["p"].alias or "p"]
    rows, count = cuts.shape
    beyond = 1 - cuts.value
    if given.family.name == "sratio":
        beyond = pt.cumprod(beyond, axis=1)
    ends = pt.concatenate([np.ones((rows, 1)), beyond, np.zeros((rows, 1))], axis=1)
    response = getattr(given, "response_term", None) or given.response_component.term
    coords = range(rows), list(response.levels)
    value = ends[:, :-1] - ends[:, 1:]
    return {cuts.name: replace(cuts, value=value, shape=(rows, count + 1), coords=coords)}
