"""Why a regression's posterior is far from Gaussian: separation, or few rows for its weights."""

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.inference.predictor import ROWS_PER_PARAMETER, note_on_few_rows
from bayeslin.latent.separation import find_separation

# A row is in doubt while its likeliest class has less than this probability.
SURE = 0.95
# The classes are nearly separated only if this share of each lies on its own side.
_NEARLY_ALL = 0.9
# The linear programme takes seconds past this many coefficients.
_LARGEST_PROGRAMME = 100_000


def notes_on_rows(design: Design, rows: Rows, log_proba: Array, misshapen: bool) -> list[Note]:
    """`log_proba` is the plug-in's, on these rows. Counts are sums of weights."""
    # The rule of thumb holds the rarest class against one boundary's weights.
    rarest = np.bincount(rows.labels, rows.weights).min()
    counts = (
        f"The smallest class has {fmt.counted(rarest, 'row')}, and a boundary has "
        f"{fmt.counted(design.width, 'weight')}"
    )
    separation = _on_separation(design, rows, log_proba) if misshapen else []
    return separation + note_on_few_rows(counts, rarest / design.width)


def _on_separation(design: Design, rows: Rows, log_proba: Array) -> list[Note]:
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
