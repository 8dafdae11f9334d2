"""The templates of programs.py, each in the language and in Python, and what the latter needs.

| Field              | Stands for                                                              |
|--------------------|-------------------------------------------------------------------------|
| `M`, `V`, `S`      | A variable: a matrix [n,m], a vector [m] or a scalar. `M1` is another.  |
| `m`, `v`, `s`, `e` | An expression: of those shapes, or an element in terms of `i` and `j`   |
| `test`, `k`        | A condition; and an integer from 0 to m                                 |
| `body`, `loop`     | Statements; in the latter, they may jump                                |
| `op`, `c`, `d`     | An assignment's operator; a constant; and an offset                     |
| `u`                | A number that makes a name unique                                       |
"""

import itertools
import textwrap

import numpy as np

MODES = {"wrap": "@wrap", "edge": "@nearest", "constant": "@constant(2)", "symmetric": "@reflect"}


class Model:
    """Runs a program's Python, which passes every value that may grow through `see` or `spend`."""

    def __init__(self, modes, at, steps):
        self.modes, self.at, self.steps = modes, at, steps
        self.peak = self.spent = 0.0

    def see(self, value):
        self.peak = max(self.peak, np.abs(np.asarray(value, float)).max(initial=0))
        return value

    def spend(self, terms):
        """For terms that are added in any order."""
        self.spent += np.abs(np.asarray(terms, float)).sum()
        return terms

    def bound(self):
        return 16 * (self.peak + self.spent + 8)

    def shifted(self, name, array, down, across):
        mode = self.modes[name]
        padded = np.pad(array, 3, mode, **({"constant_values": 2} if mode == "constant" else {}))
        return padded[3 + down :, 3 + across :][: array.shape[0], : array.shape[1]]

    def run(self, python, x):
        (n, m), y = x.shape, np.zeros_like(x)
        names = {"np": np, "x": x, "y": y, "n": n, "m": m, "at": self.at, "steps": self.steps}
        names |= {"i": np.arange(n)[:, None], "j": np.arange(m), "count": itertools.count}
        names |= {"see": self.see, "spend": self.spend, "shifted": self.shifted}
        exec(f"def program(y):\n{textwrap.indent(python, '    ')}\nprogram(y)", names)
        return y


def operators(kind):
    a, b = f"{{{kind}1}}", f"{{{kind}2}}"
    return [
        (f"({a} + {b})", f"see({a} + {b})"),
        (f"({a} - {b})", f"see({a} - {b})"),
        (f"mod({a} * {b}, 7)", f"(see({a} * {b}) % 7)"),
        (f"max({a}, {b})", f"np.maximum({a}, {b})"),
        (f"({a} > 0 ? {b} : -{b})", f"np.where({a} > 0, {b}, -{b})"),
        (f"squash({a})", f"({a} % 11 - 5)"),
    ]


