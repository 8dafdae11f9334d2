"""Array kernels, written as a loop body under a signature, for GPUs and CPUs.

>>> outer = nd_kernel('''
...     (float32[n,m] result) << [n,m] << (float32[n] x0, float32[m] x1):
...         result(i0, i1) = x0(i0) * x1(i1);''')
>>> outer([1, 2], [3, 4]).tolist()
[[3.0, 4.0], [6.0, 8.0]]
"""

from . import _core
from ._core import Array, synchronize, to_device
from ._einsum import einsum
from ._errors import ArgumentError, BoundsError, CompileError, CompileWarning, DeviceError, Error
from ._kernel import Kernel, KernelFile, load, nd_kernel
from ._kernel import _restore as _restore
from ._signature import ArrayType

__all__ = [
    "ArgumentError",
    "Array",
    "ArrayType",
    "BoundsError",
    "CompileError",
    "CompileWarning",
    "DeviceError",
    "Error",
    "Kernel",
    "KernelFile",
    "einsum",
    "load",
    "nd_kernel",
    "synchronize",
    "to_device",
]

__version__ = _core.version
