"""tools/run_tests.py says why tests were skipped, whichever runner ran them."""

import re
import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOL = runpy.run_path(str(ROOT / "tools/run_tests.py"))


def report(command, flag):
    tally = TOOL["run"](list(map(str, command)), flag, quiet=True)
    return [*TOOL["skips"](tally), TOOL["summary"](tally)]


def test_pytest_reasons_are_grouped(tmp_path):
    (tmp_path / "test_a.py").write_text(
        "import pytest\npytest.importorskip('absent', reason='gone')"
    )
    (tmp_path / "test_b.py").write_text(
        "import pytest\n"
        "def test_one(): pytest.skip('no GPU')\n"
        "def test_two(): pytest.skip('no GPU')\n"
        "def test_three(): pass\n"
    )
    assert report([sys.executable, "-m", "pytest", tmp_path], "--junitxml=") == [
        "  2 skipped: no GPU",
        "  1 skipped: gone",
        "1 passed, 0 failed, 3 skipped",
    ]


def test_lit_names_the_missing_feature(tmp_path):
    (tmp_path / "lit.cfg").write_text(
        "import lit.formats\n"
        "config.name, config.suffixes, config.test_format = 't', ['.test'], lit.formats.ShTest()\n"
    )
    (tmp_path / "a.test").write_text("REQUIRES: gpu\nRUN: true\n")
    lit = [sys.executable, "-c", "from lit.main import main; main()", tmp_path]
    assert report(lit, "--xunit-xml-output=") == [
        "  1 skipped: Missing required feature(s): gpu",
        "0 passed, 0 failed, 1 skipped",
    ]


def test_googletest_reasons_are_grouped_without_their_places(monkeypatch):
    monkeypatch.setitem(TOOL["ENVIRONMENT"], "CUDA_VISIBLE_DEVICES", "")
    program = [ROOT / "build/bin/test_runtime", "--gtest_filter=Real/OnDevice.*/1"]
    reason, total = report(program, "--gtest_output=xml:")
    count, text = reason.strip().split(" skipped: ")
    assert total == f"0 passed, 0 failed, {count} skipped" and int(count) > 1
    assert re.search("GPU|driver", text) and ".h:" not in text
