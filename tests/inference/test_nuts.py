"""NUTS against quadrature. Every model here has two weights, so that one compile serves them."""

import itertools
import os
import pickle
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import arviz_stats
import numpy as np
import nutpie
import pytensor
import pytest
from numba.core.bytecode import FunctionIdentity
from scipy.signal import lfilter
from scipy.special import expit, log_expit
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController, threadpool_limits

import bayeslin as bl
from bayeslin._util.threads import threads_of_blas
from bayeslin.inference import compiled
from bayeslin.inference.chains import effective_size
from bayeslin.inference.diagnostics import diagnose, faults, warn_if_untrusted
from bayeslin.inference.model import Target
from bayeslin.inference.nuts import run_chains
from bayeslin.inference.posterior import SampledPosterior
from tests.memory import peak_bytes

SKEWED = np.array([[-2.0], [-1.5], [-1], [-0.5], [1], [2]]), np.array([0, 0, 0, 0, 1, 1])
CHALLENGER = bl.datasets.load("challenger")


def sampled(X, y, seed=0, **settings):
    return bl.LogisticRegression(inference=bl.NUTS(**settings), random_state=seed).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_pytensors_single_precision_changes_no_draw(sampler, monkeypatch):
    settings = {"sampler": sampler, "draws": 20, "tune": 20, "chains": 1}
    with pytest.warns(ConvergenceWarning):
        expected = sampled(*CHALLENGER, **settings).posterior_.draws
    monkeypatch.setattr(compiled, "_compiled", {})
    with pytensor.config.change_flags(floatX="float32"), pytest.warns(ConvergenceWarning):
        found = sampled(*CHALLENGER, **settings).posterior_.draws
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_a_run_that_outlasts_another_fit_leaves_blas_as_it_was(monkeypatch):
    sample, other_fit = nutpie.sample, ExitStack()

    def sample_as_the_other_ends(*arguments, **options):
        other_fit.close()
        return sample(*arguments, **options)

    monkeypatch.setattr(nutpie, "sample", sample_as_the_other_ends)
    with threadpool_limits(2, "blas"):
        blas = ThreadpoolController().select(user_api="blas")
        before = blas.info()
        other_fit.enter_context(threads_of_blas())
        sampled(*CHALLENGER)
        assert blas.info() == before


@pytest.mark.parametrize("length", [4, 5, 11, 100, 501])
@pytest.mark.parametrize("memory", [-0.7, 0, 0.6, 0.99])
def test_the_diagnostics_are_arvizs(length, memory):
    rng = np.random.default_rng(length)
    draws = lfilter([1], [1, -memory], rng.standard_normal((4, length, 12)), axis=1)
    # A wider chain makes the folded R-hat the larger one, and rounding makes ties.
    draws[3, :, :4] *= 2
    draws[..., -2:] = draws[..., -2:].round(1)
    posterior = SampledPosterior(np.arange(12).astype(str), draws + 3, {})

    def arviz(name, **options):
        return getattr(arviz_stats, name)(draws + 3, chain_axis=0, draw_axis=1, **options)

    table = posterior.chain_table
    np.testing.assert_allclose(table["r_hat"], arviz("rhat"), rtol=1e-10)
    np.testing.assert_allclose(table["ess_bulk"], arviz("ess", method="bulk"))
    np.testing.assert_allclose(table["ess_tail"], arviz("ess", method="tail", prob=(0.05, 0.95)))
    np.testing.assert_allclose(table["mcse"], arviz("mcse", method="mean"))
    errors = posterior.quantile_with_error(np.array([0.025]))[1, 0]
    np.testing.assert_allclose(errors, arviz("mcse", method="quantile", prob=0.025))


def test_the_error_of_an_sd_is_its_spread_over_runs_even_where_chains_alternate():
    noise = np.random.default_rng(0).standard_normal((4, 1000, 400))
    runs = SampledPosterior(np.arange(400).astype(str), lfilter([1], [1, 0.7], noise, axis=1))
    ratio = runs.sd.std() / runs.moment_errors()[1].mean()
    assert abs(ratio - 1) < 4 / np.sqrt(2 * 400)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_effective_size_has_no_unit(unit):
    chains = np.random.default_rng(0).standard_normal((3, 4, 50)).cumsum(axis=2)
    np.testing.assert_allclose(effective_size(unit * chains), effective_size(chains))


