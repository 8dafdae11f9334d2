"""Why a kernel cannot take a PyTorch tensor. Each reason follows the argument's name."""

from __future__ import annotations

import sys
from typing import Any

_ONLY_INPUTS = "PyTorch can follow only a tensor that is itself an input of a kernel"


def torch_obstacle(tensor: Any) -> str | None:
    torch = sys.modules["torch"]
    if not isinstance(tensor, torch.Tensor):
        return (
            "is used under `torch.fx.symbolic_trace`, which records no kernel; use `torch.export`"
        )
    if torch._C._is_tracing() and not _is_in_function(torch):
        return "is used under `torch.jit.trace`, which records no kernel; use `torch.export`"
    if tracer := _tracer(torch):
        return f"is used under {tracer}; {_ONLY_INPUTS}"
    if torch._C._functorch.is_legacy_batchedtensor(tensor):
        return (
            "is batched by `vectorize=True` or `is_grads_batched=True`, which kernels do not "
            "support; use `torch.func.jacrev`, `jacfwd` or `vmap`"
        )
    if is_transformed(tensor) or torch._is_functional_tensor(tensor):
        return f"is wrapped by a transform of `torch.func`; {_ONLY_INPUTS}"
    if needs_gradient(tensor):
        return f"requires a gradient; {_ONLY_INPUTS}"
    return _not_dense(torch, tensor) or _lacks_memory(tensor)


def is_traced(tensor: Any) -> bool:
    """Whether a call on it must go through an operator."""
    torch = sys.modules["torch"]
    stand_ins = torch._subclasses.FakeTensor, torch._subclasses.functional_tensor.FunctionalTensor
    return bool(
        _tracer(torch)
        or tensor.is_meta
        or isinstance(tensor, stand_ins)
        or torch._is_functional_tensor(tensor)
    )


def is_transformed(tensor: Any) -> bool:
    functorch = sys.modules["torch"]._C._functorch
    return bool(
        functorch.is_batchedtensor(tensor)
        or functorch.is_legacy_batchedtensor(tensor)
        or functorch.is_gradtrackingtensor(tensor)
    )


def needs_gradient(tensor: Any) -> bool:
    """Not for a tensor that `is_transformed`: in forward mode, PyTorch would raise."""
    torch = sys.modules["torch"]
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    with torch._C._DisableFuncTorch():
        return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def torch_intercepting_keys() -> list[int]:
    """The dispatch keys of which one is set in a thread that is tracing or transforming."""
    names = ("Python", "PreDispatch", "Tracer", "FuncTorchDynamicLayerFrontMode")
    return [int(sys.modules["torch"]._C._dispatch_key_parse(name)) for name in names]


def has_own_dispatch(tensor: Any) -> bool:
    return type(tensor).__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__


def _tracer(torch: Any) -> str | None:
    """What would keep the result as a constant. A mode that only watches does no harm."""
    modes = torch._C._TorchDispatchModeKey
    if (
        torch._C._get_dispatch_mode(modes.PROXY)
        or torch._ops._len_torch_dispatch_stack_pre_dispatch()
    ):
        return "the tracing of `make_fx`, `torch.export` or `torch.compile`"
    if torch._C._get_dispatch_mode(modes.FAKE):
        return "`FakeTensorMode`"
    if torch._C._get_dispatch_mode(modes.FUNCTIONAL):
        return "`FunctionalTensorMode`"
    return None


def _is_in_function(torch: Any) -> bool:
    """Whether an `autograd.Function` is running forward, which `jit.trace` records as one call."""
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def _not_dense(torch: Any, tensor: Any) -> str | None:
    if tensor.is_nested:
        return "is a nested tensor; pass its parts, or pad it"
    if tensor.layout != torch.strided:
        return f"has the layout {tensor.layout}; pass `.to_dense()` of it"
    if tensor.is_quantized:
        return "is quantized; pass `.dequantize()` or `.int_repr()` of it"
    return None


def _lacks_memory(tensor: Any) -> str | None:
    if tensor.is_meta:
        return "is on the meta device, and has no values"
    storage = tensor.untyped_storage()
    hollow = f"is a {type(tensor).__name__} that has a shape but no memory of its own"
    if storage.device.type == "meta":
        return hollow
    if tensor.numel() == 0:
        return None
    steps = ((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    needed = (tensor.storage_offset() + sum(steps) + 1) * tensor.element_size()
    if tensor.data_ptr() == tensor.storage_offset() * tensor.element_size():
        return hollow
    if needed > storage.nbytes():
        return f"needs {needed} bytes of its storage, which has only {storage.nbytes()}"
    return None
