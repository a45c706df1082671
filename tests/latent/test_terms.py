"""What a new term or a new shape of row gets from the predictor and the methods, unedited."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import bayeslin as bl
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.joint import Request
from bayeslin.inference.laplace import Laplace
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.skew_ep import SkewEP
from bayeslin.latent.model import Regression
from bayeslin.latent.predictor import LatentPredictor
from bayeslin.latent.solvers.dense import DenseSolver
from bayeslin.latent.terms.base import Block, Term
from bayeslin.likelihoods.logistic import Logistic
from tests.latent.cases import rows_of


class TwoLevels(Term):
    """The first column is 0, 1 or a new level. The weights are u₀, u₁ and then θ, the log sd."""

    size, names = 3, np.array(["sd"])

    def block(self, X):
        return Block(sparse.csr_array(1.0 * (X[:, :1] == [0, 1])), remainder=1.0 * (X[:, :1] > 1))

    def report(self, weights):
        return np.exp(weights[..., 2:])

    def scorer(self, weights):
        scorer = super().scorer(weights * self.report(weights))
        return replace(scorer, slopes=scorer.slopes[:2])

    def remainder_scales(self, weights):
        return self.report(weights).T ** 2


def test_a_term_may_be_an_index_whose_scale_and_remainder_rest_on_theta():
    rng, X = np.random.default_rng(0), np.array([[0.0, 0.5], [1.0, -1.0], [2.0, 1.0]])
    points = rng.normal([1, -1, 0.5], 0.3, (4000, 3))
    chains = SampledPosterior(np.arange(3), points[None])
    predictor = LatentPredictor(TwoLevels(), Logistic(), np.arange(2), chains)
    sd = np.exp(points[:, 2])
    effects = sd * [points[:, 0], points[:, 1], rng.standard_normal(4000)]
    p = expit(effects)
    (run,) = predictor.joint_scores(Request(points, [X], rng))
    for found in (
        np.exp(predictor.log_proba(X, "integral"))[:, 1],
        run.proba(*run(X)).mean(axis=(1, 2)),
    ):
        np.testing.assert_allclose(found[:2], p[:2].mean(axis=1))
        assert found[2] == pytest.approx(p[2].mean(), abs=4 * p[2].std() / 4000**0.5)
    assert list(predictor.posterior.names) == ["sd"]
    assert predictor.posterior.mean[0] == pytest.approx(sd.mean())


@dataclass(frozen=True, eq=False)
class SharedWeights(Regression):
    """Softmax, written as two scores that are each linear in all the weights."""

    expand_likelihood, log_likelihood = DenseSolver.expand_likelihood, DenseSolver.log_likelihood

    def phi(self, rows):
        return np.kron(np.eye(2), super().phi(rows)[:, None])


@pytest.mark.parametrize("method", [Laplace(), ExpectationPropagation(), SkewEP()])
def test_a_rows_scores_may_share_their_weights(method):
    estimator = bl.LogisticRegression()
    model = estimator._describe(estimator._read_training(*rows_of("softmax")[:2], None))
    shared = SharedWeights(*(getattr(model, field.name) for field in fields(model)))
    found, expected = method.fit(shared, 0), method.fit(model, 0)
    assert found.log_evidence == pytest.approx(expected.log_evidence)
    np.testing.assert_allclose(found.posterior.interval(), expected.posterior.interval(), 0, 1e-6)
