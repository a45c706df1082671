"""Whether a wide fit can tell new rows apart, or gives them all about the same probabilities.

A fit always separates its own wide rows, so they cannot show this. But under the prior the rows'
scores are a Gaussian process, which predicts each one from the fitted scores of the others, as it
would a new row's.
"""

import numpy as np

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin._util.formatting import Note
from bayeslin.data.products import scores_of
from bayeslin.inference.base import Method
from bayeslin.latent.terms.default_priors import DefaultPrior
from bayeslin.latent.wide.conditional import ConditionalScores
from bayeslin.latent.wide.model import WideRegression

# Predictions are flat if nineteen in twenty are within this share of their average.
_FLAT = 0.2
# Past this sd, in logits, a score's own noise hides what the fit has learned.
_NOISY = 3.0
_FEWEST_ROWS = 10


class BaseRateWarning(UserWarning):
    """A wide regression gives nearly the same probabilities to every new row."""


def note_if_flat(model: WideRegression, mean: Array, method: Method) -> list[Note]:
    """`mean` is the fit's, in the span."""
    # A row's repeats would predict it.
    distinct = np.unique(model.rows.X.round(6), axis=0, return_index=True)[1]
    if len(distinct) < _FEWEST_ROWS:
        return []
    scores, variances = _held_out_scores(model, distinct, mean)
    likelihood = model.likelihood
    average = likelihood.log_closed_form if likelihood.has_closed_form else likelihood.log_integral
    proba = np.exp(average(scores, variances[:, None, None] * np.eye(model.score_count)))
    usual, gaps = proba.mean(axis=0), np.quantile(abs(proba - proba.mean(axis=0)), 0.95, axis=0)
    if (gaps > _FLAT * usual).any():
        return []
    sd = float(np.sqrt(np.median(variances)))
    chose_scale = isinstance(model.full.prior, DefaultPrior) and model.full.prior.by_evidence
    # The mode lies far nearer zero than the mean, which EP finds.
    ep = ", or inference='ep'" * (method.at_mode and len(usual) == 2)
    if sd * likelihood.logits_per_unit > _NOISY and not chose_scale:
        cause = (
            f"Over {model.full.design.width:,} weights the prior gives a new row's score an sd of "
            f"{fmt.significant(sd, 2)}, which {fmt.counted(len(model.rows), 'row')} cannot narrow. "
            f"Use prior='evidence' or a narrower prior{ep}."
        )
    else:
        cause = (
            "Under this prior the columns say little about the class. Use fewer and more telling "
            "columns, or more rows."
        ) + " Or try prior='evidence'." * (not chose_scale)
    text = (
        "This fit will predict about the base rate, or even odds, for every new row: an estimated "
        f"{usual[-1]:.2f} ± {gaps[-1]:.2f} for class {fmt.quoted(model.classes[-1])}. {cause}"
    )
    return [Note(f"Flat predictions from {method.phrase}", text)]


def _held_out_scores(model: WideRegression, rows: Array, mean: Array) -> tuple[Array, Array]:
    """The mean and variance of each of these rows' scores, given the others'."""
    block = model.rows.take(rows)
    features = block.X
    if model.span.prior.standardize and model.full.design.intercept:
        # Centred rows sum to zero, so the others would give each away. New rows do not.
        shared = np.linalg.norm(features) / len(block)
        features = np.column_stack([features, np.full(len(block), shared)])
    given_others = ConditionalScores.of(features)
    return block.add_offset(given_others.means(scores_of(block.X, mean))), given_others.variances
