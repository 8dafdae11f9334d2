"""Real CuPy arrays, directly and through each protocol."""

import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ndkernel
from ndkernel import BoundsError, nd_kernel

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.gpu

DOUBLE = nd_kernel("<T>(T[...] y) << [...] << (T[...] x): y(...) = 2 * x(...);")
SLOW_ONES = nd_kernel("""
    (float32[n] y) << [n] << (int64 steps):
        float32 r = i0;
        for (k in steps) r = min(r * 0.5 + 1, 1);
        y(i0) = r;""")


def through_dlpack(array):
    return types.SimpleNamespace(
        __dlpack__=array.__dlpack__, __dlpack_device__=array.__dlpack_device__
    )


def through_interface(array):
    return types.SimpleNamespace(
        __cuda_array_interface__=array.__cuda_array_interface__, base=array
    )


ROUTES = [lambda array: array, through_dlpack, through_interface]


def zeros(size):
    return cupy.asarray(np.zeros(size, np.float32))


def test_results_come_from_cupys_pool(workload):
    x = cupy.asarray(np.float32([1, 2]))
    used = cupy.get_default_memory_pool().used_bytes()
    y = workload("outer_product")(x, [3, 4])
    assert type(y) is cupy.ndarray and y.get().tolist() == [[3, 4], [6, 8]]
    assert cupy.get_default_memory_pool().used_bytes() > used
    assert workload("dot")(x, x).get() == 5
    assert DOUBLE(x[:0]).shape == (0,)


@pytest.mark.parametrize("route", ROUTES)
def test_negative_strides_are_read_and_written(route):
    host = np.arange(12, dtype=np.float32).reshape(3, 4)
    x, y = cupy.asarray(host), zeros((3, 4))
    assert DOUBLE(route(x[::-1, ::-2])).get().tolist() == (2 * host[::-1, ::-2]).tolist()
    DOUBLE(route(x), out=route(y[::-1]))
    assert y.get().tolist() == (2 * host[::-1]).tolist()


@pytest.mark.parametrize("route", ROUTES)
def test_work_follows_a_side_stream(route):
    with cupy.cuda.Stream(non_blocking=True):
        x, y = zeros(1000), zeros(1000)
        DOUBLE(x, out=y)
        SLOW_ONES(5_000_000, out=x)
        DOUBLE(route(x), out=route(y))
        assert (y.get() == 2).all()


def test_stream_overrides_the_current_one():
    x, side = zeros(1000), cupy.cuda.Stream(non_blocking=True)
    DOUBLE(x)
    cupy.cuda.Device().synchronize()
    y = DOUBLE(SLOW_ONES(5_000_000, out=x, stream=side), stream=side.ptr)
    side.synchronize()
    assert (y.get() == 2).all()


def test_a_graph_captures_a_reduction(workload):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, y, total = zeros(1 << 20), zeros(1 << 20), zeros(())
        workload("dot")(x, DOUBLE(x, out=y), out=total)
        stream.begin_capture()
        workload("dot")(x, DOUBLE(x, out=y), out=total)
        graph = stream.end_capture()
        for value in (1, 2):
            x.set(np.full(1 << 20, value, np.float32))
            graph.launch()
            assert total.get() == 2 * value**2 << 20


def test_own_arrays_are_made_and_dropped_during_a_capture():
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = ndkernel.to_device(np.ones(1000, np.float32))
        y = DOUBLE(x, stream=stream)
        stream.begin_capture()
        for _ in range(5):
            y = DOUBLE(y)
        graph = stream.end_capture()
        for _ in range(3):
            others = [DOUBLE(x, stream=stream) for _ in range(4)]
            graph.launch()
            assert (y.tolist(), others[0].item(7)) == ([64] * 1000, 2)


def test_an_array_of_a_per_thread_stream_is_ready_in_another_thread():
    steps = ndkernel.to_device(np.int64(3_000_000))
    DOUBLE(ndkernel.to_device(np.zeros(4, np.float32)))
    y = SLOW_ONES(steps, n=4, stream=2)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: DOUBLE(y).tolist()).result() == [2] * 4


def test_kernels_run_after_a_reset_of_the_context(run_python):
    run_python("""
        import ctypes, ndkernel
        take = ndkernel.nd_kernel("(int64[n] y) << [n] << (int64[n] x): y(i0) = x(x(i0));")
        for _ in range(3):
            x = ndkernel.to_device([1, 2, 0])
            assert take(x, check="deferred").tolist() == [2, 0, 1]
            assert ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0) == 0
            ndkernel.synchronize()
        """)


def test_own_arrays_pass_to_cupy_without_a_copy():
    own = ndkernel.to_device(np.float32([1, 2]))
    views = cupy.asarray(own), cupy.from_dlpack(own)
    DOUBLE(own, out=own)
    assert [view.get().tolist() for view in views] == [[2, 4]] * 2


def test_a_bad_gather_leaves_the_gpu_usable(workload):
    with pytest.raises(BoundsError, match="-1"):
        workload("take")(zeros(4), [-1])
    assert workload("take")(zeros(4), [3]).get() == 0


def test_libraries_mix_on_their_own_streams():
    torch = pytest.importorskip("torch")
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        x, y = zeros(1000), torch.zeros(1000, device="cuda")
        DOUBLE(x, out=y)
        DOUBLE(SLOW_ONES(5_000_000, out=x), out=y)
        assert y.eq(2).all()
