"""What a report says and shows about the groups."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.data.rows import Rows
from bayeslin.inference.predictor import Estimates, ModelExhibit, note_on_size
from bayeslin.latent.terms.groups.covariance import LKJ_SHAPE, GroupCovariance
from bayeslin.latent.terms.groups.factors import Factor

# Laplace's method needs about this many binary rows for each of a group's effects.
ENOUGH_ROWS = 10
# It also fails where this share of the groups have one outcome, however large they are.
MANY_UNIFORM = 0.2
FEW_GROUPS = 8

ON_PARAMETERS = (
    "The sds and correlations of the group effects follow the coefficients. Tables give their "
    "means and sds as they are, but every shift and ratio is measured on the log of an sd and on "
    "Fisher's z of a correlation."
)
ON_SHIFT = (
    "{name!r} is an estimated {sds:.1f} sds from the posterior's mean. Laplace's method is biased "
    "where groups have few binary rows or only one outcome. Use inference='quadrature'."
)


def on_groups(factors: Sequence[Factor], rows: Rows, size: int) -> Iterator[Note]:
    for factor in factors:
        name, levels = fmt.quoted(factor.name), len(factor.levels)
        successes = np.bincount(factor.codes, rows.weights * rows.labels)
        failures = np.bincount(factor.codes, rows.weights * (1 - rows.labels))
        typical = float(np.median(successes + failures))
        uniform = int(np.sum(successes * failures == 0))
        is_small = typical < ENOUGH_ROWS * factor.width
        if is_small or uniform > MANY_UNIFORM * levels:
            yield Note(
                "Few binary rows per group" if is_small else "Groups with one outcome",
                f"The median level of {name} has {fmt.counted(typical, 'binary row')}, and "
                f"{uniform:,} of its {levels:,} groups have only one outcome. Such a group's "
                "effect has a lopsided posterior, which Laplace's method takes for a Gaussian. "
                "Every group errs the same way, so more groups do not cure it.",
            )
        if levels < FEW_GROUPS:
            yield Note(
                "Few groups",
                f"The factor {name} has only {levels} levels. They say little about its sd, "
                "which leans on its prior and gives the coefficients long tails.",
            )
    yield from note_on_size(rows, size)


def statement(factors: Sequence[Factor], covariance: GroupCovariance) -> str:
    each = "; ".join(
        f"{', '.join(factor.term_names)} by {factor.name} ({len(factor.levels):,} levels)"
        for factor in factors
    )
    is_centred = np.triu(covariance.basis, 1).any()
    return (
        f"Gaussian with mean zero, added to the score: {each}. Each sd is half-normal with scale "
        f"{covariance.sd_scale:.4g}, a slope's per sd of its column"
        + (" and an intercept's at the slopes' means" if is_centred else "")
        + (f", and correlations are LKJ({LKJ_SHAPE:g})" if covariance.pairs[0].size else "")
    )


def exhibit(first: int, covariance: GroupCovariance, moments: Array) -> ModelExhibit:
    """θ begins at the place `first`. `moments` holds the mean and the sd of every effect."""
    by_term = [places for own, _ in covariance.factors for places in own.T]
    # "sd(district, urban)" is the sd of the effects "district, urban".
    labels = [name[3:-1] for name in covariance.names[: covariance.term_count]]
    return ModelExhibit(
        title="Group effects",
        parameters=first + np.arange(covariance.size),
        on_parameters="How much the groups differ, on the scale of the score.",
        estimates=[
            Estimates(label, *moments[:, places])
            for label, places in zip(labels, by_term, strict=True)
        ],
        on_estimates="Each marker is one group's effect.",
    )
