"""Makes a failing case as small as it can while it fails in the same way, and prints it."""

import re
import time
from dataclasses import replace

from comparison import spelled
from kernel_text import Listing

SIMPLEST = {"i": "1", "r": "1.0f", "z": "1.0j", "c": "true"}


def spans(text):
    """The start and end of each marked expression, outermost first."""
    opened, found = [], []
    for mark in re.finditer("[«»]", text):
        if mark[0] == "«":
            opened.append(mark.start())
        else:
            found.append((opened.pop(), mark.end()))
    return sorted(found)


def simpler_texts(text):
    """`text` with one expression replaced by a literal, or by a part of itself."""
    every = spans(text)
    for start, end in every:
        kind = text[start + 1]
        parts = [text[a:b] for a, b in every if start < a < end and text[a + 1] == kind]
        for part in [SIMPLEST[kind], *parts]:
            yield text[:start] + part + text[end:]


class Shrinker:
    """Changes `case` in place. `check` gives the fault of a case, or None."""

    def __init__(self, case, fault, check, seconds):
        self.case, self.fault, self.check = case, fault, check
        self.deadline = time.monotonic() + seconds

    def attempt(self, holder, name, value):
        """Keeps the new value of an attribute only if the case still fails."""
        before = getattr(holder, name)
        if value == before or time.monotonic() > self.deadline:
            return False
        setattr(holder, name, value)
        fault = self.check(self.case) if Listing(self.case.kernel).is_callable() else None
        if fault and fault[:2] == self.fault[:2]:
            self.fault = fault
            return True
        setattr(holder, name, before)
        return False

    def shrink_block(self, holder):
        for at in reversed(range(len(holder.body))):
            before, statement, after = holder.body[:at], holder.body[at], holder.body[at + 1 :]
            if self.attempt(holder, "body", before + after):
                continue
            if statement.body:
                self.shrink_block(statement)
                if self.attempt(holder, "body", before + statement.body + after):
                    continue
            while any(self.attempt(statement, "text", t) for t in simpler_texts(statement.text)):
                pass

    def shrink_calls(self):
        case, devices = (
            self.case,
            [self.fault.device] * (self.fault.device not in ("check", "interp")),
        )
        self.attempt(case, "calls", [replace(call, devices=devices) for call in case.calls])
        any(self.attempt(case, "calls", [call]) for call in case.calls)
        for name in list(case.tuning):
            self.attempt(case, "tuning", {k: v for k, v in case.tuning.items() if k != name})
        for call in case.calls:
            for trait in ("overlaps", "is_strided", "passes_outputs"):
                self.attempt(call, trait, False)

    def run(self):
        self.shrink_calls()
        for _ in range(2):
            self.shrink_block(self.case.kernel)
        self.attempt(self.case.kernel, "generic", "")
        self.shrink_calls()
        return self.fault


def commented(fault, instruction_set, tuning, lines):
    """The comments that head a report."""
    settings = f"NDK_INSTRUCTION_SET={instruction_set} NDK_TUNE={spelled(tuning)}"
    text = "\n".join([f"{fault.device}: {fault.kind}: {fault.detail}", settings, *lines])
    return "".join(f"// {line}\n" for line in text.splitlines())


def report(case, fault, instruction_set):
    """A `.ndk` file, whose comments say what went wrong and with which arguments."""
    listing, lines = Listing(case.kernel), []
    for call in case.calls:
        lines.append("call with " + " ".join(f"{e}={call.sizes[e]}" for e in listing.extents))
        lines += [
            f"  {name}: shape {view.shape}, strides {view.strides}, at {view.buffer} + {view.start}"
            for name, view in call.views(listing).items()
        ]
    return commented(fault, instruction_set, case.tuning, lines) + listing.source
