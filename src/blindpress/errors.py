"""Every error that blindpress raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """Says what went wrong in one line; `hint` says what to do next."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class UsageError(Error, ValueError):
    """An argument makes no sense, whatever the files hold."""


class DamagedError(Error):
    """A file is cut short, was changed, or is not ours."""

    def __init__(self, message: str, hint: str | None = "restore the file from another copy") -> None:
        super().__init__(message, hint)


class LimitError(Error):
    """An input is past a stated limit."""


class WrongKeyError(Error):
    """A key can't be read, or doesn't open a file."""


class ModelError(Error):
    """A model is missing, damaged, or not the one that a file needs."""


class TargetError(Error):
    """A size or quality can't be met. `nearest` is the file at the nearest one that can, where that is known."""

    nearest: bytes | None = None


class ImageError(Error):
    """The coder can't carry this input, so it can only be stored verbatim."""


class DamagedImageError(ImageError):
    """The input is an image file, but is cut off or corrupt."""


class StoreError(Error):
    """A disk, a bucket or a service can't be read or written."""


class UnreachableError(StoreError):
    """A store has stopped answering."""


class MissingError(StoreError):
    """No file has this name."""


class ExistsError(StoreError):
    """A name is taken, and what has it may not be replaced."""


class ChangedError(StoreError):
    """A file no longer has the version that was expected. A write whose answer was lost may itself be the cause."""


@contextmanager
def within_memory() -> Iterator[None]:
    """A file of a few bytes may declare a picture that is within the limits, and still too large for this machine."""
    try:
        yield
    except MemoryError:
        raise LimitError("there is not enough memory for this file", "use one thread, or a larger machine") from None
