"""Writes random kernels on float64 whose values stay moderate, so that differences are accurate."""

import contextlib
import math
import random
from typing import NamedTuple

import numpy as np

MODES = ["@wrap", "@nearest", "@reflect", "@mirror", "@constant(0.5)", "@constant(a)"]
FUNCS = """func float64[2] chain(float64[2] p, float64[2] q) @reduction({1, 0}) {
    return {p(0) * q(0), p(1) * q(0) + q(1)};
}
func void halve(float64& value) { value = sin(value) / 2; }
"""
UNARY = [
    *["sin({})", "cos({})", "tanh({})", "atan({})", "erf({})", "asinh({})", "abs({})", "-({})"],
    *["exp(sin({}))", "log(2 + cos({}))", "sqrt(2 + sin({}))", "rsqrt(2 + cos({}))"],
    *["lgamma(2 + sin({}))", "clamp({}, -0.5, 0.7)", "float64(int32(3 * sin({})))"],
    *["sigmoid({})", "softplus({})", "sinc({})", "normcdf({})", "erfinv(sin({}) / 2)", "j1({})"],
    *[
        "i0e(2 + sin({}))",
        "k0(2 + sin({}))",
        "digamma(2 + sin({}))",
        "({} * uniform<float64>(7, m))",
    ],
]
BINARY = [
    *["({} + {})", "({} - {})", "({} * {})", "({} * {})", "({} / (2 + sin({})))", "max({}, {})"],
    *["min({}, {})", "fmax({}, {})", "hypot({}, 2 + sin({}))", "pow(2 + sin({}), cos({}))"],
    *["lerp({}, {}, 0.75)", "asinh(sin({}) + 0.5j * cos({})).imag"],
    *["atan2({}, 2 + sin({}))", "(exp(sin({}) * 1j) * (1j + {})).real", "abs(1 / ({} + 1j) + {})"],
]


class Array(NamedTuple):
    """`fixed` holds the indices that the present item must keep to, as the first ones."""

    name: str
    dims: str
    use: str = "any"  # "read", "any", or the operator of the one accumulation that it allows.
    fixed: tuple = ()
    has_mode: bool = False


