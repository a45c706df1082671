"""From a posterior with group effects to class probabilities (§4.5.2)."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayeslin._util.arrays import Array, Seed, generator, name_array, row_slices
from bayeslin._util.formatting import Note
from bayeslin._util.progress import counted
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.formulas.groups import GroupTerm
from bayeslin.grouped import notes
from bayeslin.grouped.covariance import GroupCovariance
from bayeslin.grouped.effects import GroupEffects, MixtureEffects, SampledEffects, Scores
from bayeslin.grouped.exact import BATCHES
from bayeslin.grouped.factors import Factor
from bayeslin.grouped.joint import new_levels, with_groups
from bayeslin.grouped.mle import BoundedEstimate, Maximum
from bayeslin.grouped.nested import NestedPosterior
from bayeslin.inference.joint import RUN_CELLS, JointScores, Request
from bayeslin.inference.posterior import GaussianPosterior, Posterior, SampledPosterior
from bayeslin.inference.predictor import Average, ModelExhibit, Predictor
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.terms.fixed import FixedTerm
from bayeslin.likelihoods.base import Likelihood

_BLOCK_CELLS = 2**19


def log_terms(likelihood: Likelihood, scores: Scores) -> Array:
    """ln p(Cₖ) under each component, as (rows, classes, components)."""
    result = likelihood.log_proba(scores.means[:, None])
    if (spread := scores.variances > 0).any():
        means, variances = scores.means[spread], scores.variances[spread]
        result.mT[spread] = likelihood.log_integral(means[:, None], variances[:, None, None])
    return result


def log_predictive(likelihood: Likelihood, scores: Scores) -> Array:
    """ln p(Cₖ | x) (4.145), averaged over the coefficients, the sds and the effects."""
    return logsumexp(log_terms(likelihood, scores), b=scores.weights[:, None], axis=-1)


def probability_interval(
    likelihood: Likelihood, scores: Scores, prob: float
) -> tuple[Array, Array]:
    """The central interval of p(Cₖ | x). For a new level it spans the groups that it might be."""
    # A class's probability is monotonic in the score, so it carries the quantiles over.
    low, high = (np.exp(likelihood.log_proba(end[:, None])) for end in scores.interval(prob))
    return np.minimum(low, high), np.maximum(low, high)


def group_terms(design: Design) -> list[GroupTerm]:
    """The formula's group terms in the model's order, which has the most effects first."""
    return sorted(design.columns.groups, key=lambda g: -len(g.levels) * len(g.term_names))


def factors_in(design: Design, X: Array) -> list[Factor]:
    return [
        Factor(g.name, np.arange(len(g.levels)), g.codes(X), name_array(g.term_names), g.matrix(X))
        for g in group_terms(design)
    ]


@dataclass(frozen=True, eq=False)
class GroupedPredictor(Predictor):
    """`weights` is over the working coordinates: w on the standardised design, and then θ."""

    design: Design
    likelihood: Likelihood
    classes: Array
    covariance: GroupCovariance
    weights: Posterior

    @property
    @abstractmethod
    def effects(self) -> GroupEffects: ...

    def draws(self, n: int, rng: np.random.Generator) -> SampledEffects:
        """n joint draws of w, θ and u."""
        w, theta = np.split(self.weights.sample(n, rng), [self.design.width], axis=1)
        return cast(MixtureEffects, self.effects).given(w, theta, rng)

    @abstractmethod
    def _mapped(self, function: Callable[[Array], Array]) -> Posterior:
        """The posterior with w in the user's units, and `function` of θ."""

    @cached_property
    def posterior(self) -> Posterior:
        return self._mapped(lambda theta: self.covariance.reported(self.covariance.root(theta)))

    @cached_property
    def compared(self) -> Posterior:
        return self._mapped(self.covariance.compared)

    def compared_scale(self, place: int) -> str:
        if place < self.design.width:
            return ""
        return (
            "log " if place < self.design.width + self.covariance.term_count else "Fisher's z of "
        )

    @property
    def _names(self) -> Array:
        return np.append(self.design.names, self.covariance.names)

    def estimated_shift(self) -> Array | None:
        """How far each parameter's mean is from the true one, in sds, where that is known."""
        return None

    @property
    def predictives(self) -> tuple[str, ...]:
        return ("plugin", "integral")

    @property
    def unknowns(self) -> Posterior:
        return self.weights

    def joint_scores(self, request: Request) -> Iterator[JointScores]:
        groups, width = group_terms(self.design), self.design.width
        new = [new_levels(group, request) for group in groups]
        size = (self.covariance.levels + [len(levels) for levels in new]) @ self.covariance.widths
        report = partial(_apply, self.design, np.asarray)
        for run in row_slices(len(request.points), size, RUN_CELLS):
            own = request._replace(points=request.points[run])
            draws, spreads = self._completed(own)
            fixed = FixedTerm(self.design).joint(
                self.likelihood, own._replace(points=own.points[:, :width]), report
            )
            yield with_groups(fixed, groups, new, draws, spreads, own)

    def _completed(self, request: Request) -> tuple[SampledEffects, Array]:
        """The request's points with their effects, and their sds and correlations."""
        w, theta = np.split(request.points, [self.design.width], axis=1)
        draws = cast(MixtureEffects, self.effects).given(w, theta, request.rng)
        return draws, self.covariance.reported(draws.roots)

    def boundary(self) -> tuple[Array, Array]:
        """That of a group whose effects are zero."""
        return self.design.boundary(self.weights.mean[None, : self.design.width])

    def log_proba(self, X: Array, predictive: str) -> Array:
        rule = self.effects.plugin if predictive == "plugin" else self.effects.scores
        return self._in_blocks(X, rule, lambda scores: log_predictive(self.likelihood, scores))

    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        def ends(scores: Scores) -> Array:
            return np.stack(probability_interval(self.likelihood, scores, prob), axis=1)

        both = self._in_blocks(X, self.effects.scores, ends)
        return both[:, 0], both[:, 1]

    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        return self.log_proba_under(self.draws(n, generator(random_state)), X)

    def log_proba_under(self, effects: GroupEffects, X: Array) -> Array:
        return log_terms(self.likelihood, self._scores(X, effects.scores))

    def _scores(self, X: Array, rule: Callable[[Array, list[Factor]], Scores]) -> Scores:
        design = self.design
        weights, means, variances = rule(design.matrix(X), factors_in(design, X))
        if (offsets := design.columns.offsets(X)) is not None:
            means = means + offsets[:, None]
        if (spare := design.columns.spare_levels(X)) is not None:
            variances = variances + design.spare_sd**2 * spare[:, None]
        return Scores(weights, means, variances)

    def _in_blocks(
        self,
        X: Array,
        rule: Callable[[Array, list[Factor]], Scores],
        result: Callable[[Scores], Array],
    ) -> Array:
        runs = list(row_slices(len(X), self.effects.cells_per_row, _BLOCK_CELLS))
        blocks = (result(self._scores(X[rows], rule)) for rows in counted(runs, len(runs)))
        return np.concatenate(list(blocks))

    def effect_table(self) -> pd.DataFrame:
        keys = [
            (group.name, level, term)
            for group in group_terms(self.design)
            for level in _level_labels(group)
            for term in group.term_names
        ]
        index = pd.MultiIndex.from_tuples(keys, names=["factor", "level", "term"])
        found = np.vstack([self.effects.moments, self.effects.intervals(0.95)])
        return pd.DataFrame(found.T, index, ["mean", "sd", "lower", "upper"])

    @property
    def note_on_parameters(self) -> str:
        return notes.ON_PARAMETERS

    def notes_on_data(self, rows: Rows, misshapen: bool) -> list[Note]:
        found = notes.on_groups(factors_in(self.design, rows.X), rows)
        return [*found, *super().notes_on_data(rows, misshapen)]

    def exhibit(self) -> ModelExhibit:
        return notes.exhibit(self.posterior, self.covariance, self.effects.moments)


