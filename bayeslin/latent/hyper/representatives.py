"""A few values of θ that stand for its whole posterior, since each costs a fit to keep."""

import numpy as np
from scipy import linalg
from scipy.cluster.vq import vq

from bayeslin._util.arrays import Array
from bayeslin.inference.weighted_posterior import systematic
from bayeslin.latent.hyper.mixture import cell_means

_GAUSS_POINTS, _SPARE_CLUSTERS, _LLOYD_STEPS = 5, 6, 12


def representative_points(points: Array, weights: Array) -> tuple[Array, Array]:
    """A few weighted points with the mean and covariance of many.

    On a line they are Gauss's rule, which matches nine moments. Otherwise they are k-means'
    centres, which follow each sd's long tail, stretched to regain the spread within the clusters.
    """
    size, mean = points.shape[1], weights @ points
    sd = np.sqrt(weights @ (points - mean) ** 2)
    z = (points - mean) / sd
    if size == 1:
        nodes, shares = _gauss_rule(z[:, 0], weights)
        return mean + sd * nodes[:, None], shares
    centres = z[systematic(np.sqrt(weights), 2 * size + _SPARE_CLUSTERS)]
    for _ in range(_LLOYD_STEPS):
        clusters = np.unique(vq(z, centres)[0], return_inverse=True)[1]
        centres = cell_means(z, weights, clusters)
    shares = np.bincount(clusters, weights)
    ratios, axes = linalg.eigh((centres.T * shares) @ centres, whole := (z.T * weights) @ z)
    stretched = (centres @ axes / np.sqrt(ratios.clip(min=1e-6))) @ axes.T @ whole
    return mean + sd * stretched, shares


def _gauss_rule(x: Array, weights: Array) -> tuple[Array, Array]:
    """The nodes are the eigenvalues of multiplication by x, among polynomials of low degree."""
    powers = np.vander(x, _GAUSS_POINTS, increasing=True)
    basis = linalg.qr(np.sqrt(weights)[:, None] * powers, mode="economic")[0]
    nodes, vectors = linalg.eigh((basis.T * x) @ basis)
    return nodes, vectors[0] ** 2
