"""Kernels under PyTorch's autograd, transforms and tracers.

A call that needs this module imports it. Import it yourself only to load an exported program,
whose graph calls the operator `ndkernel::call`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from . import _derivatives, _einsum, _torch_operator
from ._derivatives import Call
from ._errors import ArgumentError
from ._kernel import Kernel, _identified
from ._signature import Parameter, is_literal
from ._torch_checks import is_traced, is_transformed, needs_gradient
from ._torch_operator import tensors_among

__all__: list[str] = []

_PURPOSE = "a call that PyTorch records or traces"
_IN_GRAPHS = (torch.Tensor, int, float, complex, str, list, tuple, torch.dtype, torch.device)
_USUAL = (torch.Tensor, float, int)


def _take_call(kernel: Kernel, arguments: list[Any], keywords: dict[str, Any]) -> tuple[Any] | None:
    """The result of a call that the kernel has refused, if it was for PyTorch to make."""
    tensors = tensors_among([*arguments, *keywords.values()])
    if torch._C._is_tracing() or any(map(torch._C._functorch.is_legacy_batchedtensor, tensors)):
        return None
    if not any(is_transformed(each) or needs_gradient(each) or is_traced(each) for each in tensors):
        return _take_autocast_call(kernel, arguments, keywords, tensors[0].device.type)
    return (_record(*kernel._call_for(_PURPOSE, arguments, keywords)),)


def _record_call(kernel: Kernel, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    """Training makes most calls this way, so the usual one skips what it does not need."""
    is_usual = (
        not keywords
        and len(arguments) == len(kernel._inputs) <= min(kernel._results, default=-1)
        and all(isinstance(value, _USUAL) for value in arguments)
        and "out" not in kernel._defaults
        and not torch._C._is_any_autocast_enabled()
    )
    if not is_usual:
        return _record(*kernel._call_for(_PURPOSE, arguments, keywords))
    return _derivatives.as_result(_Recorded.apply(Call(kernel, keywords), True, *arguments))


def _take_autocast_call(
    kernel: Kernel, arguments: list[Any], keywords: dict[str, Any], device: str
) -> tuple[Any] | None:
    if not torch.is_autocast_enabled(device) or kernel._passes_outputs(keywords):
        return None
    call, inputs = kernel._call_for(_PURPOSE, arguments, keywords)
    cast = _autocast(kernel, inputs)
    if all(a is b for a, b in zip(cast, inputs, strict=True)):
        return None
    return (_derivatives.as_result(call(cast)),)


def _can_join_graph(kernel: Kernel, arguments: Sequence[Any], keywords: dict[str, Any]) -> bool:
    """Otherwise `torch.compile` breaks its graph, and makes an ordinary call."""
    given = {name: value for name, value in keywords.items() if value is not None}
    values = [*arguments, *given.values()]
    return (
        torch.compiler.is_compiling()
        and len(tensors_among(values)) > 0
        and all(isinstance(value, _IN_GRAPHS) for value in values)
        and len(kernel._results) > 0
        and not kernel._passes_outputs(given)
        and "stream" not in kernel._defaults
        and ("stream" not in given or "stream" in kernel._names)
    )


def _call_in_graph(kernel: Kernel, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    return _call_identified(kernel._identity, *arguments, **keywords)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _call_identified(identity: str, /, *arguments: Any, **keywords: Any) -> Any:
    return _record(*_identified(identity)._call_for(_PURPOSE, arguments, keywords))


def _can_contract_in_graph(operands: Sequence[Any]) -> bool:
    """Subscripts come first, or after each array."""
    arrays = operands[1:] if len(operands) > 0 and isinstance(operands[0], str) else operands[:-1:2]
    return len(arrays) > 0 and len(tensors_among(arrays)) == len(arrays)


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _einsum_in_graph(*operands: Any, **keywords: Any) -> Any:
    return _einsum.contract(*operands, **keywords)


def _record(call: Call, inputs: list[Any]) -> Any:
    """Makes the call through a function that changes nothing, and then updates what is in place."""
    inputs = _without_float_symbols(call, _autocast(call.kernel, _as_tensors(call, inputs)))
    numbers = call.kernel._results
    # The backward pass needs the old values.
    kept = [value.clone() if k in numbers else value for k, value in enumerate(inputs)]
    results = _apply(call, kept)
    return _derivatives.as_result(
        [
            inputs[k].copy_(result) if k < len(inputs) else result
            for k, result in zip(numbers, results, strict=True)
        ]
    )


def _without_float_symbols(call: Call, inputs: list[Any]) -> list[Any]:
    """A graph serves every value of a float only if it computes with it as a tensor."""
    if not any(isinstance(value, torch.SymFloat) for value in inputs):
        return inputs
    pairs = list(zip(call.kernel.signature.inputs, inputs, strict=True))
    bound = {p.dtype: value.dtype for p, value in pairs if isinstance(value, torch.Tensor)}

    def converted(parameter: Parameter, value: Any) -> Any:
        is_generic = parameter.dtype in call.kernel.signature.generics
        dtype = bound.get(parameter.dtype) if is_generic else getattr(torch, parameter.dtype)
        if not isinstance(value, torch.SymFloat) or not (dtype and dtype.is_floating_point):
            return value
        return (torch.ones((), dtype=torch.float64, device="cpu") * value).to(dtype)

    return [converted(parameter, value) for parameter, value in pairs]


def _as_tensors(call: Call, inputs: list[Any]) -> list[Any]:
    """Leaves only tensors, and numbers for scalars."""
    parameters = call.kernel.signature.inputs
    others = [
        k
        for k, (value, parameter) in enumerate(zip(inputs, parameters, strict=True))
        if not isinstance(value, torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool)
        and (parameter.shape or parameter.role != "input" or not is_literal(value))
    ]
    if not others:
        return inputs
    if foreign := [k for k in others if not is_literal(inputs[k])]:
        name, kind = parameters[foreign[0]].name, type(inputs[foreign[0]]).__name__
        raise ArgumentError(f"`{name}` is a {kind}, but {_PURPOSE} takes only tensors and numbers")
    types = call.kernel._types_of(inputs, call.keywords)
    device = max(tensors_among(inputs), key=torch.Tensor.dim).device
    return [
        torch.tensor(value, dtype=getattr(torch, types[k].dtype), device=device)
        if k in others
        else value
        for k, value in enumerate(inputs)
    ]


def _autocast(kernel: Kernel, inputs: list[Any]) -> list[Any]:
    """Under autocast a float gets its declared type; a generic, that of its widest argument."""
    pairs = list(zip(kernel.signature.inputs, inputs, strict=True))
    wanted: dict[str, Any] = {}
    for parameter, value in pairs:
        if isinstance(value, torch.Tensor) and value.is_floating_point():
            if value.is_meta or not torch.is_autocast_enabled(value.device.type):
                continue
            is_generic = parameter.dtype in kernel.signature.generics
            widest = torch.promote_types(wanted.get(parameter.dtype, value.dtype), value.dtype)
            wanted[parameter.dtype] = widest if is_generic else getattr(torch, parameter.dtype)
    return [
        value.to(wanted[parameter.dtype])
        if parameter.role == "input"
        and parameter.dtype in wanted
        and wanted[parameter.dtype].is_floating_point
        and isinstance(value, torch.Tensor)
        and value.is_floating_point()
        else value
        for parameter, value in pairs
    ]


def _apply(call: Call, inputs: Sequence[Any]) -> Any:
    tensors = tensors_among(inputs)
    if not any(is_transformed(each) or needs_gradient(each) for each in tensors):
        return _run(call, inputs)
    if torch._C._are_functorch_transforms_active():
        return _Transformed.apply(_Opaque(call), False, *inputs)
    return _Recorded.apply(call, False, *inputs)


def _run(call: Call, inputs: Sequence[Any]) -> tuple[Any, ...]:
    tensors = tensors_among(inputs)
    if not any(map(is_traced, tensors)):
        return call.on_copies(inputs)
    return _torch_operator.call_in_graph(call, inputs)


def _save(ctx: Any, call: Call, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    ctx.call = call
    ctx.numbers = [None if isinstance(value, torch.Tensor) else value for value in inputs]
    ctx.has_derivative = [each.is_floating_point() or each.is_complex() for each in outputs]
    tensors, is_own = tensors_among(inputs), call.kernel._backward is not None
    ctx.save_for_backward(*tensors, *(outputs if is_own else ()))
    ctx.save_for_forward(*tensors)
    ctx.set_materialize_grads(is_own)


def _saved(ctx: Any) -> tuple[list[Any], list[Any]]:
    """The inputs, and the outputs if they were kept."""
    tensors = iter(ctx.saved_tensors)
    return [next(tensors) if number is None else number for number in ctx.numbers], list(tensors)


def _backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
    (inputs, outputs), call, is_needed = _saved(ctx), ctx.call, ctx.needs_input_grad[2:]
    seeds = [seed if ctx.has_derivative[k] else None for k, seed in enumerate(cotangents)]
    if call.kernel._backward is not None:
        found = _derivatives.own_gradients(call, inputs, outputs, seeds)
        return None, None, *(each if is_needed[k] else None for k, each in enumerate(found))
    wanted = [k for k in call.kernel._wrt if is_needed[k]]
    # Autograd itself sums the gradient of an input that was broadcast.
    return None, None, *_derivatives.pull_back(call, inputs, wanted, seeds)


def _tangents(ctx: Any, *tangents: Any) -> tuple[Any, ...]:
    wanted = [k for k, has_derivative in enumerate(ctx.has_derivative) if has_derivative]
    return tuple(_derivatives.push_forward(ctx.call, _saved(ctx)[0], wanted, tangents[2:]))


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    """Its derivatives are calls of kernels too, so they can be differentiated in turn."""

    @staticmethod
    def forward(ctx: Any, call: Call, is_usual: bool, *inputs: Any) -> tuple[Any, ...]:
        outputs = call(inputs) if is_usual else _run(call, inputs)
        _save(ctx, call, inputs, outputs)
        return outputs

    backward = staticmethod(_backward)
    jvp = staticmethod(_tangents)


class _Opaque:
    """A transform would take a `Call` apart, as it does any tuple."""

    def __init__(self, call: Call) -> None:
        self.call = call


class _Transformed(torch.autograd.Function):  # type: ignore[misc]
    """The same in the form that `torch.func` needs, which costs more."""

    @staticmethod
    def forward(own: _Opaque, _: bool, *inputs: Any) -> tuple[Any, ...]:
        return _run(own.call, inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        _save(ctx, inputs[0].call, inputs[2:], output)

    backward = staticmethod(_backward)
    jvp = staticmethod(_tangents)

    @staticmethod
    def vmap(info: Any, dims: tuple[Any, ...], own: _Opaque, _: bool, *inputs: Any) -> Any:
        if own.call.kernel._backward is not None and info.batch_size > 0:
            return _map_in_turn(own.call, inputs, dims[2:], info.batch_size), 0

        def repeat(value: Any) -> Any:
            return value.expand(info.batch_size, *value.shape)

        return _derivatives.map_over(own.call, inputs, dims[2:], _apply, torch.movedim, repeat)


def _map_in_turn(
    call: Call, inputs: Sequence[Any], dims: Sequence[Any], count: int
) -> tuple[Any, ...]:
    """The user's `backward` knows nothing of the batch."""
    pairs = list(zip(inputs, dims, strict=True))
    each = (
        _apply(call, [x if dim is None else x.select(dim, k) for x, dim in pairs])
        for k in range(count)
    )
    return tuple(torch.stack(results) for results in zip(*each, strict=True))


_LIBRARY = torch.library.Library("ndkernel", "DEF")
_LIBRARY.define("call(str kernel, str layout, Tensor[] tensors, SymInt[] sizes) -> Tensor[]")
torch.library.impl("ndkernel::call", "CompositeExplicitAutograd", _torch_operator.run, lib=_LIBRARY)
torch.library.impl(
    "ndkernel::call",
    "Autograd",
    lambda *arguments: list(_apply(*_torch_operator.decoded(*arguments))),
    lib=_LIBRARY,
)
torch.library.register_fake("ndkernel::call", _torch_operator.run_on_fakes, lib=_LIBRARY)
