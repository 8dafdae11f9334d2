"""Each math function keeps to the bound in docs/language/math.md, which is read from there.

`pytest -s` prints the errors that were measured. The reference has 64 significant bits.
"""

import ctypes
import functools
import re
from pathlib import Path

import numpy as np
import pytest

import ndkernel

MANUAL = Path(__file__).parents[2] / "docs/language/math.md"
SAMPLES = 24_000

on_hardware = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)
kernel = functools.cache(ndkernel.nd_kernel)


def documented_bounds(heading, column):
    section = MANUAL.read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("| `")]
    bounds = {row[0]: int(row[column].split(",")[0]) for row in rows}
    return {name: bounds[names] for names in bounds for name in re.findall(r"`(\w+)`", names)}


class LongDouble(ctypes.c_longdouble):
    """A subclass is not rounded to a Python float when it is returned."""


def from_libm(name):
    function = getattr(ctypes.CDLL("libm.so.6"), name)
    function.argtypes, function.restype = [ctypes.c_longdouble], LongDouble
    return lambda x: np.frombuffer(b"".join(function(v) for v in x.astype(float)), np.longdouble)


def round_away(x):
    return np.copysign(np.floor(abs(x)) + (abs(x) % 1 >= 0.5), x)


def from_numpy(names):
    return {name: getattr(np, name) for name in names.split()}


UNARY = from_numpy("floor ceil trunc rint sqrt cbrt exp exp2 expm1 log log2 log10 log1p")
UNARY |= from_numpy("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh")
UNARY |= {name: from_libm(name + "l") for name in ["exp10", "erf", "erfc", "tgamma", "lgamma"]}
UNARY |= {"abs": abs, "round": round_away, "rsqrt": lambda x: 1 / np.sqrt(x)}
BINARY = from_numpy("pow hypot atan2 fmod copysign fmin fmax")
COMPLEX = from_numpy("abs angle conj exp log sqrt sin cos log2 log10 tan sinh cosh tanh")
COMPLEX |= from_numpy("asin acos atan asinh acosh atanh")


