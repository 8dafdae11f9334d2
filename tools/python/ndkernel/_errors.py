"""The exceptions and the warning that the package raises."""


class Error(Exception):
    """The base of every error of ndkernel."""

    __module__ = "ndkernel"


class CompileError(Error):
    """The source is wrong. The message shows each faulty line."""

    __module__ = "ndkernel"


class ArgumentError(Error, ValueError):
    """The arguments do not fit the kernel's signature. Nothing has run."""

    __module__ = "ndkernel"


class BoundsError(Error, IndexError):
    """An access is out of range, or an `assert` failed."""

    __module__ = "ndkernel"


class DeviceError(Error):
    """The device is absent, out of memory, or failed."""

    __module__ = "ndkernel"


class CompileWarning(UserWarning):
    """The source compiles, but may not mean what was intended."""

    __module__ = "ndkernel"
