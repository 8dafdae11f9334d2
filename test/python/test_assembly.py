"""NVIDIA's assembler takes the code of every plan, for each generation of GPU."""

import re
import subprocess

import pytest
from test_register_use import ROOT, find_ptxas

pytestmark = pytest.mark.skipif(find_ptxas() is None, reason="no ptxas")
NDKC = ROOT / "build/bin/ndkc"
# Between them, these tests of passes and the workloads have every plan for a GPU.
PLANS = [
    "passes/balance-rows/long-rows-are-cut",
    "passes/block-solves/back-substitution",
    "passes/canonicalise-searches/argmax-becomes-a-maximum",
    "passes/check-vectors/large-locals-keep-a-loop-scalar",
    "passes/claim-products/a-stage-for-each-nest",
    "passes/contract-locals/chain",
    "passes/expand-updates/only-own-updates",
    "passes/fold-rows/odd-rows-are-folded",
    "passes/hoist-shared-loops/row-sum",
    "passes/keep-on-device/a-test-on-data-stays",
    "passes/lower-accumulations/bins-get-private-copies",
    "passes/lower-accumulations/copies-keep-their-axes",
    "passes/make-axes-loops/serial-axes-become-loops",
    "passes/make-tiles/a-pass-takes-several-steps",
    "passes/pair-sums/a-product-with-each-side",
    "passes/parallelise-loops/independent-loop",
    "passes/promote-updates/sum-in-variable",
    "passes/shadow-locals/nest",
    "passes/shadow-outputs/compared-bits-get-no-shadow",
    "passes/share-nests/a-serial-item-keeps-its-thread",
    "passes/share-nests/a-warp-runs-an-item",
    "passes/skew-loops/a-table-runs-by-diagonals",
    "passes/split-low-bits/neighbours-share-a-counter",
    "passes/sum-in-warps/carried-value",
    "passes/tile-products/attention-rescales-once-a-tile",
    "passes/tile-products/engines",
    "passes/tile-products/triangles -k tested",
    "passes/tile-products/zeros-hide-no-infinity -k scaled",
    "passes/unroll-steps/phases",
    "passes/widen-local-sums/long-sums-are-wide",
    "workloads/flop_rate",
    "workloads/outer_product",
    "workloads/transpose",
]


def assemble(ptx, architecture, folder):
    (folder / "k.ptx").write_bytes(ptx)
    command = [find_ptxas(), "-O0", f"-arch={architecture}", "k.ptx", "-o", "k.cubin"]
    subprocess.run(command, cwd=folder, check=True)


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_89", "sm_90", "sm_120"])
@pytest.mark.parametrize("source", PLANS)
def test_each_plan_assembles(source, architecture, tmp_path):
    name, *options = source.split()
    options += ["--emit", "ptx", "--arch", architecture]
    ptx = subprocess.check_output([NDKC, "compile", ROOT / f"test/{name}.ndk", *options])
    assemble(ptx, architecture, tmp_path)


def test_an_object_has_hoppers_own_plans_and_serves_every_other_gpu(tmp_path):
    source = ROOT / "test/passes/tile-products/engines.ndk"
    subprocess.run([NDKC, "compile", source, "-k", "halves", "-o", tmp_path / "k"], check=True)
    code = (tmp_path / "k.o").read_bytes()
    targets = re.findall(rb"\n\.target (\w+)", code)
    assert list(dict.fromkeys(targets)) == [b"sm_90a", b"sm_80", b"sm_75"]
    assert b"wgmma" in code
    assert b"wgmma" not in code[code.index(b".target sm_80") :]
    assert b"cp.async" not in code[code.index(b".target sm_75") :]
