"""What a benchmark case is, and how its inputs are made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

ROOT = Path(__file__).resolve().parents[2]
OTHERS = ROOT / "tools/bench/others.ndk"

Tensor = Any
Shape = tuple[int, ...]


@dataclass(frozen=True)
class CudaLaunch:
    """A kernel of by_hand.cu. It takes our outputs, then our other inputs, then `sizes`."""

    name: str
    grid: Shape
    block: Shape = (256,)
    sizes: Shape = ()


@dataclass(frozen=True)
class Case:
    name: str
    size: str
    inputs: Callable[[], Sequence[Any]]
    formula: Callable[..., Any]
    """The same in PyTorch. On float64 inputs it is also the reference."""
    array_formula: Callable[..., Any] | None = None
    """The same for JAX and CuPy, given their module first."""
    file: Path | None = None
    in_place: int = 0
    """How many of the first inputs are also the outputs."""
    keywords: dict[str, int] = field(default_factory=dict)
    moved: int | None = None
    """The fewest bytes that it can move, unless that is the size of its arrays. 0 if it is bound by
    arithmetic."""
    comparable: Callable[..., Any] | None = None
    """Turns the outputs into what `formula` gives, where only part of them is defined."""
    naive: CudaLaunch | None = None
    by_hand: Sequence[CudaLaunch] = ()
    """The fastest of these counts."""
    zeroed: Sequence[int] = ()
    """The outputs that the CUDA kernels need cleared before each launch."""
    skipped_peers: Sequence[str] = ()
    definitions: Sequence[str] = ()
    """For `ndkc compile`: the small sizes that the JIT would make constants."""

    @property
    def source(self) -> Path:
        return self.file or ROOT / f"test/workloads/{self.name}.ndk"


def normal(*shape: int, dtype: Any = torch.float32) -> Tensor:
    if not dtype.is_floating_point:
        return integers(256, *shape, dtype=dtype)
    return torch.randn(shape, device="cuda", dtype=dtype)


def integers(end: int, *shape: int, dtype: Any = torch.int32) -> Tensor:
    return torch.randint(0, end, shape, device="cuda", dtype=dtype)
