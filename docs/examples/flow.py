"""Flow past a cylinder in a channel, which sheds vortices."""

from pathlib import Path
from typing import Any

import numpy as np
from common import Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


def main(device: str) -> Draw:
    y, x = np.ogrid[:80, :320]
    solid = (y == 0) | (np.hypot(x - 40, y - 38.3) < 8)
    results = kernels.flow(ndkernel.to_device(solid, device), 0.1, 0.008, 3e-6, 4000)
    density, u = map(np.asarray, results)
    print(f"the mean density is still {density.mean():.3f}")

    def draw(figure: Any) -> None:
        curl = np.gradient(u[..., 1], axis=1) - np.gradient(u[..., 0], axis=0)
        axes = figure.add_subplot(title="vorticity", facecolor="black", xticks=[], yticks=[])
        axes.imshow(np.ma.array(curl, mask=solid), "RdBu", vmin=-0.02, vmax=0.02)

    return draw


if __name__ == "__main__":
    run(main, __doc__)
