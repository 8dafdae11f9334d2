"""The heat stencil over a Dask array, on a local cluster of two processes."""

import argparse

import dask.array as da
import heat
import numpy as np
from common import Array
from distributed import Client, LocalCluster

import ndkernel

HALO = 8


def diffuse(u: Array, rounds: int, device: str) -> Array:
    """Each round swaps halos once, and then takes as many steps as they are deep."""
    # A kernel pickles as its source, so the workers need neither heat.ndk nor this folder.
    step = heat.kernels.step

    def advance(block: Array) -> Array:
        block = ndkernel.to_device(block, device)
        for _ in range(HALO):
            block = step(block)
        return np.asarray(block)

    for _ in range(rounds):
        u = u.map_overlap(advance, depth=HALO, boundary="none", meta=np.empty((0, 0), u.dtype))
    return u


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or auto")
    device = parser.parse_args().device
    start = heat.plate(600, 500)
    with (
        LocalCluster(
            host="127.0.0.1", dashboard_address=None, n_workers=2, threads_per_worker=1
        ) as cluster,
        Client(cluster),
    ):
        result = diffuse(da.from_array(start, chunks=(256, 256)), 3, device).compute()
    print("equal to one process:", np.array_equal(result, heat.diffuse(start, 3 * HALO, device)))


if __name__ == "__main__":
    main()
