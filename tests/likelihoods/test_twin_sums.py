import numpy as np
import pytest
from scipy.special import expit, log_expit, log_softmax

from bayeslin.likelihoods.twin_sums import logit_sum, softmax_sum


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("scale", [0.1, 60, 1e4])
@pytest.mark.parametrize("weighted_share", [0, 0.5])
def test_it_equals_scipys_softmax_where_exponentials_and_their_product_would_overflow(
    classes, scale, weighted_share
):
    rng, rows = np.random.default_rng(classes), 5000
    w, phi = scale * rng.standard_normal((classes - 1, 4)), rng.standard_normal((4, rows))
    labels = rng.integers(classes, size=rows)
    weights = np.where(rng.random(rows) < weighted_share, rng.uniform(0.1, 9, rows), 1.0)
    log_p = log_softmax(np.vstack([np.zeros(rows), w @ phi]), axis=0)
    targets = labels == np.arange(classes)[:, None]

    value, gradient = softmax_sum(w, phi, labels, weights)
    assert value == pytest.approx(weights @ log_p[labels, np.arange(rows)], rel=1e-12)
    np.testing.assert_allclose(gradient, (weights * (targets - np.exp(log_p)))[1:] @ phi.T, 1e-9)


def test_huge_scores_that_are_all_right_leave_no_rounding_behind():
    phi = np.random.default_rng(0).standard_normal((1, 1000))
    labels = (phi[0] > 0).astype(int)
    value, gradient = softmax_sum(np.array([[1e12]]), phi, labels, np.ones(1000))
    assert abs(value) < 1e-9
    assert abs(gradient).max() < 1e-12


@pytest.mark.parametrize("scale", [0.01, 60, 1e4])
@pytest.mark.parametrize("weighted_share", [0, 0.5])
def test_it_equals_scipys_logistic_where_exponentials_and_their_product_would_overflow(
    scale, weighted_share
):
    rng, rows = np.random.default_rng(0), 3000
    w, offsets = scale * rng.standard_normal(4), scale * rng.standard_normal(rows)
    phi, labels = rng.standard_normal((4, rows)), rng.integers(2, size=rows).astype(float)
    weights = np.where(rng.random(rows) < weighted_share, rng.uniform(0.1, 9, rows), 1.0)
    scores = w @ phi + offsets
    slopes = weights * (labels - expit(scores))

    value, by_w, by_offset = logit_sum.py_func(w, offsets, phi, labels, weights)
    assert value == pytest.approx(weights @ log_expit((2 * labels - 1) * scores), rel=1e-12)
    np.testing.assert_allclose(by_w, phi @ slopes, 1e-9)
    np.testing.assert_allclose(by_offset, slopes, atol=1e-12)
