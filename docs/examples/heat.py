"""Heat spreading over a plate, in one process. heat_dask.py and heat_mpi.py divide it up."""

from pathlib import Path

import numpy as np
from common import Array

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


def plate(n: int, m: int) -> Array:
    return np.random.default_rng(0).random((n, m), np.float32)


def diffuse(u: Array, steps: int, device: str) -> Array:
    u = ndkernel.to_device(u, device)
    for _ in range(steps):
        u = kernels.step(u)
    return np.asarray(u)
