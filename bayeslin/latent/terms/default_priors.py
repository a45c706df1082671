"""The priors "weak" and "evidence", and those by name: one shape, at any scale."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg, sparse

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin.data.centred_design import CentredDesign, Mixing
from bayeslin.data.design import Design, feature_names
from bayeslin.data.rows import Rows
from bayeslin.latent.centring import CentredBasis
from bayeslin.latent.terms.priors import GaussianPrior
from bayeslin.likelihoods.base import Likelihood

# The weak prior's sds, in logits.
INTERCEPT_SD = 5.0
COEFFICIENT_SD = 2.5
# "auto" is "evidence" with more columns than this, and fewer rows than this for each.
_MANY_COLUMNS = 10
_FEW_ROWS_PER_COLUMN = 5


@dataclass(frozen=True, eq=False, kw_only=True)
class DefaultPrior(GaussianPrior):
    """Weights on one design's Φ that are `mean` + `mixing` v, for independent v with these `sds`.

    With no `mixing` the weights are themselves independent. The sds that are `scaled` are in
    proportion to `scale`. The others are the intercept's and those of the weights `named`.
    """

    sds: Array
    mixing: Mixing | None
    scaled: Array
    scale: float
    intercept_sd: float | None
    named: tuple[str, ...]
    by_evidence: bool = False

    cov: ClassVar[Any] = property(  # type: ignore[misc]
        lambda self: self.sds**2 if self.mixing is None else (self.root() @ self.root().T).toarray()
    )

    def __post_init__(self) -> None:
        """No user writes one, so there is nothing to check."""

    def at(self, scale: float) -> Self:
        sds = np.where(self.scaled, self.sds * (scale / self.scale), self.sds)
        return replace(self, sds=sds, scale=scale, by_evidence=False)

    def widened(self, factor: float) -> Self:
        intercept_sd = self.intercept_sd and self.intercept_sd * factor
        wider = replace(self.at(self.scale * factor), intercept_sd=intercept_sd)
        return replace(wider, sds=self.sds * factor)

    def restricted(self, size: int, kept: Array) -> Self:
        if len(kept) != len(self.sds):
            raise ValueError("This prior was made for other columns.")
        return self

    def root(self) -> Any:
        if self.mixing is None:
            return self.sds
        return self.mixing.matrix @ sparse.diags_array(self.sds)

    def triangular_root(self) -> Array:
        if self.mixing is None:
            return self.sds
        # Cholesky would square the root's condition number, which a power of a year makes large.
        lower = linalg.qr(self.root().T.toarray(), mode="r", overwrite_a=True)[0].T
        return lower * np.sign(np.diag(lower))

    def unmixed(self, steps: Array) -> Array:
        """The v of each step away from the mean, along the last axis."""
        return steps if self.mixing is None else self.mixing.solve(steps)

    def usual_scale(self, intercept: bool) -> float:
        return self.scale

    def statement(self, intercept: bool) -> str:
        words = (
            f"Gaussian with mean 0 and sd {self.scale:.4g}"
            + (", which the evidence chose," if self.by_evidence else "")
            + " per sd of a numeric column, and on the difference between any two levels or values "
            "of a two-valued column. Products and powers are taken of centred columns"
        )
        if self.intercept_sd:
            words += f". The average score has sd {self.intercept_sd:.4g}"
        return words + (f". Priors given by name: {listing(self.named)}" if self.named else "")


def has_few_rows(design: Design, class_totals: Array) -> bool:
    """Whether the prior's scale matters enough for "auto" to choose it by the evidence."""
    rarer, columns = class_totals.sum() - class_totals.max(), len(design.kept)
    return columns > _MANY_COLUMNS and rarer < _FEW_ROWS_PER_COLUMN * columns


def weak_prior(
    likelihood: Likelihood,
    design: Design,
    basis: CentredBasis,
    named: Mapping[str, GaussianPrior],
    rows: Rows,
) -> DefaultPrior:
    """The "weak" prior, but for the `named` weights, which are independent of all others."""
    unit, given = likelihood.logits_per_unit, _by_place(design, len(likelihood.contrasts), named)
    scaled = np.ones(design.width, bool)
    sds, mean = np.full(design.width, COEFFICIENT_SD / unit), np.zeros(design.width)
    intercept_sd = None
    if basis.constant is not None and basis.constant not in given:
        sds[basis.constant] = intercept_sd = INTERCEPT_SD / unit
        scaled[basis.constant] = False
        if rows.offset is not None:
            # The prior is on the average score, or an exposure's unit would move the answers.
            mean[basis.constant] = -np.average(rows.offset, weights=rows.weights)
    for j, prior in given.items():
        mean[j], sds[j], scaled[j] = prior.mean, np.sqrt(prior.cov), False
    matrix = _to_weights(design, basis, given, scaled)
    return DefaultPrior(
        matrix * mean if matrix.ndim == 1 else matrix @ mean,
        True,
        sds=sds * abs(matrix) if matrix.ndim == 1 else sds,
        mixing=None if matrix.ndim == 1 else Mixing.of(matrix),
        scaled=scaled,
        scale=COEFFICIENT_SD / unit,
        intercept_sd=intercept_sd,
        named=tuple(named),
    )


