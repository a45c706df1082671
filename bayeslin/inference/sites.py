"""What EP and the variational bound share: each row's likelihood replaced by a Gaussian *site*.

A site is exp(νa − τa²/2) in the row's score a. Where a row has several scores, ν is a vector and τ
a matrix. The prior times the sites is a Gaussian q, and the methods differ only in how they choose
τ and ν. Forming q is the model's job: see `LatentGaussian`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.data.products import on_weights, precision_on_weights, scores_of
from bayeslin.inference.base import NotApplicableError
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import Expansion, Mode
from bayeslin.inference.posterior import GaussianPosterior, Posterior
from bayeslin.inference.predictor import Predictor

# On what an undamped sweep of EP would move any score, in its sds.
TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Product:
    """q, the ln of what normalises it, and the moments of each row's scores under it.

    `mean` and `variance` are (rows,) for one score, and (rows, M) and (rows, M, M) for M.
    """

    posterior: GaussianPosterior
    log_normaliser: float
    mean: Array
    variance: Array

    @property
    def sd(self) -> Array:
        variance = self.variance if self.mean.ndim == 1 else np.einsum("nmm->nm", self.variance)
        return np.sqrt(np.maximum(variance, 1e-300))

    def distance(self, other: "Product") -> float:
        """The most that any score's mean or sd differs between the two, in sds."""
        change = np.maximum(abs(self.mean - other.mean), abs(self.sd - other.sd))
        return float(np.max(change / self.sd, initial=0.0))


class Cumulants(NamedTuple):
    """The tilted distributions' standardised third cumulants, along some directions.

    Entry p belongs to the row `rows[p]`, and to the mix `mixes[p]` of its scores, whose sd is 1.
    """

    rows: Array
    mixes: Array
    third: Array


class TwoClassRows(NamedTuple):
    """The `rows` whose likelihood is a two-class `link`'s, in `sign` times their first score.

    `labels`, the moments under q, the scalar `sites` and the classes' `shares` are for that link.
    """

    rows: Array
    link: Any
    sign: int
    labels: Array
    mean: Array
    variance: Array
    sites: Array
    shares: Array


class LatentGaussian(Protocol):
    """A model whose rows' scores are jointly Gaussian under the prior."""

    @property
    def likelihood(self) -> Any: ...

    @property
    def labels(self) -> Array: ...

    @property
    def weights(self) -> Array: ...

    def product(self, tau: Array, nu: Array) -> Product:
        """The prior times every site, a row of weight w counting w times."""

    def at_mode(self) -> Array:
        """Each row's scores at the posterior's mode, where both methods start."""

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Runs of rows, each with its Φ, as `scores_of` takes it."""


@dataclass(eq=False)
class Sites:
    """EP's, held as (rows, scores, scores + 1): the matrix τ, and then the column ν."""

    model: LatentGaussian
    power: Array
    largest_step = 1.0

    def at_mode(self) -> Array:
        mode = self.model.at_mode()
        _, slope, curvature = self.model.likelihood.expand(mode, self.model.labels)
        return np.dstack([curvature, slope + np.matvec(curvature, mode)])

    def product(self, sites: Array) -> Product:
        return self.model.product(sites[..., :-1], sites[..., -1])

    def has_settled(self, q: Product, before: Product, step: float) -> bool:
        return q.distance(before) < step * TOLERANCE


def linear_product(
    model: LatentGaussian, prior: Expansion, names: Array, tau: Array, nu: Array
) -> Product:
    """A Gaussian `prior` on w, expanded about zero, times sites in Φw. Every τ is at least 0."""
    value, gradient, precision = prior
    for rows, phi in model.blocks():
        gradient = gradient + on_weights(phi, nu[rows])
        precision = precision + precision_on_weights(phi, tau[rows])
    q, log_normaliser = complete_square(Expansion(value, gradient, precision), names)
    mean, variance = np.empty(nu.shape), np.empty(tau.shape)
    for rows, phi in model.blocks():
        mean[rows], variance[rows] = _score_moments(phi, q)
    return Product(q, log_normaliser, mean, variance)


def complete_square(about_zero: Expansion, names: Array) -> tuple[GaussianPosterior, float]:
    """The Gaussian whose unnormalised log density is this quadratic, and ln of its normaliser."""
    q, log_normaliser = gaussian_at(Mode(np.zeros(len(names)), about_zero, True, 0), names)
    whitened = about_zero.gradient @ q.root
    return replace(q, centre=q.root @ whitened), log_normaliser + whitened @ whitened / 2


def _score_moments(phi: Array, q: GaussianPosterior) -> tuple[Array, Array]:
    """Wφ and φᵀSφ, for each pair of scores."""
    if phi.ndim == 3:
        spread = phi @ q.root
        return phi @ q.centre, spread @ spread.mT
    rows, width = phi.shape
    if (scores := len(q.centre) // width) == 1:
        spread = phi @ q.root
        return phi @ q.centre, np.vecdot(spread, spread)
    cov, variance = q.cov, np.empty((rows, scores, scores))
    for j in range(scores):
        strip = (phi @ cov[j * width : (j + 1) * width, j * width :]).reshape(rows, -1, width)
        variance[:, j, j:] = variance[:, j:, j] = np.vecdot(strip, phi[:, None])
    return phi @ q.centre.reshape(scores, width).T, variance


def score_loadings(
    model: LatentGaussian, q: GaussianPosterior, rows: Array, mixes: Array | None = None
) -> Array:
    """How these rows' scores move with the unit normal behind q: (rows, scores, coordinates).

    With `mixes`, it is one mix of each row's scores: (rows, coordinates).
    """
    places = np.arange(len(model.labels))
    found = [phi[np.isin(places[run], rows)] for run, phi in model.blocks()]
    phi = np.vstack(found)[np.unique(rows, return_inverse=True)[1]]
    if mixes is None:
        return scores_of(phi, q.root.T)
    slopes = np.vecmat(mixes, phi) if phi.ndim == 3 else mixes[:, :, None] * phi[:, None]
    return slopes.reshape(len(rows), len(q.root)) @ q.root


class TakesSites(Protocol):
    """What a method that fits sites needs of a model."""

    keeps_rows: ClassVar[bool]

    def obstacle_to_sites(self) -> str | None:
        """What `latent_gaussian` needs and this model lacks, if anything."""

    def latent_gaussian(self, every_row: bool = True) -> LatentGaussian:
        """EP does not need `every_row` to have a site of its own."""

    def predictor(self, posterior: Posterior) -> Predictor: ...


def refuse_obstacle(obstacle: str | None, method: str) -> None:
    if obstacle:
        raise NotApplicableError(
            f"inference={method!r} needs {obstacle}. Use 'auto', or another method, such as "
            "'laplace' or 'nuts'."
        )
