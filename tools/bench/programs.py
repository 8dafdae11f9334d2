"""Times the programs of docs/examples on a GPU, beside the same in CuPy and under `jax.jit`.

With `--device cpu`, NumPy and SciPy stand in for CuPy; `--shrink` then keeps the run short.
"""

import argparse
import functools
import importlib
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from npbench.__main__ import load_jax
from programs_inputs import Contest, Contests
from programs_plain import Plain, Traced

SECONDS_PER_SIDE = 0.1


def milliseconds(call: Callable[[], Any], wait: Callable[[], None]) -> float:
    """The median by the clock, from an idle device until it is idle again."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_PER_SIDE:
        wait()
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def check(got: Any, expected: Any, tolerance: float, xp: Any) -> None:
    got, expected = xp.asarray(got), xp.asarray(expected)
    if tolerance == 0:
        agree = xp.array_equal(got, expected)
    else:
        agree = abs(got - expected).max() <= tolerance * abs(expected).max()
    if got.shape != expected.shape or not agree:
        raise AssertionError("the two results differ")


def peers_of(name: str, contest: Contest, xp: Any, jax: Any) -> list[Callable[[], Any] | None]:
    """The eager form and the compiled one; `None` where there is none."""
    name, given = contest.plain or name, contest.given
    eager = getattr(Plain(xp), name, None)
    peers: list[Callable[[], Any] | None] = [eager and functools.partial(eager, *given), None]
    if jax and (traced := getattr(Traced(jax), name)):
        fixed = [k for k, each in enumerate(given) if not isinstance(each, xp.ndarray)]
        arguments = [each if k in fixed else jax.numpy.array(each) for k, each in enumerate(given)]
        compiled = jax.jit(traced, static_argnums=fixed)
        peers[1] = lambda: compiled(*arguments).block_until_ready()
    return peers


def measure(name: str, contests: Contests, jax: Any) -> dict[str, Any]:
    xp, contest = contests.xp, getattr(contests, name)()
    wait = xp.cuda.Device().synchronize if contests.device == "cuda" else lambda: None
    ours = functools.partial(contest.ours, *contest.given)
    wait()
    start = time.perf_counter()
    result = ours()
    wait()
    row = {"name": name, "size": contest.size, "first": time.perf_counter() - start, "peers": []}
    for peer in peers_of(name, contest, xp, jax):
        if peer:
            check(result, xp.from_dlpack(peer()[...]), contest.tolerance, xp)
        row["peers"].append(peer and milliseconds(peer, wait))
    return row | {"ours": milliseconds(ours, wait)}


def print_row(row: dict[str, Any]) -> None:
    gain = min((peer / row["ours"] for peer in row["peers"] if peer), default=None)
    numbers = [f"{each:.3g}" if each else "" for each in (row["ours"], *row["peers"], gain)]
    print("|", " | ".join([row["name"], row["size"], *numbers, f"{row['first']:.1f}"]), "|")


def main() -> int:
    names = [name for name in vars(Contests) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="ROW")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--shrink", type=int, choices=[1, 4, 16], default=1, help="divides sizes")
    parser.add_argument("--without-jax", action="store_true")
    chosen = parser.parse_args()
    xp = importlib.import_module("numpy" if chosen.device == "cpu" else "cupy")
    contests = Contests(xp, chosen.device, chosen.shrink)
    jax = None if chosen.without_jax else load_jax()

    if chosen.device == "cuda":
        print(xp.cuda.runtime.getDeviceProperties(0)["name"].decode(), end="\n\n")
    eager = "NumPy" if chosen.device == "cpu" else "CuPy"
    print(f"| Program | Size | ndkernel | {eager} | `jax.jit` | Gain | First result, s |")
    print("|---|---|--:|--:|--:|--:|--:|")
    rows = []
    for name in chosen.only:
        try:
            rows.append(measure(name, contests, jax))
            print_row(rows[-1])
        except Exception:
            print(f"{name}: {traceback.format_exc(limit=-2)}", file=sys.stderr)
    return int(len(rows) < len(chosen.only))


if __name__ == "__main__":
    sys.exit(main())
