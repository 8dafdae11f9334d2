"""Runs kernels in another process, so that a crash or a hang is a finding like any other."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from comparison import Fault, compare

STACK_BYTES = 256 * 1024  # Of the thread that makes the calls.
# The values of NDK_INSTRUCTION_SET, each with a flag of the processors that have it.
INSTRUCTION_SETS = {"avx512": "avx512vl", "avx2": "avx2", "baseline": "sse2"}


def instruction_sets():
    """Those of this machine, widest first."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return [name for name, flag in INSTRUCTION_SETS.items() if flag in flags]


def serve(connection, instruction_set):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["NDK_INSTRUCTION_SET"] = instruction_set  # A process reads it only once.
    threading.stack_size(STACK_BYTES)
    with ThreadPoolExecutor(1) as thread:
        while request := connection.recv():
            connection.send(thread.submit(*request, announce=connection.send).result())


class Worker:
    def __init__(self, patience, instruction_set=None):
        self.patience = patience  # The seconds that one device may take over one call.
        self.instruction_set = instruction_set or instruction_sets()[0]
        self.process = None

    def start(self):
        context = multiprocessing.get_context("spawn")  # A forked child cannot use the GPU.
        self.connection, far_end = context.Pipe()
        arguments = [far_end, self.instruction_set]
        self.process = context.Process(target=serve, args=arguments, daemon=True)
        self.process.start()
        far_end.close()

    def stop(self):
        """Gives the exit code of the process."""
        process, self.process = self.process, None
        if process is None:
            return None
        process.kill()
        process.join()
        self.connection.close()
        return process.exitcode

    def compare(self, case, counts_plans=False):
        return self.run(compare, case, counts_plans)

    def run(self, job, *arguments):
        """`job` gives a fault or None, and notes. It tells `announce` of each device."""
        if self.process is None:
            self.start()
        message = "check"
        try:
            self.connection.send((job, *arguments))
            while isinstance(message, str):
                if not self.connection.poll(self.patience):
                    self.stop()
                    return Fault(message, "hang", f"no answer in {self.patience} s"), []
                message = self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join(self.patience)
            return Fault(message, "crash", f"the exit code is {self.stop()}"), []
        if message[0] and message[0].kind == "DeviceError":
            self.stop()  # A fault on the GPU ruins its context.
        return message


class Workers:
    """One for each instruction set. The seeds take them in turn."""

    def __init__(self, patience, names):
        self.all = [Worker(patience, name) for name in names]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.all:
            worker.stop()

    def of(self, seed, devices):
        return self.all[seed % len(self.all) if "cpu" in devices else 0]
