"""Heat spreading over a plate, in one process. heat_dask.py and heat_mpi.py divide it up."""

from pathlib import Path

import numpy as np
from common import Array

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


def plate(n: int, m: int) -> Array:
    return np.random.default_rng(0).random((n, m), np.float32)


def diffuse(u: Array, steps: int, device: str) -> Array:
    return kernels.diffuse(u, steps, device=device)
