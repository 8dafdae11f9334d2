"""Real JAX arrays, on the host and on a GPU."""

import numpy as np
import pytest

from ndkernel import ArgumentError, nd_kernel

jax = pytest.importorskip("jax")

DOUBLE = nd_kernel("<T>(T[...] y) << [...] << (T[...] x): y(...) = 2 * x(...);")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def put(request):
    try:
        device = jax.devices(request.param)[0]
    except RuntimeError:
        pytest.skip("this JAX has no GPU support")
    return lambda values: jax.device_put(np.float32(values), device)


def test_each_result_is_a_new_jax_array_on_the_same_device(put):
    for values in ([1, 2], 3, []):
        x = put(values)
        twice = DOUBLE(x)
        four_times = DOUBLE(twice)
        assert isinstance(twice, jax.Array) and twice.devices() == x.devices()
        assert [array.tolist() for array in (x, twice, four_times)] == [
            (k * np.array(values)).tolist() for k in (1, 2, 4)
        ]


def test_pending_work_is_awaited_and_inputs_can_be_donated_afterwards(put):
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 1000, lambda _, y: y + 1, x), donate_argnums=0)
    x = slow(put([0] * 1000))
    y = DOUBLE(x)
    assert np.asarray(slow(x)).tolist() == np.asarray(y).tolist() == [2000] * 1000


def test_a_64_bit_result_is_not_narrowed(put):
    kernel = nd_kernel("(int64[n] y) << [n] << (float32[n] x): y(i0) = int64(x(i0)) << 40;")
    assert kernel(put([1])).tolist() == [1 << 40]


def test_jax_arrays_are_never_written(put):
    with pytest.raises(ArgumentError, match="`y` is written.*read-only"):
        DOUBLE(put([1]), out=put([1]))


def test_a_tracer_is_refused_with_advice_that_works():
    x = jax.device_put(np.float32([1]), jax.devices("cpu")[0])
    with pytest.raises(ArgumentError, match="`x` is being traced.*pure_callback"):
        jax.jit(DOUBLE)(x)
    through_host = jax.jit(lambda x: jax.pure_callback(lambda v: DOUBLE(np.asarray(v)), x, x))
    assert through_host(x).tolist() == [2]
