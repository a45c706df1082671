"""The softmax likelihood for three or more classes (§4.3.4)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.special import log_softmax, logsumexp, softmax

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.base import Likelihood, RowTerms
from bayeslin.likelihoods.logistic import kappa
from bayeslin.likelihoods.softmax_integral import likeliest_class, log_expected_softmax


@dataclass(frozen=True)
class Softmax(Likelihood):
    """Adding one number to every class's score changes nothing, so K − 1 scores are enough.

    They are orthonormal contrasts, on which a Gaussian prior shared by the classes keeps its
    form. Another prior does not, and needs `all_scores`: one working score per class.
    """

    classes: int
    all_scores: bool = False

    formula = "Softmax regression: p(class k | x) ∝ exp(wₖᵀφ)"
    has_closed_form = in_log_odds = True

    @cached_property
    def contrasts(self) -> Array:
        basis = linalg.helmert(self.classes).T
        return basis @ basis.T if self.all_scores else basis

    def _class_scores(self, scores: Array) -> Array:
        # Each class's scores lie together in memory, where NumPy sums over classes far faster.
        return (self.contrasts @ scores.T).T if scores.ndim == 2 else self.contrasts @ scores

    def log_proba(self, scores: Array) -> Array:
        return log_softmax(self._class_scores(scores), axis=1)  # (4.104)

    def proba(self, scores: Array) -> Array:
        return softmax(self._class_scores(scores), axis=1)

    def log_likelihood(self, scores: Array, labels: Array) -> Array:
        by_class = self._class_scores(scores)
        by_class -= by_class.max(axis=1, keepdims=True)
        own = by_class[np.arange(len(labels)), labels]
        return own - np.log(np.exp(by_class, out=by_class).sum(axis=1))

    def boundaries(self, labels: Array) -> Array:
        """Each other class's lead over a row's own, as slopes in the scores: (rows, K − 1, M)."""
        rivals = (labels[:, None] + np.arange(1, self.classes)) % self.classes
        return self.contrasts[rivals] - self.contrasts[labels, None]

    @staticmethod
    def from_leads(leads: Array) -> tuple[Array, Array]:
        """ln p of a row's own class, and p of the others, from their leads on the second axis."""
        top = leads.max(axis=1, initial=0.0)
        odds = np.exp(leads - top[:, None])
        total = odds.sum(axis=1) + np.exp(-top)
        return -top - np.log(total), odds / total[:, None]

    def total_and_slopes(self, scores: Array, labels: Array, weights: Array) -> tuple[float, Array]:
        log_p, basis = self.log_proba(scores), self.contrasts.T
        value = float(weights @ log_p[np.arange(len(labels)), labels])
        return value, (basis.take(labels, axis=1) - basis @ np.exp(log_p).T).T

    def blurred_sites(self, mean: Array, shrink: Array, labels: Array) -> tuple[Array, Array]:
        """Each row's τ and ν at its `mean`, with the scores shrunk by a factor like κ (4.154)."""
        _, slope, curvature = self.expand(shrink * mean, labels)
        tau = shrink[:, None] ** 2 * curvature
        return tau, shrink * slope + np.matvec(tau, mean)

    def expand(self, scores: Array, labels: Array) -> RowTerms:
        log_p = self.log_proba(scores)
        p, basis = np.exp(log_p).T, self.contrasts.T
        expected = basis @ p
        # (4.109) and (4.110) in the contrasts: their mean and covariance under p.
        if len(labels) >= self.classes:
            second_moment = np.tensordot(basis[:, None] * basis, p, axes=1)
        else:
            # The same product, in the order that makes no array of classes cubed.
            second_moment = ((basis * p.T[:, None]) @ basis.T).T
        return RowTerms(
            log_p[np.arange(len(labels)), labels],
            (basis.take(labels, axis=1) - expected).T,
            (second_moment - expected[:, None] * expected).T,
        )

    def third_order(self, scores: Array, labels: Array, cov: Array) -> Array:
        # The third derivatives are minus the contrasts' third central moments under p.
        p = np.exp(self.log_proba(scores))
        deviations = self.contrasts - (p @ self.contrasts)[:, None]
        return -np.einsum("nk,nkm->nm", p * np.vecdot(deviations @ cov, deviations), deviations)

    def log_closed_form(self, mean: Array, cov: Array) -> Array:
        # pₖ = 1 / Σⱼ exp(aⱼ − aₖ), with each difference shrunk by its own κ.
        scores, class_cov = self._class_scores(mean), self.contrasts @ cov @ self.contrasts.T
        own = np.einsum("nkk->nk", class_cov)
        gaps = scores[:, None] - scores[:, :, None]
        variances = own[:, None] + own[:, :, None] - 2 * class_cov
        return log_softmax(-logsumexp(kappa(np.maximum(variances, 0)) * gaps, axis=2), axis=1)

    def log_integral(self, mean: Array, cov: Array) -> Array:
        return log_expected_softmax(self._class_scores(mean), cov, self.contrasts)

    def likeliest(self, mean: Array, cov: Array) -> Array:
        return likeliest_class(self._class_scores(mean), cov, self.contrasts)
