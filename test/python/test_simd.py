"""Vector code gives the reference's values with each instruction set, in whole and part vectors."""

import ctypes
import itertools
import mmap
import os

import ml_dtypes  # noqa: F401, for NumPy's "bfloat16"
import numpy as np
import pytest

from ndkernel import BoundsError, nd_kernel

LARGE = 16_411  # Enough to be compiled for its layout.
HEAD = "(int32[n] y = 0) << [i in n] << (int32[n] x):"

# Integers, so that agreement is exact. `x` is from 0 to 19.
BODIES = {
    "branches": "if (x(i) > 9) { if (x(i) % 2 == 0) return; y(i) = 100 / (x(i) - 11); }"
    " else if (i > 0) y(i) = x(i - 1);",
    "while": "int32 v = x(i) + 1, c = 0;"
    " while (v != 1) { v = v % 2 == 0 ? v / 2 : 3 * v + 1; c += 1; } y(i) = c;",
    "break and continue": "int32 s = 1; for (k in 40) { if ((k + x(i)) % 3 == 0) continue;"
    " s = s * 3 + int32(k); if (k > x(i)) break; if (s % 17 == 0) return; } y(i) = s;",
    "ragged loops": "int32 s = 0; for (a in x(i) / 2:x(i)) for (b in 0:a:1 + x(i) % 3)"
    " { s = s * 5 + int32(a - b); if (b == 7) break; } y(i) = s;",
    "own array": "int32[4] t; for (k in 9) if (k != x(i)) t((x(i) * k) % 4) += int32(k);"
    " if (x(i) > 5) t(1) = 7; y(i) = t(0) - 2 * t(1) + 3 * t(2) * t(3);",
    "offsets": "int32 s = x(n - 1 - i) + 3 * x(i / 20) + 5 * x((i + 3) % n);"
    " s += 7 * x(min(i + 2, n - 1));"
    " if (3 * i < n) s += x(3 * i); if (2 * i < n) s -= x(n - 1 - 2 * i);"
    " while (s > 9) s -= 7; y(n - 1 - i) = s;",
}


def before_a_gap(values):
    """A copy that ends where readable memory does."""
    readable = -(-values.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, readable + mmap.PAGESIZE)
    copy = np.frombuffer(memory, values.dtype, values.size, readable - values.nbytes)
    copy[:] = values
    gap = ctypes.c_void_p(copy.ctypes.data + copy.nbytes)
    assert ctypes.CDLL(None).mprotect(gap, mmap.PAGESIZE, 0) == 0
    return copy


def numbers(count):
    return before_a_gap(np.random.default_rng(count).integers(0, 20, count).astype(np.int32))


def check_control_flow_and_offsets():
    for name, body in BODIES.items():
        kernel = nd_kernel(f"{HEAD} {body}")
        x = numbers(LARGE)
        assert "VectorAxis(i)" in kernel.explain(x, device="cpu"), name
        np.testing.assert_array_equal(kernel(x), kernel(x, device="interp"), err_msg=name)


def check_strides_that_only_the_call_knows():
    kernel = nd_kernel(f"{HEAD} {BODIES['while']}")
    x = numbers(203)
    for view in [x, x[::2], x[::-1], np.broadcast_to(x[-1], 77)]:
        np.testing.assert_array_equal(kernel(view), kernel(view, device="interp"))


def check_a_strided_load_ends_with_its_array():
    horner = "(" * 10 + "v" + " * v + 1)" * 10
    kernel = nd_kernel(
        f"(float64[n] y) << [i in n] << (int32[n,4] x): float64 v = x(i, 3); y(i) = {horner};"
    )
    x = numbers(1 << 20).reshape(-1, 4)
    np.testing.assert_array_equal(kernel(x)[-9:], kernel(x[-9:], device="interp"))


def check_reductions():
    kernel = nd_kernel(
        "(int32 s = 3, int32 p = 1) << [i in n] << (int32[n] x):"
        " if (x(i) != 4) s -= x(i); p *= 2 * x(i) + 1;"
    )
    x = numbers(LARGE)
    np.testing.assert_array_equal(kernel(x), kernel(x, device="interp"))


def check_a_failure_is_that_of_one_item():
    kernel = nd_kernel(f"{HEAD} int32 v = x(x(i)); while (v > 3) v /= 2; y(i) = v;")
    x = numbers(203)
    x[[5, 202]] = 777
    with pytest.raises(BoundsError, match="777"):
        kernel(x)


