"""Integer results, and atomics on every type, are the same on every device.

The expected values come from Python's unbounded integers.
"""

import functools
import itertools
import math
import operator

import ml_dtypes
import numpy as np
import pytest

import ndkernel

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
ALL_TYPES = ["bool", *INTEGERS, *FLOATS, "complex64", "complex128"]

kernel = functools.cache(ndkernel.nd_kernel)


def dtype_of(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def wrap(value, name):
    info = np.iinfo(name)
    return (value - info.min) % 2**info.bits + info.min


def promoted(name):
    return name if np.iinfo(name).bits >= 32 else "int32"


def quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def operations(name):
    """Maps the text of an operation on `a` and `b` to its value, before that wraps."""
    bits = np.iinfo(name).bits
    shiftable = range(np.iinfo(promoted(name)).bits)
    return {
        "a + b": operator.add,
        "a - b": operator.sub,
        "a * b": operator.mul,
        "a / b": quotient,
        "a % b": lambda a, b: a - b * quotient(a, b) if b else 0,
        "floor_div(a, b)": lambda a, b: a // b if b else 0,
        "mod(a, b)": lambda a, b: a % b if b else 0,
        "a << b": lambda a, b: a << b if b in shiftable else 0,
        "a >> b": lambda a, b: a >> (b if b in shiftable else 64),
        "(a & b) ^ (a | ~b)": lambda a, b: (a & b) ^ (a | ~b),
        "min(a, b) - max(-a, b)": lambda a, b: min(a, b) - max(wrap(-a, promoted(name)), b),
        "(a < b) + 2 * (a >= b) + 4 * (a == b)": lambda a, b: 1 if a < b else 6 if a == b else 2,
        "abs(a) + sign(b)": lambda a, b: abs(a) + (b > 0) - (b < 0),
        "popcount(a)": lambda a, b: (a % 2**bits).bit_count(),
        "clz(a)": lambda a, b: bits - (a % 2**bits).bit_length(),
        "ctz(a)": lambda a, b: (a & -a).bit_length() - 1 if a else bits,
    }


def edges(name, more=()):
    info = np.iinfo(name)
    return sorted({wrap(value, name) for value in (info.min, info.max, 0, -1, 64, *more)})


def expected_table(name, pairs):
    """A row for each pair, as stored in `int64`."""
    functions = operations(name).values()
    return [[wrap(wrap(f(*pair), promoted(name)), "int64") for f in functions] for pair in pairs]


def statements(name, row):
    return "".join(f"y({row}, {k}) = {text};\n" for k, text in enumerate(operations(name)))


def literal(value, name):
    return f"{name}({value % 2**64:#x}ul)"


@pytest.mark.parametrize("name", INTEGERS)
def test_operations_on_edge_values_at_run_time(name, device):
    info = np.iinfo(name)
    values = edges(
        name, [1, 2, 7, -7, 31, 32, 63, info.bits, 2**32 + 1, info.min + 1, info.max - 1]
    )
    pairs = list(itertools.product(values, repeat=2))
    source = f"""(int64[n,{len(operations(name))}] y) << [i in n] << ({name}[n,2] x):
        {name} a = x(i, 0), b = x(i, 1);
        {statements(name, "i")}"""
    actual = kernel(source)(np.array(pairs, name), device=device)
    assert actual.tolist() == expected_table(name, pairs)


@pytest.mark.parametrize("name", INTEGERS)
def test_operations_on_edge_values_when_folded(name, device):
    pairs = list(itertools.product(edges(name), repeat=2))
    source = f"(int64[{len(pairs)},{len(operations(name))}] y) << [] << ():\n"
    for row, (a, b) in enumerate(pairs):
        source += f"{{ const {name} a = {literal(a, name)}, b = {literal(b, name)};\n"
        source += statements(name, row) + "}\n"
    assert np.asarray(kernel(source)(device=device)).tolist() == expected_table(name, pairs)


def test_mixed_signs_compare_by_value(device):
    source = """(bool[n] less, int64[n] least) << [i in n] << (int64[n] a, uint64[n] b):
        less(i) = a(i) < b(i);
        least(i) = min(a(i), b(i));"""
    pairs = list(itertools.product(edges("int64"), edges("uint64", [2**63])))
    a, b = zip(*pairs, strict=True)
    less, least = kernel(source)(np.array(a, "int64"), np.array(b, "uint64"), device=device)
    assert less.tolist() == [x < y for x, y in pairs]
    assert least.tolist() == [min(pair) for pair in pairs]


def saturated(value, name):
    info = np.iinfo(name)
    return 0 if math.isnan(value) else int(min(max(value, info.min), info.max))


@pytest.mark.parametrize("name", FLOATS)
def test_floats_saturate_on_their_way_to_integers(name, device):
    magnitudes = [0, 0.9, 1.5, math.inf, math.nan]
    magnitudes += [2.0**bits - step for bits in (7, 8, 15, 16, 31, 32, 63, 64) for step in (0, 0.5)]
    with np.errstate(over="ignore"):
        x = np.array(magnitudes + [-value for value in magnitudes]).astype(dtype_of(name))
    values = x.astype(np.float64).tolist()
    folded = [len(magnitudes) + 2, 3, len(magnitudes) + 3, 4, len(magnitudes) - 2]
    source = f"(int64[n,8] y, int64[{len(folded)},8] z) << [i in n] << ({name}[n] x):\n"
    for k, target in enumerate(INTEGERS):
        source += f"y(i, {k}) = {target}(x(i));\n"
        for row, at in enumerate(folded):
            source += f"z({row}, {k}) = {target}({name}({values[at]}));\n"
    y, z = kernel(source)(x, device=device)
    expected = [[wrap(saturated(v, target), "int64") for target in INTEGERS] for v in values]
    assert y.tolist() == expected
    assert z.tolist() == [expected[at] for at in folded]


def test_any_byte_but_zero_is_true(device):
    flags = np.arange(256, dtype=np.uint8).view(np.bool_)
    count = kernel("(int32[n] y) << [n] << (bool[n] x): y(i0) = x(i0) + (x(i0) == true);")
    assert count(flags, device=device).tolist() == [0] + [2] * 255


ITEMS, BINS = 600, 8
BIN_OF = np.random.default_rng(0).integers(0, BINS, ITEMS, np.int32)


def updates(name):
    """Maps a NumPy function to its accumulation, its atomic if any, and values to apply it to.

    Every partial result is exact or wraps, so the order does not matter.
    """
    rng = np.random.default_rng(1)
    dtype = dtype_of(name)
    if name in INTEGERS:
        terms = rng.integers(np.iinfo(name).min, np.iinfo(name).max, ITEMS, dtype)
        factors = terms | 1
    elif name == "bool":
        terms, factors = rng.random(ITEMS) < 0.01, rng.random(ITEMS) < 0.99
    else:
        units = [1, -1, 1j, -1j] if dtype.kind == "c" else [1, -1]
        factors = rng.choice(units, ITEMS).astype(dtype)
        terms = (rng.choice(units, ITEMS) * rng.integers(0, 4, ITEMS)).astype(dtype)
    table = {}
    if name != "bool":
        table[np.add] = ("{0} += {1}", "atomicAdd", terms)
        table[np.subtract] = ("{0} -= {1}", "atomicSub", terms)
        table[np.multiply] = ("{0} *= {1}", None, factors)
    if dtype.kind != "c":
        extremes = terms.copy()
        if name in FLOATS:
            extremes[ITEMS // 2] = np.nan
        table[np.minimum] = ("{0} = min({0}, {1})", "atomicMin", extremes)
        table[np.maximum] = ("{0} = max({0}, {1})", "atomicMax", extremes)
    if dtype.kind in "biu":
        rare = rng.random(ITEMS) < 0.03
        sparse = np.where(rare, factors, dtype.type(0))
        table[np.bitwise_and] = ("{0} &= {1}", "atomicAnd", ~sparse)
        table[np.bitwise_or] = ("{0} |= {1}", "atomicOr", sparse)
        table[np.bitwise_xor] = ("{0} ^= {1}", "atomicXor", factors)
    return table


@pytest.mark.parametrize("name", ALL_TYPES)
def test_every_update_takes_effect_once(name, device):
    table = updates(name)
    outputs, body, expected = [], "", []
    for k, (function, (accumulation, atomic, values)) in enumerate(table.items()):
        start = 1 if function is np.multiply else -1 if function is np.bitwise_and else 0
        total = np.full(BINS, start).astype(values.dtype)
        with np.errstate(invalid="ignore"):
            function.at(total, BIN_OF, values)
        forms = {f"a{k}": accumulation}
        if atomic:
            forms[f"b{k}"] = f"old({k}, i) = {atomic}({{0}}, {{1}})"
        for array, form in forms.items():
            outputs.append(f"{name}[{BINS}] {array} = {name}({start})")
            body += form.format(f"{array}(at(i))", f"x({k}, i)") + ";\n"
            expected.append(total)
    source = f"""({", ".join(outputs)}, {name}[{len(table)},n] old) << [i in n]
        << ({name}[{len(table)},n] x, int32[n] at): {body}"""
    x = np.stack([values for _, _, values in table.values()])
    *actual, _ = kernel(source)(x, BIN_OF, device=device)
    comparable = np.float32 if name == "bfloat16" else name
    np.testing.assert_array_equal(np.array(actual, comparable), np.array(expected, comparable))


@pytest.mark.parametrize("name", ALL_TYPES[1:])
def test_atomics_return_each_old_value_once(name, device):
    source = f"""({name}[3] cell = 0, {name}[3,n] old) << [i in n] << ({name}[n] x):
        old(0, i) = atomicAdd(cell(0), {name}(1));
        old(1, i) = atomicExch(cell(1), x(i));
        old(2, i) = atomicCAS(cell(2), {name}(0), x(i));"""
    n = 127
    results = kernel(source)(np.arange(1, n + 1).astype(dtype_of(name)), device=device)
    cell, old = (result.astype(np.complex128).real.tolist() for result in results)
    assert sorted(old[0]) == list(range(n))
    assert cell[0] == n
    assert sorted([*old[1], cell[1]]) == list(range(n + 1))
    assert sorted(old[2]) == [0] + [cell[2]] * (n - 1)
    assert old[2].index(0) + 1 == cell[2]


@pytest.mark.parametrize("name", ["uint8", "int32", "uint32", "uint64"])
def test_counters_wrap_at_their_limit(name, device):
    source = f"""({name} up = 0, {name} down = 0, {name}[n] seen) << [i in n] << ():
        seen(i) = atomicInc(up, 9);
        atomicDec(down, 9);"""
    up, down, seen = map(np.asarray, kernel(source)(n=303, device=device))
    assert (up, down) == (3, 7)
    assert sorted(seen.tolist()) == sorted(i % 10 for i in range(303))


@pytest.mark.parametrize("name", ["int8", "int16"])
@pytest.mark.parametrize("negation", ["-x(i)", "abs(x(i))", "zero(i) - x(i)", "x(i) / -1"])
def test_the_least_short_integer_is_its_own_negation(negation, name, device):
    source = f"""(int64[n] wide, bool[n] below) << [i in n] << ({name}[n] x, {name}[n] zero):
        wide(i) = {name}({negation});
        below(i) = {name}({negation}) < zero(i);"""
    x = np.full(67, np.iinfo(name).min, name)
    wide, below = kernel(source)(x, np.zeros_like(x), device=device)
    np.testing.assert_array_equal(wide, x)
    np.testing.assert_array_equal(below, True)
