"""Calls a workload that `ndkc compile` has compiled, through its C function."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from case import ROOT, Case

BUILD = ROOT / "build"


class Options(ctypes.Structure):
    _fields_ = (
        ("device", ctypes.c_char_p),
        ("stream", ctypes.c_void_p),
        ("deferred", ctypes.c_bool),
    )


def library_of(case: Case) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        stem = Path(folder, case.name)
        defined = [f"-D{definition}" for definition in case.definitions]
        compiler = [str(BUILD / "bin/ndkc"), "compile", "--target", "cuda", *defined]
        subprocess.run([*compiler, str(case.source), "-o", str(stem)], check=True)
        export = f'#include "{stem}.h"\nvoid* const entry = (void*)kernels_{case.name};\n'
        stem.with_suffix(".c").write_text(export)
        headers = [f"-I{ROOT}/include", f"-I{BUILD}/include"]
        runtime = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lndk_runtime_shared"]
        link = ["cc", "-O2", "-shared", "-fPIC", *headers, f"{stem}.c", f"{stem}.o", *runtime]
        subprocess.run([*link, "-o", f"{stem}.so"], check=True)
        return ctypes.CDLL(f"{stem}.so")


def bound_call(case: Case, arguments: Sequence[Any]) -> Callable[[], None]:
    """`arguments` are the inputs, then the outputs that are not in place."""
    library = library_of(case)
    library.ndk_last_error.restype = ctypes.c_char_p
    entry = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.c_void_p.in_dll(library, "entry").value or 0)
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsules = [torch.to_dlpack(x) if torch.is_tensor(x) else x for x in arguments]

    def in_c(value: Any) -> Any:
        if isinstance(value, int | float):
            return ctypes.c_int32(value) if isinstance(value, int) else ctypes.c_float(value)
        return ctypes.c_void_p(pointer_in(value, b"dltensor"))

    values = [*map(in_c, capsules), ctypes.pointer(Options(deferred=True))]

    def call(_owners: Any = capsules) -> None:
        if entry(*values) != 0:
            raise RuntimeError(library.ndk_last_error().decode())

    return call
