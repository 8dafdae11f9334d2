"""Whole programs at sizes that reach their real plans, against NumPy and SciPy."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import ndkernel

ROOT = Path(__file__).resolve().parents[2]
MANUAL = (ROOT / "docs/language/nests.md").read_text()
BATCHES = ROOT / "tools/bench/batches.ndk"
RANDOM = np.random.default_rng(0)


def from_manual(name):
    return ndkernel.nd_kernel(re.search(rf"// {name}.ndk\n(.*?)```", MANUAL, re.S)[1], name=name)


def test_conjugate_gradients_converge(device):
    b = RANDOM.random((19, 24))
    x, steps = map(np.array, from_manual("poisson")(b, 1e-8, device=device))
    p = np.pad(x, 1)
    residual = 4 * x - p[2:, 1:-1] - p[:-2, 1:-1] - p[1:-1, 2:] - p[1:-1, :-2] - b
    assert np.linalg.norm(residual) < 2e-8 and 20 < steps < 120


@pytest.mark.parametrize("steps", [0, 1, 6, 7])
def test_heat_ends_in_the_callers_array(steps, device):
    whole = RANDOM.random((40, 70), np.float32)
    expected, u = whole.copy(), whole[::-1, 1::2]
    v = expected[::-1, 1::2]
    for _ in range(steps):
        v[...] = 0.2 * (v + sum(np.roll(v, by, axis) for by in (1, -1) for axis in (0, 1)))
    from_manual("heat")(u, steps, device=device)
    np.testing.assert_allclose(whole, expected, rtol=1e-5)


@pytest.mark.parametrize(("b", "n"), [(40, 3), (5, 32), (2, 45), (1, 130)])
@pytest.mark.parametrize("name", ["cholesky", "cholesky_by_columns", "cholesky_in_loops"])
def test_a_batch_of_cholesky_factorisations(name, b, n, device):
    half = RANDOM.random((b, n, n), np.float32)
    a = half @ half.transpose(0, 2, 1) + n * np.eye(n, dtype=np.float32)
    result = ndkernel.load(BATCHES)[name](a, device=device)
    np.testing.assert_allclose(result, np.linalg.cholesky(a), atol=1e-4)


def test_a_binomial_tree(device):
    strike, steps = 0.5 + RANDOM.random((6, 1), np.float32), 150

    def exercise(t):
        return strike - np.exp(0.02 * (2 * np.arange(t + 1) - t))

    v = np.maximum(exercise(steps), 0)
    for t in reversed(range(steps)):
        v = np.maximum(0.499 * (v[:, :-1] + v[:, 1:]), exercise(t))
    result = ndkernel.load(BATCHES).put(strike[:, 0], steps, device=device)
    np.testing.assert_allclose(result, v[:, 0], rtol=1e-4)


def test_small_fourier_transforms(device):
    x = RANDOM.random((5, 512), np.float32).view(np.complex64)
    np.testing.assert_allclose(
        ndkernel.load(BATCHES).fft(x, device=device), np.fft.fft(x), atol=1e-3
    )


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("cholesky", {"n": 32}),
        ("cholesky_in_loops", {"n": 32}),
        ("put", {"steps": 256}),
        ("fft", {"n": 256}),
    ],
)
def test_a_block_shares_each_item_of_those(name, sizes, records):
    text = ndkernel.load(BATCHES)[name].explain(b=65536, **sizes, device="cuda-sim")
    assert "ItemPerBlock" in text and "InSharedMemory" in text


def test_a_sum_over_a_cooperative_batch_is_right_and_repeats(device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "item_threads=64")
    kernel = ndkernel.nd_kernel("""
        (float32 total = 0) << [s in b] << (float32[b,n] x):
            auto t = exp(x(s));
            for [i in n] total += t(i) * t(n - 1 - i);
        """)
    x = RANDOM.random((30, 200), np.float32)
    first, second = (np.array(kernel(x, device=device)) for _ in range(2))
    assert first == second == pytest.approx(np.exp(x + x[:, ::-1]).sum(), rel=1e-5)


@pytest.mark.parametrize("n", range(1, 9))
def test_small_systems_are_solved_with_pivoting(n):
    kernel = ndkernel.nd_kernel("""
        (float64[b] d, float64[b,n] x) << [s in b] << (float64[b,n,n] a, float64[n] y) @static(n):
            d(s) = det(a(s));
            x(s) = solve(a(s), y);
        """)
    a, y = RANDOM.standard_normal((20, n, n)), RANDOM.random(n)
    a[:, 0, 0] *= n == 1
    d, x = kernel(a, y)
    np.testing.assert_allclose(d, np.linalg.det(a), rtol=1e-9)
    np.testing.assert_allclose(x, [scipy.linalg.solve(one, y) for one in a], rtol=1e-7)


def test_the_determinant_of_integers_is_whole(device):
    kernel = ndkernel.nd_kernel("(int64[b] d) << [s in b] << (int32[b,3,3] a): d(s) = det(a(s));")
    a = RANDOM.integers(-9, 10, (100, 3, 3), np.int32)
    assert (kernel(a, device=device) == np.rint(np.linalg.det(a))).all()


@pytest.mark.parametrize("axes", ["", "s in 4"])
@pytest.mark.parametrize("n", [2**23, 2**40])
def test_too_large_a_local_is_an_error_after_which_calls_go_on(axes, n, device):
    kernel = ndkernel.nd_kernel(f"""
        (float64 y = 0) << [{axes}] << (int64 n):
            float64[n,n] t;
            t(:, 0) = 1;
            y = max(y, sum(t));
        """)
    with pytest.raises(ndkernel.DeviceError, match="memory"):
        kernel(n, device=device)
    assert np.array(kernel(5, device=device)) == 5


def test_sizes_and_data_that_do_not_fit_have_their_own_errors(device):
    kernel = ndkernel.nd_kernel("""
        (int32[n] y) << [] << (int32[n] y, int32[m] x):
            y = x;
            y(0:2) = x(0:x(0));
        """)
    y = np.zeros(3, np.int32)
    with pytest.raises(ndkernel.ArgumentError, match="one size is 3, and the other 2"):
        kernel(y, np.int32([2, 2]), device=device)
    assert not y.any()
    with pytest.raises(ndkernel.BoundsError, match="do not match"):
        kernel(y, np.int32([3, 2, 1]), device=device)


def functions_of(source):
    """The operations of each function of the PTX, without their order and their registers."""
    command = [ROOT / "build/bin/ndkc", "compile", "-", "--emit=ptx"]
    ptx = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    operation = re.compile(r"^\t(?:@!?%p\d+ )?([a-z][\w.]*)", re.M)
    functions = {tuple(sorted(operation.findall(text))) for text in ptx.split(".entry")[1:]}
    assert functions
    return functions


def test_an_array_statement_is_the_elementwise_kernel():
    signature = "(float32[n] y) << [{}] << (float32[n] x, float32 a, float32 b):"
    whole = functions_of(signature.format("") + "y = a * x + b;")
    assert whole >= functions_of(signature.format("i in n") + "y(i) = a * x(i) + b;")


def test_vectors_cost_what_scalars_do():
    signature = "(float3[n] force) << [i in n] << (float3[n] x):"
    vectors = """
        float3 f;
        for (j in n) {
            auto r = x(j) - x(i);
            f += r * rsqrt(dot(r, r) + 0.01f);
        }
        force(i) = f;"""
    scalars = """
        float32 f[3];
        for (j in n) {
            float32 r[3];
            for (c in 3) r(c) = x(j, c) - x(i, c);
            float32 w = rsqrt(r(0) * r(0) + r(1) * r(1) + r(2) * r(2) + 0.01f);
            for (c in 3) f(c) += r(c) * w;
        }
        for (c in 3) force(i, c) = f(c);"""
    assert functions_of(signature + vectors) == functions_of(signature + scalars)


def test_a_copy_of_an_in_place_scalar_is_made_before_it_is_set(device):
    kernel = ndkernel.nd_kernel("""
        (int32 y, int32 z = y, float32[n] w) << [] << (int32 y, float32[n] x):
            y = 0;
            for (i in n) w(i) = x(i);
        """)
    y, z, _ = kernel(np.array(100, np.int32), np.ones(70000, np.float32), device=device)
    assert (y, z) == (0, 100)


def test_large_locals_take_memory_for_workers_and_not_for_items(run_python):
    run_python(
        """
        import numpy as np, ndkernel
        kernel = ndkernel.nd_kernel('''
            (float32[b] y) << [s in b] << (float32[n] x):
                auto t = x + s;
                y(s) = t(s % n) + t(n - 1);
            ''')
        x = np.float32(np.arange(20000))
        assert (kernel(x, b=20000) == 3 * x + 19999).all()
        assert int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 1 << 20
        """,
        NDK_NUM_THREADS=2,
    )


@pytest.mark.parametrize("device", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_branch_that_the_sizes_rule_out_takes_no_memory(device):
    kernel = ndkernel.nd_kernel("""
        (float32 y) << [] << (int64 n):
            if (n < 1000) {
                float32[n,n] t = 1;
                y = sum(t);
            }
        """)
    assert [np.array(kernel(n, device=device)) for n in (2**22, 9)] == [0, 81]


@pytest.mark.gpu
def test_a_wait_forbids_capture_only_in_a_kernel_with_nests():
    torch = pytest.importorskip("torch")
    start = "(float32[n] y = 0) << [] << (float32[n] x): if (x(0) > 0) "
    plain = ndkernel.nd_kernel(start + "for (i in n) y(i) = x(i);")
    nested = ndkernel.nd_kernel(start + "y = x;")
    x, y, graph = torch.ones(5000).cuda(), torch.ones(5000).cuda(), torch.cuda.CUDAGraph()
    assert plain(x, out=y).sum() == nested(x).sum() == 5000
    with torch.cuda.graph(graph):
        plain(x, out=y)
        with pytest.raises(ndkernel.DeviceError, match="cannot be captured"):
            nested(x, out=y)
    for value in -1, 2:
        x.fill_(value)
        graph.replay()
        assert y.sum() == 5000 * max(value, 0)
