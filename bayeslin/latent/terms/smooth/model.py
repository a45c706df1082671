"""Any regression with smooths among its columns, as inference methods see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr, softmax

from bayeslin._util.arrays import Array
from bayeslin.inference.base import Fit
from bayeslin.inference.importance import ProposalInCoordinates
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, Mode, find_mode
from bayeslin.inference.posterior import GaussianPosterior, SampledPosterior
from bayeslin.inference.proposals import InitialProposal
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.focus import focused
from bayeslin.latent.hyper.integrated import JointHyperparameters, NodeFit
from bayeslin.latent.hyper.methods import Hierarchical
from bayeslin.latent.hyper.nested import AtTheta, Conditional, EPAtTheta, Nested
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.terms.smooth.coordinates import (
    SmoothCoordinates,
    SmoothHyperparameters,
    Summary,
)
from bayeslin.latent.terms.smooth.penalty import Penalty
from bayeslin.latent.terms.smooth.reml import maximum_with_groups, restricted_maximum
from bayeslin.latent.terms.with_sds import WithSds

# The log sds at which a summary is read, and how little their means must move to have settled.
_GRID, _SETTLED, _MOST_SUMMARIES = np.linspace(-12, 12, 481), 0.25, 8
# In sds: how near each θ's fit comes to its mode or its fixed point.
_TOLERANCE = 1e-3
_PROBED_ROWS = 128
# The normal scores at which a proposal's quantiles are set.
_SCORES = np.linspace(-3, 3, 9)
# Its sds then reach this much further, since the ends of their intervals are the slowest to settle.
_REACH = 1.25


@dataclass(frozen=True, eq=False)
class Smoothed(Hierarchical):
    """Working coordinates are those of `base` and then θ. Under its own prior, every sd is 1."""

    base: Any

    twin = "bayeslin.latent.terms.smooth.twin"
    in_full = property(lambda self: self.base.in_full)
    cost_per_point = property(lambda self: self.base.cost_per_point)

    @classmethod
    def of(cls, model: Any) -> "Smoothed":
        own = cls(model)
        return cls(own.at(np.zeros(own.penalty.size)))

    @cached_property
    def penalty(self) -> Penalty:
        return Penalty.of(self.base.design, self.base.likelihood.logits_per_unit)

    @cached_property
    def term(self) -> WithSds:
        own = self.base.term
        return replace(own, smooths=self.penalty) if self.has_groups else WithSds(own, self.penalty)

    def at(self, theta: Array) -> Any:
        """The model given the smooths' sds."""
        return self.base.with_prior(self.penalty.prior_at(self.in_full.prior, theta))

    @property
    def has_groups(self) -> bool:
        return bool(self.base.design.columns.groups)

    @property
    def size(self) -> int:
        return self.base.size + self.penalty.size

    @property
    def sampled_size(self) -> int:
        return self.base.sampled_size + self.penalty.size

    @property
    def names(self) -> Array:
        return np.append(self.base.names, self.penalty.names)

    @property
    def coordinates(self) -> SmoothCoordinates:
        return self.pilot[0]

    @cached_property
    def pilot(self) -> tuple[SmoothCoordinates, Mode | None]:
        """Summarise the data at one θ, move to the mean of θ under that summary, and repeat."""
        theta, grid = np.zeros(self.penalty.size), _GRID[:, None]
        mode = None
        for _ in range(_MOST_SUMMARIES):
            model = self.at(theta)
            if self.has_groups:
                frame = model.own_coordinates(True)
            else:
                mode = find_mode(model, mode.point if mode else None, _TOLERANCE)
                frame = gaussian_at(mode, model.names)[0]
            summary = Summary.of(self.penalty, theta, frame)
            heights = summary.log_evidences(grid + 0 * theta).T + self.penalty.log_prior(grid)
            shares = softmax(heights, axis=1)
            theta = shares @ _GRID
            sds = np.sqrt(shares @ _GRID**2 - theta**2)
            if (abs(theta - summary.theta) < _SETTLED * sds).all():
                break
        return SmoothCoordinates(summary, theta, sds), mode

    # For the nested methods.

    def by_ep(self) -> Conditional:
        middle, penalty = self.coordinates.summary.theta, self.penalty
        if self.has_groups:
            return self._beside(self.at(middle).by_ep())
        # The rows that need a site are picked once, so tall data take no pass for each θ.
        scores = focused(self.at(middle), mode=self.pilot[1])

        def fit_at(theta: Array, sites: Array | None) -> AtTheta:
            value, gradient, precision = scores.prior
            new, old, precision = theta[penalty.owners], middle[penalty.owners], precision.copy()
            precision[penalty.places, penalty.places] += np.exp(-2 * new) - np.exp(-2 * old)
            prior = Expansion(value + sum(old - new), gradient, precision)
            return EPAtTheta(replace(scores, prior=prior), sites, _TOLERANCE)

        return Conditional(SmoothHyperparameters(self.coordinates), fit_at)

    def by_laplace(self, quadrature: bool) -> Conditional:
        summary = self.coordinates.summary
        if self.has_groups:
            return self._beside(self.at(summary.theta).by_laplace(quadrature))

        def fit_at(theta: Array, start: Array | None) -> AtTheta:
            start = summary.frame.centre if start is None else start
            mode = find_mode(self.at(theta), start, _TOLERANCE)
            q, log_evidence = gaussian_at(mode, self.base.names)
            return AtTheta(NodeFit(log_evidence, q.centre, q.root, mode.converged, q.centre))

        return Conditional(SmoothHyperparameters(self.coordinates), fit_at)

    def _beside(self, groups: Conditional) -> Conditional:
        """θ is the groups', and then the smooths', which set the prior of the groups' model."""

        def fit_at(theta: Array, state: Array | None) -> AtTheta:
            of_groups, own = np.split(theta, [-self.penalty.size])
            return groups.fit_at(of_groups, state, model=self.at(own).mixed)

        hyper = JointHyperparameters(groups.hyper, SmoothHyperparameters(self.coordinates))
        return groups._replace(hyper=hyper, fit_at=fit_at)

    def maximum(self) -> Fit:
        search = maximum_with_groups if self.has_groups else restricted_maximum
        return search(self.base, self.coordinates)

    def least_certain(self, ep: Any) -> Array:
        if self.has_groups:
            return self.base.least_certain(ep)
        X = ep.scores.model.rows.X
        low, high = self.base.predictor(ep.ep.q.posterior).interval(X, 0.95)
        return X[np.argsort((high - low).max(axis=1), kind="stable")[-_PROBED_ROWS:]]

    # For the samplers.

    def own_coordinates(self, whiten: bool) -> SmoothCoordinates:
        own, theta = self.coordinates, self.coordinates.summary.theta
        if frame := self.at(theta).own_coordinates(True):
            own = replace(own, summary=Summary.of(self.penalty, theta, frame))
        return own if whiten else own.non_centred()

    def other_proposals(self) -> Sequence[ProposalInCoordinates]:
        """A small sd's log has a long left tail, so each is given the quantiles of EP's."""
        own, frame = self.coordinates, self.coordinates.summary.frame
        first, last = self.in_full.size, self.base.size
        found = Nested(self.by_ep(), self.names).posterior().quantile(ndtr(_SCORES))
        by_score = {
            j: make_interp_spline(_SCORES, found[:, j], k=1) for j in range(first, self.size)
        }

        def points(z: Array, reach: float = 1.0) -> tuple[Array, Array]:
            z, slopes = z.copy(), []
            # The bends follow their smooth's sd, so it moves first.
            for j, (centre, sd) in enumerate(zip(own.centre, own.sds, strict=True), last):
                slopes.append(by_score[j](reach * z[:, j], nu=1) * reach / sd)
                z[:, j] = (by_score[j](reach * z[:, j]) - centre) / sd
            moved, log_jacobian = own.points(z)
            for j in range(first, last):
                scale = reach / np.linalg.norm(frame.root[j])
                scores = scale * (moved[:, j] - frame.centre[j])
                slopes.append(by_score[j](scores, nu=1) * scale)
                moved[:, j] = by_score[j](scores)
            return moved, log_jacobian + np.log(slopes).sum(axis=0)

        proposal = ProposalInCoordinates(self, points)
        proposal.points = partial(points, reach=_REACH)
        return [proposal]

    def initial_proposal(self) -> InitialProposal:
        own, frame = self.coordinates, self.coordinates.summary.frame
        root = np.diag(np.append(0 * frame.centre, own.sds))
        root[: self.base.size, : self.base.size] = frame.root
        centre = np.append(frame.centre, own.centre)
        return InitialProposal((GaussianPosterior(self.names, centre, root),))

    def obstacle_to_density(self) -> str | None:
        return self.base.obstacle_to_density()

    def log_densities(self, points: Array) -> Array:
        rest, theta = np.split(points, [self.base.size], axis=1)
        bends, theta = self.penalty.log_bend_prior, theta.clip(-100, 100)
        change = bends(rest, theta) - bends(rest, 0 * theta) + self.penalty.log_prior(theta)
        return self.base.log_densities(rest) + change

    def log_likelihood(self, point: Array) -> float:
        return self.base.log_likelihood(point[: self.base.size])

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        return self.base.log_likelihood_by_row(
            np.delete(points, np.s_[self.base.size : self.size], 1)
        )

    def with_effects(self, posterior: WeightedPosterior) -> SampledPosterior | None:
        return self.base.with_effects(posterior) if self.has_groups else None

    def predictor(self, posterior: Any) -> LatentPredictor:
        fit = super().predictor(posterior)
        points = getattr(
            fit.weights, "points", getattr(fit.weights, "pooled", fit.weights.mean[None])
        )
        edf = self.coordinates.summary.edf(points[:, -self.penalty.size :])
        edf = np.average(edf, axis=0, weights=getattr(fit.weights, "weights", None))
        return replace(fit, term=replace(self.term, smooths=replace(self.penalty, edf=edf)))

    def statements(self) -> dict[str, str]:
        each = "; ".join(
            f"{smooth.label} with {len(smooth.knots)} knots, and 0 at {smooth.baseline:.4g}"
            for smooth, _ in self.base.design.columns.smooths
        )
        return self.base.statements() | {
            "Smooths": f"Natural cubic splines, penalised by ∫f″²: {each}. A parameter such as "
            "s(x)[2] is the curve's height at x = 2. Its sd is how far the prior lets it stray "
            f"from a straight line, and is half Student t₃ with scale {self.penalty.sd_scale:.4g}"
        }
