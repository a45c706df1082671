"""Leave-one-out cross-validation from one fit: by EP's cavities, or PSIS where those may err."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin._util.messages import listing, warn
from bayeslin._util.progress import reporting
from bayeslin.classifiers.outcomes import table_positions
from bayeslin.comparison.experiment import Experiment
from bayeslin.data.columns import TableLike
from bayeslin.inference.chains import effective_size, for_each_parameter
from bayeslin.inference.importance import adapted_proposal, affordable_draws, best_proposal, draw
from bayeslin.inference.leave_one_out import LeavesRowsOut, RowScores, standard_error
from bayeslin.inference.model import Description
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.psis import MAX_PARETO_K, elpd_data, pareto_smoothed

# Under a tail of shape 0.7, the largest of 2,500 weights is some 100 times their mean.
_LARGE_WEIGHT = 10
# The share of elpd's standard error that the cavities' estimated errors may add up to.
_TOLERANCE = 0.1
# About this share of the rows' errors is left in their total.
_UNCANCELLED = 0.25
_MOST_ENTRIES = 10**7


class _Draws(NamedTuple):
    """`log_ratios` is ln p − ln q, which corrects draws that are not from the posterior itself."""

    points: Array
    log_ratios: Array
    relative_ess: float
    doubt: str | None
    from_proposal: bool


@reporting("loo: sampling")
def loo(
    fitted: BaseEstimator,
    X: TableLike,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    random_state: Seed = None,
) -> Any:
    """ArviZ's `ELPDData`: how well the model predicts each row from all the others.

    It describes the true posterior, whatever approximation made the fit. Each row is scored by its
    cavity under EP or, where that is in doubt, by Pareto-smoothed importance sampling. A NUTS fit
    lends its own draws.

    With group effects it leaves out one row, never a whole group: the row is predicted from the
    rest of its own group too. To score new groups, cross-validate with `GroupKFold`.

    Parameters
    ----------
    fitted : estimator
        A fitted regression or Gaussian process, or a pipeline that ends in one.
    X : array-like of shape (n_samples, n_features)
        The rows that it was fitted to. Other data are refused.
    y : array-like of shape (n_samples,), default=None
        Their labels. By default a formula's left side, whose trials are left out one at a time.
    sample_weight : array-like of shape (n_samples,), default=None
        Their weights in the fit. A row of weight w is w rows, left out one at a time, with an entry
        of `elpd_i` each. Weights that are not whole have no such entries, so `elpd_i` is None and
        ArviZ's `compare` refuses. Each row's total is then the coordinate `elpd` of `pareto_k`.
    random_state : int, Generator or None, default=None
        The seed of any new draws.

    Returns
    -------
    ELPDData
        `elpd` is the sum of the rows' held-out log probabilities, `se` its standard error and `p`
        the effective number of parameters. `elpd_i` and `pareto_k` are by row, with a k̂ of 0
        where no draws were needed. `warning` says whether the estimate is in doubt.

    Examples
    --------
    >>> import bayeslin as bl
    >>> X, y = bl.datasets.load("wdbc")
    >>> X = X[["mean radius"]]
    >>> result = bl.loo(bl.LogisticRegression().fit(X, y), X, y, random_state=0)
    >>> round(result.elpd), round(result.p)
    (-167, 2)
    """
    rng = generator(random_state)
    experiment, fit = Experiment.behind(fitted, X, y, sample_weight, "loo")
    model, training = experiment.description, experiment.training
    if fit.method.is_point:
        raise ValueError(
            f"loo averages over a posterior, and inference={fit.method.name!r} gives a "
            "point. Refit with inference='laplace', or use cross-validation."
        )
    is_chain, weights = isinstance(fit.predictor.posterior, SampledPosterior), model.rows.weights
    scores = None if is_chain else model.scores_by_cavities(fit.predictor)
    obstacle, shapes = model.obstacle_to_density(), np.zeros(len(weights))
    if scores is None and obstacle and not is_chain:
        raise ValueError(f"Without chains, loo needs {obstacle}. Refit with inference='nuts'.")
    held_out, in_sample = np.zeros((2, len(weights))) if scores is None else scores[:2]
    doubted = np.ones(len(weights), dtype=bool) if scores is None else _doubted(scores, weights)
    count, doubt, good_k = 0, None, MAX_PARETO_K
    if scores is not None and obstacle:
        if weights @ scores.doubt > _TOLERANCE * standard_error(held_out, weights) / _UNCANCELLED:
            doubt = "its groups hold too few rows for EP to be sure. Refit with inference='nuts'"
    elif doubted.any():
        draws = (
            _own_draws(fit.predictor.working_draws, fit.converged)
            if is_chain
            else _new_draws(model, rng)
        )
        count, doubt = len(draws.points), draws.doubt
        good_k = min(1 - 1 / np.log10(count), MAX_PARETO_K)
        *sampled, shapes[doubted] = _pointwise(model, weights, draws, doubted)
        # Where the draws fail, a cavity is the better guess.
        better = (scores is None) | ((shapes[doubted] <= good_k) & (doubt is None))
        for own, found in zip((held_out, in_sample), sampled, strict=True):
            own[doubted] = np.where(better, found, own[doubted])

    positions = table_positions(fitted, training)
    names = training.row_names if isinstance(training.X, pd.DataFrame) else positions
    doubtful = pd.unique(names[shapes > good_k])
    if doubtful.size:
        warn(
            f"Some rows move the posterior too much to be left out by reweighting (k̂ over "
            f"{good_k:.2f}), so elpd may be too high. Their labels, or positions from 0: "
            f"{listing(doubtful)}. "
            "Refit without each, or use cross-validation."
        )
    if model.design.columns.groups:
        warn(
            "loo leaves out one row, never a whole group, so it scores predictions for known "
            "groups. To score new groups, cross-validate with GroupKFold."
        )
    if doubt:
        warn(f"This leave-one-out estimate is unreliable: {doubt}.")
    # ArviZ's compare takes each entry for one row.
    has_entries = (weights == weights.round()).all() and weights.sum() <= max(
        _MOST_ENTRIES, len(weights)
    )
    entries = np.repeat(np.arange(len(weights)), weights.astype(int) if has_entries else 1)
    result = elpd_data(
        positions[entries],
        pointwise={"elpd_i": held_out[entries], "pareto_k": shapes[entries]},
        elpd=float(weights @ held_out),
        se=standard_error(held_out, weights),
        p=float(weights @ (in_sample - held_out)),
        n_samples=count,
        n_data_points=len(entries),
        warning=bool(doubtful.size or doubt),
        good_k=float(good_k),
        approx_posterior=not is_chain,
    )
    if not has_entries:
        warn(
            f"These weights are not whole numbers that add up to at most {_MOST_ENTRIES:,}, so "
            "there is no entry for each row that they count, and ArviZ's compare cannot take this "
            "result. elpd, se and p hold. Each row's total is in pareto_k['elpd']."
        )
        result.pareto_k.coords["elpd"], result.elpd_i = ("row", weights * held_out), None
    return result


def _doubted(scores: RowScores, weights: Array) -> Array:
    """The rows to sample: none if the cavities' errors are tolerable, or else the worst rows."""
    allowed = _TOLERANCE * standard_error(scores.held_out, weights)
    order = np.argsort(scores.doubt)
    totals = np.cumsum((weights * scores.doubt)[order])
    least = scores.doubt[order[np.argmax(totals > allowed / 4)]]
    # Copies of a row go together, whatever their rounding.
    return (totals[-1] > allowed) & (scores.doubt > 0.999 * least)


