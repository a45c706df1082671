"""The posterior predictive check: the training labels against labels simulated from the model."""

import numpy as np
from matplotlib.figure import Figure

from bayeslin._util.arrays import Array
from bayeslin.comparison.findings import Findings
from bayeslin.data.columns import take_rows
from bayeslin.report.figures.arviz_axes import draw_predictive_intervals
from bayeslin.report.figures.layout import blank
from bayeslin.report.style import INK, styled

_REPLICATIONS = 400
_MOST_CELLS = 2_000_000
_GROUPS = 10


def replicate(
    proba: Array, labels: Array, weights: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """By group of rows: the mean forecast, the observed share, and a share for each draw.

    `proba` is (rows, classes, draws). Past two classes, the event is the row's likeliest class.
    """
    chosen = np.ones_like(labels) if proba.shape[1] == 2 else proba.mean(axis=2).argmax(axis=1)
    p = proba[np.arange(len(labels)), chosen].clip(0, 1)
    forecast, count = p.mean(axis=1), int(np.clip(weights.sum() // 8, 2, _GROUPS))
    levels = np.arange(1, count) / count
    edges = np.quantile(forecast, levels, weights=weights, method="inverted_cdf")
    # As totals of weight. Like rows share a group, whatever their last digits.
    ends = np.unique([0, *((forecast <= edges[:, None] * (1 + 1e-9)) @ weights), weights.sum()])
    ends = ends[np.diff(ends, prepend=-np.inf) > 1e-9 * weights.sum()]

    def shares(ranked_by: Array, values: Array) -> Array:
        """Each group's mean. Rows that tie across two groups are shared between them."""
        ranks = np.unique(ranked_by.round(12), return_inverse=True)[1]
        below, sums = (
            np.append(0, np.bincount(ranks, v).cumsum()) for v in (weights, weights * values)
        )
        return np.diff(np.interp(ends, below, sums)) / np.diff(ends)

    # Each draw ranks the rows anew. Their mean forecast has seen their own labels, so with an
    # effect for each small group, ranking by it would set the observed shares apart by itself.
    trials = np.ceil(weights).astype(int)[:, None]
    simulated = rng.binomial(trials, p) / trials
    return (
        np.mean([shares(draw, draw) for draw in p.T], axis=0),
        np.mean([shares(draw, labels == chosen) for draw in p.T], axis=0),
        np.transpose([shares(*pair) for pair in zip(p.T, simulated.T, strict=True)]),
    )


def some_trials(weights: Array, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The places and weights of all the rows or, if there are too many, of `most` single trials.

    Taking whole rows would part a setting's successes from its failures, and show a misfit.
    """
    if len(weights) <= most:
        return np.arange(len(weights)), weights
    trials = np.ceil(weights).astype(int)
    drawn = rng.choice(trials.sum(), most, replace=False)
    rows, counts = np.unique(np.searchsorted(trials.cumsum(), drawn, "right"), return_counts=True)
    return rows, counts * (weights / trials)[rows]


@styled()
def predictive_check(findings: Findings) -> Figure:
    sample, classes = findings.features.training, findings.rows.classes
    rng = np.random.default_rng(findings.seed)
    most = max(_MOST_CELLS // (_REPLICATIONS * len(classes)), 100)
    rows, weights = some_trials(sample.weights, most, rng)
    X = findings.features.read(take_rows(sample.X, rows))
    proba = np.exp(findings.reference.predictor.sample_log_proba(X, _REPLICATIONS, rng))
    forecast, observed, simulated = replicate(proba, sample.codes(classes)[rows], weights, rng)
    figure = blank(4.4)
    ax = figure.subplots()
    draw_predictive_intervals(ax, simulated.T, observed, "#0072b2", INK)
    ax.set_xticks(range(len(forecast)), [f"{p:.2g}" for p in forecast], rotation=45, ha="right")
    ax.set(xlabel="each group's mean forecast", ylabel="share of its rows")
    return figure
