"""Compares random products with `interp`, exactly.

| Kind         | What is random                                                                   |
|--------------|----------------------------------------------------------------------------------|
| matrices     | Types, layouts, batches, terms, triangles, the order of loops, and what follows  |
| convolutions | The layout, the window, strides, and a boundary mode or an `if`                  |
| rows         | A search or a running sum over a row of sums, with or without a second product   |
| batches      | Products among other statements on the local matrices of each item               |

Values are small and whole, so no regrouping changes a result. A few are infinite or NaN.
"""

import random
import re
import sys

import numpy as np
from campaign import option_parser, run_campaign
from cliff_kernels import Compared
from problems import examiner
from time_loops import Program

# Of the two factors, and of the sum.
TYPES = [
    *[("bfloat16", "bfloat16", "float32"), ("float64", "float64", "float64")] * 3,
    *[("float16", "float16", "float32"), ("float32", "float32", "float32")] * 2,
    ("float32", "bfloat16", "float32"),
    ("bfloat16", "float16", "float32"),
    ("int8", "float16", "float32"),
    ("float32", "float64", "float64"),
    ("int8", "int8", "int32"),
    ("uint8", "int8", "int32"),
    ("int32", "int16", "int32"),
    ("int64", "int64", "int64"),
    ("complex64", "complex64", "complex64"),
    ("complex128", "complex128", "complex128"),
]


class Product(Program):
    def __init__(self, seed):
        super().__init__(seed)
        self.first, self.second, self.type = self.pick(TYPES)
        self.is_real = "complex" not in self.type
        self.attributes = " @fast" * self.chance(0.15)
        self.has_specials = self.is_real and not self.attributes and self.chance(0.15)

    def factor(self, name, dtype, **dims):
        """Declares an array with `dims` in any order, and gives its element."""
        order = self.random.sample(list(dims), len(dims)) if self.chance(0.5) else list(dims)
        self.array(name, dtype, ",".join(order), 0 if dtype == "uint8" else -3, 4)
        values = self.inputs[name][1]
        if "complex" in dtype:
            values += 1j * self.numbers.integers(-3, 4, values.shape)
        is_split = (name, dtype, self.second) == (
            "a",
            "float32",
            "bfloat16",
        ) and not self.attributes
        if is_split and self.sizes["n"] != self.sizes.get("m"):
            values *= 257
        if self.has_specials and "float" in dtype and values.size:
            values.flat[self.numbers.integers(values.size)] = self.pick([np.inf, -np.inf, np.nan])
        return f"{name}({', '.join(dims[dim] for dim in order)})"


