"""Made-up rows that stand in for those of earlier batches, which a fit no longer has.

A Gaussian keeps each row's curvature as it was. The true curvature changes as the weights move, and
with rare events by a large factor. How it changes rests mostly on the columns' spread, so rows
drawn from a Gaussian with that spread show it. Only the change in their sites is used.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.data.products import on_weights, precision_on_weights, scores_of
from bayeslin.inference.ep import propagate
from bayeslin.inference.newton import Expansion
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.inference.scalar_sites import Cavities, refined_sites
from bayeslin.inference.skewness import matrix_power
from bayeslin.latent.sites import LinearScores
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.binary import BinaryLikelihood
from bayeslin.likelihoods.logistic import kappa
from bayeslin.likelihoods.softmax import Softmax

_ROWS, _MAX_ROUNDS = 256, 40
# In posterior sds.
_TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False)
class StandIns:
    """Each row of `phi` has the label that was likeliest, and they all have one `weight`."""

    likelihood: Likelihood
    phi: Array
    offset: float
    labels: Array
    weight: float

    @classmethod
    def of(
        cls,
        likelihood: Likelihood,
        mean: Array,
        cov: Array,
        offset: float,
        count: float,
        q: GaussianPosterior,
    ) -> Self:
        """For `count` rows whose φ has these moments, and whose posterior is `q`."""
        z = np.random.default_rng(0).standard_normal((_ROWS // 2, len(mean)))
        if len(z) > 2 * len(mean):
            z = z @ matrix_power(z.T @ z / len(z), -0.5)
        variances, axes = linalg.eigh(cov)
        phi = mean + np.vstack([z, -z]) @ (axes * np.sqrt(variances.clip(min=0))) @ axes.T
        labels = likelihood.proba(scores_of(phi, q.centre) + offset).argmax(axis=1)
        found = cls(likelihood, phi, offset, labels, count / _ROWS)
        # In no direction may they say more than q does, or taking them out would leave no Gaussian.
        most = linalg.eigvalsh(q.root.T @ found.sites(q)[1] @ q.root)[-1]
        return replace(found, weight=found.weight * 0.99 / max(most, 0.99))

    def sites(self, q: GaussianPosterior) -> tuple[Array, Array]:
        """The gradient at zero and the precision that they would add to `q`, each on its own."""
        likelihood, mean = self.likelihood, scores_of(self.phi, q.centre)
        variance = np.square(scores_of(self.phi, q.root.T)).sum(axis=(1, 2))
        if isinstance(likelihood, BinaryLikelihood):
            cavity = Cavities(mean[:, 0] + self.offset, variance, np.zeros(_ROWS))
            tau, nu = refined_sites(cavity, likelihood, self.labels, np.ones(_ROWS))[0]
            nu -= tau * self.offset
        else:
            # Softmax's integrals are dear, so its scores are shrunk by κ (4.154) instead.
            assert isinstance(likelihood, Softmax)
            tau, nu = likelihood.blurred_sites(mean, kappa(variance[:, None]), self.labels)
        nu, tau = self.weight * nu, self.weight * tau
        return on_weights(self.phi, nu), precision_on_weights(self.phi, tau)

    def refresh(self, batch: LinearScores, earlier: GaussianPosterior) -> LinearScores:
        """`batch` with the change in their sites since `earlier`."""
        (value, gradient, precision), before = batch.prior, self.sites(earlier)
        pull, added, last = 0 * gradient, 0 * precision, earlier
        for done in range(_MAX_ROUNDS):
            ep = propagate(batch, tolerance=0.1)
            q, step = ep.q.posterior, 0.6 if done < 12 else 0.3
            if (abs(q.centre - last.centre) < _TOLERANCE * q.sd).all():
                break
            now, last = self.sites(q), q
            pull = pull + step * (now[0] - before[0] - pull)
            added = added + step * (now[1] - before[1] - added)
            # The change averages zero under q, and so leaves the evidence alone to first order.
            average = (pull - added @ q.centre / 2) @ q.centre - np.vdot(added @ q.root, q.root) / 2
            prior = Expansion(value - average, gradient + pull, precision + added)
            batch = replace(batch, prior=prior, start=ep.sites)
        return batch
