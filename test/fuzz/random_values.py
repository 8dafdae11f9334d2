"""Random expressions whose values do not depend on how they are compiled.

| Kind    | Values                       | Why every device agrees                        |
|---------|------------------------------|------------------------------------------------|
| integer | Any                          | They wrap                                      |
| real    | Small whole numbers          | Nothing rounds, in any order, fused or not     |
| complex | Such numbers in both parts   | Likewise                                       |
| wild    | Any float, NaN included      | Each step rounds once, and none can be fused   |
| rough   | Fractions and math functions | Only within the error bound that comes with it |
"""

import random
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kernel_text import Array, Kernel, marked

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float32", "float32", "float32", "float64"]
HALVES = ["float16", "bfloat16"]
COMPLEX = ["complex64", "complex64", "complex128"]
MODES = ["nearest", "wrap", "reflect", "mirror", "constant(3)"]

# The dim that two indices `a` and `c` run through, with extents `A` and `C`.
PAIRED = {"{A}*{C}": "{a} * {C} + {c}", "{A}+{C}": "{a} + {c}"}

# Each has a slope of at most 2, and a magnitude of at most that of its argument plus 2.
SMOOTH = [f"{name}({{}})" for name in ["sin", "cos", "tanh", "atan", "erf", "erfc", "asinh"]]
SMOOTH += [f"{name}({{}})" for name in ["sigmoid", "normcdf", "i0e"]]
SMOOTH += [f"{name}(abs({{}}) + 1)" for name in ["sqrt", "rsqrt", "cbrt", "log", "log2", "log10"]]
SMOOTH += [f"{name}(-abs({{}}))" for name in ["exp", "exp", "exp2", "expm1"]]
SMOOTH += ["log1p(abs({}))", "pow(abs({}) + 1, 0.3)", "hypot({}, 1)", "atan2({}, 2)", "({} * 0.3)"]


def kind_of(dtype):
    return "real" if "float" in dtype else "complex" if "complex" in dtype else "integer"


def has_signed_zeros(wild):
    """The sign of a zero from `min` or `max` is open. Every other step of a wild value fixes it."""
    return not re.search(r"(min|max)\(", wild)


def spelled_integer(value):
    """An `int64`. The least has no literal."""
    return f"({value + 1}l - 1)" if value < 0 else f"{value}l"


class Rough(NamedTuple):
    text: str
    size: float  # Bounds the magnitude.
    error: float  # Bounds the distance from the true value, in epsilons of the type.


@dataclass
class Scope:
    """What a statement can name. `indices` maps each axis or loop index to its extent."""

    indices: dict[str, str]
    nest: list[str]  # The extents of all that is around it, which bound how often it runs.
    offsets: list[str] = field(default_factory=list)
    locals: dict[str, str] = field(default_factory=dict)
    loops: int = 0
    can_break: bool = False

    def inner(self, **changes):
        return replace(self, locals=dict(self.locals), **changes)

    def locals_of(self, kind):
        return [name for name, dtype in self.locals.items() if kind_of(dtype) == kind]


