"""The values of `inference=` for a model with smooths: each is the plain method at many θ."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import linalg, optimize

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import listing
from bayeslin.inference import tolerances
from bayeslin.inference.assessments import sampling_steps
from bayeslin.inference.auto import Assessment, Auto, Ladder, LadderStep, by_estimates
from bayeslin.inference.base import Fit, Method, NotApplicableError
from bayeslin.inference.ep import propagate
from bayeslin.inference.ep_steps import LEFT_OF_PARAMETERS, LEFT_OF_PROBABILITIES
from bayeslin.inference.importance import Importance
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, find_mode
from bayeslin.inference.nuts import NUTS
from bayeslin.inference.posterior import GaussianPosterior, Posterior, central_levels
from bayeslin.inference.skew_correction import SkewCorrection
from bayeslin.latent.focus import focused
from bayeslin.latent.hyper.integrated import Hyperparameters, JointHyperparameters, Nodes
from bayeslin.latent.terms.groups import methods as nested
from bayeslin.latent.terms.groups.ep import GroupedEP
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.groups.nested import Variances, nested_posterior, warn_if_unreliable
from bayeslin.latent.terms.smooth.penalty import Penalty, Wiggliness

if TYPE_CHECKING:
    from bayeslin.latent.terms.smooth.model import Smoothed

# In sds: how near each θ's fit comes to its fixed point.
_TOLERANCE = 1e-3
_PROBED_ROWS = 128
# Under "mle", the unpenalised weights have this sd, and each log sd is kept within these bounds.
_FLAT, _BOUNDS = 1e4, (-9.0, 9.0)


class _Hyperparameters:
    """θ as the search over it sees it."""

    def __init__(self, model: Smoothed) -> None:
        own, penalty = model.coordinates, model.penalty
        self.start, self.steps, self.log_prior = (
            own.centre,
            own.sds.clip(max=0.7),
            penalty.log_prior,
        )
        best = [own.summary.information[penalty.owners == j].max() for j in range(penalty.size)]
        self._log_noise = -np.log(np.maximum(best, 0.1))
        self._summary = own.summary

    def rough_log_evidence(self, theta: Array) -> Array:
        return self._summary.log_evidences(theta).sum(axis=-1)

    def features(self, theta: Array) -> Array:
        """An sd well below the best-measured bend's standard error no longer matters."""
        return np.logaddexp(2 * theta, self._log_noise) / 2


@dataclass(frozen=True, eq=False)
class _BesideGroups(Variances):
    """θ is the groups', and then the smooths'."""

    smoothed: Smoothed

    @classmethod
    def of(cls, model: Smoothed) -> Self:
        return cls(model.at(model.coordinates.summary.theta).mixed, model)

    @property
    def names(self) -> Array:
        return self.smoothed.names

    def hyperparameters(self, guess: Array | None = None) -> Hyperparameters:
        return JointHyperparameters(super().hyperparameters(guess), _Hyperparameters(self.smoothed))

    def model_at(self, theta: Array) -> MixedModel:
        return self.smoothed.at(theta[self.model.covariance.size :]).mixed


class _Node(NamedTuple):
    log_evidence: float
    mean: Array
    root: Array
    converged: bool
    # Where a fit at a nearby θ starts.
    state: Any


def _by_laplace(model: Any, start: Array, tolerance: float = _TOLERANCE) -> _Node:
    mode = find_mode(model, start, tolerance)
    q, log_evidence = gaussian_at(mode, model.names)
    return _Node(log_evidence, q.centre, q.root, mode.converged, q.centre)


