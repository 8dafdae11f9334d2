"""The special functions keep to the bounds in docs/language/math.md, and have the right slopes.

`pytest -s` prints the errors that were measured.
"""

import functools
import math

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from mpmath import mp
from test_math_accuracy import check, documented_bounds, table_kernel, ulps_off

from ndkernel import nd_kernel

mp.dps = 30
EVERYWHERE, POSITIVE = (-math.inf, math.inf), (0, math.inf)


def erfcinv(y):
    if y > 1:
        return -erfcinv(2 - y)
    if y > 0.5:
        return mp.erfinv(1 - y)
    return mp.findroot(lambda x: mp.log(mp.erfc(x) / y), mp.sqrt(-mp.log(y)))


def erfcx(x):
    return 1 / (x * mp.sqrt(mp.pi)) if x > 1e12 else mp.erfc(x) * mp.exp(min(x * x, 1e25))


def scaled_i(order):
    def reference(x):
        if abs(x) > 1e25:
            return mp.sign(x) ** order / mp.sqrt(2 * mp.pi * abs(x))
        return mp.besseli(order, x) * mp.exp(-abs(x))

    return reference


def bessel_k(order):
    """mpmath is slow for a whole order, and next to one it is as good."""
    return lambda x: mp.besselk(order + mp.mpf("1e-28"), x) if x < 800 else 0


def digamma(x):
    if x > 0:
        return mp.digamma(x)
    return mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x) if x % 1 else mp.nan


# The function in mpmath, its domain without the ends, and its form in SciPy for the other values.
FUNCTIONS = {
    "sinpi": (mp.sinpi, EVERYWHERE, lambda x: np.sin(np.pi * x)),
    "cospi": (mp.cospi, EVERYWHERE, lambda x: np.cos(np.pi * x)),
    "sinc": (mp.sincpi, EVERYWHERE, lambda x: np.where(x == 0, 1, np.nan)),
    "sigmoid": (lambda x: 1 / (1 + mp.exp(min(-x, 1e4))), EVERYWHERE, scipy.special.expit),
    "softplus": (
        lambda x: max(x, 0) + mp.log1p(mp.exp(-min(abs(x), 1e4))),
        EVERYWHERE,
        lambda x: np.logaddexp(0, x),
    ),
    "erfinv": (mp.erfinv, (-1, 1), scipy.special.erfinv),
    "erfcinv": (erfcinv, (0, 2), scipy.special.erfcinv),
    "erfcx": (erfcx, (-30, math.inf), scipy.special.erfcx),
    "normcdf": (mp.ncdf, (-50, 50), scipy.special.ndtr),
    "normcdfinv": (lambda p: -mp.sqrt(2) * erfcinv(2 * p), (0, 1), scipy.special.ndtri),
    "digamma": (digamma, EVERYWHERE, scipy.special.digamma),
    "i0e": (scaled_i(0), EVERYWHERE, scipy.special.i0e),
    "i1e": (scaled_i(1), EVERYWHERE, scipy.special.i1e),
    "k0": (bessel_k(0), POSITIVE, scipy.special.k0),
    "k1": (bessel_k(1), POSITIVE, scipy.special.k1),
    "j0": (mp.j0, EVERYWHERE, lambda x: np.where(np.isinf(x), 0, scipy.special.j0(x))),
    "j1": (mp.j1, EVERYWHERE, lambda x: np.where(np.isinf(x), 0, scipy.special.j1(x))),
    "y0": (lambda x: mp.bessely(mp.mpf("1e-28"), x), POSITIVE, None),
    "y1": (lambda x: mp.bessely(1 + mp.mpf("1e-28"), x), POSITIVE, None),
}


