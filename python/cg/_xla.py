"""Calls of a graph as a primitive of JAX, whose lowering is the StableHLO that cg writes for the sizes of each."""

from __future__ import annotations

import dataclasses
import inspect
import logging
import operator
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func, stablehlo
from jax.interpreters import batching, mlir

from . import _native
from ._errors import Diagnostic, Error, error
from ._values import DTYPES, NAMES, Value, array_of, from_native, nested, to_native

Arrays = Sequence[Any]
TOO_WIDE = "an integer needs 64 bits; turn on `jax_enable_x64`"


def too_wide() -> Error:
    return Error([Diagnostic("failed-check", TOO_WIDE, "error", None, None, TOO_WIDE)])


class Tensor(NamedTuple):
    element_type: str
    shape: tuple[int, ...]


class Parts(NamedTuple):
    kind: type
    # For a dict, each with its name.
    parts: tuple[Any, ...]


def outline(value: Any, arrays: list[Any], wanted: np.dtype[Any] | None = None) -> Hashable:
    """What of `value` is known while tracing. Its tensors are added to `arrays`. A number takes the `wanted` type."""
    if isinstance(value, Value):
        value = value.get()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    value = nested(value) if isinstance(value, Mapping) else value
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict):
        return Parts(dict, tuple((name, outline(part, arrays)) for name, part in value.items()))
    if isinstance(value, tuple) or isinstance(value, list) and wanted is None:
        return Parts(type(value), tuple(outline(part, arrays) for part in value))
    given = value if isinstance(value, jax.Array) else array_of(value, wanted)
    array = jnp.asarray(given)
    if array.dtype != given.dtype and not is_float(array) and (given.astype(array.dtype) != given).any():
        raise too_wide()
    # Under `jit`, a plain number arrives as an array that is weakly typed.
    wanted = np.dtype(np.float32) if wanted is None and is_float(array) else wanted
    if array.weak_type and wanted is not None and np.can_cast(array.dtype, wanted, "same_kind"):
        array = array.astype(jax.dtypes.canonicalize_dtype(wanted))
    if array.dtype not in NAMES:
        raise TypeError(f"cg has no element type for {array.dtype}")
    arrays.append(array)
    return Tensor(NAMES[array.dtype], array.shape)


def placeholder(outlined: object) -> _native.Value:
    match outlined:
        case Tensor(element_type, shape):
            return _native.Value.placeholder(element_type, shape)
        case Parts(kind, parts) if kind is dict:
            return _native.Value.record([(name, placeholder(part)) for name, part in parts])
        case Parts(kind, parts):
            return _native.Value.sequence(list(map(placeholder, parts)), kind is tuple)
    return to_native(outlined)


def tensors(value: _native.Value) -> Iterator[Tensor]:
    if found := value.tensor_type():
        yield Tensor(found[0], tuple(found[1]))
    for part in value.parts() or []:
        yield from tensors(part)


def is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.floating))


class Function:
    def __init__(self, program: _native.Program, graph: str, raises: bool) -> None:
        self.program, self.raises, self.__name__ = program, raises, graph
        self.is_dim = dict(program.ports(graph))
        ports = [inspect.Parameter(port, inspect.Parameter.POSITIONAL_OR_KEYWORD) for port in self.is_dim]
        self.__signature__ = inspect.Signature(ports)
        self.module = lru_cache(partial(Module, program, graph))

    def __call__(self, /, *by_position: Any, **by_name: Any) -> Any:
        ports = dict(zip(self.is_dim, by_position, strict=False))
        if len(by_position) > len(ports) or ports.keys() & by_name.keys():
            raise TypeError(f"`{self.__name__}` takes each of these once: {', '.join(self.is_dim)}")
        arrays: list[Any] = []
        module = self.module(tuple((port, self.outline(port, it, arrays)) for port, it in (ports | by_name).items()))
        results, failure = differentiable(module, *equally_varying(arrays))
        if self.raises and failure is not None:
            module.check(failure)
        return from_native(module.output, iter(results))

    def outline(self, port: str, value: Any, arrays: list[Any]) -> Hashable:
        if not self.is_dim.get(port, isinstance(value, int)):
            return outline(value, arrays, DTYPES.get((self.program.port_type(self.__name__, port) or "").split("[")[0]))
        if isinstance(value, jax.core.Tracer):
            raise TypeError(f"`{port}` is a dim, so `jit` needs it among its `static_argnames`")
        return operator.index(value)


class Module:
    """A call, or with `pullbacks` the function that takes cotangents back through the module with one fewer."""

    def __init__(self, program: _native.Program, graph: str, ports: Any, pullbacks: int = 0) -> None:
        self.next = partial(Module, program, graph, ports, pullbacks + 1)
        arguments = [(port, placeholder(outlined)) for port, outlined in ports]
        self.text, self.weights, self.output, self.failures = program.to_stablehlo(graph, arguments, pullbacks)
        self.name, self.results = graph, list(tensors(self.output))

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def pullback(self) -> Module:
        return self.next()

    def narrowed(self) -> list[int]:
        """The results that are integers of more bits than JAX gives them."""
        dtypes = enumerate(DTYPES[result.element_type] for result in self.results)
        return [at for at, dtype in dtypes if dtype.kind in "iu" and jax.dtypes.canonicalize_dtype(dtype) != dtype]

    def check(self, failure: Any) -> None:
        def report(number: int, may_raise: bool = True) -> None:
            if number != 0:
                found = error(self.failures[number - 1]) if number > 0 else too_wide()
                if may_raise:
                    raise found
                logging.getLogger("cg").error(
                    "a call of `%s` has failed, and its results are spoiled:\n%s", self.name, found
                )

        try:
            number = int(failure)
        except jax.errors.ConcretizationTypeError:
            # An error would stop one device, and leave the others waiting for it.
            later = partial(report, may_raise=jax.device_count() == 1)
            jax.lax.cond(failure == 0, lambda: None, lambda: jax.debug.callback(lambda it: later(int(it)), failure))
        else:
            report(number)


