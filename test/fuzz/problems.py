"""A kernel whose answer Python has worked out, which shows the faults that `interp` shares."""

import os
import warnings
from dataclasses import dataclass, field

import numpy as np
from comparison import Fault, agreement, ndkernel, spelled
from random_calls import simulator_tuning
from shrinking import commented


@dataclass
class Problem:
    """The kernel has one output. Without a tolerance, zeros must have the right signs.

    If nothing is expected, the call must fail a check.
    """

    source: str
    arguments: dict
    expected: np.ndarray | None
    tolerance: np.ndarray | None = None
    tuning: dict[str, int] = field(default_factory=dict)
    name: str | None = None

    def result_on(self, kernel, device):
        try:
            return np.array(kernel(**self.arguments, device=device))
        except ndkernel.BoundsError:
            if self.expected is not None:
                raise
            return None

    def difference(self, result):
        if self.expected is None:
            return None if result is None else "a bad index went unnoticed"
        with np.errstate(all="ignore"):
            if self.tolerance is None:
                agrees = agreement(result, self.expected, signed_zeros=True)
            else:
                agrees = abs(result - self.expected) <= self.tolerance
        if agrees.all():
            return None
        at = np.unravel_index(np.argmin(agrees), agrees.shape)
        return f"y{list(map(int, at))} is {result[at]}, not {self.expected[at]}"

    def report(self, fault, instruction_set):
        lines = [
            f"{name}: shape {value.shape}, strides {value.strides}, starts {value.flat[:6]}"
            if np.ndim(value)
            else f"{name} = {value}"
            for name, value in self.arguments.items()
        ]
        return commented(fault, instruction_set, self.tuning, lines) + self.source


def problem_of(make, seed):
    problem = make(seed)
    problem.tuning = simulator_tuning(seed) | problem.tuning
    return problem


def solve(make, seed, devices, announce):
    """Makes the problem here, since a pickle would write out its broadcast arrays."""
    problem, device = problem_of(make, seed), "check"
    os.environ["NDK_TUNE"] = spelled(problem.tuning)
    try:
        with warnings.catch_warnings(action="ignore"):
            kernel = ndkernel.nd_kernel(problem.source, name=problem.name)
            for device in devices:
                announce(device)
                if detail := problem.difference(problem.result_on(kernel, device)):
                    return Fault(device, "wrong", detail), []
    except ndkernel.Error as error:
        return Fault(device, type(error).__name__, str(error)), []
    finally:
        del os.environ["NDK_TUNE"]
    return None, ["quick kernels"] * ("hurry" in problem.tuning)


def examine(make, seed, devices, worker):
    """The report on the problem `make(seed)` if a device gets it wrong, or None; and notes."""
    fault, notes = worker.run(solve, make, seed, devices)
    return fault and problem_of(make, seed).report(fault, worker.instruction_set), notes


def finding(make, seed, devices, worker):
    return examine(make, seed, devices, worker)[0]


def examiner(make):
    """What a `Campaign` needs, to try the problems of `make`."""
    return lambda seed, worker, options: examine(make, seed, options.devices, worker)
