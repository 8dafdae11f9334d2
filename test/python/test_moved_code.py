"""Plans that move, repeat or speculate code still do what the source says, as `interp` runs it."""

from typing import NamedTuple

import numpy as np
import pytest

from ndkernel import BoundsError, nd_kernel


class Case(NamedTuple):
    source: str
    inputs: list
    tuning: str = ""


def whole(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).integers(0, 5, shape).astype(dtype)


ROWS = "<< [i in n] << (float32[n,m] x"
PRODUCT = "(float32[n,m] y) << [i in n, j in m] << (float32[n,p] a, float32[p,m] b"
WALK = "for (j in m) { s = fmod(s * s + x(i, j), 7); y(i, j) = s; }"
BOUND_IN_LOCAL = """int64[n] k, int64 end):
    int64[4] start; for (a in 4) start(a) = end - a - k(i);
    float32 s = 0; for (a in start(k(i) & 3):end) s = fmod(s * s + 1, 5);"""
# With 63 items, a block has threads that run masked copies of the last.
ODD_ROWS = [whole(63, 200), whole(63, dtype=np.int64)]

AGREEING = {
    "a row that wraps round": Case(
        f"(float32[n,q] y @wrap) {ROWS}, float32[n,q] y): for (j in m) y(i, j) += x(i, j);",
        [whole(64, 203), whole(64, 40)],
    ),
    "a nest that has several items only because its bound wraps": Case(
        "(int64 y = 0) << [] << (int32[n] x, int64 a):"
        " for [t in mod(a * 6364136223846793005, 3) * 40000 + 1] y += x(t);",
        [whole(90000, dtype=np.int32), 2],
    ),
    "a callee's serial axis, when a size is an expression": Case(
        """kernel paint (int32[(n+1)*m] y = 0) << [i in n, j in m] << (int64 n, int64 m):
            y(i * m + j) = 10 + i; y((i + 1) * m + j) = -i;
        kernel main (int32[(n+1)*(w+1)] y) << [] << (int64 n, int64 w): y = paint(n, w + 1);""",
        [40, 9],
        "backwards=1",
    ),
    **{
        f"a serial axis of a generic callee's {place}, in a slice": Case(
            f"""kernel run <T> (T[n,m] y) << [{axes}] << (T[n,m] y): {nest} y(i, j) += y(i - 1, j);
            kernel main (float32[n,m] y) << [] << (float32[n,m] y, int64 s): run(y(0:n:s, :));""",
            [whole(40, 9), 2],
            "backwards=1",
        )
        for place, axes, nest in (
            ("signature", "i in 1:n, j in m", ""),
            ("nest", "", "for [i in 1:n, j in m]"),
        )
    },
    "a callee's serial axis, when a static value is not constant": Case(
        """kernel run (float32[n,m] y) << [i in 1:n/k, j in m] << (float32[n,m] y, int64 k)
            @static(k): y(i * k, j) += y(i * k - k, j);
        kernel main (float32[n,m] y) << [] << (float32[n,m] y, int64 k): run(y, k);""",
        [whole(40, 9), 2],
        "backwards=1",
    ),
    "a serial axis of a callee with leading dims, in a slice": Case(
        """kernel run (float32[...,n,m] y) << [..., i in 1:n, j in m] << (float32[...,n,m] y):
            y(..., i, j) += y(..., i - 1, j);
        kernel main (float32[b,n,m] y) << [] << (float32[b,n,m] y, int64 s):
            run(y(:, 0:n:s, :));""",
        [whole(3, 40, 9), 2],
        "backwards=1",
    ),
    "a callee's `||` over a slice": Case(
        """kernel some (bool y = false) << [i in n] << (float32[n] x): y = y || x(i) > 3;
        kernel main (bool y) << [] << (float32[n] x): y = some(x(1:n));""",
        [whole(400)],
    ),
    **{
        f"a sum whose work overflows, over {name} in a {variant} variant": Case(
            "(int64[n] y, float64 t = 3) << [] << (int32[n] x): for (i in n) {"
            f" int64 v = 0; int32 c = 0; {loops} y(i) = v; t += 1; }}",
            [whole(1499, dtype=np.int32)],
            tuning,
        )
        for name, loops in (
            ("a constant", f"for (k in {2**62}) {{ v = 3 * v + k; if (++c == 4) break; }}"),
            ("sizes", "for (k in n * n * n * n * n) { v = 3 * v + k; if (++c == 4) break; }"),
        )
        for variant, tuning in (("tuned", ""), ("general", "general=1"))
    },
    "a row whose end goes to its first element": Case(
        f"(float32[n,m] y) {ROWS}, float32[n,m] y): for (j in m) y(i, j < 50 ? j : 0) += x(i, j);",
        [whole(64, 200), whole(64, 200)],
    ),
    **{
        f"a load after a break, of {length}": Case(
            f"(float32[n] y) {ROWS}, float32[q] w): float32 s = 0;"
            " for (j in m) { if (j >= q) break; s = fmod(s * s + x(i, j) + w(j), 7); } y(i) = s;",
            [whole(40, 200), whole(length)],
        )
        for length in (0, 3, 101)
    },
    "a filter that breaks at the start of its input": Case(
        "(float32[n] y) << [i in n] << (float32[n] x, float32[q] w): float32 s = 0;"
        " for (k in q) { if (k > i) break; s += x(i - k) * w(k); } y(i) = s;",
        [whole(600), whole(200)],
    ),
    "a load that a flag guards": Case(
        "(bool[n] y) << [i in n] << (int64[n,m] p, float32[q] x): bool ok = true; for (j in m) {"
        " int64 k = p(i, j); ok = ok && k >= 0 && k < q; ok = ok && x(k) > 0; } y(i) = ok;",
        [whole(20, 100, dtype=np.int64) * 10**10, whole(7) + 1],
    ),
    "a bound in a local, before a shared sum": Case(
        f"(float32[n] y) {ROWS}, {BOUND_IN_LOCAL} for (j in m) s += x(i, j); y(i) = s;",
        [*ODD_ROWS, 10**12],
    ),
    "a bound in a local, before a walk": Case(
        f"(float32[n,m] y) {ROWS}, {BOUND_IN_LOCAL} {WALK}", [*ODD_ROWS, 10**12]
    ),
    "a bound that the item overwrites": Case(
        f"(float32[n,m] y, int64[n] k) {ROWS}, int64[n] k): float32 s = 0;"
        f" for (a in k(i)) s = fmod(s * s + 1, 5); k(i) = 1000000000000; {WALK}",
        ODD_ROWS,
    ),
    "an unchecked index that the item overwrites": Case(
        f"(float32[n,m] y, int64[n] k) {ROWS}, int64[n] k) @unchecked:"
        f" float32 s = x(i, k(i)); k(i) = 1000000000000; {WALK}",
        ODD_ROWS,
    ),
    "a read before the only update of its element": Case(
        "(float32[n] y = 0, float32[m] w = 0, float32 z = 0) << [i in n, j in m] <<"
        " (float32[n,m] x):"
        " if (j > 0 || i == 0) { if (j == 0) z = w(j); y(i) += x(i, j); w(j) += x(i, j); }",
        [whole(40, 50) + 20],
    ),
    "a product that only its start keeps finite": Case(
        f"{PRODUCT}): float32 s = exp2(-100);"
        " if (j <= i) for (k in p) s *= a(i, k) + b(k, j); y(i, j) = s;",
        [np.full((128, 32), 32, np.float32), np.full((32, 128), 32, np.float32)],
    ),
    "a local of zeros in a time loop": Case(
        """(float32[n] u) << [] << (float32[n] u @nearest, int64 steps):
            float32[n] v;
            for (t in steps) {
                float32[3] w;
                for [i in n] v(i) = u(i - 1) + u(i + 1);
                float32 c = w(t % 3);
                for [i in n] u(i) = v(i) + c;
            }""",
        [whole(4000), 5],
        "time_tiles=1",
    ),
    "a local of zeros in one of two sums": Case(
        """(float32[n] y, float32[n] z) << [] << (float32[n,n] a, float32[n] x):
            for [i in n] {
                float32[n] w; float32 s = 0;
                for (j in n) s += a(i, j) * (x(j) + w(j));
                y(i) = s;
            }
            for [j in n] { float32 s = 0; for (i in n) s += a(i, j) * x(i); z(j) = s; }""",
        [whole(40, 40), whole(40)],
        "one_pass=1",
    ),
    "a local of zeros in a loop that all items share": Case(
        "(float32[n] y) << [i in n] << (float32[n] x, float32[m] w):"
        " float32[8] z; float32 s = 0; for (j in m) s += w(j) + z(j % 8); y(i) = x(i) + s;",
        [whole(3000), whole(300)],
    ),
    "an index that is mended in a branch with a search": Case(
        """(float32[m] y, int64[q] z) << [i in q] <<
            (int64[q] at, int64[r] step, float32[5] w, float32[q,m] a):
            int64 k = at(i);
            if (k < 0 || k >= 5) { for (c in r) { if (step(c) == 0) break; z(i) = c; } k = 0; }
            float32 v = w(k);
            for (j in m) { v = max(v - 1, a(i, j)); y(j) += v; }""",
        [np.full(67, -(10**10)), np.int64([1, 1, 0]), whole(5), whole(67, 64)],
    ),
    "neighbours at an edge, in rows that coincide": Case(
        "(float32[n] y) << [i in n] << (float32[r,m] x @nearest, int64[n] k):"
        " y(i) = x(0, 2 * i) + x(k(i), 2 * i + 1);",
        [np.broadcast_to(whole(4096), (5, 4096)), whole(2048, dtype=np.int64)],
    ),
    "neighbours whose indices cancel": Case(
        "(float32[n] y) << [i in n] << (float32[r,4] x, int64[n] k) @unchecked:"
        " float32 a = x(i, 1); int64 c = k(i); y(i) = a + x(i + c, -4 * c);",
        [whole(2048, 4), np.zeros(2048, np.int64)],
    ),
    "an inner loop whose bounds differ by more than an int64": Case(
        """(bfloat16 top = -inf, int64[n] y = 0) << [i in 0:n:2] << (int8[n] x, int64 a, int64 b):
            atomicMax(top, 1.0f);
            int64 v = 0; int32 c = 0;
            for (k in a:b) { v = 3 * v + k + 1; if (++c == 4) break; }
            y(i) = v;""",
        [whole(2049, dtype=np.int8), 2**63 - 3, 1 - 2**63],
        "lanes=32",
    ),
    "a solve whose first sum has no element": Case(
        """(int32[n] x, int32[n] y = 0) << [] << (int32[n,n] a, int32[n] b):
            for (i in n) {
                for (k in i) y(i - 1) += a(i, k) * x(k);
                x(i) = b(i) - (i > 0 ? y(i - 1) : 0);
            }""",
        [whole(40, 40, dtype=np.int32), whole(40, dtype=np.int32)],
        "solve_length=4",
    ),
}


