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
