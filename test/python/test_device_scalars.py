"""A count that lies on the GPU stays there. Other devices are told to plan as if it did."""

import numpy as np
import pytest

from ndkernel import BoundsError, nd_kernel, to_device

SOURCE = """
kernel total (int64 sum = 0) << [] << (int32[n] x, int64 count):
    for (k in count) sum += x(k);
kernel head (int32[n] y) << [] << (int32[n] x, int64 count):
    for (k in count) y(k) = x(k);
kernel guarded (int32[n] y) << [k in n] << (int32[n] x, int64 count):
    if (k < count) y(k) = x(k);
kernel ends (int32[2] y) << [] << (int32[n] x, int64 count, int64 other):
    y(0) = x(count);
    y(1) = x(other) + x(other);
"""
N = 50_000


@pytest.fixture(params=["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def caller(request, monkeypatch):
    if request.param != "cuda":
        monkeypatch.setenv("NDK_TUNE", "device_scalars=1")
    x = to_device(np.arange(N, dtype=np.int32), request.param)

    def caller_of(name):
        kernel = nd_kernel(SOURCE, name=name).options(device=request.param)
        return lambda count, *rest: kernel(x, to_device(count, request.param), *rest).get()

    return caller_of


def test_a_loop_runs_to_the_count(caller):
    total, head, guarded = map(caller, ["total", "head", "guarded"])
    for count in (-1, 0, 1, 12_345, N):
        expected = np.arange(N) * (np.arange(N) < count)
        assert total(count) == expected.sum()
        np.testing.assert_array_equal(head(count), expected)
        np.testing.assert_array_equal(guarded(count), expected)


@pytest.mark.parametrize("count", [N + 1, 2**60])
@pytest.mark.parametrize("name", ["total", "head"])
def test_too_great_a_count_fails_at_once(caller, name, count):
    with pytest.raises(BoundsError, match=f"index {N} "):
        caller(name)(count)


def test_every_other_check_remains(caller):
    ends = caller("ends")
    assert ends(3, 4).tolist() == [3, 8]
    for indices in [(-1, 0), (0, N)]:
        with pytest.raises(BoundsError):
            ends(*indices)
