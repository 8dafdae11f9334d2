"""Each kind of CPU plan is chosen where it should be, and gives the reference's values."""

import os

import numpy as np
import pytest

from ndkernel import BoundsError, nd_kernel

MATRIX = "<< [i in n, j in m] << (float32[n,m] x"
PRODUCT = "<< [i in n, j in m] << (float32[n,p] a, float32[p,m] b):"

# The source, the shapes of the inputs, and the start of a remark.
CASES = {
    "product": (
        f"(float32[n,m] c = 0) {PRODUCT} for (k in p) c(i,j) += a(i,k) * b(k,j);",
        [(41, 270), (270, 67)],
        "- Panel",
    ),
    "product of many rows": (
        f"(float32[n,m] c) {PRODUCT} float32 r = a(i,0), s = 1;"
        " for (k in 1:p) { r = r / 2 + a(i,k) * b(k,j); s = max(s, r); } c(i,j) = r + s;",
        [(403, 70), (70, 9)],
        "JammedRows(i,",
    ),
    "transpose": (
        f"(float32[m,n] y) {MATRIX}): y(j,i) = x(i,j) + i;",
        [(131, 197)],
        "- Panel",
    ),
    "permutation": (
        "(float32[r,q,p] y) << [i in p, j in q, k in r] << (float32[p,q,r] x @wrap):"
        " y(k,j,i) = x(i+1,j,k-1);",
        [(67, 5, 70)],
        "TaskTile",
    ),
    "walk down columns": (
        "(float32[m] y) << [j in m] << (float32[n,m] x):"
        " float32 s = j; for (i in n) s = s / 2 + x(i,j); y(j) = s;",
        [(67, 2100)],
        "BlockedLoop(i,",
    ),
    "running sums down columns": (
        "(float32[n,m] y) << [j in m] << (float32[n,m] x):"
        " float32 s = 0; for (i in n) { s += x(i,j); y(i,j) = s; }",
        [(131, 133)],
        "BlockedLoop(i,",
    ),
    "short product": (
        f"(float32[n,m] c = 1) {PRODUCT} for (k in p) c(i,j) += a(i,k) * b(k,j);",
        [(37, 70), (70, 131)],
        "- Panel",
    ),
    "many bins": (
        "(int32[20000] h = 0) << [i in n] << (float32[n] x): h(int(abs(x(i)) * 1e6) % 20000) += 1;",
        [(70_001,)],
        "PrivateCopies",
    ),
    "tall column sums": (
        f"(float32[m] t = 0) {MATRIX}): t(j) += x(i,j);",
        [(777, 130)],
        "SplitReduction",
    ),
    "column filter": (
        f"(float32[n,m] y = 0) {MATRIX} @mirror): for (t in -3:4) y(i,j) += t * x(i + t, j + 1);",
        [(135, 133)],
        "JammedRows(i,",
    ),
    "filter longer than a row": (
        f"(float32[n,m] y = 0) {MATRIX} @constant(1), float32[k] w):"
        " for (t in k) y(i,j) += w(t) * x(i, j - t + 9);",
        [(40, 50), (70,)],
        "PeeledEdges",
    ),
    "long filter": (
        "(float32[n] y = 0) << [i in n] << (float32[n] x @reflect, float32[k] w):"
        " for (t in k) y(i) += w(t) * x(i + t - k / 2);",
        [(1001,), (71,)],
        "PeeledEdges",
    ),
    "row sums": (
        f"(float32[n] t = 0) {MATRIX} @wrap): t(i) += x(i,j) * x(i,j+2);",
        [(70, 301)],
        "VectorLoop(j)",
    ),
    "running sums": (
        "(float32[n,m] y) << [i in n] << (float32[n,m] x):"
        " float32 s = 0; for (j in m) { s += x(i,j); y(i,j) = s; }",
        [(70, 301)],
        "ScalarLoop(j, CarriedValue(s))",
    ),
    "border left as it is": (
        f"(float32[n,m] y) {MATRIX}): if (i > 0 && j > 1 && j + 1 < m && j != m - 3)"
        " y(i,j) = x(i-1,j) + x(i,j-2) + x(i,j+1); else y(i,j) = j == 0 ? 7 : x(i,j);",
        [(150, 131)],
        "PeeledEdges",
    ),
    "repeated call": (
        "(float32[n,m] y) << [i in n] << (float32[n,m] x): float32 s = 0;"
        " for (j in m) s += exp(x(i,j) / 2); for (j in m) y(i,j) = exp(x(i,j) / 2) / s;",
        [(70, 301)],
        "KeptCalls",
    ),
    "call repeated on other values": (
        "(float32[n,m] y) << [i in n] << (float32[n,m] x): float32 s = 0, t = 1;"
        " for (j in m) s += exp(x(i,j) - t); for (k in m) t = max(t, x(i,k));"
        " for (j in m) y(i,j) = exp(x(i,j) - t) / s;",
        [(70, 301)],
        "VectorLoop(j)",
    ),
    "complex sum": (
        "(complex64[n] t = 0) << [i in n, j in m] << (float32[n,m] x):"
        " t(i) += complex64(x(i,j), 1) * complex64(2, x(i,j));",
        [(70, 301)],
        "VectorLoop(j)",
    ),
    "points to planes": (
        "(float32[3,n] y) << [k in 3, i in n] << (float32[n,3] x): y(k,i) = x(i,k) + k;",
        [(7001, 3)],
        "TaskItems(4096)",
    ),
    "bins of over a megabyte": (
        "(int32[300000] h = 0) << [i in n, k in 48] << (float32[n] x):"
        " h((int(abs(x(i)) * 1e5) + k) % 300000) += 1;",
        [(14_000,)],
        "PrivateCopies",
    ),
    "varying loop": (
        f"(float32[n,m] y) {MATRIX}): float32 v = abs(x(i,j)) + 0.01;"
        " while (v < 100) v *= 2; y(i,j) = v;",
        [(35, 77)],
        "VectorAxis(i,j)",
    ),
}


