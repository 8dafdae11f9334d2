"""Trains a PyTorch model that has a kernel for a layer, on one rank or under `torchrun`."""

import os
from pathlib import Path

import torch
import torch.distributed as distributed

# Making an optimiser imports this, and its default arguments keep any process group that exists by
# then. That group's threads would outlive `destroy_process_group`, and may abort Python's exit.
import torch.distributed.nn

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))
BATCH = 256


class Curves(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.values = torch.nn.Parameter(torch.linspace(-3, 3, 13).relu().repeat(channels, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.curve(x, self.values)


def train(device: str, rank: int, ranks: int) -> float:
    """Each rank takes its share of every batch, and all take the mean of their gradients."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 8), Curves(8), torch.nn.Linear(8, 1)).to(device)
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    x, y = (torch.empty(BATCH // ranks, width, device=device) for width in (2, 1))
    for step in range(400):
        kernels.samples(step * BATCH + rank * len(x), out=(x, y))
        optimiser.zero_grad()
        loss = (model(x) - y).square().mean() / ranks
        loss.backward()
        if distributed.is_initialized():
            for tensor in [loss.detach(), *(each.grad for each in model.parameters())]:
                distributed.all_reduce(tensor)
        optimiser.step()
    return float(loss.detach())


def main() -> None:
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    has_gpus = torch.cuda.device_count() >= ranks
    if "RANK" in os.environ:
        distributed.init_process_group("nccl" if has_gpus else "gloo")
    loss = train(f"cuda:{rank}" if has_gpus else "cpu", rank, ranks)
    if rank == 0:
        backend = distributed.get_backend() if distributed.is_initialized() else "one process"
        print(f"with {backend}, the loss is {loss:.4f}")
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
