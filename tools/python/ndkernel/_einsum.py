"""Einstein summation: turns NumPy's notation into the source of a kernel."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._einsum_notation import MOST_DIMS, Formula, Labels, Shape, Subscripts, parse, read_call
from ._einsum_order import Optimize, read_optimize, steps_for
from ._errors import ArgumentError
from ._kernel import Kernel, nd_kernel

_HALVES = ("float16", "bfloat16")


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
    subscripts, operands = read_call(operands)
    arrays = [
        np.asarray(operand)
        if isinstance(operand, list | tuple | int | complex | float)
        else operand
        for operand in operands
    ]
    shapes = tuple(_shape_of(array, f"x{k}") for k, array in enumerate(arrays))
    formula, merged = _formulas_for(subscripts, shapes)
    target = out
    if merged is not formula:
        if out is not None and _shape_of(out, "out") != formula.shape:
            raise ArgumentError(f"einsum: `out` must have the shape {formula.shape}")
        arrays = [array.reshape(shape) for array, shape in zip(arrays, merged.shapes, strict=True)]
        # This may be a copy, so it is assigned to `out` afterwards.
        target = None if out is None else out.reshape(merged.shape)
    types = tuple(_core.describe(array, f"x{k}")[0] for k, array in enumerate(arrays))
    wanted = None if dtype is None else _name_of(dtype)
    given = None if out is None else _core.describe(target, "out")[0]
    kernel = _kernel_for(merged, types, wanted, given, read_optimize(optimize))
    result = kernel(*arrays, out=target, device=device, stream=stream)
    if merged is formula:
        return result
    if out is None:
        return result.reshape(formula.shape)
    out[...] = result.reshape(formula.shape)
    return out


def _shape_of(array: Any, name: str) -> Shape:
    shape = getattr(array, "shape", ())
    return tuple(shape) if len(shape) > MOST_DIMS else _core.describe(array, name)[1]


@functools.lru_cache(maxsize=1024)
def _formulas_for(subscripts: Subscripts, shapes: tuple[Shape, ...]) -> tuple[Formula, Formula]:
    """As written, and with dims merged if a kernel could not have so many."""
    formula = parse(subscripts, shapes)
    pairs = [{*a, *b} for a in formula.terms for b in formula.terms]
    most = max(map(len, [formula.result, *formula.terms, *pairs]))
    return formula, formula.merged() if most > MOST_DIMS else formula


@functools.lru_cache(maxsize=1024)
def _kernel_for(
    formula: Formula,
    types: tuple[str, ...],
    dtype: str | None = None,
    out: str | None = None,
    optimize: Optimize = True,
) -> Kernel:
    return _kernel_of(write_source(formula, types, dtype, out, optimize))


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
    if np.dtype("float32" if common == "bfloat16" else common).kind not in "biufc":
        raise ArgumentError(f"einsum: dtype={common} is not a type of numbers")
    for k, name in enumerate(types):
        if dtype and _promote(name, dtype) != dtype:
            raise ArgumentError(f"einsum: dtype={dtype} cannot hold operand {k}, which is {name}")
    if out and _promote(common, out) != out:
        raise ArgumentError(f"einsum: `out` is {out}, which cannot hold the result's {common}")
    return dtype or out or common, out or common


def write_source(
    formula: Formula,
    types: Sequence[str],
    dtype: str | None = None,
    out: str | None = None,
    optimize: Optimize = True,
) -> str:
    """The kernel for operands of these types. It holds no size but a broadcast 1."""
    common, final = _types_for(types, dtype, out)
    inputs, factors = [], []
    for k, name in enumerate(types):
        dims = formula.dims_of(k)
        inputs.append(f"{_declare(name, dims)} x{k}")
        element = _element(f"x{k}", dims)
        factors.append(element if name == common else f"{common}({element})")

    times, plus = (" & ", "|=") if common == "bool" else (" * ", "+=")
    steps = steps_for(formula, optimize)
    nests, initial = [], ""
    for k, step in enumerate(steps):
        target = "out" if step is steps[-1] and final == common else f"t{k}"
        product = times.join(factors[position] for position in step.operands)
        factors.append(_element(target, step.kept))
        local = "float32" if common in _HALVES else common
        start = " = 0" if step.summed and (target == "out" or not step.kept) else ""
        initial = start if target == "out" else ""
        before = "" if target == "out" else f"{_declare(local, step.kept)} {target}{start}; "
        update = f"{factors[-1]} {plus if step.summed else '='} {product};"
        nests.append((before, _axes(step.kept + step.summed), update))
    if final != common:
        last = f"{_element('out', formula.result)} = {final}({common}({factors[-1]}));"
        nests.append(("", _axes(formula.result), last))

    head = f"kernel einsum ({_declare(final, formula.result)} out{initial})"
    if len(nests) == 1:
        return f"{head} << [{nests[0][1]}] << ({', '.join(inputs)}):\n    {nests[0][2]}\n"
    lines = [f"    {before}{axes and f'for [{axes}] '}{update}\n" for before, axes, update in nests]
    return f"{head} << [] << ({', '.join(inputs)}):\n{''.join(lines)}"


def _axes(labels: Labels) -> str:
    if len(labels) > MOST_DIMS:
        raise ArgumentError(
            f"einsum: one step needs {len(labels)} indices, even with neighbouring dims merged; "
            f"the most is {MOST_DIMS}"
        )
    return ", ".join(f"{label} in n_{label}" for label in labels)


def _declare(dtype: str, dims: Sequence[str | None]) -> str:
    """A type with its shape. None stands for a dim that is broadcast."""
    shape = ",".join(f"n_{label}" if label else "1" for label in dims)
    return f"{dtype}[{shape}]" if dims else dtype


def _element(name: str, dims: Sequence[str | None]) -> str:
    return f"{name}({','.join(label or '0' for label in dims)})" if dims else name
