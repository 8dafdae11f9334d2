"""The `ndkc` command of an installed package. It lies outside that, so as not to import NumPy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "ndkernel", "bin", "ndkc")
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(program, ["ndkc", *sys.argv[1:]])