class Matrices(Product):
    def term(self, batch):
        a = self.factor("a", self.first, **batch, n="i", p="k")
        b = self.factor("b", self.second, **(batch if self.chance(0.6) else {}), p="k", m="j")
        self.array("w", self.first, "p", 0, 3)
        self.array("at", "int32", "n", 0, self.sizes["n"] + self.chance(0.05))
        forms = [f"{a} * {b}"] * 8 + [f"{b} * {a}", f"2 * {a} * {b}", f"{a} * {b} * w(k)"]
        forms += [f"{a} * {b} * (i % 3)", f"-({a} + 1) * {b}", f"{a.replace('i', 'at(i)')} * {b}"]
        forms += [f"{a} * {b} - w(k) * {b} * {a}", f"{a} * {b.replace('k', 'p - 1 - k')}"]
        if self.is_real:
            forms += [f"max({a}, 0) * {b}", f"abs({a} - {b})", f"(k % 2 == 0 ? {a} : 1) * {b}"]
            forms += [f"min({a} + {b}, 2) + 1"]
        if "float" in self.type:
            forms += [f"{a} * {b} / 4"]
        if self.sizes["n"] == self.sizes["m"] and self.chance(0.7):
            return f"{a} * {a.replace('i', 'j')}"
        return self.pick(forms)

    def write(self):
        self.sizes = {dim: self.size(1, 8, 24, 32, 64, 72, 136) for dim in "nm"}
        self.sizes |= {"p": self.size(0, 8, 16, 40, 64, 128, 200), "h": 2}
        is_square = self.chance(0.35)
        self.sizes["m"] = self.sizes["n"] if is_square else self.sizes["m"]
        batch = {"h": "g"} if self.chance(0.2) else {}
        term = self.term(batch)
        columns = self.pick(["m", "m", "i+1", "i:m", "0:i", "min(i+9,m)"]) if is_square else "m"
        depth = self.pick(["p"] * 6 + ["min(i+1,p)", "j:p", "max(i-3,0):p", "2:p", "j:min(i+1,p)"])
        test = self.pick([""] * 8 + ["k <= i", "j <= i", "j + 2 > k && i != j", "k % 3 != 1"])
        test = test and f"if ({test}) "
        indices = [*batch.values(), *self.pick(["ij", "ij", "ji"])]
        dims = ",".join({"g": "h", "i": "n", "j": "m"}[index] for index in indices)
        out = f"{self.output(self.type, dims, self.pick(['0', '1']))}({', '.join(indices)})"
        loops = [f"j in {columns}", f"k in {depth}"]
        self.axes = "g in h, " * bool(batch) + "i in n"
        if self.chance(0.5):
            self.accumulate(loops, f"{test}{out} {self.pick(['+=', '+=', '-='])} {term};")
        else:
            self.sum_in_variable(loops, test, term, out)
        self.is_square = is_square

    def accumulate(self, loops, update):
        loops = loops[::-1] if "j" not in loops[1] and self.chance(0.4) else loops
        axes = self.pick([0, 1, 2, 2])
        self.axes = ", ".join([self.axes, *loops[:axes]])
        self.body = "".join(f"for ({loop}) " for loop in loops[axes:]) + update

    def sum_in_variable(self, loops, test, term, out):
        self.array("bias", self.type, "m", -2, 3)
        fold = f"s = min(s, {term});" if self.is_real and self.chance(0.08) else f"s += {term};"
        code = f"{self.type} s = {self.pick(['0', 'bias(j)'])}; for ({loops[1]}) {test}{fold} "
        code += f"for ({loops[1]}) {test}s -= 2 * {term}; " * self.chance(0.1)
        after = [f"{out} = s;", f"{out} = 2 * {out} + s;", f"if (i != j) {out} = s + bias(j);"]
        if self.is_real:
            after += [f"{out} = max(s + bias(j), 0);", f"if (s > 2) {out} = bias(at(i) % m);"]
        if self.chance(0.05):
            code = f"{self.type}[4] zeros; " + code.replace("s += ", "s += zeros(k % 4) + ")
        code += self.pick(after)
        code = f"if (j < i + 5) {{ {code} }} else {out} = 7;" if self.chance(0.1) else code
        if self.chance(0.7):
            self.axes, self.body = f"{self.axes}, {loops[0]}", code
        else:
            self.body = f"for ({loops[0]}) {{ {code} }}"


