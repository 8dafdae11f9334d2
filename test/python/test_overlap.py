"""The checks on outputs see the caller's memory, even where the kernel works on a copy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ndkernel import ArgumentError, nd_kernel

SPLIT = nd_kernel("""
    (float32[n] y, float32[n] z) << [i in n] << (float32[n] x):
        y(i) = x(i) + 1;
        z(i) = x(i) + 2;""")
SWAP = nd_kernel("""
    (float32[n] y, float32[n] z) << [i in n] << (float32[n] y, float32[n] z):
        float32 t = y(i);
        y(i) = z(i);
        z(i) = t;""")
COPY = nd_kernel("(float32[...] y) << [...] << (float32[...] x): y(...) = x(...);")

# An element type, with an offset and a stride in bytes.
VIEWS = [
    ("<f4", 0, 4),
    ("<f4", 0, 8),
    (">f4", 0, 4),
    (">f4", 4, 8),
    (">f4", 8, 4),
    (">f4", 20, -4),
    ("<f4", 1, 4),
    ("<f4", 11, 4),
    ("<f4", 1, 9),
    ("<f4", 5, 9),
    (">f4", 4, 9),
]
PAIRS = list(itertools.product(VIEWS, repeat=2))


def views(*layouts):
    """Some memory, and a view of three elements of it for each layout."""
    memory = np.arange(1, 33, dtype=np.uint8)
    return memory, *(np.ndarray(3, dtype, memory, at, (step,)) for dtype, at, step in layouts)


@pytest.mark.parametrize("in_place", [False, True])
def test_two_outputs_are_refused_exactly_if_they_share_a_byte(in_place, device):
    def call(y, z):
        return SWAP(y, z, device=device) if in_place else SPLIT([0] * 3, y=y, z=z, device=device)

    for pair in PAIRS:
        memory, y, z = views(*pair)
        expected, right_y, right_z = views(*pair)
        if np.shares_memory(y, z):
            with pytest.raises(ArgumentError, match="the outputs `y` and `z` overlap"):
                call(y, z)
        else:
            right_y[:], right_z[:] = (z, y) if in_place else (1, 2)
            call(y, z)
        assert_array_equal(memory, expected, str(pair))


def test_an_input_is_seen_as_it_was_before_the_call(device):
    for pair in PAIRS:
        memory, x, y = views(*pair)
        expected, _, right_y = views(*pair)
        right_y[:] = x
        COPY(x, out=y, device=device)
        assert_array_equal(memory, expected, str(pair))


def test_one_array_given_twice_is_refused():
    y = np.zeros(3, ">f4")
    with pytest.raises(ArgumentError, match="overlap"):
        SPLIT([1, 2, 3], out=(y, y))
    with pytest.raises(ArgumentError, match="overlap"):
        SWAP(y, y)


def test_a_copied_output_is_compared_with_those_of_other_libraries():
    y = np.zeros(3, ">f4")
    with pytest.raises(ArgumentError, match="overlap"):
        SWAP(y, memoryview(y.view("<f4")))


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
@pytest.mark.parametrize("offset", [0, 1])
def test_an_output_is_refused_exactly_if_its_elements_share_a_byte(dtype, offset, device):
    x = np.float32([[1, 2], [3, 4], [5, 6]])
    for strides in itertools.product([-9, 0, 2, 4, 5, 8, 10, 12], repeat=2):
        memory = np.zeros(80, np.uint8)
        y = np.ndarray(x.shape, dtype, memory, 32 + offset, strides)
        if np.diff(np.sort(np.dot(list(np.ndindex(x.shape)), strides))).min() < 4:
            with pytest.raises(ArgumentError, match="`y`.*(overlaps itself|share their memory)"):
                COPY(x, out=y, device=device)
            assert not memory.any()
        else:
            assert_array_equal(COPY(x, out=y, device=device), x)


@pytest.mark.parametrize("layout", VIEWS)
def test_a_read_only_view_is_not_written(layout, device):
    _, y = views(layout)
    y.flags.writeable = False
    with pytest.raises(ArgumentError, match="`y` is read-only"):
        SWAP(y, np.zeros(3, np.float32), device=device)
