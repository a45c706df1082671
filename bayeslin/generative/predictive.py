"""Prediction from a generative model (§4.2): p(Cₖ | x) is the softmax of aₖ = ln p(x, Cₖ)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy.special import log_softmax, softmax

from bayeslin._util.arrays import BLOCK_CELLS, Array, Seed, generator, row_slices
from bayeslin._util.formatting import Note
from bayeslin._util.progress import counted
from bayeslin.data.matrices import blocks_of
from bayeslin.generative.factors import BlockScorer, ClassProbabilities, JointFactor, draw_count
from bayeslin.generative.families.distributions import Distribution, GaussianDistribution
from bayeslin.generative.posterior import FactoredPosterior, flattened, split_by_part, user_units
from bayeslin.inference.posterior import Posterior, SampledPosterior, central_levels
from bayeslin.inference.predictor import Predictor, Traits


def summed(parts: Sequence[JointFactor], scorers: Sequence[BlockScorer]) -> BlockScorer:
    """ln p(x, Cₖ), from a scorer for each factor. The first is that of p(Cₖ)."""

    def score(X: Array) -> Array:
        a = scorers[0].score(X).copy()
        for part, scorer in zip(parts[1:], scorers[1:], strict=True):
            a[:, part.classes] += scorer.score(X)
        return a

    return BlockScorer(score, max(scorer.width for scorer in scorers))


def scorer_at(parts: Sequence[JointFactor], thetas: Sequence[Array]) -> BlockScorer:
    """ln p(x, Cₖ | θ), as (rows, classes, draws)."""
    return summed(parts, [part.scorer(t) for part, t in zip(parts, thetas, strict=True)])


@dataclass(frozen=True, eq=False)
class GenerativePredictor(Predictor):
    """A fitted generative model. `found` is a distribution for each of `parts`, or NUTS's draws.

    The first of `parts` is p(Cₖ). `blank_row` holds the value of each column that was left out.
    `on_edge` marks an estimated probability or rate of zero, which has no standard error.
    """

    parts: tuple[JointFactor, ...]
    found: tuple[Distribution, ...] | SampledPosterior
    blank_row: Array
    heavy_tailed: bool
    on_edge: bool

    @cached_property
    def posterior(self) -> Posterior:
        if isinstance(self.found, SampledPosterior):
            offset, factor = user_units(self.parts)
            return self.found.mapped(lambda w: offset + factor * w, self.found.names)
        return FactoredPosterior(self.parts, self.found, standardised=False)

    @property
    def shares(self) -> ClassProbabilities:
        """The factor p(Cₖ)."""
        return cast(ClassProbabilities, self.parts[0])

    @property
    def working_draws(self) -> SampledPosterior:
        chains = cast(SampledPosterior, self.found)
        thetas = zip(self.parts, split_by_part(self.parts, chains.draws), strict=True)
        return replace(chains, draws=flattened(part.working(theta) for part, theta in thetas))

    @property
    def predictives(self) -> tuple[str, ...]:
        return ("plugin",) if self.on_edge else ("plugin", "integral")

    @property
    def traits(self) -> Traits:
        note = (
            "This model's parameters are compared on scales without bounds: means as they are, "
            "scales by their logarithms, shares by their logits and correlations by Fisher's z."
        )
        return Traits(has_variance=not self.heavy_tailed, note_on_parameters=note)

    @property
    def is_exact(self) -> bool:
        return isinstance(self.found, tuple) and not any(
            isinstance(law, GaussianDistribution) for law in self.found
        )

    def thinned(self, most: int) -> "GenerativePredictor":
        found = self.found
        return replace(self, found=found.thinned(most)) if isinstance(found, Posterior) else self

    def as_sampled(self, n: int, random_state: Seed) -> "GenerativePredictor | None":
        if not self.is_exact:
            return None
        draws = flattened(self._draws(n, generator(random_state)))
        return replace(self, found=SampledPosterior(self.posterior.names, draws[None]))

    def note_on_centre(self, fit: str, parameter: str) -> Note | None:
        text = (
            f"{fit} sets a probability to 0 or 1, or a rate to 0, so it puts {parameter} at the "
            "very end of its scale. The prior keeps the posterior away from there."
        )
        return Note("An estimate on the edge", text) if self.on_edge else None

    # θ, as an array (…, groups, parameters) for each part.

    @cached_property
    def means(self) -> list[Array]:
        if isinstance(self.found, SampledPosterior):
            return split_by_part(self.parts, self.found.mean)
        return [law.mean for law in self.found]

    def parameters(self) -> Iterator[tuple[Any, dict[str, Array]]]:
        """Each class-conditional part, with its plug-in parameters under their usual names."""
        parts: Any = self.parts[1:]
        for part, mean in zip(parts, self.means[1:], strict=True):
            yield part, part.parameters(mean)

    def _draws(self, n: int, rng: np.random.Generator) -> list[Array]:
        if self.on_edge:
            raise ValueError(
                "This maximum-likelihood fit has a probability or a rate of zero, so it has no "
                "standard errors. Use the default inference."
            )
        if isinstance(self.found, SampledPosterior):
            return split_by_part(self.parts, self.found.sample(n, rng))
        return [law.sample(n, rng) for law in self.found]

    # The scores aₖ.

    @cached_property
    def _plugin(self) -> BlockScorer:
        score, width = scorer_at(self.parts, [mean[None] for mean in self.means])
        return BlockScorer(lambda X: score(X)[..., 0], width)

    @cached_property
    def _chains(self) -> BlockScorer:
        draws = cast(SampledPosterior, self.found).pooled
        return scorer_at(self.parts, split_by_part(self.parts, draws))

    @cached_property
    def _integral(self) -> BlockScorer:
        """p(x, Cₖ | θ) averaged over θ. Only after that is it normalised over the classes."""
        if isinstance(self.found, SampledPosterior):
            return self._chains.averaged()
        scorers = [
            part.gaussian_scorer(law)
            if isinstance(law, GaussianDistribution)
            else part.exact_scorer(law)
            for part, law in zip(self.parts, self.found, strict=True)
        ]
        return summed(self.parts, scorers)

    def _blocks(self, scorer: BlockScorer, X: Array) -> Iterator[tuple[slice, Array]]:
        for part in self.parts:
            part.check(X, range(X.shape[0]))
        # Large blocks, for fast matrix products over many draws.
        runs = blocks_of(X, 8 * BLOCK_CELLS, scorer.width)
        for rows in counted(runs, len(runs)):
            with np.errstate(all="ignore"):
                a = scorer.score(X[rows])
            if not (finite := np.isfinite(a.max(axis=1))).all():
                raise ValueError(
                    f"Row {rows.start + np.argwhere(~finite)[0, 0]} of X is so far from the "
                    "training data that its log density overflows. Check its values and units."
                )
            yield rows, a

    def log_joint(self, X: Array, predictive: str) -> Array:
        """ln p(x, Cₖ), shaped (rows, classes)."""
        joint = np.empty((X.shape[0], len(self.shares.labels)))
        for rows, a in self._blocks(self._plugin if predictive == "plugin" else self._integral, X):
            joint[rows] = a
        return joint

    def log_proba(self, X: Array, predictive: str) -> Array:
        joint = self.log_joint(X, predictive)
        for rows in row_slices(*joint.shape):
            joint[rows] = log_softmax(joint[rows], axis=1)
        return joint

    def log_terms(self, X: Array) -> Array:
        return np.concatenate([a for _, a in self._blocks(self._chains, X)])

    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        scorer = scorer_at(self.parts, self._draws(n, generator(random_state)))
        return np.concatenate([log_softmax(a, axis=1) for _, a in self._blocks(scorer, X)])

    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        if isinstance(self.found, SampledPosterior):
            scorer = self._chains
        else:
            count = draw_count(sum(part.size for part in self.parts))
            scorer = scorer_at(self.parts, self._draws(count, generator(0)))
        ends = np.empty((2, X.shape[0], len(self.shares.labels)))
        for rows, a in self._blocks(scorer, X):
            ends[:, rows] = np.quantile(softmax(a, axis=1), central_levels(prob), axis=2)
        return ends[0], ends[1]

    def boundary(self) -> tuple[Array, Array] | None:
        weights = offsets = np.zeros(())
        for part, mean in zip(self.parts, self.means, strict=True):
            if (line := part.boundary(mean, len(self.blank_row))) is None:
                return None
            weights, offsets = weights + line[0], offsets + line[1]
        if len(offsets) == 2:
            return np.diff(weights, axis=0), np.diff(offsets)
        return weights, offsets

    def sample(self, n: int, predictive: str, rng: np.random.Generator) -> tuple[Array, Array]:
        """Rows and their classes, drawn from the joint density of that predictive."""
        X, labels = np.tile(self.blank_row, (n, 1)), np.empty(n, dtype=int)
        for rows in row_slices(n, sum(part.size for part in self.parts), 8 * BLOCK_CELLS):
            count = rows.stop - rows.start
            if predictive == "plugin":
                thetas = [np.broadcast_to(mean, (count, *mean.shape)) for mean in self.means]
            else:
                thetas = self._draws(count, rng)
            logs = self.shares.logs(thetas[0])
            labels[rows] = np.argmax(logs + rng.gumbel(size=logs.shape), axis=1)
            for part, theta in zip(self.parts, thetas, strict=True):
                part.fill(X[rows], labels[rows], theta, rng)
        return X, labels
