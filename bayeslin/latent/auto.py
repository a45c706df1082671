"""What `inference="auto"` tries: Laplace, EP, skew EP, and then sampling."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.data.design import Design
from bayeslin.data.products import Scorer
from bayeslin.data.rows import Rows
from bayeslin.inference import tolerances
from bayeslin.inference.assessments import Probe, sampling_steps
from bayeslin.inference.auto import Assessment, Ladder, LadderStep, by_estimates
from bayeslin.inference.base import Fit
from bayeslin.inference.ep_steps import EPSteps
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.posterior import GaussianPosterior, SampledPosterior
from bayeslin.inference.skew_ep import SkewEP
from bayeslin.inference.vector_sites import BOUNDARIES, POINTS
from bayeslin.latent.focus import FEW_ROWS
from bayeslin.latent.hierarchical import Hierarchical
from bayeslin.latent.hyper.methods import SkewEPStep
from bayeslin.latent.laplace_shift import representative_sample, whitened_offset
from bayeslin.latent.model import Regression
from bayeslin.latent.process import GaussianProcess
from bayeslin.latent.solvers.dense import DenseSolver
from bayeslin.likelihoods.base import Likelihood

# The arithmetic of one sweep of EP, past which the sweeps together would take minutes.
_MOST_SWEEP_FLOPS = 2e11
# Let one sd along a parameter move the scores by δₙ. By Cauchy and Schwarz, the logistic
# likelihood's third derivative that way is at most √Σδₙ⁴ / 4, and another link's is similar. Up to
# this sum, it cannot take an error from well inside its tolerance to outside.
_NEGLIGIBLE_MOVES = 0.1
_PROBED_ROWS, _PROBING_DRAWS = 64, 200


def ladder(model: Regression | Hierarchical) -> Ladder:
    if isinstance(model, Hierarchical):
        return _with_sds(model)
    totals = model.rows.class_totals(len(model.classes))
    shares, steps = tolerances.shares_of(totals), []
    if model.tries_laplace:
        laplace = _LaplaceStep(model, shares)
        steps.append(LadderStep(Laplace(), laplace.assess, laplace.fit))
        if _sweep_flops(model) > _MOST_SWEEP_FLOPS:
            remedy = "EP is slow with so many weights. Ask for it: inference='ep'."
            return Ladder(model, steps, remedy)
    steps += EPSteps(model, totals).steps()
    if not model.rows.may_be_whole:
        return Ladder(model, steps, "Sampling needs X dense and in memory. Pass it so.")
    steps += sampling_steps(model, partial(_probe, model, shares))
    if isinstance(model, GaussianProcess):
        remedy = "Bound the kernel's amplitude, or use inference=NUTS(draws=20000)."
        return Ladder(model, steps, remedy)
    return Ladder(model, steps)


def _with_sds(model: Hierarchical) -> Ladder:
    """Skew EP costs less than Laplace's method here, and is the closer, so it comes first."""
    step, rows = SkewEPStep(model), len(model.rows)
    # Importance sampling takes each row at many nodes, and NUTS needs a gradient too.
    costs = (25 * rows, 3 * rows) if model.mixed else None
    steps = [LadderStep(SkewEP(), step.assess, step.fit), *sampling_steps(model, costs=costs)]
    remedy = "Use a narrower prior, fewer terms with an sd, or a long run of inference='nuts'."
    return Ladder(model, steps, remedy)


def _sweep_flops(model: Regression) -> float:
    rows = min(len(model.rows), max(FEW_ROWS, 20 * model.size))
    cubature = 20 * BOUNDARIES * POINTS * (model.row_scores - 1) ** 2
    return model.size**3 + rows * (3 * model.size**2 + cubature)


