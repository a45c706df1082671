"""A Gaussian process's term: weights z on its kernel's features, and a remainder (§6.4.6)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from bayeslin._util import formatting as fmt
from bayeslin._util.arrays import Array, generator, name_array
from bayeslin._util.formatting import Note
from bayeslin.data.design import Design
from bayeslin.data.rows import Rows
from bayeslin.inference.joint import JointScores, Request
from bayeslin.latent.terms.base import Block, Report, Term
from bayeslin.latent.terms.kernel.basis import KernelBasis, kernel_inputs, without_constant
from bayeslin.likelihoods.base import Likelihood

# Past this prior sd, in logits, the link is nearly a step on the scale of the scores.
_LARGE_AMPLITUDE = 2.0
# At most this many new rows carry the remainders, down to this share of the prior's variance.
_MOST_ANCHORS, _NEGLIGIBLE = 1500, 1e-8


@dataclass(frozen=True, eq=False)
class KernelTerm(Term):
    """It reports the training rows' scores, so it keeps their `inputs` and `positions` in X."""

    design: Design
    basis: KernelBasis
    inputs: Array
    positions: Array

    has_coefficients = False
    integrates_remainder = True
    note_on_parameters = (
        "The parameters are the training rows' scores. In f[n], n is the row's position among "
        "the rows given to the fit, counting from 0, and not its label."
    )

    @property
    def size(self) -> int:
        return len(self.basis.points)

    @property
    def names(self) -> Array:
        return name_array(f"f[{n}]" for n in self.positions)

    def block(self, X: Array) -> Block:
        inputs = kernel_inputs(self.design, X)
        phi = self.basis.features(inputs)
        return Block(phi, remainder=self.basis.remainder(inputs, phi)[:, None])

    def report(self, weights: Array) -> Array:
        return (weights.reshape(-1, self.size) @ self._phi.T).reshape(*weights.shape[:-1], -1)

    @cached_property
    def _phi(self) -> Array:
        return self.basis.training_features(self.inputs)

    def joint(self, likelihood: Likelihood, request: Request, report: Report) -> JointScores:
        """The remainders are a Gaussian process too, whose features come from the rows asked for.

        What those leave, such as white noise, is each row's own.
        """
        kernel, z = self.basis.kernel, request.points
        anchors = self._anchors(request.scenarios) if request.scenarios else self.inputs[:1]
        at_anchors = self.basis.features(anchors)
        least = _NEGLIGIBLE * kernel.diag(anchors).max()
        left = kernel(anchors, anchors) - at_anchors @ at_anchors.T
        factor, order, rank, _ = linalg.lapack.dpstrf(left, least, lower=True)
        # LAPACK takes the first pivot however small it is.
        kept = order[: rank if left.diagonal().max() > least else 0] - 1
        lower = np.tril(factor[: len(kept), : len(kept)])

        def features(X: Array) -> tuple[Array, Array]:
            inputs = kernel_inputs(self.design, X)
            phi = self.basis.features(inputs)
            if len(kept):
                cross = kernel(anchors[kept], inputs) - at_anchors[kept] @ phi.T
                phi = np.hstack([phi, linalg.solve_triangular(lower, cross, lower=True).T])
            own = self.basis.remainder(inputs, phi)
            return phi, own[:, None] * (own.max() > 10 * least)

        weights = np.vstack([z.T, request.rng.standard_normal((len(kept), len(z)))])[:, None]
        return JointScores(likelihood, features, weights, np.ones((1, len(z))), z, report)

    def _anchors(self, scenarios: Sequence[Array]) -> Array:
        """The same rows of every scenario, since a contrast rests on their differences."""
        most = max(_MOST_ANCHORS // len(scenarios), 1)
        some = [X[generator(0).permutation(len(X))[:most]] for X in scenarios]
        return np.unique(kernel_inputs(self.design, np.vstack(some)), axis=0)

    def notes(self, rows: Rows, mean: Array, likelihood: Likelihood, misshapen: bool) -> list[Note]:
        sd = float(np.sqrt(without_constant(self.basis.kernel).diag(self.inputs).mean()))
        text = (
            f"Under this kernel a score has a prior sd of {fmt.significant(sd, 2)}, and the link "
            "does nearly all its rising within a few units. So a label cuts off one side of its "
            "row's score, and leaves a long tail on the other. The mode lies near the cut, and "
            "the mean well beyond it."
        )
        is_large = sd * likelihood.logits_per_unit > _LARGE_AMPLITUDE
        return [Note("Large amplitude", text)] if misshapen and is_large else []
