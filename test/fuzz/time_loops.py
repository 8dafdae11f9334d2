"""Compares random loops that have plans across their iterations with `interp`, exactly.

| Kind       | What is random                                                                     |
|------------|------------------------------------------------------------------------------------|
| stencils   | Fields, boundary modes, boxes, boundaries, sources, swaps and locals of a time loop |
| wavefronts | The offsets and directions of loops that update an array in place                  |
| solves     | The direction, the bounds and the spelling of a sum over all earlier results       |
| factors    | The same, with a nest over the later rows                                          |
| sums       | The spellings of a sum along the rows of a matrix, and of one down its columns     |
| totals     | The spellings and places of sums that outgrow a half, in a loop around other work  |
| solvers    | Loops around nests and sums, which data may end                                    |

Integers wrap, and floats are kept small and whole, so no regrouping changes a result.
"""

import random
import re
import sys

import numpy as np
from campaign import option_parser, run_campaign
from cliff_kernels import Compared
from problems import examiner
from random_scans import Maker

MODES = ["@wrap", "@wrap", "@nearest", "@reflect", "@mirror", "@constant(3)"]


class Program(Maker):
    """A subclass's `write` sets `body`, and may add to `tuning`."""

    def __init__(self, seed):
        super().__init__(seed)
        self.axes, self.modes, self.tuning = "", {}, {}
        self.type = self.pick(["int32", "int32", "int64", "float32", "float64", "int16"])

    def grid(self, *usual):
        """Chooses the rank, from the usual sizes for each."""
        self.rank = self.random.randrange(len(usual)) + 1
        self.dims, self.indices = "nml"[: self.rank], "ijk"[: self.rank]
        self.sizes = {dim: self.size(*usual[self.rank - 1]) for dim in self.dims}
        self.shape = ",".join(self.dims)

    def in_place(self, name, dtype=None, dims=None):
        self.array(name, dtype or self.type, dims or self.shape, -9, 10)
        self.outputs.append(f"{self.inputs[name][0]} {name}")

    def steps(self, *counts):
        self.inputs["steps"] = ("int64", np.int64(self.pick(counts)))

    def small(self, value):
        return f"fmod({value}, 17)" if "float" in self.type else f"{self.type}({value})"

    def mix(self, terms):
        return self.small(" + ".join(f"{self.pick([1, 1, -1, 2, 3])} * {t}" for t in terms))

    def knobs(self, probability, **choices):
        self.tuning |= {k: self.pick(of) for k, of in choices.items() if self.chance(probability)}


