"""Random loops that carry values, for cliff_kernels.py."""

import random

import numpy as np
from random_calls import numpy_type

OPERATORS = {
    "gcd": (
        "func int64 gcd(int64 a, int64 b) @reduction(0) {\n"
        "    while (b != 0) { int64 r = a % b; a = b; b = r; }\n    return a;\n}\n"
    ),
    "larger": "func T larger<T>(T a, T b) @reduction(-inf) { return a < b ? b : a; }\n",
    "best": (
        "func int64[2] best(int64[2] a, int64[2] b) @reduction({-99, 0}) {\n"
        "    if (b(0) > a(0) || (b(0) == a(0) && b(1) < a(1))) return b;\n    return a;\n}\n"
    ),
    "then": (
        "func int32[2] then(int32[2] f, int32[2] g) @reduction({1, 0}) {\n"
        "    return {f(0) * g(0), f(1) * g(0) + g(1)};\n}\n"
    ),
    "latest": "func int32 latest(int32 a, int32 b) @reduction(0) { return b != 0 ? b : a; }\n",
}


class Maker:
    """A subclass's `write` sets `sizes`, `axes` and `body`, and declares the arrays."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(f"maker {seed}"), np.random.default_rng(seed)
        self.pick = self.random.choice
        self.inputs, self.outputs, self.attributes = {}, [], ""

    def chance(self, probability):
        return self.random.random() < probability

    def size(self, *usual):
        return self.pick(usual) + self.pick([0, 0, 0, 1, 3])

    def array(self, name, dtype, dims, low, high):
        shape = [self.sizes[dim] for dim in dims.split(",")]
        values = self.numbers.integers(low, high, shape).astype(numpy_type(dtype))
        values = np.asfortranarray(values) if self.chance(0.15) else values
        self.inputs[name] = (f"{dtype}[{dims}]", values)

    def output(self, dtype, dims, initial=None):
        name = f"y{len(self.outputs)}"
        shape = f"[{dims}]" if dims else ""
        self.outputs.append(f"{dtype}{shape} {name}" + (f" = {initial}" if initial else ""))
        return name


class Scans(Maker):
    """`$` is the carried variable, `#` a small term, `?` a test, `@` the item and `~` a choice."""

    NUMBERS = (
        "$ += #;",
        "$ = # + $ - 1;",
        "if (?) $ -= #;",
        "if (?) $ = 0; $ += #;",
        "$ = ? ~ # : $ + #;",
        "$ = (? ~ 1 : $) + #;",
        "if (?) $ = #;",
        "$ = sign(#) * $ + #;",
        "$ = # - $;",
        "$ *= sign(#); $ += 1;",
        "if (?) $ = #; else $ = # - $;",
        "for (q in k(@)) $ += q;",
    )
    REALS = ("$ = max($, #);", "if (?) $ = 9; $ = min(#, $);", "if (# > $) $ = 2;")
    FLOATS = (
        "$ = fmax($, k(@) == 0 ~ nan : #);",
        "$ *= k(@) == 0 ~ -1 : 1;",
        "$ *= j % 2 ~ 0.5 : 2;",
        "$ = j % 64 == 9 ~ 2 * $ - 1 : j % 64 == 10 ~ 1 : $;",
        "$ = (j == 77 ~ inf : 0) + $ * (k(@) != 3);",
        "$ = j % 200 == 0 ~ 1 : 2 * $ - 1;",
        "$ = larger($, #);",
        "$ = fma(#, 2, $);",
    )
    INTEGERS = ("$ = $ * 31 + #;", "$ ^= #;", "$ = ($ << 5) + $ + #;", "$ |= 1 << k(@);")
    SPECIAL = (
        ("bool", "$ = $ != (?);"),
        ("bool", "$ = $ || x(@) * k(@) > 8;"),
        ("bool", "if (?) $ = true;"),
        ("bool", "if (k(@) == 0) $ = false; else $ = $ || ?;"),
        ("complex64", "$ += complex64(#, 1);"),
        ("complex128", "$ = complex128(k(@) == 1, -(k(@) == 2)) * $ + #;"),
        ("float16", "$ += sign(#);"),
        ("int64", "$ = ? ~ 12 : gcd($, 6 * k(@));"),
        ("int32", "$ = latest($, k(@) - 1);"),
        ("int32", "if (?) $ = latest(k(@), $);"),
    )

    def write(self):
        self.sizes = {"n": self.pick([1, 1, 1, 2, 5, 40]), "m": self.size(20, 128, 300, 1024, 1200)}
        if self.sizes["n"] > 5:
            self.sizes["m"] = self.size(8, 16, 32, 100)
        self.array("x", self.pick(["float32", "float64"]), "n,m", -3, 4)
        self.array("k", self.pick(["int32", "uint8"]), "n,m", 0, 4)
        self.form = self.pick(["for"] * 5 + ["backwards", "serial", "whole", "ragged", "twice"])
        self.is_whole = self.form == "whole"
        self.before, self.after, self.known = "", "", []
        self.attributes = " @strict" * self.chance(0.03)
        pieces = [self.variable] * 5 + [self.search, self.compaction, self.pair, self.element]
        loops = [
            " ".join(self.pick(pieces)() for _ in range(self.pick([1, 1, 2, 3])))
            for _ in range(self.pick([1, 1, 1, 1, 2]) if self.form != "serial" else 1)
        ]
        self.axes, self.body = self.around([self.filled(loop) for loop in loops])

    def around(self, loops):
        if self.form == "serial":
            return "i in n, serial j in m", loops[0]
        head = {
            "backwards": "for (j in m - 1:-1:-1)",
            "whole": "for (i in n) for (j in m)",
            "ragged": "for (j in k(i, 0):m - i % 3)",
            "twice": "for (t in k(0, 0) + 1) for (j in m)",
        }.get(self.form, "for (j in m)")
        text = "\n    ".join([self.before, *(f"{head} {{ {loop} }}" for loop in loops), self.after])
        return "" if self.is_whole else "i in n", text

    def filled(self, text):
        return text.replace("~", "?").replace("@", "i, j")

    def term(self):
        earlier = [f"({name} > 2)" for name in self.known] + [
            f"sign({name})" for name in self.known
        ]
        return self.pick(["x(@)", "x(@)", "k(@)", "x(i, k(@))", "(j % 3)", *earlier[:3]])

    def test(self):
        earlier = [f"{name} > 1" for name in self.known]
        plain = ["k(@) == 0", "x(@) > 0", "j % 97 == 5", "x(@) * x(@) + k(@) < 4"]
        return self.pick([*plain, "k(@) > 0 && x(@) < 2", *earlier])

    def spelled(self, text, name, dtype=""):
        while "#" in text:
            term = self.term()
            text = text.replace("#", f"{dtype}({term})" if "int" in dtype else term, 1)
        while "?" in text:
            text = text.replace("?", self.test(), 1)
        return text.replace("$", name)

    def declare(self, dtype, initial):
        """A local that ends in an output, or the output itself."""
        output = self.output(dtype, "" if self.is_whole else "n", initial)
        output += "" if self.is_whole else "(i)"
        if self.form == "serial" or self.chance(0.2):
            return output
        name = f"v{len(self.outputs)}"
        self.before += f"{dtype} {name} = {initial}; "
        self.after += f"{output} = {name}; "
        return name

    def observed(self, step, name, dtype):
        store = f"{self.output(dtype, 'n,m', '0')}(@) = {name};"
        sometimes = self.spelled("if (?) ", "") + store
        return self.pick(
            [step, f"{step} {store}", f"{step} {store}", f"{store} {step}", step + sometimes]
        )

    def variable(self):
        dtype = self.pick(["float32", "float32", "float64", "int32", "int64", "int8", "uint32"])
        own = self.FLOATS if "float" in dtype else self.INTEGERS
        text = self.pick([*self.NUMBERS, *self.REALS, *own])
        if self.chance(0.2):
            dtype, text = self.pick(self.SPECIAL)
        name = self.declare(dtype, self.pick("0013"))
        step = self.spelled(text, name, dtype)
        self.known += [name] * ("complex" not in dtype and dtype != "bool")
        return self.observed(step, name, dtype)

    def search(self):
        dtype, test = self.pick(["float32", "float64", "int64"]), self.pick(["<", "<=", ">", ">="])
        best, at = self.declare(dtype, self.pick(["0", "-9", "9"])), self.declare("int64", "-1")
        key = f"key{len(self.outputs)}"
        start = self.spelled(f"{dtype} {key} = # + j / 300;", "")
        wins = f"{key} {test} {best}"
        step = self.pick(
            [
                f"if ({wins}) {{ {best} = {key}; {at} = j; }}",
                f"if (k(@) != 1 && {wins}) {{ {at} = j + k(@); {best} = {key}; }}",
                f"{at} = {wins} ~ j : {at}; {best} = {wins} ~ {key} : {best};",
                f"if ({wins}) {{ {at} = {best}; {best} = {key}; }}",
                f"if ({wins}) {{ {at} += 1; {best} = {key}; }}",
            ]
        )
        return self.observed(f"{start} {step}", at, "int64")

    def compaction(self):
        count = self.declare(self.pick(["int32", "int64"]), "0")
        room = self.pick(["8 * m + 2"] * 9 + ["m / 2"])
        dims, row = (f"n * ({room})", "") if self.is_whole else (f"n,{room}", "i, ")
        place = f"{self.output('int64', dims, '-1')}({row}"
        forms = [
            f"if (?) {{ {place}$) = j; $ += 1; }}",
            f"if (?) {place}$++) = j;",
            f"if (?) {place}++$) = #;",
            f"if (? && j % 2) {{ {place}$++) = #; {place}$++) = j; }}",
            f"if (? && j % 2) {{ {place}++$) = #; {place}++$) = j; }}",
            f"if (?) {{ {place}$) = j; {place}$ + 1) = i; $ += 2; }}",
            f"if (?) {{ {place}$ + 1) = j; {place}$) = i; $ += 1; }}",
            f"if (?) {{ if ($ < 40) {place}$) = j; $++; }} else if (?) {place}$++) = -j;",
            f"{place}$) = j; $ += ?;",
        ]
        return self.spelled(self.pick(forms), count)

    def pair(self):
        if self.form == "serial":
            return self.element()
        name = f"f{len(self.outputs)}"
        self.before += f"int32[2] {name} = {{3, 1}}; "
        self.after += (
            f"{self.output('int32', 'n,2', '0')}({'0' if self.is_whole else 'i'}) = {name}; "
        )
        operand = "{2 * k(@) + 1, int32(#)}"
        forms = [f"$ = then($, {operand});", f"if (?) $ = then({operand}, $);"]
        forms += [
            f"if (?) $ = {{1, 0}}; $ = then($, {operand});",
            f"$ = then($, {operand}); $(1) += 1;",
        ]
        return self.observed(self.spelled(self.pick(forms), name), f"{name}(1)", "int32")

    def element(self):
        dtype = self.pick(["float32", "int32"])
        forms = [
            "$(i, j + 1) = $(@) + #;",
            "$(i, j + 1) += $(@) * sign(#);",
            "$(@) = max($(i, j + 1), #);",
            "if (j == 0) $(@) = #; else $(@) = $(i, j - 1) + #;",
            "$(@) = #; if (j > 0) $(@) += $(i, j - 1);",
            "$(@) = (j > 0 ~ $(i, j - 1) : 0) + #;",
            "if (?) $(i, j + 1) = $(@) + 1;",
            "if (?) $(i, j + 1) = $(@); else if (?) $(i, j + 1) = #;",
        ]
        form = self.pick(forms)
        # Repeated, this form sums its own sums, which then outgrow the whole numbers of float32.
        dtype = "float64" if dtype == "float32" and "sign" in form else dtype
        return self.spelled(form, self.output(dtype, "n,m + 1", "1"), dtype)
