"""The shell's completion offers what `ndkc` takes, and nothing else."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = ["check", "compile", "run", "explain", "bench"]


def offers(line, folder=None):
    """What Tab offers at the end of `line`."""
    script = """
        source "$0"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _ndkc
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    command = ["bash", "-c", script, ROOT / "tools/ndkc/completion.bash", *line.split(" ")]
    return set(subprocess.check_output(command, cwd=folder, text=True).splitlines()) - {""}


def help_of(*command):
    return subprocess.check_output([ROOT / "build/bin/ndkc", *command, "--help"], text=True)


def test_commands():
    listed = re.findall(r"(?m)^  (\w+) ", help_of().partition("Subcommands:")[2])
    assert sorted(listed) == sorted(COMMANDS)
    assert offers("ndkc ") == {*listed, "--help", "--version"}
    assert offers("ndkc c") == {"check", "compile"}


@pytest.mark.parametrize("command", COMMANDS)
def test_options(command):
    spellings = re.findall(r"(?m)^  (-\S+)", help_of(command))
    assert offers(f"ndkc {command} -") == set(",".join(spellings).split(","))


@pytest.mark.parametrize(
    ("command", "option"), [("run", "--device"), ("compile", "--emit"), ("explain", "--target")]
)
def test_values(command, option):
    (listed,) = re.findall(rf"(?m)^  {option} \S+ +(.*)$", help_of(command))
    values = set(re.split(", | or ", listed.replace(" (the default)", ""))) - {"cuda:N"}
    assert offers(f"ndkc {command} {option} ") == values


def test_files_and_their_kernels(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "x.npy").touch()
    (tmp_path / "with space.ndk").touch()
    (tmp_path / "two.ndk").write_text(
        "// kernel none\nkernel first(int32 y) << [] << (): y = 1;\n"
        "  kernel second <T> (T y) << [] << (): y = 2;\n"
    )
    assert offers("ndkc run ", tmp_path) == {"folder", "two.ndk", "with space.ndk"}
    assert offers("ndkc check two.ndk w", tmp_path) == {"with space.ndk"}
    assert offers("ndkc run two.ndk -k ", tmp_path) == {"first", "second"}
    assert offers("ndkc run two.ndk x = ", tmp_path) == set()
