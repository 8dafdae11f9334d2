"""The programs of docs/examples, against references that share no code with them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, ndimage, special, stats
from scipy.spatial.distance import cdist

import ndkernel

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "docs/examples"
sys.path.append(str(EXAMPLES))

import fdtd  # noqa: E402
import heat  # noqa: E402
import images  # noqa: E402
import matern  # noqa: E402
import options  # noqa: E402
import pairs  # noqa: E402
import small  # noqa: E402
import spiking  # noqa: E402

GPU = pytest.param("cuda", marks=pytest.mark.gpu)
TORCHRUN = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
on_hardware = pytest.mark.parametrize("target", ["cpu", GPU], indirect=True)


class Kernels(dict):
    __getattr__ = dict.__getitem__


@pytest.fixture(params=["cpu", "cuda-sim", GPU])
def target(request, monkeypatch):
    """No array lies on `cuda-sim`, so the kernels have to be sent there."""
    if request.param == "cuda-sim":
        for program in (fdtd, heat, images, matern, options, pairs, small, spiking):
            sent = {
                name: program.kernels[name].options(device="cuda-sim") for name in program.kernels
            }
            monkeypatch.setattr(program, "kernels", Kernels(sent))
    return request.param


@pytest.fixture
def random():
    return np.random.default_rng(0)


def on(target, *arrays):
    return [ndkernel.to_device(array, target) for array in arrays]


def draws(seed, rows, n):
    source = "(float32[m,n] y) << [j in m, i in n] << (uint64 seed): y(j, i) = uniform(seed, i, j);"
    return ndkernel.nd_kernel(source)(seed, m=rows, n=n, device="cpu")


def raster_of(weights, start, steps):
    (v, current), fired, raster = start.T, np.zeros(len(start), bool), []
    for kicks in 2 * (draws(1, steps, len(v)) < 0.25):
        current = current * 0.98 + (weights[fired].sum(0) + kicks).astype(np.float32) / 2
        v = np.where(fired, 0, v)
        v += (current - v) * 0.005
        raster.append(fired := v > 10)
    return np.array(raster)


@pytest.mark.parametrize("kind", ["dense", "sparse", "hashed"])
def test_every_neuron_fires_at_the_right_steps(kind, target, random):
    n, steps = {"cpu": (500, 600), "cuda-sim": (300, 30), "cuda": (4001, 1000)}[target]
    start = np.float32([9.5, 11]) + random.random((n, 2), np.float32) / 2
    weights = (draws(0, n, n) < 1 / 32) * np.where(np.arange(n)[:, None] % 5 == 0, -12, 2)
    expected = raster_of(weights, start, steps)
    assert (expected != raster_of(0 * weights, start, steps)).any()
    given = *on(target, start), *spiking.connect(kind, n, target)
    assert_array_equal(spiking.kernels[kind](*given, steps=steps), expected)


@on_hardware
def test_a_cavity_rings_at_its_lowest_mode(target):
    _, trace = fdtd.simulate((24, 16, 8), fdtd.pulse(2000, width=10), 0, target)
    frequencies, strengths = fdtd.spectrum(trace)
    assert frequencies[strengths.argmax()] == pytest.approx(np.hypot(1 / 24, 1 / 16) / 2, rel=3e-3)


@on_hardware
def test_a_pulse_leaves_through_absorbing_walls(target):
    boxed, free = (fdtd.simulate((48,) * 3, fdtd.pulse(300, 3), n, target)[0] for n in (0, 12))
    assert (free**2).sum() < 1e-3 * (boxed**2).sum()


def test_a_standing_wave_keeps_its_shape_and_has_the_grids_frequency(target):
    cells, steps = (10, 12, 16), 5
    k = np.pi * np.array([1, 2, 3]) / cells
    across = np.cross(np.sin(k / 2), [1, -2, 4])
    mode = np.empty((3, *cells), np.float32)
    for c in range(3):
        x = [np.arange(n) for n in cells]
        waves = [np.cos(k[a] * (x[a] + 0.5)) if a == c else np.sin(k[a] * x[a]) for a in range(3)]
        mode[c] = across[c] * np.einsum("i,j,k", *waves)
    e, _ = fdtd.kernels.advance(*on(target, mode.copy(), np.zeros(steps, np.float32)), layer=0)
    half_turn = np.arcsin(fdtd.DT * np.linalg.norm(np.sin(k / 2)))
    assert_allclose(e, mode * np.cos((2 * steps + 1) * half_turn) / np.cos(half_turn), atol=1e-5)


def test_blur_and_resize_agree_with_scipy(target, random):
    image = random.random((50, 72), np.float32)
    there, weights = on(target, image, images.gaussian(1.5))
    assert_allclose(images.blur(there, weights), ndimage.gaussian_filter(image, 1.5), atol=1e-6)
    expected = ndimage.zoom(image, (2.5, 0.75), order=1, mode="nearest", grid_mode=True)
    assert_allclose(images.kernels.resize(there, shape=expected.shape), expected, atol=2e-5)


def test_a_turned_pattern_is_found(target, random):
    image, pattern = random.random((30, 41), np.float32), random.random((7, 7), np.float32)
    turn = {"reshape": False, "order": 1, "mode": "grid-constant"}
    turned = np.array([ndimage.rotate(pattern, 30 * a, **turn) for a in range(12)])
    image[9:16, 20:27] = turned[5]
    scores = ((sliding_window_view(image, (7, 7))[:, :, None] - turned) ** 2).sum((3, 4))
    score, angle, *place = images.find(*on(target, image, pattern), angles=12)
    assert (place, np.asarray(angle)[9, 20]) == ([9, 20], 5)
    assert_allclose(score, scores.min(2), atol=1e-4)
    assert_allclose(
        np.take_along_axis(scores, np.asarray(angle)[..., None], 2)[..., 0], score, atol=1e-4
    )


def test_sums_over_pairs_agree_with_their_matrices(target, random):
    at, sources = random.normal(size=(200, 3)), random.normal(size=(301, 3))
    weight = random.random(301)
    given = on(target, *(x.astype(np.float32) for x in (at, sources, weight)))
    squared = cdist(at, sources, "sqeuclidean")
    assert_allclose(
        pairs.kernels.potential(*given, 0.1), -((squared + 0.01) ** -0.5) @ weight, 1e-5
    )
    gauss = pairs.kernels.gauss_transform(*given, 2)
    assert_allclose(gauss, np.exp(-squared / 4) @ weight, 1e-5)
    assert_allclose(pairs.kernels.born(*given), -np.exp(-1j * at @ sources.T) @ weight, atol=1e-4)


def test_european_puts_approach_black_scholes(target):
    spot, strike, years = np.float32([[80, 100, 120, 100], [100, 100, 100, 90], [1, 1, 2, 0.25]])
    up = (np.log(spot / strike) + (0.05 + 0.2**2 / 2) * years) / (0.2 * years**0.5)
    down = up - 0.2 * years**0.5
    expected = strike * np.exp(-0.05 * years) * stats.norm.cdf(-down) - spot * stats.norm.cdf(-up)
    price = options.kernels.put(*on(target, spot, strike, years), 0.05, 0.2, False, steps=300)
    assert_allclose(price, expected, atol=0.01)
    assert options.black_scholes(120, 100, 2, 0.05, 0.2) == pytest.approx(expected[2], rel=1e-5)


def test_an_american_put_is_exercised_where_that_pays(target):
    steps, up = 40, np.exp(0.3 * (1 / 40) ** 0.5)
    chance = (np.exp(0.1 / steps) - 1 / up) / (up - 1 / up)
    values = [0] * (steps + 2)
    for level in range(steps, -1, -1):
        held = np.exp(-0.1 / steps) * np.convolve(values, [chance, 1 - chance], "valid")
        values = np.maximum(held, 100 - 95 * up ** np.arange(-level, level + 1, 2))
    price = options.kernels.put(*on(target, *np.float32([[95], [100], [1]])), 0.1, 0.3, True, steps)
    assert_allclose(price, values, 1e-5)


@pytest.mark.parametrize("order", [0.5, 1, 1.5, 2, 2.5, 3, 7.5])
def test_the_matern_covariance_agrees_with_scipy(order, target, random):
    points = random.random((30, 2))
    r = np.maximum((2 * order) ** 0.5 * cdist(points, points) / 0.3, 1e-30)
    expected = 2 ** (1 - order) / special.gamma(order) * r**order * special.kv(order, r)
    covariance = matern.kernels.covariance(*on(target, points), int(2 * order), 0.3, 1e-3)
    assert_allclose(covariance, expected + 1e-3 * np.eye(len(r)), 1e-12)


def test_the_cholesky_factor_agrees_with_scipy(target, random):
    points = random.random((70 if target == "cuda-sim" else 500, 2))
    covariance = matern.kernels.covariance(*on(target, points), 5, 0.3, 1e-3)
    factor = matern.kernels.cholesky(covariance)
    assert_allclose(factor, linalg.cholesky(np.asarray(covariance), lower=True), atol=1e-9)
    with pytest.raises(ndkernel.BoundsError, match="not positive definite"):
        matern.kernels.cholesky(*on(target, np.array([[1.0, 2], [2, 1]])))


def test_quadrature_dot_take_and_broadcasting(target, random):
    kernels = small.kernels
    assert float(kernels.quadrature(n=100_000, device=target)) == pytest.approx(np.pi, abs=1e-10)
    a, b, at = random.normal(size=999), random.normal(size=(7, 1)), random.integers(0, 999, (5, 6))
    assert float(kernels.dot(*on(target, a, a[::-1]))) == pytest.approx(a @ a[::-1])
    assert_array_equal(kernels.take(*on(target, a, at)), a[at])
    a[:2], b[:2, 0] = [-np.inf, 800], [-np.inf, 800]
    a, b = np.float32(a), np.float32(b)
    assert_allclose(kernels.log_add_exp(*on(target, a, b)), np.logaddexp(a, b), 1e-6, 1e-6)


def test_a_reduction_by_the_users_operator_does_not_overflow(target, random):
    x = random.normal(500, 3, (5, 3001)).astype(np.float32)
    assert_allclose(small.kernels.log_sum_exp(*on(target, x)), special.logsumexp(x, 1), 1e-5)


def test_oscillators_stay_in_tune(target, random):
    turns, amplitude, fading = random.random(9) / 2, *random.random((2, 9), np.float32)
    t = np.arange(20_000)[:, None]
    expected = np.exp(-fading / 1e4 * t) * np.sin(2 * np.pi * turns * t) @ amplitude
    sound = small.kernels.oscillators(*on(target, turns, amplitude, fading / 1e4), n=len(t))
    assert_allclose(sound, expected, atol=1e-5)


@pytest.mark.parametrize(("n", "limit"), [(0, 0), (1, 2), (1024, -1), (33_001, 0.5)])
def test_compaction_keeps_the_order(n, limit, target, random):
    x = random.random(n, np.float32)
    kept, count = small.kernels.above(*on(target, x), limit)
    assert_array_equal(np.asarray(kept)[: int(count)], x[x > limit])


@pytest.mark.parametrize(("shape", "dtype"), [((5,), "uint8"), ((2, 3, 4, 5), "complex64")])
def test_a_mesh_grid_has_any_rank_and_type(shape, dtype, target):
    grid = small.mesh_grid(len(shape))(shape=shape, T=dtype, device=target)
    assert_array_equal(np.asarray(grid), np.indices(shape, dtype), strict=True)


def test_heat_spreads_alike_over_a_plate_and_over_its_strips(target):
    u = heat.plate(60, 52)
    expected = u + 0.2 * ndimage.laplace(u, mode="nearest")
    assert_allclose(heat.diffuse(u, 1, target), expected, atol=1e-6)
    strip, change = heat.kernels.step_strip(*on(target, u[10:40], u[[9, 40]]))
    assert_allclose(strip, expected[10:40], atol=1e-6)
    assert float(change) == pytest.approx(abs(expected - u)[10:40].max())
    assert_array_equal(heat.kernels.edges(*on(target, u)), u[[0, -1]])


def output_of(*command):
    path = [str(Path(ndkernel.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        # Otherwise Open MPI refuses to run in a container.
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@on_hardware
def test_a_dask_cluster_gives_the_result_of_one_process(target):
    pytest.importorskip("distributed")
    output = output_of(sys.executable, EXAMPLES / "heat_dask.py", "--device", target)
    assert output == "equal to one process: True\n"


@on_hardware
def test_two_mpi_ranks_give_the_result_of_one_process(target):
    pytest.importorskip("mpi4py")
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    launcher = shutil.which("mpiexec", path=folders)
    assert launcher, "mpi4py is installed, but mpiexec is not"
    u, steps, change = heat.plate(601, 500), 0, np.inf
    while change > 1e-3:
        step = 0.2 * ndimage.laplace(u, mode="nearest")
        u, steps, change = u + step, steps + 1, abs(step).max()
    program = sys.executable, EXAMPLES / "heat_mpi.py", "--devices", target, "cpu"
    output = output_of(launcher, "-n", "2", *program)
    assert output == f"2 ranks settled in {steps} steps\nequal to one process: True\n"


def test_two_ranks_of_pytorch_train_to_the_loss_of_one():
    pytest.importorskip("torch")
    losses = [
        float(output_of(sys.executable, *words, EXAMPLES / "training.py").split()[-1])
        for words in ([], [*TORCHRUN, "--nproc-per-node=2"])
    ]
    assert losses[0] < 0.002
    assert losses[1] == pytest.approx(losses[0], abs=2e-4)


def test_training_leaves_no_thread_of_gloo_to_abort_the_exit(tmp_path):
    pytest.importorskip("torch")
    script = tmp_path / "threads.py"
    script.write_text(
        "import pathlib, runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')\n"
        "print([name.read_text() for name in pathlib.Path('/proc/self/task').glob('*/comm')])"
    )
    words = "--nproc-per-node=1", script, EXAMPLES / "training.py"
    threads = output_of(sys.executable, *TORCHRUN, *words).splitlines()[-1]
    assert "python" in threads
    assert "gloo" not in threads


@pytest.mark.gpu
def test_a_rank_with_a_gpu_trains_over_nccl():
    pytest.importorskip("torch")
    words = output_of(sys.executable, *TORCHRUN, "--nproc-per-node=1", EXAMPLES / "training.py")
    assert "with nccl" in words
    assert float(words.split()[-1]) < 0.002
