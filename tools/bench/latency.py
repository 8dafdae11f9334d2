"""Measures what a call, a compilation and the import cost, beside the peers, as Markdown.

Each part runs in a process of its own, so that one that fails loses no other.
"""

from __future__ import annotations

import argparse
import ctypes
import functools
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ndkernel

WORKLOADS = Path(__file__).resolve().parents[2] / "test" / "workloads"
MULTIPLY = "(float32[n] y) << [n] << (float32[n] a, float32[n] b): y(i0) = a(i0) * b(i0);"
BATCH = 400  # Fewer launches than the driver queues, so that the host never waits for the GPU.

Figures = Iterator[tuple[str, float]]
Timer = Callable[[], float]

LAUNCH_LOOP = """
typedef int Launch(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void*, void**, void**);
int repeat(Launch* launch, void* function, void* a, void* b, void* y, int packed, int count) {
  void* arguments[] = {&a, &b, &y};
  void* words[] = {a, b, y};
  unsigned long bytes = sizeof words;
  void* buffer[] = {(void*)1, words, (void*)2, &bytes, 0};
  int status = 0;
  while (count-- > 0) {
    status |= launch(function, 4, 1, 1, 256, 1, 1, 0, 0, packed ? 0 : arguments,
                     packed ? buffer : 0);
  }
  return status;
}
"""


def cuda_source(name: str, value: str) -> str:
    return f"""extern "C" __global__ void {name}(const float* a, const float* b, float* y) {{
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        y[i] = {value};
    }}"""


def statement(text: str, names: dict[str, Any]) -> Timer:
    timer = timeit.Timer(text, globals=names)
    return lambda: timer.timeit(BATCH)


def race(timers: dict[str, Timer], settle: Callable[[], object], rounds: int = 41) -> Figures:
    """Median microseconds a call.

    The contenders take turns in a changing order, so that drift hits all alike, and each runs one
    batch untimed first, so that none pays for the caches that another left cold.
    """
    order = random.Random(0)
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name in order.sample(list(samples), len(samples)):
            try:
                timers[name]()
                settle()
                samples[name].append(timers[name]())
            except Exception as error:
                print(f"{name}: {error!r}", file=sys.stderr)
                del samples[name]
            settle()
    for name, seconds in samples.items():
        yield f"{name}, µs", statistics.median(seconds) / BATCH * 1e6


