"""Einstein summation: turns NumPy's notation into the source of a kernel."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._errors import ArgumentError
from ._kernel import Kernel, nd_kernel

_Labels = tuple[str, ...]
_Shape = tuple[int, ...]
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


def einsum(*operands: Any, out: Any = None, device: str | None = None, stream: Any = None) -> Any:
    """Sum products of the operands over repeated indices, as `numpy.einsum` does.

    Called as `einsum("ij,jk->ik", a, b)` or `einsum(a, [0, 1], b, [1, 2], [0, 2])`. The result's
    type is `numpy.result_type` of the operands' types. All operands meet in one kernel, so a long
    chain of matrix products is quicker as several calls.
    """
    if operands and isinstance(operands[0], str):
        subscripts, operands = operands[0], operands[1:]
    else:
        subscripts, operands = _from_sublists(operands)
    arrays = [
        np.asarray(operand)
        if isinstance(operand, list | tuple | int | complex | float)
        else operand
        for operand in operands
    ]
    described = tuple(_core.describe(array, f"x{k}") for k, array in enumerate(arrays))
    return _kernel_for(subscripts, described)(*arrays, out=out, device=device, stream=stream)


@functools.lru_cache(maxsize=1024)
def _kernel_for(subscripts: str, operands: tuple[tuple[str, _Shape], ...]) -> Kernel:
    return _kernel_of(write_source(subscripts, operands))


@functools.lru_cache(maxsize=256)
def _kernel_of(source: str) -> Kernel:
    return nd_kernel(source)


def write_source(subscripts: str, operands: Sequence[tuple[str, _Shape]]) -> str:
    """The kernel for operands of these types and shapes. It holds no size but a broadcast 1."""
    shapes = [shape for _, shape in operands]
    terms, result = _parse(subscripts, [len(shape) for shape in shapes])
    sizes = _sizes(terms, shapes)
    common = _promote([dtype for dtype, _ in operands])

    inputs, factors = [], []
    for k, (term, (dtype, shape)) in enumerate(zip(terms, operands, strict=True)):
        dims = [
            label if size == sizes[label] else None for label, size in zip(term, shape, strict=True)
        ]
        inputs.append(f"{_declare(dtype, dims)} x{k}")
        element = _element(f"x{k}", dims)
        factors.append(element if dtype == common else f"{common}({element})")

    summed = [label for label in sizes if label not in result]
    axes = ", ".join(f"{label} in n_{label}" for label in (*result, *summed))
    times, plus = (" & ", "|=") if common == "bool" else (" * ", "+=")
    initial, assign = (" = 0", plus) if summed else ("", "=")
    return (
        f"kernel einsum ({_declare(common, result)} out{initial}) << [{axes}]"
        f" << ({', '.join(inputs)}):\n"
        f"    {_element('out', result)} {assign} {times.join(factors)};\n"
    )


def _declare(dtype: str, dims: Sequence[str | None]) -> str:
    """A type with its shape. None stands for a dim that is broadcast."""
    shape = ",".join(f"n_{label}" if label else "1" for label in dims)
    return f"{dtype}[{shape}]" if dims else dtype


def _element(name: str, dims: Sequence[str | None]) -> str:
    return f"{name}({','.join(label or '0' for label in dims)})" if dims else name


def _promote(dtypes: Sequence[str]) -> str:
    if len(set(dtypes)) == 1:
        return dtypes[0]
    return np.result_type(*("float32" if name == "bfloat16" else name for name in dtypes)).name


def _from_sublists(items: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    def spell(sublist: Any) -> str:
        if not isinstance(sublist, list | tuple) or not all(
            label is ... or label in range(len(_LETTERS)) for label in sublist
        ):
            raise ArgumentError(
                "einsum: give the subscripts first, as a string, or follow each operand with a "
                "list of `...` and numbers from 0 to 51"
            )
        return "".join("..." if label is ... else _LETTERS[int(label)] for label in sublist)

    if len(items) < 2:
        raise ArgumentError("einsum: needs subscripts and at least one operand")
    paired = len(items) - len(items) % 2
    subscripts = ",".join(spell(sublist) for sublist in items[1:paired:2])
    if paired < len(items):
        subscripts += "->" + spell(items[-1])
    return subscripts, items[0:paired:2]


def _split(term: str) -> tuple[str, bool, str]:
    """The letters before `...`, whether it is there, and the letters after it."""
    before, dots, after = term.partition("...")
    for letter in before + after:
        if letter not in _LETTERS:
            raise ArgumentError(
                f"einsum: {letter!r} in {term!r} is neither a letter nor part of a single `...`"
            )
    return before, bool(dots), after


def _parse(subscripts: str, ranks: Sequence[int]) -> tuple[list[_Labels], _Labels]:
    """The labels of each operand and of the result. Dims under `...` are d0, d1... from the end."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    texts = left.split(",")
    if len(texts) != len(ranks):
        raise ArgumentError(
            f"einsum: {subscripts!r} describes {len(texts)} operands, but {len(ranks)} were given"
        )

    def unnamed(count: int) -> _Labels:
        return tuple(f"d{k}" for k in reversed(range(count)))

    terms, widest = [], 0
    for k, (text, rank) in enumerate(zip(texts, ranks, strict=True)):
        before, dots, after = _split(text)
        extra = rank - len(before) - len(after)
        if extra < 0 or (extra > 0 and not dots):
            raise ArgumentError(
                f"einsum: operand {k} has {rank} dims, but {text!r} names {rank - extra}"
            )
        terms.append((*before, *unnamed(extra), *after))
        widest = max(widest, extra)

    counts = Counter(letter for letter in left if letter in _LETTERS)
    if not arrow:
        return terms, (*unnamed(widest), *sorted(name for name in counts if counts[name] == 1))
    before, dots, after = _split(right)
    if widest and not dots:
        raise ArgumentError(f"einsum: the output of {subscripts!r} needs `...`, as its inputs have")
    for letter in before + after:
        if letter not in counts:
            raise ArgumentError(f"einsum: output index {letter!r} is in none of the inputs")
        if right.count(letter) > 1:
            raise ArgumentError(f"einsum: output index {letter!r} appears more than once")
    return terms, (*before, *unnamed(widest), *after)


def _sizes(terms: Sequence[_Labels], shapes: Sequence[_Shape]) -> dict[str, int]:
    """The extent of each label. A size of 1 broadcasts between operands, but not within one."""
    found: dict[str, tuple[int, int]] = {}
    for k, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        for label, size in zip(term, shape, strict=True):
            known, source = found.setdefault(label, (size, k))
            first = shape[term.index(label)]
            if first != size:
                known, source = first, k
            elif size in (known, 1):
                continue
            elif known == 1:
                found[label] = (size, k)
                continue
            subject = f"index {label!r}" if label in _LETTERS else "a dim under `...`"
            raise ArgumentError(
                f"einsum: {subject} has size {known} in operand {source} and {size} in operand {k}"
            )
    return {label: size for label, (size, _) in found.items()}
