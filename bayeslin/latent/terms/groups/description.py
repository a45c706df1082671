"""A regression with group effects, as inference methods see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array, generator, name_array
from bayeslin.inference.base import Fit
from bayeslin.inference.leave_one_out import RowScores
from bayeslin.inference.posterior import GaussianPosterior, SampledPosterior
from bayeslin.inference.proposals import AnyProposal, InitialProposal, Mixture, Proposal
from bayeslin.inference.tolerances import SHIFT
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.hyper.methods import Hierarchical
from bayeslin.latent.hyper.mixture import MixturePosterior
from bayeslin.latent.hyper.nested import Conditional, Nested
from bayeslin.latent.model import Regression
from bayeslin.latent.scores import log_terms_by_run
from bayeslin.latent.terms.groups.coordinates import Coordinates
from bayeslin.latent.terms.groups.covariance import LKJ_SHAPE
from bayeslin.latent.terms.groups.ep import GroupedEP, by_ep, over_components
from bayeslin.latent.terms.groups.exact import ExactDensity
from bayeslin.latent.terms.groups.marginal import Peak, best_rule
from bayeslin.latent.terms.groups.mle import maximum_likelihood
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.groups.nested import by_laplace, posterior_peak
from bayeslin.latent.terms.groups.term import WithGroups, factors_in, group_terms
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.likelihoods.interval import PRIOR

# Importance sampling keeps 4,000 draws of every group's effect.
MAX_SAMPLED_GROUPS = 5000
_PROBED_ROWS = 64


@dataclass(frozen=True, eq=False)
class GroupedRegression(Hierarchical):
    """`fixed` is the regression without its group terms.

    Working coordinates are its weights w and then θ, with the effects integrated out.
    """

    fixed: Regression
    mixed: MixedModel

    twin = "bayeslin.latent.terms.groups.twin"
    in_full = property(lambda self: self.fixed)
    names = property(lambda self: self.mixed.names)

    @classmethod
    def of(cls, fixed: Regression, basis: Array | None = None) -> Self:
        """`basis` standardises the group terms as a fit did. By default these rows set it."""
        design, rows, prior = fixed.design, fixed.rows.whole(), fixed.prior
        if not isinstance(prior, GaussianPrior):
            raise ValueError("Group effects need a Gaussian prior on the coefficients.")
        if not prior.standardize:
            back = linalg.inv(design.to_user_units(np.eye(design.width)))
            cov = back.T @ dense_cov(prior) @ back
            prior = GaussianPrior(prior.mean @ back, (cov + cov.T) / 2, standardize=True)
        factors = [
            replace(factor, levels=name_array(group.level_names))
            for factor, group in zip(factors_in(design, rows.X), group_terms(design), strict=True)
        ]
        data = design.matrix(rows.X), rows.labels, factors, rows.weights
        mixed = MixedModel.of(fixed.likelihood, prior, *data, design.columns.offsets(rows.X))
        if basis is not None:
            mixed = replace(mixed, covariance=replace(mixed.covariance, basis=basis))
        return cls(fixed, mixed)

    def with_prior(self, prior: GaussianPrior) -> Self:
        """`prior` is on the standardised columns. Any gaps between cut points keep theirs."""
        own, cov = self.design.width, dense_cov(self.mixed.prior).copy()
        cov[:own, :own] = dense_cov(prior)
        whole = GaussianPrior(
            np.append(prior.mean, self.mixed.prior.mean[own:]), cov, standardize=True
        )
        return type(self)(self.fixed.with_prior(prior), replace(self.mixed, prior=whole))

    @cached_property
    def term(self) -> WithGroups:
        return WithGroups(self.fixed.term, None, self.mixed.covariance)

    @property
    def without_prior(self) -> MixedModel:
        """`mixed`, less any rows that stand for a prior."""
        return replace(self.mixed, weights=self.mixed.weights * (self.mixed.labels != PRIOR))

    @property
    def size(self) -> int:
        return self.mixed.width + self.mixed.covariance.size

    @property
    def sampled_size(self) -> int:
        return self.size + self.mixed.effect_count

    @cached_property
    def peak(self) -> Peak:
        """The mode of w and θ, by the best rule that applies."""
        return posterior_peak(self.mixed, self.mixed.has_scalar_effects)

    def log_likelihood(self, point: Array) -> float:
        """ln p(t | w, θ), by quadrature where it applies."""
        w, theta, _ = self.term.split(point)
        return float(best_rule(self.without_prior)(w, self.mixed.covariance.root(theta)).value)

    # For the nested methods.

    def by_ep(self) -> Conditional:
        return by_ep(self.mixed)

    def by_laplace(self, quadrature: bool) -> Conditional:
        return by_laplace(self.mixed, quadrature)

    def maximum(self) -> Fit:
        return maximum_likelihood(self.without_prior)

    def least_certain(self, ep: GroupedEP) -> Array:
        return self.rows.X[ep.least_certain(_PROBED_ROWS).clip(max=len(self.rows) - 1)]

    # For NUTS.

    def own_coordinates(self, whiten: bool) -> Coordinates:
        return Coordinates.of(self.peak) if whiten else Coordinates.non_centred(self.mixed)

    # For importance sampling.

    def obstacle_to_density(self) -> str | None:
        if not self.mixed.has_scalar_effects:
            return "group effects of one factor with one term, which quadrature integrates exactly"
        if (count := self.mixed.effect_count) > MAX_SAMPLED_GROUPS:
            return f"at most {MAX_SAMPLED_GROUPS:,} groups, and there are {count:,}"
        return None

    @cached_property
    def exact(self) -> ExactDensity:
        """Tried three sds from the peak, in the direction of each parameter."""
        q = self.initial_proposal().gaussians[0]
        steps = 3 * q.cov / q.sd[:, None]
        trials = self.term.allowed(q.centre + np.vstack([steps, -steps]))
        return ExactDensity.quickest(self.mixed, self.peak.marginal.nodes, trials)

    @property
    def cost_per_point(self) -> float:
        # Capped, so that large data still get enough draws to settle a verdict.
        return min(self.exact.cost, 6000)

    def log_densities(self, points: Array) -> Array:
        return self.exact.log_densities(points)

    def initial_proposal(self) -> InitialProposal:
        doubt = None if self.peak.converged else "quadrature over the group effects did not settle"
        return InitialProposal(
            (GaussianPosterior(self.names, self.peak.point, self.peak.root),), doubt=doubt
        )

    def other_proposals(self) -> Sequence[AnyProposal]:
        """EP's posterior, piece by piece along the sd. With rare events it bends like a banana."""
        shares, pieces = Nested(self.by_ep(), self.names).posterior().in_pieces()
        parts = tuple(Proposal(piece.centre, piece.root, heavy_tailed=True) for piece in pieces)
        return [Mixture(parts, shares)]

    def scores_by_cavities(self, fit: Any) -> RowScores | None:
        """For two classes, at the fit's sds, unless Laplace's method has surely moved them."""
        if not isinstance(weights := fit.weights, MixturePosterior) or len(self.mixed.phi) > 1:
            return None
        shift = fit.estimated_shift(None)
        if shift is not None and abs(shift).max() > SHIFT and not self.obstacle_to_density():
            return None
        return over_components(self.mixed, weights.components)

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        """Given the other rows of its groups. `points` are as `working_draws` has them."""
        if self.mixed.has_scalar_effects:
            exact = ExactDensity(self.mixed, self.peak.marginal.nodes)
            return exact.log_likelihood_by_row(points[:, : self.size], len(self.rows))
        return (
            terms[np.arange(len(rows)), rows.labels]
            for rows, terms in log_terms_by_run(self.term, self.likelihood, self.rows, points)
        )

    def with_effects(self, posterior: WeightedPosterior) -> SampledPosterior:
        """Resampled draws are as one chain, in which repeats are adjacent."""
        u = self.exact.draw_effects(posterior.pooled[:, : self.size], generator(0))
        draws = np.hstack([posterior.pooled, u])
        return SampledPosterior(np.arange(draws.shape[1]), draws[None])

    def statements(self) -> dict[str, str]:
        covariance = self.mixed.covariance
        factors = "; ".join(
            f"{', '.join(factor.term_names)} by {factor.name} ({len(factor.levels):,} levels)"
            for factor in self.mixed.groupings
        )
        return self.fixed.statements() | {
            "Group effects": f"Gaussian with mean zero, added to the score: {factors}. Each sd is "
            f"half-normal with scale {covariance.sd_scale:.4g}, a slope's per sd of its column"
            + " and an intercept's at the slopes' means" * bool(np.triu(covariance.basis, 1).any())
            + f", and correlations are LKJ({LKJ_SHAPE:g})"
            * (covariance.size > covariance.term_count)
        }


def dense_cov(prior: GaussianPrior) -> Array:
    return prior.cov if prior.cov.ndim == 2 else np.diag(prior.cov)
