"""Checks and times the kernels of batches.ndk on a GPU, beside PyTorch."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from case import Tensor, normal
from measure import microseconds

import ndkernel

BATCH = 65536

Contest = tuple[str, str, Callable[..., Tensor], tuple[Any, ...]]


def cholesky(a: Tensor) -> Tensor:
    """Unlike `cholesky`, this does not wait for the GPU to check for failure."""
    return torch.linalg.cholesky_ex(a).L


def put(strike: Tensor, steps: int) -> Tensor:
    def exercise(t: int) -> Tensor:
        return strike[:, None] - torch.exp(0.02 * (2 * torch.arange(t + 1, device="cuda") - t))

    v = exercise(steps).clamp(min=0)
    for t in reversed(range(steps)):
        v = torch.maximum(0.499 * (v[:, :-1] + v[:, 1:]), exercise(t))
    return v[:, 0]


def contests() -> Iterator[Contest]:
    for batch, n in (BATCH, 32), (BATCH, 8), (BATCH // 8, 64):
        half = normal(batch, n, n)
        a = half @ half.mT + n * torch.eye(n, device="cuda")
        for name in "cholesky", "cholesky_by_columns", "cholesky_in_loops":
            yield name, f"{batch} of {n}²", cholesky, (a,)
    yield "put", f"{BATCH}, 256 steps", put, (0.5 + torch.rand(BATCH, device="cuda"), 256)
    yield "fft", f"{BATCH} of 256", torch.fft.fft, (torch.view_as_complex(normal(BATCH, 256, 2)),)


def main() -> None:
    kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))
    print(torch.cuda.get_device_name(), "times in µs", end="\n\n")
    print("| Kernel | Size | ndkernel | PyTorch | Gain |\n|---|---|--:|--:|--:|")
    for name, size, formula, arguments in contests():
        calls = [functools.partial(side, *arguments) for side in (kernels[name], formula)]
        result, expected = (call() for call in calls)
        if not (result - expected).abs().max() <= 1e-4 * expected.abs().max():
            raise AssertionError(f"{name} is wrong at {size}")
        ours, theirs = map(microseconds, calls)
        print(
            f"| {name} | {size} | {ours:,.0f} | {theirs:,.0f} | {theirs / ours:.2f} |", flush=True
        )


if __name__ == "__main__":
    main()
