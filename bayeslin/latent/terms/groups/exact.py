"""The true posterior at many points at once, for importance sampling. One factor, one term."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import logsumexp, softmax

from bayeslin._util.arrays import Array, generator, row_slices
from bayeslin._util.progress import advance
from bayeslin.inference.newton import bracketed_root
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.latent.predictor import BATCHES
from bayeslin.latent.terms.groups.marginal import NODE_COUNTS, hermite_rule
from bayeslin.latent.terms.groups.model import MixedModel

# In sds: how near the nodes are centred on each mode.
_TOLERANCE = 0.03
# Fewer nodes serve the density where they move its log by less than this.
_FEWER_NODES, _CLOSE = (5, 9, 15), 0.003
# More are needed where they move it by more than this, as at a large sd.
_CLOSE_IN_TAIL = 0.1
# The effects are drawn on a grid of this spacing and reach, in Laplace sds.
_SPACING, _REACH = 0.5, 8.0
# The prior leaves no mass past this log sd, and exponentials would soon overflow.
_LARGEST_LOG_SD = 7.0


class ExactDensity:
    """Groups with the same rows have the same integral, so each kind is integrated once."""

    def __init__(self, model: MixedModel, nodes: int) -> None:
        (factor,), (self._kinds, of_rows, _) = model.groupings, model.kinds
        firsts = np.unique(self._kinds, return_index=True)[1]
        kept = np.isin(factor.codes, firsts)
        few = replace(factor.take(kept), levels=firsts, codes=self._kinds[factor.codes[kept]])
        self._model = model.on(kept, few)
        # For each row, the place of a kept row of its kind.
        self._stand_ins = np.unique(of_rows[kept], return_index=True)[1][of_rows]
        self._x, self._log_weights = hermite_rule(nodes)

    @property
    def cost(self) -> int:
        """The evaluations of a row's likelihood that a point takes."""
        return len(self._model.labels) * len(self._x)

    @classmethod
    def quickest(cls, model: MixedModel, nodes: int, trials: Array) -> Self:
        """With the fewest nodes that give the density at these points. `nodes` suit the mode."""
        exact = (full := cls(model, nodes)).log_densities(trials)
        for finer in (cls(model, count) for count in NODE_COUNTS if count > nodes):
            if abs((found := finer.log_densities(trials)) - exact).max() < _CLOSE_IN_TAIL:
                break
            full, exact = finer, found
        fewer = (cls(model, count) for count in _FEWER_NODES)
        return next((d for d in fewer if abs(d.log_densities(trials) - exact).max() < _CLOSE), full)

    def log_densities(self, points: Array) -> Array:
        """ln p(t, w, θ) at each row of `points`."""
        model, repeats = self._model, np.bincount(self._kinds)
        total = np.empty(len(points))
        for run in self._runs(points):
            _, log_terms, _ = self._on_nodes(points[run], self._x)
            total[run] = repeats @ logsumexp(log_terms + self._log_weights, axis=-1)
        w, log_sd = points[:, :-1], np.minimum(points[:, -1:], 10 * _LARGEST_LOG_SD)
        total += model.covariance.log_prior(log_sd)
        return total + model.prior.log_densities(w)

    def log_likelihood_by_row(self, points: Array, count: int, left_out: bool) -> Iterator[Array]:
        """ln p(tᵢ | its group's rows, w, θ) of the first `count` rows, run by run.

        Where each is `left_out`, its group's integrand is divided by the row's likelihood.
        """
        model, places = self._model, self._stand_ins[:count]
        codes, part = model.groupings[0].codes, model.weights[:, None, None].clip(max=left_out)
        found = np.empty((len(codes), len(points)))
        for run in self._runs(points):
            _, log_terms, rows = self._on_nodes(points[run], self._x)
            without = (log_terms + self._log_weights)[codes] - part * rows
            found[:, run] = logsumexp(without + rows, axis=-1) - logsumexp(without, axis=-1)
        return (found[places[rows]] for rows in row_slices(len(places), len(points)))

    def draw_effects(self, points: Array, rng: np.random.Generator) -> Array:
        """A draw of u given each point, by inverting its distribution on a randomly shifted grid.

        Within a batch each group's quantiles are stratified, which removes most of their noise.
        """
        count = len(points) // BATCHES
        strata = np.broadcast_to(np.arange(count), (len(self._kinds), BATCHES, count))
        levels = (rng.permuted(strata, axis=-1) + rng.random(strata.shape)) / count
        levels = levels.reshape(len(self._kinds), -1)
        grid, u = np.arange(-_REACH, _REACH, _SPACING), np.empty(levels.shape)
        for run in self._runs(points, len(self._kinds) * len(grid)):
            x = grid + _SPACING * rng.random((run.stop - run.start, 1))
            nodes, log_terms, _ = self._on_nodes(points[run], x)
            below = softmax(log_terms, axis=-1).cumsum(axis=-1)[self._kinds, :, :-1]
            chosen = (below < levels[:, run, None]).sum(axis=-1)
            u[:, run] = nodes[self._kinds[:, None], np.arange(len(x)), chosen]
        return u.T

    def with_effects(self, points: Array) -> SampledPosterior:
        """Resampled draws are as one chain, in which repeats are adjacent."""
        draws = np.hstack([points, self.draw_effects(points, generator(0))])
        return SampledPosterior(np.arange(draws.shape[1]), draws[None])

    def _runs(self, points: Array, least_cost: int = 1) -> Iterator[slice]:
        for run in row_slices(len(points), max(self.cost, least_cost)):
            advance(run.start, len(points))
            yield run
        advance(len(points), len(points))

    def _on_nodes(self, points: Array, x: Array) -> tuple[Array, Array, Array]:
        """u = û + s x and ln(s p(t | u) e^(−u²/2)) by (group, point, node), and the rows' terms."""
        model, codes = self._model, self._model.groupings[0].codes
        fixed = model.scores(points[:, : model.width])
        v = model.terms * np.exp(np.minimum(points[:, model.width], _LARGEST_LOG_SD))
        mode, sd = self._modes(fixed, v)
        u = mode[..., None] + sd[..., None] * x
        own, *others = fixed[..., None]
        labels = model.labels[:, None, None]
        rows = model.likelihood.log_p(own + v[..., None] * u[codes], *others, labels)
        totals = model.membership @ (model.weights[:, None] * rows.reshape(len(rows), -1))
        return u, totals.reshape(u.shape) - u**2 / 2 + np.log(sd)[..., None], rows

    def _modes(self, fixed: Array, v: Array) -> tuple[Array, Array]:
        """û and s, roughly, for each group at each point."""
        model, codes = self._model, self._model.groupings[0].codes
        precision = np.ones((model.effect_count, v.shape[1]))

        def step_at(u: Array) -> Array:
            _, slope, curvature = model.row_terms(fixed, v * u[codes])
            gradient = model.membership @ (v * slope[0]) - u
            precision[:] = model.membership @ (v * v * curvature[0, 0]) + 1
            return gradient / precision * (gradient**2 > _TOLERANCE**2 * precision)

        return bracketed_root(step_at, 0 * precision, -40, 40), precision**-0.5
