"""Checks and times one case: with ndkernel, with hand-written CUDA, and with the peers."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ahead import bound_call
from case import Case, CudaLaunch, Tensor

import ndkernel

BATCHES = 5
BATCH_MICROSECONDS = 4000
PEERS = ("PyTorch", "torch.compile", "JAX", "CuPy")


def batch_microseconds(call: Callable[[], Any], count: int, *, lead: Callable[[], Any]) -> float:
    """The mean of `count` calls, timed by events. `lead` keeps the GPU busy while they start."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    lead()
    start.record()
    for _ in range(count):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000 / count


def microseconds(call: Callable[[], Any]) -> float:
    """The median over batches of calls on the default stream."""
    batch = functools.partial(batch_microseconds, call, lead=call)
    once = batch(1)
    if once > BATCHES * BATCH_MICROSECONDS:
        return once
    return statistics.median(batch(max(int(BATCH_MICROSECONDS / once), 2)) for _ in range(BATCHES))


def copy_rate() -> float:
    """Bytes read and written a microsecond, by a device-to-device copy of 1 GiB."""
    source = torch.randn(2**28, device="cuda")
    target = torch.empty_like(source)
    return float(2 * source.nbytes / microseconds(lambda: target.copy_(source)))


def as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def widened(value: Any) -> Any:
    if not torch.is_tensor(value):
        return value
    return value.to(torch.float64, copy=True) if value.is_floating_point() else value


class Trial:
    """One case's arrays, and the right answer for them."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.in_place = case.in_place
        self.inputs = list(case.inputs())
        self.expected = as_tuple(case.formula(*map(widened, self.inputs)))
        results = as_tuple(self.load()(*self.fresh_inputs(), **case.keywords, device="cuda"))
        self.outputs = [torch.from_dlpack(result) for result in results]

    def load(self) -> Any:
        return ndkernel.load(self.case.source)[self.case.name]

    def fresh_inputs(self) -> list[Any]:
        return [x.clone() for x in self.inputs[: self.in_place]] + self.inputs[self.in_place :]

    def moved(self) -> int:
        if self.case.moved is not None:
            return self.case.moved
        return sum(x.nbytes for x in [*self.inputs, *self.outputs] if torch.is_tensor(x))

    def check(self, call: Callable[[], Any], who: str) -> None:
        """Spoils the outputs, calls, and compares them with the answer."""
        for k, output in enumerate(self.outputs):
            if k < self.in_place:
                output.copy_(self.inputs[k])
            else:
                output.view(-1).view(torch.uint8).fill_(255)
        call()
        ndkernel.synchronize()
        shown = self.case.comparable(*self.outputs) if self.case.comparable else (*self.outputs,)
        for got, expected in zip(as_tuple(shown), self.expected, strict=True):
            tolerance = {torch.float16: 1e-3, torch.float32: 1e-4, torch.float64: 1e-10}.get(
                got.dtype, 0
            )
            expected = torch.as_tensor(expected, device="cuda").double()
            error = (got.double() - expected).abs().max()
            if got.shape != expected.shape or not error <= tolerance * expected.abs().max():
                raise AssertionError(f"{who} is wrong on {self.case.name}: off by {error}")

    def time_ours(self) -> float:
        kernel = self.load().options(check="deferred")
        arguments = self.outputs[: self.in_place] + self.inputs[self.in_place :]
        keywords = {} if self.in_place else {"out": tuple(self.outputs)}
        call = functools.partial(kernel, *arguments, **keywords)
        self.check(call, "ndkernel")
        return microseconds(call)

    def time_ahead(self) -> float:
        changed, rest = self.outputs[: self.in_place], self.outputs[self.in_place :]
        call = bound_call(self.case, changed + self.inputs[self.in_place :] + rest)
        self.check(call, "the compiled object")
        return microseconds(call)

    def time_default_call(self) -> float:
        keywords = {**self.case.keywords, "device": "cuda"} if self.case.keywords else {}
        return microseconds(functools.partial(self.load(), *self.fresh_inputs(), **keywords))

    def time_cuda(self, launch: CudaLaunch) -> float:
        import cupy

        def argument(value: Any) -> Any:
            if torch.is_tensor(value):
                return np.uint64(value.data_ptr())
            return np.float32(value) if isinstance(value, float) else np.int32(value)

        values = [*self.outputs, *self.inputs[self.in_place :], *launch.sizes]
        function, arguments = cuda_module().get_function(launch.name), tuple(map(argument, values))
        zeroed = [(self.outputs[k].data_ptr(), self.outputs[k].nbytes) for k in self.case.zeroed]

        def call() -> None:
            for pointer, size in zeroed:
                cupy.cuda.runtime.memsetAsync(pointer, 0, size, 0)
            function(launch.grid, launch.block, arguments)

        # One running float sum of that many terms cannot be right.
        if launch.name != "dot_naive":
            self.check(call, launch.name)
        return microseconds(call)

    def time_peer(self, peer: str) -> float | None:
        case, inputs = self.case, self.fresh_inputs()
        if peer in case.skipped_peers:
            return None
        if peer in ("PyTorch", "torch.compile"):
            torch.compiler.reset()
            formula = (
                case.formula if peer == "PyTorch" else torch.compile(lambda *x: case.formula(*x))
            )
            return microseconds(lambda: formula(*inputs))
        if case.array_formula is None:
            return None
        return (time_jax if peer == "JAX" else time_cupy)(case.array_formula, inputs)


@functools.cache
def cuda_module() -> Any:
    import cupy

    return cupy.RawModule(code=Path(__file__).with_name("by_hand.cu").read_text())


def time_cupy(formula: Callable[..., Any], inputs: Sequence[Any]) -> float:
    import cupy

    arrays = [cupy.from_dlpack(x) if torch.is_tensor(x) else x for x in inputs]
    elapsed = microseconds(lambda: formula(cupy, *arrays))
    cupy.get_default_memory_pool().free_all_blocks()
    return elapsed


def time_jax(formula: Callable[..., Any], inputs: Sequence[Tensor]) -> float:
    """JAX has a stream of its own, so it is timed by the clock, over longer batches."""
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")
    arrays = [jax.numpy.from_dlpack(x) if torch.is_tensor(x) else x for x in inputs]
    compiled = jax.jit(functools.partial(formula, jax.numpy))

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            result = compiled(*arrays)
        jax.block_until_ready(result)
        return (time.perf_counter() - start) * 1e6 / count

    batch(1)
    count = max(int(5 * BATCH_MICROSECONDS / batch(1)), 2)
    return statistics.median(batch(count) for _ in range(BATCHES))
