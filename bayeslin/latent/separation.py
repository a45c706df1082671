"""Whether hyperplanes separate the classes, decided by linear programming."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from bayeslin._util.arrays import Array

# Well above the solver's own tolerance, for weights within ±1 on standardised columns.
_MARGIN = 1e-6


@dataclass(frozen=True, eq=False)
class Separation:
    """`weights`, a row per class, misclassify no row. If not `complete`, some rows tie."""

    complete: bool
    weights: Array


def find_separation(design_matrix: Array, labels: Array, class_count: int) -> Separation | None:
    return separation_by(_margin_matrix(design_matrix, labels, class_count), class_count)


def separation_by(margins: sparse.csr_array, class_count: int = 2) -> Separation | None:
    """`margins` maps the weights to each row's lead over each of its rivals."""
    count, size = margins.shape

    def separation(complete: bool, free: Array) -> Separation:
        weights = np.pad(free.reshape(class_count - 1, -1), ((1, 0), (0, 0)))
        return Separation(complete, weights)

    # Can any margin be positive while none is negative?
    some = linprog(-margins.sum(axis=0), A_ub=-margins, b_ub=np.zeros(count), bounds=(-1, 1))
    if not some.success or (margins @ some.x).max() < _MARGIN:
        return None
    # Can all be positive? The last variable is the smallest margin.
    every = linprog(
        np.append(np.zeros(size), -1.0),
        A_ub=sparse.hstack([-margins, np.ones((count, 1))]),
        b_ub=np.zeros(count),
        bounds=(-1, 1),
    )
    if every.success and (margins @ every.x[:-1]).min() > _MARGIN / 1000:
        return separation(True, every.x[:-1])
    return separation(False, some.x)


def _margin_matrix(phi: Array, labels: Array, class_count: int) -> sparse.csr_array:
    """Maps weights to each row's own score less each rival's, with the first class's held at 0."""
    row, rival = np.nonzero(labels[:, None] != np.arange(class_count))
    repeated = sparse.csr_array(phi)[row]
    signs = [(labels[row] == k).astype(float) - (rival == k) for k in range(1, class_count)]
    return sparse.hstack([sparse.diags_array(sign) @ repeated for sign in signs], format="csr")
