"""Regression, with each of its links, in PyMC."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import linalg

from bayeslin._util.arrays import Array
from bayeslin.data.centred_design import CentredDesign
from bayeslin.data.design import Design
from bayeslin.inference.model import Target
from bayeslin.inference.posterior import GaussianPosterior
from bayeslin.latent.model import Regression
from bayeslin.latent.terms.default_priors import DefaultPrior
from bayeslin.latent.terms.priors import StudentTPrior
from bayeslin.likelihoods.twin_links import LINKS, LogitLink, SoftmaxLink, weigh
from bayeslin.likelihoods.twin_sums import WhitenedSum


class Extras(NamedTuple):
    """Terms with variables of their own: smooths change "beta", and groups the scores."""

    on_beta: Callable[[Any], Any] = lambda beta: beta
    on_scores: Callable[[Any], Any] = lambda scores: scores


@dataclass(frozen=True)
class Build:
    """A `Target`'s model, from its log density in z and in the data, by name.

    `size` is z's, or the name of a matrix with so many columns. With no size in the graph, one
    entry of the compile cache serves every size.
    """

    log_density: Callable[[TensorVariable, Mapping[str, Any]], Any]
    size: int | str

    def __call__(self, arrays: Mapping[str, Array]) -> pm.Model:
        with pm.Model(model=None) as sampled:
            held = {name: pm.Data(name, np.ascontiguousarray(v)) for name, v in arrays.items()}
            size = held[self.size].shape[1] if isinstance(self.size, str) else self.size
            pm.Potential("log_posterior", self.log_density(pm.Flat("z", shape=size), held))
        return sampled


def model(description: Regression, extras: Extras | None = None) -> pm.Model:
    """The free variable "beta" has the prior. "w" and the data "X" are in the user's units."""
    description = description.in_full
    design, rows = description.design, description.rows.whole()
    link = LINKS[type(description.likelihood)]
    coords: dict[str, Any] = {"row": np.arange(len(rows)), "parameter": list(design.names)}
    dims: tuple[str, ...] = ("parameter",)
    if len(description.classes) > 2:
        coords["class"], dims = list(description.classes), ("class", "parameter")

    # Without `model=None`, PyMC would add all this to any model that the user has open.
    with pm.Model(coords=coords, model=None) as twin:
        scores, w = linear_scores(description, dims, extras)
        pm.Deterministic("w", w - w.mean(axis=0) if "class" in dims else w, dims=dims)
        link.observe(scores, rows.labels)
        count_repeats(rows.weights, link.log_likelihood(scores, rows.labels))
    return twin


def count_repeats(weights: Array, log_likelihood: Any) -> None:
    if (weights != 1).any():
        weigh("y", pm.Data("sample_weight", weights, dims="row"), log_likelihood)


def linear_scores(
    description: Regression, dims: tuple[str, ...], extras: Extras | None = None
) -> tuple[Any, Any]:
    """Add "X" and "beta" to the open model. Return the scores, and the user's weights."""
    design, rows, prior = description.design, description.rows.whole(), description.prior
    assert prior is not None
    ones = np.ones(int(design.intercept))
    columns = np.hstack([np.tile(ones, (len(rows), 1)), design.features(rows.X)])
    X = pm.Data("X", columns, dims=("row", dims[-1]))
    beta = _weights(prior, dims, tuple(len(pm.Model.get_context().coords[dim]) for dim in dims))
    on_beta, on_scores = extras or Extras()
    beta = on_beta(beta)
    if isinstance(prior, DefaultPrior) and prior.mixing:
        beta = _mixed(beta, prior.mixing.matrix.tocoo()) + prior.mean
    if isinstance(design, CentredDesign):
        beta = _mixed(beta, design.basis.matrix.tocoo())
    w = _in_user_units(beta, design) if prior.standardize else beta
    if prior.standardize:
        X = (X - np.append(0 * ones, design.centre)) / np.append(ones, design.scale)
    scores = X @ beta.T
    if rows.offset is not None:
        scores += pm.Data("offset", rows.offset, dims="row")
    return on_scores(scores), w


