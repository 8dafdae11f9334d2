"""Compares random loops of the kinds that have plans of their own with `interp`, exactly.

| Kind      | What is random                                                                   |
|-----------|----------------------------------------------------------------------------------|
| scans     | Recurrences of every form, which may read each other, and what is done with them |
| operators | Accumulations by `@reduction`, `fmin`, `fmax`, `||` and `&&`, along any axes     |
| rows      | Loops over rows of very different lengths, with or without a dense axis          |
| runs      | Updates at indices that come in runs                                             |
| carried   | Sums of values that a loop carries, and sums that a later step reads             |
| walks     | Loops that walk a row in order, and items with a `while` or an indexed local     |
| shared    | Loops that are the same along some axis                                          |
| rereads   | Loops of those kinds over a row or column that the item writes before and after  |
| guards    | Loops whose indices are in range only because of a jump, a test or a flag        |

Every float is a small whole number or a power of two, so no regrouping changes a result.
"""

import random
import sys

import numpy as np
from campaign import option_parser, run_campaign
from comparison import ndkernel
from problems import Problem, examiner
from random_calls import random_tuning
from random_lines import Guards, Rereads
from random_scans import OPERATORS, Maker, Scans


class Operators(Maker):
    UPDATES = (
        ("int64", "0", "$ = gcd($, 6 * k(@) + 12);"),
        ("float32", "-inf", "$ = larger(x(@), $);"),
        ("float32", "nan", "$ = fmax($, k(@) == 2 ? nan : x(@));"),
        ("float64", "3", "$ = fmin(x(@) + k(@), $);"),
        ("bool", "false", "$ = $ || x(@) * k(@) > 5;"),
        ("bool", "true", "$ = $ && k(@) < 9 && x(@) + k(@) > -3;"),
        ("int32", "0", "$ += k(@);"),
    )

    def write(self):
        self.sizes = {"n": self.size(1, 5, 40), "m": self.size(3, 70, 600)}
        self.array("x", "float32", "n,m", -3, 4)
        self.array("k", "int32", "n,m", 0, 4)
        item = ""
        for dtype, initial, update in self.random.sample(self.UPDATES, self.pick([1, 1, 2, 3])):
            dims, index = self.pick([("", ""), ("n", "(i)"), ("m", "(j)"), ("n+1", "(i + 1)")])
            update = update.replace("$", self.output(dtype, dims, initial) + index)
            item += self.pick(["", "", "if (k(i, j) != 1) "]) + update.replace("@", "i, j") + " "
        if self.chance(0.5):
            dims, index = self.pick([("2", ""), ("n,2", "(i)")])
            best = self.output("int64", dims, "-9") + index
            item += f"{best} = best({best}, {{int64(x(i, j)), i * m + j}});"
        if self.chance(0.3):
            item += f"{self.output('float32', 'n,m')}(i, j) = 2 * x(i, j);"
        self.axes, self.body = self.pick(
            [
                ("i in n, j in m", item),
                ("j in m, i in n", item),
                ("i in n", f"for (j in m) {{ {item} }}"),
                ("i in n", f"for [j in m] {{ {item} }}"),
                ("", f"for [i in n, j in m] {{ {item} }}"),
            ]
        )


