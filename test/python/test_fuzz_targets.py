"""A short, seeded run of each libFuzzer target, without sanitizers."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RUNS = {"source": 8000, "npy": 20_000, "npz": 20_000, "literal": 20_000}


@pytest.mark.parametrize("target", RUNS)
def test_mutated_seeds_find_no_fault(target, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "test/sanitizers")
    import run

    command = run.fuzz_command(target, ROOT / "build/bin", tmp_path)
    if not Path(command[0]).exists():
        pytest.skip("libFuzzer needs a build with Clang")
    assert len(list((tmp_path / "seeds").iterdir())) >= 20
    flags = ["-seed=1", f"-runs={RUNS[target]}", "-keep_seed=1"]
    done = subprocess.run([*command, *flags], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-4000:]
    assert re.search(rf"number_of_executed_units: {RUNS[target]}\b", done.stderr)
