"""EP over the coefficients and the effects at one θ, corrected within the groups."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np
from scipy import linalg
from scipy.special import logsumexp

from bayeslin._util.arrays import Array
from bayeslin.inference.ep import sites_of
from bayeslin.inference.leave_one_out import RowScores, by_cavities
from bayeslin.inference.newton import Expansion
from bayeslin.inference.skew_correction import SkewCorrection
from bayeslin.inference.skew_normal import SkewNormal
from bayeslin.inference.tolerances import probability_limits
from bayeslin.latent.hyper.conditional import NO_CHANGE, EPAtTheta
from bayeslin.latent.hyper.nested import Conditional
from bayeslin.latent.terms.groups import clusters
from bayeslin.latent.terms.groups.effects import Component, variances_of
from bayeslin.latent.terms.groups.marginal import ConditionalEffects
from bayeslin.latent.terms.groups.model import MixedModel, summed
from bayeslin.latent.terms.groups.sites import GroupScores, JointProduct

# The share of the correction within groups, to the coefficients, that is left as error.
_LEFT_OF_SHIFT = 0.1
# A row's own skew is about half of what is lost in its probability, against long runs of NUTS.
_LOST_PER_OWN_SKEW = 2.0
_PROBED_ROWS = 32


def by_ep(model: MixedModel) -> Conditional:
    return Conditional(model.hyperparameters(), partial(GroupedEP, model), has_effects=True)


class GroupedEP(EPAtTheta):
    scores: GroupScores

    def __init__(
        self, model: MixedModel, theta: Array, sites: Array | None, change: Expansion = NO_CHANGE
    ) -> None:
        # An error that every score shares is √rows times as large in a coefficient's sds.
        tolerance = min(0.01, 0.5 / np.sqrt(len(model.labels)))
        super().__init__(GroupScores(model, model.covariance.root(theta), change), sites, tolerance)
        self.q = q = cast(JointProduct, self.ep.q)
        self.clusters = found = clusters.clusters(self.scores, q)
        # A triangular root of the corrected covariance of the unit normal behind w.
        curvatures, axes = linalg.eigh(found.hessian)
        precision = (axes * np.maximum(1 - curvatures, 0.25)) @ axes.T
        self._stretch = stretch = np.linalg.inv(linalg.cholesky(precision))
        # How far the groups' pulls move w, in its corrected sds.
        root = q.posterior.root @ stretch
        self._shift = shift = summed(found.pulls, q.by_w) @ root
        # The groups' shifts and stretches add up, which no group's own integral sees.
        jointly = shift @ shift / 2 + np.log(np.diag(stretch)).sum()
        self.node = self.node._replace(
            log_evidence=self.ep.log_evidence + found.log_ratio + jointly,
            mean=q.posterior.centre + root @ shift,
            root=root,
        )

    @cached_property
    def cumulants(self) -> Array:
        return clusters.row_cumulants(self.scores, self.q, self.ep.sites)

    @cached_property
    def correction(self) -> SkewCorrection:
        """The correction within the groups has already widened w for the pairs in one level."""
        model, (of_levels, _, firsts) = self.scores.model, self.scores.model.kinds
        kinds = of_levels[model.groupings[0].codes[firsts]]
        units = kinds, np.bincount(of_levels)[kinds]
        return SkewCorrection.at(replace(self.scores, by_w=self.q.by_w), self.ep, units)

    def next_term(self, central: Self) -> float:
        probes, shared = clusters.probes_for(central.cumulants[0]), self.clusters.shared
        return clusters.remaining_pairs(self.scores, self.q, self.cumulants, shared, probes)

    @property
    def error(self) -> float:
        moved = np.linalg.norm(self._shift) + 2 * abs(linalg.svdvals(self._stretch) - 1).max()
        return float(_LEFT_OF_SHIFT * moved)

    def unkept_skew(self, class_shares: Array) -> float:
        """A row's label skews the sum of two parts of its score, w's and its effects'.

        Each part keeps the cube of its share of the variance, and the cross terms are lost.
        """
        q, every = self.q, cast(Any, sites_of(self.scores))
        own = every.two_class_rows(q, self.ep.sites, class_shares)
        rows = self.scores.model.kinds.firsts[own.rows]
        share = (np.vecdot(q.first_by_w, q.first_by_w) / q.first_sd**2)[rows]
        lost = 3 * share * (1 - share) * own.sign * self.cumulants[0, rows]
        with_it, without = (
            np.exp(SkewNormal(own.mean, q.first_sd[rows], skewness).log_proba(own.link))
            for skewness in (lost, 0 * lost)
        )
        gap = np.max(abs(with_it - without) / probability_limits(without, own.shares), initial=0.0)
        return max(_LOST_PER_OWN_SKEW * float(gap), super().unkept_skew(class_shares))

    def least_certain(self, X: Array) -> Array:
        """By skew, and by spread. A row that stands for a prior comes after those of X."""
        doubts = abs(self.cumulants[0]) * self.q.first_sd, self.q.first_sd
        rows = np.unique(np.argsort(doubts, kind="stable")[:, -_PROBED_ROWS:])
        return X[rows.clip(max=len(X) - 1)]

    def component(self, share: float, skewed: bool) -> Component:
        effects = self._effects if skewed else replace(self._effects, skewness=0 * self.q.u)
        return Component(share, self.node.mean, self.node.root, self.scores.root, effects)

    @cached_property
    def _effects(self) -> ConditionalEffects:
        """With each effect's skewness, which its own rows give it."""
        q, model = self.q, self.scores.model
        u = q.u + q.slope @ (self.node.mean - q.posterior.centre)
        u += q.inverse.solve(self.scores.design.T @ self.clusters.pulls[0])
        # A level's z has the variance that its own integral gives, if its rows curve so much more.
        shared, by_level = self.clusters.shared, model.membership
        curvature = model.weights * q.tau[0, 0]
        more = (1 / self.clusters.variances - 1) / (by_level @ (curvature * shared**2) + 1e-6)
        curvature = curvature * (1 + more.clip(min=-1))[model.groupings[0].codes]
        inverse, zeros = model.pattern.invert(self.scores.loadings, curvature), np.zeros_like(u)
        effects = ConditionalEffects(u, q.slope, inverse, zeros, zeros)
        cubes = self.cumulants[0][:, None] * (q.spread / q.first_sd[:, None]) ** 3
        third = np.bincount(model.positions.ravel(), cubes.ravel(), len(u))
        # A level's own integral knows the skew of its z better than the sum over its rows does.
        missed = self.clusters.thirds - by_level @ (self.cumulants[0] * (shared / q.first_sd) ** 3)
        own = q.spread[:, : model.groupings[0].width]
        with_z = by_level @ (shared[:, None] * own) / (by_level @ shared**2 + 1e-12)[:, None]
        third[: with_z.size] += (missed[:, None] * with_z**3).ravel()
        return replace(
            effects, skewness=third / variances_of(model.covariance, effects.covariance) ** 1.5
        )


def over_components(model: MixedModel, components: Sequence[Component]) -> RowScores | None:
    """Leave-one-out, which divides each component's share by the row's probability under it."""
    found: list[Any] = [
        by_cavities(GroupScores(model, c.root), has_blocks=False) for c in components
    ]
    if None in found:
        return None
    held_out, in_sample, doubt = np.swapaxes(found, 0, 1)[..., model.kinds.of_rows]
    log_shares = np.log([[c.share] for c in components])
    without = log_shares - np.minimum(model.weights, 1.0) * held_out
    return RowScores(
        logsumexp(without + held_out, axis=0) - logsumexp(without, axis=0),
        logsumexp(log_shares + in_sample, axis=0),
        (np.exp(log_shares) * doubt).sum(axis=0),
    )