class _Run:
    """Laplace's method or EP at each θ, and the integral over θ."""

    def __init__(self, model: Smoothed, by_ep: bool) -> None:
        self.model, self._middle = model, model.coordinates.summary.theta
        self._nodes = Nodes(self._by_ep if by_ep else self._by_laplace, _Hyperparameters(model))
        self.integrated = self._nodes.integrate(model.names)

    def _by_laplace(self, theta: Array, near: _Node | None) -> _Node:
        start = near.state if near else self.model.coordinates.summary.frame.centre
        return _by_laplace(self.model.at(theta), start)

    def _by_ep(self, theta: Array, near: _Node | None) -> _Node:
        ep = propagate(self._scores_at(theta), near.state if near else None, _TOLERANCE)
        q = ep.q.posterior
        return _Node(ep.log_evidence, q.centre, q.root, ep.converged, ep.sites)

    @cached_property
    def _scores(self) -> Any:
        """The rows that need a site are picked once, so tall data take no pass for each θ."""
        return focused(self.model.at(self._middle), mode=self.model.pilot[1])

    def _scores_at(self, theta: Array) -> Any:
        (value, gradient, precision), penalty = self._scores.prior, self.model.penalty
        new, old = theta[penalty.owners], self._middle[penalty.owners]
        precision = precision.copy()
        precision[penalty.places, penalty.places] += np.exp(-2 * new) - np.exp(-2 * old)
        return replace(self._scores, prior=Expansion(value + sum(old - new), gradient, precision))

    @cached_property
    def _central(self) -> tuple[SkewCorrection, GaussianPosterior]:
        """The correction changes little with θ, in the coordinates that each θ's root whitens."""
        theta = self.integrated.posterior.mean[self.model.base.size :]
        scores = self._scores_at(theta)
        ep = propagate(scores, self._nodes.nearest(theta).state, _TOLERANCE)
        return SkewCorrection.at(scores, ep), ep.q.posterior

    def fit(self, skewed: bool) -> Fit:
        posterior, log_evidence, error = self.integrated
        if skewed:
            correction, q = self._central
            corrected = correction.applied_to(q).without_rows()
            roots = posterior.roots @ linalg.solve_triangular(q.root, corrected.gaussian.root)
            posterior = replace(posterior, roots=roots, skewness=corrected.skewness)
        settled = all(node.converged for node in self._nodes.fits)
        return Fit(
            posterior, log_evidence, warn_if_unreliable(settled, error), len(self._nodes.fits)
        )

    def assess(self, fit: Fit) -> Assessment:
        """Skew EP's error is a share of what it changed, as without smooths."""
        model, (correction, q), rows = self.model, self._central, self._scores.model.rows
        # Where a probability is least certain, it is most open to error.
        low, high = model.base.predictor(q).interval(rows.X, 0.95)
        X = rows.X[np.argsort((high - low).max(axis=1), kind="stable")[-_PROBED_ROWS:]]

        def figures(posterior: Posterior) -> tuple[Array, Array, Array]:
            found = model.predictor(posterior)
            ends = found.compared.quantile(central_levels(0.95))
            return ends, found.compared.sd, np.exp(found.log_proba(X, "integral"))

        own, plain = figures(fit.posterior), figures(self.integrated.posterior)
        ends, sds, proba = (
            correction.inflation * abs(a - b) for a, b in zip(own, plain, strict=True)
        )
        totals = model.base.rows.class_totals(len(model.base.classes))
        limits = tolerances.probability_limits(own[2], totals / totals.sum())
        moved = LEFT_OF_PARAMETERS * np.max(ends / own[1]) + self.integrated.error
        errors = {
            "an interval's end": moved / tolerances.INTERVAL,
            "an sd": LEFT_OF_PARAMETERS * np.max(sds / own[1]) / tolerances.SD_RATIO,
            "a probability": LEFT_OF_PROBABILITIES * np.max(proba / limits),
        }
        return by_estimates(sorted(errors.items(), key=lambda error: -error[1]), most=1.0)


def _by_ep(model: Smoothed) -> _Run | GroupedEP:
    if not model.has_groups:
        return _Run(model, by_ep=True)
    variances = _BesideGroups.of(model)
    return GroupedEP(variances.model, variances)


@dataclass(frozen=True)
class SmoothLaplace(nested.NestedLaplace):
    def fit(self, description: Any, random_state: Seed) -> Fit:
        if not description.has_groups:
            return _Run(description, by_ep=False).fit(skewed=False)
        variances = _BesideGroups.of(description)
        return nested_posterior(variances.model, False, variances)


