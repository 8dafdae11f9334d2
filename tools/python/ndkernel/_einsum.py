"""Einstein summation: turns NumPy's notation into the source of a kernel."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._einsum_notation import MOST_DIMS, Formula, Shape, Subscripts, parse, read_call
from ._einsum_order import Optimize, Step, read_optimize, steps_for
from ._einsum_source import needs_flat_arrays, write_source
from ._errors import ArgumentError
from ._kernel import Kernel, nd_kernel
from ._signature import ArrayType, sketch_of

_TYPES = {np.dtype(code).name for code in "?bhilBHILefdFD"} | {"bfloat16"}
_MOST_OPERANDS = 63


def einsum(
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    optimize: Any = True,
    device: str | None = None,
    stream: Any = None,
) -> Any:
    """Sum products of the operands over repeated indices, as `numpy.einsum` does.

    Called as `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2], [0, 2])`. It computes in
    `dtype`, or else in the type that holds those of the operands and `out`. Several operands are
    contracted in pairs, in a cheap order, unless `optimize` is false or gives the order.
    """
    if "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
        from .torch import _can_contract_in_graph, _einsum_in_graph

        if out is None and stream is None and _can_contract_in_graph(operands):
            return _einsum_in_graph(*operands, dtype=dtype, optimize=optimize, device=device)
    return contract(
        *operands, out=out, dtype=dtype, optimize=optimize, device=device, stream=stream
    )


def contract(
    *operands: Any,
    out: Any = None,
    dtype: Any,
    optimize: Any,
    device: str | None,
    stream: Any = None,
) -> Any:
    subscripts, operands = read_call(operands)
    arrays = [
        np.asarray(operand)
        if isinstance(operand, list | tuple | int | complex | float)
        else operand
        for operand in operands
    ]
    shapes = tuple(_shape_of(array, f"x{k}") for k, array in enumerate(arrays))
    formula, steps, is_flat = _plan(subscripts, shapes, read_optimize(optimize))
    if out is not None and (shape := _shape_of(out, "out")) != formula.shape:
        raise ArgumentError(f"einsum: `out` has the shape {shape}, not {formula.shape}")
    target = out
    if is_flat:
        arrays = [array.reshape(-1) for array in arrays]
        # This may be a copy, so it is assigned to `out` afterwards.
        target = None if out is None else out.reshape(-1)
    types = tuple(_describe(array, f"x{k}")[0] for k, array in enumerate(arrays))
    wanted = None if dtype is None else _name_of(dtype)
    given = None if out is None else _core.describe(target, "out")[0]
    kernel = _kernel_for(formula, steps, types, wanted, given)
    result = kernel(*arrays, out=target, device=device, stream=stream)
    if not is_flat:
        return result
    if out is None:
        return result.reshape(formula.shape)
    out[...] = result.reshape(formula.shape)
    return out


def _describe(array: Any, name: str) -> tuple[str, Shape]:
    try:
        return _core.describe(array, name)
    except ArgumentError:
        # The call will refuse it too, unless its library records or traces calls.
        if not isinstance(sketch := sketch_of(array), ArrayType) or sketch.dtype not in _TYPES:
            raise
        return sketch.dtype, sketch.shape


def _shape_of(array: Any, name: str) -> Shape:
    shape = getattr(array, "shape", ())
    return tuple(shape) if len(shape) > MOST_DIMS else _describe(array, name)[1]


@functools.lru_cache(maxsize=1024)
def _plan(
    subscripts: Subscripts, shapes: tuple[Shape, ...], optimize: Optimize
) -> tuple[Formula, tuple[Step, ...], bool]:
    if len(shapes) > _MOST_OPERANDS:
        raise ArgumentError(f"einsum: takes at most {_MOST_OPERANDS} operands, not {len(shapes)}")
    formula = parse(subscripts, shapes)
    steps = tuple(steps_for(formula, optimize))
    return formula, steps, needs_flat_arrays(formula, steps)


@functools.lru_cache(maxsize=1024)
def _kernel_for(
    formula: Formula,
    steps: tuple[Step, ...],
    types: tuple[str, ...],
    dtype: str | None,
    out: str | None,
) -> Kernel:
    return _kernel_of(write_source(formula, steps, types, *_types_for(types, dtype, out)))


@functools.lru_cache(maxsize=256)
def _kernel_of(source: str) -> Kernel:
    return nd_kernel(source)


def _name_of(dtype: Any) -> str:
    name = str(dtype).removeprefix("torch.")
    try:
        return name if name == "bfloat16" else np.dtype(name if name != str(dtype) else dtype).name
    except TypeError:
        raise ArgumentError(f"einsum: dtype={dtype!r} is not a type of numbers") from None


def _promote(*dtypes: str) -> str:
    if len(set(dtypes)) == 1:
        return dtypes[0]
    return np.result_type(*("float32" if name == "bfloat16" else name for name in dtypes)).name


def _types_for(types: Sequence[str], dtype: str | None, out: str | None) -> tuple[str, str]:
    """The type to compute in, and that of the result."""
    common = dtype or _promote(*types)
    if common not in _TYPES:
        raise ArgumentError(f"einsum: dtype={common} is not a type of numbers that kernels have")
    for k, name in enumerate(types):
        if dtype and _promote(name, dtype) != dtype:
            raise ArgumentError(f"einsum: dtype={dtype} cannot hold operand {k}, which is {name}")
    if out and _promote(common, out) != out:
        raise ArgumentError(f"einsum: `out` is {out}, which cannot hold the result's {common}")
    return dtype or out or common, out or common
