"""The arguments of each problem, and how its kernels are checked."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.nn import functional

import ndkernel
from cliffs import formulas

Tensor = Any
SOURCE = Path(__file__).with_name("kernels.ndk")


class Maker:
    """Makes random arrays on `device`. `shrink` divides each size that is wrapped in `big`."""

    def __init__(self, device: str, shrink: int = 1) -> None:
        self.device, self.shrink = device, shrink
        torch.manual_seed(1)

    def big(self, size: int) -> int:
        return max(size // self.shrink, 2)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device)

    def below(self, end: int, *shape: int, dtype: Any = torch.int32) -> Tensor:
        return torch.randint(end, shape, device=self.device, dtype=dtype)

    def graph(self, rows: int, *width: int) -> tuple[Tensor, ...]:
        """Rows whose lengths follow a power law, with a mean of about 18."""
        rows = self.big(rows)
        lengths = (4 * self.uniform(rows).clamp(min=1e-6) ** -0.8).long().clamp(max=200_000)
        starts = functional.pad(lengths.cumsum(0), (1, 0)).int()
        owners = torch.repeat_interleave(lengths).int()
        edges = len(owners)
        return (
            starts,
            owners,
            self.below(rows, edges),
            self.normal(edges),
            self.normal(rows, *width),
        )

    def segments(self) -> tuple[Tensor, ...]:
        count = self.big(100_000)
        at = self.below(count, self.big(2**25)).sort().values
        starts = torch.searchsorted(at, torch.arange(count + 1, device=self.device)).int()
        return self.uniform(len(at)), at, starts

    def neighbours(self) -> tuple[Tensor, ...]:
        count = self.big(2**20)
        own = torch.arange(count, device=self.device, dtype=torch.int32)[:, None]
        return self.normal(count, 3), (own + self.below(512, count, 48)) % count

    def turned(self) -> tuple[Tensor, ...]:
        x = self.normal(self.big(16), 32, 256, 256)
        turn = x.new_tensor([[0.9, 0.2, 0], [-0.2, 0.9, 0]]).expand(len(x), 2, 3)
        return x, functional.affine_grid(turn, x.shape, align_corners=True)

    def matrix(self, rows: int, columns: int) -> Tensor:
        return self.normal(self.big(rows), columns)


class Problem(NamedTuple):
    make: Callable[[Maker], Any]
    unread: tuple[int, ...] = ()
    """The arguments that the floor leaves out, since some spelling does without them."""


def pick(values: tuple[Tensor, ...], *positions: int) -> tuple[Tensor, ...]:
    return tuple(values[k] for k in positions)


PROBLEMS = {
    "cumsum": Problem(lambda new: new.below(9, new.big(2**25))),
    "row_cumsum": Problem(lambda new: new.uniform(64, new.big(2**20))),
    "positives": Problem(lambda new: new.normal(new.big(2**22))),
    "decay": Problem(lambda new: new.normal(64, new.big(2**16))),
    "carried_sum": Problem(lambda new: new.uniform(32, new.big(2048), 1536)),
    "shares": Problem(lambda new: new.normal(new.big(2**24)) + 1),
    "tridiagonal": Problem(
        lambda new: tuple(new.uniform(new.big(2**16), 256) + lift for lift in (0, 3, 0, 0))
    ),
    "spmv": Problem(lambda new: new.graph(2**20), (1,)),
    "spmm": Problem(lambda new: new.graph(2**18, 64), (1,)),
    "edge_softmax": Problem(lambda new: pick(new.graph(2**20), 0, 1, 3), (1,)),
    "relax": Problem(lambda new: new.graph(2**20), (1,)),
    "row_starts": Problem(lambda new: pick(new.graph(2**21), 1, 0), (1,)),
    "segment_sum": Problem(Maker.segments),
    "forces": Problem(Maker.neighbours),
    "deposit": Problem(lambda new: (1022 * new.uniform(new.big(2**23), 2), new.normal(1024))),
    "nearest4": Problem(lambda new: (new.matrix(2**16, 3), new.normal(4096, 3))),
    "survivors": Problem(lambda new: (64 * new.matrix(2**24, 2)).round() / 64),
    "gated": Problem(
        lambda new: (new.normal(8, n := new.big(4096), 1024), new.uniform(8, n, 1024))
    ),
    "biquad": Problem(lambda new: new.matrix(2**15, 1024)),
    "drawdown": Problem(lambda new: new.matrix(8192, 8192)),
    "moving_mean": Problem(lambda new: new.normal(new.big(2**25))),
    "fill_gaps": Problem(lambda new: new.normal(new.big(2**25)).sqrt()),
    "lags": Problem(lambda new: new.normal(new.big(2**23))),
    "integral": Problem(lambda new: new.below(16, new.big(8192), 8192, dtype=torch.uint8)),
    "median3": Problem(lambda new: new.matrix(6000, 6000)),
    "warp": Problem(Maker.turned),
    "max_pool": Problem(lambda new: new.normal(new.big(4096), 112, 112)),
    "equalise": Problem(lambda new: new.below(200, new.big(16384), 8192, dtype=torch.uint8)),
    "distance": Problem(lambda new: new.uniform(new.big(8192), 8192) < 0.01),
    "boltzmann": Problem(
        lambda new: (
            new.uniform(9, n := new.big(2048), 2048).double() + 1,
            new.uniform(n, 2048) < 0.1,
        )
    ),
    "distinct": Problem(lambda new: new.below(3, new.big(2**25))),
    "hashes": Problem(lambda new: new.below(256, 256, new.big(2**20), dtype=torch.uint8)),
    "log_cumsum": Problem(lambda new: new.matrix(8192, 4096)),
    "returns": Problem(lambda new: (r := new.matrix(4096, 8192), new.uniform(*r.shape) < 0.01)),
    "lowest": Problem(lambda new: new.normal(new.big(2**25)).double()),
    "column_softmax": Problem(lambda new: new.matrix(4096, 8192)),
    "long_softmax": Problem(lambda new: new.normal(32, new.big(2**20))),
    "batch_norm": Problem(lambda new: new.normal(new.big(128), 96, 3136)),
    "cross_entropy": Problem(
        lambda new: (x := new.matrix(2048, 50257), new.below(50257, len(x), dtype=torch.int64))
    ),
    "variance": Problem(lambda new: new.matrix(16384, 4096)),
    "norm_backward": Problem(
        lambda new: (dy := new.matrix(16384, 2048), dy.flip(0), dy[0] + 1, 1 + 0 * dy[:, 0])
    ),
    "embed_backward": Problem(
        lambda new: (
            dy := new.matrix(2**18, 256),
            (50_000 ** new.uniform(len(dy))).long() - 1,
            new.normal(50_000),
        )
    ),
    "softmax_backward": Problem(lambda new: (new.matrix(8192, 4096), new.matrix(8192, 4096))),
    "pool_backward": Problem(
        lambda new: (
            dy := new.normal(new.big(4096), 56, 56),
            new.below(4, *dy.shape, dtype=torch.uint8),
        )
    ),
}


class Trial:
    """One problem's arguments, its answer, and the kernels that spell it."""

    def __init__(self, name: str, new: Maker) -> None:
        torch.backends.cudnn.allow_tf32 = False
        made = PROBLEMS[name].make(new)
        self.arguments = made if isinstance(made, tuple) else (made,)
        self.formula = getattr(formulas, name)
        self.expected = self.formula(*self.arguments)
        read = [a for k, a in enumerate(self.arguments) if k not in PROBLEMS[name].unread]
        self.bytes = sum(array.nbytes for array in (*read, self.expected))
        module = ndkernel.load(SOURCE)
        self.kernels = {key: module[key] for key in (name, f"{name}_2") if key in module}

    def check(self, name: str, results: Any) -> None:
        first = torch.from_dlpack(results[0] if isinstance(results, tuple) else results)
        got = (first[: len(self.expected)] if first.ndim else first).double()
        error = (got - self.expected.double()).norm() / self.expected.double().norm()
        if not error <= (1e-4 if self.expected.is_floating_point() else 0):
            raise AssertionError(f"{name} is off by {error:.3g}")
