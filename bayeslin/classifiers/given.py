"""A user's own approximation to a regression's posterior, as a method that can be judged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin._util.arrays import Array, Seed
from bayeslin._util.messages import listing
from bayeslin.inference.base import Fit, Method
from bayeslin.inference.model import Description
from bayeslin.inference.posterior import GaussianPosterior, Posterior, covariance_root
from bayeslin.latent.hierarchical import Hierarchical
from bayeslin.latent.model import Regression
from bayeslin.latent.ordinal.model import Ordinal
from bayeslin.pymc_model.draws import FEWEST_DRAWS, unchained


@dataclass(frozen=True, eq=False)
class OwnGaussian(Method[Description]):
    """`posterior` is in the working coordinates of the model that it was given for."""

    posterior: Posterior

    name = "given"
    is_given = True

    def fit(self, description: Description, random_state: Seed) -> Fit:
        return Fit(self.posterior)

    def as_argument(self) -> Method:
        return self


@dataclass(frozen=True, eq=False)
class OwnDraws(OwnGaussian):
    is_sampler = True


def read_given(given: Any, model: Description, what: str) -> Method:
    """From draws or a frozen Gaussian, in the user's units. `what` names it in errors."""
    is_gaussian = hasattr(given, "cov_object")
    if not (is_gaussian or isinstance(given, pd.DataFrame)):
        raise ValueError(
            f"{what} is of type {type(given).__name__}. It must be a value of inference=, a "
            "DataFrame of draws with a column for each of posterior_.names, or a frozen "
            "scipy.stats.multivariate_normal over them."
        )
    full = _with_every_weight(model, what)
    anywhere = GaussianPosterior(full.names, np.zeros(full.size), np.zeros((full.size, 1)))
    names = full.predictor(anywhere).parameter_names
    if not is_gaussian:
        draws = _working(full, _draws(given, names, what))
        if isinstance(full, Ordinal) and (draws[:, full.design.width :] <= 0).any():
            raise ValueError(
                f"In {what}, {listing(names[: full.gaps + 1])} must rise in each draw."
            )
        return OwnDraws(unchained(full.names, draws))
    if len(given.mean) != len(names):
        raise ValueError(
            f"{what} has {len(given.mean)} dimensions, and needs one for each of "
            f"{listing(names, 40)}, in that order."
        )
    root = np.transpose(np.linalg.qr(_working(full, covariance_root(given.cov).T), mode="r"))
    return OwnGaussian(GaussianPosterior(full.names, _working(full, given.mean[None])[0], root))


def _with_every_weight(model: Any, what: str) -> Regression:
    """The model with a weight for each column: a user's fit need not keep to the rows' span."""
    if isinstance(model, Hierarchical):
        reason = "Group terms and smooths also need effects that are drawn along with their sds"
    elif not (isinstance(model, Regression) and model.term.has_coefficients):
        reason = "This model is not a regression on its columns"
    else:
        return model.in_full
    raise ValueError(
        f"{what} is an approximation of your own, which compare reads as a regression's "
        f"coefficients. {reason}. Give compare the estimator's to_pymc(X, y), and draws of its "
        "variables."
    )


def _working(model: Regression, points: Array) -> Array:
    """From the user's units. It is linear, so it also serves for a covariance's root."""
    if isinstance(model, Ordinal):
        cuts, slopes = np.hsplit(points, [model.gaps + 1])
        weights = model.design.from_user_units(np.column_stack([-cuts.mean(axis=1), slopes]))
        return np.hstack([weights, np.diff(cuts)])
    # With softmax, this also centres each weight over the classes.
    by_class = model.design.from_user_units(points.reshape(len(points), -1, model.design.width))
    return (np.linalg.pinv(model.likelihood.contrasts) @ by_class).reshape(len(points), -1)


def _draws(given: pd.DataFrame, names: Array, what: str) -> Array:
    if absent := [name for name in names if list(given.columns).count(name) != 1]:
        raise ValueError(
            f"{what} needs one column for each of {listing(absent, 40)}. "
            f"It has {listing(given.columns, 40)}."
        )
    if len(given) < FEWEST_DRAWS:
        raise ValueError(f"{what} has {len(given)} draws, and needs {FEWEST_DRAWS} or more.")
    draws = given[names].apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := ~np.isfinite(draws).all(axis=0)).any():
        raise ValueError(f"In {what}, some draws of {listing(names[bad])} are not finite numbers.")
    if (constant := np.ptp(draws, axis=0) == 0).any():
        raise ValueError(f"In {what}, {listing(names[constant])} has one value in every draw.")
    return draws
