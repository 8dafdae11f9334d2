"""Sizes past what 32 bits, a GPU's grid or a running sum can hold."""

import mmap
import os

import numpy as np
import pytest

from ndkernel import nd_kernel

compiled = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
large = pytest.mark.skipif(not os.environ.get("NDK_TEST_LARGE"), reason="set NDK_TEST_LARGE=1")

NUMBER = nd_kernel("(uint8[p,q,r] y) << [p,q,r] << (): y(i0,i1,i2) = ((i0*q + i1)*r + i2) % 251;")


def counts_modulo_251(array):
    flat = np.asarray(array).ravel()
    period = np.arange(251, dtype=np.uint8)
    pieces = (flat[start : start + (251 << 16)] for start in range(0, flat.size, 251 << 16))
    expected = np.tile(period, min(1 << 16, flat.size))
    return all(np.array_equal(piece, expected[: piece.size]) for piece in pieces)


@pytest.mark.parametrize("shape", [(70_000, 2, 2), (2, 70_000, 2), (2, 2, 70_000)])
def test_any_axis_may_be_the_long_one(shape, device):
    assert counts_modulo_251(NUMBER(shape=shape, device=device))


@compiled
@pytest.mark.parametrize("shape", [(1, 2, 40_000_000), (1, 40_000_000, 2)])
def test_either_axis_may_be_far_longer_than_a_grid(shape, device):
    assert counts_modulo_251(NUMBER(shape=shape, device=device))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("span", [2**31, 2**32])
def test_a_few_items_may_span_more_than_32_bits(span, step, device):
    """Only the pages that are touched take memory."""
    add = nd_kernel("(uint8[n,m] y) << [n,m] << (uint8[n,m] x): y(i0,i1) = x(i0,i1) + 1;")
    no_reserve = 0x4000
    memory = mmap.mmap(-1, span + 1000, mmap.MAP_PRIVATE | no_reserve)
    memory.madvise(mmap.MADV_NOHUGEPAGE)
    spread = np.ndarray((65, 100), np.uint8, memory, strides=(span // 64, 1))[::step]
    packed = np.random.default_rng(0).integers(0, 250, spread.shape, np.uint8)
    assert np.array_equal(add(packed, out=spread, device=device), packed + 1)
    assert np.array_equal(add(spread, device=device), packed + 2)


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param("cuda", marks=pytest.mark.gpu),
        pytest.param("interp", marks=large),
        pytest.param("cuda-sim", marks=large),
    ],
)
def test_a_long_sum_does_not_stall(device):
    total = nd_kernel("(float32 s = 0) << [n] << (float32[n] x): s += x(i0);")
    assert total(np.ones(2**25, np.float32), device=device) == 2**25


@large
@compiled
def test_a_vector_past_2_to_the_31(device):
    fill = nd_kernel("(uint8[n] y) << [n] << (): y(i0) = i0 % 251;")
    assert counts_modulo_251(fill(n=2**31 + 7, device=device))


@large
@compiled
def test_small_inputs_with_a_huge_output(device):
    outer = nd_kernel("(uint8[n,n] y) << [n,n] << (uint8[n] x): y(i0,i1) = x(i0) * x(i1);")
    x = np.random.default_rng(0).integers(0, 256, 50_000, np.uint8)
    for factor, row in zip(x, outer(x, device=device), strict=True):
        assert np.array_equal(row, factor * x)
