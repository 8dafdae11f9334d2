"""Makes random kernels whose results are the same in any order of their items and sums.

Integers may be anything, since they wrap. Floats are always small whole numbers, so that no
operation rounds. Each output has one role, which rules out races.
"""

import random
import re
from dataclasses import dataclass, field

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float32", "float32", "float32", "float64"]
MODES = ["@nearest", "@wrap", "@reflect", "@mirror", "@constant(3)"]
RANGES = ["{}"] * 9 + ["1:{}-1", "0:{}:2", "{}-1:-1:-1"]


@dataclass
class Array:
    name: str
    dtype: str
    dims: list[str]
    suffix: str = ""
    unordered: bool = False  # Items append to it, so only its sorted contents are fixed.
    in_place: bool = False

    def declaration(self):
        shape = f"[{','.join(self.dims)}]" if self.dims else ""
        return f"{self.dtype}{shape} {self.name} {self.suffix}".strip()


@dataclass
class Statement:
    text: str
    body: list["Statement"] | None = None

    def lines(self):
        if self.body is None:
            return [self.text]
        inner = ["    " + line for statement in self.body for line in statement.lines()]
        return [self.text + " {", *inner, "}"]


@dataclass
class Kernel:
    axes: list[str] = field(default_factory=list)
    inputs: list[Array] = field(default_factory=list)
    outputs: list[Array] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)
    attributes: str = ""

    def arguments(self):
        return self.inputs + [array for array in self.outputs if array.in_place]

    def text_of_body(self):
        return "".join(f"    {line}\n" for statement in self.body for line in statement.lines())

    def used(self, arrays):
        words = set(re.findall(r"\w+", self.text_of_body()))
        return [array for array in arrays if array.name in words]

    def signature(self):
        outputs, inputs = (
            ", ".join(array.declaration() for array in self.used(arrays))
            for arrays in (self.outputs, self.arguments())
        )
        if re.search(r"\bq\b", self.text_of_body()):
            inputs = f"int64 q, {inputs}"  # The extent of long loops, which no shape need mention.
        return f"({outputs})\n<< [{', '.join(self.axes)}]\n<< ({inputs}){self.attributes}"

    def source(self):
        return f"{self.signature()}:\n{self.text_of_body()}"


@dataclass
class Scope:
    """What a statement can name. `indices` maps each axis or loop index to its extent."""

    indices: dict[str, str]
    offsets: list[str] = field(default_factory=list)
    locals: dict[str, str] = field(default_factory=dict)
    loops: int = 0

    def inner(self, loop=False, **indices):
        return Scope(
            self.indices | indices, list(self.offsets), dict(self.locals), self.loops + loop
        )