def check_a_tail_changes_no_value():
    kernel = nd_kernel(
        "(float32[n] y) << [i in n] << (float32[n] x):"
        " y(i) = sin(x(i)) * x(i) + exp(x(i)) * rsqrt(x(i)) + lgamma(x(i));"
    )
    for value in np.linspace(0.1, 3, 20, dtype=np.float32):
        assert np.unique(kernel(np.full(LARGE, value))).size == 1


def check_an_edge_changes_no_value():
    for name in ("float32", "float64"):
        kernel = nd_kernel(
            f"({name}[n,m] y) << [i in n, j in m] << ({name}[n,m] x @nearest):"
            " y(i,j) = sin(x(i,j-1)) + pow(x(i,j+1), x(i,j)) * log(x(i,j)) + exp(x(i,j))"
            " + rsqrt(x(i,j)) + 0.3 * x(i-1,j) + 0.3 * x(i+1,j);"
        )
        for value in np.linspace(0.1, 3, 40):
            assert np.unique(kernel(np.full((131, 131), value, name))).size == 1


def check_a_neighbour_changes_no_value():
    kernel = nd_kernel(
        "(float32[n] y) << [i in n] << (float32[n] x): y(i) = sin(x(i)) + log(x(i));"
    )
    x = np.linspace(0.1, 100, LARGE, dtype=np.float32)
    wanted = kernel(x)[1::2]
    for odd_one in (1e30, 0, 1e-42):
        x[::2] = odd_one
        np.testing.assert_array_equal(kernel(x)[1::2], wanted)


def check_transposes_of_each_width():
    kernel = nd_kernel(
        "kernel flip<T> (T[m,n] y) << [i in n, j in m] << (T[n,m] x): y(j,i) = x(i,j);"
    )
    values = np.random.default_rng(0).integers(0, 100, 299 * 277)
    for dtype in (bool, np.uint8, np.float16, np.float32, np.float64, np.complex64):
        x = before_a_gap((values % 2 if dtype is bool else values).astype(dtype)).reshape(299, 277)
        np.testing.assert_array_equal(kernel(x), x.T)


def check_bytes_and_shorts_keep_their_values_in_narrow_lanes():
    kernel = nd_kernel(
        """(uint8[n] u, int16[n] s) << [i in n] << (uint8[n] a, int8[n] b, uint16[n] c):
            int32 mean = (a(i) + 2 * b(i) + 1) / 3;
            u(i) = a(i) * a(i) > 40000 || b(i) < a(i) - 200 ? mean : max(a(i) - b(i), 100) >> 1;
            s(i) = (c(i) + a(i)) / 2 + b(i) / (a(i) - 128) - (c(i) >> 3) * ~b(i);"""
    )
    random = np.random.default_rng(0)
    inputs = [
        before_a_gap(random.integers(0, 1 << 16, LARGE).astype(dtype))
        for dtype in (np.uint8, np.int8, np.uint16)
    ]
    np.testing.assert_array_equal(kernel(*inputs), kernel(*inputs, device="interp"))


def check_division_and_conversion_are_exact():
    kernel = nd_kernel(
        "kernel f<T> (T[2,n] y, float32[n] z) << [i in n] << (T[n] a, T[n] b):"
        " y(0,i) = a(i) / b(i); y(1,i) = a(i) % b(i); z(i) = int64(a(i)) * b(i);"
    )
    random = np.random.default_rng(0)
    for dtype in (np.int32, np.uint32):
        a, b = (random.integers(-(2**31), 2**31, (2, LARGE)) >> np.arange(LARGE) // 513).astype(
            dtype
        )
        b[::3] >>= 20
        a[::7], b[::11] = np.iinfo(dtype).min, np.iinfo(dtype).max
        for actual, wanted in zip(kernel(a, b), kernel(a, b, device="interp"), strict=True):
            np.testing.assert_array_equal(actual, wanted)


def check_the_parts_of_points_are_stored_in_turn():
    kernel = nd_kernel(
        "(int32[n,k] y) << [i in n, c in k] << (int32[n] x):"
        " int32 v = x(i); for (t in 20) v = v * 3 + int32(c); y(i,c) = v;"
    )
    x = numbers(LARGE)
    for k in (2, 3, 4, 5):
        assert "VectorAxis(i)" in kernel.explain(x, k=k, device="cpu")
        np.testing.assert_array_equal(kernel(x, k=k), kernel(x, k=k, device="interp"))


