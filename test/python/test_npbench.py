"""The whole programs of tools/bench/npbench, against NumPy."""

import sys
from pathlib import Path

import numpy as np
import pytest

import ndkernel

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/bench"))

from npbench.inputs import PROBLEMS, SOURCE, Maker, agree
from npbench.peers import Eager


@pytest.mark.parametrize("tuning", ["", "magnify=256"], ids=["as-small", "as-large"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_problem_is_one_call(name, tuning, device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", tuning)
    problem = PROBLEMS[name]
    ours, theirs = (problem.make(Maker(np), *problem.tiny) for _ in range(2))
    results = ndkernel.load(SOURCE)[name](*ours, device=device)
    assert agree(problem, np, results, getattr(Eager(np), name)(*theirs))
