"""The one error that bad input raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the mend."""


class Misfit(InputError):
    """A mesh, a mask, depth and intrinsics that are each readable, but contradict each other."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file, or of another source, in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        if source is None:
            raise
        raise type(error)(f"{source}: {error}") from error
