"""Each spelling of the problems of tools/bench/cliffs, against PyTorch."""

import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")
sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/bench"))

from cliffs.problems import PROBLEMS, Maker, Trial


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", PROBLEMS)
def test_each_spelling_is_right(name, device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", "magnify=16")
    trial = Trial(name, Maker(device, shrink=200))
    for spelling, kernel in trial.kernels.items():
        trial.check(spelling, kernel(*trial.arguments))
