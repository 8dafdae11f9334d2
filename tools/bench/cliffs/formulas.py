"""Each problem in PyTorch. The result is what the kernel's first output starts with."""

from typing import Any

import torch
from torch.nn import functional

Tensor = Any

CX, CY = [0, 1, 0, -1, 0, 1, -1, -1, 1], [0, 0, 1, 0, -1, 1, 1, -1, -1]
BACK, WEIGHT = [0, 3, 4, 1, 2, 7, 8, 5, 6], [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4


def cumsum(x: Tensor) -> Tensor:
    return x.cumsum(-1, dtype=x.dtype)


row_cumsum = cumsum


def positives(x: Tensor) -> Tensor:
    return x[x > 0]


def decay(x: Tensor) -> Tensor:
    powers = 0.999 ** torch.arange(x.shape[1], device=x.device, dtype=torch.float64)
    return ((x / powers).cumsum(1) * powers).float()


def carried_sum(x: Tensor) -> Tensor:
    return x.cumsum(1).sum(2)


def shares(x: Tensor) -> Tensor:
    return x / x.sum()


def tridiagonal(a: Tensor, d: Tensor, c: Tensor, x: Tensor) -> Tensor:
    e, y = [c[:, 0] / d[:, 0]], [x[:, 0] / d[:, 0]]
    for j in range(1, x.shape[1]):
        w = 1 / (d[:, j] - a[:, j] * e[-1])
        e.append(c[:, j] * w)
        y.append((x[:, j] - a[:, j] * y[-1]) * w)
    for j in reversed(range(x.shape[1] - 1)):
        y[j] = y[j] - e[j] * y[j + 1]
    return torch.stack(y, 1)


def spmv(p: Tensor, _: Tensor, c: Tensor, v: Tensor, x: Tensor) -> Tensor:
    return torch.sparse_csr_tensor(p, c, v, (len(x), len(x)), check_invariants=False) @ x


spmm = spmv


def edge_softmax(p: Tensor, r: Tensor, v: Tensor) -> Tensor:
    e = torch.exp(v - torch.segment_reduce(v, "max", offsets=p, unsafe=True)[r])
    return e / e.new_zeros(len(p)).index_add_(0, r, e)[r]


def relax(_: Tensor, r: Tensor, c: Tensor, v: Tensor, x: Tensor) -> Tensor:
    return x.index_reduce(0, r, x[c] + v, "amin")


def row_starts(r: Tensor, like: Tensor) -> Tensor:
    return functional.pad(torch.bincount(r, minlength=len(like) - 1).cumsum(0), (1, 0)).int()


def segment_sum(x: Tensor, _: Tensor, p: Tensor) -> Tensor:
    return torch.segment_reduce(x, "sum", offsets=p, unsafe=True)


def forces(x: Tensor, near: Tensor) -> Tensor:
    d = x[:, None] - x[near]
    s = (d * d).sum(2, keepdim=True) + 1
    return ((2 * s**-7 - s**-4) * d).sum(1)


def deposit(x: Tensor, like: Tensor) -> Tensor:
    side, cell = len(like), x.int()
    u, v = (x - cell).unbind(1)
    y, first = x.new_zeros(side * side), cell[:, 0] * side + cell[:, 1]
    for s, t in (0, 0), (0, 1), (1, 0), (1, 1):
        y.index_add_(0, first + (s * side + t), (u if s else 1 - u) * (v if t else 1 - v))
    return y.view(side, side)


def nearest4(x: Tensor, c: Tensor) -> Tensor:
    return torch.cdist(x, c).topk(4, largest=False).values ** 2


def survivors(x: Tensor) -> Tensor:
    return x[(x * x).sum(1) < 1]


def recurrence(a: Tensor, b: Tensor, dim: int) -> Tensor:
    """`h = a * h + b`, by doubling."""
    a, b, step = a.movedim(dim, 0).clone(), b.movedim(dim, 0).clone(), 1
    while step < len(b):
        b[step:] = b[step:] + a[step:] * b[:-step]
        a[step:] = a[step:] * a[:-step]
        step *= 2
    return b.movedim(0, dim)


def gated(x: Tensor, gate: Tensor) -> Tensor:
    return recurrence(1 - gate, gate * x, 1)


def biquad(x: Tensor) -> Tensor:
    """The response has died away after 64 taps."""
    taps = [1.0, 1.2]
    while len(taps) < 64:
        taps.append(1.2 * taps[-1] - 0.5 * taps[-2])
    return functional.conv1d(functional.pad(x, (63, 0))[:, None], x.new_tensor([[taps[::-1]]]))[
        :, 0
    ]


def drawdown(x: Tensor) -> Tensor:
    level = x.cumsum(1)
    return (level.cummax(1).values - level).amax(1)


def moving_mean(x: Tensor) -> Tensor:
    sums = functional.pad(x.cumsum(0, dtype=torch.float64), (1, 0))
    return ((sums[64:] - sums[:-64]) / 64).float()


def fill_gaps(x: Tensor) -> Tensor:
    is_known = ~x.isnan()
    return functional.pad(x[is_known], (1, 0))[is_known.cumsum(0)]


def lags(x: Tensor) -> Tensor:
    return torch.stack([x[:-64] @ x[k : k - 64] for k in range(64)])


def integral(x: Tensor) -> Tensor:
    return x.cumsum(1, dtype=torch.int32).cumsum(0, dtype=torch.int32)


def median3(x: Tensor) -> Tensor:
    padded = functional.pad(x[None], (1,) * 4, mode="replicate")[0]
    return padded.unfold(0, 3, 1).unfold(1, 3, 1).flatten(2).median(2).values


def warp(x: Tensor, at: Tensor) -> Tensor:
    return functional.grid_sample(x, at, align_corners=True)


def max_pool(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, 3, 2, 1)


def equalise(x: Tensor) -> Tensor:
    levels = torch.bincount(x.flatten(), minlength=256).cumsum(0) * 255 // x.numel()
    return levels.to(torch.uint8)[x.int()]


def distance(wall: Tensor) -> Tensor:
    def since(marks: Tensor) -> Tensor:
        place = torch.arange(marks.shape[1], device=marks.device, dtype=torch.int32)
        return place - torch.where(marks, place, -1).cummax(1).values

    return torch.minimum(since(wall), since(wall.flip(1)).flip(1))


def boltzmann(f: Tensor, solid: Tensor) -> Tensor:
    moves = list(zip(CY, CX, strict=True))
    g = [
        torch.where(solid.roll(move, (0, 1)), f[BACK[d]], f[d].roll(move, (0, 1)))
        for d, move in enumerate(moves)
    ]
    rho = sum(g)
    uy, ux = (sum(part * step for part, step in zip(g, c, strict=True)) / rho for c in (CY, CX))
    for d, (cy, cx) in enumerate(moves):
        cu = 3 * (cx * ux + cy * uy)
        settled = WEIGHT[d] * rho * (1 + cu + cu * cu / 2 - 1.5 * (ux * ux + uy * uy))
        g[d] = g[d] + 1.2 * (settled - g[d])
    return torch.where(solid, f, torch.stack(g))


def distinct(x: Tensor) -> Tensor:
    return x.unique_consecutive()


def hashes(x: Tensor) -> Tensor:
    factors = torch.full(x.shape[1:], 33, device=x.device)
    factors[0] = 1
    return (x * factors.cumprod(0).flip(0).int()).sum(1, dtype=torch.int32)


def log_cumsum(x: Tensor) -> Tensor:
    return x.logcumsumexp(1)


def returns(reward: Tensor, ends: Tensor) -> Tensor:
    return recurrence(0.99 * ~ends.flip(0), reward.flip(0), 0).flip(0)


def lowest(x: Tensor) -> Tensor:
    return torch.stack(list(x.min(0)))


def column_softmax(x: Tensor) -> Tensor:
    return x.softmax(0)


def long_softmax(x: Tensor) -> Tensor:
    return x.softmax(1)


def batch_norm(x: Tensor) -> Tensor:
    return functional.batch_norm(x, None, None, training=True)


def cross_entropy(x: Tensor, label: Tensor) -> Tensor:
    return functional.cross_entropy(x, label)


def variance(x: Tensor) -> Tensor:
    return x.var(1, correction=0)


def norm_backward(dy: Tensor, normed: Tensor, gain: Tensor, scale: Tensor) -> Tensor:
    """PyTorch's own kernel starts from the input, which here has a mean of 0."""
    shape, scale = gain.shape, scale[:, None]
    return torch.ops.aten.native_layer_norm_backward(
        dy, normed, shape, 0 * scale, scale, gain, None, [True, True, False]
    )[0]


def embed_backward(dy: Tensor, word: Tensor, like: Tensor) -> Tensor:
    return dy.new_zeros(len(like), dy.shape[1]).index_add_(0, word, dy)


def softmax_backward(dy: Tensor, y: Tensor) -> Tensor:
    return torch.ops.aten._softmax_backward_data(dy, y, 1, y.dtype)


def pool_backward(dy: Tensor, won: Tensor) -> Tensor:
    corners = torch.arange(4, device=dy.device, dtype=torch.uint8).view(2, 1, 2)
    chosen = torch.where(won[:, :, None, :, None] == corners, dy[:, :, None, :, None], 0)
    return chosen.flatten(3).flatten(1, 2)
