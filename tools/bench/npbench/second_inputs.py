"""The sizes and the arguments of each problem of the second half."""

from pathlib import Path

import numpy as np

from npbench.inputs import Arguments, Array, Maker, Problem

SOURCE = Path(__file__).with_name("second_problems.ndk")


def complexes(new: Maker, *shape: int) -> Array:
    return new(*shape, low=-1) + 1j * new(*shape, low=-1)


def dominant(new: Maker, n: int) -> Array:
    """Needs no pivoting."""
    return new(n, n) + n * new.xp.eye(n)


def compute(new: Maker, n: int, m: int) -> Arguments:
    return new(n, m, high=20, dtype=np.int64), new(n, m, high=1000, dtype=np.int64), 4, 3, 9


def k2mm(new: Maker, n: int, p: int, q: int, m: int) -> Arguments:
    return new(n, m), new(n, p), new(p, q), new(q, m)


def k3mm(new: Maker, n: int, p: int, q: int, r: int, m: int) -> Arguments:
    return new(n, p), new(p, q), new(q, r), new(r, m)


def symm(new: Maker, m: int, n: int) -> Arguments:
    return new(m, n), new(m, m), new(m, n)


def syr2k(new: Maker, n: int, m: int) -> Arguments:
    return new(n, n), new(n, m), new(n, m)


