"""The covariance of the group effects: its parameters, its Cholesky root and its prior."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import linalg
from scipy.special import betaln, gammaln

from bayeslin._util.arrays import Array, name_array
from bayeslin._util.pickling import Stored
from bayeslin.latent.hyper.integrated import Hyperparameters
from bayeslin.latent.terms.groups.factors import Factor

SD_SCALE = 2.5
LKJ_SHAPE = 2.0
# An sd under this, per unit of its term's size, moves no probability by more than 0.0004.
ZERO_SD = 1e-3


@dataclass(frozen=True, eq=False)
class GroupCovariance(Stored):
    """Σ = ΛΛᵀ over all the terms, with a block for each factor.

    The variance parameters θ are unconstrained: the log of every sd, and then the Fisher z of
    every partial correlation. With two terms that is the correlation itself. Λ and θ refer to the
    standardised terms `terms @ basis`, so `basis` also takes their effects to the user's units.

    Each sd is half-normal, and each factor's correlations LKJ. Terms with one label in `families`,
    such as a category's contrasts, share their total variance by a Dirichlet. Its α leaves the
    prior unchanged by any rotation among them, and so by any change of baseline.
    """

    names: Array
    levels: Array
    widths: Array
    sd_scale: float
    basis: Array
    families: Array

    @classmethod
    def of(cls, factors: Sequence[Factor], weights: Array, logits_per_unit: float) -> Self:
        sds, correlations = [], []
        for factor in factors:
            name, terms = factor.name, factor.term_names
            sds += [f"sd({name})" if t == "intercept" else f"sd({name}, {t})" for t in terms]
            pairs = zip(*np.tril_indices(factor.width, -1), strict=True)
            correlations += [f"corr({name}, {terms[j]}, {terms[i]})" for i, j in pairs]
        bases, sizes = zip(*(factor.standardising(weights) for factor in factors), strict=True)
        return cls(
            name_array(sds + correlations),
            np.array([len(factor.levels) for factor in factors]),
            np.array([factor.width for factor in factors]),
            SD_SCALE / logits_per_unit,
            linalg.block_diag(*bases),
            np.repeat(np.arange(sum(map(len, sizes))), np.concatenate(sizes)),
        )

    @property
    def size(self) -> int:
        return len(self.names)

    @property
    def term_count(self) -> int:
        return len(self.basis)

    @property
    def effect_count(self) -> int:
        return int(self.levels @ self.widths)

    @cached_property
    def blocks(self) -> list[slice]:
        """Each factor's terms."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.widths]).tolist())]

    @cached_property
    def factors(self) -> list[tuple[Array, slice]]:
        """For each, where its effects lie in u, as (levels, terms), and its block."""
        runs = np.split(np.arange(self.effect_count), np.cumsum(self.levels * self.widths)[:-1])
        each = zip(runs, self.levels, self.blocks, strict=True)
        return [(run.reshape(levels, -1), block) for run, levels, block in each]

    @cached_property
    def first_places(self) -> Array:
        return np.concatenate([own[0] for own, _ in self.factors])

    def positions_of(self, own: Array, block: slice) -> Array:
        """For rows with these places in one factor, and in the first level of every other."""
        positions = np.tile(self.first_places, (len(own), 1))
        positions[:, block] = own
        return positions

    def scaled(self, roots: Array, u: Array) -> Array:
        """b = Λu for every level, with a row for each draw."""
        each = (u[:, own] @ roots[:, block, block].mT for own, block in self.factors)
        return np.hstack([b.reshape(len(u), -1) for b in each])

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The row and column in Λ of each correlation."""
        owner = np.repeat(np.arange(len(self.widths)), self.widths)
        rows, columns = np.nonzero(np.tril(owner[:, None] == owner, -1))
        return rows, columns

    @cached_property
    def entries(self) -> tuple[Array, Array]:
        """The row and column of each free entry of Λ, in the order of θ."""
        diagonal = np.arange(self.term_count)
        return np.append(diagonal, self.pairs[0]), np.append(diagonal, self.pairs[1])

    @property
    def levels_by_entry(self) -> Array:
        """How many levels inform each entry of θ."""
        return np.repeat(self.levels, self.widths)[self.entries[0]]

    def filled(self, values: Array) -> Array:
        """The matrix with these free entries, for each vector along the last axis."""
        matrix = np.zeros((*values.shape[:-1], self.term_count, self.term_count))
        matrix[..., *self.entries] = values
        return matrix

    def root(self, theta: Array) -> Array:
        """Λ, for each θ along the last axis."""
        z = np.tril(self.filled(theta), -1)
        # Each partial correlation takes its share of what is left of its row's sd.
        kept = 1 / np.cosh(z)  # √(1 − tanh² z)
        left = np.exp(theta[..., : self.term_count, None]) * np.cumprod(kept, axis=-1) / kept
        return (np.tanh(z) + np.eye(self.term_count)) * left

    def unconstrained(self, root: Array, sizes: Array) -> Array:
        """θ for one Λ. An sd of zero or a perfect correlation is first moved just inside.

        How far rests on the terms' `sizes`, since one that is not centred may be a year.
        """
        cov, least = root @ root.T, ZERO_SD / sizes
        if np.linalg.eigvalsh(cov / np.outer(least, least))[0] < 1:
            cov += np.diag(least**2)
        return self.theta_of(cov)

    def theta_of(self, cov: Array) -> Array:
        """θ for each Σ on the last two axes."""
        lower = np.linalg.cholesky(cov)
        remaining = np.sqrt(np.cumsum(lower[..., ::-1] ** 2, axis=-1)[..., ::-1])
        partial = lower[..., *self.pairs] / remaining[..., *self.pairs]
        z = np.arctanh(partial.clip(-1 + 1e-15, 1 - 1e-15))
        return np.concatenate([np.log(remaining[..., 0]), z], axis=-1)

    def log_prior(self, theta: Array) -> Array:
        return self.log_priors(theta).sum(axis=-1)

    def log_priors(self, theta: Array) -> Array:
        """Terms that add up to ln p(θ), one for each entry of θ along the last axis.

        An sd is half-normal, and under LKJ a partial correlation is a symmetric beta on (−1, 1).
        """
        log_sd, z = np.split(theta, [self.term_count], axis=-1)
        log_ratio, (shapes, alpha, count) = log_sd - np.log(self.sd_scale), self._shapes
        of_sds = np.log(2 / np.pi) / 2 + log_ratio - np.exp(2 * log_ratio) / 2
        # From the shares that half-normals would have, which are Dirichlet(½), to Dirichlet(α).
        variances = np.exp(2 * log_sd.clip(-100, 100))
        shares = variances / (variances @ (self.families[:, None] == self.families))
        of_sds += (alpha - 0.5) * np.log(shares) + gammaln(0.5)
        of_sds += (gammaln(count * alpha) - gammaln(count / 2)) / count - gammaln(alpha)
        of_z = np.log(2) - 2 * shapes * np.logaddexp(z, -z) - betaln(shapes, shapes)
        return np.append(of_sds, of_z, axis=-1)

    @cached_property
    def _shapes(self) -> tuple[Array, Array, Array]:
        """Each partial correlation's beta shape, and each sd's α and the size of its family."""
        ends = np.repeat(np.cumsum(self.widths), self.widths)
        return (
            LKJ_SHAPE + (ends[self.pairs[1]] - self.pairs[1] - 2) / 2,
            LKJ_SHAPE + (np.repeat(self.widths, self.widths) - 1) / 2,
            np.bincount(self.families)[self.families],
        )

    def reported(self, theta: Array) -> Array:
        return self.spreads(self.root(theta))

    def spreads(self, root: Array) -> Array:
        """The sds, in the user's units, and the correlations of each Λ on the last two axes."""
        root = self.basis @ root
        sds = np.linalg.norm(root, axis=-1)
        unit = root / np.where(sds > 0, sds, 1.0)[..., None]
        correlations = (unit @ unit.mT)[..., *self.pairs]
        return np.concatenate([sds, correlations], axis=-1)

    def compared(self, theta: Array) -> Array:
        """The logs of the reported sds, and Fisher's z of the correlations."""
        sds, correlations = np.split(self.reported(theta), [self.term_count], axis=-1)
        z = np.arctanh(correlations.clip(-1 + 1e-15, 1 - 1e-15))
        return np.concatenate([np.log(np.maximum(sds, 1e-300)), z], axis=-1)

    @property
    def compared_scales(self) -> list[str]:
        return ["log "] * self.term_count + ["Fisher's z of "] * len(self.pairs[0])

    def hyperparameters(
        self, noise_sds: Array, sizes: Array, guess: Array | None
    ) -> Hyperparameters:
        """`noise_sds` are the standard errors of a level's effects."""

        def features(theta: Array) -> Array:
            """θ of Σ plus the noise, which is what the levels' estimates show.

            So the long tail in which a log sd no longer matters shrinks to a point.
            """
            if self.size == self.term_count:
                return np.logaddexp(2 * theta, 2 * np.log(noise_sds)) / 2
            root = self.root(theta.clip(max=8))
            return self.theta_of(root @ root.mT + np.diag(noise_sds**2))

        usual = self.theta_of(np.diag(np.clip(2 * noise_sds, 0.3 / sizes, 1.5) ** 2))
        return Hyperparameters(
            start=usual if guess is None else guess,
            steps=np.clip(2 / np.sqrt(self.levels_by_entry), 0.1, 0.5),
            cells=4,
            log_prior=self.log_prior,
            rough_log_density=self.log_prior,
            features=features,
            entries=lambda theta: self.root(theta)[..., *self.entries],
            from_entries=lambda entries: self.unconstrained(self.filled(entries), sizes),
        )