class Stencils(Program):
    def write(self):
        self.grid([2, 40, 300, 1000], [3, 8, 20, 48, 64], [2, 8, 12])
        self.steps(0, 1, 2, 3, 5, 8, 13)
        self.has_constant_shape = self.chance(0.15)
        self.fields, self.is_periodic = list("uvw"[: self.pick([2, 2, 3])]), self.chance(0.3)
        locals_ = ""
        for name in self.fields:
            wraps = self.is_periodic and (name == "u" or self.chance(0.6))
            mode = "@wrap" if wraps else self.pick([*MODES, "", "", ""])
            if name != "u" and self.chance(0.5):
                locals_ += f"{self.type}[{self.shape}] {name} {mode}; "
            else:
                self.in_place(name)
            self.modes[name] = mode
        self.array("c", self.type, self.shape, -2, 3)
        self.modes["c"] = self.pick(["", "", "@nearest", "@wrap"])
        self.sizes["s"] = 40
        self.array("f", self.type, "s", -2, 3)
        self.modes["f"] = "@wrap"
        kinds = [self.nest] * 3 + [self.boundary, self.swap, self.source, self.copy, self.red_black]
        step = [self.nest(), *(self.pick(kinds)() for _ in range(self.pick([0, 1, 1, 2, 4])))]
        step += [self.swap()] * self.chance(0.4)
        loop = self.pick(["t in steps", "t in steps", "t in 3:steps*2:2", "t in steps:0:-1"])
        loop = f"for ({loop}) {{\n        " + "\n        ".join(step) + "\n    }"
        self.body = f"{locals_}\n    " + ("for (again in 2) " if self.chance(0.15) else "") + loop
        self.body += f"\n    u += {self.fields[-1]};" * self.chance(0.3)
        self.tuning["time_tiles"] = self.pick([1] * 7 + [0])
        self.knobs(0.8, tile_cells=[4, 8, 16], tile_threads=[32, 64, 128])
        self.knobs(0.5, tile_steps=[1, 2, 3, 4], tile_packet=[1, 2], cpu_tile=[256, 1024, 4096])
        self.knobs(0.4 * self.is_periodic, tile_steps=[1])

    def read(self, name, margin):
        """At an offset of at most `margin`, unless the array has a mode."""
        reach = 2 if self.modes.get(name) and self.chance(0.3) else 1
        reach = reach if self.modes.get(name) else margin
        indices = []
        for index, dim in zip(self.indices, self.dims, strict=True):
            offset = self.random.randint(-reach, reach) if self.chance(0.6) else 0
            by_hand = [f"min({index} + 1, {dim} - 1)", f"({index} + {dim} - 1) % {dim}"]
            indices.append(self.pick(by_hand) if self.chance(0.04) else f"{index} + {offset}")
        return f"{name}({', '.join(indices)})"

    def box(self, margin):
        pairs = zip(self.indices, self.dims, strict=True)
        return ", ".join(f"{index} in {margin}:{dim}-{margin}" for index, dim in pairs)

    def nest(self, sources=None, target=None):
        target, margin = target or self.pick(self.fields), self.pick([0, 0, 1, 1, 2])
        margin = 0 if self.is_periodic and self.chance(0.8) else margin
        sources = sources or [name for name in self.fields if name != target]
        terms = [self.read(self.pick(sources), margin) for _ in range(self.pick([1, 3, 4]))]
        own = f"{target}({', '.join(self.indices)})"
        extras = [
            own,
            self.read("c", margin),
            "f(t)",
            "f(i)",
            "(t % 3)",
            f"({self.indices[-1]} % 5)",
        ]
        terms += [extra for extra in extras if self.chance(0.15)]
        if margin and self.chance(0.2):
            terms.append(f"sum({sources[0]}({', '.join(f'{i}-1:{i}+1' for i in self.indices)}))")
        value = self.mix(terms)
        forms = [f"{own} = {value};"] * 4 + [f"if ({terms[0]} > 0) {own} = {value};"]
        forms += [f"if (i % 3 == 0) {own} = 1; else {own} = {value};"]
        forms += [f"{own} -= {value};"] * ("int" in self.type)
        return f"for [{self.box(margin)}] {self.pick(forms)}"

    def boundary(self):
        name, dim = self.pick(self.fields), self.random.randrange(self.rank)
        last = self.dims[dim]
        to, source = self.pick([("0", "1"), (f"{last} - 1", f"{last} - 2")])
        edge = [f"{name}({':, ' * dim}{index})" for index in (to, source)]
        return f"{edge[0]} = {self.pick([edge[1], edge[1], 'f(t)', '2'])};"

    def source(self):
        cell = f"{self.pick(self.fields)}({', '.join(f'{dim} / 2' for dim in self.dims)})"
        return f"{cell} = {self.mix([cell, 'f(t)'])};"

    def swap(self):
        return "swap({}, {});".format(*self.random.sample(self.fields, 2))

    def copy(self):
        name = self.pick(self.fields)
        return f"{{ auto old = {name}; {self.nest(['old'], name)} }}"

    def red_black(self):
        name, rest = self.pick(self.fields), "".join(f", {i}" for i in self.indices[1:])
        box = self.box(1).replace("1:n-1", f"{self.pick([1, 2])}:n-1:2")
        value = self.mix([f"{name}(i - 1{rest})", f"{name}(i + 1{rest})"])
        return f"for [{box}] {name}(i{rest}) = {value};"


class Staggered(Program):
    """Two fields that look opposite ways, so that a halo is no wider than one read."""

    def write(self):
        self.sizes = {"n": self.size(126, 252, 300)}
        self.steps(3, 4, 7)
        for name in "uv":
            self.in_place(name, dims="n")
            self.modes[name] = self.pick(MODES)
        shift = self.pick([-2, -1, 1, 2])
        ahead, behind = self.mix(["v(i)", f"v(i + {shift})", "u(i)"]), f"u(i - {shift})"
        self.body = (
            f"for (t in steps) {{ for [i in n] u(i) = {ahead}; for [i in n] v(i) = {behind}; }}"
        )
        self.tuning |= {"time_tiles": 1, "cpu_tile": 128, "tile_cells": 4, "tile_threads": 32}
        self.knobs(0.8, tile_steps=[1, 1, 2], tile_packet=[1])


