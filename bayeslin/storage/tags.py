"""A stored class's tag, which names it in files and pickles: "gaussian_prior" for `GaussianPrior`.

Every concrete subclass of `_util.pickling.Stored` in this package has one, wherever it lives. A tag
is for ever, so a class that is renamed keeps its old one in `_OTHER_TAGS`.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from inspect import isabstract

from bayeslin._util.pickling import Stored

_OTHER_TAGS = {
    "ChiSquared": "chisquared",
    "ClassProbabilities": "class_shares",
    "ClosedFormMLE": "peak_law",
    "Component": "effects_component",
    "DirichletDistribution": "dirichlet_law",
    "EstimatorSubject": "subject",
    "ExpectationPropagation": "ep",
    "FullRankADVI": "fullrank_advi",
    "GammaDistribution": "gamma_law",
    "GaussianFactor": "gaussian_part",
    "LaplaceGaussian": "laplace_law",
    "LeastSquaresClassifier": "least_squares",
    "Level": "smooth_level",
    "LogNormal": "lognormal",
    "Maximum": "marginal_maximum",
    "MaximumLikelihood": "mle",
    "MaximumPosterior": "map",
    "MeanFieldADVI": "advi",
    "MixturePosterior": "nested_posterior",
    "NaiveBayesFactor": "feature_part",
    "NonconjugateLikelihood": "shape_likelihood",
    "NormalGammaDistribution": "normal_gamma_law",
    "NormalWishartDistribution": "wishart_law",
    "Quadrature": "nested_quadrature",
    "Span": "row_span",
    "SubmodelLaplace": "piecewise_laplace",
    "SubmodelMLE": "piecewise_mle",
    "TransformedGaussian": "bent_laplace_law",
    "WithGroups": "groups_term",
    "WithSds": "sds_term",
}


class NewerFormatError(ValueError):
    """A file or a pickle has a later version, or a tag that a later release added without one."""


def tag_of(kind: type) -> str | None:
    """None for a user's subclass, whose code could not be loaded."""
    is_ours = kind.__module__.startswith("bayeslin.") and kind.__qualname__ == kind.__name__
    is_stored = issubclass(kind, Stored) and not isabstract(kind)
    return tag_named(kind.__name__) if is_ours and is_stored else None


@cache
def tag_named(name: str) -> str:
    words = re.findall("[A-Z][a-z]+|[A-Z]+(?![a-z])", name)
    return _OTHER_TAGS.get(name, "_".join(words).lower())


@cache
def class_of(tag: str) -> type:
    if kind := next((kind for kind in stored_classes() if tag_of(kind) == tag), None):
        return kind
    raise NewerFormatError(f"it holds a {tag!r}")


def stored_classes() -> Iterator[type]:
    """Each module is imported only once the classes known so far run out. Some classes repeat."""
    for home in import_module("bayeslin")._HOMES.values():
        import_module(f"bayeslin.{home}")
        yield from filter(tag_of, _subclasses(Stored))


def _subclasses(kind: type[Stored]) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _subclasses(child)