def on_a_grid(X, y):
    """The exact posterior under the "auto" prior: weights in the user's units, and their masses."""
    x = np.asarray(X)[:, 0]
    b, w = (g.ravel() for g in np.meshgrid(np.linspace(-25, 25, 500), np.linspace(-15, 15, 400)))
    sign = np.where(np.asarray(y) == np.unique(y)[1], 1, -1)
    scores = b[:, None] + np.outer(w, (x - x.mean()) / x.std())
    mass = np.exp(log_expit(sign * scores).sum(axis=1) - (b / 5) ** 2 / 2 - (w / 2.5) ** 2 / 2)
    return np.column_stack([b - w * x.mean() / x.std(), w / x.std()]), mass / mass.sum()


@pytest.mark.slow
@pytest.mark.parametrize("data", [CHALLENGER, SKEWED], ids=["challenger", "skewed"])
def test_whitened_and_plain_runs_agree_with_each_other_and_with_quadrature(data):
    weights, mass = on_a_grid(*data)
    mean = mass @ weights
    sd = np.sqrt(mass @ (weights - mean) ** 2)
    runs = []
    for whiten in (True, False):
        fit = sampled(*data, draws=4000, whiten=whiten, target_accept=0.9)
        table = fit.summary()
        sd_error = fit.posterior_.moment_errors()[1]
        assert (abs(table["mean"] - mean) < 4 * table["mcse"]).all()
        assert (abs(table["sd"] - sd) < 4 * sd_error).all()
        runs.append(table)
    error = np.hypot(runs[0]["mcse"], runs[1]["mcse"])
    assert (abs(runs[0]["mean"] - runs[1]["mean"]) < 4 * error).all()
    # The test has the power to see the error that whitening might have let in.
    assert (
        abs(bl.LogisticRegression(inference="laplace").fit(*data).posterior_.mean - mean)
        > 8 * error
    ).any()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_nutpie_samples_a_density_that_calls_python():
    import pymc as pm
    from pytensor.graph import Apply, Op

    class Square(Op):
        def make_node(self, z):
            return Apply(self, [z], [z.type()])

        def perform(self, node, inputs, outputs):
            outputs[0][0] = inputs[0] ** 2

        def pullback(self, inputs, outputs, cotangents):
            return [2 * inputs[0] * cotangents[0]]

        L_op = pullback

    with pm.Model() as model:
        pm.Potential("density", -Square()(pm.Flat("z", shape=2)).sum() / 2)
    target, nuts = Target("python", lambda _: model, {}), bl.NUTS(draws=100, progress=False)
    run = run_chains(nuts, lambda: target, 0)
    np.testing.assert_allclose(run.stats["lp"], -(run.draws**2).sum(axis=2) / 2)
    assert run.draws.std() > 0.5


@pytest.mark.slow
def test_nutpie_meets_the_models_own_density_and_takes_an_error_in_it_for_a_divergence():
    import pymc as pm
    from pytensor.raise_op import Assert

    def build(data):
        with pm.Model() as model:
            z = Assert()(z := pm.Flat("z", shape=2), z[0] < 1.5)
            pm.Potential("density", -((pm.Data("root", data["root"]) @ z) ** 2).sum() / 2)
        return model

    # The second run takes the first's machine code, with other data in another layout.
    for root in np.eye(2), np.asfortranarray([[1, 0.5], [0, 2], [0.1, 0]]):
        target = Target("asserted", build, {"root": root})
        run = run_chains(bl.NUTS(progress=False), lambda own=target: own, 0)
        np.testing.assert_allclose(run.stats["lp"], -((run.draws @ root.T) ** 2).sum(axis=2) / 2)
        np.testing.assert_allclose(run.gradients.slopes, -run.draws @ root.T @ root, atol=1e-12)
        assert run.stats["diverging"].any()
        assert 1.4 < run.draws[..., 0].max() < 1.5


@pytest.mark.slow
def test_fits_in_threads_share_a_compiled_model_but_not_their_data():
    def draws(data):
        return sampled(*data, target_accept=0.95).posterior_.draws

    alone = [draws(CHALLENGER), draws(SKEWED)]
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(draws, [CHALLENGER, SKEWED])), alone)


@pytest.mark.slow
def test_models_cached_by_different_processes_keep_their_own_densities(monkeypatch, tmp_path):
    import pymc as pm

    def value_at_one(slope):
        with pm.Model() as model:
            pm.Potential("line", slope * pm.Flat("z", shape=1)[0])
        # As in a new process.
        monkeypatch.setattr(FunctionIdentity, "_unique_ids", itertools.count(1))
        monkeypatch.setattr(compiled, "_compiled", {})
        function = compiled.compile_once(Target(0, lambda _: model, {}), print)
        return function.density({})(np.ones(1))[0]

    monkeypatch.setattr("pytensor.link.numba.cache.NUMBA_CACHE_PATH", tmp_path)
    assert [value_at_one(slope) for slope in (2.5, 3.5, 2.5, 3.5)] == [2.5, 3.5, 2.5, 3.5]


