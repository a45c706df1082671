"""Naive Bayes on a sparse X, for the families whose statistic u(x) is x itself.

There a zero adds nothing to λᵀu(x) or to ln h(x), so only the stored entries are visited.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.special import gammaln

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin._util.messages import listing
from bayeslin.data.matrices import NEEDS_DENSE, as_floats, blocks_of
from bayeslin.data.rows import Rows
from bayeslin.generative.factors import BlockScorer
from bayeslin.generative.families.catalogue import Bernoulli, Multinomial, Poisson
from bayeslin.generative.families.conjugate import DirichletDistribution, GammaDistribution
from bayeslin.generative.families.distributions import Distribution
from bayeslin.generative.families.exponential_family import log_rising
from bayeslin.generative.families.sufficient_statistics import SufficientStatistics, membership
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor

# A log predictive, from x and its totals over each feature's columns.
Score = Callable[[csr_array, csr_array], Array]


def _log_factorials(x: csr_array) -> csr_array:
    return csr_array((gammaln(x.data + 1), x.indices, x.indptr), x.shape)


def _bernoulli(posterior: DirichletDistribution, classes: int) -> Score:
    b, a = posterior.counts.T.reshape(2, classes, -1)
    log_odds, all_zero = np.log(a / b).T.copy(), -np.log1p(a / b).sum(axis=1)
    return lambda x, _: x @ log_odds + all_zero


def _poisson(posterior: GammaDistribution, classes: int) -> Score:
    a, b = posterior.shape.reshape(classes, -1), posterior.rate.reshape(classes, -1)
    per_event, all_zero = -np.log1p(b).T.copy(), -(a * np.log1p(1 / b)).sum(axis=1)
    return lambda x, _: log_rising(a, x) + x @ per_event + all_zero


def _multinomial(posterior: DirichletDistribution, classes: int) -> Score:
    counts = posterior.counts.reshape(classes, -1)
    sums = posterior.counts.sum(axis=-1).reshape(classes, -1)
    return lambda x, totals: log_rising(counts, x) - log_rising(sums, totals)


class _Form(NamedTuple):
    """A family's `log_predictive` and `log_h` for sparse x. `log_h` also takes `_by_feature`."""

    predictive: Callable[[Any, int], Score]
    log_h: Callable[[csr_array, csr_array], csr_array]


FORMS = {
    Bernoulli: _Form(_bernoulli, lambda x, _: 0 * x),
    Poisson: _Form(_poisson, lambda x, _: -_log_factorials(x)),
    Multinomial: _Form(
        _multinomial, lambda x, by: _log_factorials(x @ by) - _log_factorials(x) @ by
    ),
}


@dataclass(frozen=True, eq=False)
class SparseFactor:
    """Wraps `features` for a sparse X. Whatever does not read X is delegated to it."""

    features: NaiveBayesFactor

    def __post_init__(self) -> None:
        if type(self.family) not in FORMS:
            columns = listing(self.column_names.ravel())
            raise ValueError(f"The family of {columns} is {self.family.name}. {NEEDS_DENSE}")

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "features"), name)

    def _cells(self, X: csr_array) -> csr_array:
        places = self.columns.ravel()
        return as_floats(X if np.array_equal(places, np.arange(X.shape[1])) else X[:, places])

    @cached_property
    def _by_feature(self) -> csr_array:
        """The matrix that sums each feature's columns."""
        count, size = self.columns.shape
        return eye_array(count, format="csr")[np.arange(count).repeat(size)]

    def _log_h(self, x: csr_array) -> csr_array:
        return FORMS[type(self.family)].log_h(x, self._by_feature)

    def check(self, X: csr_array, positions: Sequence[int] | Array) -> None:
        for rows in blocks_of(X, max(8 * BLOCK_CELLS, X.shape[1])):
            x = self._cells(X[rows]).tocoo()
            if (outside := np.flatnonzero(~self.family.contains(x.data))).size:
                first = outside[0]
                raise ValueError(
                    f"Column {self.column_names.ravel()[x.col[first]]!r} is {x.data[first]} in row "
                    f"{positions[rows.start + x.row[first]]}, but the {self.family.name} family "
                    f"takes {self.family.support}."
                )

    def summarise(self, block: Rows) -> SufficientStatistics:
        x, shape = self._cells(block.X), (len(self.labels), len(self.columns))
        weights = membership(block, shape[0]).tocsr()
        count = np.outer(block.class_totals(shape[0]), np.ones(shape[1]))
        totals = (weights @ x).toarray().reshape(*shape, -1)
        return SufficientStatistics(count, (weights @ self._log_h(x)).toarray(), totals)

    def scorer(self, theta: Array) -> BlockScorer:
        weights = self.features.natural_weights(theta)
        natural, log_g = weights[:, :-1].reshape(-1, weights.shape[-1]), weights[:, -1].sum(axis=0)
        natural = np.ascontiguousarray(natural)

        def score(X: csr_array) -> Array:
            x = self._cells(X)
            a = x @ natural + log_g + self._log_h(x).sum(axis=1)[:, None]
            return a.reshape(X.shape[0], len(self.labels), -1)

        return BlockScorer(score, len(log_g))

    def exact_scorer(self, posterior: Distribution) -> BlockScorer:
        predictive = FORMS[type(self.family)].predictive(posterior, len(self.labels))

        def score(X: csr_array) -> Array:
            x = self._cells(X)
            return predictive(x, x @ self._by_feature) + self._log_h(x).sum(axis=1)[:, None]

        return BlockScorer(score, len(self.labels))

    def gaussian_scorer(self, posterior: Distribution) -> BlockScorer:
        raise ValueError(
            "X is sparse, and this fit's integral needs a dense array. Pass X.toarray(), or use "
            "predictive='plugin' or the default inference."
        )
