"""Right values at the ends of the integer types, at zeros of either sign, and on small stacks."""

import re
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest

from ndkernel import BoundsError, nd_kernel

NDKC = Path(__file__).resolve().parents[2] / "build/bin/ndkc"
LEAST, GREATEST = -(2**63), 2**63 - 1


@pytest.mark.parametrize(
    "read",
    [
        "b(n % m)",
        "b(n / (m * m))",
        "b(mod(t - n, m))",
        "b(i / 64 % m)",
        "b(uint32(n) % uint32(m))",
        "b(k(0) % m)",
    ],
)
def test_a_conditional_division_that_is_the_same_for_neighbours(read, device):
    kernel = nd_kernel(
        "(float32[n,4] y = 0) << [i in n] << (float32[m] b, int32 t, uint64[1] k):"
        f" y(i, 1) += i > t ? {read} : 7;"
    )
    n, m, t, k = 70_000, 350, 3, np.uint64([1000])
    b, i = np.arange(100, 100 + m, dtype=np.float32), np.arange(n)
    index = read[2:-1].replace("/", "//").replace("k(0)", "1000").replace("uint32", "")
    expected = np.where(i > t, b[eval(index, {"n": n, "m": m, "t": t, "i": i, "mod": np.mod})], 7)
    assert np.array_equal(np.asarray(kernel(b, t, k, n=n, device=device))[:, 1], expected)


@pytest.mark.parametrize("items", [1, 70_000])
@pytest.mark.parametrize(
    "loop",
    [
        "while (k < top) { if (x(k + 1) == 7) break; k++; }",
        "while (k < top) { s += x(int64(x(0)) + 2 * k); k++; }",
        "while (k < top) { assert(k + x(0) < 5); k++; }",
        "do { if (x(k + 1) == 7) break; } while (++k < top);",
        "for (; k < top; k++) if (x(k + 1) == 7) break;",
        "for (j in top) if (x(2 * j + 1) == 7) return;",
        "for (j in top) for (c in top) if (x(j + c) == 7) return;",
        "for (j in 0:top + int64(x(0))) s += x(j + 1);",
        "s = x(int64(x(0)) + 99); for (j in top) if (s > 0) break;",
    ],
)
def test_a_failure_ends_a_loop_with_a_huge_bound(loop, items, device):
    kernel = nd_kernel(
        "(float32[n] y) << [i in n] << (float32[m] x, int64 top):"
        f" int64 k = 0; float32 s = 0; {loop} y(i) = k + s;"
    )
    with pytest.raises(BoundsError):
        kernel(np.zeros(10, np.float32), 2**50, n=items, device=device)


@pytest.mark.parametrize(
    ("first", "last", "step"),
    [(5, LEAST, -1), (GREATEST, LEAST, -1), (GREATEST, LEAST, -2), (LEAST, GREATEST, 1)],
)
@pytest.mark.parametrize("spelling", ["first:last:step", "first:last:STEP", "FIRST:LAST:STEP"])
def test_a_loop_of_more_rounds_than_an_int64_counts(first, last, step, spelling, device):
    bounds = {"FIRST": first, "LAST": last, "STEP": step}
    spelling = re.sub("[A-Z]+", lambda name: str(bounds[name[0]]), spelling)
    kernel = nd_kernel(f"""(int64[4] y = 0) << [] << (int64 first, int64 last, int64 step):
        int count = 0;
        for (k in {spelling}) {{ if (count == 4) break; y(count++) = k; }}""")
    y = kernel(first, last, step, device=device)
    assert np.asarray(y).tolist() == [first + k * step for k in range(4)]


def test_a_huge_unsigned_bound_does_not_skip_its_loop(device):
    kernel = nd_kernel("(int64 y = 0) << [] << (uint64 top): for (k in top) if (++y == 9) break;")
    assert np.asarray(kernel(2**64 - 1, device=device)) == 9


@pytest.mark.parametrize(
    ("first", "last", "step"),
    [(2**63 + 5, 2**63 + 10, 1), (2**64 - 1, 2**64 - 6, -2), (2**63 + 5, 3, 1), (3, 2**63, -1)],
)
def test_a_range_between_huge_unsigned_bounds(first, last, step, device):
    kernel = nd_kernel(f"(int64 y = 0) << [] << (uint64 a, uint64 b): for (k in a:b:{step}) y++;")
    assert np.asarray(kernel(first, last, device=device)) == len(range(first, last, step))


