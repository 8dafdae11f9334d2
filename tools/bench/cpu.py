"""Checks and times the workloads on the CPU, beside NumPy or SciPy and parallel Numba.

Every contender has the same threads and writes into arrays that exist. Numba keeps what it compiles
in NUMBA_CACHE_DIR, or else in __pycache__, so a second run is much quicker.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cpu_workloads import Case

WORKLOADS = Path(__file__).resolve().parents[2] / "test/workloads"
OTHERS = Path(__file__).with_name("others.ndk")
NAN = float("nan")


@dataclass(frozen=True)
class Row:
    """Times are in seconds, and NaN where there is none."""

    case: "Case"
    ours: float
    numpy: float
    numba: float
    moved: int

    @property
    def gain(self) -> float:
        return min((t for t in (self.numpy, self.numba) if t > 0), default=NAN) / self.ours


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads, or mandelbrot; all by default")
    parser.add_argument("--others", action="store_true", help="time others.ndk, without Numba")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=0.1, help="spent on each turn")
    parser.add_argument("--turns", type=int, default=3, help="that the contenders take")
    parser.add_argument("--skip", action="append", default=[], choices=["numba", "scaling"])
    return parser.parse_args()


def fastest(call: Callable[[], object], seconds: float) -> float:
    """The least time of as many calls as fit, and of two at least."""
    times: list[float] = []
    while len(times) < 2 or (sum(times) < seconds and len(times) < 100):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def copy_rate(threads: int, seconds: float) -> float:
    """Bytes read and written in a second, on arrays of the size of a typical workload's."""
    import numpy as np

    sources, targets = (np.split(np.ones(2**24 // threads * threads, "f"), threads) for _ in "st")
    with ThreadPoolExecutor(threads) as pool:
        best = fastest(lambda: list(pool.map(np.copyto, targets, sources)), 3 * seconds)
    return 2 * 4 * 2**24 / best


def check(who: str, actual: Any, expected: Any) -> None:
    import numpy as np

    slack = 1e-3 * abs(expected).max() if expected.dtype.kind == "f" else 0
    if np.shape(actual) != np.shape(expected) or not abs(actual - expected).max() <= slack:
        sys.exit(f"{who} gives a wrong result")


def prepare(kernel: Any, case: "Case", inputs: Sequence[Any]) -> tuple[Any, Callable[[], object]]:
    """Gives the outputs of a first call, and a call that writes into them again."""
    result = kernel(*inputs, **case.keywords)
    outputs = result if isinstance(result, tuple) else (result,)
    return outputs, lambda: kernel(*inputs, out=outputs, **case.keywords)


def compile_in_numba(name: str) -> None:
    import cpu_numba
    from cpu_workloads import CASES

    from ndkernel import nd_kernel

    if peer := getattr(cpu_numba, name, None):
        case = next(case for case in CASES if case.name == name)
        inputs = case.inputs(1)
        outputs, _ = prepare(nd_kernel((WORKLOADS / f"{name}.ndk").read_text()), case, inputs)
        peer(*inputs, *outputs[case.in_place :])


def measure(case: "Case", options: argparse.Namespace) -> Row:
    import numpy as np

    import ndkernel

    if options.others:
        kernel = getattr(ndkernel.load(OTHERS), case.name)
    else:
        kernel = ndkernel.nd_kernel((WORKLOADS / f"{case.name}.ndk").read_text())
    inputs = case.inputs(1)

    def fresh_inputs() -> list[Any]:
        return [x.copy() if k < case.in_place else x for k, x in enumerate(inputs)]

    outputs, call = prepare(kernel, case, fresh_inputs())
    blanks = [np.empty_like(y) for y in outputs[case.in_place :]]
    arguments = fresh_inputs() + blanks
    expected = np.array(case.formula(*arguments))
    check(case.name, case.comparable(*outputs), expected)
    contenders: list[Callable[[], object]] = [call, partial(case.formula, *arguments)]
    if "numba" not in options.skip:
        import cpu_numba

        if peer := getattr(cpu_numba, case.name, None):
            arguments = fresh_inputs() + [np.zeros_like(y) for y in blanks]
            peer(*arguments)
            results = arguments[: case.in_place] + arguments[len(inputs) :]
            check(f"{case.name} in Numba", case.comparable(*results), expected)
            contenders.append(partial(peer, *arguments))
    # Taking turns spreads a disturbance of the machine over all.
    turns = [[fastest(one, options.seconds) for one in contenders] for _ in range(options.turns)]
    ours, numpy, numba, *_ = [*map(min, zip(*turns, strict=True)), NAN]
    held = sum(getattr(x, "nbytes", 0) for x in (*inputs, *outputs))
    return Row(case, ours, numpy, numba, held if case.moved is None else case.moved)


def kilobytes_of(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def scaling(case: "Case", seconds: float) -> str:
    """Compares 3 and 30 times the usual data, since the usual may fit in the cache."""
    from ndkernel import nd_kernel

    kernel = nd_kernel((WORKLOADS / f"{case.name}.ndk").read_text())
    small = fastest(prepare(kernel, case, case.inputs(3))[1], seconds)
    inputs = case.inputs(30)
    outputs, call = prepare(kernel, case, inputs)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak of resident memory.
    before = kilobytes_of("VmRSS")
    large = fastest(call, 4 * seconds)
    extra = (kilobytes_of("VmHWM") - before) / 1e3
    held = sum(getattr(x, "nbytes", 0) for x in (*inputs, *outputs[case.in_place :])) / 1e6
    return f"| {case.name} | {held:.0f} | {large / small:.1f}× | {extra:.1f} |"


def mandelbrot(seconds: float) -> str:
    from cpu_workloads import MANDELBROT

    from ndkernel import nd_kernel

    times, pictures = [], []
    for tuning in ("", "vectors=0"):
        os.environ["NDK_TUNE"] = tuning
        kernel = nd_kernel(MANDELBROT)
        pictures.append(kernel(n=512, m=768))
        times.append(fastest(partial(kernel, out=pictures[-1]), seconds))
    del os.environ["NDK_TUNE"]
    # A point on the boundary may escape at another step when a product is rounded differently.
    if (pictures[0] != pictures[1]).mean() > 0.01:
        sys.exit("mandelbrot gives a wrong result")
    vector, scalar = times
    return f"Mandelbrot: {1e3 * vector:.2f} ms, {scalar / vector:.1f}× as fast as its scalar code."


def line(row: Row, rate: float) -> str:
    def cell(value: float, form: str) -> str:
        return form.format(value) if value > 0 else ""

    cells = [cell(1e3 * t, "{:.2f}") for t in (row.ours, row.numpy, row.numba)]
    cells += [cell(row.gain, "{:.2f}×"), cell(row.moved / row.ours / rate, "{:.0%}")]
    return f"| {' | '.join([row.case.name, row.case.size, *cells])} |"


def main() -> None:
    options = parse_arguments()
    # The libraries read these as they load, which is why they are imported late.
    for library in ("NDK", "NUMBA", "OPENBLAS", "OMP", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(options.threads)
    # Or OpenBLAS's idle threads spin through the next contender's turn.
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "16"
    import cpu_others
    import cpu_workloads

    known = cpu_others.OTHERS if options.others else cpu_workloads.CASES
    options.skip += ["numba"] if options.others else []
    if unknown := set(options.names) - {"mandelbrot", *(case.name for case in known)}:
        sys.exit(f"no workload is called {', '.join(sorted(unknown))}")
    cases = [case for case in known if case.name in options.names or not options.names]
    if "numba" not in options.skip and (cores := len(os.sched_getaffinity(0))) > 1:
        with multiprocessing.get_context("spawn").Pool(min(cores, len(cases) or 1)) as pool:
            pool.map(compile_in_numba, [case.name for case in cases], chunksize=1)
    rate = copy_rate(options.threads, options.seconds)
    print(f"Milliseconds with {options.threads} threads, which copy {rate / 1e9:.1f} GB/s.\n")
    print("| Workload | Size | ndkernel | NumPy or SciPy | Numba | Gain | Of copy |")
    print("|---|---|--:|--:|--:|--:|--:|")
    rows = []
    for case in cases:
        rows.append(measure(case, options))
        print(line(rows[-1], rate), flush=True)
    if rows:
        mean = statistics.geometric_mean(row.gain for row in rows)
        print(f"\nThe geometric mean of the gain over the faster peer is {mean:.2f}×.")
    if "mandelbrot" in options.names or not (options.names or options.others):
        print(mandelbrot(options.seconds))
    if "scaling" not in options.skip and (growing := [case for case in cases if case.grows]):
        print("\n| Workload | MB of arrays | Time, against a tenth of them | MB more in a call |")
        print("|---|--:|--:|--:|")
        for case in growing:
            print(scaling(case, options.seconds), flush=True)


if __name__ == "__main__":
    main()
