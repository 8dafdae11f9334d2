"""Host arrays of every layout, the exchange protocols, and `ndkernel.Array`."""

import array
import ctypes
import mmap
import sys
import types
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ndkernel
from ndkernel import ArgumentError, nd_kernel

COPY = nd_kernel("<T>(T[...] y) << [...] << (T[...] x): y(...) = x(...);")
GROW = nd_kernel("(float32[n] x) << [n] << (float32[n] x): x(i0) += 1;")
CUBE = np.arange(60, dtype=np.float32).reshape(3, 4, 5)


def packed_field():
    records = np.zeros(5, [("tag", "u1"), ("value", "f8")])
    records["value"] = np.arange(5)
    return records["value"]


def misaligned():
    view = np.zeros(21, np.uint8)[1:].view(np.float32)
    view[:] = np.arange(5)
    return view


LAYOUTS = {
    "transposed": lambda: CUBE.copy().T,
    "reversed-0": lambda: CUBE.copy()[::-1],
    "reversed-1": lambda: CUBE.copy()[:, ::-1],
    "reversed-2": lambda: CUBE.copy()[:, :, ::-2],
    "from-item-1": lambda: np.arange(70, dtype=np.float32)[1:],
    "packed-field": packed_field,
    "misaligned": misaligned,
    "big-endian": lambda: CUBE.astype(">f4")[::-1],
    "empty": lambda: np.zeros((0, 5), np.float32),
    "rank-0": lambda: np.array(3, ">f4"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_and_written(layout, device):
    x = LAYOUTS[layout]()
    assert_array_equal(COPY(x, device=device), x)
    y = LAYOUTS[layout]()
    y[...] = -1
    assert COPY(x, out=y, device=device) is y
    assert_array_equal(y, x)


@pytest.mark.parametrize("code", "?bhilqBHILQefdFD")
def test_every_numpy_type_is_known(code):
    x = np.arange(3).astype(code)
    assert_array_equal(COPY(x, device="interp"), x, strict=True)


def test_bfloat16_comes_from_ml_dtypes():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    x = np.array([1.5, -3], bfloat16)
    assert_array_equal(COPY(x), x, strict=True)
    assert_array_equal(COPY([1.5, bfloat16(-3)], T=bfloat16), x, strict=True)


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_a_read_only_array_is_an_input_only(dtype, device):
    x = np.arange(3).astype(dtype)
    x.flags.writeable = False
    assert COPY(np.broadcast_to(x, (2, 3)), device=device).tolist() == [[0, 1, 2]] * 2
    with pytest.raises(ArgumentError, match="`y` is read-only"):
        COPY(x, out=x, device=device)


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_an_output_that_overlaps_itself_is_refused(dtype):
    y = np.lib.stride_tricks.as_strided(np.zeros(1, dtype), (3,), (0,))
    with pytest.raises(ArgumentError, match="`y`"):
        COPY([1, 2, 3], out=y)


def test_an_output_may_overlap_an_input(device):
    add = nd_kernel(
        "(float32[n,n] c) << [n,n] << (float32[n,n] a, float32[n,n] b):"
        "c(i0,i1) = a(i0,i1) + b(i0,i1);"
    )
    a = np.arange(49, dtype=np.float32).reshape(7, 7)
    expected = a + a.T
    assert_array_equal(add(a, a.T, out=a, device=device), expected)


def test_an_array_may_end_or_start_at_an_unmapped_page(device):
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.uint8).reshape(3, -1)
    for guard in pages[::2]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), guard.size, 0) == 0
    floats = pages[1].view(np.float32)
    for length in range(1, 71):
        GROW(floats[-length:], device=device)
        GROW(floats[:length], device=device)
    assert floats[-72:].tolist() == floats[71::-1].tolist() == [0, *range(71)]


@pytest.mark.gpu
def test_an_array_on_a_gpu_may_end_at_an_unmapped_page():
    ndkernel.to_device([0])  # Makes the context current.
    cuda, word = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64
    page, address, handle = 2 << 20, word(), word()
    pinned_on_gpu_0, writable_by_gpu_0 = (ctypes.c_int * 8)(1, 0, 1, 0), (ctypes.c_int * 3)(1, 0, 3)
    assert cuda.cuMemAddressReserve(ctypes.byref(address), word(2 * page), *[word()] * 3) == 0
    assert cuda.cuMemCreate(ctypes.byref(handle), word(page), pinned_on_gpu_0, word()) == 0
    assert cuda.cuMemMap(address, word(page), word(), handle, word()) == 0
    assert cuda.cuMemSetAccess(address, word(page), writable_by_gpu_0, word(1)) == 0

    def last(length):
        data = (address.value + page - 4 * length, False)
        interface = {"shape": (length,), "typestr": "<f4", "data": data, "version": 3}
        return types.SimpleNamespace(__cuda_array_interface__=interface)

    COPY(np.zeros(72, np.float32), out=last(72), device="cuda")
    for length in range(1, 71):
        GROW(last(length))
    assert COPY(last(72), out=np.ones(72, np.float32), device="cuda").tolist() == [0, *range(71)]


def test_empty_arrays_give_empty_results_and_initial_values(workload, device):
    empty = np.zeros(0, np.float32)
    assert workload("outer_product")(empty, [1] * 5, device=device).shape == (0, 5)
    assert workload("dot")(empty, [], device=device) == 0


