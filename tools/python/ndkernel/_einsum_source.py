"""Writes the kernel for an einsum."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ._einsum_notation import MOST_DIMS, Formula, Labels
from ._einsum_order import Step

_HALVES = ("float16", "bfloat16")


class _Tensor(NamedTuple):
    name: str
    dtype: str
    dims: Sequence[str | None]  # None stands for one that is broadcast.


class _Dims:
    """Gives each label a dim and an axis. It writes no size but a broadcast 1."""

    def declare(self, tensor: _Tensor) -> str:
        shape = ",".join(f"n_{label}" if label else "1" for label in tensor.dims)
        return f"{tensor.dtype}{shape and f'[{shape}]'} {tensor.name}"

    def nest(self, tensors: Sequence[_Tensor], summed: Labels) -> tuple[str, list[str]]:
        """The axes that make the first of `tensors`, and the element of each."""
        axes = ", ".join(f"{label} in n_{label}" for label in (*tensors[0].dims, *summed))
        lists = [",".join(label or "0" for label in tensor.dims) for tensor in tensors]
        return axes, [t.name + (at and f"({at})") for t, at in zip(tensors, lists, strict=True)]


class _Flat(_Dims):
    """For more labels than a kernel has dims: arrays are flat, and a run of labels is one axis."""

    def __init__(self, sizes: dict[str, int]) -> None:
        self.sizes = sizes

    def count(self, labels: Sequence[str | None]) -> int:
        return math.prod(self.sizes[label] for label in labels if label)

    def declare(self, tensor: _Tensor) -> str:
        return f"{tensor.dtype}[{self.count(tensor.dims)}] {tensor.name}"

    def runs_of(self, labels: Sequence[str], terms: list[list[str]]) -> list[list[str]]:
        counts = Counter(itertools.chain(*terms))
        pairs = Counter(pair for term in terms for pair in itertools.pairwise(term))
        follows = {a: b for (a, b), count in pairs.items() if count == counts[a] == counts[b]}
        runs = [[label] for label in labels if label not in follows.values()]
        for run in runs:
            while run[-1] in follows:
                run.append(follows[run[-1]])
        return runs

    def nest(self, tensors: Sequence[_Tensor], summed: Labels) -> tuple[str, list[str]]:
        *terms, loops = (
            [label for label in dims if label and self.sizes[label] != 1]
            for dims in (*(tensor.dims for tensor in tensors), summed)
        )
        groups = {"kept": self.runs_of(terms[0], terms), "summed": self.runs_of(loops, terms)}
        runs = groups["kept"] + groups["summed"]
        axes = {run[-1]: self.count(run) for run in runs}
        indices = {label: label for label in axes}
        if len(runs) > MOST_DIMS:
            for name, group in groups.items():
                below = 1
                for run in reversed(group):
                    indices[run[-1]] = f"{name} / {below} % {axes[run[-1]]}"
                    below *= axes.pop(run[-1])
                axes[name] = below

        def offset(term: list[str]) -> str:
            places = [(k, label) for k, label in enumerate(term) if label in indices]
            return " + ".join(f"{indices[x]} * {self.count(term[k + 1 :])}" for k, x in places)

        offsets = ["kept" if "kept" in axes else offset(terms[0]), *map(offset, terms[1:])]
        elements = [f"{t.name}({at or 0})" for t, at in zip(tensors, offsets, strict=True)]
        return ", ".join(f"{name} in {size}" for name, size in axes.items()), elements


def needs_flat_arrays(formula: Formula, steps: Sequence[Step]) -> bool:
    lists = [*formula.terms, *(step.kept + step.summed for step in steps)]
    return max(map(len, lists)) > MOST_DIMS


def write_source(
    formula: Formula, steps: Sequence[Step], types: Sequence[str], common: str, final: str
) -> str:
    """The kernel for operands of `types`, which computes in `common` and gives `final`."""
    layout = _Flat(formula.sizes) if needs_flat_arrays(formula, steps) else _Dims()
    tensors = [_Tensor(f"x{k}", name, formula.dims_of(k)) for k, name in enumerate(types)]
    inputs, out = ", ".join(map(layout.declare, tensors)), _Tensor("out", final, formula.result)
    times, plus = (" & ", "|=") if common == "bool" else (" * ", "+=")
    nests = []
    for k, step in enumerate(steps):
        local = _Tensor(f"t{k}", "float32" if common in _HALVES else common, step.kept)
        tensors.append(out if step is steps[-1] and final == common else local)
        operands = [tensors[position] for position in step.operands]
        axes, (target, *elements) = layout.nest([tensors[-1], *operands], step.summed)
        factors = [
            element if tensor.dtype == common or tensor.name[0] == "t" else f"{common}({element})"
            for tensor, element in zip(operands, elements, strict=True)
        ]
        nests.append((axes, f"{target} {plus if step.summed else '='} {times.join(factors)};"))
    if final != common:
        axes, (target, element) = layout.nest([out, tensors[-1]], ())
        nests.append((axes, f"{target} = {final}({common}({element}));"))

    initial = " = 0" if steps[-1].summed and final == common else ""
    head = f"kernel einsum ({layout.declare(out)}{initial})"
    if len(nests) == 1:
        return f"{head} << [{nests[0][0]}] << ({inputs}):\n    {nests[0][1]}\n"
    locals_ = [f"{layout.declare(t)}; " for t in tensors[len(types) :] if t is not out]
    lines = [
        f"    {local}{axes and f'for [{axes}] '}{update}\n"
        for local, (axes, update) in zip([*locals_, ""], nests, strict=True)
    ]
    return f"{head} << [] << ({inputs}):\n{''.join(lines)}"
