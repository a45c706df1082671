import numpy as np
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.evidence import true_log_evidence
from bayeslin.inference.importance import WeightedDraws
from bayeslin.inference.laplace import approximate
from bayeslin.inference.posterior import SampledPosterior
from bayeslin.inference.proposals import Proposal
from bayeslin.inference.psis import pareto_smoothed
from tests.two_peaks import Y, Z, quadrature


def described(estimator, name):
    return estimator._describe(estimator._read_training(*bl.datasets.load(name)))


def rough_draws(description, scale=1.0):
    """Laplace's draws stand in for those of NUTS: they only shape the proposal."""
    fits = [approximate(factor).posterior for factor in description.factors()]
    draws = np.hstack([q.mean + scale * (q.sample(4000, 0) - q.mean) for q in fits])
    return SampledPosterior(np.arange(description.size), draws.reshape(4, 1000, -1))


def test_the_evidence_of_wdbc():
    model = described(bl.LogisticRegression(inference="laplace"), "wdbc")
    draws = ExpectationPropagation().fit(model, 0).posterior.sample(4000, 0)
    value, error = true_log_evidence(model, SampledPosterior(model.names, draws[None]), 0)
    assert error < 0.03
    assert value == pytest.approx(-57.30, abs=4 * error)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["GaussianClassifier", "NaiveBayes"])
def test_a_conjugate_models_evidence_is_its_closed_form(model):
    estimator = getattr(bl, model)()
    description = described(estimator, "iris")
    value, error = true_log_evidence(description, rough_draws(description), 0)
    exact = estimator.fit(*bl.datasets.load("iris")).log_evidence_
    assert error < 0.1
    assert value == pytest.approx(exact, abs=4 * error)


@pytest.mark.parametrize("scale", [0.05, 0.0])
def test_draws_that_miss_the_posterior_give_none(scale):
    model = described(bl.LogisticRegression(inference="laplace"), "wdbc")
    assert true_log_evidence(model, rough_draws(model, scale), 0) is None


def test_the_proposals_density_is_that_of_its_draws():
    proposal = Proposal(np.array([1.0, -2.0]), np.array([[2.0, 0.5], [-1.0, 3.0]]))
    points, log_q = proposal.sample(50_000, np.random.default_rng(0))
    log_p = stats.multivariate_normal([0, 0], 3).logpdf(points)
    value, error = WeightedDraws(points, log_p - log_q).log_evidence()
    assert value == pytest.approx(0, abs=4 * error)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [0.3, 0.9])
def test_k_and_its_range_are_those_of_a_pareto_tail(shape):
    rng = np.random.default_rng(0)
    samples = shape * rng.standard_exponential((60, 8000))
    shapes = [pareto_smoothed(sample)[1] for sample in samples]
    assert np.mean(shapes) == pytest.approx(shape, abs=4 * np.std(shapes) / np.sqrt(60) + 0.01)
    ranges = [WeightedDraws(s, s).pareto_k_range(rng) for s in samples[:10]]
    assert np.diff(ranges).mean() == pytest.approx(2 * 1.645 * np.std(shapes), rel=0.35)


def test_draws_from_a_minor_peak_still_give_the_whole_evidence():
    estimator = bl.LogisticRegression(prior=bl.StudentTPrior(7, [10, 2.5]), inference="laplace")
    model = estimator._describe(estimator._read_training(Z[:, None] / 1000, Y))
    draws = rough_draws(model)
    assert abs(draws.mean[1]) < 0.01
    value, error = true_log_evidence(model, draws, 0)
    assert value == pytest.approx(quadrature(7, 2.5e-3).log_evidence, abs=4 * error)
