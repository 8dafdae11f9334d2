"""The potential of some charges in an earthed box, by multigrid."""

from pathlib import Path
from typing import Any

import numpy as np
from common import Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


def main(device: str) -> Draw:
    charges = np.zeros((513, 513))
    rng = np.random.default_rng(0)
    charges[tuple(rng.integers(50, 460, (2, 12)))] = rng.choice([-1, 1], 12)
    x, errors = map(np.asarray, kernels.solve(ndkernel.to_device(charges, device), 8))
    print(f"the residual is below 1e{np.ceil(np.log10(errors[-1])):.0f} after 8 cycles")

    def draw(figure: Any) -> None:
        field, history = figure.subplots(1, 2, width_ratios=[1, 2])
        field.contourf(x.clip(-0.5, 0.5), 21, cmap="RdBu")
        field.set(aspect=1, title="potential")
        history.semilogy(np.arange(1, 9), errors, "o-")
        history.set(xlabel="cycles", ylabel="largest residual")

    return draw


if __name__ == "__main__":
    run(main, __doc__)