def _to_weights(
    design: Design, basis: CentredBasis, given: Mapping[int, GaussianPrior], scaled: Array
) -> Any:
    """The sparse map from independent variables to the weights or, if that is all, its diagonal."""
    if basis.weights.ndim == 1 and not given:
        return basis.weights
    weights = (
        basis.weights if basis.weights.ndim == 2 else sparse.diags_array(basis.weights).tocsr()
    )
    matrix = _with_named(weights, design, given) @ _exchangeable(basis, scaled)
    if not isinstance(design, CentredDesign):
        matrix = weights @ matrix
    matrix.eliminate_zeros()
    return matrix.diagonal() if matrix.nnz == design.width and matrix.diagonal().all() else matrix


def _exchangeable(basis: CentredBasis, scaled: Array) -> sparse.csr_array:
    """A root of the centred coefficients' correlations.

    If every level has an independent effect, two differences from the baseline share the
    baseline's, and so half their variance.
    """
    alone = np.ones(len(scaled), bool)
    entries = []
    for family in basis.families:
        if len(places := np.array(sorted(j for j in family if scaled[j]))) > 1:
            correlations = np.ones((len(places), len(places)))
            for levels in np.transpose([family[j] for j in places]):
                correlations[levels[:, None] != levels] /= 2
            root = sparse.coo_array(np.linalg.cholesky(correlations))
            entries.append((root.data, places[root.row], places[root.col]))
            alone[places] = False
    places = np.flatnonzero(alone)
    entries.append((np.ones(len(places)), places, places))
    values, *at = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((values, tuple(at)), shape=(len(scaled),) * 2)


def _with_named(
    weights: sparse.csr_array, design: Design, given: Mapping[int, GaussianPrior]
) -> sparse.csr_array:
    """The map to the centred coefficients, from the same with each named weight in its place."""
    places, identity = list(given), sparse.eye_array(design.width, format="csr")
    if not given:
        return identity
    chosen, units = identity[places], np.append(np.ones(int(design.intercept)), design.scale)
    reading = chosen.tolil()
    for row, (j, prior) in enumerate(given.items()):
        if not prior.standardize:
            reading[row, j] = 1 / units[j]
            if j < design.intercept:
                reading[row, 1:] = -design.centre / design.scale
    named = reading.tocsr() @ weights
    solved = sparse.csr_array(np.linalg.inv(named[:, places].toarray()))
    others = identity - chosen.T @ chosen
    return others + chosen.T @ solved @ (chosen - named @ others)


def _by_place(
    design: Design, classes: int, named: Mapping[str, GaussianPrior]
) -> dict[int, GaussianPrior]:
    if not named:
        return {}
    places = {name: j for j, name in enumerate(design.names)}
    every = [*design.names[: int(design.intercept)], *feature_names(design.columns)]
    for name, prior in named.items():
        _check_entry(name, prior, every, classes)
    return {places[name]: prior for name, prior in named.items() if name in places}


def _check_entry(name: object, prior: object, names: list[str], classes: int) -> None:
    if name not in names:
        close = get_close_matches(str(name), names, n=1)
        raise ValueError(
            f"prior names {name!r}, which is not a coefficient."
            + (f" Did you mean {close[0]!r}?" if close else "")
            + f" There are {listing(names, 40)}."
        )
    if not isinstance(prior, GaussianPrior) or np.ndim(prior.mean) or np.ndim(prior.cov):
        raise ValueError(
            f"prior[{name!r}] must be a GaussianPrior with one mean and one variance, such as "
            f"GaussianPrior(0.7, 0.3**2), not {prior!r}."
        )
    if classes > 2 and prior.mean != 0:
        raise ValueError(
            f"prior[{name!r}] must have a mean of 0: past two classes it holds for every class, "
            "and a mean that they all share has no effect."
        )
