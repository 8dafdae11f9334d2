"""Reads einsum's subscripts, in either of NumPy's forms."""

from __future__ import annotations

import operator
import reprlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._errors import ArgumentError

MOST_DIMS = 16

Labels = tuple[str, ...]
Shape = tuple[int, ...]
Index = str | int  # A letter, a number, or "...".
Term = tuple[Index, ...]
# Text, or the terms of the operands and then that of the result, if there is one.
Subscripts = str | tuple[tuple[Term, ...], Term | None]


class Formula(NamedTuple):
    """Its labels are names that a kernel can use."""

    terms: tuple[Labels, ...]
    result: Labels
    shapes: tuple[Shape, ...]

    @property
    def sizes(self) -> dict[str, int]:
        """The extent of each label. A size of 1 broadcasts."""
        sizes: dict[str, int] = {}
        for label, size in zip(sum(self.terms, ()), sum(self.shapes, ()), strict=True):
            sizes[label] = size if size != 1 else sizes.get(label, 1)
        return sizes

    @property
    def shape(self) -> Shape:
        return tuple(self.sizes[label] for label in self.result)

    def dims_of(self, operand: int) -> list[str | None]:
        """Its labels, with None for a dim that is broadcast."""
        sizes, dims = self.sizes, zip(self.terms[operand], self.shapes[operand], strict=True)
        return [label if size == sizes[label] else None for label, size in dims]


def read_call(items: tuple[Any, ...]) -> tuple[Subscripts, tuple[Any, ...]]:
    """The subscripts and the operands."""
    if items and isinstance(items[0], str):
        return items[0], items[1:]
    if len(items) < 2:
        raise ArgumentError("einsum: needs subscripts and at least one operand")
    paired = len(items) - len(items) % 2
    result = _read_sublist(items[-1]) if paired < len(items) else None
    return (tuple(map(_read_sublist, items[1:paired:2])), result), items[0:paired:2]


def _read_sublist(sublist: Any) -> Term:
    try:
        term = tuple("..." if index is ... else operator.index(index) for index in sublist)
        if term.count("...") < 2 and all(isinstance(index, str) or index >= 0 for index in term):
            return term
    except TypeError:
        pass
    shown = reprlib.repr(sublist)
    raise ArgumentError(
        "einsum: give the subscripts first, as a string, or follow each operand with a sequence "
        f"of integers from 0 up and at most one `...`, which {shown} is not"
    )


def _read_text(text: str) -> Term:
    before, dots, after = text.partition("...")
    for letter in before + after:
        if not letter.isalpha():
            raise ArgumentError(
                f"einsum: {letter!r} in {text!r} is neither a letter nor part of a single `...`"
            )
    return (*before, *[dots] * bool(dots), *after)


def _spell(term: Term) -> str:
    is_text = all(isinstance(index, str) for index in term)
    return repr("".join(map(str, term)) if is_text else list(term))


def _label(index: Index) -> str:
    if isinstance(index, int):
        return f"i{index}"
    return index if index.isascii() else f"u{ord(index)}"


def _labels(term: Term, unnamed: int) -> Labels:
    """Dims under `...` are d0, d1... from the end."""
    dims = [f"d{k}" for k in reversed(range(unnamed))]
    return tuple(label for x in term for label in (dims if x == "..." else [_label(x)]))


def parse(subscripts: Subscripts, shapes: tuple[Shape, ...]) -> Formula:
    if isinstance(subscripts, str):
        left, arrow, right = "".join(subscripts.split()).partition("->")
        terms, result = (
            tuple(map(_read_text, left.split(","))),
            _read_text(right) if arrow else None,
        )
    else:
        terms, result = subscripts
    if len(terms) != len(shapes):
        raise ArgumentError(
            f"einsum: {subscripts!r} describes {len(terms)} operands, but {len(shapes)} were given"
        )
    extras = []
    for k, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        named = len(term) - term.count("...")
        if named > len(shape) or (named < len(shape) and "..." not in term):
            raise ArgumentError(
                f"einsum: operand {k} has {len(shape)} dims, but {_spell(term)} names {named}"
            )
        extras.append(len(shape) - named)
    counts = Counter(index for term in terms for index in term if index != "...")
    if result is None:
        result = ("...", *sorted(index for index in counts if counts[index] == 1))
    _check_result(result, counts, max(extras))
    formula = Formula(tuple(map(_labels, terms, extras)), _labels(result, max(extras)), shapes)
    _check_sizes(formula.terms, shapes, {_label(index): index for index in counts})
    return formula


def _check_result(result: Term, counts: Counter[Index], unnamed: int) -> None:
    if unnamed and "..." not in result:
        raise ArgumentError(f"einsum: the output {_spell(result)} needs `...`, as its inputs have")
    for index in result:
        if index not in counts and index != "...":
            raise ArgumentError(f"einsum: output index {index!r} is in none of the inputs")
        if result.count(index) > 1:
            raise ArgumentError(f"einsum: output index {index!r} appears more than once")


def _check_sizes(terms: Sequence[Labels], shapes: Sequence[Shape], names: dict[str, Index]) -> None:
    """A size of 1 broadcasts between operands, but not within one."""
    found: dict[str, tuple[int, int]] = {}
    for k, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        for label, size in zip(term, shape, strict=True):
            known, source = found.setdefault(label, (size, k))
            first = shape[term.index(label)]
            if first != size:
                known, source = first, k
            elif size in (known, 1):
                continue
            elif known == 1:
                found[label] = (size, k)
                continue
            subject = f"index {names[label]!r}" if label in names else "a dim under `...`"
            raise ArgumentError(
                f"einsum: {subject} has size {known} in operand {source} and {size} in operand {k}"
            )
