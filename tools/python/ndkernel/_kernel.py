"""Kernels, the files that hold them, and their pickles."""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import keyword
import os
import sys
import warnings
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core, _derivatives
from ._errors import ArgumentError, CompileError, CompileWarning, Error
from ._signature import (
    ArrayType,
    Parameter,
    Signature,
    SizeOp,
    inputs_and_keywords,
    size_of,
    sketch_of,
    type_name,
)

_COMMON_KEYWORDS = ("out", "shape", "device", "stream", "check")
_OF_GRADIENTS = ("wrt", "backward")
# In both formats, version 2 ends with the imports. A source without any is stored as version 1.
_NEWEST_VERSION = 2

# "jvp", "vjp" or "vmap", and the numbers of the inputs and outputs that it is about.
_Request = tuple[str, tuple[int, ...], tuple[int, ...]]
_living: weakref.WeakValueDictionary[str, Kernel] = weakref.WeakValueDictionary()


class _Source(NamedTuple):
    file: str
    text: bytes
    axes: tuple[bool, ...] = ()
    imports: tuple[tuple[bytes, ...], ...] = ()  # If there are any, no file is read.

    def check(self) -> tuple[dict[str, _Code], list[str]]:
        """Its kernels by name, and its warnings."""
        kernels, messages, imports = _core.check(os.fsencode(self.file), *self[1:])
        whole = self._replace(imports=imports)
        return {each.name: _Code(whole, each) for each in kernels}, messages

    def stored_with(self, what: Any, defaults: dict[str, Any]) -> tuple[Any, ...]:
        state = self.file, self.text, self.axes, what, defaults
        return (2, *state, self.imports) if self.imports else (1, *state)


class _Code:
    """What a kernel shares with those that `options` makes of it."""

    def __init__(
        self, source: _Source, compiled: _core.Compiled, path: tuple[Any, ...] = ()
    ) -> None:
        self.source, self.compiled = source, compiled
        self.path = path or (compiled.name,)  # The file's kernel, and each derivative taken of it.
        self.parameters = [Parameter(*fields[:4]) for fields in compiled.parameters]
        self.signature = Signature(
            tuple(each for each in self.parameters if each.role in ("input", "in place")),
            tuple(self.parameters[k] for k in compiled.results),
            tuple(compiled.dummies),
            tuple(compiled.generics),
        )
        self.input_defaults = compiled.defaults
        self.sized_inputs = {a for op, a, _, _ in compiled.sizes if op == SizeOp.SCALAR}
        self._derivatives: dict[_Request, _Code] = {}

    def derived(self, request: _Request) -> _Code:
        if request not in self._derivatives:
            compiled = self.compiled.derive(*request)
            self._derivatives[request] = _Code(self.source, compiled, (*self.path, request))
        return self._derivatives[request]


