"""Where a regression's other modes lie under a t prior.

Each weight can be held near zero by the prior's centre, or let go into its tail where the
likelihood wants it. Each such choice may be a local mode.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.modes import ModeMixture, Modes, find_modes
from bayeslin.inference.newton import Expansion, Mode, find_mode, newton
from bayeslin.inference.predictor import Predictor
from bayeslin.latent.solvers.blocked import BlockedSolver
from bayeslin.latent.terms.priors import StudentTPrior

# On standardised columns: wide enough to let the likelihood lead, and finite under separation.
_BROAD_SD = 10.0
# Of each kind, from each mode.
_STARTS = 3
# No weight is held at zero if that would cost the ln density more than about this.
_HOPELESS = 20.0
# A prior with no variance is sparse when it is narrower than the likelihood on this many weights.
_SPARSE_WEIGHTS = 5
_REMEDY = (
    "A t prior allows that where its scale is far below a coefficient, or where columns nearly "
    "repeat each other. Widen the scale, pass standardize=True to the prior, or remove the repeats."
)


def modes_of(
    model: BlockedSolver, first: Mode, starts: Iterable[Array], predictor: Callable[..., Predictor]
) -> Modes:
    """The modes, given the one that Newton's method reached from its start."""
    # The likelihood's side of the posterior: the same rows under a wide Gaussian prior.
    wide = Expansion(0.0, np.zeros(model.size), np.eye(model.size) / _BROAD_SD**2)
    broad = newton(lambda w: model.expand_likelihood(w).plus(wide.moved(w)), first.point, 1e-3)
    modes = find_modes(
        lambda start, _: replace(find_mode(model, start), left_saddle=False),
        [broad.point, *starts],
        partial(_neighbours, model),
        [first],
    )
    if modes is None:
        return Modes((first,), np.ones(1))
    modes = replace(modes, broad=broad, doubt=_sparseness(model) or modes.doubt)
    if len(modes.found) == 1:
        return modes
    # As reported, since softmax modes can differ in nothing but a shift of all the classes.
    fits = [predictor(gaussian_at(mode, model.names)[0]) for mode in modes.found]
    reported, robust = [fit.posterior for fit in fits], not fits[0].traits.has_variance
    return replace(modes, mixture=ModeMixture.of(reported, modes.masses, robust, _REMEDY))


def _neighbours(model: BlockedSolver, mode: Mode) -> Iterator[Array]:
    """`mode` with one weight let go or held at zero, and the others adjusting to that."""
    df, to_unit = cast(StudentTPrior, model.prior).df, _to_unit_scale(model)
    from_unit = np.linalg.inv(to_unit)
    u = to_unit @ mode.point
    precision = model.expand_likelihood(mode.point).precision
    data = from_unit.T @ precision @ from_unit
    # Each t is replaced by the Gaussian at zero that has its slope here.
    cov = np.linalg.inv(data + np.diag((df + 1) / (df + u**2)))
    variance, moves = np.diag(cov), from_unit @ cov / np.diag(cov)

    # Without its own prior, a weight would have the mean u / kept and variance `variance` / kept.
    kept = np.maximum(np.vecdot(cov, data), 1e-300)
    in_tail, z_squared = u**2 > df, u**2 / (variance * kept)
    # A Gaussian likelihood makes a mode in the tail from z² = 4(df + 1). Ours is only near one.
    for j in _best(z_squared, ~in_tail & (z_squared > df + 1)):
        yield mode.point + moves[:, j] * (u[j] / kept[j] - u[j])

    # The others take over a held weight's work as far as their priors allow, and then freely.
    free = np.linalg.solve(precision + np.eye(len(u)) / _BROAD_SD**2, to_unit.T)
    free_variance = np.vecdot(to_unit, free.T)
    prior_gain = (df + 1) / 2 * np.log1p(u**2 / df)
    for move, spread in ((moves, variance), (free / free_variance, free_variance)):
        gain = prior_gain - u**2 / (2 * spread)
        for j in _best(gain, in_tail & (gain > -_HOPELESS)):
            yield mode.point - move[:, j] * u[j]


def _best(scores: Array, allowed: Array) -> Array:
    """The places of the highest allowed scores. Those equal but for rounding keep their order."""
    order = np.argsort(-scores.round(5), kind="stable")
    return order[allowed[order]][:_STARTS]


def _to_unit_scale(model: BlockedSolver) -> Array:
    """The matrix that turns working coordinates into the prior's independent standard t's."""
    prior = cast(StudentTPrior, model.prior)
    identity = np.eye(model.design.width)
    as_given = identity if prior.standardize else model.design.to_user_units(identity).T
    return np.kron(np.eye(model.score_count), as_given / prior.scale[:, None])


def _sparseness(model: BlockedSolver) -> str | None:
    """In words, if the prior allows more modes than can be searched for."""
    if cast(StudentTPrior, model.prior).has_variance:
        return None
    from_unit = np.linalg.inv(_to_unit_scale(model))
    # At zero the likelihood is at its sharpest, even if the classes are separable.
    precision = model.expand_likelihood(np.zeros(model.size)).precision
    held = np.count_nonzero(np.vecdot(from_unit.T @ precision, from_unit.T) < 1)
    if held < _SPARSE_WEIGHTS:
        return None
    return (
        f"the t prior is sparse: on {held} weights its scale is below what the data can resolve, "
        "so each may lie at zero or far out in a tail, and the posterior can have more modes "
        "than any search finds"
    )
