"""The prior that smooths put on a design's weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import Array, name_array
from bayeslin._util.messages import listing
from bayeslin._util.pickling import Stored
from bayeslin.data.design import Design
from bayeslin.data.training import Training
from bayeslin.inference.newton import Expansion
from bayeslin.latent.centring import CentredBasis
from bayeslin.latent.terms.default_priors import DefaultPrior

# Each sd is half Student t with 3 degrees of freedom and this scale, in logits. Under ∫f″² a
# narrow bump needs a far larger sd than its height, which a half-normal would not allow.
SD_SCALE = 2.5


def check_smooths(training: Training, prior: object) -> None:
    columns = training.columns
    if len(training.classes) > 2 and not training.ranks:
        raise ValueError(
            "A smooth needs two classes, or ordered ones. With more, each class would need a "
            "curve of its own. Use OrdinalRegression, or ns(x, df=4)."
        )
    if not (isinstance(prior, DefaultPrior | Mapping) or str(prior) in ("auto", "weak")):
        raise ValueError(
            "A smooth brings its own prior, so the other terms take prior='weak', or a dict from "
            "coefficients' names to GaussianPriors."
        )
    fixed = {name for _, span in columns.smooths for name in columns.coding.names[span]}
    if isinstance(prior, Mapping) and (named := (fixed | {"intercept"}) & prior.keys()):
        raise ValueError(
            f"prior cannot name {listing(sorted(named))}, which rests on a smooth's own prior."
        )


def smooth_places(design: Design) -> list[Array]:
    """For each smooth, where its weights are."""
    first = int(design.intercept)
    return [
        first + design.kept.searchsorted(np.arange(s.start, s.stop))
        for _, s in design.columns.smooths
    ]


def with_smooths(basis: CentredBasis, design: Design) -> CentredBasis:
    """The basis in which a smooth's weights are its line's slope, and then its bends."""
    if not (every := smooth_places(design)):
        return basis
    change = sparse.eye_array(design.width, format="lil")
    for places, (smooth, _) in zip(every, design.columns.smooths, strict=True):
        units = design.scale[places - design.intercept] / basis.weights.diagonal()[places]
        change[np.ix_(places, places)] = units[:, None] * smooth.root
    return basis._replace(weights=basis.weights @ change.tocsr())


@dataclass(frozen=True, eq=False)
class Penalty(Stored):
    """θ has the log sd of each smooth's bends. The weight at `places[j]` belongs to `owners[j]`.

    A fit adds each smooth's effective degrees of freedom.
    """

    labels: Array
    places: Array
    owners: Array
    sd_scale: float
    edf: Array | None = None

    reported, compared = np.exp, np.positive

    @classmethod
    def of(cls, design: Design, logits_per_unit: float) -> Self:
        bends = [places[1:] for places in smooth_places(design)]
        labels = name_array(smooth.label for smooth, _ in design.columns.smooths)
        owners = np.repeat(np.arange(len(bends)), list(map(len, bends)))
        return cls(labels, np.concatenate(bends), owners, SD_SCALE / logits_per_unit)

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> Array:
        return name_array(f"sd({label})" for label in self.labels)

    @property
    def compared_scales(self) -> list[str]:
        return ["log "] * self.size

    def prior_at(self, prior: Any, theta: Array) -> DefaultPrior:
        sds = prior.sds.copy()
        sds[self.places] = np.exp(theta)[self.owners]
        return replace(prior, sds=sds)

    def change(self, theta: Array, size: int) -> Expansion:
        """The prior on so many weights at θ, over that with every sd at 1, about zero."""
        log_sds = theta[self.owners]
        precisions = np.bincount(self.places, np.expm1(-2 * log_sds), size)
        return Expansion(-log_sds.sum(), np.zeros(size), np.diag(precisions))

    def log_change(self, weights: Array, theta: Array) -> Array:
        """The ln of the same ratio, for each row of `weights` and of θ."""
        log_sds = theta[:, self.owners]
        return -(weights[:, self.places] ** 2 * np.expm1(-2 * log_sds) / 2 + log_sds).sum(axis=1)

    def log_prior(self, theta: Array) -> Array:
        """ln p(θ), with the Jacobian of the log, for each θ along the last axis."""
        log_ratio = theta - np.log(self.sd_scale * np.sqrt(3))
        return (np.log(4 / np.pi) + log_ratio - 2 * np.logaddexp(0, 2 * log_ratio)).sum(axis=-1)

    def statement(self, design: Design) -> str:
        each = "; ".join(
            f"{smooth.label} with {len(smooth.knots)} knots, and 0 at {smooth.baseline:.4g}"
            for smooth, _ in design.columns.smooths
        )
        return (
            f"Natural cubic splines, penalised by ∫f″²: {each}. A parameter such as s(x)[2] is the "
            "curve's height at x = 2. Its sd is how far the prior lets it stray from a straight "
            f"line, and is half Student t₃ with scale {self.sd_scale:.4g}"
        )
