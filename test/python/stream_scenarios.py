"""What each kind of GPU array makes a call ask of the driver. test_streams.py runs this file.

The driver is a stand-in that records its calls and runs nothing, so it needs a process of its own.
"""

import contextlib
import ctypes
import sys
import types

import numpy as np
import pytest

import ndkernel

DOUBLE = ndkernel.nd_kernel("(float32[n] y) << [n] << (float32[n] x): y(i0) = 2 * x(i0);")
LEGACY, SIDE, OTHER = 0, 0x100, 0x200


class Driver:
    def __init__(self):
        self.log, self.capturing, self.memory = [], False, []

    def allocate(self, size):
        self.memory.append(ctypes.create_string_buffer(size))
        return ctypes.addressof(self.memory[-1])

    def handle(self, symbol, args):
        def answer(value, position=0, kind=ctypes.c_int):
            kind.from_address(args[position]).value = value

        match symbol.decode():
            case "cuDriverGetVersion":
                answer(13000)
            case "cuDeviceGetCount":
                answer(1)
            case "cuDeviceGetAttribute":
                answer({75: 9, 76: 0}.get(args[1] & 0xFFFF, 1))
            case "cuMemPoolCreate" | "cuDevicePrimaryCtxRetain" | "cuModuleGetFunction":
                answer(8, kind=ctypes.c_void_p)
            case "cuMemAllocFromPoolAsync":
                answer(self.allocate(args[1] + 1024), kind=ctypes.c_void_p)
            case "cuMemAlloc_v2" | "cuMemHostAlloc":
                answer(self.allocate(args[1]), kind=ctypes.c_void_p)
            case "cuStreamIsCapturing":
                answer(self.capturing, position=1)
            case "cuLaunchKernel":
                self.log.append(("launch", args[8]))
            case "cuStreamSynchronize":
                self.log.append(("wait", args[0]))
            case "cuEventRecord":
                self.log.append(("record", args[1]))
            case "cuStreamWaitEvent":
                self.log.append(("order", self.log.pop()[1], args[0]))

    def trace(self, *args, **keywords):
        self.log.clear()
        self.result = DOUBLE(*args, **keywords)
        return self.log


DRIVER = Driver()
HOOK = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64))(DRIVER.handle)
ctypes.CDLL("libcuda.so.1").set_hook(HOOK)


class CupyStream:
    current = LEGACY

    def __init__(self, ptr):
        self.ptr = ptr

    def __enter__(self):
        self.outer, CupyStream.current = CupyStream.current, self.ptr

    def __exit__(self, *_):
        CupyStream.current = self.outer


class CupyArray:
    def __init__(self, shape=(4,), dtype=np.float32):
        self.shape, self.dtype, self.stream = shape, np.dtype(dtype), CupyStream.current
        self.strides = np.empty(shape, dtype).strides
        self.data = types.SimpleNamespace(ptr=DRIVER.allocate(1024), device_id=0)


sys.modules["cupy"] = types.SimpleNamespace(
    ndarray=CupyArray,
    cuda=types.SimpleNamespace(
        get_current_stream=lambda gpu: CupyStream(CupyStream.current),
        Device=contextlib.nullcontext,
        Stream=CupyStream,
        ExternalStream=CupyStream,
    ),
)


def interface(stream, read_only=False):
    fields = {"shape": (4,), "typestr": "<f4", "data": (DRIVER.allocate(1024), read_only)}
    return types.SimpleNamespace(__cuda_array_interface__={**fields, "stream": stream})


@pytest.fixture
def own():
    return ndkernel.to_device(np.zeros(4, np.float32))


def test_the_current_stream_is_used_and_nothing_waits():
    with CupyStream(SIDE):
        assert DRIVER.trace(CupyArray()) == [("launch", SIDE)]
    assert (type(DRIVER.result), DRIVER.result.shape, DRIVER.result.stream) == (
        CupyArray,
        (4,),
        SIDE,
    )


