"""What the wheel holds, installed from the existing build, works away from the checkout."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.skipif(
    not (ROOT / "build/cmake_install.cmake").exists(), reason="needs the build tree"
)


def test_the_installed_package_brings_ndkc_and_every_library(tmp_path):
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
    loaded = {Path(line.split()[-1]) for line in output.splitlines() if ".so" in line}
    bundled = {path.name.split(".so")[0] for path in (tmp_path / "ndkernel/lib").iterdir()}
    assert "libndk_compiler" in bundled
    for path in loaded:
        if path.name.split(".so")[0] in bundled:
            assert path.is_relative_to(tmp_path)
    assert (tmp_path / "ndkernel/py.typed").exists()
