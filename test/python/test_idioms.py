"""The kernels of idioms.ndk agree with `interp`, at sizes that get tuned plans."""

import functools
import random
import re
from pathlib import Path

import ml_dtypes  # noqa: F401, for NumPy's "bfloat16"
import numpy as np
import pytest

import ndkernel

PATH = Path(__file__).with_name("idioms.ndk")
INPUTS = dict(re.findall(r"^kernel (\w+)$.*?<< \((.*?)\):$", PATH.read_text(), re.M | re.S))
SIZES = [(128, 128), (131, 257), (3, 6000), (40, 1024), (260, 100), (1100, 17)]
SIZES_WITH_Q = [(64, 64, 32), (130, 97, 25), (33, 128, 17), (48, 52, 70)]
# A GPU plans for small calls until there is work for all its multiprocessors.
GPU_SCALE = 3


@functools.cache
def kernels():
    return ndkernel.load(PATH)


def inputs_for(name, scale):
    chooser, numbers = random.Random(name), np.random.default_rng(0)
    sizes = chooser.choice(SIZES_WITH_Q if re.search(r"\bq\b", INPUTS[name]) else SIZES)
    sizes = {dummy: size * scale for dummy, size in zip("nmq", sizes, strict=False)}
    for dtype, dims in re.findall(r"(\w+)\[(.*?)\]", INPUTS[name]):
        dims = dims.replace(":,:", "n,1" if chooser.random() < 0.5 else "n,m").replace("...", "n")
        shape = eval(f"({dims},)", sizes)
        low, high = (0, 256) if dtype == "uint8" else (-4, 5)
        values = numbers.integers(low, high, shape)
        if "complex" in dtype:
            values = values + 1j * numbers.integers(low, high, shape)
        yield values.astype(dtype, order=chooser.choice("CCCF"))


def results_of(name, scale, device):
    results = kernels()[name](*inputs_for(name, scale), device=device)
    results = results if isinstance(results, tuple) else (results,)
    return [np.asarray(result).astype(complex) for result in results]


@pytest.mark.parametrize("target", ["cpu", "cuda-sim", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", INPUTS)
def test_an_idiom_agrees_with_the_reference(name, target):
    scale = GPU_SCALE if target == "cuda" else 1
    expected = results_of(name, scale, "interp")
    for result, wanted in zip(results_of(name, scale, target), expected, strict=True):
        np.testing.assert_array_equal(result, wanted)
