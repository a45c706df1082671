"""A regression whose prior rests on unknown sds θ, its values of `inference=`, and its ladder."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array, Seed
from bayeslin.inference import tolerances
from bayeslin.inference.assessments import sampling_steps
from bayeslin.inference.auto import Assessment, Auto, Ladder, LadderStep, by_estimates
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.density import Density
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.ep_steps import LEFT_OF_PARAMETERS
from bayeslin.inference.importance import Importance
from bayeslin.inference.leave_one_out import LeavesRowsOut
from bayeslin.inference.model import Description
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import Posterior, SampledPosterior, central_levels
from bayeslin.inference.skew_ep import SkewEP
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.hyper.nested import Conditional, Nested
from bayeslin.latent.model import Regression
from bayeslin.latent.point_estimates import refuse_empty_classes
from bayeslin.latent.predictor import LatentPredictor


class Hierarchical(Description, LeavesRowsOut):
    """Working coordinates are the weights of `in_full`, and then θ."""

    design = property(lambda self: self.in_full.design)
    likelihood = property(lambda self: self.in_full.likelihood)
    classes = property(lambda self: self.in_full.classes)
    rows = given_rows = property(lambda self: self.in_full.rows)
    term: Any

    @property
    @abstractmethod
    def in_full(self) -> Regression:
        """The regression without any group terms, and with every smooth's sd at 1."""

    @abstractmethod
    def by_ep(self) -> Conditional: ...

    @abstractmethod
    def by_laplace(self, quadrature: bool) -> Conditional:
        """For the coefficients. Any group effects are integrated out alike, or by quadrature."""

    @abstractmethod
    def maximum(self) -> Fit:
        """At the θ that maximises the marginal likelihood."""

    @abstractmethod
    def least_certain(self, ep: Any) -> Array:
        """The rows of X whose probabilities are most open to error, by EP at one θ."""

    def with_effects(self, posterior: WeightedPosterior) -> SampledPosterior | None:
        """Draws of equal weight, each followed by a draw of any group effects."""
        return None

    def predictor(self, posterior: Any) -> LatentPredictor:
        drawn = None
        if isinstance(posterior, WeightedPosterior):
            # A stray's log sd can overflow its exponential.
            posterior = posterior.without_strays()
            drawn = self.with_effects(posterior)
        elif isinstance(posterior, SampledPosterior):
            drawn = posterior if len(posterior.names) > self.size else None
            posterior = posterior.mapped(lambda points: points[..., : self.size].copy(), self.names)
        return LatentPredictor(self.term, self.likelihood, self.classes, posterior, drawn=drawn)

    def factors(self) -> Sequence[Density]:
        """None that Newton's method should climb: the joint density's mode lies down a funnel."""
        return []

    def ladder(self) -> Ladder:
        """Skew EP costs less than Laplace's method here, and is the closer, so it comes first."""
        step, rows = _SkewEPStep(self), len(self.rows)
        # Importance sampling takes each row at many nodes, and NUTS needs a gradient too.
        costs = (25 * rows, 3 * rows) if self.design.columns.groups else None
        return Ladder(
            [LadderStep(NestedSkewEP(), step.assess, step.fit), *sampling_steps(self, costs=costs)],
            "Use a narrower prior, fewer terms with an sd, or a long run of inference='nuts'.",
        )


class _NestedMethod(Method[Hierarchical]):
    predictives = ("plugin", "integral")

    def refuse_obstacle(self, description: Hierarchical) -> None:
        if obstacle := self.obstacle(description):
            raise NotApplicableError(
                f"inference={self.name!r} needs {obstacle}. Use inference='auto'."
            )


@dataclass(frozen=True)
class NestedEP(_NestedMethod):
    """The coefficients and any group effects by EP, and the sds by numerical integration."""

    name, title, merit = "ep", "EP", ExpectationPropagation.merit

    def fit(self, description: Hierarchical, random_state: Seed) -> Fit:
        return Nested(description.by_ep(), description.names).fit()


