"""A generated kernel, held so that parts can be taken out and the rest still printed.

An expression that may give way to a simpler one is marked `«k...»`, where the letter `k` is its
kind. The signature and the funcs are derived from whatever the body still mentions.
"""

import re
from dataclasses import dataclass, field

EXTENTS = ["n", "m", "p", "q", "w", "s", "b"]

LIBRARY = {
    "LIMIT": "constant int32 LIMIT = 2 * 3 + 1;",
    "TABLE": "constant int16[2,4] TABLE = {{3, -1, 4, 1}, {-5, 9, 2, LIMIT}};",
    "TAPS": "constant float32[4] TAPS = {1, -2, 3, 0.5 * 8};",
    "larger": "func V larger<V>(V a, V b) { if (a > b) return a; return b; }",
    "exchange": "func void exchange<V>(V &a, V &b) { V kept = a; a = b; b = kept; }",
    "gcd": "func int32 gcd(uint8 a, uint8 b) "
    "{ while (b != 0) { a %= b; exchange(a, b); } return a; }",
    "first_odd": "func int64 first_odd<V>(V[size] a, int64 from) "
    "{ for (at in max(from, 0):min(from + 4, size)) if (a(at) & 1) return at; return -1; }",
}


def marked(kind, text):
    return f"«{kind}{text}»"


def unmarked(text):
    return re.sub("«.|»", "", text)


def words_in(text):
    return set(re.findall(r"\w+", unmarked(text)))


@dataclass(eq=False)
class Array:
    name: str
    dtype: str
    dims: list[str]
    suffix: str = ""
    contents: str = "whole"  # See `random_calls.random_elements`.
    leading: bool = False  # Its shape starts with `...`.
    broadcasts: bool = False  # Its dims are declared as `:`.
    in_place: bool = False
    unordered: bool = False  # Items append to it, so only its sorted contents are fixed.
    tolerance: str = "0"  # In terms of the extents.
    signed_zeros: bool = False  # The language fixes the sign of each zero in it.

    def type(self):
        dims = ["..."] * self.leading + [":" if self.broadcasts else dim for dim in self.dims]
        return f"{self.dtype}[{','.join(dims)}]" if dims else self.dtype

    def declaration(self):
        return f"{self.type()} {self.name} {self.suffix}".strip()

    def element(self, indices):
        indices = ["..."] * self.leading + list(indices)
        return f"{self.name}({', '.join(indices)})" if indices else self.name


@dataclass
class Statement:
    text: str
    body: list["Statement"] | None = None
    tail: str = ""
    # If set, the body is that of a func named `text`, which may take these values, by their types.
    passed: dict[str, str] | None = None


@dataclass
class Kernel:
    axes: list[str] = field(default_factory=list)
    inputs: list[Array] = field(default_factory=list)
    outputs: list[Array] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)
    attributes: str = ""
    generic: str = ""  # The type that is spelled `T`.
    scalar_extents: str = ""  # Those that are integer inputs, though they could be dummies.
    nests: list[list[str]] = field(default_factory=list)  # The extents around each loop's body.
    needs_large_call: bool = False  # It aims at LLVM's optimiser, which small calls go without.
    needs_long_rows: bool = (
        False  # It has a plan that only starts at hundreds of iterations of `q`.
    )
    needs_one_item: bool = False  # Its loops are then split into chunks.
    checks_ptx: bool = False  # It uses shared memory in several ways.


class Listing:
    """The source of a kernel, and the parameters that it has."""

    def __init__(self, kernel):
        self.kernel = kernel
        self.funcs = []
        body = "".join(f"    {line}\n" for line in self.lines(kernel.body))
        words = words_in(body)
        self.outputs = [array for array in kernel.outputs if array.name in words]
        words |= words_in(" ".join(array.suffix for array in self.outputs))
        self.inputs = [array for array in kernel.inputs if array.name in words]
        signature = self.signature(words)
        self.extents = [name for name in EXTENTS if name in words_in(signature)]
        self.is_generic = bool(kernel.generic) and kernel.generic in words_in(signature)
        text = f"{signature}:\n{body}"
        if self.is_generic:
            text = "<T> " + re.sub(rf"\b{kernel.generic}\b", "T", text)
        text = "".join(self.funcs) + text
        for name, definition in reversed(LIBRARY.items()):
            text = f"{definition}\n{text}" if name in words_in(text) else text
        self.source = text

    def is_callable(self):
        """True if it returns something, and some input says what its `...` stands for."""
        has_leading = any(array.leading for array in self.inputs)
        has_result = any(array.suffix != "@scratch" for array in self.outputs)
        return has_result and has_leading == ("..." in self.kernel.axes)

    def signature(self, words):
        kernel = self.kernel
        arguments = self.inputs + [array for array in self.outputs if array.in_place]
        sized = words_in(" ".join(kernel.axes + [a.type() for a in arguments + self.outputs]))
        wanted = words | sized | words_in(kernel.attributes)
        scalars = [
            e for e in EXTENTS if e in wanted and (e in kernel.scalar_extents or e not in sized)
        ]
        inputs = [f"int64 {name}" for name in scalars] + [a.declaration() for a in arguments]
        outputs = ", ".join(array.declaration() for array in self.outputs)
        axes = ", ".join(kernel.axes)
        return f"({outputs})\n<< [{axes}]\n<< ({', '.join(inputs)}){kernel.attributes}"

    def lines(self, block):
        for statement in block:
            if statement.body is None:
                yield unmarked(statement.text)
                continue
            inner = [f"    {line}" for line in self.lines(statement.body)]
            if statement.passed is None:
                yield from [
                    f"{unmarked(statement.text)} {{",
                    *inner,
                    "}" + unmarked(statement.tail),
                ]
            else:
                yield self.outline(statement, "\n".join(inner))

    def outline(self, statement, body):
        """Defines the func that `statement` stands for, and gives the call."""
        words = words_in(body)
        arrays = {a.name: f"{a.type()} " for a in self.kernel.inputs if a.name in words}
        arrays |= {a.name: f"{a.type()} &" for a in self.kernel.outputs if a.name in words}
        words |= words_in(" ".join(arrays.values()))
        values = dict.fromkeys(EXTENTS, "int64 ") | statement.passed
        passed = {name: kind for name, kind in values.items() if name in words} | arrays
        parameters = ", ".join(kind + name for name, kind in passed.items())
        self.funcs.append(f"func void {statement.text}({parameters}) {{\n{body}\n}}\n")
        return f"{statement.text}({', '.join(passed)});"
