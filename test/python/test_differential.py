"""A fixed share of the random kernels of test/fuzz/differential.py, and that tool's own checks."""

import os
import signal
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "fuzz"))

import expressions
import gradients
import integer_code
import problems
from callers import random_caller
from campaign import finding_of
from cliff_kernels import random_cliff
from comparison import Fault, random_case
from folds import random_fold
from kernel_text import Listing
from long_sums import random_sum
from products import random_product
from programs import random_program
from shared_memory import most_shared_bytes
from shrinking import Shrinker, report
from small_loops import random_small_loop
from time_loops import random_loop
from worker import Worker, Workers, instruction_sets


@pytest.fixture(scope="module")
def workers():
    with Workers(120, instruction_sets()) as workers:
        yield workers


@pytest.mark.parametrize("first", range(0, 240, 20))
@pytest.mark.parametrize("target", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_random_kernels_agree_with_the_reference(first, target, workers):
    for seed in range(first, first + (10 if target == "cuda" else 20)):
        case, worker = random_case(seed, [target]), workers.of(seed, [target])
        fault, _ = worker.compare(case)
        assert fault is None, f"// seed {seed}\n{report(case, fault, worker.instruction_set)}"


def test_random_expressions_agree_with_numpy(device, workers):
    for seed in range(100 if device in ("interp", "cuda-sim") else 15):
        text = finding_of(expressions.solve, seed, [device], workers.of(seed, [device]))
        assert text is None, f"// seed {seed}\n{text}"


def test_random_integer_code_agrees_with_numpy(device, workers):
    for seed in range(100):
        text = finding_of(integer_code.solve, seed, [device], workers.of(seed, [device]))
        assert text is None, f"// seed {seed}\n{text}"


@pytest.mark.parametrize("device", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("first", range(0, 300, 100))
def test_random_cliffs_agree_with_interp(first, device, workers):
    for seed in range(first, first + (20 if device == "cuda" else 100)):
        text = problems.finding(random_cliff, seed, [device], workers.of(seed, [device]))
        assert text is None, f"// seed {seed}\n{text}"


@pytest.mark.parametrize("device", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_random_small_loops_agree_with_interp(device, workers):
    for seed in range(20 if device == "cuda" else 300):
        text = problems.finding(random_small_loop, seed, [device], workers.of(seed, [device]))
        assert text is None, f"// seed {seed}\n{text}"


@pytest.mark.parametrize("device", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_random_callers_agree_with_interp(device, workers):
    for seed in range(20 if device == "cuda" else 50):
        text = problems.finding(random_caller, seed, [device], workers.of(seed, [device]))
        assert text is None, f"// seed {seed}\n{text}"


@pytest.mark.parametrize("device", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("first", range(0, 100, 50))
def test_random_time_loops_agree_with_interp(first, device, workers):
    for seed in range(first, first + (20 if device == "cuda" else 50)):
        text = problems.finding(random_loop, seed, [device], workers.of(seed, [device]))
        assert text is None, f"// seed {seed}\n{text}"


@pytest.mark.parametrize("device", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("first", range(0, 60, 30))
def test_random_products_agree_with_interp(first, device, workers):
    for seed in range(first, first + 30):
        text = problems.finding(random_product, seed, [device], workers.of(seed, [device]))
        assert text is None, f"// seed {seed}\n{text}"


@pytest.mark.parametrize("device", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("first", range(0, 60, 30))
def test_random_gradients_agree_with_differences(first, device, workers):
    for seed in range(first, first + (10 if device == "cuda" else 30)):
        text, _ = gradients.examine(seed, workers.of(seed, [device]), [device])
        assert text is None, f"// seed {seed}\n{text}"


def test_a_stage_with_nothing_left_to_do_is_no_product(workers):
    assert gradients.examine(1918, workers.of(1918, ["cuda-sim"]), ["cuda-sim"])[0] is None


def test_random_folds_agree_with_python(device, workers):
    for seed in range(120):
        text = problems.finding(random_fold, seed, [device], workers.of(seed, [device]))
        assert text is None, f"// seed {seed}\n{text}"


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_random_programs_agree_with_numpy(first, device, workers):
    for seed in range(first, first + (10 if device == "cuda" else 30)):
        text = problems.finding(random_program, seed, [device], workers.of(seed, [device]))
        assert text is None, f"// seed {seed}\n{text}"


@pytest.mark.parametrize("seed", range(12))
def test_long_sums_stay_accurate(seed, workers):
    text = problems.finding(random_sum, seed, ["cpu"], workers.of(seed, ["cpu"]))
    assert text is None, text


def test_shared_memory_is_added_up_for_each_entry():
    ptx = """
.shared .align 8 .b8 sums[16];
.visible .entry first() {
    .shared .align 1 .b8 flags[3];
    .shared .align 4 .u32 count;
    mov.u32 %r1, sums;
}
.visible .entry second() {
    .shared .align 4 .b8 bins[20];
}
"""
    assert most_shared_bytes(ptx) == 16 + 4 + 4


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