def element(array, indices):
    return f"{array.name}({', '.join(indices)})" if array.dims else array.name


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.kernel = Kernel()
        self.names = 0
        self.axes = dict(list(zip("ijk", "nmp", strict=True))[: self.pick([1, 1, 2, 2, 2, 3])])
        self.serial = self.chance(0.12)
        self.owned = []
        self.sums = []
        # Tuned plans are for kernels with few arrays, of one type and indexed directly.
        self.plain = self.chance(0.65)
        self.favourite = self.pick(["float32"] * 5 + ["float64", "float16", "int32", "uint8"])

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def dtype(self, types):
        return self.favourite if self.favourite in types and self.usually() else self.pick(types)

    def usually(self):
        return self.plain and self.chance(0.85)

    def array(self, group, dtype, dims, suffix=""):
        group.append(Array(self.name("x" if group is self.kernel.inputs else "y"), dtype, dims))
        group[-1].suffix = suffix
        return group[-1]

    def some(self, names, keep):
        """Each of `names` with probability `keep`, usually in order."""
        chosen = [name for name in names if self.chance(keep)]
        return self.random.sample(chosen, len(chosen)) if self.chance(0.25) else chosen

    # Expressions.

    def index(self, scope, name, bounded=False):
        extent = scope.indices[name]
        if bounded and self.chance(0.7):
            return f"{name} + {self.pick([*scope.offsets * 6, '1', '-1', '2', '-3'])}"
        if self.chance(0.004):
            return f"{name} + ({self.condition(scope)} && {name} > 5)"  # May fail the call.
        others = [f"{extent} - 1 - {name}", f"({name} + 1) % {extent}", f"{name} / 2"]
        others += [f"max({name} - 1, 0)", f"min({name} + 2, {extent} - 1)"]
        return name if self.usually() or self.chance(0.8) else self.pick(others)

    def load(self, scope, types):
        inputs = self.kernel.inputs
        if self.chance(0.03 if self.plain else 0.1):
            table = self.array(inputs, self.pick(types), ["b"])
            return element(table, [f"mod({self.integer(scope, 1)}, b)"])
        names = {extent: name for name, extent in scope.indices.items()}
        known = [a for a in inputs if a.dtype in types and all(d in names for d in a.dims)]
        if known and self.chance(0.4):
            array = self.pick(known)
        else:
            dims = self.some(names, 0.75)
            bounded = dims and self.chance(0.7 if scope.offsets else 0.15)
            array = self.array(inputs, self.dtype(types), dims, self.pick(MODES) if bounded else "")
        indices = [self.index(scope, names[dim], array.suffix) for dim in array.dims]
        if array.dims and self.chance(0.02 if self.plain else 0.08):
            last = names[array.dims[-1]]
            return f"({last} > 0 ? {element(array, [*indices[:-1], f'{last} - 1'])} : 2)"
        return element(array, indices)

    def integer(self, scope, depth):
        if depth == 0 or self.chance(0.5 if self.plain else 0.25):
            known = [*scope.indices, *(n for n, t in scope.locals.items() if t in INTEGERS)]
            if self.usually() or self.chance(0.5):
                return self.load(scope, [*INTEGERS, "bool"])
            return self.pick([*known, str(self.random.randrange(9))])
        a, b = self.integer(scope, depth - 1), self.integer(scope, depth - 1)
        form = self.pick("++-*&|^/%<>mmc?f")
        if form == "m":
            return f"{self.pick(['min', 'max', 'mod', 'floor_div'])}({a}, {b})"
        if form == "c":
            return f"{self.pick(INTEGERS)}({a})"
        if form == "?":
            return f"({self.condition(scope)} ? {a} : {b})"
        if form == "f":
            return f"int32({self.real(scope, depth - 1)})"
        return f"({a} {form * 2 if form in '<>' else form} {b})"

    def real(self, scope, depth):
        """At most 4 ** 2 ** depth in magnitude."""
        if depth == 0 or self.chance(0.25):
            known = [name for name, dtype in scope.locals.items() if dtype in FLOATS]
            if known and self.chance(0.3):
                return f"clamp({self.pick(known)}, -4, 4)"
            if not self.usually() and self.chance(0.2):
                return f"float32({self.integer(scope, 0)} % 5)"
            return self.load(scope, [*FLOATS, "float16"])
        a, b = self.real(scope, depth - 1), self.real(scope, depth - 1)
        form = self.pick("++--***ma?")
        if form == "m":
            return f"{self.pick(['min', 'max', 'fmin'])}({a}, {b})"
        if form == "?":
            return f"({self.condition(scope)} ? {a} : {b})"
        return f"abs({a})" if form == "a" else f"({a} {form} {b})"

    def value(self, scope, dtype, depth=1):
        return self.real(scope, depth) if "float" in dtype else self.integer(scope, depth + 1)

    def condition(self, scope):
        name, other = (self.pick(list(scope.indices)) for _ in range(2))
        form = self.random.randrange(8)
        if form < 3:
            extent = scope.indices[name]
            return self.pick([f"{name} % 3 == 1", f"{name} <= {other}", f"{name} + 2 < {extent}"])
        if form == 3:
            return f"({self.condition(scope)} {self.pick(['&&', '||'])} {self.condition(scope)})"
        if form < 6:
            return f"{self.real(scope, 0)} {self.pick(['<', '>=', '!='])} 1"
        return f"({self.integer(scope, 1)} & 3) {self.pick(['==', '!=', '<'])} 2"

    # Statements.

    def operator(self, dtype):
        integer_only = [] if "float" in dtype else ["^", "|", "&", "*"]
        return self.pick(["+"] * 6 + ["-", "min", "max", *integer_only])

    def update(self, target, dtype, value, operator=None):
        operator = operator or self.operator(dtype)
        if operator in ("min", "max"):
            return [Statement(f"{target} = {operator}({target}, {value});")]
        return [Statement(f"{target} {operator}= {value}{' | 1' if operator == '*' else ''};")]

    def result(self, scope, dtype):
        known = [n for n, t in scope.locals.items() if ("float" in t) == ("float" in dtype)]
        if known and self.chance(0.7):
            return self.pick([known[-1], self.pick(known)])
        return self.value(scope, dtype, 2)

    def declare(self, scope):
        name, dtype = self.name("v"), self.dtype(INTEGERS + FLOATS * 3)
        statement = Statement(
            f"{dtype} {name} = {0 if self.usually() else self.value(scope, dtype)};"
        )
        scope.locals[name] = dtype
        return [statement]

    def assign(self, scope):
        if not scope.locals:
            return self.declare(scope)
        name = list(scope.locals)[-1] if self.usually() else self.pick(list(scope.locals))
        value = self.value(scope, scope.locals[name])
        if not self.usually() and self.chance(0.2):
            return [Statement(f"{name} = {value};")]
        return self.update(name, scope.locals[name], value)

    def store(self, scope):
        """Writes an element that is the item's own, in every step of a serial axis."""
        known = [pair for pair in self.owned if all(name in scope.indices for name in pair[1])]
        if known and self.chance(0.5):
            array, names = self.pick(known)
            target = element(array, names)
            if array.dtype != "float16" and self.chance(0.7):
                return self.update(target, array.dtype, self.value(scope, array.dtype))
            value = f"int32({target}) % 5 + {self.value(scope, array.dtype)}"
            return [Statement(f"{target} = {value};")]
        names = self.some([n for n in scope.indices if n in self.axes or self.chance(0.7)], 1)
        dims = [scope.indices[name] for name in names]
        dtype = self.dtype([*INTEGERS, *FLOATS * 3, "float16"])
        array = self.array(self.kernel.outputs, dtype, dims, self.pick(["", "= 0", "= 3"]))
        array.in_place = not array.suffix and bool(dims) and self.chance(0.4)
        self.owned.append((array, names))
        if self.chance(0.3) and dtype != "float16":
            return self.update(element(array, names), dtype, self.value(scope, dtype))
        return [Statement(f"{element(array, names)} = {self.result(scope, dtype)};")]

    def accumulate(self, scope):
        if self.sums and self.chance(0.3):
            array, operator = self.pick(self.sums)
        else:
            dims = [scope.indices[name] for name in self.some(scope.indices, 0.45)]
            dims = [*dims[:1], "b"] if self.chance(0.2) else dims
            # A half output rounds just once only where items meet.
            meets = not self.serial and not set(self.axes.values()) <= set(dims)
            dtype = self.dtype(INTEGERS + FLOATS * 2 + ["float16"] * meets)
            array = self.array(self.kernel.outputs, dtype, dims, self.pick(["= 0", "= 3"]))
            operator = self.operator(dtype)
            self.sums += [] if dtype == "float16" else [(array, operator)]
        names = {extent: name for name, extent in scope.indices.items()}
        if not set(array.dims) <= {*names, "b"}:
            return self.accumulate(scope)
        indices = [self.bin(scope) if d == "b" else self.index(scope, names[d]) for d in array.dims]
        value = self.value(scope, array.dtype)
        return self.update(element(array, indices), array.dtype, value, operator)

    def bin(self, scope):
        return self.pick(["0", "b - 1", *[f"mod({self.integer(scope, 1)}, b)"] * 4])

    def stencil(self, scope):
        """Sums neighbours of an array without a boundary mode, away from its edges."""
        array = self.array(self.kernel.inputs, self.dtype(FLOATS), list(self.axes.values()))
        reach = {name: self.pick([0, 1, 1, 2]) for name in self.axes}
        inside = [f"{n} >= {r} && {n} < {self.axes[n]} - {r}" for n, r in reach.items()]
        taps = [
            element(array, [f"{n} + {self.random.randint(-r, r)}" for n, r in reach.items()])
            for _ in range(self.random.randint(2, 6))
        ]
        name, inner = self.name("v"), scope.inner()
        inner.locals[name] = "float32"
        body = [Statement(f"float32 {name} = {' + '.join(taps)};"), *self.store(inner)]
        if self.chance(0.5) or self.serial:
            return [Statement(f"if ({' && '.join(inside)})", body)]
        self.kernel.axes = [f"{n} in {r}:{self.axes[n]}-{r}" for n, r in reach.items()]
        return body

    def append(self, scope):
        if scope.loops or self.serial:
            return self.accumulate(scope)
        count = self.array(self.kernel.outputs, self.pick(["int32", "uint32", "int64"]), [], "= 0")
        found = self.array(self.kernel.outputs, "int64", ["*".join(self.axes.values())], "= 0")
        found.unordered = True
        text = f"{found.name}(atomicAdd({count.name}, 1)) = {self.integer(scope, 1)};"
        return [Statement(f"if ({self.condition(scope)})", [Statement(text)])]

    def branch(self, scope):
        head = Statement(f"if ({self.condition(scope)})", self.block(scope.inner(), 2))
        return [head, Statement("else", self.block(scope.inner(), 1))][: self.pick([1, 1, 2])]

    def leave(self, scope):
        word = self.pick(["break", "continue", "return"] if scope.loops else ["return"])
        return [Statement(f"if ({self.condition(scope)}) {word};")]

    def loop(self, scope):
        if scope.loops == 2:
            return self.assign(scope)
        before, name = self.declare(scope), self.name("l")
        form = 0 if self.usually() and self.chance(0.7) else self.random.randrange(8)
        extent = "q" if form < 4 and "q" not in scope.indices.values() else self.pick("345")
        inner = scope.inner(True, **{name: extent})
        head = f"for ({name} in {self.pick(RANGES).format(extent)})"
        if form == 2:
            edge = f"min({self.pick(list(self.axes))}, {extent})"
            head = f"for ({name} in {self.pick([edge, f'{edge}:{extent}'])})"
        elif form == 3:
            head = f"for ({name} in mod({self.integer(scope, 0)}, {extent} + 1))"
        elif form == 4:
            head = f"for (int32 {name} = 0; {name} < {extent} && {self.condition(scope)}; {name}++)"
        elif form > 5:
            inner = scope.inner(True)
            inner.offsets.append(name)
            head = f"for ({name} in -1:{self.pick('23')})"
        body = self.pick([self.assign] * 4 + [self.store, self.accumulate])(inner)
        body += self.block(inner, 2) if self.chance(0.2 if self.plain else 0.5) else []
        after = self.store(scope) if self.chance(0.6) else []
        return [*before, Statement(head, body), *after]

    def local_array(self, scope):
        array, name = self.name("a"), self.name("v")
        slots = [self.pick(["1", f"{self.integer(scope, 0)} & 3"]) for _ in range(3)]
        text = f"int32[4] {array}; {array}({slots[0]}) = {self.integer(scope, 1)};"
        text += f" {array}({slots[1]}) += 7; int32 {name} = {array}({slots[2]});"
        scope.locals[name] = "int32"
        return [Statement(text)]

    def time_step(self, scope):
        """Reads what a neighbour wrote in the step before."""
        array = self.array(self.kernel.outputs, "int32", ["s+1", *self.axes.values()], "= 1")
        neighbour = [self.pick([n, f"({n} + 1) % {extent}"]) for n, extent in self.axes.items()]
        value = f"3 * {element(array, ['t', *neighbour])} + {self.integer(scope, 1)}"
        return [Statement(f"{element(array, ['t + 1', *self.axes])} = {value};")]

    def block(self, scope, most):
        kinds = [self.declare, self.assign, self.store, self.accumulate, self.loop] * 3
        kinds += [self.branch, self.branch, self.leave, self.append, self.local_array]
        crowded = len(self.kernel.inputs) + len(self.kernel.outputs) > 12
        count = 0 if crowded else self.random.randint(1, most)
        return [statement for _ in range(count) for statement in self.pick(kinds)(scope)]

    def generate(self):
        kernel, scope = self.kernel, Scope(dict(self.axes))
        kernel.axes = [f"{name} in {self.pick(RANGES).format(n)}" for name, n in self.axes.items()]
        if self.serial:
            kernel.axes.insert(0, "serial t in s")
            scope.indices["t"] = "s"
            kernel.body += self.time_step(scope) if self.chance(0.5) else []
        if self.plain:
            kinds = [self.loop] * 4 + [self.accumulate, self.accumulate, self.branch, self.append]
            for _ in range(self.pick([0, 1, 1, 1, 2, 3])):
                kernel.body += self.pick(kinds)(scope)
        else:
            kernel.body += self.block(scope, 3)
        endings = [self.store] * 3 + [self.accumulate] * 2 + [self.stencil]
        kernel.body += self.pick(endings)(scope)
        block = f" @block({', '.join(self.pick('13588') for _ in self.axes)})"
        kernel.attributes = self.pick([""] * 12 + [" @strict", block])
        return kernel


def random_kernel(seed):
    while True:
        kernel = Generator(seed).generate()
        if len(kernel.inputs) + len(kernel.outputs) <= 64:
            return kernel
        seed = f"{seed}+"
