"""Sums over pairs: a gravitational potential, a Gauss transform and a scattering amplitude."""

from pathlib import Path
from typing import Any

import numpy as np
from common import Array, Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


def plane(reach: float, n: int) -> Array:
    """An n by n grid of points with z = 0."""
    y, x = np.mgrid[-reach : reach : n * 1j, -reach : reach : n * 1j]
    return np.stack([x, y, 0 * x], axis=-1).astype(np.float32)


def spiral(n: int) -> Array:
    random = np.random.default_rng(0)
    radius = random.random(n)
    z = radius * np.exp(6j * radius) * random.choice([-1, 1], n)
    return (np.stack([z.real, z.imag, 0 * radius], 1) + random.normal(0, 0.04, (n, 3))).astype("f4")


def honeycomb(radius: float) -> Array:
    a, b = np.mgrid[-20:21, -20:21]
    z = (a + b * np.exp(1j * np.pi / 3))[(a - b) % 3 != 0]
    z = z[abs(z) < radius]
    return np.stack([z.real, z.imag, 0 * z.real], 1).astype(np.float32)


def main(device: str) -> Draw:
    # These are NumPy arrays, which `device=` copies to the GPU and back.
    n, stars, atoms = 160, spiral(4000), honeycomb(5.5)
    grid, mass = plane(1.2, n).reshape(-1, 3), np.full(len(stars), 1 / len(stars), np.float32)
    phi = kernels.potential(grid, stars, mass, softening=0.02, device=device)
    density = kernels.gauss_transform(grid[:, :2], stars[:, :2], mass, width=0.05, device=device)
    amplitude = kernels.born(plane(9, n + 1), atoms, np.ones_like(atoms[:, 0]), device=device)
    print(f"the potential goes down to {phi.min():.2f}")
    print(f"the smoothed mass is {density.sum() * (2.4 / (n - 1) / 0.05) ** 2 / np.pi:.2f}")
    print(f"{len(atoms)} atoms scatter forwards with amplitude {amplitude[n // 2, n // 2]:.0f}")

    def draw(figure: Any) -> None:
        panels = {"Potential": phi, "Gauss transform": density, "Born amplitude": abs(amplitude)}
        for axes, (title, panel) in zip(figure.subplots(1, 3), panels.items(), strict=True):
            axes.imshow(panel.reshape(round(panel.size**0.5), -1), cmap="magma")
            axes.set(title=title, xticks=[], yticks=[])

    return draw


if __name__ == "__main__":
    run(main, __doc__)
