"""Each row's score given the others', under the prior, which makes them a Gaussian process."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array

# The sd, in the score's units, that keeps the covariance of repeated rows invertible.
_JITTER = 1e-6


@dataclass(frozen=True, eq=False)
class ConditionalScores:
    """The scores' prior precision is `root` `root`ᵀ."""

    root: Array

    @classmethod
    def of(cls, features: Array) -> Self:
        """For the scores `features` @ z, where z ~ N(0, I)."""
        jittered = np.vstack([features.T, _JITTER * np.eye(len(features))])
        return cls(linalg.lapack.dtrtri(np.linalg.qr(jittered, mode="r"))[0])

    @property
    def variances(self) -> Array:
        return 1 / np.vecdot(self.root, self.root)  # (2.73)

    def means(self, scores: Array) -> Array:
        """`scores` has a column for each set of the rows' scores (2.75)."""
        return scores - self.variances[:, None] * (self.root @ (self.root.T @ scores))
