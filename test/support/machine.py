"""What this machine offers the tests, and the environment that they run in."""

import functools
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
PYTHON = sys.executable


@functools.cache
def has_gpu():
    """Asks the driver's own tool, so that a fault of ours cannot turn failures into skips."""
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False)
    except OSError:
        return False
    return listing.stdout.startswith(b"GPU") and os.environ.get("CUDA_VISIBLE_DEVICES") != ""


def can_build():
    """False for a packed build, which has no headers, compilers or CMake package."""
    return (BUILD / "CMakeCache.txt").exists()


def devices():
    """The devices that a kernel is tested on."""
    if chosen := os.environ.get("NDK_TEST_DEVICES"):
        return chosen.split(",")
    return ["interp", "cpu", "cuda-sim"] + (["cuda"] if has_gpu() else [])


def environment():
    """Finds this build's programs first, verifies the IR, and turns the disk cache off."""
    wheels = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/bin"
    path = [BUILD / "bin", Path(PYTHON).parent, "/usr/lib/llvm-22/bin", os.environ["PATH"], wheels]
    inherited = ("LD_LIBRARY_PATH", "PYTHONPATH")
    return {
        **{name: os.environ[name] for name in inherited if name in os.environ},
        "PATH": os.pathsep.join(map(str, path)),
        "NDK_VERIFY": "1",
        "NDK_CACHE_DIR": "",
    }
