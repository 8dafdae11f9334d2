"""Vector code gives the reference's values with each instruction set, in whole and part vectors."""

import ctypes
import mmap
from pathlib import Path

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
        assert "- vectorised along i" in kernel.explain(x, device="cpu"), name
        np.testing.assert_array_equal(kernel(x), kernel(x, device="interp"), err_msg=name)


def check_strides_that_only_the_call_knows():
    kernel = nd_kernel(f"{HEAD} {BODIES['while']}")
    x = numbers(203)
    for view in [x, x[::2], x[::-1], np.broadcast_to(x[-1], 77)]:
        np.testing.assert_array_equal(kernel(view), kernel(view, device="interp"))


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


@pytest.mark.parametrize("widest", ["baseline", "avx2", "avx512"])
def test_each_instruction_set_agrees_with_the_reference(widest, run_python):
    run_python(
        f"""
        import sys
        sys.path.append({str(Path(__file__).parent)!r})
        import test_simd
        for name, check in vars(test_simd).items():
            if name.startswith("check_"):
                check()
        """,
        NDK_INSTRUCTION_SET=widest,
    )
