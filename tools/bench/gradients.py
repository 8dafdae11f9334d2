"""Checks and times the kernels of gradients.ndk with their gradients, beside PyTorch and JAX."""

import argparse
import functools
import importlib
import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from measure import batch_microseconds, microseconds
from torch.nn import functional

import ndkernel

SOURCE = Path(__file__).with_suffix(".ndk")
HEAD_START_CYCLES = 20_000_000


class Contest(NamedTuple):
    kernel: str
    size: str
    inputs: Callable[[], list[Any]]
    formula: Callable[..., Any]
    compiles: bool = True


def normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", requires_grad=True)


def uniform(low: float, high: float, *shape: int) -> Any:
    return torch.empty(shape, device="cuda").uniform_(low, high).requires_grad_()


def laplacian(x: Any) -> Any:
    p = functional.pad(x, (1, 1, 1, 1))
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * x


def bilinear(x: Any, at: Any) -> Any:
    return functional.grid_sample(x[None, None], at[None], align_corners=True)[0, 0]


def swirl(n: int) -> Any:
    rows, columns = torch.meshgrid(*[torch.linspace(-1, 1, n, device="cuda")] * 2, indexing="ij")
    at = torch.stack([columns + 0.1 * (3 * rows).sin(), rows + 0.1 * (3 * columns).cos()], -1)
    return at.requires_grad_()


def potential(x: Any) -> Any:
    return (((x[:, None] - x) ** 2).sum(-1) + 0.01).rsqrt().sum(1)


def recurrence(a: Any, b: Any) -> Any:
    states = [torch.zeros_like(a[0])]
    for factor, term in zip(a.unbind(), b.unbind(), strict=True):
        states.append(factor * states[-1] + term)
    return torch.stack(states[1:])


def contests() -> Iterator[Contest]:
    rows, columns = 16384, 4096
    size = f"{rows}×{columns}"
    yield Contest(
        "rms_norm",
        size,
        lambda: [normal(rows, columns), normal(columns)],
        lambda x, w: functional.rms_norm(x, w.shape, w, 1e-6),
    )
    yield Contest(
        "swiglu",
        "2²⁶",
        lambda: [normal(2**26), normal(2**26)],
        lambda gate, up: functional.silu(gate) * up,
    )
    yield Contest(
        "cross_entropy",
        "8192×32000",
        lambda: [normal(8192, 32000), torch.randint(32000, (8192,), device="cuda")],
        functional.cross_entropy,
    )
    yield Contest("softmax", size, lambda: [normal(rows, columns)], lambda x: x.softmax(1))
    yield Contest("stencil", "8192²", lambda: [normal(8192, 8192)], laplacian)
    yield Contest("bilinear", "4096²", lambda: [normal(4096, 4096), swirl(4096)], bilinear)
    yield Contest("potential", "16384", lambda: [normal(16384, 3)], potential)
    steps = 256, 2**18
    yield Contest(
        "recurrence",
        "256 steps of 2¹⁸",
        lambda: [uniform(0, 1, *steps), normal(*steps)],
        recurrence,
        False,
    )


def both_ways(function: Callable[..., Any], inputs: list[Any], cotangent: Any) -> list[Any]:
    result = function(*inputs)
    return [result, *torch.autograd.grad(result, [x for x in inputs if x.requires_grad], cotangent)]


def check(name: str, results: list[Any], expected: list[Any]) -> None:
    for ours, theirs in zip(results, expected, strict=True):
        # A point on the edge of a cell may take the slope of either side.
        if not ((ours - theirs).abs() > 2e-3 * theirs.abs().max()).float().mean() < 1e-3:
            raise AssertionError(f"{name} is wrong")


def queued_microseconds(run: Callable[[], Any], count: int = 4) -> float:
    """The GPU's own time: it is kept busy until the host has queued all the calls."""
    lead = functools.partial(torch.cuda._sleep, HEAD_START_CYCLES)
    return statistics.median(batch_microseconds(run, count, lead=lead) for _ in range(3))


