import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin.generative.methods import SubmodelLaplace
from bayeslin.inference.laplace import approximate
from tests.generative.families.cases import describe, mixed


@pytest.mark.slow
@pytest.mark.parametrize("most_steps", [30, 1])
def test_all_groups_at_once_is_laplace_factor_by_factor(most_steps, monkeypatch):
    """After a single step, most groups are left to the plain method."""
    monkeypatch.setattr("bayeslin.generative.methods.MOST_STEPS", most_steps)
    X, y, family = mixed((20, 6, 2))
    description = describe(bl.NaiveBayes(family=family), X, y)
    plain = [approximate(factor) for factor in description.factors()]
    fit = SubmodelLaplace().fit(description, None)
    for statistic in ("mean", "sd"):
        expected = np.concatenate([getattr(each.posterior, statistic) for each in plain])
        assert_allclose(getattr(fit.posterior, statistic), expected, rtol=1e-6, atol=1e-6)
    assert fit.log_evidence == pytest.approx(sum(each.log_evidence for each in plain))


def test_the_fast_path_settles_ordinary_data(monkeypatch):
    monkeypatch.delattr("bayeslin.generative.methods.find_mode")
    X, y, family = mixed()
    assert SubmodelLaplace().fit(describe(bl.NaiveBayes(family=family), X, y), None).converged


@pytest.mark.parametrize("inference", ["laplace", "mle"])
def test_it_settles_columns_so_even_that_rounding_hides_the_last_gains(inference, monkeypatch):
    monkeypatch.delattr("bayeslin.generative.methods.find_mode")
    X = np.random.default_rng(0).gamma(1e6, size=(9, 200))
    assert bl.NaiveBayes(family="gamma", inference=inference).fit(X, np.arange(9) % 3).converged_
