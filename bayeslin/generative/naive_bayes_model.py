"""Naive Bayes: from features and their families to a generative model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing, warn
from bayeslin.data.batches import warn_of_no_spread
from bayeslin.data.rows import Rows
from bayeslin.data.training import Training
from bayeslin.generative.factors import ClassProbabilities
from bayeslin.generative.families.distributions import rows_of
from bayeslin.generative.families.sufficient_statistics import (
    Moments,
    SufficientStatistics,
    summarise_sparse,
)
from bayeslin.generative.model import (
    GenerativeModel,
    Submodel,
    joint_model,
    refuse_overflow,
    total_by_blocks,
)
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor

Sums = SufficientStatistics | Moments


def describe(
    training: Training, shares: ClassProbabilities, groups: Sequence[NaiveBayesFactor]
) -> GenerativeModel:
    """The model for these groups of features, less the columns that are constant or empty."""
    submodels, likelihoods, priors = [], [], []
    for features in groups:
        sums = summarise(features, training)
        if not (kept := _informative(features, sums, training.more_to_come)).any():
            continue
        given, family, sums = features.family, features.family.adapted(sums, kept), sums.only(kept)
        part = replace(rows_of(features, kept), family=family, fewest_rows=float(sums.count.min()))
        submodels.append(Submodel.of(part, sums, family.prior_for(sums)))
        columns, default = listing(part.column_names.ravel()), family.prior_type.__name__
        likelihoods.append(f"{family.name} for {columns}")
        prior = f"the default {default}" if given.has_default_prior else repr(given.prior)
        priors.append(f"{prior} for {columns}")
    likelihood = f"The features are independent within each class: {'; '.join(likelihoods)}."
    prior = f"In each class, {'; '.join(priors)}."
    return joint_model(training, shares, submodels, likelihood, prior)


def _informative(features: NaiveBayesFactor, sums: Any, more_to_come: bool) -> Array:
    """A mask of the features to keep. One that is constant stays if later batches may vary it."""
    varies = features.family.informative(sums)
    if more_to_come and isinstance(sums, Moments):
        seen = sums.count.sum(axis=0) > 0
        if features.family.has_default_prior:
            warn_of_no_spread(list(features.column_names[seen & ~varies, 0]))
        return seen
    if features.are_flags and not more_to_come:
        # A number that never varies is left out, whether or not it is 0 or 1.
        outcomes: Any = features.family.likelihood(sums)
        return outcomes.counts.reshape(-1, len(varies), 2).any(axis=0).all(axis=1)
    return varies


def summarise(features: NaiveBayesFactor, training: Training) -> Sums:
    """The features' sufficient statistics, once their values have been checked."""
    rows, family, classes = training.rows, features.family, len(training.classes)
    warnings = set()

    def of_sparse(block: Rows) -> Sums:
        return summarise_sparse(features.cells(block.X), features.columns.shape[1], block, classes)

    def of_unchecked(block: Rows) -> Sums:
        return family.summarise(features.cells(block.X), None, block, classes)

    def of_dense(block: Rows) -> Sums:
        x, present = features.read(block.X)
        warnings.add(family.warning(x))
        return family.summarise(x, present, block, classes)

    if family.log_h_marks_support and not rows.is_sparse:
        # A missing value shows in ln h too, so clean data take one pass.
        sums = total_by_blocks(rows, of_unchecked, 16 * classes)
        if np.isfinite(sums.log_h).all():
            return sums
    is_batch_of_flags = features.are_flags and training.more_to_come
    if is_batch_of_flags and (unseen := features.unseen(rows.X, training.positions)):
        raise ValueError(
            f"{unseen} The earlier rows made it Bernoulli. Start again with its family named, "
            "as in family={column: 'normal'}."
        )
    # Dask's rows cannot be indexed. They reach only the normal family, which takes any number.
    if rows.is_array or rows.is_sparse:
        features.check(rows.X, training.positions)
    if rows.is_sparse:
        sums = total_by_blocks(rows, of_sparse, 1, classes * rows.X.shape[1])
    else:
        sums = total_by_blocks(rows, of_dense, 16 * classes)
    for warning in warnings - {None}:
        warn(f"The {family.name} family of {listing(features.column_names.flat)} {warning}")
    refuse_overflow(
        np.isfinite(np.dstack([*vars(sums).values()])).all((0, 2)), features.column_names
    )
    return sums
