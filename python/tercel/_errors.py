"""What tercel raises. The subclass says what a program can do about it."""


class Error(RuntimeError):
    """A failure. The message says what is wrong, where, and what to do."""


class BadInputError(Error):
    """A file, a tensor or an option is wrong, or past a stated limit."""


class UnsupportedError(Error):
    """It may be right, but tercel, this build or this device cannot do it."""


class NotFoundError(Error):
    """There is no such file, model or address."""


class OutOfMemoryError(Error, MemoryError):
    """A smaller batch or input may work."""


class DeviceError(Error):
    """The GPU, its driver, a disk or the network failed. It may work later."""


class InternalError(Error):
    """A fault in tercel."""


# Numbered as tercel::ErrorKind is.
BY_KIND: dict[int, type[Error]] = {
    1: BadInputError,
    2: UnsupportedError,
    3: NotFoundError,
    4: OutOfMemoryError,
    5: DeviceError,
    6: InternalError,
}

for _kind in (Error, *BY_KIND.values()):
    _kind.__module__ = "tercel"  # As tracebacks and pickles name it.
