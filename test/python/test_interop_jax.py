"""Real JAX arrays, on the host and on a GPU."""

import numpy as np
import pytest

from ndkernel import ArgumentError, nd_kernel

jax = pytest.importorskip("jax")

DOUBLE = nd_kernel("<T>(T[...] y) << [...] << (T[...] x): y(...) = 2 * x(...);")


@pytest.fixture
def put(jax_device):
    return lambda values: jax.device_put(np.float32(values), jax_device)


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


def test_no_deprecated_part_of_jax_is_used(run_python):
    run_python("""
        import warnings, jax, ndkernel
        x = jax.numpy.ones(2)
        warnings.simplefilter("error")
        assert isinstance(ndkernel.einsum("i,i", x, x), jax.Array)
    """)


@pytest.mark.parametrize("jit_is_off", [False, True])
def test_results_share_no_memory(put, jit_is_off):
    with jax.disable_jit(jit_is_off):
        results = [DOUBLE(put(k)) for k in range(3)]
    assert all(y.devices() == put(0).devices() for y in results)
    assert [y.tolist() for y in results] == [0, 2, 4]


@pytest.mark.parametrize("old", [np.nan, np.inf])
def test_debugging_does_not_trip_on_reused_memory(put, old):
    spoiled, ones = put([old] * 100), put([1] * 100)
    for _ in range(20):
        DOUBLE(spoiled)
        with jax.debug_nans(True), jax.debug_infs(True):
            assert DOUBLE(ones).tolist() == [2] * 100


TRANSFORMS = {
    "jit": lambda f: jax.jit(f),
    "vmap": lambda f: jax.vmap(f),
    "checkpoint": lambda f: jax.checkpoint(f),
    "jvp": lambda f: lambda x: jax.jvp(f, (x,), (x,))[0],
    "vjp": lambda f: lambda x: jax.vjp(f, x)[0],
    "scan": lambda f: lambda x: jax.lax.map(f, x),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_tracer_in_a_list_is_refused(put, transform):
    with pytest.raises(ArgumentError, match="`x` is being traced"):
        TRANSFORMS[transform](lambda x: DOUBLE([x]))(put([1, 2]))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_an_array_from_outside_a_trace_never_changes_and_so_is_taken(put, transform):
    weight = put(3)
    assert TRANSFORMS[transform](lambda x: x * DOUBLE(weight))(put([1, 2])).tolist() == [6, 12]


def test_a_callback_may_call_a_kernel():
    x = jax.device_put(np.float32([1]), jax.devices("cpu")[0])
    through_host = jax.jit(lambda x: jax.pure_callback(lambda v: DOUBLE(np.asarray(v)), x, x))
    assert through_host(x).tolist() == [2]
