"""Pullbacks and tangents. They only call kernels, so they work on the arrays of any library."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ._errors import ArgumentError
from ._signature import ArrayType, Parameter, Shape, is_literal

if TYPE_CHECKING:
    from ._kernel import Kernel


class Call(NamedTuple):
    """A kernel with its keywords, none of which passes an array."""

    kernel: Kernel
    keywords: dict[str, Any]

    def __call__(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """The results, always as a tuple."""
        results = self.kernel(*inputs, **self.keywords)
        return (results,) if len(self.kernel._results) == 1 else results or ()

    def on_copies(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """Leaves the in-place arguments as they are."""
        return self(
            [
                _copy_of(self, value) if k in self.kernel._results else value
                for k, value in enumerate(inputs)
            ]
        )

    def with_generics(self, types: Sequence[ArrayType]) -> Call:
        """Binds them as the parameters' `types` do, so that no seed can bind them otherwise."""
        pairs = zip(self.kernel._code.parameters, types, strict=True)
        bound = {
            p.dtype: own.dtype for p, own in pairs if p.dtype in self.kernel.signature.generics
        }
        return Call(self.kernel, bound | self.keywords)

    def derived(self, mode: str, inputs: Sequence[int], outputs: Sequence[int]) -> Call:
        """Both are positions: among the inputs, and among the results."""
        numbers = tuple([self.kernel._results[k] for k in outputs])
        return Call(self.kernel._derived((mode, tuple(inputs), numbers)), self.keywords)

    def helper(self, source: str) -> Kernel:
        """A kernel of `source` that runs where this call does."""
        names = [name for name in ("device", "stream") if name not in self.kernel._names]
        settings = {name: self.keywords[name] for name in names if name in self.keywords}
        kernel, defaults = _kernel_of(source), self.kernel._defaults
        settings = {
            name: defaults[name] for name in ("device", "stream") if name in defaults
        } | settings
        return kernel.options(**settings) if settings else kernel


def pull_back(
    call: Call, inputs: Sequence[Any], wanted: Sequence[int], cotangents: Sequence[Any]
) -> list[Any]:
    """A gradient for each input whose position is `wanted`, shaped as it is once broadcast."""
    gradients: list[Any] = [None] * len(inputs)
    if wanted:
        seeded = [k for k, cotangent in enumerate(cotangents) if cotangent is not None]
        results = call.derived("vjp", wanted, seeded)([*inputs, *[cotangents[k] for k in seeded]])
        for k, gradient in zip(wanted, results, strict=True):
            gradients[k] = gradient
    return gradients


def unbroadcast(call: Call, inputs: Sequence[Any], gradients: Sequence[Any]) -> list[Any]:
    return [
        None if gradient is None else _summed_to(call, gradient, np.shape(value))
        for value, gradient in zip(inputs, gradients, strict=True)
    ]


def push_forward(
    call: Call, inputs: Sequence[Any], wanted: Sequence[int], tangents: Sequence[Any]
) -> list[Any]:
    """A tangent for each result whose position is `wanted`, and None for the others."""
    if call.kernel._backward is not None:
        raise ArgumentError(
            f"`{call.kernel.__name__}` has its own `backward`, so it has no forward derivative"
        )
    results: list[Any] = [None] * len(call.kernel._results)
    if wanted:
        seeded = [k for k in call.kernel._wrt if tangents[k] is not None]
        found = call.derived("jvp", seeded, wanted)([*inputs, *(tangents[k] for k in seeded)])
        for k, tangent in zip(wanted, found, strict=True):
            results[k] = tangent
    return results


def map_over(
    call: Call,
    inputs: Sequence[Any],
    dims: Sequence[int | None],
    run: Callable[[Call, Sequence[Any]], tuple[Any, ...]],
    move_dim: Callable[[Any, int, int], Any],
    repeat: Callable[[Any], Any],
) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    """The results of one call for a batch that lies along `dims`, and its dim in each."""

    def place(value: Any, parameter: Parameter) -> int:
        return len(value.shape) - 1 - sum(dim != "..." for dim in parameter.shape)

    batched, moved = [], list(inputs)
    for k, (dim, parameter) in enumerate(zip(dims, call.kernel.signature.inputs, strict=True)):
        if dim is not None or parameter.role == "in place":
            value = repeat(inputs[k]) if dim is None else inputs[k]
            if place(value, parameter) < 0:
                raise ArgumentError(f"`{parameter.name}` has too few dims besides the mapped one")
            moved[k] = move_dim(value, dim or 0, place(value, parameter))
            batched.append(k)
    results = run(call.derived("vmap", batched, ()), moved)
    return results, tuple(map(place, results, call.kernel.signature.outputs))