@pytest.mark.parametrize(
    "stream",
    [
        SIDE,
        CupyStream(SIDE),
        types.SimpleNamespace(cuda_stream=SIDE),
        types.SimpleNamespace(handle=ctypes.c_void_p(SIDE)),
        types.SimpleNamespace(__cuda_stream__=lambda: (0, SIDE)),
    ],
)
def test_a_given_stream_also_orders_the_allocation(stream):
    assert DRIVER.trace(CupyArray(), stream=stream) == [("launch", SIDE)]
    assert DRIVER.result.stream == SIDE


def test_another_librarys_stream_comes_before_and_after():
    with CupyStream(SIDE):
        expected = [("order", OTHER, SIDE), ("launch", SIDE), ("order", SIDE, OTHER)]
        assert DRIVER.trace(CupyArray(), out=interface(OTHER)) == expected
        assert DRIVER.trace(interface(OTHER), out=interface(OTHER)) == [("launch", OTHER)]
    assert DRIVER.trace(CupyArray(), out=interface(1)) == [("launch", LEGACY)]


def test_a_library_that_tells_no_stream_is_waited_for():
    assert DRIVER.trace(interface(None)) == [("launch", LEGACY), ("wait", LEGACY)]
    assert type(DRIVER.result) is ndkernel.Array
    assert DRIVER.trace(interface(None), stream=SIDE) == [("launch", SIDE)]


def test_a_dlpack_producer_is_told_the_stream(own):
    wrapper = types.SimpleNamespace(
        __dlpack__=own.__dlpack__, __dlpack_device__=own.__dlpack_device__
    )
    assert DRIVER.trace(wrapper) == [("launch", LEGACY), ("wait", LEGACY)]
    assert DRIVER.trace(wrapper, stream=SIDE) == [("order", LEGACY, SIDE), ("launch", SIDE)]


def test_an_own_array_is_ordered_with_its_stream_but_not_in_a_capture(own, monkeypatch):
    assert DRIVER.trace(own) == [("launch", LEGACY)]
    expected = [("order", LEGACY, SIDE), ("launch", SIDE), ("order", SIDE, LEGACY)]
    assert DRIVER.trace(own, stream=SIDE) == expected
    assert DRIVER.result.__cuda_array_interface__["stream"] == SIDE
    monkeypatch.setattr(DRIVER, "capturing", True)
    assert DRIVER.trace(own, out=own, stream=SIDE)[-1] == ("launch", SIDE)


def test_host_arrays_reach_a_gpu_only_on_request():
    host = np.zeros(4, np.float32)
    with pytest.raises(ndkernel.ArgumentError, match="`x` is on cpu but `y` is on cuda:0"):
        DOUBLE(host, out=CupyArray())
    assert DRIVER.trace(host, device="cuda")[-1] == ("wait", LEGACY)
    assert type(DRIVER.result) is np.ndarray
    assert type(DOUBLE(CupyArray(), device="cpu")) is CupyArray
    assert type(DOUBLE([1], device="cuda")) is ndkernel.Array


@pytest.mark.parametrize("n", [4, 100_000])
@pytest.mark.parametrize(
    "body",
    [
        "[]: for (k in count) y(0) += x(k);",
        "[]: for (k in count) y(k) = x(k);",
        "[k in n]: if (k < count) y(k) = x(k);",
        "[i in n]: for (k in count) y(i) += x(k);",
    ],
)
def test_a_count_on_the_gpu_is_not_fetched(body, n):
    axes, statement = body.split(":")
    kernel = ndkernel.nd_kernel(
        f"(float32[n] y) << {axes} << (float32[n] x, int32 count): {statement}"
    ).options(check="deferred")
    x, count = ndkernel.to_device(np.zeros(n, np.float32)), ndkernel.to_device(np.int32(2))
    kernel(x, 2)
    kernel(x, count)
    DRIVER.log.clear()
    kernel(x, count)
    assert {action for action, *_ in DRIVER.log} == {"launch"}


def test_a_read_only_interface_is_no_output(own):
    with pytest.raises(ndkernel.ArgumentError, match="`y` is read-only"):
        DOUBLE(own, out=interface(None, read_only=True))