def time_operations(only: list[str], compiles: bool) -> None:
    print("| Kernel | Size | ndkernel | PyTorch | `torch.compile` | Ours / best |")
    print("|---|---|--:|--:|--:|--:|")
    ratios = []
    for contest in (each for each in contests() if each.kernel in only):
        kernel, inputs = ndkernel.load(SOURCE)[contest.kernel], contest.inputs()
        cotangent = torch.randn_like(contest.formula(*inputs))
        functions: list[Any] = [kernel.options(check="deferred"), contest.formula]
        functions += [torch.compile(contest.formula)] if compiles and contest.compiles else []
        runs = [functools.partial(both_ways, each, inputs, cotangent) for each in functions]
        check(contest.kernel, runs[0](), runs[1]())
        times = np.array([(microseconds(run), queued_microseconds(run)) for run in runs])
        ratios.append(times[0] / times[1:].min(0))
        cells = " | ".join([*(f"{a:,.0f} ({b:,.0f})" for a, b in times), ""][:3])
        ratio = "{:.2f} ({:.2f})".format(*ratios[-1])
        print(f"| {contest.kernel} | {contest.size} | {cells} | {ratio} |", flush=True)
    if ratios:
        print(
            "| Geometric mean | | | | | {:.2f} ({:.2f}) |".format(*np.exp(np.log(ratios).mean(0)))
        )


def milliseconds(run: Callable[[], Any]) -> float:
    def once() -> float:
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e3

    return min(once() for _ in range(3))


def wave_in_jax(start: Any, c: Any, segments: int, length: int) -> Callable[[], Any]:
    jax = importlib.import_module("jax")

    def misfit(start: Any, c: Any) -> Any:
        def step(state: Any, _: None) -> Any:
            u, old = state
            p = jax.numpy.pad(u, 1)
            return (
                2 * u - old + c * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u),
                u,
            ), None

        segment = jax.checkpoint(lambda state, _: jax.lax.scan(step, state, length=length))
        return (jax.lax.scan(segment, (start, start), length=segments)[0][0] ** 2).sum() / 2

    gradient = jax.jit(jax.grad(misfit, (0, 1)))
    arrays = [jax.numpy.from_dlpack(each) for each in (start, c)]
    return lambda: [torch.from_dlpack(each.block_until_ready()) for each in gradient(*arrays)]


def time_wave(n: int = 2048, segments: int = 25, length: int = 40) -> None:
    start, c, steps = normal(n, n).detach(), uniform(0.1, 0.2, n, n).detach(), segments * length
    wave = ndkernel.load(SOURCE).wave
    os.environ["NDK_TUNE"] = "time_tiles=0"
    plain = ndkernel.load(SOURCE).wave
    del os.environ["NDK_TUNE"]

    def gradient() -> list[Any]:
        u, pullback = wave.vjp(start, c, steps)
        return list(pullback(u)[:2])

    torch.cuda.reset_peak_memory_stats()
    before, results = torch.cuda.memory_allocated(), gradient()
    grids = (torch.cuda.max_memory_allocated() - before) / start.nbytes
    peer = wave_in_jax(start, c, segments, length)
    check("wave", results, peer())
    print(f"\n| {steps} steps of a {n}² wave | ms |\n|---|--:|")
    print(f"| Forward | {milliseconds(lambda: wave(start, c, steps)):.1f} |")
    print(f"| Forward, one step a pass | {milliseconds(lambda: plain(start, c, steps)):.1f} |")
    print(
        f"| Forward and gradient, in {grids:.0f} grids of memory | {milliseconds(gradient):.1f} |"
    )
    print(f"| `jax.grad`, with `jax.checkpoint` | {milliseconds(peer):.1f} |")


def main() -> None:
    names = [*(contest.kernel for contest in contests()), "wave"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="KERNEL")
    parser.add_argument("--without-compile", action="store_true", help="which takes a minute")
    options = parser.parse_args()
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    print(torch.cuda.get_device_name(), "times in µs; in brackets, of the GPU alone", end="\n\n")
    time_operations(options.only, not options.without_compile)
    if "wave" in options.only:
        time_wave()


if __name__ == "__main__":
    main()
