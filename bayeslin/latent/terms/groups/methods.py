"""The values of `inference=` for a model with group effects, and what "auto" tries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._util.arrays import Array, Seed
from bayeslin.inference import tolerances
from bayeslin.inference.assessments import sampling_steps
from bayeslin.inference.auto import Assessment, Auto, Ladder, LadderStep, by_estimates
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.ep_steps import LEFT_OF_PARAMETERS
from bayeslin.inference.importance import Importance
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import central_levels
from bayeslin.inference.skew_ep import SkewEP
from bayeslin.latent.point_estimates import refuse_empty_classes
from bayeslin.latent.terms.groups.ep import GroupedEP
from bayeslin.latent.terms.groups.mle import maximum_likelihood
from bayeslin.latent.terms.groups.nested import NestedPosterior, Variances, nested_posterior

if TYPE_CHECKING:
    from bayeslin.latent.terms.groups.description import GroupedRegression

_PROBED_ROWS = 64
# The share of the correction within groups, to the coefficients, that is left as error.
_LEFT_OF_SHIFT = 0.1
# The same for what the skew changes in a probability. A small group's effect is far from Gaussian.
_LEFT_OF_PROBABILITIES = 0.8


@dataclass(frozen=True)
class NestedEP(Method["GroupedRegression"]):
    """The coefficients and effects by EP, and the sds by numerical integration."""

    name, title, phrase = "ep", "EP", "EP"
    merit = ExpectationPropagation.merit
    predictives = ("plugin", "integral")

    def fit(self, description: "GroupedRegression", random_state: Seed) -> Fit:
        return GroupedEP(description.mixed).fit(skewed=False)


@dataclass(frozen=True)
class NestedSkewEP(Method["GroupedRegression"]):
    """The same, with the skew of the coefficients and of each effect."""

    name, title, phrase = "skew_ep", "skew EP", "skew EP"
    merit = SkewEP.merit
    predictives = ("plugin", "integral")

    def fit(self, description: "GroupedRegression", random_state: Seed) -> Fit:
        return GroupedEP(description.mixed).fit(skewed=True)


@dataclass(frozen=True)
class NestedLaplace(Method["GroupedRegression"]):
    """The effects by Laplace's method, and the sds by numerical integration."""

    name = "laplace"
    title = phrase = "Laplace"
    predictives = ("plugin", "integral")

    def fit(self, description: "GroupedRegression", random_state: Seed) -> Fit:
        return nested_posterior(description.mixed, quadrature=False)


@dataclass(frozen=True)
class NestedQuadrature(Method["GroupedRegression"]):
    """The effects by adaptive Gauss–Hermite quadrature, and the sd by numerical integration."""

    name = title = phrase = "quadrature"
    merit = "Quadrature follows the true shape of each group's effect, however few its rows."
    predictives = ("plugin", "integral")

    @classmethod
    def obstacle(cls, description: "GroupedRegression") -> str | None:
        return None if description.mixed.has_scalar_effects else "one factor with one term"

    def fit(self, description: "GroupedRegression", random_state: Seed) -> Fit:
        return nested_posterior(description.mixed, quadrature=True)


@dataclass(frozen=True)
class MarginalMaximumLikelihood(Method["GroupedRegression"]):
    """The effects by quadrature where it applies, and otherwise by Laplace's method."""

    name = "mle"
    title = "MLE"
    phrase = "maximum likelihood"
    is_point = True
    uses_prior = False
    predictives = ("plugin", "integral")

    def fit(self, description: "GroupedRegression", random_state: Seed) -> Fit:
        refuse_empty_classes(description.in_full)
        return maximum_likelihood(description.without_prior)


GROUPED_METHODS: tuple[type[Method], ...] = (
    NestedLaplace,
    NestedEP,
    NestedSkewEP,
    NestedQuadrature,
    MarginalMaximumLikelihood,
    Importance,
    NUTS,
    Auto,
)


def ladder(model: Any, skew_ep: Method | None = None, variances: Variances | None = None) -> Ladder:
    """Skew EP costs less than Laplace's method here, and is the closer, so it comes first."""
    step, rows = _SkewEPStep(model, variances or Variances(model.mixed)), len(model.rows)
    # Importance sampling takes each row at many nodes, and NUTS needs a gradient too.
    sampling = sampling_steps(model, costs=(25 * rows, 3 * rows))
    remedy = "Use a narrower prior, fewer group terms, or a long run of inference='nuts'."
    return Ladder([LadderStep(skew_ep or NestedSkewEP(), step.assess, step.fit), *sampling], remedy)


@dataclass(eq=False)
class _SkewEPStep:
    model: "GroupedRegression"
    variances: Variances

    def fit(self) -> Fit:
        self._run = run = GroupedEP(self.variances.model, self.variances)
        self._next = run.next_posterior()
        posterior = replace(run.skewed, error=run.skewed.mean - self._next.mean)
        return replace(run.fit(skewed=True), posterior=posterior)

    def assess(self, fit: Fit) -> Assessment:
        return by_estimates(sorted(self._errors(), key=lambda error: -error[1]), most=1.0)

    def _errors(self) -> Iterator[tuple[str, float]]:
        """What the next term would change, and a share of what the last ones did."""
        run, rows = self._run, self.model.rows
        X = rows.X[getattr(self.model, "base", self.model).sources[run.least_certain(_PROBED_ROWS)]]

        def figures(posterior: NestedPosterior) -> tuple[Array, Array, Array]:
            fit = self.model.predictor(posterior)
            ends = fit.compared.quantile(central_levels(0.95))
            return ends, fit.compared.sd, np.exp(fit.log_proba(X, "integral"))

        own, plain, following = map(figures, (run.skewed, run.gaussian, self._next))
        shares = LEFT_OF_PARAMETERS, LEFT_OF_PARAMETERS, _LEFT_OF_PROBABILITIES
        ends, sds, proba = (
            abs(after - now) + share * run.correction.inflation * abs(now - before)
            for before, now, after, share in zip(plain, own, following, shares, strict=True)
        )
        sd = np.maximum(own[1], 1e-150)
        moved = np.max(ends / sd) + run.integrated.error + _LEFT_OF_SHIFT * run.shift
        yield "an interval's end", moved / tolerances.INTERVAL
        yield "an sd", np.max(sds / sd) / tolerances.SD_RATIO
        limits = tolerances.probability_limits(
            own[2], rows.class_totals(len(self.model.classes)) / rows.weights.sum()
        )
        yield "a probability", np.max(proba / limits)