class Values:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.kernel = Kernel()
        self.names = 0
        self.leading = self.chance(0.06)
        self.strict = self.chance(0.08)
        self.may_fail = self.chance(0.05)
        self.needs_exact_math = False
        self.whole_axes = []  # Those that run over all of their extent.
        self.owned = []  # Elements that only one item writes, and the indices that they need.
        self.rows = []  # Outputs in which each item has a row to itself, with its indices.
        # Tuned plans are for kernels with few arrays, of one type and indexed directly.
        self.plain = self.chance(0.6)
        self.favourite = self.pick(["float32"] * 8 + INTEGERS + HALVES + ["float64", "complex64"])

    def chance(self, probability):
        return self.random.random() < probability

    def usually(self):
        return self.plain and self.chance(0.85)

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def dtype(self, types):
        return self.favourite if self.favourite in types and self.usually() else self.pick(types)

    def some(self, names, keep):
        """Each of `names` with probability `keep`, usually in order."""
        chosen = [name for name in names if self.chance(keep)]
        return self.random.sample(chosen, len(chosen)) if self.chance(0.25) else chosen

    def input(self, dtype, dims, **traits):
        leading = self.leading and self.chance(0.7)
        self.kernel.inputs.append(Array(self.name("x"), dtype, dims, leading=leading, **traits))
        return self.kernel.inputs[-1]

    # Loads.

    def index(self, scope, name, bounded=False):
        extent = scope.indices[name]
        if bounded and self.chance(0.7):
            shift = self.pick([*scope.offsets * 6, "1", "-1", "2", "-3"])
            if self.chance(0.05):
                return self.input(self.pick(INTEGERS[-3:]), [extent], contents="extreme").element(
                    [name]
                )
            if self.chance(0.1):
                shift = self.pick([f"2 * {extent}", name, f"-{extent}", self.integer(scope, 0)])
            return f"{name} + {shift}"
        if self.may_fail and self.chance(0.15):
            # By data, since an index that fails at every size would not compile.
            return f"{name} + ({self.load(scope, INTEGERS)} < 1 && {name} > 5)"
        others = [f"{extent} - 1 - {name}", f"({name} + 1) % {extent}", f"{name} / 2"]
        others += [f"max({name} - 1, 0)", f"min({name} + 2, {extent} - 1)", f"int32({name})"]
        others += [
            f"({name} + {extent} - 1) % {extent}",
            f"{name} & ~3",
            f"mod({name} - 2, {extent})",
        ]
        others += [f"uint8({name} * 37) % {extent}"]
        return name if self.usually() or self.chance(0.8) else self.pick(others)

    def bin(self, scope):
        """An index below `b`."""
        if self.chance(0.4):
            contents = "below b, mostly" if self.may_fail else "below b"
            return self.load(scope, ["int32", "int32", "int64", "uint16"], contents)
        value = self.integer(scope, self.pick([0, 1]))
        if self.chance(0.2):
            value = f"{self.pick(INTEGERS)}({value} * 99991)"
        elif len(value) % 5 == 1:
            value = f"int64(1024 * uniform(7, {value}, b))"
        elif len(value) % 5 == 2:
            value = f"randint(99, q, {value})"
        return self.pick(["0", "b - 1", f"clamp({value}, 0, b - 1)", *[f"mod({value}, b)"] * 4])

    def boundary(self, rank):
        if rank == 1 or self.chance(0.8):
            return f"@{self.pick(MODES)}"
        return f"@boundary({', '.join(self.pick(MODES) for _ in range(rank))})"

    def load(self, scope, types, contents="whole"):
        if contents == "whole" and self.chance(0.01) and set(types).isdisjoint(COMPLEX):
            return self.guarded_uniform(scope, types)
        if contents in ("whole", "wild"):
            if self.chance(0.03 if self.plain else 0.08):
                return self.input(self.pick(types), ["b"], contents=contents).element(
                    [self.bin(scope)]
                )
            if self.chance(0.1):
                return self.reshaped_load(scope, self.dtype(types), contents)
        extents = set(scope.indices.values())
        known = [
            array
            for array in self.kernel.inputs
            if array.dtype in types and array.contents == contents and not array.broadcasts
            if set(array.dims) <= extents
        ]
        if known and self.chance(0.4):
            array = self.pick(known)
            names = [self.pick([n for n, e in scope.indices.items() if e == d]) for d in array.dims]
        else:
            names = self.some(scope.indices, 0.75)
            array = self.input(
                self.dtype(types), [scope.indices[n] for n in names], contents=contents
            )
            if names and contents == "whole" and self.chance(0.7 if scope.offsets else 0.15):
                array.suffix = self.boundary(len(names))
            elif names and set(names) <= set(self.whole_axes) and self.chance(0.08):
                array.broadcasts = True
                return array.element(names)
        indices = [self.index(scope, name, array.suffix) for name in names]
        if names and contents == "whole" and self.chance(0.02 if self.plain else 0.08):
            return f"({names[-1]} > 0 ? {array.element([*indices[:-1], f'{names[-1]} - 1'])} : 2)"
        return array.element(indices)

    def reshaped(self, scope, names, forms):
        """Dims and indices for `names`. The last dim is padded, interleaved or shared by two."""
        dims, indices = [scope.indices[name] for name in names], list(names)
        form = self.pick(forms)
        if form in PAIRED and len(names) > 1:
            parts = {"a": names[-2], "c": names[-1], "A": dims[-2], "C": dims[-1]}
            dims[-2:], indices[-2:] = [form.format(**parts)], [PAIRED[form].format(**parts)]
        elif names and form == "padded":
            dims[-1], indices[-1] = f"{dims[-1]}+3", f"{names[-1]} + {self.pick('0123')}"
        elif names:
            step = self.pick([2, 2, 3, 4])
            dims[-1] = f"{step}*{dims[-1]}"
            indices[-1] = f"{step} * {names[-1]} + {self.random.randrange(step)}"
        return dims, indices

    def reshaped_load(self, scope, dtype, contents):
        names = self.some(scope.indices, 0.85)
        dims, indices = self.reshaped(scope, names, [*PAIRED, "padded", "interleaved"])
        return self.input(dtype, dims, contents=contents).element(indices)

    # Values that are the same for every item, under tests that are not.

    def uniform(self):
        if self.chance(0.6):
            return self.pick([*self.axes.values(), "b", "q", "w"])
        return self.input(self.pick(["int32", "int64", "uint32", "uint64"]), []).element([])

    def uniform_value(self, scope, types):
        """A quotient or a remainder, or the element that it chooses. Either is at most 4."""
        a, c = self.uniform(), self.uniform()
        if self.chance(0.25):
            forms = [f"{a} / {c}", f"{a} % {c}", f"floor_div({a}, {c})", f"mod({a}, {c})"]
            return f"({self.pick(forms)} & 3)"
        size = self.pick([*self.axes.values(), "q"])
        forms = [f"{size} % b"] * 3 + [f"mod({a}, b)", f"min({size} / w, b - 1)", f"{size} / w % b"]
        return self.input(self.pick(types), ["b"]).element([self.pick(forms)])

    def varying_test(self, scope):
        name = self.pick([list(scope.indices)[-1]] * 2 + list(scope.indices))
        if self.chance(0.4):
            return self.condition(scope)
        limit = self.uniform() if self.chance(0.6) else "w"
        # After `1 > b`, an index of a dim of size `b` always fails, and the kernel is refused.
        limit = "q" if limit == "b" else limit
        return f"{name} {self.pick(['>', '>', '>=', '<', '!='])} {limit}"

    def guarded_uniform(self, scope, types):
        return f"({self.varying_test(scope)} ? {self.uniform_value(scope, types)} : 2)"

    def row_element(self, scope, row):
        """Any element of the item's own row, which is 3 longer than some extent."""
        array, names = row
        extent = array.dims[-1].removesuffix("+3")
        along = [name for name, its in scope.indices.items() if its == extent] * 8
        place = self.pick([*along, "0", "0", extent, None])
        if place is None:
            return array.element([*names, f"mod({self.integer(scope, 0)}, {extent} + 3)"])
        return array.element([*names, f"{place} + {self.pick('0012')}"])

    def own_values(self, scope, kind):
        """The outputs' elements of this kind that the item may read; mostly none."""
        if not self.chance(0.25):
            return []
        rows = [row for row in self.rows if kind_of(row[0].dtype) == kind]
        return [self.row_element(scope, row) for row in rows[-1:]] + [
            element
            for array, element, names in self.owned
            if kind_of(array.dtype) == kind and set(names) <= set(scope.indices)
        ]

    # Exact values.

    def integer(self, scope, depth):
        return marked("i", self.bare_integer(scope, depth))

    def bare_integer(self, scope, depth):
        if depth == 0 or self.chance(0.5 if self.plain else 0.25):
            if own := self.own_values(scope, "integer"):
                return self.pick(own)
            if self.usually() or self.chance(0.5):
                return self.load(scope, [*INTEGERS, "bool"])
            literals = [
                str(self.random.randrange(9)),
                self.pick(["LIMIT", "-1", "31u", "0x7fffffff"]),
            ]
            extent = self.pick(list(scope.indices.values()))
            return self.pick([*scope.indices, *scope.locals_of("integer") * 2, *literals, extent])
        a = self.integer(scope, depth - 1)
        form = self.pick("+++--**&|^/%<>mmcc?fukt")
        if form == "c":
            return f"{self.pick(INTEGERS)}({a})"
        if form == "u":
            return f"{self.pick(['-', '~', '!', 'abs', 'sign', 'popcount', 'clz', 'ctz'])}({a})"
        if form == "k":
            operator = self.pick(["/", "%", "*", ">>", "<<", "&"])
            return f"({a} {operator} {self.pick([2, 3, 7, 8, -4, 33])})"
        if form == "f":
            return f"({a} + {self.pick(INTEGERS)}({self.real(scope, depth - 1)}))"
        if form == "t":
            return self.looked_up(scope, a)
        b = self.integer(scope, depth - 1)
        if form == "m":
            return f"{self.pick(['min', 'max', 'mod', 'floor_div', 'larger', 'gcd'])}({a}, {b})"
        if form == "?":
            return f"({self.condition(scope)} ? {a} : {b})"
        return f"({a} {form * 2 if form in '<>' else form} {b})"

    def looked_up(self, scope, key):
        name = self.pick(list(scope.indices))
        if self.leading or self.chance(0.7):
            return self.pick([f"TABLE[{name} % 2][{key} & 3]", f"TABLE[1, mod({key}, 4)]"])
        row = self.input(self.pick(INTEGERS), [scope.indices[name]])
        return f"first_odd({row.name}, {name} - ({key} & 1))"

    def real(self, scope, depth):
        """At most 5 ** 2 ** depth in magnitude."""
        return marked("r", self.bare_real(scope, depth))

    def bare_real(self, scope, depth):
        if depth == 0 or self.chance(0.25):
            if own := self.own_values(scope, "real"):
                return f"clamp({self.pick(own)}, -4, 4)"
            if scope.locals_of("real") and self.chance(0.3):
                return f"clamp({self.pick(scope.locals_of('real'))}, -4, 4)"
            if self.usually() or self.chance(0.75):
                return self.load(scope, FLOATS * 2 + HALVES)
            if self.chance(0.2):
                return f"{self.load(scope, COMPLEX)}.{self.pick(['real', 'imag'])}"
            return self.pick(["float32({} % 5)", "TAPS({} & 3)"]).format(self.integer(scope, 0))
        a, form = self.real(scope, depth - 1), self.pick("+++--****mmu?f")
        if form == "u":
            halved = [f"{name}({a} * 0.5)" for name in ["floor", "ceil", "trunc", "round", "rint"]]
            return self.pick([f"abs({a})", f"(-{a})", f"sign({a})", self.pick(halved)])
        b = self.real(scope, depth - 1)
        if form == "m":
            return f"{self.pick(['min', 'max', 'fmin', 'fmax', 'larger'])}({a}, {b})"
        if form == "f":
            return f"fma({a}, {b}, {self.real(scope, 0)})"
        return f"({self.condition(scope)} ? {a} : {b})" if form == "?" else f"({a} {form} {b})"

    def complex(self, scope, depth):
        if depth == 0 or self.chance(0.25):
            if self.chance(0.8):
                return marked("z", self.load(scope, COMPLEX))
            return marked("z", f"complex64({self.real(scope, 0)}, {self.real(scope, 0)})")
        a, form = self.complex(scope, depth - 1), self.pick("+-**cr?")
        if form in "cr":
            return marked("z", f"conj({a})" if form == "c" else f"({a} * {self.real(scope, 0)})")
        b = self.complex(scope, depth - 1)
        return marked(
            "z", f"({self.condition(scope)} ? {a} : {b})" if form == "?" else f"({a} {form} {b})"
        )

    def value(self, scope, dtype, depth=1):
        if dtype == "bool":
            return f"({self.condition(scope)})"
        kind = kind_of(dtype)
        return getattr(self, kind)(scope, depth + (kind == "integer" and self.chance(0.5)))

    def condition(self, scope):
        return marked("c", self.bare_condition(scope))

    def bare_condition(self, scope):
        name, other = (self.pick(list(scope.indices)) for _ in range(2))
        form, extent = self.random.randrange(17), scope.indices[name]
        if form < 6:
            sides = [f"{name} % 3 == 1", f"{name} <= {other}", f"{name} + 2 < {extent}"]
            return self.pick([*sides, f"{name} > 0", f"{name} != {extent} / 2", f"{extent} > 20"])
        if form < 8:
            return f"({self.condition(scope)} {self.pick(['&&', '||'])} {self.condition(scope)})"
        if form < 12:
            return f"{self.real(scope, 0)} {self.pick(['<', '>=', '!='])} 1"
        if form < 16:
            return f"({self.integer(scope, 1)} & 3) {self.pick(['==', '!=', '<'])} 2"
        return f"{self.integer(scope, 0)} < {self.integer(scope, 0)}"

    # Floats that round.

    def wild(self, scope, depth):
        self.needs_exact_math = True
        if depth == 0 or self.chance(0.3):
            return marked("r", self.load(scope, FLOATS * 2 + HALVES, "wild"))
        a, form = self.wild(scope, depth - 1), self.pick("+-/mmuu?" + "***" * self.strict)
        if form == "u":
            names = [
                "sqrt",
                "abs",
                "floor",
                "ceil",
                "trunc",
                "round",
                "rint",
                "sign",
                *HALVES,
                *FLOATS,
            ]
            return marked("r", f"{self.pick(names)}({a})")
        # The sign of a zero from `min` or `max` is open, so no such value is a divisor.
        b = self.wild(scope, 0 if form == "/" else depth - 1)
        if form == "m":
            return marked("r", f"{self.pick(['min', 'max', 'fmin', 'fmax'])}({a}, {b})")
        if form == "?":
            test = self.pick([f"{a} < {b}", f"!({a} >= {b})", f"isnan({a})", f"!isfinite({b})"])
            return marked("r", f"({test} ? {b} : {a})")
        return marked("r", f"({a} {form} {b})")

    def smooth(self, a):
        self.needs_exact_math = True
        error = 2 * (a.error + a.size + 1) + 5 * (a.size + 2)
        return Rough(self.pick(SMOOTH).format(a.text), a.size + 2, error)

    def rough(self, scope, dtype, depth):
        """Allows an epsilon for each rounding, and 5 for a math function."""
        self.needs_exact_math = True
        if depth == 0 or self.chance(0.15):
            return Rough(self.load(scope, [dtype], "fraction"), 1, 0)
        a, form = self.rough(scope, dtype, depth - 1), self.pick("+-**/ffff")
        if form == "f":
            return self.smooth(a)
        b = self.rough(scope, dtype, depth - 1)
        if form == "/":
            error = a.error + a.size * (b.error + b.size + 2)
            return Rough(f"({a.text} / (abs({b.text}) + 1))", a.size, error)
        size = a.size * b.size if form == "*" else a.size + b.size
        carried = a.size * b.error + b.size * a.error if form == "*" else a.error + b.error
        return Rough(f"({a.text} {form} {b.text})", size, carried + size)
