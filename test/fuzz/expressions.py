"""Compares random expressions with NumPy, which shares no front end with any device.

Types follow docs/language/types.md. Integers are Python's, wrapped after each step. Text has only
the brackets that C's precedence needs, and literals among its leaves, which the compiler folds.
"""

import operator
import random
import sys
import warnings
from dataclasses import dataclass

import numpy as np
from campaign import examiner_of, option_parser, run_campaign
from comparison import Fault, ndkernel
from random_calls import SPECIAL_FLOATS, numpy_type

ITEMS = 67
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
HALVES = ["float16", "bfloat16"]
FLOATS = ["float32", "float64"]
WEAK = "literal"  # A float literal, which is held as a `float64` until it meets another float.
LEVELS = ["?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
PRECEDENCE = {symbol: level for level, text in enumerate(LEVELS) for symbol in text.split()}
PREFIX, PRIMARY = len(LEVELS), len(LEVELS) + 1
LITERALS = {
    "int32": ["0", "1", "2", "3", "7", "8", "31", "32", "255", "2147483647", "0xffff"],
    "uint32": ["0u", "1u", "5u", "4294967295u", "0x80000000"],
    "int64": ["1l", "63l", "2147483648", "9223372036854775807"],
    "uint64": ["2ul", "0xffffffffffffffff"],
    "float32": ["0.0f", "1.0f", "0.3f", "2.0f"],
    WEAK: ["0.0", "1.0", "2.0", "0.1", "0.5", "1e30", "1e-42", "inf", "nan"],
}


def quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def skipping_nan(extremum):
    """NumPy's own `fmin` and `fmax` keep a signalling NaN, which `bitcast` can make."""
    return lambda a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, extremum(a, b)))


