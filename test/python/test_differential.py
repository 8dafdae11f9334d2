"""A fixed share of the random kernels of test/fuzz/differential.py."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "fuzz"))

from differential import finding


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("target", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_random_kernel_agrees_with_the_reference(seed, target):
    report = finding(seed, [target])
    assert report is None, report
