"""Random plans and arguments for a kernel: awkward sizes, strides, alignments and overlaps."""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

import ml_dtypes
import numpy as np

# Values for NDK_TUNE that are valid for any kernel. `rows` and `depth` count on both back ends.
KNOBS = {
    "adjacent": [2, 4],
    "columns": [8, 16, 24, 64],
    "copies": [1],
    "depth": [4, 8],
    "device_scalars": [1],
    "groups_per_lane": [1, 16],
    "fold": [0],
    "hold": [0],
    "inner_threads": [8, 32],
    "jam": [2, 3],
    "lanes": [32, 64],
    "repeat": [1, 2, 4],
    "rows": [2, 4],
    "shift": [1],
    "side": [2, 4],
    "stream": [1],
    "strip": [2, 4],
    "threads": [64, 128],
    "vectors": [1, 2],
    "waves": [1, 4],
}
LAYOUTS = ["permuted", "reversed", "stepped", "padded", "offset", "broadcast", "packed", "packed"]
GUARD_ELEMENTS = 64  # Around each array, where a stray write shows.
MOST_BINS = 2_000_000
SPECIAL_FLOATS = [np.nan, np.inf, -np.inf, -0.0, 0.0, 0.5, -2.5, 1e-40, 1e-310, 65520, 2**31, 3e38]
# Integers at and near the ends of `int64` and `int32`.
EXTREMES = [-(2**63), 1 - 2**63, 2 - 2**63, -(2**62), -(2**31), -1, 0, 5, 2**31 - 1, 2**32, 2**62]
EXTREMES += [2**63 - 3, 2**63 - 2, 2**63 - 1, -(2**63), 2**63 - 1]
CHOICES = {
    "extreme": EXTREMES,
    "huge": [2**40, 2**50, 2**62, 2**63 - 4],
    "powers of 2": [0.5, 1, 2, -1],
    "wild powers of 2": [2.0**90, 2.0**-90, 2.0**90, 2.0**-90, 0.5, -1, 1, -0.0],
    "often zero": [0.0, -0.0, 0.0, -0.0, 1, 2.5, np.nan],
    # A large term swallows the small ones, in `float32` and in any wider total.
    "cancelling": [2.0**100, -(2.0**100), 1, 1, 3],
}


def random_tuning(chooser):
    tuning = {"processors": 2} if chooser.random() < 0.5 else {}
    form = chooser.random()
    if form < 0.05:
        return {"general": 1}
    if form < 0.12:
        tuning["ahead"] = 1
    if form < 0.8:
        tuning["magnify"] = chooser.choice([8, 32, 32, 256, 4096])
        tuning["chunk"] = chooser.choice([7, 32, 200])
        tuning |= chooser.choice([{}, {"fixed_size": 4}, {"fixed_size": 0}, {"fixed_size": 0}])
    if chooser.random() < 0.4:  # Random rows are longer than the planner can guess.
        tuning["masked"] = chooser.choice([2, 4])
    share = chooser.choice([0, 0.15, 0.4])
    return tuning | {k: chooser.choice(v) for k, v in KNOBS.items() if chooser.random() < share}


def simulator_tuning(seed):
    """Has `cuda-sim` show the races that running items in their own order would hide.

    Sometimes it also gets the plans of a GPU of real size. A generator's own tuning overrides this.
    """
    size = {"processors": 132} if seed % 5 == 1 else {}
    return {"watch_writes": 1} | ({"backwards": 1} if seed % 2 else {}) | size


def long_sum_tuning(seed):
    """Sometimes forces the plans of long `float32` sums on short ones."""
    chooser = random.Random(f"sums {seed}")
    if chooser.random() < 0.7:
        return {}
    short, block = chooser.choice([1, 4, 50]), chooser.choice([2, 7, 32])
    return {"short_sum": short, "sum_block": block, "small_output": 0 if block == 7 else 64}


