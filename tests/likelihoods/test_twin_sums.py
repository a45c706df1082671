import numpy as np
import pytest
from scipy.special import expit, log_expit, log_softmax

from bayeslin.likelihoods.twin_sums import softmax_sum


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

    value, gradient, _ = softmax_sum(w, np.zeros(0), phi, labels, weights)
    assert value == pytest.approx(weights @ log_p[labels, np.arange(rows)], rel=1e-12)
    np.testing.assert_allclose(gradient, (weights * (targets - np.exp(log_p)))[1:] @ phi.T, 1e-9)


def test_huge_scores_that_are_all_right_leave_no_rounding_behind():
    phi = np.random.default_rng(0).standard_normal((1, 1000))
    labels = (phi[0] > 0).astype(int)
    value, gradient, _ = softmax_sum(np.array([[1e12]]), np.zeros(0), phi, labels, np.ones(1000))
    assert abs(value) < 1e-9
    assert abs(gradient).max() < 1e-12


@pytest.mark.parametrize("scale", [0.01, 60, 1e4])
@pytest.mark.parametrize("weighted_share", [0, 0.5])
def test_it_equals_scipys_logistic_where_exponentials_and_their_product_would_overflow(
    scale, weighted_share
):
    rng, rows = np.random.default_rng(0), 10_000
    w, offsets = scale * rng.standard_normal(4), scale * rng.standard_normal(rows)
    phi, labels = rng.standard_normal((4, rows)), rng.integers(2, size=rows)
    weights = np.where(rng.random(rows) < weighted_share, rng.uniform(0.1, 9, rows), 1.0)
    scores = w @ phi + offsets
    slopes = weights * (labels - expit(scores))

    value, by_w, by_offset = softmax_sum(w[None], offsets, phi, labels, weights)
    assert value == pytest.approx(weights @ log_expit((2 * labels - 1) * scores), rel=1e-12)
    np.testing.assert_allclose(by_w[0], phi @ slopes, 1e-9)
    np.testing.assert_allclose(by_offset, slopes, atol=1e-12)