@pytest.mark.parametrize(
    "loop",
    [
        "for (k in 0:b(0):3) y += x(k + 1);",
        "for (k in b(0):0:-1) y += x(k);",
        "for (int64 k = 0; k < b(0); k += 2) y += x(k);",
        "for (k in b(0)) y += x(n - 1 - 2 * k);",
        "for (k in b(0)) for (j in b(0)) y += x(j);",
        "for (k in b(0)) for (j in 3) y += x(k);",
        "for (k in b(0)) for (j in b(1)) y += x(k) * x(j);",
        "for (k in b(0)) for (j in b(1)) for (c in b(0)) y += x(c) + j;",
        "for (k in b(0)) { for (j in b(1) - 2) y += x(k); for (j in b(1)) y += x(k + j * 0); }",
        "for (k in b(0)) { assert(k < n); y += 1; }",
        "for (k in b(0)) for (j in 3) y += x(3 * k + j);",
        "for (k in b(0)) for (j in b(1)) y += x(k * b(1) + j);",
        "for (k in b(0)) for (j in k) if (j > 2) y += x(j);",
        "for (k in 0:b(0):2) { assert(k >= 0 && k + 1 < n); y = 3 * y + k; }",
        "for (k in b(0)) { assert(k < uint64(n)); y = 3 * y + k; }",
        "for (int k = 0; k < b(0); k++) y += x(k);",
        "assert(b(0) < n); for (k in b(0)) y = 3 * y + k;",
        "int64 cap = b(0); for (k in b(0)) { assert(k < cap); y += x(k + 1); }",
        "int64 e = b(0); for (k in e) for (j in e) { assert(k < e); y += x(j + 1); }",
        "for (k in b(0)) for (j in b(1)) { assert(k <= 5); y += j; }",
        "int64 c = 0; auto top = uint32(min(-b(0) - 1, 5));"
        " for (k in top) for (j in top) { if (x(c) == 7) return; c++; }",
    ],
)
def test_a_huge_bound_from_data_does_not_delay_a_failure(loop, device):
    kernel = nd_kernel(f"(int32 y = 0) << [] << (int32[n] x, int64[m] b): {loop}")
    with pytest.raises(BoundsError):
        np.asarray(kernel(np.ones(8, np.int32), np.int64([2**62, 2]), device=device))


@pytest.mark.parametrize(
    ("loop", "total"),
    [
        ("for (k in b(0)) for (j in b(1)) y += x(k) * x(j);", 0),
        ("for (k in b(1)) for (j in b(99)) y += x(j);", 0),
        ("for (k in b(0)) for (j in b(2)) y += x(j);", 20 * 8),
        ("for (k in b(0)) { for (j in b(1)) y += x(k); y += 1; }", 20),
        ("for (k in b(2)) { assert(k < n); y += 1; }", 8),
        ("for (k in b(0)) if (k < n) y += x(k); else y += 2;", 8 + 24),
        ("for (k in b(0)) { if (k == 5) break; for (j in 3) y += x(k + j); }", 15),
        ("for (k in b(0)) { if (k > 5) continue; assert(k < 6); y += 1; }", 6),
        ("for (k in b(0)) for (j in k:8) y += x(k + j - j % 8);", 36),
        ("for (k in b(0)) { assert(k <= b(3)); y += 1; }", 20),
    ],
)
def test_a_loop_that_does_not_fail_is_not_cut_short(loop, total, device):
    kernel = nd_kernel(f"(int32 y = 0) << [] << (int32[n] x, int64[m] b): {loop}")
    b = np.int64([20, 0, 8, GREATEST])
    assert np.asarray(kernel(np.ones(8, np.int32), b, device=device)) == total


@pytest.mark.parametrize("size", [1, 3, 7])
@pytest.mark.parametrize("in_func", [False, True])
@pytest.mark.parametrize("mode", ["wrap", "nearest", "reflect", "mirror", "constant(-1)"])
def test_an_unsigned_index_counts_by_its_value(mode, in_func, size, device):
    modes = (f"@{mode}", "") if in_func else ("", f"@{mode}")
    kernel = nd_kernel(f"""
        func int32 read(int32[m] a {modes[0]}, uint64 k) {{ return a(k); }}
        (int32[n] y) << [i in n] << (int32[m] x {modes[1]}, uint64[n] at):
            y(i) = read(x, at(i));""")
    x = list(range(size))
    period = {"wrap": x, "reflect": x + x[::-1], "mirror": x + x[-2:0:-1]}.get(mode)
    beyond = size - 1 if mode == "nearest" else -1
    at = [0, 2, 9, 2**63 - 1, 2**63, 2**63 + 1, 2**64 - 2, 2**64 - 1]
    expected = [period[k % len(period)] if period else k if k < size else beyond for k in at]
    assert np.asarray(kernel(np.int32(x), np.uint64(at), device=device)).tolist() == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(40, 5), (600, 100), (4, 70_000)])