class Wavefronts(Program):
    def write(self):
        self.grid([9, 60], [5, 12, 40], [5, 7])
        self.steps(1, 2, 5, 20)
        self.in_place("u")
        self.array("c", self.type, "n", -2, 3)
        self.array("at", "int32", self.dims[-1], 0, self.sizes["n"] + self.chance(0.05))
        margin = self.pick([1, 1, 2])
        offsets = [[self.random.randint(-margin, margin) for _ in self.dims] for _ in range(3)]
        terms = [", ".join(map("{} + {}".format, self.indices, offset)) for offset in offsets]
        own = f"u({', '.join(self.indices)})"
        terms = [f"u({term})" for term in terms] + [
            own.replace(i, f"{i} - 1") for i in self.indices
        ]
        terms += [term for term in ("c(i)", f"c(at({self.indices[-1]}))") if self.chance(0.3)]
        value = self.mix([term for term in terms if self.chance(0.8)] or terms)
        item = self.pick([f"{own} = {value};"] * 3 + [f"if ({own} != 1) {own} = max({value}, -5);"])
        total = self.output(self.type, "", "-99")
        item += self.pick(["", "", f"{total} = max({total}, {own});", f"best = min(best, {own});"])
        loops = ["for (t in steps) "] * (self.rank == 1 or self.chance(0.5))
        for index, dim in zip(self.indices, self.dims, strict=True):
            forward, backward = f"{margin}:{dim}-{margin}", f"{dim}-{margin + 1}:{margin - 1}:-1"
            loops.append(f"for ({index} in {forward if self.chance(0.75) else backward}) ")
        self.body = f"{self.type} best = 0; {''.join(loops)}{{ {item} }} {total} += best;"
        self.tuning["wavefront"] = 1


class Solves(Program):
    def write(self):
        self.type = self.pick(["int32", "int64", "float64"])
        self.sizes = {"n": self.size(1, 7, 16, 40)}
        self.in_place("x", dims="n")
        self.array("l", self.type, "n,n", -2, 3)
        gap = self.pick([0, 0, 0, 1])
        forward = (f"{gap}:n", f"0:i-{gap}")
        outer, inner = forward if self.chance(0.6) else (f"n-{1 + gap}:-1:-1", f"i+{1 + gap}:n")
        term = self.pick(["l(i, k) * x(k)", "l(k, i) * x(k)", "x(k) + k", "l(i, k) * x(n - 1 - k)"])
        forms = [
            f"x(i) = {self.small(f'x(i) - dot(l(i, {inner}), x({inner}))')};",
            f"{{ auto s = l(i, i); for (k in {inner}) s -= {term}; x(i) = {self.small('s')}; }}",
            f"{{ for (k in {inner}) x(i) += {term}; x(i) = {self.small('x(i)')}; }}",
        ]
        self.body = f"for (i in {outer}) {self.pick(forms)}"
        self.tuning |= {"solve_length": 1, "solve_block": self.pick([2, 3, 16])}


class Factorisations(Program):
    def write(self):
        self.type = self.pick(["int32", "int64", "float64"])
        self.sizes = {"n": self.size(1, 7, 17, 30)}
        self.in_place("l", dims="n,n")
        self.in_place("d", dims="n")
        factors = ["l(j, k)"] * 5 + ["l(j, k) * d(k)", "l(k, j)", "l(i - j, k)", "d(n - 1)"]
        own = self.pick(["l(j, j)", "d(j)"])
        first = self.pick(["dot(l(j, 0:j), l(j, 0:j))", "sum(d(0:j))", "3"])
        pivot = self.pick(["p", own] * 4 + ["l(n - 1, 0)", "d(i)"])
        rest = f"T s = l(i, j); for (k in j) s -= l(i, k) * {self.pick(factors)};"
        rest = self.pick([rest, rest, "T s = l(i, j) - dot(l(i, 0:j), l(j, 0:j));"])
        is_nest = self.chance(0.5) and "n - 1" not in pivot and "i - j" not in rest
        self.body = f"""for (j in {self.pick(["n", "n", "n - 1"])}) {{
        T p = {self.small(f"{own} - {first}")}; {own} = p;
        for {"[i in j+1:n]" if is_nest else "(i in j+1:n)"} {{
            {rest} l(i, j) = {self.small(f"s + {pivot}")};
        }}
    }}""".replace("T ", f"{self.type} ")
        self.tuning |= {"solve_length": 1, "solve_block": self.pick([2, 3, 8])}


