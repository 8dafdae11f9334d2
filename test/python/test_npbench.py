"""The whole programs of tools/bench/npbench, against NumPy."""

import sys
from pathlib import Path

import numpy as np
import pytest

import ndkernel

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/bench"))

from npbench.__main__ import main
from npbench.halves import HALVES
from npbench.inputs import Maker, agree

HALF_OF = {name: half for half in HALVES.values() for name in half.problems}


@pytest.mark.parametrize("tuning", ["", "magnify=256"], ids=["as-small", "as-large"])
@pytest.mark.parametrize("name", HALF_OF)
def test_a_problem_is_one_call(name, tuning, device, monkeypatch):
    monkeypatch.setenv("NDK_TUNE", tuning)
    half = HALF_OF[name]
    problem = half.problems[name]
    ours, theirs = (problem.make(Maker(np), *problem.tiny) for _ in range(2))
    results = ndkernel.load(half.source)[name](*ours, device=device)
    assert agree(problem, np, results, getattr(half.eager(np), name)(*theirs))


def test_the_cpu_mode_prints_a_table(monkeypatch, capsys):
    problems = HALVES["second"].problems
    monkeypatch.setitem(problems, "mvt", problems["mvt"]._replace(cpu=problems["mvt"].tiny))
    monkeypatch.setattr(sys, "argv", ["npbench", "--half=second", "--device=cpu", "--only=mvt"])
    assert main() == 0
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[0].strip() for row in rows] == ["Problem", "---", "mvt", "Geometric mean"]
    assert {len(row) for row in rows} == {5}
