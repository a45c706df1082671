"""The latent Gaussian model, as every inference method sees it.

`Regression` has a weight for each coded column, under any prior. `Whitened` is the same model on
the features of another term, whose weights are standard normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.formatting import joined, quoted
from bayeslin._util.spellings import level_name
from bayeslin.data.columns import Accepts, Column, Columns
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.inference.density import Density
from bayeslin.inference.ep import propagate
from bayeslin.inference.leave_one_out import LeavesRowsOut, RowScores, by_cavities
from bayeslin.inference.model import Description
from bayeslin.inference.modes import Modes
from bayeslin.inference.newton import Expansion, Mode
from bayeslin.inference.posterior import Posterior
from bayeslin.inference.predictor import Predictor
from bayeslin.inference.proposals import InitialProposal
from bayeslin.latent.focus import FEW_ROWS, focused
from bayeslin.latent.irls import irls
from bayeslin.latent.laplace_shift import whitened_offset
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.sites import LinearScores
from bayeslin.latent.solvers import warm_start
from bayeslin.latent.solvers.blocked import BlockedSolver
from bayeslin.latent.t_prior_modes import modes_of
from bayeslin.latent.terms.base import Block, Term
from bayeslin.latent.terms.fixed import FixedTerm
from bayeslin.latent.terms.priors import GaussianPrior, StudentTPrior
from bayeslin.likelihoods.base import Likelihood

# A Gaussian this many sds from the posterior's mean wastes about a fifth of its draws.
_WORTH_EP = 0.5


@dataclass(frozen=True, eq=False)
class Regression(BlockedSolver, Description, LeavesRowsOut):
    """The solver gives the density. This adds what the methods and a report ask beside it."""

    twin = "bayeslin.latent.twin"
    # Whether a Laplace fit can estimate its own error, and so is worth trying first.
    tries_laplace: ClassVar[bool] = True

    @cached_property
    def term(self) -> Term:
        return FixedTerm(self.design)

    @property
    def in_full(self) -> "Regression":
        """The model on the user's own columns, where this one is a reduction of it."""
        return self

    @cached_property
    def given_rows(self) -> Rows:
        """The training rows, as `term` takes them."""
        return self.rows

    def factors(self) -> Sequence[Density]:
        return [self]

    def predictor(self, posterior: Posterior) -> LatentPredictor:
        heavy_tailed = self.prior is not None and not self.prior.has_variance
        return LatentPredictor(self.term, self.likelihood, self.classes, posterior, heavy_tailed)

    def quick_mode(self) -> Mode:
        return self._mode

    @cached_property
    def _mode(self) -> Mode:
        mode = None
        if self.small is not None and self.gaussian_prior is not None:
            mode = irls(self.small, self.gaussian_prior.expand, self.start())
        return mode or warm_start.quick_mode(self)

    def initial_proposal(self) -> InitialProposal:
        """EP's Gaussian where it exists and Laplace's is off centre, or else Laplace's."""
        laplace = InitialProposal.by_laplace(self)
        if self.obstacle_to_sites() or (
            self.tries_laplace
            and np.linalg.norm(whitened_offset(self, laplace.gaussians[0])) <= _WORTH_EP
        ):
            return laplace
        ep = propagate(self.latent_gaussian(every_row=False))
        return InitialProposal((ep.q.posterior,)) if ep.converged else laplace

    def obstacle_to_sites(self) -> str | None:
        if not isinstance(self.prior, GaussianPrior):
            return f"a Gaussian prior, not a {type(self.prior).__name__}"
        return None

    def latent_gaussian(self, every_row: bool = True) -> LinearScores:
        if every_row or (self.rows.is_array and len(self.rows) <= FEW_ROWS):
            return LinearScores(self, self.expand_prior(np.zeros(self.size)))
        return self._focused

    @cached_property
    def _focused(self) -> LinearScores:
        return focused(self)

    @property
    def may_be_multimodal(self) -> bool:
        """The likelihoods are log-concave, as is every other prior, which leaves a single mode."""
        return isinstance(self.prior, StudentTPrior)

    def modes(self, first: Mode, starts: Sequence[Array] = ()) -> Modes:
        if self.may_be_multimodal:
            return modes_of(self, first, starts, self.predictor)
        return super().modes(first)

    def scores_by_cavities(self, fit: Predictor) -> RowScores | None:
        return None if self.obstacle_to_sites() else by_cavities(self.latent_gaussian())

    def statements(self) -> dict[str, str]:
        prior = "None" if self.prior is None else self.prior.statement(self.design.intercept)
        if self.score_count > 1:
            prior += (
                ". That holds for each class, and weights are reported centred over the classes"
            )
        words = {"Likelihood": self.likelihood.formula, "Prior": prior}
        if baselines := self.design.columns.baselines:
            pairs = (
                f"{quoted(level_name(level))} for {quoted(name)}"
                for name, level in baselines.items()
            )
            words["Baselines"] = f"Each category's other levels are set against {joined(pairs)}"
        formula = self.design.columns.formula
        return {"Formula": formula.text} | words if formula and formula.text else words


@dataclass(frozen=True, eq=False)
class Whitened(Regression):
    """The scores are Φz with z ~ N(0, I), where `rows` holds Φ: the features of `term`."""

    term: Term = field()
    given_rows: Rows = field()

    @classmethod
    def on(
        cls, term: Term, block: Block, link: Likelihood, classes: Array, rows: Rows, *more: Any
    ) -> Self:
        """`block` is the term's for the training `rows`, whose remainders the fit leaves out."""
        unit = GaussianPrior(np.zeros(term.size), np.ones(term.size), standardize=True)
        features = Rows(block.features, rows.labels, rows.weights, block.offset)
        return cls(link, unit, plain_design(term.size), classes, features, term, rows, *more)

    def phi(self, rows: Rows) -> Array:
        return rows.X

    def log_prior(self, points: Array) -> Array:
        return -(np.vecdot(points, points) + self.size * np.log(2 * np.pi)) / 2

    def expand_prior(self, point: Array) -> Expansion:
        return Expansion(float(self.log_prior(point)), -point, np.eye(self.size))


def plain_design(count: int) -> Design:
    """One that takes so many features as they are."""
    columns = Columns(tuple(Column(f"z{j}") for j in range(count)), False, Accepts(), "")
    return Design(columns, False, np.arange(count), np.zeros(count), np.ones(count))
