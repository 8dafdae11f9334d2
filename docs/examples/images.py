"""Blurs and enlarges an image, and finds a turned pattern in it."""

from pathlib import Path
from typing import Any

import numpy as np
from common import Array, Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))


def gaussian(sigma: float) -> Array:
    radius = round(4 * sigma)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return (weights / weights.sum()).astype(np.float32)


def blur(image: Array, weights: Array) -> Array:
    return kernels.blur_columns(kernels.blur_rows(image, weights), weights)


def find(image: Array, pattern: Array, angles: int) -> tuple[Array, Array, int, int]:
    """The best score and angle at each place, and the row and column of the best place."""
    score, angle = kernels.match(image, kernels.rotate(pattern, angles=angles))
    row, column = kernels.least(score)
    return score, angle, int(row), int(column)


def letter(y: Array, x: Array, degrees: float = 0) -> Array:
    """An F round the origin, turned anticlockwise."""
    z = (x + 1j * y) * np.exp(1j * np.radians(degrees))
    bars = [(-3, 0, 1.5, 8), (1, -6.5, 5, 1.5), (0, 0, 4, 1.5)]
    inside = [(abs(z.real - a) <= w) & (abs(z.imag - b) <= h) for a, b, w, h in bars]
    return np.any(inside, axis=0).astype(np.float32)


def main(device: str) -> Draw:
    y, x = np.mgrid[:96, :128]
    mirrored = letter(y - 25, 30 - x, 20) + letter(y - 70, 45 - x, 200)
    noise = np.random.default_rng(0).normal(0, 0.4, y.shape).astype(np.float32)
    image = ndkernel.to_device(letter(y - 40, x - 90, 130) + mirrored + noise, device)
    pattern = ndkernel.to_device(letter(*np.mgrid[-11:12, -11:12]), device)

    smooth = blur(image, ndkernel.to_device(gaussian(1), device))
    score, angle, row, column = find(smooth, pattern, angles=36)
    degrees = 10 * np.asarray(angle)[row, column]
    print(f"the F is at row {row + 11}, column {column + 11}, turned by {degrees} degrees")
    found = ndkernel.to_device(np.asarray(smooth)[row : row + 23, column : column + 23], device)
    enlarged = kernels.resize(found, shape=(184, 184))

    def draw(figure: Any) -> None:
        panels = {"Image": image, "Blurred": smooth, "Score": score, "Best, enlarged": enlarged}
        for axes, (title, panel) in zip(figure.subplots(1, 4), panels.items(), strict=True):
            axes.imshow(np.asarray(panel), cmap="gray")
            axes.set(title=title, xticks=[], yticks=[])
        figure.set_figheight(2.2)

    return draw


if __name__ == "__main__":
    run(main, __doc__)
