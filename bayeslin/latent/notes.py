"""Why a regression's posterior is far from Gaussian: separation, or few rows for its weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.inference.predictor import ROWS_PER_PARAMETER, note_on_few_rows
from bayeslin.latent.separation import Separation, find_separation

# A row is in doubt while its likeliest class has less than this probability.
SURE = 0.95
# The classes are nearly separated only if this share of each lies on its own side.
_NEARLY_ALL = 0.9
# The linear programme takes seconds past this many coefficients.
_LARGEST_PROGRAMME = 100_000


@dataclass(frozen=True)
class Support:
    """How much the training rows have to say. Counts are sums of weights."""

    rows: float
    # In one boundary. One class's weights follow from the others'.
    weights: int
    classes: int
    rarest: float
    misclassified: float
    in_doubt: float
    worst_recall: float
    separation: Separation | None
    # The fitted boundary can show this where the rows are too many or too wide to search.
    completely_separated: bool

    @classmethod
    def of(cls, design: Design, rows: Rows, log_proba: Array) -> Self:
        """`log_proba` is the plug-in's, on these rows."""
        classes, sizes = log_proba.shape[1], np.bincount(rows.labels, rows.weights)
        wrong, separation = log_proba.argmax(axis=1) != rows.labels, None
        if len(rows) * design.width * (classes - 1) ** 2 <= _LARGEST_PROGRAMME:
            separation = find_separation(design.matrix(rows.X), rows.labels, classes)
        # An offset may classify rows that no weights could.
        faultless = not (wrong.any() or rows.offset is not None)
        return cls(
            rows=float(sizes.sum()),
            weights=design.width,
            classes=classes,
            rarest=float(sizes.min()),
            misclassified=float(rows.weights @ wrong),
            in_doubt=float(rows.weights @ (log_proba.max(axis=1) < np.log(SURE))),
            worst_recall=float((np.bincount(rows.labels, rows.weights * ~wrong) / sizes).min()),
            separation=separation,
            completely_separated=faultless or (separation is not None and separation.complete),
        )

    @property
    def parameters(self) -> int:
        return self.weights * (self.classes - 1)

    @property
    def rows_per_parameter(self) -> float:
        """The rule of thumb holds the rarest class against one boundary's weights."""
        return self.rarest / self.weights

    @property
    def nearly_separated(self) -> bool:
        scant = self.in_doubt < min(ROWS_PER_PARAMETER * self.parameters, self.rows / 2)
        return self.worst_recall >= _NEARLY_ALL and scant

    def on_separation(self) -> Iterator[Note]:
        rows = fmt.counted(self.rows, "training row")
        if self.completely_separated or self.separation is not None:
            how = f"classifies all {rows} correctly"
            if not self.completely_separated:
                how = f"makes no error on part of the {rows}, such as one whole class or category"
            yield Note(
                "Separation",
                f"Some linear boundary {how}. The data then rule out small weights but never "
                "large ones, which only the prior holds back. That gives the posterior a long tail "
                "on one side.",
            )
        elif self.nearly_separated:
            wrong, doubted = (
                f"only {fmt.count(count)}" if count else "none"
                for count in (self.misclassified, self.in_doubt)
            )
            yield Note(
                "Near-separation",
                f"The boundary misclassifies {wrong} of the {rows}, and leaves {doubted} in any "
                f"doubt (under {SURE:.0%} for the likeliest class) to fix "
                f"{fmt.counted(self.parameters, 'free parameter')}. Such data limit large weights "
                "much less than small ones.",
            )

    def on_few_rows(self) -> list[Note]:
        counts = (
            f"The smallest class has {fmt.counted(self.rarest, 'row')}, and a boundary has "
            f"{fmt.counted(self.weights, 'weight')}"
        )
        return note_on_few_rows(counts, self.rows_per_parameter)
