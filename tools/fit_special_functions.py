"""Writes compiler/ir/special_fits.h: the polynomials behind compiler/ir/special_functions.cpp.

Each function is fitted after its singular part has been taken out, in a variable that brings its
domain into a finite interval. A fit is a Chebyshev series, cut off where its terms stop mattering.
"""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mpmath import mp

HEADER = Path(__file__).parents[1] / "compiler/ir/special_fits.h"
NODES = 48
SIGNIFICANT_BITS = 24, 53

mp.dps = 50
Function = Callable[[Any], Any]


def erfcx(v: Any) -> Any:
    x = 1 / v - 2
    return (x + 0.5) * mp.erfc(x) * mp.exp(x * x)


def erfinv(v: Any) -> Any:
    w = 1 / v**2 - 3
    x = mp.sqrt(-mp.expm1(-w))
    inverse = mp.findroot(lambda y: mp.log(mp.erfc(y) * (1 + x)) + w, mp.sqrt(w))
    return inverse / x * v


def scaled_i(order: int) -> Function:
    def fitted(v: Any) -> Any:
        x = 1 / v - 2
        return mp.besseli(order, x) * mp.exp(-x) / (x * v) ** order / mp.sqrt(v)

    return fitted


def far_k(order: int) -> Function:
    return lambda v: mp.besselk(order, 1 / v) * mp.exp(1 / v) / mp.sqrt(v)


def of_square(function: Function) -> Function:
    return lambda v: function(mp.sqrt(v))


def digamma(v: Any) -> Any:
    x, root = 1 / v - 1, mp.findroot(mp.digamma, 1.46)
    return (mp.digamma(x) - mp.log((x + 1) / (root + 1))) * x / (x - root)


# A name, a function of `v`, and the ends of its pieces.
FITS: list[tuple[str, Function, Sequence[Any]]] = [
    ("Erfcx", erfcx, [0, 0.25, 0.5]),
    ("Erfinv", erfinv, [0.035, 0.125, 0.32, 1 / mp.sqrt(3)]),
    ("I0e", scaled_i(0), [0, 0.1, 0.25, 0.5]),
    ("I1e", scaled_i(1), [0, 0.1, 0.25, 0.5]),
    ("NearI0", of_square(lambda x: mp.besseli(0, x)), [0, 1]),
    ("NearI1", of_square(lambda x: mp.besseli(1, x) / x), [0, 1]),
    ("NearK0", of_square(lambda x: mp.besselk(0, x) + mp.log(x) * mp.besseli(0, x)), [0, 1]),
    ("NearK1", of_square(lambda x: x * (mp.besselk(1, x) - mp.log(x) * mp.besseli(1, x))), [0, 1]),
    ("FarK0", far_k(0), [0, 0.25, 1]),
    ("FarK1", far_k(1), [0, 0.25, 1]),
    ("Digamma", digamma, [0, 0.25, 1]),
    ("Sinpi", of_square(lambda r: mp.sinpi(r) / r), [0, 0.0625]),
    ("Cospi", of_square(lambda r: (mp.cospi(r) - 1) / r**2), [0, 0.0625]),
]


def chebyshev_series(function: Function, low: float, high: float) -> tuple[list[Any], Any]:
    """The coefficients, and the least magnitude that the function has."""
    angles = [mp.pi * (k + 0.5) / NODES for k in range(NODES)]
    centre, radius = mp.mpf((low + high) / 2), mp.mpf(high - low) / 2
    values = [function(centre + radius * mp.cos(angle)) for angle in angles]
    series = [mp.fdot(values, [mp.cos(j * a) for a in angles]) * 2 / NODES for j in range(NODES)]
    return [series[0] / 2, *series[1:]], min(map(abs, values))


def powers_of(series: list[Any], radius: float) -> list[float]:
    """The coefficients of the powers of the distance from the centre, highest first."""
    before, current = [mp.mpf(1)], [mp.mpf(0), mp.mpf(1)]
    sums = [series[0]] + [mp.mpf(0)] * (len(series) - 1)
    for coefficient in series[1:]:
        for power, factor in enumerate(current):
            sums[power] += coefficient * factor
        pairs = itertools.zip_longest([0, *current], before, fillvalue=0)
        before, current = current, [2 * a - b for a, b in pairs]
    return [float(each / mp.mpf(radius) ** k) for k, each in enumerate(sums)][::-1]


def declarations(name: str, function: Function, ends: Sequence[Any]) -> str:
    text, pieces = "", []
    for number, (low, high) in enumerate(itertools.pairwise(map(float, ends))):
        series, least = chebyshev_series(function, low, high)
        for bits in SIGNIFICANT_BITS:
            count = max(k for k in range(NODES) if abs(series[k]) > least * 2.0 ** -(bits + 3)) + 1
            values = powers_of(series[:count], (high - low) / 2)
            listed = ", ".join(f"{value:.9g}" if bits < 53 else repr(value) for value in values)
            text += f"constexpr double k{name}{number}To{bits}Bits[] = {{{listed}}};\n"
        names = ", ".join(f"k{name}{number}To{bits}Bits" for bits in SIGNIFICANT_BITS)
        pieces.append(f"{{{low}, {(low + high) / 2}, {names}}}")
    return text + f"constexpr Piece k{name}[] = {{{', '.join(pieces)}}};\n\n"


def main() -> None:
    HEADER.write_text(f"""\
#pragma once

// Written by tools/fit_special_functions.py, and then by clang-format. Do not edit.

#include <span>

namespace ndk::ir::fits {{

/// From `begin` on, a function is a polynomial in the distance from `centre`, highest power first.
struct Piece {{
  double begin;
  double centre;
  std::span<const double> forFloat32;
  std::span<const double> forFloat64;
}};

{"".join(declarations(*fit) for fit in FITS)}\

}}  // namespace ndk::ir::fits
""")


if __name__ == "__main__":
    main()
