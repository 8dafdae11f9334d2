"""Checks and times the kernels of products.ndk on a GPU, beside PyTorch."""

import argparse
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from measure import microseconds
from torch.nn import functional

import ndkernel

SOURCE = Path(__file__).with_suffix(".ndk")
TOLERANCES = {
    torch.bfloat16: 2e-2,
    torch.float16: 3e-3,
    torch.float64: 1e-11,
    torch.complex128: 1e-11,
}


class Contest(NamedTuple):
    kernel: str
    size: str
    dtype: str
    shapes: Sequence[tuple[int, ...]]
    formula: Callable[..., Any] = torch.matmul

    @property
    def title(self) -> str:
        return f"{self.kernel} | {self.dtype} | {self.size}"

    def inputs(self) -> list[Any]:
        dtype = getattr(torch, self.dtype)
        if dtype == torch.int8:
            return [torch.randint(-99, 99, s, dtype=dtype, device="cuda") for s in self.shapes]
        return [torch.randn(shape, dtype=dtype, device="cuda") for shape in self.shapes]

    def check(self, result: Any, expected: Any) -> None:
        if self.kernel == "nearest":
            # PyTorch's formula cancels, so it misses a few near ties.
            is_right = (result != expected).float().mean() < 1e-3
        else:
            tolerance = 3e-3 if self.kernel == "fast" else TOLERANCES.get(result.dtype, 1e-5)
            is_right = (result - expected).abs().max() <= tolerance * expected.abs().max()
        if not is_right:
            raise AssertionError(f"{self.title} is wrong")


def with_tf32(a: Any, b: Any) -> Any:
    torch.backends.cuda.matmul.allow_tf32 = True
    product = a @ b
    torch.backends.cuda.matmul.allow_tf32 = False
    return product


def separate_calls(x: Any, weights: Any, bias: Any) -> Any:
    return (x @ weights.T).add_(bias).relu_()


def linear_and_relu(x: Any, weights: Any, bias: Any) -> Any:
    return functional.linear(x, weights, bias).relu_()


def attention(q: Any, k: Any, v: Any) -> Any:
    return functional.scaled_dot_product_attention(q[None], k[None], v[None])[0]


def contests() -> Iterator[Contest]:
    def matmul(dtype: str, n: int, m: int, p: int) -> Contest:
        size = f"{n}³" if n == m == p else f"{n}×{p} by {p}×{m}"
        return Contest("product", size, dtype, [(n, p), (p, m)])

    square = [(4096, 4096)] * 2
    for dtype in "bfloat16", "float16", "float64", "float32", "complex64", "complex128":
        yield matmul(dtype, 4096, 4096, 4096)
    yield Contest("fast", "4096³", "float32", square, with_tf32)
    yield Contest("bytes", "4096³", "int8", square, torch._int_mm)
    for dtype in "bfloat16", "float64":
        for sizes in (1999, 2503, 3001), (1024, 1024, 1024), (256, 256, 65536), (2**20, 16, 64):
            yield matmul(dtype, *sizes)
        for count, n in (64, 512), (4096, 64):
            yield Contest("batch", f"{count} of {n}³", dtype, [(count, n, n)] * 2)
        yield Contest("lower", "4096³", dtype, square, lambda a, b: a.tril() @ b)
    yield matmul("float32", 1999, 2503, 3001)
    yield matmul("complex64", 1999, 2503, 3001)
    layer = [*square, (4096,)]
    yield Contest("layer", "4096³, three calls", "bfloat16", layer, separate_calls)
    yield Contest("layer", "4096³, `linear`", "bfloat16", layer, linear_and_relu)
    for dtype in "float32", "bfloat16":
        shapes = [(64, 64, 56, 56), (64, 64, 3, 3)]
        yield Contest(
            "conv2d",
            "64×64×56², 64 of 3×3",
            dtype,
            shapes,
            functools.partial(functional.conv2d, padding=1),
        )
    yield Contest(
        "nearest",
        "2¹⁸ among 512, 64 dims",
        "float32",
        [(2**18, 64), (512, 64)],
        lambda x, c: ((c * c).sum(1) - 2 * x @ c.T).argmin(1),
    )
    for kernel in "attention", "attention_by_rows", "attention_by_matrices":
        yield Contest(kernel, "64 of 2048×64", "bfloat16", [(64, 2048, 64)] * 3, attention)


def time_ours(contest: Contest, inputs: list[Any], expected: Any) -> tuple[float, float]:
    """The microseconds of a call, and the seconds to the first result."""
    start = time.perf_counter()
    kernel = ndkernel.nd_kernel(SOURCE.read_text(), name=contest.kernel)
    result = kernel(*inputs)
    torch.cuda.synchronize()
    first = time.perf_counter() - start
    contest.check(result, expected)
    return microseconds(functools.partial(kernel, *inputs, out=result)), first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the rows that hold this text")
    only = parser.parse_args().only
    torch.backends.cudnn.allow_tf32 = False
    print(torch.cuda.get_device_name(), "times in µs", end="\n\n")
    print("| Kernel | Type | Size | ndkernel | PyTorch | Of its speed | First result, s |")
    print("|---|---|---|--:|--:|--:|--:|")
    for contest in contests():
        if only in contest.title:
            inputs = contest.inputs()
            ours, first = time_ours(contest, inputs, contest.formula(*inputs))
            theirs = microseconds(functools.partial(contest.formula, *inputs))
            cells = f"{ours:,.0f} | {theirs:,.0f} | {theirs / ours:.0%} | {first:.2f}"
            print(f"| {contest.title} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
