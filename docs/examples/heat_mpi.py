"""The heat stencil under MPI: each rank has a strip of the plate, on a device of its own."""

import argparse

import heat
import numpy as np
from common import Array
from mpi4py import MPI

import ndkernel

world = MPI.COMM_WORLD


def exchange(edges: Array) -> Array:
    """The neighbours' edge rows. Where the plate ends, a strip's own edge stands in."""
    above = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
    below = world.rank + 1 if world.rank < world.size - 1 else MPI.PROC_NULL
    halo = edges.copy()
    world.Sendrecv(edges[0], above, recvbuf=halo[1], source=below)
    world.Sendrecv(edges[1], below, recvbuf=halo[0], source=above)
    return halo


def settle(strip: Array, tolerance: float, device: str) -> tuple[Array, int]:
    """Steps until no cell of any rank changes by more than `tolerance`, and counts the steps."""
    u, steps, greatest = ndkernel.to_device(strip, device), 0, np.inf
    while greatest > tolerance:
        halo = exchange(np.asarray(heat.kernels.edges(u)))
        u, change = heat.kernels.step_strip(u, halo, device=device)
        greatest = world.allreduce(float(change), MPI.MAX)
        steps += 1
    return np.asarray(u), steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--devices", nargs="+", default=["auto"], help="for each host's ranks in turn"
    )
    devices = parser.parse_args().devices
    device = devices[world.Split_type(MPI.COMM_TYPE_SHARED).Get_rank() % len(devices)]

    start = heat.plate(601, 500)
    strip, steps = settle(np.array_split(start, world.size)[world.rank], 1e-3, device)
    if strips := world.gather(strip):
        print(f"{world.size} ranks settled in {steps} steps")
        whole = heat.diffuse(start, steps, device)
        print("equal to one process:", np.array_equal(np.concatenate(strips), whole))


if __name__ == "__main__":
    main()
