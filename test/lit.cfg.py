"""Configures lit for the folders that hold its tests. docs/testing.md lists what they can use."""

import os
import shutil
import site
from pathlib import Path

TESTS = Path(__file__).resolve().parent
site.addsitedir(str(TESTS / "support"))

import machine  # noqa: E402
from each_device import EachDevice  # noqa: E402

config = globals()["config"]
config.name = "ndkernel"
config.test_format = EachDevice(machine.devices())
config.suffixes = [".ndk", ".test"]
config.excludes = ["Inputs", "fuzz", "python", "support", "unit", "workloads"]
config.test_source_root = str(TESTS)
config.test_exec_root = str(machine.BUILD / "lit")

config.environment.update(machine.environment())
config.environment.update({k: v for k, v in os.environ.items() if k.startswith("CUDA_")})

config.substitutions.append(("%workloads", str(TESTS / "workloads")))
config.substitutions.append(("%build", str(machine.BUILD)))
config.substitutions.append(("%python", machine.PYTHON))

if machine.can_build():
    config.available_features.add("builds")
if machine.has_gpu():
    config.available_features.add("gpu")
if shutil.which("ptxas", path=config.environment["PATH"]):
    config.available_features.add("ptxas")