def tuning_for(kernel, chooser):
    """A kernel that aims at one plan mostly goes without the knobs that would lead elsewhere."""
    if kernel.needs_one_item:
        return {"magnify": 4096, "fixed_size": 1, "chunk": chooser.choice([7, 32, 200])}
    if kernel.needs_long_rows and chooser.random() < 0.7:
        return {"magnify": chooser.choice([32, 256, 4096]), "fixed_size": 0}
    return {} if kernel.needs_large_call and chooser.random() < 0.5 else random_tuning(chooser)


def awkward(size, chooser, is_round):
    """A size near `size`: one that fills vectors and tiles, or one that nearly does."""
    power = 2 ** round(math.log2(size))
    if is_round:
        return chooser.choice([power, 4 * math.ceil(size / 4), 16 * round(size / 16) or power])
    return chooser.choice([power + 1, max(power - 1, 1), round(size), round(size)])


def random_sizes(kernel, chooser, most_work):
    """A value for each extent. The work is kept so low that no `float32` sum of them rounds."""
    sizes = {"s": chooser.randint(1, 4), "w": chooser.choice([1, 2, 3, 4, 6, 9])}
    sizes["b"] = chooser.choice([1, 7, 7, 64, 256, 300] + [9000] * (most_work > 20_000))
    is_round = chooser.random() < 0.4
    shares = {name: chooser.choice([0.1, 0.5, 1, 1, 1, 1, 2]) for name in "nmpq"}
    if kernel.needs_long_rows:
        sizes["q"] = chooser.choice([257, 300, 512])
        del shares["q"]
    if kernel.needs_one_item:
        sizes |= dict.fromkeys("nmp", 1)
        shares = {name: share for name, share in shares.items() if name == "q"}
    low, high = 0.0, 200.0
    for _ in range(16):
        scale = (low + high) / 2
        sizes |= {name: 2 ** (scale * share) for name, share in shares.items()}
        work = max(math.prod(sizes.get(e) or int(e) for e in nest) for nest in kernel.nests)
        low, high = (low, scale) if work > most_work else (scale, high)
    for name in shares:
        size = awkward(min(sizes[name], most_work), chooser, is_round)
        sizes[name] = 0 if chooser.random() < 0.015 else size
    for array in kernel.outputs:
        if array.dims[1:] == ["b"]:
            sizes["b"] = min(sizes["b"], MOST_BINS // max(sizes.get(array.dims[0], 1), 1))
    return sizes


def numpy_type(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def random_elements(array, count, sizes, numbers):
    if array.contents == "fraction":
        return numbers.uniform(-1, 1, count)
    if array.contents == "wild":
        values = numbers.standard_normal(count) * 10.0 ** numbers.integers(0, 4)
        special = numbers.random(count) < numbers.choice([0.002, 0.05, 0.4])
        return np.where(special, numbers.choice(SPECIAL_FLOATS, count), values)
    if array.contents in CHOICES:
        return numbers.choice(CHOICES[array.contents], count)
    if array.contents == "near 1":
        return np.exp(numbers.uniform(-0.1, 0.1, count))
    if array.contents == "up to q":
        return numbers.integers(0, sizes["q"] + 1, count)
    if array.contents.startswith("below b"):
        strays = numbers.random(count) < (0.002 if "mostly" in array.contents else 0)
        return np.where(
            strays, numbers.choice([-1, sizes["b"]]), numbers.integers(0, sizes["b"], count)
        )
    if "int" in array.dtype and numbers.random() < 0.3:
        return numbers.integers(-(2**63), 2**63, count) >> numbers.choice([0, 0, 32, 63], count)
    if array.dtype == "bool":
        return numbers.integers(0, 2, count)
    parts = numbers.integers(-4, 5, count)
    return parts + 1j * numbers.integers(-4, 5, count) if "complex" in array.dtype else parts


class View(NamedTuple):
    """An argument, as a part of a buffer. All is counted in elements."""

    buffer: str
    start: int
    shape: list[int]
    strides: list[int]

    def end(self):
        return (
            self.start
            + 1
            + sum(max(s * (n - 1), 0) for s, n in zip(self.strides, self.shape, strict=True))
        )

    def of(self, memory):
        size = memory.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, memory.dtype, memory, self.start * size, strides)


def laid_out(name, shape, layout, chooser):
    order = list(reversed(range(len(shape))))
    if layout == "permuted":
        order = chooser.choice([order[::-1], chooser.sample(order, len(order))])
    special = chooser.choice(order[:1] + order) if shape else None
    start = GUARD_ELEMENTS + (chooser.choice([1, 2, 3]) if layout == "offset" else 0)
    strides, span = [0] * len(shape), 1
    for dim in order:
        extent = max(shape[dim], 1)
        if dim == special and layout == "broadcast":
            continue
        strides[dim] = span * (2 if dim == special and layout == "stepped" else 1)
        span = strides[dim] * extent
        if dim == order[0] and layout == "padded":
            span += chooser.choice([1, -span % 16, -span % 16])
        if dim == special and layout == "reversed":
            start += strides[dim] * (extent - 1)
            strides[dim] *= -1
    return View(name, start, shape, strides)


def aligned_copy(values):
    """A copy that starts on a 64-byte boundary, so that a seed always gives the same plan."""
    room = np.empty(values.nbytes + 64, np.uint8)
    copy = room[-room.ctypes.data % 64 :][: values.nbytes].view(values.dtype)
    copy[:] = values
    return copy


@dataclass
class Call:
    """All that is random about an array depends only on `seed` and its name."""

    seed: int
    sizes: dict[str, int]
    leading: list[int]
    is_strided: bool
    passes_outputs: bool
    overlaps: bool
    devices: list[str]

    def chooser(self, array):
        return random.Random(f"{self.seed} {array.name}")

    def view(self, array, is_input, is_first_leading):
        chooser = self.chooser(array)
        layout = chooser.choice(LAYOUTS) if self.is_strided else "packed"
        shape = [eval(dim, dict(self.sizes)) for dim in array.dims]
        if array.broadcasts:
            shape = [chooser.choice([size, 1]) for size in shape]
        if array.leading and is_input and not is_first_leading:
            shape[:0] = [chooser.choice([size, size, 1]) for size in self.leading][
                chooser.randrange(2) :
            ]
        elif array.leading:
            shape[:0] = self.leading
        layout = "packed" if layout == "broadcast" and not is_input else layout
        return laid_out(array.name, shape, layout, chooser)

    def views(self, listing):
        """The arrays to pass, by name. An output may lie in the buffer of an input."""
        first = next((array for array in listing.inputs if array.leading), None)
        views = {array.name: self.view(array, True, array is first) for array in listing.inputs}
        free = [array for array in listing.inputs if array.contents == "whole"] * self.overlaps
        for array in listing.outputs:
            if array.in_place or (self.passes_outputs and array.suffix != "@scratch"):
                views[array.name] = self.view(array, False, False)
                if twin := next((each for each in free if each.dtype == array.dtype), None):
                    free.remove(twin)
                    views[array.name] = views[array.name]._replace(buffer=twin.name)
        return views

    def buffers(self, listing, views):
        buffers = {}
        for array in listing.inputs + listing.outputs:
            ends = [view.end() for view in views.values() if view.buffer == array.name]
            if ends:
                numbers = np.random.default_rng([self.seed, int(array.name[1:])])
                values = random_elements(array, max(ends) + GUARD_ELEMENTS, self.sizes, numbers)
                with np.errstate(all="ignore"):
                    buffers[array.name] = values.astype(numpy_type(array.dtype))
        return buffers


def random_call(kernel, seed, tuning, devices):
    chooser = random.Random(seed)
    large_share = 0.01 if "magnify" in tuning else 0.9 if kernel.needs_large_call else 0.25
    is_large = chooser.random() < large_share
    most_work = chooser.choice(
        [20_000, 40_000, 140_000] if is_large else [60, 600, 2000, 2000, 6000]
    )
    leading = chooser.choice([[], [3], [2], [5], [2, 3], [4, 1]]) if "..." in kernel.axes else []
    sizes = random_sizes(kernel, chooser, most_work / math.prod(leading))
    passes_outputs = chooser.random() < 0.6
    overlaps = passes_outputs and chooser.random() < 0.25
    return Call(seed, sizes, leading, chooser.random() < 0.35, passes_outputs, overlaps, devices)
