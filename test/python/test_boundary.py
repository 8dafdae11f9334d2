"""The boundary modes mean what they do in scipy.ndimage.

The data are small integers, so that sums are exact in any order.
"""

import functools

import numpy as np
import pytest
from scipy import ndimage

import ndkernel

OUTSIDE = 7
MODES = ["nearest", "wrap", "reflect", "mirror", "constant"]
PADDING = {"nearest": "edge", "wrap": "wrap", "reflect": "symmetric", "mirror": "reflect"}

LINE = """
(float32[n] y = 0) << [i in n] << (float32[n] x @MODE, float32[k] w):
    for (t in 0:k) y(i) += w(t) * x(i + t - k / 2);
"""
PLANE = """
(float32[n,m] y) << [i in n, j in m] << (float32[n,m] x @MODE, float32[3,5] w):
    float32 sum = 0;
    for (s in 0:3) for (t in 0:5) sum += w(s, t) * x(i + s - 1, j + t - 2);
    y(i, j) = sum;
"""
GATHER = "(float32[k] y) << [k] << (float32[n] x @MODE, int64[k] at): y(i0) = x(at(i0));"


@functools.cache
def kernel(source, mode):
    attribute = f"constant({OUTSIDE})" if mode == "constant" else mode
    return ndkernel.nd_kernel(source.replace("MODE", attribute))


def data(*shape):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(np.float32)


@pytest.mark.parametrize("mode", MODES)
def test_a_line_filter_of_any_width_matches_scipy(mode, device):
    for n, k in [(1, 9), (2, 9), (3, 23), (37, 4), (1030, 9)]:
        x, w = data(n), data(k)
        expected = ndimage.correlate1d(x, w, mode=mode, cval=OUTSIDE)
        np.testing.assert_array_equal(kernel(LINE, mode)(x, w, device=device), expected)


@pytest.mark.parametrize("mode", MODES)
def test_a_plane_filter_matches_scipy(mode, device):
    for shape in [(1, 1), (2, 1), (19, 3), (33, 140)]:
        x, w = data(*shape), data(3, 5)
        expected = ndimage.correlate(x, w, mode=mode, cval=OUTSIDE)
        np.testing.assert_array_equal(kernel(PLANE, mode)(x, w, device=device), expected)


def test_each_dim_may_have_its_own_mode(device):
    x, w = data(9, 11), data(3, 5)
    padded = np.pad(np.pad(x, [(1, 1), (0, 0)], "wrap"), [(0, 0), (2, 2)], "reflect")
    expected = ndimage.correlate(padded, w)[1:-1, 2:-2]
    actual = kernel(PLANE, "boundary(wrap, mirror)")(x, w, device=device)
    np.testing.assert_array_equal(actual, expected)


def element_at(x, index, mode):
    n = len(x)
    if mode == "constant":
        return x[index] if 0 <= index < n else OUTSIDE
    if mode == "nearest":
        return x[min(max(index, 0), n - 1)]
    period = np.pad(x, (0, {"wrap": 0, "reflect": n, "mirror": max(n - 2, 0)}[mode]), PADDING[mode])
    return period[index % len(period)]


@pytest.mark.parametrize("mode", MODES)
def test_an_index_may_lie_at_any_distance(mode, device):
    at = [centre + step for centre in (0, 2**31, -(2**31), 2**32) for step in range(-7, 8)]
    at += [-(2**63), -(2**63) + 1, 2**63 - 2, 2**63 - 1]
    for n in (1, 2, 5):
        x = np.arange(n, dtype=np.float32)
        actual = kernel(GATHER, mode)(x, np.array(at), device=device)
        assert actual.tolist() == [element_at(x, index, mode) for index in at]


@pytest.mark.parametrize("mode", MODES)
def test_an_empty_dim_is_out_of_range_unless_the_mode_is_constant(mode, device):
    gather = functools.partial(kernel(GATHER, mode), data(0), np.array([0, -1]), device=device)
    if mode == "constant":
        assert gather().tolist() == [OUTSIDE, OUTSIDE]
    else:
        with pytest.raises(ndkernel.BoundsError):
            gather()