class Writer:
    def __init__(self, seed):
        self.random = random.Random(f"gradient {seed}")
        self.pick, self.count = self.random.choice, 0
        self.variables, self.constants, self.indices, self.jumps = [], ["a"], [], []
        self.arrays, self.depth, self.is_in_nest = [], 0, False

    def chance(self, probability):
        return self.random.random() < probability

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    @contextlib.contextmanager
    def scope(self):
        before = {name: list(v) if isinstance(v, list) else v for name, v in vars(self).items()}
        self.depth += 1
        yield
        vars(self).update(before | {"count": self.count})

    def index(self, dim, has_mode=False):
        if dim.isdigit():
            own = [name for name, extent in self.indices if extent == dim]
            return self.pick([*own, str(self.random.randrange(int(dim)))])
        own = [name for name, extent in self.indices if extent == dim] or ["0", f"{dim} - 1"]
        name = self.pick(own[-2:])
        shifts = [f"{name} + 1", f"{name} - 1", f"{name} - 2", f"2 * {name} + 1"] * has_mode
        others = [f"{dim} - 1 - ({name})", f"max({name} - 1, 0)", f"at({name}) % {dim}"]
        return self.pick([name] * 7 + shifts * 2 + others[: 2 + (dim == "n")])

    def element(self, array, is_read=True):
        free = array.dims[len(array.fixed) :]
        indices = [*array.fixed, *(self.index(dim, array.has_mode and is_read) for dim in free)]
        return f"{array.name}({', '.join(indices)})" if indices else array.name

    def readable(self):
        return [array for array in self.arrays if array.use in ("read", "any")]

    def leaf(self):
        if self.chance(0.45):
            return self.pick([*self.variables * 2, *self.constants, "0.75"])
        return self.element(self.pick(self.readable()))

    def value(self, depth=2):
        kind = self.random.random()
        if depth == 0 or kind < 0.2:
            return self.leaf()
        if kind < 0.45:
            return self.pick(UNARY).format(self.value(depth - 1))
        if kind < 0.53:
            return f"({self.test()} ? {self.value(depth - 1)} : {self.value(depth - 1)})"
        return self.pick(BINARY).format(self.value(depth - 1), self.value(depth - 1))

    def small(self):
        return self.pick(["sin({})", "tanh({})", "cos({})"]).format(self.value())

    def test(self):
        if self.indices and self.chance(0.4):
            return self.pick(["{} % 2 == 0", "{} > 0", "{} != 1"]).format(
                self.pick(self.indices)[0]
            )
        return f"{self.leaf()} {self.pick('<>')} {self.pick([self.leaf(), '0.1'])} + 0.01"

    def update(self, target, operator):
        if operator == "*=":
            return f"{target} *= 1 + {self.small()} / 8;"
        if operator in ("max", "min", "fmax"):
            return f"{target} = {operator}({target}, {self.value()});"
        return f"{target} {operator} {self.small()};"

    def assignment(self):
        arrays = [array for array in self.arrays if array.use != "read"]
        if self.variables and (not arrays or self.chance(0.4)):
            target, use = self.pick(self.variables), "any"
        elif arrays:
            array = self.pick(arrays)
            target, use = self.element(array, is_read=False), array.use
        else:
            return self.declaration()
        if use != "any":
            return self.update(target, use)
        special = [
            f"{target} = {target} * {self.small()} + {self.small()};",
            f"{{ float64 seen = {self.value()}; if (seen > {target}) {target} = seen; }}",
            f"halve({target});",
            f"{target} = 0.25;",
        ]
        if self.chance(0.3):
            return self.pick(special)
        return self.update(target, self.pick(["=", "=", "=", "+=", "+=", "-=", "*=", "max", "min"]))

    def declaration(self):
        name, value = self.name("s"), self.value()
        self.variables.append(name)
        return f"float64 {name} = {value};"

    def local(self):
        name, dims = self.name("t"), self.pick(["m", "3", "nm"[self.is_in_nest :], "n"])
        mode = self.pick(MODES) if self.chance(0.3) else ""
        start = self.pick(["", f" = {self.leaf()}"])
        self.arrays.append(Array(name, dims, has_mode=bool(mode)))
        return f"float64[{','.join(dims)}] {name}{start} {mode};"

    def block(self, *last):
        with self.scope():
            lines = [self.statement() for _ in range(self.pick([1, 1, 2, 2, 3]))]
            return "{\n" + "\n".join([*lines, *last]) + "\n}"

    def branch(self):
        text = f"if ({self.test()}) {self.block()}"
        return f"{text} else {self.block()}" if self.chance(0.4) else text

    def jump(self):
        return f"if ({self.test()}) {self.pick(self.jumps)};" if self.jumps else self.assignment()

    def loop(self):
        name, dim = self.name("k"), self.pick("mmn3")
        ranges = [dim] * 4 + [f"1:{dim}", f"{dim}-1:-1:-1", f"0:{dim}:2"]
        ranges += [f"{index}:{dim}" for index, extent in self.indices if extent == dim]
        ranges += [f"at({i}) % {dim}:{dim}" for i, extent in self.indices if extent == "n"]
        is_long = not self.indices and self.chance(0.3)
        with self.scope():
            self.indices.append((name, "steps" if is_long else dim))
            self.jumps += ["break", "continue"] * self.chance(0.4)
            return f"for ({name} in {'steps' if is_long else self.pick(ranges)}) {self.block()}"

    def while_loop(self):
        name, is_long = self.name("c"), not self.indices and self.chance(0.3)
        bound = "5 * steps" if is_long else self.pick(["3", "m"])
        with self.scope():
            self.indices.append((name, "count"))
            self.jumps = ["break"] * self.chance(0.3)
            test = f"{name} < {bound}" + f" && ({name} < 2 || {self.test()})" * self.chance(0.4)
            return f"int64 {name} = 0; while ({test}) {self.block(f'{name}++;')}"

    def enter_nest(self, dims):
        """Gives the axes, and decides how the items may use each array."""
        axes = [(self.name("i"), dim) for dim in dims]
        self.indices += axes
        shared = [Array(name, "") for name in self.variables]
        self.variables, self.jumps, self.is_in_nest = [], ["continue"], True
        self.arrays = [self.shared_among(array, axes) for array in self.arrays + shared]
        return ", ".join(f"{name} in {dim}" for name, dim in axes)

    def shared_among(self, array, axes):
        if array.use != "any":
            return array
        free = array.dims[len(array.fixed) :]
        if free.startswith("".join(dim for _, dim in axes)) and self.chance(0.6):
            own = [name for name, _ in axes]
            if free == "n" and self.chance(0.2):
                own = [f"order({own[0]})"]
            return array._replace(fixed=(*array.fixed, *own))
        return array._replace(use=self.pick(["read"] * 4 + ["+="] * 3 + ["*=", "max"]))

    def nest(self):
        with self.scope():
            axes = self.enter_nest(
                self.pick(["m"] if self.is_in_nest else ["n", "n", "nm", "nm", "m"])
            )
            return f"for [{axes}] {self.block()}"

    def vectors(self, use):
        return [
            f"{array.name}({', '.join(array.fixed or [self.index('n')])})"
            if array.dims == "nm"
            else array.name
            for array in self.arrays
            if array.use in use and array.dims in ("nm", "m") and len(array.fixed) < len(array.dims)
        ]

    def array_statement(self):
        u, v = (self.pick(self.vectors(("read", "any"))) for _ in range(2))
        if (targets := self.vectors(("any",))) and self.chance(0.4):
            return f"{self.pick(targets)} {self.pick(['=', '+='])} sin({u} * {v} + {self.leaf()});"
        name = self.name("s")
        self.variables.append(name)
        forms = [f"sum({u})", f"max({u})", f"dot({u}, {v})", f"prod(cos({u}))", f"min({u} * {v})"]
        return f"float64 {name} = {self.pick(forms)};"

    def chain(self):
        state, index, result = self.name("h"), self.name("k"), self.name("s")
        with self.scope():
            self.indices.append((index, "m"))
            step = f"{state} = chain({state}, {{{self.small()}, {self.small()}}});"
        self.variables.append(result)
        loop = f"for ({index} in m) {step}"
        return f"float64[2] {state} = {{1, 0}}; {loop} float64 {result} = {state}(1);"

    def window(self):
        """A sum or a maximum over neighbours, which later code uses in any way."""
        array = self.pick([each for each in self.readable() if each.dims and not each.fixed])
        name, indices, loops, tests = self.name("s"), [], "", []
        for dim in array.dims:
            index = self.index(dim)
            if self.chance(0.7):
                tap = self.name("k")
                loops += f"for ({tap} in {self.pick(['2', '3', '-1:2', 'm'])}) "
                index = f"{self.pick(['', '', '2 * '])}({index}) {self.pick('++-')} {tap}"
                tests += [f"0 <= {index} && {index} < {dim}"] * (not array.has_mode)
            indices.append(index)
        term = f"{array.name}({', '.join(indices)}) * {self.leaf()}"
        step = self.pick([f"{name} += {term} / 8;", f"{name} = max({name}, {term});"])
        guard = f"if ({' && '.join(tests)}) " * bool(tests)
        self.variables.append(name)
        return f"float64 {name} = -0.5; {loops}{guard}{step} {name} = sin({name} * {self.leaf()});"

    def recurrence(self):
        """Each step writes a part of a vector from others, which later steps may overwrite."""
        if not (vectors := self.vectors(("any",))):
            return self.assignment()
        u, k, j = self.pick(vectors), self.name("k"), self.name("k")
        start = f"{u[:-1]}, " if u.endswith(")") else f"{u}("
        ranges = [f"0:{k}", f"0:{k} + 1", f"{k}:m", f"{k} + 1:m", f"max({k} - 2, 0):{k}", "m"]
        written = self.pick([k, k, k, j, f"{k} - 1", f"{k} + 1"])
        read = self.pick([j, j, k, f"{k} - 1", f"{k} + 1"])
        steps = [
            f"for ({j} in {self.pick(ranges)}) "
            f"{start}{written}) += sin({start}{read}) * {self.leaf()} + 1) / 8;",
            f"{start}{k}) = cos({start}{k} {self.pick('+-')} 1) * {self.leaf()});",
        ]
        steps = self.random.sample(steps, self.pick([1, 2]))
        return f"for ({k} in {self.pick(['1:m-1', 'm-2:0:-1'])}) {{ {' '.join(steps)} }}"

    def ragged(self):
        """A local whose length is data."""
        part, name = self.name("p"), self.name("s")
        text = f"auto {part} = x({self.index('n')}, at({self.index('n')}) % m:m); "
        text += f"{part} = sin({part} * {self.leaf()} - max({part}));"
        self.variables.append(name)
        return f"{text} float64 {name} = sin(dot({part}, {part}));"

    def swap(self):
        own = [array for array in self.arrays if array.use == "any" and not array.fixed]
        pairs = [(p.name, q.name) for p in own for q in own if p.dims == q.dims and p.name < q.name]
        return "swap({}, {});".format(*self.pick(pairs)) if pairs else self.assignment()

    def statement(self):
        simple = [self.assignment] * 8 + [self.declaration] * 2
        simple += [self.jump, self.local, self.array_statement, self.swap]
        compound = [self.branch] * 2 + [self.loop] * 5 + [self.while_loop, self.chain]
        compound += [self.window, self.recurrence] * 2 + [self.ragged]
        compound += [self.nest] * (1 if self.is_in_nest else 7)
        if math.prod(self.sizes.get(dim, 20) for _, dim in self.indices) > 1500:
            return self.pick(simple)()
        return self.pick(
            compound
            if self.chance([0.7, 0.7, 0.5, 0.4, 0.3, 0.15, 0.1, 0][min(self.depth, 7)])
            else simple
        )()


