"""Kernels under JAX's transforms, as custom calls that XLA makes on its own buffers and stream."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

import jax
from jax import numpy as jnp
from jax.custom_derivatives import SymbolicZero

from . import _core, _derivatives
from ._derivatives import Call
from ._errors import ArgumentError
from ._kernel import Kernel
from ._signature import is_literal, sketch_of

_TARGET = "ndkernel_call"
_KINDS = {"b": 0, "u": 0, "i": 0, "f": 1, "V": 1, "c": 2}  # Each holds the numbers of those below.
for _platform, _handler in zip(("cpu", "CUDA"), _core.xla_handlers, strict=True):
    jax.ffi.register_ffi_target(_TARGET, _handler, platform=_platform)


def _take_call(kernel: Kernel, arguments: list[Any], keywords: dict[str, Any]) -> tuple[Any] | None:
    """The result of a call that the kernel has refused, if it was for JAX to make."""
    named = {**dict(zip(kernel._inputs, arguments, strict=False)), **keywords}
    in_place = [named.get(each.name) for each in kernel.signature.inputs if each.role != "input"]
    if not any(isinstance(value, jax.core.Tracer) for value in named.values()) and not any(
        isinstance(value, jax.Array) for value in in_place
    ):
        return None
    call, inputs = kernel._call_for("a call that JAX traces", arguments, keywords)
    if "stream" in kernel._defaults or (
        "stream" in call.keywords and "stream" not in kernel._names
    ):
        raise ArgumentError("a call that JAX traces runs on XLA's stream, and takes no `stream`")
    return (_derivatives.as_result(_differentiable(call, _as_arrays(call, inputs))),)


def _as_arrays(call: Call, inputs: list[Any]) -> list[Any]:
    """Makes arrays of the inputs, but for numbers that get no gradient or that JAX cannot hold."""
    # Under `jit` a Python number has become an array, which still takes its parameter's type.
    is_weak = [getattr(value, "weak_type", False) and value.ndim == 0 for value in inputs]
    sized = call.kernel._code.sized_inputs
    stand_ins = [
        value.dtype.type(0).item() if is_weak[k] and k not in sized else value
        for k, value in enumerate(inputs)
    ]
    types = call.kernel._types_of(stand_ins, call.keywords)
    arrays = []
    for k, (value, parameter) in enumerate(zip(inputs, call.kernel.signature.inputs, strict=True)):
        dtype = jnp.dtype(types[k].dtype)
        is_number = is_literal(value) and not parameter.shape and parameter.role == "input"
        if is_number and not (types[k].has_derivative and _is_available(dtype)):
            arrays.append(value)
        elif k in sized and not isinstance(value, jax.core.Tracer):
            arrays.append(int(value))
        else:
            _require_type(parameter.name, dtype)
            if is_weak[k] and _KINDS[value.dtype.kind] > _KINDS[dtype.kind]:
                raise ArgumentError(f"`{parameter.name}` must be {dtype}, but is {value.dtype}")
            arrays.append(jnp.asarray(value, dtype))
    return _varying_alike(arrays)


def _is_available(dtype: Any) -> bool:
    return bool(jax.dtypes.canonicalize_dtype(dtype) == dtype)


def _require_type(name: str, dtype: Any) -> None:
    if not _is_available(dtype):
        raise ArgumentError(
            f"`{name}` is {dtype}, which JAX traces only with `jax_enable_x64`; set that, or pass "
            "a scalar as a static argument"
        )


def _varying_alike(values: list[Any]) -> list[Any]:
    """Under `shard_map`, the gradient of what all shards share is then summed over them."""
    axes = [_varying_axes(value) for value in values]
    every = frozenset().union(*axes)
    return [
        jax.lax.pcast(value, tuple(every - own), to="varying")
        if every != own and isinstance(value, jax.Array)
        else value
        for value, own in zip(values, axes, strict=True)
    ]


def _varying_axes(value: Any) -> frozenset[Any]:
    if not isinstance(value, jax.Array):
        return frozenset()
    kind: Any = jax.typeof(value)
    return frozenset(
        kind.manual_axis_type.varying if hasattr(kind, "manual_axis_type") else kind.vma
    )


def _with_arrays(inputs: Sequence[Any], arrays: Sequence[Any]) -> list[Any]:
    supply = iter(arrays)
    return [value if is_literal(value) else next(supply) for value in inputs]


def _arrays_among(inputs: Sequence[Any], values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(value for own, value in zip(inputs, values, strict=True) if not is_literal(own))


def _differentiable(call: Call, given: Sequence[Any]) -> tuple[Any, ...]:
    numbers = [value if is_literal(value) else None for value in given]

    def run(*arrays: Any) -> tuple[Any, ...]:
        return _mappable(call, _with_arrays(numbers, arrays))

    def forward(*primals: Any) -> tuple[Any, Any]:
        arrays = [primal.value for primal in primals]
        is_perturbed = _with_arrays(numbers, [primal.perturbed for primal in primals])
        wanted = tuple(k for k in call.kernel._wrt if numbers[k] is None and is_perturbed[k])
        outputs = function(*arrays)
        return outputs, (arrays, outputs if call.kernel._backward else (), _Static(wanted))

    def backward(residuals: Any, cotangents: Sequence[Any]) -> tuple[Any, ...]:
        arrays, outputs, wanted = residuals
        gradients = _pull_back(
            call, _with_arrays(numbers, arrays), outputs, wanted.value, cotangents
        )
        return _arrays_among(numbers, gradients)

    function = jax.custom_vjp(run)
    function.defvjp(forward, backward, symbolic_zeros=True)
    return tuple(function(*_arrays_among(numbers, given)))


@jax.tree_util.register_static
class _Static:
    """A residual that is no array."""

    def __init__(self, value: tuple[int, ...]) -> None:
        self.value = value


def _pull_back(
    call: Call,
    inputs: list[Any],
    outputs: Sequence[Any],
    wanted: Sequence[int],
    cotangents: Sequence[Any],
) -> list[Any]:
    """JAX's cotangents and gradients are the conjugates of ours."""

    def seed(cotangent: Any) -> Any:
        if not jnp.issubdtype(cotangent.dtype, jnp.inexact):
            return None
        if not isinstance(cotangent, SymbolicZero):
            return jnp.conj(cotangent)
        return jnp.zeros(cotangent.shape, cotangent.dtype) if call.kernel._backward else None

    seeds = [seed(cotangent) for cotangent in cotangents]
    wanted = [k for k in wanted if jnp.issubdtype(inputs[k].dtype, jnp.inexact)]
    if call.kernel._backward is not None:
        gradients = _derivatives.own_gradients(call, inputs, outputs, seeds)
    else:
        gradients = _derivatives.pull_back(call, inputs, wanted, seeds)
        gradients = _derivatives.unbroadcast(call, inputs, gradients)
    return [None if g is None or k not in wanted else jnp.conj(g) for k, g in enumerate(gradients)]


