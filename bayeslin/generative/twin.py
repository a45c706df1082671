"""Generative classifiers in PyMC, as a textbook would write them: in X's units, row by row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayeslin._util.arrays import Array
from bayeslin.data.rows import Rows
from bayeslin.generative.families import catalogue
from bayeslin.generative.families.binomial import BetaConjugateFamily
from bayeslin.generative.families.multinomial import DirichletConjugateFamily
from bayeslin.generative.families.von_mises import VonMises, VonMisesFisher
from bayeslin.generative.model import GenerativeModel
from bayeslin.generative.naive_bayes_factor import NaiveBayesFactor
from bayeslin.generative.nuts_target import log_sphere_constant, target
from bayeslin.generative.tree import affixes
from bayeslin.likelihoods.twin_links import weigh

__all__ = ["model", "target"]


class DirectionRV(RandomVariable):
    name = "von_mises_fisher"
    signature = "(n)->(n)"
    dtype = "floatX"
    family = VonMisesFisher()

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, natural: Array, size: Any) -> Array:
        shape = natural.shape if size is None else (*size, natural.shape[-1])
        return cls.family.sample(np.broadcast_to(natural, shape), rng)


class AngleRV(DirectionRV):
    name = "von_mises_angle"
    signature = "(n)->()"
    family = VonMises()


class Direction(pm.Continuous):
    """The von Mises–Fisher distribution of a unit vector, given κ times the mean direction.

    PyMC lacks it, and a `pm.CustomDist` would lose its density in a pickle.
    """

    rv_op = DirectionRV()

    @classmethod
    def dist(cls, natural: TensorVariable, **kwargs: Any) -> TensorVariable:
        return super().dist([pt.as_tensor(natural)], **kwargs)

    def logp(value: TensorVariable, natural: TensorVariable) -> TensorVariable:
        constant = log_sphere_constant((natural**2).sum(axis=-1), natural.shape[-1])
        return (natural * value).sum(axis=-1) + constant


class Angle(Direction):
    """The same on a circle, in radians. PyMC's von Mises is only accurate to a few digits."""

    rv_op = AngleRV()

    def logp(value: TensorVariable, natural: TensorVariable) -> TensorVariable:
        return Direction.logp(pt.stack([pt.cos(value), pt.sin(value)], axis=-1), natural)


def model(description: GenerativeModel, root: Array | None = None) -> pm.Model:
    """p(X, y, θ). Each variable's name begins with its family's, or ends with its class's.

    `root` is a fit's `bartlett_root`. It rescales some free variables, and changes no prior.
    """
    rows, labels = description.rows.whole(), description.parts[0].labels
    with pm.Model(coords={"class": labels}, model=None) as twin:
        p = pm.Dirichlet("shares", np.ones(len(labels)), dims="class")
        _observe("y", pm.Categorical, {"p": p}, rows.labels, rows.weights)
        for own, affix in zip(description.submodels[1:], affixes(description.parts), strict=True):
            if isinstance(own.part, NaiveBayesFactor):
                _features(affix, own.part, own.prior, rows)
            else:
                _gaussians(affix, own.part, own.prior, rows, root)
    return twin


def _observe(name: str, kind: Any, parameters: dict[str, Any], x: Array, weights: Array) -> None:
    kind(name, **parameters, observed=x)
    if (weights != 1).any():
        weigh(name, weights, pm.logp(kind.dist(**parameters), x))


def _gaussians(suffix: str, part: Any, prior: Any, rows: Rows, root: Array | None) -> None:
    d, twin = len(part.columns), pm.modelcontext(None)
    twin.add_coord("column", part.column_names.tolist())
    own_root = part.scale[:, None] * np.linalg.cholesky(prior.scale)
    root = own_root if root is None else root
    stretch, df = np.diag(root) / np.diag(own_root), prior.df - d + 1 + np.arange(d)
    # PyMC has no inverse-Wishart, so this is Bartlett's construction of one: with a stretch of 1,
    # χ² variables on the diagonal and standard normals below it.
    diagonal = pm.Gamma(f"diagonal{suffix}", df / 2, 0.5 / stretch**2, dims="column")
    bartlett = pt.diag(pt.sqrt(diagonal))
    if d > 1:
        i, j = np.tril_indices(d, -1)
        bartlett = bartlett[i, j].set(pm.Normal(f"below{suffix}", sigma=stretch[j]))
    chol = root @ pt.linalg.solve_triangular(bartlett, np.eye(d), lower=True)
    twin.add_coord("other_column", part.column_names.tolist())
    pm.Deterministic(f"cov{suffix}", chol @ chol.T, dims=("column", "other_column"))

    mean = pm.MvNormal(
        f"mean{suffix}",
        part.centre + part.scale * prior.centre[0],
        chol=chol / np.sqrt(prior.kappa[0]),
        dims=("class", "column") if part.alone is None else "column",
    )
    if part.alone is None:
        mean = mean[rows.labels]
    else:
        rows = rows.take(rows.labels == part.alone)
    x = rows.X[:, part.columns]
    _observe(f"X{suffix}", pm.MvNormal, {"mu": mean, "chol": chol}, x, rows.weights)