class Solvers(Program):
    STATEMENTS = (
        "s = int64(sum(u * v)) % 7;",
        "s += int64(max(u)); s %= 11;",
        "{ T low = min(u); v(0) = low; T high = max(u); s = int64(high - low + sum(v)) % 7; }",
        "s = (int64(sum(u)) / 2 + s * int64(sum(u * u)) + int64(max(w))) % 7;",
        "u = SMALL(u + T(s) * v);",
        "v = SMALL(2 * v - u + 1);",
        "swap(u, v);",
        "swap(v, w);",
        "for [i in n] w(i) = u(n - 1 - i);",
        "for [i in n] w(i) = u(at(i));",
        "for [i in count % n:n] u(i) = SMALL(u(i) + w(i) - 1);",
        "if (s > 2) w = SMALL(w + 1); else v = SMALL(v - w);",
        "if (s == 5) continue;",
        "if (u(0) == 3) break;",
        "for (q in count % 3) { swap(u, w); u = SMALL(u + T(q)); }",
        "{ int64 left = s % 3; while (left > 0) { v = SMALL(v + u); left -= 1 + (v(0) > 0); } }",
        "for [i in n, j in n] w(i) += T(j == at(i)); w = SMALL(w);",
        "{ T r = 0; for (i in n) { r += u(i); v(i) = SMALL(r); } }",
        "{ auto d = u - 2 * v; for [i in 1:n] w(i) = SMALL(d(i) - d(i - 1)); }",
        "{ auto d = u + 1; for [i in n] v(i) = SMALL(d(n - 1 - i)); u = SMALL(d + v); }",
        "{ auto d = u - w; u = SMALL(v); s = int64(sum(d * u)) % 7; }",
        "{ T[n] d @wrap; d = 3 * w; for [i in n] v(i) = SMALL(d(i + 2) + d(i - 1)); }",
        "{ T[n] d @constant(2); d = u + w; for [i in n] v(i) = SMALL(d(i + 1) - d(at(i))); }",
    )

    def write(self):
        self.type = self.pick(["int32", "int64", "float64"])
        self.sizes = {"n": self.size(3, 40, 300, 1100)}
        self.steps(0, 1, 4, 9)
        for name in "uv":
            self.in_place(name, dims="n")
        self.array("at", "int32", "n", 0, self.sizes["n"] + self.chance(0.05))
        usable = [s for s in self.STATEMENTS if self.sizes["n"] < 100 or "j in n" not in s]
        step = " ".join(self.pick(usable) for _ in range(self.pick([1, 2, 4, 6])))
        loop = self.pick(["for (t in steps)", "while (count < steps && s != 6)"])
        total = self.output("int64", "")
        body = f"T[n] w; int64 s = 1, count = 0;\n    {loop} {{ count++; {step} }}\n"
        body += f"    {total} = s + count;" + " u += w;" * self.chance(0.5)
        body = body.replace("SMALL(", "tame(").replace("T", self.type)
        self.body = body
        self.funcs = f"func {self.type} tame({self.type} a) {{ return {self.small('a')}; }}\n"


class PairedSums(Program):
    def write(self):
        self.sizes = {"n": self.size(1, 8, 40), "m": self.size(3, 128, 300)}
        for name, dims in (("a", "n,m"), ("p", "m"), ("r", "n")):
            self.array(name, self.type, dims, -2, 3)
        q, s = self.output(self.type, "n", "1"), self.output(self.type, "m", "2")
        along, down = f"{q}(i) += a(i, j) * p(j);", f"{s}(j) -= r(i) * a(i, j) + j % 2;"
        rows = [f"{q} = matmul(a, p);", f"for [i in n] {q}(i) = 3 * dot(a(i), p) + r(i);"]
        rows += [f"for [i in n, j in m] {along}", f"for [j in m, i in n] {along}"]
        columns = [f"{s} = matmul(r, a);", f"for (j in m) for (i in n) {down}"]
        columns += [f"for [i in n, j in m] {down}", f"{s} += matmul({q}, a);"]
        self.body = " ".join(self.random.sample([self.pick(rows), self.pick(columns)], 2))
        if self.chance(0.25):
            most = f"{s}(j) = max({s}(j), a(i, j));"
            self.body = f"for [i in n, j in m] {{ {along} {self.pick([down, most])} }}"
        if self.chance(0.15):
            self.sizes["k"] = 3
            self.in_place("ring", dims="k")
            self.modes["ring"] = "@wrap"
            self.body = self.body.replace(f"{q}(i) +=", "ring(i) +=")
        self.tuning |= {"one_pass": 1, "band_rows": self.pick([4, 16, 128]), "magnify": 256}
        self.tuning["band_columns"] = self.pick([5, 64, 4096])


