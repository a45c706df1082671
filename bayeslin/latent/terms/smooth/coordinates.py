"""Coordinates in which a sampler meets no funnel between a smooth's sd and its bends.

The data are summarised once as a Gaussian in each smooth's bends. Along its axes that is
exp(hb − ½Jb²), under which b given the sd has the variance s² = 1 / (J + 1/sd²) and the mean s²h.
A sampler moves in z, where b = s²h + sz. That is exact, so a poor summary costs only speed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.latent.terms.smooth.penalty import Penalty


@dataclass(frozen=True, eq=False)
class Summary:
    """J and h for each bend, from `frame`: a `centre` and a `root` for the model at `theta`.

    The frame's own coordinates are `origin` + `matrix` @ (b, as many others as are left).
    """

    penalty: Penalty
    theta: Array
    frame: Any
    information: Array
    linear: Array
    origin: Array
    matrix: Array

    @classmethod
    def of(cls, penalty: Penalty, theta: Array, frame: Any) -> Self:
        centre, root = frame.centre[penalty.places], frame.root[penalty.places]
        blocks = (root[penalty.owners == j] for j in range(penalty.size))
        axes, sds, _ = zip(*(linalg.svd(own, full_matrices=False) for own in blocks), strict=True)
        turn, precisions = linalg.block_diag(*axes), np.concatenate(sds) ** -2
        information = (precisions - np.exp(-2 * theta)[penalty.owners]).clip(min=0)
        back = linalg.pinv(root)
        matrix = np.hstack([back @ turn, linalg.null_space(root)])
        linear = precisions * (centre @ turn)
        return cls(penalty, theta, frame, information, linear, -back @ centre, matrix)

    def variances(self, theta: Array) -> Array:
        """s², for each θ along the last axis."""
        return 1 / (self.information + np.exp(-2 * theta)[..., self.penalty.owners])

    def edf(self, theta: Array) -> Array:
        """One for the line, and for each bend the share of its precision that the data give."""
        return 1 + self._totals(self.information * self.variances(theta))

    def log_evidences(self, theta: Array) -> Array:
        """ln p(t | θ) for each smooth, up to a constant, were the summary exact."""
        variances = self.variances(theta)
        terms = (np.log(variances) + variances * self.linear**2) / 2
        return self._totals(terms - theta[..., self.penalty.owners])

    def _totals(self, by_bend: Array) -> Array:
        return by_bend @ np.eye(self.penalty.size)[self.penalty.owners]


@dataclass(frozen=True, eq=False)
class SmoothCoordinates:
    """z is the frame's, with the bends first, and then θ's: θ = `centre` + `sds` z."""

    summary: Summary
    centre: Array
    sds: Array

    def non_centred(self) -> Self:
        zeros = 0 * self.summary.linear
        return replace(self, summary=replace(self.summary, information=zeros, linear=zeros))

    def in_frame(self, z: Array) -> tuple[Array, Array, Array]:
        """The frame's coordinates, θ, and the ln of the Jacobian but for its constant."""
        summary, size = self.summary, len(self.summary.origin)
        cuts = [len(summary.linear), size, -len(self.centre)]
        bends, others, effects, last = np.split(z, cuts, axis=-1)
        theta = (self.centre + self.sds * last).clip(-100, 100)
        variances = summary.variances(theta)
        bends = variances * summary.linear + np.sqrt(variances) * bends
        shared = summary.origin + np.append(bends, others, -1) @ summary.matrix.T
        return np.append(shared, effects, -1), theta, np.log(variances).sum(axis=-1) / 2

    def posterior(self, z: Array, stats: Mapping[str, Array]) -> SampledPosterior:
        (inner, theta, _), frame = self.in_frame(z), self.summary.frame
        if hasattr(frame, "posterior"):
            draws = frame.posterior(inner, stats).draws
        else:
            draws = frame.centre + inner @ frame.root.T
        # Any group effects stay last.
        shared, effects = np.split(draws, [len(frame.centre)], axis=-1)
        draws = np.concatenate([shared, theta, effects], axis=-1)
        return SampledPosterior(np.arange(z.shape[-1]), draws, stats)

    def points(self, z: Array) -> tuple[Array, Array]:
        """Working coordinates for each row of z, and the ln of the Jacobian."""
        (inner, theta, log_jacobian), frame = self.in_frame(z), self.summary.frame
        fixed = np.linalg.slogdet(frame.root @ self.summary.matrix)[1] + np.log(self.sds).sum()
        return np.hstack([frame.centre + inner @ frame.root.T, theta]), log_jacobian + fixed


class SmoothHyperparameters:
    """θ as the search over it sees it."""

    def __init__(self, own: SmoothCoordinates) -> None:
        self._summary, penalty = own.summary, own.summary.penalty
        self.start, self.steps = own.centre, own.sds.clip(max=0.7)
        self.log_prior, self.cells = penalty.log_prior, 10**penalty.size
        best = [own.summary.information[penalty.owners == j].max() for j in range(penalty.size)]
        self._log_noise = -np.log(np.maximum(best, 0.1))

    def rough_log_evidence(self, theta: Array) -> Array:
        return self._summary.log_evidences(theta).sum(axis=-1)

    def features(self, theta: Array) -> Array:
        """An sd well below the best-measured bend's standard error no longer matters."""
        return np.logaddexp(2 * theta, self._log_noise) / 2

    def entries(self, theta: Array) -> Array:
        """Root sds. An sd and its log are each too skewed for a pair of points to stand for."""
        return np.exp(theta / 2)

    def from_entries(self, entries: Array) -> Array:
        return 2 * np.log(abs(entries))
