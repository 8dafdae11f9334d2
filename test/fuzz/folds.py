"""Compares random loops that fold a row into one value with Python, exactly.

| Fold       | The language fixes                                                       |
|------------|--------------------------------------------------------------------------|
| half       | One rounding after the outermost loop; one at each update if `@strict`   |
| product    | The order of the factors, from the old value on                          |
| strict sum | The order of the terms                                                   |
| extremum   | Which of two equal values an `if` keeps, and so the sign of a zero       |
| range      | The values of the counter, whatever the bounds and the step              |
"""

import itertools
import operator
import random
import sys
from typing import NamedTuple

import numpy as np
from campaign import option_parser, run_campaign
from loop_text import loop_text, random_form
from problems import Problem, examiner
from random_calls import EXTREMES, long_sum_tuning, numpy_type, random_tuning
from random_values import spelled_integer

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Level(NamedTuple):
    """A loop or a serial axis. It does `leave` in the rounds that `flags` marks."""

    counter: str
    extent: str
    form: str
    leave: str
    flags: np.ndarray

    def around(self, body):
        test = f"if (skip_{self.counter}({self.counter})) {self.leave}; " * bool(self.leave)
        return loop_text(self.form, self.counter, self.extent, test + body)


def rounds(levels, outer=()):
    """Yields the counters of each round that reaches the update. Gives True after a `return`."""
    if not levels:
        yield outer
        return False
    level = levels[0]
    for counter, is_marked in enumerate(level.flags):
        if is_marked and level.leave != "continue":
            return level.leave == "return"
        has_returned = not is_marked and (yield from rounds(levels[1:], (*outer, counter)))
        if has_returned and level.form != "serial":
            return True
    return False


