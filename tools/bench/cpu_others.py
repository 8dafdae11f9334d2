"""The kernels of others.ndk at CPU sizes, and the types, orders and shapes that could be cliffs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from cpu_workloads import RANDOM, Array, Case, uniform
from scipy import ndimage, sparse, spatial


def arrays(*shapes: tuple[int, ...]) -> Callable[[int], tuple[Any, ...]]:
    return lambda _: tuple(uniform(*shape) for shape in shapes)


def integers(end: int, *shape: int) -> Array:
    return uniform(*shape, end=end, dtype=np.int32)


def layer_norm(x: Array, gain: Array, bias: Array, _: Array) -> Array:
    centred = x - x.mean(1, keepdims=True)
    return centred / np.sqrt((centred**2).mean(1, keepdims=True) + 1e-5) * gain + bias


def heat(u: Array, _: Array) -> Array:
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return u[1:-1, 1:-1] + 0.1 * (around - 4 * u[1:-1, 1:-1])


def jacobi3d(u: Array, y: Array) -> Array:
    y[...] = u
    around = sum(np.roll(u, step, axis) for axis in range(3) for step in (-1, 1))
    y[1:-1, 1:-1, 1:-1] = np.divide(around, 6)[1:-1, 1:-1, 1:-1]
    return y


def life(cells: Array, _: Array) -> Array:
    rows = cells + np.roll(cells, 1, 0) + np.roll(cells, -1, 0)
    around = rows + np.roll(rows, 1, 1) + np.roll(rows, -1, 1) - cells
    return (around == 3) | ((around == 2) & (cells == 1))


def banded_matrix(_: int) -> tuple[Array, ...]:
    rows = 2**18
    lengths = RANDOM.integers(16, 49, rows)
    row = np.repeat(np.arange(rows, dtype=np.int32), lengths)
    starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    return starts, (row + integers(2048, len(row))) % rows, uniform(len(row)), uniform(rows)


def sparse_matvec(starts: Array, columns: Array, values: Array, x: Array, _: Array) -> Array:
    return sparse.csr_array((values, columns, starts), (len(x), len(x))) @ x


def distances(a: Array, b: Array, _: Array) -> Array:
    return spatial.distance.cdist(a, b)


def matrices(shape: tuple[int, int], dtype: str, orders: str, _: int) -> tuple[Array, ...]:
    make = partial(uniform, end=100 if dtype == "uint8" else 1, dtype=dtype)
    return tuple(make(*shape) if order == "C" else make(*shape[::-1]).T for order in orders)


def total(axis: int, x: Array, _: Array) -> Array:
    # Along a long axis that is not the last, NumPy's `float32` sum is too far off to check by.
    return x.sum(axis, np.float64 if x.shape[axis] > 2**16 else x.dtype)


def cliffs() -> list[Case]:
    """The orders are those of the inputs; outputs are in C order."""
    layouts = [
        ((2896, 2896), "float32", "FF"),
        ((2895, 2895), "float32", "CF"),
        ((2048, 2048), "float64", "CC"),
        ((5791, 5791), "uint8", "CC"),
        ((4096, 8192), "uint8", "FC"),
        ((2**21, 3), "float32", "CC"),
        ((2**21, 3), "float32", "FF"),
        ((3, 2**21), "float32", "FF"),
        ((2**19, 20), "float32", "CC"),
    ]
    cases = []
    for shape, dtype, orders in layouts:
        label = f"{shape[0]}×{shape[1]} {dtype}"
        both, one = (partial(matrices, shape, dtype, used) for used in (orders, orders[0]))
        cases += [
            Case("add", f"{label} {orders}", both, np.add),
            Case("sum_rows", f"{label} {orders[0]}", one, partial(total, 1)),
            Case("sum_columns", f"{label} {orders[0]}", one, partial(total, 0)),
        ]
    return cases


OTHERS = [
    Case("layer_norm", "8192×1024", arrays((8192, 1024), (1024,), (1024,)), layer_norm),
    Case("heat", "2896²", arrays((2896, 2896)), heat, comparable=lambda y: y[1:-1, 1:-1]),
    Case("jacobi3d", "200³", arrays((200, 200, 200)), jacobi3d),
    Case(
        "filter2d",
        "2896², 5×5",
        arrays((2896, 2896), (5, 5)),
        lambda x, f, y: ndimage.correlate(x, f, y, "constant"),
    ),
    Case("life", "5792²", lambda _: (uniform(5792, 5792, end=2, dtype=np.uint8),), life),
    Case("channel_sum", "32×128×3136", arrays((32, 128, 3136)), lambda x, _: x.sum((0, 2))),
    Case("middle_max", "64×512×512", arrays((64, 512, 512)), lambda x, y: x.max(1, y)),
    Case("matvec", "4096²", arrays((4096, 4096), (4096,)), np.matmul),
    Case("sparse_matvec", "2^18 rows of 16 to 48", banded_matrix, sparse_matvec),
    Case("distances", "2896², 3 dims", arrays((2896, 3), (2896, 3)), distances),
    Case("distances", "1024², 128 dims", arrays((1024, 128), (1024, 128)), distances, moved=0),
    Case("small_products", "2^19 of 3×3", arrays((2**19, 3, 3), (2**19, 3, 3)), np.matmul),
    Case("small_products", "2^16 of 8×8", arrays((2**16, 8, 8), (2**16, 8, 8)), np.matmul),
    Case(
        "embed",
        "8192 of 2^14×1024",
        lambda _: (uniform(2**14, 1024), integers(2**14, 8192)),
        lambda table, ids, _: table[ids],
        moved=2 * 4 * 8192 * 1024,
    ),
    Case(
        "weighted_bins",
        "2^23 into 1024",
        lambda _: (integers(1024, 2**23), uniform(2**23)),
        lambda at, weight, _: np.bincount(at, weight),
    ),
    *cliffs(),
]
