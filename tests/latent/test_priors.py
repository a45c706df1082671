import pytest

import bayeslin as bl


@pytest.mark.parametrize("prior", [bl.GaussianPrior, bl.StudentTPrior])
@pytest.mark.parametrize("value", ["no", 2.5, None])
def test_standardize_must_be_true_or_false(prior, value):
    with pytest.raises(ValueError, match="standardize must be True or False"):
        prior(1, 1, value)
