"""Settings and fixtures of every Python test."""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]

os.environ["NDK_VERIFY"] = "1"
os.environ["NDK_CACHE_DIR"] = tempfile.mkdtemp(prefix="ndk-test-cache-")
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
atexit.register(shutil.rmtree, os.environ["NDK_CACHE_DIR"], ignore_errors=True)
sys.path.append(str(ROOT / "build" / "python"))

import ndkernel  # noqa: E402


@functools.cache
def has_gpu():
    try:
        ndkernel.to_device([0])
    except ndkernel.DeviceError:
        # A GPU that is there but fails must fail the tests, not skip them.
        if os.path.exists("/dev/nvidiactl") and os.environ.get("CUDA_VISIBLE_DEVICES") != "":
            raise
        return False
    return True


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU, and is skipped without one")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("no GPU")


@pytest.fixture(autouse=True)
def repeatable_inputs(request):
    """Restarts a module's generators, so that a test's inputs do not depend on what ran before."""
    for value in vars(request.module).values():
        if isinstance(value, np.random.Generator):
            value.bit_generator.state = np.random.default_rng(1).bit_generator.state


@pytest.fixture(params=["interp", "cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Each name that `device=` takes. `-m gpu` selects the tests that use a GPU."""
    return request.param


@pytest.fixture(scope="session")
def workload():
    """Gives a kernel of test/workloads by name, loaded once."""
    return functools.cache(lambda name: ndkernel.load(ROOT / f"test/workloads/{name}.ndk")[name])


@pytest.fixture
def records(monkeypatch):
    """Makes `explain` give records in place of sentences, for the kernels that the test loads."""
    monkeypatch.setenv("NDK_TUNE", "records=1")


@pytest.fixture
def run_python():
    """Runs a script in a new interpreter that must succeed. Keywords set its environment."""

    def run(script, **variables):
        path = [str(Path(ndkernel.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, path))}
        environment.update({name: str(value) for name, value in variables.items()})
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def run_checks(request, run_python):
    """Runs each `check_` function of the test's module, with each instruction set that there is."""
    flags = Path("/proc/cpuinfo").read_text().split()
    if {"baseline": "sse2", "avx2": "avx2", "avx512": "avx512vl"}[request.param] not in flags:
        pytest.skip(f"no {request.param}")
    script = f"""
        import runpy
        for name, check in runpy.run_path({str(request.path)!r}).items():
            if name.startswith("check_"):
                check()
        """
    variables = {"NDK_INSTRUCTION_SET": request.param, "NDK_TUNE": "records=1"}
    return lambda: run_python(script, NDK_NUM_THREADS=2, **variables)


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def jax_device(request):
    jax = pytest.importorskip("jax")
    try:
        return jax.devices(request.param)[0]
    except RuntimeError:
        pytest.skip("this JAX has no GPU support")