# It gives a module's results, the number of the check that failed, and where each narrowed result has changed.
call = Primitive("cg")
call.multiple_results = True


@partial(jax.jit, static_argnames="module")
def compiled(*arrays: Any, module: Module) -> Any:
    return call.bind(*arrays, module=module)


def result_types(*given: Any, module: Module) -> list[Any]:
    """Where shardings are part of types, a result is whole on each device."""
    changes = [Tensor("bool", module.results[at].shape) for at in module.narrowed()]
    placed = max(given, key=lambda it: it.sharding.mesh.size, default=jax.typeof(0))
    whole = partial(placed.update, weak_type=False, sharding=placed.sharding.update(spec=jax.P()))
    results = [*module.results, Tensor("i32", ()), *changes]
    return [whole(shape=it.shape, dtype=jax.dtypes.canonicalize_dtype(DTYPES[it.element_type])) for it in results]


def lowered(context: Any, *operands: Any, module: Module) -> list[Any]:
    def converted(value: Any, ty: Any) -> Any:
        wanted = ir.RankedTensorType.get(value.type.shape, ty.element_type)
        return value if value.type == wanted else stablehlo.convert(wanted, value)

    whole, own = context.module_context, ir.Module.parse(module.text)
    signature = ir.FunctionType(cast(func.FuncOp, own.body.operations[0]).function_type.value)
    name = mlir.merge_mlir_modules(whole.module, module.name, own, dst_symtab=whole.symbol_table)
    weights = [mlir.ir_constant(from_native(weight)) for weight in module.weights]
    arguments = [converted(*pair) for pair in zip([*weights, *operands], signature.inputs, strict=True)]
    wide = func.CallOp(signature.results, ir.FlatSymbolRefAttr.get(name), arguments).results
    types = (ir.RankedTensorType.get([], mlir.dtype_to_ir_type(it.dtype)) for it in context.avals_out)
    results = list(map(converted, wide, types))
    differ = partial(stablehlo.compare, comparison_direction=stablehlo.ComparisonDirectionAttr.get("NE"))
    return results + [differ(wide[at], converted(results[at], wide[at].type)) for at in module.narrowed()]


def one_by_one(arrays: Arrays, axes: Sequence[int | None], *, module: Module) -> tuple[Arrays, list[int]]:
    def step(rows: Arrays) -> Any:
        return call.bind(*(whole if row is None else row for whole, row in zip(arrays, rows)), module=module)

    results = jax.lax.map(step, [None if axis is None else jnp.moveaxis(it, axis, 0) for it, axis in zip(arrays, axes)])
    return results, [0] * len(results)


call.def_impl(compiled)
call.def_abstract_eval(result_types)
mlir.register_lowering(call, lowered)
batching.primitive_batchers[call] = one_by_one


def equally_varying(arrays: Arrays) -> Arrays:
    """Under `shard_map`, the operands of a primitive have to vary over the same axes of the mesh."""
    varying = [jax.typeof(array).manual_axis_type.varying for array in arrays]
    missing = (tuple(frozenset().union(*varying) - own) for own in varying)
    return [jax.lax.pcast(array, axes, to="varying") if axes else array for array, axes in zip(arrays, missing)]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def differentiable(module: Module, *arrays: Any) -> tuple[Arrays, Any]:
    """The results, and if anything can fail, 0 or what did: the number of a check, or -1 for an integer's width."""
    outputs, count = call.bind(*arrays, module=module), len(module.results)
    results, failure = list(outputs[:count]), outputs[count]
    for at, changed in zip(module.narrowed(), outputs[count + 1 :], strict=True):
        limits = np.iinfo(results[at].dtype)
        results[at] = jnp.where(changed.any(), results[at].dtype.type(limits.min or limits.max), results[at])
        failure = jnp.where((failure == 0) & changed.any(), -1, failure)
    return results, failure if module.failures or outputs[count + 1 :] else None


def forward(module: Module, *arrays: Any) -> tuple[Any, Arrays]:
    return differentiable(module, *arrays), arrays


def backward(module: Module, arrays: Arrays, cotangents: tuple[Arrays, Any]) -> tuple[Any, ...]:
    def placed(slope: Any, array: Any) -> Any:
        sharding = jax.typeof(array).sharding
        return jax.reshard(slope, sharding) if any(sharding.spec) else slope

    slopes = iter(differentiable(module.pullback, *arrays, *filter(is_float, cotangents[0]))[0])
    return tuple(placed(next(slopes), array) if is_float(array) else None for array in arrays)


differentiable.defvjp(forward, backward)