def _level_labels(group: GroupTerm) -> list[object]:
    """A single column's own values, or several joined by colons."""
    return [level[0] for level in group.levels] if len(group.by) == 1 else [*group.level_names]


@dataclass(frozen=True, eq=False)
class NestedPredictor(GroupedPredictor):
    weights: NestedPosterior

    @cached_property
    def effects(self) -> MixtureEffects:
        return MixtureEffects(self.covariance, self.weights.components, self.weights.skewness)

    def _mapped(self, function: Callable[[Array], Array]) -> Posterior:
        return self.weights.mapped(self.design.to_user_units, function, self._names)

    def estimated_shift(self) -> Array | None:
        error = self.weights.error
        if error is None:
            return None
        sd = np.append(self.compared.sd[: self.design.width], self.weights.sd[self.design.width :])
        return _apply(self.design, np.asarray, error) / sd


@dataclass(frozen=True, eq=False)
class MarginalMaximumPredictor(GroupedPredictor):
    weights: Maximum

    @cached_property
    def effects(self) -> MixtureEffects:
        return MixtureEffects(self.covariance, (self.weights.component,))

    @cached_property
    def posterior(self) -> BoundedEstimate:
        found = self.weights.estimate.mapped(partial(_apply, self.design, np.asarray), self._names)
        return BoundedEstimate(found.names, found.centre, found.root, self.covariance)

    @property
    def unknowns(self) -> Posterior:
        return self.weights.estimate

    def _completed(self, request: Request) -> tuple[SampledEffects, Array]:
        """The sds' errors reach only a population's average. Known groups are at the estimate."""
        w, spreads = np.split(request.points, [self.design.width], axis=1)
        theta = np.tile(self.weights.mean[self.design.width :], (len(w), 1))
        return self.effects.given(w, theta, request.rng, request.spread), spreads

    def _mapped(self, function: Callable[[Array], Array]) -> Posterior:
        """Only `compared` comes here. Its errors are by the delta method."""
        centre, count = _apply(self.design, function, self.weights.mean), self.covariance.term_count
        log_sds, z = np.split(centre[self.design.width :], [count])
        slopes = np.concatenate([np.ones(self.design.width), np.exp(-log_sds), np.cosh(z) ** 2])
        return GaussianPosterior(self._names, centre, slopes[:, None] * self.posterior.root)


