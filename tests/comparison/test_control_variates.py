"""Sharpened figures against known ones, over many runs, so that their errors are tested too."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin.classifiers.internals import fit_state
from bayeslin.comparison.experiment import Experiment
from bayeslin.comparison.recorder import Recorder
from bayeslin.inference.agreement.control_variates import sharper_interval
from bayeslin.inference.agreement.estimates import INTERVAL_LEVELS, quantiles
from bayeslin.inference.base import Gradients
from bayeslin.inference.posterior import SampledPosterior

RUNS = 40


def assert_calibrated(misses):
    """`misses` are in standard errors, with a row for each run."""
    assert (abs(np.mean(misses, axis=0)) < 4 / np.sqrt(len(misses))).all()
    assert (np.std(misses, axis=0) < 1 + 4 / np.sqrt(2 * len(misses))).all()


@pytest.mark.parametrize(("shape", "gain"), [(3, 1.5), (300, 4)])
def test_the_ends_of_skewed_and_transformed_parameters_come_closer(shape, gain):
    # The logarithm of a gamma variable has the slope shape − eᶻ.
    ends = stats.loggamma(shape).ppf(INTERVAL_LEVELS)
    truth = np.column_stack([ends, 5 - 1e6 * ends[::-1], np.exp(ends)])
    mixing, misses, ratios = np.array([[2.0, 1, 0], [0, 1, 0], [1, 0, 3]]), [], []
    for seed in range(RUNS):
        z = np.log(np.random.default_rng(seed).gamma(shape, size=(4, 1000, 3)))
        draws = np.stack([z[..., 0], 5 - 1e6 * z[..., 1], np.exp(z[..., 2])], axis=-1)
        chains = SampledPosterior(np.array(["a", "b", "c"]), draws)
        gradients = Gradients(z @ mixing, (shape - np.exp(z)) @ np.linalg.inv(mixing).T)
        found = sharper_interval(plain := quantiles(chains), chains, gradients)
        misses.append((found.value - truth) / found.error)
        ratios.append(plain.error / found.error)
    assert_calibrated(misses)
    assert np.median(ratios) > gain


def test_a_parameter_that_the_gradients_do_not_reach_is_left_as_it_was():
    z = np.random.default_rng(0).standard_normal((4, 1000, 3))
    chains = SampledPosterior(np.array(["a", "b"]), np.dstack([z[..., 0], z[..., 1] > 0]))
    found = sharper_interval(plain := quantiles(chains), chains, Gradients(z[..., 2:], -z[..., 2:]))
    np.testing.assert_array_equal([found.value, found.error], [plain.value, plain.error])


@pytest.mark.slow
def test_nutss_sharpened_figures_match_quadrature():
    from tests.inference.test_nuts import CHALLENGER, on_a_grid

    X, y = CHALLENGER
    weights, mass = on_a_grid(X, y)
    rows = np.array([[31.0], [60], [80]])
    proba = stats.logistic.cdf(weights[:, 0] + rows * weights[:, 1]) @ mass
    order = np.argsort(weights[:, 0])
    ends = np.interp(INTERVAL_LEVELS, np.cumsum(mass[order]), weights[order, 0])
    table = pd.DataFrame(rows, columns=X.columns)
    experiment, pairs = Experiment.prepare(bl.LogisticRegression(), X, y), []
    recorder = Recorder(experiment, (table, None, None), None, 0.5, None, 0)
    for seed in range(20):
        fit, _, gradients = experiment.sample(bl.NUTS(target_accept=0.9, progress=False), seed)
        pairs.append([recorder.record("", fit_state(fit), 0, own) for own in (None, gradients)])

    def figures(record):
        own, interval = record.probabilities["integral"], record.interval
        errors = np.append(own.error[:, 1], interval.error[:, 0])
        return np.append(own.value[:, 1] - proba, interval.value[:, 0] - ends), errors

    plain, sharp = np.array([[figures(record) for record in pair] for pair in pairs]).swapaxes(0, 1)
    assert_calibrated(sharp[:, 0] / sharp[:, 1])
    assert np.mean(sharp[:, 0] ** 2 / plain[:, 1] ** 2) < 0.5
