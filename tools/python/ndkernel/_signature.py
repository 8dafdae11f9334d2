"""What a kernel takes and gives, and the arguments of a call in the order of its inputs."""

from __future__ import annotations

import enum
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import ArgumentError

Shape = tuple[int, ...]


class SizeOp(enum.IntEnum):
    """Some of those in runtime/descriptor/size_expr.h, whose values never change."""

    CONSTANT = 0
    DUMMY = 1
    SCALAR = 2
    ADD = 12
    SUB = 13
    MUL = 14
    DIV = 15
    MIN = 19
    MAX = 20


class ArrayType(NamedTuple):
    """The shape of an array, and the name of its element type."""

    shape: Shape
    dtype: str

    @property
    def has_derivative(self) -> bool:
        return "float" in self.dtype or "complex" in self.dtype


class Parameter(NamedTuple):
    """`dtype` and `shape` are as written. `role` is "input", "output" or "in place"."""

    name: str
    dtype: str
    shape: tuple[str, ...]
    role: str


class Signature(NamedTuple):
    """A kernel's parameters. One that is in place is among both the inputs and the outputs."""

    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    dummies: tuple[str, ...]
    generics: tuple[str, ...]


def type_name(dtype: Any) -> str:
    """The name of an element type of any library, or some other text if it is none."""
    if str(dtype).startswith("torch."):
        return str(dtype).removeprefix("torch.")
    try:
        return str(np.dtype(dtype).name)
    except (TypeError, ValueError):
        return str(dtype)


def is_literal(value: Any) -> bool:
    """Numbers and lists take the type of their parameter."""
    is_plain = isinstance(value, int | float | complex | list | tuple | np.generic)
    return is_plain and not isinstance(value, ArrayType)


def sketch_of(value: Any) -> Any:
    """An `ArrayType` for an array, and anything else as it is."""
    if is_literal(value) or not hasattr(value, "shape") or not hasattr(value, "dtype"):
        return value
    return ArrayType(tuple(map(int, value.shape)), type_name(value.dtype))


def size_of(value: Any) -> Any:
    """For a scalar that sizes depend on: its value, if it has one."""
    try:
        return operator.index(value)
    except (TypeError, RuntimeError):
        return sketch_of(value)


def inputs_and_keywords(
    kernel: str,
    names: Sequence[str],
    defaults: Mapping[str, Any],
    arguments: Sequence[Any],
    keywords: Mapping[str, Any],
) -> tuple[list[Any], dict[str, Any]]:
    """The value of each input, and the other keywords that are not None."""
    if len(arguments) > len(names):
        raise ArgumentError(f"`{kernel}` takes {len(names)} inputs, but got {len(arguments)}")
    inputs, rest = list(arguments), dict(keywords)
    for name in names[len(arguments) :]:
        spelling = name if name in rest else name + "_"
        if spelling not in rest and name not in defaults:
            raise ArgumentError(f"{kernel}: the input `{name}` is missing")
        inputs.append(rest.pop(spelling, defaults.get(name)))
    return inputs, {name: value for name, value in rest.items() if value is not None}
