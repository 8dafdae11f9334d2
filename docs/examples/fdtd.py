"""Electromagnetic waves in three dimensions: a ringing cavity, and an antenna in the open."""

from pathlib import Path
from typing import Any

import numpy as np
from common import Array, Draw, run

import ndkernel

kernels = ndkernel.load(Path(__file__).with_suffix(".ndk"))
DT = 0.5


def simulate(cells: tuple[int, ...], signal: Array, layer: int, device: str) -> Any:
    """The last electric field, and the antenna's record, from an empty box."""
    empty = np.zeros((3, *cells), np.float32)
    return kernels.advance(empty, signal.astype(np.float32), layer, device=device)


def pulse(steps: int, width: float) -> Array:
    """Its samples sum to 0, so it leaves no charge behind."""
    t = np.arange(steps) * DT / width - 4
    return t * np.exp(-t * t)


def spectrum(trace: Array) -> tuple[Array, Array]:
    """Leaves out the start, where the pulse would drown the ringing."""
    trace = trace[len(trace) // 4 :]
    padded = 16 * len(trace)
    return np.fft.rfftfreq(padded, DT), abs(np.fft.rfft(trace * np.hanning(len(trace)), padded))


def main(device: str) -> Draw:
    _, trace = simulate((30, 20, 10), pulse(4000, width=12), 0, device)
    frequencies, strengths = spectrum(trace)
    exact = np.hypot(1 / 30, 1 / 20) / 2
    print(f"the cavity rings at {frequencies[strengths.argmax()]:.4f}; theory says {exact:.4f}")

    t = np.arange(240) * DT
    e, _ = simulate((160, 96, 96), np.sin(t / 2) * np.tanh(t / 20) ** 2, 16, device)

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2)
        left.set(title="A cavity, and its lowest mode in theory", xlabel="frequency", xlim=(0, 0.1))
        left.axvline(exact, color="orange", linewidth=4)
        left.semilogy(frequencies, strengths.clip(1e-4))
        right.set(title="$E_z$ round an antenna, with absorbing walls")
        right.imshow(e[2, :, 48].T, cmap="RdBu", vmin=-0.004, vmax=0.004)

    return draw


if __name__ == "__main__":
    run(main, __doc__)
