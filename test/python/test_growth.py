"""Memory stays level over many calls, shapes and kernels. NDK_TEST_LARGE makes the runs long."""

import contextlib
import ctypes
import gc
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import ndkernel
from ndkernel import nd_kernel

LARGE = bool(os.environ.get("NDK_TEST_LARGE"))
CALLS = 1_000_000 if LARGE else 40_000
GATHER_SUM = "(float32 s = 0) << [m] << (float32[n] x, int32[m] at): s += x(at(i0));"

pytestmark = pytest.mark.parametrize("home", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


class MallocInfo(ctypes.Structure):
    _fields_ = (("words", ctypes.c_size_t * 10),)


def usage(home):
    ndkernel.synchronize()
    gc.collect()
    sys._clear_type_cache()  # It keeps up to 4,096 names of attributes alive.
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    words = mallinfo().words
    maps = Path("/proc/self/maps").read_text().splitlines()
    code = (line.split()[0].split("-") for line in maps if " r-xp " in line and "/" not in line)
    found = {
        "heap": words[4] + words[7],  # Mapped, and in arenas.
        "objects": sys.getallocatedblocks(),
        "code": sum(int(end, 16) - int(begin, 16) for begin, end in code),
        "files": len(os.listdir("/proc/self/fd")),
        "gpu": 0,
    }
    if home == "cuda":
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        assert ctypes.CDLL("libcuda.so.1").cuMemGetInfo_v2(*map(ctypes.byref, (free, total))) == 0
        found["gpu"] = total.value - free.value
    return found


def assert_level(home, step, rounds, warm_up):
    for k in range(warm_up):
        step(k)
    usage(home)  # Its first call loads things.
    before = usage(home)
    for k in range(warm_up, warm_up + rounds):
        step(k)
    growth = {name: value - before[name] for name, value in usage(home).items()}
    print(f"{rounds:,} rounds on {home}: {growth}")
    # Other tests may share the GPU, except in a long run.
    allowed = {
        "heap": 64 << 10,
        "objects": 200,
        "code": 0,
        "files": 0,
        "gpu": 0 if LARGE else np.inf,
    }
    assert all(growth[name] <= allowed[name] for name in growth), growth


def test_calls_that_allocate_defer_and_fail(home):
    kernel = nd_kernel(GATHER_SUM)
    x, good, bad = (
        ndkernel.to_device(a, home) for a in (np.float32([1, 2]), *np.int32([[1], [2]]))
    )

    def step(k):
        if k % 100 == 0:
            with contextlib.suppress(ndkernel.BoundsError):
                kernel(x, bad)
        else:
            kernel(x, good, check="immediate" if k % 10 == 0 else "deferred")

    assert_level(home, step, CALLS, warm_up=2000)
    assert np.asarray(kernel(x, good)) == 2


def test_calls_that_loop_on_the_device(home):
    kernel = nd_kernel("""(float32[n] u = x, int32 rounds = 0) << [] << (float32[n] x, int64 steps):
        float32[n] next;
        for (t in steps) {
            for [i in 1:n-1] next(i) = (u(i - 1) + u(i + 1)) / 2;
            swap(u, next);
        }
        for (; sum(u) > 1000; rounds++) u /= 2;""")
    x = ndkernel.to_device(np.ones(5000, np.float32), home)
    assert_level(home, lambda k: kernel(x, 4 + k % 3), CALLS // 10, warm_up=1000)
    assert np.asarray(kernel(x, 4)[1]) == 3


def test_shapes_that_never_repeat(home):
    """Each has a plan of its own, of which a thread keeps only so many."""
    kernel = nd_kernel("(float32[m] y) << [m] << (float32[n,m] x): y(i0) = x(0, i0);")
    row = np.ones(3, np.float32)

    def step(k):
        kernel(np.ndarray((2**20 + k, 3), np.float32, row, strides=(0, 4)), device=home)

    assert_level(home, step, CALLS // 10, warm_up=4000)


def test_kernels_that_are_made_and_dropped(home):
    """A GPU unloads code 128 modules at a time, so its rounds are a multiple of that."""
    if home == "cuda" and not LARGE:
        pytest.skip("set NDK_TEST_LARGE=1")

    def step(k):
        kernel = nd_kernel(f"(int32 y) << [] << (): y = {k};")
        assert np.asarray(kernel(device=home)) == k

    rounds = 256 if LARGE else 50
    assert_level(home, step, rounds, warm_up=rounds)