@pytest.mark.slow
def test_pymcs_own_sampler_finds_the_same_posterior():
    weights, mass = on_a_grid(*SKEWED)
    fit = sampled(*SKEWED, sampler="pymc", chains=2, draws=1500, target_accept=0.9, progress=False)
    assert (abs(fit.posterior_.mean - mass @ weights) < 4 * fit.summary()["mcse"]).all()
    assert {"diverging", "energy", "tree_depth"} <= set(fit.posterior_.stats)


def test_a_sampled_fit_has_the_whole_interface():
    X, y = CHALLENGER
    fit = sampled(X, y)
    draws = fit.posterior_.pooled
    per_draw = expit(draws[:, :1] + draws[:, 1:] * X.to_numpy().T)
    np.testing.assert_allclose(fit.predict_proba(X)[:, 1], per_draw.mean(axis=0))
    np.testing.assert_allclose(
        np.array(fit.predict_interval(X, 0.9))[..., 1], np.quantile(per_draw, [0.05, 0.95], axis=0)
    )
    plugin = expit(X.to_numpy() @ fit.coef_.T + fit.intercept_)[:, 0]
    np.testing.assert_allclose(fit.predict_proba(X, "plugin")[:, 1], plugin)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(fit)).predict_proba(X), fit.predict_proba(X)
    )
    with pytest.raises(AttributeError, match="laplace"):
        _ = fit.log_evidence_
    assert fit.predict_proba(X, "probit") == pytest.approx(fit.predict_proba(X), abs=0.05)

    tree = fit.to_arviz()
    assert list(tree["posterior"]["parameter"].values) == ["intercept", "temperature"]
    np.testing.assert_allclose(arviz_stats.ess(tree)["w"], fit.summary()["ess_bulk"])
    np.testing.assert_allclose(arviz_stats.rhat(tree)["w"], fit.summary()["r_hat"], rtol=1e-5)
    assert "r_hat" not in bl.LogisticRegression(inference="laplace").fit(X, y).summary()


@pytest.mark.slow
def test_a_seed_reproduces_a_run_and_a_compiled_model_is_reused(monkeypatch):
    first = sampled(*CHALLENGER).posterior_.draws
    monkeypatch.setattr(compiled.Compiled, "__init__", lambda *_: pytest.fail("compiled again"))
    sampled(*SKEWED, target_accept=0.95)
    np.testing.assert_array_equal(sampled(*CHALLENGER).posterior_.draws, first)
    assert not np.array_equal(sampled(*CHALLENGER, seed=1).posterior_.draws, first)


def test_a_starved_chain_is_reported_with_its_remedy():
    with pytest.warns(ConvergenceWarning, match=r"cannot be trusted.*ESS.*more draws"):
        assert not sampled(*CHALLENGER, draws=30).converged_
    with pytest.warns(ConvergenceWarning, match=r"no R-hat.*two or more"):
        assert not sampled(*CHALLENGER, chains=1).converged_


@pytest.mark.slow
def test_predicting_from_draws_takes_bounded_memory():
    fit = sampled(*CHALLENGER)
    X = np.linspace(30, 90, 30_000)[:, None]
    peak = peak_bytes(lambda: fit.predict_proba(X))
    # A score per row and draw would take 960 MB.
    assert peak < 100e6


@pytest.mark.parametrize(
    "settings", [{"draws": 0}, {"chains": 1.5}, {"sampler": "stan"}, {"target_accept": 1}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        bl.NUTS(**settings)


@pytest.mark.slow
def test_a_script_with_no_main_guard_samples_shows_progress_and_stops_at_ctrl_c(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent("""
            import os, signal, threading
            import bayeslin as bl

            signal.signal(signal.SIGINT, signal.default_int_handler)
            X, y = bl.datasets.load("challenger")
            print(bl.LogisticRegression(inference="nuts", random_state=0).fit(X, y).converged_)
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
            bl.LogisticRegression(inference=bl.NUTS(draws=5_000_000)).fit(X, y)
            print("returned half a run")
        """)
    )
    run = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=600)
    assert run.stdout == "True\n"
    assert "NUTS: sampling 4 chains" in run.stderr
    assert run.returncode == -signal.SIGINT


@pytest.mark.slow
def test_a_compile_cache_that_cannot_be_written_is_explained(tmp_path):
    (tmp_path / "file").touch()
    script = (
        "import bayeslin as bl; X, y = bl.datasets.load('challenger');"
        "print(bl.LogisticRegression().fit(X, y).converged_);"
        "bl.LogisticRegression(inference='nuts').fit(X, y)"
    )
    environment = {**os.environ, "PYTENSOR_FLAGS": f"base_compiledir={tmp_path}/file/cache"}
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert run.stdout == "True\n"
    assert "PYTENSOR_FLAGS=base_compiledir=FOLDER" in run.stderr.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="the compiler is a shell script")
