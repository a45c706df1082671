"""A seed's results must not rest on which of the valid eigenvectors LAPACK returns."""

import numpy as np
import pytest
from scipy import linalg, stats
from scipy.special import expit

import bayeslin as bl


def other_eigenvectors(monkeypatch, seed):
    """Flip signs at random, and turn the axes of equal eigenvalues."""
    eigh, rng = linalg.eigh, np.random.default_rng(seed)

    def turned(matrix):
        values, axes = eigh(matrix)
        for value in values:
            equal = np.isclose(values, value, rtol=1e-10, atol=0)
            if equal.sum() > 1:
                axes[:, equal] = axes[:, equal] @ stats.ortho_group.rvs(equal.sum(), 1, rng)
        return values, axes * rng.choice([-1, 1], len(values))

    monkeypatch.setattr(linalg, "eigh", turned)


@pytest.mark.slow
def test_check_gives_the_same_figures_with_other_eigenvectors_and_row_order(monkeypatch):
    X, y = bl.datasets.load("iris")
    X, y = X.to_numpy(), np.asarray(y == y[0])
    fit = bl.LogisticRegression(inference="laplace").fit(X, y)
    expected = bl.check(fit, X, y, random_state=0)
    other_eigenvectors(monkeypatch, 0)
    found = bl.check(fit, X[::-1], y[::-1], random_state=0)
    assert found.log_evidence == pytest.approx(expected.log_evidence, abs=1e-8)
    np.testing.assert_allclose(found.coefficients, expected.coefficients, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("copies", [2, 3])
def test_the_choice_among_mirror_image_peaks_is_fixed(copies, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 1))
    X, y = np.tile(x, copies), rng.random(300) < expit(6 * x[:, 0])
    chosen = set()
    for seed in range(6):
        order = rng.permutation(300)
        with monkeypatch.context() as patch:
            other_eigenvectors(patch, seed)
            with pytest.warns(UserWarning, match="several modes"):
                fit = bl.LogisticRegression(
                    prior=bl.StudentTPrior(1, 0.5), inference="laplace"
                ).fit(X[order], y[order])
        chosen.add(fit.coef_.argmax())
    assert len(chosen) == 1
