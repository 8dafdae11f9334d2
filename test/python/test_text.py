"""Names, paths, comments and strings stay text, in whatever is made from them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

NDKC = Path(__file__).resolve().parents[2] / "build/bin/ndkc"
STEMS = [
    b'a"b\\c',
    "größe 温度".encode(),
    b"a\nb\x1b[2J",
    b"latin\xe9",
    b"{0}%s%n$1",
    b"ret;.entry",
]
MESSAGE = '"; ret; } */ \\ é .entry %n {0}\t\n'


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ndkc(*words):
    """Whatever it prints must be UTF-8, with nothing that a terminal would obey."""
    done = subprocess.run([NDKC, *words], capture_output=True, encoding="utf-8")
    assert not re.search(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", done.stdout + done.stderr)
    return done


def saved(stem, source):
    path = os.fsdecode(stem + b".ndk")
    Path(path).write_text(source, encoding="utf-8")
    return path


def printing(text):
    literal = json.dumps(text.replace("%", "%%"), ensure_ascii=False)
    return f"(int32 y) << [] << (): printf({literal}); y = 1;"


@pytest.mark.parametrize("stem", STEMS)
def test_a_path_is_shown_as_text(stem):
    failing = saved(stem, "(int32 y) << [] << (int32[n] x): /* \x1b[2J */ y = x(x(0));")
    assert "out of range" in ndkc("run", failing, "x=[5]", "--device=interp").stderr
    assert "checked" in ndkc("explain", failing).stdout
    assert "has no kernel `k`" in ndkc("check", failing, "-k", "k").stderr
    assert "[unknown-name]" in ndkc("check", saved(stem, "(int32 y) << [] << (): y = z;")).stderr
    assert "cannot read" in ndkc("check", failing + "x").stderr


@pytest.mark.parametrize("stem", STEMS)
def test_ptx_holds_no_text_of_the_source_or_its_path(stem):
    ptx = ndkc("compile", saved(stem, printing(MESSAGE)), "--emit=ptx").stdout
    assert ptx.isascii() and ptx.count(".entry") == len(re.findall(r"\.entry ndk_\w+\(", ptx)) > 0
    assert ", ".join(map(str, MESSAGE.replace("%", "%%").encode())) in ptx


def test_a_format_string_prints_as_it_was_written(device):
    done = ndkc("run", saved(b"k", printing(MESSAGE)), f"--device={device}")
    assert done.stdout == MESSAGE + "y = 1\n"


def test_json_names_a_kernel_by_an_identifier():
    path = saved(b"".join(STEMS), "(int32 y) << [] << (): y = 1;")
    report = json.loads(ndkc("bench", path, "--json", "--device=cpu").stdout)
    assert re.fullmatch(r"a_b_c\w+entry", report["kernel"], re.ASCII)
