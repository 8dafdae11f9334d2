"""The sizes and the arguments of each problem of the first half."""

import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SOURCE = Path(__file__).with_name("problems.ndk")
PERIOD = 1_000_003  # A large array repeats this many random values, which is a prime.

Array = Any
Arguments = tuple[Any, ...]


class Maker:
    """Makes arrays of the library `xp`."""

    def __init__(self, xp: Any) -> None:
        self.xp, self.random = xp, np.random.default_rng(0)

    def __call__(self, *shape: int, low: float = 0, high: float = 1, dtype: Any = float) -> Array:
        count = math.prod(shape)
        values = self.xp.asarray(self.random.uniform(low, high, min(count, PERIOD)).astype(dtype))
        return self.xp.tile(values, -(-count // PERIOD))[:count].reshape(shape)

    def several(self, count: int, *shape: int) -> list[Array]:
        return [self(*shape) for _ in range(count)]

    def weights(self, *shape: int) -> Array:
        """Scaled so that a layer's outputs are about as large as its inputs."""
        bound = math.sqrt(6 / math.prod(shape[:-1]))
        return self(*shape, low=-bound, high=bound, dtype=np.float32)

    def positive_definite(self, n: int) -> Array:
        a = self(n, n)
        return self.xp.ascontiguousarray((a + a.T) / 2 + n * self.xp.eye(n))


class Problem(NamedTuple):
    tiny: tuple[int, ...]
    cpu: tuple[int, ...]
    full: tuple[int, ...]
    """The sizes for tests, for timing on a CPU, and for timing on a GPU."""
    make: Callable[..., Arguments]
    """Takes a `Maker` and the sizes."""
    tolerance: float = 1e-8
    """Of a difference, over the greatest value of its output."""
    strays: float = 0
    """The share of elements that may differ by more, where rounding errors grow."""


def deriche(new: Maker, n: int, m: int) -> Arguments:
    alpha = 0.25
    e = math.exp(-alpha)
    gain = (1 - e) ** 2 / (1 + alpha * e - math.exp(2 * alpha))
    feed = gain * np.array([1, e * (alpha - 1), e * (alpha + 1), -e * e])
    return new(n, m), new.xp.asarray(feed), new.xp.asarray([2**-alpha, -e * e])


def vadv(new: Maker, n: int, m: int, d: int) -> Arguments:
    return *new.several(2, n, m, d), new(n + 1, m, d), *new.several(2, n, m, d), 0.15


def cavity_flow(new: Maker, n: int, steps: int, rounds: int) -> Arguments:
    fields = [new.xp.zeros((n, n)) for _ in "uvp"]
    return *fields, steps, rounds, 0.1 / (n - 1) ** 2, 2 / (n - 1)


def mlp(new: Maker, batch: int, *widths: int) -> Arguments:
    arguments = [new(batch, widths[0], dtype=np.float32)]
    for before, after in itertools.pairwise(widths):
        arguments += [new.weights(before, after), new(after, dtype=np.float32)]
    return tuple(arguments)


def conv2d(new: Maker, n: int, side: int, k: int, given: int, made: int) -> Arguments:
    image = new(n, side, side, given, dtype=np.float32)
    return image, new.weights(k, k, given, made), new(made, dtype=np.float32)


def nbody(new: Maker, n: int, steps: int) -> Arguments:
    return new.xp.full(n, 20 / n), new(n, 3), new(n, 3), steps, 0.01, 0.1


PROBLEMS = {
    "arc_distance": Problem(
        (37,), (1_000_000,), (10_000_000,), lambda new, n: (*new.several(4, n),)
    ),
    "go_fast": Problem((11,), (3000,), (12500,), lambda new, n: (new(n, n),)),
    "mandelbrot1": Problem(
        (14, 12, 20), (300, 300, 200), (1000, 1000, 200), lambda _, *sizes: sizes, 1e-6, 0.005
    ),
    "azimint_hist": Problem(
        (300, 7), (4_000_000, 1000), (40_000_000, 1000), lambda new, n, k: (new(n), new(n), k)
    ),
    "stockham_fft": Problem(
        (4, 3), (4, 9), (4, 10), lambda new, r, k: (new(r**k) + 1j * new(r**k), r)
    ),
    "nbody": Problem((9, 4), (100, 150), (100, 150), nbody, 1e-6),
    "gemm": Problem(
        (9, 11, 13),
        (1000, 1100, 1200),
        (2000, 2300, 2600),
        lambda new, n, m, p: (new(n, m), new(n, p), new(p, m)),
    ),
    "doitgen": Problem(
        (3, 5, 7), (110, 125, 270), (220, 250, 270), lambda new, r, q, n: (new(r, q, n), new(n, n))
    ),
    "syrk": Problem((11, 9), (1200, 1000), (1200, 1000), lambda new, n, m: (new(n, n), new(n, m))),
    "covariance": Problem((13, 9), (1400, 1200), (4000, 3200), lambda new, n, m: (new(n, m),)),
    "atax": Problem((9, 13), (4000, 5000), (18000, 22000), lambda new, m, n: (new(m, n), new(n))),
    "bicg": Problem(
        (13, 9), (5000, 4000), (22000, 18000), lambda new, n, m: (new(n, m), new(m), new(n))
    ),
    "cholesky": Problem((13,), (900,), (2000,), lambda new, n: (new.positive_definite(n),)),
    "trisolv": Problem((13,), (4000,), (16000,), lambda new, n: (new.positive_definite(n), new(n))),
    "gramschmidt": Problem((13, 9), (600, 500), (600, 500), lambda new, m, n: (new(m, n),)),
    "floyd_warshall": Problem(
        (13,), (600,), (2800,), lambda new, n: (new(n, n, low=1, high=1000, dtype=np.int32),)
    ),
    "jacobi_1d": Problem(
        (21, 3), (32000, 3999), (32000, 3999), lambda new, n, t: (new(n), new(n), t)
    ),
    "jacobi_2d": Problem(
        (11, 3), (700, 50), (2800, 400), lambda new, n, t: (*new.several(2, n, n), t)
    ),
    "fdtd_2d": Problem(
        (9, 11, 3),
        (600, 700, 60),
        (1000, 1200, 500),
        lambda new, n, m, t: (*new.several(3, n, m), new(t)),
    ),
    "seidel_2d": Problem((9, 3), (200, 39), (200, 39), lambda new, n, t: (new(n, n), t)),
    "deriche": Problem((9, 11), (2000, 1000), (3000, 1500), deriche),
    "hdiff": Problem(
        (5, 6, 7),
        (128, 128, 160),
        (256, 256, 160),
        lambda new, n, m, d: (new(n + 4, m + 4, d), new(n, m, d)),
    ),
    "vadv": Problem((4, 5, 7), (96, 96, 160), (256, 256, 160), vadv, 1e-6),
    "cavity_flow": Problem((9, 3, 4), (101, 50, 50), (101, 50, 50), cavity_flow),
    "mlp": Problem(
        (4, 3, 17, 11, 7), (8, 3, 10000, 4000, 1000), (8, 3, 30000, 10000, 1000), mlp, 1e-3
    ),
    "conv2d": Problem((2, 8, 3, 3, 4), (8, 128, 10, 3, 8), (8, 256, 20, 3, 16), conv2d, 1e-3),
}


def agree(problem: Problem, xp: Any, results: Any, expected: Any) -> bool:
    def is_close(result: Array, wanted: Array) -> bool:
        near = abs(result - wanted) <= problem.tolerance * abs(wanted).max()
        return bool(result.shape == wanted.shape and near.mean() >= 1 - problem.strays)

    sides = [side if isinstance(side, tuple) else (side,) for side in (results, expected)]
    return all(is_close(xp.asarray(a), xp.asarray(b)) for a, b in zip(*sides, strict=True))
