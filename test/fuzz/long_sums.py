"""Compares `float32` and `complex64` sums of tens of millions of terms with NumPy's in `float64`.

Two indices run over the terms, each as an axis or a loop. The inputs are broadcast along the longer
one, so they take little memory, and the reference is a short sum times that length.
"""

import random
import sys

import numpy as np
from campaign import option_parser, run_campaign
from loop_text import loop_text, random_form
from problems import Problem, examiner

ACCURACY = 1e-3  # Relative to the sum of the terms' magnitudes.
MOST_LAUNCHES = 3000


class LongSum:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(f"sum {seed}"), np.random.default_rng(seed)
        self.pick = self.random.choice
        self.dtype = self.pick(["float32", "float32", "complex64"])
        self.short = self.pick([1, 1, 1, 2, 3, 64, 1000, 2500, 20_000])
        self.long = self.pick([20_000_000, 2**25 + 2**22, 50_000_001]) // self.short
        sizes = self.random.sample([("short", self.short), ("long", self.long)], 2)
        self.extents = dict(zip("ij", sizes, strict=True))
        if self.short == 1 and self.chance(0.7):
            self.extents = {"i": ("long", self.long)}
        self.axes = list(self.extents)[: self.pick([0, 1, 1, 1, 2])]
        self.is_serial = self.chance(0.2) and self.can_be_serial()
        self.place = self.pick(["scalar", "scalar", "bins", "bins", "bins", "own"])
        self.bins = self.pick([1, 7, 256, 9000, 300_000, 300_000])
        has_loop = len(self.axes) < len(self.extents)
        self.has_local = has_loop and self.place != "bins" and self.chance(0.6)
        self.sign = self.pick([1, 1, 1, -1])
        self.test = self.pick(["", "", "", "skip"] + ["break"] * has_loop)

    def chance(self, probability):
        return self.random.random() < probability

    def can_be_serial(self):
        """A step with several items may be a launch of its own."""
        return len(self.axes) == 1 or (len(self.axes) == 2 and self.extents["i"][1] < MOST_LAUNCHES)

    def terms(self):
        parts = self.pick(
            [
                np.ones([2, self.short]),
                np.full([2, self.short], 0.1),
                self.numbers.uniform(0, 1, [2, self.short]),
                self.numbers.uniform(-1, 3, [2, self.short]),
            ]
        )
        return (parts[0] if self.dtype == "float32" else parts[0] + 1j * parts[1]).astype(
            self.dtype
        )

    def places(self):
        """Most terms go to one bin, or to two that take turns."""
        crowded = np.resize(self.numbers.integers(0, self.bins, self.pick([1, 1, 2])), self.short)
        strays = self.numbers.random(self.short) < self.pick([0, 0.1, 0.3])
        return np.where(strays, self.numbers.integers(0, self.bins, self.short), crowded)

    def spread(self, values):
        """`values` runs along the short index, and is repeated along the long one."""
        names, shape = zip(*self.extents.values(), strict=True)
        return np.broadcast_to(values.reshape([-1 if n == "short" else 1 for n in names]), shape)

    def update(self, target, term, sign):
        symbol, name = ("+", "Add") if sign > 0 else ("-", "Sub")
        forms = [f"{target} {symbol}= {term};"] * 4 + [f"{target} = {target} {symbol} {term};"]
        forms += [f"atomic{name}({target}, {term});"] * (target != "v")
        forms += [f"add({target}, {'-' * (sign < 0)}{term});"]
        if self.dtype == "complex64":
            forms += [" ".join(f"{target}.{p} {symbol}= {term}.{p};" for p in ["real", "imag"])]
        return self.pick(forms)

    def own_index(self):
        """The short index, if an item can keep a sum for each of its values."""
        counter = next((c for c, (name, _) in self.extents.items() if name == "short"), None)
        is_free = counter in self.axes or not self.has_local
        return counter if self.place == "own" and is_free else None

    def body(self, target):
        indices = ", ".join(self.extents)
        text = self.update("v" if self.has_local else target, f"x({indices})", self.sign)
        tests = {"skip": f"if (at({indices}) >= 0) ", "break": f"if (at({indices}) < 0) break; "}
        text = f"{tests.get(self.test, '')}{{ {text} }}"
        for counter, (extent, _) in reversed(list(self.extents.items())[len(self.axes) :]):
            text = loop_text(random_form(self.random), counter, extent, text)
        if self.has_local:
            return f"{self.dtype} v = 0;\n    {text}\n    {self.update(target, 'v', 1)}"
        return text

    def source(self):
        dims = ",".join(name for name, _ in self.extents.values())
        shape, target = "", "y"
        if self.place == "bins":
            shape, target = f"[{self.pick(['b', self.bins])}]", f"y(at({', '.join(self.extents)}))"
        elif counter := self.own_index():
            shape, target = "[short]", f"y({counter})"
        axes = ", ".join(f"{counter} in {self.extents[counter][0]}" for counter in self.axes)
        body = self.body(target)
        func = "func void add<V>(V &sum, V term) { sum += term; }\n" * ("add(" in body)
        inputs = f"{self.dtype}[{dims}] x, int32[{dims}] at, int64 b"
        outputs = f"{self.dtype}{shape} y = 0"
        text = f"{func}({outputs}) << [{'serial ' * self.is_serial}{axes}] << ({inputs}):\n"
        return f"{text}    {body}\n".replace("short", "m").replace("long", "n")

    def totals(self, terms, places):
        if self.place != "bins":
            return self.long * (terms if self.own_index() else terms.sum())
        totals = np.zeros(self.bins, terms.dtype)
        np.add.at(totals, places, terms)
        return self.long * totals

    def problem(self):
        terms, places = self.terms(), self.places().astype("int32")
        arguments = {"x": self.spread(terms), "at": self.spread(places), "b": self.bins}
        wide = terms.astype(np.result_type(terms, "float64"))
        expected = np.array(self.sign * self.totals(wide, places))
        return Problem(
            self.source(), arguments, expected, ACCURACY * self.totals(abs(wide), places)
        )


def random_sum(seed):
    return LongSum(seed).problem()


if __name__ == "__main__":
    sys.exit(run_campaign(examiner(random_sum), option_parser(__doc__, "cpu")))