@dataclass(frozen=True, eq=False)
class _LaplaceStep:
    model: Regression
    class_shares: Array

    @cached_property
    def _plain(self) -> Fit:
        return Laplace().fit(self.model, None)

    @cached_property
    def _q(self) -> GaussianPosterior:
        assert isinstance(self._plain.posterior, GaussianPosterior)
        return self._plain.posterior

    @cached_property
    def _sample(self) -> Regression | None:
        return representative_sample(self.model, self._q)

    def fit(self) -> Fit:
        return replace(self._plain, offset=whitened_offset(self.model, self._q, self._sample))

    def assess(self, fit: Fit) -> Assessment:
        assert fit.offset is not None
        found = by_estimates(self._errors(fit.offset))
        if (
            found.holds
            and self.model.may_be_multimodal
            and len(self.model.initial_proposal().gaussians) > 1
        ):
            return Assessment(False, "the posterior has several modes")
        return found

    def _errors(self, offset: Array) -> Iterator[tuple[str, float]]:
        """Each kind of error at its largest, in tolerances. The cheapest comes first."""
        model = self._sample or self.model
        q, predictor = self._q, self.model.predictor(self._q)
        # Each reported parameter's direction, where q is a unit normal.
        # It is shorter than 1 for a wide model's parameter, part of which keeps its Gaussian prior.
        directions = predictor.to_user_units(q.root.T).T / predictor.posterior.sd[:, None]
        shift = directions @ offset
        yield "a mean", abs(shift).max() / tolerances.SHIFT

        steps, scorer = directions @ q.root.T, model.standardiser.scorer
        scorers = scorer(q.centre), scorer(q.centre + q.root @ offset), scorer(steps)
        sums = partial(_moves, model.design, model.likelihood, self.class_shares, *scorers)
        gaps, moves, flipped, total = model.rows.total(sums, made=model.row_scores * len(steps))
        yield "a probability", max(gaps)
        yield "the decisions", flipped / total / tolerances.FLIPPED

        ends, tried = abs(shift), moves > _NEGLIGIBLE_MOVES
        # No such bound holds for a t prior, or for the gap between two cuts.
        tried |= model.gaussian_prior is None or model.row_scores > model.score_count
        if tried.any():
            # A term κz³/6 moves both ends by κ(z² − 1)/6 more than the mean. A term κz⁴/24, which
            # the shift does not see, moves them apart by κ(z³ + 3z)/24 each.
            (third, fourth), z = self._next_terms(steps[tried]), 1.96
            ends[tried] = abs(shift[tried] + third * (z**2 - 1) / 6)
            ends[tried] += abs(fourth) * (z**3 + 3 * z) / 24
        yield "an interval's end", ends.max() / tolerances.INTERVAL

    def _next_terms(self, steps: Array) -> tuple[Array, Array]:
        """The log density's third and fourth derivatives along `steps`, which are one sd long."""
        model: DenseSolver = self._sample or self.model
        if (
            model is self.model
            and len(model.rows) > 16 * FEW_ROWS
            and not model.obstacle_to_sites()
        ):
            model = model.latent_gaussian(every_row=False).model
        # Two sds either side of the mode, by how much is the log density above its quadratic?
        mode, steps = self._q.centre, 2 * np.vstack([steps, -steps])
        value, gradient, precision = (
            model.quick_mode().expansion if model is self.model else model.expand(mode)
        )
        heights = model.log_densities(mode + steps) - value
        heights -= steps @ gradient - np.vecdot(steps @ precision, steps) / 2
        above, below = heights.reshape(2, -1)
        return (above - below) * 3 / 8, (above + below) * 3 / 4


def _moves(
    design: Design,
    likelihood: Likelihood,
    class_shares: Array,
    at_mode: Scorer,
    at_mean: Scorer,
    along_steps: Scorer,
    block: Rows,
) -> tuple[list[float], Array, float, float]:
    """A probability's largest move, Σδ⁴ for each step, the weight that flips, and all weight."""
    u = design.moved_features(block.X)
    here, there = (likelihood.proba(block.add_offset(scores(u))) for scores in (at_mode, at_mean))
    gaps = abs(here - there) / tolerances.probability_limits(there, class_shares)
    # Over few classes and many rows, this is much quicker than `argmax`.
    stays = np.logical_and(*(p == p.max(axis=0) for p in (here.T, there.T))).any(axis=0)
    squares = np.square(along_steps(u))
    moves = np.tensordot(block.weights, np.square(squares, out=squares), 1).sum(axis=0)
    return [gaps.max()], moves, block.weights @ ~stays, block.weights.sum()


def _probe(model: Regression, class_shares: Array, fit: Fit) -> Probe:
    """The training rows whose probabilities are least certain, and so most open to error."""
    drawn = SampledPosterior(model.names, fit.posterior.sample(_PROBING_DRAWS, 0)[None])
    X = model.given_rows.X
    value, error, _ = model.predictor(drawn).average_over_draws(X)
    doubt = (error / tolerances.probability_limits(value, class_shares)).max(axis=1)
    # Copies of one row need only one place.
    places = np.unique(doubt.round(9), return_index=True)[1][-_PROBED_ROWS:]
    return Probe(X[places], class_shares)
