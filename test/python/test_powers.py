"""A power whose true value is an integer is that integer, if its type can hold it."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from ndkernel import nd_kernel


def holds(dtype, integer):
    return abs(integer) <= int(np.finfo(dtype).max) and int(dtype(integer)) == integer


def whole_powers(dtype):
    """Rows of a base, an exponent and their power."""
    roots = [*range(-12, 260), 1001, 4093, 65537, 3**15, 5 << 20, 94_906_263]
    rows = [(0.5**k, -e, 2 ** (k * e)) for k in range(1, 40) for e in range(1, 4)]
    for root, order in itertools.product(roots, [1, 2, 4, 8]):
        if (order == 1 or root > 0) and holds(dtype, root**order):
            powers = [(e, root**e) for e in range(130) if holds(dtype, root**e)]
            rows += [(root**order, Fraction(e, order), power) for e, power in powers]
    return np.array([[float(value) for value in row] for row in rows], dtype).T


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_powers(dtype, device):
    power = nd_kernel(
        "kernel k<T>(T[n] y) << [i in n] << (T[n] a, T[n] b): y(i) = pow(a(i), b(i));"
    )
    base, exponent, expected = (np.tile(row, 8) for row in whole_powers(dtype))
    assert np.array_equal(power(base, exponent, device=device), expected)
    assert np.array_equal(power(base[:999], exponent[:999], device=device), expected[:999])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 20_000])
@pytest.mark.parametrize(
    ("call", "argument", "result"),
    [
        ("exp2(x)", lambda k: k, lambda k: 2**k),
        ("pow(2, x)", lambda k: k, lambda k: 2**k),
        ("exp10(x)", lambda k: k, lambda k: 10**k),
        ("pow(10, x)", lambda k: k, lambda k: 10**k),
        ("pow(x, 5)", lambda k: k, lambda k: k**5),
        ("pow(x, 1.5)", lambda k: k**2, lambda k: k**3),
        ("cbrt(x)", lambda k: -(k**3), lambda k: -k),
    ],
)
def test_other_spellings_of_float_powers(call, argument, result, count, dtype, device):
    kernel = nd_kernel(f"kernel k<T>(T[n] y) << [n] << (T[n] a): T x = a(i0); y(i0) = {call};")
    exact = [k for k in range(250) if holds(dtype, result(k))]
    picked = np.resize(np.arange(len(exact)), max(count, len(exact)))
    x, y = (np.array([float(f(k)) for k in exact], dtype)[picked] for f in (argument, result))
    assert np.array_equal(kernel(x, device=device), y)


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_a_power_stored_in_an_int32(dtype, device):
    kernel = nd_kernel("""kernel k<T>(int32[n,m] y) << [i in n, j in m] << (T[n] a, T[m] b):
        y(i, j) = pow(a(i), b(j));""")
    a, b = np.arange(1, 200), np.arange(4)
    assert np.array_equal(kernel(a.astype(dtype), b.astype(dtype), device=device), a[:, None] ** b)


BASES = [
    -(2**63),
    -(2**31) - 1,
    -7,
    -3,
    -2,
    -1,
    0,
    1,
    2,
    3,
    10,
    3_037_000_499,
    2**53 + 1,
    2**63 - 1,
]
EXPONENTS = [-3, -1, 0, 1, 2, 3, 19, 22, 35, 39, 40, 41, 62, 63, 64, 65, 127, 128, 129, 300, 301]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize(
    ("statement", "value"),
    [
        ("y = pow(a, b);", lambda a, b: a**b),
        ("y = T(pow(a, b));", lambda a, b: a**b),
        ("y = 0; y += pow(a, b);", lambda a, b: a**b),
        ("y = pow(a, b) - 1;", lambda a, b: a**b - 1),
        ("y = -pow(a, b) * 2 + 5;", lambda a, b: 5 - 2 * a**b),
        ("y = a > 2 ? pow(a, b) : 7;", lambda a, b: a**b if a > 2 else 7),
        ("y = a > 2 ? pow(as(i), b) : 7;", lambda a, b: a**b if a > 2 else 7),
        ("y = pow(a, 2);", lambda a, b: a**2),
        ("y = pow(3, 35);", lambda a, b: 3**35),
    ],
)
def test_a_power_of_integers_is_exact_in_an_integer(statement, value, dtype, device):
    kernel = nd_kernel(
        "kernel k<T>(T[n] out) << [i in n] << (int64[n] as, int64[n] bs):"
        f" int64 a = as(i), b = bs(i); {statement.replace('y ', 'out(i) ')}"
    )
    pairs = [(a, b) for a in BASES for b in EXPONENTS if b >= 0 or abs(a) in (1, 2)]
    limits = np.iinfo(dtype)
    expected = [min(max(int(value(Fraction(a), b)), limits.min), limits.max) for a, b in pairs]
    out = kernel(*np.int64(pairs).T, T=dtype, device=device)
    assert np.asarray(out).tolist() == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_a_huge_integer_exponent_keeps_its_parity(dtype, device):
    kernel = nd_kernel("kernel k<T>(T[n] y) << [n] << (T a, int64[n] b): y(i0) = pow(a, b(i0));")
    exponents = np.int64([2**24 + 1, 2**53 + 1, -(2**60) - 1, 2**60 + 2])
    assert np.array_equal(kernel(dtype(-1), exponents, device=device), [-1, -1, -1, 1])


@pytest.mark.parametrize(
    ("dtype", "offset", "expected"),
    [("int32", 7, 7), ("int8", 200, 127), ("uint16", -1, 0), ("uint32", 2**31 + 1, 2**31 + 1)],
)
def test_a_power_is_exact_on_its_way_to_a_narrow_integer(dtype, offset, expected, device):
    kernel = nd_kernel(f"({dtype} y) << [] << (int64 a, int64 b): y = pow(3, a) - b;")
    assert np.asarray(kernel(35, 3**35 - offset, device=device)) == expected
