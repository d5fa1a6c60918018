"""The progress bar for long work."""

from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import track

_showing: list[str] = []


def is_watched() -> bool:
    """Whether to draw a bar: a person can see it, and there is none already."""
    console = Console(stderr=True)
    return (console.is_terminal or console.is_jupyter) and not _showing


def progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items under a bar that vanishes when done, and stays out of logs."""
    if not is_watched():
        yield from items
        return
    _showing.append(description)
    try:
        yield from track(items, description, total, console=Console(stderr=True), transient=True)
    finally:
        _showing.pop()
