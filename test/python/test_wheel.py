"""What the wheel holds, installed from the existing build, works away from the checkout."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NOTICES = {
    "Apache-2.0",
    "cli11",
    "dlpack",
    "fmt",
    "isl",
    "libdevice",
    "llvm",
    "nanobind",
    "pegtl",
    "robin-map",
    "sleef",
    "zstd",
}
pytestmark = pytest.mark.skipif(
    not (ROOT / "build/cmake_install.cmake").exists(), reason="needs the build tree"
)


def test_the_installed_package_brings_ndkc_libdevice_and_notices(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    (component,) = project["tool"]["scikit-build"]["install"]["components"]
    install = ["cmake", "--install", ROOT / "build", "--component", component, "--prefix", tmp_path]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    (tmp_path / "one.ndk").write_text("(float32 y) << [] << (float32 x): y = exp(x);")
    module, function = project["project"]["scripts"]["ndkc"].split(":")
    script = f"""if True:
        import ndkernel, {module}
        assert ndkernel.load("one.ndk").one(0) == 1
        print(open("/proc/self/maps").read(), flush=True)
        {module}.{function}()"""
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    command = [sys.executable, "-c", script, "run", "one.ndk", "x=0", "--device", "cpu"]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert "y = 1." in output
    assert f"{tmp_path}/ndkernel/lib/libndk_compiler.so" in output
    nowhere = {**environment, "CUDA_HOME": "/nonexistent"}
    subprocess.run([*command[:3], "compile", "one.ndk"], cwd=tmp_path, env=nowhere, check=True)
    assert (tmp_path / "ndkernel/lib/ndkernel/libdevice.10.bc").exists()
    assert {path.stem for path in (tmp_path / "ndkernel/third-party").iterdir()} == NOTICES
    assert project["project"]["dependencies"] == ["numpy>=1.26"]
    assert (tmp_path / "ndkernel/py.typed").exists()


def test_nothing_needs_more_than_manylinux_2_34_has():
    files = ["bin/ndkc", "lib/libndk_compiler.so", "lib/libndk_runtime_shared.so", "python/*/*.so"]
    paths = [path for pattern in files for path in (ROOT / "build").glob(pattern)]
    symbols = subprocess.check_output(["objdump", "-T", *paths], text=True)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols))) <= 34
    assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", symbols))) <= 29
