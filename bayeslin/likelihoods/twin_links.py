"""Each regression likelihood in PyMC: as an observed variable, and as one fast sum."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.utils import normalize_size_param

from bayeslin._util.arrays import Array
from bayeslin.likelihoods.base import Likelihood
from bayeslin.likelihoods.cloglog import PARABOLA_FROM, Cloglog
from bayeslin.likelihoods.logistic import Logistic
from bayeslin.likelihoods.probit import Probit
from bayeslin.likelihoods.softmax import Softmax
from bayeslin.likelihoods.twin_sums import SoftmaxSum


class LogBernoulliRV(SymbolicRandomVariable):
    name = "bernoulli"
    extended_signature = "[rng],[size],(),()->[rng],()"
    _print_name = ("LogBernoulli", "\\operatorname{LogBernoulli}")

    @classmethod
    def rv_op(
        cls, log_p0: TensorVariable, log_p1: TensorVariable, *, size: Any = None, rng: Any = None
    ) -> TensorVariable:
        outer = [normalize_rng_param(rng), normalize_size_param(size), log_p0, log_p1]
        inner = [*outer[:2], log_p0.type(), log_p1.type()]
        draws = pm.Bernoulli.dist(pt.exp(inner[3]), size=inner[1], rng=inner[0])
        return cls(inputs=inner, outputs=draws.owner.outputs)(*outer)


class LogBernoulli(pm.Discrete):
    """A Bernoulli variable, given ln p(0) and ln p(1).

    PyMC's own goes through 1 − p, which rounds to zero: the probit density is −∞ past a = 8, and
    PyMC 5's logit gradient is NaN past a = 37. A `pm.CustomDist` would lose its density when a
    pickled twin is loaded in a new process.
    """

    rv_type = LogBernoulliRV
    rv_op = LogBernoulliRV.rv_op

    @classmethod
    def dist(cls, log_p0: TensorVariable, log_p1: TensorVariable, **kwargs: Any) -> TensorVariable:
        return super().dist([pt.as_tensor(log_p0), pt.as_tensor(log_p1)], **kwargs)

    def logp(
        value: TensorVariable, log_p0: TensorVariable, log_p1: TensorVariable
    ) -> TensorVariable:
        return pt.switch(value, log_p1, log_p0)


def weigh(name: str, weights: Array, log_likelihood: TensorVariable) -> None:
    """Count each row of the observed variable `name` by its weight. It has counted once so far."""
    pm.Potential(f"{name}_weighting", (weights - 1) * log_likelihood)


class BinaryLink(ABC):
    @abstractmethod
    def log_likelihood(self, scores: Any, labels: Any) -> Any:
        """ln p(t | a), for labels of 0 and 1."""

    def total(self, w: Any, phi: Any, labels: Any, weights: Any, offsets: Any = 0.0) -> Any:
        """The sum over rows, with the arguments of `twin_sums.softmax_sum`."""
        return (weights * self.log_likelihood(w[0] @ phi + offsets, labels)).sum()

    def log_between(self, lower: Any, upper: Any, is_first: Any, is_last: Any) -> Any:
        """ln(F(upper) − F(lower)) or, above the middle, the same from 1 − F. An end has one cut."""
        is_low = pt.cast(is_first | (~is_last & (lower < 0)), "int64")
        near = self.log_likelihood(pt.switch(is_low, upper, lower), is_low)
        far = self.log_likelihood(pt.switch(is_low, lower, upper), is_low)
        return near + pt.log1mexp(pt.switch(is_first | is_last, -50.0, far - near))

    def observe(self, scores: Any, labels: Any) -> None:
        log_p = self.log_likelihood(scores, 0), self.log_likelihood(scores, 1)
        LogBernoulli("y", *log_p, observed=labels, shape=scores.shape, dims="row")


class LogitLink(BinaryLink):
    def log_likelihood(self, scores: Any, labels: Any) -> Any:
        return -pt.softplus((1 - 2 * labels) * scores)

    def total(self, w: Any, phi: Any, labels: Any, weights: Any, offsets: Any = None) -> Any:
        offsets = pt.zeros(0) if offsets is None else offsets
        return SoftmaxSum()(w, offsets, phi, labels, weights)[0]


class ProbitLink(BinaryLink):
    def log_likelihood(self, scores: Any, labels: Any) -> Any:
        z = (2 * labels - 1) * scores
        # Each branch sees only its own side, so that neither puts a NaN in the gradient.
        left, right = pt.switch(z < -1, z, -1.0), pt.switch(z < -1, -1.0, z)
        return pt.switch(
            z < -1,
            pt.log(pt.erfcx(-left / np.sqrt(2)) / 2) - left**2 / 2,
            pt.log1p(-pt.erfc(right / np.sqrt(2)) / 2),
        )


class CloglogLink(BinaryLink):
    def log_likelihood(self, scores: Any, labels: Any) -> Any:
        # Each branch sees only its own range, so that none puts a NaN in the gradient.
        held = pt.switch(scores < PARABOLA_FROM, scores, PARABOLA_FROM)
        no_event = -pt.exp(held) * (1 + (1 + scores - held) ** 2) / 2
        # Below −36 the log probability of an event rounds to a, and above 4 to zero.
        event = pt.switch(scores < -36, scores, pt.log1mexp(-pt.exp(pt.clip(scores, -36.0, 4.0))))
        return pt.switch(labels, event, no_event)


class SoftmaxLink:
    def observe(self, scores: Any, labels: Any) -> None:
        pm.Categorical("y", logit_p=scores, observed=labels, shape=scores.shape[:1], dims="row")

    def log_likelihood(self, scores: Any, labels: Any) -> Any:
        return pt.special.log_softmax(scores, axis=1)[pt.arange(scores.shape[0]), labels]

    def total(self, w: Any, phi: Any, labels: Any, weights: Any) -> Any:
        return SoftmaxSum()(w, pt.zeros(0), phi, labels, weights)[0]


LINKS: dict[type[Likelihood], BinaryLink | SoftmaxLink] = {
    Logistic: LogitLink(),
    Probit: ProbitLink(),
    Cloglog: CloglogLink(),
    Softmax: SoftmaxLink(),
}
