"""A regression whose prior rests on unknown sds θ, and how each method fits it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bayeslin._util.arrays import Array, Seed
from bayeslin.inference.assessments import sampling_steps
from bayeslin.inference.auto import Assessment, Ladder, LadderStep
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.density import Density
from bayeslin.inference.disclosure import kept_skewness
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.ep_steps import PER_BOUNDARY, Figures, by_worst, left_by_skew
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.leave_one_out import LeavesRowsOut
from bayeslin.inference.model import Description
from bayeslin.inference.posterior import Posterior, SampledPosterior
from bayeslin.inference.skew_ep import SkewEP
from bayeslin.inference.tolerances import shares_of
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.hyper.nested import REMEDY, Conditional, Nested
from bayeslin.latent.model import Regression
from bayeslin.latent.point_estimates import MaximumLikelihood, refuse_empty_classes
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
        """At the θ that maximises the marginal likelihood: lme4's estimates, or mgcv's REML."""

    @abstractmethod
    def least_certain(self, ep: Any) -> Array:
        """The rows of X whose probabilities are most open to error, by EP at one θ."""

    def obstacle_to_sites(self) -> None:
        """There is none, given θ."""

    def fit_by(self, method: Method, random_state: Seed) -> Fit:
        """A closed form fits the model at one θ, and is called at as many as θ needs."""
        if isinstance(method, MaximumLikelihood):
            refuse_empty_classes(self.in_full)
            return self.maximum()
        if isinstance(method, Laplace):
            return Nested(self.by_laplace(quadrature=False), self.names).fit()
        if isinstance(method, ExpectationPropagation | SkewEP):
            return Nested(self.by_ep(), self.names).fit(skewed=isinstance(method, SkewEP))
        return super().fit_by(method, random_state)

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
            [LadderStep(SkewEP(), step.assess, step.fit), *sampling_steps(self, costs=costs)],
            "Use a narrower prior, fewer terms with an sd, or a long run of inference='nuts'.",
        )


@dataclass(frozen=True)
class Quadrature(Method[Hierarchical]):
    """Laplace's method for the coefficients, with the effects by Gauss–Hermite quadrature."""

    name = "quadrature"
    merit = "Quadrature follows the true shape of each group's effect, however few its rows."

    @classmethod
    def obstacle(cls, description: Hierarchical) -> str | None:
        widths = [len(group.term_names) for group in description.design.columns.groups]
        return None if widths == [1] else "group effects of one factor with one term"

    def fit(self, description: Hierarchical, random_state: Seed) -> Fit:
        if obstacle := self.obstacle(description):
            raise NotApplicableError(
                f"inference='quadrature' needs {obstacle}. Use inference='auto'."
            )
        return Nested(description.by_laplace(quadrature=True), description.names).fit()


@dataclass(eq=False)
class _SkewEPStep:
    model: Hierarchical

    def fit(self) -> Fit:
        self._run = Nested(self.model.by_ep(), self.model.names)
        if fault := self._run.fault:
            # A sampler takes over where one is affordable. If not, this is what the user is told.
            raise NotApplicableError(f"{fault}, and sampling would take minutes. {REMEDY}")
        fit: Any = self._run.fit(skewed=True)
        self._next = self._run.reweighted(fit.posterior)
        error = fit.posterior.mean - self._next.mean
        at = self._run.central
        skewed = at.correction.applied_to(at.ep.q.posterior)
        kept = kept_skewness(skewed, self.model.in_full, at.scores, at.ep)
        return replace(fit, posterior=replace(fit.posterior, skewness=kept, error=error))

    def assess(self, fit: Fit) -> Assessment:
        model, run, at = self.model, self._run, self._run.central
        X, totals = model.least_certain(at), model.rows.class_totals(len(model.classes))

        def figures(posterior: Posterior) -> Figures:
            found = model.predictor(posterior)
            return Figures.of(found.compared, found.log_proba(X, "integral"))

        own, plain = figures(fit.posterior), figures(run.posterior())
        following = figures(self._next)
        shares = at.correction.inflation, at.left_of_probabilities
        gaps = left_by_skew(own.gaps(plain), own.gaps(following), *shares)
        of_empty = PER_BOUNDARY * (totals == 0).sum() * (at.correction.inflation - 1)
        errors = own.in_tolerances(gaps, totals, of_empty + run.error + at.error)
        errors["a probability"] += at.unkept_skew(shares_of(totals))
        return by_worst(errors, most=1.0)