class Totals(Program):
    """`$` is a total with an element for each `j`, and `#` a small term."""

    UPDATES = (
        "for (j in n) $(j) += #;",
        "for [j in n] $(j) += #;",
        "for [j in n] $(j) = $(j) - #;",
        "$ += u % 5 + 37;",
        "for (j in n) for (k in 3) $(j) += #;",
        "for [j in n, k in 2] $(j) += #;",
        "for [j in n] $(j / 2) += #;",
        "for (j in n) if (u(j) > 0) $(n - 1 - j) += #;",
        "$(0) += 41 + s;",
    )
    OTHERS = (
        "s = 0; for (j in n) s += u(j) % 2; s %= 3;",
        "for (j in n) u(j) = (u(j) * 3 + s) % 11;",
        "u = (u + 1) % 7;",
        "c += 43 + s;",
    )
    LOOPS = ("for (t in steps) {", "for (int32 t = 0; t + s * 0 < steps; t++) {")
    ENDINGS = (
        "",
        "for [j in n] $(j) = max($(j), T(u(j)));",
        "for [j in n] $(0) = min($(0), T(u(j)));",
        "for [j in n] u(j) = int32(atomicAdd($(j), 0));",
    )

    def write(self):
        self.type = self.pick(["bfloat16", "bfloat16", "float16", "float32"])
        self.sizes = {"n": self.size(3, 20, 70)}
        self.steps(0, 1, 9, 14)
        self.array("u", "int32", "n", -9, 10)
        self.outputs.append("int32[n] u")
        y, count = self.output(self.type, "n", "3"), self.output(self.type, "", "0")
        total = self.pick([y, "own"])
        step = [self.pick(self.UPDATES) for _ in range(self.pick([1, 1, 2]))]
        step += self.random.sample(self.OTHERS, 2) + ["if (s == 2) break;"] * self.chance(0.2)
        self.random.shuffle(step)
        body = f"T[n] own @constant(2); T c = 0; int32 s = 1;\n    {self.pick(self.LOOPS)} "
        body += f"{' '.join(step)} }}\n    {self.pick(self.ENDINGS)} {count} = c;"
        if total != y:
            body += self.pick([f" {y} = own;", f" for [j in n] {y}(j) = own(j - 1);"])
        self.body = body.replace("$", total).replace("#", "(37 + u(j) % 5)").replace("T", self.type)
        self.knobs(0.7, magnify=[256, 4096], short_sum=[4])


def random_loop(seed):
    chooser = random.Random(f"loop {seed}")
    kinds = [Stencils] * 5 + [Wavefronts, Solvers] * 2 + [Solves, Factorisations, PairedSums]
    maker = chooser.choice({6: [Totals], 13: [Staggered]}.get(seed % 16, kinds))(seed)
    maker.write()
    maker.knobs(0.5, slice=[1, 2, 5], resident_blocks=[1, 2, 3], resident_threads=[64, 256])
    maker.knobs(0.3, magnify=[32, 256], chunk=[32], processors=[2])
    if seed % 3 == 0:  # Only tiles this small ever lie wholly inside these grids.
        maker.tuning["cpu_tile"] = 128
    inputs = [f"{of} {name} {maker.modes.get(name, '')}" for name, (of, _) in maker.inputs.items()]
    signature = f"({', '.join(maker.outputs)}) << [] << ({', '.join(inputs)})"
    source = f"{getattr(maker, 'funcs', '')}{signature}:\n    {maker.body}\n"
    for dim in maker.dims if getattr(maker, "has_constant_shape", False) else "":
        source = re.sub(rf"\b{dim}\b", str(maker.sizes[dim]), source)
    arguments = {name: value for name, (_, value) in maker.inputs.items()}
    return Compared(source, arguments, None, tuning=maker.tuning)


if __name__ == "__main__":
    sys.exit(run_campaign(examiner(random_loop), option_parser(__doc__, "cpu,cuda-sim")))