@pytest.mark.parametrize("start", ["inf", "0", "-0.0", "x(i, 0)"])
@pytest.mark.parametrize("sign", ["", "-"])
def test_a_running_extremum_keeps_the_first_of_two_zeros(sign, start, shape, dtype, device):
    kernel = nd_kernel(f"""kernel k<T>(T[n] y) << [i in n] << (T[n,m] x):
        T best = {sign}({start if start != "0" else "0.0"});
        for (j in m) {{ T e = {sign}x(i, j); if (e {">" if sign else "<"} best) best = e; }}
        y(i) = {sign}best;""")
    x = np.random.default_rng(0).choice(np.array([0, -0.0, 1, 2, 3, 4], dtype), shape)
    x[:, 1], x[:, -1], x[0, 3] = np.nan, 0, -1
    first = x[:, :1] if "x" in start else np.full((len(x), 1), float(start), dtype)
    candidates = np.concatenate([first, x], axis=1)
    expected = candidates[np.arange(len(x)), np.nanargmin(candidates, axis=1)]
    assert np.asarray(kernel(x, device=device)).tobytes() == expected.tobytes()


@pytest.mark.parametrize(("real", "word"), [("float32", "uint32"), ("float16", "uint16")])
def test_a_truth_value_may_be_the_bits_of_a_float(real, word, device):
    kernel = nd_kernel(f"""(float64[n] y, int32[n] k, float32[n] z) << [i in n] << (int32[n] x):
        auto tiny = bitcast<{real}>({word}(x(i) > 0));
        y(i) = tiny; k(i) = tiny; z(i) = rint(tiny) + 2;""")
    y, k, z = map(np.asarray, kernel(np.int32([0, 5]), device=device))
    assert y.tolist() == [0, float(np.finfo(real).smallest_subnormal)]
    assert (k.tolist(), z.tolist()) == ([0, 0], [2, 2])


MANY_SUMS = """
    (int32[256] bins = 0, float64 total = 0, int32 count = 0, uint8 top = 0 MORE)
            << [i in n] << (uint8[n] x):
        bins(x(i)) += 1;
        total += x(i);
        count += x(i) > 100;
        top = max(top, x(i));"""
MORE_SUMS = ", int16 low = 999, bool any = false, complex64 z = 0, complex128 w = 0"
MORE_UPDATES = "low = min(low, x(i)); any |= x(i) == 7; z += x(i); w += x(i);"


@pytest.mark.parametrize("more", [("", ""), (MORE_SUMS, MORE_UPDATES)])
def test_bins_and_sums_together_fit_shared_memory(more, device):
    source = MANY_SUMS.replace("MORE", more[0]) + more[1]
    command = [NDKC, "compile", "-", "--emit", "ptx"]
    ptx = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    for entry in ptx.split(".entry"):
        sizes = re.findall(r"\.shared .*\[(\d+)\];", entry)
        assert sum(map(int, sizes)) <= 48 * 1024
    x = np.random.default_rng(0).integers(0, 256, 1 << (24 if device == "cuda" else 17), np.uint8)
    bins, total, count, top, *_ = map(np.asarray, nd_kernel(source)(x, device=device))
    assert np.array_equal(bins, np.bincount(x))
    assert (total, count, top) == (x.sum(), (x > 100).sum(), 255)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("kilobytes", [64, 256])
def test_a_thread_with_a_small_stack_may_call_a_kernel(kilobytes, threads, run_python):
    sources = [
        "[i in n, j in n, k in n] << (float64[n,n] a): c(i, j) += a(i, k) * a(k, j);",
        "[i in n] << (float64[n,n] a): float64[8000] row;"
        " for (k in n) for (j in n) row(j) += a(i, k) * a(k, j); for (j in n) c(i, j) = row(j);",
    ]
    script = f"""
        import concurrent.futures, threading
        import ndkernel, numpy as np
        a = np.random.default_rng(0).integers(0, 9, (300, 300)).astype(float)
        threading.stack_size({kilobytes} * 1024)
        for source in {sources!r}:
            product = ndkernel.nd_kernel("(float64[n,n] c = 0) << " + source)
            with concurrent.futures.ThreadPoolExecutor() as pool:
                assert np.array_equal(pool.submit(product, a).result(), a @ a)
        """
    run_python(textwrap.dedent(script), NDK_NUM_THREADS=threads, NDK_CACHE_DIR="")