# For each kind: those with no operand, and the others.
EXPRESSIONS = {
    "m": (
        [("{M}", "{M}"), ("{M}", "{M}"), ("x", "x"), ("{M}(n-1:-1:-1)", "{M}[::-1]")],
        [
            *operators("m"),
            ("({m} + {v})", "see({m} + {v})"),
            ("({s} - {m})", "see({s} - {m})"),
            ("outer({M}(:, 0), {v})", "see(np.outer({M}[:, 0], {v}))"),
            ("blur({m})", "see({m} + np.roll({m}, 1, 1) - np.roll({m}, -1, 0))"),
            (
                "(transpose(blur(transpose({M}))) + edge({M}, {M}))",
                "see(see({M} + np.roll({M}, 1, 0) - np.roll({M}, -1, 1))"
                " + np.outer({M}[:, -1], np.arange({M}.shape[1]) == 0))",
            ),
            ("lower({m})", "np.tril({m})"),
            ("x({d}:n+{d}, {d1}:m+{d1})", "shifted('x', x, {d}, {d1})"),
            ("A({d}:n+{d}, :)", "shifted('A', A, {d}, 0)"),
        ],
    ),
    "v": (
        [("{V}", "{V}"), ("{V}", "{V}"), ("x(0)", "x[0]"), ("{M}(n - 1)", "{M}[-1]")],
        [
            *operators("v"),
            ("({v} + {s})", "see({v} + {s})"),
            ("{V}(m-1:-1:-1)", "{V}[::-1]"),
            ("matmul(x(:, 0), {m})", "spend(x[:, :1] * {m}).sum(0)"),
        ],
    ),
    "s": (
        [("{S}", "{S}"), ("T({c})", "np.int64({c})"), ("{M}(n - 1, m / 2)", "{M}[-1, m // 2]")],
        [
            *operators("s")[:3],
            ("squash(sum({m}))", "(spend({m}).sum() % 11 - 5)"),
            ("max({m})", "np.max({m})"),
            ("min({v})", "np.min({v})"),
            ("sum({V}(0:{k}))", "spend({V}[:{k}]).sum()"),
            ("squash(dot({v1}, {v2}))", "(spend({v1} * {v2}).sum() % 11 - 5)"),
            ("T(argmax({v}))", "see(np.argmax({v}))"),
        ],
    ),
    # An element never reads a matrix that a nest may be writing.
    "e": (
        [
            ("x(i, j)", "x"),
            ("x(i + {d}, j + {d1})", "shifted('x', x, {d}, {d1})"),
            ("x(i, at(j))", "x[:, at]"),
            ("T(i - j)", "see(i - j)"),
        ],
        [
            *operators("e"),
            ("sum(x(i, 0:j))", "(spend(x).cumsum(1) - x)"),
            ("turned({e1}, {e2}).z", "see({e1} * 2 - {e2})"),
        ],
    ),
    "test": (
        [("{S} > 0", "{S} > 0"), ("steps > 1", "steps > 1"), ("m > 4", "m > 4")],
        [
            ("mod({s}, 2) == 0", "{s} % 2 == 0"),
            ("any({v} > 3)", "({v} > 3).any()"),
            ("all({m} < 4 || x == 0)", "(({m} < 4) | (x == 0)).all()"),
        ],
    ),
    "k": (
        [
            ("m / 2", "m // 2"),
            ("min(steps, m)", "min(steps, m)"),
            ("at(0)", "at[0]"),
            ("mod(int64({S}), m + 1)", "{S} % (m + 1)"),
        ],
        [],
    ),
}

ZEROS = "np.zeros((n, m), int)"
DECLARATIONS = [
    [
        ("T[n,m] A @mode_A;", f"A = {ZEROS}"),
        ("T[n,m] A = x @mode_A;", "A = x.copy()"),
        ("T[n,m] A = 2 - x @mode_A;", "A = 2 - x"),
    ],
    [("T[n,m] B @mode_B;", f"B = {ZEROS}"), ("T[n,m] B = x * x @mode_B;", "B = x * x")],
    [("T[m] U, V = x(n - 1);", "U, V = np.zeros(m, int), x[-1].copy()")],
    [("T p = {c}, q = x(0, 0);", "p, q = np.int64({c}), x[0, 0]")],
]

