"""The sums that naive Bayes takes of sparse counts: Bernoulli, Poisson or multinomial.

A zero adds nothing to λᵀu(x) or to ln h(x), so only the stored entries are visited. Here x has
its features side by side, each `block` columns wide.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln

from bayeslin.data.rows import Rows
from bayeslin.generative.families.sufficient_statistics import SufficientStatistics, membership


def sparse_log_h(x: csr_array, block: int) -> csr_array:
    """ln h(x) by row and feature: −ln x! for one count, and ln n!/∏ xₗ! (2.35) for a block."""
    if block == 1:
        return -_log_factorials(x)
    columns = np.arange(x.shape[1] + 1)
    by_feature = csr_array((np.ones(x.shape[1]), columns[:-1] // block, columns))
    return _log_factorials(x @ by_feature) - _log_factorials(x) @ by_feature


def summarise_sparse(x: csr_array, block: int, rows: Rows, classes: int) -> SufficientStatistics:
    weights = membership(rows, classes).tocsr()
    totals = (weights @ x).toarray().reshape(classes, -1, block)
    count = np.outer(rows.class_totals(classes), np.ones(totals.shape[1]))
    return SufficientStatistics(count, (weights @ sparse_log_h(x, block)).toarray(), totals)


def _log_factorials(x: csr_array) -> csr_array:
    # Most counts are 1, and gammaln is slow.
    logs, others = np.zeros(x.nnz), np.flatnonzero(x.data > 1)
    logs[others] = gammaln(x.data[others] + 1)
    return csr_array((logs, x.indices, x.indptr), x.shape)
