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
from bayeslin.latent.model import Regression
from bayeslin.latent.wide import WideRegression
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
    if not isinstance(model, Regression) or isinstance(model, WideRegression):
        raise ValueError(
            f"{what} is an approximation of your own, which compare takes for a regression with no "
            "group terms and no more weights than rows. For this model, give compare the "
            "estimator's to_pymc(X, y) and draws of its variables."
        )
    start = GaussianPosterior(model.names, np.zeros(model.size), np.eye(model.size))
    names = model.predictor(start).parameter_names

    def working(points: Array) -> Array:
        # With softmax, this also centres each weight over the classes.
        by_class = model.design.from_user_units(points.reshape(len(points), -1, model.design.width))
        return (np.linalg.pinv(model.likelihood.contrasts) @ by_class).reshape(len(points), -1)

    if not is_gaussian:
        return OwnDraws(unchained(model.names, working(_draws(given, names, what))))
    if len(given.mean) != len(names):
        raise ValueError(
            f"{what} has {len(given.mean)} dimensions, and needs one for each of "
            f"{listing(names, 40)}, in that order."
        )
    root = np.transpose(np.linalg.qr(working(covariance_root(given.cov).T), mode="r"))
    return OwnGaussian(GaussianPosterior(model.names, working(given.mean[None])[0], root))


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