def check_streams_start_and_end_anywhere():
    os.environ["NDK_TUNE"] = "records=1,stream=1"
    kernel = nd_kernel(
        "kernel both<T> (T[n] y, float64[n] z) << [i in n] << (T[n] x): y(i) = x(i); z(i) = x(i);"
    )
    os.environ["NDK_TUNE"] = "records=1"
    for dtype, size in ((np.uint8, LARGE), (np.float32, LARGE), (np.float32, 1 << 15)):
        x = numbers(size).astype(dtype)
        assert "NonTemporalStore" in kernel.explain(x, device="cpu")
        for shift in range(1, 66):
            y, z = np.full(size + 70, 99, dtype), np.full(size + 70, 99.0)
            kernel(x, out=(y[shift:][:size], z[shift // 2 :][:size]))
            for actual, start in ((y, shift), (z, shift // 2)):
                wanted = np.pad(x, (start, 70 - start), constant_values=99)
                np.testing.assert_array_equal(actual, wanted)


def check_the_plans_for_arrays_beyond_the_cache():
    os.environ["NDK_TUNE"] = "records=1,stream=1,magnify=4"
    stencil = nd_kernel(
        "(int32[n,m] y) << [i in n, j in m] << (int32[n,m] x @wrap):"
        " y(i,j) = x(i,j-2) - x(i+1,j+1);"
    )
    passes = nd_kernel(
        "(int32[n,m] y) << [i in n] << (int32[n,m] x): int32 s = 0;"
        " for (j in m) s += x(i,j); for (j in m) y(i,j) = s - x(i,j);"
    )
    os.environ["NDK_TUNE"] = "records=1"
    for kernel in (stencil, passes):
        for m in (128, 131):
            x = numbers(600 * m).reshape(600, m)
            assert "NonTemporalStore" in kernel.explain(x, device="cpu")
            np.testing.assert_array_equal(kernel(x), kernel(x, device="interp"))


NARROWINGS = [("int16", "int8"), ("int32", "int16"), ("int32", "int8"), ("float32", "bfloat16")]


def check_the_last_lane_of_a_row_stores_only_its_element():
    for wide, narrow in NARROWINGS:
        for m in (17, 33):
            kernel = nd_kernel(
                f"({narrow}[n,{m + 3}] y) << [i in n, j in {m}] << ({narrow}[n,{m + 3}] y,"
                f" {wide}[n,{m}] x): y(i, j) = {narrow}(max(y(i, j), x(i, j)));"
            )
            x = numbers(LARGE * m).reshape(LARGE, m).astype(wide)
            y = np.full((LARGE, m + 3), 7, narrow)
            assert "VectorAxis" in kernel.explain(y, x, device="cpu")
            y = kernel(y, x)
            np.testing.assert_array_equal(y[:, :m], np.maximum(x, 7))
            np.testing.assert_array_equal(y[:, m:], 7)


def check_a_choice_of_one_lane_keeps_the_others():
    """LLVM's back end can make a masked store of such a choice, after the fences are placed."""
    for hurry, (wide, narrow) in itertools.product((0, 1), NARROWINGS):
        os.environ["NDK_TUNE"] = f"records=1,hurry={hurry}"
        kernel = nd_kernel(
            f"({narrow}[n,16] y) << [i in n, j in 16] << ({narrow}[n,16] y, {wide}[n,16] x):"
            f" {narrow} fresh = {narrow}(x(i, j)), old = y(i, j); y(i, j) = j == 0 ? fresh : old;"
        )
        x = numbers(LARGE * 16).reshape(LARGE, 16).astype(wide)
        y = np.full((LARGE, 16), 7, narrow)
        assert "VectorAxis" in kernel.explain(y, x, device="cpu")
        y = kernel(y, x)
        np.testing.assert_array_equal(y[:, 0], x[:, 0])
        np.testing.assert_array_equal(y[:, 1:], 7)
    os.environ["NDK_TUNE"] = "records=1"


def test_each_instruction_set_agrees_with_the_reference(run_checks):
    run_checks()