def bare_launch(function: int, pointers: list[int], packed: bool) -> Timer:
    """Calls `cuLaunchKernel` from a loop in C. `packed` passes one buffer, as the runtime does."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", f"{folder}/loop.so"]
        subprocess.run(command, input=LAUNCH_LOOP, text=True, check=True)
        repeat = ctypes.CDLL(f"{folder}/loop.so").repeat
    launch = ctypes.CDLL("libcuda.so.1").cuLaunchKernel
    arguments = [ctypes.c_void_p(address) for address in (function, *pointers)]

    def measure() -> float:
        start = time.perf_counter()
        if status := repeat(launch, *arguments, packed, BATCH):
            raise RuntimeError(f"cuLaunchKernel gave {status}")
        return time.perf_counter() - start

    return measure


def host_calls() -> Figures:
    a, b, y = np.ones((3, 16), np.float32)
    names = {"np": np, "k": ndkernel.nd_kernel(MULTIPLY), "a": a, "b": b, "y": y}
    texts = {
        "np.multiply": "np.multiply(a, b)",
        "NumPy call": "k(a, b)",
        "np.multiply with out": "np.multiply(a, b, out=y)",
        "NumPy call with out": "k(a, b, out=y)",
    }
    yield from race({name: statement(text, names) for name, text in texts.items()}, lambda: 0, 201)


def gpu_calls() -> Figures:
    import cupy
    import torch

    def triple(prefix: str, make: Callable[[], Any]) -> dict[str, Any]:
        return {prefix + name: make() for name in "aby"}

    host = np.ones(1024, np.float32)
    names: dict[str, Any] = {
        "torch": torch,
        "k": ndkernel.nd_kernel(MULTIPLY),
        "take": ndkernel.load(WORKLOADS / "take.ndk").take,
        "index": torch.zeros(1024, dtype=torch.int32, device="cuda"),
        "raw": cupy.RawKernel(cuda_source("multiply", "a[i] * b[i]"), "multiply"),
        "elementwise": cupy.ElementwiseKernel("float32 a, float32 b", "float32 y", "y = a * b"),
        **triple("t", lambda: torch.from_numpy(host).cuda()),
        **triple("e", lambda: torch.empty(0, device="cuda")),
        **triple("c", lambda: cupy.asarray(host)),
        **triple("n", lambda: ndkernel.to_device(host)),
    }
    texts = {
        "PyTorch call with out": "k(ta, tb, out=ty)",
        "PyTorch call": "k(ta, tb)",
        "PyTorch a * b": "ta * tb",
        "torch.mul with out": "torch.mul(ta, tb, out=ty)",
        "CuPy call with out": "k(ca, cb, out=cy)",
        "CuPy call": "k(ca, cb)",
        "CuPy elementwise with out": "elementwise(ca, cb, cy)",
        "CuPy elementwise": "elementwise(ca, cb)",
        "CuPy raw kernel": "raw((4,), (256,), (ca, cb, cy))",
        "ndkernel.Array call with out": "k(na, nb, out=ny)",
        "ndkernel.Array call": "k(na, nb)",
        "PyTorch call on empty tensors (all but the launch)": "k(ea, eb, out=ey)",
        "PyTorch gather, deferred check": "take(ta, index, out=ty, check='deferred')",
        "PyTorch gather, immediate check": "take(ta, index, out=ty)",
    }
    timers = {name: statement(text, names) for name, text in texts.items()}
    try:
        pointers = [names[name].data.ptr for name in ("ca", "cb", "cy")]
        for label, packed in ("bare cuLaunchKernel", False), ("bare launch of one buffer", True):
            timers[label] = bare_launch(names["raw"].kernel.ptr, pointers, packed)
    except Exception as error:
        print(f"bare cuLaunchKernel: {error!r}", file=sys.stderr)
    yield from race(timers, torch.cuda.synchronize)


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e3


def workload_calls(zeros: Callable[..., Any]) -> dict[str, Callable[[Any], object]]:
    """For each workload, a function that makes its inputs and gives them to its argument."""
    n, side = 1 << 25, 8192
    return {
        "log_product": lambda k: k(zeros(n), zeros(n)),
        "mesh_grid": lambda k: k(out=zeros(2, side, side, T="int32")),
        "outer_product": lambda k: k(zeros(side), zeros(side)),
        "funky_product": lambda k: k(*(zeros(d, 4096, 4096, T="uint32") for d in (3, 8)), 1.1),
        "broadcast_add": lambda k: k(zeros(4096, 4096, 3), zeros(1, 1, 3)),
        "neuron_update": lambda k: k(zeros(n), zeros(n), zeros(n)),
        "threshold": lambda k: k(zeros(2 * n), 0.5),
        "propagate": lambda k: k(zeros(32768), zeros(3276, T="int32"), zeros(32768, 32768)),
        "dot": lambda k: k(zeros(2 * n), zeros(2 * n)),
        "column_sum": lambda k: k(zeros(16384, side)),
        "softmax": lambda k: k(zeros(16384, 4096)),
        "laplace3d": lambda k: k(zeros(512, 512, 512)),
        "blur_rows": lambda k: k(zeros(side, side), zeros(17)),
        "blur_columns": lambda k: k(zeros(side, side), zeros(17)),
        "transpose": lambda k: k(zeros(side, side)),
        "histogram": lambda k: k(zeros(8 * n, T="uint8")),
        "take": lambda k: k(zeros(2 * n), zeros(n, T="int32")),
        "potential": lambda k: k(*(zeros(65536) for _ in range(4))),
        "flop_rate": lambda k: k(zeros(n // 2, T="float64"), 512),
        "matmul": lambda k: k(zeros(4096, 4096), zeros(4096, 4096)),
    }


def first_results(label: str, device: str) -> Figures:
    """From each workload's file to its first result, in a process that has run a kernel before."""
    fill = ndkernel.nd_kernel("<T>(T[...] y) << [...] << (float32 x): y(...) = T(sin(x));")

    def zeros(*shape: int, T: str = "float32") -> Any:
        if device != "cuda":
            shape = tuple(size // 32 if size >= 512 else size for size in shape)
        return fill(0, shape=shape, T=T, device=device)

    def finish(work: Callable[[], object]) -> float:
        ndkernel.synchronize()
        return milliseconds(work) + milliseconds(ndkernel.synchronize)

    yield f"{label}: opening the device, ms", finish(lambda: ndkernel.to_device([0], device))
    yield f"{label}: first kernel of the process, ms", finish(lambda: zeros(1024))
    zeros(1 << 29)  # Grows the memory pool, which is no part of compiling.
    for name, with_inputs in workload_calls(zeros).items():
        try:
            inputs: Any = with_inputs(lambda *args, **keywords: (args, keywords))
            start = time.perf_counter()
            kernel = ndkernel.load(WORKLOADS / f"{name}.ndk")[name]
            loading = (time.perf_counter() - start) * 1e3
            call = functools.partial(kernel, *inputs[0], **inputs[1])
            yield f"{name}: {label}", loading + finish(call)
            if label == "cold":
                yield f"{name}: of which checking", loading
                yield f"{name}: of which running", finish(call)
        except Exception as error:
            print(f"{name}: {error!r}", file=sys.stderr)


def cupy_first_result() -> Figures:
    import cupy

    arrays = tuple(cupy.asarray(np.ones(1024, np.float32)) for _ in range(3))

    def run(name: str) -> None:
        value = "a[i] * logf(fabsf(a[i])) * b[i] * logf(fabsf(b[i]))"
        cupy.RawKernel(cuda_source(name, value), name)((4,), (256,), arrays)
        cupy.cuda.Device().synchronize()

    times = [milliseconds(functools.partial(run, f"log_product_{k}")) for k in range(4)]
    yield "CuPy raw kernel, first of the process, ms", times[0]
    yield "CuPy raw kernel from new source, ms", statistics.median(times[1:])


def import_time() -> Figures:
    script = "import numpy, timeit; print(timeit.timeit('import ndkernel', number=1))"
    runs = [subprocess.check_output([sys.executable, "-c", script]) for _ in range(5)]
    yield "import beyond NumPy, ms", statistics.median(float(text) for text in runs) * 1e3


PARTS: dict[str, Callable[[str], Figures]] = {
    "host-calls": lambda _: host_calls(),
    "import": lambda _: import_time(),
    "gpu-calls": lambda _: gpu_calls(),
    "cupy-compile": lambda _: cupy_first_result(),
    "cold": lambda device: first_results("cold", device),
    "warm-ours": lambda device: first_results("our cache alone", device),
    "warm": lambda device: first_results("warm", device),
}


def run_part(part: str, device: str, caches: str) -> dict[str, float]:
    """Only the two warm parts see the driver's cache: the first fills it for the second."""
    environment = {
        **os.environ,
        "NDK_CACHE_DIR": f"{caches}/ndk",
        "CUPY_CACHE_DIR": f"{caches}/cupy",
        "CUDA_CACHE_PATH": f"{caches}/driver",
        "CUDA_CACHE_DISABLE": "0" if part.startswith("warm") else "1",
    }
    environment.pop("NDK_VERIFY", None)
    command = [sys.executable, __file__, "--device", device, "--child", part]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        try:
            output = child.communicate(timeout=60)[0]
        except subprocess.TimeoutExpired:
            child.kill()
            output = child.communicate()[0]
    if child.returncode != 0:
        print(f"part {part} ended with status {child.returncode}", file=sys.stderr)
    return dict(json.loads(line) for line in output.splitlines() if line.startswith("["))


def print_table(header: list[str], rows: list[list[str | float]]) -> None:
    def cell(value: str | float) -> str:
        return value if isinstance(value, str) else "" if math.isnan(value) else f"{value:.2f}"

    lines: list[list[str | float]] = [[*header], ["---"] * len(header), *rows]
    for row in lines:
        print("|", " | ".join(cell(value) for value in row), "|")
    print()


def report(figures: dict[str, float]) -> None:
    def get(name: str) -> float:
        return figures.get(name, math.nan)

    names = list(workload_calls(lambda: None))
    cold = [get(f"{name}: cold") for name in names]
    targets = [
        ("PyTorch call with out, µs", "bare launch + 1.5", get("bare cuLaunchKernel, µs") + 1.5),
        ("PyTorch call, µs", "PyTorch's a * b", get("PyTorch a * b, µs")),
        ("CuPy call, µs", "CuPy elementwise", get("CuPy elementwise, µs")),
        ("CuPy call with out, µs", "CuPy elementwise", get("CuPy elementwise with out, µs")),
        ("NumPy call, µs", "3 np.multiply", 3 * get("np.multiply, µs")),
        ("log_product: cold", "CuPy raw kernel, ms", get("CuPy raw kernel from new source, ms")),
        ("slowest workload: cold", "ms", 500.0),
        ("log_product: warm", "ms", 5.0),
        ("import beyond NumPy, ms", "", 50.0),
    ]
    ours = {**figures, "slowest workload: cold": float(np.max(cold))}
    rows: list[list[str | float]] = []
    for name, peer, limit in targets:
        value = ours.get(name, math.nan)
        verdict = "not measured" if math.isnan(value + limit) else "yes" if value <= limit else "no"
        rows.append([name, value, limit, peer, verdict])
    print_table(["Target", "ndkernel", "Limit", "Which is", "Met"], rows)

    columns = ["cold", "of which checking", "of which running", "our cache alone", "warm"]
    print_table(
        ["Source to first result, ms", *columns],
        [[name, *(get(f"{name}: {column}") for column in columns)] for name in names],
    )
    print_table(["Measure", "Time"], [[name, get(name)] for name in figures if ", " in name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", nargs="+", choices=PARTS, help="the parts to run")
    parser.add_argument("--child", choices=PARTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        for figure in PARTS[options.child](options.device):
            print(json.dumps(figure), flush=True)
        return
    skipped = () if options.device == "cuda" else ("gpu-calls", "cupy-compile", "warm-ours")
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as caches:
        for part in options.only or PARTS:
            if part not in skipped:
                figures |= run_part(part, options.device, caches)
    report(figures)


if __name__ == "__main__":
    main()
