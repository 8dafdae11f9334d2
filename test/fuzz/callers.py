"""Compares random programs that call a kernel with plans of its own with `interp`, exactly.

The callee comes from cliff_kernels.py, time_loops.py or products.py, or has an axis that becomes
serial unasked. It is called once, in a loop, or by each item of a batch. The caller makes some of
its inputs, passes some as slices, changes them after the call, and works on its results. So each
plan meets fusion, loops on the device and local arrays.
"""

import random
import re
import sys
from typing import NamedTuple

import numpy as np
from campaign import option_parser, run_campaign
from cliff_kernels import Compared, random_cliff
from problems import examiner
from products import random_product
from time_loops import random_loop

SIGNATURE = re.compile(r"^\((.*)\) << \[.*\] << \((.*)\).*:$", re.MULTILINE)
PARAMETER = re.compile(r"(?:^|, )(\w+)(?:\[(.*?)\])? (\w+)")
# The caller's axes, and its body, in which `$` does the call.
FORMS = {
    "once": ("", "$"),
    "loop": ("", "for (turn in turns) { $ }"),
    "wrapped loop": ("", "for (turn in mod(turns * 6364136223846793005, 3) + 1) { $ }"),
    "while": ("", "while (count < turns) { $ count++; }"),
    "branch": ("", "count = turns; if (count > 0) { $ }"),
    "batch": ("item in turns", "$"),
    "batch nest": ("", "for [item in turns] { $ }"),
}


class Parameter(NamedTuple):
    type: str
    dims: str
    name: str

    def declared(self, name, *outer):
        dims = ",".join([*outer, *[self.dims] * bool(self.dims)])
        return f"{self.type}[{dims}] {name}" if dims else f"{self.type} {name}"

    def unchanged(self, value):
        """An expression equal to `value`, which the compiler has to compute."""
        return value if self.type == "bool" else f"{self.type}({value} * {self.type}(unit))"


class Caller:
    def __init__(self, chooser, signature, slicer):
        self.chooser, self.slicer = chooser, slicer
        self.outputs, self.inputs = (
            [Parameter(*parts) for parts in PARAMETER.findall(signature[side])] for side in (1, 2)
        )
        self.form = chooser.choice(["once", "loop", "batch", *FORMS])
        self.before, self.after = [], []

    def argument(self, given):
        is_in_place = given in self.outputs
        if not is_in_place and (not given.dims or self.chooser.random() < 0.4):
            return given.name
        local = f"own_{given.name}"
        value = given.unchanged(given.name)
        if given.dims.count(",") == 1 and not is_in_place and self.chooser.random() < 0.3:
            turned = given._replace(dims=",".join(given.dims.split(",")[::-1]))
            self.before.append(f"{turned.declared(local)} = transpose({value});")
            return f"transpose({local})"
        self.before.append(f"{given.declared(local)} = {value};")
        if given.type != "bool" and self.chooser.random() < 0.3:
            self.after.append(self.overwriting(given, local))
        is_sliced = given.dims and self.slicer and self.slicer.random() < 0.2
        return self.sliced(given, local) if is_sliced else local

    def sliced(self, given, local):
        """All of `local`, in a way that leaves no index of the callee affine."""
        first, *rest = given.dims.split(",")
        return f"{local}({', '.join([f'0:{first}:unit', *':' * len(rest)])})"

    def overwriting(self, given, local):
        changed = f"{local} = {given.type}({local} + {given.type}(unit));"
        return f"{changed} seen += sum(int64({local} != {given.name}));"

    def target(self, result):
        place = f"out_{result.name}" + "(item)" * self.form.startswith("batch")
        if self.chooser.random() < 0.4:
            return place
        local = f"new_{result.name}"
        self.before.append(f"{result.declared(local)};")
        self.after.append(f"{place} = {result.unchanged(local)};")
        if result.dims and self.chooser.random() < 0.3:
            self.after.append(f"seen += sum(int64({local} != 0));")
        return local

    def source(self):
        arguments = ", ".join(map(self.argument, self.inputs))
        targets = ", ".join(map(self.target, self.outputs))
        call = f"{f'({targets})' if len(self.outputs) > 1 else targets} = callee({arguments});"
        self.chooser.shuffle(self.after)
        axes, body = FORMS[self.form]
        body = body.replace("$", "\n    ".join([*self.before, call, *self.after]))
        batch = ["turns"] * self.form.startswith("batch")
        outputs = [each.declared(f"out_{each.name}", *batch) + " = 0" for each in self.outputs]
        outputs += ["int64 seen = 0", "int64 count = 0"]
        inputs = [each.declared(each.name) for each in self.inputs] + ["int32 unit", "int64 turns"]
        signature = f"({', '.join(outputs)}) << [{axes}] << ({', '.join(inputs)})"
        return f"kernel caller {signature}:\n    {body}\n"


