"""Kernels, the files that hold them, and their pickles."""

from __future__ import annotations

import functools
import inspect
import keyword
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from . import _core
from ._errors import ArgumentError, CompileWarning, Error

_COMMON_KEYWORDS = ("out", "shape", "device", "stream", "check")
_PICKLE_VERSION = 1


class _Source(NamedTuple):
    file: str
    text: bytes
    axes: tuple[bool, ...] = ()

    def check(self) -> tuple[list[_core.Compiled], list[str]]:
        return _core.check(os.fsencode(self.file), self.text, self.axes, _libdevice())


class Kernel(_core.Callable):
    """A kernel. Call it with its inputs; `nd_kernel` and `load` make one."""

    __module__ = "ndkernel"

    _compiled: _core.Compiled
    _defaults: dict[str, Any]
    _source: _Source
    __name__: str
    __signature__: inspect.Signature

    @classmethod
    def _make(cls, source: _Source, compiled: _core.Compiled, defaults: dict[str, Any]) -> Kernel:
        kernel = cls(compiled, defaults)
        kernel._compiled, kernel._defaults, kernel._source = compiled, defaults, source
        kernel.__name__ = compiled.name
        kernel.__signature__ = _signature_of(compiled, defaults)
        kernel.__doc__ = (
            f"{compiled.name}{kernel.__signature__}\n\n{compiled.text}\n\n"
            f"Returns {', '.join(compiled.results) or 'nothing'}."
        )
        return kernel

    def options(self, /, **defaults: Any) -> Kernel:
        """The same kernel, with other defaults; the two share their compiled code.

        The keywords are `device`, `check`, `stream`, `shape` and `out`, even if a parameter has
        such a name, and the kernel's dummies and generics. None removes a default.
        """
        merged = {**self._defaults, **defaults}
        kept = {name: value for name, value in merged.items() if value is not None}
        return Kernel._make(self._source, self._compiled, kept)

    def __repr__(self) -> str:
        defaults = "".join(f", {name}={value!r}" for name, value in self._defaults.items())
        return f"<ndkernel.Kernel {self._compiled.name}: {self._compiled.text}{defaults}>"

    def __copy__(self) -> Kernel:
        return self

    def __deepcopy__(self, memo: object) -> Kernel:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        for name in ("stream", "out"):
            if name in self._defaults:
                raise ArgumentError(f"a kernel with a default `{name}` cannot be pickled")
        return _restore, (_PICKLE_VERSION, *self._source, self._compiled.name, self._defaults)


class KernelFile:
    """The kernels of a file, as attributes and by name. Iterating gives the names."""

    __module__ = "ndkernel"

    def __init__(self, source: _Source, compiled: Iterable[_core.Compiled]) -> None:
        self.__source = source
        self.__kernels = {each.name: Kernel._make(source, each, {}) for each in compiled}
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
        return _restore, (_PICKLE_VERSION, *self.__source, None, {})


def nd_kernel(source: str, axes: Iterable[int] | None = None, *, name: str | None = None) -> Kernel:
    """Check a kernel's source now; it is compiled at its first call.

    `axes` marks each axis: 1 for parallel, 0 for serial. `name` picks one of several kernels.
    """
    if not isinstance(source, str):
        raise ArgumentError(
            f"`source` must be a str, not a {type(source).__name__}; `load` reads a file"
        )
    origin = _Source("<kernel>", source.encode(errors="surrogatepass"), _markings(axes))
    kernels = {compiled.name: compiled for compiled in _check_and_warn(origin)}
    if name is None and len(kernels) == 1:
        (name,) = kernels
    if name is None:
        held = f"the kernels {', '.join(kernels)}; pick one with `name=`"
        raise ArgumentError(f"the source has {held if kernels else 'no kernel'}")
    if name not in kernels:
        raise ArgumentError(_no_such_kernel(origin, name, kernels))
    return Kernel._make(origin, kernels[name], {})


def load(path: str | os.PathLike[str]) -> KernelFile:
    """Check a `.ndk` file, and give its kernels. One without a name has the file's stem."""
    name = os.fsdecode(path)
    with open(name, "rb") as file:
        source = _Source(name, file.read())
    return KernelFile(source, _check_and_warn(source))


def _restore(version: int, *state: Any) -> Kernel | KernelFile:
    """Pickles call this as `ndkernel._restore`, so that name and each version stay for ever."""
    if version != _PICKLE_VERSION:
        raise Error(f"this pickle has format {version}, which needs a newer ndkernel")
    file, text, axes, name, defaults = state
    source = _Source(file, text, axes)
    kernels = _restored(source)
    if name is None:
        return KernelFile(source, kernels.values())
    return Kernel._make(source, kernels[name], defaults)


_restore.__module__ = "ndkernel"


@functools.lru_cache(maxsize=128)
def _restored(source: _Source) -> dict[str, _core.Compiled]:
    """A worker that is sent the same kernel with every task compiles it once."""
    return {compiled.name: compiled for compiled in source.check()[0]}


def _check_and_warn(source: _Source) -> list[_core.Compiled]:
    kernels, messages = source.check()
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


def _signature_of(compiled: _core.Compiled, defaults: dict[str, Any]) -> inspect.Signature:
    inputs = compiled.inputs
    own = [*inputs, *compiled.results, *compiled.dummies, *compiled.generics]
    parameters: dict[str, inspect.Parameter] = {}
    for name in dict.fromkeys([*own, *_COMMON_KEYWORDS]):
        spelling = name
        while keyword.iskeyword(spelling) or spelling in parameters:
            spelling += "_"
        if name in inputs:
            parameter = inspect.Parameter(spelling, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        else:
            hidden = name in own and name in _COMMON_KEYWORDS
            default = None if hidden or name == "out" else defaults.get(name)
            parameter = inspect.Parameter(spelling, inspect.Parameter.KEYWORD_ONLY, default=default)
        parameters[spelling] = parameter
    return inspect.Signature(list(parameters.values()))


@functools.cache
def _libdevice() -> bytes:
    """The math library of the nvidia-nvvm wheel. Empty leaves the search to the compiler."""
    if os.environ.get("NDK_LIBDEVICE"):
        return b""
    for folder in sys.path:
        path = os.path.join(folder, "nvidia/cu13/nvvm/libdevice/libdevice.10.bc")
        if folder and os.path.isfile(path):
            return os.fsencode(os.path.abspath(path))
    return b""
