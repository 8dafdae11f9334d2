"""Compares dense integer arithmetic, under branches and in short loops, with NumPy.

LLVM and NVIDIA's assembler both reason about ranges and merge neighbouring operations. This mixes
signed and unsigned views of a few values, so that such reasoning has much to get wrong.
"""

import itertools
import operator
import random
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from campaign import examiner_of, option_parser, run_campaign
from comparison import Fault, ndkernel
from expressions import each

ITEMS = 256
SNIPPETS = 12
VARIABLES = "abc"
NAMES = [*"aaaabbc", "u", "u", "item", "step"]


@dataclass(frozen=True)
class Code:
    """An expression, a test or a statement. `form` has `S` and `U` for the two integer types."""

    kind: str
    form: str
    run: Callable  # Takes the variables and then the parts. A statement gives new variables.
    parts: tuple["Code", ...] = ()

    def __call__(self, variables):
        return self.run(variables, *self.parts)

    def text(self, bits):
        parts = (part.text(bits) for part in self.parts)
        return self.form.format(*parts, S=f"int{bits}", U=f"uint{bits}", top=bits - 1)

    def simpler(self):
        """Each piece of code that is this one less a step."""
        yield from (part for part in self.parts if part.kind == self.kind)
        if self.kind == "value" and self.parts:
            yield from map(variable, VARIABLES)
        for k, part in enumerate(self.parts):
            for other in part.simpler():
                yield replace(self, parts=(*self.parts[:k], other, *self.parts[k + 1 :]))


def unsigned(x):
    return x.view(f"u{x.itemsize}")


def low(x):
    return x.astype("uint32").astype("uint64")


def top(x):
    return x.itemsize * 8 - 1


def quotient(a, b):
    return (a - np.fmod(a, b)) // b


def funnel(a, b, count):
    count = unsigned(count & top(a))
    return unsigned(a) << count | unsigned(b) >> 1 >> (top(a) - count)


OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
OPERATORS |= {"&": operator.and_, "|": operator.or_, "^": operator.xor}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# The letters say what each operand is: a value, a test, a count of bits or a divisor.
VALUES = [
    *(("vv", f"{{}} {symbol} {{}}", OPERATORS[symbol]) for symbol in "++--*&|^"),
    ("v", "- {}", operator.neg),
    ("v", "- {}", operator.neg),
    ("v", "~{}", operator.invert),
    ("v", "abs({})", np.abs),
    ("vv", "min({}, {})", np.minimum),
    ("vv", "max({}, {})", np.maximum),
    ("vv", "min({U}({}), {U}({}))", lambda a, b: np.minimum(unsigned(a), unsigned(b))),
    ("vv", "max({U}({}), {U}({}))", lambda a, b: np.maximum(unsigned(a), unsigned(b))),
    ("vc", "{} << ({} & {top})", lambda a, b: a << (b & top(a))),
    ("vc", "{} >> ({} & {top})", lambda a, b: a >> (b & top(a))),
    ("vc", "{U}({}) >> ({} & {top})", lambda a, b: unsigned(a) >> unsigned(b & top(a))),
    ("vvc", "{U}({0}) << ({2} & {top}) | {U}({1}) >> 1 >> ({top} - ({2} & {top}))", funnel),
    ("vd", "{} / {}", quotient),
    ("vd", "{U}({}) / {U}({})", lambda a, b: unsigned(a) // unsigned(b)),
    ("vd", "{U}({}) % {U}({})", lambda a, b: unsigned(a) % unsigned(b)),
    ("vv", "uint64(uint32({})) * uint32({}) >> 32", lambda a, b: low(a) * low(b) >> 32),
    ("vv", "int64({}) * {} >> 32", lambda a, b: a.astype("int64") * b >> 32),
    ("v", "popcount({})", lambda a: each("int32", int.bit_count, unsigned(a))),
    ("v", "clz({})", lambda a: top(a) + 1 - each("int32", int.bit_length, unsigned(a))),
    ("tvv", "{} ? {} : {}", np.where),
    ("tvv", "{} ? {} : {}", np.where),
    ("t", "{}", lambda test: test),
]
NARROWINGS = [
    ("v", f"{name}({{}})", operator.methodcaller("astype", name))
    for name in ("int8", "uint8", "int16", "uint16", *["int32", "uint32"] * 2)
]
TESTS = [
    ("vv", "({} == {})", operator.eq),
    ("vv", "({} != {})", operator.ne),
    *(("vv", f"({{}} {symbol} {{}})", test) for symbol, test in COMPARISONS.items()),
    *(
        ("vv", f"({{U}}({{}}) {symbol} {{U}}({{}}))", lambda a, b, f=f: f(unsigned(a), unsigned(b)))
        for symbol, f in COMPARISONS.items()
    ),
    ("tt", "({} && {})", operator.and_),
    ("tt", "({} || {})", operator.or_),
]


def variable(name):
    return Code("value", name, operator.itemgetter(name))


def constant(number):
    def run(variables):
        return np.full(ITEMS, number).astype(variables["a"].dtype)

    text = f"({number + 1}l - 1)" if number == -(2**63) else f"{number}l"
    return Code("value", f"{{S}}({text})", run)


def operation(kind, form, function, parts):
    def run(variables, *operands):
        result = function(*(operand(variables) for operand in operands))
        return result if kind == "test" else result.astype(variables["a"].dtype)

    return Code(kind, form if kind == "test" else f"{{S}}({form})", run, tuple(parts))


def assignment(name, value):
    return Code("statement", f"{name} = {{}};", lambda v, x: v | {name: x(v)}, (value,))


def sequence(first, second):
    return Code("statement", "{} {}", lambda v, a, b: b(a(v)), (first, second))


def branch(*parts):
    def run(variables, test, then, otherwise):
        holds, yes, no = test(variables), then(variables), otherwise(variables)
        return {name: np.where(holds, yes[name], no[name]) for name in variables}

    return Code("statement", "if ({}) {{ {} }} else {{ {} }}", run, parts)


def loop(counter, bound, body):
    """In `body`, `step` counts from -2."""

    def run(variables, bound, body):
        counts, state = bound(variables), variables
        for k in range(counts.max()):
            after = body(state | {"step": np.full_like(counts, k - 2)})
            state = {name: np.where(k < counts, after[name], x) for name, x in state.items()}
        return state | {"step": variables["step"]}

    form = "for (K in {}) {{ {S} step = K - 2; {} }}".replace("K", counter)
    return Code("statement", form, run, (bound, body))


def halving(counter, first, body):
    """LLVM unrolls this late, and leaves its shifts by `step` for the assembler to fold."""

    def run(variables, body):
        state = variables
        for k in range(first.bit_length()):
            state = body(state | {"step": np.full_like(state["step"], (first >> k) - 1)})
        return state | {"step": variables["step"]}

    form = f"int32 K = {first}; while (K > 0) {{{{ {{S}} step = K - 1; {{}} K /= 2; }}}}"
    return Code("statement", form.replace("K", counter), run, (body,))


def edges(bits):
    half = 2 ** (bits - 1)
    return [0, 0, 1, -1, 2, -2, 32, 255, 2**15, 2**16 - 1, half // 2, half - 1, -half, 1 - half]


class Snippets:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.bits = self.pick([16, 32, 32, 64, 64])
        self.counters = (f"k{k}" for k in itertools.count())
        columns = {name: [self.number() for _ in range(ITEMS)] for name in VARIABLES}
        # `u` is the same for all items, which lets a GPU use other instructions.
        columns |= {"u": [self.number()] * ITEMS, "item": range(ITEMS), "step": [0] * ITEMS}
        self.inputs = {name: np.int64(x).astype(f"int{self.bits}") for name, x in columns.items()}
        self.forms = VALUES
        self.names = NAMES

    def number(self):
        half = 2 ** (self.bits - 1)
        small, large = self.random.randrange(-9, 40), self.random.randrange(-half, half)
        return self.pick([self.pick(edges(self.bits))] * 2 + [small, small, large])

    def operand(self, letter, depth):
        if letter == "t":
            return self.of("test", TESTS, depth)
        if letter == "d":
            return replace(constant(self.pick([2, 3, 7, 8, 10, 256, 1000])), kind="divisor")
        if letter == "c" and self.random.random() < 0.8:
            is_step = self.pick(self.names) == "step"
            return variable("step") if is_step else constant(self.random.randrange(1, self.bits))
        if self.names.count("step") > 1 and self.random.random() < 0.15:
            return self.folding()
        if depth > 0 and self.random.random() < 0.75:
            return self.of("value", self.forms, depth)
        if self.random.random() < 0.3:
            return constant(self.number())
        return variable(self.pick(self.names))

    def folding(self):
        """A value that is 0, -1 or another variable once `step` is known."""

        def by(form, *parts):
            return operation("value", *next(v[1:] for v in VALUES if v[1] == form), parts)

        zero = by("{U}({}) >> ({} & {top})", constant(self.pick([1, 2])), variable("step"))
        value = by(f"{{}} {self.pick('&&*^+')} {{}}", variable(self.pick(NAMES)), zero)
        return self.pick([value, by("~{}", value)])

    def of(self, kind, forms, depth):
        letters, form, function = self.pick(forms)
        return operation(kind, form, function, [self.operand(x, depth - 1) for x in letters])

    def bound(self):
        """LLVM leaves the longest of these loops for the assembler to unroll."""
        if self.random.random() < 0.5:
            return constant(self.pick([2, 2, 3, 4, 4, 9, 17, 31, 67]))
        name = self.pick("ub")
        return Code("bound", f"{name} & 7", lambda variables: variables[name] & 7)

    def repeated(self, body):
        if self.random.random() < 0.4:
            return halving(next(self.counters), self.pick([1, 2, 4, 9, 33]), body)
        return loop(next(self.counters), self.bound(), body)

    def statement(self, depth):
        choice = self.random.random() if depth > 0 else 1
        if choice < 0.4:
            return sequence(self.statement(depth - 1), self.statement(depth - 1))
        if choice < 0.6:
            return branch(self.operand("t", 2), *(self.statement(depth - 1) for _ in range(2)))
        if choice < 0.7:
            return self.repeated(self.statement(depth - 1))
        return assignment(self.pick("aabc"), self.of("value", self.forms, self.pick([1, 2, 2, 3])))

    def snippet(self):
        """Each keeps to a few operations, so that it repeats them."""
        self.forms = self.random.sample(VALUES, self.pick([2, 3, 5, 8]))
        self.forms += self.random.sample(
            NARROWINGS, self.pick([0, 1, 2] if self.bits > 32 else [0, 0, 1])
        )
        # What is computed from `step` becomes a constant when a loop is unrolled.
        has_steps = self.random.random() < 0.4
        self.names = NAMES + ["step"] * 7 * has_steps
        last = assignment("a", self.of("value", self.forms, self.pick([1, 2, 3])))
        if has_steps:
            last = self.repeated(last)
        return sequence(self.statement(self.pick([0, 1, 2, 3])), last)


def first_wrong(snippets, maker, device):
    """The first of `snippets` that leaves a wrong value in `a`, and how; or None."""
    word, inputs = f"int{maker.bits}", maker.inputs
    start = f"{word} a = x(0, i), b = x(1, i), c = x(2, i), item = i, step = 0;"
    body = "\n".join(
        f"{{ {start} {code.text(maker.bits)} y({k}, i) = a; }}" for k, code in enumerate(snippets)
    )
    signature = f"({word}[{len(snippets)}, n] y) << [i in n] << ({word}[3, n] x, {word} u)"
    with warnings.catch_warnings(action="ignore"):
        kernel = ndkernel.nd_kernel(f"{signature}:\n{body}")
    results = kernel(np.stack([inputs[name] for name in VARIABLES]), inputs["u"][0], device=device)
    for code, result in zip(snippets, results, strict=True):
        wanted = code(inputs)["a"]
        if (result != wanted).any():
            at = np.argmax(result != wanted)
            given = ", ".join(f"{name} = {x[at]}" for name, x in inputs.items())
            text = code.text(maker.bits)
            return code, f"{text} leaves a = {result[at]}, not {wanted[at]}, from {word} {given}"
    return None


def shrunk(wrong, maker, device):
    others = wrong[0].simpler()
    while some := list(itertools.islice(others, SNIPPETS)):
        if smaller := first_wrong(some, maker, device):
            wrong, others = smaller, smaller[0].simpler()
    return wrong


def solve(seed, devices, announce):
    maker = Snippets(seed)
    snippets = [maker.snippet() for _ in range(SNIPPETS)]
    with np.errstate(all="ignore"):
        for device in devices:
            announce(device)
            if wrong := first_wrong(snippets, maker, device):
                return Fault(device, "wrong", shrunk(wrong, maker, device)[1]), []
    return None, []


if __name__ == "__main__":
    sys.exit(run_campaign(examiner_of(solve), option_parser(__doc__, "cpu,cuda-sim")))
