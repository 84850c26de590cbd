"""How long work tells of its progress: it passes its items through a function like this."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Progress(Protocol):
    def __call__(self, items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]: ...


def silently(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    return items
