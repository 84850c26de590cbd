"""Stopping a job with Ctrl-C or SIGTERM, without losing its work."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

EXIT_CODE = 130  # what shells report for Ctrl-C


class Interrupted(Exception):
    """A job stopped early on request. The message says where its results so far are."""


@contextmanager
def handling_interrupts(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Only the main thread gets signals, and one that the parent process chose to ignore stays ignored."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {n: signal.signal(n, handler) for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def deferring_interrupts() -> Iterator[threading.Event]:
    """The first interrupt only sets the event, so that work can stop at a good point. Another raises at once."""
    requested = threading.Event()

    def note(number: int, frame: FrameType | None) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    with handling_interrupts(note):
        yield requested
