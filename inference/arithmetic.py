"""Compiled arithmetic that rounds the same way every time."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytensor


@contextmanager
def strict_arithmetic() -> Iterator[None]:
    """Turn off Numba's fast-math. Cover a function's first call too, which is when it compiles.

    With fast-math, freshly compiled code and its cached copy round differently. NUTS amplifies
    that, so a seed's first run would differ from all later ones.
    """
    with pytensor.config.change_flags(numba__fastmath=False):
        yield
