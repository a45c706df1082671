"""Pickles record their format's version, and old ones take the same migrations as saved files.

`pickle` restores an object's parts before the object, as the codec does, so a migration sees the
same fields either way.

Pickles of formats 1 and 2 name classes by their paths. A stored class that has kept its name, or
whose old name spells its tag, needs only its old module in `FORMER_MODULES`. If that module still
exists, end it with `__getattr__ = moved_classes(__name__)`. Any other needs a line in `MOVED`.
"""

from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property
from inspect import signature
from pkgutil import resolve_name

from bayeslin.storage.migrations import NEW_TAGS, Fields, current_version, migrate
from bayeslin.storage.tags import NewerFormatError, class_of, tag_named, tag_of

# A pickle without this key is of version 1.
VERSION_KEY = "_bayeslin_format"

# By package. Each stands for the modules inside it too.
FORMER_MODULES = {
    "bayeslin": "agreement basis gp grouped posterior predictors priors regression",
    "bayeslin.classifiers": "cloglog fitted_data",
    "bayeslin.generative": "exact laplace_mle",
    "bayeslin.comparison": "estimates",
    "bayeslin.data": "features",
    "bayeslin.families": "chances conjugate directions normal priors rates shares wishart",
    "bayeslin.inference": "exact point_estimates",
    "bayeslin.report": "quick trend",
}


# From an old path to today's name, or to today's path for a class that is not `Stored`.
MOVED = {
    "families.kernels:Bell": "LaplaceGaussian",
    "families.kernels:BentBell": "TransformedGaussian",
    "families.kernels:Peak": "ClosedFormMLE",
    "families.shapes:Likelihood": "NonconjugateLikelihood",
    "inference.piecewise:PiecewiseMaximum": "SubmodelMLE",
    "predictors.features:Features": "NaiveBayesFactor",
    "predictors.gaussian:Gaussians": "GaussianFactor",
    "predictors.parts:Shares": "ClassProbabilities",
    "regression.wide.lift:Lift": "latent.terms.span.lift:Lift",
    "grouped.methods:MarginalMaximumLikelihood": "MaximumLikelihood",
    "grouped.predictive:DrawnPredictor": "LatentPredictor",
    "regression.continued:PastModes": "storage.pickles:FormerObject",
    "agreement.modes:SecondMode": "storage.pickles:FormerObject",
    "agreement.gaps:ParameterGaps": "storage.pickles:FormerObject",
    "agreement.gaps:PredictionGaps": "storage.pickles:FormerObject",
    "comparison.gaps:IntervalGaps": "inference.agreement.gaps:IntervalGaps",
    "comparison.gaps:ParameterGaps": "inference.agreement.gaps:ParameterGaps",
    "comparison.gaps:PredictionGaps": "inference.agreement.gaps:PredictionGaps",
    "comparison.verdicts:Judgement": "inference.agreement.verdicts:Judgement",
    "report.archived_check:ArchivedCheck": "Check",
    "likelihoods.twin_bernoulli:LogBernoulliRV": "likelihoods.twin_links:LogBernoulliRV",
    "generative.twin_directions:DirectionRV": "generative.twin:DirectionRV",
    "generative.twin_directions:AngleRV": "generative.twin:AngleRV",
}


def versioned_state(stored: object) -> Fields:
    """An object's attributes and the version. Caches are left out: some are large."""
    return _without_caches(type(stored), vars(stored)) | {VERSION_KEY: current_version()}


def pickled_class(tag: str) -> type:
    try:
        return class_of(NEW_TAGS.get(tag, tag))
    except NewerFormatError as error:
        raise ValueError(f"This pickle is of a newer bayeslin: {error}. Upgrade it.") from None


def migrated_state(kind: type, pickled: Fields) -> Fields:
    """Today's attributes for an object of class `kind`, from a pickle of any version."""
    state = dict(pickled)
    version = state.pop(VERSION_KEY, 1)
    if version == current_version():
        return state
    if version > current_version():
        raise ValueError(
            f"This {kind.__name__} was pickled in format {version} by a newer bayeslin, and this "
            f"one reads up to format {current_version()}. Upgrade bayeslin."
        )
    state = _without_caches(kind, state)
    # A user's subclass migrates as the class of ours that it extends.
    if tag := next(filter(None, map(tag_of, kind.__mro__)), None):
        state = migrate(tag, state, version)
    names = [item.name for item in fields(kind)] if is_dataclass(kind) and tag_of(kind) else None
    if names is not None and {*names} == {*signature(kind).parameters}:
        # This also drops the caches that have since lost their names.
        return {name: state[name] for name in names}
    return state


def _without_caches(kind: type, state: Fields) -> Fields:
    caches = {name for name in state if isinstance(getattr(kind, name, None), cached_property)}
    return {name: value for name, value in state.items() if name not in caches}


def is_former_module(module: str) -> bool:
    """Whether old pickles may name this module, or one inside it."""
    former = [f"{at}.{name}." for at, names in FORMER_MODULES.items() for name in names.split()]
    if f"{module}.".startswith(tuple(former)):
        return True
    return any(f"bayeslin.{path}".startswith((f"{module}:", f"{module}.")) for path in MOVED)


def moved_class(module: str, name: str) -> type | None:
    """Today's class for one that was `name` in `module`."""
    found = MOVED.get(f"{module.removeprefix('bayeslin.')}:{name}", name)
    if ":" in found:
        return resolve_name(f"bayeslin.{found}")
    with suppress(NewerFormatError):
        return class_of(NEW_TAGS.get(tag := tag_named(found), tag))
    return None


class FormerObject:
    """Takes the fields of an object that its holder drops, as a cache, or builds anew."""
