"""Ordinal regression, as every inference method sees it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import chdtrc, logit

from bayeslin._util.arrays import BLOCK_CELLS, Array
from bayeslin._util.formatting import joined, quoted, significant
from bayeslin._util.spellings import level_name
from bayeslin.data.products import gram_with_one, sums_with_one
from bayeslin.data.rows import Rows
from bayeslin.inference.importance import ProposalInCoordinates
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.leave_one_out import RowScores
from bayeslin.inference.newton import Expansion
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.predictor import Predictor
from bayeslin.latent.focus import focused
from bayeslin.latent.model import Regression
from bayeslin.latent.ordinal.term import (
    CutPoints,
    CutStandardiser,
    gap_scale,
    log_gap_prior,
    places,
)
from bayeslin.latent.sites import LinearScores
from bayeslin.latent.solvers.blocked import Quadratic
from bayeslin.latent.terms.fixed import FixedTerm
from bayeslin.latent.terms.groups.model import MixedModel
from bayeslin.latent.terms.smooth.penalty import smooth_places
from bayeslin.likelihoods.cumulative import Cumulative
from bayeslin.likelihoods.interval import PRIOR, Interval

# The chance, over all the columns together, of doubting a slope that does serve every cut.
_FALSE_ALARMS = 0.05


class LogGaps(NamedTuple):
    """For NUTS: `centre` + `root` z is the weights, and then the logs of so many `gaps`."""

    names: Array
    centre: Array
    root: Array
    gaps: int

    def posterior(self, z: Array, stats: Mapping[str, Array]) -> SampledPosterior:
        own, logs = np.split(self.centre + z @ self.root.T, [len(self.names) - self.gaps], axis=-1)
        return SampledPosterior(self.names, np.append(own, np.exp(logs), axis=-1), stats)


@dataclass(frozen=True, eq=False)
class Ordinal(Regression):
    """`prior` is on the weights. That of each gap δ between two cuts is a Gaussian times δ.

    The factor δ counts for as much as one more row at each middle level.
    """

    likelihood: Cumulative

    twin = "bayeslin.latent.ordinal.twin"
    # The shortcuts for a Gaussian prior do not apply.
    gaussian_prior = None

    @property
    def gaps(self) -> int:
        return len(self.classes) - 2

    @property
    def gap_scale(self) -> float:
        return gap_scale(self.likelihood)

    @property
    def size(self) -> int:
        return self.design.width + self.gaps

    @property
    def row_scores(self) -> int:
        return self.gaps + 1

    @property
    def cost_per_point(self) -> float:
        return (6 + self.gaps) * super().cost_per_point

    @cached_property
    def binary(self) -> Regression:
        """A two-class model with the same weights and prior. Its labels mean nothing."""
        return Regression(
            self.likelihood.link, self.prior, self.design, self.classes[:2], self.rows
        )

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.likelihood.ranks)

    @property
    def term(self) -> CutPoints:
        levels = map(level_name, self.classes[self._order].tolist())
        return CutPoints(FixedTerm(self.design), tuple(map("|".join, pairwise(levels))))

    @cached_property
    def standardiser(self) -> CutStandardiser:
        own = self.design.standardiser
        return CutStandardiser(True, own.origin, own.rest, own.scale, self.gaps)

    def phi(self, rows: Rows) -> Array:
        """As (rows, cuts, coordinates)."""
        own = np.repeat(self.design.matrix(rows.X)[:, None], self.row_scores, axis=1)
        return np.dstack([own, np.tile(-places(self.gaps), (len(rows), 1, 1))])

    def start(self) -> Array:
        """The cuts that give each level its share of the rows."""
        totals = self.rows.class_totals(len(self.classes))[self._order] + 0.5
        cuts = logit(totals.cumsum()[:-1] / totals.sum()) / self.likelihood.logits_per_unit
        weights = self.binary.start()
        weights[0] -= cuts.mean()
        return np.append(weights, np.diff(cuts))

    def expand_likelihood(self, point: Array) -> Expansion:
        """The slopes are shared, so one Gram matrix serves every pair of cuts."""
        likelihood, scorer = self.likelihood, self.standardiser.scorer(point)

        def sums(block: Rows, u: Array) -> tuple:
            value, slope, bend = likelihood.expand(block.add_offset(scorer(u)), block.labels)
            w = block.weights
            by_cut = w * np.einsum("njk->jn", bend)
            gram, cross = gram_with_one(u, by_cut.sum(axis=0).clip(min=0)), sums_with_one(u, by_cut)
            return w @ value, sums_with_one(u, w * slope.T), gram, cross, np.tensordot(w, bend, 1)

        value, gradient, gram, cross, cuts = self.total(sums, self.row_scores**2, cells=BLOCK_CELLS)
        along, standardiser = -places(self.gaps), self.design.standardiser
        cross = along.T @ standardiser.on_design(cross)
        precision = np.block([[standardiser.gram(gram), cross.T], [cross, along.T @ cuts @ along]])
        return Expansion(value, self.standardiser.on_design(gradient), precision)

    def log_prior(self, points: Array) -> Array:
        if self.prior is None:
            return super().log_prior(points)
        own, gaps = np.split(points, [self.design.width], axis=-1)
        return self.binary.log_prior(own) + log_gap_prior(gaps, self.likelihood)

    def expand_prior(self, point: Array) -> Expansion:
        if self.prior is None:
            return Expansion(0.0, np.zeros(self.size), np.zeros((self.size, self.size)))
        own, gaps = np.split(point, [self.design.width])
        _, gradient, precision = self.binary.expand_prior(own)
        return Expansion(
            float(self.log_prior(point)),
            np.append(gradient, 1 / gaps - gaps / self.gap_scale**2),
            linalg.block_diag(precision, np.diag(gaps**-2 + self.gap_scale**-2)),
        )

    def prior_third_order(self, point: Array, root: Array) -> Array:
        width = self.design.width
        return np.append(np.zeros(width), 2 * np.vecdot(root, root)[width:] / point[width:] ** 3)

    def latent_gaussian(self, every_row: bool = True) -> LinearScores:
        return focused(self, True) if every_row else self._focused

    def prior_rows(self) -> list[Rows]:
        """One for each gap's factor δ, which no column moves."""
        copies = self.rows.take(np.zeros(self.gaps, dtype=np.intp))
        labels = self._order[1:-1] - len(self.classes)
        return [replace(copies, labels=labels, weights=np.ones(self.gaps))]

    def log_likelihood_by_row(self, points: Array) -> Iterator[Array]:
        """A point whose cuts cross has no weight, so any finite value serves."""
        return (np.nan_to_num(terms, neginf=0.0) for terms in super().log_likelihood_by_row(points))

    def scores_by_cavities(self, fit: Predictor) -> RowScores | None:
        found = super().scores_by_cavities(fit)
        return found and RowScores(*(values[: len(self.rows)] for values in found))

    def own_coordinates(self, whiten: bool) -> LogGaps:
        q, width = gaussian_at(self.quick_mode(), self.names)[0], self.design.width
        own, gaps = np.split(q.centre, [width])
        root = q.root / np.append(np.ones(width), gaps)[:, None] if whiten else np.eye(self.size)
        return LogGaps(self.names, np.append(own, np.log(gaps)), root, self.gaps)

    def other_proposals(self) -> list[ProposalInCoordinates]:
        """A rare level's gap is like a gamma variable, whose cube root is nearly Gaussian."""
        logs, width = self.own_coordinates(True), self.design.width
        constant = np.linalg.slogdet(logs.root)[1] + logs.centre[width:].sum()

        def points(z: Array) -> tuple[Array, Array]:
            own, moves = np.hsplit(z @ logs.root.T, [width])
            roots = 1 + moves / 3
            found = np.hstack([logs.centre[:width] + own, np.exp(logs.centre[width:]) * roots**3])
            return found, constant + np.log(roots**2).sum(axis=1)

        return [ProposalInCoordinates(self, points)]

    def with_gaps(self, plain: MixedModel) -> MixedModel:
        """From the groups' model for `binary`. The effects move the first of `Interval`'s scores.

        The gaps follow the weights. Each one's prior is a Gaussian, and a row for its factor δ.
        """
        count, gaps, added = len(plain.labels), self.gaps, (0, self.gaps)
        mixes, kinds = self.likelihood.intervals(plain.labels)
        phi = np.pad(plain.phi, [(0, 1), added, added])
        phi[:, :count, plain.width :] = -mixes.swapaxes(0, 1) @ places(gaps)
        # With the constant that makes a Gaussian times δ a density.
        phi[1, count:, plain.width :] = np.sqrt(2 * np.pi) / self.gap_scale * np.eye(gaps)
        matrix = linalg.block_diag(plain.prior.matrix, np.eye(gaps) / self.gap_scale)
        at_mean = plain.prior.at_mean - gaps * np.log(np.sqrt(2 * np.pi) * self.gap_scale)
        return replace(
            plain,
            likelihood=Interval(self.likelihood.link),
            prior=Quadratic(matrix, np.pad(plain.prior.offset, added), at_mean),
            phi=phi,
            labels=np.append(kinds, np.full(gaps, PRIOR)),
            weights=np.append(plain.weights, np.ones(gaps)),
            offset=np.pad(plain.offset, added),
            groupings=tuple(
                replace(
                    own, codes=np.pad(own.codes, added), terms=np.pad(own.terms, [added, (0, 0)])
                )
                for own in plain.groupings
            ),
        )

    def statements(self) -> dict[str, str]:
        words = super().statements()
        words["Order"] = " < ".join(quoted(level) for level in self.classes[self._order].tolist())
        if self.gaps:
            words["Prior"] += (
                ". The score is measured from the average cut point, and each gap between two cuts "
                f"is Rayleigh with scale {self.gap_scale:.4g}"
            )
        if found := sorted(self.slope_tests()):
            rough = ". These tests leave the group effects out, so they are rough"
            has_groups = bool(self.design.columns.groups)
            words["One slope for every cut"] = _on_slopes(found) + (rough if has_groups else "")
        return words

    def slope_tests(self) -> Iterator[tuple[float, str, Array]]:
        """For each column, Rao's score test of one slope against a slope for each cut.

        That is its p-value, the column, and the slopes that one Newton step gives. Of a smooth,
        the straight line is tested.
        """
        # The two cuts of an empty level count as one.
        seen = np.cumsum(self.rows.class_totals(len(self.classes))[self._order] > 0)
        own = 1.0 * (seen[:-1, None] == np.arange(1, seen[-1]))
        if own.shape[1] < 2:
            return
        q = gaussian_at(self.quick_mode(), self.names)[0]
        later, width = own[:, 1:], self.design.width

        def sums(block: Rows) -> tuple[Array, Array, Array]:
            phi = self.phi(block)
            _, slope, bend = self.likelihood.expand(block.add_offset(phi @ q.centre), block.labels)
            x, bend = phi[:, 0, :width].T, later.T @ bend
            wx = block.weights * x
            return (
                wx @ slope @ later,
                np.tensordot(wx * x, bend @ later, 1),
                np.tensordot(wx, bend @ phi, 1),
            )

        pulls, bends, crosses = self.rows.total(sums, made=self.row_scores * self.size)
        curves = zip(smooth_places(self.design), self.design.columns.smooths, strict=True)
        lines = {at[0]: f"the line in {smooth.label}, per sd" for at, (smooth, _) in curves}
        names = {j: n for j, n in enumerate(self.design.names) if n not in self.design.smooth_names}
        for j, name in list((names | lines).items())[1:]:
            shared = crosses[j] @ q.root
            inverse, rank = linalg.pinvh(bends[j] - shared @ shared.T, atol=1e-8, return_rank=True)
            step = inverse @ pulls[j]
            lowest = (q.centre - q.root @ (step @ shared))[:width]
            points = lowest + np.outer(np.append(0, step), np.arange(width) == j)
            slopes = points if j in lines else self.design.to_user_units(points)
            if rank:
                yield chdtrc(rank, step @ pulls[j]), name, slopes[:, j]


def _on_slopes(tests: list[tuple[float, str, Array]]) -> str:
    """`tests` has the smallest p-value first."""
    doubted = [test for test in tests if test[0] * len(tests) < _FALSE_ALARMS]
    each = "; ".join(
        f"{quoted(name)} would have about {joined(map(significant, slopes))} (p = {p:.2g})"
        for p, name, slopes in doubted[:5] or tests[:1]
    )
    verdict = "In doubt" if doubted else "No sign against it"
    return (
        f"{verdict}, by a score test of each column at p < {_FALSE_ALARMS / len(tests):.2g}. "
        f"The least even, with slopes from the lowest cut up: {each}"
        + (". Softmax regression does not assume it" if doubted else "")
    )
