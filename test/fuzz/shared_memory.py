"""Adds up the static shared memory in PTX. `ptxas` refuses too much, but a driver may not."""

import math
import re
import subprocess
from pathlib import Path

NDKC = Path(__file__).resolve().parents[2] / "build" / "bin" / "ndkc"
MOST_BYTES = 48 * 1024
DECLARATION = re.compile(r"\.shared\s+(?:\.align\s+(\d+)\s+)?\.[a-z](\d+)\s+([\w$]+)(?:\[(\d+)\])?")


def most_shared_bytes(ptx):
    """Of any entry. An array counts for those that name it, wherever it is declared."""
    arrays = {
        name: (int(alignment or 1), int(bits) // 8 * int(count or 1))
        for alignment, bits, name, count in DECLARATION.findall(ptx)
    }
    most = 0
    for entry in re.findall(r"\.entry\b.*?^}$", ptx, re.DOTALL | re.MULTILINE):
        words, used = set(re.findall(r"[\w$]+", entry)), 0
        for alignment, size in (arrays[name] for name in arrays if name in words):
            used = math.ceil(used / alignment) * alignment + size
        most = max(most, used)
    return most


def excess(source, definitions):
    """What is wrong with the kernel's PTX, or None."""
    command = [NDKC, "compile", "-", "--emit", "ptx"]
    command += [word for name, value in definitions.items() for word in ("-D", f"{name}={value}")]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    if done.returncode != 0:
        return f"`ndkc compile` fails: {done.stderr}"
    used = most_shared_bytes(done.stdout)
    return f"{used} bytes of static shared memory" if used > MOST_BYTES else None
