"""Scalar inputs that a call may leave out."""

import inspect

import numpy as np
import pytest

from ndkernel import ArgumentError, CompileError, nd_kernel

SOURCE = """
constant float32 kHalf = 0.5;
kernel affine <T>(T[m] y) << [i in m]
<< (T[n] x, T by = 2, float32 shift = kHalf + 1, bool negates = false, int32 m = 2)
@static(negates):
    y(i) = (negates ? -1 : 1) * (by * x(i) + shift);
kernel outer (float64[2] y) << [] << (float64[n] x):
    float32 kHalf = 100;
    y = affine(x) + affine(x, 3, kHalf);
"""


def test_each_way_to_call_takes_the_defaults(device):
    kernel, x = nd_kernel(SOURCE, name="affine").options(device=device), np.array([1.0, 2, 3])
    assert kernel(x).tolist() == [3.5, 5.5]
    assert kernel(x, 3, m=3).tolist() == [4.5, 7.5, 10.5]
    assert kernel(x, negates=True).tolist() == [-3.5, -5.5]
    assert kernel.infer(x).shape == (2,)
    assert kernel.vjp(x)[1](np.ones(2))[:3] == (pytest.approx([2, 2, 0]), 3, 2)
    assert "n=3" in kernel.explain(x)
    assert inspect.signature(kernel).parameters["shift"].default == 1.5
    assert nd_kernel(SOURCE, name="outer")(x, device=device).tolist() == [106.5, 111.5]
    with pytest.raises(ArgumentError, match="`x` .* is missing"):
        kernel(by=3.0, T="float64")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("float32[2] x = 1", "only a scalar input"),
        ("int32 a, int32 b = a", "unknown name `a`"),
        ("int32 y = 1", "not updated in place"),
    ],
)
def test_other_defaults_are_refused(inputs, message):
    with pytest.raises(CompileError, match=message):
        nd_kernel(f"(int32 y) << [] << ({inputs}): y = 1;")


@pytest.mark.parametrize(
    "declaration",
    ["int a = 3000000000", "uint8 a = 300", "int a = 2.7", "float a = 1e-60", "float a = 1e60"],
)
def test_a_default_must_fit_as_a_passed_value_must(declaration):
    with pytest.raises(CompileError, match="this default value does not fit"):
        nd_kernel(f"(float64 y) << [] << ({declaration}): y = a;")


def test_an_input_that_is_left_out_needs_no_tangent():
    kernel = nd_kernel(
        "(float64 y) << [] << (float64 x, float a = 0.1, float b = -inf): y = x * 2;"
    )
    assert kernel.jvp((3.0,), (1.0,)) == (6, 2)
