"""From a partition to an estimate: the mean of the causes' means, weighted by distorted counts."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from priorlens.models.errors import InputError, require_between

type Weighting = str | float
"""How a cause of n events counts: "log1p", "log", "count", "equal", or a power of n."""

_NAMED: dict[Weighting, Callable] = {
    "log1p": np.log1p,
    "log": np.log,
    "count": np.positive,
    "equal": np.ones_like,
}


def count_weights(weighting: Weighting, largest: int) -> NDArray[np.float64]:
    """Tabulate the weight of a cause of 0, 1, ..., `largest` events. An empty cause weighs 0."""
    counts = np.arange(1.0, largest + 1)
    if weighting in _NAMED:
        return np.append(0.0, _NAMED[weighting](counts))
    try:
        power = float(weighting)
    except ValueError:
        raise InputError(
            f"A weighting must be {', '.join(map(str, _NAMED))} or a power of n, not {weighting!r}."
        ) from None
    require_between("A weighting's power", power, 0, 10)
    return np.append(0.0, counts**power)


def read_out(
    weights: NDArray[np.float64],
    counts: NDArray[np.intp],
    totals: NDArray[np.float64],
    starts: NDArray[np.intp],
) -> NDArray[np.float64]:
    """Estimate the average event under each of several partitions.

    Parameters
    ----------
    weights : (weighting, count)
        Tables from `count_weights`.
    counts, totals : (cause,)
        The number and the sum of each cause's events, one partition after another.
    starts : (partition,)
        Where each partition's causes begin.

    Returns
    -------
    (weighting, partition)
        Under log n, a partition of singletons has no weight at all. Its causes are all the same
        size, so they count equally, as they do under every other weighting.
    """
    means = totals / np.maximum(counts, 1)
    cause_weights = weights.take(counts, axis=1)
    weighted = np.add.reduceat(cause_weights * means, starts, axis=1)
    total_weight = np.add.reduceat(cause_weights, starts, axis=1)
    plain_mean = np.add.reduceat(totals, starts) / np.add.reduceat(counts, starts)
    estimates = np.tile(plain_mean, (len(weights), 1))
    return np.divide(weighted, total_weight, out=estimates, where=total_weight > 0)