class Rows(Maker):
    def write(self):
        rows = self.size(1, 7, 60)
        lengths = (self.numbers.pareto(0.9, rows) * 3).clip(0, 700).astype(int)
        starts = np.concatenate([[0], lengths.cumsum()])
        self.sizes = {"n": rows, "z": int(starts[-1]) + 1, "d": self.size(3, 8, 40), "w": 20}
        if self.chance(0.2):  # Rows overlap, and some run backwards.
            starts = self.numbers.integers(0, self.sizes["z"], rows + 1)
        self.inputs["p"] = (
            f"{(dtype := self.pick(['int32', 'int64']))}[n+1]",
            starts.astype(dtype),
        )
        self.array("v", "float32", "z", -3, 4)
        self.array("c", "int32", "z", 0, 20 + self.chance(0.05))
        is_dense = self.chance(0.4)
        self.array("x", "float32", "w,d" if is_dense else "w", -2, 3)
        dims, item, side = ("n,d", "i, f", ", f") if is_dense else ("n", "i", "")
        self.axes = "i in n, f in d" if is_dense else "i in n"
        self.body = "float32 s = 1, top = -9; "
        for _ in range(self.pick([1, 1, 2, 3])):
            term = self.pick([f"v(e) * x(c(e){side})", "v(e)", "v(e) + i"])
            loop = self.pick([f"s += {term};", f"top = max(top, {term} + (s > 0));", ""])
            if not loop or self.chance(0.2):
                loop += f"{self.output('float32', dims, '0')}({item}) += {term};"
            if self.chance(0.25):
                loop += f"{self.output('int32', 'w', '0')}(c(e)) += 1;"
            self.body += f"for (e in p(i):p(i + 1)) {{ {loop} }} "
            if self.chance(0.1):
                self.body += "if (p(i) <= p(i + 1)) s += sum(v(p(i):p(i + 1))); "
            if self.chance(0.3):
                self.body += f"{self.output('float32', dims)}({item}) = s; "
        self.body += f"{self.output('float32', dims)}({item}) = s + top;"


class Runs(Maker):
    def write(self):
        self.sizes = {"n": self.size(40, 500, 1024), "d": self.size(3, 32), "t": 9000}
        run = self.pick([1, 3, 50])
        at = self.numbers.integers(0, 9000, self.sizes["n"]).repeat(run)[: self.sizes["n"]]
        at[-1] += 9000 * self.chance(0.05)
        self.inputs["at"] = ("int32[n]", at.astype("int32"))
        is_dense = self.chance(0.3)
        dtype = self.pick(["float32", "int32", "float64", "float16", "complex64"])
        self.array("x", dtype, "n,d" if is_dense else "n", -3, 4)
        self.inputs["like"] = ("bool[t]", np.zeros(9000, bool))
        dims, side = ("t,d", ", f") if is_dense else ("t", "")
        self.axes, self.body = "i in n, f in d" if is_dense else "i in n", ""
        forms = ["$ += #;", "if (i % 3) $ -= #;", "$ += 1;"]
        forms += ["$ = max($, #);"] * (dtype != "complex64")
        for form in self.random.sample(forms, self.pick([1, 1, 2])):
            index = self.pick(["at(i)", "at(i)", "at(i) / 2"])
            target = f"{self.output(dtype, dims, '0')}({index}{side})"
            self.body += form.replace("$", target).replace("#", f"x(i{side})")
        if self.chance(0.2) and not is_dense:
            self.body += f"{self.output(dtype, 'n')}(i) = x(i);"


class Carried(Maker):
    def write(self):
        self.sizes = {"b": self.size(1, 3), "l": self.size(5, 40, 70), "d": self.size(7, 32, 75)}
        self.array("x", "float32", "b,l,d", -1, 2)
        self.pick([self.in_loop, self.in_loop, self.in_steps])()

    def in_loop(self):
        self.axes, item = "z in b, c in d", "h = h > 3 ? 0 : h + x(z, t, c); "
        places = [("b,l", "z, t"), ("l", "t"), ("l,d", "t, c"), ("b", "z")]
        for dims, index in [places[0], *self.random.sample(places, self.pick([0, 0, 1, 2]))]:
            test = self.pick(["", "", "if (h > 0) ", "if (t % 2) "])
            item += f"{test}{self.output('float32', dims, '0')}({index}) += h; "
        if self.chance(0.2):  # A value that is alike in all items, from a loop that may fail.
            self.array("a", "int32", "l", 0, 3)
            item += "int32 u = 0; for (q in t % 3 + 1) { if (a(a(q)) > 1) continue; u++; } "
            item += f"if (u > 0) {self.output('float32', 'l', '0')}(t) += h; "
        if self.chance(0.3):
            item += f"{self.output('float32', 'b,l,d')}(z, t, c) = h;"
        self.body = f"float32 h = 0; for (t in l) {{ {item} }}"

    def in_steps(self):
        s, y = self.output("float32", "b,5", "0"), self.output("float32", "b,l,d", "1")
        steps = self.pick(["2", "3", "4", "l % 3 + 2"])
        self.axes = f"serial q in min({steps}, 4), z in b, t in l, c in d"
        self.body = self.pick(
            [
                f"if (q % 2 == 0) {s}(z, 0) += x(z, t, c); else {y}(z, t, c) += {s}(z, 0);",
                f"{s}(z, q + 1) += x(z, t, c) * ({s}(z, q) > 0 ? 1 : 2);",
                f"if (q == 1) {y}(z, t, c) = {s}(0, 1); else {s}(0, 1) += {y}(z, t, c) > 0;",
            ]
        )


