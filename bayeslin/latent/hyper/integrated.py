"""The posterior with the hyperparameters θ integrated out, from fits at a few values of them.

Newton's method, by differences, comes near the mode of θ. A spline through the fits so far then
stands in for ln p(t | θ), and importance sampling integrates that, at no cost in fits. Each round
adds fits where there is mass and no fit is near, until they no longer move the answer.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, stats
from scipy.cluster.vq import vq
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist
from scipy.special import logit, logsumexp, softmax

from bayeslin._util.arrays import Array
from bayeslin.inference.newton import Expansion, newton
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.inference.weighted_posterior import systematic
from bayeslin.latent.hyper.mixture import MixturePosterior, cell_means, weighted_quantile

_MOST_STEPS, _MOST_ROUNDS = 30, 12
# The fewest and most cells of a mixture, and the numbers that more than the fewest may hold.
_FEWEST_CELLS, _MOST_CELLS, _MOST_NUMBERS = 100, 800, 2**22
# The rounds end when one moves no quantile of θ by this many sds.
SETTLED = 0.05
_LEVELS = np.array([0.025, 0.5, 0.975])
# A fit whose log density is this far below the best would only bend the spline.
_DEPTH = 20.0
# No ln evidence is believed to be this much over the highest so far, until a fit finds it.
_HEADROOM = 2.0
# Past this an exponential of θ would overflow, and no prior has mass.
FURTHEST = 30.0


class Hyperparameters(NamedTuple):
    """θ as the integral sees it. The functions take it on the last axis."""

    # A value of θ, and a guess at its sds.
    start: Array
    steps: Array
    # How many cells of θ it takes for the coefficients to be all but Gaussian in each.
    cells: int
    log_prior: Callable[[Array], Array]
    # Any cheap guess at ln p(t, θ), up to a constant. The spline takes only what is left.
    rough_log_density: Callable[[Array], Array]
    # As many coordinates as θ has, in which the log evidence is nearer to a quadratic.
    features: Callable[[Array], Array]
    # Coordinates in which a few points can stand for θ, and the way back from one such point.
    entries: Callable[[Array], Array] = np.asarray
    from_entries: Callable[[Array], Array] = np.asarray

    def beside(self, other: "Hyperparameters") -> "Hyperparameters":
        """Two independent sets, end to end."""
        cut, end_to_end = len(self.start), partial(np.append, axis=-1)

        def joined(join: Callable, first: Callable, second: Callable) -> Callable[[Array], Array]:
            return lambda theta: join(first(theta[..., :cut]), second(theta[..., cut:]))

        return Hyperparameters(
            np.append(self.start, other.start),
            np.append(self.steps, other.steps),
            self.cells * other.cells,
            joined(np.add, self.log_prior, other.log_prior),
            joined(np.add, self.rough_log_density, other.rough_log_density),
            joined(end_to_end, self.features, other.features),
            joined(end_to_end, self.entries, other.entries),
            joined(end_to_end, self.from_entries, other.from_entries),
        )


class NodeFit(NamedTuple):
    """A fit at one θ: ln p(t | θ), and the coefficients as `mean + root @ z`."""

    log_evidence: float
    mean: Array
    root: Array
    converged: bool
    # Where a fit at a nearby θ starts.
    state: Array

    @property
    def gaussian(self) -> GaussianPosterior:
        return GaussianPosterior(np.arange(len(self.mean)), self.mean, self.root)


class _ShortSteps(NamedTuple):
    """The precision of the covariance `root` rootᵀ. No step moves an entry of θ by more than 1."""

    root: Array

    def solve(self, gradient: Array) -> Array:
        step = self.root @ (gradient @ self.root)
        return step / max(1.0, abs(step).max())


class Nodes:
    """The fits so far. `fit_at` is given θ, and the `state` of the nearest fit."""

    def __init__(self, fit_at: Callable[[Array, Any], NodeFit], hyper: Hyperparameters) -> None:
        self._fit_at, self._hyper = fit_at, hyper
        self.fits: list[NodeFit] = []
        self._features = np.empty((0, len(hyper.start)))
        self._log_densities = np.empty(0)
        self._leftovers: list[float] = []
        self.thetas: list[Array] = []

    @property
    def have_converged(self) -> bool:
        """Of the fits where θ has any mass to speak of."""
        near = np.flatnonzero(self._log_densities > self._log_densities.max() - _DEPTH / 2)
        return all(self.fits[k].converged for k in near)

    @property
    def _ceiling(self) -> float:
        """On ln p(t | θ). Far from any fit the spline can soar, and draw the search after it."""
        return max(fit.log_evidence for fit in self.fits) + _HEADROOM

    def nearest(self, theta: Array) -> NodeFit:
        gaps = self._features - self._hyper.features(theta)
        return self.fits[np.argmin(np.vecdot(gaps, gaps))]

    def shares_at(self, thetas: Array) -> Array:
        """Shepard's interpolation, once integrated: for each θ, a share of every fit."""
        places = (own @ self._whiten for own in (self._hyper.features(thetas), self._features))
        return softmax(-8 * np.log(cdist(*places) + 1e-9), axis=1)

    def integrate(self, names: Array) -> tuple[MixturePosterior, float, float]:
        """The posterior, the ln evidence, and how far a quantile of θ may be off, in sds."""
        centre, root = self._climb()
        size, hyper = len(centre), self._hyper
        # The spline's own coordinates, until there are weights to take their moments from.
        around = hyper.features(centre + np.vstack([root.T, -root.T]))
        self._whiten = _whitening(around, np.full(len(around), 1 / len(around)))
        spline, error = self._spline(self._leftovers), np.inf
        for round_ in range(_MOST_ROUNDS):
            for _ in range(1 if round_ else 3):
                points, log_proposal = _proposal(centre, root)
                features = hyper.features(points)
                known, prior = hyper.rough_log_density(points), hyper.log_prior(points)
                heights = np.minimum(spline(features) + known, self._ceiling + prior)
                before = softmax(heights - log_proposal)
                centre, root = _moments(points, before, centre, root)
            self._whiten = _whitening(features, before)
            self._fill(points, features @ self._whiten, heights)
            if round_:  # The first round's weights say little about the tails.
                self._bracket(points, before, centre)
            spline = self._spline(self._leftovers)
            log_ratios = np.minimum(spline(features) + known, self._ceiling + prior) - log_proposal
            weights = softmax(log_ratios)
            old, new = (
                np.array([weighted_quantile(values, w, _LEVELS) for values in points.T])
                for w in (before, weights)
            )
            error = np.max(abs(new - old).T / np.linalg.norm(root, axis=1))
            if round_ and error < SETTLED and len(self.fits) > 6 * size:
                break
        # Few points carry the weight where the proposal is a poor match.
        error = max(error, np.sqrt(weights @ weights))
        log_evidence = logsumexp(log_ratios) - np.log(len(points))
        return self._mixture(names, points, weights), float(log_evidence), error

    def _add(self, theta: Array) -> float:
        self.fits.append(self._fit_at(theta, self.nearest(theta).state if self.fits else None))
        value = self.fits[-1].log_evidence + float(self._hyper.log_prior(theta))
        self.thetas.append(theta)
        self._leftovers.append(value - float(self._hyper.rough_log_density(theta)))
        self._features = np.vstack([self._features, self._hyper.features(theta)])
        self._log_densities = np.append(self._log_densities, value)
        return value

    def _climb(self) -> tuple[Array, Array]:
        """A point within about two sds of the mode, and a root of the covariance there."""
        steps = self._hyper.steps

        def height(theta: Array) -> float:
            near = (k for k, old in enumerate(self.thetas) if (abs(old - theta) < steps / 8).all())
            return self._add(theta) if (k := next(near, None)) is None else self._log_densities[k]

        def expand(centre: Array) -> Expansion:
            nonlocal steps
            value, moves = height(centre), np.diag(steps)
            ahead, behind = np.array([[height(centre + s * m) for m in moves] for s in (1, -1)])
            precision = np.diag(2 * value - ahead - behind)
            for i, j in combinations(range(len(steps)), 2):
                both = height(centre + moves[i] + moves[j])
                precision[i, j] = precision[j, i] = ahead[i] + ahead[j] - value - both
            # A log sd can have a flat top and then a cliff, so a slight curvature is not believed.
            curvatures, axes = linalg.eigh(precision / np.outer(steps, steps))
            root, gradient = axes / np.sqrt(np.maximum(curvatures, 2)), (ahead - behind) / steps / 2
            steps = np.maximum(np.linalg.norm(root, axis=1), steps / 2)
            return Expansion(value, gradient, _ShortSteps(root))

        mode = newton(expand, self._hyper.start, 2.0, _MOST_STEPS, height)
        return mode.point + mode.converged * mode.step, mode.expansion.precision.root

    def _fill(self, points: Array, places: Array, heights: Array) -> None:
        """Fit far from other fits, where there is mass.

        A root of the density reaches into the tails, which lie further out the more entries θ has.
        """
        distances = vq(places, self._features @ self._whiten)[1]
        importance = np.exp((heights - heights.max()) / max(4, points.shape[1]))
        for _ in range(2 * points.shape[1]):
            best = np.argmax(importance * distances**2)
            self._add(points[best])
            distances = np.minimum(distances, np.linalg.norm(places - places[best], axis=1))

    def _bracket(self, points: Array, weights: Array, centre: Array) -> None:
        """Fit beyond any end of an interval that the spline would have to extrapolate to."""
        for j, values in enumerate(points.T):
            for sign in (1, -1):
                beyond, end = weighted_quantile(sign * values, weights, np.array([0.005, 0.025]))
                # Off a line, a fit beyond the end may still lie far from a long upper tail.
                is_unsure = sign < 0 and len(centre) > 1 and -beyond > centre[j] + 0.5
                if is_unsure or min(sign * theta[j] for theta in self.thetas) > end:
                    self._add(np.where(np.arange(len(centre)) == j, sign * beyond, centre))

    def _spline(self, values: list, has_ceiling: bool = True) -> Callable[[Array], Array]:
        whiten, size, order = self._whiten, len(self._whiten), np.argsort(-self._log_densities)
        high = np.sum(self._log_densities > self._log_densities.max() - _DEPTH - size)
        kept = order[: max(high, (size + 1) * (size + 2))]
        # Off a line the fits lie far apart. A quintic is closer among them, but swings beyond them.
        kernel = "quintic" if has_ceiling and size > 1 else "cubic"
        # A little smoothing, since fits that nearly coincide differ by their own tolerance.
        places, known = self._features[kept] @ whiten, np.array(values)[kept]
        spline = RBFInterpolator(places, known, kernel=kernel, degree=2, smoothing=1e-4)
        return lambda features: spline(features @ whiten)

    def _mixture(self, names: Array, points: Array, weights: Array) -> MixturePosterior:
        points, weights = points[weights > 1e-9], weights[weights > 1e-9]
        weights, features = weights / weights.sum(), self._hyper.features(points)
        whiten = self._whiten
        count = min(self._hyper.cells, _MOST_CELLS, _MOST_NUMBERS // self.fits[0].root.size)
        # By the weights' roots, so that the tails have cells of their own.
        seeds = features[systematic(np.sqrt(weights), max(count, _FEWEST_CELLS))]
        cells = np.unique(vq(features @ whiten, seeds @ whiten)[0], return_inverse=True)[1]
        shares, middles = np.bincount(cells, weights), cell_means(features, weights, cells)
        centres = self._spline([fit.mean for fit in self.fits], has_ceiling=False)(middles)
        roots = self._spline([fit.root for fit in self.fits], has_ceiling=False)(middles)
        scale = np.sqrt(shares)[:, None]
        slope = linalg.lstsq(scale * (middles - shares @ middles), scale * centres)[0].T
        offsets = features - middles[cells]
        return MixturePosterior(names, points, weights, cells, offsets, centres, slope, roots)


def _whitening(points: Array, weights: Array) -> Array:
    deviations = points - weights @ points
    variances, axes = linalg.eigh((deviations.T * weights) @ deviations)
    return axes / np.sqrt(np.maximum(variances, 1e-6 * variances[-1] + 1e-16))


def _moments(points: Array, weights: Array, centre: Array, root: Array) -> tuple[Array, Array]:
    """The old moments count as a few points, in case one weight dwarfs the others."""
    trust = 1 / (1 + len(centre) * (weights @ weights))
    centre = trust * weights @ points + (1 - trust) * centre
    scatter = ((points - centre).T * weights) @ (points - centre)
    return centre, linalg.cholesky(trust * scatter + (1 - trust) * root @ root.T, lower=True)


def _proposal(centre: Array, root: Array) -> tuple[Array, Array]:
    z, log_density = _heavy_points(len(centre))
    return (centre + z @ root.T).clip(-FURTHEST, FURTHEST), log_density - np.linalg.slogdet(root)[1]


@cache
def _heavy_points(size: int) -> tuple[Array, Array]:
    """Evenly spread points with tails like Student's t₄, and their log density."""
    p = stats.qmc.Sobol(size, rng=0).random_base2(min(9 + size, 13))
    z = 2.4 * np.sinh(logit(p) / 4)
    return z, np.log(p * (1 - p) / (0.6 * np.cosh(logit(p) / 4))).sum(axis=1)
