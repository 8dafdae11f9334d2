"""A network of spiking neurons with random input, and dense, sparse and hashed weights."""

from pathlib import Path
from typing import Any

import numpy as np
from common import Array, Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


def connect(kind: str, n: int, device: str) -> tuple[Array, ...]:
    """The arrays that hold the weights. Every kind describes the same network."""
    if kind == "hashed":
        return ()
    weights = np.asarray(kernels.tabulate(n=n, device=device))
    if kind == "dense":
        return (ndkernel.to_device(weights, device),)
    sources, targets = np.nonzero(weights)
    starts = np.searchsorted(sources, np.arange(n + 1))
    rows = starts.astype(np.int32), targets.astype(np.int32), weights[sources, targets]
    return tuple(ndkernel.to_device(part, device) for part in rows)


def main(device: str) -> Draw:
    n, steps = 4000, 4000
    start = 10 * np.random.default_rng(0).random((n, 2), np.float32)
    for kind in ("dense", "sparse", "hashed"):
        raster = kernels[kind](start, *connect(kind, n, device), steps=steps, device=device)
        print(f"{kind}: {np.asarray(raster).sum()} spikes")

    def draw(figure: Any) -> None:
        times, neurons = np.nonzero(np.asarray(raster)[:, :1000])
        axes = figure.add_subplot(xlabel="time, ms", ylabel="neuron", xmargin=0, ymargin=0)
        axes.plot(times / 10, neurons, "k.", markersize=1.5)

    return draw


if __name__ == "__main__":
    run(main, __doc__)
