"""Runs one case on `interp` and on other devices, and says how they differ."""

import os
import random
import re
import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shared_memory
from kernel_text import Kernel, Listing
from random_calls import (
    Call,
    aligned_copy,
    long_sum_tuning,
    random_call,
    random_sizes,
    simulator_tuning,
    tuning_for,
)
from random_kernels import random_kernel

sys.path.append(str(Path(__file__).resolve().parents[2] / "build" / "python"))

import ndkernel

# The remarks, and the roles of stages, that `--plans` counts.
RECORD = re.compile(r"(?<=[ (])[A-Z][a-z]+(?:[A-Z][a-z]+)*\b|(?<=Block\()[a-z_]+")


@dataclass
class Case:
    kernel: Kernel
    tuning: dict[str, int]
    calls: list[Call]


class Fault(NamedTuple):
    device: str
    kind: str
    detail: str = ""


def random_case(seed, devices, quick_share=0.1):
    """A kernel and two calls. The second finds the variant of the first, which its guards must
    refuse if it does not fit. Where that would take LLVM's time, it is mostly left out.

    A quick case has just the first call, and its CPU code goes without LLVM's optimiser.
    """
    kernel, chooser = random_kernel(seed), random.Random(f"case {seed}")
    tuning = simulator_tuning(seed) | tuning_for(kernel, chooser) | long_sum_tuning(seed)
    first, second = (random_call(kernel, 2 * seed + k, tuning, devices) for k in range(2))
    if chooser.random() < quick_share:
        return Case(kernel, tuning | {"hurry": 1}, [first])
    if tuning.get("fixed_size") == 0 and "@static" not in kernel.attributes:
        second = replace(first, sizes=random_sizes(kernel, chooser, 1000))
    elif "general" not in tuning and chooser.random() < 0.9:
        second.devices = [device for device in devices if device == "cuda-sim"]
    return Case(kernel, tuning, [call for call in (first, second) if call.devices])


def spelled(tuning):
    return ",".join(f"{name}={value}" for name, value in tuning.items())


def agreement(result, wanted, signed_zeros):
    """Where two arrays have the same value. All NaNs are the same."""
    agrees = result == wanted
    if signed_zeros and result.dtype.kind != "c":
        agrees &= np.signbit(result) == np.signbit(wanted)
    return agrees | ((result != result) & (wanted != wanted))


class GpuView:
    """A view of a buffer on the GPU, with its strides and alignment. Copying would pack it."""

    def __init__(self, memory, view, dtype):
        self.memory = memory
        self.__cuda_array_interface__ = {
            "version": 3,
            "typestr": dtype.str,
            "shape": tuple(view.shape),
            "strides": tuple(stride * dtype.itemsize for stride in view.strides),
            "data": (
                memory.__cuda_array_interface__["data"][0] + view.start * dtype.itemsize,
                False,
            ),
        }


