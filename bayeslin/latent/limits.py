"""How large a regression may be, and the memory that it needs."""

import mmap

from bayeslin.data.training import Training, identifier_as_y
from bayeslin.formulas.terms import MAX_WEIGHTS

MAX_CLASSES = 2_000
# A fit holds about this many matrices of weights by weights at once.
MATRICES = 7
# And a fit in the span of the rows, this many of rows by columns.
BASES = 5
_MOST_IDENTIFIERS = 1_000
_SURELY_AVAILABLE = 2**28
_SMALLER = "Use fewer columns, category levels or classes, or NaiveBayes."


def refuse_too_large(training: Training, terms: int, in_span: bool) -> None:
    """Refuse at once what would run out of memory later. Each class has `terms` weights.

    A model that is fitted `in_span` of its rows has only as many coordinates for each as rows.
    """
    classes = len(training.classes)
    if classes > _MOST_IDENTIFIERS and (problem := identifier_as_y(training)):
        raise ValueError(problem)
    if classes > MAX_CLASSES:
        raise ValueError(
            f"y has {classes:,} classes, and the limit is {MAX_CLASSES:,}. If it is an identifier, "
            "a count or a measurement, pass the column of class labels instead."
        )
    rows = len(training.rows)
    if not in_span:
        refuse_too_many_weights(terms * (classes - 1))
        return
    if (size := rows * (classes - 1)) > MAX_WEIGHTS or rows * terms > MAX_WEIGHTS**2:
        raise ValueError(
            f"This model has {terms * (classes - 1):,} weights, and its {rows:,} rows inform "
            f"{size:,} directions of them. The limits are {MAX_WEIGHTS:,} directions, and "
            f"{MAX_WEIGHTS**2:,} rows times columns. {_SMALLER}"
        )
    _reserve("its fit", terms * (classes - 1), MATRICES * size**2 + BASES * rows * terms)


def refuse_too_many_weights(weights: int) -> None:
    """For work that holds matrices of all the weights by all the weights."""
    if weights > MAX_WEIGHTS:
        raise ValueError(
            f"This model has {weights:,} weights, and the limit is {MAX_WEIGHTS:,}: their "
            f"covariance alone would take {8 * weights**2 / 1e9:,.1f} GB of memory. {_SMALLER} "
            "With fewer rows than weights, a fit to all the rows at once can have more, under "
            "independent Gaussian priors."
        )
    _reserve("its fit", weights, MATRICES * weights**2)


def require_memory(what: str, weights: int, per_weight: int) -> None:
    """For what a wide fit builds only on request."""
    _reserve(what, weights, weights * per_weight, "Its mean, sd and intervals need far less.")


def _reserve(what: str, weights: int, numbers: int, remedy: str = _SMALLER) -> None:
    if (needed := 8 * numbers) > _SURELY_AVAILABLE:
        try:
            # This asks the system for the memory, and touches none of it.
            mmap.mmap(-1, needed).close()
        except OSError:
            raise ValueError(
                f"This model has {weights:,} weights, so {what} needs about {needed / 1e9:,.1f} "
                f"GB of memory, which is more than this process can have. {remedy}"
            ) from None