@dataclass(frozen=True)
class NestedSkewEP(_NestedMethod):
    """The same, with the skew of the coefficients and of each effect."""

    name, title, merit = "skew_ep", "skew EP", SkewEP.merit

    def fit(self, description: Hierarchical, random_state: Seed) -> Fit:
        return Nested(description.by_ep(), description.names).fit(skewed=True)


@dataclass(frozen=True)
class NestedLaplace(_NestedMethod):
    """The same by Laplace's method."""

    name, title = "laplace", "Laplace"

    def fit(self, description: Hierarchical, random_state: Seed) -> Fit:
        return Nested(description.by_laplace(quadrature=False), description.names).fit()


@dataclass(frozen=True)
class NestedQuadrature(_NestedMethod):
    """The same, with the effects by adaptive Gauss–Hermite quadrature."""

    name = "quadrature"
    merit = "Quadrature follows the true shape of each group's effect, however few its rows."

    @classmethod
    def obstacle(cls, description: Hierarchical) -> str | None:
        widths = [len(group.term_names) for group in description.design.columns.groups]
        return None if widths == [1] else "group effects of one factor with one term"

    def fit(self, description: Hierarchical, random_state: Seed) -> Fit:
        self.refuse_obstacle(description)
        return Nested(description.by_laplace(quadrature=True), description.names).fit()


@dataclass(frozen=True)
class MarginalMaximumLikelihood(_NestedMethod):
    """lme4's estimates for group effects, and mgcv's REML for smooths."""

    name, title, phrase = "mle", "MLE", "maximum likelihood"
    is_point = True
    uses_prior = False

    @classmethod
    def obstacle(cls, description: Hierarchical) -> str | None:
        columns = description.design.columns
        return "smooths or group terms, not both" if columns.groups and columns.smooths else None

    def fit(self, description: Hierarchical, random_state: Seed) -> Fit:
        self.refuse_obstacle(description)
        refuse_empty_classes(description.in_full)
        return description.maximum()


NESTED_METHODS: tuple[type[Method], ...] = (
    NestedLaplace,
    NestedEP,
    NestedSkewEP,
    NestedQuadrature,
    MarginalMaximumLikelihood,
    Importance,
    NUTS,
    Auto,
)


@dataclass(eq=False)
class _SkewEPStep:
    model: Hierarchical

    def fit(self) -> Fit:
        self._run = Nested(self.model.by_ep(), self.model.names)
        fit: Any = self._run.fit(skewed=True)
        self._next = self._run.reweighted(fit.posterior)
        error = fit.posterior.mean - self._next.mean
        return replace(fit, posterior=replace(fit.posterior, error=error))

    def assess(self, fit: Fit) -> Assessment:
        return by_estimates(sorted(self._errors(fit), key=lambda error: -error[1]), most=1.0)

    def _errors(self, fit: Fit) -> Iterator[tuple[str, float]]:
        """What the next term would change, and a share of what the last ones did."""
        model, run, at = self.model, self._run, self._run.central
        X = model.least_certain(at)

        def figures(posterior: Posterior) -> tuple[Array, Array, Array]:
            found = model.predictor(posterior)
            ends = found.compared.quantile(central_levels(0.95))
            return ends, found.compared.sd, np.exp(found.log_proba(X, "integral"))

        own, plain = figures(fit.posterior), figures(run.posterior())
        following = figures(self._next) if self._next.components else own
        shares = LEFT_OF_PARAMETERS, LEFT_OF_PARAMETERS, at.left_of_probabilities
        ends, sds, proba = (
            abs(after - now) + share * at.correction.inflation * abs(now - before)
            for before, now, after, share in zip(plain, own, following, shares, strict=True)
        )
        sd, totals = np.maximum(own[1], 1e-150), model.rows.class_totals(len(model.classes))
        yield "an interval's end", (np.max(ends / sd) + run.error + at.error) / tolerances.INTERVAL
        yield "an sd", np.max(sds / sd) / tolerances.SD_RATIO
        limits = tolerances.probability_limits(own[2], totals / totals.sum())
        yield "a probability", np.max(proba / limits)
