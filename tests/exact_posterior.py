"""The true posterior of an intercept and one slope, on a grid, written without the package."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logsumexp, softmax

LEVELS = [0.025, 0.975]


def logistic(a, t):
    return log_expit((2 * t - 1) * a)


class Exact(NamedTuple):
    """`points` is (cell, 2), in the user's units."""

    points: np.ndarray
    masses: np.ndarray
    log_evidence: float
    log_p: object

    @property
    def mean(self):
        return self.masses @ self.points

    @property
    def sd(self):
        return np.sqrt(self.masses @ (self.points - self.mean) ** 2)

    def quantiles(self, values):
        order = np.argsort(values)
        masses = self.masses[order]
        return np.interp(LEVELS, masses.cumsum() - masses / 2, values[order])

    def scores(self, x):
        return self.points[:, 0] + np.multiply.outer(x, self.points[:, 1])

    def proba(self, x):
        return np.exp(self.log_p(self.scores(x), 1)) @ self.masses

    def interval_gap(self, ends):
        """In sds, for `ends` shaped (2, parameters)."""
        true = np.transpose([self.quantiles(column) for column in self.points.T])
        return np.abs((np.asarray(ends) - true) / self.sd).max()


def exact(x, t, near, log_p=logistic, log_prior=None, unit=1.0):
    """`near` is any rough posterior, which only places the grid. The prior is "auto" by default."""
    x, t = np.asarray(x, dtype=float), np.asarray(t, dtype=int)
    axis, step = np.linspace(-12, 12, 301, retstep=True)
    # Turned, so that no parameter takes one value along a whole line of the grid.
    root = np.linalg.cholesky(near.cov) @ [[np.cos(1), -np.sin(1)], [np.sin(1), np.cos(1)]]
    points = near.mean + np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2) @ root.T
    standardised = points @ [[1, 0], [x.mean(), x.std()]]
    if log_prior is None:
        # A column of two values has its prior on their difference.
        sds = np.array([5, 2.5 * (x.std() / np.ptp(x) if len(set(x)) == 2 else 1)]) / unit
        height = -((standardised / sds) ** 2).sum(axis=1) / 2 - np.log(2 * np.pi * sds.prod())
    else:
        height = log_prior(standardised).sum(axis=1)
    kinds, counts = np.unique(np.column_stack([x, t]), axis=0, return_counts=True)
    for (value, label), count in zip(kinds, counts, strict=True):
        height += count * log_p(points @ [1, value], label)
    volume = step**2 * abs(np.linalg.det(root)) * x.std()
    return Exact(points, softmax(height), logsumexp(height) + np.log(volume), log_p)


def rare_level(rows, in_level, events=0):
    """One row in twenty is an event, and `events` of those `in_level`."""
    x = (np.arange(rows) < in_level).astype(float)
    t = np.where(x == 1, np.arange(rows) < events, np.arange(rows) % 20 == 0)
    return x[:, None], t.astype(int)
