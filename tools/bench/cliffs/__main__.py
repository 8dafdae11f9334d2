"""Checks each spelling of each problem on a GPU, then times it beside PyTorch.

Run it from tools/bench, as `python -m cliffs`.
"""

import argparse
import functools
import sys

import torch
from measure import copy_rate, microseconds

from cliffs.problems import PROBLEMS, Maker, Trial


def row_of(name: str, rate: float, compiles: bool) -> str:
    trial = Trial(name, Maker("cuda"))
    ours = []
    for spelling, kernel in trial.kernels.items():
        trial.check(spelling, kernel(*trial.arguments))
        call = functools.partial(kernel.options(check="deferred"), *trial.arguments)
        ours.append(f"{microseconds(call):,.0f}")
    peers = [trial.formula] + [torch.compile(trial.formula)] * compiles
    peer = min(microseconds(functools.partial(formula, *trial.arguments)) for formula in peers)
    return f"| {name} | {' | '.join([*ours, ''][:2])} | {peer:,.0f} | {trial.bytes / rate:,.0f} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=PROBLEMS, metavar="PROBLEM")
    parser.add_argument("--compile", action="store_true", help="also try torch.compile")
    options = parser.parse_args()
    rate, failures = copy_rate(), 0
    print(torch.cuda.get_device_name(), "times in µs", end="\n\n")
    print("| Problem | ndkernel | Other spelling | PyTorch | Floor |\n|---|--:|--:|--:|--:|")
    for name in options.only:
        try:
            print(row_of(name, rate, options.compile), flush=True)
        except Exception as error:
            print(f"{name}: {error!r:.300}", file=sys.stderr)
            failures += 1
        torch.cuda.empty_cache()
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
