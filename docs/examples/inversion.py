"""Recovers the speed of waves along a string from recordings, by gradient descent."""

from pathlib import Path
from typing import Any

import numpy as np
from common import Array, Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))
PLACES = np.arange(160)
TRUTH = (
    0.7 + 0.08 * np.exp(-(((PLACES - 70) / 12) ** 2)) - 0.06 * np.exp(-(((PLACES - 115) / 9) ** 2))
)


def recover(observed: Array, rounds: int, device: str) -> Array:
    misfit = kernels.misfit.options(wrt=["speed"], device=device)
    speed, momentum = np.full(len(PLACES), 0.7), 0.0
    for _ in range(rounds):
        gradient = misfit.vjp(speed, observed)[1](1)[0]
        momentum = 0.9 * momentum - 1e-4 * gradient
        speed = speed + momentum
    return speed


def main(device: str) -> Draw:
    observed = kernels.record(TRUTH, 300, device=device)
    speed = recover(observed, 400, device)
    print(f"the speed is right to within {abs(speed - TRUTH).max():.3f}")

    def draw(figure: Any) -> None:
        traces, speeds = figure.subplots(1, 2)
        traces.imshow(observed.T, "RdBu", aspect="auto", vmin=-0.6, vmax=0.6)
        traces.set(xlabel="step", ylabel="receiver")
        speeds.plot(np.c_[TRUTH, speed], label=["true", "recovered"])
        speeds.set(xlabel="place", ylabel="speed")
        speeds.legend()

    return draw


if __name__ == "__main__":
    run(main, __doc__)