def spmv(new: Maker, n: int, per_row: int) -> Arguments:
    """Random gaps between the entries leave each row's columns sorted and distinct."""
    places = new.random.integers(1, 2 * n // per_row, n * per_row).cumsum()
    places = places[places < n * n]
    indices = np.searchsorted(places, n * np.arange(n + 1)), places % n
    return *(new.xp.asarray(part.astype(np.int32)) for part in indices), new(len(places)), new(n)


def correlation(new: Maker, n: int, m: int) -> Arguments:
    x = new(n, m)
    x[:, 1] /= 10  # Too steady to be scaled.
    return (x,)


def scattering(new: Maker, *sizes: int) -> Arguments:
    momenta, energies, modes, frequencies, atoms, neighbours, orbitals = sizes
    return (
        new(atoms, neighbours, high=atoms, dtype=np.int32),
        complexes(new, atoms, neighbours, 3, orbitals, orbitals),
        complexes(new, momenta, energies, atoms, orbitals, orbitals),
        complexes(new, modes, frequencies, atoms, neighbours, 3, 3),
    )


def durbin(new: Maker, n: int) -> Arguments:
    """The Toeplitz matrix of these has a dominant diagonal."""
    return (0.3 * new(n) / new.xp.arange(1, n + 1) ** 2,)


def contour_integral(new: Maker, n: int, m: int, points: int) -> Arguments:
    z = new(points, low=0.5, high=1.5) * new.xp.exp(2j * np.pi * new(points))
    return complexes(new, 3, n, n), z, complexes(new, n, m)


def channel_flow(new: Maker, n: int, steps: int, rounds: int) -> Arguments:
    """Step t adds a share of about 1 / t to the flow. Noise gives the pressure work to do."""
    dt = 0.1 / (n - 1) ** 2
    u, v = new.xp.zeros((n, n)), new.xp.zeros((n, n))
    u[1:-1], v[1:-1] = (new(n - 2, n, low=-dt, high=dt) for _ in "uv")
    return u, v, new.xp.ones((n, n)), rounds, dt, 2 / (n - 1), 1 / (steps - 0.5)


def lenet(new: Maker, n: int, side: int) -> Arguments:
    features = 16 * (((side - 4) // 2 - 4) // 2) ** 2
    arguments = [new(n, side, side, 1, dtype=np.float32)]
    for shape in (5, 5, 1, 6), (5, 5, 6, 16), (features, 120), (120, 84), (84, 10):
        arguments += [new.weights(*shape), new(shape[-1], dtype=np.float32)]
    return tuple(arguments)


def resnet(new: Maker, n: int, side: int, wide: int, narrow: int) -> Arguments:
    shapes = (1, 1, wide, narrow), (3, 3, narrow, narrow), (1, 1, narrow, wide)
    return new(n, side, side, wide, dtype=np.float32), *(new.weights(*shape) for shape in shapes)


PROBLEMS = {
    "compute": Problem((9, 11), (4000, 4000), (12500, 12500), compute, 0),
    "azimint_naive": Problem(
        (300, 7), (400_000, 1000), (1_000_000, 1000), lambda new, n, k: (new(n), new(n), k)
    ),
    "mandelbrot2": Problem(
        (14, 12, 20), (500, 500, 200), (1000, 1000, 200), lambda _, *sizes: sizes, 1e-6, 0.005
    ),
    "crc16": Problem(
        (37,), (16_000_000,), (1_000_000,), lambda new, n: (new(n, high=256, dtype=np.uint8),), 0
    ),
    "k2mm": Problem((9, 11, 7, 13), (1000, 1100, 1200, 1300), (3200, 4400, 3600, 4800), k2mm),
    "k3mm": Problem(
        (9, 11, 7, 5, 13), (800, 1000, 900, 1200, 1100), (3200, 4000, 3600, 4800, 4400), k3mm
    ),
    "gemver": Problem((13,), (4000,), (8000,), lambda new, n: (new(n, n), *new.several(8, n))),
    "gesummv": Problem((13,), (8000,), (11200,), lambda new, n: (*new.several(2, n, n), new(n))),
    "mvt": Problem((13,), (8000,), (16000,), lambda new, n: (*new.several(4, n), new(n, n))),
    "symm": Problem((9, 11), (1200, 1400), (1000, 1200), symm),
    "syr2k": Problem((11, 9), (1400, 1200), (1200, 1000), syr2k),
    "trmm": Problem((9, 11), (1500, 1800), (1000, 1200), lambda new, m, n: (new(m, n), new(m, m))),
    "spmv": Problem((23, 3), (1_000_000, 16), (1_000_000, 16), spmv),
    "correlation": Problem((13, 9), (2000, 1600), (4000, 3200), correlation),
    "scattering_self_energies": Problem(
        (2, 3, 2, 2, 3, 2, 2), (4, 64, 4, 6, 64, 4, 4), (4, 10, 4, 3, 20, 4, 4), scattering
    ),
    "cholesky2": Problem((13,), (1500,), (2200,), lambda new, n: (new.positive_definite(n),)),
    # The diagonal is about n * n times the lower factor's elements, hence the tolerance.
    "lu": Problem((13,), (1500,), (2000,), lambda new, n: (dominant(new, n),), 1e-12),
    "ludcmp": Problem((13,), (1500,), (2000,), lambda new, n: (dominant(new, n), new(n)), 1e-12),
    "durbin": Problem((13,), (8000,), (6000,), durbin),
    "contour_integral": Problem((7, 5, 4), (150, 300, 32), (200, 400, 32), contour_integral),
    "nussinov": Problem((17,), (800,), (300,), lambda new, n: (new(n, high=4, dtype=np.int32),), 0),
    "heat_3d": Problem(
        (7, 2), (70, 50), (120, 500), lambda new, n, t: (*new.several(2, n, n, n), t)
    ),
    "adi": Problem((9, 3), (200, 100), (200, 100), lambda new, n, t: (new(n, n), t)),
    "channel_flow": Problem((9, 3, 4), (101, 50, 50), (101, 50, 50), channel_flow),
    "softmax": Problem(
        (2, 3, 7),
        (16, 16, 256),
        (64, 16, 512),
        lambda new, n, heads, m: (new(n, heads, m, m, dtype=np.float32),),
        1e-5,
    ),
    "lenet": Problem((2, 20), (16, 176), (16, 256), lenet, 1e-3),
    "resnet": Problem((4, 3, 6, 2), (8, 56, 256, 64), (8, 56, 256, 64), resnet, 1e-3),
}
