"""Each pass has tests of its own, and can be printed after and timed."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PASSES = set(re.findall(r'\{"([a-z-]+)",', (ROOT / "compiler/pipeline/passes.cpp").read_text()))
PROGRAM = ROOT / "test/passes/make-tiles/a-pass-takes-several-steps.ndk"


def ndkc(*arguments):
    command = [ROOT / "build/bin/ndkc", *arguments, PROGRAM]
    return subprocess.run(command, capture_output=True, text=True)


def test_each_pass_has_a_folder_of_tests_that_look_at_it():
    folders = {folder.name: folder for folder in (ROOT / "test/passes").iterdir()}
    assert set(folders) == PASSES
    for name, folder in folders.items():
        assert any(f"after {name}" in test.read_text() for test in folder.glob("*.ndk"))


@pytest.mark.parametrize(
    ("flag", "pattern"),
    [("--print-after=all", r"^// after (.*)"), ("--time-passes", r"^ *[\d.]+ ms  ([a-z-]+)$")],
)
def test_a_flag_shows_every_pass_and_changes_no_output(flag, pattern):
    traced = ndkc("compile", "--emit=ir", "--vjp", flag)
    assert set(re.findall(pattern, traced.stderr, re.MULTILINE)) == PASSES
    assert (traced.returncode, traced.stdout) == (0, ndkc("compile", "--emit=ir", "--vjp").stdout)


def test_a_pass_that_never_ran_gets_a_note():
    done = ndkc("explain", "--print-after", "plan-cpu")
    assert (done.returncode, done.stderr) == (0, "note: the pass plan-cpu did not run\n")


@pytest.mark.parametrize("command", ["compile", "explain"])
def test_an_unknown_pass_is_refused_with_the_list(command):
    done = ndkc(command, "--print-after", "unrol")
    assert done.returncode == 2 and "unrol:" in done.stderr
    assert set(done.stderr.split("one of ")[1].splitlines()[0].split(", ")) == PASSES
