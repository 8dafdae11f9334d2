"""Kernels beyond the workloads, and the element types, orders and shapes that could be cliffs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from case import OTHERS, Case, Tensor, integers, normal
from torch.nn import functional


def heat(u: Tensor) -> Tensor:
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return u[1:-1, 1:-1] + 0.1 * (around - 4 * u[1:-1, 1:-1])


def jacobi3d(u: Tensor) -> Tensor:
    y = u.clone()
    around: Tensor = sum(u.roll(step, axis) for axis in range(3) for step in (-1, 1))
    y[1:-1, 1:-1, 1:-1] = (around / 6)[1:-1, 1:-1, 1:-1]
    return y


def filter2d(x: Tensor, f: Tensor) -> Tensor:
    n, r = len(x), len(f) // 2
    padded = functional.pad(x, [r] * 4)
    taps = range(len(f))
    return sum(f[a, b] * padded[a : a + n, b : b + n] for a in taps for b in taps)


def life(cells: Tensor) -> Tensor:
    around: Tensor = sum(cells.roll((a, b), (0, 1)) for a in (-1, 0, 1) for b in (-1, 0, 1)) - cells
    return ((around == 3) | ((around == 2) & (cells == 1))).to(torch.uint8)


def box_rgb(x: Tensor) -> Tensor:
    n = len(x)
    near = torch.arange(-1, n + 1, device=x.device).clamp(0, n - 1)
    padded = x[near][:, near].short()
    total: Tensor = sum(padded[a : a + n, b : b + n] for a in range(3) for b in range(3))
    return (total // 9).to(torch.uint8)


def banded_matrix(rows: int, per_row: int) -> Sequence[Tensor]:
    lengths = integers(per_row + 1, rows) + per_row // 2
    starts = functional.pad(lengths.cumsum(0), [1, 0]).int()
    row = torch.repeat_interleave(lengths)
    columns = (row + integers(2048, len(row))) % rows
    return starts, columns.int(), normal(len(row)), normal(rows)


def sparse_matvec(starts: Tensor, columns: Tensor, values: Tensor, x: Tensor) -> Tensor:
    return torch.sparse_csr_tensor(starts, columns, values, (len(x), len(x))) @ x


def pair(*shape: int) -> Callable[[], Sequence[Tensor]]:
    return lambda: (normal(*shape), normal(*shape))


def stencils_and_norms() -> list[Case]:
    s, c = 8192, 512
    return [
        Case(
            "layer_norm",
            "65536×1024",
            lambda: (normal(65536, 1024), normal(1024), normal(1024)),
            lambda x, gain, bias: functional.layer_norm(x, (1024,), gain, bias),
        ),
        Case("heat", f"{s}²", lambda: (normal(s, s),), heat, comparable=lambda y: y[1:-1, 1:-1]),
        Case("jacobi3d", f"{c}³", lambda: (normal(c, c, c),), jacobi3d),
        Case("filter2d", f"{s}², 5×5", lambda: (normal(s, s), normal(5, 5)), filter2d),
        Case("life", "16384²", lambda: (integers(2, 16384, 16384, dtype=torch.uint8),), life),
        Case("box_rgb", f"{s}²×3", lambda: (normal(s, s, 3, dtype=torch.uint8),), box_rgb),
    ]


def sums_and_products() -> list[Case]:
    return [
        Case(
            "channel_sum",
            "256×128×3136",
            lambda: (normal(256, 128, 3136),),
            lambda x: x.sum((0, 2)),
        ),
        Case("middle_max", "64×4096×512", lambda: (normal(64, 4096, 512),), lambda x: x.amax(1)),
        Case("argmax", "16384×8192", lambda: (normal(16384, 8192),), lambda x: x.argmax(1)),
        Case("matvec", "16384×8192", lambda: (normal(16384, 8192), normal(8192)), torch.mv),
        Case(
            "sparse_matvec",
            "2²¹ rows of 16 to 48",
            lambda: banded_matrix(2**21, 32),
            sparse_matvec,
            skipped_peers=["torch.compile"],
        ),
        Case("distances", "8192², 3 dims", pair(8192, 3), torch.cdist),
        Case("distances", "8192², 32 dims", pair(8192, 32), torch.cdist, moved=0),
        Case("distances", "8192², 128 dims", pair(8192, 128), torch.cdist, moved=0),
        Case("small_products", "2²² of 3×3", pair(2**22, 3, 3), torch.bmm),
        Case("small_products", "2¹⁹ of 8×8", pair(2**19, 8, 8), torch.bmm),
        Case("matmul_loop", "4096³", pair(4096, 4096), torch.matmul, moved=0),
        Case(
            "matmul_loop",
            "2²⁰×64 by 64×16",
            lambda: (normal(2**20, 64), normal(64, 16)),
            torch.matmul,
        ),
        Case(
            "embed",
            "65536 of 2²⁰×1024",
            lambda: (normal(2**20, 1024), integers(2**20, 65536)),
            lambda table, ids: table.index_select(0, ids),
            moved=2 * 4 * 65536 * 1024,
        ),
        Case(
            "weighted_bins",
            "2²⁶ into 1024",
            lambda: (integers(1024, 2**26), normal(2**26) + 1),
            lambda at, weight: torch.bincount(at, weight),
            skipped_peers=["torch.compile"],
        ),
    ]


def others() -> list[Case]:
    return [replace(case, file=OTHERS) for case in [*stencils_and_norms(), *sums_and_products()]]


def matrices(shape: tuple[int, int], dtype: Any, orders: str) -> list[Tensor]:
    return [
        normal(*shape, dtype=dtype) if order == "C" else normal(*shape[::-1], dtype=dtype).T
        for order in orders
    ]


def total(axis: int, x: Tensor) -> Tensor:
    return x.sum(axis, dtype=x.dtype)


def cliffs() -> list[Case]:
    """The orders are those of the inputs; outputs are in C order."""
    layouts = [
        ((8192, 8192), torch.float32, "FF"),
        ((8191, 8191), torch.float32, "CF"),
        ((8192, 8192), torch.float64, "CC"),
        ((16384, 8192), torch.float16, "CC"),
        ((16384, 16384), torch.uint8, "CC"),
        ((16384, 8192), torch.float16, "FC"),
        ((16384, 16384), torch.uint8, "FC"),
        ((16383, 8191), torch.float16, "CC"),
        ((16383, 16383), torch.uint8, "CC"),
        ((2**24, 3), torch.float32, "CC"),
        ((3, 2**24), torch.float32, "CC"),
        ((2**24, 3), torch.float32, "FF"),
        ((3, 2**24), torch.float32, "FF"),
        ((2**22, 20), torch.float32, "CC"),
    ]
    cases = []
    for shape, dtype, orders in layouts:
        label = f"{shape[0]}×{shape[1]} {str(dtype).removeprefix('torch.')}"
        both, one = (partial(matrices, shape, dtype, used) for used in (orders, orders[0]))
        cases += [
            Case("add", f"{label} {orders}", both, torch.add, file=OTHERS),
            Case("sum_rows", f"{label} {orders[0]}", one, partial(total, 1), file=OTHERS),
            Case("sum_columns", f"{label} {orders[0]}", one, partial(total, 0), file=OTHERS),
        ]
    return cases
