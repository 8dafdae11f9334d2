"""ndkc's files and printing, against NumPy's own."""

import io
import json
import os
import pty
import re
import subprocess
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
NDKC = ROOT / "build/bin/ndkc"
COPY = "<T>(T[...] y) << [...] << (T[...] x): y(...) = x(...);"
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("copy.ndk").write_text(COPY)


def ndkc(*words, status=0, under=(), **options):
    done = subprocess.run([*under, NDKC, *words], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def copy(*words, **options):
    return ndkc("run", "copy.ndk", "--device", "interp", *words, **options)


def copied(value):
    copy(f"x={value}", "-o", "out.npz")
    return np.load("out.npz")["y"]


def sample(dtype, shape, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=shape) * 40
    if np.dtype(dtype).kind == "c":
        values = values + 1j * random.normal(size=shape)
    if np.dtype(dtype).kind in "ub":
        values = np.floor(np.abs(values) / (30 if dtype == "?" else 1))
    return np.asarray(values).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("order", "endian"), [("C", "<"), ("F", ">")])
def test_every_type_and_layout_is_read_and_written(dtype, order, endian):
    x = sample(dtype, (2, 3, 4))
    np.save("x.npy", x.astype(x.dtype.newbyteorder(endian), order=order))
    np.testing.assert_array_equal(copied("x.npy"), x, strict=True)


