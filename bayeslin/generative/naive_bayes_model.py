"""Naive Bayes: from features and their families to a generative model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslin._util.arrays import BLOCK_CELLS
from bayeslin._util.messages import listing, warn
from bayeslin.data.batches import warn_of_no_spread
from bayeslin.data.rows import Rows
from bayeslin.data.training import Training
from bayeslin.generative.factors import ClassProbabilities
from bayeslin.generative.families.distributions import Prior, rows_of
from bayeslin.generative.families.sufficient_statistics import Moments, SufficientStatistics
from bayeslin.generative.model import GenerativeModel, Submodel, leave_out, merged, refuse_overflow
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor
from bayeslin.generative.sparse_factor import SparseFactor


def describe(
    training: Training, shares: ClassProbabilities, groups: Sequence[NaiveBayesFactor]
) -> GenerativeModel:
    """The model for these groups of features, less the columns that are constant or empty."""
    rows, pieces, likelihoods, priors = training.rows, [], [], []
    blank_row = np.full(len(training.columns), np.nan)
    for features in groups:
        sums = summarise(features, training)
        kept = features.family.informative(sums)
        if training.more_to_come and isinstance(sums, Moments):
            seen = sums.count.sum(axis=0) > 0
            constant, kept = ~kept & seen, seen
            warn_of_no_spread(
                list(features.column_names[constant & features.family.has_default_prior, 0])
            )
        if features.are_flags and not training.more_to_come:
            # A number that never varies is left out, whether or not it is 0 or 1.
            outcomes: Any = features.family.likelihood(sums)
            kept &= outcomes.counts.reshape(-1, len(kept), 2).any(axis=0).all(axis=1)
        unused = rows_of(features, ~kept)
        leave_out(rows, unused.columns.ravel(), unused.column_names.ravel(), blank_row)
        if not kept.any():
            continue
        given, family, sums = features.family, features.family.adapted(sums, kept), sums.only(kept)
        part = replace(rows_of(features, kept), family=family, fewest_rows=float(sums.count.min()))
        pieces.append(features_piece(part, sums, family.prior_for(sums)))
        columns = listing(part.column_names.ravel())
        likelihoods.append(f"{family.name} for {columns}")
        priors.append(
            f"the default {family.prior_type.__name__} for {columns}"
            if given.has_default_prior
            else f"{given.prior!r} for {columns}"
        )
    return GenerativeModel.of(
        shares,
        pieces,
        rows,
        blank_row,
        f"The features are independent within each class: {'; '.join(likelihoods)}.",
        f"In each class, {'; '.join(priors)}.",
    )


def features_piece(
    part: NaiveBayesFactor, sums: SufficientStatistics | Moments, prior: Prior
) -> Submodel:
    return Submodel(
        part, part.family.likelihood(sums), prior, part.family.log_constant(sums).ravel()
    )


def summarise(features: NaiveBayesFactor, training: Training) -> SufficientStatistics | Moments:
    """The features' sufficient statistics, once their values have been checked."""
    classes, doubts = len(training.classes), set()

    def of_block(block: Rows) -> SufficientStatistics | Moments:
        if features.family.log_h_marks_support:
            # A missing value shows in ln h too, so most blocks need no search for one.
            sums = features.family.summarise(features.cells(block.X), None, block, classes)
            if np.isfinite(sums.log_h).all():
                return sums
        x, present = features.read(block.X)
        doubts.add(features.family.doubt(x))
        return features.family.summarise(x, present, block, classes)

    rows = training.rows
    sums: SufficientStatistics | Moments
    if rows.is_sparse:
        reader = SparseFactor(features)
        reader.check(rows.X, training.positions)
        sums = merged(rows, reader.summarise, 1, max(BLOCK_CELLS, classes * rows.X.shape[1]))
    else:
        is_batch_of_flags = features.are_flags and training.more_to_come
        if is_batch_of_flags and (unseen := features.unseen(rows.X, training.positions)):
            raise ValueError(
                f"{unseen} The earlier rows made it Bernoulli. Start again with its family named, "
                "as in family={column: 'normal'}."
            )
        if features.has_limits and not features.family.log_h_marks_support:
            features.check(rows.X, training.positions)
        sums = merged(rows, of_block, least_rows=16 * classes)
        if features.family.log_h_marks_support and not np.isfinite(sums.log_h).all():
            features.check(rows.X, training.positions)
    for doubt in doubts - {None}:
        columns = listing(features.column_names.ravel())
        warn(f"The {features.family.name} family of {columns} {doubt}")
    by_feature = [array.reshape(*array.shape[:2], -1) for array in vars(sums).values()]
    finite = np.isfinite(np.concatenate(by_feature, axis=-1)).all(axis=(0, 2))
    refuse_overflow(finite, features.column_names)
    return sums