def test_an_impossible_output_is_an_error(workload, device):
    with pytest.raises(ArgumentError, match="too large"):
        workload("mesh_grid")(shape=(2**32, 2**32), device=device)
    with pytest.raises(ndkernel.DeviceError, match="cannot allocate"):
        workload("mesh_grid")(shape=(2**28, 2**28), device=device)


def test_buffers_are_shared_and_array_likes_are_read():
    buffer = array.array("f", [1, 2])
    assert GROW(buffer) is buffer
    assert buffer.tolist() == [2, 3]
    assert COPY(b"ab", device="interp").tolist() == [97, 98]

    class Column:
        def __array__(self, dtype=None, copy=None):
            return np.float32([4, 5])

    assert COPY(Column()).tolist() == [4, 5]
    with pytest.raises(ArgumentError, match="`x` is written.*copy"):
        GROW(Column())


class Dlpack:
    """Has nothing but the protocol."""

    def __init__(self, values, device=(1, 0)):
        self.values, self.where = values, device

    def __dlpack__(self, **keywords):
        return self.values.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self.where


class OldDlpack(Dlpack):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__(stream=stream)


@pytest.mark.parametrize("wrap", [Dlpack, OldDlpack])
def test_dlpack_shares_memory_and_lets_go(wrap):
    values = np.float32([1, 2, 3, 4])[::-2]
    references = sys.getrefcount(values)
    assert type(COPY(wrap(values))) is np.ndarray
    assert type(GROW(wrap(values))) is wrap
    assert values.tolist() == [5, 3]
    assert sys.getrefcount(values) == references


def test_dlpack_refusals_name_the_argument():
    frozen = np.broadcast_to(np.float32(1), (1,))
    with pytest.raises(ArgumentError, match="`x` is read-only"):
        GROW(Dlpack(frozen))
    with pytest.raises(ArgumentError, match="`x`.*BufferError") as caught:
        GROW(Dlpack(np.zeros(1, ">f4")))
    assert isinstance(caught.value.__cause__, BufferError)
    with pytest.raises(ArgumentError, match="`x` is neither on the host nor on a CUDA GPU"):
        GROW(Dlpack(frozen, device=(8, 0)))


def test_results_come_from_the_array_namespace():
    class Standard(Dlpack):
        device = "here"

        def __array_namespace__(self):
            return types.SimpleNamespace(
                float32=np.float32,
                empty=lambda size, dtype, device: np.empty(size, dtype),
                reshape=lambda flat, shape: Standard(flat.reshape(shape)),
            )

    result = COPY(Standard(CUBE))
    assert type(result) is Standard
    assert_array_equal(result.values, CUBE)


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"mask": 1}, "mask"), ({"typestr": ">f4"}, "big-endian"), ({"strides": (6,)}, "aligned")],
)
def test_a_cuda_interface_that_cannot_be_used_is_refused(fields, message):
    interface = {"shape": (2,), "typestr": "<f4", "data": (256, False), "version": 3, **fields}
    with pytest.raises(ArgumentError, match=f"`x`.*{message}"):
        GROW(types.SimpleNamespace(__cuda_array_interface__=interface))


def test_calls_keep_no_reference_to_their_arrays():
    x = np.zeros(2, np.float32)
    watched = [weakref.ref(x), weakref.ref(COPY(x))]
    with pytest.raises(ArgumentError):
        COPY(x, n=1)
    GROW(x)
    del x
    assert [reference() for reference in watched] == [None, None]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def home(request):
    return request.param


@pytest.mark.parametrize("layout", LAYOUTS)
def test_to_device_copies_any_layout(layout, home):
    x = LAYOUTS[layout]()
    own = ndkernel.to_device(x, home)
    assert (own.shape, own.ndim, own.size) == (x.shape, x.ndim, x.size)
    assert own.dtype == x.dtype.newbyteorder("=") and own.device.startswith(home)
    assert_array_equal(own.get(), x)


def test_own_arrays_give_own_arrays(home):
    x = ndkernel.to_device(np.float32([1, 2]), home)
    y = COPY(GROW(x))
    assert type(y) is ndkernel.Array
    assert repr(y).startswith(f"<ndkernel.Array float32[2] on {home}")
    assert_array_equal(np.asarray(y, np.int8), np.int8([2, 3]), strict=True)
    assert np.from_dlpack(y, device="cpu").tolist() == [2, 3]
    assert (y.tolist(), y.item(1), COPY(np.float32(4), device=home).item()) == ([2, 3], 3, 4)


def test_an_own_scalar_converts_and_compares_by_value(home):
    zero, three = (ndkernel.to_device(np.int32(value), home) for value in (0, 3))
    assert not zero and three
    assert (int(three), float(three), complex(three), "abcd"[three]) == (3, 3, 3, "d")
    assert zero == 0 and zero != three and zero < 1 <= three and three > zero >= 0
    pair = ndkernel.to_device([0, 1], home)
    assert (pair == 1).tolist() == [False, True]
    with pytest.raises(ValueError, match="ambiguous"):
        bool(pair)


def test_an_export_shares_memory_and_keeps_it_alive():
    own = ndkernel.to_device(np.float32([1, 2]), "cpu")
    shared, copied = np.from_dlpack(own), np.from_dlpack(own, copy=True)
    references = sys.getrefcount(own)
    own.__dlpack__()
    assert sys.getrefcount(own) == references
    GROW(OldDlpack(own))
    del own
    assert (shared.tolist(), copied.tolist()) == ([2, 3], [1, 2])
