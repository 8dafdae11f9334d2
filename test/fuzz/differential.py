"""Compares devices with `interp` on random kernels, and shrinks a kernel on which they differ."""

import argparse
import os
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from comparison import random_case
from shrinking import Shrinker, report
from worker import Worker


def finding(case, fault, worker, seconds):
    """The report on a case that went wrong, after shrinking it for at most so long."""
    if fault.kind != "hang" and fault.device != "check":
        fault = Shrinker(case, fault, lambda case: worker.compare(case)[0], seconds).run()
    return report(case, fault)


class Campaign:
    """Deals the seeds out to workers, and counts what they find."""

    def __init__(self, options):
        self.options = options
        self.seeds = iter(range(options.first, options.first + options.count))
        self.deadline = time.monotonic() + options.seconds
        self.lock = threading.Lock()
        self.kernels = self.faults = 0
        self.notes = Counter()

    def next_seed(self):
        with self.lock:
            is_over = time.monotonic() > self.deadline or self.faults >= self.options.most_faults
            return None if is_over else next(self.seeds, None)

    def work(self):
        worker = Worker(self.options.patience)
        try:
            while (seed := self.next_seed()) is not None:
                self.run_one(seed, worker)
        finally:
            self.deadline = 0 if sys.exception() else self.deadline
            worker.stop()

    def run_one(self, seed, worker):
        options = self.options
        case = random_case(seed, options.devices.split(","), options.quick)
        fault, notes = worker.compare(case, options.plans)
        text = fault and f"// seed {seed}\n{finding(case, fault, worker, options.shrink_seconds)}"
        with self.lock:
            self.kernels += 1
            self.notes.update(notes)
            if text:
                self.faults += 1
                print(text, flush=True)
                if options.keep:
                    options.keep.mkdir(parents=True, exist_ok=True)
                    (options.keep / f"seed_{seed}.ndk").write_text(text)

    def run(self):
        with ThreadPoolExecutor(self.options.jobs) as threads:
            try:
                for job in [threads.submit(self.work) for _ in range(self.options.jobs)]:
                    job.result()
            finally:
                self.deadline = 0


def parse_options(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("first", type=int, help="the first seed")
    add("count", type=int, help="how many kernels")
    add("--devices", default="cpu,cuda-sim")
    add("--jobs", type=int, default=1, help="how many worker processes")
    add("--seconds", type=float, default=float("inf"), help="start no kernel after so long")
    add("--most-faults", type=int, default=20, help="start no kernel after so many faults")
    add("--patience", type=float, default=120, help="the seconds after which a call has hung")
    add("--shrink-seconds", type=float, default=60, help="the time for shrinking one kernel")
    add("--quick", type=float, default=0.1, help="the share with one call, and no CPU optimiser")
    add("--keep", type=Path, help="a folder for the shrunk kernels")
    add("--plans", action="store_true", help="count the kernels that reach each plan")
    return parser.parse_args(arguments)


def main():
    os.environ |= {"NDK_VERIFY": "1", "NDK_CACHE_DIR": "", "OPENBLAS_NUM_THREADS": "1"}
    campaign = Campaign(parse_options())
    campaign.run()
    for note, count in sorted(campaign.notes.items()):
        print(f"{count:7} {note}")
    print(
        f"{campaign.kernels} kernels on {campaign.options.devices}, {campaign.faults} with a fault"
    )
    return 1 if campaign.faults else 0


if __name__ == "__main__":
    sys.exit(main())
