"""Deals seeds out to workers, and counts what they find. The generators share this command line."""

import argparse
import os
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shrinking import commented
from worker import Workers, instruction_sets


class Campaign:
    """`examine(seed, worker, options)` gives the report on a fault or None, and notes to count."""

    def __init__(self, examine, options):
        self.examine, self.options = examine, options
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
        with Workers(self.options.patience, self.options.instruction_sets) as workers:
            try:
                while (seed := self.next_seed()) is not None:
                    self.run_one(seed, workers.of(seed, self.options.devices))
            finally:
                self.deadline = 0 if sys.exception() else self.deadline

    def run_one(self, seed, worker):
        text, notes = self.examine(seed, worker, self.options)
        with self.lock:
            self.kernels += 1
            self.notes.update(notes)
            if "cpu" in self.options.devices:
                self.notes[f"kernels on {worker.instruction_set}"] += 1
            if text:
                self.faults += 1
                self.publish(seed, f"// seed {seed}\n{text}")

    def publish(self, seed, text):
        print(text, flush=True)
        if folder := self.options.keep:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"seed_{seed}.ndk").write_text(text)

    def run(self):
        with ThreadPoolExecutor(self.options.jobs) as threads:
            try:
                for job in [threads.submit(self.work) for _ in range(self.options.jobs)]:
                    job.result()
            finally:
                self.deadline = 0


def names(text):
    return text.split(",")


def finding_of(solve, seed, devices, worker):
    """The report on a fault, or None. `solve` is a worker's job, whose faults quote the code."""
    fault, _ = worker.run(solve, seed, devices)
    return fault and commented(fault, worker.instruction_set, {}, [])


def examiner_of(solve):
    return lambda seed, worker, options: (finding_of(solve, seed, options.devices, worker), [])


def option_parser(description, devices):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    add = parser.add_argument
    add("first", type=int, help="the first seed")
    add("count", type=int, help="how many kernels")
    add("--devices", type=names, default=devices)
    add(
        "--instruction-sets",
        type=names,
        default=instruction_sets(),
        help="those that the seeds take in turn on the CPU; by default, all that it has",
    )
    add("--jobs", type=int, default=1, help="how many kernels at a time")
    add("--seconds", type=float, default=float("inf"), help="start no kernel after so long")
    add("--most-faults", type=int, default=20, help="start no kernel after so many faults")
    add("--patience", type=float, default=120, help="the seconds after which a call has hung")
    add("--keep", type=Path, help="a folder for the kernels that have a fault")
    return parser


def run_campaign(examine, parser):
    """Gives the exit status."""
    options = parser.parse_args()
    if missing := set(options.instruction_sets) - set(instruction_sets()):
        parser.error(f"this machine has {', '.join(instruction_sets())}, not {min(missing)}")
    os.environ |= {"NDK_VERIFY": "1", "NDK_CACHE_DIR": "", "OPENBLAS_NUM_THREADS": "1"}
    campaign = Campaign(examine, options)
    campaign.run()
    for note, count in sorted(campaign.notes.items()):
        print(f"{count:7} {note}")
    devices = ",".join(options.devices)
    print(f"{campaign.kernels} kernels on {devices}, {campaign.faults} with a fault")
    return 1 if campaign.faults else 0
