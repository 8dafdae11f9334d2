"""Checks random kernels: forward mode against differences, and reverse mode against forward.

One kernel in five is itself a derivative, and one in five is also mapped over a batch.
"""

import os
import random
import sys
import warnings

import numpy as np
from campaign import option_parser, run_campaign
from comparison import Fault, spelled
from random_calls import simulator_tuning
from smooth_kernels import random_kernel

import ndkernel

STEP = 1e-6
# What the language does not differentiate.
REFUSAL = "needs elements of"


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


class Trial:
    def __init__(self, seed):
        self.source, self.inputs = random_kernel(seed)
        self.random, self.values = random.Random(seed), np.random.default_rng([seed, 1])
        self.kernel = ndkernel.nd_kernel(self.source)
        if seed % 5 == 4:
            self.take_derivative()
        self.floats = [
            k for k, value in enumerate(self.inputs) if np.result_type(value).kind == "f"
        ]
        self.wanted = self.some_of(self.floats)
        self.tangents = [
            self.like(x) if k in self.wanted else None for k, x in enumerate(self.inputs)
        ]
        self.outputs = self.run(self.inputs)
        seeded = self.some_of(range(len(self.outputs)))
        self.cotangents = [
            self.like(y) if k in seeded else None for k, y in enumerate(self.outputs)
        ]

    def take_derivative(self):
        mode, results = self.random.choice(["jvp", "vjp"]), self.kernel._results
        seeds = self.inputs[:4] if mode == "jvp" else self.run(self.inputs)
        self.kernel = self.kernel._derived((mode, (0, 1, 2, 3), results))
        self.inputs += [self.like(seed) for seed in seeds]

    def some_of(self, choices):
        return [k for k in choices if self.random.random() < 0.8] or list(choices)

    def like(self, value):
        return self.values.uniform(-1, 1, np.shape(value))

    def run(self, inputs):
        return as_tuple(self.kernel(*map(np.array, inputs), device="interp"))

    def moved(self, step):
        pairs = zip(self.inputs, self.tangents, strict=True)
        return flat(self.run([x if dx is None else x + step * dx for x, dx in pairs]))

    def differences(self):
        """None if the kernel is too close to a kink, or too steep."""
        near, far = ((self.moved(h) - self.moved(-h)) / (2 * h) for h in (STEP / 3, STEP))
        ahead = (self.moved(STEP / 3) - flat(self.outputs)) / (STEP / 3)
        scale = 1 + np.abs(far).max() + np.abs(flat(self.outputs)).max()
        is_smooth = (
            np.abs(near - far).max() < 1e-7 * scale and np.abs(ahead - far).max() < 1e-4 * scale
        )
        self.tolerance = 1e-6 * scale
        return far if is_smooth and scale < 1e6 else None

    def check(self, device, expected):
        names = [self.kernel.signature.inputs[k].name for k in self.wanted]
        kernel = self.kernel.options(device=device, wrt=names)
        tangents = as_tuple(kernel.jvp(self.inputs, self.tangents)[1])
        if not (error := np.abs(flat(tangents) - expected).max()) <= self.tolerance:
            return f"the tangents for {names} are off by {error}"
        gradients = kernel.vjp(*self.inputs)[1](*self.cotangents)
        ahead = flat(
            [w * dy for w, dy in zip(self.cotangents, tangents, strict=True) if w is not None]
        )
        back = flat([gradients[k] * self.tangents[k] for k in self.wanted])
        if not abs(ahead.sum() - back.sum()) <= 1e-10 * (1 + np.abs(flat([ahead, back])).sum()):
            seeded = [w is not None for w in self.cotangents]
            return f"for {names} and {seeded}, forward gives {ahead.sum()}, reverse {back.sum()}"
        return None

    def check_batch(self, device):
        fixed = [3] if "@constant(a)" in self.source else []
        mapped = sorted(
            {k for k in self.some_of(self.floats) if k not in fixed}
            | {0, *(k for k in self.kernel._results if k < len(self.inputs))}
        )
        other = [self.like(x) if k in mapped else x for k, x in enumerate(self.inputs)]
        batch = [
            np.stack([x, y]) if k in mapped else x
            for k, (x, y) in enumerate(zip(self.inputs, other, strict=True))
        ]
        results = self.kernel._derived(("vmap", tuple(mapped), ()))(*batch, device=device)
        # A chaotic recurrence magnifies the last bits in which the devices' math functions differ.
        alone = as_tuple(self.kernel(*map(np.array, self.inputs), device=device))
        is_right = np.allclose(flat([y[0] for y in as_tuple(results)]), flat(alone), 1e-7, 1e-7)
        return None if is_right else f"mapped over {mapped}, the results differ"


def solve(seed, devices, announce):
    device = "check"
    os.environ["NDK_TUNE"] = tuning_of(seed)
    try:
        with warnings.catch_warnings(action="ignore"):
            announce(device)
            trial = Trial(seed)
            if (expected := trial.differences()) is None:
                return None, ["too close to a kink, or too steep"]
            for device in devices:
                announce(device)
                if detail := trial.check(device, expected) or (
                    seed % 5 == 3 and trial.check_batch(device)
                ):
                    return Fault(device, "wrong", detail), []
    except ndkernel.Error as error:
        if REFUSAL in str(error):
            return None, ["refused"]
        return Fault(device, type(error).__name__, str(error)), []
    finally:
        del os.environ["NDK_TUNE"]
    return None, ["agreed"]


def tuning_of(seed):
    own = random.Random(f"tuning {seed}").choice(["hurry=1", "hurry=1,magnify=32", "magnify=32"])
    return f"{own},{spelled(simulator_tuning(seed))}"


def examine(seed, worker, devices):
    """The report on a fault or None, and notes."""
    fault, notes = worker.run(solve, seed, devices)
    if fault is None:
        return None, notes
    source, inputs = random_kernel(seed)
    remarks = f"{fault}\nNDK_TUNE={tuning_of(seed)} x: {inputs[0].shape} steps: {inputs[6]}"
    return "".join(f"// {line}\n" for line in remarks.splitlines()) + source, notes


if __name__ == "__main__":
    parser = option_parser(__doc__, "cpu,cuda-sim")
    sys.exit(
        run_campaign(lambda seed, worker, options: examine(seed, worker, options.devices), parser)
    )
