"""A model's features as if made from centred columns, which no origin or baseline changes.

They span the same scores as Φ. So a prior that is simple on their coefficients is, by a change of
basis, a prior on the weights of Φ.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayeslin._util.arrays import Array, is_rounding
from bayeslin.data.centred_design import CentredDesign
from bayeslin.data.design import Design, moments
from bayeslin.data.ends import value_ranges
from bayeslin.data.rows import Rows
from bayeslin.formulas.monomials import Atom, Expander, Feature, Monomial, multiplied
from bayeslin.formulas.variables import Variable

# Of a centred feature, in its own sds.
_MOST_ROUNDING = 1e-3


class CentredBasis(NamedTuple):
    """Each column of `weights` is a centred feature, as weights on the plain Φ.

    A number is per sd, and a level or a two-valued column per difference. The feature at
    `constant` is 1, and then all the others average 0. Each of `families` maps the places of
    features that differ only in their levels to those levels. Where the features are the plain
    ones rescaled, `weights` may be only its diagonal.
    """

    weights: Any
    constant: int | None
    families: list[dict[int, Monomial]]

    def design_of(self, plain: Design) -> Design:
        """The design of these features, if they are not just the plain one's rescaled."""
        if plain.columns.formula is None or self.weights.count_nonzero() == plain.width:
            return plain
        return CentredDesign.of(plain, self.weights)


class _Spread(NamedTuple):
    """`gap` is the distance between a column's values if it has just two, or else 0."""

    mean: float
    sd: float
    gap: float


def centred_basis(design: Design, rows: Rows) -> CentredBasis:
    if design.columns.are_features and design.ends is not None and np.isinf(design.ends).all():
        return CentredBasis(np.ones(design.width), 0 if design.intercept else None, [])
    low, high = value_ranges(design.columns, rows, design.ends)[:, design.kept]
    gaps = np.nan_to_num(high - low)
    # A column of ones is an intercept by another name.
    ones = np.flatnonzero((low == 1) & (high == 1) & (not design.intercept))
    if design.columns.are_features and not ones.size:
        steps = design.scale / np.where(gaps > 0, gaps, design.scale)
        weights = np.append(np.ones(int(design.intercept)), steps)
        return CentredBasis(weights, 0 if design.intercept else None, [])
    expander = Expander()
    every = expander.features(design.columns.coding)
    features = [every[j] for j in design.kept]
    if ones.size and all(feature.lead for feature in features):
        features[ones[0]] = Feature.constant()
    mean, sd = design.centre, design.scale
    if not design.intercept:
        mean, sd = np.array(moments(design.columns, rows))[:, design.kept]
    spreads = list(map(_Spread, mean.tolist(), sd.tolist(), gaps.tolist()))
    if design.intercept:
        features, spreads = [Feature.constant(), *features], [_Spread(1, 0, 0), *spreads]
    basis = _Centring(design, rows, expander.atoms, features, spreads).basis()
    _refuse_if_rounded_away(design, basis)
    return basis


def _refuse_if_rounded_away(design: Design, basis: CentredBasis) -> None:
    sizes = np.append(np.ones(int(design.intercept)), 1 + abs(design.centre) / design.scale)
    errors = np.finfo(float).eps * sizes @ abs(basis.weights)
    # A lone column loses nothing by being centred, however far from zero it lies.
    errors[np.diff(basis.weights.tocsc().indptr) == 1] = 0.0
    if errors.max() > _MOST_ROUNDING:
        raise ValueError(
            f"{design.names[errors.argmax()]!r} is made of numbers so far from zero that rounding "
            "hides how it varies. Centre them in the formula, as in center(x), or use poly(x, 2)."
        )


