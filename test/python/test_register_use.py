"""The code that the benchmark's kernels get for the benchmark's sizes fits in registers."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SQUARE = "n=8192 m=8192"
SIZES = {
    "blur_columns": f"{SQUARE} k=17",
    "broadcast_add": "a=4096 b=4096 c=3",
    "column_sum": "n=16384 m=8192",
    "laplace3d": "p=512 q=512 r=512",
    "matmul": "n=4096 m=4096 p=4096",
    "potential": "n=65536",
    "propagate": "n=32768 k=3276",
    "softmax": "n=16384 m=4096",
    **dict.fromkeys(["blur_rows", "mesh_grid", "outer_product", "transpose"], SQUARE),
}


def find_ptxas():
    wheels = ROOT.glob("build/venv/lib/python3*/site-packages/nvidia/*/bin")
    folders = [os.environ["PATH"], "/usr/local/cuda/bin", *map(str, wheels)]
    return shutil.which("ptxas", path=os.pathsep.join(folders))


@pytest.mark.skipif(find_ptxas() is None, reason="no ptxas")
@pytest.mark.parametrize("source", sorted(ROOT.glob("test/workloads/*.ndk")), ids=lambda p: p.stem)
def test_no_variant_spills(source, tmp_path):
    ptx = tmp_path / "kernel.ptx"
    sizes = [f"-D{size}" for size in SIZES.get(source.stem, "").split()]
    emit = ["--target", "cuda", "--emit", "ptx", "-o", ptx]
    subprocess.run([ROOT / "build/bin/ndkc", "compile", source, *emit, *sizes], check=True)
    assemble = [find_ptxas(), "-v", "-arch=sm_90", ptx, "-o", tmp_path / "kernel.cubin"]
    report = subprocess.run(assemble, check=True, capture_output=True, text=True).stderr
    memory = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", report)
    assert set(memory) == {"0"}, report