def test_a_compiler_that_cannot_compile_is_not_blamed_on_the_cache(tmp_path):
    compiler = tmp_path / "g++"
    compiler.write_text("#!/bin/sh\necho 'fatal error: Python.h: No such file' >&2\nexit 1\n")
    compiler.chmod(0o755)
    script = (
        "import bayeslin as bl; X, y = bl.datasets.load('challenger');"
        "bl.LogisticRegression(inference=bl.NUTS(sampler='pymc')).fit(X, y)"
    )
    flags = f"base_compiledir={tmp_path}/cache,cxx={compiler},linker=cvm"
    run = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTENSOR_FLAGS": flags},
    )
    message = run.stderr.splitlines()[-1]
    assert "PYTENSOR_FLAGS=cxx=" in message
    assert "Python.h" in message
    assert "base_compiledir" not in message


@pytest.fixture
def pymcs_steps(monkeypatch):
    """Where each of PyMC's transitions began. Ctrl-C is pressed at the numbers in `interrupt`."""
    import pymc as pm

    steps, step = SimpleNamespace(points=[], interrupt=()), pm.NUTS.step

    def watched(self, point):
        steps.points.append(point["z"].copy())
        if len(steps.points) in steps.interrupt:
            signal.raise_signal(signal.SIGINT)
        return step(self, point)

    monkeypatch.setattr(pm.NUTS, "step", watched)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield steps
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


@pytest.mark.slow
def test_pymcs_chains_start_apart_and_report_on_standard_error(pymcs_steps, capfd):
    with pytest.warns(ConvergenceWarning):
        sampled(*CHALLENGER, sampler="pymc", draws=10, tune=10)
    assert len(np.unique(pymcs_steps.points[::20], axis=0)) == 4
    printed = capfd.readouterr()
    assert printed.out == ""
    assert "chain 4 of 4" in printed.err


@pytest.mark.slow
def test_one_ctrl_c_stops_all_of_pymcs_chains(pymcs_steps):
    pymcs_steps.interrupt = (5,)
    with pytest.raises(KeyboardInterrupt):
        sampled(*CHALLENGER, sampler="pymc", draws=10, tune=10)
    assert len(pymcs_steps.points) == 5


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["nutpie", "pymc"])
def test_paths_cut_short_at_the_greatest_depth_are_reported(sampler):
    # Unwhitened, two columns that repeat under a wide prior make a ridge 10⁵ times its width.
    x = np.linspace(-2, 2, 40)
    X, y = np.column_stack([x, x]), np.arange(40) % 2
    nuts = bl.NUTS(sampler=sampler, whiten=False, chains=1, draws=8, tune=30, progress=False)
    estimator = bl.LogisticRegression(
        prior=bl.GaussianPrior(0, 1e10), fit_intercept=False, inference=nuts, random_state=0
    )
    with pytest.warns(ConvergenceWarning, match="greatest tree depth.*whiten=True"):
        posterior = estimator.fit(X, y).posterior_
    cut_short = posterior.stats["reached_max_treedepth"]
    assert (posterior.stats["tree_depth"][cut_short] == 10).all()
    assert diagnose(posterior)["saturated"] == cut_short.sum()


def test_saturation_alone_warns_but_leaves_the_chains_trusted():
    draws = np.random.default_rng(0).standard_normal((4, 1000, 1))
    never = np.zeros((4, 1000), bool)
    stats = {"diverging": never, "reached_max_treedepth": ~never}
    with pytest.warns(ConvergenceWarning, match="passes its checks.*4000 of its transitions"):
        assert warn_if_untrusted(SampledPosterior(np.array(["w"]), draws, stats))


def test_chains_saved_without_the_depth_statistic_are_still_diagnosed():
    draws = np.random.default_rng(0).standard_normal((4, 20, 1))
    found = diagnose(SampledPosterior(np.array(["w"]), draws, {"diverging": np.zeros((4, 20))}))
    assert "saturated" not in found
    assert "ESS" in faults(found)[-1]