@dataclass(frozen=True, eq=False)
class DrawnPredictor(GroupedPredictor):
    """`u` has a draw of the effects for each of `weights.pooled`."""

    weights: SampledPosterior | WeightedPosterior
    u: Array

    @cached_property
    def effects(self) -> SampledEffects:
        w, theta = np.split(self.weights.pooled, [self.design.width], axis=1)
        return SampledEffects(self.covariance, w, theta, self.u)

    def draws(self, n: int, rng: np.random.Generator) -> SampledEffects:
        every, chosen = self.effects, rng.choice(len(self.u), n, replace=n > len(self.u))
        return replace(every, w=every.w[chosen], theta=every.theta[chosen], u=self.u[chosen])

    def _mapped(self, function: Callable[[Array], Array]) -> Posterior:
        return self.weights.mapped(partial(_apply, self.design, function), self._names)

    @property
    def unknowns(self) -> SampledPosterior:
        """w, θ and u. Resampled draws are as one chain, in which a draw's repeats are adjacent."""
        weights = self.weights
        chains = weights.draws if isinstance(weights, SampledPosterior) else weights.pooled[None]
        names = np.append(weights.names, [f"u{k}" for k in range(self.u.shape[1])])
        u = self.u.reshape(*chains.shape[:2], -1)
        return SampledPosterior(names, np.concatenate([chains, u], axis=-1))

    def _completed(self, request: Request) -> tuple[SampledEffects, Array]:
        cuts = [self.design.width, len(self.weights.names)]
        draws = SampledEffects(self.covariance, *np.split(request.points, cuts, axis=1))
        return draws, self.covariance.reported(draws.roots)

    @property
    def working_draws(self) -> SampledPosterior:
        """The effects follow w and θ, unless quadrature can integrate them out."""
        is_scalar = self.covariance.term_count == 1
        return cast(SampledPosterior, self.weights) if is_scalar else self.unknowns

    def log_terms(self, X: Array) -> Array:
        return self.log_proba_under(self.effects, X)

    def average_over_draws(self, X: Array) -> Average:
        """Weighted draws of the effects are stratified, so their error comes from batches."""
        is_chain = isinstance(self.weights, SampledPosterior)
        parts = len(self.u) if is_chain else BATCHES

        def mean_and_error(scores: Scores) -> Array:
            if scores.variances.any():
                proba = np.exp(log_terms(self.likelihood, scores))
            else:
                proba = self.likelihood.proba(scores.means[:, None])
            if not is_chain:
                proba = proba.reshape(len(proba), 2, parts, -1).mean(axis=-1)
            error = proba[:, 1].std(axis=-1, ddof=1) / np.sqrt(parts)
            return np.column_stack([proba.mean(axis=-1), error, error])

        found = self._in_blocks(X, self.effects.scores, mean_and_error)
        weights = self.weights
        count = (
            1 / np.square(weights.weights).sum()
            if isinstance(weights, WeightedPosterior)
            else parts
        )
        return Average(found[:, :2], found[:, 2:], np.full(len(X), count))

    def thinned(self, most: int) -> "DrawnPredictor":
        step = -(-len(self.u) // most)
        chain = SampledPosterior(self.weights.names, self.weights.pooled[None, ::step])
        return replace(self, weights=chain, u=self.u[::step])


def _apply(design: Design, function: Callable[[Array], Array], points: Array) -> Array:
    """Along the last axis: w in the user's units, and `function` of the rest."""
    w, rest = np.split(points, [design.width], axis=-1)
    return np.concatenate([design.to_user_units(w), function(rest)], axis=-1)
