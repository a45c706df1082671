"""A user's PyMC model as a density over one flat vector. The model itself is only read."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_fn
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.pytensorf import rewrite_pregrad
from pytensor.compile import SharedVariable
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorVariable

from bayeslin._util.arrays import Array, name_array
from bayeslin._util.messages import listing
from bayeslin.inference.differences import Differences
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.model import Target
from bayeslin.inference.newton import Expansion, Mode
from bayeslin.inference.samplers import compiled_density
from bayeslin.pymc_model import graphs
from bayeslin.pymc_model.graphs import batched_function_of, function_of, without_compiler
from bayeslin.pymc_model.variables import ModelVariable, parameters_of

# The Hessian and each Gaussian's root are dense.
MOST_COORDINATES = 10_000
# Past this, a dense change of coordinates would cost more than the gradient that it is part of.
MOST_WHITENED = 200
_MOST_DIFFERENCED = 50


class FlatDensity:
    """The log density of the unconstrained variables, with the Jacobian."""

    def __init__(self, model: Any) -> None:
        _refuse_unless_continuous(model)
        self._model = model
        with without_compiler():
            initial, self.listing = model.initial_point(random_seed=0), model.str_repr()
            named = [*model.free_RVs, *model.deterministics]
            log_density, values = model.logp(jacobian=True), model.replace_rvs_by_values(named)
        starts = {value: initial[value.name] for value in model.value_vars}
        self._initial, self.point, pieces = _end_to_end(starts)
        self.size = len(self._initial)
        if not self.size:
            raise ValueError("This model has no free variables, so it has no posterior to compare.")
        if self.size > MOST_COORDINATES:
            raise ValueError(
                f"This model has {self.size:,} parameters, past the limit of {MOST_COORDINATES:,}."
            )

        # Real-valued data stay an input of the compiled density, so that new data reuse it.
        data = graphs.shared_values([log_density])
        real = {v: x for v, x in data.items() if v.type.dtype.startswith("float")}
        self._numbers, self._data, data_pieces = _end_to_end(real)
        self._key = (
            (*model.basic_RVs, *model.potentials, *model.value_vars),
            tuple((x.shape, v in real or hash(x.tobytes())) for v, x in data.items()),
        )
        (self._log_density,) = graphs.substituted([log_density], pieces | data_pieces)
        if _is_random(self._log_density):
            raise ValueError(
                "This model's density is itself random, as with pm.Minibatch or pm.Simulator, so "
                "NUTS cannot sample it. Give the model all its data."
            )

        pairs = zip(named, graphs.substituted(values, pieces), strict=True)
        kept = {variable.name: value for variable, value in pairs if not _is_random(value)}
        found = function_of([self.point], list(kept.values()))(self._initial)
        self.variables = {
            name: ModelVariable.of(model, name, value, np.shape(at_start))
            for (name, value), at_start in zip(kept.items(), found, strict=True)
        }
        self.free = [self.variables[rv.name] for rv in model.free_RVs]
        transforms = [getattr(model.rvs_to_transforms[rv], "name", None) for rv in model.free_RVs]
        self.parameters = list(map(parameters_of, self.free, pieces.values(), transforms))
        # For each coordinate: its variable's name, and whether that is constrained, or an angle.
        owners = np.repeat(np.arange(len(starts)), [np.size(start) for start in starts.values()])
        self.names = name_array(variable.name for variable in self.free)[owners]
        self.is_transformed = np.array([bool(own.transform) for own in self.parameters])[owners]
        self.is_angle = np.array([name == "circular" for name in transforms])[owners]
        self._compiled: Callable[[Array], Sequence[Array]] | None = None

    def start(self) -> Array:
        return self._start.copy()

    @cached_property
    def _start(self) -> Array:
        """The initial point or, where that has no gradient, one nearby, as PyMC would take."""
        # Not caught here, so that a fault in the model is not taken for a density of zero.
        (self._compiled or self._first_order)(self._initial)
        jitter = np.random.default_rng(0).uniform(-1, 1, (10, self.size))
        for point in (self._initial, *(self._initial + jitter)):
            if np.isfinite(self.log_density(point)):
                return point
        raise ValueError(
            "This model's density or its gradient is not finite at its initial point. "
            "model.debug() names the variable. Mend its data, or give it an initval."
        )

    def prior_draws(self, count: int) -> Array:
        """Whatever `initval` says. Where the prior gives none, scatter about the start."""
        model, rng = self._model, np.random.default_rng(0)
        proper = [rv for rv in model.free_RVs if not isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)]
        draws = np.full((count, self.size), np.nan)
        # A user's own distribution may have no way to draw, and a vague parent may overflow.
        with without_compiler(), np.errstate(all="ignore"), suppress(Exception):
            draw = make_initial_point_fn(model=model, overrides=dict.fromkeys(proper, "prior"))
            for seed, row in enumerate(draws):
                with suppress(ValueError):
                    row[:] = np.concatenate([np.ravel(value) for value in draw(seed).values()])
        scatter = rng.standard_normal(draws.shape) * np.geomspace(1, 30, count)[:, None]
        return np.where(np.isfinite(draws) & (draws != self._initial), draws, self._start + scatter)

    def compile(self, progress: bool = False) -> float:
        """From now on, use the machine code that NUTS does. Return the seconds that it took."""
        began = time.perf_counter()
        if self._compiled is None:
            target = self.target(np.zeros(self.size), self.root_at(None))
            self._compiled = compiled_density(target, progress)
        return time.perf_counter() - began

    def log_density(self, point: Array) -> float:
        return self.value_and_gradient(point)[0]

    def value_and_gradient(self, point: Array) -> tuple[float, Array]:
        function = self._compiled or self._first_order
        # Far out in a tail, a matrix is no longer positive definite, say.
        with suppress(ArithmeticError, AssertionError, ValueError):
            value, gradient = function(np.array(point, dtype=float))
            if np.isfinite(value) and np.isfinite(gradient).all():
                return float(value), np.array(gradient, dtype=float)
        return -np.inf, np.zeros(self.size)

    def at_each(self, points: Array) -> tuple[Array, Array]:
        """`value_and_gradient` of each row. Until it is compiled, a batch costs about as one."""
        if self._compiled is None:
            # One point that fails, or an operation that takes no batch, leaves it to the loop.
            with suppress(Exception):
                values, gradients = self._batched(points)
                is_finite = np.isfinite(values) & np.isfinite(gradients).all(axis=1)
                gradients[~is_finite] = 0
                return np.where(is_finite, values, -np.inf), gradients
        values, gradients = map(np.array, zip(*map(self.value_and_gradient, points), strict=True))
        return values, gradients

    def expand(self, point: Array) -> Expansion:
        """By PyTensor's Hessian or, where it has none, by differences of the gradient."""
        hessian = np.full((1, 1), np.nan)
        # Building PyTensor's takes seconds, in which a compiled gradient is differenced many times.
        is_quick = self._compiled is not None and self.size <= _MOST_DIFFERENCED
        if not is_quick and (times := self._hessian_times):
            with suppress(ArithmeticError, AssertionError, ValueError):
                hessian = np.array([times(point, unit)[0] for unit in np.eye(self.size)])
        if not np.isfinite(hessian).all():
            by_steps = Differences(
                self.log_density, lambda at: self.value_and_gradient(at)[1], self.size
            )
            hessian = np.zeros((self.size, self.size))
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                hessian = -by_steps.expand(point).precision
        precision = np.nan_to_num(-(hessian + hessian.T) / 2, nan=0.0, posinf=0.0, neginf=0.0)
        return Expansion(*self.value_and_gradient(point), precision)

    def root_at(self, mode: Mode | None) -> Array:
        """What whitens the density at `mode`: a matrix or, for many coordinates, a diagonal."""
        if mode is None:
            return np.eye(self.size) if self.size <= MOST_WHITENED else np.ones(self.size)
        gaussian, _ = gaussian_at(mode, self.names)
        return np.ascontiguousarray(gaussian.root) if self.size <= MOST_WHITENED else gaussian.sd

    @cached_property
    def _derivatives(self) -> tuple[TensorVariable, TensorVariable]:
        with without_compiler():
            known = {self._data: pt.constant(self._numbers)}
            value = rewrite_pregrad(clone_replace(self._log_density, known))
            # A parameter out of range then gives a density of zero, as in PyMC's own functions.
            value = rewrite_graph(value, (), in2out(local_check_parameter_to_ninf_switch))
            return value, pytensor.grad(value, self.point, disconnected_inputs="ignore")

    @cached_property
    def _first_order(self) -> Callable[[Array], list[Array]]:
        return function_of([self.point], graphs.simplified(self._derivatives))

    @cached_property
    def _batched(self) -> Callable[[Array], list[Array]]:
        return batched_function_of([self.point], self._derivatives)

    @cached_property
    def _hessian_times(self) -> Callable[[Array, Array], list[Array]] | None:
        direction = self.point.type("direction")
        # PyTensor reports a missing second derivative under many exception types.
        with suppress(Exception), without_compiler():
            slope = (self._derivatives[1] * direction).sum()
            row = pytensor.grad(slope, self.point, disconnected_inputs="ignore")
            return function_of([self.point, direction], [row])
        return None

    def wrapped_about(self, points: Array, centre: Array) -> Array:
        """With each angle within half a turn of `centre`."""
        return points - 2 * np.pi * self.is_angle * np.round((points - centre) / (2 * np.pi))

    @cached_property
    def judged(self) -> graphs.Joined:
        """The linear map from the flat vector to the parameters, on the scale that is judged."""
        return graphs.Joined(self.point, [(own.judged, own.labels) for own in self.parameters])

    def target(self, centre: Array, root: Array) -> Target:
        """The density over z, where the flat vector is centre + root z. A vector is a diagonal."""
        data = {"centre": centre, "root": root, "numbers": self._numbers}
        return Target((self._key, root.ndim), self._over_z, data)

    def _over_z(self, data: Mapping[str, Array]) -> Any:
        # Without `model=None`, this would join a model that the user has open.
        with pm.Model(model=None) as model, without_compiler():
            z = pm.Flat("z", shape=(self.size,))
            centre, root, numbers = (pm.Data(name, value) for name, value in data.items())
            point = centre + (root * z if root.ndim == 1 else root @ z)
            inputs = {self.point: point, self._data: numbers}
            given = {v: v.type.filter_variable(x.astype("float64")) for v, x in inputs.items()}
            pm.Potential("density", graph_replace(self._log_density, given, strict=False))
        return model


def _end_to_end(values: Mapping[Any, Array]) -> tuple[Array, TensorVariable, dict[Any, Any]]:
    """These variables' values in one vector, a symbol for it, and each variable as a piece."""
    joined = np.concatenate([[], *map(np.ravel, values.values())])
    vector, pieces, end = pt.tensor(dtype="float64", shape=joined.shape), {}, 0
    for variable, value in values.items():
        piece = vector[end : (end := end + np.size(value))]
        pieces[variable] = piece.reshape(np.shape(value)).astype(variable.type.dtype)
    return joined, vector, pieces


def _refuse_unless_continuous(model: Any) -> None:
    if discrete := [rv.name for rv in model.free_RVs if not rv.dtype.startswith("float")]:
        raise ValueError(
            f"NUTS and the approximations need gradients, and these free variables are discrete: "
            f"{listing(discrete)}. Sum them out, as pm.Mixture does, or drop the rows whose "
            "missing values they stand for."
        )


def _is_random(graph: TensorVariable) -> bool:
    """Once data are constants, the only shared variables left are random generators."""
    return any(isinstance(source, SharedVariable) for source in graph_inputs([graph]))