@dataclass(frozen=True)
class SmoothEP(nested.NestedEP):
    def fit(self, description: Any, random_state: Seed) -> Fit:
        return _by_ep(description).fit(skewed=False)


@dataclass(frozen=True)
class SmoothSkewEP(nested.NestedSkewEP):
    def fit(self, description: Any, random_state: Seed) -> Fit:
        return _by_ep(description).fit(skewed=True)


@dataclass(frozen=True)
class SmoothREML(nested.MarginalMaximumLikelihood):
    """θ maximises the marginal likelihood, with the unpenalised weights flat, as in mgcv's REML."""

    @classmethod
    def obstacle(cls, description: Any) -> str | None:
        return "smooths or group terms, not both" if description.has_groups else None

    def fit(self, description: Any, random_state: Seed) -> Fit:
        if obstacle := self.obstacle(description):
            raise NotApplicableError(f"inference='mle' takes {obstacle}. Use inference='auto'.")
        own, likelihood = description.coordinates, replace(description.base, prior=None)
        fits = [_Node(0.0, own.summary.frame.centre, own.summary.frame.root, True, None)]

        def loss(theta: Array) -> float:
            density = _Penalised(likelihood, description.penalty, theta)
            fits[0] = _by_laplace(density, fits[0].mean, 1e-7)
            _refuse_flat(description, fits[0])
            return -fits[0].log_evidence

        options, bounds = {"eps": 1e-4, "gtol": 1e-3}, [_BOUNDS] * len(own.centre)
        found = optimize.minimize(
            loss, own.centre, method="L-BFGS-B", bounds=bounds, options=options
        )
        loss(found.x)
        (best,) = fits
        q = GaussianPosterior(description.base.names, best.mean, best.root)
        joint = Wiggliness(description.penalty.labels, found.x, found.x).after(q, in_logs=True)
        return Fit(joint, None, warn_if_unreliable(best.converged, 0.0), found.nit)


class _Penalised(NamedTuple):
    """The likelihood, times the bends' prior, times a prior on the rest that is all but flat."""

    likelihood: Any
    penalty: Penalty
    theta: Array

    @property
    def names(self) -> Array:
        return self.likelihood.names

    def log_density(self, point: Array) -> float:
        of_rest = point @ point / _FLAT**2 / 2
        of_bends = self.penalty.log_bend_prior(point, self.theta)
        return self.likelihood.log_density(point) + of_bends - of_rest

    def expand(self, point: Array) -> Expansion:
        value, gradient, precision = self.likelihood.expand(point)
        added, log_sds = np.full(len(point), _FLAT**-2), self.theta[self.penalty.owners]
        added[self.penalty.places] += np.exp(-2 * log_sds)
        value -= added @ point**2 / 2 + log_sds.sum()
        return Expansion(value, gradient - added * point, precision + np.diag(added))


def _refuse_flat(model: Smoothed, fit: _Node) -> None:
    sds = np.linalg.norm(fit.root[: model.base.design.width], axis=1)
    sds[model.penalty.places] = 0.0
    if (flat := sds > _FLAT / 100).any():
        raise NotApplicableError(
            f"The likelihood has no single maximum in {listing(model.base.design.names[flat])}: "
            "columns are collinear, or they separate the classes. A prior gives a finite answer: "
            "use inference='auto'."
        )


SMOOTH_METHODS: tuple[type[Method], ...] = (
    SmoothLaplace,
    SmoothEP,
    SmoothSkewEP,
    SmoothREML,
    Importance,
    NUTS,
    Auto,
)


def ladder(model: Smoothed) -> Ladder:
    """Skew EP costs less than Laplace's method here, and is the closer, so it comes first."""
    if model.has_groups:
        return nested.ladder(model, SmoothSkewEP(), _BesideGroups.of(model))
    runs: list[_Run] = []

    def fit() -> Fit:
        runs.append(_Run(model, by_ep=True))
        return runs[0].fit(skewed=True)

    step = LadderStep(SmoothSkewEP(), lambda found: runs[0].assess(found), fit)
    remedy = "Use fewer smooths or knots, or a long run of inference='nuts'."
    return Ladder([step, *sampling_steps(model)], remedy)
