"""How the time and memory of compiling grow, from a large kernel to one ten times its size."""

import argparse
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

NDKC = Path(__file__).resolve().parents[2] / "build/bin/ndkc"
HEAD = "kernel k(float32[n] y) << [i in n] << (float32[n] x): float32 v = x(i);\n"
TAIL = "y(i) = v;"


def each(count: int, pattern: str) -> str:
    """`pattern` for each `{k}` from 1 to `count`; `{j}` is the number before."""
    return "".join(pattern.format(k=k, j=k - 1) + "\n" for k in range(1, count + 1))


def body(pattern: str) -> Callable[[int], str]:
    return lambda count: HEAD + each(count, pattern) + TAIL


def nested(count: int) -> str:
    return HEAD + each(count, "if (v > {k}) {{ v = v * v - {k};") + "}" * count + TAIL


def nested_loops(count: int) -> str:
    """Their bound comes from the data."""
    loops = each(count, "for (k{k} in e)")
    return HEAD + f"int64 e = int64(v); {loops} v += x(int64(x(k{count} % 4)));" + TAIL


def funcs(count: int) -> str:
    defined = each(count, "func float32 f{k}(float32 a) {{ return a * a + {k}; }}")
    return defined + HEAD + each(count, "v = f{k}(v);") + TAIL


def arrays(count: int) -> str:
    outputs = each(count, "float32[n] y{k},")
    stores = each(count, "y{k}(i) = x(i) * {k};")
    return f"kernel k({outputs}) << [i in n] << (float32[n] x): {stores}"


def stores(count: int) -> str:
    head = f"kernel k(float32[n,{count}] y) << [i in n] << (float32[n] x):"
    return head + each(count, "y(i, {j}) = x(i) * {k};")


def row_sums(count: int) -> str:
    head = "kernel k(float32[n] y) << [i in n] << (float32[n,m] x): float32 v = 0;\n"
    return (
        head
        + each(count, "float32 s{k} = 0; for (t in m) s{k} += x(i, t) * {k}; v += s{k};")
        + TAIL
    )


def jacobian(count: int) -> str:
    """Each entry is a sum of products of a few of 30 unknowns."""
    head = f"kernel k(float32[n,{count}] y) << [i in n] << (float32[n] x):"
    unknowns = each(30, "float32 u{j} = x(i) + {k};")
    entries = (
        f"y(i, {k}) = u{k % 30} * u{k // 30 % 30} * {k + 2} - u{k % 7} * (u{k % 11} + {k});\n"
        for k in range(count)
    )
    return head + unknowns + "".join(entries)


def kernels(count: int) -> str:
    other = "kernel k{k}(float32[n] y) << [n] << (float32[n] x): y(i0) = x(i0) + c{k};"
    return each(count, "constant float32 c{k} = {k};" + other) + HEAD + TAIL


# The size of the large kernel, and its source at any size.
SHAPES: dict[str, tuple[int, Callable[[int], str]]] = {
    "statements": (1000, body("v = v * v + {k};")),
    "one-line": (500, lambda count: body("v += x(i) * {k};")(count).replace("\n", " ")),
    "deep-expression": (400, lambda count: HEAD + "v = " + each(count, "v * {k} +") + "1;" + TAIL),
    "nesting": (25, nested),
    "nested-loops": (4, nested_loops),
    "branches": (200, body("if (v > {k}) v = v * v; else v += x(i);")),
    "loops": (50, body("for (t in 0:n) v = v * x(t) + {k};")),
    "row-sums": (40, row_sums),
    "set-locals": (800, body("float32 a{k} = 0; if (v > {k}) a{k} = x(i); v += a{k};")),
    "math": (100, body("v = sin(v) + {k};")),
    "funcs": (300, funcs),
    "arrays": (6, arrays),
    "local-arrays": (100, body("float32[4] a{k} = {{v, 1}}; v += a{k}(int32(v) & 3);")),
    "loads": (200, body("if (i + {k} < n) v += x(i + {k}) * {k};")),
    "checked-loads": (100, body("v += x(int32(v) + {j});")),
    "stores": (100, stores),
    "jacobian": (100, jacobian),
    "updates": (100, body("y(i) = v * {k}; v += y(i);")),
    "kernels": (100, kernels),
}

COMMANDS = {
    "check": ["check"],
    "cpu": ["run", "--device=cpu", "x=x.npy"],
    "ptx": ["compile", "--emit=ptx"],
}


def write_case(folder: Path, source: str) -> None:
    (folder / "k.ndk").write_text(source)
    np.save(folder / "x.npy", np.zeros((300, 300) if "[n,m] x" in source else 1000, np.float32))


def measure(command: list[str], folder: Path, most_seconds: int) -> tuple[float, int] | None:
    """The CPU seconds and the peak in MB of a command, unless it fails or takes too long."""
    process = subprocess.Popen(
        [NDKC, command[0], "k.ndk", "-k", "k", *command[1:]],
        cwd=folder,
        env={**os.environ, "NDK_CACHE_DIR": ""},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    resource.prlimit(process.pid, resource.RLIMIT_CPU, (most_seconds, most_seconds))
    _, status, usage = os.wait4(process.pid, 0)
    return (usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10) if status == 0 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--commands", default=",".join(COMMANDS))
    parser.add_argument("--most-seconds", type=int, default=60)
    options = parser.parse_args()
    commands = options.commands.split(",")
    print("| Shape | Sizes |", *(f"{name}, s |" for name in commands), "Peak, MB |")
    print("|---" * (len(commands) + 3) + "|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for shape in options.shapes or SHAPES:
            size, source = SHAPES[shape]
            runs = []
            for count in (size, 10 * size):
                write_case(folder, source(count))
                runs.append([measure(COMMANDS[c], folder, options.most_seconds) for c in commands])
            cells = [
                [f"{run[0]:.2f}" if run else "failed" for run in pair]
                for pair in zip(*runs, strict=True)
            ]
            cells.append([str(max((run[1] for run in row if run), default=0)) for row in runs])
            print(
                f"| {shape} | {size}, {10 * size} |",
                *(", ".join(pair) + " |" for pair in cells),
                flush=True,
            )


if __name__ == "__main__":
    main()
