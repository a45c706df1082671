"""Driving nutpie and PyMC's own sampler."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bayeslin._util.arrays import Array
from bayeslin._util.formatting import counted
from bayeslin._util.interrupts import insistent_interrupts, unswallowed_interrupts
from bayeslin._util.threads import threads_of_blas
from bayeslin.inference.base import Gradients
from bayeslin.inference.compiled import compile_once, pytensor_flags
from bayeslin.inference.model import Target

# Where the chains start, as (chain, coordinate). By default they are scattered about z = 0.
Starts = Array | None

# A regression on the gradient needs this many draws for each coordinate, so only the first few are
# kept. Those are the parameters, and any group effects follow them.
_DRAWS_PER_GRADIENT, _MOST_GRADIENTS = 20, 200
_MOST_GRADIENT_CELLS = 2**24

# The statistics that are kept, by their names in PyMC and ArviZ, and then in nutpie.
_STATISTICS = {name: name for name in ("diverging", "energy", "n_steps", "step_size")} | {
    "lp": "logp",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
    "acceptance_rate": "mean_tree_accept",
}


class RunSettings(NamedTuple):
    """Those of `NUTS` that a sampler reads."""

    draws: int
    tuning_steps: int
    chains: int
    target_accept: float
    progress: bool


class Run(NamedTuple):
    """Draws of z as (chain, draw, coordinate), and the time spent importing and compiling."""

    draws: Array
    stats: dict[str, Array]
    setup_seconds: float
    gradients: Gradients | None = None


def compiled_density(target: Target, progress: bool) -> Callable[[Array], tuple[Array, Array]]:
    """From z to the log density and its gradient, by the machine code that nutpie calls too."""
    with _compiling():
        return compile_once(target, partial(_announce, progress)).density(target.data)


def _nutpie(
    make_target: Callable[[], Target], settings: RunSettings, seed: int, starts: Starts
) -> Run:
    start = time.perf_counter()
    with _compiling():
        import nutpie

        target = make_target()
        compiled = compile_once(target, partial(_announce, settings.progress))
    setup_seconds = time.perf_counter() - start
    count, size = settings.chains * settings.draws, compiled.size
    kept = min(count // _DRAWS_PER_GRADIENT, _MOST_GRADIENTS)
    keeps_gradients = kept > 0 and count * size <= _MOST_GRADIENT_CELLS

    # Each sampler's number of chains, its seed, and how it finds a chain's first point.
    jobs: list[tuple[int, int, Callable]] = [(settings.chains, seed, partial(_scattered, size))]
    if starts is not None:
        # nutpie does not say which chain it wants a start for, so each gets its own sampler.
        jobs = [
            (1, int(np.random.default_rng([seed, chain]).integers(2**31)), lambda _, z=z: z.copy())
            for chain, z in enumerate(starts)
        ]
    _announce(
        settings.progress,
        f"sampling {counted(settings.chains, 'chain')} of {settings.draws:,} draws",
    )
    # The chains already fill the cores.
    with threads_of_blas():
        samplers = [
            nutpie.sample(
                compiled.for_nutpie(target.data, first_point),
                draws=settings.draws,
                tune=settings.tuning_steps,
                chains=chains,
                target_accept=settings.target_accept,
                seed=own_seed,
                store_gradient=keeps_gradients,
                # Labelled arrays take seconds to import and to fill.
                return_raw_trace=True,
                progress_bar=settings.progress and job == 0,
                # Left to block, nutpie answers Ctrl-C by returning half-finished chains.
                blocking=False,
            )
            for job, (chains, own_seed, first_point) in enumerate(jobs)
        ]
        points, statistics = _wait(samplers)
    read = partial(_from_arrow, statistics, settings.draws)
    z = _from_arrow(points, settings.draws, "z")
    gradients = Gradients(z[..., :kept], read("gradient")[..., :kept]) if keeps_gradients else None
    return Run(z, {name: read(own) for name, own in _STATISTICS.items()}, setup_seconds, gradients)


def _wait(samplers: Sequence[Any]) -> list[list[Any]]:
    """The chains' tables of points, and those of statistics, from nutpie's running samplers."""
    tables = []
    try:
        for sampler in samplers:
            tables.append(sampler.wait().get_arrow_trace())
    except KeyboardInterrupt:
        for sampler in samplers[len(tables) :]:
            sampler.cancel()
        raise
    return [[table for own in kind for table in own] for kind in zip(*tables, strict=True)]


def _from_arrow(tables: Sequence[Any], draws: int, name: str) -> Array:
    """A column of each chain's table, without the tuning steps that it begins with."""
    import pyarrow

    columns = [pyarrow.array(table[name])[-draws:] for table in tables]
    if pyarrow.types.is_nested(columns[0].type):
        return np.array([np.asarray(column.flatten()).reshape(draws, -1) for column in columns])
    return np.array([np.asarray(column) for column in columns])