class Trial:
    """The arguments of one call, which can be run on any device."""

    def __init__(self, listing, compiled, call):
        self.listing, self.compiled, self.call = listing, compiled, call
        self.views = call.views(listing)
        self.buffers = call.buffers(listing, self.views)

    def arguments(self, buffers, on_gpu):
        listing = self.listing
        arguments = {name: self.call.sizes[name] for name in listing.extents}
        arguments |= {"T": listing.kernel.generic} if listing.is_generic else {}
        for name, view in self.views.items():
            host, is_value = buffers[view.buffer], name[0] == "x" and not view.shape
            if view.buffer in on_gpu and not (is_value and self.call.seed % 3):
                arguments[name] = GpuView(on_gpu[view.buffer], view, host.dtype)
            else:
                arguments[name] = view.of(host)
        return arguments

    def run(self, device):
        """Every buffer and new output after the call, by name; None if a check failed."""
        buffers = self.fresh_buffers()
        # The CUDA array interface cannot name bfloat16.
        moved = [name for name in buffers if device == "cuda" and buffers[name].dtype != "bfloat16"]
        on_gpu = {name: ndkernel.to_device(buffers[name]) for name in moved}
        try:
            returned = self.compiled(**self.arguments(buffers, on_gpu), device=device)
        except ndkernel.BoundsError:
            return None
        results = buffers | {name: memory.get() for name, memory in on_gpu.items()}
        outputs = [array for array in self.listing.outputs if array.suffix != "@scratch"]
        for array, value in zip(outputs, returned if len(outputs) > 1 else [returned], strict=True):
            view = self.views.get(array.name)
            results[array.name + " "] = view.of(results[view.buffer]) if view else np.array(value)
            if array.unordered:
                results[array.name + " "].sort()
        return results

    def output_in(self, name):
        """The output that a result is, or that a buffer holds; None for a buffer of inputs."""
        for array in self.listing.outputs:
            view = self.views.get(array.name)
            if name in (array.name + " ", view and view.buffer):
                return array
        return None

    def difference(self, results, expected):
        if results is None or expected is None:
            same = results is expected
            return (
                None
                if same
                else "a good index failed"
                if expected
                else "a bad index went unnoticed"
            )
        for name in sorted(results, key=lambda name: not name.endswith(" ")):
            result, wanted = results[name], expected[name]
            if result.tobytes() == wanted.tobytes():
                continue
            array = self.output_in(name)
            with np.errstate(all="ignore"):
                agrees = agreement(result, wanted, not array or array.signed_zeros)
                if tolerance := array and eval(array.tolerance, dict(self.call.sizes)):
                    agrees |= abs(result - wanted) <= tolerance
            if not agrees.all():
                at = np.unravel_index(np.argmin(agrees), agrees.shape)
                what = name.strip() if name.endswith(" ") else f"the memory around {name}"
                return f"{what}{list(map(int, at))} is {result[at]}, not {wanted[at]}"
        return None

    def plans(self, device):
        text = self.compiled.explain(**self.arguments(self.fresh_buffers(), {}), device=device)
        lines = [line for line in text.splitlines() if re.match(r"  - [A-Z]\w+(\(|$)", line)]
        return [f"{device}: {name}" for name in set(RECORD.findall("\n".join(lines)))]

    def ptx_excess(self):
        kernel, sizes = self.listing.kernel, self.call.sizes
        definitions = {"T": kernel.generic} if self.listing.is_generic else {}
        definitions |= {"w": sizes["w"]} if "@static" in kernel.attributes else {}
        definitions |= {"...": 1} if "..." in kernel.axes else {}
        return shared_memory.excess(self.listing.source, definitions)

    def fresh_buffers(self):
        return {name: aligned_copy(values) for name, values in self.buffers.items()}


def compare(case, counts_plans=False, announce=lambda device: None):
    """Gives the first fault or None, and notes to be counted. `announce` hears of each device."""
    listing, notes, device = Listing(case.kernel), [], "check"
    notes += ["quick kernels"] * ("hurry" in case.tuning)
    os.environ["NDK_TUNE"] = spelled(case.tuning | {"records": 1})
    try:
        with warnings.catch_warnings(action="ignore"):
            compiled = ndkernel.nd_kernel(listing.source)
            for call in case.calls:
                trial = Trial(listing, compiled, call)
                announce(device := "interp")
                expected = trial.run(device)
                notes.append("calls that ran to the end" if expected else "calls that must fail")
                for device in call.devices:
                    announce(device)
                    if detail := trial.difference(trial.run(device), expected):
                        return Fault(device, "wrong", detail), notes
                    if counts_plans and expected and call is case.calls[0]:
                        notes += trial.plans(device)
            if case.kernel.checks_ptx and set(case.calls[0].devices) & {"cuda", "cuda-sim"}:
                announce(device := next(d for d in case.calls[0].devices if "cuda" in d))
                if detail := trial.ptx_excess():
                    return Fault(device, "ptx", detail), notes
    except ndkernel.Error as error:
        return Fault(device, type(error).__name__, str(error)), notes
    finally:
        del os.environ["NDK_TUNE"]
    return None, notes
