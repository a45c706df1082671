"""Gaussian class-conditional densities (§4.2.1)."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin.generative.factors import LARGEST_TERM, BlockScorer, JointFactor
from bayeslin.generative.families.partial_correlations import split, to_cholesky
from bayeslin.generative.families.sufficient_statistics import ScatterMatrices
from bayeslin.generative.families.wishart import GaussianLikelihood, NormalWishartDistribution


@dataclass(frozen=True, eq=False)
class GaussianFactor(JointFactor):
    """Gaussian classes with one Σ: all classes, or only the class whose index is `alone`.

    θ describes z = (x − centre) / scale, for x in these `columns` of X.
    """

    alone: int | None
    columns: Array
    column_names: Array
    centre: Array
    scale: Array

    @property
    def classes(self) -> slice:
        return super().classes if self.alone is None else slice(self.alone, self.alone + 1)

    @property
    def log_unit(self) -> float:
        """The constant of a Gaussian over z, and the change of variable to x."""
        return float(-np.log(np.sqrt(2 * np.pi) * self.scale).sum())

    def standardised(self, X: Array) -> Array:
        return (X.take(self.columns, axis=1) - self.centre) / self.scale

    def unpack(self, theta: Array) -> tuple[Array, Array]:
        """The means (…, classes, d) and the L of Σ = LLᵀ."""
        means, log_sd, z = split(theta[..., 0, :], len(self.columns))
        return means, to_cholesky(log_sd, z)

    def working(self, theta: Array) -> Array:
        # The inverse of `NormalWishartKernel.reported`.
        means, lower = self.unpack(theta)
        T = np.linalg.inv(lower)
        below = T[..., *np.tril_indices(len(self.columns), -1)]
        pieces = means.reshape(*theta.shape[:-2], -1), np.log(np.linalg.diagonal(T)), below
        return np.concatenate(pieces, axis=-1)[..., None, :]

    def likelihood(self, sums: ScatterMatrices) -> tuple[GaussianLikelihood, Array]:
        count = sums.count[self.classes, 0]
        means = sums.means_from(self.centre)[self.classes] / self.scale
        scatter = sums.squares[self.alone or 0] / self.scale / self.scale[:, None]
        return GaussianLikelihood(means, count, scatter), np.array([count.sum() * self.log_unit])

    def scorer(self, theta: Array) -> BlockScorer:
        # ln N(z | μ, Σ) = −½ |L⁻¹z|² + wᵀz + w₀, with w = Σ⁻¹μ and w₀ = −½ μᵀΣ⁻¹μ − ln |L|.
        means, lower = self.unpack(theta)
        inverse = np.linalg.inv(lower)
        white = means @ inverse.mT
        (draws, classes, d), log_det = means.shape, np.log(np.einsum("sii->si", lower)).sum(axis=1)
        w = (white @ inverse).T.reshape(d, -1)
        w0 = self.log_unit - log_det - (white**2).sum(axis=-1).T / 2
        inverse, is_far = inverse.reshape(-1, d), abs(w0).max() > LARGEST_TERM

        def score(X: Array) -> Array:
            z = self.standardised(X)
            whitened = (z @ inverse.T).reshape(len(X), draws, d)
            if is_far:
                squares = [((whitened - own) ** 2).sum(axis=-1) for own in white.swapaxes(0, 1)]
                return self.log_unit - log_det - np.stack(squares, axis=1) / 2
            a = (z @ w).reshape(len(X), classes, draws)
            a += w0
            a -= np.einsum("isj,isj->is", whitened, whitened)[:, None] / 2
            return a

        return BlockScorer(score, min(draws * (d + classes), BLOCK_CELLS))

    def exact_scorer(self, posterior: NormalWishartDistribution) -> BlockScorer:
        def score(X: Array) -> Array:
            return posterior.log_predictive(self.standardised(X)) + self.log_unit

        return BlockScorer(score, sum(posterior.centre.shape))

    @property
    def shape(self) -> tuple[int, int]:
        d = len(self.columns)
        return 1, len(self.labels[self.classes]) * d + d * (d + 1) // 2

    def names(self) -> list[str]:
        columns, labels = self.column_names, self.labels[self.classes]
        own = "" if self.alone is None else f"{labels[0]}, "
        return [
            *(f"mean[{label}, {column}]" for label in labels for column in columns),
            *(f"log sd[{own}{column}]" for column in columns),
            *(
                f"atanh {'partial ' if j else ''}corr[{own}{columns[j]}, {columns[i]}]"
                for i, j in zip(*np.tril_indices(len(columns), -1), strict=True)
            ),
        ]

    def parameters(self, theta: Array) -> dict[str, Array]:
        means, lower = self.unpack(theta)
        lower = self.scale[:, None] * lower
        return {"mean": self.centre + self.scale * means, "covariance": lower @ lower.mT}

    def units(self) -> tuple[Array, Array]:
        (offset, factor), classes = super().units(), len(self.labels[self.classes])
        means = classes * len(self.columns)
        offset[:means], factor[:means] = np.tile(self.centre, classes), np.tile(self.scale, classes)
        offset[means : means + len(self.columns)] = np.log(self.scale)
        return offset, factor

    def boundary(self, theta: Array, width: int) -> tuple[Array, Array] | None:
        if self.alone is not None:
            return None
        # wₖ = Σ⁻¹μₖ and wₖ₀ = −½ μₖᵀΣ⁻¹μₖ (4.69, 4.70). Two classes show only the difference
        # (4.66, 4.67), which is the same from any origin and keeps its digits from the centre.
        means, lower = self.unpack(theta)
        origin = self.centre if len(means) == 2 else np.zeros(len(self.centre))
        means = means + (self.centre - origin) / self.scale
        solved = linalg.cho_solve((lower, True), means.T).T
        weights = np.zeros((len(means), width))
        weights[:, self.columns] = solved / self.scale
        return weights, -(solved * (means / 2 + origin / self.scale)).sum(axis=1)

    def fill(self, X: Array, labels: Array, theta: Array, rng: np.random.Generator) -> None:
        rows = np.flatnonzero((labels >= self.classes.start) & (labels < self.classes.stop))
        if rows.size:
            means, lower = self.unpack(theta[rows])
            noise = lower @ rng.standard_normal((len(rows), len(self.columns), 1))
            z = means[np.arange(len(rows)), labels[rows] - self.classes.start] + noise[..., 0]
            X[np.ix_(rows, self.columns)] = self.centre + self.scale * z

    def why_no_maximum(self, likelihood: GaussianLikelihood) -> str | None:
        if (j := likelihood.dependent_column()) is None:
            return None
        label, d = repr(self.labels[self.classes][0]), len(self.columns)
        where, whose = (f"class {label}", f"Class {label}")
        if self.alone is None:
            where, whose = "each class", "X"
        fault = "is constant" if likelihood.scale[j, j] == 0 else "follows from earlier columns"
        cause = f"Column {self.column_names[j]!r} {fault} within {where}"
        if (rows := likelihood.kappa.sum()) < (needed := d + len(likelihood.kappa)):
            cause = f"{whose} has {rows:g} of the {needed} rows that {d} columns need"
        return f"{cause}, so the covariance is singular and the likelihood has no maximum"