WHOLE = f"({{e}} + {ZEROS})"
STATEMENTS = [
    # Array values.
    ("{M} {op} {m};", "{M}[...] {op} {m}.copy(); see({M})"),
    ("{M} = {m};", "{M}[...] = {m}.copy()"),
    ("{V} {op} {v};", "{V}[...] {op} {v}.copy(); see({V})"),
    ("{S} = {s};", "{S} = {s}"),
    ("{M}(n / 2) {op} {v};", "{M}[n // 2] {op} {v}.copy(); see({M})"),
    ("{M}(:, 0:m:2) = {s};", "{M}[:, ::2] = {s}"),
    ("{M}(1:n) = {M}(0:n-1);", "{M}[1:] = {M}[:-1].copy()"),
    ("{V}(0:m-1) {op} {V}(1:m);", "{V}[:-1] {op} {V}[1:].copy(); see({V})"),
    ("{M} -= {M}(0);", "{M}[...] = see({M} - {M}[0])"),
    ("{V}(0:{k}) += {c};", "{V}[:{k}] += {c}; see({V})"),
    (
        "{{ auto head = {V}(0:{k}); {V} = 1; {S} = sum(head) + head.size; }}",
        "head = {V}[:{k}].copy(); {V}[...] = 1; {S} = see(spend(head).sum() + head.size)",
    ),
    ("{M}(0, 0) {op} {s};", "value = {s}; {M}[0, 0] {op} value; see({M})"),
    ("swap({M1}, {M2});", "{M1}[...], {M2}[...] = {M2}.copy(), {M1}.copy()"),
    ("swap(A, B);", "A[...], B[...] = B.copy(), A.copy()"),
    ("swap(U, V);", "U[...], V[...] = V.copy(), U.copy()"),
    ("swap({M}(0), {M}(n - 1));", "{M}[[0, -1]] = {M}[[-1, 0]]"),
    ("swap({S}, {V}(0));", "{S}, {V}[0] = {V}[0], {S}"),
    # Nests.
    ("for [i in n, j in m] {M}(i, j) {op} {e} + {S};", "{M}[...] {op} {e} + {S}; see({M})"),
    ("for (i in n) for (j in m) {M}(i, j) {op} {e};", "{M}[...] {op} {e}; see({M})"),
    ("for [j in m] for (i in n) {M}(i, j) {op} {V}(j);", "{M}[...] {op} {V}; see({M})"),
    (
        "for [i in n, j in m] A(i, j) = B(i + {d}, j + {d1}) - {M2}(i, j);",
        "A[...] = see(shifted('B', B, {d}, {d1}) - {M2})",
    ),
    (
        "for [i in n, j in min(i + 1, m)] {M}(i, j) = {e};",
        "{M}[...] = np.where(j <= i, {e}, {M})",
    ),
    ("for [j in m, i in j:n] {M}(i, j) += {e};", "{M}[...] += (j <= i) * {e}; see({M})"),
    ("for [i in n, j in min({k}, m)] {M}(i, j) = {e};", "{M}[...] = np.where(j < {k}, {e}, {M})"),
    ("for [j in {k}:m:3] {V}(j) -= {S};", "{V}[{k}::3] -= {S}; see({V})"),
    (
        "for [i in n, j in m] {{ if (x(i, j) < 0) continue; {M}(i, j) = {e}; }}",
        "{M}[...] = np.where(x < 0, {M}, {e})",
    ),
    (
        "for [i in 1:n, j in m] {M}(i, j) += {M}(i - 1, j);",
        "{M}[...] = spend({M}).cumsum(0)",
    ),
    (
        "for [serial i in 1:n, j in m] {M}(i, j) = {M}(i - 1, at(j));",
        "for row in range(1, n): {M}[row] = {M}[row - 1, at]",
    ),
    ("for (j in 1:m) {V}(j) += {V}(j - 1);", "{V}[...] = spend({V}).cumsum()"),
    (
        "for [i in n] {{ auto row = {M}(i); for [j in m] {M}(i, j) = row(at(j)) - max(row); }}",
        "{M}[...] = see({M}[:, at] - {M}.max(1, keepdims=True))",
    ),
    (
        "for [i in n] {{ T first = {M}(i, 0); for [j in m] {M}(i, j) -= first; }}",
        "{M}[...] = see({M} - {M}[:, :1])",
    ),
    # A lone write between nests that could be fused.
    (
        "{M1} += {M2}; {M2}(n - 1, 0) {op} T({c}); {M3} -= x;",
        "{M1} += {M2}; {M2}[-1, 0] {op} {c}; {M3} -= x; see({M1}); see({M2}); see({M3})",
    ),
    (
        "{M1} = {M2}; {M2}(0, 0) = {S}; {M3} += {M1};",
        "{M1}[...] = {M2}; {M2}[0, 0] = {S}; {M3} += {M1}; see({M3})",
    ),
    # Accumulations.
    ("for [i in n, j in m] {S} += {e};", f"{{S}} = see({{S}} + spend({WHOLE}).sum())"),
    ("for (j in m) {S} -= {V}(j);", "{S} = see({S} - spend({V}).sum())"),
    ("for [j in m] {S} = max({S}, {V}(j));", "{S} = max({S}, {V}.max())"),
    ("for [i in n, j in m] {V}(j) += {M}(i, j);", "{V} += spend({M}).sum(0); see({V})"),
    ("for [i in n, j in m] {M}(i, 0) += {e};", f"{{M}}[:, 0] += spend({WHOLE}).sum(1); see({{M}})"),
    ("for [i in n] {V} -= {M}(i);", "{V} -= spend({M}).sum(0); see({V})"),
    ("for [j in m] {V1}(at(j)) += {V2}(j);", "np.add.at({V1}, at, spend({V2})); see({V1})"),
    (
        "for [j in m] if (m > 3) {M}(0, m - 4) += {V}(j);",
        "if m > 3: {M}[0, m - 4] += spend({V}).sum(); see({M})",
    ),
    (
        "{{ int32 used = 0; T[m] kept;\n"
        "  for [j in m] if ({V}(j) > 0) kept(atomicAdd(used, 1)) = {V}(j);\n"
        "  {S} = sum(kept) + used; }}",
        "{S} = see(spend({V}[{V} > 0]).sum() + ({V} > 0).sum())",
    ),
    (
        "{{ T[n,m] part; part(0:n:2) = {V}; {M} += part; }}",
        "{M}[::2] += {V}; see({M})",
    ),
    # Neighbours that may be fused, and locals that one nest uses.
    (
        "for [j in 1:m] {V1}(j) {op} {c}; {V2}(0:m-1) += {V1}(1:m);",
        "{V1}[1:] {op} {c}; {V2}[:-1] += see({V1})[1:]; see({V2})",
    ),
    (
        "for [j in 1:m] {V1}(j) += {c}; {V2}(0:m-1) -= {c};",
        "{V1}[1:] += {c}; {V2}[:-1] -= {c}; see({V1}); see({V2})",
    ),
    (
        "{V1} += {c}; for [j in m] {V2}(j) = {V1}(m - 1 - j);",
        "{V1} += {c}; {V2}[...] = see({V1})[::-1]",
    ),
    (
        "{V1} += {c}; {S} = {V1}(0); {V2} -= {S};",
        "{V1} += {c}; {S} = see({V1})[0]; {V2} -= {S}; see({V2})",
    ),
    (
        "{{ auto t = {M} + {c}; {M} = t - x; {S} = sum(t); }}",
        "t = see({M} + {c}); {M}[...] = see(t - x); {S} = see(spend(t).sum())",
    ),
    (
        "{{ T[m] old; for (r in steps)\n"
        "  for [j in m] {{ T v = {V}(j); {V}(j) = old(j); old(j) = v; }} }}",
        "if steps % 2: {V}[...] = 0",
    ),
    # Calls.
    ("lift({M}, {s});", "{M}[...] = see({M} + {s})"),
    (
        "({V}, {S}) = totals({m});",
        "given = {m}; {V}[...], {S} = spend(given).sum(0), min(given.min(), 9)",
    ),
    ("{M} = lower({M2});", "{M}[...] = np.tril({M2})"),
]

