"""EP's three steps (§10.7) for rows with one score each."""

from typing import NamedTuple

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.sites import Cumulants, Product, Sites, TwoClassRows
from bayeslin.likelihoods.binary import BinaryLikelihood
from bayeslin.likelihoods.tilted import tilted_terms


class Cavities(NamedTuple):
    """Each row's score under q without that row's site, and ln of the site's integral over it."""

    mean: Array
    variance: Array
    log_site_mass: Array


def cavities(q_mean: Array, q_variance: Array, sites: Array) -> Cavities:
    """Step 1: take each site out of q (10.205)."""
    tau, nu = sites
    kept = np.maximum(1 - tau * q_variance, 1e-14)
    mean, variance = (q_mean - nu * q_variance) / kept, q_variance / kept
    log_site_mass = (np.log(kept) + kept * (2 * mean * nu + variance * nu**2 - tau * mean**2)) / 2
    return Cavities(mean, variance, log_site_mass)


def refined_sites(
    cavity: Cavities, likelihood: BinaryLikelihood, labels: Array, power: Array
) -> tuple[Array, Array]:
    """Each row's new (τ, ν), and the ln of the constant that its present site lacks."""
    # Step 2: put the true likelihood in the site's place, and find the result's moments (10.206).
    log_z, slope, curvature = tilted_terms(likelihood, cavity.mean, cavity.variance, labels, power)
    # Step 3: the site that gives the cavity those moments (10.207).
    curvature = np.maximum(curvature, 0.0)
    shrinkage = np.maximum(1 - cavity.variance * curvature, 1e-14)
    refined = np.array([curvature, slope + curvature * cavity.mean]) / shrinkage
    return refined / power, (log_z - cavity.log_site_mass) / power


class ScalarSites(Sites):
    """With one score, they are held as τ and ν, shaped (2, rows)."""

    def at_mode(self) -> Array:
        mode = self.model.at_mode()
        _, slope, curvature = self.model.likelihood.terms(mode, self.model.labels)
        return np.array([curvature, slope + curvature * mode])

    def product(self, sites: Array) -> Product:
        return self.model.product(*sites)

    def refined(self, q: Product, sites: Array) -> tuple[Array, Array]:
        cavity = cavities(q.mean, q.variance, self.power * sites)
        return refined_sites(cavity, self.model.likelihood, self.model.labels, self.power)

    def two_class_rows(self, q: Product, sites: Array, shares: Array) -> TwoClassRows:
        link, labels = self.model.likelihood, self.model.labels
        rows = np.arange(len(labels))
        return TwoClassRows(rows, link, 1, labels, q.mean, q.variance, sites, shares)

    def cumulants(self, q: Product, sites: Array) -> Cumulants:
        third = self.third_and_fourth(q, sites)[0]
        return Cumulants(np.arange(len(third)), 1 / q.sd[:, None], third)

    def third_and_fourth(self, q: Product, sites: Array) -> Array:
        """The kth is vᵏ times the kth derivative of ln Z in the cavity's mean, for its variance v.

        The second derivative is at hand, and differences give the next. Both are standardised.
        """
        cavity = cavities(q.mean, q.variance, self.power * sites)
        step, scale = 0.05 * np.sqrt(1 + cavity.variance), cavity.variance / q.sd
        likelihood, row = self.model.likelihood, (self.model.labels, self.power)
        below, at, above = (
            tilted_terms(likelihood, cavity.mean + k * step, cavity.variance, *row)[2]
            for k in (-1, 0, 1)
        )
        third, fourth = (below - above) / (2 * step), (2 * at - below - above) / step**2
        return np.array([scale**3 * third, scale**4 * fourth])