class Walks(Maker):
    def write(self):
        self.sizes = {"n": self.size(3, 64, 100), "m": self.size(9, 32, 75)}
        dtype = self.pick(["float32", "float32", "float64", "int16"])
        self.array("x", dtype, "n,m", -3, 4)
        self.array("k", "int32", "n,m", 0, 4)
        self.axes, self.body = "i in n", f"{dtype} s = 1; "
        y = self.output(dtype, "n,m", "0")
        for _ in range(self.pick([1, 2, 3])):
            self.body += self.pick([self.walk, self.walk, self.irregular, self.total])(y) + " "
        self.body += f"{self.output(dtype, 'n')}(i) = s;"

    def walk(self, y):
        bounds, before = self.pick([("m", "j"), ("1:m", "j - 1"), ("m - 2:-1:-1", "j + 1")])
        term = self.pick(["x(i, j)", f"x(i, {before}) + k(i, j)", f"{y}(i, {before})"])
        step = self.pick([f"s = abs(s) > 4 ? 1 : s - ({term});", f"s = mod(s * s + {term}, 5);"])
        effects = [f"{y}(i, j) = s;", f"{y}(i, j) += s;", f"if (s > 1) {y}(i, j) = 2;", ""]
        effects += ["if (j > 2) s = min(s, x(i, j - 3));", f"{y}(i, j) = s; s -= {y}(i, j) > 2;"]
        return f"for (j in {bounds}) {{ {step} {self.pick(effects)} }}"

    def irregular(self, _):
        return self.pick(
            [
                "while (s > 2) s -= 3;",
                "for (j in m) { if (x(i, j) > 2) break; s += 1; }",
                "{ int32[4] seen; for (j in m) seen(k(i, j) & 3) += 1; s = seen(i % 4); }",
                "{ int32[5] v = {3, 1, 4, 1, 5}; v(k(i, 0)) = 9; s += v(k(i, 1)); }",
            ]
        )

    def total(self, y):
        return self.pick(["for (j in m) s += x(i, j);", f"for (j in m) {y}(i, j) = s > x(i, j);"])


class Shared(Maker):
    def write(self):
        self.sizes = {"n": self.size(2, 9, 33), "m": self.size(9, 32), "d": self.size(9, 70)}
        self.array("x", "float32", "n,d", -3, 4)
        self.array("w", "float32", "m,d", -3, 4)
        self.array("at", "int32", "d", 0, self.sizes["d"] + self.chance(0.1))
        y = self.output("float32", "n,m", "1")
        self.axes, self.body = "i in n, j in m", "float32 s = 0, t = 0, u = 1; "
        terms = ["x(i, q)", "w(j, q)", "x(i, at(q))", "at(q)", "x(i, q) * w(j, q)"]
        statements = [
            lambda: f"for (q in d) s += {self.pick(terms)};",
            lambda: f"for (q in d) t = max(t, {self.pick(terms)} - s);",
            lambda: f"for (q in d) {{ if ({self.pick(terms)} > 2) break; u += 1; }}",
            lambda: f"if (i % 2) for (q in d) u += {self.pick(terms)} > t;",
            lambda: "{ int32[3] v; v(i % 3) = j; for (q in d) s += v(at(q) % 3); }",
            lambda: f"{y}(i, j) += s;",
            lambda: f"s = {y}(i, j) + x(i, 0);",
        ]
        for _ in range(self.pick([1, 2, 3, 4])):
            self.body += self.pick(statements)() + " "
        self.body += f"{y}(i, j) += s + t + u;"


