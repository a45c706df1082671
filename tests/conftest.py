import gc
import os
import signal
import threading

import numpy as np
import pytest

from bayeslin._util import progress


def _flat_log_density(model, derivatives=False):
    """A PyMC model's log density as a function of one flat vector, and its starting point.

    With `derivatives` the function gives the gradient too. It runs as Python: compiling would
    take longer than the few evaluations that a test makes.
    """
    import pytensor
    from pymc.pytensorf import join_nonshared_inputs, rewrite_pregrad

    mode = pytensor.compile.mode.Mode(linker="py", optimizer="stabilize")
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        start = model.initial_point(random_seed=0)
        start = {variable.name: start[variable.name] for variable in model.value_vars}
        (logp,), flat = join_nonshared_inputs(start, [model.logp()], model.value_vars)
        outputs = [logp, pytensor.grad(rewrite_pregrad(logp), flat)] if derivatives else logp
        function = pytensor.function([flat], outputs, mode=mode)
    return function, np.concatenate([np.ravel(value) for value in start.values()])


@pytest.fixture(scope="session")
def flat_log_density():
    return _flat_log_density


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job with Ctrl-C ignored, and some tests press it."""
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def no_work_is_long():
    """What a test prints must not depend on the machine's speed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(progress, "QUIET_SECONDS", 3600.0)
        yield


def pytest_configure(config):
    # At its default of 700 the collector takes a sixth of the run, on PyMC's graphs and the plots.
    gc.set_threshold(50_000)
    if config.getoption("numprocesses", None):
        # The workers inherit this. They already fill the cores, so BLAS threads would only wait.
        os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    """A docstring's example cannot carry a mark, and these sample or draw."""
    heavy = ("bayeslin.comparison", "bayeslin.inference.nuts", "bayeslin.plots")
    for item in items:
        if item.name.startswith(heavy) or item.name.endswith(("to_pymc", "to_arviz")):
            item.add_marker(pytest.mark.slow)
