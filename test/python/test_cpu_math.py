"""The functions that CPU code computes by itself keep their bounds over the whole range.

Run as a program with the argument 1, it tries every `float32`, which takes minutes.
"""

import sys

import numpy as np

from ndkernel import nd_kernel

# In ulp from the exact result, so half an ulp more than from the rounded one.
BOUNDS = {"exp": 1.5, "log": 1.5, "rsqrt": 3.5, "cube": 2.5, "fourth": 3.5}
EXACT = {"exp": np.exp, "log": np.log, "rsqrt": lambda x: 1 / np.sqrt(x)}
EXACT |= {"cube": lambda x: x * x * x, "fourth": lambda x: np.square(x * x)}
CALLS = {"cube": "pow(x(i), 3)", "fourth": "pow(x(i), 4)"}
PIECE = 1 << 20


def singles(step):
    yield np.resize(np.float32([0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1e-45, 1]), 1 << 15)
    for first in range(0, 1 << 32, step * PIECE):
        bits = np.arange(first, min(first + step * PIECE, 1 << 32), step)
        yield bits.astype(np.uint32).view(np.float32)


def doubles():
    random = np.random.default_rng(0)
    yield np.frombuffer(random.bytes(PIECE), np.float64)
    yield random.uniform(-750, 712, PIECE // 4)
    yield random.uniform(0.3, 3, PIECE // 4)
    yield random.integers(1, 1 << 53, PIECE // 8).view(np.float64)


def worst_error(actual, exact):
    info, rounded = np.finfo(actual.dtype), exact.astype(actual.dtype)
    differs = (actual != rounded) & ~(np.isnan(actual) & np.isnan(rounded))
    actual, exact = actual[differs], exact[differs]
    ulp = np.ldexp(exact.dtype.type(info.eps), np.frexp(np.maximum(abs(exact), info.tiny))[1] - 1)
    return np.nan_to_num(abs(actual - exact) / ulp, nan=np.inf).max(initial=0)


@np.errstate(all="ignore")
def check_each_function(step=4099):
    for name, bound in BOUNDS.items():
        call = CALLS.get(name, f"{name}(x(i))")
        kernel = nd_kernel(f"kernel f<T> (T[n] y) << [i in n] << (T[n] x): y(i) = {call};")
        for pieces, wider in ((singles(step), np.float64), (doubles(), np.longdouble)):
            worst = max(worst_error(kernel(x), EXACT[name](x.astype(wider))) for x in pieces)
            print(f"{name} of {pieces.__name__}: {worst:.3f} ulp")
            assert worst <= bound


def test_own_functions_keep_their_bounds(run_checks):
    print(run_checks().stdout)


if __name__ == "__main__":
    check_each_function(int(sys.argv[1]))
