"""Gaussian process classification (§6.4.5), as regression on its kernel's features."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.gaussian_process.kernels import Kernel

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array
from bayeslin.data.rows import Rows
from bayeslin.inference.newton import Mode, find_mode
from bayeslin.latent.model import Whitened
from bayeslin.latent.sites import LinearScores
from bayeslin.latent.terms.base import Block
from bayeslin.latent.terms.kernel.basis import KernelBasis
from bayeslin.latent.terms.kernel.term import KernelTerm
from bayeslin.likelihoods.binary import BinaryLikelihood


@dataclass(frozen=True, eq=False)
class GaussianProcess(Whitened):
    likelihood: BinaryLikelihood
    term: KernelTerm = field()
    # Whose evidence chose the kernel's parameters, if they were not given.
    chosen_by: str | None = None
    # EP's, where its search ended.
    sites: Array | None = None

    twin = "bayeslin.latent.terms.kernel.twin"
    keeps_rows = True
    # Under a large amplitude the mode is far from the mass, and the expansion about it fails.
    tries_laplace = False

    @classmethod
    def of(cls, term: KernelTerm, link: BinaryLikelihood, classes: Array, rows: Rows) -> Self:
        return cls.on(term, Block(term.basis.training_features(term.inputs)), link, classes, rows)

    def with_kernel(self, kernel: Kernel, inducing: Array | None) -> Self:
        term = replace(self.term, basis=KernelBasis.of(kernel, self.inputs, inducing))
        return self.of(term, self.likelihood, self.classes, self.given_rows)

    def without_copies(self) -> Self | None:
        """With each input that has only one label counted once, if any counted for more."""
        term, rows, kinds = self.term, self.given_rows, self.kinds
        first, is_mixed = np.unique(kinds, return_index=True)[1], self.has_both_labels
        totals = np.bincount(kinds, rows.weights)[kinds]
        if (totals[~is_mixed] <= 1).all():
            return None
        kept = np.union1d(first, np.flatnonzero(is_mixed))
        weights = np.where(is_mixed, rows.weights, np.minimum(totals, 1))[kept]
        inputs, inducing = term.inputs[kept], self.basis.points if self.basis.rows is None else None
        basis = KernelBasis.of(self.basis.kernel, inputs, inducing)
        term = replace(term, basis=basis, inputs=inputs, positions=term.positions[kept])
        rows = replace(rows.take(kept), weights=weights)
        return self.of(term, self.likelihood, self.classes, rows)

    @property
    def has_both_labels(self) -> Array:
        """For each row, whether its input has."""
        shares = np.bincount(self.kinds, self.rows.labels) / np.bincount(self.kinds)
        return shares[self.kinds] % 1 > 0

    @cached_property
    def kinds(self) -> Array:
        """For each row, the number of its input among the distinct ones."""
        return np.unique(self.inputs, axis=0, return_inverse=True)[1].ravel()

    @property
    def basis(self) -> KernelBasis:
        return self.term.basis

    @property
    def inputs(self) -> Array:
        return self.term.inputs

    @cached_property
    def _mode(self) -> Mode:
        """To full precision, which the gradient of the evidence needs."""
        return find_mode(self)

    def latent_gaussian(self, every_row: bool = True) -> LinearScores:
        """Each row keeps its own site, as in the search for the kernel."""
        return replace(super().latent_gaussian(), start=self.sites)

    def statements(self) -> dict[str, str]:
        is_scaled = self.term.design.centre.any() or (self.term.design.scale != 1).any()
        columns = "standardised columns" if is_scaled else "columns as given"
        prior = f"A Gaussian process f with mean 0 and kernel {self.basis.kernel}, on the {columns}"
        if self.basis.rows is None:
            prior += f", through {fmt.counted(self.size, 'inducing point')}"
        origin = f"maximise {self.chosen_by}'s evidence" if self.chosen_by else "are fixed"
        if self.chosen_by and self.without_copies():
            origin += ", or foretell held-out inputs better than those that do"
        link = self.likelihood.formula.partition(": ")[2].replace("wᵀφ", "f(x)")
        return {
            "Likelihood": f"Gaussian process classification: {link}",
            "Prior": prior,
            "Kernel": f"Its parameters {origin}. Every method here shares this one kernel",
        }
