"""Each limit of the language is refused by name, within 10 s of CPU time and 4 GB."""

import io
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

import ndkernel

NDKC = Path(__file__).resolve().parents[2] / "build/bin/ndkc"
HEAD = "kernel k(int32 y) << [] << (int32[n] x, int32 s): "


def each(count, pattern):
    return "".join(pattern.format(k=k, j=k - 1) for k in range(1, count + 1))


def doubling(first, later="return f{j}(f{j}(a));", kernels=HEAD + "y = f60(s);"):
    funcs = each(60, "func int32 f{k}(int32 a) {{ " + later + " }}\n")
    return f"func int32 f0(int32 a) {{ {first} }}\n{funcs}{kernels}"


NODES = "1,000,000"
SOURCES = {
    "size": (lambda: HEAD + "y += 1;" * 600_000, "4 MiB"),
    "brackets": (lambda: HEAD + "y = " + "(" * 4_000_000, "256"),
    "blocks": (lambda: HEAD + "if (s) {" * 500_000, "256"),
    "depth": (lambda: HEAD + "y = " + "s+" * 2_000_000 + "s;", "4096"),
    "dims": (lambda: f"(int32[{'1,' * 200_000}] y) << [] << ():", "16"),
    "axes": (lambda: f"(int32 y) << [{each(100_000, 'a{k} in 1,')}] << ():", "16"),
    "parameters": (lambda: f"(int32 y) << [] << ({each(100_000, 'int8[n{k}] a{k},')}):", "64"),
    "doubling": (lambda: doubling("return a * a + 1;"), NODES),
    "doubling-loops": (lambda: doubling("while (a & 1) a /= 3; return a;"), NODES),
    "doubling-unused": (lambda: doubling("return 0;", "f{j}(a); f{j}(a); return 0;"), NODES),
    "doubling-in-many-kernels": (
        lambda: doubling(
            "return a;", kernels=each(2000, "kernel k{k}(int32 y) << [] << (): y = f60(1);")
        ),
        NODES,
    ),
    "doubling-in-many-instances": (
        lambda: doubling(
            "return a;",
            kernels=each(
                100, "kernel k{k}<T,U>(T y) << [] << (U u, int32 s) @static(s): y = f60(s);"
            ),
        ),
        NODES,
    ),
}


def limited(*words, folder):
    def set_limits():
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))

    options = {"cwd": folder, "preexec_fn": set_limits}
    return subprocess.run([NDKC, *words], capture_output=True, text=True, **options)


def refusal(*words, folder):
    done = limited(*words, folder=folder)
    assert done.returncode == 1, done.stderr[:2000]
    return done.stderr


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_past_a_limit(name, tmp_path):
    source, limit = SOURCES[name]
    (tmp_path / "k.ndk").write_text(source())
    message = refusal("check", "k.ndk", folder=tmp_path)
    assert f"limit of {limit}" in message and "[limit]" in message


HARD_INDICES = {
    "a-stride-and-a-modulus": "for (i in 1:n*m:7919) for (j in m) h(i % 65536, j) = 1;",
    "long-constants": "for (i in 1:1844674407370:551615) for (j in m) h(i % 4294967296, j) = 1;",
    "an-index-and-its-quotient": "for (i in n*m) for (j in m) h(i/1048576*6000 + 7*i, j) = 1;",
    "a-quotient-of-a-sum": "for [i in n*m, j in n] h((j % 65536 + j + i) / 1000, j) += 1;",
}


@pytest.mark.parametrize("name", HARD_INDICES)
def test_the_search_for_a_proof_ends(name, tmp_path):
    (tmp_path / "k.ndk").write_text("(float32[n,m] h) << [] << (): " + HARD_INDICES[name])
    done = limited("check", "k.ndk", folder=tmp_path)
    assert done.returncode == 0, done.stderr


def test_an_index_that_is_too_hard_to_prove_is_checked_in_the_kernel(device):
    kernel = ndkernel.nd_kernel(
        "(int32[n] h = 0) << [] << (int64 m): for (i in 1:m:997) h(i % 65536) += 1;"
    )
    expected = np.bincount(np.arange(1, 500_000, 997) % 65536)
    assert kernel(500_000, n=len(expected), device=device).tolist() == expected.tolist()
    with pytest.raises(IndexError):
        kernel(500_000, n=len(expected) - 1, device=device)


def test_a_long_tile_beside_a_stride_is_checked_before_the_launch(device):
    kernel = ndkernel.nd_kernel("""
        (float32[n] y) << [b in (n + 1023) / 1024] << (float32[m] x) @unchecked:
            for (k in 1024) if (b*1024 + k < n) y(b*1024 + k) = x(3 * (b*1024 + k));""")
    x = np.arange(4, dtype=np.float32)
    assert kernel(x, n=2, device=device).tolist() == [0, 3]
    with pytest.raises(IndexError, match="index 6"):
        kernel(x, n=3, device=device)


def test_a_source_without_an_end(tmp_path):
    assert "limit of 4 MiB" in refusal("check", "/dev/zero", folder=tmp_path)


@pytest.mark.parametrize("container", ["npy", "stored", "deflated"])
@pytest.mark.parametrize(
    ("shape", "reason"), [((2**40,), "cut short"), ((2**32, 2**32), "impossible shape")]
)
def test_an_array_whose_header_claims_more_than_it_holds(shape, reason, container, tmp_path):
    file = io.BytesIO()
    header = {"descr": "<i4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    data = file.getvalue() + bytes(1000)
    name = "x.npy" if container == "npy" else "x.npz"
    if container == "npy":
        (tmp_path / name).write_bytes(data)
    else:
        method = zipfile.ZIP_STORED if container == "stored" else zipfile.ZIP_DEFLATED
        with zipfile.ZipFile(tmp_path / name, "w", method) as archive:
            archive.writestr("x.npy", data)
            archive.getinfo("x.npy").file_size = 2**50  # The directory tells the same lie.
    (tmp_path / "k.ndk").write_text(HEAD + "y = s;")
    message = refusal("run", "k.ndk", f"x={name}", "s=1", "--device=interp", folder=tmp_path)
    assert f"argument `x` ({name})" in message and reason in message


def test_a_kernel_that_is_too_large_to_optimise_is_still_right(device):
    loops = each(160, "for (t in 0:n) v = v / 2 + x(t); a({k} % 4) += sin(v + i);")
    kernel = ndkernel.nd_kernel(f"""(float64[5] y) << [i in 5] << (float64[n] x):
        float64 v = 0; float64[4] a; {loops} y(i) = a(int32(x(0)) & 3);""")
    np.testing.assert_allclose(kernel(np.ones(100), device=device), 40 * np.sin(2 + np.arange(5)))
