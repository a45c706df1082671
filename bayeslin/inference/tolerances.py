"""How far from the true posterior a fit may be, unless the user says otherwise."""

import numpy as np

from bayeslin._util.arrays import Array

# A mean, and the end of a central 95% interval, in posterior sds.
SHIFT = INTERVAL = 0.25
# An sd, as a share of the true one.
SD_RATIO = 0.15
PROBABILITY = 0.02
# A rare class's probability may be off by this share of itself.
RARE_CLASS_SHARE = 0.2
# The share of rows that may change class.
FLIPPED = 0.01


def shares_of(totals: Array) -> Array:
    """Each class's share of the weight. One with no rows counts as a row, so that no limit is 0."""
    return np.where(totals > 0, totals, min(1.0, totals[totals > 0].min())) / totals.sum()


def probability_limits(proba: Array, class_shares: Array, most: float = PROBABILITY) -> Array:
    """The tolerance of each probability, (rows, classes). It is tighter for a rare class."""
    return np.minimum(most, RARE_CLASS_SHARE * np.maximum(proba, class_shares))


def in_words(share: float) -> str:
    """A gap, given in units of its tolerance."""
    return f"{share:.0%} of the tolerance" if share < 1.5 else f"{share:.1f} times the tolerance"
