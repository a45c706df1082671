"""One ordinal row, as a function of two scores: a, and the gap δ between its level's cuts.

a is measured from the middle of that gap, so the likelihood is F(δ/2 − a) − F(−δ/2 − a). At an end
of the scale there is one cut, and δ is zero. Group effects move a alone.

The methods are those of a two-class link with one more argument. They work entry by entry and
broadcast, and derivatives have a first axis for a and δ.
"""

from dataclasses import dataclass

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.binary import BinaryLikelihood, sign

# A row's label. The last stands for the prior of a gap, and its likelihood is δ.
LOWEST, HIGHEST, MIDDLE, PRIOR = range(4)
# Under this gap ln p carries on as a straight line, so that a search can find its way back.
_LEAST_GAP = 1e-8
# Far out in a tail two cuts can round to one. Their ln F then differ by this much.
_TINY = 1e-100


@dataclass(frozen=True)
class Interval:
    """ln p = ln P(near) + g(D), where D = ln P(near) − ln P(far) and g(D) = ln(1 − exp(−D)).

    P is F or 1 − F, whichever keeps more digits, and near is the cut at which it is larger.
    """

    link: BinaryLikelihood

    @property
    def logits_per_unit(self) -> float:
        return self.link.logits_per_unit

    def intervals(self, labels: Array) -> tuple[Array, Array]:
        """As `Cumulative.intervals`, for scores that are a and δ already."""
        return np.eye(2), labels

    def log_p(self, a: Array, gap: Array, t: Array) -> Array:
        near, far, is_low = self._cuts(a, gap, t)
        p = self.link.p(near, is_low)
        if (t == MIDDLE).any():
            p -= self.link.p(far, is_low) * (t == MIDDLE)
        value = np.log(np.maximum(p, _TINY))
        # Logs throughout take three times as long, so they are kept for what would underflow.
        if (tiny := p < _TINY).any():
            *ends, side, kind = (v[tiny] for v in np.broadcast_arrays(near, far, is_low, t))
            high, low = self.link.log_p(np.array(ends), side)
            value[tiny] = _in_logs(high, low, kind)
        return _with_gaps(value, gap, t)

    def terms(self, a: Array, gap: Array, t: Array) -> tuple[Array, Array, Array]:
        """ln p, its gradient, and minus its Hessian."""
        near, far, is_low = self._cuts(a, gap, t)
        (high, up, bend), (low, down, other) = (self.link.terms(z, is_low) for z in (near, far))
        rise, half, is_row = _rise(high, low, t), sign(is_low) / 2, t != PRIOR
        fall = np.array([down - up, half * (up + down)])  # The gradient of D.
        slope = is_row * np.array([-up, half * up]) + rise * fall
        curvature = rise * (1 + rise) * fall * fall[:, None]
        bend, other = (is_row + rise) * bend, rise * other
        even, odd = bend - other, -half * (bend + other)
        curvature += np.array([[even, odd], [odd, even / 4]])
        of_prior = ~is_row / gap.clip(min=_LEAST_GAP)
        slope[1] += of_prior
        curvature[1, 1] += of_prior**2
        return _with_gaps(_in_logs(high, low, t), gap, t), slope, curvature

    def expand(self, scores: Array, t: Array) -> list[Array]:
        """The same with rows first, as a `Likelihood` has them."""
        return [part.T for part in self.terms(scores[:, 0], scores[:, 1], t)]

    def third_derivative(self, a: Array, gap: Array, t: Array, cov: Array | None = None) -> Array:
        """The gradient of Σⱼₖ covⱼₖ ∂ⱼ∂ₖ ln p. By default, that of the second derivative in a."""
        near, far, is_low = self._cuts(a, gap, t)
        value, slope, curvature = self.link.terms(z := np.array([near, far]), is_low)
        rise, half = _rise(value[0], value[1], t), sign(is_low) / 2
        # How each cut's z moves with each score, and the covariance of the two z.
        moves = np.array([[0 * half - 1, half], [0 * half - 1, -half]])
        cov = np.diag([1.0, 0.0])[..., None] if cov is None else cov
        among = np.einsum("ijn,jkn,lkn->iln", moves, cov, moves)
        signs, own = np.array([[1.0], [-1.0]]), np.array([among[0, 0], among[1, 1]])
        along, second, bend = signs * slope, -signs * curvature, rise * (1 + rise)
        moved = (among * along).sum(axis=1)
        found = np.array([1 + rise, -rise]) * self.link.third_derivative(z, is_low) * own
        found -= bend * (along * (second * own).sum(axis=0) + 2 * second * moved)
        found += bend * (1 + 2 * rise) * along * (along * moved).sum(axis=0)
        return (t != PRIOR) * (found[:, None] * moves).sum(axis=0)

    def _cuts(self, a: Array, gap: Array, t: Array) -> tuple[Array, Array, Array]:
        """c − a at the near cut and the far one, and whether P is F."""
        is_low = (t == LOWEST) | ((t == MIDDLE) & (a >= -self.link.median))
        half = (is_low - 0.5) * (np.maximum(gap, _LEAST_GAP) * (t == MIDDLE))
        return half - a, -half - a, is_low


def log_difference(near: Array, far: Array) -> Array:
    """ln(exp(near) − exp(far))."""
    return near + np.log(-np.expm1((far - near).clip(max=-_TINY)))


def _in_logs(near: Array, far: Array, t: Array) -> Array:
    return np.where(t == MIDDLE, log_difference(near, far), near)


def _with_gaps(value: Array, gap: Array, t: Array) -> Array:
    """With the prior's rows, and the straight line under the least gap."""
    if (t == PRIOR).any():
        value = np.where(t == PRIOR, np.log(gap.clip(min=_LEAST_GAP)), value)
    return value + (gap / _LEAST_GAP - 1).clip(max=0) * (t >= MIDDLE)


def _rise(near: Array, far: Array, t: Array) -> Array:
    """g′(D), or zero where there is no far cut."""
    return (t == MIDDLE) / np.expm1((near - far).clip(_TINY, 700))
