"""Each kind of schedule gives the reference's values, at round and at odd sizes.

`cuda-sim` has two multiprocessors, so the plans of a large GPU call appear at a few thousand items;
on a real GPU the same cases run at sizes that many times larger.
"""

import functools
import re
from collections import namedtuple

import numpy as np
import pytest

from ndkernel import BoundsError, nd_kernel

Case = namedtuple("Case", "source shapes plan inputs", defaults=[None])

MATRIX = "<< [i in n, j in m] << (float32[n,m] x"
WIDE_ALONG_J = r"Along\(j, \d+, AdjacentItems\(4\)"
ROWS = "<< [i in n] << (float32[n,m] x):"


def sparse_rows(random, n, _):
    starts = np.concatenate([[0], np.cumsum(random.integers(0, 40, n))]).astype(np.int32)
    count = int(starts[-1])
    values = random.standard_normal(count + n).astype(np.float32)
    return starts, random.integers(0, n, count).astype(np.int32), values[:count], values[count:]


def points(dims, few, random, n, _):
    return [random.standard_normal((count, dims)).astype(np.float32) for count in (5 * n, few)]


def odd_rows_of_bytes(random, n, m):
    return [random.integers(0, 256, (5 * n + 7, m // 4 * 2 + 33)).astype(np.uint8)]


def rows_with_ties(random, n, m):
    x = random.choice(np.float32([-np.inf, -2, -0.0, 0, 1, np.inf, np.nan]), (n, m))
    x[0], x[1], x[2], x[3] = np.nan, np.minimum(x[1], -0.0), np.maximum(x[2], 0), -0.0
    x[3, ::3] = 0
    return [x]


# `shapes` gives each input's shape from (n, m); `plan` matches a remark at round sizes.
CASES = {
    "flattened": Case(
        f"(float32[n,m] y) {MATRIX}): y(i,j) = 2 * x(i,j);",
        "nm",
        r"Along\(i,j, \d+, AdjacentItems\(4\)",
    ),
    "short last axis": Case(
        "(float32[n,m,3] y) << [n,m,3] << (float32[n,m,3] x, float32[3] s):"
        " y(i0,i1,i2) = x(i0,i1,i2) * s(i2);",
        "nm3 3",
        r"Along\(i0,i1,i2, \d+, AdjacentItems\(4\)",
    ),
    "thin transpose": Case(
        "(float32[3,n,m] y) << [3,n,m] << (float32[n,m,3] x): y(i0,i1,i2) = x(i1,i2,i0);",
        "nm3",
        r"AdjacentItems\(4\)",
    ),
    "transpose": Case(f"(float32[m,n] y) {MATRIX}): y(j,i) = x(i,j);", "nm", "CachedRead"),
    **{
        f"stencil {mode}": Case(
            f"(float32[n,m] y = 0) {MATRIX} @{mode}):"
            " for (a in -1:2) for (b in -4:5) y(i,j) += (a + 2 * b) * x(i + a, j + b);",
            "nm",
            WIDE_ALONG_J,
        )
        for mode in ["nearest", "wrap", "reflect", "mirror", "constant(2)"]
    },
    "row filter": Case(
        f"(float32[n,m] y) {MATRIX} @reflect):"
        " y(i,j) = x(i,j-2) + 2*x(i,j-1) - x(i,j+1) + x(i,j+2);",
        "nm",
        WIDE_ALONG_J,
    ),
    "ranged axes": Case(
        "(float32[n,m] y = x) << [i in 1:n-1, j in 1:m-1] << (float32[n,m] x):"
        " y(i,j) = x(i-1,j) + x(i+1,j) - x(i,j-1) * x(i,j+1);",
        "nm",
        "ShiftedTiles",
    ),
    "borders": Case(
        "(float32[n,m] y = x, int8[m,n] z = 7) << [i in 2:n-1, j in 1:m-3] << (float32[n,m] x):"
        " y(i,j) = x(i-1,j); z(j + 3, i - 2) = 1;",
        "",
        "border_fill, z",
        lambda random, n, m: [random.standard_normal((2 * n, m)).astype(np.float32)],
    ),
    "guarded stencil": Case(
        f"(float32[n,m] y) {MATRIX}): if (i > 0 && j > 0 && j < m - 1)"
        " y(i,j) = x(i-1,j+1) - x(i,j-1);"
        " else if (x(i,j) > 0) y(i,j) = 1;",
        "nm",
        WIDE_ALONG_J,
    ),
    "clamps by hand": Case(
        f"(float32[n,m] y) {MATRIX}): y(i,j) = x(i, min(j+1, m-1)) - x(max(i-1, 0), (j+2) % m)"
        " + x((i+n-1) % n, clamp(j-3, 0, m-1));",
        "nm",
        WIDE_ALONG_J,
    ),
    "long filter": Case(
        "(float32[n,m] y = 0) << [i in n, j in m] << (float32[n,m] x @wrap, float32[m] w):"
        " for (t in 67) y(i,j) += w(t) * x(i, j + t);",
        "nm m",
        WIDE_ALONG_J,
    ),
    "running sums down columns": Case(
        "(float32[n,m] y) << [j in m] << (float32[n,m] x):"
        " float32 s = 0; for (i in n) { s += x(i,j); y(i,j) = s; }",
        "nm",
        "StripMined",
    ),
    "C loops": Case(
        f"(float32[n] y = 0) {ROWS} for (int j = 0; j < m; j++) y(i) += x(i,j);",
        "nm",
        "SharedLoop",
    ),
    "fused sums": Case(
        f"(float32[n] y) {ROWS} float s = 0; for (j in m) s = fmaf(x(i,j), x(i,j), s); y(i) = s;",
        "nm",
        "SharedLoop",
    ),
    "total": Case(f"(float32 t = 1) {MATRIX}): t += x(i,j) * x(i,j);", "nm", "SplitReduction"),
    "total of a stencil": Case(
        f"(float32[n,m] y, float32 t = 0, float32 top = -inf) {MATRIX} @wrap):"
        " float32 d = x(i+1,j) - x(i,j+1); y(i,j) = d; t += d * d; top = max(top, d);",
        "nm",
        "ReductionTree",
    ),
    "column sums": Case(f"(float32[m] t = 0) {MATRIX}): t(j) += x(i,j);", "nm", "FoldedFill"),
    "thin column sums": Case(
        "(float32[3] t = 0) << [n,m,3] << (float32[n,m,3] x): t(i2) += x(i0,i1,i2);",
        "nm3",
        r"ThreadsPerItem\(256\)",
    ),
    "rows and columns": Case(
        f"(float32[n] r = 0, float32[m] c = 0, int64 k = 0) {MATRIX}):"
        " r(i) += x(i,j); c(j) += x(i,j); k += x(i,j) > 0;",
        "nm",
        "separate_sums",
    ),
    "sums by a loop's index": Case(
        f"(float32[m] t = 0) {ROWS} float32 s = 0;"
        " for (j in m) { s = s / 2 + x(i,j); t(j) += s; }",
        "nm",
        "WarpCopies",
    ),
    "sum of long items": Case(
        f"(float32 t = 0) {ROWS} float32 s = 0; for (j in m) s += x(i,j); t += s * s;",
        "nm",
        "item_sums",
    ),
    "columns of bytes in odd rows": Case(
        "(int32[m] t = 5, uint8[m] top = 0) << [i in n, j in m] << (uint8[n,m] x):"
        " t(j) += x(i,j); top(j) = max(top(j), x(i,j));",
        "",
        r"FoldedRows\(16\)",
        odd_rows_of_bytes,
    ),
    "sums of odd columns that the item has written": Case(
        "(uint8[n,m] y, int32[m] t) << [j in m] << (uint8[n,m] x):"
        " for (i in n) y(i,j) = x(i,j) / 2; int32 s = 0; for (i in n) s += y(i,j); t(j) = s;",
        "",
        "Block",
        odd_rows_of_bytes,
    ),
    "sums into chosen rows": Case(
        f"(int32[n,m] t = 0) {MATRIX}): t(i * i % n, j) += int(8 * x(i,j));", "nm", "AtomicUpdates"
    ),
    **{
        f"search by {test}": Case(
            f"(int32[n] at, float32[n] top) {ROWS} float32 best = 0; int32 k = -1;"
            f" for (j in 1:m) if (x(i,j) {test} best) {{ best = x(i,j); k = j; }}"
            " at(i) = k; top(i) = 1 / best > 0;",
            "",
            "Search",
            rows_with_ties,
        )
        for test in [">", ">=", "<", "<="]
    },
    "search of a whole array": Case(
        "(int64 at) << [] << (int16[n,m] x): int32 best = 99999; int64 k = 0; for (i in n)"
        " for (j in m) { int32 v = x(i,j) - x(i,0); if (v < best) { k = i * m + j; best = v; } }"
        " at = k;",
        "",
        "SplitReduction",
        lambda random, n, m: [random.integers(-999, 999, (n, m)).astype(np.int16)],
    ),
    "rows of bytes": Case(
        "(uint32[n] t = 0) << [i in n, j in m] << (uint8[n,m] x): t(i) += x(i,j);",
        "",
        r"AdjacentIterations\(16\)",
        lambda random, n, m: [random.integers(0, 256, (n // 8, 17 * m)).astype(np.uint8)],
    ),
    "normalised in place": Case(
        "(float32[n,m] x) << [i in n] << (float32[n,m] x): float32 top = -inf;"
        " for (j in m) top = fmax(top, x(i,j)); for (j in m) x(i,j) = exp(x(i,j) - top);"
        " float32 s = x(i,0); for (j in m) s += x(i,m-1-j); for (j in m) x(i,j) /= s;",
        "nm",
        "InRegisters",
    ),
    "softmax of array values": Case(
        f"(float32[n,m] y) {ROWS} float32 top = max(x(i));"
        " y(i) = exp(x(i) - top) / sum(exp(x(i) - top));",
        "nm",
        "InRegisters",
    ),
    "few long rows": Case(
        f"(float32[n,m] y) {ROWS} float32 s = 0; for (j in m) s += x(i,j) * x(i,j);"
        " for (j in m) y(i,j) = x(i,j) / s;",
        "",
        "SplitReduction",
        lambda random, n, m: [random.standard_normal((2, 4 * n * m)).astype(np.float32)],
    ),
    "running sums": Case(
        f"(float32[n,m] y) {ROWS} float32 s = 0; for (j in m) {{ s += x(i,j); y(i,j) = s; }}",
        "nm",
        "SharedLoop",
    ),
    "rows after a return": Case(
        f"(float32[n] y = 1, float32[n,m] z) {ROWS} if (x(i,0) < 0 || i % 7 == 3) return;"
        " float32 s = x(int(x(i,0) * 50) % n, 1); for (j in m) s += x(i,j);"
        " for (j in i % 5:m) z(i,j) = x(i,j) - s; y(i) = s;",
        "nm",
        "SharedLoop",
    ),
    "rows of two kinds": Case(
        f"(float32[n] y = 1) {ROWS} float32 s = 0; if (x(i,0) > 0) for (j in m) s += x(i,j);"
        " else { y(i) = 2; for (j in m) s = max(s, x(i,j)); } y(i) += s;",
        "nm",
        "SharedLoop",
    ),
    "sparse rows": Case(
        "(float32[n] y = 0) << [i in n] << (int32[n+1] at, int32[k] c, float32[k] v, float32[n] x):"
        " for (e in at(i):at(i+1)) y(i) += v(e) * x(c(e));",
        "",
        "SharedLoop",
        sparse_rows,
    ),
    "product": Case(
        "(float32[n,m] c = 0) << [i in n, j in m, k in p] << (float32[n,p] a, float32[p,m] b):"
        " c(i,j) += a(i,k) * b(k,j);",
        "nm mm",
        "CachedRead",
    ),
    "distances": Case(
        "(float32[n,m] d) << [i in n, j in m] << (float32[n,p] a, float32[m,p] b):"
        " float32 r = 0; for (k in p) r = max(r, abs(a(i,k) - b(j,k))); d(i,j) = r;",
        "nm mm",
        "CachedRead",
    ),
    **{
        f"distances in {d} dims to {k} points": Case(
            "(float32[n,m] d) << [i in n, j in m] << (float32[n,p] a, float32[m,p] b):"
            " float32 r = 0; for (k in p) r += abs(a(i,k) - b(j,k)); d(i,j) = r;",
            "",
            "CachedRead",
            functools.partial(points, d, k),
        )
        for d, k in [(8, 50), (33, 5), (16, 12), (20, 40)]
    },
    "product of few rows": Case(
        "(float64[n,m] c = 0) << [i in n, j in m, k in p] << (float64[p,n] a, float64[p,m] b):"
        " c(i,j) += a(k,i) * b(k,j);",
        "",
        "TiledProduct",
        lambda random, n, m: [random.standard_normal((m, size)) for size in (7, 5 * n)],
    ),
    **{
        f"stencil of {name} pixels": Case(
            f"({name}[n,m,3] y) << [i in n, j in m, c in 3] << ({name}[n,m,3] x @{mode}):"
            " y(i,j,c) = x(i-1,j+1,c) - 2 * x(i,j-2,c) + x(i,j,c);",
            "",
            "AdjacentItems",
            lambda random, n, m, name=name: [random.integers(0, 256, (n, m, 3)).astype(name)],
        )
        for name, mode in [("uint8", "reflect"), ("float32", "wrap")]
    },
    "bins": Case(
        f"(int32[4,8] h = 0) {MATRIX}): h(int(abs(x(i,j)) * 9) % 4, j % 8) += 1;",
        "nm",
        "SharedBins",
    ),
    "time steps": Case(
        "(float32[3,n,m] u = 1) << [serial t in 1:3, i in 1:n, j in m] << (float32[n,m] x):"
        " u(t,i,j) = u(t-1,i-1,j) * x(i,j);",
        "nm",
        r"Along\(i,j,",
    ),
    "block attribute": Case(
        f"(float32[m,n] y, int32 k = 0) {MATRIX}) @block(3,20): y(j,i) = x(i,j); k++;",
        "nm",
        r"Block\(60, Along\(i, 3\), Along\(j, 20\)\)",
    ),
}
SCHEDULED = ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)]


@functools.cache
def kernel_of(name):
    return nd_kernel(CASES[name].source)


def inputs_of(case, n, m):
    random = np.random.default_rng(n * m)
    if case.inputs:
        return list(case.inputs(random, n, m))
    sizes = {"n": n, "m": m, "3": 3}
    shapes = [[sizes[letter] for letter in shape] for shape in case.shapes.split()]
    return [random.standard_normal(shape).astype(np.float32) for shape in shapes]


def results(kernel, inputs, device):
    returned = kernel(*[x.copy(order="K") for x in inputs], device=device)
    return returned if isinstance(returned, tuple) else (returned,)


def sizes_for(device, name):
    if device == "cuda":
        return (2048, 128) if name in ("product", "distances") else (1536, 1024)
    return (72, 68) if name in ("product", "distances") else (208, 80)


@pytest.mark.parametrize("name", CASES)
def test_the_plan_is_chosen(name, records):
    inputs = inputs_of(CASES[name], 2048, 1024)
    assert re.search(
        CASES[name].plan, nd_kernel(CASES[name].source).explain(*inputs, device="cuda")
    )


@pytest.mark.parametrize("layout", ["round", "odd", "fortran"])
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("device", SCHEDULED)
def test_a_schedule_agrees_with_the_reference(device, name, layout):
    n, m = sizes_for(device, name)
    inputs = inputs_of(CASES[name], *((n - 1, m + 3) if layout == "odd" else (n, m)))
    if layout == "fortran":
        inputs = [np.asfortranarray(x) for x in inputs]
    # The CPU, which the smaller sizes hold to the interpreter, is quick enough for the larger ones.
    expected = results(kernel_of(name), inputs, "cpu" if device == "cuda" else "interp")
    actual = results(kernel_of(name), inputs, device)
    for got, wanted in zip(actual, expected, strict=True):
        slack = 1e-4 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, wanted, rtol=0, atol=slack)


@pytest.mark.parametrize("name", ["total", "rows and columns", "sums by a loop's index"])
@pytest.mark.parametrize("device", SCHEDULED)
def test_sums_repeat_bit_for_bit_whatever_ran_before(device, name):
    n, m = sizes_for(device, name)
    inputs = inputs_of(CASES[name], n, m)
    first = results(nd_kernel(CASES[name].source), inputs, device)
    used = nd_kernel(CASES[name].source)
    results(used, inputs_of(CASES[name], n + 1, 2 * m - 1), device)
    for _ in range(3):
        for got, wanted in zip(results(used, inputs, device), first, strict=True):
            assert got.tobytes() == wanted.tobytes()


COMPACT = """(int32[m] at, uint32 count = 0) << [i in n] << (float32[n] v, int64 m):
    float32 twice = 2 * v(i);
    if (twice > 1) { if (i % 5 != 0) at(atomicAdd(count, 1)) = i; }"""


@pytest.mark.parametrize("odd", [0, 13])
@pytest.mark.parametrize("device", SCHEDULED)
def test_a_counter_hands_out_each_place_once(device, odd):
    n = np.prod(sizes_for(device, "")) + odd
    v = np.random.default_rng(0).random(n, np.float32)
    expected = np.flatnonzero((v > 0.5) & (np.arange(n) % 5 != 0))
    kernel = nd_kernel(COMPACT)
    at, count = kernel(v, len(expected), device=device)
    assert count == len(expected)
    np.testing.assert_array_equal(np.sort(at), expected)
    with pytest.raises(BoundsError, match=f"{len(expected) - 1}"):
        kernel(v, len(expected) - 1, device=device)


@pytest.mark.parametrize("device", SCHEDULED)
def test_a_tiled_gather_reports_the_one_bad_index(device):
    n = np.prod(sizes_for(device, ""))
    index = np.zeros(n, np.int32)
    index[n - 6] = 123456789
    take = nd_kernel("(float32[n] y) << [n] << (float32[m] x, int32[n] at): y(i0) = x(at(i0));")
    with pytest.raises(BoundsError, match="123456789"):
        take(np.ones(100, np.float32), index, device=device)


@pytest.mark.parametrize("device", SCHEDULED)
def test_an_output_is_all_border_when_there_are_no_items(device):
    x = np.random.default_rng(0).random((1_100_000 if device == "cuda" else 150_000, 1), np.float32)
    y, z = kernel_of("borders")(x, device=device)
    np.testing.assert_array_equal(y, x)
    np.testing.assert_array_equal(z, 7)


@pytest.mark.parametrize("starts", [[0, 2, 2**60], [-(2**60), 2, 3]])
@pytest.mark.parametrize("device", SCHEDULED)
def test_a_garbage_loop_bound_fails_at_once(device, starts):
    row_sums = nd_kernel("""(float32[n] y = 0) << [i in n] << (int64[n+1] at, float32[k] v):
        for (e in at(i):at(i+1)) y(i) += v(e);""")
    with pytest.raises(BoundsError):
        row_sums(np.int64(starts), np.ones(3, np.float32), device=device)


def test_a_sweep_of_sizes_needs_few_variants(tmp_path, monkeypatch):
    monkeypatch.setenv("NDK_CACHE_DIR", str(tmp_path))
    double = nd_kernel("(float32[n] y) << [n] << (float32[n] x): y(i0) = 2 * x(i0);")
    for n in [*range(1, 70), *range(20_000, 400_000, 4999)]:
        assert double(np.ones(n, np.float32), device="cpu").sum() == 2 * n
    assert 1 <= sum(path.is_file() for path in tmp_path.rglob("*")) <= 6