def samples(name, count=60):
    """Special values, any bit patterns, and the ranges and ends where these functions change."""
    rng, info = np.random.default_rng(0), np.finfo(name)
    special = np.array([0, 0.5, 1, 1.4616321449683622, 2, info.tiny, info.smallest_subnormal])
    special = np.append(special, [info.max, np.inf, np.nan])
    parts = [special, -special, np.frombuffer(rng.bytes(2 * count * info.bits // 8), name)]
    parts += [rng.uniform(-limit / 2, limit, count) for limit in (1, 2, 10, 60, 750)]
    small = 2 ** -rng.uniform(0, info.nmant, count // 2)
    return np.concatenate([*parts, small, 1 - small, 2 - small]).astype(name)


def to_long_double(value):
    fraction, exponent = mp.frexp(value) if mp.isfinite(value) else (value, 0)
    high = float(fraction)
    rest = float(fraction - high) if math.isfinite(high) else 0
    return np.ldexp(np.longdouble(high) + rest, np.clip(exponent, -5000, 5000))


@functools.cache
@np.errstate(all="ignore")
def references(name):
    x, exact = samples(name), {}
    for key, (function, (low, high), elsewhere) in FUNCTIONS.items():
        wide = x.astype(float)
        ends = np.select([wide == 0, wide == np.inf], [-np.inf, 0], np.nan)
        exact[key] = (elsewhere(wide) if elsewhere else ends).astype(np.longdouble)
        for k in np.flatnonzero((low < wide) & (wide < high) & (wide != 0)):
            exact[key][k] = to_long_double(function(mp.mpf(wide[k])))
    return x, exact


@pytest.mark.parametrize("name", ["float32", "float64"])
@np.errstate(all="ignore")
def test_each_keeps_to_its_bound(name, device):
    x, exact = references(name)
    y = np.roll(x, 3)
    pairs = zip(x.tolist(), y.tolist(), strict=True)
    rests = [math.remainder(a, b) if b != 0 and math.isfinite(a) else np.nan for a, b in pairs]
    exact = exact | {"saturate": np.fmin(np.fmax(x, 0), 1)}
    calls = [f"{key}(a(i))" for key in exact] + ["remainder(a(i), b(i))", "nextafter(a(i), b(i))"]
    exact |= {"remainder": np.array(rests), "nextafter": np.nextafter(x, y)}
    errors = {}
    for key, actual in zip(exact, table_kernel(name, calls)(x, y, device=device), strict=True):
        least = 1 if key in ("j0", "j1", "y0", "y1") else 0
        if key == "digamma":
            least = np.where(x < 0, 4 + np.log1p(-x), 0)
        errors[key] = ulps_off(actual, exact[key], np.maximum(abs(exact[key]), least), x, y)
    bounds = documented_bounds("Special functions", 1 if name == "float32" else 2)
    if (name, device) == ("float64", "cuda"):
        bounds |= dict.fromkeys(["j0", "j1", "y0", "y1"], 5e-12 / np.finfo(name).eps)
    check(errors, bounds, f"{name} on {device}")


@pytest.mark.parametrize("key", FUNCTIONS)
def test_each_has_its_slope_and_curvature(key):
    function, (low, high), _ = FUNCTIONS[key]
    points = [-3.3, -0.6, 0, 0.003, 0.3, 0.8, 1.7, 12.2, 150.5]
    x = np.array([p for p in points if low < p < high and (p, key) not in KINKS])
    kernel = nd_kernel(f"(float64[n] y) << [i in n] << (float64[n] x): y(i) = {key}(x(i));")
    slope = kernel._derived(("jvp", (0,), (1,)))
    ones = np.ones_like(x)
    for order, found in enumerate(slope.jvp((x, ones), (ones, None)), 1):
        wanted = [float(mp.diff(function, mp.mpf(p), order, h=mp.mpf("1e-8"))) for p in x]
        np.testing.assert_allclose(found, wanted, rtol=1e-7, atol=1e-12)


KINKS = {(0, "digamma"), (0, "i0e"), (0, "i1e")}


@pytest.mark.parametrize(
    "key",
    [
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "log2",
        "log10",
        "asin",
        "acos",
        "atan",
        "asinh",
        "acosh",
        "atanh",
    ],
)
def test_complex_functions_keep_to_the_side_of_a_cut_and_have_slopes(key, device):
    kernel = nd_kernel(f"(complex128[n] y) << [i in n] << (complex128[n] z): y(i) = {key}(z(i));")
    cuts = [(a, b) for a in (-2, -0.5, 0.5, 2) for b in (0.0, -0.0)]
    z = np.array([complex(*parts[::step]) for parts in cuts for step in (1, -1)])
    np.testing.assert_allclose(kernel(z, device=device), getattr(np, key)(z), rtol=1e-14)
    z = np.array([0.3 + 0.4j, -2 + 1j, 0.5j, -0.5 - 3j])
    slopes = (getattr(np, key)(z + 1e-6) - getattr(np, key)(z - 1e-6)) / 2e-6
    found = kernel.jvp((z,), (np.ones_like(z),), device=device)[1]
    np.testing.assert_allclose(found, slopes, rtol=1e-7)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_limits_and_neighbours_are_those_of_the_type(dtype, device):
    kernel = nd_kernel("""<T>(T[5] y, bool negative) << [] << (T[1] x):
        y = {epsilon<T>(), lowest<T>(), highest<T>(), nextafter(x(0), 9), nextafter(x(0), -9)};
        negative = signbit(-x(0) * 0) && !signbit(x(0)) && signbit(lowest<int8>());""")
    y, negative = kernel(np.ones(1, dtype), device=device)
    info = ml_dtypes.finfo(dtype)
    wanted = [info.eps, info.min, info.max, 1 + float(info.eps), 1 - float(info.epsneg)]
    assert y.astype(float).tolist() == [float(each) for each in wanted]
    assert negative


@pytest.mark.parametrize("key", ["i0e", "i1e", "erfcx"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-11)])
def test_slopes_of_scaled_functions_do_not_cancel_far_out(key, dtype, tolerance, device):
    x = np.array([-17, -9, 9, 15, 17, 127, 129, 1e4, 1e7], dtype)[2 * (key == "erfcx") :]
    kernel = nd_kernel(f"<T>(T[n] y) << [i in n] << (T[n] x): y(i) = {key}(x(i));")
    wanted = [float(mp.diff(FUNCTIONS[key][0], mp.mpf(p), h=mp.mpf("1e-8"))) for p in x.tolist()]
    found = kernel.jvp((x,), (np.ones_like(x),), device=device)[1]
    np.testing.assert_allclose(found, wanted, rtol=tolerance)
