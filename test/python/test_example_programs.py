"""The whole programs of docs/examples, against physical laws and independent references."""

import numpy as np
import pytest
import scipy.fft
from numpy.testing import assert_allclose
from test_examples import EXAMPLES

import ndkernel

pytestmark = pytest.mark.parametrize(
    "device", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)]
)


def kernels_of(name):
    return ndkernel.load(EXAMPLES / f"{name}.ndk")


def test_flow_between_walls_is_a_parabola(device):
    solid = np.zeros((9, 2), bool)
    solid[0] = True
    density, u = kernels_of("flow").flow(solid, 0, 0.15, 5e-4, 400, device=device)
    y = np.arange(8) + 0.5
    assert_allclose(u[1:, 0, 0], 5e-4 / (2 * 0.15) * y * (8 - y), atol=3e-4)
    assert density.mean() == pytest.approx(1, abs=1e-4)


def test_cell_lists_find_every_pair_and_energy_is_conserved(device):
    kernels, rng, side = kernels_of("molecules"), np.random.default_rng(0), 8.0
    x = side / 6 * np.indices((6, 6, 6)).reshape(3, -1).T + rng.uniform(-0.15, 0.15, (216, 3))
    r = (x[:, None] - x + side / 2) % side - side / 2
    squared = (r**2).sum(2) + 99 * np.eye(len(x))
    sixth = np.where(squared < 2.5**2, squared**-3, 0)
    force, energy = kernels.forces(x, side, 3, device=device)
    assert_allclose(
        force, ((24 * sixth * (2 * sixth - 1) / squared)[..., None] * r).sum(1), atol=1e-10
    )
    assert energy == pytest.approx(
        2 * (sixth**2 - sixth - (sixth > 0) * (2.5**-12 - 2.5**-6)).sum()
    )
    energies = kernels.move(x, rng.normal(size=x.shape), side, 3, 0.004, 4, device=device)[2]
    assert np.ptp(energies.sum(1)) < 0.02 * np.ptp(energies[:, 0])


def test_multigrid_agrees_with_a_sine_transform(device):
    source = np.random.default_rng(0).normal(size=(17, 17))
    x, errors = kernels_of("multigrid").solve(source, 7, device=device)
    values = 2 - 2 * np.cos(np.pi * np.arange(1, 16) / 16)
    modes = scipy.fft.dstn(source[1:-1, 1:-1], 1) / np.add.outer(values, values)
    assert_allclose(x, np.pad(scipy.fft.idstn(modes, 1), 1), atol=1e-7)
    assert (errors[1:] < errors[:-1] / 10).all()


def test_the_misfit_has_the_slope_of_a_plain_simulation(device):
    def misfit(speed):
        before = now = np.exp(-(((np.arange(32) - 20) / 6) ** 2))
        total = 10 * (np.diff(speed) ** 2).sum()
        for traces in observed:
            before, now = now, 2 * now - before + speed**2 * np.diff(np.pad(now, 1), 2)
            total += ((now[::8] - traces) ** 2).sum()
        return total

    rng = np.random.default_rng(0)
    speed, observed, step = rng.uniform(0.6, 0.8, 32), rng.normal(size=(25, 4)), rng.normal(size=32)
    total, pullback = kernels_of("inversion").misfit.vjp(speed, observed, device=device)
    assert total == pytest.approx(misfit(speed))
    slope = (misfit(speed + 1e-6 * step) - misfit(speed - 1e-6 * step)) / 2e-6
    assert pullback(1)[0] @ step == pytest.approx(slope, rel=1e-6)
