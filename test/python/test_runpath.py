"""No binary looks for its libraries in the current folder."""

import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[2] / "build"
pytestmark = pytest.mark.skipif(
    not (BUILD / "cmake_install.cmake").exists(), reason="needs the build tree"
)


def search_paths(*folders):
    """The entries of the RUNPATH or RPATH of each ELF file, by the file's name."""
    found = {}
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            if file.read(4) != b"\x7fELF":
                continue
        section = subprocess.check_output(["readelf", "--dynamic", path], text=True)
        lists = re.findall(r"\((?:RUNPATH|RPATH)\).*?\[(.*)\]", section)
        found[path.name] = [entry for each in lists for entry in each.split(":")]
    return found


@pytest.mark.parametrize("tree", ["built", "Unspecified", "python"])
def test_every_entry_is_absolute_or_starts_at_the_binary(tree, tmp_path):
    """The last two are CMake's components: an installed copy, and what the wheel holds."""
    if tree == "built":
        found = search_paths(BUILD / "bin", BUILD / "lib", BUILD / "python")
    else:
        install = ["cmake", "--install", BUILD, "--component", tree, "--prefix", tmp_path]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        found = search_paths(tmp_path)
    assert found["ndkc"] and found["libndk_compiler.so.0"]
    entries = [(name, entry) for name in found for entry in found[name]]
    assert [pair for pair in entries if not re.match(r"/|\$ORIGIN(/|$)", pair[1])] == []


def test_stray_libraries_in_the_current_folder_are_ignored(tmp_path, monkeypatch, run_python):
    ndkc = BUILD / "bin/ndkc"
    needed = re.findall(r"(\S+) => /", subprocess.check_output(["ldd", ndkc], text=True))
    assert any(name.startswith("libsleef") for name in needed)
    for name in needed:
        (tmp_path / name).write_text("not a library")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    assert subprocess.run([ndkc, "--version"], capture_output=True).returncode == 0
    run_python("import ndkernel")
