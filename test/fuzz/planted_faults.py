"""Plants a fault in each pass, and checks that random kernels catch it.

The faults go into copies of the sources, under build/planted. One library holds them all, and an
environment variable of that library alone says which is live. A fault replaces one expression. Its
seed is that of a kernel known to catch it; if the generator or the pass has changed, the search
goes on from there.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build"
SCRATCH = BUILD / "planted"
LIBRARY = "lib/libndk_compiler.so.0"
SWITCH = """#include <cstdlib>
#include <string_view>
static bool isPlanted(std::string_view name) {
  const char* live = std::getenv("NDK_PLANTED");
  return live != nullptr && name == live;
}
"""


def with_faults(file, faults):
    text = (ROOT / file).read_text()
    for name, fault in faults.items():
        pattern = r"\s+".join(map(re.escape, fault["right"].split()))
        found = list(re.finditer(pattern, text))
        if len(found) != 1:
            sys.exit(f"{name}: {file} has `{fault['right']}` {len(found)} times, not once")
        either = f'(isPlanted("{name}") ? ({fault["wrong"]}) : ({fault["right"]}))'
        text = text[: found[0].start()] + either + text[found[0].end() :]
    return SWITCH + text


def compile_copy(file, text, commands):
    """Compiles `text` as the build does `file`. Gives that file's object, and the one to use."""
    words = next(shlex.split(line) for line in commands if line.endswith(str(ROOT / file)))
    source = SCRATCH / file
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(text)
    original, own = words[words.index("-o") + 1], f"{source}.o"
    words = words[: words.index("-MD")]
    subprocess.run([*words, "-O0", "-w", "-o", own, "-c", source], cwd=BUILD, check=True)
    return original, own


def build_library(faults):
    listing = ["ninja", "-t", "commands", LIBRARY]
    commands = subprocess.check_output(listing, cwd=BUILD, text=True).splitlines()
    swaps = {LIBRARY: str(SCRATCH / LIBRARY)}
    for file in sorted({fault["file"] for fault in faults.values()}):
        own = {name: fault for name, fault in faults.items() if fault["file"] == file}
        path = f"compiler/{file}"
        swaps.update([compile_copy(path, with_faults(path, own), commands)])
    (SCRATCH / "lib").mkdir(exist_ok=True)
    link = shlex.split(next(line for line in commands if " -shared " in line).split("&&")[1])
    link = [swaps.get(word, word) for word in link if "--dependency-file" not in word]
    subprocess.run(link, cwd=BUILD, check=True)
    shutil.copytree(BUILD / "python", SCRATCH / "python", dirs_exist_ok=True)


def first_finding(name, fault, first, count):
    """The seed and the description of the first finding with fault `name` live; or None."""
    environment = os.environ | {"PYTHONPATH": str(SCRATCH / "python"), "NDK_PLANTED": name}
    script = fault.get("script", "differential.py")
    command = [sys.executable, HERE / script, str(first), str(count), "--most-faults", "1"]
    command += ["--devices", fault["device"], "--patience", "20"]
    command += ["--shrink-seconds", "0", "--quick", "1"] * (script == "differential.py")
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True).stdout
    found = re.match(r"// seed (\d+)\n// (.*)", output)
    return found and (int(found[1]), found[2])


def main():
    faults = tomllib.loads((HERE / "planted_faults.toml").read_text())
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="the faults to plant; by default, all")
    parser.add_argument("--kernels", type=int, default=5000, help="how many to try on each")
    options = parser.parse_args()
    if unknown := set(options.names) - set(faults):
        parser.error(f"there is no fault {min(unknown)}; there are {', '.join(faults)}")
    faults = {name: faults[name] for name in options.names or faults}
    build_library(faults)
    caught = 0
    for name, fault in faults.items():
        found = first_finding(name, fault, fault["seed"], options.kernels)
        if not found:
            print(f"{name}: MISSED", flush=True)
        elif first_finding("", fault, found[0], 1):
            print(f"{name}: seed {found[0]} FAILS WITHOUT THE FAULT TOO", flush=True)
        else:
            caught += 1
            print(f"{name}: caught by seed {found[0]}: {found[1][:90]}", flush=True)
    print(f"{caught} of {len(faults)} faults were caught")
    return 0 if caught == len(faults) else 1


if __name__ == "__main__":
    sys.exit(main())
