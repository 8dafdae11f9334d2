"""Sources of several files."""

import pickle
import subprocess
from pathlib import Path

import pytest

import ndkernel
from ndkernel import BoundsError, CompileError, load, nd_kernel

NDKC = Path(__file__).resolve().parents[2] / "build/bin/ndkc"
TWICE = "func int32 twice(int32 x) { return 2 * x; }\n"
USER = "kernel user (int32 y) << [] << (): y = twice(4);\n"
VERSION_2_PICKLE = (
    b"cndkernel\n_restore\np0\n(I2\nVmain.ndk\np1\nc_codecs\nencode\np2\n(Vimpo"
    b'rt "lib.ndk";\\u000akernel user (int32 y) << [] << (): y = twice('
    b"4);\\u000a\np3\nVlatin1\np4\ntp5\nRp6\n(tVuser\np7\n(dp8\n((g2\n(Vlib.ndk\np"
    b"9\ng4\ntp10\nRp11\ng2\n(V/tmp/k/lib.ndk\np12\ng4\ntp13\nRp14\ng2\n(Vfunc in"
    b"t32 twice(int32 x) { return 2 * x; }\\u000a\np15\ng4\ntp16\nRp17\ntp18"
    b"\ntp19\ntp20\nRp21\n."
)
VERSION_2_OPERATOR = (
    "(2, 'main.ndk', b'import \"lib.ndk\";\\nkernel user (int32 y) << []"
    " << (): y = twice(4);\\n', (), ('user',), {}, ((b'lib.ndk', b'/tm"
    "p/k/lib.ndk', b'func int32 twice(int32 x) { return 2 * x; }\\n'),"
    "))"
)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Writes files into the current folder. In a name, `__` stands for `/`."""
    monkeypatch.chdir(tmp_path)

    def write(**texts):
        for name, text in texts.items():
            path = tmp_path / f"{name.replace('__', '/')}.ndk"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


def test_paths_start_from_the_importer_and_a_file_counts_once(files, device):
    files(
        lib__twice=TWICE + "constant int32 size = 3;",
        lib__fill='import "twice.ndk"; kernel fill (int32[size] y) << [i in size] << (): '
        "y(i) = twice(i);",
        app__main="kernel main (int32[size] y) << [] << (): y = fill() + twice(5);\n"
        'import "../lib/fill.ndk"; import "../lib/./twice.ndk";',
    )
    loaded = load("app/main.ndk")
    assert list(loaded) == ["main"]
    assert loaded.main(device=device).tolist() == [10, 12, 14]


def test_a_file_as_editors_save_it_can_be_imported(files):
    files(lib=b"\xef\xbb\xbf" + TWICE.encode().replace(b"\n", b"\r\n") + b"// no line end")
    assert nd_kernel('import "lib.ndk";' + USER)() == 8


def test_an_imported_file_does_not_see_its_importer(files):
    files(lib="kernel total (float32 y = 0) << [i in n] << (float32[n] x): y += abs(x(i));")
    kernel = nd_kernel("""import "lib.ndk";
        constant int32 n = 7;
        func float32 abs(float32 x) { return 100; }
        (float32 y) << [] << (float32[m] x): y = total(x) + abs(n);""")
    assert kernel([1, -2]) == 103
    files(lib="func int32 four() { return twice(2); }")
    with pytest.raises(CompileError, match=r"lib.ndk:1:28: .* in a file that this one does not"):
        nd_kernel('import "lib.ndk";' + TWICE + USER)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({}, r"main.ndk:2:8: error: cannot import lib.ndk: No such file"),
        ({"lib.ndk__inner": ""}, r"main.ndk:2:8: error: cannot import lib.ndk: it is not a plain"),
        ({"lib": '\n\nimport "gone.ndk";'}, r"lib.ndk:3:8: error: cannot import gone.ndk"),
        ({"lib": 'import "lib.ndk";'}, r"lib.ndk:1:8: .* circle: lib.ndk imports lib.ndk"),
        ({"lib": 'import "main.ndk";'}, r"circle: lib.ndk imports main.ndk imports lib.ndk"),
        ({"lib": TWICE.encode("utf-16")}, r"lib.ndk:1:1: error: the file is encoded as UTF-16"),
        ({"lib": "\n/* open"}, r"lib.ndk:2:1: error: this comment never ends"),
        ({"lib": "\nfunc int32 twice(int32 x) {"}, r"lib.ndk:2:28: error: expected `}`"),
        ({"lib": TWICE + USER}, r"main.ndk:3:8: error: `user` is already defined in lib.ndk"),
        ({"lib": "//" + "x" * 2**22}, r"main.ndk:2:8: error: .* past the limit of 4 MiB"),
    ],
)
def test_a_fault_is_shown_in_its_own_file(texts, message, files):
    files(main='\nimport "lib.ndk";\n' + USER, **texts)
    with pytest.raises(CompileError, match=message):
        load("main.ndk")


def test_a_failed_check_and_explain_name_the_imported_file(files, device):
    files(lib="\nfunc int32 at(int32[n] x, int32 k) {\n  return x(k);\n}")
    kernel = nd_kernel('import "lib.ndk"; (int32 y) << [] << (int32[n] x): y = at(x, x(0));')
    assert "line 3 of lib.ndk: return x(k);" in kernel.explain()
    with pytest.raises(BoundsError, match=r"lib.ndk:3:10: error: index 5 .*\n  return x\(k\);"):
        kernel([5], device=device)


def test_a_change_is_never_served_from_a_cache(files, device):
    for factor in (2, 3, 2):
        files(lib=TWICE.replace("2 * x", f"{factor} * x"), main='import "lib.ndk";' + USER)
        kernel = load("main.ndk").user
        assert kernel(device=device) == 4 * factor
        assert pickle.loads(pickle.dumps(kernel))(device=device) == 4 * factor


def test_a_pickle_holds_the_imports(files, tmp_path, run_python):
    files(lib=TWICE, main='import "lib.ndk";' + USER)
    stored = pickle.dumps(load("main.ndk"))
    (tmp_path / "lib.ndk").unlink()
    run_python(f"import pickle; assert pickle.loads({stored!r}).user() == 8")


def test_version_2_of_the_stored_formats_loads():
    assert pickle.loads(VERSION_2_PICKLE)() == 8
    assert ndkernel._kernel._identified(VERSION_2_OPERATOR)() == 8


def test_make_follows_the_depfile(files, tmp_path):
    files(**{"my lib": TWICE}, main='import "my lib.ndk";' + USER)
    subprocess.run([NDKC, "compile", "main.ndk", "--depfile", "main.d"], check=True)
    rules = (tmp_path / "main.d").read_text().replace(str(tmp_path), "")
    assert rules == "/main.o: /main.ndk /my\\ lib.ndk\n/my\\ lib.ndk:\n"


def test_an_importers_local_does_not_hide_a_type_from_what_it_imports(files):
    files(
        lib="func float32 rounded(float32 a) { return half(a); }",
        main='import "lib.ndk"; (float y) << [] << (): auto half = 0.5; y = rounded(2049) * half;',
    )
    assert load("main.ndk").main() == 1024


def test_a_file_of_funcs_alone_is_for_importing_and_not_for_loading(files):
    files(lib=TWICE)
    with pytest.raises(CompileError, match="lib.ndk: error: the file holds no kernel"):
        load("lib.ndk")
    with pytest.raises(CompileError, match="no-kernel"):
        nd_kernel(TWICE)
