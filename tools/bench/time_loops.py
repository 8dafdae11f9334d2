"""Checks and times the loops of time_loops.ndk, beside JAX and hand-written CUDA.

With `--device cpu`, it times heat beside NumPy.
"""

import argparse
import functools
import importlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ndkernel

SOURCE = Path(__file__).with_suffix(".ndk")
RUNS = 3
PLAIN = "time_tiles=0,keep_on_device=0,wavefront=0"

Array = Any
Run = Callable[[Array], Any]


def load(name: str, tuning: str = "") -> Any:
    """The overrides are read when a source is loaded."""
    before = os.environ.get("NDK_TUNE", "")
    os.environ["NDK_TUNE"] = tuning or before
    kernel = ndkernel.nd_kernel(SOURCE.read_text(), name=name)
    os.environ["NDK_TUNE"] = before
    return kernel


def diffuse(xp: Any, u: Array) -> Array:
    around = sum(xp.roll(u, shift, axis) for axis in range(u.ndim) for shift in (1, -1))
    return 0.2 * (u + around) if u.ndim == 2 else 0.125 * (2 * u + around)


class Bench:
    def __init__(self, device: str) -> None:
        self.is_gpu = device != "cpu"
        self.xp: Any = importlib.import_module("cupy" if self.is_gpu else "numpy")

    @functools.cached_property
    def jax(self) -> Any:
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        return jax

    @functools.cached_property
    def modules(self) -> list[Any]:
        """The second launches each of its kernels as a resident grid."""
        code = SOURCE.with_suffix(".cu").read_text()
        return [self.xp.RawModule(code=code, enable_cooperative_groups=on) for on in (False, True)]

    def wait(self) -> None:
        if self.is_gpu:
            self.xp.cuda.Device().synchronize()

    def clock(self, run: Run, start: Array, expected: Array | None = None) -> tuple[float, Array]:
        """The least microseconds of some runs after the first, and the result."""
        times = []
        for _ in range(RUNS + 1):
            given = start.copy()
            self.wait()
            began = time.perf_counter()
            result = run(given)
            self.wait()
            times.append(time.perf_counter() - began)
        result = self.xp.from_dlpack(result)
        if expected is not None and not abs(result - expected).max() <= 1e-4 * abs(expected).max():
            raise AssertionError(f"{run} is wrong")
        return 1e6 * min(times[1:]), result

    def field(self, *shape: int) -> Array:
        ramp = self.xp.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
        return (ramp * np.uint32(2654435761) >> 20).astype(np.float32) / 4096 + (ramp % 97 < 30)

    def by_hand(self, n: int, steps: int) -> Iterator[tuple[str, Run]]:
        spare, size = self.xp.empty((n, n), np.float32), np.int32(n)

        def passes(name: str, count: int, grid: Any, block: int, *more: Any) -> Run:
            function = self.modules[0].get_function(name)

            def run(u: Array) -> Array:
                for _ in range(count // 2):
                    function(grid, (block,), (spare, u, size, *more))
                    function(grid, (block,), (u, spare, size, *more))
                return u

            return run

        def resident(u: Array) -> Array:
            blocks = min(self.xp.cuda.Device().attributes["MultiProcessorCount"], n * n // 4096)
            arguments = (u, spare, size, np.int32(steps))
            self.modules[1].get_function("all_steps")((blocks,), (1024,), arguments)
            return u

        yield "graph", self.as_graph(passes("one_step", steps, (n * n // 1024,), 256), n)
        yield "resident", resident
        for levels in (4, 8) if n >= 256 else ():
            for rows in (r for r in (4, 16, 64, 128) if 16 * r <= n <= 512 * r):
                grid = (-(-n // (4 * (128 - 2 * levels))), n // rows)
                run = passes(f"steps_{levels}", steps // levels, grid, 128, np.int32(rows))
                yield "several", self.as_graph(run, n)

    def as_graph(self, run: Run, n: int) -> Run:
        """Spares a hand-written version the cost of launching from Python."""
        own, stream = self.xp.empty((n, n), np.float32), self.xp.cuda.Stream(non_blocking=True)
        with stream:
            stream.begin_capture()
            run(own)
            graph = stream.end_capture()

        def replay(u: Array) -> Array:
            own[...] = u
            graph.launch(self.xp.cuda.Stream.null)
            return own

        return replay

    def with_peer(self, steps: int) -> Run:
        if not self.is_gpu:
            return lambda u: functools.reduce(lambda u, _: diffuse(np, u), range(steps), u)
        jax = self.jax
        loop = jax.jit(lambda u: jax.lax.fori_loop(0, steps, lambda _, u: diffuse(jax.numpy, u), u))
        return lambda u: loop(jax.numpy.from_dlpack(u)).block_until_ready()

    def heat(self, shape: tuple[int, ...], steps: int) -> list[Any]:
        name, start = "heat" if len(shape) == 2 else "heat3d", self.field(*shape)
        peer, expected = self.clock(self.with_peer(steps), start)
        row: list[Any] = [" x ".join(map(str, shape))]
        for kernel in load(name), load(name, PLAIN):
            row.append(self.clock(functools.partial(kernel, steps=steps), start, expected)[0])
        best = dict.fromkeys(["graph", "resident", "several"] if self.is_gpu else [], np.inf)
        if self.is_gpu and len(shape) == 2 and shape[0].bit_count() == 1:
            for kind, run in self.by_hand(shape[0], steps):
                best[kind] = min(best[kind], self.clock(run, start, expected)[0])
        return row[:1] + [value / steps for value in (*row[1:], peer, *best.values())]

    def poisson(self, n: int, steps: int) -> list[Any]:
        """Each side makes `steps` iterations, and tests for convergence in each."""
        jax, b = self.jax, self.field(n, n).astype(np.float64)

        def laplace(p: Array) -> Array:
            q = jax.numpy.pad(p, 1)
            return 4 * p - q[:-2, 1:-1] - q[2:, 1:-1] - q[1:-1, :-2] - q[1:-1, 2:]

        cg = importlib.import_module("jax.scipy.sparse.linalg").cg
        solve = jax.jit(lambda b: cg(laplace, b, tol=0, atol=1e-30, maxiter=steps)[0])
        peer, expected = self.clock(
            lambda b: solve(jax.numpy.from_dlpack(b)).block_until_ready(), b
        )
        kernels = load("poisson"), load("poisson", PLAIN)
        runs = [functools.partial(lambda b, k: k(b, 1e-30, steps)[0], k=k) for k in kernels]
        times = [self.clock(run, b, expected)[0] for run in runs]
        return [f"{n} x {n}"] + [value / steps for value in (*times, peer)]

    def alignment(self, n: int) -> list[Any]:
        a, b = (
            self.xp.asarray(np.random.default_rng(k).integers(0, 4, n, np.uint8)) for k in (0, 1)
        )
        plain, expected = self.clock(functools.partial(load("alignment", PLAIN), b=b), a)
        ours = self.clock(functools.partial(load("alignment"), b=b), a, expected)[0]
        return [f"{n} x {n}", ours, plain]


def table(title: str, columns: list[str], rows: Iterator[list[Any]]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, *values in rows:
        cells = [
            f"{value:,.{2 if value < 10 else 0}f}" if value < np.inf else "" for value in values
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    bench = Bench(parser.parse_args().device)
    if not bench.is_gpu:
        rows = (bench.heat(shape, 48) for shape in [(4096, 4096), (256, 256, 256)])
        return table("Heat, µs a step", ["ndkernel", "One step a pass", "NumPy"], rows)
    print(bench.xp.cuda.runtime.getDeviceProperties(0)["name"].decode())
    shapes = [(n, n) for n in (64, 256, 1023, 1024, 2048, 8191, 8192)] + [(512, 512, 512)]
    columns = ["ndkernel", "A launch a step", "`jax.jit`"]
    rows = (bench.heat(shape, 960 if np.prod(shape) <= 2048**2 else 96) for shape in shapes)
    table("Heat, µs a step", [*columns, "A graph", "Resident", "Several steps a pass"], rows)
    rows = (bench.poisson(n, 150) for n in (64, 256, 1024, 4096))
    table("Poisson, µs an iteration", ["ndkernel", "On the host", "JAX"], rows)
    return table("Alignment, µs", ["ndkernel", "In order"], (bench.alignment(n) for n in [2000]))


if __name__ == "__main__":
    main()
