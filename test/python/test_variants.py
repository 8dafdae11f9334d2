"""Calls whose sizes differ a little share their variants, and take time in step with their data."""

from pathlib import Path

import numpy as np
import pytest

from ndkernel import nd_kernel

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
compiled = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


@pytest.fixture
def count_variants(monkeypatch, tmp_path, device):
    """Calls a kernel on ones of each list of shapes, and counts what the disk cache gains."""
    monkeypatch.setenv("NDK_CACHE_DIR", str(tmp_path))

    def entries():
        return sum(path.is_file() for path in tmp_path.rglob("*"))

    def count(source, calls, reference):
        kernel = nd_kernel(source)
        before = entries()
        for shapes in calls:
            inputs = [np.ones(shape, np.float32) for shape in shapes]
            np.testing.assert_allclose(kernel(*inputs, device=device), reference(*inputs), 1e-4)
        return entries() - before

    return count


@compiled
@pytest.mark.parametrize(
    "source",
    [
        "(float32[a,b,c,d] y) << [a,b,c,d] << (float32[a,b,c,d] x):"
        " y(i0,i1,i2,i3) = 2 * x(i0,i1,i2,i3);",
        "(float32[...] y) << [...] << (float32[...] x): y(...) = 2 * x(...);",
    ],
)
def test_an_elementwise_kernel_ignores_its_small_dims(source, count_variants):
    shapes = np.random.default_rng(0).integers(12, 33, (100, 1, 4))
    assert 0 < count_variants(source, shapes, lambda x: 2 * x) <= 10


@compiled
@pytest.mark.parametrize("columns", [10, 1000, 4096, 50_257])
def test_a_softmax_ignores_its_batch_size(columns, count_variants):
    calls = [[(rows, columns)] for rows in range(1, 33)]
    source = (WORKLOADS / "softmax.ndk").read_text()
    assert 0 < count_variants(source, calls, lambda x: x / columns) <= 6


@compiled
def test_small_products_share_a_few_variants(count_variants):
    sizes = np.random.default_rng(0).integers(8, 33, (400, 3))
    calls = [[(n, p), (p, m)] for n, m, p in sizes]
    assert 0 < count_variants((WORKLOADS / "matmul.ndk").read_text(), calls, np.matmul) <= 10


ORDERED = {
    "running mean": "for (k in n) c += (x(k) - c) / (k + 1);",
    "first maximum": "int64 at = 0; for (k in n) if (x(k) > x(at)) at = k; c = x(at);",
    "while": "int64 k = 0; while (x(k) < 7) k++; c = k;",
}


@pytest.mark.parametrize("loop", ORDERED)
def test_chunks_do_not_repeat_an_ordered_loop_before_them(loop, device, records):
    kernel = nd_kernel(
        "(float32[n] y) << [row in 1] << (float32[n] x @nearest):"
        f" float32 c = 0; {ORDERED[loop]} for (k in n) y(k) = x(k) - c;"
    )
    x = np.full(1 << (20 if device == "cuda" else 18), 2, np.float32)
    x[-3] = 7
    centre = {"running mean": 2, "first maximum": 7, "while": len(x) - 3}[loop]
    np.testing.assert_allclose(kernel(x, device=device), x - centre, atol=1e-3)
    if device == "cpu" or (
        device != "interp" and loop != "while"
    ):  # A GPU splits no loop after it.
        assert "RunsBeforeSplit" in kernel.explain(x, device=device)