def _mappable(call: Call, given: Sequence[Any]) -> tuple[Any, ...]:
    numbers = [value if is_literal(value) else None for value in given]

    def run(*arrays: Any) -> tuple[Any, ...]:
        return _custom_call(call, _with_arrays(numbers, arrays))

    def run_batch(count: int, is_batched: Sequence[bool], *arrays: Any) -> tuple[Any, Any]:
        flags = _with_arrays(numbers, is_batched)
        dims = [
            0 if number is None and flag else None
            for number, flag in zip(numbers, flags, strict=True)
        ]
        results, places = _derivatives.map_over(
            call,
            _with_arrays(numbers, arrays),
            dims,
            _mappable,
            jnp.moveaxis,
            lambda value: jnp.broadcast_to(value, (count, *value.shape)),
        )
        moved = tuple(
            jnp.moveaxis(result, dim, 0) for result, dim in zip(results, places, strict=True)
        )
        return moved, (True,) * len(moved)

    mappable = jax.custom_batching.custom_vmap(run)
    mappable.def_vmap(run_batch)
    return tuple(mappable(*_arrays_among(numbers, given)))


def _custom_call(call: Call, inputs: Sequence[Any]) -> tuple[Any, ...]:
    kernel, sketches = call.kernel, [sketch_of(value) for value in inputs]
    name = hashlib.sha256(repr((kernel._identity, sketches, call.keywords)).encode()).hexdigest()
    kernel._offer_to_xla(name, *sketches, **call.keywords)
    types = kernel._types_of(sketches, call.keywords)
    for number, parameter in zip(kernel._results, kernel.signature.outputs, strict=True):
        _require_type(parameter.name, jnp.dtype(types[number].dtype))
    positions = _arrays_among(inputs, range(len(inputs)))
    aliases = {
        positions.index(number): k
        for k, number in enumerate(kernel._results)
        if number < len(inputs)
    }
    arrays = _arrays_among(inputs, inputs)
    shapes = [
        jax.ShapeDtypeStruct(types[k].shape, jnp.dtype(types[k].dtype)) for k in kernel._results
    ]
    results = jax.ffi.ffi_call(_TARGET, shapes, input_output_aliases=aliases)(*arrays, call=name)
    return tuple(_varying_alike([arrays[0], *results])[1:])
