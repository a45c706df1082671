"""A term adds Z(X) w to each row's score, and may leave a Gaussian remainder beside it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin._util.pickling import Stored
from bayeslin.data.design import Design
from bayeslin.data.products import Scorer
from bayeslin.data.rows import Rows
from bayeslin.inference.joint import JointScores, Request
from bayeslin.inference.posterior import GaussianPosterior, Posterior
from bayeslin.inference.predictor import ModelExhibit
from bayeslin.likelihoods.base import Likelihood

# From weights, along the last axis, to the parameters that users see.
Report = Callable[[Array], Array]


class Block(NamedTuple):
    """Some rows, as a term sees them."""

    # What the term's `scorer` multiplies. An index for each row is a sparse matrix.
    features: Any
    # The known part of each score.
    offset: Array | None = None
    # (rows, k). Times `remainder_scales`, it is the variance that no training row informs.
    remainder: Array | None = None

    def scores(self, scorer: Scorer) -> Array:
        """(rows, scores), or (rows, scores, draws), without the remainder."""
        scores = scorer(self.features)
        if self.offset is not None:
            scores += self.offset.reshape(-1, *[1] * (scores.ndim - 1))
        return scores


class Term(Stored, ABC):
    """Subclasses are frozen dataclasses. They give `size`, `names`, `block` and `report`.

    Weights lie along the last axis, score after score, with a leading axis for any draws.
    """

    # Whether each parameter is a feature's coefficient, and so has an odds ratio.
    has_coefficients: ClassVar[bool] = True
    # Under a sampler, whether the remainder is integrated exactly at each draw, or drawn once.
    integrates_remainder: ClassVar[bool] = False
    # Whether a row's scores all have the same remainder, or each its own.
    shares_remainder: ClassVar[bool] = False
    note_on_parameters: ClassVar[str | None] = None
    # What follows "The Laplace fit of", in the warning that a parameter is far off.
    on_shift: ClassVar[str] = (
        "{name!r} is an estimated {sds:.1f} sds from the posterior's mean, so its probabilities "
        "and intervals may be far off. The posterior is skewed, as when a level holds only one "
        "class, the classes are nearly separable, or there are few rows for each weight. Use "
        "inference='auto', or a narrower prior."
    )

    if TYPE_CHECKING:
        # Not defined at run time, so that a subclass may make it a field.
        @property
        def design(self) -> Design:
            """How the user's columns are coded."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of weights for each score."""

    @property
    @abstractmethod
    def names(self) -> Array:
        """Of the parameters that `report` gives."""

    @abstractmethod
    def block(self, X: Array) -> Block: ...

    @abstractmethod
    def report(self, weights: Array) -> Array:
        """One score's weights, as the parameters that users see."""

    def scorer(self, weights: Array) -> Scorer:
        """From a block's features to scores. Weights whose scale rests on θ are scaled here."""
        by_feature = weights.reshape(*weights.shape[:-1], -1, self.size).T
        return Scorer(np.zeros(by_feature.shape[1:]), by_feature.reshape(self.size, -1))

    def remainder_scales(self, weights: Array) -> Array:
        """(k, draws), for a row of `weights` per draw, or (k, 1) if they do not rest on θ."""
        return np.ones((1, 1))

    def unit_remainders(self, shape: tuple[int, ...]) -> Array:
        """For a `shape` that ends in scores and draws: the normal's quantiles, shuffled."""
        quantiles = ndtri((np.arange(shape[-1]) + 0.5) / shape[-1])
        found = np.random.default_rng(0).permuted(np.broadcast_to(quantiles, shape), axis=-1)
        return np.broadcast_to(found[..., :1, :], shape) if self.shares_remainder else found

    @property
    def hyperparameters(self) -> int:
        """How many of the reported parameters are θ."""
        return 0

    @property
    def cells_per_row(self) -> int:
        """About how many numbers `block` makes for a row."""
        return self.size

    def posterior(
        self, weights: Any, report: Report, names: Array, likelihood: Likelihood
    ) -> Posterior:
        """From the posterior of the weights to that of the parameters."""
        return weights.mapped(report, names)

    def compared(self, weights: Any) -> Posterior | None:
        """The same on the scales of a comparison, where they differ."""
        return None

    def compared_scale(self, place: int) -> str:
        return ""

    def at_mean(self, weights: Any) -> Any:
        """The `Scoring` of the plug-in predictive, where that is not at one point."""
        return None

    def exhibit(self, weights: Any) -> ModelExhibit | None:
        return None

    def constrained(self, posterior: Posterior) -> Posterior:
        """For parameters with bounds that a closed form can cross: one whose draws keep them."""
        return posterior

    def allowed(self, points: Array) -> Array:
        """The same for draws of the weights."""
        return points

    def in_full(self, mean: Array) -> tuple["Term", Array]:
        """For a term that reduces another: that one, and its weights' mean."""
        return self, mean

    def gaussian_in_full(self, q: GaussianPosterior) -> GaussianPosterior:
        """The same for a Gaussian over the weights."""
        return q

    def draws_in_full(self, request: Request) -> Iterator[tuple["Term", Request]]:
        """The same for the request's draws, in one run or several."""
        yield self, request._replace(points=self.allowed(request.points))

    def joint(self, likelihood: Likelihood, request: Request, report: Report) -> JointScores:
        """Scores under the request's draws. By default, all rows share one draw of a remainder."""
        points, scorer = request.points, self.scorer(request.points)
        shape = scorer.offset.shape
        # A remainder rides along as one more feature, and so does the offset.
        scales = np.sqrt(self.remainder_scales(points))[:, None]
        noise = request.spread * scales * self.unit_remainders((len(scales), *shape))

        def features(X: Array) -> tuple[Any, Array]:
            own, offset, remainder = self.block(X)
            offset = np.zeros(len(X)) if offset is None else offset
            sds = np.zeros((len(X), len(scales))) if remainder is None else np.sqrt(remainder)
            columns = [np.ones((len(X), 1)), own, offset[:, None], sds]
            Z = sparse.hstack(columns, "csr") if sparse.issparse(own) else np.hstack(columns)
            return Z, np.empty((len(X), 0))

        slopes = scorer.slopes.reshape(-1, *shape)
        weights = np.vstack([scorer.offset[None], slopes, np.ones((1, *shape)), noise])
        no_noise = np.empty((0, len(points)))
        return JointScores(likelihood, features, weights, no_noise, points, report)

    def boundary(self, weights: Array) -> tuple[Array, Array] | None:
        """`(coef_, intercept_)` from a row of weights per class, if the score is linear in x."""
        return None

    def notes(self, rows: Rows, mean: Array, likelihood: Likelihood, misshapen: bool) -> list[Note]:
        """What leaves the posterior wide or, if `misshapen`, not Gaussian."""
        return []
