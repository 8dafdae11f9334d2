"""What the operator `ndkernel::call` does, which stands for a call in PyTorch's graphs.

It takes a kernel's identity; a layout, which is JSON for the inputs and keywords of the call; and
the tensors and sizes that the layout has places for.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from . import _symbolic
from ._derivatives import Call
from ._errors import ArgumentError
from ._kernel import _identified
from ._signature import type_name

_SYMBOLS = _symbolic.Arithmetic(torch.sym_min, torch.sym_max, torch.broadcast_shapes)


def tensors_among(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, torch.Tensor)]


def call_in_graph(call: Call, inputs: Sequence[Any]) -> tuple[Any, ...]:
    sizes: list[Any] = []
    layout = json.dumps([inputs, call.keywords], default=functools.partial(_encoded, sizes))
    operator = torch.ops.ndkernel.call
    with torch._C._AutoDispatchBelowAutograd():
        return tuple(operator(call.kernel._identity, layout, tensors_among(inputs), sizes))


def _encoded(sizes: list[Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return {"": "tensor"}
    if isinstance(value, torch.SymInt):
        sizes.append(value)
        return {"": "size"}
    if isinstance(value, torch.SymFloat | torch.SymBool):
        return float(value) if isinstance(value, torch.SymFloat) else bool(value)
    if isinstance(value, complex | np.complexfloating):
        return {"": [float(value.real), float(value.imag)]}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, torch.dtype | np.dtype | type | torch.device):
        return str(value) if isinstance(value, torch.device) else type_name(value)
    raise ArgumentError(f"a graph of PyTorch's cannot hold the argument {value!r}")


_kernel_named = functools.lru_cache(maxsize=1024)(_identified)


def decoded(
    kernel: str, layout: str, tensors: Sequence[Any], sizes: Sequence[Any]
) -> tuple[Call, list[Any]]:
    supplies = {"tensor": iter(tensors), "size": iter(sizes)}

    def decode(fields: dict[str, Any]) -> Any:
        if "" not in fields:
            return fields
        return complex(*fields[""]) if isinstance(fields[""], list) else next(supplies[fields[""]])

    inputs, keywords = json.loads(layout, object_hook=decode)
    return Call(_kernel_named(kernel), keywords), inputs


def run(*arguments: Any) -> list[Any]:
    call, inputs = decoded(*arguments)
    with torch.no_grad():
        return list(call.on_copies(inputs))


def run_on_fakes(
    kernel: str, layout: str, tensors: Sequence[Any], sizes: Sequence[Any]
) -> list[Any]:
    call, inputs = decoded(kernel, layout, tensors, sizes)
    try:
        if not sizes and all(type(size) is int for each in tensors for size in each.shape):
            raise _symbolic.NeedsNumbers
        types = _symbolic.result_types(call, inputs, _SYMBOLS)
    except _symbolic.NeedsNumbers:
        call, inputs = decoded(kernel, layout, tensors, [int(size) for size in sizes])
        every = call.kernel._types_of(inputs, call.keywords)
        types = [every[k] for k in call.kernel._results]
    model = max(tensors, key=lambda each: each.dim() > 0 or not each.is_cpu)
    return [model.new_empty(each.shape, dtype=getattr(torch, each.dtype)) for each in types]
