"""Weighted averages over rows under each draw, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from bayeslin._util.arrays import Array, generator
from bayeslin._util.progress import counted
from bayeslin.data.design import Design
from bayeslin.inference.effects.draws import Draws, row_blocks
from bayeslin.inference.joint import JointScores
from bayeslin.likelihoods.binary import BinaryLikelihood

# Up to this many probabilities, an average takes every row under every draw.
_FEW_CELLS = 10**7
# Past that, the first size of a subsample of the rows, and its least size in each stratum.
_FEW_ROWS, _FEW_IN_STRATUM = 400, 25
# How many draws check an average over some of the rows, and the error allowed, in posterior sds.
_CHECKS, _MOST_ERROR = 32, 0.1
# From this many values of one column, their averages are read off a grid of scores.
_MANY_VALUES, _GRID_STEP, _MOST_STEPS = 12, 0.05, 3000
# Past this score, a probability is within 1e-13 of 0 or 1 under every link.
_CERTAIN = 30.0


@dataclass(frozen=True, eq=False)
class Strata:
    """Places of `rows`, each one's stratum in rising order, and its share of that one's weight."""

    rows: Array
    codes: Array
    shares: Array

    @classmethod
    def of(cls, weights: Array, codes: Array | None = None) -> Self:
        """`codes` count from 0, and each stratum has some weight."""
        codes = np.zeros(len(weights), dtype=np.intp) if codes is None else codes
        rows = np.flatnonzero(weights)
        rows = rows[np.argsort(codes[rows], kind="stable")]
        shares = weights[rows] / np.bincount(codes[rows], weights[rows])[codes[rows]]
        return cls(rows, codes[rows], shares)

    @property
    def count(self) -> int:
        return int(self.codes[-1] - self.codes[0]) + 1

    def __getitem__(self, some: slice | Array) -> "Strata":
        return Strata(self.rows[some], self.codes[some], self.shares[some])

    def total(self, values: Array) -> Array:
        """The weighted sums, with strata in place of rows on the first axis."""
        if self.count == 1:
            return np.tensordot(self.shares, values, axes=1)[None]
        places = self.codes - self.codes[0], np.arange(len(values))
        sums = sparse.csr_array((self.shares, places)) @ values.reshape(len(values), -1)
        return sums.reshape(-1, *values.shape[1:])

    def subsample(self, each: int) -> "Strata":
        """About `each` rows of every stratum, by their weights, standing for all of it."""
        chances = np.minimum(each * self.shares, 1.0)
        order = np.lexsort([generator(0).random(len(chances)), self.codes])
        chosen = order[np.diff(np.floor(np.cumsum(chances[order]) + 0.5), prepend=0) > 0]
        some, weights = self[chosen], (self.shares / chances)[chosen]
        return Strata(some.rows, some.codes, weights / np.bincount(some.codes, weights)[some.codes])


# From some draws and a block of rows, to weighted sums as (strata, ..., draws).
Sums = Callable[[JointScores, Strata], Array]


def averages(
    draws: Draws, sums: Sums, strata: Strata, scenarios: Sequence[Array], work: int = 1
) -> Array:
    """As (draws, strata, ...). `sums` takes about `work` probabilities for each row and draw."""
    # An integral costs tens of times what a probability does.
    work, few = (30 * work, _FEW_ROWS // 8) if draws.population else (work, _FEW_ROWS)
    found = [_summed_by_subsampling(run, sums, strata, work, few) for run in draws.runs(*scenarios)]
    return np.moveaxis(np.concatenate(found, axis=-1), -1, 0)


def mean_probabilities(draws: Draws, strata: Strata, *scenarios: Array) -> Array:
    """As (draws, strata, scenarios, classes)."""

    def sums(run: JointScores, block: Strata) -> Array:
        found = [block.total(run.proba(*run(X[block.rows]))) for X in scenarios]
        # The differences are included so that their error is checked too.
        return np.stack(found + [other - found[0] for other in found[1:]], axis=1)

    found = averages(draws, sums, strata, scenarios, len(scenarios))
    return found[:, :, : len(scenarios)].clip(0, 1)


def _summed(run: JointScores, sums: Sums, strata: Strata) -> Array:
    total, blocks = np.empty(0), row_blocks(run, len(strata.rows))
    for rows in counted(blocks, len(blocks)):
        block = strata[rows]
        found = sums(run, block)
        if not total.size:
            total = np.zeros((strata.count, *found.shape[1:]))
        total[block.codes[0] : block.codes[-1] + 1] += found
    return total


def _summed_by_subsampling(
    run: JointScores, sums: Sums, strata: Strata, work: int, few: int
) -> Array:
    """A regression estimator: every draw is taken on some of the rows, and some draws on all.

    What the other rows add is taken to be linear in the weights. Further draws check that, and
    while they disagree more rows are used.
    """
    rows, size = len(strata.rows), (run.weights.size + run.variances.size) // len(run)
    count, each = 2 * (size + _CHECKS), max(few // strata.count, _FEW_IN_STRATUM)
    if rows * len(run) * work <= _FEW_CELLS or 4 * count > len(run):
        return _summed(run, sums, strata)
    chosen = generator(0).choice(len(run), count, replace=False)
    probes, whole = run.take(chosen), None
    terms = np.vstack([run.weights.reshape(-1, len(run)), run.variances]).T
    terms = terms[:, np.ptp(terms, axis=0) > 0]
    terms = np.column_stack([np.ones(len(run)), (terms - terms.mean(axis=0)) / terms.std(axis=0)])
    inverse = linalg.pinv(terms[chosen[_CHECKS:]].T, rtol=1e-9)
    while 2 * each * strata.count < rows:
        whole = _summed(probes, sums, strata) if whole is None else whole
        found = _summed(run, sums, strata.subsample(each))
        found += (whole - found[..., chosen])[..., _CHECKS:] @ inverse @ terms.T
        errors = np.sqrt(np.mean((whole - found[..., chosen])[..., :_CHECKS] ** 2, axis=-1))
        if not (errors > _MOST_ERROR * found.std(axis=-1) + 1e-15).any():
            return found
        each *= 5
    return _summed(run, sums, strata)


@dataclass(frozen=True, eq=False)
class Settings:
    """The column at `place` is set to each of `values` in turn, in every row of X."""

    X: Array
    place: int
    values: Array
    # Of the grid of scores, where one serves.
    step: float = _GRID_STEP

    def scenarios(self, rows: Array | slice = slice(None)) -> Iterator[Array]:
        for value in self.values:
            moved = np.array(self.X[rows], dtype=float)
            moved[:, self.place] = value
            yield moved

    def averages(self, draws: Draws, strata: Strata, from_first: bool = False) -> Array:
        """As (draws, strata, values, classes), and if wanted less the first value's."""
        model = draws.predictor
        may_shift = isinstance(model.likelihood, BinaryLikelihood) and model.traits.has_coefficients
        may_shift = may_shift and len(self.values) >= _MANY_VALUES and not draws.population
        step = self.step if draws.spread == 1 else _GRID_STEP / 5

        def sums(run: JointScores, block: Strata) -> Array:
            scenarios = self.scenarios(block.rows)
            found = np.stack([block.total(run.proba(*run(X))) for X in scenarios], axis=1)
            return found - found[:, :1] if from_first else found

        if may_shift and self._is_additive(model.design):
            found: Any = [self._by_interpolation(run, strata, step) for run in draws.runs(self.X)]
            if all(part is not None for part in found):
                joined = np.concatenate(found)
                return joined - joined[:, :, :1] if from_first else joined
        asked = [self.X] if model.traits.has_coefficients else list(self.scenarios())
        return averages(draws, sums, strata, asked, len(self.values))

    def _is_additive(self, design: Design) -> bool:
        """Whether setting the column moves every row's score by the same amount."""
        columns = design.columns
        if columns.are_features:
            return True
        coding, offset = columns.coding, columns.formula and columns.formula.offset
        uses = [
            {p for v in term for p in coding.variables[v].argument.places} for term in coding.terms
        ]
        others = slope_places(design) | set(offset.places if offset else ())
        return self.place not in others and all(
            len(used) == 1 for used in uses if self.place in used
        )

    def _by_interpolation(self, run: JointScores, strata: Strata, step: float) -> Array | None:
        """Under a draw, the average is smooth in the scores' common shift, so a grid of it serves.

        The rows' scores are shared between the nearest steps of another grid. None if either grid
        would be too long, or the scores have noise.
        """
        shifts = replace(run, bend=None)(np.vstack(list(self.scenarios(strata.rows[:1]))))[0][:, 0]
        middle = shifts.mean(axis=0)
        moves, at, beyond = _on_grid(shifts - middle, step)
        if len(moves) > _MOST_STEPS:
            return None
        found, draws = np.zeros((len(run), strata.count, len(shifts), 1)), np.arange(len(run))
        for code in range(strata.count):
            own, curves = strata[strata.codes == code], np.zeros((len(run), len(moves)))
            # Each block pays for a product of the two grids, so a report's rows take only one.
            for rows in row_blocks(run, len(own.rows), 8):
                scores, noise = run(next(self.scenarios(own.rows[rows])))
                scores = scores[:, 0] + (middle - shifts[0])
                scores = scores.clip(-_CERTAIN - moves[-1], _CERTAIN - moves[0], out=scores)
                grid, cells, upper = _on_grid(scores, step)
                if noise is not None or len(grid) > _MOST_STEPS:
                    return None
                cells, shares = (cells + draws * len(grid)).ravel(), own.shares[rows, None]
                upper *= shares
                mass = np.bincount(cells, (shares - upper).ravel(), len(run) * len(grid))
                mass[1:] += np.bincount(cells, upper.ravel(), len(mass) - 1)
                curves += mass.reshape(len(run), -1) @ run.proba(np.add.outer(grid, moves), None)
            found[:, code, :, 0] = (
                curves[draws, at] * (1 - beyond) + curves[draws, at + 1] * beyond
            ).T
        return found


def slope_places(design: Design) -> set[int]:
    """The columns that some factor's groups have their own slopes in."""
    variables = (v for group in design.columns.groups for v in group.coding.variables)
    return {place for variable in variables for place in variable.argument.places}


def _on_grid(x: Array, step: float) -> tuple[Array, Array, Array]:
    """A grid that spans x, the step below each x, and how far x lies towards the next."""
    low = x.min()
    steps = (x - low) / step
    below = steps.astype(np.intp)
    steps -= below
    return low + step * np.arange(min(below.max(), _MOST_STEPS) + 2), below, steps
