"""Compares devices with `interp` on random kernels, and shrinks a kernel on which they differ."""

import sys

from campaign import option_parser, run_campaign
from comparison import random_case
from shrinking import Shrinker, report


def examine(seed, worker, options):
    case = random_case(seed, options.devices, options.quick)
    fault, notes = worker.compare(case, options.plans)
    if fault and fault.kind != "hang" and fault.device != "check":
        shrinker = Shrinker(case, fault, lambda c: worker.compare(c)[0], options.shrink_seconds)
        fault = shrinker.run()
    return fault and report(case, fault, worker.instruction_set), notes


def main():
    parser = option_parser(__doc__, "cpu,cuda-sim")
    add = parser.add_argument
    add("--shrink-seconds", type=float, default=60, help="the time for shrinking one kernel")
    add("--quick", type=float, default=0.1, help="the share with one call, and no CPU optimiser")
    add("--plans", action="store_true", help="count the kernels that reach each plan")
    return run_campaign(examine, parser)


if __name__ == "__main__":
    sys.exit(main())