@dataclass
class _Centring:
    """`features` and their `spreads` run over the columns of Φ."""

    design: Design
    rows: Rows
    atoms: list[Atom]
    features: list[Feature]
    spreads: list[_Spread]
    _places: dict[Monomial, int] = field(default_factory=dict)
    _known: dict[int, _Spread] = field(default_factory=dict)
    _bases: dict[int, Array] = field(default_factory=dict)

    def basis(self) -> CentredBasis:
        self._place_leads()
        for (lead, parts), spread in zip(self.features, self.spreads, strict=True):
            if len(lead) == 1 and parts == {lead: 1.0}:
                self._known[lead[0]] = spread
        weights = _inverse(self._matrix(self.features)) @ self._matrix(
            [self._centred(feature.lead) for feature in self.features]
        )
        constant = self._places.get(())
        if constant is not None:
            # Take the constant, times its mean, from each of the others.
            means = np.array([spread.mean for spread in self.spreads]) @ weights
            means[constant] = 0.0
            weights = weights - weights[:, [constant]] @ sparse.csr_array(means[None])
        if self.design.intercept:
            weights = sparse.block_diag([[[1.0]], weights[1:, 1:]])
        scale = np.append(np.ones(int(self.design.intercept)), self.design.scale)
        return CentredBasis((sparse.diags_array(scale) @ weights).tocsr(), constant, self._families)

    def _place_leads(self) -> None:
        """A feature that repeats another, or has parts that the model lacks, becomes an atom."""
        while True:
            self._places = {f.lead: j for j, f in reversed(list(enumerate(self.features)))}
            apart = [
                j
                for j, (lead, parts) in enumerate(self.features)
                if self._places[lead] != j or not parts.keys() <= self._places.keys()
            ]
            if not apart:
                return
            for j in apart:
                self.features[j] = Feature.line(len(self.atoms))
                self.atoms.append(self.atoms[0]._replace(category=None))

    @cached_property
    def _families(self) -> list[dict[int, Monomial]]:
        found: dict[tuple, dict[int, Monomial]] = defaultdict(dict)
        for lead, j in self._places.items():
            if levels := tuple(a for a in lead if self.atoms[a].category is not None):
                numbers = tuple(a for a in lead if a not in levels)
                found[numbers, tuple(self.atoms[a].category for a in levels)][j] = levels
        return list(found.values())

    @cached_property
    def _anchored(self) -> set[int]:
        """The atoms whose origin matters even to maximum likelihood."""
        return {
            atom
            for lead in self._places
            for k, atom in enumerate(lead)
            if lead[:k] + lead[k + 1 :] not in self._places
        }

    def _centred(self, lead: Monomial) -> Feature:
        """The product of these atoms, each centred if the model has the terms that this makes."""
        centres: dict[int, float] = {}
        for atom in sorted(set(lead), key=lambda atom: (atom in self._anchored, atom)):
            trial = multiplied(Feature.line(a, 1, a == atom or a in centres) for a in lead)
            if trial.parts.keys() <= self._places.keys():
                centres[atom] = self._spread(atom).mean
        lines = (Feature.line(atom, 1.0, -centres.get(atom, 0.0)) for atom in lead)
        return multiplied([Feature.constant(1 / self._unit(lead, centres)), *lines])

    def _unit(self, lead: Monomial, centres: dict[int, float]) -> float:
        """The gaps of a product's two-valued numbers, times the sd of the rest of its numbers."""
        numbers = [atom for atom in lead if self.atoms[atom].category is None]
        gaps = prod(self._spread(atom).gap or 1.0 for atom in numbers)
        rest = [atom for atom in numbers if not self._spread(atom).gap]
        if not rest:
            return gaps
        if len(rest) == 1:
            mean, sd, _ = self._spread(rest[0])
            mean -= centres.get(rest[0], 0.0)
        else:
            factors = [self._values(atom) - centres.get(atom, 0.0) for atom in rest]
            mean, sd, _ = self._spread_of(np.prod(factors, axis=0))
        if () not in self._places or is_rounding(np.array(sd), np.array(mean)):
            sd = np.hypot(mean, sd)
        return gaps * (sd or 1.0)

    def _spread(self, atom: int) -> _Spread:
        if atom not in self._known:
            self._known[atom] = self._spread_of(self._values(atom))
        return self._known[atom]

    def _values(self, atom: int) -> Array:
        """Only a formula makes products, and its rows are in memory."""
        variable: Variable = self.atoms[atom].variable
        if id(variable) not in self._bases:
            self._bases[id(variable)] = variable.basis(variable.argument.values(self.rows.X))
        return self._bases[id(variable)][self.atoms[atom].place].astype(float)

    def _spread_of(self, x: Array) -> _Spread:
        low, high = x.min(), x.max()
        mean = low + np.average(x - low, weights=self.rows.weights)
        sd = np.sqrt(np.average((x - mean) ** 2, weights=self.rows.weights))
        return _Spread(mean, sd, 0.0 if ((low < x) & (x < high)).any() else high - low)

    def _matrix(self, features: list[Feature]) -> sparse.csr_array:
        """A column for each of these, and a row for each lead."""
        entries = [
            (value, self._places[part], j)
            for j, feature in enumerate(features)
            for part, value in feature.parts.items()
        ]
        values, *places = zip(*entries, strict=True)
        return sparse.csr_array((values, tuple(places)), shape=(len(features),) * 2, dtype=float)


def _inverse(matrix: sparse.csr_array) -> sparse.csr_array:
    """Of a matrix that is mostly the identity."""
    identity = sparse.eye_array(matrix.shape[0], format="csr")
    places = np.union1d(*(matrix - identity).nonzero())
    chosen = identity[places]
    block = np.linalg.inv(matrix[places][:, places].toarray()) - np.eye(len(places))
    return identity + chosen.T @ sparse.csr_array(block) @ chosen
