"""Runs cases in another process, so that a crash or a hang is a finding like any other."""

import multiprocessing
import signal

from comparison import Fault, compare


def serve(connection):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while request := connection.recv():
        connection.send(compare(*request, announce=connection.send))


class Worker:
    def __init__(self, patience):
        self.patience = patience  # The seconds that one device may take over one call.
        self.process = None

    def start(self):
        context = multiprocessing.get_context("spawn")  # A forked child cannot use the GPU.
        self.connection, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=[far_end], daemon=True)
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
        if self.process is None:
            self.start()
        message = "check"
        try:
            self.connection.send((case, counts_plans))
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