FAILURES = [
    ("{S} = {V}({k} + 1);", "{S} = {V}[{k} + 1]"),
    ("for [j in m] {V1}(j) = {V2}(at(j) + 1);", "{V1}[...] = {V2}[at + 1]"),
    ("assert({test});", "assert {test}"),
    (
        "{{ int64 k = 0; while ({V}(k) != 1) k++; {S} = k; }}",
        "{S} = np.int64(next(k for k in count() if {V}[k] == 1))",
    ),
    (
        "for (int64 k = 0; {V1}(k) != 1; k++) {V2} += 1;",
        "{V2} += next(k for k in count() if {V1}[k] == 1); see({V2})",
    ),
]

JUMPS = [
    ("if ({test}) break;", "if {test}: break"),
    ("if ({test}) continue;", "if {test}: continue"),
    ("if ({test}) return;", "if {test}: return"),
]

BLOCKS = [
    ("for (t{u} in steps) {{\n{loop}\n}}", "for t{u} in range(steps):\n{loop}"),
    (
        "for (t{u} in 1:min(m, 4)) {{\n    {V}(t{u}:m) += t{u};\n{loop}\n}}",
        "for t{u} in range(1, min(m, 4)):\n    {V}[t{u}:] += t{u}; see({V})\n{loop}",
    ),
    (
        "for (t{u} in min({k}, 3)) {{\n{loop}\n    swap({M1}, {M2});\n}}",
        "for t{u} in range(min({k}, 3)):\n{loop}\n"
        "    {M1}[...], {M2}[...] = {M2}.copy(), {M1}.copy()",
    ),
    (
        "for (int32 w{u} = 1; w{u} < m; w{u} *= 3) {{\n"
        "    for [j in w{u}:m] {V1}(j) -= {V2}(j - w{u});\n    swap(U, V);\n{loop}\n}}",
        "for w{u} in [w for w in (1, 3, 9, 27) if w < m]:\n"
        "    {V1}[w{u}:] -= {V2}[:-w{u}]; U[...], V[...] = see(V.copy()), see(U.copy())\n{loop}",
    ),
    (
        "int32 c{u} = 0;\nwhile (c{u}++ < 3 && ({test})) {{\n{loop}\n}}\n{S} += c{u};",
        "c{u} = 0\nwhile (c{u} := c{u} + 1) <= 3 and ({test}):\n{loop}\n{S} = see({S} + c{u})",
    ),
    ("if ({test}) {{\n{body}\n}}", "if {test}:\n{body}"),
    ("if ({test}) {{\n{body1}\n}} else {{\n{body2}\n}}", "if {test}:\n{body1}\nelse:\n{body2}"),
]

