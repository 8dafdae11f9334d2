"""The shapes of a call's results, where sizes are symbols that have Python's operators."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ._derivatives import Call
from ._signature import ArrayType, SizeOp, is_literal, type_name


class Arithmetic(NamedTuple):
    """What a library's symbols need besides operators."""

    least: Callable[[Any, Any], Any]
    greatest: Callable[[Any, Any], Any]
    broadcast: Callable[..., Sequence[Any]]


class NeedsNumbers(Exception):
    """The shapes can be found only from the sizes' values."""


def result_types(call: Call, inputs: Sequence[Any], arithmetic: Arithmetic) -> list[ArrayType]:
    """This checks nothing, which is left to the call itself."""
    try:
        return _Binding(call, inputs, arithmetic).results()
    except LookupError:
        raise NeedsNumbers from None


class _Binding:
    def __init__(self, call: Call, inputs: Sequence[Any], arithmetic: Arithmetic) -> None:
        self.kernel, self.inputs, self.arithmetic = call.kernel, inputs, arithmetic
        self.given = {**call.kernel._defaults, **call.keywords}
        compiled = call.kernel._code.compiled
        self.nodes, self.parameters, self.axes = compiled.sizes, compiled.parameters, compiled.axes
        names = compiled.dummies
        self.dummies = {k: self.given[name] for k, name in enumerate(names) if name in self.given}
        shape = self.given.get("shape") if "shape" not in names else None
        self.shape = shape if shape is None or isinstance(shape, Sequence) else (shape,)
        equations = list(self.equations())
        for _ in names:
            for size, value in equations:
                self.solve(size, value)

    def arrays(self) -> Iterator[tuple[Any, Any]]:
        pairs = zip(self.parameters, self.inputs, strict=False)
        return (
            (p, value) for p, value in pairs if hasattr(value, "shape") and not is_literal(value)
        )

    def equations(self) -> Iterator[tuple[int, Any]]:
        for (_, _, dims, _, sizes), array in self.arrays():
            for dim, size, extent in zip(dims[::-1], sizes[::-1], array.shape[::-1], strict=False):
                if dim != ":":
                    yield size, extent
        for (begin, end, step), extent in zip(
            self.axes[::-1], (self.shape or ())[::-1], strict=False
        ):
            if end >= 0 and self.nodes[begin][0] == SizeOp.CONSTANT and self.value(step) == 1:
                yield end, extent + self.value(begin)

    def solve(self, size: int, value: Any) -> None:
        """Undoes sums and products, down to the one dummy that is not known."""
        op, a, b, _ = self.nodes[size]
        if self.is_known(size):
            return
        if op == SizeOp.DUMMY:
            self.dummies[a] = value
        elif op in (SizeOp.ADD, SizeOp.SUB, SizeOp.MUL) and self.is_known(a) != self.is_known(b):
            unknown, known = (b, self.value(a)) if self.is_known(a) else (a, self.value(b))
            if op == SizeOp.SUB:
                self.solve(unknown, value + known if unknown == a else known - value)
            elif op == SizeOp.ADD or known != 0:
                self.solve(unknown, value - known if op == SizeOp.ADD else value // known)

    def is_known(self, size: int) -> bool:
        try:
            self.value(size)
        except LookupError:
            return False
        return True

    def value(self, size: int) -> Any:
        op, a, b, _ = self.nodes[size]
        if op in (SizeOp.CONSTANT, SizeOp.DUMMY):
            return a if op == SizeOp.CONSTANT else self.dummies[a]
        if op == SizeOp.SCALAR and not hasattr(self.inputs[a], "shape"):
            return self.inputs[a]
        operations: dict[int, Callable[[Any, Any], Any]] = {
            SizeOp.ADD: operator.add,
            SizeOp.SUB: operator.sub,
            SizeOp.MUL: operator.mul,
            SizeOp.DIV: _quotient,
            SizeOp.MIN: self.arithmetic.least,
            SizeOp.MAX: self.arithmetic.greatest,
        }
        return operations[op](self.value(a), self.value(b))

    def leading(self) -> tuple[Any, ...]:
        if self.shape is not None:
            return tuple(self.shape[: len(self.shape) - len(self.axes)])
        shapes = [
            array.shape[: len(array.shape) - len(sizes)]
            for (_, _, dims, _, sizes), array in self.arrays()
            if "..." in dims
        ]
        return tuple(self.arithmetic.broadcast(*shapes))

    def results(self) -> list[ArrayType]:
        types = {p[1]: type_name(array.dtype) for p, array in self.arrays()}
        types |= {
            name: type_name(self.given[name])
            for name in self.kernel.signature.generics
            if name in self.given
        }
        found = []
        for number in self.kernel._results:
            _, dtype, dims, role, sizes = self.parameters[number]
            if role == "in place":
                shape = tuple(self.inputs[number].shape)
            elif min(sizes, default=0) < 0:
                raise NeedsNumbers
            else:
                own = (self.arithmetic.greatest(self.value(size), 0) for size in sizes)
                shape = (*(self.leading() if "..." in dims else ()), *own)
            found.append(
                ArrayType(shape, types[dtype] if dtype in self.kernel.signature.generics else dtype)
            )
        return found


def _quotient(a: Any, b: Any) -> Any:
    if a < 0 or b <= 0:
        raise NeedsNumbers
    return a // b
