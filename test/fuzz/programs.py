"""Compares random programs of nests, array values and kernel calls with NumPy, exactly.

A program is the body of a kernel over no axes, or of each item of a batch. Every statement is made
twice, in the language and in Python. Values are whole numbers, and a program gets a narrow or a
float type only if Python has seen that nothing in it overflows or rounds.
"""

import random
import re
import string
import sys
import textwrap

import numpy as np
from campaign import option_parser, run_campaign
from problems import Problem, examiner
from program_parts import (
    BLOCKS,
    DECLARATIONS,
    EXPRESSIONS,
    FAILURES,
    JUMPS,
    MODES,
    SOURCES,
    STATEMENTS,
    Model,
)
from random_calls import random_tuning

NAMES = {"M": "ABy", "V": "UV", "S": "pq"}
LITERALS = {
    "op": [("=", "="), ("+=", "+="), ("-=", "-=")],
    "d": [(d, d) for d in ["-2", "-1", "1", "1", "3"]],
    "c": [(c, c) for c in "1235"],
}


class Writer:
    """Fills in the templates of program_parts.py. Each text is a pair: ours, and Python's."""

    def __init__(self, chooser):
        self.chooser, self.serial = chooser, 0

    def expand(self, template, depth):
        fields = {field for text in template for _, field, _, _ in string.Formatter().parse(text)}
        names = {kind: self.chooser.sample(pool, len(pool)) for kind, pool in NAMES.items()}
        self.serial += 1
        values = {"u": (self.serial,) * 2}
        for field in sorted(fields - {None, "u"}):
            values[field] = self.value(field.rstrip(string.digits), names, depth)
        return tuple(
            text.format_map({field: value[side] for field, value in values.items()})
            for side, text in enumerate(template)
        )

    def value(self, kind, names, depth):
        if kind in NAMES:
            return (names[kind].pop(),) * 2
        if kind in LITERALS:
            return self.chooser.choice(LITERALS[kind])
        if kind in ("body", "loop"):
            ours, python = self.block(depth - 1, kind == "loop")
            return textwrap.indent(ours, "    "), textwrap.indent(python, "    ")
        leaves, others = EXPRESSIONS[kind]
        return self.expand(self.chooser.choice(leaves + others * (depth > 0)), min(depth, 2) - 1)

    def statement(self, depth, is_in_loop):
        roll = self.chooser.random()
        if roll < 0.25 and depth > 0:
            return self.expand(self.chooser.choice(BLOCKS), depth)
        if 0.25 < roll < 0.35 and is_in_loop:
            return self.expand(self.chooser.choice(JUMPS), 1)
        return self.expand(self.chooser.choice(FAILURES if roll > 0.985 else STATEMENTS), 2)

    def block(self, depth, is_in_loop):
        count = self.chooser.randint(1, 2 + depth)
        statements = [self.statement(depth, is_in_loop) for _ in range(count)]
        return tuple("\n".join(side) for side in zip(*statements, strict=True))


class Program:
    def __init__(self, seed):
        self.chooser = chooser = random.Random(f"program {seed}")
        self.form = chooser.choice(["whole", "whole", "batch", "batch", "batch nest", "called"])
        self.modes = {name: chooser.choice(list(MODES)) for name in "ABx"}
        writer = Writer(chooser)
        parts = [writer.expand(chooser.choice(forms), 1) for forms in DECLARATIONS]
        parts.append(writer.block(2, False))
        if chooser.random() < 0.85:
            parts.append(writer.expand(SOURCES["ending"], 0))
        self.body, self.python = ("\n".join(side) for side in zip(*parts, strict=True))

        numbers = np.random.default_rng(seed)
        b = 1 if self.form == "whole" else chooser.choice([1, 2, 5])
        n, m = chooser.choice([1, 2, 3, 5, 8, 11]), chooser.choice([1, 3, 4, 16, 33, 70])
        self.x = numbers.integers(-3, 4, (b, n, m))
        self.at = numbers.integers(0, m, m).astype("int32")
        self.steps = chooser.choice([0, 1, 2, 3, 4])

    def expected(self):
        """The output, or None if the call must fail; and a bound on every value on the way."""
        model = Model(self.modes, self.at, self.steps)
        try:
            return np.stack([model.run(self.python, x) for x in self.x]), model.bound()
        except (IndexError, AssertionError):
            return None, model.bound()

    def source(self, dtype):
        body = self.body
        for name, mode in self.modes.items():
            body = body.replace(f"@mode_{name}", MODES[mode])
        if self.form.startswith("batch"):
            body = re.sub(r"\b([xy])\b", r"\1(s)", body)
        text = SOURCES[self.form].replace("@mode_x", MODES[self.modes["x"]])
        text = text.replace("BODY", textwrap.indent(body, "    "))
        callees = [callee for name, callee in SOURCES["callees"].items() if f"{name}(" in text]
        return re.sub(r"\bT\b", dtype, "\n".join([*callees, text]))


def random_program(seed):
    program = Program(seed)
    if program.form == "batch nest" and "return;" in program.body:
        program.form = "batch"
    chooser = program.chooser
    with np.errstate(all="ignore"):
        expected, bound = program.expected()
    limits = {"float32": 2**23, "float64": 2**52, "int32": 2**30, "int64": float("inf")}
    dtype = chooser.choice([name for name, limit in limits.items() if bound < limit])
    x = program.x.astype(dtype, order=chooser.choice("CCF"))
    if program.form == "whole":
        x, expected = x[0], None if expected is None else expected[0]
    tuning = random_tuning(chooser) if chooser.random() < 0.8 else {}
    if chooser.random() < 0.5:
        tuning["item_threads"] = chooser.choice([32, 32, 64, 128])
    if chooser.random() < 0.2:
        tuning["workers"] = 2
    tuning |= {"striding": 64} | ({"hurry": 1} if chooser.random() < 0.7 else {})
    arguments = {"x": x, "at": program.at, "steps": program.steps}
    return Problem(program.source(dtype), arguments, expected, np.zeros(()), tuning, "program")


if __name__ == "__main__":
    sys.exit(run_campaign(examiner(random_program), option_parser(__doc__, "interp,cpu,cuda-sim")))