def _features(name: str, part: NaiveBayesFactor, prior: Any, rows: Rows) -> None:
    twin, dims = pm.modelcontext(None), ("class", f"{name}_column")
    twin.add_coord(dims[1], [", ".join(names) for names in part.column_names])

    def variable(kind: Any, parameter: str, *settings: Array) -> TensorVariable:
        shaped = [s.reshape(len(part.labels), len(part.columns), *s.shape[1:]) for s in settings]
        if shaped[0].ndim == 2:
            return kind(f"{name}_{parameter}", *shaped, dims=dims)
        twin.add_coord(f"{name}_component", range(shaped[0].shape[2]))
        return kind(f"{name}_{parameter}", *shaped, dims=(*dims, f"{name}_component"))

    x, present = part.read(rows.X)
    # Only the cells that are there: each has its row's class and its own column's parameters.
    row, feature = np.nonzero(np.ones(x.shape[:2]) if present is None else present)
    variables = _priors(part.family, prior, variable)
    own = [v[rows.labels[row], feature] for v in variables]
    x, weights = x[row, feature], rows.weights[row]
    if type(part.family) in _NORMS:
        x = x / np.linalg.norm(x, _NORMS[type(part.family)], axis=1, keepdims=True)
    _observe(name, *_DENSITIES[type(part.family)](part.family, x, *own), x, weights)


def _priors(family: Any, prior: Any, variable: Callable[..., Any]) -> list[TensorVariable]:
    """A family's parameters as random variables. By default each is positive, with a gamma."""
    if isinstance(family, BetaConjugateFamily):
        return [variable(pm.Beta, "p", prior.counts[:, 1], prior.counts[:, 0])]
    if isinstance(family, DirichletConjugateFamily):
        return [variable(pm.Dirichlet, "p", prior.counts)]
    if isinstance(family, catalogue.VonMisesFisher):
        return [variable(pm.Normal, "natural", prior.centre, prior.spread)]
    if isinstance(family, catalogue.Normal):
        offset, factor = (np.resize(array[:, 0], len(prior.df)) for array in family.units())
        variance = variable(pm.InverseGamma, "variance", prior.df / 2, prior.scale * factor**2 / 2)

        def normal(name: str, centre: Array, kappa: Array, dims: tuple[str, ...]) -> TensorVariable:
            return pm.Normal(name, centre, pt.sqrt(variance / kappa), dims=dims)

        mean = variable(normal, "mean", offset + factor * prior.centre, prior.kappa)
        return [mean, pt.sqrt(variance)]
    names = [coordinate.removeprefix("log ") for coordinate in family.coordinates]
    if family.is_vector:
        return [variable(pm.Gamma, names[0], prior.shape, prior.rate)]
    settings = zip(names, prior.shape.T, prior.rate.T, strict=True)
    return [variable(pm.Gamma, *each) for each in settings]


# The norm in which each of these families' rows has length 1, but for rounding.
_NORMS: dict[type, int] = {catalogue.Dirichlet: 1, catalogue.VonMisesFisher: 2}

# From a family, its observations and its parameters, to PyMC's distribution and arguments.
_DENSITIES: dict[type, Callable[..., tuple[Any, dict[str, Any]]]] = {
    catalogue.Normal: lambda f, x, mean, sd: (pm.Normal, {"mu": mean, "sigma": sd}),
    catalogue.LogNormal: lambda f, x, mean, sd: (pm.LogNormal, {"mu": mean, "sigma": sd}),
    catalogue.Exponential: lambda f, x, rate: (pm.Exponential, {"lam": rate}),
    catalogue.Poisson: lambda f, x, rate: (pm.Poisson, {"mu": rate}),
    catalogue.Pareto: lambda f, x, shape: (pm.Pareto, {"alpha": shape, "m": np.float64(f.minimum)}),
    catalogue.Bernoulli: lambda f, x, p: (pm.Bernoulli, {"p": p}),
    catalogue.Binomial: lambda f, x, p: (pm.Binomial, {"n": np.int64(f.trials), "p": p}),
    catalogue.Geometric: lambda f, x, p: (pm.Geometric, {"p": p}),
    catalogue.NegativeBinomial: lambda f, x, p: (
        pm.NegativeBinomial,
        {"n": np.float64(f.successes), "p": p},
    ),
    catalogue.Categorical: lambda f, x, p: (pm.Categorical, {"p": p}),
    catalogue.Multinomial: lambda f, x, p: (pm.Multinomial, {"n": x.sum(axis=1), "p": p}),
    catalogue.Gamma: lambda f, x, shape, mean: (pm.Gamma, {"alpha": shape, "beta": shape / mean}),
    catalogue.ChiSquared: lambda f, x, df: (pm.ChiSquared, {"nu": df}),
    catalogue.InverseGaussian: lambda f, x, shape, mean: (pm.Wald, {"mu": mean, "phi": shape}),
    catalogue.Beta: lambda f, x, a, b: (pm.Beta, {"alpha": a, "beta": b}),
    catalogue.Dirichlet: lambda f, x, alpha: (pm.Dirichlet, {"a": alpha}),
    catalogue.VonMises: lambda f, x, natural: (Angle, {"natural": natural}),
    catalogue.VonMisesFisher: lambda f, x, natural: (Direction, {"natural": natural}),
}