def samples(dtype, seed):
    """Special values, any bit patterns, and the ranges where functions change most."""
    rng = np.random.default_rng(seed)
    info = np.finfo(dtype)
    special = np.array([0, 0.5, 1, 2, 3, info.tiny, info.smallest_subnormal, info.max, np.inf])
    special = np.concatenate([special, -special, [np.nan]])
    grid = np.meshgrid(special, special)[seed % 2].ravel()
    count = SAMPLES // 6
    patterns = np.frombuffer(rng.bytes(count * info.bits // 8), dtype)
    parts = [grid, np.where(np.isnan(patterns), 0, patterns), 1 + rng.normal(0, 0.01, count)]
    parts += [rng.uniform(-limit, limit, count) for limit in (1, 4, 30, 750)]
    return np.concatenate(parts).astype(dtype)


def ulps_off(actual, exact, magnitude, *inputs):
    """The worst distance from the correctly rounded result, and the samples that are furthest.

    The unit is an ulp of a number of `magnitude`.
    """
    rounded = exact.astype(actual.dtype)
    info = np.finfo(actual.dtype)
    magnitude = np.maximum(magnitude, info.tiny)
    ulp = np.ldexp(np.longdouble(info.eps), np.frexp(magnitude)[1] - 1)
    error = np.nan_to_num(abs(actual - exact) / ulp, nan=np.inf, posinf=np.inf)
    error[(actual == rounded) | (np.isnan(actual) & np.isnan(rounded))] = 0
    worst = [
        f"{[x[k].item() for x in inputs]} gave {actual[k].item()}, not {rounded[k].item()}"
        for k in np.argsort(error)[:-4:-1]
    ]
    # The allowance is for the rounding of the reference itself.
    return float(np.ceil(max(error.max() - 0.501, 0))), "; ".join(worst)


def check(errors, bounds, title):
    print(f"\n{title}:", ", ".join(f"{name} {error:g}" for name, (error, _) in errors.items()))
    assert errors.keys() == bounds.keys()
    failures = [
        f"{name} is {error:g} ulps off: {worst}"
        for name, (error, worst) in errors.items()
        if error > bounds[name]
    ]
    assert not failures, "\n".join(failures)


def table_kernel(name, calls):
    rows = "".join(f"y({k}, i) = {call};\n" for k, call in enumerate(calls))
    return kernel(f"({name}[{len(calls)},n] y) << [i in n] << ({name}[n] a, {name}[n] b): {rows}")


@functools.cache
def real_references(name):
    a, b = samples(name, 0), samples(name, 1)
    x, y = a.astype(np.longdouble), b.astype(np.longdouble)
    exact = {key: f(x) for key, f in UNARY.items()} | {key: f(x, y) for key, f in BINARY.items()}
    return a, b, exact


@on_hardware
@pytest.mark.parametrize("name", ["float32", "float64"])
@np.errstate(all="ignore")
def test_real_functions_keep_to_their_bounds(name, device):
    a, b, exact = real_references(name)
    calls = [f"{key}(a(i))" for key in UNARY] + [f"{key}(a(i), b(i))" for key in BINARY]
    results = table_kernel(name, calls)(a, b, device=device)
    errors = {}
    for key, actual in zip(exact, results, strict=True):
        magnitude = abs(exact[key])
        if key == "lgamma":
            magnitude = np.where((a > -24) & (a < -2), np.maximum(magnitude, 64), magnitude)
        errors[key] = ulps_off(actual, exact[key], magnitude, a, b)
    bounds = documented_bounds("Real functions", 1 if name == "float32" else 2)
    check(errors, bounds, f"{name} on {device}")


@on_hardware
@pytest.mark.parametrize("name", ["float32", "float64"])
@np.errstate(all="ignore")
def test_functions_that_take_floats_apart_are_exact(name, device):
    source = f"""({name}[4,n] y, int32[n] e) << [i in n] << ({name}[n] x, int32[n] shift):
        int32 exponent;
        {name} whole;
        y(0, i) = frexp(x(i), &exponent);
        y(1, i) = modf(x(i), &whole);
        y(2, i) = whole;
        y(3, i) = ldexp(x(i), shift(i));
        e(i) = exponent;"""
    x = samples(name, 0)
    reach = 2 * np.finfo(name).maxexp + 60
    shift = np.random.default_rng(0).integers(-reach, reach, len(x), np.int32)
    shift[::100], shift[1::100] = -(2**31), 2**31 - 1
    y, e = kernel(source)(x, shift, device=device)
    np.testing.assert_array_equal(y, [np.frexp(x)[0], *np.modf(x), np.ldexp(x, shift)])
    np.testing.assert_array_equal(e, np.where(np.isfinite(x), np.frexp(x)[1], 0))


def complex_samples(name, seed):
    """Any direction, at moderate sizes, near the unit circle, and at the ends of the range."""
    rng = np.random.default_rng(seed)
    count = SAMPLES // 4
    reach = np.finfo(name).maxexp - 4
    sizes = [rng.uniform(0, 4, count), rng.uniform(0, 60, count), 1 + rng.normal(0, 0.01, count)]
    sizes.append(2 ** rng.uniform(-reach, reach, count))
    return (np.concatenate(sizes) * np.exp(2j * np.pi * rng.random(4 * count))).astype(name)


@on_hardware
@pytest.mark.parametrize("name", ["complex64", "complex128"])
@np.errstate(all="ignore")
def test_complex_functions_keep_to_their_bounds(name, device):
    a, b = complex_samples(name, 0), complex_samples(name, 1)
    x, y = a.astype(np.clongdouble), b.astype(np.clongdouble)
    exact = {key: f(x) for key, f in COMPLEX.items()} | {"pow": np.exp(y * np.log(x))}
    calls = [f"{key}(a(i))" for key in COMPLEX] + ["pow(a(i), b(i))"]
    results = table_kernel(name, calls)(a, b, device=device)
    errors = {}
    for key, actual in zip(exact, results, strict=True):
        magnitude = abs(exact[key])
        compared = magnitude < np.finfo(name).max / 4
        if key.startswith("log"):
            magnitude = np.maximum(magnitude, 1)
        if key == "pow":
            growth = 1 + abs(y) * (1 + abs(np.log(x)))
            magnitude, compared = magnitude * growth, compared & (growth < 1000)
        errors[key] = ulps_off(*(part[compared] for part in (actual, exact[key], magnitude, a, b)))
    bounds = documented_bounds("Complex functions", 1 if name == "complex64" else 2)
    check(errors, bounds, f"{name} on {device}")
