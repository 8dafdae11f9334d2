"""The workloads at their CPU sizes, with the same in NumPy or SciPy."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import ndimage, special

Array = Any

MANDELBROT = """(int32[n,m] steps) << [i in n, j in m] << ():
    float32 re = 3 * float32(j) / float32(m) - 2, im = 2 * float32(i) / float32(n) - 1;
    float32 x = 0, y = 0;
    int32 k = 0;
    while (k < 256 && x * x + y * y < 4) {
        float32 next = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next;
        k++;
    }
    steps(i, j) = k;"""


@dataclass(frozen=True)
class Case:
    name: str
    size: str
    inputs: Callable[[int], tuple[Any, ...]]
    """Given how many times the usual data to make."""
    formula: Callable[..., Any]
    """Takes the inputs, then an array for each output that is not in place. Gives the first
    output."""
    in_place: int = 0
    """How many of the first inputs are also the outputs."""
    keywords: dict[str, int] = field(default_factory=dict)
    moved: int | None = None
    """The fewest bytes that it can move, unless that is the size of its arrays. 0 if it is bound by
    arithmetic."""
    comparable: Callable[..., Array] = lambda first, *_: first
    """Turns the outputs into what `formula` gives."""
    grows: bool = False
    """Whether it is also timed on more data."""


def uniform(*shape: int, end: float = 1, dtype: Any = np.float32) -> Array:
    """Repeats after a prime number of values, which is far quicker than drawing them all."""
    return np.resize(((0.001 + 0.999 * RANDOM.random(1_000_003)) * end).astype(dtype), shape)


RANDOM = np.random.default_rng(0)


def log_product(a: Array, b: Array, y: Array) -> Array:
    return np.multiply(a * np.log(abs(a)) * b, np.log(abs(b)), out=y)


def mesh_grid(y: Array) -> Array:
    y[0], y[1] = np.ogrid[: y.shape[1], : y.shape[2]]
    return y


def funky_product(foo: Array, bar: Array, scalar: float, y: Array, _: Array) -> Array:
    y[...] = 0
    for left in foo:
        for right in bar[::2]:
            y += (left * right).astype(np.float32) * scalar
    return y


def neuron_update(v: Array, ge: Array, gi: Array) -> Array:
    v += 0.0001 * ((ge + gi - (v + 0.049)) / 0.02)
    ge += 0.0001 * (-ge / 0.005)
    gi += 0.0001 * (-gi / 0.01)
    return v


def propagate(v: Array, spikes: Array, weights: Array) -> Array:
    for spike in spikes:
        v += weights[spike]
    return v


def potential(x: Array, y: Array, z: Array, mass: Array, phi: Array) -> Array:
    for first in range(0, len(x), 16):
        rows = slice(first, first + 16)
        squared = sum((c[rows, None] - c) ** 2 for c in (x, y, z)) + np.float32(1e-3)
        phi[rows] = mass[rows] * (1 / np.sqrt(squared) @ mass)
    return phi


def flop_rate(a: Array, steps: int, y: Array) -> Array:
    y[...] = 1
    for _ in range(steps):
        y *= a
        y += 2
    return np.negative(y, out=y)


def bell(n: int) -> Array:
    return np.resize(RANDOM.normal(128, 20, 1_000_003).clip(0, 255).astype(np.uint8), n)


def sorted_indices(count: int, end: int) -> Array:
    return np.sort(RANDOM.integers(0, end, count, np.int32))


CASES = [
    Case("log_product", "2^25", lambda _: (uniform(2**25), uniform(2**25)), log_product),
    Case("mesh_grid", "2896²", lambda _: (), mesh_grid, keywords={"n": 2896, "m": 2896}),
    Case("outer_product", "2896²", lambda k: (uniform(2896 * k), uniform(2896)), np.outer),
    Case(
        "funky_product",
        "2048², 3 deep",
        lambda _: (*(uniform(d, 2048, 2048, end=100, dtype=np.uint32) for d in (3, 8)), 1.1),
        funky_product,
        moved=(3 + 4 + 1) * 4 * 2048**2,
    ),
    Case("broadcast_add", "1448²×3", lambda _: (uniform(1448, 1448, 3), uniform(1, 1, 3)), np.add),
    Case(
        "neuron_update",
        "2^22",
        lambda k: tuple(uniform(k << 22) for _ in range(3)),
        neuron_update,
        in_place=3,
        grows=True,
    ),
    Case(
        "threshold",
        "2^23, 10% pass",
        lambda k: (uniform(k << 23), 0.90625),
        lambda v, limit, *_: np.flatnonzero(v > limit),
        moved=int(4 * 2**23 * 1.094),
        comparable=lambda spikes, count: np.sort(spikes[: int(count)]),
        grows=True,
    ),
    Case(
        "propagate",
        "1158 of 11585",
        lambda _: (uniform(11585), sorted_indices(1158, 11585), uniform(11585, 11585)),
        propagate,
        in_place=1,
        moved=4 * 1158 * 11585,
    ),
    Case(
        "dot",
        "2^23",
        lambda k: (uniform(k << 23) - 0.5, uniform(k << 23) - 0.5),
        lambda a, b, _: a @ b,
        grows=True,
    ),
    Case(
        "column_sum",
        "4096²",
        lambda k: (uniform(4096 * k, 4096),),
        lambda x, y: x.sum(0, out=y),
        grows=True,
    ),
    Case(
        "softmax", "2048×4096", lambda _: (uniform(2048, 4096),), lambda x, _: special.softmax(x, 1)
    ),
    Case(
        "laplace3d",
        "256³",
        lambda k: (uniform(256 * k, 256, 256),),
        lambda x, y: ndimage.laplace(x, y, "nearest"),
        grows=True,
    ),
    Case(
        "blur_rows",
        "4096², 17 taps",
        lambda _: (uniform(4096, 4096), uniform(17)),
        lambda x, w, y: ndimage.correlate1d(x, w, 1, y, "nearest"),
    ),
    Case(
        "blur_columns",
        "2896², 17 taps",
        lambda _: (uniform(2896, 2896), uniform(17)),
        lambda x, w, y: ndimage.correlate1d(x, w, 0, y, "nearest"),
    ),
    Case("transpose", "2896²", lambda _: (uniform(2896, 2896),), lambda x, y: np.positive(x.T, y)),
    Case(
        "histogram",
        "2^25",
        lambda k: (bell(k << 25),),
        lambda x, _: np.bincount(x, minlength=256),
        grows=True,
    ),
    Case(
        "take",
        "2^22 sorted, of 2^23",
        lambda _: (uniform(2**23), sorted_indices(2**22, 2**23)),
        lambda x, index, _: x.take(index),
    ),
    Case("potential", "8192", lambda _: tuple(uniform(8192) for _ in range(4)), potential, moved=0),
    Case(
        "flop_rate",
        "2^18, 512 steps",
        lambda _: (uniform(2**18, dtype=np.float64), 512),
        flop_rate,
        moved=0,
    ),
    Case(
        "matmul", "1024³", lambda _: (uniform(1024, 1024), uniform(1024, 1024)), np.matmul, moved=0
    ),
]
