"""A regression whose prior rests on unknown sds θ: those of group effects, of smooths, or both."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array, Seed
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.density import Density
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.leave_one_out import LeavesRowsOut, RowScores
from bayeslin.inference.model import Description
from bayeslin.inference.newton import Expansion, newton
from bayeslin.inference.posterior import GaussianPosterior, SampledPosterior
from bayeslin.inference.proposals import AnyProposal, InitialProposal
from bayeslin.inference.skew_ep import SkewEP
from bayeslin.inference.tolerances import SHIFT
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.focus import focused
from bayeslin.latent.hyper.conditional import NO_CHANGE, TOLERANCE, AtTheta, EPAtTheta, laplace_at
from bayeslin.latent.hyper.mixture import MixturePosterior
from bayeslin.latent.hyper.nested import Conditional, Nested
from bayeslin.latent.model import Regression
from bayeslin.latent.point_estimates import MaximumLikelihood, refuse_empty_classes
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.scores import log_terms_by_run
from bayeslin.latent.terms.groups import ep, laplace, notes
from bayeslin.latent.terms.groups.coordinates import Coordinates
from bayeslin.latent.terms.groups.exact import ExactDensity
from bayeslin.latent.terms.groups.marginal import best_rule
from bayeslin.latent.terms.groups.mle import maximum_likelihood
from bayeslin.latent.terms.groups.term import WithGroups
from bayeslin.latent.terms.smooth.coordinates import SmoothCoordinates
from bayeslin.latent.terms.smooth.reml import maximum_with_groups, restricted_maximum
from bayeslin.latent.terms.with_sds import WithSds

# Importance sampling keeps 4,000 draws of every group's effect.
MAX_SAMPLED_GROUPS = 5000


@dataclass(frozen=True, eq=False)
class Hierarchical(Description, LeavesRowsOut):
    """`fixed` is the regression without any group terms, and with every smooth's sd at 1.

    Working coordinates are its weights w, then the groups' θ, and then the smooths'. The effects
    are integrated out.
    """

    fixed: Regression
    # The groups' `MixedModel` and the smooths' `Penalty`. Either may be None.
    mixed: Any
    penalty: Any = None

    in_full = property(lambda self: self.fixed)
    design = property(lambda self: self.fixed.design)
    likelihood = property(lambda self: self.fixed.likelihood)
    classes = property(lambda self: self.fixed.classes)
    rows = given_rows = property(lambda self: self.fixed.rows)

    @property
    def twin(self) -> str:  # type: ignore[override]
        return f"bayeslin.latent.terms.{'smooth' if self.penalty else 'groups'}.twin"

    @cached_property
    def term(self) -> WithSds:
        if self.mixed:
            return WithGroups(self.fixed.term, self.penalty, self.mixed.covariance)
        return WithSds(self.fixed.term, self.penalty)

    @property
    def without_smooths(self) -> Any:
        return Hierarchical(self.fixed, self.mixed) if self.mixed else self.fixed

    @property
    def size(self) -> int:
        return self.term.size

    @property
    def sampled_size(self) -> int:
        return self.size + (self.mixed.effect_count if self.mixed else 0)

    @property
    def names(self) -> Array:
        return np.append(self.fixed.names, self.term.names[self.fixed.size :])

    def factors(self) -> Sequence[Density]:
        """None that Newton's method should climb: the joint density's mode lies down a funnel."""
        return []

    def predictor(self, posterior: Any) -> LatentPredictor:
        term, drawn = self.term, None
        if isinstance(posterior, WeightedPosterior):
            # A stray's log sd can overflow its exponential.
            posterior = posterior.without_strays()
            drawn = self.mixed and self._exact.with_effects(posterior.pooled)
        elif isinstance(posterior, SampledPosterior):
            drawn = posterior if len(posterior.names) > self.size else None
            posterior = posterior.mapped(lambda points: points[..., : self.size].copy(), self.names)
        if self.penalty:
            term = replace(term, smooths=self._pilot.with_edf(posterior))
        return LatentPredictor(term, self.likelihood, self.classes, posterior, drawn=drawn)

    def statements(self) -> dict[str, str]:
        words = self.fixed.statements()
        if self.mixed:
            words["Group effects"] = notes.statement(self.mixed.groupings, self.mixed.covariance)
        return words | ({"Smooths": self.penalty.statement(self.design)} if self.penalty else {})

    # A closed form fits the model at one θ, and is called at as many as θ needs.

    def obstacle_to_sites(self) -> None:
        """There is none, given θ."""

    def fit_by(self, method: Method, random_state: Seed) -> Fit:
        if isinstance(method, MaximumLikelihood):
            return self._maximum()
        if isinstance(method, Laplace):
            return self.by_laplace(quadrature=False).fit()
        if isinstance(method, ExpectationPropagation | SkewEP):
            return self.by_ep().fit(skewed=isinstance(method, SkewEP))
        return super().fit_by(method, random_state)

    def by_ep(self) -> Nested:
        if self.mixed:
            return self._integrated(ep.by_ep(self.mixed))
        # The rows that need a site are picked once, so tall data take no pass for each θ.
        mode = newton(self._under(self._usual), self._pilot.frame.centre, TOLERANCE)
        scores = focused(self.fixed, mode=mode)
        at_one = scores.prior.plus(Expansion(*(-part for part in self._usual)))

        def fit_at(_: Array, sites: Array | None, change: Expansion) -> AtTheta:
            return EPAtTheta(replace(scores, prior=at_one.plus(change)), sites, TOLERANCE)

        return self._integrated(Conditional(None, fit_at))

    def by_laplace(self, quadrature: bool) -> Nested:
        """For the coefficients. Any group effects are integrated out alike, or by quadrature."""
        if self.mixed:
            return self._integrated(laplace.by_laplace(self.mixed, quadrature, self._usual))

        def fit_at(_: Array, start: Array | None, change: Expansion) -> AtTheta:
            start = self._pilot.frame.centre if start is None else start
            return AtTheta(laplace_at(self._under(change), start))

        return self._integrated(Conditional(None, fit_at))

    def _integrated(self, method: Conditional) -> Nested:
        """Any smooths' θ follows the method's own, and changes the prior of its weights."""
        if not self.penalty:
            return Nested(method, self.names)

        def fit_at(theta: Array, state: Array | None) -> AtTheta:
            own, of_smooths = np.split(theta, [-self.penalty.size])
            return method.fit_at(own, state, self.penalty.change(of_smooths, self.fixed.size))

        hyper = self._pilot.hyperparameters()
        hyper = method.hyper.beside(hyper) if method.hyper else hyper
        return Nested(method._replace(hyper=hyper, fit_at=fit_at), self.names)

    def _maximum(self) -> Fit:
        """At the θ that maximises the marginal likelihood: lme4's estimates, or mgcv's REML."""
        refuse_empty_classes(self.fixed)
        if not self.mixed:
            return restricted_maximum(self.fixed, self._pilot)
        if self.penalty:
            return maximum_with_groups(self.design, self.mixed.without_prior, self._pilot)
        return maximum_likelihood(self.mixed.without_prior)

    def _under(self, change: Expansion) -> Callable[[Array], Expansion]:
        return lambda w: self.fixed.expand(w).plus(change.moved(w))

    @cached_property
    def _pilot(self) -> SmoothCoordinates:
        def frame_at(theta: Array, last: Any) -> Any:
            change = self.penalty.change(theta, self.fixed.size)
            if mixed := self.mixed:
                return Coordinates.of(
                    laplace.posterior_mode(mixed, mixed.has_scalar_effects, change)
                )
            start = last.centre if last else self.fixed.start()
            return laplace_at(self._under(change), start).gaussian

        return SmoothCoordinates.settled(self.penalty, frame_at)

    @property
    def _usual(self) -> Expansion:
        """The change in the prior at the sds that the pilot found."""
        if not self.penalty:
            return NO_CHANGE
        return self.penalty.change(self._pilot.theta, self.fixed.size)

    # For the samplers.

    def own_coordinates(self, whiten: bool) -> Any:
        if not self.penalty:
            return Coordinates.of(self._mode) if whiten else Coordinates.non_centred(self.mixed)
        own, theta = self._pilot, self._pilot.theta
        fixed = replace(self.fixed, prior=self.penalty.prior_at(self.fixed.prior, theta))
        if not self.mixed and (frame := fixed.own_coordinates(True)):
            own = SmoothCoordinates.of(self.penalty, theta, frame)
        return own if whiten else own.non_centred()

    def obstacle_to_density(self) -> str | None:
        if self.mixed and not self.mixed.has_scalar_effects:
            return "group effects of one factor with one term, which quadrature integrates exactly"
        if self.mixed and (count := self.mixed.effect_count) > MAX_SAMPLED_GROUPS:
            return f"at most {MAX_SAMPLED_GROUPS:,} groups, and there are {count:,}"
        return None

    @cached_property
    def _mode(self) -> laplace.MarginalMode:
        """The mode of w and the groups' θ, by the best rule that applies."""
        return laplace.posterior_mode(self.mixed, self.mixed.has_scalar_effects)

    @cached_property
    def _exact(self) -> ExactDensity:
        """Tried three sds from the mode, in the direction of each parameter."""
        cov = self._mode.root @ self._mode.root.T
        steps = 3 * cov / np.sqrt(np.diag(cov))[:, None]
        trials = self.term.allowed(self._mode.point + np.vstack([steps, -steps]))
        return ExactDensity.quickest(self.mixed, self._mode.marginal.nodes, trials)

    @property
    def cost_per_point(self) -> float:
        # Capped, so that large data still get enough draws to settle a verdict.
        return min(self._exact.cost, 6000) if self.mixed else self.fixed.cost_per_point

    def log_densities(self, points: Array) -> Array:
        given_smooths = (self._exact if self.mixed else self.fixed).log_densities
        if not self.penalty:
            return given_smooths(points)
        rest, theta = np.split(points, [-self.penalty.size], axis=1)
        theta = theta.clip(-100, 100)
        change = self.penalty.log_change(rest, theta) + self.penalty.log_prior(theta)
        return given_smooths(rest) + change

    def initial_proposal(self) -> InitialProposal:
        doubt = None
        if self.penalty:
            centre = np.append(self._pilot.frame.centre, self._pilot.centre)
            root = linalg.block_diag(self._pilot.frame.root, np.diag(self._pilot.sds))
        else:
            centre, root = self._mode.point, self._mode.root
            if not self._mode.converged:
                doubt = "quadrature over the group effects did not settle"
        return InitialProposal((GaussianPosterior(self.names, centre, root),), doubt=doubt)

    def other_proposals(self) -> Sequence[AnyProposal]:
        def of_prior(theta: Array) -> Array:
            found = np.zeros((len(theta), self.fixed.size))
            if penalty := self.penalty:
                found[:, penalty.places] = np.exp(-2 * theta[:, penalty.owners - penalty.size])
            return found

        return [self.by_ep().proposal(of_prior)]

    # The rows' likelihood.

    def log_likelihood(self, point: Array) -> float:
        """ln p(t | w, θ), by quadrature where it applies."""
        w, theta = np.split(point, [self.fixed.size])
        if not self.mixed:
            return float(self.fixed.log_likelihood(w))
        root = self.mixed.covariance.root(theta[: self.mixed.covariance.size])
        return float(best_rule(self.mixed.without_prior)(w, root).value)

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        """`points` are as `working_draws` has them."""
        if not self.mixed:
            return self.fixed.log_likelihood_by_row(points[:, : self.fixed.size])
        if self.mixed.has_scalar_effects:
            return self._by_quadrature(points, left_out=False)
        return (
            terms[np.arange(len(rows)), rows.labels]
            for rows, terms in log_terms_by_run(self.term, self.likelihood, self.rows, points)
        )

    def log_likelihood_given_others(self, points: Array) -> Iterator[Array] | None:
        if not (self.mixed and self.mixed.has_scalar_effects):
            return None
        return chain.from_iterable(self._by_quadrature(points, left_out=True))

    def _by_quadrature(self, points: Array, left_out: bool) -> Iterator[Array]:
        exact = ExactDensity(self.mixed, self._mode.marginal.nodes)
        return exact.log_likelihood_by_row(points, len(self.rows), left_out)

    def scores_by_cavities(self, fit: Any) -> RowScores | None:
        """For groups of two classes, at the fit's sds, unless Laplace's method has moved them."""
        if self.penalty or not isinstance(fit.weights, MixturePosterior) or len(self.mixed.phi) > 1:
            return None
        shift = fit.estimated_shift(None)
        if shift is not None and abs(shift).max() > SHIFT and not self.obstacle_to_density():
            return None
        return ep.over_components(self.mixed, fit.weights.components)