class Convolutions(Product):
    def write(self):
        self.sizes = {"n": self.pick([1, 2]), "c": self.pick([1, 3, 16, 32]), "o": self.size(8, 16)}
        self.sizes |= {"h": self.size(4, 8), "w": self.size(4, 16), "r": self.pick([1, 2, 3])}
        row, column = self.pick(["i + a - 1", "2 * i + a", "i + 2 * a"]), "j + e - 1"
        x = self.factor("x", self.first, n="g", c="q", h=row, w=column)
        self.sizes["s"] = self.pick([1, 3])
        t = self.factor("t", self.second, o="f", c="q", r="a", s="e")
        self.modes["x"] = self.pick(["@constant(0)", "@constant(0)", "@constant(2)", "@wrap", ""])
        inside = f"if ({row} >= 0 && {row} < h && {column} >= 0 && {column} < w) "
        test = "" if self.modes["x"] else inside
        dims, indices = self.pick([("n,o,h,w", "g, f, i, j"), ("n,h,w,o", "g, i, j, f")])
        out = f"{self.output(self.type, dims, '0')}({indices})"
        loops = self.random.sample(["q in c", "a in r", "e in s"], 3)
        axes = self.pick([0, 0, 1, 3])
        self.axes = ", ".join(["g in n, f in o, i in h, j in w", *loops[:axes]])
        self.body = (
            "".join(f"for ({loop}) " for loop in loops[axes:]) + f"{test}{out} += {x} * {t};"
        )
        if axes == 0 and self.chance(0.3):
            inner = f"for ({loops[1]}) for ({loops[2]}) {test}u += {x} * {t};"
            self.body = f"for ({loops[0]}) {{ {self.type} u = 0; {inner} {out} += u; }}"
            if self.chance(0.3):
                each = f"for ({loops[0]}) {{ u = 0; {inner} all += u; }}"
                self.body = f"{self.type} u = 0, all = 0; {each} {out} = all + 2 * u;"


class Rows(Product):
    def write(self):
        while not self.is_real:
            self.first, self.second, self.type = self.pick(TYPES)
            self.is_real = "complex" not in self.type
        self.sizes = {
            "h": self.pick([1, 2]),
            "n": self.size(8, 128, 140),
            "m": self.size(0, 8, 32, 96),
        }
        self.sizes |= {"p": self.size(8, 16, 32, 64, 160), "d": self.pick([8, 16, 20, 64])}
        a = self.factor("a", self.first, h="g", n="i", p="k")
        b = self.factor("b", self.second, h="g", m="j", p="k")
        term = self.pick([f"{a} * {b}"] * 3 + [f"abs({a} - {b})"])
        loop = (
            f"for (j in {self.pick(['m', 'm', 'm', 'min(i+1,m)', 'i:m', 'max(i-9,0):min(i+2,m)'])})"
        )
        if self.chance(0.25):
            row = f"auto row = 2 * {a.replace('k', ':')}; "
            loop, term = row + loop, term.replace(a, "row(k)")
        loop += f" {{ {self.type} s = 0; for (k in p) s += {term}; "
        out = f"{self.output(self.type, 'h,n')}(g, i)"
        self.axes = "g in h, i in n"
        if "float" in self.type and self.chance(0.5):
            return self.weigh(loop, out)
        follow = ["if (s < best) { best = s; at = j; }", "best = max(best, s); at += s > 0;"]
        follow += ["if (s > 0) at = (3 * at + j) % 7;", f"if (s == 2) {out} += 1;"]
        counts = f" {self.output('int32', '7', '0')}(at % 7)++;" * self.chance(0.3)
        self.body = f"{self.type} best = 5; int64 at = 0; {loop}{self.pick(follow)} }}"
        self.body += f" {out} += best + {self.type}(at);{counts}"
        return None

    def weigh(self, loop, out):
        length = self.sizes["d"]
        v = self.factor("v", self.second, h="g", m="j", d="q")
        keep = self.pick(["s > 3 ? 0 : s < 0 ? -1 : 1", "1", "j == 5 && i % 4 == 0 ? 2 : 1"])
        update = self.pick([f"o(q) = o(q) * keep + e * {v};"] * 2 + [f"o(q) += {v} * e;"])
        update = (
            self.pick(["", "", "if (s != 1) ", "for (r in 2) "]) + f"for (q in {length}) {update}"
        )
        scale = self.pick(["", "", "", "o *= keep;", "if (s > 0) o = keep * o;"])
        update = self.pick([scale + update, update + scale])
        weights = f"T keep = {keep}; "
        weights += f"T e = fmod(s, 5) * {self.pick([1, 1, 1 if self.attributes else 257])}; "
        weights += "total += e;"
        if self.chance(0.5):
            weights = self.running_scale()
            plain = f"for (q in {length}) o(q) = {v} * e + keep * o(q);"
            update = self.pick([plain, plain, update])
        start = self.pick(["-5000", "0", "-5000" if self.attributes else "-inf"])
        self.body = f"T[{length}] o; o(1) = 3; T total = 1, top = {start}; {loop}{weights} "
        self.body += f"{update} }} {out} = total + top; "
        self.body += f"for (q in {length}) {self.output(self.type, 'h,n,d')}(g, i, q) = o(q);"
        self.body = self.body.replace("T", self.type)

    def running_scale(self):
        """The scores lie so far apart that each exponential is 0 or 1."""
        masks = ["", "", "" if self.attributes else "(i + j) % 9 == 0 ? -inf : "]
        code = f"T t = {self.pick(masks)}1024 * fmod(s, 3); "
        code += f"T next = {self.pick(['max(top, t)', 'fmax(t, top)', 'max(top, t) + 0 * s'])}; "
        code += (
            f"T keep = exp(top - next), e = exp(t - next){self.pick(['', '', ' * s', ' + 1'])}; "
        )
        return code + f"top = next; total = total * keep + {self.pick(['e', '2 * e', 'e', 's'])};"


