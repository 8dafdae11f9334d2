"""Sums and products keep their accuracy and their order, however they are spelled."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ndkernel import nd_kernel

# Added one by one in float32, this many tenths are off by over 2e-3.
DRIFTING = 2**18

# Each runs BODY for k in 0:m.
LOOPS = {
    "range": "for (k in m) { BODY }",
    "downwards": "for (k in m-1:-1:-1) { BODY }",
    "three parts": "for (int k = 0; k < m; k++) { BODY }",
    "while": "int k = 0; while (k < m) { BODY k++; }",
    "open while": "int64 k = 0; while (true) { if (k == m) break; BODY k++; }",
    "do": "int k = 0; do { BODY } while (++k < m);",
    "break": "for (k in m) { if (x(i, k) < 0) break; BODY }",
    "continue": "for (k in m) { if (x(i, k) < 0) continue; BODY }",
    "return": "for (k in m) { if (x(i, k) < 0) return; BODY }",
    "nested": "for (a in m / 8) for (b in 8) { auto k = 8 * a + b; BODY }",
    "from data": "for (k in 0:m * int(x(i, 0) > 0)) { BODY }",
}
# What comes before the loop, its body, and what follows.
SUMS = {
    "element": ("", "y(i, 0) += x(i, k);", ""),
    "spelled out": ("", "y(i, 0) = x(i, k) + y(i, 0);", ""),
    "inner loop": ("", "for (c in p) y(i, c) += x(i, k);", ""),
    "own scatter": ("", "y(i, int(x(i, k) < 0)) += x(i, k);", ""),
    "local": ("T s = 0;", "s += x(i, k);", "y(i, 0) = s;"),
    "fused": ("T s = 0;", "s = fma(x(i, k), 1, s);", "y(i, 0) = s;"),
    "wider terms": ("T s = 0;", "s += float64(x(i, k));", "y(i, 0) = s;"),
    "in steps": ("T s = 0;", "T old = s; auto next = old + x(i, k); s = next;", "y(i, 0) = s;"),
    "chosen": ("T s = 0;", "s = x(i, k) > 0 ? s + x(i, k) : s;", "y(i, 0) = s;"),
    "read on the way out": (
        "T s = 0; int done = 0;",
        "s += x(i, k); if (++done == m) { y(i, 0) = s; return; }",
        "",
    ),
    "array in registers": ("T[2] s;", "for (c in 2) s(c) += x(i, k);", "y(i, 0) = s(1);"),
    "local array": ("T[2] s;", "s(int(x(i, k) < 0)) += x(i, k);", "y(i, 0) = s(0);"),
}


def row_sums(loop, spelling):
    before, body, after = SUMS[spelling]
    head = "kernel k<T>(T[n,p] y = 0) << [i in n] << (T[n,m] x):"
    return nd_kernel(f"{head} {before} {LOOPS[loop].replace('BODY', body)} {after}")


def repeated(value, shape, dtype):
    return np.broadcast_to(np.asarray(value, dtype), shape)


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("spelling", SUMS)
def test_a_sum_in_a_loop_neither_stalls_nor_drifts(loop, spelling, device):
    kernel = row_sums(loop, spelling).options(device=device, p=2)
    ones = np.ones((3, 1024), bfloat16)
    assert np.array_equal(np.asarray(kernel(ones))[:, 0], [1024] * 3)
    m = DRIFTING
    tenths = np.full((1, m), 0.1, np.float32)
    assert np.asarray(kernel(tenths))[0, 0] == pytest.approx(m / 10, rel=1e-3)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
@pytest.mark.parametrize("items", [1, 70])
def test_a_half_output_is_rounded_once_after_nested_loops(dtype, items, device):
    kernel = nd_kernel("""kernel k<T>(T[m,p] y = 0) << [j in m] << (T[n,m,p] x):
        for (t in n) for (k in p) y(j, k) += x(t, j, k);""")
    assert np.all(np.asarray(kernel(np.ones((4096, items, 5), dtype), device=device)) == 4096)


@pytest.mark.parametrize(
    ("axis", "body"),
    [
        ("i in m", "for [k in c] u(i) += u(i + m);"),
        ("parallel i in m", "for [parallel k in c] u(i) += u(at(i));"),
        ("parallel i in m", "for (k in c) u(i) += u(at(i));"),
    ],
)
def test_a_half_sum_does_not_stall_where_other_elements_are_read(axis, body, device):
    kernel = nd_kernel(f"(half[n] u) << [{axis}] << (half[n] u, int32[m] at, int32 c): {body}")
    assert np.asarray(kernel(np.ones(8, np.float16), [7, 7], 2999, device=device))[0] == 3000


def test_a_half_output_is_rounded_once_after_a_loop_that_is_written_out(device):
    kernel = nd_kernel("""(bfloat16[n] y = 256) << [i in n] << (bfloat16[n,8] x):
        for (k in 8) { if (x(i, k) < 0) return; y(i) += x(i, k); }""")
    assert np.all(np.asarray(kernel(np.ones((5, 8), bfloat16), device=device)) == 264)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_a_generic_norm_works_in_half_precision(dtype, device):
    norm = nd_kernel("""kernel norm<T>(T[n] y) << [i in n] << (T[n,m] x):
        T total = 0;
        for (j in 0:m) total += x(i, j) * x(i, j);
        y(i) = sqrt(total);""")
    assert np.all(np.asarray(norm(np.ones((2, 4096), dtype), device=device)) == 64)


@pytest.mark.parametrize(
    "tail",
    [
        " @strict: bfloat16 s = 0; for (k in m) s += x(k); y = s;",
        " @strict: for (k in m) y += x(k);",
        ": bfloat16 s = 0; for (k in m) { s += x(k); y = s; }",
    ],
)
def test_a_half_sum_rounds_at_each_step_if_it_is_strict_or_read(tail, device):
    kernel = nd_kernel("(bfloat16 y = 0) << [] << (bfloat16[m] x)" + tail)
    assert np.asarray(kernel(np.ones(1024, bfloat16), device=device)) == 256


SCATTERS = {
    "items": "[i in n] << (int32[n] at, T[n] w): s(at(i)) += w(i);",
    "atomic": "[i in n] << (int32[n] at, T[n] w): atomicAdd(s(at(i)), w(i));",
    "one item": "[] << (int32[n] at, T[n] w): for (i in n) s(at(i)) += w(i);",
    "long items": "[a in 64] << (int32[n] at, T[n] w): for (i in a:n:64) s(at(i)) += w(i);",
    "while": "[a in 64] << (int32[n] at, T[n] w):"
    " int64 i = a; while (i < n && at(i) >= 0) { s(at(i)) += w(i); i += 64; }",
    "serial": "[serial i in n] << (int32[n] at, T[n] w): s(at(i)) += w(i);",
    "block": "[i in n] << (int32[n] at, T[n] w) @block(128): s(at(i)) += w(i);",
}


@pytest.mark.parametrize("spelling", SCATTERS)
@pytest.mark.parametrize(("bins", "weight"), [(8, 0.1), (300_000, 0.1), (8, 0.1 - 0.2j)])
def test_a_bin_neither_stalls_nor_drifts(spelling, bins, weight, device):
    kernel = nd_kernel("kernel k<T>(T[b] s = 0) << " + SCATTERS[spelling])
    n = DRIFTING
    w = repeated(weight, n, np.complex64 if weight.imag else np.float32)
    s = np.asarray(kernel(repeated(5, n, np.int32), w, b=bins, device=device))
    assert s[5] == pytest.approx(n * weight, rel=1e-3)
    assert np.count_nonzero(s) == 1


@pytest.mark.parametrize("spelling", SCATTERS)
def test_atomics_may_correct_their_own_rounding(spelling, device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "small_output=0")
    bins = 2**21 if device == "cpu" else 9000  # Too many for private copies.
    kernel = nd_kernel("kernel k<T>(T[b] s = 0) << " + SCATTERS[spelling])
    at = np.arange(2 * DRIFTING, dtype=np.int32) % 2
    s = np.asarray(kernel(at, np.float32(0.1 - 0.4 * at), b=bins, device=device))
    assert s[:3] == pytest.approx([0.1 * DRIFTING, -0.3 * DRIFTING, 0], rel=1e-3)


compiled = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


@compiled
@pytest.mark.parametrize("dtype", [np.float32, np.complex64, bfloat16])
@pytest.mark.parametrize("bins", [8, 8000, 300_000, 2**25])
def test_fifty_million_ones_in_one_bin(dtype, bins, device):
    kernel = nd_kernel("kernel k<T>(T[b] s = 0) << " + SCATTERS["items"])
    n = 50_000_000
    s = kernel(repeated(5, n, np.int32), repeated(1, n, dtype), b=bins, device=device)
    expected = np.asarray(n, np.float32).astype(dtype)
    assert complex(np.asarray(s)[5]) == pytest.approx(complex(expected), rel=1e-3)


@compiled
@pytest.mark.parametrize("items", [1, 100, 3000])
def test_many_items_may_each_make_a_long_sum(items, device):
    kernel = nd_kernel("""(float32[n] y) << [i in n] << (float32[n] x, int64 terms):
        float32 s = 0;
        for (k in terms) s += x(i);
        y(i) = s;""")
    y = kernel(np.full(items, 0.1, np.float32), 1_000_000, device=device)
    assert np.asarray(y) == pytest.approx(1e5, rel=1e-3)


def test_a_sum_in_blocks_keeps_infinities_and_the_sign_of_zero(device):
    kernel = nd_kernel("""(float32[n] y) << [i in n] << (float32[n,m] x):
        float32 s = -0.0;
        int k = 0;
        do s += x(i, k); while (++k < m);
        y(i) = s;""")
    x = np.full((4, 10_000), -0.0, np.float32)
    x[1, 7], x[2, 7], x[2, 9000], x[3] = np.inf, np.inf, -np.inf, 3e38
    y = np.asarray(kernel(x, device=device))
    assert np.array_equal(y, [0, np.inf, np.nan, np.inf], equal_nan=True)
    assert np.signbit(y[0])


PRODUCTS = {
    "element": "y(i) = start; for (k in m) y(i) *= x(i, k);",
    "local": "T p = start; for (k in m) p *= x(i, k); y(i) = p;",
    "while": "T p = start; int k = 0; while (k < m) { p = x(i, k) * p; k++; } y(i) = p;",
}


@pytest.mark.parametrize("spelling", PRODUCTS)
@pytest.mark.parametrize("items", [1, 300])
def test_a_product_in_a_loop_keeps_its_order(spelling, items, device):
    head = "kernel k<T>(T[n] y) << [i in n] << (T[n,m] x, T start):"
    kernel = nd_kernel(head + PRODUCTS[spelling]).options(device=device)
    assert np.all(np.asarray(kernel(np.full((items, 200), 2, np.float32), 0)) == 0)
    swings = np.tile([2, 0.5], (items, 600_000 // items))
    assert np.all(np.asarray(kernel(swings, 1)) == 1)


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize(
    "loop", ["for (j in m) y(k(i)) += x(i, j);", "for (j in m) atomicAdd(y(k(i)), x(i, j));"]
)
def test_a_strict_scatter_keeps_each_items_order(loop, rows, device):
    head = "(float64[n] y = 0) << [i in n] << (float64[n,m] x, int32[n] k) @strict:"
    x = np.tile([1e300, 1, -1e300, 1], (rows, 100_000 // rows))
    y = nd_kernel(head + loop)(x, np.arange(rows, dtype=np.int32)[::-1], device=device)
    assert np.all(np.asarray(y) == 1)


@pytest.mark.parametrize(
    "loop",
    [
        "for (int32 l = 0; l < w; l++) { auto at = j * w + l; BODY }",
        "for (l in w) { int32 at = j * w + l; BODY }",
        "for (uint32 l = 0; l < w; l++) { auto at = uint32(j) * uint32(w) + l; BODY }",
        "for [l in w] { int32 at = j * w + l; BODY }",
    ],
)
@pytest.mark.parametrize("attributes", ["", "@strict"])
def test_a_narrow_index_leaves_a_product_in_order(loop, attributes, device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "magnify=32")
    body = loop.replace("BODY", "for (k in q) y(i, at) *= x(j, l, k);")
    kernel = nd_kernel(f"""(float32[n,m*w] y = 1e-30) << [i in n, j in m]
        << (float32[m,w,q] x) {attributes}: {body}""")
    y = kernel(np.full((8, 9, 2), 2.0**90, np.float32), n=12, device=device)
    np.testing.assert_array_equal(y, np.float32(float(np.float32(1e-30)) * 2.0**180))


def test_updates_of_two_types_at_a_narrow_index_keep_their_order(device):
    head = "(float32[m] y = START) << [i in m] << (float32[m] x) @strict: int32 at = i;"
    x = np.full(40, 2.0**100, np.float32)
    sums = nd_kernel(
        head.replace("START", "0") + "y(at) += float64(x(i)); y(at) -= x(i); y(at) += float64(4);"
    )
    assert (sums(x, device=device) == 4).all()
    products = nd_kernel(
        head.replace("START", "1") + "for (k in m) { y(at) *= float64(x(k)); y(at) *= 1 / x(k); }"
    )
    assert (products(x, device=device) == 1).all()


def test_items_still_share_a_sum_whose_index_overflows(device):
    counts = nd_kernel("""(int32[m] y = 0) << [i in n] << ():
        uint32 at = i * 65536;
        if (at < m) y(at) += 1;""")
    for n, wanted in [(9, 1), (65536, 1), (65537, 2), (3 * 65536, 3)]:
        assert counts(n=n, m=1, device=device).tolist() == [wanted]


def test_a_scattered_product_keeps_each_items_order(device):
    kernel = nd_kernel("""(float64[n] y = 1) << [i in n] << (float64[n,m] x, int32[n] k):
        for (j in m) y(k(i)) *= x(i, j);""")
    y = kernel(np.tile([2, 0.5], (3, 100_000)), np.int32([2, 0, 1]), device=device)
    assert np.all(np.asarray(y) == 1)


def test_a_half_sum_may_go_through_a_func(device):
    kernel = nd_kernel("""
        func bfloat16 add(bfloat16 a, bfloat16 b) { return a + b; }
        (bfloat16 y) << [] << (int32 n): bfloat16 s = 0; for (k in n) s = add(s, 1); y = s;""")
    assert np.asarray(kernel(512, device=device)) == 512


@pytest.mark.parametrize(
    ("update", "a", "b"), [("s + a - b", 1e9 + 1, 1e9), ("fma(a, b, s)", 2.0**200, 2.0**-200)]
)
def test_a_half_sum_keeps_the_precision_of_its_terms(update, a, b, device):
    kernel = nd_kernel(f"""(float16 y) << [] << (int32 n, float64 a, float64 b):
        float16 s = 0; for (k in n) s = {update}; y = s;""")
    assert np.asarray(kernel(10, a, b, device=device)) == 10


@pytest.mark.parametrize(("dtype", "stall"), [(np.float16, 2**11), (np.float32, 2**24)])
def test_a_prefix_sum_rounds_beside_a_long_sum_in_the_same_output(dtype, stall, device):
    """It is read on both sides of its step, so it is not regrouped as a scan."""
    kernel = nd_kernel("""kernel k<T>(T[2] y = 0, T[m] z) << [] << (T[m] x, int32[m] at):
        for (j in at(0)) y(at(j)) += x(j);
        for (j in m) { T old = y(0); y(0) += x(j); z(j) = max(old, y(0)); }""")
    _, z = kernel(np.array([stall, 1, 1, 1, 1], dtype), np.zeros(5, np.int32), device=device)
    assert np.asarray(z).tolist() == [stall] * 5


def test_a_loop_that_never_runs_does_not_hide_a_long_sum(device):
    kernel = nd_kernel("""(float32[2] y = 0) << [] << (int32[2] at, int64 a, int64 b):
        for (k in a) y(at(k % 2)) += 0.1;
        for (k in b) y(at(k % 2)) += 0.1;""")
    y = kernel(np.zeros(2, np.int32), DRIFTING, -DRIFTING, device=device)
    assert np.asarray(y)[0] == pytest.approx(DRIFTING / 10, rel=1e-3)


def test_a_correction_lands_before_a_later_write(device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "small_output=0")
    kernel = nd_kernel("""(float32[n] y = 0) << [i in n] << (float32[2] x, int32[n] c, int32[n] at):
        for (j in c(i)) y(at(j % n)) += 1;
        y(at(i)) += x(0); y(at(i)) += x(1); atomicExch(&y(at(i)), 0);""")
    at = np.arange(2**15, dtype=np.int32)
    assert not np.asarray(kernel(np.float32([2**24, 0.999]), at * 0, at, device=device)).any()