def rounded_away(x):
    return np.where(abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


def power(base, exponent):
    """Truncated. One that no integer type holds is only given the right sign."""
    if exponent < 0 and abs(base) != 1:
        return 0 if base else 2**64
    return base ** (exponent if 0 <= exponent < 66 else 66 + exponent % 2)


def folded(index, period):
    """Counts up to half of `period`, and down again."""
    return min(index % period, -index % period) if period else 0


# The element that each mode gives for an index of any size.
BOUNDARIES = {
    "nearest": lambda row, k: row[max(0, min(k, len(row) - 1))],
    "wrap": lambda row, k: row[k % len(row)],
    "reflect": lambda row, k: (row + row[::-1])[k % (2 * len(row))],
    "mirror": lambda row, k: row[folded(k, 2 * len(row) - 2)],
    "constant(9)": lambda row, k: row[k] if 0 <= k < len(row) else 9,
}
# Limits on a base's magnitude and on an exponent, within which each power fits the type exactly.
EXACT_POWERS = {
    "float32": [(2, 127), (5, 10), (16, 6), (255, 3), (4095, 2)],
    "float64": [(2, 1000), (3, 33), (10, 15), (200, 6), (9000, 4), (200_000, 3)],
}
POWER_FORMS = {
    "integers": "pow({a}, {b})",
    "float": "pow({T}({a}), {b})",
    "floats": "pow({T}({a}), {T}({b}))",
    "root": "pow({T}({a}) * {a}, {T}({b}) / 2)",
}
# These reach past 2**53, and past every integer type.
INTEGER_POWERS = [(3, 45), (10, 21), (200, 3), (200, 9), (60_000, 4), (2**31 - 1, 2)]
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
ON_FLOATS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
ON_INTEGERS = ON_FLOATS | {
    "/": quotient,
    "%": lambda a, b: b and a - b * quotient(a, b),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
INTEGER_PAIRS = {
    "min": min,
    "max": max,
    "floor_div": lambda a, b: b and a // b,
    "mod": lambda a, b: b and a % b,
}
FLOAT_PAIRS = {
    "min": np.minimum,
    "max": np.maximum,
    "fmin": skipping_nan(np.minimum),
    "fmax": skipping_nan(np.maximum),
}
FLOAT_PAIRS |= {"fmod": np.fmod, "mod": np.mod}
FLOAT_FUNCTIONS = {name: getattr(np, name) for name in ["floor", "ceil", "trunc", "rint", "sqrt"]}
FLOAT_FUNCTIONS |= {"round": rounded_away, "fabs": np.abs}
BIT_COUNTS = {
    "popcount": lambda word, bits: word.bit_count(),
    "clz": lambda word, bits: bits - word.bit_length(),
    "ctz": lambda word, bits: (word & -word).bit_length() - 1 if word else bits,
}


@dataclass
class Node:
    text: str
    type: str
    values: np.ndarray
    parts: tuple["Node", ...] = ()
    precedence: int = PRIMARY
    is_stored: bool = False  # Its text gets its type only by a store to an output of that type.

    def within(self, precedence):
        return self.text if self.precedence >= precedence else f"({self.text})"

    def to(self, wanted):
        """The values, converted as by a cast."""
        if wanted == "bool":
            return self.values != 0
        if not is_integer(wanted):
            return self.values.astype(numpy_type("float64" if wanted == WEAK else wanted))
        if is_integer(self.type):
            return each(wanted, int, self)
        low, high = np.iinfo(wanted).min, np.iinfo(wanted).max
        return each(wanted, lambda x: int(max(low, min(x, high))) if x == x else 0, self)


def is_integer(name):
    return name in INTEGERS or name == "bool"


def each(wanted, function, *operands):
    """Applies `function` to Python's numbers, and wraps its results into an integer type."""
    columns = [(x.values if isinstance(x, Node) else x).tolist() for x in operands]
    words = [int(function(*row)) % 2**64 for row in zip(*columns, strict=True)]
    return np.array(words, np.uint64).astype(wanted)


def promoted(name):
    if is_integer(name):
        return name if np.dtype(name).itemsize >= 4 else "int32"
    return "float32" if name in HALVES else name


def common(a, b):
    order = ["int32", "uint32", "int64", "uint64", WEAK, "float32", "float64"]
    return max(promoted(a.type), promoted(b.type), key=order.index)


def infix(symbol, a, b, result, values):
    level = PRECEDENCE[symbol]
    return Node(f"{a.within(level)} {symbol} {b.within(level + 1)}", result, values, (a, b), level)


def call(name, result, values, *parts):
    return Node(f"{name}({', '.join(part.text for part in parts)})", result, values, parts)


def literal(text, name):
    value = (
        int(text.rstrip("ul"), 0)
        if is_integer(name)
        else float(text[:-1] if name == "float32" else text)
    )
    return Node(text, name, np.full(ITEMS, value, "float64" if name == WEAK else name))


def arithmetic(symbol, a, b):
    result = common(a, b)
    if is_integer(result):
        return infix(
            symbol, a, b, result, each(result, ON_INTEGERS[symbol], a.to(result), b.to(result))
        )
    return infix(symbol, a, b, result, ON_FLOATS[symbol](a.to(result), b.to(result)))


@dataclass
class Table:
    """An input with a boundary mode."""

    name: str
    mode: str
    values: np.ndarray

    def declaration(self):
        return f"int32[size_{self.name}] {self.name} @{self.mode}"

    def element(self, index):
        row, rule = self.values.tolist(), BOUNDARIES[self.mode]
        return call(self.name, "int32", each("int32", lambda k: rule(row, k), index), index)


class Expressions:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        numbers = np.random.default_rng(seed)
        types = [*self.random.sample([*INTEGERS, "bool"], 4), *FLOATS, self.pick(HALVES)]
        self.inputs = [Node(f"x{k}(i)", t, self.column(t, numbers)) for k, t in enumerate(types)]
        self.tables = [
            Table(
                f"row{k}", mode, np.arange(self.pick([1, 2, 3, 3, 4, 7, 100]), dtype="int32") + 10
            )
            for k, mode in enumerate(BOUNDARIES)
        ]

    @staticmethod
    def column(name, numbers):
        small = numbers.integers(-9, 40, ITEMS)
        if name == "bool":
            return small > 9
        if is_integer(name):
            info = np.iinfo(name)
            edges = np.array([info.min, info.max, info.max // 2 + 1, 0, 1], name)
            anything = numbers.integers(info.min, info.max, ITEMS, name)
            choices = [small.astype(name), numbers.choice(edges, ITEMS), anything]
        else:
            anything = numbers.standard_normal(ITEMS) * 10.0 ** numbers.integers(-3, 20, ITEMS)
            choices = [small / 2, numbers.choice(SPECIAL_FLOATS, ITEMS), anything]
        return np.choose(numbers.integers(0, 3, ITEMS), choices).astype(numpy_type(name))

    def leaf(self):
        if self.random.random() < 0.7:
            return self.pick(self.inputs)
        name = self.pick(["int32", "int32", *LITERALS])
        return literal(self.pick(LITERALS[name]), name)

    def any(self, depth):
        if depth <= 0 or self.random.random() < 0.1:
            return self.leaf()
        forms = [self.arithmetic] * 3 + [self.bitwise, self.bitwise, self.shift, self.comparison]
        forms += [
            self.logic,
            self.choice,
            self.prefix,
            self.cast,
            self.function,
            self.pair,
            self.bits,
        ]
        forms += [self.element, self.pick([self.integer_power, self.rounded_whole_power])]
        return self.pick(forms)(depth - 1)

    def root(self):
        """An expression that is stored in an output."""
        if self.random.random() < 0.9:
            return self.any(self.pick([1, 2, 3, 3, 4]))
        return self.pick([self.stored_integer_power, self.stored_whole_power])(self.pick([0, 1]))

    def integer(self, depth):
        while not is_integer((node := self.any(depth)).type):
            pass
        return node

    def converted(self, a, wanted):
        if self.random.random() < 0.5:
            return call(wanted, wanted, a.to(wanted), a)
        return Node(f"({wanted}){a.within(PREFIX)}", wanted, a.to(wanted), (a,), PREFIX)

    def cast(self, depth):
        a = self.any(depth)
        # `ml_dtypes` would round a wider type twice.
        halves = HALVES if promoted(a.type) == "float32" else ["float16"] * (a.type == "float64")
        return self.converted(a, self.pick([*INTEGERS, "bool", *FLOATS * 2, *halves * 2]))

    def arithmetic(self, depth):
        return arithmetic(self.pick("+-*/"), self.any(depth), self.any(depth))

    def bitwise(self, depth):
        return arithmetic(self.pick("%&|^+-*/"), self.integer(depth), self.integer(depth))

    def shift(self, depth):
        a, b, symbol = self.integer(depth), self.integer(depth - 1), self.pick(["<<", ">>"])
        result = promoted(a.type)

        def shifted(value, count):
            count = count if 0 <= count < np.iinfo(result).bits else 64
            return value << count if symbol == "<<" else value >> count

        return infix(symbol, a, b, result, each(result, shifted, a, b))

    def comparison(self, depth):
        a, b, symbol = self.any(depth), self.any(depth), self.pick(list(COMPARISONS))
        test, shared = getattr(operator, COMPARISONS[symbol]), common(a, b)
        operands = (a, b) if is_integer(shared) else (a.to(shared), b.to(shared))
        return infix(symbol, a, b, "bool", each("bool", test, *operands))

    def logic(self, depth):
        a, b, symbol = self.any(depth), self.any(depth), self.pick(["&&", "||"])
        join = np.logical_and if symbol == "&&" else np.logical_or
        return infix(symbol, a, b, "bool", join(a.to("bool"), b.to("bool")))

    def choice(self, depth):
        test, a, b = self.comparison(depth - 1), self.any(depth), self.any(depth)
        if self.random.random() < 0.3:  # LLVM takes these for a minimum or a maximum.
            wanted = self.pick([*FLOATS, "int64"])
            a, b = (self.converted(x, wanted) for x in self.random.sample(test.parts, 2))
        result = common(a, b)
        values = np.where(test.values, a.to(result), b.to(result))
        return Node(f"{test.text} ? {a.text} : {b.text}", result, values, (test, a, b), 0)

    def prefix(self, depth):
        a = self.any(depth)
        symbol = self.pick("--+!~" if is_integer(a.type) else "--+!")
        result = "bool" if symbol == "!" else promoted(a.type)
        values = {"-": np.negative, "+": np.positive}.get(symbol, np.invert)(a.to(result))
        return Node(f"{symbol} {a.within(PREFIX)}", result, values, (a,), PREFIX)

    def function(self, depth):
        a, name = (
            self.any(depth),
            self.pick([*FLOAT_FUNCTIONS, *["abs", "sign"] * 2, "isnan", "isinf"]),
        )
        if name.startswith("is"):
            return call(name, "bool", getattr(np, name)(a.to("float64")), a)
        if name in ("abs", "sign"):
            return call(name, promoted(a.type), getattr(np, name)(a.to(promoted(a.type))), a)
        result = WEAK if is_integer(a.type) else promoted(a.type)
        return call(name, result, FLOAT_FUNCTIONS[name](a.to(result)), a)

    def pair(self, depth):
        a, b = self.any(depth), self.any(depth)
        result = common(a, b)
        if not is_integer(result):
            name = self.pick(list(FLOAT_PAIRS))
            node = call(name, result, FLOAT_PAIRS[name](a.to(result), b.to(result)), a, b)
            # Adding 0 settles the sign of a zero, which `min` and `max` leave open.
            return node if "mod" in name else arithmetic("+", node, literal("0", "int32"))
        # These go by value. The cast is there since no type may hold both operands.
        name = self.pick(list(INTEGER_PAIRS))
        node = call(name, "uint64", each("uint64", INTEGER_PAIRS[name], a, b), a, b)
        node = call(result, result, node.to(result), node)
        node.parts = (a, b)
        return node

    def bits(self, depth):
        a = self.converted(self.any(depth), self.pick(INTEGERS))
        bits, name = np.iinfo(a.type).bits, self.pick([*BIT_COUNTS, "bitcast"])
        if name == "bitcast":
            wanted = f"float{bits}" if bits > 8 else "int8"
            return call(f"bitcast<{wanted}>", wanted, a.values.view(wanted), a)
        return call(
            name, "int32", each("int32", lambda x: BIT_COUNTS[name](x % 2**bits, bits), a), a
        )

    def element(self, depth):
        index = self.integer(depth)
        if index.type == "bool" or self.random.random() < 0.4:
            index = self.converted(index, self.pick(["uint64", *INTEGERS]))
        return self.pick(self.tables).element(index)

    # Powers.

    def between(self, low, high, depth):
        """An `int64` from `low` to `high`; sometimes a literal."""
        if self.random.random() < 0.2:
            value = self.random.randint(low, high)
            return Node(str(value), "int32", np.full(ITEMS, value, "int32"), (), PREFIX)
        a, count = self.integer(depth), high - low + 1
        values = each("int64", lambda x, i: (x + 7919 * i) % count + low, a, np.arange(ITEMS))
        text = f"(int64(mod({a.text}, {count}l)) + 7919 * i) % {count}l + {low}"
        return Node(f"({text})", "int64", values, (a,))

    def stored_integer_power(self, depth):
        most, highest = self.pick(INTEGER_POWERS)
        a, b = self.between(-most, most, depth), self.between(self.pick([0, -2]), highest, depth)
        a, b = (self.integer(depth) if self.random.random() < 0.2 else x for x in (a, b))
        wanted = self.pick([*INTEGERS, "int32", "int64", "int64", "uint64"])
        low, high = np.iinfo(wanted).min, np.iinfo(wanted).max
        values = each(wanted, lambda x, y: max(low, min(power(x, y), high)), a, b)
        return Node(f"pow({a.text}, {b.text})", wanted, values, (a, b), is_stored=True)

    def integer_power(self, depth):
        node = self.stored_integer_power(depth)
        return Node(f"{node.type}({node.text})", node.type, node.values, node.parts)

    def whole_power(self, depth):
        """A float power whose true value is a whole number that its type holds."""
        name = self.pick(FLOATS)
        most, highest = self.pick(EXACT_POWERS[name])
        form = self.pick(["float", "float", "floats", "root"] + ["integers"] * (name == "float64"))
        a, b = (
            self.between(0 if form == "root" else -most, most, depth),
            self.between(0, highest, 0),
        )
        pairs = zip(a.values.tolist(), b.values.tolist(), strict=True)
        values = np.array([float(x**y) for x, y in pairs], name)
        text = POWER_FORMS[form].format(a=a.text, b=b.text, T=name)
        return Node(text, WEAK if form == "integers" else name, values, (a, b))

    def rounded_whole_power(self, depth):
        """A bare power of integers would keep the integers around it exact."""
        return arithmetic("*", literal("1.0", WEAK), self.whole_power(depth))

    def stored_whole_power(self, depth):
        node, wanted = self.whole_power(depth), self.pick(["int32", "int64", *FLOATS])
        return Node(node.text, wanted, node.to(wanted), node.parts, is_stored=True)


def output_type(node):
    return node.type if node.is_stored else "int64" if is_integer(node.type) else "float64"


def mismatch(nodes, maker, device):
    """The first of `nodes` that the device gets wrong, and how; or None."""
    inputs, widest = maker.inputs, list(map(output_type, nodes))
    outputs = ", ".join(f"{name}[n] y{k}" for k, name in enumerate(widest))
    parameters = ", ".join(f"{x.type}[n] x{k}" for k, x in enumerate(inputs))
    parameters += "".join(f", {table.declaration()}" for table in maker.tables)
    body = "".join(f"y{k}(i) = {node.text};\n" for k, node in enumerate(nodes))
    with warnings.catch_warnings(action="ignore"):
        kernel = ndkernel.nd_kernel(f"({outputs}) << [i in n] << ({parameters}) @strict:\n{body}")
    results = kernel(*(x.values for x in inputs + maker.tables), device=device)
    for node, name, result in zip(
        nodes, widest, np.atleast_2d(results) if len(nodes) == 1 else results, strict=True
    ):
        wanted = node.to(name)
        agrees = (result == wanted) & (np.signbit(result) == np.signbit(wanted))
        agrees |= np.isnan(result) & np.isnan(wanted)
        if not agrees.all():
            at = np.argmin(agrees)
            used = ", ".join(
                f"{x.type} {x.text} = {x.values[at]}" for x in inputs if x.text in node.text
            )
            used += "".join(
                f", {t.name} = 10:{10 + t.values.size} @{t.mode}"
                for t in maker.tables
                if t.name in node.text
            )
            return (
                node,
                f"{name} y = {node.text} is {result[at]}, not {wanted[at]}, at {at}: {used}",
            )
    return None


def solve(seed, devices, announce, count=16):
    """Tries `count` expressions. A fault describes the smallest wrong part of one."""
    with np.errstate(all="ignore"):
        maker = Expressions(seed)
        nodes = [maker.root() for _ in range(count)]
        for device in devices:
            announce(device)
            smallest, parts = None, nodes
            while parts and (wrong := mismatch(parts, maker, device)):
                smallest, parts = wrong[1], wrong[0].parts
            if smallest:
                return Fault(device, "wrong", smallest), []
    return None, []


if __name__ == "__main__":
    sys.exit(run_campaign(examiner_of(solve), option_parser(__doc__, "interp")))
