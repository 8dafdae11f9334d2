"""A crystal of Lennard-Jones atoms that melts."""

from pathlib import Path
from typing import Any

import numpy as np
from common import Array, Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))
SPACING = 1.1


def crystal(k: int) -> tuple[Array, Array]:
    """The places and velocities of k³ warm atoms."""
    x = SPACING * np.indices((k, k, k)).reshape(3, -1).T
    return x, np.random.default_rng(0).normal(size=x.shape)


def main(device: str) -> Draw:
    k, dt, steps = 10, 0.004, 400
    side = k * SPACING
    x, v = (ndkernel.to_device(each, device) for each in crystal(k))
    energies = np.asarray(kernels.move(x, v, side, int(side / 2.5), dt, steps)[2]) / k**3
    total = energies.sum(1)
    print(f"the energy of an atom stays at {total.mean():.2f}, within {np.ptp(total):.3f}")

    def draw(figure: Any) -> None:
        places, history = figure.subplots(1, 2, width_ratios=[1, 2])
        places.plot(*(np.asarray(x)[:, :2] % side).T, "k.", markersize=3)
        places.set(aspect=1, title="from above")
        times = dt * np.arange(1, steps + 1)
        history.plot(times, np.c_[energies, total], label=["potential", "kinetic", "total"])
        history.set(xlabel="time", ylabel="energy of an atom")
        history.legend()

    return draw


if __name__ == "__main__":
    run(main, __doc__)
