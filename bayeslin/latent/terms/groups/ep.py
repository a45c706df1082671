"""EP over the coefficients and the effects at each θ, corrected within the groups."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.inference.base import Fit
from bayeslin.inference.ep import FixedPoint, propagate
from bayeslin.inference.skew_correction import SkewCorrection
from bayeslin.latent.hyper.integrated import Integrated, Nodes
from bayeslin.latent.terms.groups import clusters
from bayeslin.latent.terms.groups.effects import Component, variances_of
from bayeslin.latent.terms.groups.laplace import ConditionalEffects
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.groups.nested import (
    NestedPosterior,
    Variances,
    warn_if_unreliable,
)
from bayeslin.latent.terms.groups.sites import GroupScores, JointProduct


class _Node(NamedTuple):
    """What the search over θ keeps of a fit."""

    log_evidence: float
    mean: Array
    root: Array
    sites: Array
    converged: bool


@dataclass(frozen=True, eq=False)
class AtOneRoot:
    """EP at one Λ, and its corrections."""

    scores: GroupScores
    ep: FixedPoint

    @classmethod
    def of(cls, model: MixedModel, root: Array, sites: Array | None) -> "AtOneRoot":
        # An error that every score shares is √rows times as large in a coefficient's sds.
        tolerance = min(0.01, 0.5 / np.sqrt(len(model.labels)))
        scores = GroupScores(model, root)
        return cls(scores, propagate(scores, sites, tolerance))

    @property
    def q(self) -> JointProduct:
        return cast(JointProduct, self.ep.q)

    @cached_property
    def clusters(self) -> clusters.Clusters:
        return clusters.clusters(self.scores, self.q, self.ep.sites)

    @cached_property
    def cumulants(self) -> Array:
        return clusters.row_cumulants(self.scores, self.q, self.ep.sites)

    @cached_property
    def stretch(self) -> Array:
        """A triangular root of the corrected covariance of the unit normal behind w."""
        curvatures, axes = linalg.eigh(self.clusters.hessian)
        precision = (axes * np.maximum(1 - curvatures, 0.25)) @ axes.T
        return np.linalg.inv(linalg.cholesky(precision))

    @cached_property
    def shift(self) -> Array:
        """How far the groups' pulls move w, in its corrected sds."""
        return self.clusters.pulls @ self.q.by_w @ self.q.posterior.root @ self.stretch

    def node(self) -> _Node:
        w, shift, found = self.q.posterior, self.shift, self.clusters
        # The groups' shifts and stretches add up, which no group's own integral sees.
        jointly = (shift @ shift - np.trace(found.hessian)) / 2 + np.log(
            np.diag(self.stretch)
        ).sum()
        log_evidence, root = self.ep.log_evidence + found.log_ratio + jointly, w.root @ self.stretch
        return _Node(log_evidence, w.centre + root @ shift, root, self.ep.sites, self.ep.converged)

    def component(self, share: float) -> Component:
        """With each effect's skewness, which its own rows give it."""
        q, model, node = self.q, self.scores.model, self.node()
        u = q.u + q.slope @ (node.mean - q.posterior.centre)
        u += q.inverse.times(self.scores.design.T @ self.clusters.pulls)
        wider = q.inverse.first * self.clusters.variances[:, None, None]
        zeros = np.zeros_like(u)
        effects = ConditionalEffects(u, q.slope, replace(q.inverse, first=wider), zeros, zeros)
        cubes = self.cumulants[0][:, None] * (q.spread / q.sd[:, None]) ** 3
        third = np.bincount(model.positions.ravel(), cubes.ravel(), len(u))
        # A level's own integral knows the skew of its z better than the sum over its rows does.
        shared, by_level = self.clusters.shared, model.membership
        missed = self.clusters.thirds - by_level @ (self.cumulants[0] * (shared / q.sd) ** 3)
        own = q.spread[:, : model.groupings[0].width]
        with_z = by_level @ (shared[:, None] * own) / (by_level @ shared**2 + 1e-12)[:, None]
        third[: with_z.size] += (missed[:, None] * with_z**3).ravel()
        skewness = third / variances_of(model.covariance, effects) ** 1.5
        return Component(
            share, node.mean, node.root, self.scores.root, replace(effects, skewness=skewness)
        )