INPUTS = "x @mode_x, int32[m] at, int64 steps"
SOURCES = {
    "ending": (
        "y += 2 * A - B + U - 2 * V + p - 3 * q;",
        "y += see(2 * A - B + U - 2 * V + p - 3 * q)",
    ),
    "whole": f"kernel program (T[n,m] y) << [] << (T[n,m] {INPUTS}):\nBODY\n",
    "batch": f"kernel program (T[b,n,m] y = 0) << [s in b] << (T[b,n,m] {INPUTS}):\nBODY\n",
    "batch nest": (
        f"kernel program (T[b,n,m] y = 0) << [] << (T[b,n,m] {INPUTS}):\n"
        "for [s in b] {\nBODY\n}\n"
    ),
    "called": (
        f"kernel one (T[n,m] y) << [] << (T[n,m] {INPUTS}):\nBODY\n"
        "kernel program (T[b,n,m] y) << [s in b] << (T[b,n,m] x, int32[m] at, int64 steps):\n"
        "    y(s) = one(x(s), at, steps);\n"
    ),
    "callees": {
        "squash": "func T squash(T v) { return mod(v, 11) - 5; }",
        "turned": "func T[3] turned(T a, T b) { T[3] v = {a, b, 0}; return cross(v, {1, 2, 3}); }",
        "blur": (
            "kernel blur (T[n,m] y) << [i in n, j in m] << (T[n,m] x @wrap):\n"
            "    y(i, j) = x(i, j) + x(i, j - 1) - x(i + 1, j);"
        ),
        "edge": (
            "kernel edge (T[n,m] y) << [i in n, j in m] << (T[n,m] a @wrap, T[n,m] b @constant(0)):"
            "\n    y(i, j) = a(i, j - 1) - b(i, j - 1);"
        ),
        "lower": (
            "kernel lower (T[n,m] y) << [i in n, j in min(i + 1, m)] << (T[n,m] x):\n"
            "    y(i, j) = x(i, j);"
        ),
        "lift": "kernel lift (T[...] a) << [...] << (T[...] a, T by): a(...) += by;",
        "totals": (
            "kernel totals (T[m] sums = 0, T least = 9) << [i in n, j in m] << (T[n,m] x):\n"
            "    sums(j) += x(i, j);\n    least = min(least, x(i, j));"
        ),
    },
}
