"""Draws a Gaussian random field, through a Matérn covariance and its Cholesky factor."""

from pathlib import Path
from typing import Any

import numpy as np
from common import Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


def main(device: str) -> Draw:
    side = 32
    points = ndkernel.to_device(np.indices((side, side)).reshape(2, -1).T / side, device)
    covariance = kernels.covariance(points, halves=5, scale=0.2, noise=1e-6)
    factor = kernels.cholesky(covariance)
    noise = ndkernel.to_device(np.random.default_rng(0).normal(size=side * side), device)
    field = np.asarray(ndkernel.einsum("ij,j", factor, noise)).reshape(side, side)
    print(f"the log determinant is {2 * np.log(np.diagonal(factor)).sum():.1f}")

    def draw(figure: Any) -> None:
        panels = {"Covariance": covariance, "Cholesky factor": factor, "A sample": field}
        for axes, (title, panel) in zip(figure.subplots(1, 3), panels.items(), strict=True):
            axes.imshow(np.asarray(panel))
            axes.set(title=title, xticks=[], yticks=[])

    return draw


if __name__ == "__main__":
    run(main, __doc__)