def _own_draws(chains: SampledPosterior, trusted: bool) -> _Draws:
    points = chains.pooled
    ess = for_each_parameter(effective_size, chains.draws).mean()
    doubt = None if trusted else "the fit's chains failed their diagnostics"
    return _Draws(points, np.zeros(len(points)), float(ess / len(points)), doubt, False)


def _new_draws(model: Description, rng: np.random.Generator) -> _Draws:
    initial = model.initial_proposal()
    count = affordable_draws(model, 1e7, 2500, 16_000)
    proposal = best_proposal(model, adapted_proposal(model, initial, rng), rng)
    weighted = draw(model, proposal, count, rng)
    doubt = None
    if reason := initial.doubt:
        doubt = f"{reason}. Refit with inference='nuts'"
    elif not _tail_shape(weighted.log_ratios, weighted.pareto_k) <= MAX_PARETO_K:
        doubt = "the posterior is too far from Gaussian. Refit with inference='nuts'"
    return _Draws(weighted.points, weighted.log_ratios, 1.0, doubt, True)


def _tail_shape(log_ratios: Array, pareto_k: float) -> float:
    """k̂ for draws from the proposal, whose heavy tails keep the ratios bounded.

    PSIS fits the excesses over a cutoff, whatever their size. Where nearly all ratios are alike,
    a few that are thrice the rest then pass for a heavy tail. If no weight is large, Hill's
    estimate of the same shape serves, since it measures each ratio as a multiple of the cutoff.
    """
    count = len(log_ratios)
    if pareto_k <= MAX_PARETO_K or not count * softmax(log_ratios).max() < _LARGE_WEIGHT:
        return pareto_k
    tail = np.sort(log_ratios)[-int(3 * np.sqrt(count)) - 1 :]
    return float(tail[1:].mean() - tail[0])


def _pointwise(model: LeavesRowsOut, weights: Array, draws: _Draws, wanted: Array) -> Array:
    """Each `wanted` row's ln p(t | other rows), its ln p(t | all rows), and its k̂.

    Rows go in blocks, since a table of every row under every draw can take gigabytes.
    """
    whole = pareto_smoothed(draws.log_ratios)[0]
    found = []
    terms = chain.from_iterable(model.log_likelihood_by_row(draws.points))
    integrated = model.log_likelihood_given_others(draws.points)
    # Dividing by a row's likelihood leaves it out. A fraction of a row goes whole.
    for plain, part, is_wanted in zip(terms, np.minimum(weights, 1.0), wanted, strict=True):
        term = next(integrated) if integrated else plain
        if not is_wanted:
            continue
        log_ratios = draws.log_ratios - part * term
        without, shape = pareto_smoothed(log_ratios, draws.relative_ess)
        shape = _tail_shape(log_ratios, shape) if draws.from_proposal else shape
        found.append((*logsumexp([without + term, whole + plain], axis=1), shape))
    return np.transpose(found)
