"""Chooses the order in which einsum contracts its operands."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import reprlib
from typing import Any, NamedTuple

import numpy as np

from ._einsum_notation import MOST_DIMS, Formula, Labels
from ._errors import ArgumentError

# As in `numpy.einsum_path`, each step takes some operands from a list, and appends its result.
Path = tuple[tuple[int, ...], ...]
Optimize = bool | Path

# Up to so many operands, every order is tried.
_MOST_FOR_SEARCH = 7
# A further nest costs about as much as so many terms.
_TERMS_PER_STEP = 4096


class Step(NamedTuple):
    """One nest. The result of each is numbered after the operands and the earlier results."""

    operands: tuple[int, ...]
    kept: Labels
    summed: Labels


def read_optimize(optimize: Any) -> Optimize:
    if optimize is None or isinstance(optimize, int | np.bool_):
        return bool(optimize)
    try:
        first = optimize if isinstance(optimize, str) else optimize[0]
        if first in ("greedy", "optimal"):
            return True
        pairs = optimize[1:] if first == "einsum_path" else optimize
        return tuple(tuple(map(operator.index, pair)) for pair in pairs)
    except (TypeError, LookupError):
        raise ArgumentError(
            f"einsum: optimize={reprlib.repr(optimize)} is not a bool, 'greedy', 'optimal' or a "
            "path, such as `np.einsum_path(...)[0]`"
        ) from None


class _Contraction:
    def __init__(self, formula: Formula) -> None:
        self.formula, self.sizes = formula, formula.sizes
        operands = range(len(formula.terms))
        self.labels = [tuple(dict.fromkeys(filter(None, formula.dims_of(k)))) for k in operands]
        self.left = list(operands)
        self.steps: list[Step] = []

    def count(self, labels: Any) -> int:
        return math.prod(self.sizes[label] for label in labels)

    def cost(self) -> int:
        """Each term, and each element that is stored and loaded again."""
        terms = sum(self.count(step.kept + step.summed) for step in self.steps)
        return terms + sum(2 * self.count(step.kept) + _TERMS_PER_STEP for step in self.steps[:-1])

    def step_for(self, operands: tuple[int, ...]) -> Step:
        own = dict.fromkeys(label for k in operands for label in self.labels[k])
        others = [self.labels[k] for k in self.left if k not in operands]
        needed = set(self.formula.result).union(*others)
        kept = tuple(label for label in own if label in needed) if others else self.formula.result
        return Step(operands, kept, tuple(label for label in own if label not in needed))

    def take(self, *operands: int) -> int:
        self.steps.append(self.step_for(operands))
        self.left = [k for k in self.left if k not in operands] + [len(self.labels)]
        self.labels.append(self.steps[-1].kept)
        return self.left[-1]

    def follow(self, path: Path) -> None:
        for positions in path:
            if not positions or len({*positions} & {*range(len(self.left))}) != len(positions):
                raise ArgumentError(
                    f"einsum: step {positions} does not pick among {len(self.left)} operands"
                )
            self.take(*(self.left[position] for position in positions))
        if len(self.left) > 1 or not path:
            raise ArgumentError(f"einsum: the path leaves {len(self.left)} operands")

    def take_cheaply(self) -> None:
        def growth(pair: tuple[int, ...]) -> tuple[bool, int]:
            first, second = (self.labels[k] for k in pair)
            made = self.count(self.step_for(pair).kept)
            return set(first).isdisjoint(second), made - self.count(first) - self.count(second)

        for k in list(self.left):
            if self.count(self.step_for((k,)).summed) > 1:
                self.take(k)
        while len(self.left) > _MOST_FOR_SEARCH:
            self.take(*min(itertools.combinations(self.left, 2), key=growth))
        self.take_tree(self.best_tree())

    def best_tree(self) -> Any:
        @functools.cache
        def labels_of(group: tuple[int, ...]) -> set[str]:
            return set(self.labels[group[0]] if len(group) == 1 else self.step_for(group).kept)

        @functools.cache
        def best(group: tuple[int, ...]) -> tuple[int, Any]:
            options: list[tuple[int, Any]] = [(0, group[0])] if len(group) == 1 else []
            for size in range(1, len(group)):
                for second in itertools.combinations(group[1:], size):
                    first = tuple(k for k in group if k not in second)
                    (a, left), (b, right) = best(first), best(second)
                    terms = self.count(labels_of(first) | labels_of(second))
                    options.append(
                        (a + b + terms + 2 * self.count(labels_of(group)), (left, right))
                    )
            return min(options, key=operator.itemgetter(0))

        return best(tuple(self.left))[1]

    def take_tree(self, tree: Any) -> int:
        return tree if isinstance(tree, int) else self.take(*map(self.take_tree, tree))


def steps_for(formula: Formula, optimize: Optimize) -> list[Step]:
    whole, ordered = _Contraction(formula), _Contraction(formula)
    if isinstance(optimize, tuple):
        ordered.follow(optimize)
        return ordered.steps
    whole.take(*whole.left)
    if not optimize or len(formula.terms) == 1:
        return whole.steps
    ordered.take_cheaply()
    is_cheaper = ordered.cost() < whole.cost() or len(formula.sizes) > MOST_DIMS
    return ordered.steps if is_cheaper else whole.steps