class Batches(Product):
    STATEMENTS = (
        "t = matmul(a(g), b(g));",
        "t += 2 * matmul(t0, transpose(b(g)));",
        "t0 = t - T(g);",
        "t0 = T(0); for [k in n, i in n, j in n] t0(i, j) += a(g, i, k) * b(g, j, k);",
        "for [i in n] { T first = t(i, 0); t0(i) = t(i) - first + scale; }",
        "{ T all = sum(b(g, 0)); t += all; }",
        "y0(g) = matmul(t0, b(g));",
        "t0(at(g), 0) = 5;",
    )

    def write(self):
        self.type = self.pick(["int32", "float64", "complex128"])
        self.sizes = {"h": self.pick([2, 5]), "n": self.size(8, 16, 40)}
        for name in "ab":
            self.array(name, self.type, "h,n,n", -2, 3)
        self.array("at", "int32", "h", 0, self.sizes["n"] + self.chance(0.1))
        self.output(self.type, "h,n,n", "1")
        code = " ".join(self.pick(self.STATEMENTS) for _ in range(self.pick([2, 3, 5])))
        self.axes = "g in h"
        self.body = f"T[n,n] t, t0; T scale = a(g, 0, 0); {code} y0(g) += t + t0;"
        self.body = self.body.replace("T", self.type)


def random_product(seed):
    chooser = random.Random(f"product {seed}")
    maker = chooser.choice([Matrices] * 6 + [Convolutions, Rows, Rows, Batches])(seed)
    maker.write()
    maker.tuning = {"products": 1, "magnify": chooser.choice([4, 32])}
    maker.knobs(0.5, product_rows=[16, 32, 64, 128, 256], product_columns=[16, 32, 64, 128, 256])
    maker.knobs(0.4, pack=[0, 0, 1], warp_groups=[0, 1, 1], mirror=[1], product_chunks=[1, 1, 3])
    maker.knobs(0.15, architecture=[75, 80], product_depth=[16, 32], product_buffers=[2, 3, 4])
    maker.knobs(0.1, short_sum=[48], product_band=[1, 2], fixed_size=[0], ahead=[1])
    maker.knobs(0.15, products=[0], columns=[8, 16], depth=[4, 8])
    inputs = [f"{of} {name} {maker.modes.get(name, '')}" for name, (of, _) in maker.inputs.items()]
    source = f"({', '.join(maker.outputs)}) << [{maker.axes}] << ({', '.join(inputs)})"
    source += f"{maker.attributes}:\n    {maker.body}\n"
    if getattr(maker, "is_square", False):
        source = re.sub(r"\bm\b", "n", source)
    arguments = {name: value for name, (_, value) in maker.inputs.items()}
    return Compared(source, arguments, None, tuning=maker.tuning)


if __name__ == "__main__":
    sys.exit(run_campaign(examiner(random_product), option_parser(__doc__, "cpu,cuda-sim")))
