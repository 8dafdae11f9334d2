"""Checks each problem, then times it: on a GPU beside CuPy and `jax.jit`, or beside NumPy.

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

import numpy as np

import ndkernel
from npbench.halves import HALVES, Half
from npbench.inputs import Arguments, Maker, agree

RUNS = 3
PATIENCE = 0.5  # In seconds. Once its runs have taken so long, a contender has had enough.


class Contest:
    """On the device of `xp`, which is NumPy or CuPy. A peer that lacks the problem has no time."""

    def __init__(self, half: Half, name: str, xp: Any) -> None:
        self.half, self.name, self.xp = half, name, xp
        self.problem = half.problems[name]
        sizes = self.problem.cpu if xp is np else self.problem.full
        self.arguments = self.problem.make(Maker(xp), *sizes)
        self.eager = getattr(half.eager(xp), name)
        try:
            self.expected = self.eager(*self.copies())
        except NotImplementedError:
            self.eager = None
            on_host = [a.get() if self.is_array(a) else a for a in self.arguments]
            self.expected = getattr(half.eager(np), name)(*on_host)

    def is_array(self, value: Any) -> bool:
        return isinstance(value, self.xp.ndarray)

    def copies(self) -> Arguments:
        return tuple(a.copy() if self.is_array(a) else a for a in self.arguments)

    def wait(self) -> None:
        if self.xp is not np:
            self.xp.cuda.Device().synchronize()

    def clock(self, call: Callable[..., Any]) -> float:
        """The seconds from an idle device until it is idle again."""
        arguments = self.copies()
        self.wait()
        start = time.perf_counter()
        call(*arguments)
        self.wait()
        return time.perf_counter() - start

    def milliseconds(self, call: Callable[..., Any]) -> float:
        times: list[float] = []
        while len(times) < RUNS and sum(times) < PATIENCE:
            times.append(self.clock(call))
        return 1000 * min(times)

    def check(self, who: str, results: Any) -> None:
        if not agree(self.problem, self.xp, results, self.expected):
            raise AssertionError(f"{who} differs from the array code")

    def time_ours(self) -> tuple[float, float]:
        """The milliseconds of a call, and the seconds from the source to the first result."""
        device = "cpu" if self.xp is np else "cuda"
        start = time.perf_counter()
        kernel = ndkernel.load(self.half.source)[self.name].options(device=device)
        first = time.perf_counter() - start + self.clock(kernel)
        self.check("ndkernel", kernel(*self.copies()))
        return self.milliseconds(kernel), first

    def time_eager(self) -> float | None:
        return self.milliseconds(self.eager) if self.eager else None

    def time_jax(self, jax: Any) -> float | None:
        fixed = [k for k, a in enumerate(self.arguments) if not self.is_array(a)]
        self.wait()
        given = [jax.numpy.from_dlpack(a) if self.is_array(a) else a for a in self.arguments]
        compiled = jax.jit(getattr(self.half.traced(), self.name), static_argnums=fixed)
        try:
            results = jax.block_until_ready(compiled(*given))
        except NotImplementedError as error:
            if error.args:  # JAX's own have a message, and are failures.
                raise
            return None
        self.check("JAX", jax.tree.map(self.xp.from_dlpack, results))
        return self.milliseconds(lambda *_: jax.block_until_ready(compiled(*given)))


@functools.cache
def load_jax() -> Any:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    return jax


def print_row(name: str, *values: float | None) -> None:
    cells = ["" if value is None else f"{value:.3g}" for value in values]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, default="first")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", nargs="+", metavar="PROBLEM", help="of the chosen half")
    parser.add_argument("--without-jax", action="store_true")
    options = parser.parse_args()
    problems = HALVES[options.half].problems
    options.only = options.only or list(problems)
    for name in options.only:
        if name not in problems:
            parser.error(f"the {options.half} half has no {name}, but {', '.join(problems)}")
    return options


def main() -> int:
    options = parse_options()
    on_gpu = options.device == "cuda"
    xp: Any = importlib.import_module("cupy") if on_gpu else np
    jax = load_jax() if on_gpu and not options.without_jax else None
    titles = ["CuPy", "`jax.jit`"] if on_gpu else ["NumPy"]

    device = xp.cuda.runtime.getDeviceProperties(0)["name"].decode() if on_gpu else "CPU"
    print(device, "times in ms", end="\n\n")
    print(f"| Problem | ndkernel | {' | '.join(titles)} | Gain | First result, s |")
    print("|---|" + "--:|" * (len(titles) + 3))
    gains, has_failed = [], False
    for name in options.only:
        try:
            contest = Contest(HALVES[options.half], name, xp)
            (ours, first), peers = contest.time_ours(), [contest.time_eager()]
            if on_gpu:
                peers.append(contest.time_jax(jax) if jax else None)
            gain = min((peer / ours for peer in peers if peer is not None), default=None)
            gains += [] if gain is None else [gain]
            print_row(name, ours, *peers, gain, round(first, 2))
        except Exception:
            has_failed = True
            print(f"{name}: {traceback.format_exc(limit=-2)}", file=sys.stderr)
        if on_gpu:
            xp.get_default_memory_pool().free_all_blocks()
    if gains:
        print_row(
            "Geometric mean", *[None] * (len(titles) + 1), statistics.geometric_mean(gains), None
        )
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