class Draws(Maker):
    def write(self):
        self.sizes = {"n": self.size(1, 9), "m": self.size(8, 128, 512)}
        self.array("x", "float32", "n,m", -3, 4)
        self.axes, self.body = "i in n, j in m", ""
        places = ["j", "i * m + j", "j + 1", "j - 6", "2 * j + 3", "m - j", "4 * j + i"]
        for _ in range(self.pick([1, 2])):
            draw = f"uniform(5, {self.pick(places)}, {self.pick('0i')})"
            self.body += f"{self.output('float32', 'n,m')}(i, j) = x(i, j) + floor(64 * {draw}); "


class Compared(Problem):
    """What is expected is what `interp` gives."""

    is_interpreted = False

    def result_on(self, kernel, device):
        if not self.is_interpreted:
            self.expected, self.is_interpreted = self.flat_results(kernel, "interp"), True
        result = self.flat_results(kernel, device)
        if result is None and self.expected is not None:
            raise ndkernel.BoundsError("a check failed, but not on interp")
        return result

    def flat_results(self, kernel, device):
        arguments = {name: value.copy("K") for name, value in self.arguments.items()}
        try:
            results = kernel(**arguments, device=device)
        except ndkernel.BoundsError:
            return None
        results = results if isinstance(results, tuple) else [results]
        # Halves of a 64-bit integer survive as floats. Adding 0 drops the sign of a zero.
        parts = [np.asarray(result).ravel() for result in results]
        parts = [p.view("int32") if p.dtype in (np.int64, np.uint64) else p for p in parts]
        return np.concatenate([part.astype("complex128") + 0 for part in parts])


def random_cliff(seed):
    chooser = random.Random(f"cliff {seed}")
    kind = chooser.choice([Scans] * 8 + [Operators, Operators, Rows, Rows, Walks, Walks])
    kind = kind if chooser.random() < 0.8 else chooser.choice([Runs, Carried, Shared])
    kind = {6: Rereads, 14: Rereads, 10: Guards, 12: Guards}.get(seed % 16, kind)
    maker = (Draws if seed % 32 == 31 else kind)(seed)
    maker.write()
    tuning = random_tuning(chooser) if chooser.random() < 0.3 else {}
    tuning |= {
        "magnify": chooser.choice([1, 4, 32, 256, 4096]),
        "fixed_size": chooser.choice([0, 8]),
    }
    knobs = {"chunk": [7, 32, 128], "piece": [4, 16], "run": [2, 16], "processors": [1, 2, 6, 4096]}
    tuning |= {knob: chooser.choice(of) for knob, of in knobs.items() if chooser.random() < 0.6}
    inputs = ", ".join(f"{declared} {name}" for name, (declared, _) in maker.inputs.items())
    signature = f"({', '.join(maker.outputs)}) << [{maker.axes}] << ({inputs}){maker.attributes}"
    funcs = "".join(text for name, text in OPERATORS.items() if f"{name}(" in maker.body)
    arguments = {name: value for name, (_, value) in maker.inputs.items()}
    return Compared(f"{funcs}{signature}:\n    {maker.body}\n", arguments, None, tuning=tuning)


if __name__ == "__main__":
    sys.exit(run_campaign(examiner(random_cliff), option_parser(__doc__, "cpu,cuda-sim")))