def _scattered(shape: int | tuple[int, ...], seed: int) -> Array:
    """Starting points that lie apart, so that R-hat has something to find."""
    return np.random.default_rng(seed).uniform(-1, 1, shape)


def _pymc(
    make_target: Callable[[], Target], settings: RunSettings, seed: int, starts: Starts
) -> Run:
    start = time.perf_counter()
    with _compiling():
        import pymc as pm

        target = make_target()
        _announce(settings.progress)
        model = target.build(target.data)
        step = pm.NUTS(model=model, target_accept=settings.target_accept)
    setup_seconds = time.perf_counter() - start
    if starts is None:
        # Given a step, PyMC starts every chain at one point.
        starts = _scattered((settings.chains, *model["z"].shape.eval()), seed)

    def announce_chain(trace: object, draw: Any) -> None:
        if draw.draw_idx == 0:
            chain = f"chain {draw.chain + 1} of {settings.chains}"
            _announce(settings.progress, f"sampling {chain}, of {settings.draws:,} draws")

    # PyMC answers Ctrl-C by going on to the next chain.
    with pytensor_flags(floatX="float64"), unswallowed_interrupts():
        trace = pm.sample(
            settings.draws,
            tune=settings.tuning_steps,
            chains=settings.chains,
            # More processes would run the user's script again where it has no main guard.
            cores=1,
            step=step,
            nuts_sampler="pymc",
            random_seed=seed,
            initvals=[{"z": point} for point in starts],
            # PyMC 6 draws its bar on standard output, which belongs to the user's results.
            quiet=True,
            callback=announce_chain,
            compute_convergence_checks=False,
            model=model,
        )
    stats = {name: np.asarray(trace["sample_stats"][name]) for name in _STATISTICS}
    return Run(np.asarray(trace["posterior"]["z"]), stats, setup_seconds)


def _announce(progress: bool, step: str = "compiling the model") -> None:
    # nutpie's own bar shows only in a terminal or a notebook, and not while it compiles.
    if progress:
        print(f"NUTS: {step}", file=sys.stderr, flush=True)


@contextmanager
def _compiling() -> Iterator[None]:
    try:
        # A user's floatX=float32 suits their own models, but not a reference.
        with insistent_interrupts(), warnings.catch_warnings(), pytensor_flags(floatX="float64"):
            # Advice on PyTensor's own graphs and C backend, which would only alarm users here.
            advice = "on contiguous arrays|link to a BLAS|Loop fusion failed"
            warnings.filterwarnings("ignore", f"(?s).*({advice})")
            yield
    except Exception as error:
        # By name, as PyTensor may have failed while being imported. The text names the cache too.
        if type(error).__name__ == "CompileError":
            lines = str(error).strip().splitlines()
            said = next((line for line in lines if "error:" in line), lines[-1])
            raise OSError(
                "PyMC's C++ compiler could not compile. Repair g++ and "
                "Python's header files, or sample without them by setting PYTENSOR_FLAGS=cxx= "
                f"(with nothing after it). Closed-form fits need neither. It said: {said}"
            ) from error
        # PyTensor reports a cache that it cannot write under several exception types.
        if not (isinstance(error, OSError) or "compiledir" in str(error)):
            raise
        raise OSError(
            f"PyMC could not use its compile cache: {error} To sample, point it at a folder you "
            "can write to, with PYTENSOR_FLAGS=base_compiledir=FOLDER. Closed-form fits need none."
        ) from error


SAMPLERS = {"nutpie": _nutpie, "pymc": _pymc}