class Fold:
    """Each item folds its part of `x` into a local, its own element, a row or a scattered place."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(f"fold {seed}"), np.random.default_rng(seed)
        self.pick = self.random.choice
        self.choose_update()
        self.place = self.pick(self.places)
        self.in_func = self.chance(0.25)
        self.levels = self.choose_levels()
        self.items = self.pick([1, 3, 8, 20, 33])
        self.at = self.numbers.permutation(self.items).astype("int32")
        shape = [self.items, *(len(level.flags) for level in self.levels)]
        self.x = self.terms(shape).astype(numpy_type(self.dtype))
        if self.chance(0.4):
            self.x = np.asfortranarray(self.x)

    def chance(self, probability):
        return self.random.random() < probability

    def choose_levels(self):
        has_steps = self.place != "local" and self.chance(0.25)
        count = self.pick([1, 1, 2]) if self.place != "row" else 2 - has_steps
        count = 0 if has_steps and self.place != "row" and self.chance(0.4) else count
        names = [("t", "s")] * has_steps + [("j", "m"), ("k", "p")][:count]
        long = 0 if self.place == "row" else self.random.randrange(len(names))
        sizes = [self.pick([1, 2, 3, 8]) for _ in names]
        sizes[long] = self.pick([40, 300, 1024, 2500, 4096, 4099])
        return [self.level(*name, size) for name, size in zip(names, sizes, strict=True)]

    def level(self, counter, extent, size):
        flags = np.zeros(size, bool)
        if counter == "t":
            return Level(counter, extent, "serial", "", flags)
        leave = self.pick(["", "", "", "", "break", "continue", "return"])
        if leave == "continue":
            flags = self.numbers.random(size) < 0.1
        elif leave:
            flags[-self.pick([1, 1, 1 + size // 8])] = size > 1 and self.chance(0.7)
        return Level(counter, extent, random_form(self.random, leave == "continue"), leave, flags)

    def statement(self, target, term):
        if self.place == "local" and self.chance(0.3):
            steps = f"{{ {self.dtype} old = v; auto next = old {self.symbol} {term}; v = next; }}"
            return self.pick([steps, f"v = at(i) >= 0 ? v {self.symbol} {term} : v;"])
        if self.chance(0.2):
            return f"{target} = {target} {self.symbol} {term};"
        return f"{target} {self.symbol}= {term};"

    def step(self, old, term):
        return OPERATORS[self.symbol](old, term)

    def carried_type(self):
        return numpy_type(self.dtype)

    def expected(self):
        carried = self.carried_type()
        width = self.x.shape[-1] if self.place == "row" else 1
        totals = np.full([width, self.items], float(self.start), carried)
        terms = np.moveaxis(self.x, 0, -1).astype(carried)
        for counters in rounds(self.levels):
            column = counters[-1] if self.place == "row" else 0
            totals[column] = self.step(totals[column], terms[counters])
        totals = totals.astype(self.x.dtype)
        if self.place == "scatter":
            return totals[0][np.argsort(self.at)]
        return totals.T if self.place == "row" else totals[0]

    def inputs(self):
        """The declaration and the value of each, by name."""
        dims = ",".join(level.extent for level in self.levels)
        inputs = {"x": (f"{self.dtype}[n,{dims}] x", self.x), "at": ("int32[n] at", self.at)}
        for level in self.levels:
            name = f"skip_{level.counter}"
            inputs |= {name: (f"bool[{level.extent}] {name}", level.flags)} if level.leave else {}
        return inputs

    def loops(self):
        counters = [level.counter for level in self.levels]
        targets = {"local": "v", "own": "y(i)", "row": f"y(i, {counters[-1]})"}
        text = self.statement(targets.get(self.place, "y(at(i))"), f"x(i, {', '.join(counters)})")
        for level in reversed(self.levels):
            text = text if level.form == "serial" else level.around(text)
        return text

    def source(self):
        dims = f"n,{self.levels[-1].extent}" if self.place == "row" else "n"
        inputs = [declaration for declaration, _ in self.inputs().values()]
        has_steps, is_local = self.levels[0].form == "serial", self.place == "local"
        func, body = "", self.loops()
        if self.in_func:
            target = f"{self.dtype} &v" if is_local else f"{self.dtype}[{dims}] &y"
            parameters = [target, "int64 i", *["int64 t"] * has_steps, *inputs]
            func = f"func void fold({', '.join(parameters)}) {{\n    {body}\n}}\n"
            body = f"fold({', '.join(text.split()[-1].lstrip('&') for text in parameters)});"
        if is_local:
            body = body.replace("return;", "{ y(i) = v; return; }")
            body = f"{self.dtype} v = {self.start};\n    {body}\n    y(i) = v;"
        axes = "serial t in s, " * has_steps + "i in n"
        signature = f"({self.dtype}[{dims}] y = {self.start}) << [{axes}] << ({', '.join(inputs)})"
        return f"{func}{signature}{' @strict' * self.strict}:\n    {body}\n"

    def problem(self):
        arguments = {name: value for name, (_, value) in self.inputs().items()}
        return Problem(self.source(), arguments, self.expected())


class HalfFold(Fold):
    """Nothing rounds in `float32`. In the half type, sums stall and products round or overflow."""

    def choose_update(self):
        self.dtype, self.symbol = self.pick(["float16", "bfloat16"]), self.pick("++++-*")
        self.strict, self.start = self.chance(0.2), self.pick("13" if self.symbol == "*" else "003")
        self.places = ["local", "local", "own", "row"] + ["scatter"] * (not self.strict)

    def carried_type(self):
        return numpy_type(self.dtype if self.strict else "float32")

    def terms(self, shape):
        if self.symbol != "*":
            return self.numbers.integers(1, self.pick([2, 4]), shape)
        factors = self.numbers.choice([-1.0, 1.0], shape)
        for row in factors:
            places = self.numbers.choice(row.size, 13, replace=False)
            row.flat[places] = [3] * 7 + [1024] * 3 + [1 / 1024] * 3
        return factors


class Product(Fold):
    """Any other grouping of these factors overflows, or rounds differently."""

    def choose_update(self):
        self.dtype, self.symbol = self.pick(["float32", "float64"]), "*"
        self.factors = self.pick(["growing", "swinging", "near 1"])
        self.strict = self.factors == "near 1"  # Nothing else promises C's rounding.
        self.start = "0" if self.factors == "growing" else self.pick("113")
        self.places = ["local", "own", "own", "row"]

    def terms(self, shape):
        if self.factors == "growing":
            return np.full(shape, self.pick([2, 1e30]))
        if self.factors == "near 1":
            return np.exp(self.numbers.uniform(-0.1, 0.1, shape))
        is_odd = np.indices(shape)[1:].sum(0) // self.pick([1, 1, 2]) % 2
        return self.pick([2.0, 16.0]) ** (1 - 2 * is_odd)


class StrictSum(Fold):
    """A large term swallows the small ones before it, in `float32` and in any wider total."""

    def choose_update(self):
        self.dtype, self.symbol = self.pick(["float32", "float64", "float64"]), self.pick("++-")
        self.strict, self.start = True, "0"
        self.places = ["local", "own", "row", "scatter", "scatter"]

    def terms(self, shape):
        large = 2.0 ** (100 if self.dtype == "float32" else 996)
        cycle = self.pick([[large, 1, -large, 1], [1, large, 2, 3, -large], [large, -large, 1]])
        return np.broadcast_to(np.resize(cycle, shape[1:]), shape).copy()


class Extremum(Fold):
    """The least or greatest value is a zero, and there are zeros of both signs."""

    def choose_update(self):
        self.dtype = self.pick(["float32", "float32", "float64", "float16"])
        self.symbol, self.strict = self.pick(["<", ">", *TESTS]), self.chance(0.1)
        self.start = self.pick(["0.0", "-0.0", "inf" if "<" in self.symbol else "-inf"])
        self.places = ["local", "local", "local", "own", "row"]

    def statement(self, target, term):
        if self.chance(0.25):
            return f"{target} = {term} {self.symbol} {target} ? {term} : {target};"
        return f"if ({term} {self.symbol} {target}) {target} = {term};"

    def step(self, old, term):
        return np.where(TESTS[self.symbol](term, old), term, old)

    def terms(self, shape):
        others = np.array([1, 2.5, np.nan] * self.pick([1, 30])) * (1 if "<" in self.symbol else -1)
        return self.numbers.choice([0.0, -0.0, *others], shape)


def random_bound(chooser, name, values):
    """Gives its text, its declaration or None, and its value for each item."""
    values = [chooser.choice(values) for _ in range(24)]
    form = chooser.choice(["literal", "scalar", "scalar", "array"])
    if form == "array":
        return f"{name}(i)", f"int64[n] {name}", values
    if form == "scalar":
        return name, f"int64 {name}", values[:1] * 24
    return spelled_integer(values[0]), None, values[:1] * 24


def range_problem(seed):
    """Hashes the first few values of a counter. A `break` ends a loop that has many more."""
    chooser = random.Random(f"range {seed}")
    long_steps = [step for step in EXTREMES if abs(step) > 2**60]
    most = chooser.choice([1, 3, 5, None])
    steps = long_steps + [1, -1, 1, -1, 2, -3, 2**32] * (2 * bool(most))
    choices = {"first": EXTREMES, "last": EXTREMES, "step": steps}
    bounds = {name: random_bound(chooser, name, values) for name, values in choices.items()}
    texts, declarations, columns = zip(*bounds.values(), strict=True)
    leave = f" if (++count == {most}) break;" if most else ""
    source = (
        f"(uint64[n] y = 0) << [i in n] << ({', '.join(filter(None, declarations))}):\n"
        f"    int32 count = 0;\n"
        f"    for (k in {':'.join(texts)}) {{ y(i) = 31 * y(i) + k + 7;{leave} }}\n"
    )
    arguments = {
        name: np.array(values if "[" in declaration else values[0])
        for name, (_, declaration, values) in bounds.items()
        if declaration
    }
    counters = [list(itertools.islice(range(*row), most)) for row in zip(*columns, strict=True)]
    hashes = [sum((k + 7) * 31**age for age, k in enumerate(row[::-1])) for row in counters]
    return Problem(source, arguments | {"n": 24}, np.array([h % 2**64 for h in hashes], "uint64"))


def random_fold(seed):
    chooser = random.Random(seed)
    kind = chooser.choice([HalfFold, HalfFold, HalfFold, Product, StrictSum, Extremum, None, None])
    with np.errstate(all="ignore"):
        problem = kind(seed).problem() if kind else range_problem(seed)
    problem.tuning = random_tuning(chooser) if chooser.random() < 0.6 else {}
    problem.tuning |= long_sum_tuning(seed)
    return problem


if __name__ == "__main__":
    sys.exit(run_campaign(examiner(random_fold), option_parser(__doc__, "interp,cpu,cuda-sim")))
