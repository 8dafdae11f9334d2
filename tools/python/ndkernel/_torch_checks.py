"""Why a kernel cannot take a PyTorch tensor. Each reason follows the argument's name."""

from __future__ import annotations

import sys
from typing import Any

_AS_OPERATOR = "wrap the kernel in a `torch.library.custom_op`"
_AS_FUNCTION = "wrap the kernel in a `torch.autograd.Function`"


def torch_obstacle(tensor: Any) -> str | None:
    torch = sys.modules["torch"]
    if tracer := _tracer(torch, tensor):
        return (
            f"is used under {tracer}, which cannot record a kernel; call it outside, "
            f"or {_AS_OPERATOR}"
        )
    return (
        _transformed(torch, tensor)
        or _needs_gradient(torch, tensor)
        or _not_dense(torch, tensor)
        or _lacks_memory(tensor)
    )


def torch_intercepting_keys() -> list[int]:
    """The dispatch keys of which one is set in a thread that is tracing or transforming."""
    names = ("Python", "PreDispatch", "Tracer", "FuncTorchDynamicLayerFrontMode")
    return [int(sys.modules["torch"]._C._dispatch_key_parse(name)) for name in names]


def has_own_dispatch(tensor: Any) -> bool:
    return type(tensor).__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__


def _tracer(torch: Any, tensor: Any) -> str | None:
    """What would keep the result as a constant. A mode that only watches does no harm."""
    if not isinstance(tensor, torch.Tensor):
        return "`torch.fx.symbolic_trace`"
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
    if torch._C._is_tracing() and not _is_in_function(torch):
        return "`torch.jit.trace`"
    return None


def _is_in_function(torch: Any) -> bool:
    """Whether an `autograd.Function` is running forward, which `jit.trace` records as one call."""
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def _transformed(torch: Any, tensor: Any) -> str | None:
    functorch = torch._C._functorch
    if functorch.is_batchedtensor(tensor) or functorch.is_legacy_batchedtensor(tensor):
        return (
            "is batched by `vmap`; give the kernel leading dims (`...`), and pass the whole batch"
        )
    if functorch.is_gradtrackingtensor(tensor):
        return f"is tracked by `torch.func.grad`, `jvp` or the like; {_AS_FUNCTION}"
    if torch._is_functional_tensor(tensor):
        return f"is wrapped by `functionalize`, and has no memory of its own; {_AS_OPERATOR}"
    return None


def _needs_gradient(torch: Any, tensor: Any) -> str | None:
    recorded = tensor.requires_grad and torch.is_grad_enabled()
    with torch._C._DisableFuncTorch():
        if not recorded and torch.autograd.forward_ad.unpack_dual(tensor).tangent is None:
            return None
    return (
        "requires a gradient, which a kernel does not give; pass `.detach()` of it, call under "
        f"`torch.no_grad()`, or {_AS_FUNCTION}"
    )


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