def own_gradients(
    call: Call, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]
) -> list[Any]:
    """What the user's `backward` gives, for the inputs that get gradients."""
    kernel = call.kernel
    assert kernel._backward is not None
    given = kernel._backward(tuple(inputs), as_result(outputs), as_result(cotangents))
    gradients = list(given) if isinstance(given, tuple | list) else [given]
    if len(gradients) != len(inputs):
        raise ArgumentError(
            f"the `backward` of `{kernel.__name__}` must give a tuple with a gradient or None for "
            f"each of its {len(inputs)} inputs, but gave {len(gradients)} values"
        )
    gradients = [gradient if k in kernel._wrt else None for k, gradient in enumerate(gradients)]
    for name, value, gradient in zip(kernel._inputs, inputs, gradients, strict=True):
        if gradient is not None and tuple(np.shape(gradient)) != tuple(np.shape(value)):
            raise ArgumentError(
                f"the `backward` of `{kernel.__name__}` must give `{name}` a gradient of the shape "
                f"{tuple(np.shape(value))}, but gave {tuple(np.shape(gradient))}"
            )
    return gradients


def vjp(call: Call, inputs: Sequence[Any]) -> tuple[Any, Callable[..., tuple[Any, ...]]]:
    kernel, outputs = call.kernel, call.on_copies(inputs)
    types = kernel._types_of(inputs, call.keywords)
    wanted = [k for k in kernel._wrt if types[k].has_derivative]
    output_types, call = [types[k] for k in kernel._results], call.with_generics(types)

    def pullback(*cotangents: Any) -> tuple[Any, ...]:
        """The gradient of each input, given the cotangent of each output or None for zero."""
        seeds = _checked("cotangent", "output", kernel, cotangents, output_types)
        if kernel._backward is not None:
            return tuple(own_gradients(call, inputs, outputs, seeds))
        return tuple(unbroadcast(call, inputs, pull_back(call, inputs, wanted, seeds)))

    return as_result(outputs), pullback


def jvp(call: Call, inputs: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    kernel, outputs = call.kernel, call.on_copies(inputs)
    types = kernel._types_of(inputs, call.keywords)
    given = [ArrayType(np.shape(value), types[k].dtype) for k, value in enumerate(inputs)]
    seeds = _checked("tangent", "input", kernel, tangents, given)
    wanted = [k for k, number in enumerate(kernel._results) if types[number].has_derivative]
    call = call.with_generics(types)
    return as_result(outputs), as_result(push_forward(call, inputs, wanted, seeds))


def as_result(values: Sequence[Any]) -> Any:
    """In the form in which a call returns its results."""
    return values[0] if len(values) == 1 else tuple(values) or None


def _checked(
    kind: str, side: str, kernel: Kernel, seeds: Sequence[Any], types: Sequence[ArrayType]
) -> list[Any]:
    """`seeds`, with None for those of values that have no derivative."""
    parameters = kernel.signature.inputs if side == "input" else kernel.signature.outputs
    if len(seeds) != len(types):
        names = ", ".join(parameter.name for parameter in parameters)
        raise ArgumentError(
            f"`{kernel.__name__}` needs a {kind} or None for each {side} ({names}), "
            f"but got {len(seeds)}"
        )
    kept = [seed if own.has_derivative else None for seed, own in zip(seeds, types, strict=True)]
    for seed, own, parameter in zip(kept, types, parameters, strict=True):
        if seed is not None and tuple(np.shape(seed)) != tuple(own.shape):
            raise ArgumentError(
                f"the {kind} of `{parameter.name}` must have the shape {tuple(own.shape)}, "
                f"but has {tuple(np.shape(seed))}"
            )
    return kept


@functools.lru_cache(maxsize=256)
def _kernel_of(source: str) -> Kernel:
    from ._kernel import nd_kernel

    return nd_kernel(source)


def _copy_of(call: Call, array: Any) -> Any:
    if is_literal(array):
        return array
    return call.helper("<T>(T[...] y) << [...] << (T[...] x): y(...) = x(...);")(array)


def _summed_to(call: Call, gradient: Any, shape: Shape) -> Any:
    """The gradient of an input of this shape, which may have been broadcast."""
    if tuple(gradient.shape) == tuple(shape):
        return gradient
    dims = [f"n{k}" for k in range(len(gradient.shape))]
    indices = [f"i{k}" for k in range(len(dims))]
    first = len(dims) - len(shape)
    is_kept = [size != 1 for size in shape]
    own_dims = [dim if kept else "1" for dim, kept in zip(dims[first:], is_kept, strict=True)]
    own = [index if kept else "0" for index, kept in zip(indices[first:], is_kept, strict=True)]
    output = f"T[{','.join(own_dims)}] y" if shape else "T y"
    element = f"y({','.join(own)})" if shape else "y"
    whole = ",".join(dims)
    return call.helper(
        f"<T>({output} = 0) << [{whole}] << (T[{whole}] x): {element} += x({','.join(indices)});"
    )(gradient)
