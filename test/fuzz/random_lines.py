"""Items with loops over a row or a column, which the plans of cliff_kernels.py move about."""

import re

import numpy as np
from random_scans import Maker


class Lines(Maker):
    """Item `i` has a line of length `l`. In a subclass's code, `x(k)` is an element of the input's
    line, `$(k)` one of a line that the item may write, and `#n,l` a new output of that shape.
    """

    def write(self):
        self.sizes = {"n": self.size(2, 9, 32, 70), "l": self.size(5, 32, 300)}
        dims, index = self.pick([("n,l", r"i, \2"), ("l,n", r"\2, i")])
        self.array("x", "float32", dims, -3, 4)
        code = re.sub(r"#([a-z,]+)", lambda dims: self.output("float32", dims[1], "0"), self.code())
        if "$" in code and self.chance(0.3):
            code = "float32[l] line; " + code.replace("$", "line")
        elif "$" in code:
            code = code.replace("$", self.output("float32", dims, "1") + "$")
        code = re.sub(r"(\bx|\w+(?=\$))\$?\((at\(\w\)|[^()]+)\)", rf"\1({index})", code)
        self.axes = "i in n"
        self.body = f"float32 s = 1; {code} {self.output('float32', 'n', '0')}(i) = s;"


class Rereads(Lines):
    """Many plans move a loop to a stage of its own, which must keep its place among the stores."""

    WRITES = (
        "for (k in l) $(k) = x(k);",
        "for (k in l) $(k) = mod($(k) + x(k) + s, 5);",
        "for [k in l] $(k) = 1 - x(k);",
        "for (k in l) if (x(k) > 0) $(k) += 1;",
        # A total in `s` may be too large for its square to be exact.
        "for (k in l) { s = mod(mod(s, 5) * s + x(k), 5); $(k < 9 ? k : 0) += s; }",
        "$(l - 1) = 7;",
        "$(at(0)) -= 2;",
        "if (i % 3) $(0) = mod(s, 4);",
        "{ float32 u = 0; for (k in l) { u = max(u, $(k) + x(k)); $(k) = mod(u, 9); } }",
    )
    READS = (
        "for (k in l) s += $(k);",
        "for (k in l) s += $(k) * x(k);",
        "for (k in l) s = max(s, $(k));",
        "for (k in l) #n(i) += $(k);",
        "for (k in l) #l(k) += $(k);",
        "for (k in l) #l(at(k)) += $(k);",
        "for (k in l) s += $(at(k));",
        "for (k in p(i):l) s += $(k);",
        "for (k in l) if ($(k) > 2) { s += k; break; }",
        "{ float32 u = 0; for (k in l) { u += $(k); #n,l(i, k) = u; } }",
        "for (f in d) for (k in l) #n,d(i, f) += $(k) * w(k, f);",
        "for (k in l) s += w(k, 0);",
        "{ float32[3] zeros; for (k in l) s += $(k) + zeros(k % 3); }",
        "{ float32[3] zeros; for (k in l) s += w(k, 0) + zeros(k % 3); }",
    )

    def code(self):
        self.sizes["d"] = self.size(8)
        self.array("w", "float32", "l,d", -1, 2)
        self.array("at", "int32", "l", 0, self.sizes["l"])
        self.array("p", "int32", "n", 0, self.sizes["l"])
        kinds = [self.WRITES, self.READS, *self.random.choices([self.WRITES, self.READS], k=3)]
        kinds = kinds[self.pick([0, 0, 0, 1]) : self.pick([2, 2, 3, 4, 5])]
        return " ".join(self.pick(kind) for kind in kinds)


class Guards(Lines):
    """Many plans load ahead of a test, which may be all that keeps the index in range."""

    # A test, and an element that exists where it is false.
    ELEMENTS = (
        ("k >= q", "w(k)"),
        ("k >= q", "w(q - 1 - k)"),
        ("q == 0", "w(0)"),
        ("i >= q", "w(i)"),
        ("k > i", "v(i - k)"),
        ("k >= i", "v(i - 1)"),
        ("i + k >= n", "v(i + k)"),
        ("i + k >= l", "x(i + k)"),
        ("at(k) < 0 || at(k) >= q", "w(at(k))"),
        ("far < 0 || far >= q", "w(far)"),
    )
    # The body of a loop, with that TEST, the ELEMENT or a USE of it.
    BODIES = (
        "if (TEST) break; USE",
        "if (TEST) break; USE",
        "if (TEST) continue; USE",
        "if (TEST) return; USE",
        "if (!(TEST)) { USE }",
        "if (TEST) ok = false; if (ok) { USE }",
        "ok = ok && !(TEST); ok = ok && ELEMENT > -3;",
        "if (TEST) ok = false; ok = ok && ELEMENT + x(k) < 6;",
        "s += TEST ? 1 : ELEMENT * x(k);",
        "for (r in TEST ? 0 : 2) { USE }",
    )
    USES = (
        "s += ELEMENT * x(k);",
        "s = max(s, ELEMENT + x(k));",
        "s = mod(s * s + ELEMENT + x(k), 5);",
        "s = mod(s * s + ELEMENT, 5); $(k) = s;",
        "s += ELEMENT; $(k) = s;",
        "if (ELEMENT * x(k) > 6) { s += k; break; }",
        "#n(i) += ELEMENT;",
        "#l(k) += ELEMENT * x(k);",
        "$(k) = ELEMENT - x(k);",
    )

    # The host must not plan by these bounds' exact values, since a kernel's arithmetic wraps.
    RANGES = ("l", "l", "l", "1:l", "mod(seed * 6364136223846793005, l)", "min(seed * 4, l)")

    def code(self):
        self.inputs["seed"] = ("int64", np.int64(self.pick([0, 9, 12346, 2**62 + 5, 2**63 - 1])))
        self.sizes["q"] = self.pick([0, 3, self.sizes["l"] * 2 // 3, self.sizes["l"] + 1])
        self.array("w", "float32", "q", -3, 4)
        self.array("v", "float32", "n", -3, 4)
        self.array("at", "int32", "l", -1, self.sizes["q"] + 1)
        loops = [self.loop() for _ in range(self.pick([1, 1, 2]))]
        return f"bool ok = true; int64 far = at(0) * 10000000000; {' '.join(loops)} s += ok;"

    def loop(self):
        test, element = self.pick(self.ELEMENTS)
        body = self.pick(self.BODIES).replace("USE", self.pick(self.USES))
        body = body.replace("TEST", test).replace("ELEMENT", element)
        return f"for (k in {self.pick(self.RANGES)}) {{ {body} }}"
