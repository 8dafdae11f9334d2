"""Every diagnostic has an entry in the manual, and a test that pins its message and place."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
REGISTRY = (ROOT / "compiler/support/diagnostic_names.cpp").read_text()
NAMES = set(re.findall(r'(?m)^ +"([\w-]+)",$', REGISTRY))


def test_the_manual_has_an_entry_for_each_name_and_no_other():
    entries = re.findall(r"(?m)^### `([\w-]+)`$", (ROOT / "docs/errors.md").read_text())
    assert sorted(entries) == sorted(NAMES)


def test_each_name_is_pinned_by_a_test_of_the_specification():
    tests = [path for path in (ROOT / "test/spec").rglob("*") if path.suffix in (".ndk", ".test")]
    checks = re.compile(r"(?m):\d+: (?:error|warning): .+ \[([\w-]+)\]$")
    pinned = {name for path in tests for name in checks.findall(path.read_text())}
    assert pinned == NAMES
