"""The term of a regression with group effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayeslin._util.arrays import LARGE_BLOCK_CELLS, Array, name_array, row_slices
from bayeslin._util.formatting import Note
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.formulas.groups import GroupTerm
from bayeslin.inference.joint import JointScores, Request
from bayeslin.inference.posterior import GaussianPosterior, Posterior, SampledPosterior
from bayeslin.inference.predictor import ModelExhibit
from bayeslin.latent.scores import Scoring, mixture_scores, scores_under
from bayeslin.latent.terms.base import Block, Report, Term
from bayeslin.latent.terms.fixed import FixedTerm
from bayeslin.latent.terms.groups import notes
from bayeslin.latent.terms.groups.covariance import GroupCovariance
from bayeslin.latent.terms.groups.effects import GroupedRows, MixtureEffects
from bayeslin.latent.terms.groups.factors import Factor
from bayeslin.latent.terms.groups.mle import BoundedEstimate, Maximum
from bayeslin.latent.terms.with_sds import WithSds
from bayeslin.likelihoods.base import Likelihood


def group_terms(design: Design) -> list[GroupTerm]:
    """The formula's group terms in the model's order, which has the most effects first."""
    return sorted(design.columns.groups, key=lambda g: -len(g.levels) * len(g.term_names))


def factors_in(design: Design, X: Array) -> list[Factor]:
    found = []
    for g in group_terms(design):
        parts = zip(map(frozenset, g.coding.terms), g.coding.widths, strict=True)
        rows = g.codes(X), name_array(g.term_names), g.matrix(X)
        intercept: list[tuple[frozenset[int], int]] = [(frozenset(), 1)] if g.intercept else []
        found.append(Factor(g.name, np.arange(len(g.levels)), *rows, (*intercept, *parts)))
    return found


class _Scorer(NamedTuple):
    """Under draws of w, Λ and u. Of `offset` only the shape counts: (scores, draws)."""

    w: Array
    roots: Array
    u: Array
    offset: Array

    def __call__(self, rows: GroupedRows) -> Array:
        scores = np.tensordot(rows.phi, self.w, (2, 1))
        for places, column in zip(rows.positions.T, self.roots.T, strict=True):
            scores += ((rows.known @ column) * self.u.T[places])[:, None]
        return scores


@dataclass(frozen=True, eq=False)
class WithGroups(WithSds):
    """Draws in full have the effects u after w and θ. A closed form holds them as `components`.

    A level that was not seen leaves the remainder zᵀΣz of a new group.
    """

    covariance: GroupCovariance

    note_on_parameters = notes.ON_PARAMETERS
    on_shift = notes.ON_SHIFT

    @property
    def parts(self) -> list[Any]:
        return [self.covariance, *super().parts]

    @property
    def integrates_remainder(self) -> bool:  # type: ignore[override]
        return self._design_scorer.offset.shape[0] == 1

    def split(self, points: Array) -> tuple[Array, Array, Array]:
        """w, the groups' own θ, and u."""
        w, rest = np.split(points, [self.fixed.size], axis=-1)
        u = points[..., self.size : self.size + self.covariance.effect_count]
        return w, rest[..., : self.covariance.size], u

    # Scores.

    @cached_property
    def _design_scorer(self) -> Any:
        return self.fixed.scorer(np.eye(self.fixed.size))

    def block(self, X: Array) -> Block:
        features, offset, spare = self.fixed.block(X)
        phi = self._design_scorer(features)
        rows = GroupedRows.of(self.covariance, phi, factors_in(self.design, X))
        products = (rows.new[:, :, None] * rows.new[:, None]).reshape(len(X), len(rows.new.T) ** 2)
        spare = np.zeros((len(X), 1)) if spare is None else spare
        return Block(rows, offset, np.hstack([spare, products]))

    def scorer(self, weights: Array) -> Any:
        w, theta, u = self.split(weights)
        shape = len(self._design_scorer.offset), len(w)
        return _Scorer(w, self.covariance.root(theta), u, np.zeros(shape))

    def remainder_scales(self, weights: Array) -> Array:
        roots = self.covariance.root(self.split(weights)[1])
        return np.vstack([np.ones(len(roots)), (roots @ roots.mT).reshape(len(roots), -1).T])

    def closed_form(self, weights: Any) -> MixtureEffects:
        return MixtureEffects(self.covariance, weights.components, weights.skewness)

    def scoring(self, weights: Any) -> Scoring:
        """Under a closed form."""
        effects, cuts = self.closed_form(weights), len(self._design_scorer.offset)

        def of(block: Block) -> Any:
            return mixture_scores(block, [effects.scores(block.features, k) for k in range(cuts)])

        # A middle level's probability rests on two scores together.
        return Scoring(of, cuts * effects.cells_per_row, has_quantiles=cuts == 1)

    def at_mean(self, weights: Any) -> Scoring:
        """A new group's effect is still averaged over."""
        if isinstance(weights, SampledPosterior):
            w, theta, u = self.split(weights.pooled)
            shares, roots = np.full(len(w), 1 / len(w)), self.covariance.root(theta)
        else:
            each = [(c.share, c.w_mean, c.root, c.effects.mean) for c in weights.components]
            shares, w, roots, u = map(np.array, zip(*each, strict=True))
        w, b = shares @ w, shares @ self.covariance.scaled(roots, u)
        cov = np.tensordot(shares, roots @ roots.mT, 1)

        def of(block: Block) -> Any:
            phi, positions, known, new = block.features
            means = (phi @ w).T + np.vecdot(known, b[positions])
            variance = np.vecdot(new @ cov, new)[:, None]
            return mixture_scores(block, [(np.ones(1), mean[:, None], variance) for mean in means])

        return Scoring(of, 1)

    def draws_in_full(self, request: Request) -> Iterator[tuple[Term, Request]]:
        source: Any = request.source
        new = [len(_new_levels(group, request)) for group in group_terms(self.design)]
        width = int((self.covariance.levels + new) @ self.covariance.widths)
        for run in row_slices(len(request.points), width, LARGE_BLOCK_CELLS):
            points = self.allowed(request.points[run])
            if points.shape[1] == self.size:
                w, theta, _ = self.split(points)
                u = self.closed_form(source).draw(w, theta, request.rng, request.spread)
                points = np.hstack([points, u])
            if isinstance(source, Maximum):
                # θ is held. Any draws of its estimate go last, for an average over new groups.
                held = np.tile(source.centre[self.fixed.size :], (len(points), 1))
                points = np.hstack([w, held, u, theta])
            yield self, request._replace(points=points)

    def joint(self, likelihood: Likelihood, request: Request, report: Report) -> JointScores:
        """With a feature for each term of each level. A new level's effects are the prior's."""
        (w, theta, u), covariance = self.split(request.points), self.covariance
        fixed = self.fixed.joint(likelihood, request._replace(points=w), report)
        groups, weights, roots = group_terms(self.design), [fixed.weights], covariance.root(theta)
        new = [_new_levels(group, request) for group in groups]
        for k, (own, block) in enumerate([] if request.population else covariance.factors):
            unseen = request.rng.standard_normal((len(w), len(new[k]), own.shape[1]))
            b = np.hstack([u[:, own], request.spread * unseen])
            b = b @ (covariance.basis @ roots)[:, block, block].mT
            weights.append(b.reshape(len(w), -1).T[:, None].repeat(len(weights[0][0]), axis=1))
        is_held, (i, j) = isinstance(request.source, Maximum), covariance.pairs
        spreads = request.points[:, -covariance.size :] if is_held else covariance.reported(theta)
        sds, correlations = np.split(spreads, [covariance.term_count], axis=1)

        def features(X: Array) -> tuple[Any, Array]:
            Z, averaged = [fixed.features(X)[0]], [group.matrix(X) for group in groups]
            for k, group in enumerate([] if request.population else groups):
                Z.append(_by_level(group, new[k], X))
                # What the delta method takes from a new level's draws is averaged over instead.
                averaged[k] = averaged[k] * (X[:, [group.place]] < 0) * (request.spread < 1)
            terms = np.hstack(averaged)
            spare = self.fixed.block(X).remainder if request.spread < 1 else None
            spare = np.zeros((len(X), 1)) if spare is None else spare
            V = np.hstack([terms**2, terms[:, i] * terms[:, j], spare])
            return sparse.hstack(Z, "csr") if len(Z) > 1 else Z[0], V

        variances = sds**2, 2 * correlations * sds[:, i] * sds[:, j], np.ones(len(sds))
        return replace(
            fixed,
            features=features,
            weights=np.ascontiguousarray(np.vstack(weights)),
            variances=np.column_stack(variances).T,
            points=request.points[:, : self.size],
        )

    # What users are shown.

    def _mapped(self, scale: str, weights: Any) -> Posterior:
        if not isinstance(weights, Maximum):
            return super()._mapped(scale, weights)
        w, spreads = np.split(np.eye(self.size), [self.fixed.size], axis=1)
        found = weights.estimate.mapped(
            lambda points: points @ np.hstack([self.fixed.report(w), spreads]), self.names
        )
        if scale == "reported":
            return BoundedEstimate(found.names, found.centre, found.root, self.covariance)
        # By the delta method.
        centre = self._on_scale(scale, weights.centre)
        log_sds, z = np.split(centre[self.fixed.size :], [self.covariance.term_count])
        # Any smooths' sds follow the correlations. They are held, and have no error to scale.
        slopes = np.concatenate([np.ones(self.fixed.size), np.exp(-log_sds), np.cosh(z) ** 2])
        return GaussianPosterior(self.names, centre, slopes[:, None] * found.root)

    def effects(self, weights: Any, levels: Sequence[float] = ()) -> Array:
        """Each effect's mean, sd and quantiles, in the user's units and laid out as u is."""
        if not isinstance(weights, SampledPosterior):
            return self.closed_form(weights).summary(levels)
        (_, theta, u), covariance = self.split(weights.pooled), self.covariance
        b = covariance.scaled(covariance.basis @ covariance.root(theta), u)
        return np.vstack([b.mean(axis=0), b.std(axis=0), *(np.quantile(b, p, 0) for p in levels)])

    def effect_table(self, weights: Any) -> pd.DataFrame:
        keys = [
            (group.name, level, term)
            for group in group_terms(self.design)
            # A single column's own values, or several joined by colons.
            for level in ([v[0] for v in group.levels] if len(group.by) == 1 else group.level_names)
            for term in group.term_names
        ]
        index = pd.MultiIndex.from_tuples(keys, names=["factor", "level", "term"])
        found = self.effects(weights, [0.025, 0.975])
        return pd.DataFrame(found.T, index, ["mean", "sd", "lower", "upper"])

    def exhibit(self, weights: Any) -> ModelExhibit:
        return notes.exhibit(self.fixed.size, self.covariance, self.effects(weights))

    def notes(self, rows: Rows, mean: Array, likelihood: Likelihood, misshapen: bool) -> list[Note]:
        if not isinstance(self.fixed, FixedTerm):
            return super().notes(rows, mean, likelihood, misshapen)
        return [*notes.on_groups(factors_in(self.design, rows.X), rows, self.size)]


@scores_under.register
def _(maximum: Maximum, term: WithGroups) -> Scoring:
    return term.scoring(maximum)


def _new_levels(group: GroupTerm, request: Request) -> Array:
    """The sorted marks of the request's levels that training lacked."""
    marks = np.concatenate([[], *(X[:, group.place] for X in request.scenarios)])
    return np.unique(marks[marks < 0])


def _by_level(group: GroupTerm, new: Array, X: Array) -> sparse.csr_array:
    """Each row's terms, in the columns of its own level. The `new` levels come last."""
    terms, marks = group.matrix(X), X[:, group.place]
    levels = np.where(marks < 0, len(group.levels) + np.searchsorted(new, marks), marks)
    width = terms.shape[1]
    places = (width * levels.astype(np.intp)[:, None] + np.arange(width)).ravel()
    entries = terms.ravel(), places, width * np.arange(len(X) + 1)
    return sparse.csr_array(entries, (len(X), width * (len(group.levels) + len(new))))
