"""A fixed share of the random kernels of test/fuzz/differential.py, and that tool's own checks."""

import os
import signal
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "fuzz"))

import expressions
from comparison import Fault, compare, random_case
from kernel_text import Listing
from shrinking import Shrinker, report
from worker import Worker


@pytest.mark.parametrize("first", range(0, 240, 20))
@pytest.mark.parametrize("target", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_random_kernels_agree_with_the_reference(first, target):
    for seed in range(first, first + (20 if target == "cuda-sim" else 10)):
        case = random_case(seed, [target])
        fault, _ = compare(case)
        assert fault is None, f"// seed {seed}\n{report(case, fault)}"


def test_random_expressions_agree_with_numpy(device):
    for seed in range(100 if device in ("interp", "cuda-sim") else 15):
        assert expressions.finding(seed, [device]) is None


def test_shrinking_keeps_only_what_the_fault_needs():
    def fails_if_it_has_a_switch(case):
        return Fault("cpu", "wrong") if "switch" in Listing(case.kernel).source else None

    cases = (random_case(seed, ["cpu"]) for seed in range(1000))
    case = next(c for c in cases if fails_if_it_has_a_switch(c) and len(c.kernel.outputs) > 3)
    Shrinker(case, Fault("cpu", "wrong"), fails_if_it_has_a_switch, seconds=600).run()
    listing = Listing(case.kernel)
    assert "switch (1 & 3)" in listing.source
    assert (len(listing.outputs), len(case.calls), case.tuning) == (1, 1, {})


@pytest.mark.parametrize(("stop", "kind"), [(signal.SIGKILL, "crash"), (signal.SIGSTOP, "hang")])
def test_a_lost_worker_is_reported_and_replaced(stop, kind):
    worker, case = Worker(patience=1 if kind == "hang" else 600), random_case(0, ["cuda-sim"])
    try:
        worker.start()
        os.kill(worker.process.pid, stop)
        assert worker.compare(case)[0].kind == kind
        worker.patience = 600
        assert worker.compare(case)[0] is None
    finally:
        worker.stop()
