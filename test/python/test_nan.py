"""`min` and `max` give NaN wherever it stands, however they are computed."""

import functools

import numpy as np
import pytest

import ndkernel

SOURCE = """
    ({T}[n] left, {T}[n] right, {T}[4] scalars, {T} total = 2, {T} turned = 2, {T} stays = nan,
     {T} atomic = 2, {T} atomicStays = nan, {T}[n] old @scratch) << [i in n] << ({T}[n] x, {T} s):
        left(i) = {op}(2, x(i));
        right(i) = {op}(x(i), 2);
        if (i == 0) {{
            scalars(0) = {op}(2, s); scalars(1) = {op}(s, 2);
            scalars(2) = {op}({T}(2), nan); scalars(3) = {op}(nan, {T}(2));
        }}
        total = {op}(total, x(i));
        turned = {op}(x(i), turned);
        stays = {op}(stays, {T}(i));
        ATOMICS
"""
ATOMICS = "old(i) = atomic{Op}(atomic, x(i)) + atomic{Op}(atomicStays, {T}(i));"


@functools.cache
def kernel(op, dtype, atomics):
    source = SOURCE.replace("ATOMICS", ATOMICS if atomics else "atomic = nan; old(i) = 0;")
    return ndkernel.nd_kernel(source.format(op=op, Op=op.title(), T=dtype))


# An atomic keeps a CPU's loop scalar, so the vector forms are tested without one.
@pytest.mark.parametrize(
    ("op", "dtype", "atomics"),
    [("min", "float32", False), ("max", "float64", False), ("min", "float32", True)],
)
def test_one_nan_among_many_values_wins(op, dtype, atomics, device):
    for at in (0, 1234, 30_002):
        x = np.linspace(0, 4, 30_003, dtype=dtype)
        x[at] = np.nan
        left, right, *others = kernel(op, dtype, atomics)(x, np.nan, device=device)
        expected = {"min": np.minimum, "max": np.maximum}[op](x, 2)
        np.testing.assert_array_equal([left, right], [expected, expected])
        assert all(np.isnan(other).all() for other in others), others
