"""The order and the types in which array values, lists and arguments are evaluated."""

import numpy as np
import pytest

from ndkernel import ArgumentError, nd_kernel

NEGATE = "func float32 negate(float32[n] &a) { a = -a; return 7; }\n"
ON_A_COPY = NEGATE + "kernel main (float32[n] y) << [] << (float32[n] x): auto a = x; "
FOR_EACH_ROW = "\nkernel main ({0}[m,n] y) << [] << ({1}[m,n] x): for [r in m] y(r) = k(x(r));"
HASH = "mod(a * 6364136223846793005, 7)"  # 5 at 12346, but 4 if the product did not wrap.
COUNTING = "kernel main (int32[n] y = 0) << [] << (int32[n] x, int64 a): "
ONES = np.ones(1100, np.int32)


def wrapped(value):
    return (value + 2**63) % 2**64 - 2**63


# The source, its inputs and its results.
CASES = {
    "a condition before an arm": (
        ON_A_COPY + "y = a > 0 ? negate(a) : 0;",
        [np.float32([1, -2])],
        [7, 0],
    ),
    "the first arm before the second": (
        ON_A_COPY + "y = x > 0 ? a : negate(a);",
        [np.float32([1, -2])],
        [1, 7],
    ),
    "the left of && before the right": (
        ON_A_COPY + "y = a > 0 && negate(a) > 0;",
        [np.float32([1, -2])],
        [1, 0],
    ),
    "a kernel's arguments in order": (
        "kernel k (float32[n] y) << [] << (float32[n] u, float32 s): y = u + s;\n"
        f"{ON_A_COPY} y = k(a, negate(a));",
        [np.float32([1, 2])],
        [8, 9],
    ),
    "a mapped func's arguments in order": (
        "func float32 g(float32 v, float32[m] r) { return v + r(0); }\n"
        "kernel main (float32[n] y) << [] << (float32[2,n] x): int k = 0; y = g(x(k++), x(k));",
        [np.float32([[1, 2], [10, 20]])],
        [11, 12],
    ),
    "a result in place, before an element of it is assigned": (
        "kernel k (float32 s, float32[n] u) << [] << (float32[n] u): s = 99; u += 1;\n"
        "kernel main (float32[n] u, float32[n] v) << [] << (float32[n] u): (u(0), v) = k(u);",
        [np.float32([1, 2])],
        [[99, 3], [2, 3]],
    ),
    "a constant mode's value as it was": (
        "func float32 g(float32[n] a) {"
        " float32 s = 1; float32[n] t = a @constant(s); s = 2; return t(-1); }\n"
        "kernel main (float32 y) << [] << (float32[n] x): y = g(x);",
        [np.float32([5, 6])],
        1,
    ),
    "a long window, before its start changes": (
        "kernel main (float32[4] y) << [] << (float32[n] x @wrap, int64 w):"
        " int64 j = 0; y = x(j:j + w) > 1 ? j++ : 5;",
        [np.float32([1, 2]), 4],
        [5, 0, 5, 0],
    ),
    "one array under two modes": (
        "kernel k (float32[n] y) << [i in n] << (float32[n] a @wrap, float32[n] b @constant(0)):"
        " y(i) = 100 * a(i - 1) + b(i - 1);\n"
        "kernel main (float32[n] y) << [] << (float32[n] x): y = k(x, x);",
        [np.float32([1, 2, 3])],
        [300, 101, 202],
    ),
    "a local and its copy under two modes": (
        "kernel main (float32[n] y @constant(7), float32[n] z, float32[n] w) << [] <<"
        " (float32[n] x): float32[n] t @wrap; for [i in n] t(i) = x(i) * 2;"
        " for [i in n] z(i) = t(i - 1); y = t; for [i in n] w(i) = y(i - 1);",
        [np.float32([1, 2, 3])],
        [[2, 4, 6], [6, 2, 4], [7, 2, 4]],
    ),
    "updates at two offsets by the user's operator": (
        "func int32 f(int32 a, int32 b) @reduction(0) { return a + b; }\n"
        "kernel main (int32[n+2] y = 0) << [i in n] << (int32[n] x):"
        " y(i + 1) = f(y(i + 1), x(i)); y(i + 2) = f(y(i + 2), x(i));",
        [np.int32([1, 2, 3])],
        [0, 1, 3, 5, 3],
    ),
    "a row of a slice is no column": (
        "kernel main (float32[n,n] a) << [] << (float32[n,n] a): a[:][0] = a[:, 0] + 10;",
        [np.float32([[1, 2], [3, 4]])],
        [[11, 13], [3, 4]],
    ),
    "a returned list": (
        "func float64[2] g(float32 b) { return {0.1, b}; }\n"
        "kernel main (float64[2] y) << [] << (float32 b): y = g(b);",
        [1],
        [0.1, 1],
    ),
    "a list as an argument": (
        "func int64 g(int64[2] v) { return v(0); }\n"
        "kernel main (int64 y) << [] << (int32 a, uint32 b): y = g({a, b});",
        [-1, 1],
        -1,
    ),
    "a power that overlaps its target": (
        "kernel main (int64[n] y) << [] << (int64[n] y): y(1:n) = pow(y(0:n-1), 35);",
        [np.int64([3, 3, 3])],
        [3, 3**35, 3**35],
    ),
    "a power added to an item's own element": (
        "kernel main (int64[n+1] y = 0) << [i in n] << (int64[n] x): y(i + 1) += pow(x(i), 35);",
        [np.int64([3])],
        [0, 3**35],
    ),
    "the same in a callee": (
        "kernel k (int64[n] y = 0) << [i in n] << (int64[n] x): y(i) += pow(x(i), 35);"
        + FOR_EACH_ROW.format("int64", "int64"),
        [np.int64([[3]])],
        [[3**35]],
    ),
    "a short circuit in a callee": (
        "kernel k (bool[n] ok) << [i in n] << (float32[n] x):"
        " ok(i) = i == 0; ok(i) = ok(i) || x(i - 1) > 0;" + FOR_EACH_ROW.format("bool", "float32"),
        [np.float32([[1, 2], [-1, 2]])],
        [[True, True], [True, False]],
    ),
    "a shared minimum of wider unsigned values": (
        "kernel main (int32 y = 5) << [i in n] << (uint64[n] x): y = min(y, x(i));",
        [np.uint64([2**32 + 1, 3, 2**63])],
        3,
    ),
    "the largest index through a view with a mode": (
        "func float32 g(float32[n] r, uint64 k) { return r(k); }\n"
        "kernel main (float32 y) << [] << (float32[n,m] x @nearest, uint64[1] k):"
        " y = g(x(0), k(0));",
        [np.float32([[1, 2, 3]]), np.uint64([2**64 - 1])],
        3,
    ),
    "steps that wrap": (
        COUNTING + f"for (t in {HASH}) for [i in n] y(i) += x(i);",
        [ONES, 12346],
        5 * ONES,
    ),
    "a strict callee of scalars": (
        """kernel f (float32 y) << [] << (float32 a, float32 c) @strict: y = a * a + c;
        kernel main (float32[n] y) << [i in n] << (float32[n] a, float32[n] c):
            y(i) = f(a(i), c(i));""",
        [np.float32([1 + 2**-12]), np.float32([-1 - 2**-11])],
        [0],
    ),
    "a target that gives a callee the extent of a broadcast": (
        """kernel f (int32[n] y) << [i in n] << (int32[:] a): y(i) = a(i) + i;
        kernel main (int32[3] y) << [] << (int32[m] a): y = f(a);""",
        [np.int32([5])],
        [5, 6, 7],
    ),
    "a target from which a broadcast extent cannot be found": (
        """kernel f (int32[n/2] y = 0) << [i in n] << (int32[:] a): y(0) += a(i);
        kernel main (int32[2] y) << [] << (int32[m] a): y = f(a);""",
        [np.int32([1, 2, 3, 4])],
        [10, 0],
    ),
    "a roll by its stores": (
        """kernel main (int32[n] y @wrap) << [i in n] << (int32[n] x, int64 s): y(i + s) = x(i);""",
        [np.int32([1, 2, 3]), 100],
        [3, 1, 2],
    ),
    "a sum's bound that wraps": (
        COUNTING + f"int32 s = 0; for (i in {HASH}) s += x(i); y = s;",
        [ONES, 12346],
        5 * ONES,
    ),
    "a bound that wraps to a few iterations": (
        COUNTING + "for (i in a * 4) y(i) = x(i);",
        [ONES, 2**62 + 1],
        np.arange(1100) < 4,
    ),
    "a bound that wraps below 0": (
        COUNTING + "for (i in min(a + 1, n)) y(i) = x(i);",
        [ONES, 2**63 - 1],
        0 * ONES,
    ),
    "a bound that wraps with the step": (
        COUNTING + f"for (t in a) {{ y += 1; for (i in {HASH.replace('a', 't')}) y(i) += 1; }}",
        [ONES, 9],
        9 + sum(np.arange(1100) < wrapped(t * 6364136223846793005) % 7 for t in range(9)),
    ),
    "a power of an extent that wraps": (
        COUNTING + "for (i in mod(n * n * n * n * n * n * n, 1000)) y(i) = x(i);",
        [ONES, 0],
        np.arange(1100) < wrapped(1100**7) % 1000,
    ),
    "an offset that wraps": (
        COUNTING + f"for [i in n - 8] y(i + {HASH}) = x(i);",
        [ONES, 12346],
        [0] * 5 + [1] * 1092 + [0] * 3,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_result(name, device):
    source, inputs, expected = CASES[name]
    inputs = [value.copy() if np.ndim(value) else value for value in inputs]
    result = nd_kernel(source, name="main")(*inputs, device=device)
    assert np.asarray(result).tolist() == np.asarray(expected).tolist()


def test_a_callees_dummy_is_not_negative(device):
    source = """kernel f (int64 y) << [] << (float32[n+2] x): y = n;
        kernel main (int64 y) << [] << (float32[m] x): y = f(x);"""
    kernel = nd_kernel(source, name="main").options(device=device)
    assert kernel(np.float32([1, 2])) == 0
    with pytest.raises(ArgumentError, match="too small"):
        kernel(np.float32([1]))


def test_a_callee_of_scalars_leaves_a_product_its_matrix_units(monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "records=1")
    source = """kernel relu (float32 y) << [] << (float32 a): y = max(a, 0);
        kernel main (float32[n,n] y) << [i in n, j in n] << (float32[n,n] a) @fast:
            float32 s = 0; for (k in n) s += a(i, k) * a(k, j); y(i, j) = relu(s);"""
    a = np.zeros((512, 512), np.float32)
    assert "OnMatrixUnits" in nd_kernel(source, name="main").explain(a, device="cuda-sim")


@pytest.mark.parametrize("device", ["cpu", "cuda-sim"])
def test_a_callers_loop_leaves_a_strict_callees_sum_in_order(device):
    source = """kernel add (float32 s) << [] << (float32 s, float32[m] x) @strict:
            for (k in m) s += x(k);
        kernel main (float32 y, float32 z) << [] << (float32[n,m] x): float32 s = 0, t = 0;
            for (r in n) { add(s, x(r)); t = sin(t + x(r, 1)); } y = s; z = t;"""
    x = np.full((100000, 3), 0.1, np.float32)
    assert nd_kernel(source, name="main")(x, device=device)[0] == np.cumsum(x)[-1]
