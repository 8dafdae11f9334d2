"""Compares random short loops over arrays in place with `interp`, exactly.

Their calls are too small for a plan, so on a CPU it is LLVM that vectorises them. They have what
its vectorisers must guard: loads and stores under branches, neighbours, masked indices, and
counters that wrap.
"""

import sys

from campaign import option_parser, run_campaign
from cliff_kernels import Compared
from problems import examiner
from random_scans import Maker

TYPES = ["uint8", "int16", "int32", "int32", "int64", "float32", "float64"]
MASKS = [1, 3, 7, 15, 255]
# The head and the end of each form of loop.
LOOPS = [
    ("for (i in n) {", "}"),
    ("for (i in n - 1:-1:-1) {", "}"),
    ("for (i in 0:n:2) {", "}"),
    ("uint32 i = 0; while (i < n) {", "i++; }"),
    ("uint16 i = 0; while (i < n) {", "i++; }"),
    ("for (int32 i = 0; i < n; i++) {", "}"),
]


class SmallLoop(Maker):
    def write(self):
        self.sizes = {"n": self.size(8, 17, 64, 300), "256": 256}
        self.is_parallel = self.chance(0.3)
        self.types = {name: self.pick(TYPES) for name in "abw"}
        for name in "ab":
            self.array(name, self.types[name], "n", 0, 9)
        self.array("c", self.pick(TYPES), "n", 0, 3)
        self.array("table", self.types["w"], "256", 0, 9)
        steps = " ".join(self.statement() for _ in range(self.pick([1, 1, 2, 3])))
        item = f"{self.types['a']} t = 7; {steps} y(i) = t;"
        head, end = ("", "") if self.is_parallel else self.pick(LOOPS)
        ring = "" if self.is_parallel else f"k = (k + 1) & {self.pick(MASKS)};"
        self.axes = "i in n" if self.is_parallel else ""
        self.body = f"{self.types['w']}[256] w = table; int32 k = 0; {head} {item} {ring} {end}"
        if not self.is_parallel:
            self.body += " kept = w;"

    def place(self):
        """An element that the item or the iteration may write."""
        own = f"{self.pick('aab')}(i)"
        if self.is_parallel:
            return own
        masked = self.pick([f"i & {self.pick(MASKS)}", "uint8(i + 3)", "k"])
        return self.pick([own, own, f"w({masked})"])

    def value(self):
        """A whole number from 0 to 8, which every type holds."""
        if not self.is_parallel and self.chance(0.15):
            return f"{self.pick('ab')}(min(i + {self.pick([1, 2, 5])}, n - 1))"
        masked = f"{self.pick(['table', 'w'])}(i & {self.pick(MASKS)})"
        return self.pick(["t", "c(i)", "3", masked, self.place(), self.place()])

    def statement(self):
        place, test = self.place(), self.pick(["c(i) > 0", f"{self.value()} > {self.value()}"])
        plain = self.pick(
            [
                f"t = {place}; {place} = {self.value()};",
                f"{place} = {self.value()};",
                f"t = max({self.value()}, {self.value()});",
            ]
        )
        other = f"{self.place()} = {self.value()};"
        return self.pick(
            [plain, f"if ({test}) {{ {plain} }}", f"if ({test}) {{ {plain} }} else {other}"]
        )


def random_small_loop(seed):
    maker = SmallLoop(seed)
    maker.write()
    declared = {name: f"{form} {name}" for name, (form, _) in maker.inputs.items()}
    outputs = f"float64[n] y = 0, float64[256] kept = 0, {declared['a']}, {declared['b']}"
    source = (
        f"({outputs}) << [{maker.axes}] << ({', '.join(declared.values())}):\n    {maker.body}\n"
    )
    return Compared(source, {name: value for name, (_, value) in maker.inputs.items()}, None)


if __name__ == "__main__":
    sys.exit(run_campaign(examiner(random_small_loop), option_parser(__doc__, "cpu,cuda-sim")))
