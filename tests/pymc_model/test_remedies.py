"""The code under "What to do" runs by itself, and reaches the fit that was judged."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import bayeslin as bl
from bayeslin.inference.laplace import Laplace
from bayeslin.pymc_model import methods
from bayeslin.pymc_model.remedies import fitting_code
from bayeslin.report.answer import Answer
from tests.pymc_model import cases

pytestmark = pytest.mark.slow

# The posterior of x is N(3, 0.01²), far from where PyMC starts and far narrower. The density has no
# gradient where |w| > 1, which PyMC's own first Gaussian would reach.
SETUP = """import pymc
with pymc.Model() as model:
    pymc.Normal("y", pymc.Flat("x"), 0.01, observed=3.0)
    pymc.Potential("edge", pymc.math.sqrt(1 - pymc.Normal("w", 0, 0.01) ** 2))
"""


def in_new_interpreter(code):
    """The mean and the sd of x in the `draws` that this code makes."""
    code += '\nx = (draws["posterior"] if "posterior" in draws else draws)["x"]'
    code += "\nprint(float(x.mean()), float(x.std()))"
    # So small a model runs sooner than it would compile.
    flags = os.environ.get("PYTENSOR_FLAGS", "") + ",cxx=,linker=py,optimizer=fast_compile"
    environment = os.environ | {"PYTENSOR_FLAGS": flags.strip(",")}
    said = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    return np.array(said.split()[-2:], dtype=float)


@pytest.mark.parametrize("method", [bl.NUTS(chains=1), methods.FullRankADVI(), Laplace()], ids=str)
def test_a_remedy_runs_in_a_new_interpreter(method):
    mean, sd = in_new_interpreter(SETUP + fitting_code(method, False, 750, np.array([0.01])))
    assert mean == pytest.approx(3, abs=0.25 * 0.01)
    assert sd == pytest.approx(0.01, rel=0.15)


def test_the_remedy_has_the_references_settings_and_the_commands_model():
    nuts = bl.NUTS(draws=1500, target_accept=0.97, progress=False)
    wide = {"w": 2 * cases.exact_weights(500)["w"]}
    result = bl.compare(cases.LINEAR[0], methods={"wide": wide}, reference=nuts, random_state=0)
    result = replace(result, subject=replace(result.subject, setup=SETUP))
    (advice,) = Answer(result).advice
    assert advice.code.startswith(SETUP)
    assert "pm.sample(draws=1500, tune=1000, chains=4, target_accept=0.97, model=" in advice.code
