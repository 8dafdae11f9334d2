"""Corners of the passes that random kernels reached, with values from NumPy."""

import numpy as np
import pytest

from ndkernel import nd_kernel


@pytest.fixture
def tuned(monkeypatch, device):
    def make(tuning, source):
        monkeypatch.setenv("NDK_TUNE", tuning)
        return nd_kernel(source).options(device=device)

    return make


def test_a_tile_may_have_more_rows_than_its_output(tuned):
    kernel = tuned(
        "magnify=4096,fixed_size=0",
        "(int32[m,p] y = 0) << [j in m, k in p] << (int32[m,p] x, int32[p] row):"
        " y(j, k) = x(j, k) + row(k);",
    )
    row = np.arange(8, dtype=np.int32)
    assert np.array_equal(kernel(10 * row[None], row), 11 * row[None])


def test_a_joined_load_sees_a_store_that_was_joined_with_a_later_one(device):
    kernel = nd_kernel("""(float32[n,4] y = 5) << [i in n] << ():
        y(i, 1) = 0;
        y(i, 0) = 2 * y(i, 0) + 1;
        y(i, 1) += 1;""")
    rows = 1 << 18 if device == "cuda" else 4096
    assert np.array_equal(kernel(n=rows, device=device), np.tile([11, 1, 5, 5], (rows, 1)))


def test_threads_that_share_a_row_all_follow_a_serial_loop(device):
    kernel = nd_kernel("""(float64[n,m] y, float64[n,m] z) << [i in n] << (float64[n,m] x):
        float64 s = 0;
        for (k in m) { for (j in k) s = s / 2 + fmod(s, 3) + x(i, j); y(i, k) = s; }
        for (k in m) z(i, k) = s * x(i, k);""")
    x = np.ones((1, 40))
    y, z = kernel(x, device=device)
    np.testing.assert_allclose(y, kernel(x, device="interp")[0])
    np.testing.assert_array_equal(z, y[0, -1] * x)


def test_a_local_that_is_summed_into_keeps_its_constant(device):
    kernel = nd_kernel("""(float32[n] y) << [] << (float32[n] x):
        float32[n] b @constant(2);
        for (i in n) b(i) += x(i);
        for [i in n] y(i) = b(i + 1);""")
    assert kernel(np.float32([5, 6]), device=device).tolist() == [6, 2]
