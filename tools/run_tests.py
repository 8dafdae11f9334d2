"""Runs the test suites of a finished build on every core, and counts their results."""

import argparse
import ast
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))
ENVIRONMENT = {**os.environ, "NDK_VERIFY": "1", "NDK_CACHE_DIR": "", "PYTHONUNBUFFERED": "1"}


class Outcome(NamedTuple):
    kind: str
    reason: str = ""  # Of a skip.


PASSED, FAILED = Outcome("passed"), Outcome("failed")
Tally = Counter[Outcome]


def skip_reason(skipped: ElementTree.Element) -> str:
    message = skipped.get("message", "")
    if message == "collection skipped":  # pytest's text is then a tuple: file, line and reason.
        message = ast.literal_eval(skipped.text or "")[2].removeprefix("Skipped: ")
    # GoogleTest puts the file and line first.
    return " ".join(re.sub(r"^.*:\d+\n", "", message).split()) or "no reason given"


def outcome(case: ElementTree.Element) -> Outcome:
    if case.find("failure") is not None or case.find("error") is not None:
        return FAILED
    if (skipped := case.find("skipped")) is not None:
        return Outcome("skipped", skip_reason(skipped))
    return Outcome("skipped", "disabled") if case.get("status") == "notrun" else PASSED


def run(command: list[str], report_flag: str, *, quiet: bool = False) -> Tally:
    """Counts the cases of a JUnit report. A program that fails without one counts as a failure."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        done = subprocess.run(
            [*command, f"{report_flag}{report}"],
            cwd=ROOT,
            env=ENVIRONMENT,
            stdout=subprocess.PIPE if quiet else None,
            stderr=subprocess.STDOUT,
            check=False,
        )
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
        tally = Counter(map(outcome, cases))
    if done.returncode != 0 or not tally:
        print((done.stdout or b"").decode(errors="replace"), end="")
        print(f"{' '.join(command)} ended with status {done.returncode}", flush=True)
        tally[FAILED] = max(tally[FAILED], 1)
    return tally


def unit() -> Tally:
    def run_program(folder: Path) -> Tally:
        program = str(ROOT / "build/bin" / f"test_{folder.name}")
        return run([program, "--gtest_brief=1"], "--gtest_output=xml:", quiet=True)

    folders = sorted({source.parent for source in ROOT.glob("test/unit/*/*.cpp")})
    with ThreadPoolExecutor(CORES) as pool:
        return sum(pool.map(run_program, folders), Tally())


def lit() -> Tally:
    program = [sys.executable, "-c", "from lit.main import main; main()"]
    return run([*program, "-sv", "--no-progress-bar", f"-j{CORES}", "test"], "--xunit-xml-output=")


def python() -> Tally:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--dist=worksteal", f"-n{CORES}"]
    return run(command, "--junitxml=")


SUITES: dict[str, Callable[[], Tally]] = {"unit": unit, "lit": lit, "python": python}


def summary(tally: Tally) -> str:
    kinds = Counter(each.kind for each in tally.elements())
    return ", ".join(f"{kinds[kind]} {kind}" for kind in ("passed", "failed", "skipped"))


def skips(tally: Tally) -> list[str]:
    return [
        f"  {count} skipped: {each.reason}" for each, count in tally.most_common() if each.reason
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument(
        "--failed", action="append", default=[], metavar="STEP", help="an earlier step that failed"
    )
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}")

    total = Tally({FAILED: len(options.failed)})
    lines = [f"{step}: failed" for step in options.failed]
    for name in options.suites or SUITES:
        print(f"tests: {name}", flush=True)
        start = time.monotonic()
        tally = SUITES[name]()
        lines.append(f"{name}: {summary(tally)} in {time.monotonic() - start:.0f} s")
        lines += skips(tally)
        total += tally
    print("", *lines, summary(total), sep="\n")
    return 1 if total[FAILED] else 0


if __name__ == "__main__":
    sys.exit(main())