def random_kernel(seed):
    """Gives the source, and the inputs of a call."""
    writer = Writer(seed)
    pick, values = writer.pick, np.random.default_rng(seed)
    n, m = pick([1, 3, 4, 7, 40]), pick([1, 2, 5, 8, 9, 70])
    writer.sizes = {"n": n, "m": m, "3": 3}
    x_mode, y_mode = (pick(MODES) if writer.chance(0.5) else "" for _ in range(2))
    y_start = pick(["", " = x", " = a", "in place"])
    writer.arrays = [
        *[Array("x", "nm", "read", has_mode=bool(x_mode))] * 2,
        *[Array("v", "n", "read"), Array("w", "m", "read")],
        *[Array("y", "nm", has_mode=bool(y_mode)), Array("z", "n"), Array("total", "")],
    ]
    inputs = {"x": values.uniform(-1, 1, (n, m)), "v": values.uniform(-1, 1, n)}
    inputs |= {"w": values.uniform(-1, 1, m), "a": values.uniform(-1, 1)}
    inputs |= {
        "at": values.integers(0, n, n),
        "order": values.permutation(n),
        "steps": pick([0, 1, 5, 11]),
    }
    declared = f"float64[n,m] x {x_mode}, float64[n] v, float64[m] w, float64 a"
    declared += ", int64[n] at, int64[n] order, int64 steps"
    if y_start == "in place":
        inputs["y"], declared, y_start = (
            values.uniform(-1, 1, (n, m)),
            declared + ", float64[n,m] y",
            "",
        )
    axes = pick(["", "", "n", "nm"]) and writer.enter_nest(pick(["n", "n", "nm"]))
    if axes and writer.chance(0.2):
        axes = f"serial time in steps, {axes}"
    writer.jumps = ["return"] * writer.chance(0.3)
    body = "\n".join(writer.statement() for _ in range(pick([2, 3, 4])))
    body += "\n" + "\n".join(writer.assignment() for _ in range(2))
    outputs = f"float64[n,m] y{y_start} {y_mode}, float64[n] z = v, float64 total = 0.5"
    return f"{FUNCS}({outputs}) << [{axes}] << ({declared}):\n{body}\n", list(inputs.values())
