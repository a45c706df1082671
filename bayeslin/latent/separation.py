"""Whether hyperplanes separate the classes, decided by linear programming."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.inference.predictor import ROWS_PER_PARAMETER

# Well above the solver's own tolerance, for weights within ±1 on standardised columns.
_MARGIN = 1e-6
# A row is in doubt while its likeliest class has less than this probability.
SURE = 0.95
# The classes are nearly separated only if this share of each lies on its own side.
_NEARLY_ALL = 0.9
# The linear programme takes seconds past this many coefficients.
_LARGEST_PROGRAMME = 100_000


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


def on_separation(design: Design, rows: Rows, log_proba: Array) -> list[Note]:
    """For a report. `log_proba` is the plug-in's, on these rows. Counts are sums of weights."""
    classes, sizes = log_proba.shape[1], np.bincount(rows.labels, rows.weights)
    wrong, found = log_proba.argmax(axis=1) != rows.labels, None
    every, parameters = fmt.counted(sizes.sum(), "training row"), design.width * (classes - 1)
    if len(rows) * parameters * (classes - 1) <= _LARGEST_PROGRAMME:
        found = find_separation(design.matrix(rows.X), rows.labels, classes)
    # The fitted boundary shows it where the rows are too many to search, unless an offset helped.
    is_complete = (not wrong.any() and rows.offset is None) or (found and found.complete)
    if is_complete or found:
        part = f"makes no error on part of the {every}, such as one whole class or category"
        text = (
            f"Some linear boundary {f'classifies all {every} correctly' if is_complete else part}. "
            "The data then rule out small weights but never large ones, which only the prior holds "
            "back. That gives the posterior a long tail on one side."
        )
        return [Note("Separation", text)]

    in_doubt = rows.weights @ (log_proba.max(axis=1) < np.log(SURE))
    worst_recall = (np.bincount(rows.labels, rows.weights * ~wrong) / sizes).min()
    is_scant = in_doubt < min(ROWS_PER_PARAMETER * parameters, sizes.sum() / 2)
    missed, doubted = (
        f"only {fmt.count(n)}" if n else "none" for n in (rows.weights @ wrong, in_doubt)
    )
    text = (
        f"The boundary misclassifies {missed} of the {every}, and leaves {doubted} in any doubt "
        f"(under {SURE:.0%} for the likeliest class) to fix "
        f"{fmt.counted(parameters, 'free parameter')}. Such data limit large weights much less "
        "than small ones."
    )
    return [Note("Near-separation", text)] if worst_recall >= _NEARLY_ALL and is_scant else []
