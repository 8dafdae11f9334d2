"""Loops that stay on the device, take several steps a pass, or run as wavefronts, against NumPy."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage

import ndkernel

BENCH = Path(__file__).resolve().parents[2] / "tools/bench/time_loops.ndk"
SMALL_TILES = "time_tiles=1,tile_cells=8,tile_threads=64,cpu_tile=1024"
MODES = ["wrap", "nearest", "reflect", "mirror", "constant"]
random = np.random.default_rng(0)


@pytest.fixture
def tuned(monkeypatch):
    """Makes a kernel under some overrides of the planner."""

    def make(source, tuning, name=None):
        monkeypatch.setenv("NDK_TUNE", f"records=1,{tuning}")
        return ndkernel.nd_kernel(source, name=name)

    return make


def has_remark(kernel, remark, *arguments):
    """It must start a word, so that `NotResident` does not pass for `Resident`."""
    text = kernel.explain(*arguments, device="cuda-sim")
    return re.search(rf"\b{re.escape(remark)}", text) is not None


@pytest.mark.parametrize("mode", MODES)
def test_tiles_follow_each_mode_for_any_number_of_steps(mode, device, tuned):
    spelled = "constant(5)" if mode == "constant" else mode
    kernel = tuned(
        f"""(int32[n,m] u) << [] << (int32[n,m] u @{spelled}, int32[3,5] w, int64 steps):
            int32[n,m] next;
            for (t in steps) {{
                for [i in n, j in m] next(i, j) = sum(w * u(i-1:i+2, j-2:j+3)) & 255;
                swap(u, next);
            }}""",
        SMALL_TILES,
    )
    w = random.integers(-3, 4, (3, 5), np.int32)
    for shape, order, steps in ((37, 64), "C", 0), ((37, 64), "C", 1), ((21, 45), "F", 7):
        u = expected = np.array(random.integers(0, 256, shape, np.int32), order=order)
        assert has_remark(kernel, "TimeTiles", u, w, steps)
        for _ in range(steps):
            expected = scipy.ndimage.correlate(expected, w, mode=mode, cval=5) & 255
        assert np.array_equal(kernel(u.copy("K"), w, steps, device=device), expected)


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_field_keeps_its_own_mode_along_a_dim_where_another_wraps(mode, side, device, tuned):
    spelled = "constant(5)" if mode == "constant" else mode
    kernel = tuned(
        f"""(int32[n] u) << [] << (int32[n] u @wrap, int64 steps):
            int32[n] v @{spelled};
            for (t in steps) {{
                for [i in n] u(i) += v(i) + v(i + {side});
                for [i in n] v(i) = u(i - {side});
            }}""",
        "time_tiles=1,tile_cells=4,tile_threads=32,cpu_tile=128,tile_steps=1",
    )
    for n in (251, 252, 253, 300):
        u = expected = random.integers(0, 256, n, np.int32)
        assert has_remark(kernel, "TimeTiles", u, 4)
        v = np.zeros_like(u)
        for _ in range(4):
            expected = expected + scipy.ndimage.correlate(
                v, [side < 0, 1, side > 0], mode=mode, cval=5
            )
            v = np.roll(expected, side)
        assert np.array_equal(kernel(u.copy(), 4, device=device), expected)


def test_tiles_take_fields_of_different_shapes_and_a_source(device, tuned):
    kernel = tuned(
        """(int64[n+1] e, int64[n] h) << [] << (int64[n+1] e, int64[n] h, int64[steps] drive):
            for (t in steps) {
                h += e(1:n+1) - e(0:n);
                e(1:n) += h(1:n) - h(0:n-1);
                e(n / 3) += drive(t);
            }""",
        SMALL_TILES,
    )
    e, h, drive = (random.integers(-5, 5, n) for n in (2001, 2000, 19))
    assert has_remark(kernel, "TimeTiles", e, h, drive)
    results = kernel(e.copy(), h.copy(), drive, device=device)
    for kick in drive:
        h += np.diff(e)
        e[1:-1] += np.diff(h)
        e[2000 // 3] += kick
    assert all(map(np.array_equal, results, (e, h)))


@pytest.mark.parametrize(
    "tuning", ["", "slice=3,resident_blocks=3,magnify=32", "resident_blocks=4096,magnify=32"]
)
def test_conjugate_gradients_stop_where_numpy_does(tuning, device, tuned):
    def laplace(p):
        return scipy.ndimage.correlate(p, [[0, -1, 0], [-1, 4, -1], [0, -1, 0]], mode="constant")

    kernel, b = tuned(BENCH.read_text(), tuning, "poisson"), random.random((9, 14))
    assert has_remark(kernel, "Resident", b, 1e-6, 99)
    r, p, steps = b, b, 0
    while (rr := (r * r).sum()) > 1e-12:
        r = r - rr / (p * laplace(p)).sum() * laplace(p)
        p, steps = r + (r * r).sum() / rr * p, steps + 1
    x, taken = kernel(b, 1e-6, 99, device=device)
    assert taken == steps
    assert abs(laplace(x) - b).max() < 1e-6


def test_a_tiny_packed_factor_stays_where_a_tile_can_copy_it(device, tuned):
    kernel = tuned(
        """(int32[1,h,m,o] y = 0) << [] << (int8[1,c,h,m] x @wrap, int8[o,c,r,s] w, int64 steps):
            for (t in steps) {
                for [g in 1, f in o, i in h, j in m] for (q in c) for (a in r) for (e in s)
                    y(g, i, j, f) += x(g, q, i + a - 1, j + e - 1) * w(f, q, a, e);
                y += sum(y) % 2;
            }""",
        "products=1,pack=1,magnify=32,processors=132,product_rows=16,product_columns=256",
    )
    x, w = (random.integers(-5, 5, shape, np.int8) for shape in ((1, 1, 4, 4), (8, 1, 1, 3)))
    assert has_remark(kernel, "Resident", x, w, 2)
    assert has_remark(kernel, "PackedFactor", x, w, 2)
    expected = kernel(x, w, 2, device="interp")
    assert np.array_equal(kernel(x, w, 2, device=device), expected)


def test_a_failed_check_ends_a_loop_that_would_not_end(device, tuned):
    kernel = tuned(
        """(int32[n] at) << [] << (int32[n] at, int32[n] next):
            while (max(at) >= 0)
                for [i in n] at(i) = next(at(i));""",
        "resident_blocks=2",
    )
    at, links = np.zeros(700, np.int32), np.arange(1, 701, dtype=np.int32)
    links[5] = 12345
    assert has_remark(kernel, "Resident", at, links)
    with pytest.raises(ndkernel.BoundsError, match="12345"):
        kernel(at, links, device=device)


def test_an_alignment_runs_as_a_wavefront(device, tuned):
    kernel = tuned(BENCH.read_text(), "", "alignment")
    a, b = (random.integers(0, 4, n, np.uint8) for n in (40, 57))
    assert has_remark(kernel, "Wavefront", a, b)
    h = np.zeros((41, 58), np.int32)
    for i, j in np.ndindex(40, 57):
        match = h[i, j] + (2 if a[i] == b[j] else -1)
        h[i + 1, j + 1] = max(match, h[i, j + 1] - 1, h[i + 1, j] - 1)
    assert np.array_equal(kernel(a, b, device=device), h)


@pytest.mark.parametrize("n", [8, 9, 43])
def test_blocks_solve_and_factorise(n, device, tuned):
    source = (BENCH.parent / "npbench/problems.ndk").read_text()
    cholesky, trisolv = (tuned(source, "solve_length=1", name) for name in ("cholesky", "trisolv"))
    half, b = random.random((n, n)), random.random(n)
    a = half @ half.T + n * np.eye(n)
    assert has_remark(cholesky, "BlockedSolve", a)
    lower = cholesky(a, device=device)
    assert np.allclose(lower, np.linalg.cholesky(a), rtol=0, atol=1e-12)
    assert has_remark(trisolv, "BlockedSolve", lower, b)
    expected = scipy.linalg.solve_triangular(lower, b, lower=True)
    assert np.allclose(trisolv(lower, b, device=device), expected, rtol=0, atol=1e-12)


def test_a_recomputed_element_has_one_value(device, tuned):
    """A product that one copy fused with a sum would leave its rounding error here."""
    kernel = tuned(
        """(float32[n-1] y) << [] << (float32[n] x):
            auto t = 0.1 * x;
            y = t(1:n) - t(0:n-1);""",
        "",
    )
    x = np.full(5000, 1 / 3, np.float32)
    assert has_remark(kernel, "Recomputed", x)
    assert not kernel(x, device=device).any()


@pytest.mark.gpu
def test_a_loop_on_data_is_captured():
    torch = pytest.importorskip("torch")
    kernel = ndkernel.nd_kernel(
        "(float32[n] y, int32 count = 0) << [] << (float32[n] y):"
        " while (max(y) > 1) { y /= 2; count++; }"
    )
    y, graph = torch.ones(300000).cuda(), torch.cuda.CUDAGraph()
    kernel(y)
    with torch.cuda.graph(graph):
        _, count = kernel(y)
    for halvings in 3, 0, 20:
        y.fill_(2.0**halvings)
        graph.replay()
        assert (count.item(), y.min().item()) == (halvings, 1)


@pytest.mark.gpu
def test_resident_grids_share_a_gpu():
    """Each would fill it alone."""
    torch = pytest.importorskip("torch")
    kernel = ndkernel.nd_kernel(
        "(int32[n] y) << [] << (int32[n] y): for (t in 200) { y += 1; y -= min(y) % 2; }"
    )
    arrays = [torch.zeros(1 << 21, dtype=torch.int32, device="cuda") for _ in range(4)]
    torch.cuda.synchronize()
    for y in arrays:
        with torch.cuda.stream(torch.cuda.Stream()):
            kernel(y.fill_(1))
    torch.cuda.synchronize()
    assert all((y == 2).all() for y in arrays)


@pytest.mark.parametrize(
    "start", ["float64 s = g;", "float64 s = 0; for (k in 2) s += w(k) * g / (w(0) + w(1));"]
)
def test_a_step_may_start_with_scalar_code(start, device, tuned):
    kernel = tuned(
        f"""(float64[n] u) << [] << (float64[n] u, float64[2] w):
            float64 g = w(0);
            for (t in 5) {{ {start} for [i in n] u(i) = 2 * u(i) + s; }}""",
        SMALL_TILES,
    )
    u, w = np.arange(300.0), np.array([3.0, 1.0])
    assert has_remark(kernel, "TimeTiles", u, w)
    np.testing.assert_array_equal(kernel(u.copy(), w, device=device), 32 * u + 31 * 3)