def then_a_search(code, funcs=""):
    """The last nest's index is proved in range by a search that a failure in `code` skips."""
    source = f"""{funcs}
        (float32[20] z = 0, float32 o = 0) << [] << (float32[20] x, int32[20] k, int64 s):
        for (t in s) {{
            {code}
            int64 c = 0; for (j in 3) if (x(j) > x(c)) c = j;
            for [i in 20] z(i) += x(c);
        }}"""
    return Case(source, [whole(20) + 1, whole(20, dtype=np.int32) + 2, 3])


FAILING = {
    "a check before an empty inner loop": Case(
        f"{PRODUCT}, int64[p] at, float32[r] z): float32 s = 0; for (k in p) {{"
        " float32 w = a(i, at(k)); for (q in r) s += w * b(k, j) * z(q); } y(i, j) = s;",
        [whole(128, 32), whole(32, 128), np.full(32, 99), whole(0)],
        "products=1,ahead=1",
    ),
    "a walk in a nest that fills a local": Case(
        """(float32[b,n] y) << [s in b] << (int64[m] next, float32[b,n] x):
            float32[n] t;
            for [i in n] { int64 k = 0; while (k != 7) k = next(k); t(i) = x(s, i) + k; }
            for [i in n] y(s, i) = t(n - 1 - i);""",
        [np.int64([1, 2, 99]), whole(40, 64)],
        "item_threads=64",
    ),
    "a check in a loop around a nest": then_a_search(
        "if (x(0) > 0) for (q in k(0)) { for [i in 2] z(i) += x(k(i) * 100); }"
    ),
    "an assertion in an operator": then_a_search(
        "int64 p = 0; while (p < k(0)) { for [i in 2] o = f(o, x(i)); p = p * 2 + k(1); }",
        "func float32 f(float32 a, float32 b) @reduction(0) { assert(b <= 0); return a + b; }",
    ),
}
COMPILED = ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)]


def results(case, device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", case.tuning)
    inputs = [
        value.copy() if np.ndim(value) and value.flags.writeable else value for value in case.inputs
    ]
    outputs = nd_kernel(case.source, name="main" if "kernel main" in case.source else None)(
        *inputs, device=device
    )
    return outputs if isinstance(outputs, tuple) else (outputs,)


@pytest.mark.filterwarnings("ignore::ndkernel.CompileWarning")
@pytest.mark.parametrize("name", AGREEING)
@pytest.mark.parametrize("device", COMPILED)
def test_the_values_are_those_of_the_source(device, name, monkeypatch):
    expected = results(AGREEING[name], "interp", monkeypatch)
    for got, wanted in zip(results(AGREEING[name], device, monkeypatch), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("name", FAILING)
@pytest.mark.parametrize("device", ["interp", *COMPILED])
def test_a_failure_is_reported(device, name, monkeypatch):
    with pytest.raises(BoundsError):
        results(FAILING[name], device, monkeypatch)