class Kernel(_core.Callable):
    """A kernel. Call it with its inputs; `nd_kernel` and `load` make one."""

    __module__ = "ndkernel"

    signature: Signature
    _code: _Code
    _defaults: dict[str, Any]
    _inputs: tuple[str, ...]
    _results: tuple[int, ...]  # Numbers of parameters. An input's is its position.
    _names: tuple[str, ...]
    _wrt: tuple[int, ...]
    _backward: Callable[..., Any] | None
    _identity: str  # Text from which `_identified` gives the kernel back.
    _derived_kernels: dict[_Request, Kernel]
    __name__: str
    __signature__: inspect.Signature

    @classmethod
    def _make(cls, code: _Code, defaults: dict[str, Any]) -> Kernel:
        compiled, signature = code.compiled, code.signature
        own = [name for name in _OF_GRADIENTS if name not in signature.dummies + signature.generics]
        kernel = cls(compiled, {name: defaults[name] for name in defaults if name not in own})
        kernel._code, kernel._defaults, kernel.signature = code, defaults, signature
        kernel._inputs = tuple(each.name for each in signature.inputs)
        kernel._results = tuple(compiled.results)
        outputs = tuple(each.name for each in signature.outputs)
        kernel._names = kernel._inputs + outputs + signature.dummies + signature.generics
        kernel.__name__ = compiled.name
        kernel._set_gradient_options(**{name: defaults[name] for name in own if name in defaults})
        kernel._identity, kernel._derived_kernels = _identity_of(kernel), {}
        kernel.__signature__ = _signature_of(kernel)
        kernel.__doc__ = (
            f"{compiled.name}{kernel.__signature__}\n\n{compiled.text}\n\n"
            f"Returns {', '.join(outputs) or 'nothing'}."
        )
        return kernel

    def _set_gradient_options(self, wrt: Any = None, backward: Any = None) -> None:
        if backward is not None and not callable(backward):
            raise ArgumentError(f"`backward` needs a function, but got {backward!r}")
        names = self._inputs if wrt is None else [wrt] if isinstance(wrt, str) else wrt
        if not isinstance(names, Collection) or any(name not in self._inputs for name in names):
            raise ArgumentError(
                f"`wrt` needs a list of inputs of `{self.__name__}`, which are "
                f"{', '.join(self._inputs)}; but got {wrt!r}"
            )
        self._wrt = tuple(k for k, name in enumerate(self._inputs) if name in names)
        self._backward = backward

    def options(self, /, **defaults: Any) -> Kernel:
        """The same kernel, with other defaults; the two share their compiled code.

        The keywords are `device`, `check`, `stream`, `shape` and `out`, even if a parameter has
        such a name; the kernel's dummies and generics; `wrt`, the inputs that get gradients; and
        `backward`, a function that replaces the derived pullback. None removes a default.
        """
        merged = {**self._defaults, **defaults}
        kept = {name: value for name, value in merged.items() if value is not None}
        return Kernel._make(self._code, kept)

    def vjp(self, /, *args: Any, **kwargs: Any) -> tuple[Any, Callable[..., tuple[Any, ...]]]:
        """The results of a call, and a pullback: from their cotangents to the inputs' gradients."""
        return _derivatives.vjp(*self._call_for("`vjp`", args, kwargs))

    def jvp(
        self, inputs: Sequence[Any], tangents: Sequence[Any], /, **kwargs: Any
    ) -> tuple[Any, Any]:
        """The results of a call and their tangents, given a tangent or None for each input."""
        if not isinstance(inputs, tuple | list) or not isinstance(tangents, tuple | list):
            raise ArgumentError("`jvp` takes a tuple of inputs and a tuple of their tangents")
        call, complete = self._call_for("`jvp`", inputs, kwargs)
        left_out = len(complete) - len(inputs) if len(tangents) == len(inputs) else 0
        return _derivatives.jvp(call, complete, [*tangents, *[None] * left_out])

    def infer(self, /, *args: Any, **kwargs: Any) -> Any:
        """An `ArrayType` for each result of a call, whose arrays need only `shape` and `dtype`."""
        types = self._types_of(*self._sorted(args, kwargs))
        return _derivatives.as_result([types[k] for k in self._results])

    def _sorted(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        defaults = self._code.input_defaults
        return inputs_and_keywords(self.__name__, self._inputs, defaults, args, kwargs)

    def _types_of(self, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[ArrayType]:
        """Those of all the parameters, after broadcasting."""
        outputs = [each.name for each in self.signature.outputs]
        sketches = {
            name: sketch_of(value) if name in outputs else value for name, value in keywords.items()
        }
        if (
            out := keywords.get("out", self._defaults.get("out"))
        ) is not None and "out" not in self._names:
            sketches["out"] = (
                tuple(map(sketch_of, out)) if type(out) is tuple else (sketch_of(out),)
            )
        sizes = self._code.sized_inputs
        values = [
            size_of(value) if k in sizes else sketch_of(value) for k, value in enumerate(inputs)
        ]
        return [ArrayType(*each) for each in self._infer(*values, **sketches)]

    def _passes_outputs(self, keywords: dict[str, Any]) -> bool:
        names = [each.name for each in self.signature.outputs]
        if "out" not in self._names:
            names.append("out")
        return "out" in self._defaults or any(
            name in keywords or name + "_" in keywords for name in names
        )

    def _call_for(
        self, purpose: str, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[_derivatives.Call, list[Any]]:
        inputs, keywords = self._sorted(args, kwargs)
        if self._passes_outputs(keywords):
            raise ArgumentError(
                f"{purpose} takes no arrays for the outputs of `{self.__name__}`; "
                "let the call return them"
            )
        return _derivatives.Call(self, keywords), inputs

    def _derived(self, request: _Request) -> Kernel:
        if request not in self._derived_kernels:
            code, defaults = self._code.derived(request), dict(self._defaults)
            if self._backward is not None:
                del defaults["backward"]
            if len(self._wrt) < len(self._inputs):
                seeds = code.signature.inputs[len(self._inputs) :]
                defaults["wrt"] = [self._inputs[k] for k in self._wrt] + [p.name for p in seeds]
            self._derived_kernels[request] = Kernel._make(code, defaults)
        return self._derived_kernels[request]

    def __repr__(self) -> str:
        defaults = "".join(f", {name}={value!r}" for name, value in self._defaults.items())
        return f"<ndkernel.Kernel {self.__name__}: {self._code.compiled.text}{defaults}>"

    def __copy__(self) -> Kernel:
        return self

    def __deepcopy__(self, memo: object) -> Kernel:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        for name in ("stream", "out"):
            if name in self._defaults:
                raise ArgumentError(f"a kernel with a default `{name}` cannot be pickled")
        return _restore, self._code.source.stored_with(self.__name__, self._defaults)


def _traceable_call(kernel: Kernel, /, *args: Any, **kwargs: Any) -> Any:
    """What `torch.compile` finds as `Kernel.__call__`. Any other call goes straight to C++."""
    if "torch" in sys.modules:
        from .torch import _call_in_graph, _can_join_graph

        if _can_join_graph(kernel, args, kwargs):
            return _call_in_graph(kernel, args, kwargs)
    return _core.Callable.__call__(kernel, *args, **kwargs)


_core.show_call(Kernel, _traceable_call)


class KernelFile:
    """The kernels of a file, as attributes and by name. Iterating gives the names."""

    __module__ = "ndkernel"

    def __init__(self, codes: dict[str, _Code]) -> None:
        self.__source = next(iter(codes.values())).source
        self.__kernels = {name: Kernel._make(code, {}) for name, code in codes.items()}
        vars(self).update(self.__kernels)

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(_no_such_kernel(self.__source, name, self))

    def __getitem__(self, name: str) -> Kernel:
        return self.__kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__kernels)

    def __repr__(self) -> str:
        return f"<ndkernel.KernelFile {self.__source.file}: {', '.join(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self.__source.stored_with(None, {})


def nd_kernel(source: str, axes: Iterable[int] | None = None, *, name: str | None = None) -> Kernel:
    """Check a kernel's source now; it is compiled at its first call.

    `axes` marks each axis: 1 for parallel, 0 for serial. `name` picks one of several kernels.
    """
    if not isinstance(source, str):
        raise ArgumentError(
            f"`source` must be a str, not a {type(source).__name__}; `load` reads a file"
        )
    if source.endswith(".ndk") and "<<" not in source:
        raise ArgumentError(f"`source` is a kernel's text; `load({source!r})` reads a file")
    origin = _Source("<kernel>", source.encode(errors="surrogatepass"), _markings(axes))
    kernels = _check_and_warn(origin)
    if name is None and len(kernels) == 1:
        (name,) = kernels
    if name is None:
        held = ", ".join(kernels)
        raise ArgumentError(f"the source has the kernels {held}; pick one with `name=`")
    if name not in kernels:
        raise ArgumentError(_no_such_kernel(origin, name, kernels))
    return Kernel._make(kernels[name], {})


def load(path: str | os.PathLike[str]) -> KernelFile:
    """Check a `.ndk` file, and give its kernels. One without a name has the file's stem."""
    name = os.fsdecode(path)
    with open(name, "rb") as file:
        source = _Source(name, file.read())
    return KernelFile(_check_and_warn(source))


def _restore(version: int, *state: Any) -> Kernel | KernelFile:
    """Pickles call this as `ndkernel._restore`, so that name and each version stay for ever."""
    if version > _NEWEST_VERSION:
        raise Error(f"this pickle has format {version}, which needs a newer ndkernel")
    file, text, axes, name, defaults, *imports = state
    kernels = _restored(_Source(file, text, axes, *imports))
    return KernelFile(kernels) if name is None else Kernel._make(kernels[name], defaults)


_restore.__module__ = "ndkernel"


@functools.lru_cache(maxsize=128)
def _restored(source: _Source) -> dict[str, _Code]:
    """A worker that is sent the same kernel with every task compiles it once."""
    return source.check()[0]


def _identity_of(kernel: Kernel) -> str:
    """Exported PyTorch programs hold this text, so each version of it stays readable."""
    defaults: dict[str, Any] = {}
    for name, value in kernel._defaults.items():
        if name in kernel.signature.generics:
            defaults[name] = type_name(value)
        elif name in kernel.signature.dummies or name == "shape":
            defaults[name] = np.asarray(value).tolist()
        elif name in ("device", "check"):
            defaults[name] = str(value)
        elif name == "wrt":
            defaults[name] = [kernel._inputs[k] for k in kernel._wrt]
        else:  # An object, which only this process has.
            defaults[name] = os.urandom(8).hex()
    text = repr(kernel._code.source.stored_with(kernel._code.path, defaults))
    _living.setdefault(text, kernel)
    return text


def _identified(identity: str) -> Kernel:
    if (kernel := _living.get(identity)) is not None:
        return kernel
    version, *state = ast.literal_eval(identity)
    if version > _NEWEST_VERSION:
        raise Error(
            f"this program holds a kernel of format {version}, which needs a newer ndkernel"
        )
    file, text, axes, (name, *requests), defaults, *imports = state
    code = _restored(_Source(file, text, axes, *imports))[name]
    for request in requests:
        code = code.derived(request)
    for option in {"stream", "out", "backward"} & set(defaults):
        if option not in code.signature.dummies + code.signature.generics:
            raise Error(
                f"the kernel `{name}` had the option `{option}`, and is gone; trace it again"
            )
    return Kernel._make(code, defaults)


def _check_and_warn(source: _Source) -> dict[str, _Code]:
    kernels, messages = source.check()
    if not kernels:
        raise CompileError(f"{source.file}: error: the file holds no kernel [no-kernel]")
    for message in messages:
        warnings.warn(message.rstrip(), CompileWarning, stacklevel=3)
    return kernels


def _no_such_kernel(source: _Source, name: str, names: Iterable[str]) -> str:
    return f"{source.file} has no kernel `{name}`; it has {', '.join(names) or 'none'}"


def _markings(axes: Iterable[int] | None) -> tuple[bool, ...]:
    if axes is None:
        return ()
    marks = list(axes) if isinstance(axes, Iterable) else None
    if marks is None or any(mark not in (0, 1) for mark in marks):
        raise ArgumentError(f"`axes` needs 1 (parallel) or 0 (serial) for each axis, not {axes!r}")
    return tuple(bool(mark) for mark in marks)


def _signature_of(kernel: Kernel) -> inspect.Signature:
    inputs, own, defaults = kernel._inputs, kernel._names, kernel._defaults
    parameters: dict[str, inspect.Parameter] = {}
    # Python can show a default only if all the later inputs have one.
    given = kernel._code.input_defaults
    shown = set(itertools.takewhile(given.__contains__, reversed(inputs)))
    for name in dict.fromkeys([*own, *_COMMON_KEYWORDS]):
        spelling = name
        while keyword.iskeyword(spelling) or spelling in parameters:
            spelling += "_"
        if name in inputs:
            default = given[name] if name in shown else inspect.Parameter.empty
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
            parameter = inspect.Parameter(spelling, kind, default=default)
        else:
            hidden = name in own and name in _COMMON_KEYWORDS
            default = None if hidden or name == "out" else defaults.get(name)
            parameter = inspect.Parameter(spelling, inspect.Parameter.KEYWORD_ONLY, default=default)
        parameters[spelling] = parameter
    return inspect.Signature(list(parameters.values()))