def test_bfloat16_is_saved_as_ml_dtypes_saves_it():
    x = np.array([1.5, -3, 0.1], ml_dtypes.bfloat16)
    np.save("x.npy", x)
    assert copied("x.npy").tobytes() == x.tobytes()
    assert copy("x=x.npy").stdout == "y = [ 1.5 -3.   0.1]\n"


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 16])
def test_edge_shapes_survive(shape):
    np.save("x.npy", sample("f4", shape))
    np.testing.assert_array_equal(copied("x.npy"), sample("f4", shape), strict=True)


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_npy_versions_are_read(version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, np.arange(3), version)
    assert copied("x.npy").tolist() == [0, 1, 2]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archive_members_are_found_by_name(save):
    save("in:put.npz", np.zeros(2), x=np.ones(3), höhe=np.arange(100_000))
    np.testing.assert_array_equal(copied("in:put.npz:höhe"), np.arange(100_000))
    assert copied("in:put.npz:arr_0").tolist() == [0, 0]
    assert copied("in:put.npz").tolist() == [1, 1, 1]
    assert "no member `z`; it holds x, höhe, arr_0" in copy("x=in:put.npz:z", status=1).stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_the_fields_of_archives_past_4_gib_are_read(save, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    save("in.npz", first=np.zeros(9), x=np.arange(5))
    assert b"PK\6\6" in Path("in.npz").read_bytes()
    assert copied("in.npz:x").tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("name", ["out", "out.NPZ", "out.zip", "out.0", "out.tmp", "a.csv/out"])
def test_a_name_that_claims_no_other_format_gets_an_archive(name):
    os.mkdir("a.csv")
    copy("x=[1,2]", "-o", name)
    assert np.load(name)["y"].tolist() == [1, 2]


def test_an_archive_can_go_down_a_pipe():
    command = [NDKC, "run", "copy.ndk", "x=[1,2]", "--device=interp", "-o", "/dev/stdout"]
    assert np.load(io.BytesIO(subprocess.check_output(command)))["y"].tolist() == [1, 2]


@pytest.mark.parametrize("name", ["out.h5", "out.JSON", "out.npy.gz", ".csv"])
def test_a_name_of_another_format_is_refused_before_the_kernel_runs(name):
    Path("loud.ndk").write_text('(int32 y) << [] << (): printf("ran"); y = 1;')
    done = ndkc("run", "loud.ndk", "--device=interp", "-o", name, status=2)
    assert f"-o writes .npz and .npy files, not .{name.split('.')[-1].lower()};" in done.stderr
    assert done.stdout == "" and not os.path.exists(name)


@pytest.mark.parametrize(
    ("name", "module", "read"),
    [
        ('my "own".csv', "numpy", lambda np, name: np.loadtxt(name, delimiter=",")),
        ("y.tsv", "numpy", lambda np, name: np.loadtxt(name, delimiter="\t")),
        ("y.txt", "numpy", lambda np, name: np.loadtxt(name)),
        ("y.raw", "numpy", lambda np, name: np.fromfile(name).reshape(2, 2)),
        ("y.mat", "scipy.io", lambda io, name: io.loadmat(name)["y"]),
        ("y.pt", "torch", lambda torch, name: torch.load(name)["y"]),
        ("y.png", "matplotlib.image", lambda image, name: image.imread(name)[..., 0] > 0.5),
    ],
)
def test_the_suggested_conversion_works(name, module, read):
    reader = pytest.importorskip(module)
    message = copy("x=[[0.,1],[1,1]]", "-o", name, status=2).stderr
    archive, line = re.search("use -o (.*), and convert that in Python:\n  (.*)", message).groups()
    copy("x=[[0.,1],[1,1]]", "-o", archive)
    exec(line, {})
    assert read(reader, name).tolist() == [[0, 1], [1, 1]]


@pytest.mark.parametrize(
    ("name", "module", "write"),
    [
        (
            'my "own".CSV',
            "numpy",
            lambda np, name, a: Path(name).write_text("\ufeff0,1\r\n2,3\r\n"),
        ),
        ("x.tsv", "numpy", lambda np, name, a: np.savetxt(name, a, delimiter="\t")),
        ("x.txt", "numpy", lambda np, name, a: np.savetxt(name, a)),
        ("x.mat", "scipy.io", lambda io, name, a: io.savemat(name, {"x": a})),
        ("x.pt", "torch", lambda torch, name, a: torch.save(torch.tensor(a), name)),
        ("x.pth", "torch", lambda torch, name, a: torch.save({"x": torch.tensor(a)}, name)),
        ("x.png", "PIL.Image", lambda image, name, a: image.fromarray(a).save(name)),
    ],
)
def test_another_kind_of_input_gets_a_conversion_that_works(name, module, write):
    write(pytest.importorskip(module), name, np.uint8([[0, 1], [2, 3]]))
    line = re.search("convert it in Python:\n  (.*)", copy(f"x={name}", status=1).stderr)[1]
    exec(line, {})
    assert copied(Path(name).with_suffix(".npy")).tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize("target", ["float32", "int8", "complex64", "float16"])
def test_cast_converts_a_file_and_the_error_without_it_says_so(target):
    np.save("x.npy", np.array([[1.0, -2], [3, 100]], order="F"))
    error = copy("x=x.npy", f"T={target}", status=1).stderr
    assert f"`x` (x.npy): it must be {target}, but is float64; --cast converts it" in error
    copy("x=x.npy", f"T={target}", "--cast", "-o", "y.npy")
    assert (np.load("y.npy").dtype, np.load("y.npy").tolist()) == (target, [[1, -2], [3, 100]])


@pytest.mark.parametrize(
    ("value", "target"),
    [
        (0.5, "int32"),
        (np.nan, "int64"),
        (-1, "uint64"),
        (2, "bool"),
        (1e300, "float32"),
        (1j, "float64"),
    ],
)
def test_cast_loses_nothing_but_precision(value, target):
    np.save("x.npy", [0, value])
    assert (
        f"which does not fit {target}" in copy("x=x.npy", f"T={target}", "--cast", status=1).stderr
    )


def test_a_passed_output_keeps_its_layout_and_its_file():
    np.save("y.npy", np.zeros((2, 3), np.int64, order="F"))
    copy("x=[[1,2,3],[4,5,6]]", "y=y.npy", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [[1, 2, 3], [4, 5, 6]]
    assert not np.load("y.npy").any()


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.array([{}]), "it holds Python objects"),
        (np.zeros(2, "f4,i4"), "it holds records"),
        (np.array(["a"]), "its element type, '<U1', is none that kernels have"),
        (np.zeros((1,) * 17), "it has 17 dims, and the limit is 16"),
    ],
)
def test_arrays_that_no_kernel_takes_are_named(array, reason):
    np.save("x.npy", array)
    assert f"argument `x` (x.npy): {reason}" in copy("x=x.npy", status=1).stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_never_gives_wrong_values(save):
    save("good.npz", x=np.arange(40))
    whole = Path("good.npz").read_bytes()
    expected = copy("x=good.npz:x").stdout
    for at in range(0, len(whole), 23):
        Path("bad.npz").write_bytes(whole[:at])
        assert "argument `x` (bad.npz:x): it " in copy("x=bad.npz:x", status=1).stderr
        Path("bad.npz").write_bytes(whole[:at] + bytes([whole[at] ^ 0x14]) + whole[at + 1 :])
        command = [NDKC, "run", "copy.ndk", "x=bad.npz:x", "--device", "interp"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert (done.returncode, done.stdout) in [(0, expected), (1, "")]


def test_a_failed_write_leaves_the_earlier_file():
    np.save("x.npy", np.arange(10_000))
    Path("out.npz").write_text("earlier")
    done = copy("x=x.npy", "-o", "out.npz", status=1, under=["prlimit", "--fsize=1000"])
    assert "cannot write out.npz: File too large" in done.stderr
    assert Path("out.npz").read_text() == "earlier"
    assert sorted(os.listdir()) == ["copy.ndk", "out.npz", "x.npy"]


PRINTED = [
    *(sample(dtype, (3, 21)) for dtype in TYPES),
    *(sample(dtype, ()) for dtype in ["?", "i1", "f2", "f4", "f8", "c8"]),
    *(np.array(value) for value in [1.0, -0.0, 1e16, 1e-5, 2j, np.nan, np.float32(2**25)]),
    sample("i4", (2000,)),
    sample("f4", (7, 3, 100)),
    sample("i2", (2, 2, 2, 2)),
    np.array([0.5, np.nan, -np.inf]),
    np.array([1e-300, 1.25, np.inf]),
    np.array([0.1, 1 / 3, 1234.5], np.float32),
    np.array([1e6, 2e6], np.float32),
    np.array([complex(np.nan, 1.25), complex(-0.0, -np.inf), 1e10]),
    np.zeros((0, 5)),
]


@pytest.mark.parametrize("x", PRINTED, ids=lambda x: f"{x.dtype}{list(x.shape)}")
def test_outputs_print_as_numpy_prints_them(x):
    np.save("x.npy", x)
    assert copy("x=x.npy").stdout == "y =" + ("\n" if "\n" in str(x) else " ") + f"{x!s}\n"


def test_processes_share_a_cold_cache():
    command = [NDKC, "run", "copy.ndk", "x=[1,2]", "--device", "cpu"]
    environment = {**os.environ, "NDK_CACHE_DIR": "cache"}
    runs = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(6)]
    assert [run.communicate()[0] for run in runs] == [b"y = [1 2]\n"] * 6
    assert {path.suffix for path in Path("cache").glob("*/*")} == {".ndkcache"}


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_diagnostics_are_coloured_on_a_terminal(no_color, coloured):
    Path("bad.ndk").write_text("(int32 y) << [] << (): y = z;")
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([NDKC, "check", "bad.ndk"], stderr=terminal, env=environment)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"error:" in shown
    assert (b"\x1b[" in shown) == coloured


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_bench_keeps_indices_in_range_and_counts_bytes(where):
    Path("csr.ndk").write_text("""
        (float32[r] y = 0) << [r] << (int32[r+1] at, int32[z] col, float32[z] a, float32[c] x):
            for (k in at(i0):at(i0+1)) y(i0) += a(k) * x(2 * col(k));
    """)
    done = ndkc("bench", "csr.ndk", "r=100", "z=1000", "c=20", "--device", where, "--json")
    report = json.loads(done.stdout)
    assert report["bytes"] == 4 * (100 + 101 + 1000 + 1000 + 20)
    rate = report["bytes"] / report["seconds"] / 1e9
    assert report["gb_per_second"] == pytest.approx(rate, rel=1e-3)
    assert report["share_of_copy_rate"] == pytest.approx(rate / report["copy_gb_per_second"], 1e-2)
