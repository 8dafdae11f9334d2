"""The twenty workloads of test/workloads, at their round sizes and at odd ones."""

from typing import Any

import torch
from case import Case, CudaLaunch, Tensor, integers, normal
from torch.nn.functional import pad


def log_product(xp: Any, a: Tensor, b: Tensor) -> Tensor:
    return a * xp.log(abs(a)) * b * xp.log(abs(b))


def funky_product(xp: Any, foo: Tensor, bar: Tensor, scalar: float) -> Tensor:
    if xp is torch:
        foo, bar = foo.view(torch.int32), bar.view(torch.int32)
    return sum(foo[i] * bar[j] * scalar for i in range(len(foo)) for j in range(0, 8, 2))


def neuron_update(v: Tensor, ge: Tensor, gi: Tensor) -> tuple[Tensor, ...]:
    v += 0.0001 * ((ge + gi - (v + 0.049)) / 0.02)
    ge += 0.0001 * (-ge / 0.005)
    gi += 0.0001 * (-gi / 0.01)
    return v, ge, gi


def softmax(xp: Any, x: Tensor) -> Tensor:
    powers = xp.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def laplace(padded: Tensor) -> Tensor:
    c, low, high = slice(1, -1), slice(0, -2), slice(2, None)
    across = padded[low, c, c] + padded[high, c, c] + padded[c, low, c] + padded[c, high, c]
    return across + padded[c, c, low] + padded[c, c, high] - 6 * padded[c, c, c]


def blur(padded: Tensor, w: Tensor, axis: int) -> Tensor:
    length = padded.shape[axis] - len(w) + 1
    windows = [(slice(None),) * axis + (slice(t, t + length),) for t in range(len(w))]
    return sum(w[t] * padded[window] for t, window in enumerate(windows))


def potential(xp: Any, x: Tensor, y: Tensor, z: Tensor, mass: Tensor) -> Tensor:
    """In bands of rows, since those who do not fuse it hold several matrices at once."""

    def pull(rows: slice) -> Tensor:
        squared: Tensor = sum((c[rows, None] - c[None, :]) ** 2 for c in (x, y, z)) + 1e-3
        return (mass[None, :] * (squared.rsqrt() if xp is torch else 1 / xp.sqrt(squared))).sum(1)

    return mass * xp.concatenate([pull(slice(i, i + 8192)) for i in range(0, len(x), 8192)])


def flop_rate(a: Tensor, steps: int) -> Tensor:
    beta = a * 0 + 1
    for _ in range(steps):
        beta = beta * a + 2
    return -beta