def try_plan(name):
    source, shapes, plan = CASES[name]
    random = np.random.default_rng(0)
    inputs = [random.standard_normal(shape).astype(np.float32) for shape in shapes]
    kernel = nd_kernel(source)
    assert plan in kernel.explain(*inputs, device="cpu"), name
    wanted = kernel(*inputs, device="interp")
    np.testing.assert_allclose(
        kernel(*inputs), wanted, rtol=0, atol=1e-5 * abs(wanted).max(), err_msg=name
    )


def check_each_plan():
    os.environ["NDK_TUNE"] = "records=1,processors=2"  # `explain` plans for the threads that run.
    for name in CASES:
        try_plan(name)


def test_each_plan_is_chosen_and_agrees_with_the_reference(run_checks):
    run_checks()


def test_explain_says_what_keeps_a_loop_out_of_vectors_at_the_last(records):
    kernel = nd_kernel(
        """(float32[n] y) << [i in n] << (float32[n] x, int32[k] at):
            float32[8000] table;
            for (t in k) table(t % 8000) += x(i) * at(t);
            y(i) = table(k % 8000);"""
    )
    text = kernel.explain(np.ones(5000, np.float32), np.ones(100, np.int32), device="cpu")
    assert "ScalarAxis(i, LargeLocals)" in text
    assert "VectorAxis" not in text


@pytest.mark.parametrize("shift", [0, -7, 20_000, -20_001, 2**62, -(2**63)])
def test_an_interior_may_be_empty(shift):
    kernel = nd_kernel(
        "(float32[n] y) << [i in n] << (float32[n] x @nearest, int64 s): y(i) = x(i + s);"
    )
    x = np.arange(20_000, dtype=np.float32)
    np.testing.assert_array_equal(kernel(x, shift), kernel(x, shift, device="interp"))


def check_single_places_from_a_counter():
    kernel = nd_kernel(
        "(int32[n] at, int32 count = 0) << [i in n] << (float32[n] v, float32 limit):"
        " if (v(i) > limit) at(atomicAdd(count, 1)) = i;"
    )
    v = np.random.default_rng(0).random(30_011, np.float32)
    for limit in (-1, 0.5, 0.9999, 2):
        at, count = kernel(v, limit)
        np.testing.assert_array_equal(np.sort(at[: int(count)]), np.flatnonzero(v > limit))


def check_runs_of_places_from_a_counter():
    kernel = nd_kernel(
        """(float32[n] v, float32[m] out, int64 count = 5) << [i in n] << (float32[n] v, int64 m):
            float32 old = v(i);
            v(i) = old + 1;
            if (old > 2) {
                int64 at = atomicAdd(count, int64(old));
                out(at) = i;
                out(at + 1) = -old;
            }"""
    )
    v = np.random.default_rng(0).integers(0, 6, 30_011).astype(np.float32)
    taken = int(v[v > 2].sum())
    assert "TaskScan" in kernel.explain(v, taken + 5, device="cpu")
    after, out, count = kernel(v.copy(), taken + 5)
    assert count == taken + 5
    np.testing.assert_array_equal(after, v + 1)
    starts = np.flatnonzero(out < 0) - 1
    np.testing.assert_array_equal(np.sort(out[starts]), np.flatnonzero(v > 2))
    np.testing.assert_array_equal(np.diff(starts, append=count), v[out[starts].astype(int)])
    with pytest.raises(BoundsError):
        kernel(v.copy(), taken - 5)


@pytest.mark.parametrize("threads", [1, 3])
def test_only_large_work_starts_threads_and_no_more_than_asked(threads, run_python):
    done = run_python(
        """
        import os
        import numpy as np
        import ndkernel
        double = ndkernel.nd_kernel("(float32[n] y) << [n] << (float32[n] x): y(i0) = 2 * x(i0);")
        before = len(os.listdir("/proc/self/task"))
        for n in (20_000, 2_000_000):
            double(np.ones(n, np.float32))
            print(len(os.listdir("/proc/self/task")) - before)
        """,
        NDK_NUM_THREADS=threads,
    )
    assert done.stdout.split() == ["0", str(threads - 1)]


def test_threads_get_every_core_though_openmp_binds_the_caller(run_python):
    script = """
        import ctypes, os, ndkernel
        ctypes.CDLL("libgomp.so.1")
        before = set(os.listdir("/proc/self/task"))
        ndkernel.nd_kernel("(float32[n] y) << [n] << (): y(i0) = i0;")(n=2**22, device="cpu")
        print([os.sched_getaffinity(int(id)) for id in set(os.listdir("/proc/self/task")) - before])
        """
    bound, free = (
        run_python(script, NDK_NUM_THREADS="", OMP_PROC_BIND=b) for b in ("true", "false")
    )
    assert bound.stdout == free.stdout


def test_a_masked_load_stays_before_the_store_that_follows_it(monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "magnify=32")
    kernel = nd_kernel("""(float64[b,n] y = 0) << [s in b] << (float64[b,n] x, int64 steps):
        float64[n] other = x(s) * x(s);
        for (t in steps) for (k in min(mod(int64(x(s, 0)), 2), 3)) swap(y(s), other);
        y(s) += 5 - other;""")
    assert kernel(np.array([[1.0], [2], [3], [4], [7]]), 3).ravel().tolist() == [6, 1, 14, -11, 54]