def random_recurrence(seed):
    chooser = random.Random(f"recurrence {seed}")
    item = chooser.choice(
        [
            "y(i, j) += y(i - 1, j) * x(j);",
            "y(i - 1, j) = y(i, m - 1 - j) + x(j);",
            "y(i, j) = x(j) + i; y(i - 1, j) = -i;",
            "if (i % 3 != 0) y(0, j) = x(j) * i;",
        ]
    )
    axes, body = chooser.choice([("i in 1:n, j in m", ""), ("", "for [i in 1:n, j in m]")])
    source = f"(int32[n,m] y) << [{axes}] << (int32[n,m] y, int32[m] x):\n    {body} {{ {item} }}\n"
    values, n, m = np.random.default_rng(seed), chooser.randint(1, 40), chooser.randint(1, 150)
    y, x = (values.integers(-3, 4, shape, np.int32) for shape in ((n, m), m))
    return Compared(source, {"y": y, "x": x}, None, tuning={"magnify": chooser.choice([1, 32])})


def random_misfit(seed):
    """Sizes that may not fit, in code that data may skip."""
    chooser = random.Random(f"misfit {seed}")
    uses = ["y += a * b;", "s += sum(a * b);", "s += sum(gaps(b));", "y(0:1) += b;", "y += 2 * a;"]
    around = ["if (a(0) > 0)", "while (turns++ < a(0))", "for (t in 3) if (t < a(0))"]
    source = f"""kernel gaps (int32[n-2] y) << [i in n-2] << (int32[n] x): y(i) = x(i + 2) - x(i);
kernel caller (int32[n] y = 0, int32 s = 0, int32 turns = 0) << [] << (int32[n] a, int32[m] b):
    {chooser.choice(around)} {{ {" ".join(chooser.choices(uses, k=chooser.randint(1, 3)))} }}
"""
    values, n = np.random.default_rng(seed), chooser.choice([1, 2, 9, 300])
    a, b = (values.integers(-1, 4, m, np.int32) for m in (n, chooser.choice([n, n, 1, n + 1])))
    tuning = {"magnify": chooser.choice([1, 32]), "ahead": chooser.choice([0, 0, 1])}
    return Compared(source, {"a": a, "b": b}, None, tuning=tuning, name="caller")


def random_caller(seed):
    if seed % 41 == 40:
        return random_misfit(seed)
    chooser = random.Random(f"caller {seed}")
    maker = chooser.choice([random_cliff] * 3 + [random_loop, random_product])
    callee = (random_recurrence if seed % 13 == 12 else maker)(seed)
    signature = SIGNATURE.search(callee.source)
    source = callee.source.replace(signature[0], f"kernel callee {signature[0]}")
    # Through such a slice, the analysis cannot tell that these do not race.
    slicer = None if re.search(r"@wrap|swap\(", source) else random.Random(f"slices {seed}")
    source += Caller(chooser, signature, slicer).source()
    scalars = {"unit": np.int32(1), "turns": np.int64(chooser.choice([1, 2, 2, 3]))}
    knobs = {"keep_on_device": [0, 1, 1], "item_threads": [32, 64], "hurry": [1]}
    tuning = {knob: chooser.choice(of) for knob, of in knobs.items() if chooser.random() < 0.5}
    arguments, tuning = callee.arguments | scalars, callee.tuning | tuning
    return Compared(source, arguments, None, tuning=tuning, name="caller")


if __name__ == "__main__":
    sys.exit(run_campaign(examiner(random_caller), option_parser(__doc__, "cpu,cuda-sim")))