def _weights(prior: Any, dims: tuple[str, ...], shape: tuple[int, ...]) -> TensorVariable:
    # Sized by `dims` alone, PyMC would redraw "beta" from its prior for a trace that labels
    # "parameter" otherwise, as a softmax fit's tree does.
    size = {"dims": dims, "shape": shape}
    if isinstance(prior, StudentTPrior):
        return pm.StudentT("beta", nu=prior.df, mu=0, sigma=prior.scale, **size)
    if isinstance(prior, DefaultPrior) and prior.mixing:
        return pm.Normal("beta", sigma=prior.sds, **size)
    if prior.cov.ndim == 2:
        return pm.MvNormal("beta", mu=prior.mean, cov=prior.cov, **size)
    return pm.Normal("beta", mu=prior.mean, sigma=np.sqrt(prior.cov), **size)


def _mixed(beta: TensorVariable, matrix: Any) -> TensorVariable:
    """The sparse matrix times each class's `beta`."""
    return pt.zeros_like(beta)[..., matrix.row].inc(beta[..., matrix.col] * matrix.data)


def _in_user_units(beta: Any, design: Design, join: Callable = pt.concatenate) -> Any:
    """From weights on (1, (x − centre) / scale) to weights on (1, x), along the last axis."""
    slopes = beta[..., int(design.intercept) :] / design.scale
    if not design.intercept:
        return slopes
    return join([beta[..., :1] - (slopes @ design.centre)[..., None], slopes], axis=-1)


def target(description: Regression, whitening: Sequence[GaussianPosterior]) -> Target:
    """The same posterior up to a constant, with every fixed product taken in advance."""
    (gaussian,) = whitening
    rows, link = description.rows.whole(), LINKS[type(description.likelihood)]
    phi = description.design.matrix(rows.X)
    # The weights are `affine @ (1, z)`, as (score, term, 1 + coordinates).
    affine = np.column_stack([gaussian.centre, gaussian.root])
    affine = affine.reshape(description.score_count, phi.shape[1], -1)

    # Only each class's lead over class 0 matters. With two classes, that is the one score.
    leads: Array = affine
    classes = len(description.classes)
    if classes > 2:
        by_class = np.tensordot(description.likelihood.contrasts, affine, axes=1)
        leads = by_class[1:] - by_class[0]
    leads = leads.reshape(-1, leads.shape[-1])
    if rows.offset is not None:
        # An offset is one more column, whose weight is always 1.
        phi = np.column_stack([phi, rows.offset])
        leads = np.vstack([leads, np.eye(1, leads.shape[1])])
    data = {
        "w": leads[:, 0],
        "w_slope": leads[:, 1:],
        "phi": phi.T,
        "labels": rows.labels,
        "weights": rows.weights,
        **prior_data(description, affine),
    }

    def log_density(z: TensorVariable, held: Mapping[str, Any]) -> Any:
        sample = held["phi"], held["labels"], held["weights"]
        if isinstance(link, LogitLink | SoftmaxLink) and "df" not in held:
            maps = held["w"], held["w_slope"], held["u"], held["u_slope"]
            return WhitenedSum()(z, *maps, *sample)[0]
        w = (held["w"] + held["w_slope"] @ z).reshape((classes - 1, -1))
        return link.total(w, *sample) + prior_sum(z, held)

    key: tuple[object, ...] = (type(link), classes, description.size, len(leads), "df" in data)
    return Target(key, Build(log_density, "w_slope"), data)


def prior_data(description: Regression, affine: Array) -> dict[str, Array]:
    """u + u_slope z has independent standard normal or t entries under the prior."""
    prior: Any = description.prior
    beta = affine.copy()
    if not prior.standardize:
        beta = _in_user_units(beta.mT, description.design, np.concatenate).mT
    if isinstance(prior, StudentTPrior):
        unit, extra = beta / prior.scale[:, None], {"df": np.array([float(prior.df)])}
    else:
        if len(description.classes) == 2:
            beta[..., 0] -= prior.mean
        lower = prior.triangular_root()
        lower = lower if lower.ndim == 2 else np.diag(lower)
        unit, extra = np.array([linalg.solve_triangular(lower, b, lower=True) for b in beta]), {}
    unit = unit.reshape(-1, unit.shape[-1])
    return {"u": unit[:, 0], "u_slope": unit[:, 1:], **extra}


def prior_sum(z: TensorVariable, held: Mapping[str, TensorVariable]) -> TensorVariable:
    u = held["u"] + held["u_slope"] @ z
    if "df" in held:
        df = held["df"][0]
        return -(df + 1) / 2 * pt.log1p(u**2 / df).sum()
    return -(u**2).sum() / 2