def line(name: str, threads: int, *sizes: int) -> CudaLaunch:
    return CudaLaunch(name, (threads // 256,), sizes=sizes)


def plane(name: str, columns: int, rows: int, *sizes: int, width: int = 256) -> CudaLaunch:
    return CudaLaunch(name, (columns // width, rows * width // 256), (width, 256 // width), sizes)


def elementwise(odd: int) -> list[Case]:
    n, s, f = 2**25 - odd, 8192 - odd, 4096 - odd
    return [
        Case(
            "log_product",
            f"{n}",
            lambda: (normal(n).abs() + 0.01, normal(n).abs() + 0.01),
            lambda a, b: log_product(torch, a, b),
            log_product,
            naive=line("log_naive", n, n),
            by_hand=[line("log_v4", n // 4, n)],
        ),
        Case(
            "mesh_grid",
            f"{s}²",
            lambda: (),
            lambda: torch.stack(
                torch.meshgrid(
                    [torch.arange(s, device="cuda", dtype=torch.int32)] * 2, indexing="ij"
                )
            ),
            lambda xp: xp.indices((s, s), dtype=xp.int32),
            keywords={"n": s, "m": s},
            naive=plane("mesh_naive", s, s, s, s),
            by_hand=[plane("mesh_v4", s // 4, s, s, s)],
        ),
        Case(
            "outer_product",
            f"{s}²",
            lambda: (normal(s), normal(s)),
            torch.outer,
            lambda xp, a, b: a[:, None] * b[None, :],
            naive=plane("outer_naive", s, s, s, s),
            by_hand=[plane("outer_v4r4", s // 4, s // 4, s, s)],
        ),
        Case(
            "funky_product",
            f"{f}², 3 deep",
            lambda: (*(integers(100, d, f, f).view(torch.uint32) for d in (3, 8)), 1.1),
            lambda foo, bar, scalar: (funky_product(torch, foo, bar, scalar), f * f),
            funky_product,
            moved=(3 + 4 + 1) * 4 * f * f,
            naive=plane("funky_naive", f, f, 3, f, f),
            by_hand=[line("funky_v4", f * f // 4, 3, f, f)],
            zeroed=[1],
        ),
        Case(
            "broadcast_add",
            f"{f}²×3",
            lambda: (normal(f, f, 3), normal(1, 1, 3)),
            torch.add,
            lambda xp, a, b: a + b,
            definitions=["c=3"],
            naive=CudaLaunch("bcast_naive", (1, f // 64, f), (3, 64), (f, f)),
            by_hand=[line("bcast_v4", f * f * 3 // 4, f, f)],
        ),
        Case(
            "neuron_update",
            f"{n}",
            lambda: (normal(n), normal(n), normal(n)),
            neuron_update,
            lambda xp, *state: neuron_update(*state),
            in_place=3,
            naive=line("neuron_naive", n, n),
            by_hand=[line("neuron_v4", n // 4, n)],
        ),
    ]


def indirect(odd: int) -> list[Case]:
    n, cells, k, many = 2**26 - odd, 32768 - odd, 3276, 2**28 - odd
    return [
        Case(
            "threshold",
            f"{n}, 10% pass",
            lambda: (torch.rand(n, device="cuda"), 0.90625),
            lambda v, limit: torch.nonzero(v > limit)[:, 0],
            lambda xp, v, limit: xp.nonzero(v > limit)[0],
            moved=int(4 * n * 1.094),
            comparable=lambda spikes, count: spikes[: int(count.view(torch.int32))].sort().values,
            naive=line("thresh_naive", n, n),
            by_hand=[line("thresh_block16", n // 16, n)],
            zeroed=[1],
            skipped_peers=["torch.compile", "JAX"],
        ),
        Case(
            "propagate",
            f"{k} of {cells}",
            lambda: (
                normal(cells),
                torch.randperm(cells, device="cuda")[:k].sort().values.int(),
                normal(cells, cells),
            ),
            lambda v, spikes, weights: v + weights[spikes].sum(0),
            lambda xp, v, spikes, weights: v + weights[spikes].sum(0),
            in_place=1,
            moved=4 * k * cells,
            naive=line("prop_naive", cells, k, cells),
            by_hand=[CudaLaunch("prop_split", (cells // 1024, 33), sizes=(k, cells))],
        ),
        Case(
            "histogram",
            f"{many}",
            lambda: ((normal(many) * 20 + 128).clamp(0, 255).to(torch.uint8),),
            lambda x: torch.bincount(x, minlength=256),
            lambda xp, x: xp.bincount(
                x, **{"length" if "jax" in xp.__name__ else "minlength": 256}
            ),
            naive=line("hist_naive", many, many),
            by_hand=[
                CudaLaunch("hist_shared32", (132 * waves,), (threads,), (many,))
                for waves, threads in [(2, 1024), (4, 512), (6, 256)]
            ],
            zeroed=[0],
            skipped_peers=["torch.compile"],
        ),
        Case(
            "take",
            f"{n // 2} sorted, of {n}",
            lambda: (normal(n), integers(n, n // 2).sort().values),
            lambda x, index: x.index_select(0, index),
            lambda xp, x, index: x[index],
            naive=line("take_naive", n // 2, n // 2, n),
            by_hand=[line("take_checked", n // 8, n // 2, n)],
        ),
    ]


def reductions(odd: int) -> list[Case]:
    n, rows, s, f = 2**26 - odd, 16384 - odd, 8192 - odd, 4096 - odd
    return [
        Case(
            "dot",
            f"{n}",
            lambda: (normal(n) + 1, normal(n) + 1),
            torch.dot,
            lambda xp, a, b: xp.dot(a, b),
            naive=line("dot_naive", n, n),
            by_hand=[line("dot_tree", 256 * 132 * waves, n) for waves in (8, 16, 32)],
            zeroed=[0],
        ),
        Case(
            "column_sum",
            f"{rows}×{s}",
            lambda: (normal(rows, s),),
            lambda x: x.sum(0),
            lambda xp, x: x.sum(0),
            naive=line("colsum_naive", s, rows, s),
            by_hand=[CudaLaunch("colsum_split", (s // 1024, 132), sizes=(rows, s))],
            zeroed=[0],
        ),
        Case(
            "softmax",
            f"{rows}×{f}",
            lambda: (normal(rows, f),),
            lambda x: x.softmax(1),
            softmax,
            naive=line("softmax_naive", rows, rows, f),
            by_hand=[line("softmax_regs", rows * 256, rows, f)],
        ),
    ]


def stencils(odd: int) -> list[Case]:
    c, s = 512 - odd, 8192 - odd
    return [
        Case(
            "laplace3d",
            f"{c}³",
            lambda: (normal(c, c, c),),
            lambda x: laplace(pad(x[None], [1] * 6, "replicate")[0]),
            lambda xp, x: laplace(xp.pad(x, 1, "edge")),
            naive=CudaLaunch("lap_naive", (c // 128, c // 2, c), (128, 2), (c,)),
            by_hand=[
                CudaLaunch("lap_v4z8", (c // 4 // x, c // y, c // 8), (x, y), (c,))
                for x, y in [(32, 8), (8, 32)]
            ],
        ),
        Case(
            "blur_rows",
            f"{s}², 17 taps",
            lambda: (normal(s, s), normal(17)),
            lambda x, w: blur(pad(x[None], [8, 8, 0, 0], "replicate")[0], w, 1),
            lambda xp, x, w: blur(xp.pad(x, ((0, 0), (8, 8)), "edge"), w, 1),
            naive=plane("rows_naive", s, s, s),
            by_hand=[plane("rows_v4", s // 4, s, s)],
        ),
        Case(
            "blur_columns",
            f"{s}², 17 taps",
            lambda: (normal(s, s), normal(17)),
            lambda x, w: blur(pad(x[None], [0, 0, 8, 8], "replicate")[0], w, 0),
            lambda xp, x, w: blur(xp.pad(x, ((8, 8), (0, 0)), "edge"), w, 0),
            definitions=["k=17"],
            naive=plane("cols_naive", s, s, s),
            by_hand=[plane("cols_v4y8", s // 4, s // 8, s, width=width) for width in (32, 256)],
        ),
        Case(
            "transpose",
            f"{s}²",
            lambda: (normal(s, s),),
            lambda x: x.T.contiguous(),
            lambda xp, x: x.T.copy(),
            naive=plane("tr_naive", s, s, s, width=32),
            by_hand=[CudaLaunch("tr_shared", (s // 64, s // 64), (32, 8), (s,))],
        ),
    ]


def arithmetic() -> list[Case]:
    bodies, n, f = 65536, 2**24, 4096
    return [
        Case(
            "potential",
            f"{bodies}",
            lambda: (normal(bodies), normal(bodies), normal(bodies), normal(bodies).abs()),
            lambda *columns: potential(torch, *columns),
            potential,
            moved=0,
            naive=line("nbody_naive", bodies, bodies),
            by_hand=[CudaLaunch("nbody_tiled", (bodies // 1024, 32), sizes=(bodies,))],
            zeroed=[0],
        ),
        Case(
            "flop_rate",
            f"{n}, 512 steps",
            lambda: (torch.rand(n, device="cuda", dtype=torch.float64), 512),
            flop_rate,
            moved=0,
            naive=line("flops_naive", n),
            by_hand=[line("flops_v2", n // 2)],
            skipped_peers=["PyTorch", "torch.compile"],
        ),
        Case(
            "matmul",
            f"{f}³",
            lambda: (normal(f, f), normal(f, f)),
            torch.matmul,
            lambda xp, a, b: a @ b,
            moved=0,
            naive=plane("mm_naive", f, f, f, width=32),
            by_hand=[CudaLaunch("mm_shared", (f // 128, f // 128), (16, 16), (f,))],
            skipped_peers=["torch.compile"],
        ),
    ]


def memory_bound(odd: int) -> list[Case]:
    return [*elementwise(odd), *indirect(odd), *reductions(odd), *stencils(odd)]
