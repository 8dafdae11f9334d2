"""Runs stream_scenarios.py over a stand-in for the CUDA driver, so that it needs no GPU."""

import os
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
FORWARDER = """
typedef unsigned long Word;
static void (*hook)(const char*, Word*);
void set_hook(void (*given)(const char*, Word*)) { hook = given; }
#define FORWARD(name)                                                                \\
  int name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i) { \\
    hook(#name, (Word[]){a, b, c, d, e, f, g, h, i});                                \\
    return 0;                                                                        \\
  }
"""


def test_each_kind_of_array_gets_the_right_streams(run_python, tmp_path):
    symbols = re.findall(r"X\(\w+, (cu\w+),", (HERE / "../../runtime/cuda/driver.h").read_text())
    source = FORWARDER + "".join(f"FORWARD({symbol})\n" for symbol in symbols)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(command, input=source, text=True, check=True)
    script = f"""
        import os, sys, pytest
        status = pytest.main(["-q", "--noconftest", {str(HERE / "stream_scenarios.py")!r}])
        sys.stdout.flush()
        os._exit(status)  # The stand-in cannot outlive Python.
    """
    path = filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")])
    run_python(script, LD_LIBRARY_PATH=os.pathsep.join(path))
