"""The extension's rarer dealings with other libraries. None is imported before its arrays come."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
import operator
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import ArgumentError
from ._signature import ArrayType as ArrayType
from ._signature import type_name as type_name
from ._torch_checks import has_own_dispatch as has_own_dispatch
from ._torch_checks import torch_intercepting_keys as torch_intercepting_keys
from ._torch_checks import torch_obstacle as torch_obstacle

_Shape = tuple[int, ...]


def offer_call(kernel: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """The result of a call that was refused, in a tuple, if PyTorch or JAX can make it; or None."""
    values = [*arguments, *keywords.values()]
    for library, kind, bridge in ("torch", "Tensor", ".torch"), ("jax", "Array", "._jax"):
        module = sys.modules.get(library)
        if module and any(isinstance(value, getattr(module, kind)) for value in values):
            return _bridge(bridge)._take_call(kernel, arguments, keywords)
    return None


def record_call(kernel: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Makes a call on ordinary tensors, of which some need a gradient."""
    return _bridge(".torch")._record_call(kernel, arguments, keywords)


@functools.cache
def _bridge(name: str) -> Any:
    return importlib.import_module(name, __package__)


class TorchRecord:
    """Marks a call in PyTorch's profiler, until it is dropped."""

    def __init__(self, name: str) -> None:
        self._range = sys.modules["torch"].profiler.record_function(f"ndkernel::{name}")
        self._range.__enter__()

    def __del__(self) -> None:
        self._range.__exit__(None, None, None)


def stream_handle(stream: Any) -> int:
    """The `CUstream` of a stream object of PyTorch, CuPy, Numba or cuda.core."""
    protocol = getattr(stream, "__cuda_stream__", None)
    if protocol is not None:
        return int((protocol() if callable(protocol) else protocol)[1])
    for name in ("cuda_stream", "ptr", "handle"):
        if hasattr(stream, name):
            handle = getattr(stream, name)
            return int(getattr(handle, "value", handle) or 0)
    if isinstance(stream, np.integer):
        return operator.index(stream)
    raise ArgumentError(f"`stream` needs a CUDA stream or its handle, but got {stream!r}")


def common_type(literals: Sequence[tuple[Any, str]]) -> str:
    """NumPy's promotion, of values with their own type names. A Python number only gives a kind."""
    weak = (bool, int, float, complex)
    return np.result_type(*(value if type(value) in weak else own for value, own in literals)).name


def export_capsule(array: Any, stream: int | None) -> Any:
    arguments = {} if stream is None else {"stream": stream}
    try:
        return array.__dlpack__(max_version=(1, 0), **arguments)
    except TypeError:
        return array.__dlpack__(**arguments)


def empty_in_namespace(like: Any, shape: _Shape, dtype: str) -> Any:
    """An array of the same library, if that follows the array API standard and has the type."""
    namespace = like.__array_namespace__() if hasattr(like, "__array_namespace__") else None
    if not hasattr(namespace, dtype) or namespace is None:
        return None
    flat = namespace.empty(math.prod(shape), dtype=getattr(namespace, dtype), device=like.device)
    return namespace.reshape(flat, shape)


class CudaInterface(NamedTuple):
    address: int
    read_only: bool
    dtype: np.dtype[Any]
    shape: _Shape
    strides: _Shape
    stream: int | None


def read_cuda_interface(array: Any) -> CudaInterface:
    fields = array.__cuda_array_interface__
    dtype, shape = np.dtype(fields["typestr"]), tuple(fields["shape"])
    if fields.get("mask") is not None:
        raise ValueError("it has a mask, which a kernel would not see")
    if not dtype.isnative:
        raise ValueError("it is big-endian")
    strides = fields.get("strides")
    if strides is None:
        strides = [dtype.itemsize * math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
    address, read_only = fields["data"]
    return CudaInterface(
        address or 0, bool(read_only), dtype, shape, tuple(strides), fields.get("stream")
    )


def torch_capsule(tensor: Any) -> Any:
    """Unlike `__dlpack__`, this orders no streams and takes a tensor of any GPU."""
    torch = sys.modules["torch"]
    with torch._C._DisableFuncTorch():
        return torch.utils.dlpack.to_dlpack(tensor.resolve_conj().resolve_neg())


def torch_stream(gpu: int) -> int:
    return int(sys.modules["torch"].cuda.current_stream(gpu).cuda_stream)


def bump_version(tensor: Any) -> None:
    if not tensor.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(tensor)


def empty_torch(shape: _Shape, dtype: str, device: str, stream: int | None) -> Any:
    """The allocator reuses memory in the order of the stream that is current when it is asked."""
    torch = sys.modules["torch"]
    if stream is None:
        # A transform of torch.func would wrap it in a tensor that has no memory.
        with torch._C._DisableFuncTorch():
            return torch.empty(shape, dtype=getattr(torch, dtype), device=device)
    if stream in (0, 1):
        user = torch.cuda.default_stream(device)
    else:
        user = torch.cuda.ExternalStream(stream, device)
    with torch.cuda.stream(user):
        return empty_torch(shape, dtype, device, None)


class _StreamHandle(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def empty_cupy(shape: _Shape, dtype: Any, gpu: int, stream: int, is_current: bool) -> Any:
    cupy = sys.modules["cupy"]
    with cupy.cuda.Device(gpu):
        if is_current:
            user = contextlib.nullcontext()
        elif stream in (0, 1):
            user = cupy.cuda.Stream.null
        elif hasattr(cupy.cuda.Stream, "from_external"):
            user = cupy.cuda.Stream.from_external(_StreamHandle(stream))
        else:
            user = cupy.cuda.ExternalStream(stream)
        with user:
            return cupy.ndarray(shape, dtype)


def is_jax_tracer(array: Any) -> bool:
    return isinstance(array, sys.modules["jax"].core.Tracer)


def empty_jax(like: Any, shape: _Shape, dtype: str) -> Any:
    """A compiled function's result is a buffer that nothing shares, so it can still be filled."""
    jax = sys.modules["jax"]
    (device,) = like.devices()
    enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
    with (
        enable_x64(True),  # JAX would narrow a 64-bit result,
        jax.core.eval_context(),  # give a tracer inside `jit`,
        jax.disable_jit(False),  # ignore the device,
        jax.debug_nans(False),  # or complain of what the memory held before.
        jax.debug_infs(False),
    ):
        return _jax_allocator(device)(shape, dtype)


@functools.cache
def _jax_allocator(device: Any) -> Any:
    jax = sys.modules["jax"]
    on_one_device = (
        getattr(jax.sharding, "make_single_device_sharding", None)
        or jax.sharding.SingleDeviceSharding
    )
    return jax.jit(
        lambda shape, dtype: jax.numpy.empty(shape, dtype),
        static_argnums=(0, 1),
        out_shardings=on_one_device(device),
    )
