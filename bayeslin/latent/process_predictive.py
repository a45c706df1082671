"""From a posterior over a Gaussian process's weights to scores and probabilities (§6.4.6)."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg
from scipy.special import logsumexp, ndtri

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array, Seed, generator, name_array, row_slices
from bayeslin._util.formatting import Note
from bayeslin._util.progress import counted
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.inference.joint import JointScores, Request
from bayeslin.inference.posterior import GaussianPosterior, Posterior, SampledPosterior
from bayeslin.inference.predictor import Average, Predictor
from bayeslin.inference.skew_normal import SkewNormal
from bayeslin.inference.skew_posterior import SkewPosterior, skew_normals
from bayeslin.inference.weighted_posterior import WeightedPosterior
from bayeslin.latent.terms.kernel import KernelBasis, kernel_inputs, without_constant
from bayeslin.likelihoods.base import UNDERFLOW
from bayeslin.likelihoods.binary import BinaryLikelihood

# From some rows' features, and the variances of their remainders, to a result for each row.
Rule = Callable[[Array, Array], Array]
# Past this prior sd, in logits, the link is nearly a step on the scale of the scores.
_LARGE_AMPLITUDE = 2.0
# At most this many new rows carry the remainders, down to this share of the prior's variance.
_MOST_ANCHORS, _NEGLIGIBLE = 1500, 1e-8


@dataclass(frozen=True, eq=False)
class ProcessPredictor(Predictor):
    """`weights` is over z. `inputs` and `positions` are the training rows', for `posterior`."""

    likelihood: BinaryLikelihood
    design: Design
    basis: KernelBasis
    inputs: Array
    positions: Array
    weights: GaussianPosterior | SkewPosterior | SampledPosterior | WeightedPosterior

    @cached_property
    def posterior(self) -> Posterior:
        phi = self.basis.training_features(self.inputs)
        return self.weights.mapped(
            lambda z: z @ phi.T, name_array(f"f[{n}]" for n in self.positions)
        )

    @property
    def dimension(self) -> int:
        return len(self.weights.names)

    @property
    def predictives(self) -> tuple[str, ...]:
        return tuple(self._rules())

    @property
    def allowed_predictives(self) -> tuple[str, ...]:
        return self.likelihood.predictives

    def latent(self, X: Array) -> tuple[Array, Array]:
        """The mean (6.87) and sd (6.88) of each row's score."""
        moments = self._by_block(X, self._mean_and_sd, 2)
        return moments[:, 0], moments[:, 1]

    def log_proba(self, X: Array, predictive: str) -> Array:
        rules = {"probit": self._closed_form} | self._rules()
        return self._by_block(X, rules[predictive], 2)

    def interval(self, X: Array, prob: float) -> tuple[Array, Array]:
        levels = np.array([1 - prob, 1 + prob]) / 2

        def rule(phi: Array, remainder: Array) -> Array:
            return self._quantiles(phi, remainder, levels).swapaxes(0, 1)

        ends = self._by_block(X, rule, 2, 2)
        return ends[:, 0], ends[:, 1]

    def sample_log_proba(self, X: Array, n: int, random_state: Seed) -> Array:
        """Right row by row. A draw gives all the rows' remainders one standard score."""
        rng = generator(random_state)
        z, noise = self.weights.sample(n, rng), rng.standard_normal(n)

        def rule(phi: Array, remainder: Array) -> Array:
            scores = phi @ z.T + np.outer(np.sqrt(remainder), noise)
            return self.likelihood.log_proba(scores[:, None])

        return self._by_block(X, rule, 2, n)

    @property
    def unknowns(self) -> Posterior:
        return self.weights

    def joint_scores(self, request: Request) -> Iterator[JointScores]:
        """The remainders are a Gaussian process too, whose features come from the rows asked for.

        What those leave, such as white noise, is each row's own.
        """
        kernel, z = self.basis.kernel, request.points
        anchors = self._anchors(request.scenarios) if request.scenarios else self.inputs[:1]
        at_anchors = self.basis.features(anchors)
        least = _NEGLIGIBLE * kernel.diag(anchors).max()
        left = kernel(anchors, anchors) - at_anchors @ at_anchors.T
        factor, order, rank, _ = linalg.lapack.dpstrf(left, least, lower=True)
        # LAPACK takes the first pivot however small it is.
        kept = order[: rank if left.diagonal().max() > least else 0] - 1
        lower = np.tril(factor[: len(kept), : len(kept)])

        def features(X: Array) -> tuple[Array, Array]:
            inputs = kernel_inputs(self.design, X)
            phi = self.basis.features(inputs)
            if len(kept):
                cross = kernel(anchors[kept], inputs) - at_anchors[kept] @ phi.T
                phi = np.hstack([phi, linalg.solve_triangular(lower, cross, lower=True).T])
            own = self.basis.remainder(inputs, phi)
            return phi, own[:, None] * (own.max() > 10 * least)

        def report(z: Array) -> Array:
            return z @ self.basis.training_features(self.inputs).T

        weights = np.vstack([z.T, request.rng.standard_normal((len(kept), len(z)))])[:, None]
        yield JointScores(self.likelihood, features, weights, np.ones((1, len(z))), z, report)

    def _anchors(self, scenarios: Sequence[Array]) -> Array:
        """The same rows of every scenario, since a contrast rests on their differences."""
        most = max(_MOST_ANCHORS // len(scenarios), 1)
        some = [X[generator(0).permutation(len(X))[:most]] for X in scenarios]
        return np.unique(kernel_inputs(self.design, np.vstack(some)), axis=0)

    @property
    def formula_name(self) -> str:
        return self.likelihood.formula_name

    @property
    def note_on_parameters(self) -> str:
        return (
            "The parameters are the training rows' scores. In f[n], n is the row's position among "
            "the rows given to the fit, counting from 0, and not its label."
        )

    def notes_on_data(self, rows: Rows, misshapen: bool) -> list[Note]:
        sd = float(np.sqrt(without_constant(self.basis.kernel).diag(self.inputs).mean()))
        text = (
            f"Under this kernel a score has a prior sd of {fmt.significant(sd, 2)}, and the link "
            "does nearly all its rising within a few units. So a label cuts off one side of its "
            "row's score, and leaves a long tail on the other. The mode lies near the cut, and "
            "the mean well beyond it."
        )
        is_large = sd * self.likelihood.logits_per_unit > _LARGE_AMPLITUDE
        return [Note("Large amplitude", text)] * (misshapen and is_large)

    def _by_block(self, X: Array, rule: Rule, *shape: int) -> Array:
        result = np.empty((len(X), *shape))
        runs = list(row_slices(len(X), self._cells_per_row, 2**20))
        for rows in counted(runs, len(runs)):
            inputs = kernel_inputs(self.design, X[rows])
            phi = self.basis.features(inputs)
            result[rows] = rule(phi, self.basis.remainder(inputs, phi))
        return result

    def _plugin(self, phi: Array, remainder: Array) -> Array:
        return self.likelihood.log_proba((phi @ self.weights.mean)[:, None])

    def _closed_form(self, phi: Array, remainder: Array) -> Array:
        mean, sd = np.hsplit(self._mean_and_sd(phi, remainder), 2)
        return self.likelihood.log_closed_form(mean, sd[:, None] ** 2)

    def _rules(self) -> dict[str, Rule]:
        return {"plugin": self._plugin, "integral": self._integral}

    @property
    def _cells_per_row(self) -> int:
        return len(self.weights.names)

    @abstractmethod
    def _mean_and_sd(self, phi: Array, remainder: Array) -> Array: ...

    @abstractmethod
    def _integral(self, phi: Array, remainder: Array) -> Array:
        """ln ∫ p(Cₖ | a) p(a | data) da (6.76)."""

    @abstractmethod
    def _quantiles(self, phi: Array, remainder: Array, levels: Array) -> Array:
        """Of p(Cₖ | a), shaped (levels, rows, classes)."""


@dataclass(frozen=True, eq=False)
class GaussianProcessPredictor(ProcessPredictor):
    weights: GaussianPosterior

    def with_moments_of(self, reference: Predictor) -> list[Predictor]:
        drawn = reference.working_draws
        mean, root = {"centre": drawn.mean}, {"root": drawn.as_gaussian().root}
        moved = [replace(self.weights, **parts) for parts in (mean, root, mean | root)]
        return [replace(self, weights=weights) for weights in moved]

    def _moments(self, phi: Array, remainder: Array) -> tuple[Array, Array]:
        spread = phi @ self.weights.root
        variance = np.vecdot(spread, spread) + remainder
        return (phi @ self.weights.centre)[:, None], variance[:, None, None]

    def _mean_and_sd(self, phi: Array, remainder: Array) -> Array:
        mean, cov = self._moments(phi, remainder)
        return np.hstack([mean, np.sqrt(cov[:, 0])])

    def _rules(self) -> dict[str, Rule]:
        formula = {"probit": self._closed_form} if self.likelihood.has_closed_form else {}
        return {"plugin": self._plugin, **formula, "integral": self._integral}

    def _integral(self, phi: Array, remainder: Array) -> Array:
        return self.likelihood.log_integral(*self._moments(phi, remainder))

    def _quantiles(self, phi: Array, remainder: Array, levels: Array) -> Array:
        return self.likelihood.interval(*self._moments(phi, remainder), levels)


@dataclass(frozen=True, eq=False)
class SkewProcessPredictor(ProcessPredictor):
    weights: SkewPosterior

    def _marginals(self, phi: Array, remainder: Array) -> SkewNormal:
        q = self.weights.gaussian
        root = phi @ q.root
        sd = np.sqrt(np.vecdot(root, root) + remainder)
        return skew_normals(self.weights.skewness, phi @ q.centre, root, sd)

    def _mean_and_sd(self, phi: Array, remainder: Array) -> Array:
        marginals = self._marginals(phi, remainder)
        return np.column_stack([marginals.mean, marginals.sd])

    def _integral(self, phi: Array, remainder: Array) -> Array:
        return self._marginals(phi, remainder).log_proba(self.likelihood)

    def _quantiles(self, phi: Array, remainder: Array, levels: Array) -> Array:
        return self._marginals(phi, remainder).proba_quantiles(self.likelihood, levels)


@dataclass(frozen=True, eq=False)
class SampledProcessPredictor(ProcessPredictor):
    """Given a draw of z, a row's score is Gaussian, so its remainder is integrated exactly."""

    weights: SampledPosterior | WeightedPosterior

    @cached_property
    def _draws(self) -> tuple[Array, Array]:
        """The points, and the share of each."""
        if isinstance(self.weights, WeightedPosterior):
            return self.weights.points, self.weights.weights
        points = self.weights.pooled
        return points, np.full(len(points), 1 / len(points))

    @property
    def working_draws(self) -> SampledPosterior:
        if isinstance(self.weights, WeightedPosterior):
            return SampledPosterior(self.weights.names, self.weights.pooled[None])
        return self.weights

    def thinned(self, most: int) -> Self:
        return replace(self, weights=self.weights.thinned(most))

    def log_terms(self, X: Array) -> Array:
        return self._by_block(X, self._log_terms, 2, len(self._draws[1]))

    def average_over_draws(self, X: Array) -> Average:
        shares = self._draws[1]

        def rule(phi: Array, remainder: Array) -> Array:
            proba = np.exp(self._log_terms(phi, remainder))
            value = proba @ shares
            return np.stack([value, np.sqrt((proba - value[..., None]) ** 2 @ shares**2)], axis=1)

        both = self._by_block(X, rule, 2, 2)
        return Average(both[:, 0], both[:, 1], np.full(len(both), 1 / (shares @ shares)))

    def _log_terms(self, phi: Array, remainder: Array) -> Array:
        means = phi @ self._draws[0].T
        variances = np.repeat(remainder, means.shape[1]).reshape(-1, 1, 1)
        terms = self.likelihood.log_integral(means.reshape(-1, 1), variances)
        return terms.reshape(*means.shape, 2).swapaxes(1, 2)

    def _mean_and_sd(self, phi: Array, remainder: Array) -> Array:
        points, shares = self._draws
        means = phi @ points.T
        mean = means @ shares
        return np.column_stack([mean, np.sqrt((means - mean[:, None]) ** 2 @ shares + remainder)])

    def _integral(self, phi: Array, remainder: Array) -> Array:
        terms, shares = self._log_terms(phi, remainder), self._draws[1]
        average = np.exp(terms) @ shares
        result = np.log(np.maximum(average, UNDERFLOW))
        # `logsumexp` takes twice as long as all the rest, so it is kept for where it is needed.
        if (tiny := average < UNDERFLOW).any():
            result[tiny] = logsumexp(terms[tiny], axis=1, b=shares)
        return result

    def _quantiles(self, phi: Array, remainder: Array, levels: Array) -> Array:
        z = self.weights.pooled
        # Each draw takes one of the normal's quantiles, in a fixed shuffled order.
        noise = ndtri((np.random.default_rng(0).permutation(len(z)) + 0.5) / len(z))
        scores = phi @ z.T + np.outer(np.sqrt(remainder), noise)
        return np.quantile(self.likelihood.proba(scores[:, None]), levels, axis=-1)

    @property
    def _cells_per_row(self) -> int:
        # The likelihood's integral makes many numbers for each draw.
        return len(self.weights.names) + 8 * len(self._draws[1])


PREDICTORS: dict[type[Posterior], Callable[..., ProcessPredictor]] = {
    GaussianPosterior: GaussianProcessPredictor,
    SkewPosterior: SkewProcessPredictor,
    SampledPosterior: SampledProcessPredictor,
    WeightedPosterior: SampledProcessPredictor,
}
