"""Coordinates in which a sampler meets no funnel between a smooth's sd and its bends.

The data are summarised once as a Gaussian in each smooth's bends. Along its axes that is
exp(hb − ½Jb²), under which b given the sd has the variance s² = 1 / (J + 1/sd²) and the mean s²h.
A sampler moves in z, where b = s²h + sz. That is exact, so a poor summary costs only speed.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.special import softmax

from bayeslin._util.arrays import Array
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.latent.hyper.integrated import Hyperparameters
from bayeslin.latent.terms.smooth.penalty import Penalty

# The log sds at which a summary is read, and how little their means must move to have settled.
_GRID, _SETTLED, _MOST_SUMMARIES = np.linspace(-12, 12, 481), 0.25, 8


@dataclass(frozen=True, eq=False)
class SmoothCoordinates:
    """J and h for each bend, from `frame`: a `centre` and a `root` for the model at `theta`.

    The frame's own coordinates are `origin` + `matrix` @ (b, as many others as are left). A
    sampler's z is those, and then θ's: θ = `centre` + `sds` z.
    """

    penalty: Penalty
    theta: Array
    frame: Any
    information: Array
    linear: Array
    origin: Array
    matrix: Array
    centre: Array
    sds: Array

    @classmethod
    def settled(cls, penalty: Penalty, frame_at: Callable[[Array, Any], Any]) -> Self:
        """Summarise the data at one θ, move to the mean of θ under that summary, and repeat.

        `frame_at` is given θ and the last frame.
        """
        theta, frame = np.zeros(penalty.size), None
        for _ in range(_MOST_SUMMARIES):
            own = cls.of(penalty, theta, frame := frame_at(theta, frame))
            if (abs((theta := own.centre) - own.theta) < _SETTLED * own.sds).all():
                break
        return own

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
        own = cls(penalty, theta, frame, information, linear, -back @ centre, matrix, theta, theta)
        grid = _GRID[:, None]
        shares = softmax(own.log_evidences(grid + 0 * theta).T + penalty.log_prior(grid), axis=1)
        mean = shares @ _GRID
        return replace(own, centre=mean, sds=np.sqrt(shares @ _GRID**2 - mean**2))

    def variances(self, theta: Array) -> Array:
        """s², for each θ along the last axis."""
        return 1 / (self.information + np.exp(-2 * theta)[..., self.penalty.owners])

    def with_edf(self, posterior: Any) -> Penalty:
        """One for the line, and for each bend the share of its precision that the data give."""
        points = getattr(posterior, "points", getattr(posterior, "pooled", posterior.mean[None]))
        each = 1 + self._totals(self.information * self.variances(points[:, -self.penalty.size :]))
        return replace(self.penalty, edf=np.average(each, 0, getattr(posterior, "weights", None)))

    def log_evidences(self, theta: Array) -> Array:
        """ln p(t | θ) for each smooth, up to a constant, were the summary exact."""
        variances = self.variances(theta)
        terms = (np.log(variances) + variances * self.linear**2) / 2
        return self._totals(terms - theta[..., self.penalty.owners])

    def _totals(self, by_bend: Array) -> Array:
        return by_bend @ np.eye(self.penalty.size)[self.penalty.owners]

    def non_centred(self) -> Self:
        return replace(self, information=0 * self.linear, linear=0 * self.linear)

    def in_frame(self, z: Array) -> tuple[Array, Array, Array]:
        """The frame's coordinates, θ, and the ln of the Jacobian but for its constant."""
        cuts = [len(self.linear), len(self.origin), -len(self.centre)]
        bends, others, effects, last = np.split(z, cuts, axis=-1)
        theta = (self.centre + self.sds * last).clip(-100, 100)
        variances = self.variances(theta)
        bends = variances * self.linear + np.sqrt(variances) * bends
        shared = self.origin + np.append(bends, others, -1) @ self.matrix.T
        return np.append(shared, effects, -1), theta, np.log(variances).sum(axis=-1) / 2

    def posterior(self, z: Array, stats: Mapping[str, Array]) -> SampledPosterior:
        (inner, theta, _), frame = self.in_frame(z), self.frame
        if hasattr(frame, "posterior"):
            draws = frame.posterior(inner, stats).draws
        else:
            draws = frame.centre + inner @ frame.root.T
        # Any group effects stay last.
        shared, effects = np.split(draws, [len(frame.centre)], axis=-1)
        draws = np.concatenate([shared, theta, effects], axis=-1)
        return SampledPosterior(np.arange(z.shape[-1]), draws, stats)

    def hyperparameters(self) -> Hyperparameters:
        penalty = self.penalty
        best = [self.information[penalty.owners == j].max() for j in range(penalty.size)]
        return Hyperparameters(
            start=self.centre,
            steps=self.sds.clip(max=0.7),
            cells=10**penalty.size,
            log_prior=penalty.log_prior,
            rough_log_density=lambda at: self.log_evidences(at).sum(-1) + penalty.log_prior(at),
            # An sd well below the best-measured bend's standard error no longer matters.
            features=lambda theta: np.logaddexp(2 * theta, -np.log(np.maximum(best, 0.1))) / 2,
            # Root sds. An sd and its log are each too skewed for a pair of points to stand for.
            entries=lambda theta: np.exp(theta / 2),
            from_entries=lambda entries: 2 * np.log(abs(entries)),
        )
