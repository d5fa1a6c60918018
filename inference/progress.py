"""The progress bar for long work."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import track


def is_watched() -> bool:
    """Whether a person can see a bar: standard error is a terminal, or this is a notebook."""
    console = Console(stderr=True)
    return console.is_terminal or console.is_jupyter


def progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield the items under a bar that vanishes when done, and stays out of logs."""
    if not is_watched():
        return items
    return track(items, description, total, console=Console(stderr=True), transient=True)
