"""The values of `inference=` for a model with group effects, and what "auto" tries."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bayeslin._util.arrays import Seed
from bayeslin.grouped.description import GroupedRegression
from bayeslin.grouped.mle import maximum_likelihood
from bayeslin.grouped.nested import nested_posterior
from bayeslin.inference import tolerances
from bayeslin.inference.assessments import Probe, assess_by_sampling, sampling_steps
from bayeslin.inference.auto import Assessment, Auto, Ladder, LadderStep
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.importance import Importance
from bayeslin.inference.nuts import NUTS

_PROBED_ROWS = 64


@dataclass(frozen=True)
class NestedLaplace(Method[GroupedRegression]):
    """The effects by Laplace's method, and the sds by numerical integration."""

    name = "laplace"
    title = phrase = "Laplace"
    predictives = ("plugin", "integral")

    def fit(self, description: GroupedRegression, random_state: Seed) -> Fit:
        return nested_posterior(description.mixed, quadrature=False)


@dataclass(frozen=True)
class NestedQuadrature(Method[GroupedRegression]):
    """The effects by adaptive Gauss–Hermite quadrature, and the sd by numerical integration."""

    name = title = phrase = "quadrature"
    merit = "Quadrature follows the true shape of each group's effect, however few its rows."
    predictives = ("plugin", "integral")

    @classmethod
    def obstacle(cls, description: GroupedRegression) -> str | None:
        return None if description.mixed.has_scalar_effects else "one factor with one term"

    def fit(self, description: GroupedRegression, random_state: Seed) -> Fit:
        return nested_posterior(description.mixed, quadrature=True)


@dataclass(frozen=True)
class MarginalMaximumLikelihood(Method[GroupedRegression]):
    """The effects by quadrature where it applies, and otherwise by Laplace's method."""

    name = "mle"
    title = "MLE"
    phrase = "maximum likelihood"
    is_point = True
    uses_prior = False
    predictives = ("plugin", "integral")

    def fit(self, description: GroupedRegression, random_state: Seed) -> Fit:
        return maximum_likelihood(description.mixed)


GROUPED_METHODS: tuple[type[Method], ...] = (
    NestedLaplace,
    NestedQuadrature,
    MarginalMaximumLikelihood,
    Importance,
    NUTS,
    Auto,
)


def ladder(model: GroupedRegression) -> Ladder:
    """Only quadrature can check Laplace's method, so any other model goes straight to NUTS."""
    sampling = sampling_steps(model, at_any_cost=True)
    if not model.mixed.has_scalar_effects:
        unchecked = Assessment(False, "only sampling can check it with these group terms")
        return Ladder([LadderStep(NestedLaplace(), lambda _: unchecked), *sampling])
    assess = partial(_assess, model)
    if model.obstacle_to_density():
        settled = Assessment(True, "more nodes would not move it, and there are many groups")
        return Ladder([LadderStep(NestedQuadrature(), lambda _: settled)], "Use inference='nuts'.")
    closed = [LadderStep(NestedLaplace(), assess), LadderStep(NestedQuadrature(), assess)]
    return Ladder([*closed, *sampling])


def _assess(model: GroupedRegression, fit: Fit) -> Assessment:
    own, rows = model.predictor(fit.posterior), model.rows
    if (shift := own.estimated_shift()) is not None and abs(shift).max() > 2 * tolerances.SHIFT:
        return Assessment(False, f"quadrature would move it by about {abs(shift).max():.1f} sds")
    # Rows from across the range of probabilities, each value once.
    places = np.unique(own.log_proba(rows.X, "plugin")[:, 1].round(9), return_index=True)[1]
    probed = places[np.unique(np.linspace(0, len(places) - 1, _PROBED_ROWS).astype(int))]
    probe = Probe(rows.X[probed], rows.class_totals(2) / rows.weights.sum())
    return assess_by_sampling(model, fit, model.outline().gaussians[0], probe)