@dataclass(frozen=True, eq=False)
class _GivenSites(GroupScores):
    """With the effects integrated out, a score is linear in w as in a plain regression."""

    by_w: Array

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        return iter([(slice(None), self.by_w)])


class GroupedEP:
    """One run, from which come the fits "ep" and "skew_ep", and the estimate of their error."""

    def __init__(self, model: MixedModel, variances: Variances | None = None) -> None:
        self.model = model
        self._variances = own = variances or Variances(model)

        def fit_at(theta: Array, near: _Node | None) -> _Node:
            return AtOneRoot.of(own.model_at(theta), own.root(theta), near and near.sites).node()

        self._nodes = Nodes(fit_at, own.hyperparameters())
        self.integrated: Integrated = self._nodes.integrate(own.names)
        thetas, roots, self._shares = own.representatives(self.integrated.posterior)
        self._parts = [
            AtOneRoot.of(own.model_at(theta), root, self._nodes.nearest(theta).sites)
            for theta, root in zip(thetas, roots, strict=True)
        ]
        self._central = self._parts[np.argmax(self._shares)]

    @cached_property
    def correction(self) -> SkewCorrection:
        """Of w. It changes little with θ, in the coordinates that each θ's root whitens."""
        at = self._central
        return SkewCorrection.at(_GivenSites(self.model, at.scores.root, at.q.by_w), at.ep)

    @cached_property
    def skewed(self) -> NestedPosterior:
        w = self._central.q.posterior
        corrected = self.correction.applied_to(w).without_rows()
        stretch = linalg.solve_triangular(w.root, corrected.gaussian.root)
        mixture = self.integrated.posterior
        mixture = replace(mixture, roots=mixture.roots @ stretch, skewness=corrected.skewness)
        components = tuple(replace(c, w_root=c.w_root @ stretch) for c in self._components)
        return NestedPosterior(**vars(mixture), components=components, error=None)

    @cached_property
    def gaussian(self) -> NestedPosterior:
        components = tuple(
            replace(c, effects=replace(c.effects, skewness=0 * c.effects.skewness))
            for c in self._components
        )
        return NestedPosterior(**vars(self.integrated.posterior), components=components, error=None)

    @cached_property
    def _components(self) -> list[Component]:
        return [at.component(float(s)) for at, s in zip(self._parts, self._shares, strict=True)]

    @property
    def shift(self) -> float:
        """The most that `clusters` moved the end of a coefficient's interval, in sds."""
        at = self._central
        return float(np.linalg.norm(at.shift) + 2 * abs(linalg.svdvals(at.stretch) - 1).max())

    def least_certain(self, count: int) -> Array:
        """The rows whose probabilities are most open to error: by skew, and by spread."""
        at = self._central
        by_skew = np.argsort(abs(at.cumulants[0]) * at.q.sd, kind="stable")
        return np.union1d(by_skew[-count // 2 :], np.argsort(at.q.sd, kind="stable")[-count // 2 :])

    def fit(self, skewed: bool) -> Fit:
        settled = all(at.ep.converged for at in self._parts)
        converged = warn_if_unreliable(settled, self.integrated.error)
        posterior = self.skewed if skewed else self.gaussian
        return Fit(posterior, self.integrated.log_evidence, converged, len(self._nodes.fits))

    def next_posterior(self) -> NestedPosterior:
        """`skewed`, reweighted by the evidence's next term, which is taken as linear in Λ."""
        probes, covariance = clusters.probes_for(self._central.cumulants[0]), self.model.covariance
        terms = np.array(
            [
                clusters.remaining_pairs(at.scores, at.q, at.cumulants, at.clusters.shared, probes)
                for at in self._parts
            ]
        )
        entries = np.array([at.scores.root[covariance.entries] for at in self._parts])
        scale, posterior = np.sqrt(self._shares), self.skewed
        slope = linalg.lstsq(scale[:, None] * (entries - self._shares @ entries), scale * terms)[0]
        at_points = self._variances.root(posterior.points)[:, *covariance.entries] @ slope
        weights = posterior.weights * np.exp(at_points - at_points.max())
        shares = self._shares * np.exp(terms - terms.max())
        components = tuple(
            replace(c, share=share)
            for c, share in zip(posterior.components, shares / shares.sum(), strict=True)
        )
        return replace(posterior, weights=weights / weights.sum(), components=components)
