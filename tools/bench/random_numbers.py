"""Times random numbers beside PyTorch and NumPy, and a Monte Carlo pricer beside CuPy."""

import argparse
import importlib
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from measure import microseconds

import ndkernel

FILL = "(float32[n] y) << [i in n] << (uint64 seed): y(i) = {}(seed, i);"
# A call on the average of a path, under geometric Brownian motion.
ASIAN = """(float32 price = 0) << [path in paths]
    << (uint64 seed, int32 steps, float32 drift, float32 shock):
    float32 level = 0, total = 0;
    for (t in steps) {
        level += drift + shock * normal(seed, path, t);
        total += exp(level);
    }
    price += max(100 * total / steps - 100, 0) / paths;"""
PATHS, STEPS, DRIFT, SHOCK = 2**20, 256, 0.03 / 256, 0.2 / 16


def row(name: str, peer: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours:,.0f} | {peer} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)


def time_fills(n: int, on_gpu: bool) -> None:
    def host_microseconds(run: Callable[[], Any]) -> float:
        return min(timeit.repeat(run, number=1, repeat=3)) * 1e6

    timer: Callable[..., float] = microseconds if on_gpu else host_microseconds
    if on_gpu:
        y = importlib.import_module("torch").empty(n, device="cuda")
        peers = {"uniform": y.uniform_, "normal": y.normal_}
    else:
        y, generator = np.zeros(n, np.float32), np.random.default_rng(1)
        peers = {
            "uniform": lambda: generator.random(dtype=np.float32, out=y),
            "normal": lambda: generator.standard_normal(dtype=np.float32, out=y),
        }
    for name, peer in peers.items():
        kernel = ndkernel.nd_kernel(FILL.format(name)).options(out=y)
        kernel(1)
        row(name, "PyTorch" if on_gpu else "NumPy", timer(lambda k=kernel: k(1)), timer(peer))


def time_pricer() -> None:
    cupy = importlib.import_module("cupy")
    generator = cupy.random.default_rng(1)

    def at_once() -> Any:
        shocks = generator.standard_normal((STEPS, PATHS), dtype=cupy.float32)
        mean = cupy.exp(cupy.cumsum(DRIFT + SHOCK * shocks, axis=0)).mean(0)
        return cupy.maximum(100 * mean - 100, 0).mean()

    @cupy.fuse()  # type: ignore[untyped-decorator]
    def advance(level: Any, total: Any, shocks: Any) -> None:
        level += DRIFT + SHOCK * shocks
        total += cupy.exp(level)

    def by_steps() -> Any:
        level, total = cupy.zeros((2, PATHS), cupy.float32)
        for _ in range(STEPS):
            advance(level, total, generator.standard_normal(PATHS, dtype=cupy.float32))
        return cupy.maximum(100 * total / STEPS - 100, 0).mean()

    kernel = ndkernel.nd_kernel(ASIAN).options(paths=PATHS, out=cupy.empty((), cupy.float32))
    prices = [float(each) for each in (kernel(1, STEPS, DRIFT, SHOCK), at_once(), by_steps())]
    if np.ptp(prices) > 0.06:  # Five standard errors of a difference.
        raise AssertionError(f"the prices differ: {prices}")
    ours = microseconds(lambda: kernel(1, STEPS, DRIFT, SHOCK))
    row("Asian option", "CuPy", ours, min(microseconds(at_once), microseconds(by_steps)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="time the CPU instead of the GPU")
    on_gpu = not parser.parse_args().cpu
    print("| Kernel | ndkernel, µs | Peer | Its time, µs | Ratio |\n|---|--:|---|--:|--:|")
    time_fills(2**28, on_gpu)
    if on_gpu:
        time_pricer()


if __name__ == "__main__":
    main()
