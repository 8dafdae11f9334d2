"""Each workload agrees with NumPy or SciPy, on every device and at every kind of size."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage, special

CASES = {}


def case(*, odd, large):
    """Registers `check(run, rng, *sizes)`. The interpreters take an eighth of each large size."""

    def register(check):
        CASES[check.__name__] = (check, odd, large)
        return check

    return register


def floats(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_close(actual, expected, scale=None, ulps=8):
    """`scale` is the sum of the magnitudes of the terms, to which rounding errors are relative."""
    assert actual.shape == np.shape(expected)
    bound = ulps * np.finfo(actual.dtype).eps * np.abs(expected if scale is None else scale)
    np.testing.assert_array_less(np.abs(actual - expected), bound + np.finfo(actual.dtype).tiny)


def sum_ulps(terms):
    """Rounding errors add up like a random walk."""
    return 8 + 2 * np.sqrt(terms)


def check_blur(run, x, w, axis):
    x64, w64 = wide(x, w)
    expected = ndimage.correlate1d(x64, w64, axis, mode="nearest")
    scale = ndimage.correlate1d(abs(x64), abs(w64), axis, mode="nearest")
    assert_close(run(x, w), expected, scale)


@case(odd=(37, 53, 5), large=(512, 640, 17))
def blur_columns(run, rng, n, m, k):
    if k == 0:
        assert_equal(run(floats(rng, n, m), floats(rng, 0)), np.zeros((n, m), np.float32))
    else:
        check_blur(run, floats(rng, n, m), floats(rng, k), axis=0)


@case(odd=(37, 53), large=(256, 1280))
def blur_rows(run, rng, n, m):
    check_blur(run, floats(rng, n, m), floats(rng, 17), axis=1)


@case(odd=(5, 7, 13), large=(64, 96, 128))
def broadcast_add(run, rng, a, b, c):
    left, right = floats(rng, a, 1, c), floats(rng, 1, b, c)
    assert_equal(run(left, right), left + right)
    left, right = floats(rng, a, b, 1), floats(rng, a, b, c)
    assert_equal(run(left, right), left + right)


@case(odd=(131, 67), large=(2048, 1024))
def column_sum(run, rng, n, m):
    x = floats(rng, n, m)
    assert_close(run(x), x.sum(0, np.float64), abs(x).sum(0))


@case(odd=(4099,), large=(1 << 19,))
def dot(run, rng, n):
    a, b = floats(rng, n), floats(rng, n)
    terms = np.multiply(*wide(a, b))
    assert_close(run(a, b), terms.sum(), abs(terms).sum())


@case(odd=(259, 37), large=(1 << 13, 256))
def flop_rate(run, rng, n, steps):
    a = rng.uniform(0, 0.9, n)
    beta = np.ones(n)
    for _ in range(steps):
        beta = beta * a + 2
    assert_close(run(a, steps), -beta, ulps=32)


@case(odd=(3, 31, 33), large=(16, 192, 256))
def funky_product(run, rng, depth, n, m):
    foo = rng.integers(0, 100, (depth, n, m), np.uint32)
    bar = rng.integers(0, 100, (8, n, m), np.uint32)
    result, count = run(foo, bar, 1.1)
    expected = foo.sum(0) * bar[::2].sum(0) * float(np.float32(1.1))
    assert_close(result, expected, ulps=sum_ulps(4 * depth))
    assert_equal(count, np.uint32(n * m))


@case(odd=(4099,), large=(1 << 19,))
def histogram(run, rng, n):
    x = rng.integers(0, 256, n, np.uint8)
    assert_equal(run(x), np.bincount(x, minlength=256).astype(np.uint32))


@case(odd=(7, 11, 37), large=(64, 96, 128))
def laplace3d(run, rng, p, q, r):
    x = floats(rng, p, q, r)
    expected = ndimage.laplace(*wide(x), mode="nearest")
    assert_close(run(x), expected, 12 * abs(x).max(initial=0), ulps=2)


@case(odd=(4099,), large=(1 << 18,))
def log_product(run, rng, n):
    a, b = floats(rng, n) + 8, floats(rng, n) - 8
    x, y = wide(a, b)
    assert_close(run(a, b), x * np.log(abs(x)) * y * np.log(abs(y)))


@case(odd=(37, 41, 29), large=(384, 512, 256))
def matmul(run, rng, n, m, p):
    a, b = floats(rng, n, p), floats(rng, p, m)
    assert_close(run(a, b), np.matmul(*wide(a, b)), abs(a) @ abs(b))


@case(odd=(37, 53), large=(768, 1024))
def mesh_grid(run, rng, n, m):
    assert_equal(run(shape=(n, m)), np.indices((n, m), np.int32))


@case(odd=(4099,), large=(1 << 18,))
def neuron_update(run, rng, n):
    state = [floats(rng, n) for _ in range(3)]
    v, ge, gi = wide(*state)
    run(*state)
    change = 0.0001 * (ge + gi - (v + 0.049)) / 0.02
    assert_close(state[0], v + change, abs(v) + 0.005 * (abs(ge) + abs(gi) + 0.049))
    assert_close(state[1], ge * (1 - 0.0001 / 0.005))
    assert_close(state[2], gi * (1 - 0.0001 / 0.01))


@case(odd=(37, 53), large=(768, 1024))
def outer_product(run, rng, n, m):
    x0, x1 = floats(rng, n), floats(rng, m)
    assert_equal(run(x0, x1), np.outer(x0, x1))


@case(odd=(131,), large=(1536,))
def potential(run, rng, n):
    points, mass = floats(rng, 3, n), rng.uniform(1, 2, n).astype(np.float32)
    squares = sum(np.subtract.outer(x, x) ** 2 for x in wide(*points))
    expected = mass * ((squares + 1e-3) ** -0.5 @ mass)
    assert_close(run(*points, mass), expected, ulps=sum_ulps(n))


@case(odd=(131, 17), large=(2048, 256))
def propagate(run, rng, n, k):
    v, weights = floats(rng, n), floats(rng, n, n)
    spikes = rng.integers(0, max(n, 1), k if n else 0, np.int32)
    terms = np.vstack([v, weights[spikes]])
    run(v, spikes, weights)
    assert_close(v, terms.sum(0, np.float64), abs(terms).sum(0))


@case(odd=(37, 131), large=(256, 2048))
def softmax(run, rng, n, m):
    x = floats(rng, n, m)
    expected = special.softmax(*wide(x), axis=1) if m else x
    assert_close(run(x), expected, ulps=sum_ulps(m))


@case(odd=(4099, 131), large=(1 << 18, 1 << 16))
def take(run, rng, n, m):
    x, index = floats(rng, m), rng.integers(0, max(m, 1), n if m else 0, np.int32)
    assert_equal(run(x, index), x[index])


@case(odd=(4099,), large=(1 << 18,))
def threshold(run, rng, n):
    v = floats(rng, n)
    spikes, count = run(v, 0.125)
    expected = np.flatnonzero(v > 0.125).astype(np.int32)
    assert count == len(expected)
    assert_equal(np.sort(spikes[: len(expected)]), expected)
    assert_equal(spikes[len(expected) :], np.zeros(n - len(expected), np.int32))


@case(odd=(37, 67), large=(768, 1024))
def transpose(run, rng, n, m):
    x = floats(rng, n, m)
    assert_equal(run(x), x.T)


def test_every_workload_has_a_case():
    folder = Path(__file__).parents[1] / "workloads"
    assert sorted(CASES) == sorted(path.stem for path in folder.glob("*.ndk"))


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_the_reference(name, device, workload, subtests):
    check, odd, large = CASES[name]
    if device in ("interp", "cuda-sim"):
        large = [size // 8 for size in large]
    one_empty = [(*odd[:i], 0, *odd[i + 1 :]) for i in range(len(odd))]
    run = workload(name).options(device=device)
    for sizes in [*one_empty, [1] * len(odd), odd, large]:
        with subtests.test(sizes=sizes):
            check(run, np.random.default_rng(1), *sizes)
