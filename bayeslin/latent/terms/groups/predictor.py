"""What a fit with group effects adds to the one predictor: the effects, beside w and θ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, Seed, generator, row_slices
from bayeslin._util.formatting import Note
from bayeslin.data.rows import Rows
from bayeslin.inference.effects.draws import DRAWS
from bayeslin.inference.joint import JointScores, Request
from bayeslin.inference.posterior import (
    GaussianPosterior,
    Posterior,
    SampledPosterior,
    central_levels,
)
from bayeslin.inference.predictor import Average, Predictor
from bayeslin.inference.reported import ModelExhibit
from bayeslin.latent.hyper.mixture import MixturePosterior
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.scores import MixtureScores
from bayeslin.latent.terms.groups import notes
from bayeslin.latent.terms.groups.covariance import GroupCovariance
from bayeslin.latent.terms.groups.effects import (
    AtMean,
    GroupEffects,
    MixtureEffects,
    SampledEffects,
)
from bayeslin.latent.terms.groups.exact import BATCHES
from bayeslin.latent.terms.groups.joint import new_levels, with_groups
from bayeslin.latent.terms.groups.mle import BoundedEstimate, Maximum
from bayeslin.latent.terms.groups.term import FixedAndGroups, group_terms
from bayeslin.likelihoods.binary import BinaryLikelihood


@dataclass(frozen=True, eq=False)
class GroupedPredictor(LatentPredictor):
    """A closed form's `weights` hold the effects. Otherwise `u` has them for each pooled draw."""

    term: FixedAndGroups
    u: Array | None = None

    predictives = allowed_predictives = ("plugin", "integral")
    _is_gaussian = False

    @property
    def covariance(self) -> GroupCovariance:
        return self.term.covariance

    @cached_property
    def effects(self) -> Any:
        weights = self.weights
        if self.u is not None:
            w, theta = self._split(weights.pooled)
            return SampledEffects(self.covariance, w, theta, self.u)
        if isinstance(weights, Maximum):
            return MixtureEffects(self.covariance, (weights.component,))
        return MixtureEffects(self.covariance, weights.components, weights.skewness)

    def _split(self, points: Array) -> list[Array]:
        return np.split(points, [self.term.fixed.size], axis=-1)

    # The parameters.

    @cached_property
    def _reported(self) -> Posterior:
        return self.term.fixed.constrained(self._estimates)

    @cached_property
    def _estimates(self) -> Any:
        if isinstance(self.weights, Maximum):
            found = self.weights.estimate.mapped(self.term.report, self.term.names)
            return BoundedEstimate(found.names, found.centre, found.root, self.covariance)
        return self._mapped(lambda theta: self.covariance.reported(self.covariance.root(theta)))

    @cached_property
    def compared(self) -> Posterior:
        return self._with_smooths(self._mapped(self.covariance.compared), in_logs=True)

    def _mapped(self, function: Callable[[Array], Array]) -> Posterior:
        """The posterior with w in the user's units, and `function` of θ."""
        weights, names, width = self.weights, self.term.names, self.term.fixed.size

        def both(points: Array) -> Array:
            w, theta = self._split(points)
            return np.concatenate([self.term.fixed.report(w), function(theta)], axis=-1)

        if isinstance(weights, MixturePosterior):
            return weights.mapped(self.term.fixed.report, names, function)
        if not isinstance(weights, Maximum):
            return weights.mapped(both, names)
        # Only `compared` comes here. Its errors are by the delta method.
        centre = both(weights.mean)
        log_sds, z = np.split(centre[width:], [self.covariance.term_count])
        slopes = np.concatenate([np.ones(width), np.exp(-log_sds), np.cosh(z) ** 2])
        return GaussianPosterior(names, centre, slopes[:, None] * self._estimates.root)

    def compared_scale(self, place: int) -> str:
        if (place := place - self.term.fixed.size) < 0:
            return ""
        is_correlation = self.covariance.term_count <= place < self.covariance.size
        return "Fisher's z of " if is_correlation else "log "

    def estimated_shift(self, offset: Array | None = None) -> Array | None:
        if not isinstance(self.weights, MixturePosterior) or self.weights.error is None:
            return None
        sd = np.append(self._split(self.compared.sd)[0], self._split(self.weights.sd)[1])
        shift = self.term.report(self.weights.error[: len(sd)]) / sd
        return np.pad(shift, (0, len(self.posterior.names) - len(sd)))

    # Predictions, row by row.

    def _of(self, X: Array, answer: Callable[[Any], Array], weights: Any = None) -> Array:
        return super()._of(X, answer, weights or self.effects)

    def log_proba(self, X: Array, predictive: str) -> Array:
        effects = AtMean(self.effects) if predictive == "plugin" else self.effects
        return self._of(X, lambda a: a.log_proba(self.likelihood), effects)

    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        """For a new level it spans the groups that it might be."""
        levels, effects = central_levels(prob), self.effects
        if self.u is None and not isinstance(self.likelihood, BinaryLikelihood):
            # A middle level's probability rests on two scores together.
            effects = self.draws(DRAWS, generator(0))
        ends = self._of(
            X, lambda a: a.proba_quantiles(self.likelihood, levels).swapaxes(0, 1), effects
        )
        return ends[:, 0], ends[:, 1]

    def average_over_draws(self, X: Array) -> Average:
        """Weighted draws of the effects are stratified, so their error comes from batches."""
        is_chain = isinstance(self.weights, SampledPosterior)
        parts = len(self.effects.u) if is_chain else BATCHES

        def mean_and_error(scores: MixtureScores) -> Array:
            proba = np.exp(scores.log_terms(self.likelihood))
            proba = proba.reshape(*proba.shape[:2], parts, -1).mean(axis=-1)
            return np.hstack([proba.mean(axis=-1), proba.std(axis=-1, ddof=1) / np.sqrt(parts)])

        value, error = np.hsplit(self._of(X, mean_and_error), 2)
        count = parts if is_chain else 1 / np.square(self.weights.weights).sum()
        return Average(value, error, np.full(len(X), count))

    # Draws that all the rows share.

    def draws(self, n: int, rng: np.random.Generator) -> SampledEffects:
        """n joint draws of w, θ and u."""
        if self.u is None:
            w, theta = self._split(self.weights.sample(n, rng))
            return self.effects.given(self.term.fixed.allowed(w), theta, rng)
        every, chosen = self.effects, rng.choice(len(self.u), n, replace=n > len(self.u))
        return replace(every, w=every.w[chosen], theta=every.theta[chosen], u=self.u[chosen])

    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        return self.log_proba_under(self.draws(n, generator(random_state)), X)

    def log_proba_under(self, effects: GroupEffects, X: Array) -> Array:
        return self._of(X, lambda a: a.log_terms(self.likelihood), effects)

    @property
    def unknowns(self) -> Any:
        """Draws hold u too. Resampled ones are as one chain, in which repeats are adjacent."""
        weights = self.weights
        if self.u is None:
            return weights.estimate if isinstance(weights, Maximum) else weights
        chains = weights.draws if isinstance(weights, SampledPosterior) else weights.pooled[None]
        names = np.append(weights.names, [f"u{k}" for k in range(self.u.shape[1])])
        u = self.u.reshape(*chains.shape[:2], -1)
        return SampledPosterior(names, np.concatenate([chains, u], axis=-1))

    def joint_scores(self, request: Request) -> Iterator[JointScores]:
        groups, width = group_terms(self.design), self.term.fixed.size
        new = [new_levels(group, request) for group in groups]
        size = (self.covariance.levels + [len(levels) for levels in new]) @ self.covariance.widths
        for run in row_slices(len(request.points), size, LARGE_BLOCK_CELLS):
            own = request._replace(points=request.points[run])
            draws, spreads = self._completed(own)
            fixed = self.term.fixed.joint(
                self.likelihood, own._replace(points=own.points[:, :width]), self.term.report
            )
            yield with_groups(fixed, groups, new, draws, spreads, own)

    def _completed(self, request: Request) -> tuple[SampledEffects, Array]:
        """The request's points with their effects, and their sds and correlations."""
        w, rest, u = np.split(request.points, [self.term.fixed.size, self.term.size], axis=1)
        w = self.term.fixed.allowed(w)
        if isinstance(self.weights, Maximum):
            # The sds' errors reach only a population's average. Known groups are at the estimate.
            theta = np.tile(self._split(self.weights.mean)[1], (len(w), 1))
            return self.effects.given(w, theta, request.rng, request.spread), rest
        if self.u is None:
            draws = self.effects.given(w, rest, request.rng)
        else:
            draws = SampledEffects(self.covariance, w, rest, u)
        return draws, self.covariance.reported(draws.roots)

    @property
    def working_draws(self) -> SampledPosterior:
        """The effects follow w and θ, unless quadrature can integrate them out."""
        own = self.weights if self.covariance.term_count == 1 else self.unknowns
        return self._with_smooths(own, in_logs=True)

    def thinned(self, most: int) -> Self:
        if self.u is None:
            return self
        step = -(-len(self.u) // most)
        chain = SampledPosterior(self.weights.names, self.weights.pooled[None, ::step])
        return replace(self, weights=chain, u=self.u[::step], smooths=None)

    # For a table or a report.

    def effect_table(self) -> pd.DataFrame:
        keys = [
            (group.name, level, term)
            for group in group_terms(self.design)
            # A single column's own values, or several joined by colons.
            for level in ([v[0] for v in group.levels] if len(group.by) == 1 else group.level_names)
            for term in group.term_names
        ]
        index = pd.MultiIndex.from_tuples(keys, names=["factor", "level", "term"])
        found = np.vstack([self.effects.moments, self.effects.intervals(0.95)])
        return pd.DataFrame(found.T, index, ["mean", "sd", "lower", "upper"])

    def notes_on_data(self, rows: Rows, misshapen: bool) -> list[Note]:
        return super().notes_on_data(rows, misshapen) + Predictor.notes_on_data(
            self, rows, misshapen
        )

    def exhibit(self) -> ModelExhibit:
        return notes.exhibit(self.posterior, self.covariance, self.effects.moments)
