"""From a posterior over a term's weights to class probabilities (§4.5.2, §6.4.6)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, cast

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS, LARGE_BLOCK_CELLS, Array, Seed, generator, name_array
from bayeslin._util.formatting import Note
from bayeslin._util.threads import each_block
from bayeslin.data.design import Design
from bayeslin.data.matrices import blocks_of
from bayeslin.data.rows import Rows
from bayeslin.inference.disclosure import MarginalSkewness
from bayeslin.inference.effects.draws import DRAWS
from bayeslin.inference.joint import JointScores, Request
from bayeslin.inference.posterior import (
    DrawnPosterior,
    GaussianPosterior,
    Posterior,
    SampledPosterior,
    central_levels,
)
from bayeslin.inference.predictor import Average, ModelExhibit, Predictor, Traits
from bayeslin.inference.proposals import effective_draws
from bayeslin.inference.skew_posterior import SkewPosterior
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.scores import Scoring, scores_at, scores_under
from bayeslin.latent.terms.base import Term
from bayeslin.likelihoods.base import Likelihood

# Draws of group effects under importance sampling come in this many independent batches.
BATCHES = 20


@dataclass(frozen=True, eq=False)
class LatentPredictor(Predictor):
    """The term turns rows into a block, `weights` turn that into scores, and the likelihood those
    into probabilities. `weights` is the posterior in the model's working coordinates.
    """

    term: Term
    likelihood: Likelihood
    classes: Array
    weights: Any
    heavy_tailed: bool = False
    # Under a sampler, draws of the weights that are each followed by the group effects.
    drawn: SampledPosterior | None = None

    # The parameters.

    @cached_property
    def posterior(self) -> Posterior:
        report, names = self.to_user_units, self.parameter_names
        found = self.term.posterior(self.weights, report, names, self.likelihood)
        return self.term.constrained(found)

    @cached_property
    def compared(self) -> Posterior:
        return self.term.compared(self.weights) or self.posterior

    def compared_scale(self, place: int) -> str:
        return self.term.compared_scale(place)

    @property
    def smooths(self) -> Any:
        return getattr(self.term, "smooths", None)

    @property
    def in_full(self) -> Any:
        """The posterior of all that a score rests on."""
        return self.drawn or self.weights

    @property
    def parameter_names(self) -> Array:
        names = self.term.names
        if len(self.likelihood.contrasts) == 1:
            return names
        return name_array(f"{label}: {name}" for label in self.classes for name in names)

    def to_user_units(self, weights: Array) -> Array:
        """How far working weights, along the last axis, move the parameters of `posterior`."""
        return self._report(self.term, weights)

    def estimated_shift(self, offset: Array | None) -> Array | None:
        """Each mean less the true one, in sds, where that is known. `offset` is the `Fit`'s."""
        if offset is not None:
            return -self.to_user_units(self.weights.root @ offset) / self.posterior.sd
        if (error := getattr(self.weights, "error", None)) is None:
            return None
        fixed = cast(Any, self.term).fixed
        w, theta = np.split(np.pad(error, (0, self.term.size - len(error))), [fixed.size])
        sds = np.append(self.compared.sd[: fixed.size], self.weights.sd[fixed.size :])
        return np.append(fixed.report(w), theta) / sds

    def boundary(self) -> tuple[Array, Array] | None:
        term, mean = self._mean_in_full
        return term.boundary(self._by_class(mean))

    def _report(self, term: Term, weights: Array) -> Array:
        return term.report(self._by_class(weights)).reshape(*weights.shape[:-1], -1)

    def _by_class(self, weights: Array) -> Array:
        contrasts = self.likelihood.contrasts
        return contrasts @ weights.reshape(*weights.shape[:-1], contrasts.shape[1], -1)

    @cached_property
    def _mean_in_full(self) -> tuple[Term, Array]:
        return self.term.in_full(self.weights.mean)

    # Predictions, row by row.

    @property
    def predictives(self) -> tuple[str, ...]:
        return self.allowed_predictives if self._is_gaussian else ("plugin", "integral")

    @property
    def allowed_predictives(self) -> tuple[str, ...]:
        return ("plugin", "integral") if self.design.columns.groups else self.likelihood.predictives

    def log_proba(self, X: Array, predictive: str) -> Array:
        likelihood = self.likelihood
        if predictive == "plugin" and self._at_mean:
            return _by_block(X, self.term, self._at_mean, lambda a: a.log_proba(likelihood))
        if predictive == "plugin":
            term, mean = self._mean_in_full
            scorer = term.scorer(mean)
            at_mean = Scoring(lambda block: block.scores(scorer), mean.size // term.size)
            return _by_block(X, term, at_mean, likelihood.log_proba)
        if predictive == "probit":
            return self._of(X, lambda a: likelihood.log_closed_form(*a), self.weights.as_gaussian())
        return self._of(X, lambda a: a.log_proba(likelihood))

    @cached_property
    def _at_mean(self) -> Scoring | None:
        return self.term.at_mean(self.in_full)

    def likeliest(self, X: Array, predictive: str) -> Array:
        if predictive == "integral" and self._is_gaussian:
            return self._of(X, lambda a: self.likelihood.likeliest(*a))
        return super().likeliest(X, predictive)

    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        levels, term, weights = central_levels(prob), self.term, self.in_full
        is_drawn = isinstance(weights, DrawnPosterior) and not self.drawn
        scoring = scores_at(term, weights.pooled) if is_drawn else scores_under(weights, term)
        if not scoring.has_quantiles:
            runs = self.draws_in_full(weights.sample(DRAWS, 0), generator(1))
            scoring = scores_at(term, np.vstack([points for _, points in runs]))
        ends = _by_block(
            X, term, scoring, lambda a: a.proba_quantiles(self.likelihood, levels).swapaxes(0, 1)
        )
        return ends[:, 0], ends[:, 1]

    def latent(self, X: Array) -> tuple[Array, Array]:
        """The mean (6.87) and sd (6.88) of each row's one score."""
        both = self._of(X, lambda a: np.hstack([a.mean, a.cov[:, 0]]), self.weights.as_gaussian())
        return both[:, 0], np.sqrt(both[:, 1])

    def log_terms(self, X: Array) -> Array:
        return self._of(X, lambda a: a.log_terms(self.likelihood))

    def average_over_draws(self, X: Array) -> Average:
        if self.drawn and isinstance(self.weights, WeightedPosterior):
            value, error = np.hsplit(self._of(X, self._average_over_batches), 2)
            return Average(value, error, np.full(len(X), effective_draws(self.weights.weights)))
        found = self._of(X, lambda a: np.column_stack(a.average(self.likelihood)))
        value, error = np.hsplit(found[:, :-1], 2)
        return Average(value, error, found[:, -1])

    def _average_over_batches(self, scores: Any) -> Array:
        """Weighted draws of the effects are stratified, so their error comes from batches."""
        proba = np.exp(scores.log_terms(self.likelihood))
        proba = proba.reshape(*proba.shape[:2], BATCHES, -1).mean(axis=-1)
        return np.hstack([proba.mean(axis=-1), proba.std(axis=-1, ddof=1) / np.sqrt(BATCHES)])

    def _of(self, X: Array, answer: Callable[[Any], Array], weights: Any = None) -> Array:
        """An `answer` for each row, from the distribution of its scores."""
        return _by_block(X, self.term, scores_under(weights or self.in_full, self.term), answer)

    @property
    def _is_gaussian(self) -> bool:
        return isinstance(self.weights, GaussianPosterior) and not self.traits.has_sds

    # Draws that all the rows share.

    @property
    def unknowns(self) -> Posterior:
        return getattr(self.weights, "estimate", self.in_full)

    def draws_in_full(self, points: Array, rng: np.random.Generator) -> list[tuple[Term, Array]]:
        """From draws of `in_full`, in runs, with the term that each run is for."""
        runs = self.term.draws_in_full(Request(points, (), rng, source=self.weights))
        return [(term, run.points) for term, run in runs]

    def joint_scores(self, request: Request) -> Iterator[JointScores]:
        skewness = self.weights.skewness if isinstance(self.weights, SkewPosterior) else None
        is_cut = isinstance(skewness, MarginalSkewness) and skewness.in_span.any()
        for term, run in self.term.draws_in_full(request._replace(source=self.weights)):
            joint = term.joint(self.likelihood, run, partial(self._report, term))
            yield replace(joint, bend=self._with_own_labels) if is_cut else joint

    def _with_own_labels(self, X: Array, drawn: Array) -> Array:
        return scores_under(self.weights, self.term).of(self.term.block(X)).with_own_labels(drawn)

    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        """A draw gives all the rows' remainders one standard score."""
        rng = generator(random_state)
        runs = [
            _by_block(X, term, scores_at(term, points), lambda a: a.log_terms(self.likelihood))
            for term, points in self.draws_in_full(self.in_full.sample(n, rng), rng)
        ]
        return np.concatenate(runs, axis=-1)

    # For a comparison and its report.

    @property
    def design(self) -> Design:
        return self.term.design

    @cached_property
    def traits(self) -> Traits:
        return Traits(
            has_coefficients=self.term.has_coefficients,
            has_sds=self.term.hyperparameters > 0,
            has_variance=not self.heavy_tailed,
            formula_name=self.likelihood.formula_name,
            note_on_parameters=self.term.note_on_parameters,
        )

    @property
    def dimension(self) -> int:
        return len(self.weights.names)

    @property
    def working_draws(self) -> SampledPosterior:
        return self.in_full if isinstance(self.weights, SampledPosterior) else self.weights

    def thinned(self, most: int) -> Self:
        if not isinstance(self.weights, SampledPosterior | WeightedPosterior):
            return self
        return replace(
            self, weights=self.weights.thinned(most), drawn=self.drawn and self.drawn.thinned(most)
        )

    def with_moments_of(self, reference: Predictor) -> list[Predictor] | None:
        # Maximum likelihood may have used other coordinates than a t prior does.
        if not self._is_gaussian or reference.dimension != self.dimension:
            return None
        drawn = reference.working_draws.as_gaussian()
        mean, root = {"centre": drawn.centre}, {"root": drawn.root}
        borrowed = (mean, root, mean | root)
        return [replace(self, weights=replace(self.weights, **parts)) for parts in borrowed]

    def exhibit(self) -> ModelExhibit | None:
        return self.term.exhibit(self.in_full)

    def notes_on_data(self, rows: Rows, misshapen: bool) -> list[Note]:
        term, mean = self._mean_in_full
        return term.notes(rows, mean, self.likelihood, misshapen)


def _by_block(X: Array, term: Term, scoring: Scoring, answer: Callable[[Any], Array]) -> Array:
    """In bounded memory. A block has several rows, to share the cost of reading the weights."""
    made = max(scoring.cells_per_row, term.cells_per_row, 32)
    blocks = blocks_of(X, 4 * BLOCK_CELLS, made, min(1 + LARGE_BLOCK_CELLS // made, 64))
    first = answer(scoring.of(term.block(X[blocks[0]] if blocks else X)))
    result = np.empty((X.shape[0], *first.shape[1:]), first.dtype)
    result[: len(first)] = first

    def fill(rows: slice) -> None:
        result[rows] = answer(scoring.of(term.block(X[rows])))

    if blocks[1:]:
        each_block(fill, blocks[1:])
    return result
