"""Builds programs with sanitizers in build-sanitizers/, and runs them one after another."""

import argparse
import math
import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import seeds

BUILD = seeds.ROOT / "build-sanitizers"
LONGEST_INPUT = {"source": 2048, "npy": 2048, "npz": 1024, "literal": 512}
TARGETS = [*LONGEST_INPUT, "threads"]
# AddressSanitizer keeps freed memory, so a longer process nears libFuzzer's limit of 2 GB.
MINUTES_PER_PROCESS = 10


def program_of(target: str) -> list[str]:
    own = {"source": ["fuzz_source"], "threads": ["threads"]}
    return own.get(target, ["fuzz_readers", f"--{target}"])


def fuzz_command(target: str, programs: Path, folder: Path) -> list[str]:
    """`folder` gets the seeds, the corpus that grows from them, and any input that fails."""
    seeds.write(target, folder)
    (folder / "corpus").mkdir(exist_ok=True)
    name, *flags = program_of(target)
    flags += [f"-dict={folder}/words.dict", f"-max_len={LONGEST_INPUT[target]}", "-timeout=100"]
    flags += [f"-artifact_prefix={folder}/", "-malloc_limit_mb=256", "-print_final_stats=1"]
    return [str(programs / name), *flags, str(folder / "corpus"), str(folder / "seeds")]


def build(program: str) -> None:
    if not (BUILD / "build.ninja").exists():
        compilers = ["-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22"]
        subprocess.run(
            ["cmake", "-GNinja", f"-B{BUILD}", *compilers, Path(__file__).parent], check=True
        )
    subprocess.run(["cmake", "--build", BUILD, "--target", program], check=True)


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz_once(target: str, minutes: float) -> bool:
    """Counts CPU time, so that a run does as much on a busy machine."""
    folder = BUILD / target
    command = fuzz_command(target, BUILD / "bin", folder)
    log = folder / "log.txt"
    used = 0.0
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        while process.poll() is None:
            used = cpu_seconds(process)
            if used >= 60 * minutes:
                process.send_signal(signal.SIGUSR1)
            time.sleep(1)
    report = log.read_text(errors="replace")
    if process.returncode != 0:
        print(report[-6000:], f"{target}: failed after {used:.0f} s of CPU time; see {log}")
        return False
    runs = int(re.findall(r"number_of_executed_units: (\d+)", report)[-1])
    edges = re.findall(r" cov: (\d+)", report)[-1]
    print(f"{target}: {runs:,} inputs and {edges} edges in {used:.0f} s of CPU time", flush=True)
    return True


def fuzz(target: str, minutes: float) -> bool:
    """Each process goes on from the corpus of the last."""
    processes = max(1, math.ceil(minutes / MINUTES_PER_PROCESS))
    return all(fuzz_once(target, minutes / processes) for _ in range(processes))


def check_threads() -> bool:
    """Leaves out the tests that fork or count allocations, which ThreadSanitizer disturbs."""
    needs_real_gpu = "Real/*/1"
    skipped = f"*Fresh*:*Killed*:*AllocatesNothing:*SmallStack:{needs_real_gpu}"
    command = [str(BUILD / "bin/threads"), f"--gtest_filter=-{skipped}", "--gtest_repeat=3"]
    environment = {**os.environ, "LD_LIBRARY_PATH": str(BUILD), "NDK_NUM_THREADS": "4"}
    return subprocess.run([*command, "--gtest_brief=1"], env=environment).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument(
        "--minutes", type=float, default=20, help="of CPU time for each fuzz target"
    )
    parser.add_argument("--no-build", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"there is no target {', '.join(unknown)}")

    # The compiler gives itself a large stack, which the sanitizers could not follow.
    most = resource.getrlimit(resource.RLIMIT_STACK)[1]
    resource.setrlimit(resource.RLIMIT_STACK, (512 << 20 if most < 0 else most, most))
    passed = True
    for target in options.targets or TARGETS:
        if not options.no_build:
            build(program_of(target)[0])
        passed &= check_threads() if target == "threads" else fuzz(target, options.minutes)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
