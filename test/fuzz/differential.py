"""Compares devices with `interp` on random kernels, and shrinks a kernel on which they differ."""

import argparse
import math
import random
import re
import sys
import warnings
from pathlib import Path

import numpy as np
from random_kernels import random_kernel

sys.path.append(str(Path(__file__).resolve().parents[2] / "build" / "python"))

import ndkernel

SIZES = [
    1,
    2,
    3,
    4,
    5,
    8,
    16,
    25,
    32,
    33,
    48,
    64,
    100,
    128,
    130,
    257,
    512,
    1024,
    4099,
    16384,
    70001,
]
# Ranges for items times rounds. Each starts other plans, and none lets a `float32` sum round.
WORK = [
    (0, 1000),
    (1000, 5000),
    (4000, 17_000),
    (4000, 17_000),
    (16_000, 40_000),
    (65_000, 150_000),
]


def random_sizes(kernel, chooser):
    """A value for each dummy. Arrays that are indexed by data, of size `b`, are never empty."""
    words = set(re.findall(r"\w+", kernel.signature()))
    looped = [name for name in "nmpq" if name in words]
    least, most = chooser.choice(WORK)
    while True:
        sizes = {name: 0 if chooser.random() < 0.05 else chooser.choice(SIZES) for name in looped}
        sizes |= {"s": chooser.randint(1, 4)} if "s" in words else {}
        if least <= math.prod(max(size, 1) for size in sizes.values()) <= most:
            break
    return sizes | ({"b": chooser.choice([1, 7, 256])} if "b" in words else {})


def laid_out(values, layout):
    """A copy of `values`, with other strides or alignment."""
    if values.ndim == 0 or layout == "C":
        return values.copy()
    if layout == "F":
        return values.copy(order="F")
    if layout == "reversed":
        return values[..., ::-1].copy()[..., ::-1]
    if layout == "stepped":
        return np.repeat(values, 2, axis=-1)[..., ::2]
    return np.concatenate([values[..., :1], values], axis=-1)[..., 1:]


def random_values(array, sizes, numbers):
    shape = [eval(dim, dict(sizes)) for dim in array.dims]
    wide = "int" in array.dtype and numbers.random() < 0.3
    limit = 2**62 if wide else 4
    return np.asarray(numbers.integers(-limit, limit, shape, endpoint=True)).astype(array.dtype)


class Trial:
    """One call's sizes. Each array's values and layout depend only on the seed and its name."""

    def __init__(self, kernel, seed):
        self.seed = seed
        self.sizes = random_sizes(kernel, random.Random(seed))
        self.layouts = ["C"] if seed % 2 == 0 else ["C", "C", "F", "reversed", "stepped", "offset"]

    def layout_of(self, array):
        return random.Random(f"{self.seed} {array.name}").choice(self.layouts)

    def arguments(self, kernel):
        words = set(re.findall(r"\w+", kernel.signature()))
        arguments = {name: size for name, size in self.sizes.items() if name in words}
        passed = kernel.inputs + kernel.outputs if self.seed % 5 == 0 else kernel.arguments()
        for array in kernel.used(passed):
            numbers = np.random.default_rng([self.seed, int(array.name[1:])])
            values = random_values(array, self.sizes, numbers)
            arguments[array.name] = laid_out(values, self.layout_of(array))
        return arguments

    def results(self, kernel, compiled, device):
        """The outputs by name; none if an access is out of range."""
        try:
            results = compiled(**self.arguments(kernel), device=device)
        except ndkernel.BoundsError:
            return {}
        results = results if isinstance(results, tuple) else (results,)
        return {
            array.name: np.sort(result) if array.unordered else np.asarray(result)
            for array, result in zip(kernel.used(kernel.outputs), results, strict=True)
        }

    def describe(self, kernel):
        arrays = kernel.used(kernel.inputs + kernel.outputs)
        return f"{self.sizes} { {array.name: self.layout_of(array) for array in arrays} }"


def difference(results, expected):
    if results.keys() != expected.keys():
        return "wrong: " + ("a bad index went unnoticed" if results else "a good index failed")
    for name, result in results.items():
        if not np.array_equal(result, expected[name]):
            at = tuple(np.argwhere(result != expected[name])[0].tolist())
            return f"wrong: {name}{at} is {result[at]}, not {expected[name][at]}"
    return None


def first_fault(kernel, trials, devices):
    """The trial and device that go wrong, and how; or None. A call may reuse an earlier variant."""
    trial, device = trials[0], "check"
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = ndkernel.nd_kernel(kernel.source())
        for trial in trials:
            device = "interp"
            expected = trial.results(kernel, compiled, device)
            for device in devices:
                if what := difference(trial.results(kernel, compiled, device), expected):
                    return trial, device, what
    except ndkernel.Error as error:
        return trial, device, f"{type(error).__name__}: {error}"
    return None


def shrink(block, still_fails):
    """Removes each statement of `block`, at any depth, that the fault does not need."""
    for position in reversed(range(len(block))):
        statement = block.pop(position)
        if still_fails():
            continue
        block.insert(position, statement)
        if statement.body:
            shrink(statement.body, still_fails)


def finding(seed, devices):
    """A report on kernel number `seed` if it goes wrong in one of three calls, or else None."""
    kernel = random_kernel(seed)
    trials = [Trial(kernel, 4 * seed + k) for k in range(3)]
    fault = first_fault(kernel, trials, devices)
    if fault is None:
        return None
    trial, device, what = fault
    devices = [] if device in ("check", "interp") else [device]
    alone = first_fault(kernel, [trial], devices)
    trials = [trial] if alone else trials[: trials.index(trial) + 1]

    def still_fails():
        again = kernel.used(kernel.outputs) and first_fault(kernel, trials, devices)
        return again and again[1] == device and again[2].split(":")[0] == what.split(":")[0]

    if device != "check":
        shrink(kernel.body, still_fails)
        what = (first_fault(kernel, trials, devices) or fault)[2]
    calls = "".join(f"// {trial.describe(kernel)}\n" for trial in trials)
    return f"// {device}: {what}\n{calls}{kernel.source()}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many kernels")
    parser.add_argument("--devices", default="cpu,cuda-sim")
    options = parser.parse_args()
    faults = 0
    for seed in range(options.first, options.first + options.count):
        if text := finding(seed, options.devices.split(",")):
            faults += 1
            print(f"// seed {seed}\n{text}", flush=True)
    print(f"{options.count} kernels, {faults} with a fault")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
