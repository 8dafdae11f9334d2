"""Checks each problem on a GPU, then times it beside CuPy and `jax.jit`.

Run it from tools/bench, as `python -m npbench`.
"""

import argparse
import functools
import importlib
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

import ndkernel
from npbench.inputs import PROBLEMS, SOURCE, Arguments, Maker, agree
from npbench.peers import Eager, Traced

RUNS = 3
PATIENCE = 0.5  # In seconds. Once its runs have taken so long, a contender has had enough.


class Contest:
    def __init__(self, name: str, cupy: Any, jax: Any) -> None:
        self.name, self.cupy, self.jax = name, cupy, jax
        self.problem = PROBLEMS[name]
        self.arguments = self.problem.make(Maker(cupy), *self.problem.full)
        self.expected = self.with_cupy(*self.copies())

    def is_array(self, value: Any) -> bool:
        return isinstance(value, self.cupy.ndarray)

    def copies(self) -> Arguments:
        return tuple(a.copy() if self.is_array(a) else a for a in self.arguments)

    def with_cupy(self, *arguments: Any) -> Any:
        return getattr(Eager(self.cupy), self.name)(*arguments)

    def clock(self, call: Callable[..., Any]) -> float:
        """The seconds from an idle GPU until it is idle again."""
        arguments = self.copies()
        self.cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        call(*arguments)
        self.cupy.cuda.Device().synchronize()
        return time.perf_counter() - start

    def milliseconds(self, call: Callable[..., Any]) -> float:
        times: list[float] = []
        while len(times) < RUNS and sum(times) < PATIENCE:
            times.append(self.clock(call))
        return 1000 * min(times)

    def check(self, who: str, results: Any) -> None:
        if not agree(self.problem, self.cupy, results, self.expected):
            raise AssertionError(f"{who} differs from CuPy")

    def time_ours(self) -> float:
        kernel = ndkernel.load(SOURCE)[self.name].options(device="cuda")
        self.check("ndkernel", kernel(*self.copies()))
        return self.milliseconds(kernel)

    def time_jax(self) -> float:
        jax = self.jax
        fixed = [k for k, a in enumerate(self.arguments) if not self.is_array(a)]
        self.cupy.cuda.Device().synchronize()
        given = [jax.numpy.from_dlpack(a) if self.is_array(a) else a for a in self.arguments]
        compiled = jax.jit(getattr(Traced(), self.name), static_argnums=fixed)
        results = jax.block_until_ready(compiled(*given))
        self.check("JAX", jax.tree.map(self.cupy.from_dlpack, results))
        return self.milliseconds(lambda *_: jax.block_until_ready(compiled(*given)))


@functools.cache
def load_jax() -> Any:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    return jax


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=PROBLEMS, metavar="PROBLEM")
    parser.add_argument("--without-jax", action="store_true")
    options = parser.parse_args()
    cupy = importlib.import_module("cupy")
    jax = None if options.without_jax else load_jax()

    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "times in ms", end="\n\n")
    print("| Problem | ndkernel | CuPy | `jax.jit` | Gain |\n|---|--:|--:|--:|--:|")
    gains = []
    for name in options.only:
        try:
            contest = Contest(name, cupy, jax)
            ours, peers = contest.time_ours(), [contest.milliseconds(contest.with_cupy)]
            peers += [contest.time_jax()] if jax else []
            gains.append(min(peers) / ours)
            cells = [f"{value:.3g}" for value in (ours, *peers)] + [""] * (not jax)
            print(f"| {name} | {' | '.join(cells)} | {gains[-1]:.3g} |", flush=True)
        except Exception:
            print(f"{name}: {traceback.format_exc(limit=-2)}", file=sys.stderr)
        cupy.get_default_memory_pool().free_all_blocks()
    if gains:
        print(f"| Geometric mean | | | | {statistics.geometric_mean(gains):.3g} |")
    return 0 if len(gains) == len(options.only) else 1


if __name__ == "__main__":
    sys.exit(main())
