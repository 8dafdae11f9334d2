"""Runs the examples of README.md and docs/. docs/testing.md gives the convention."""

import dataclasses
import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "test/support"))

import machine  # noqa: E402

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^( *)```([^\n`]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?://|#|/\*) *([\w./-]+\.\w+)(?: *\*/)?\n")
DEVICE_LINE = re.compile(r"^ndkc: ran on .*\n", re.MULTILINE)

# Runs each block that it is sent in one namespace, and answers with what went wrong.
PYTHON_SESSION = """
import doctest, json, os, sys, traceback
answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)
names = sys.modules["__main__"].__dict__
for request in sys.stdin:
    place, text = json.loads(request)
    problems = []
    if text.startswith(">>>"):
        test = doctest.DocTestParser().get_doctest(text, {}, place, place, 0)
        test.globs = names
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        runner.run(test, out=problems.append, clear_globs=False)
    else:
        try:
            exec(compile(text, place, "exec"), names)
        except Exception:
            problems.append(traceback.format_exc())
    print(json.dumps("".join(problems)), file=answers)
"""


@dataclasses.dataclass
class Block:
    place: str
    language: str
    flags: dict
    text: str

    def can_run(self):
        if "gpu" in self.flags and not machine.has_gpu():
            return False
        if "builds" in self.flags and not machine.can_build():
            return False
        return "needs" not in self.flags or importlib.util.find_spec(self.flags["needs"])


def blocks_of(page):
    source = page.read_text()
    for fence in FENCE.finditer(source):
        language, *flags = fence[2].split() or ["text"]
        line = source.count("\n", 0, fence.start()) + 1
        yield Block(
            place=f"{page.relative_to(ROOT)}:{line}",
            language=language,
            flags=dict(flag.partition("=")[::2] for flag in flags),
            text=re.sub(f"(?m)^{fence[1]}", "", fence[3]),
        )


def squeezed(text):
    return " ".join(text.split())


def matches(expected, actual):
    if not DEVICE_LINE.search(expected):
        actual = DEVICE_LINE.sub("", actual)
    pattern = ".*".join(re.escape(squeezed(part)) for part in expected.split("..."))
    return re.fullmatch(pattern, squeezed(actual))


class Reader:
    """Follows one page from top to bottom, in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {**os.environ, **machine.environment()}
        path = [str(machine.BUILD / "python"), os.environ.get("PYTHONPATH")]
        self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, path))
        self.session = None
        for name in ("build", "docs", "test", "tools"):
            (folder / name).symlink_to(ROOT / name)

    def close(self):
        if self.session:
            self.session.communicate()

    def shell(self, command, stdin=""):
        return subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.folder,
            env=self.environment,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def follow(self, block):
        if named := FILE_NAME.match(block.text):
            (self.folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / named[1]).write_text(block.text)
        match block.language:
            case "ndk":
                self.check_kernel(block)
            case "console":
                self.run_commands(block)
            case "python" | "pycon":
                self.run_python(block, named[1] if named else block.place)
            case "cpp" | "c" | "cmake":
                assert named or is_excerpt(block), f"{block.place} is neither saved nor an excerpt"
            case language:
                assert language in ("sh", "text"), f"{block.place} has an unknown language"

    def check_kernel(self, block):
        done = self.shell("ndkc check -", block.text)
        found = set(re.findall(r"(?m): (error|warning): .*\[([\w-]+)\]$", done.stdout))
        expected = {flag for flag in block.flags.items() if flag[0] in ("error", "warning")}
        assert found == expected, f"{block.place}\n{done.stdout}"
        assert done.returncode == ("error" in block.flags), f"{block.place}\n{done.stdout}"

    def run_commands(self, block):
        assert block.text.startswith("$ "), f"{block.place} does not start with a command"
        for part in re.split(r"(?m)^\$ ", block.text)[1:]:
            command, expected = re.split(r"(?<!\\)\n", part, maxsplit=1)
            done = self.shell(command)
            report = f"{block.place}\n$ {command}\n{done.stdout}"
            assert matches(expected, done.stdout), report
            assert (done.returncode != 0) == ("error:" in expected), report

    def run_python(self, block, file):
        """Some compilers read a function's source back from its `file`."""
        self.session = self.session or subprocess.Popen(
            [sys.executable, "-c", PYTHON_SESSION],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(json.dumps([file, block.text]), file=self.session.stdin, flush=True)
        problems = json.loads(self.session.stdout.readline() or '"Python ended"')
        assert not problems, f"{block.place}\n{problems}"


def is_excerpt(block):
    files = (path for path in ROOT.glob("docs/examples/**/*") if path.is_file())
    return any(squeezed(block.text) in squeezed(path.read_text("latin-1")) for path in files)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_do_what_the_page_says(page, tmp_path):
    reader = Reader(tmp_path)
    try:
        for block in filter(Block.can_run, blocks_of(page)):
            reader.follow(block)
    finally:
        reader.close()


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"(?m)^#+ (.*)$", FENCE.sub("", target.read_text()))
    return anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
    links = re.findall(r"\]\((?!\w+://)([^)\s]+)", prose)
    assert [link for link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ndk", "(int32 y) << [] << (): y = unknown;\n"),
        ("console", "$ echo one\ntwo\n"),
        ("console", "$ false\n"),
        ("python", "1 / 0\n"),
        ("python", ">>> 1 + 1\n3\n"),
        ("cpp", "int never_compiled();\n"),
    ],
)
def test_a_wrong_example_is_caught(language, text, tmp_path):
    reader = Reader(tmp_path)
    with pytest.raises(AssertionError, match="page:1"):
        reader.follow(Block("page:1", language, {}, text))
    reader.close()
